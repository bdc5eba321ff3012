//! Reads Lexical's nodes as the elements that Ghost renders them to.

use std::ops::Range;

use jsonc_parser::ast::{Object, StringLit, Value};
use url::Url;

use crate::spanned_json::SpannedJsonString;
use crate::text::PageText;
use crate::tree::TreeBuilder;
use crate::{Element, Page, Syntax, UnreadablePage, spanned_json};

/// The bit of a text node's `format` that makes it code.
const CODE: u32 = 16;
/// Cards that are not on the web page, or are not prose.
const SKIPPED_CARDS: [&str; 4] = ["email", "email-cta", "codeblock", "embed"];
/// A card's fields that hold markup.
pub(crate) const MARKUP_FIELDS: [(&str, Syntax); 11] = [
    ("html", Syntax::Html),
    ("markdown", Syntax::Markdown),
    ("caption", Syntax::Html),
    ("calloutText", Syntax::Html),
    ("heading", Syntax::Html),
    ("content", Syntax::Html),
    ("header", Syntax::Html),
    ("subheader", Syntax::Html),
    ("productTitle", Syntax::Html),
    ("productDescription", Syntax::Html),
    ("textValue", Syntax::Html),
];

pub(crate) fn read(builder: &mut TreeBuilder) -> Result<(), UnreadablePage> {
    let document =
        spanned_json::parse(builder.source).map_err(|error| UnreadablePage(format!("it is not JSON: {error}")))?;
    let root = document.as_object().and_then(|document| document.get_object("root"));
    node(builder, root.ok_or_else(|| UnreadablePage("it is not a Lexical document".into()))?)
}

fn node(builder: &mut TreeBuilder, object: &Object) -> Result<(), UnreadablePage> {
    let word = |key| object.get_string(key).map_or("", |string| &*string.value);
    let whole = object.range.start..object.range.end;
    let name = match word("type") {
        "text" | "extended-text" => {
            let format = object.get_number("format").and_then(|number| number.value.parse::<u32>().ok());
            let name = if format.unwrap_or_default() & CODE == 0 { "span" } else { "code" };
            with_text(builder, name, object.get_string("text"), whole);
            return Ok(());
        }
        "linebreak" | "tab" => {
            builder.open("br", whole);
            return Ok(());
        }
        kind if SKIPPED_CARDS.contains(&kind) => return Ok(()),
        _ if object.get_array("children").is_none() => return card(builder, object, word("type")),
        "link" | "autolink" => {
            attribute(builder, "href", object.get_string("url"));
            "a"
        }
        "heading" | "extended-heading" => {
            ["h1", "h3", "h4", "h5", "h6"].into_iter().find(|tag| *tag == word("tag")).unwrap_or("h2")
        }
        "quote" | "extended-quote" | "aside" => "blockquote",
        "list" if word("tag") == "ol" => "ol",
        "list" => "ul",
        "listitem" => "li",
        "paragraph" => "p",
        _ => "div",
    };
    // The "tags" are all that stands around the children, so that removing them leaves the children in the parent.
    let children: Vec<&Object> =
        object.get_array("children").into_iter().flat_map(|list| &list.elements).filter_map(Value::as_object).collect();
    builder.open(name, whole.start..children.first().map_or(whole.end, |first| first.range.start));
    children.iter().try_for_each(|child| node(builder, child))?;
    builder.close(name, children.last().map_or(whole.end, |last| last.range.end)..whole.end);
    Ok(())
}

fn card(builder: &mut TreeBuilder, object: &Object, kind: &str) -> Result<(), UnreadablePage> {
    let (start, end) = (object.range.start..object.range.start, object.range.end..object.range.end);
    let field = |key| object.get_string(key).filter(|string| !string.value.is_empty());
    builder.open("figure", start.clone());
    let gallery = object.get_array("images").into_iter().flat_map(|list| &list.elements).filter_map(Value::as_object);
    for media in [object].into_iter().chain(gallery).filter(|media| media.get_string("src").is_some()) {
        attribute(builder, "src", media.get_string("src"));
        attribute(builder, "alt", media.get_string("alt"));
        builder.open(if matches!(kind, "image" | "gallery") { "img" } else { "source" }, start.clone());
    }
    let has_button = ["buttonEnabled", "productButtonEnabled", "showButton"]
        .iter()
        .all(|key| object.get_boolean(key).is_none_or(|flag| flag.value));
    for (address, label) in [("href", ""), ("url", ""), ("buttonUrl", "buttonText"), ("productUrl", "productButton")] {
        if field(address).is_some() && has_button {
            attribute(builder, "href", field(address));
            with_text(builder, "a", field(label), start.clone());
        }
    }
    for (key, syntax) in MARKUP_FIELDS {
        if let Some(string) = field(key) {
            let written = SpannedJsonString::new(builder.source, 0, string);
            // Only the tree is taken from it, so its address does not matter.
            let nowhere = Url::parse("about:blank").map_err(|error| UnreadablePage(error.to_string()))?;
            let inner = Page::stored(nowhere, written.value.clone(), syntax)?;
            builder.open("div", start.clone());
            copy_content(builder, &inner, inner.body(), &written);
            builder.close("div", end.clone());
        }
    }
    builder.close("figure", end);
    Ok(())
}

fn attribute(builder: &mut TreeBuilder, name: &str, string: Option<&StringLit>) {
    if let Some(string) = string {
        builder.attribute(name, &string.value, Some(string.range.start + 1..string.range.end - 1));
    }
}

/// Adds an element with no end tag of its own, which therefore cannot be unlinked.
fn with_text(builder: &mut TreeBuilder, name: &str, string: Option<&StringLit>, at: Range<usize>) {
    builder.open(name, at.start..at.start);
    if let Some(written) = string.map(|string| SpannedJsonString::new(builder.source, 0, string)) {
        for (offset, character) in written.value.char_indices() {
            let part = offset..offset + character.len_utf8();
            builder.text(&written.value[part.clone()], written.source_of(part));
        }
    }
    builder.close(name, at.end..at.end);
}

/// Copies what is within `parent`, of a page that is itself a JSON string, with its places in the JSON.
fn copy_content(builder: &mut TreeBuilder, inner: &Page, parent: Element, written: &SpannedJsonString) {
    let copy_text = |builder: &mut TreeBuilder, range: Range<usize>| {
        let text = inner.text.get(range.clone()).unwrap_or_default();
        for (offset, character) in text.char_indices().filter(|(_, c)| *c != PageText::BREAK) {
            let part = range.start + offset..range.start + offset + character.len_utf8();
            let near = inner.text.source_offset(part.start);
            let source = inner.text.source_of(part.clone()).unwrap_or(near..near);
            builder.text(&inner.text[part], written.source_of(source));
        }
    };
    let mut copied = parent.text_range().start;
    for child in parent.children() {
        copy_text(builder, copied..child.text_range().start);
        copied = child.text_range().end;
        // Their content is not text, and `<br>` has left its line end in the text already.
        if matches!(child.name(), "style" | "template" | "br") {
            continue;
        }
        for (name, value) in child.attributes() {
            builder.attribute(name, value, child.attribute_span(name).map(|span| written.source_of(span)));
        }
        builder.open(child.name(), written.source_of(child.start_tag()));
        copy_content(builder, inner, child, written);
        let end = child.span().end;
        builder.close(child.name(), written.source_of(child.end_tag().unwrap_or(end..end)));
    }
    copy_text(builder, copied..parent.text_range().end);
}
