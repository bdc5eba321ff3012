//! Edits to Markdown. Each lists the ways that it could be spelt, and keeps the first that is proven.
//!
//! Each edit is tried on a copy first, and made only if the rendering differs in nothing else. So `[1.](/x) First` is
//! not unlinked, as it would become a list.
//!
//! | written | after a new address | after unlinking (the healer only) |
//! | --- | --- | --- |
//! | `[a](https://example.com/b "t")` | `[a](/b "t")` | `a` |
//! | `[a][r]` with `[r]: https://example.com/b` | `[r]: /b` | `a`; the definition goes once nothing in the file names `[r]` |
//! | `<https://example.com/b>` | `[https://example.com/b](/b)` | held |
//! | `https://example.com/b`, bare | held, as many generators show it as text | held |
//!
//! A link in a generator's notation keeps it: only the name within `{{< ref "a.md" >}}` or `` :doc:`a` `` changes. It
//! is never unlinked.

use std::ops::Range;

use super::verify_markdown::{IntendedChange, first_verified};
use crate::edit::protected_text::ends_in_template_tag;
use crate::edit::{Edit, EditResult, html, minimal, rst};
use crate::span::shift;
use crate::{Element, Link, LinkKind, Notation, Page, edit, entities};

pub(super) fn replace_text(page: &Page, range: Range<usize>, new: &str) -> EditResult {
    let old = &page.text[range.clone()];
    let element = page.element_at_text(range.start);
    if page.text.prose_within(range.clone()) != [range.clone()] {
        return Err("the text is in code, a formula or a shortcode".into());
    }
    if element.name() == "title" && element.start_tag().is_empty() {
        let (text, span) = (element.text_range(), element.span());
        let within = range.start - text.start..range.end - text.start;
        return in_front_matter(page, &page.text[text], span, within, new);
    }
    // Escapes, and the `>` or indentation after a line break, are in the source but not in the text.
    let span = page.text.source_of(range.clone()).unwrap_or_else(|| {
        let last = page.text.floor_char_boundary(range.end.saturating_sub(1));
        page.text.source_offset(range.start)..page.text.source_offset(last) + range.end - last
    });
    let written = page.source.get(span.clone()).ok_or("the text runs across markup")?;
    ensure_fits_embedded_rst(page, element, span.clone(), new)?;
    let candidates = escaped_forms(new, written).map(|text| vec![Edit { span: span.clone(), text }]);
    first_verified(page, IntendedChange::Swap { old, new }, candidates)
}

fn ensure_fits_embedded_rst(page: &Page, element: Element, span: Range<usize>, new: &str) -> Result<(), String> {
    if !page.source.contains("{eval-rst}") {
        return Ok(());
    }
    rst::ensure_fits(page, element, &Edit { span, text: new.into() })
}

/// Escapes `new` as Markdown text, then as the text of raw HTML. An `&` is an entity if the author wrote one.
fn escaped_forms(new: &str, written: &str) -> impl Iterator<Item = String> {
    let mut markdown = String::new();
    for (at, c) in new.char_indices() {
        let in_word = || new[..at].ends_with(char::is_alphanumeric) && new[at + 1..].starts_with(char::is_alphanumeric);
        match c {
            '&' if written.contains('&') || new.contains(';') => markdown.push_str("&amp;"),
            '<' => markdown.push_str("&lt;"),
            '>' if written.contains('&') => markdown.push_str("&gt;"),
            '\\' | '*' | '[' | ']' | '`' | '~' | '|' => markdown.extend(['\\', c]),
            '_' if !in_word() => markdown.push_str("\\_"),
            _ => markdown.push(c),
        }
    }
    [markdown, htmlize::escape_all_quotes(new).into_owned()].into_iter()
}

/// Returns where `range` of `value` is written within `span`, by its rank among the places that read the same.
fn by_rank(page: &Page, value: &str, span: Range<usize>, range: Range<usize>) -> Option<Range<usize>> {
    let old = &value[range.clone()];
    let rank = value[..range.start].matches(old).count();
    let (at, _) = page.source[span.clone()].match_indices(old).nth(rank)?;
    Some(span.start + at..span.start + at + old.len())
}

fn in_front_matter(page: &Page, value: &str, span: Range<usize>, range: Range<usize>, new: &str) -> EditResult {
    let span = by_rank(page, value, span, range.clone()).ok_or("the front matter spells this text with escapes")?;
    let spellings = [new.into(), new.replace('\\', "\\\\").replace('"', "\\\""), new.replace('\'', "''")];
    let candidates = spellings.map(|text| vec![Edit { span: span.clone(), text }]);
    first_verified(page, IntendedChange::Swap { old: &value[range], new }, candidates)
}

fn is_raw_html(page: &Page, element: Element) -> bool {
    let tag = &page.source[element.start_tag()];
    tag.len() > 1 && tag.starts_with('<')
}

pub(super) fn replace_in_attribute(
    page: &Page,
    element: Element,
    name: &str,
    range: Range<usize>,
    new: &str,
) -> EditResult {
    let (span, value) =
        element.attribute_span(name).zip(element.attribute(name)).ok_or("Markdown has no place for this attribute")?;
    let change = IntendedChange::SwapShared { old: &value[range.clone()], new };
    if is_raw_html(page, element) {
        return first_verified(page, change, [html::replace_in_attribute(page, element, name, range.clone(), new)?]);
    }
    if element.name() == "meta" {
        return in_front_matter(page, value, span, range, new);
    }
    if ends_in_template_tag(&value[..range.start]) {
        return Err("the text is in a shortcode".into());
    }
    let by_offset =
        entities::written_range(&page.source[span.clone()], range.clone()).map(|part| shift(part, span.start));
    let places = by_offset.into_iter().chain(by_rank(page, value, span, range.clone()));
    let candidates = places.flat_map(|span| {
        let written = page.source.get(span.clone()).unwrap_or_default();
        escaped_forms(new, written).map(move |text| vec![Edit { span: span.clone(), text }])
    });
    first_verified(page, change, candidates)
}

pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    let element = page.element(link.element);
    let value = link.attribute.and_then(|name| element.attribute(name)).ok_or("the address is not in a link")?;
    ensure_fits_embedded_rst(page, element, link.span.clone(), new)?;
    if is_raw_html(page, element) {
        let is_srcset = link.attribute.is_some_and(|name| name.ends_with("srcset"));
        let old = if is_srcset { &page.source[link.span.clone()] } else { value };
        return first_verified(page, IntendedChange::Swap { old, new }, [html::retarget(page, link, new)?]);
    }
    if link.kind == LinkKind::Anchor && element.start_tag().is_empty() {
        return Err("it is a bare address, which many generators show as text and do not link".into());
    }
    let (span, source) = (link.span.clone(), page.source.as_str());
    // Rendering a long table twice for each of its links would cost the square of its length.
    let is_in_brackets = ["[", "!["].iter().any(|start| source[element.start_tag()].starts_with(start));
    let is_written_plainly = link.notation == Notation::Address && source[span.clone()] == *value;
    if is_in_brackets && is_written_plainly && value != new && [value, new].into_iter().all(has_no_markup) {
        return Ok(vec![minimal(source, span, new)]);
    }
    let escaped = |special: &[char]| {
        new.chars().flat_map(|c| special.contains(&c).then_some('\\').into_iter().chain([c])).collect::<String>()
    };
    let mut addresses =
        vec![new.into(), escaped(&['\\', '(', ')', '<', '>', '|']), format!("<{}>", escaped(&['\\', '<', '>', '|']))];
    addresses.insert(if source[span.clone()].contains("&amp;") { 0 } else { 3 }, new.replace('&', "&amp;"));
    let change = IntendedChange::SwapShared { old: value, new };
    if link.kind == LinkKind::Anchor && !source[element.start_tag()].starts_with('[') {
        // An autolink shows its address. To keep that text and lead elsewhere, it must become an inline link.
        let shown = &page.text[element.text_range()];
        let text = escaped_forms(shown, "").next().unwrap_or_default();
        let inline = |address: String| vec![Edit { span: element.span(), text: format!("[{text}]({address})") }];
        return first_verified(page, change, addresses.into_iter().map(inline));
    }
    first_verified(page, change, addresses.iter().map(|address| vec![minimal(source, span.clone(), address)]))
}

/// Whether no character of a link's destination can mean anything to Markdown.
fn has_no_markup(address: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/.:#?=%-_".contains(&byte);
    address.starts_with(|c: char| c.is_ascii_alphanumeric() || "/.#".contains(c)) && address.bytes().all(is_plain)
}

pub(super) fn unlink(page: &Page, link: &Link) -> EditResult {
    let anchor = page.element(link.element);
    let start = [anchor.start_tag().start];
    if is_raw_html(page, anchor) {
        return first_verified(page, IntendedChange::Unwrap(&start), [html::unlink(page, link)?]);
    }
    let own = brackets(page, link)?;
    // A definition goes with its links, all at once, so that the dead address is gone from the file.
    let with_definition = || {
        let definition = definition_lines(&page.source, link, anchor)?;
        let sharing: Vec<&Link> = page.links.iter().filter(|other| other.span == link.span).collect();
        let starts: Vec<usize> = sharing.iter().map(|other| page.element(other.element).start_tag().start).collect();
        let mut edits = sharing.iter().map(|other| brackets(page, other)).collect::<Result<Vec<_>, _>>().ok()?.concat();
        edits.push(Edit::removal(definition.clone()));
        if is_still_used(&page.source, &page.source[definition], &edits) {
            return None;
        }
        first_verified(page, IntendedChange::Unwrap(&starts), [edits]).ok()
    };
    with_definition().map_or_else(|| first_verified(page, IntendedChange::Unwrap(&start), [own]), Ok)
}

/// Whether the definition's label is left anywhere after these edits. A generator may find a link where CommonMark
/// has only code or HTML, as in a shortcode or a `<div markdown>`.
fn is_still_used(source: &str, definition: &str, edits: &[Edit]) -> bool {
    let plain = |text: &str| text.to_lowercase().split_whitespace().collect::<String>();
    let label = definition.split_once("]:").map_or(definition, |(label, _)| label);
    plain(&edit::apply(source, [edits]).0).contains(&format!("{}]", plain(label)))
}

/// Returns the edits that remove all of a Markdown link but its text.
fn brackets(page: &Page, link: &Link) -> EditResult {
    let anchor = page.element(link.element);
    if link.kind != LinkKind::Anchor {
        return Err("only a text link can be removed".into());
    }
    let end = anchor.end_tag().filter(|_| page.source[anchor.start_tag()].starts_with('['));
    let end = end.ok_or("the link's text is its address, which would become a link again")?;
    let (before, after) = (&page.source[..anchor.start_tag().start], &page.source[end.end..]);
    if after.starts_with('{') && !after.starts_with("{{") && !after.starts_with("{%") {
        return Err("the link has attributes of its own".into());
    }
    if before.ends_with('[') && end.len() == 1 && after.starts_with(']') {
        return Err("the link is a wiki link".into());
    }
    // Each repair is proven alone, but loose marks that two of them set free could pair up.
    let has_loose_marks = |text: &str| {
        text.contains(['*', '[', ']', '`', '~', '<']) || text.split(' ').any(|word| word.trim_matches('_') != word)
    };
    if page.text.prose_within(anchor.text_range()).into_iter().any(|prose| has_loose_marks(&page.text[prose])) {
        return Err("the link's text has marks that Markdown could read as formatting".into());
    }
    Ok(vec![Edit::removal(anchor.start_tag()), Edit::removal(end)])
}

/// Returns the line that defines a reference link's address.
fn definition_lines(source: &str, link: &Link, anchor: Element) -> Option<Range<usize>> {
    let start = source[..link.span.start].rfind('\n').map_or(0, |at| at + 1);
    let start = source.len() - source[start..].trim_start_matches('\u{feff}').len();
    let end = source[link.span.end..].find('\n').map_or(source.len(), |at| link.span.end + at + 1);
    (!anchor.span().contains(&link.span.start) && source[start..].trim_start().starts_with('[')).then_some(start..end)
}
