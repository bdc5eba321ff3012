//! What `report.js` reads. Pages and excerpts are listed once, since a theme repeats its defects on every page.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sitemend_base::wording::printable;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Occurrence, Report, Severity};

use crate::baseline::origin_of;
use crate::finding_causes;

type PrintableText<'r> = Cow<'r, str>;

#[derive(Serialize)]
pub(super) struct HtmlReportData<'r> {
    /// The site's origin, which is empty where pages are files.
    origin: String,
    rules: BTreeMap<&'r Slug, PrintableText<'r>>,
    pages: Vec<PrintableText<'r>>,
    /// An excerpt before the defect, the defect, the rest, and the fix unless the whole cause shares it.
    contexts: Vec<[PrintableText<'r>; 4]>,
    /// Positions in source files, as `file:line:column`.
    sources: Vec<String>,
    causes: Vec<HtmlCause<'r>>,
    unverified: Vec<HtmlUnverified<'r>>,
}

#[derive(Serialize)]
struct HtmlCause<'r> {
    rule: &'r Slug,
    severity: Severity,
    message: PrintableText<'r>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<PrintableText<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<PrintableText<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<PrintableText<'r>>,
    /// Whether the target is shown whole, as the rule is about how it is spelt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    verbatim: bool,
    /// The page, line, column and context, 1 if the page was rendered, and the source, which counts from 1.
    places: Vec<(usize, u32, u32, usize, u8, usize)>,
}

#[derive(Serialize)]
struct HtmlUnverified<'r> {
    target: PrintableText<'r>,
    reason: PrintableText<'r>,
}

impl<'r> HtmlReportData<'r> {
    pub(super) fn of(report: &'r Report, causes: &[finding_causes::Cause<'r>]) -> Self {
        let (mut pages, mut contexts) = (IndexedSet::default(), IndexedSet::default());
        let mut sources = IndexedSet::default();
        for finding in &report.findings {
            pages.index_of(finding.page.as_str());
        }
        let mut cause = |cause: &finding_causes::Cause<'r>, shared_fix: Option<&'r str>| HtmlCause {
            rule: cause.rule,
            severity: cause.severity,
            message: printable(&cause.first().message),
            target: cause.target.map(printable),
            fix: shared_fix.map(printable),
            verbatim: cause.rule.checks_link_spelling(),
            hint: cause.first().hint.as_deref().map(printable),
            places: (cause.occurrences.iter())
                .map(|(finding, found)| {
                    let [before, defect, after] = context(found);
                    let fix = found.fix.as_deref().filter(|_| shared_fix.is_none()).unwrap_or_default();
                    let context = contexts.index_of([before, defect, after, fix]);
                    let source = found.source.as_deref().map_or(0, |source| sources.index_of(source) + 1);
                    (pages.index_of(&finding.page), found.line, found.column, context, finding.rendered.into(), source)
                })
                .collect(),
        };
        let summary = |rule| (rule, printable(report.rules.get(rule).map_or("", String::as_str)));
        Self {
            origin: origin_of(&report.site).unwrap_or_default(),
            rules: causes.iter().map(|cause| summary(cause.rule)).collect(),
            causes: causes.iter().map(|one| cause(one, one.shared_fix())).collect(),
            pages: pages.items.into_iter().map(printable).collect(),
            contexts: contexts.items.into_iter().map(|parts| parts.map(printable)).collect(),
            sources: sources.items.iter().map(|source| printable(&source.to_string()).into_owned()).collect(),
            unverified: (report.unverified.iter())
                .map(|entry| HtmlUnverified { target: printable(&entry.target), reason: printable(&entry.reason) })
                .collect(),
        }
    }
}

struct IndexedSet<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for IndexedSet<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> IndexedSet<T> {
    fn index_of(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}

fn context(found: &Occurrence) -> [&str; 3] {
    let excerpt = found.excerpt.as_str();
    let defect = match &found.target {
        Some(target) => written_address(excerpt, target),
        None => excerpt.find(&found.key).map(|start| start..start + found.key.len()),
    };
    let Range { start, end } = defect.unwrap_or_default();
    [&excerpt[..start], &excerpt[start..end], &excerpt[end..]]
}

/// Finds the longest word of the excerpt that is a way to write `target`.
fn written_address(excerpt: &str, target: &str) -> Option<Range<usize>> {
    let decoded = percent_encoding::percent_decode_str(target).decode_utf8_lossy();
    let names_it = |word: &str| {
        let tail = htmlize::unescape_attribute(word.trim_start_matches("../").trim_start_matches("./"));
        !tail.is_empty()
            && [target, &decoded].iter().any(|whole| whole.ends_with(&*tail) || whole.strip_suffix('/') == Some(&tail))
    };
    let words = excerpt.split(['"', '\'', '<', '>', '(', ')', ' ']);
    let words = words.flat_map(|word| [word, word.split_once('=').map_or("", |(_, unquoted)| unquoted)]);
    let word = words.filter(|word| names_it(word)).min_by_key(|word| std::cmp::Reverse(word.len()))?;
    let start = word.as_ptr().addr() - excerpt.as_ptr().addr();
    Some(start..start + word.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_is_marked_as_it_was_written() {
        for (excerpt, target, marked) in [
            ("<a href=\"../café?a=1&amp;b\">b</a>", "https://a.test/caf%C3%A9?a=1&b", "../café?a=1&amp;b"),
            ("<a href=/gone>gone</a>", "https://a.test/gone", "/gone"),
            ("[home](https://a.test)", "https://a.test/", "https://a.test"),
            ("<img src=\"a-very-long-na…", "https://a.test/a-very-long-name.png", ""),
        ] {
            let found = Occurrence { excerpt: excerpt.into(), target: Some(target.into()), ..Occurrence::default() };
            assert_eq!(context(&found)[1], marked);
            assert_eq!(context(&found).concat(), excerpt);
        }
    }
}
