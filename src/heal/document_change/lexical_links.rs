//! Puts a link back into Lexical whose text nodes have changed. Once a link is gone, Ghost's editor joins its text with
//! the text around it at the next save, so the nodes must be split again. No I/O.

use std::ops::Range;

use sitemend_page::edit::Edit;
use sitemend_page::{Element, Page};

use super::passage_search::{CarryFailure, IndexedText, PassageSearch, SearchBudget, whole_words};

/// Returns the edits that put a link around the same words in `current`. `edits` put it around nodes of `before`.
pub(super) fn relink(
    before: &Page,
    edits: &[Edit],
    current: &Page,
    budget: &mut SearchBudget,
) -> Result<Vec<Edit>, CarryFailure> {
    let [opening, closing] = edits else { return Err(CarryFailure::Changed) };
    let first = before.elements().find(|node| is_text_node(*node) && node.span().start == opening.span.start);
    let last = before.elements().find(|node| is_text_node(*node) && node.span().end == closing.span.start);
    let linked = first.zip(last).filter(|_| opening.span.is_empty() && closing.span.is_empty());
    let linked = linked.map(|(first, last)| first.text_range().start..last.text_range().end);
    let linked = linked.filter(|linked| !linked.is_empty()).ok_or(CarryFailure::Changed)?;
    let passage = whole_words(&before.text, linked.clone());
    let search = PassageSearch::new(IndexedText::of_shown_text(before), IndexedText::of_shown_text(current));
    let start = search.find(passage.clone(), true, budget)? + linked.start - passage.start;
    wrap(current, start..start + linked.len(), &opening.text, &closing.text).ok_or(CarryFailure::BreaksMarkup)
}

/// Returns the edits that put `opening` and `closing` around a stretch of the page's text.
fn wrap(page: &Page, text: Range<usize>, opening: &str, closing: &str) -> Option<Vec<Edit>> {
    let last_letter = page.text.floor_char_boundary(text.end - 1);
    let (first, last) = (page.element_at_text(text.start), page.element_at_text(last_letter));
    if !is_text_node(first) || !is_text_node(last) || first.parent()?.span() != last.parent()?.span() {
        return None;
    }
    let start = if text.start == first.text_range().start {
        insertion(first.span().start, opening.into())
    } else {
        split(first, text.start, &format!(",{opening}"))?
    };
    let end = if text.end == last.text_range().end {
        insertion(last.span().end, closing.into())
    } else {
        split(last, text.end, &format!("{closing},"))?
    };
    Some(vec![start, end])
}

/// Returns the edit that makes two nodes of one at an offset of the page's text, with `between` between them.
fn split(node: Element, offset: usize, between: &str) -> Option<Edit> {
    let (page, whole) = (node.page(), node.span());
    let text = page.text.source_of(node.text_range())?;
    let (head, tail) = (&page.source[whole.start..text.start], &page.source[text.end..whole.end]);
    Some(insertion(page.text.source_offset(offset), [tail, between, head].concat()))
}

fn insertion(at: usize, text: String) -> Edit {
    Edit { span: at..at, text }
}

/// Whether the element stands for a text node of the JSON, and is not HTML within a card.
fn is_text_node(element: Element) -> bool {
    matches!(element.name(), "span" | "code") && element.page().source[element.span()].starts_with('{')
}
