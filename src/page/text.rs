//! What a reader sees, as one string that maps back to the source.

use std::ops::{Deref, Range};

use crate::span::CompactSpan;

/// The title and the body's text, entities decoded and white space as written. It runs on across
/// inline tags; [`PageText::BREAK`] stands between blocks.
pub struct PageText {
    all: String,
    pieces: Vec<TextPiece>,
}

#[derive(Clone, Copy)]
struct TextPiece {
    text: CompactSpan,
    source: CompactSpan,
    element: u32,
    /// Whether the piece has the same bytes as its source, unlike an entity or an escape.
    literal: bool,
    code: bool,
}

impl Deref for PageText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.all
    }
}

impl PageText {
    /// A form feed: white space to a regex, and ASCII, so that scans for other bytes stay quick.
    pub const BREAK: char = '\x0c';

    pub(super) fn with_capacity(bytes: usize, pieces: usize) -> Self {
        Self { all: String::with_capacity(bytes), pieces: Vec::with_capacity(pieces) }
    }

    #[inline]
    pub(super) fn push(&mut self, text: &str, source: Range<usize>, element: u32, literal: bool, code: bool) {
        if !text.is_empty() {
            let span = CompactSpan::from(self.all.len()..self.all.len() + text.len());
            self.all.push_str(text);
            self.pieces.push(TextPiece { text: span, source: source.into(), element, literal, code });
        }
    }

    #[inline]
    pub(super) fn push_break(&mut self, mark: char) {
        if !self.all.is_empty() && !self.all.ends_with(Self::BREAK) {
            self.all.push(mark);
        }
    }

    /// Returns the longest stretches that hold no code.
    pub fn prose(&self) -> Vec<Range<usize>> {
        self.prose_within(0..self.all.len())
    }

    pub fn prose_within(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut stretches, mut start) = (Vec::new(), range.start);
        for code in self.pieces_in(&range).iter().filter(|piece| piece.code).map(|piece| piece.text.range()) {
            if start < code.start {
                stretches.push(start..code.start);
            }
            start = code.end;
        }
        if start < range.end {
            stretches.push(start..range.end);
        }
        stretches
    }

    /// Returns the index of the element that holds the text at `offset`, for [`crate::Page::element`].
    pub fn element_at(&self, offset: usize) -> u32 {
        self.piece_near(offset).map_or(0, |piece| piece.element)
    }

    /// Returns where in the source the text at `offset` is written.
    pub fn source_offset(&self, offset: usize) -> usize {
        self.piece_near(offset).map_or(0, |piece| {
            let into = offset.saturating_sub(piece.text.range().start).min(piece.text.range().len());
            piece.source.range().start + if piece.literal { into } else { 0 }
        })
    }

    /// Returns the source of exactly this text: none if markup stands within it, or an entity across its edge.
    pub fn source_of(&self, range: Range<usize>) -> Option<Range<usize>> {
        let pieces = self.pieces_in(&range);
        let (first, last) = (pieces.first()?, pieces.last()?);
        let joined = |a: CompactSpan, b: CompactSpan| a.range().end == b.range().start;
        let unbroken =
            pieces.windows(2).all(|two| joined(two[0].text, two[1].text) && joined(two[0].source, two[1].source));
        let skipped = range.start.checked_sub(first.text.range().start)?;
        let left = last.text.range().end.checked_sub(range.end)?;
        (unbroken && (skipped == 0 || first.literal) && (left == 0 || last.literal))
            .then(|| first.source.range().start + skipped..last.source.range().end - left)
    }

    fn piece_near(&self, offset: usize) -> Option<&TextPiece> {
        let index = self.pieces.partition_point(|piece| piece.text.range().end <= offset);
        self.pieces.get(index).or(self.pieces.last())
    }

    fn pieces_in(&self, range: &Range<usize>) -> &[TextPiece] {
        let first = self.pieces.partition_point(|piece| piece.text.range().end <= range.start);
        let count = self.pieces[first..].partition_point(|piece| piece.text.range().start < range.end);
        &self.pieces[first..first + count]
    }
}

/// Puts a text on one line, with each run of white space as one space, as a browser shows it.
pub fn collapse(text: &str) -> String {
    let text = text.trim_ascii();
    // Without branches, so that it checks many bytes at a time.
    let pairs = text.bytes().zip(text.bytes().skip(1));
    let has_more = pairs.fold(false, |so_far, (one, next)| so_far | (one < b' ') | (one == b' ') & (next == b' '));
    if has_more { text.split_ascii_whitespace().collect::<Vec<_>>().join(" ") } else { text.into() }
}

/// A stretch of text as a pattern should see it: trimmed, with one space for each run of white
/// space and a line feed between blocks.
pub struct CollapsedText {
    text: String,
    /// Offsets here and in the original, wherever the distance between the two changes.
    marks: Vec<(usize, usize)>,
}

impl CollapsedText {
    pub fn of(all: &str, range: Range<usize>) -> Self {
        let (mut text, mut marks, mut last_end) = (String::new(), vec![(0, range.start)], range.start);
        for word in all[range].split_ascii_whitespace() {
            let start = word.as_ptr() as usize - all.as_ptr() as usize;
            if !text.is_empty() {
                text.push(if all[last_end..start].contains(PageText::BREAK) { '\n' } else { ' ' });
            }
            if marks.last().is_some_and(|(own, original)| start - original != text.len() - own) {
                marks.push((text.len(), start));
            }
            text.push_str(word);
            last_end = start + word.len();
        }
        Self { text, marks }
    }

    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let place = |offset: usize| {
            let (own, original) = self.marks[self.marks.partition_point(|mark| mark.0 <= offset) - 1];
            original + offset - own
        };
        place(range.start)..place(range.end)
    }
}

impl Deref for CollapsedText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}
