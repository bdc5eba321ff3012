//! Counters and stamps: which elements show one value, and which words say what it is.

use std::iter::successors;

use super::words::{is_filler, may_be_value, stable_words};
use super::{MAX_TEXT_BYTES, TEST_IDS, start_of};
use crate::Element;
use crate::text::PageText;

const MAX_CAPTION_WORDS: usize = 6;
/// How many siblings or ancestors away a caption may be.
const REACH: usize = 4;
const MAX_PARTS: usize = 50;

fn text_of(element: Element<'_>) -> &str {
    start_of(element).trim()
}

fn has_digit(element: Element) -> bool {
    text_of(element).contains(char::is_numeric)
}

/// Whether it shows a number or a date, and is no mere box around one or several.
pub(crate) fn shows_one_value(element: Element) -> bool {
    let text = text_of(element);
    let has = |name: &str| element.attribute(name).is_some();
    if has("datetime") || !may_be_value(text) {
        return has("datetime");
    }
    let innermost =
        element.descendants().take(MAX_PARTS).filter(|part| has_digit(*part) && !part.children().any(has_digit));
    let is_the_value = |child: Element| {
        text_of(child) == text || has_digit(child) && stable_words(text_of(child)).any(|word| !is_filler(&word))
    };
    let is_box = text.contains(PageText::BREAK) || element.children().any(is_the_value);
    innermost.count() < 2 && (!is_box || TEST_IDS.into_iter().chain(["id", "itemprop"]).any(has))
}

/// Returns the words that say what a value is: its own, else its line's, else its term's or its box's.
pub(super) fn caption(element: Element) -> String {
    let telling_words = |text: &str| {
        Some(stable_words(text).collect::<Vec<_>>()).filter(|words| !words.iter().all(|word| is_filler(word)))
    };
    let boxed = || {
        element.self_and_ancestors().take(REACH).find_map(|inner| {
            let term = inner.previous_sibling().filter(|term| matches!(term.name(), "dt" | "th" | "td" | "label"));
            let text = match term {
                Some(term) => text_of(term).into(),
                None => without_values(inner.parent()?)?,
            };
            telling_words(&text).filter(|words| words.len() <= MAX_CAPTION_WORDS)
        })
    };
    let own = element.attribute("aria-label").and_then(telling_words).or_else(|| telling_words(text_of(element)));
    own.or_else(|| telling_words(&statement(element)?)).or_else(boxed).unwrap_or_default().join(" ")
}

/// Returns a small box's text, less its buttons and the children that have a number of their own.
fn without_values(outer: Element) -> Option<String> {
    let (all, range) = (&outer.page().text, Some(outer.text_range()).filter(|range| range.len() <= MAX_TEXT_BYTES)?);
    let (mut text, mut at) = (String::new(), range.start);
    for child in outer.children().take(MAX_PARTS).filter(|child| child.name() == "button" || has_digit(*child)) {
        text = format!("{text} {}", &all[at..child.text_range().start]);
        at = child.text_range().end;
    }
    Some(format!("{text} {}", &all[at..range.end]))
}

/// Returns the text beside a value, up to a link, a separator or another number.
fn statement(element: Element) -> Option<String> {
    let is_apart = |sibling: &Element| matches!(sibling.name(), "a" | "button") || has_digit(*sibling);
    let earlier = successors(element.previous_sibling(), |one| one.previous_sibling()).take(REACH).find(is_apart);
    let later = successors(element.next_sibling(), |one| one.next_sibling()).take(REACH).find(is_apart);
    let (all, own, line) = (&element.page().text, element.text_range(), element.parent()?.text_range());
    let start =
        earlier.map_or(line.start, |sibling| sibling.text_range().end).max(own.start.saturating_sub(MAX_TEXT_BYTES));
    let end = later.map_or(line.end, |sibling| sibling.text_range().start).min(own.end + MAX_TEXT_BYTES);
    let ends = |c: char| c == PageText::BREAK || c.is_numeric() || "·|•;,".contains(c);
    let before = all.get(all.ceil_char_boundary(start)..own.start)?.rsplit(ends).next()?;
    let after = all.get(own.end..all.floor_char_boundary(end))?.split(ends).next()?;
    let follows_number = all[..own.start - before.len()].ends_with(char::is_numeric);
    if before.trim_end().ends_with(':') {
        return Some(before.into());
    }
    Some(if follows_number && after.contains(char::is_alphabetic) { after.into() } else { format!("{before} {after}") })
}
