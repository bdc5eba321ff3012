//! Finds the rows of a Markdown table that an edit in another row cannot affect.

use std::ops::Range;

use regex::{Regex, regex};

use crate::edit::Edit;
use crate::parse::formulas;
use crate::span::{text_after, text_before};
use crate::{Element, Page};

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// The body row that holds some edits.
pub(super) struct EditedRow<'p> {
    pub element: Element<'p>,
    /// The lines of the rows that have no bearing on it, in order. The last row has, as it decides how the table ends.
    pub other_rows: Vec<Range<usize>>,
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
        if may_touch_formula(page, row.span(), edits) {
            return None;
        }
        let line_start = |row: Element| page.source[..row.span().start].rfind(LINE_ENDS).map_or(0, |at| at + 1);
        let first = parent.children().find(is_markdown_row)?;
        let mut later = std::iter::successors(row.next_sibling(), |one| one.next_sibling()).filter(is_markdown_row);
        let after = later.next().zip(later.last()).map(|(next, last)| line_start(next)..line_start(last));
        let others = std::iter::once(line_start(first)..line_start(row)).chain(after);
        Some(Self { element: row, other_rows: others.flat_map(|rows| without_spanning_marks(page, rows)).collect() })
    }
}

/// Whether a formula may reach into the row. That two marks make one depends on all that lies between them.
fn may_touch_formula(page: &Page, row: Range<usize>, edits: &[Edit]) -> bool {
    let before = text_before(&page.source, row.end, row.len() + formulas::MAX_BYTES);
    let after = text_after(&page.source, row.start, row.len() + formulas::MAX_BYTES);
    let has = |mark: &Regex, text: &str| mark.is_match(text) || edits.iter().any(|edit| mark.is_match(&edit.text));
    has(regex!(r"\$|\\[(\[]|\\begin\{|\[latex"), before) && has(regex!(r"\$|\\[)\]]|\\end\{|\[/latex"), after)
}

/// Splits rows around those that may open or close a template's tag, a formula or a comment, which can run across rows.
fn without_spanning_marks(page: &Page, rows: Range<usize>) -> Vec<Range<usize>> {
    let (text, mut plain, mut start) = (&page.source[rows.clone()], Vec::new(), 0);
    while let Some(mark) = regex!(r"[{}$]|\\[()\[\]]|<!--|-->").find_at(text, start) {
        let line_start = text[..mark.start()].rfind(LINE_ENDS).map_or(0, |at| at + 1);
        plain.push(rows.start + start..rows.start + line_start);
        start = text[mark.end()..].find('\n').map_or(text.len(), |at| mark.end() + at + 1);
    }
    plain.push(rows.start + start..rows.end);
    plain
}
