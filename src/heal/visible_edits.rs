//! What a change did, as a reader of the page would see it. It is worked out from the undo record. No I/O.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use similar::{DiffTag, TextDiff};
use sitemend_base::document::DocumentBody;
use sitemend_base::url_passwords::mask;
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use sitemend_ledger::UndoRecord;
use sitemend_ledger::edit_summary::{EditKind, EditSummary};
use sitemend_page::text::PageText;
use sitemend_page::{Page, Syntax};

use crate::source_parsing::{is_template, syntax_of};
use crate::write_gate::link_edits::{link_edits, summarize_edits};

const CONTEXT_WORDS: usize = 5;
const MAX_QUOTE_CHARS: usize = 200;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum VisibleEdit {
    /// A link or a redirect.
    Address(EditSummary),
    Words(ChangedWords),
    /// Something that has no words or address to show, such as a template.
    Other,
}

/// The words that were replaced, with a few of their own paragraph on either side.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct ChangedWords {
    pub lead: String,
    pub old: String,
    pub new: String,
    pub tail: String,
}

/// Lists the record's edits. The list is never empty.
pub fn of(record: &UndoRecord, config: &Config) -> Vec<VisibleEdit> {
    let is_text = |edit: &EditSummary| edit.kind == EditKind::TextRepaired;
    let needs_pages = record.summary.is_empty() || record.summary.iter().any(is_text);
    let pages = if needs_pages { parse_both(record, config) } else { Vec::new() };
    let mut summary = record.summary.clone();
    if summary.is_empty() {
        // Format 1 stored no summary.
        for (before, after) in &pages {
            summary.extend(summarize_edits(before, after, &link_edits(Some(before), after)));
        }
    }
    let (texts, mut addresses): (Vec<_>, Vec<_>) = summary.into_iter().partition(is_text);
    addresses.retain(|edit| edit.kind != EditKind::FileEdited);
    let mut words = Vec::new();
    if !texts.is_empty() {
        words.extend(pages.iter().flat_map(|(before, after)| changed_words(&before.text, &after.text)));
    }
    // A title or a picture's description is not in the page's text.
    if words.is_empty() && record.bug.rule.checks_prose() {
        words.extend(texts.iter().map(bare_words));
    }
    let without_evidence = |edit| VisibleEdit::Address(EditSummary { evidence: None, ..edit });
    let mut edits: Vec<_> = addresses.into_iter().map(without_evidence).collect();
    edits.extend(words.into_iter().map(VisibleEdit::Words));
    if edits.is_empty() {
        edits.push(VisibleEdit::Other);
    }
    edits
}

/// Parses each of the record's documents that is a page, before and after.
fn parse_both(record: &UndoRecord, config: &Config) -> Vec<(Page, Page)> {
    let parse = |name: &str, before: &str, after: &str| {
        let syntax = match &config.cms {
            _ if before.starts_with(r#"{"root":"#) => Syntax::Lexical,
            Some(CmsConfig::WordPress(_)) => Syntax::WordPress,
            _ if is_template(Path::new(name)) => return None,
            Some(CmsConfig::Files(_) | CmsConfig::Git(_)) => syntax_of(Path::new(name))?,
            _ => syntax_of(Path::new(name)).unwrap_or(Syntax::Html),
        };
        let page = |text: &str| Page::stored(record.bug.url(config.url()), text.into(), syntax).ok();
        page(before).zip(page(after))
    };
    match (&record.before, &record.after) {
        (DocumentBody::Text(before), DocumentBody::Text(after)) => {
            Vec::from_iter(parse(&record.write.document.to_string(), before, after))
        }
        (DocumentBody::Files(before), DocumentBody::Files(after)) => before
            .iter()
            .zip(after.values())
            .filter_map(|((name, before), after)| parse(name, before.as_deref()?, after.as_deref()?))
            .collect(),
        _ => Vec::new(),
    }
}

fn changed_words(before: &str, after: &str) -> Vec<ChangedWords> {
    const BREAK: &str = "\x0c";
    let [before, after] = [before, after].map(|text| mask(text).replace(PageText::BREAK, " \x0c "));
    let [old, new]: [Vec<&str>; 2] =
        [&before, &after].map(|text| text.split([' ', '\t', '\r', '\n']).filter(|word| !word.is_empty()).collect());
    let quote = |words: &[&str]| shorten(words.join(" ").replace(BREAK, "").trim(), MAX_QUOTE_CHARS).into_owned();
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_slices(&old, &new);
    let mut stretches: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for op in diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal) {
        let is_near = |end: usize| {
            let between = &new[end..op.new_range().start];
            between.len() < CONTEXT_WORDS && !between.contains(&BREAK)
        };
        match stretches.last_mut() {
            Some((was, is)) if is_near(is.end) => (was.end, is.end) = (op.old_range().end, op.new_range().end),
            _ => stretches.push((op.old_range(), op.new_range())),
        }
    }
    let mut changes = Vec::new();
    for (was, is) in stretches {
        let lead = new[..is.start].rsplit(|word| *word == BREAK).next().unwrap_or_default();
        let tail = new[is.end..].split(|word| *word == BREAK).next().unwrap_or_default();
        let dots = |words: &[&str]| if words.len() > CONTEXT_WORDS { "…" } else { "" };
        changes.push(ChangedWords {
            lead: format!("{}{}", dots(lead), quote(&lead[lead.len().saturating_sub(CONTEXT_WORDS)..])),
            old: quote(&old[was]),
            new: quote(&new[is]),
            tail: format!("{}{}", quote(&tail[..tail.len().min(CONTEXT_WORDS)]), dots(tail)),
        });
    }
    changes.retain(|change| change.old != change.new);
    changes
}

fn bare_words(edit: &EditSummary) -> ChangedWords {
    let [old, new] = [&edit.old, &edit.new].map(|text| htmlize::unescape(text.as_deref().unwrap_or_default()).into());
    ChangedWords { old, new, ..ChangedWords::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_words_come_with_a_few_of_their_own_paragraph() {
        let [before, after] = ["cafÃ©", "café"].map(|word| {
            Page::sample(&format!("<h1>Lisbon</h1><p>The <b>{word}</b> on the square opens at nine.<p>Go early."))
        });
        let [lead, old, new, tail] = ["The", "cafÃ©", "café", "on the square opens at…"].map(String::from);
        assert_eq!(changed_words(&before.text, &after.text), [ChangedWords { lead, old, new, tail }]);
    }

    #[test]
    fn changes_a_few_words_apart_are_one_unless_a_paragraph_ends_between_them() {
        let changes = changed_words("a X b Y\x0cZ c", "a x b y\x0cz c");
        assert_eq!(Vec::from_iter(changes.iter().map(|change| &*change.new)), ["x b y", "z"]);
    }
}
