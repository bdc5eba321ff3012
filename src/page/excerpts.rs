//! Lines, columns and excerpts: how a person finds a place in the source.

use std::ops::Range;

use sitemend_base::url_passwords::mask_part;
use sitemend_base::wording::shorten;
use url::Url;

use crate::span::{text_after, text_before};
use crate::text::{PageText, collapse};
use crate::{Link, LinkKind, Page, Syntax};

/// The distance between checkpoints, in bytes. A minified page is one line, so line starts would not do.
const STRIDE: usize = 512;
const CONTEXT_BYTES: usize = 40;
const EXCERPT_CHARS: usize = 160;

/// The line and column at every `STRIDE`th byte.
pub(crate) struct LineIndex(Vec<(u32, u32)>);

fn advance((line, column): (u32, u32), bytes: &[u8]) -> (u32, u32) {
    let characters = |bytes: &[u8]| bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count() as u32;
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => (line + memchr::memchr_iter(b'\n', bytes).count() as u32, 1 + characters(&bytes[last + 1..])),
        None => (line, column + characters(bytes)),
    }
}

/// Reads a [`Page::link_excerpt`] of a served page back. Returns as much of the link's text as it has, or `None` if it
/// shows an image or the like, which no reader follows.
pub fn text_in_link_excerpt(excerpt: &str, page: &Url) -> Option<String> {
    let Some(tag) = excerpt.strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next()) else {
        return Some(String::new());
    };
    let is_followed = ["a", "area", "iframe", "frame"].iter().any(|name| tag.eq_ignore_ascii_case(name));
    let parsed = is_followed.then(|| Page::parse(page.clone(), excerpt.into(), Syntax::Html))?;
    Some(parsed.map(|link| collapse(&link.text)).unwrap_or_default())
}

impl Page {
    /// Returns the line and column of a source offset, counted from 1. Columns count characters.
    pub fn line_and_column(&self, offset: usize) -> (u32, u32) {
        let bytes = self.source.as_bytes();
        let LineIndex(checkpoints) = self.line_index.get_or_init(|| {
            let mut at = (1, u32::from(!self.source.starts_with('\u{feff}')));
            let mut checkpoints = vec![at];
            for chunk in bytes.chunks(STRIDE) {
                at = advance(at, chunk);
                checkpoints.push(at);
            }
            LineIndex(checkpoints)
        });
        let offset = offset.min(bytes.len());
        let (line, column) = advance(checkpoints[offset / STRIDE], &bytes[offset - offset % STRIDE..offset]);
        (line, column.max(1))
    }

    /// Returns a stretch of the source, on one line and cut to a readable length.
    pub fn source_excerpt(&self, span: Range<usize>) -> String {
        let end = self.source.floor_char_boundary(span.end.min(span.start + 4 * EXCERPT_CHARS));
        if self.source.get(span.start..end).is_none() {
            return String::new();
        }
        shorten(&collapse(&mask_part(&self.source, span.start..end)), EXCERPT_CHARS).into_owned()
    }

    /// Returns the link as it is written: its element, or as much of that as shows the address.
    pub fn link_excerpt(&self, link: &Link) -> String {
        let element = self.element(link.element);
        let whole = if link.kind == LinkKind::Anchor { element.span() } else { element.start_tag() };
        if link.attribute.is_some()
            && whole.start <= link.span.start
            && link.span.end <= whole.end.min(whole.start + EXCERPT_CHARS)
        {
            return self.source_excerpt(whole);
        }
        let before = text_before(&self.source, link.span.start, CONTEXT_BYTES);
        let lead = before.rfind(['\n', '{', ';']).map_or(before.len(), |at| before.len() - at - 1);
        self.source_excerpt(link.span.start - lead..link.span.end)
    }
}

/// Quotes `range` of `text` with a few whole words on either side.
pub fn excerpt_with_context(text: &str, range: Range<usize>) -> String {
    let before = text_before(text, range.start, CONTEXT_BYTES);
    let after = text_after(text, range.end, CONTEXT_BYTES);
    let (open, before) = match before.rsplit_once(PageText::BREAK) {
        Some((_, own)) => ("", own),
        None if before.len() == range.start => ("", before),
        None => ("…", before.split_once(' ').map_or(before, |(_, words)| words)),
    };
    let (after, close) = match after.split_once(PageText::BREAK) {
        Some((own, _)) => (own, ""),
        None if range.end + after.len() == text.len() => (after, ""),
        None => (after.rsplit_once(' ').map_or(after, |(words, _)| words), "…"),
    };
    let before = mask_part(text, range.start - before.len()..range.start);
    let after = mask_part(text, range.end..range.end + after.len());
    format!("{open}{}{close}", collapse(&format!("{before}{}{after}", shorten(&mask_part(text, range), EXCERPT_CHARS))))
}

#[cfg(test)]
mod tests {
    use crate::Page;

    #[test]
    fn columns_count_characters_and_no_bom() {
        let source = format!("\u{feff}<p>é</p>\r\n{}x", "é".repeat(700));
        let page = Page::sample(&source);
        assert_eq!(page.line_and_column(source.find("</p>").unwrap()), (1, 5));
        assert_eq!(page.line_and_column(source.len() - 1), (2, 701));
    }

    #[test]
    fn an_excerpt_stays_within_its_block() {
        let page = Page::sample("<h1>Title</h1><p>A  bad\nword here.</p><p>Next</p>");
        let start = page.text.find("bad").unwrap();
        assert_eq!(super::excerpt_with_context(&page.text, start..start + 3), "A bad word here.");
    }
}
