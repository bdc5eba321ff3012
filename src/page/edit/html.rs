//! Edits to HTML, which the other syntaxes also use for the HTML within them.

use std::ops::Range;

use super::{Edit, EditResult, minimal};
use crate::{Element, Link, LinkKind, Page};

pub(super) fn replace_text(page: &Page, range: Range<usize>, new: &str) -> EditResult {
    let span = page.text.source_of(range).ok_or("the text runs across markup")?;
    // After a bare `<` or `&`, new text could complete a tag or a reference.
    let before = &page.source[..span.start];
    let may_complete = new.is_empty() || new.starts_with(|c: char| c.is_ascii_alphanumeric() || ";#".contains(c));
    if before.ends_with('<') || ends_in_open_reference(before) && may_complete {
        return Err("the text follows a bare `<` or `&`".into());
    }
    Ok(vec![Edit { span, text: htmlize::escape_text(new).into_owned() }])
}

pub(super) fn replace_in_attribute(
    page: &Page,
    element: Element,
    name: &str,
    range: Range<usize>,
    new: &str,
) -> EditResult {
    let whole = element.attribute_span(name).ok_or("the attribute has no value to edit")?;
    let part = element.attribute_part(name, range).ok_or("the text ends within an entity")?;
    let text = escape_for(page, &whole, new)?;
    if part.len() == whole.len() && text.is_empty() && quote_of(page, &whole).is_none() {
        return Ok(vec![Edit { span: whole, text: "\"\"".into() }]);
    }
    Ok(vec![Edit { span: part, text }])
}

pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    let element = page.element(link.element);
    let name = link.attribute.filter(|name| !matches!(*name, "style" | "content"));
    let name = name.ok_or("the address is not in a link's attribute")?;
    let (whole, old) =
        element.attribute_span(name).zip(element.attribute(name)).ok_or("the link has no address to edit")?;
    if name.ends_with("srcset") {
        let is_apart = link.span != whole || !old.trim().contains([' ', ',']);
        if !is_apart || new.contains(char::is_whitespace) || new.ends_with(',') {
            return Err("the address cannot be told apart in its `srcset`".into());
        }
        return Ok(vec![Edit { span: link.span.clone(), text: escape_for(page, &whole, new)? }]);
    }
    // What both addresses share keeps its spelling, entities included.
    let change = minimal(old, 0..old.len(), new);
    replace_in_attribute(page, element, name, change.span, &change.text)
        .or_else(|_| replace_in_attribute(page, element, name, 0..old.len(), new))
}

pub(super) fn unlink(page: &Page, link: &Link) -> EditResult {
    let anchor = page.element(link.element);
    if link.kind != LinkKind::Anchor || anchor.name() != "a" {
        return Err("only a text link can be removed".into());
    }
    if anchor.attribute("id").or(anchor.attribute("name")).is_some() {
        return Err("the link has an id, which other links may lead to".into());
    }
    let end = anchor.end_tag().ok_or("the link has no end tag")?;
    let joins = |tag: &Range<usize>| {
        let (before, after) = (&page.source[..tag.start], &page.source[tag.end..]);
        (before.ends_with('<') || ends_in_open_reference(before))
            && after.starts_with(|c: char| c.is_ascii_alphanumeric() || "#;/!?".contains(c))
    };
    if joins(&anchor.start_tag()) || joins(&end) {
        return Err("the link follows a bare `<` or `&`".into());
    }
    Ok(vec![Edit::removal(anchor.start_tag()), Edit::removal(end)])
}

fn ends_in_open_reference(source: &str) -> bool {
    source.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '#').ends_with('&')
}

fn quote_of(page: &Page, value: &Range<usize>) -> Option<char> {
    page.source[..value.start].chars().next_back().filter(|quote| matches!(quote, '"' | '\''))
}

fn escape_for(page: &Page, value: &Range<usize>, new: &str) -> Result<String, String> {
    match quote_of(page, value) {
        Some('"') => Ok(htmlize::escape_attribute(new).into_owned()),
        None if new.contains(|c: char| c.is_ascii_whitespace()) => Err("the attribute has no quotes".into()),
        _ => Ok(htmlize::escape_all_quotes(new).into_owned()),
    }
}
