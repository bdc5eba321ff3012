//! Passages: the stretches of a page that a reader reads as language, in its text and in its attributes.

use std::ops::Range;

use sitemend_page::edit::EditResult;
use sitemend_page::span::{shift, text_after, text_before};
use sitemend_page::text::PageText;
use sitemend_page::{Element, Page, edit};

use crate::findings::Occurrence;

/// The attributes that [`is_read`] holds for on some element.
const READ: &[&str] = &["alt", "title", "aria-label", "placeholder", "label", "value", "content"];

pub(super) struct Passage<'p> {
    page: &'p Page,
    /// The passage's text, which lies within one block and is free of code.
    pub text: &'p str,
    location: Location<'p>,
}

#[derive(Clone, Copy)]
enum Location<'p> {
    /// The passage starts at this offset of the page's text.
    Text(usize),
    Attribute(Element<'p>, &'p str),
}

/// Returns the passages whose text is `worth` a closer look. That test is also given many passages at once.
pub(super) fn all<'p>(page: &'p Page, worth: impl Fn(&str) -> bool) -> Vec<Passage<'p>> {
    let mut passages = Vec::new();
    for prose in page.text.prose().into_iter().filter(|prose| worth(&page.text[prose.clone()])) {
        let mut start = prose.start;
        let breaks = memchr::memchr_iter(PageText::BREAK as u8, page.text[prose.clone()].as_bytes());
        for end in breaks.map(|at| prose.start + at).chain([prose.end]) {
            let text = &page.text[start..end];
            if !text.is_empty() && worth(text) {
                passages.push(Passage { page, text, location: Location::Text(start) });
            }
            start = end + 1;
        }
    }
    for (element, name, text) in page.attributes(READ) {
        if worth(text) && is_read(element, name) {
            passages.push(Passage { page, text, location: Location::Attribute(element, name) });
        }
    }
    passages
}

/// Whether a reader meets this attribute: on the page, through a screen reader, or in a search result.
fn is_read(element: Element, attribute: &str) -> bool {
    match attribute {
        "alt" | "title" | "aria-label" => !element.is_code() && !matches!(element.name(), "link" | "style"),
        "placeholder" => true,
        "label" => matches!(element.name(), "option" | "optgroup" | "track"),
        "value" => element.name() == "input" && element.has_any_token("type", &["submit", "button", "reset"]),
        "content" => {
            let shared = ["description", "og:title", "og:description", "twitter:title", "twitter:description"];
            element.name() == "meta"
                && (element.has_any_token("name", &shared) || element.has_any_token("property", &shared))
        }
        _ => false,
    }
}

impl<'p> Passage<'p> {
    pub(super) fn is_shown(&self, range: &Range<usize>) -> bool {
        match self.location {
            Location::Text(start) => !self.page.element_at_text(start + range.start).is_hidden(),
            Location::Attribute(element, _) => !element.is_hidden(),
        }
    }

    pub(crate) fn is_in_cell_or_item(&self, range: &Range<usize>) -> bool {
        let Location::Text(start) = self.location else { return false };
        let mut around = self.page.element_at_text(start + range.start).self_and_ancestors();
        around.any(|element| matches!(element.name(), "td" | "th" | "li" | "dt" | "dd"))
    }

    /// Returns what stands within `reach` bytes of `range` in its block, code included.
    pub(super) fn around(&self, range: &Range<usize>, reach: usize) -> [&'p str; 2] {
        let [before, after] = self.across_blocks(range, reach);
        [before.rsplit(PageText::BREAK).next(), after.split(PageText::BREAK).next()].map(Option::unwrap_or_default)
    }

    /// Returns what [`Self::around`] does, but goes on into the blocks on either side.
    pub(crate) fn across_blocks(&self, range: &Range<usize>, reach: usize) -> [&'p str; 2] {
        let (text, start): (&str, _) = match self.location {
            Location::Text(start) => (&self.page.text, start),
            Location::Attribute(..) => (self.text, 0),
        };
        [text_before(text, start + range.start, reach), text_after(text, start + range.end, reach)]
    }

    pub(super) fn occurrence(&self, range: Range<usize>, message: String) -> Occurrence {
        match self.location {
            Location::Text(start) => Occurrence::in_text(self.page, shift(range, start), message),
            Location::Attribute(element, name) => Occurrence::in_attribute(self.page, element, name, range, message),
        }
    }

    /// Replaces a part of the passage. Only a stored page gets edits.
    pub(super) fn replace(&self, range: Range<usize>, new: &str) -> EditResult {
        match self.location {
            _ if !self.page.stored => Ok(Vec::new()),
            Location::Text(start) => edit::replace_text(self.page, shift(range, start), new),
            Location::Attribute(element, name) => edit::replace_in_attribute(self.page, element, name, range, new),
        }
    }
}
