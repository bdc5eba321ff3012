//! Edits to reStructuredText, where the width of a title or a table's cell is part of its markup.
//!
//! An edit is held if it would make a title longer than its underline, or change the width of a table's cell.

use std::ops::Range;

use super::verify_markdown::{IntendedChange, first_verified};
use super::{Edit, EditResult, minimal};
use crate::tree::tags;
use crate::{Element, Link, Page};

pub(super) const NOT_EDITED: &str = "only text and addresses are edited in reStructuredText";

/// Refuses an edit that would move a table's borders, or make a title longer than its underline.
pub(super) fn ensure_fits(page: &Page, within: Element, edit: &Edit) -> Result<(), String> {
    let old = &page.source[edit.span.clone()];
    for element in within.self_and_ancestors().filter(|element| element.span().contains(&edit.span.start)) {
        // The reader of reStructuredText makes no rows.
        let is_cell = element.name() == "td" && element.parent().is_some_and(|parent| parent.name() == "table");
        if is_cell && !(old.is_ascii() && edit.text.is_ascii() && old.len() == edit.text.len()) {
            return Err("the edit would move the borders of a table".into());
        }
        let written = &page.source[element.span()];
        let underline = written.trim_end().rsplit_once('\n').filter(|_| tags::is_heading(element.name()));
        if let Some((above, underline)) = underline {
            // From U+1100 on, a character may be two columns wide.
            let width = |text: &str| text.chars().map(|c| 1 + usize::from(c >= '\u{1100}')).sum::<usize>();
            let title = above.lines().next_back().unwrap_or_default().trim_end();
            if width(title) + width(&edit.text) > width(underline.trim()) + width(old) {
                return Err("the title would be longer than its underline".into());
            }
        }
    }
    Ok(())
}

pub(super) fn replace_text(page: &Page, range: Range<usize>, new: &str) -> EditResult {
    if page.text.prose_within(range.clone()) != [range.clone()] {
        return Err("the text is in a literal, a role or the name of a reference".into());
    }
    let span = page.text.source_of(range.clone()).ok_or("the text runs across markup")?;
    if page.source[span.clone()].contains('\n') || new.contains(['\n', '\\', '*', '`', '|', '_']) {
        return Err("the text runs over two lines, or has marks that could be read as formatting".into());
    }
    let edit = Edit { span, text: new.into() };
    ensure_fits(page, page.element_at_text(range.start), &edit)?;
    first_verified(page, IntendedChange::Swap { old: &page.text[range], new }, [vec![edit]])
}

pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    let (element, old) = (page.element(link.element), page.written_address(link));
    if element.start_tag().is_empty() && element.span() == link.span && !new.contains("://") {
        return Err("it is a bare address, which is a link only with its host".into());
    }
    if old.starts_with('#') && !page.source[link.span.clone()].starts_with('#') {
        return Err("the link names a title or a label, and has no address of its own".into());
    }
    let edit = minimal(&page.source, link.span.clone(), new);
    ensure_fits(page, element, &Edit { span: link.span.clone(), text: new.into() })?;
    first_verified(page, IntendedChange::SwapShared { old, new }, [vec![edit]])
}
