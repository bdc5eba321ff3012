//! What HTML says about each element, as far as the tree and the rules need it.

pub(crate) type TagTraits = u16;

/// The element's text is a sample or an input, not prose. Its children inherit this.
pub(crate) const CODE: TagTraits = 1;
/// The element is not shown until a script or a click reveals it. Its children inherit this.
pub(crate) const HIDDEN: TagTraits = 1 << 1;
/// The element is a `<template>`, and so no part of the page. Its children inherit this.
pub(crate) const INERT: TagTraits = 1 << 2;
/// The element's content is never shown as text. Its children inherit this.
pub(crate) const UNSHOWN: TagTraits = 1 << 3;
pub(crate) const INHERITED: TagTraits = CODE | HIDDEN | INERT | UNSHOWN;

pub(crate) const VOID: TagTraits = 1 << 5;
/// Text on either side of the element's edges is not one sentence.
pub(crate) const BREAKS: TagTraits = 1 << 6;
/// The element's start tag ends an open paragraph.
pub(crate) const ENDS_PARAGRAPH: TagTraits = 1 << 7;
/// An inline end tag does not reach past the element.
pub(crate) const STRUCTURAL: TagTraits = 1 << 8;
/// No end tag but a table's own reaches past the element.
pub(crate) const SCOPE: TagTraits = 1 << 9;
/// The element may stand in `<head>`.
pub(crate) const METADATA: TagTraits = 1 << 10;

/// The element is `<html>`, `<head>` or `<body>`, which every page has exactly once.
pub(crate) const FRAME: TagTraits = 1 << 11;
/// The element's start tag may end another element than a paragraph.
pub(crate) const ENDS_OTHERS: TagTraits = 1 << 12;
/// The element's content holds no tags.
pub(crate) const RAW: TagTraits = 1 << 13;
/// Character references are decoded in that content all the same.
pub(crate) const RAW_WITH_REFERENCES: TagTraits = 1 << 14;

const BOX: TagTraits = BREAKS | STRUCTURAL;

pub(crate) fn traits(name: &str) -> TagTraits {
    let parsing = match name {
        "html" | "head" | "body" => FRAME,
        "title" | "textarea" => RAW | RAW_WITH_REFERENCES,
        "script" | "style" | "noscript" | "iframe" | "noembed" | "noframes" | "xmp" | "plaintext" => RAW,
        _ if name == "a" || is_heading(name) || implied_ends(name).is_some() => ENDS_OTHERS,
        _ => 0,
    };
    parsing | layout(name)
}

fn layout(name: &str) -> TagTraits {
    match name {
        "code" | "kbd" | "samp" | "tt" | "var" => CODE,
        "pre" | "xmp" | "listing" | "plaintext" => BOX | ENDS_PARAGRAPH | CODE,
        "p" | "div" | "li" | "ul" | "ol" | "dl" | "dt" | "dd" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "address"
        | "article" | "aside" | "blockquote" | "center" | "details" | "dir" | "fieldset" | "figcaption" | "figure"
        | "footer" | "form" | "header" | "hgroup" | "main" | "menu" | "nav" | "search" | "section" | "summary"
        | "dialog" => BOX | ENDS_PARAGRAPH,
        "table" => BOX | ENDS_PARAGRAPH | SCOPE,
        "td" | "th" | "caption" | "html" | "object" | "marquee" | "foreignobject" => BOX | SCOPE,
        "tr" | "tbody" | "thead" | "tfoot" | "colgroup" | "body" | "head" | "select" | "legend" | "button"
        | "frameset" => BOX,
        "option" | "optgroup" | "rt" | "text" | "desc" => BREAKS,
        "textarea" => BREAKS | CODE,
        "hr" => VOID | BREAKS | ENDS_PARAGRAPH,
        "img" | "input" | "embed" | "frame" => VOID | BREAKS,
        "br" | "wbr" | "area" | "col" | "source" | "track" | "param" | "keygen" => VOID,
        "meta" | "link" | "base" | "basefont" | "bgsound" => VOID | METADATA,
        "title" => BREAKS | METADATA,
        "script" | "style" | "noscript" | "noframes" => UNSHOWN | METADATA,
        "iframe" | "noembed" | "video" | "audio" | "canvas" | "datalist" | "rp" => UNSHOWN,
        "template" => STRUCTURAL | SCOPE | METADATA,
        "svg" => BREAKS,
        "math" => CODE,
        _ => 0,
    }
}

pub(crate) fn is_heading(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6'])
}

/// Returns the open elements that a start tag ends, and those that the search for them stops at.
pub(crate) fn implied_ends(name: &str) -> Option<(&'static [&'static str], &'static [&'static str])> {
    Some(match name {
        "li" => (&["li"], &["ul", "ol", "menu", "table"]),
        "dt" | "dd" => (&["dt", "dd"], &["dl", "table"]),
        "td" | "th" => (&["td", "th", "caption", "colgroup"], &["tr", "table"]),
        "tr" => (&["tr", "td", "th", "caption", "colgroup"], &["table"]),
        "tbody" | "thead" | "tfoot" => (&["tbody", "thead", "tfoot", "caption", "colgroup"], &["table"]),
        "option" => (&["option"], &["select", "datalist"]),
        "optgroup" => (&["option", "optgroup"], &["select"]),
        "rt" | "rp" => (&["rt", "rp"], &["ruby"]),
        _ => return None,
    })
}

/// The element that stands for an address which is no HTML. No tag can have this name.
pub(crate) const SETTING: &str = "#setting";

/// The elements that stand for a link and an image whose HTML the build decides, such as a component or a role.
pub(crate) const LINK: &str = "#link";
pub(crate) const IMAGE: &str = "#image";
