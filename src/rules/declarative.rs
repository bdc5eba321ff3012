//! Runs one `[[check]]` of a rule file.

use std::ops::Range;

use regex::Regex;
use rustc_hash::FxHashSet;
use sitemend_base::url_passwords::{mask, mask_part};
use sitemend_base::wording::shorten;
use sitemend_page::edit::EditResult;
use sitemend_page::text::{CollapsedText, PageText, collapse};
use sitemend_page::{Element, LinkKind, Page, edit, excerpt_with_context, name_of};

use crate::RuleOutcome;
use crate::capitalization::match_capitalization;
use crate::findings::Occurrence;
use crate::rule_file::Rule;
use crate::rule_file::check::{Bounds, RuleCheck, UniqueScope, ValueTest};

pub(crate) fn run(check: &RuleCheck, rule: &Rule, page: &Page, outcome: &mut RuleOutcome) {
    let attribute = check.attribute.as_deref().map(str::to_ascii_lowercase);
    let elements = match (&check.select, &attribute) {
        (Some(selector), _) => page.select(selector),
        (None, Some(name)) => page.elements().filter(|element| element.attribute(name).is_some()).collect(),
        (None, None) => vec![page.element(0)],
    };
    let run = CheckRunner { check, rule, page, attribute: attribute.as_deref(), elements };
    let found = &mut outcome.occurrences;
    match (&check.forbid, &check.require) {
        (Some(test @ (ValueTest::Regex(_) | ValueTest::Words(_))), _) => found.extend(run.forbidden(test)),
        (Some(test), _) => found.extend(run.wrong_values(|value| test.holds_for(value))),
        (_, Some(ValueTest::Present)) if attribute.is_none() => {
            found.extend(run.count(Bounds { min: 1, max: usize::MAX }))
        }
        (_, Some(_)) if run.is_partial() && check.select.is_none() => {}
        (_, Some(test)) => found.extend(run.wrong_values(|value| !test.holds_for(value))),
        _ => {}
    }
    if let Some(bounds) = check.count {
        found.extend(run.count(bounds));
    }
    if let Some(Bounds { min, max }) = check.length {
        let is_wrong_length = |value: &str| !(min..=max).contains(&value.chars().count());
        found.extend(run.wrong_values(|value| value.is_some_and(is_wrong_length)));
    }
    if let Some(scope) = check.unique {
        let mut seen = FxHashSet::default();
        let is_blank = |value: &Option<&str>| value.is_none_or(str::is_empty);
        if scope == UniqueScope::Page || scope == UniqueScope::Usual && attribute.as_deref() == Some("id") {
            found.extend(run.wrong_values(|value| !is_blank(&value) && !seen.insert(value.map(String::from))));
        } else if !run.is_redirect_page() {
            let target = page.canonical.as_ref().map(|url| name_of(url).to_owned());
            let claims = run.wrong_values(|value| !is_blank(&value)).into_iter();
            outcome.claims.extend(claims.map(|claim| Occurrence { target: target.clone(), ..claim }));
        }
    }
}

/// Fills in the message of a check that has found `matched` among `count` elements.
pub(crate) fn message(check: &RuleCheck, rule: &Rule, matched: &str, count: usize) -> String {
    let length = matched.chars().count();
    let Some(template) = &check.message else {
        let summary = &rule.file.summary;
        return match (check.count, check.length) {
            (Some(bounds), _) => format!("{summary}: found {count}, expected {bounds}"),
            (_, Some(bounds)) => format!("{summary}: expected {bounds} characters"),
            _ => summary.clone(),
        };
    };
    // The site's own text goes in last, so that nothing in it is taken for a placeholder.
    let filled = template.replace("{count}", &count.to_string()).replace("{length}", &length.to_string());
    filled.replace("{match}", &shorten(&mask(matched), 100))
}

impl ValueTest {
    pub(crate) fn holds_for(&self, value: Option<&str>) -> bool {
        value.is_some_and(|value| match self {
            Self::Present => true,
            Self::NonEmpty => !value.trim().is_empty(),
            Self::Regex(pattern) => pattern.is_match(value),
            Self::Words(words) => !words.find(value).is_empty(),
        })
    }
}

/// A stretch of prose with a mark for the code beside it, so that `^` and `$` mean the element's own edges.
struct PaddedText {
    text: String,
    offset: usize,
}

impl PaddedText {
    fn new(collapsed: &str, written: &str, [before, after]: [&str; 2]) -> Self {
        let gap = |mut edge: std::str::Chars, is_end: bool| {
            let next = std::iter::from_fn(|| if is_end { edge.next_back() } else { edge.next() });
            if next.take_while(char::is_ascii_whitespace).any(|c| c == PageText::BREAK) { '\n' } else { ' ' }
        };
        let mut text = String::new();
        if !before.trim_start().is_empty() {
            text.extend(['\u{fffc}', gap(written.chars(), false)]);
        }
        let offset = text.len();
        text.push_str(collapsed);
        if !after.trim_start().is_empty() {
            text.extend([gap(written.chars(), true), '\u{fffc}']);
        }
        Self { text, offset }
    }

    fn matches_at(&self, pattern: &Regex, start: usize) -> bool {
        pattern.find_at(&self.text, self.offset + start).is_some_and(|found| found.start() == self.offset + start)
    }
}

struct CheckRunner<'a> {
    check: &'a RuleCheck,
    rule: &'a Rule,
    page: &'a Page,
    attribute: Option<&'a str>,
    elements: Vec<Element<'a>>,
}

impl CheckRunner<'_> {
    fn is_redirect_page(&self) -> bool {
        self.page.links.iter().any(|link| link.kind == LinkKind::Refresh)
    }

    /// Whether the page may rightly lack things: a draft's theme adds them, and nobody reads a page that only
    /// redirects.
    fn is_partial(&self) -> bool {
        self.page.is_fragment() || self.is_redirect_page()
    }

    /// Returns the source of a script or a style sheet that the selector names. It is no part of the page's text.
    fn script_source<'p>(&self, element: Element<'p>) -> Option<&'p str> {
        let is_named = || self.check.select.as_ref().is_some_and(|select| select.to_string().contains(element.name()));
        (matches!(element.name(), "script" | "style") && is_named()).then(|| element.inner_source())
    }

    fn message(&self, matched: &str, count: usize) -> String {
        message(self.check, self.rule, matched, count)
    }

    /// Returns an occurrence for each element whose value is wrong. The value is None where the attribute is absent.
    fn wrong_values(&self, mut is_wrong: impl FnMut(Option<&str>) -> bool) -> Vec<Occurrence> {
        let mut found = Vec::new();
        for &element in &self.elements {
            let text = || Some(self.script_source(element).map_or_else(|| element.text(), collapse));
            let value = self.attribute.map_or_else(text, |name| element.attribute(name).map(collapse));
            if !is_wrong(value.as_deref()) {
                continue;
            }
            let value = value.unwrap_or_default();
            let key = match element.index {
                0 => "the page".into(),
                _ if value.is_empty() => self.page.source_excerpt(element.start_tag()),
                _ => shorten(&mask(&value), 1000).into_owned(),
            };
            found.push(Occurrence::at_element(self.page, element, key, self.message(&value, self.elements.len())));
        }
        found
    }

    fn count(&self, bounds: Bounds) -> Option<Occurrence> {
        let counts = |element: &&Element| self.attribute.is_none_or(|name| element.attribute(name).is_some());
        let counted: Vec<&Element> = self.elements.iter().filter(counts).collect();
        let place = match counted.get(bounds.max) {
            Some(extra) => **extra,
            None if counted.len() < bounds.min && !self.is_partial() => self.page.element(0),
            None => return None,
        };
        let key =
            self.check.select.as_ref().map_or_else(|| self.attribute.unwrap_or_default().into(), ToString::to_string);
        let message = self.message(&key, counted.len());
        Some(Occurrence::at_element(self.page, place, key, message))
    }

    fn forbidden(&self, test: &ValueTest) -> Vec<Occurrence> {
        let page = self.page;
        let (mut found, mut read_to) = (Vec::new(), 0);
        for &element in &self.elements {
            if let Some(name) = self.attribute {
                self.matches(test, element.attribute(name).unwrap_or_default(), |range, message, new| {
                    let occurrence = Occurrence::in_attribute(page, element, name, range.clone(), message);
                    let repair = |new: &str| edit::replace_in_attribute(page, element, name, range, new);
                    found.push(self.replaced(occurrence, new, repair));
                });
                continue;
            }
            if let Some(source) = self.script_source(element) {
                self.matches(test, source, |range, message, new| {
                    let (line, column) = page.line_and_column(element.inner_span().start + range.start);
                    let key = shorten(&mask_part(source, range.clone()), 200).into_owned();
                    let excerpt = excerpt_with_context(source, range);
                    found.push(Occurrence { key, line, column, excerpt, message, fix: new, ..Occurrence::default() });
                });
                continue;
            }
            // Code is read only where it is what the rule selects.
            let whole = element.text_range();
            let stretches = if element.is_code() { vec![whole.clone()] } else { page.text.prose_within(whole.clone()) };
            let anchored = matches!(test, ValueTest::Regex(pattern) if pattern.as_str().contains(['^', '$']));
            for stretch in stretches {
                // An element within one that was just read holds nothing new, unless the pattern minds its edges.
                if stretch.end <= read_to && !element.is_code() && !anchored {
                    continue;
                }
                read_to = read_to.max(stretch.end);
                let beside = [&page.text[whole.start..stretch.start], &page.text[stretch.end..whole.end]];
                let text = CollapsedText::of(&page.text, stretch.clone());
                let padded = anchored.then(|| PaddedText::new(&text, &page.text[stretch], beside));
                self.matches(test, &text, |range, message, new| {
                    if let (ValueTest::Regex(pattern), Some(padded)) = (test, &padded)
                        && !padded.matches_at(pattern, range.start)
                    {
                        return;
                    }
                    let range = text.original(range);
                    if self.check.select.is_none() && page.element_at_text(range.start).is_hidden() {
                        return;
                    }
                    let occurrence = Occurrence::in_text(page, range.clone(), message);
                    found.push(self.replaced(occurrence, new, |new| edit::replace_text(page, range, new)));
                });
            }
        }
        found.sort_by(|a, b| (a.line, a.column, &a.key).cmp(&(b.line, b.column, &b.key)));
        found.dedup_by(|a, b| (a.line, a.column, &a.key) == (b.line, b.column, &b.key));
        found
    }

    /// Calls `each` with every match's range, message and replacement.
    fn matches(&self, test: &ValueTest, text: &str, mut each: impl FnMut(Range<usize>, String, Option<String>)) {
        let mut found = |range: Range<usize>, new: Option<String>| {
            let matched = &text[range.clone()];
            // A pattern such as `(?i)wordpress` also matches the spelling that it asks for.
            if (!matched.is_empty() || text.is_empty()) && new.as_deref() != Some(matched) {
                each(range, self.message(matched, self.elements.len()), new);
            }
        };
        let template = self.check.replace.as_deref();
        match test {
            ValueTest::Regex(pattern) => pattern.captures_iter(text).for_each(|groups| {
                let expanded = template.map(|template| {
                    let mut new = String::new();
                    groups.expand(template, &mut new);
                    new
                });
                found(groups.get_match().range(), expanded);
            }),
            ValueTest::Words(words) => {
                // In collapsed text a line break stands between blocks, and no term runs across one.
                let blocks = if self.attribute.is_some() { text.into() } else { text.replace('\n', "\x0c") };
                for (range, term) in words.find(&blocks) {
                    let before = blocks[..range.start].rsplit(PageText::BREAK).next().unwrap_or_default();
                    let new = template.map(|new| match_capitalization(&text[range.clone()], term, new, before));
                    found(range, new);
                }
            }
            ValueTest::Present | ValueTest::NonEmpty => {}
        }
    }

    /// Gives an occurrence its replacement as the fix, and the edits for it where the check allows them.
    fn replaced(&self, found: Occurrence, new: Option<String>, repair: impl FnOnce(&str) -> EditResult) -> Occurrence {
        let Some(new) = new else { return found };
        let found = found.with_fix(if new.is_empty() { "remove it" } else { &new });
        if self.check.safe && self.page.stored { found.with_repair(repair(&new)) } else { found }
    }
}

#[cfg(test)]
mod tests {
    use sitemend_base::settings::toml_file::TomlFile;
    use sitemend_page::Syntax;

    use super::*;
    use crate::rule_file::RuleOrigin;
    use crate::settings::RuleSettings;
    use crate::{RuleFacts, RuleSet};

    fn rule(check: &str) -> anyhow::Result<Rule> {
        let text = format!("summary = 's'\n[[check]]\n{check}\n[[fail]]\nhtml = ''\n[[pass]]\nhtml = ''");
        Rule::parse("mine".parse().unwrap(), RuleOrigin::Pack, &TomlFile::new("mine.toml", text))
    }

    fn judge(check: &str, page: &Page) -> Vec<Occurrence> {
        let rules = RuleSet::new(vec![rule(check).unwrap()], RuleSettings::default()).unwrap();
        rules.check_all(page, &RuleFacts::sample()).remove(0).occurrences
    }

    #[test]
    fn each_kind_of_check_finds_its_own_fault() {
        let page = Page::sample(
            "<title>T</title><div><div><p id=a>Lorem\n  <b>ipsum</b>, C++ <code>lorem ipsum</code></p></div></div>\
             <h1 id=a>One</h1><h1> </h1><img src=a><img alt=''><p>lorem</p><p>ipsum</p>",
        );
        for (check, expected) in [
            ("select = 'div'\nforbid = { regex = '(?i)lorem ipsum' }", vec!["Lorem ipsum"]),
            ("forbid = { words = ['LOREM IPSUM', 'c++', 'On'] }", vec!["Lorem ipsum", "C++"]),
            ("select = 'code'\nforbid = { regex = 'ipsum$' }", vec!["ipsum"]),
            ("select = 'img'\nattribute = 'ALT'\nrequire = 'present'", vec!["<img src=a>"]),
            ("select = 'h1'\nrequire = 'non-empty'", vec!["<h1>"]),
            ("select = 'main'\nrequire = 'present'", vec!["main"]),
            ("select = 'main'\nrequire = 'non-empty'", vec![]),
            ("select = 'h1'\ncount = 1", vec!["h1"]),
            ("select = 'h1'\ncount = { max = 2 }", vec![]),
            ("select = 'title'\nlength = { min = 2 }", vec!["T"]),
            ("attribute = 'id'\nunique = true", vec!["a"]),
            ("require = { words = ['privacy'] }", vec!["the page"]),
        ] {
            let keys: Vec<String> = judge(check, &page).into_iter().map(|found| found.key).collect();
            assert_eq!(keys, expected, "{check}");
        }
    }

    #[test]
    fn a_check_reads_what_its_author_means() {
        let (lower, stop) =
            ("select = 'h2'\nforbid = { regex = '^[a-z]' }", "select = 'h2'\nforbid = { regex = ':$' }");
        for (check, html, expected) in [
            (lower, "<h2>The <code>x</code> flag</h2><h2><code>x</code> flag</h2>", 0),
            (lower, "<h2>the <code>x</code> flag</h2>", 1),
            (stop, "<h2>Flag: <code>x</code></h2>", 0),
            (stop, "<h2>Flag <code>x</code>:</h2>", 1),
            ("select = 'script'\nforbid = { regex = 'UA-1' }", "<script>ga('UA-1')</script>", 1),
            ("select = 'body *'\nforbid = { regex = 'UA-1' }", "<p><script>ga('UA-1')</script>", 0),
            ("select = 'script'\nrequire = { regex = '@context' }", "<script>{'@context': 1}</script>", 0),
            ("forbid = { words = ['draft'] }", "<p hidden>Draft</p>", 0),
            ("select = 'h1'\ncount = 1", "<meta http-equiv=refresh content='0;url=/new'>", 0),
        ] {
            assert_eq!(judge(check, &Page::sample(html)).len(), expected, "{check} on {html}");
        }
    }

    #[test]
    fn two_addresses_of_one_page_do_not_clash() {
        let rules =
            RuleSet::new(vec![rule("select = 'title'\nunique = 'site'").unwrap()], RuleSettings::default()).unwrap();
        let clashes = |canonicals: [&str; 2]| {
            let mut claims = crate::unique_values::UniqueValues::default();
            for (name, canonical) in ["/d/", "/d/index.html"].into_iter().zip(canonicals) {
                let page = Page::sample(&format!("<title>T</title><link rel=canonical href={canonical}>"));
                let outcome = rules.check_all(&page, &RuleFacts::sample()).remove(0);
                claims.add(name, &outcome.rule, outcome.claims);
            }
            claims.duplicates().count()
        };
        assert_eq!((clashes(["/d/", "/d/"]), clashes(["/d/", "/e/"])), (0, 2));
    }

    #[test]
    fn only_a_safe_replacement_edits() {
        let html = "<p>wordpress\n 6, WordPress 6 <code>wordpress 6</code></p>";
        let check = "forbid = { regex = '(?i)wordpress (\\d)' }\nreplace = 'WordPress $1'";
        let fixed = |check: &str| {
            let found = judge(check, &Page::sample_stored(html, Syntax::Html));
            assert_eq!(found.len(), 1);
            edit::apply(html, found.iter().map(|one| one.edits.as_slice())).0
        };
        assert_eq!(fixed(check), html);
        assert_eq!(fixed(&format!("{check}\nsafe = true")), "<p>WordPress 6, WordPress 6 <code>wordpress 6</code></p>");
    }

    #[test]
    fn a_draft_is_not_blamed_for_what_its_theme_adds() {
        assert_eq!(judge("select = 'title'\ncount = 1", &Page::sample_stored("<p>Words</p>", Syntax::Html)), []);
    }

    #[test]
    fn a_mistake_gets_its_line_and_its_cause() {
        for (check, expected) in [
            ("selct = 'p'", ["mine.toml:3:1", "did you mean `select`?"]),
            ("select = 'p'", ["mine.toml:2:1", "tests nothing"]),
            ("forbid = { regx = 'a' }", ["mine.toml:3:", "did you mean `regex`?"]),
            ("forbid = { regex = '(?<!a)b' }", ["mine.toml:3:10", "look-around"]),
            ("forbid = { regex = \"\\bcat\" }", ["mine.toml:3:10", "single quotes"]),
            ("forbid = { regex = 'a' }\nreplace = '$5'", ["mine.toml:2:1", "$$"]),
            ("select = 'p'\nrequire = 'presnt'", ["mine.toml:4:11", "did you mean `present`?"]),
            ("select = 'p >'\ncount = 1", ["mine.toml:3:10", "not a CSS selector"]),
            ("select = 'p'\ncount = { min = 2, max = 1 }", ["mine.toml:4:9", "or nothing"]),
            ("builtin = 'broken-link'", ["mine.toml:3:11", "dead-link"]),
        ] {
            let message = rule(check).unwrap_err().to_string();
            assert!(expected.iter().all(|part| message.contains(part)), "{check}\n{message}");
        }
    }
}
