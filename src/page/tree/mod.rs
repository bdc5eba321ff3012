//! A light element tree in flat arrays, built from the tags and text of any syntax.

mod builder;
mod name_interner;
pub(crate) mod tags;

pub use self::builder::ThemeWrapper;
pub(crate) use self::builder::TreeBuilder;
use self::name_interner::{InternedName, NameInterner};
use self::tags::TagTraits;
use crate::span::CompactSpan;

/// Stands for a missing element index.
pub(crate) const NONE: u32 = u32::MAX;

/// A page's elements. Nodes are in document order, so a node's descendants are the nodes up to its `end`.
pub(crate) struct ElementTree {
    pub nodes: Vec<ElementNode>,
    pub attributes: Vec<Attribute>,
    pub names: NameInterner,
    /// The values that differ from how they are written.
    decoded: String,
    pub body: u32,
    /// Whether the source has a doctype, or an `<html>`, `<head>` or `<body>` tag of its own.
    pub is_whole_document: bool,
}

pub(crate) struct ElementNode {
    pub name: InternedName,
    pub traits: TagTraits,
    pub attributes: CompactSpan,
    pub parent: u32,
    pub previous: u32,
    pub end: u32,
    /// The element's stretch of the page's text.
    pub text: CompactSpan,
    pub start_tag: CompactSpan,
    /// The end tag's span, which is empty where the end was implied.
    pub end_tag: CompactSpan,
}

#[derive(Clone, Copy)]
pub(crate) struct Attribute {
    pub name: InternedName,
    /// The attribute's element, or `NONE` for an attribute of a repeated `<body>`, which is dropped.
    pub element: u32,
    /// The value's span in the source, or in the tree's `decoded` if it `is_decoded`.
    value: CompactSpan,
    is_decoded: bool,
    /// The value as written, without quotes.
    pub source: Option<CompactSpan>,
}

impl ElementTree {
    #[inline]
    pub(crate) fn value<'a>(&'a self, attribute: &Attribute, source: &'a str) -> &'a str {
        &(if attribute.is_decoded { &self.decoded } else { source })[attribute.value.range()]
    }
}
