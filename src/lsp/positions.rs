//! Turns byte offsets into the protocol's positions, which count UTF-16 units, and back.

use std::ops::Range;

use lsp_types::{Position, TextEdit};
use similar::{DiffTag, TextDiff};
use sitemend_page::edit::{self, Edit};

pub(super) struct LinePositions<'t> {
    text: &'t str,
    line_starts: Vec<usize>,
}

impl<'t> LinePositions<'t> {
    pub(super) fn of(text: &'t str) -> Self {
        let ends_line = |(at, end): &(usize, &str)| *end == "\n" || !text[at + 1..].starts_with('\n');
        let later = text.match_indices(['\n', '\r']).filter(ends_line).map(|(at, _)| at + 1);
        Self { text, line_starts: [0].into_iter().chain(later).collect() }
    }

    fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset) - 1;
        let before = &self.text[self.line_starts[line]..self.text.floor_char_boundary(offset)];
        Position::new(line as u32, before.encode_utf16().count() as u32)
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(super) fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.line_starts.get(position.line as usize) else { return self.text.len() };
        let (line, mut units) = (self.text[start..].split(['\n', '\r']).next().unwrap_or_default(), 0);
        let is_past = |(_, letter): &(usize, char)| {
            units += letter.len_utf16();
            units > position.character as usize
        };
        start + line.char_indices().find(is_past).map_or(line.len(), |(at, _)| at)
    }

    pub(super) fn range(&self, span: &Range<usize>) -> lsp_types::Range {
        lsp_types::Range::new(self.position(span.start), self.position(span.end))
    }

    pub(super) fn text_edit(&self, edit: &Edit) -> TextEdit {
        TextEdit::new(self.range(&edit.span), edit.text.clone())
    }

    /// Returns small edits that turn the text into `after`.
    pub(super) fn edits_to(&self, after: &str) -> Vec<TextEdit> {
        let (diff, new) = (TextDiff::from_lines(self.text, after), LinePositions::of(after));
        let changed = diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal);
        let edits = changed.map(|change| {
            let (span, text) = (self.span_of_lines(change.old_range()), &after[new.span_of_lines(change.new_range())]);
            let small = edit::minimal(self.text, span.clone(), text);
            // No position lies between the two characters of a line end.
            let splits_line_end = |at: usize| self.text[..at].ends_with('\r') && self.text[at..].starts_with('\n');
            if splits_line_end(small.span.start) || splits_line_end(small.span.end) {
                Edit { span, text: text.into() }
            } else {
                small
            }
        });
        edits.map(|edit| self.text_edit(&edit)).collect()
    }

    fn span_of_lines(&self, lines: Range<usize>) -> Range<usize> {
        let start_of = |line: usize| self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start_of(lines.start)..start_of(lines.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(chance: &mut fastrand::Rng) -> String {
        let parts = ["a", "b ", "é", "😀", "\n", "\r\n", "\r", "日"];
        (0..chance.usize(..30)).map(|_| parts[chance.usize(..parts.len())]).collect()
    }

    #[test]
    fn an_emoji_is_two_units_and_each_kind_of_line_end_ends_a_line() {
        let lines = LinePositions::of("😀é\r\nb\rc\n");
        assert_eq!(
            [4, 6, 8, 10].map(|at| lines.position(at)),
            [(0, 2), (0, 3), (1, 0), (2, 0)].map(|(line, unit)| Position::new(line, unit))
        );
        assert_eq!([(0, 1), (0, 99), (9, 0)].map(|(line, unit)| lines.offset(Position::new(line, unit))), [0, 6, 12]);
    }

    #[test]
    fn the_edits_between_any_two_texts_give_the_second() {
        let mut chance = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let (before, after) = (random_text(&mut chance), random_text(&mut chance));
            let (lines, mut edited) = (LinePositions::of(&before), before.clone());
            for edit in lines.edits_to(&after).into_iter().rev() {
                edited.replace_range(lines.offset(edit.range.start)..lines.offset(edit.range.end), &edit.new_text);
            }
            assert_eq!(edited, after, "from {before:?}");
        }
    }
}
