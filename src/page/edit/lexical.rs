//! Edits Ghost's Lexical JSON in place. A card's HTML or Markdown is edited as a page of its own.

use std::ops::Range;

use jsonc_parser::ast::{StringLit, Value};

use crate::edit::{Edit, EditResult, minimal};
use crate::parse::lexical::MARKUP_FIELDS;
use crate::spanned_json::SpannedJsonString;
use crate::{Element, Link, Page, Syntax, edit, spanned_json};

const NOT_EDITABLE: &str = "this part of the card cannot be edited";

/// The JSON string that something is written in.
struct LexicalField {
    written: SpannedJsonString,
    /// The string's value as a page, if it holds markup.
    inner: Option<Page>,
}

impl LexicalField {
    fn at(page: &Page, offset: usize) -> Result<Self, String> {
        let document = spanned_json::parse(&page.source)?;
        let (key, string) = string_at(&document, "", offset).ok_or(NOT_EDITABLE)?;
        let written = SpannedJsonString::new(&page.source, 0, string);
        let syntax: Option<Syntax> = MARKUP_FIELDS.iter().find(|(name, _)| *name == key).map(|(_, syntax)| *syntax);
        let inner = syntax.map(|syntax| Page::stored(page.url.clone(), written.value.clone(), syntax));
        Ok(Self { inner: inner.transpose().map_err(|error| error.0)?, written })
    }

    /// Finds the inner page's own form of a link of the outer one.
    fn link<'p>(&self, inner: &'p Page, page: &Page, link: &Link) -> Result<&'p Link, String> {
        let tag = page.element(link.element).start_tag();
        let is_it = |own: &&Link| {
            self.written.source_of(inner.element(own.element).start_tag()) == tag
                && inner.address(own) == page.address(link)
        };
        inner.links.iter().find(is_it).ok_or_else(|| NOT_EDITABLE.into())
    }

    fn to_outer_edits(&self, edits: Vec<Edit>) -> Vec<Edit> {
        edits.iter().map(|change| self.written.edit(change, spanned_json::escape)).collect()
    }
}

fn string_at<'v, 's>(value: &'v Value<'s>, key: &'v str, offset: usize) -> Option<(&'v str, &'v StringLit<'s>)> {
    match value {
        Value::StringLit(string) => (string.range.start..string.range.end).contains(&offset).then_some((key, string)),
        Value::Array(array) => array.elements.iter().find_map(|item| string_at(item, "", offset)),
        Value::Object(object) => {
            object.properties.iter().find_map(|field| string_at(&field.value, field.name.as_str(), offset))
        }
        _ => None,
    }
}

pub(super) fn replace_text(page: &Page, range: Range<usize>, new: &str) -> EditResult {
    let span = page.text.source_of(range.clone()).ok_or("the text runs across a change of format")?;
    let field = LexicalField::at(page, span.start)?;
    let Some(inner) = &field.inner else {
        if new.is_empty() && span == field.written.span() {
            return Err("the repair would leave an empty text node".into());
        }
        return Ok(vec![Edit { span, text: spanned_json::escape(new) }]);
    };
    let old = &page.text[range];
    let is_same_text = |own: &Range<usize>| {
        inner.text.get(own.clone()) == Some(old)
            && inner.text.source_of(own.clone()).is_some_and(|source| field.written.source_of(source) == span)
    };
    let own = inner.text.char_indices().map(|(at, _)| at..at + old.len()).find(is_same_text);
    Ok(field.to_outer_edits(edit::replace_text(inner, own.ok_or(NOT_EDITABLE)?, new)?))
}

pub(super) fn replace_in_attribute(
    page: &Page,
    element: Element,
    name: &str,
    range: Range<usize>,
    new: &str,
) -> EditResult {
    let field = LexicalField::at(page, element.attribute_span(name).ok_or(NOT_EDITABLE)?.start)?;
    let Some(inner) = &field.inner else {
        return Ok(field.to_outer_edits(vec![Edit { span: range, text: new.into() }]));
    };
    let own = inner
        .elements()
        .find(|own| own.name() == element.name() && field.written.source_of(own.start_tag()) == element.start_tag());
    Ok(field.to_outer_edits(edit::replace_in_attribute(inner, own.ok_or(NOT_EDITABLE)?, name, range, new)?))
}

/// Writes the new address in full, because Ghost makes the site's own links absolute as it saves them.
pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    let absolute = page.base.join(new).map_err(|error| error.to_string())?;
    if absolute == page.address(link) {
        return Err("Ghost itself makes the site's own links absolute".into());
    }
    let new = if new.starts_with('#') { new } else { absolute.as_str() };
    let field = LexicalField::at(page, link.span.start)?;
    Ok(field.to_outer_edits(match &field.inner {
        Some(inner) => edit::retarget(inner, field.link(inner, page, link)?, new)?,
        None => vec![minimal(&field.written.value, 0..field.written.value.len(), new)],
    }))
}

pub(super) fn unlink(page: &Page, link: &Link) -> EditResult {
    let field = LexicalField::at(page, link.span.start)?;
    if let Some(inner) = &field.inner {
        return Ok(field.to_outer_edits(edit::unlink(inner, field.link(inner, page, link)?)?));
    }
    let anchor = page.element(link.element);
    let end = anchor.end_tag().filter(|_| anchor.name() == "a");
    let end = end.ok_or("the link is a button, a bookmark or an image, which needs an address")?;
    Ok(vec![Edit::removal(anchor.start_tag()), Edit::removal(end)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn text(words: &str) -> Value {
        json!({ "format": 0, "text": words, "type": "extended-text" })
    }

    fn link(url: &str, children: &[Value]) -> Value {
        json!({ "children": children, "type": "link", "url": url })
    }

    fn paragraph(children: &[Value]) -> Value {
        json!({ "children": children, "type": "paragraph" })
    }

    fn document(block: Value) -> String {
        json!({ "root": { "children": [block], "type": "root" } }).to_string()
    }

    fn edited(block: Value, repair: impl Fn(&Page) -> EditResult) -> Result<String, String> {
        let page = Page::sample_stored(&document(block), Syntax::Lexical);
        Ok(edit::apply(&page.source, [repair(&page)?.as_slice()]).0)
    }

    fn first_link_removed(page: &Page) -> EditResult {
        unlink(page, &page.links[0])
    }

    #[test]
    fn a_link_gives_way_to_its_text_nodes() {
        let before = paragraph(&[text("See "), link("/gone", &[text("a"), text("b")]), text(".")]);
        let after = paragraph(&[text("See "), text("a"), text("b"), text(".")]);
        assert_eq!(edited(before, first_link_removed), Ok(document(after)));
    }

    #[test]
    fn a_button_is_retargeted_but_never_unlinked() {
        let button = |url| json!({ "type": "button", "buttonText": "Go", "buttonUrl": url });
        assert!(edited(button("/old"), first_link_removed).is_err());
        let moved = edited(button("/old"), |page| retarget(page, &page.links[0], "/new"));
        assert_eq!(moved, Ok(document(button("https://example.com/new"))));
        assert!(edited(button("https://example.com/a"), |page| retarget(page, &page.links[0], "/a")).is_err());
    }

    #[test]
    fn html_within_a_card_is_edited_as_html() {
        let image = |alt, caption| json!({ "type": "image", "src": "/a.png", "alt": alt, "caption": caption });
        let before = || image("x\"OLD", "\"a\"<br>\n<a href=\"/gone\">b &amp; OLD</a>");
        assert_eq!(
            edited(before(), |page| unlink(page, &page.links[1])),
            Ok(document(image("x\"OLD", "\"a\"<br>\nb &amp; OLD")))
        );
        let alt =
            edited(before(), |page| replace_in_attribute(page, page.element(page.links[0].element), "alt", 2..5, "<"));
        assert!(alt.unwrap().contains(r#""alt":"x\"<""#));
        let words =
            edited(before(), |page| replace_text(page, page.text.find("OLD").map(|at| at..at + 3).unwrap(), "<\""));
        assert!(words.unwrap().contains(r#"b &amp; &lt;\"</a>"#));
    }

    #[test]
    fn code_is_not_prose_and_other_json_is_unreadable() {
        let page = Page::sample_stored(
            &document(paragraph(&[json!({ "type": "text", "format": 17, "text": "x" })])),
            Syntax::Lexical,
        );
        assert!(page.text.prose().iter().all(|range| !page.text[range.clone()].contains('x')));
        for source in ["", "{}", "{\"root\":", &"[".repeat(10_000)] {
            assert!(Page::stored(page.url.clone(), source.into(), Syntax::Lexical).is_err());
        }
    }

    #[test]
    fn escapes_as_other_writers_spell_them_keep_their_places() {
        let source = document(paragraph(&[text("@ OLD")])).replace('@', r"\ud83d\ude00\/\u00e9");
        let page = Page::sample_stored(&source, Syntax::Lexical);
        let at = page.text.find("é OLD").unwrap();
        let after = edit::apply(&source, [replace_text(&page, at..at + 6, "x").unwrap().as_slice()]).0;
        assert_eq!(after, source.replace(r"\u00e9 OLD", "x"));
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(200))]
        #[test]
        fn an_edit_gives_the_json_that_ghost_would_write(around in "[a\"\\\\\n\té😀/<]{0,6}", new in "[a\"\\\\\né😀<&]{1,6}") {
            let with = |middle: &str| paragraph(&[text(&around), text(&format!("{around}{middle}{around}"))]);
            let after = edited(with("OLD"), |page| replace_text(page, page.text.find("OLD").map(|at| at..at + 3).unwrap(), &new));
            prop_assert_eq!(after, Ok(document(with(&new))));
        }
    }
}
