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
