//! Helpers for byte ranges of a source or a text.

use std::ops::Range;

/// A byte range, at half the size of a `Range<usize>`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompactSpan(pub u32, pub u32);

impl CompactSpan {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

impl From<Range<usize>> for CompactSpan {
    fn from(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }
}

/// Moves a range that counts from `offset` so that it counts from the start.
pub fn shift(range: Range<usize>, offset: usize) -> Range<usize> {
    offset + range.start..offset + range.end
}

/// Returns the whole characters within `reach` bytes before `offset`.
pub fn text_before(text: &str, offset: usize, reach: usize) -> &str {
    &text[text.ceil_char_boundary(offset.saturating_sub(reach))..offset]
}

/// Returns the whole characters within `reach` bytes after `offset`.
pub fn text_after(text: &str, offset: usize, reach: usize) -> &str {
    &text[offset..text.floor_char_boundary(offset + reach)]
}

/// Returns the span without the white space at its ends.
pub(crate) fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let start = span.end - text[span.clone()].trim_start().len();
    start..start + text[span].trim().len()
}

/// Returns the lines within a span, without their line ends.
pub(crate) fn lines(text: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = span.start;
    text[span].split_inclusive('\n').map(move |line| {
        at += line.len();
        at - line.len()..at - line.len() + line.trim_end_matches(['\r', '\n']).len()
    })
}

/// Whether one of the spans, which must be in order, holds this offset.
pub(crate) fn covers(spans: &[Range<usize>], at: usize) -> bool {
    spans.get(spans.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at)
}
