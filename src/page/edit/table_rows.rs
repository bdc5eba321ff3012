//! Finds the rows of a Markdown table that an edit in another row cannot affect.

use std::ops::Range;

use crate::edit::Edit;
use crate::{Element, Page};

/// What may open or close a template's tag, a formula or a comment, all of which can run across rows.
const SPANNING_MARKS: [&str; 9] = ["{", "}", "$", "\\(", "\\)", "\\[", "\\]", "<!--", "-->"];

/// The body row that holds some edits.
pub(super) struct EditedRow<'p> {
    pub element: Element<'p>,
    /// The lines of the rows before it, and of those after it but for the last, which decides how the table ends.
    pub other_rows: [Range<usize>; 2],
}

impl<'p> EditedRow<'p> {
    pub(super) fn of(page: &'p Page, edits: &[Edit]) -> Option<Self> {
        let holds = |inner: &Element| {
            let span = inner.span();
            edits.iter().all(|edit| span.start <= edit.span.start && edit.span.end <= span.end)
        };
        let is_markdown_row = |one: &Element| one.name() == "tr" && one.start_tag().is_empty();
        let row =
            std::iter::successors(Some(page.body()), |outer| outer.children().find(holds)).find(is_markdown_row)?;
        let parent = row.parent().filter(|parent| parent.name() != "thead")?;
        let mut texts = edits.iter().map(|edit| edit.text.as_str()).chain([&page.source[row.span()]]);
        if texts.any(|text| SPANNING_MARKS.iter().any(|mark| text.contains(mark))) {
            return None;
        }
        let line_start = |row: Element| page.source[..row.span().start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let first = parent.children().find(is_markdown_row)?;
        let mut later = std::iter::successors(row.next_sibling(), |one| one.next_sibling()).filter(is_markdown_row);
        let after = later.next().zip(later.last()).map(|(next, last)| line_start(next)..line_start(last));
        let end = row.span().end;
        Some(Self { element: row, other_rows: [line_start(first)..line_start(row), after.unwrap_or(end..end)] })
    }
}
