//! Builds the tree from start tags, end tags and text.
//!
//! lol_html implies no end tags, so the builder does, for the cases that real pages lean on.

use std::ops::Range;

use super::name_interner::{InternedName, NameInterner};
use super::tags::{self, TagTraits};
use super::{Attribute, ElementNode, ElementTree, NONE};
use crate::span::CompactSpan;
use crate::text::PageText;
use crate::{SkippedPiece, UnreadablePage};

/// The deepest nesting. Browsers flatten what is nested deeper, and so does the builder.
const MAX_DEPTH: usize = 512;
const MAX_ELEMENTS: usize = 4_000_000;

/// An element that a theme puts around the content. See [`crate::Page::wrapped_in`].
#[derive(Clone, Debug)]
pub struct ThemeWrapper {
    pub(crate) name: String,
    pub(crate) attributes: Vec<(String, String)>,
}

struct OpenElement {
    node: u32,
    name: InternedName,
    traits: TagTraits,
    last_child: u32,
}

pub(crate) struct TreeBuilder<'s> {
    pub source: &'s str,
    pub skipped: Vec<SkippedPiece>,
    pub silencing_comments: Vec<Range<usize>>,
    tree: ElementTree,
    text: PageText,
    stack: Vec<OpenElement>,
    /// The first attribute that no element has taken yet.
    pending: usize,
    paragraph: InternedName,
    open_paragraphs: usize,
    frame: &'s [ThemeWrapper],
}

impl<'s> TreeBuilder<'s> {
    /// Starts a tree. `frame` is what to put around the body's content.
    pub(crate) fn new(source: &'s str, frame: &'s [ThemeWrapper]) -> Self {
        // Room for a typical page, which saves copying as the arrays grow.
        let elements = source.len() / 48;
        let (nodes, attributes) = (Vec::with_capacity(elements), Vec::with_capacity(elements));
        let mut names = NameInterner::new();
        let paragraph = names.intern("p");
        let tree =
            ElementTree { nodes, attributes, names, decoded: String::new(), body: NONE, is_whole_document: false };
        let (text, stack) = (PageText::with_capacity(source.len() / 3, elements), Vec::with_capacity(32));
        let mut builder = Self {
            source,
            skipped: Vec::new(),
            silencing_comments: Vec::new(),
            tree,
            text,
            stack,
            pending: 0,
            paragraph,
            open_paragraphs: 0,
            frame,
        };
        builder.imply("html", 0);
        builder.imply("head", 0);
        builder
    }

    pub(crate) fn skip(&mut self, span: Range<usize>, what: &'static str) {
        self.skipped.push(SkippedPiece { span, what });
    }

    pub(crate) fn comment(&mut self, span: Range<usize>) {
        if self.source.get(span.clone()).is_some_and(|comment| comment.contains("sitemend-")) {
            self.silencing_comments.push(span);
        }
    }

    pub(crate) fn doctype(&mut self) {
        self.tree.is_whole_document = true;
    }

    /// Gives an attribute to the element that is opened next. `source` is where its value is written.
    pub(crate) fn attribute(&mut self, name: &str, value: &str, source: Option<Range<usize>>) {
        let decoded = &mut self.tree.decoded;
        decoded.push_str(value);
        let (value, source) = ((decoded.len() - value.len()..decoded.len()).into(), source.map(CompactSpan::from));
        let name = self.tree.names.intern(name);
        self.tree.attributes.push(Attribute { name, element: NONE, value, is_decoded: true, source });
    }

    /// Adds an attribute as [`Self::attribute`] does, for a value that needs no decoding.
    #[inline]
    pub(crate) fn literal_attribute(&mut self, name: &str, source: Range<usize>) {
        let (name, value) = (self.tree.names.intern(name), CompactSpan::from(source));
        self.tree.attributes.push(Attribute { name, element: NONE, value, is_decoded: false, source: Some(value) });
    }

    /// Starts an element. `tag` is the source that opens it.
    pub(crate) fn open(&mut self, name: &str, tag: Range<usize>) {
        self.start(name, tag);
    }

    /// Starts an element as [`Self::open`] does, and returns what HTML says of that name.
    pub(crate) fn start(&mut self, name: &str, tag: Range<usize>) -> TagTraits {
        let name = self.tree.names.intern(name);
        let (traits, attributes) =
            (self.tree.names.traits(name), CompactSpan::from(self.pending..self.tree.attributes.len()));
        self.pending = self.tree.attributes.len();
        if self.tree.nodes.len() > MAX_ELEMENTS {
            return traits;
        }
        if traits & tags::FRAME != 0 {
            self.adopt_frame(name, attributes, tag);
            return traits;
        }
        if self.tree.body == NONE && traits & tags::METADATA == 0 {
            self.enter_body(tag.start);
        }
        if traits & (tags::ENDS_OTHERS | tags::ENDS_PARAGRAPH) != 0 {
            self.close_implied(name, traits, tag.start);
        }
        if traits & tags::VOID != 0 && self.tree.names.text(name) == "br" {
            self.text.push_break('\n');
        }
        self.push(name, traits | self.traits_from_attributes(name, attributes), attributes, tag.clone());
        if traits & tags::VOID != 0 || self.stack.len() > MAX_DEPTH && traits & tags::UNSHOWN == 0 {
            self.pop(tag.end..tag.end);
        }
        traits
    }

    /// Ends the innermost open element of that name. `tag` is the source that closes it.
    #[inline]
    pub(crate) fn close(&mut self, name: &str, tag: Range<usize>) {
        let name = self.tree.names.intern(name);
        match self.stack.last() {
            _ if self.tree.names.traits(name) & tags::FRAME != 0 => {}
            Some(open) if open.name == name => self.pop(tag),
            _ => self.close_outer(name, tag),
        }
    }

    fn close_outer(&mut self, name: InternedName, tag: Range<usize>) {
        let structural = self.tree.names.traits(name) & tags::STRUCTURAL != 0;
        let name = self.tree.names.text(name);
        let of_table = matches!(name, "table" | "tbody" | "thead" | "tfoot" | "tr" | "template");
        // A browser ends a link or a sample even around a block that was left open.
        let barrier = if structural || matches!(name, "a" | "code" | "tt") { tags::SCOPE } else { tags::STRUCTURAL };
        for depth in (1..self.stack.len()).rev() {
            let (open, traits) = self.open_at(depth);
            if open == name || tags::is_heading(name) && tags::is_heading(open) {
                self.end_down_to(depth + 1, tag.start);
                return self.pop(tag);
            }
            let stops = if of_table { open == "table" && name != "template" } else { traits & barrier != 0 };
            if stops {
                return;
            }
        }
    }

    /// Adds text that a reader sees. Where it differs from its `source`, it can only be edited whole.
    pub(crate) fn text(&mut self, text: &str, source: Range<usize>) {
        let literal = self.source.get(source.clone()) == Some(text);
        self.add_text(text, source, literal);
    }

    /// Adds text as [`Self::text`] does, where the caller knows whether it has the same bytes as its source.
    #[inline]
    pub(crate) fn add_text(&mut self, text: &str, source: Range<usize>, literal: bool) {
        if self.tree.body == NONE && self.stack.len() == 2 {
            if text.trim_ascii().is_empty() {
                return;
            }
            self.enter_body(source.start);
        }
        let Some(&OpenElement { node, traits, .. }) = self.stack.last() else { return };
        if traits & (tags::UNSHOWN | tags::INERT) == 0 {
            self.text.push(text, source, node, literal, traits & tags::CODE != 0);
        }
    }

    /// Adds an element that holds only this text, and whose tags are not written in the source.
    pub(crate) fn leaf(&mut self, name: &str, text: &str, source: Range<usize>) {
        self.open(name, source.start..source.start);
        self.text(text, source.clone());
        self.close(name, source.end..source.end);
    }

    pub(crate) fn finish(mut self) -> Result<(ElementTree, PageText), UnreadablePage> {
        if self.tree.nodes.len() > MAX_ELEMENTS {
            return Err(UnreadablePage(format!("it has more than {} million elements", MAX_ELEMENTS / 1_000_000)));
        }
        let end = self.source.len();
        if self.tree.body == NONE {
            self.end_down_to(2, end);
            self.enter_body(end);
        }
        self.end_down_to(0, end);
        Ok((self.tree, self.text))
    }

    fn open_at(&self, depth: usize) -> (&str, TagTraits) {
        (self.tree.names.text(self.stack[depth].name), self.stack[depth].traits)
    }

    /// Gives a tag's attributes to `<html>`, `<head>` or `<body>`, which always exist.
    fn adopt_frame(&mut self, name: InternedName, attributes: CompactSpan, tag: Range<usize>) {
        self.tree.is_whole_document = true;
        let index = match self.tree.names.text(name) {
            "html" => 0,
            "head" => 1,
            _ => {
                self.enter_body(tag.start);
                self.tree.body
            }
        };
        if let Some(node) = self.tree.nodes.get_mut(index as usize).filter(|node| node.attributes.range().is_empty()) {
            node.start_tag = tag.into();
            self.assign_attributes(index, attributes);
        }
    }

    #[inline]
    fn assign_attributes(&mut self, element: u32, attributes: CompactSpan) {
        self.tree.nodes[element as usize].attributes = attributes;
        self.tree.attributes[attributes.range()].iter_mut().for_each(|attribute| attribute.element = element);
    }

    fn enter_body(&mut self, at: usize) {
        // Deeper than `<head>` is a template there, whose content may be anything.
        if self.tree.body == NONE && self.stack.len() == 2 {
            self.pop(at..at);
            self.tree.body = self.tree.nodes.len() as u32;
            self.imply("body", at);
            for wrapper in self.frame {
                self.wrap_in(wrapper, at);
            }
        }
    }

    fn wrap_in(&mut self, wrapper: &ThemeWrapper, at: usize) {
        let first = self.tree.attributes.len();
        wrapper.attributes.iter().for_each(|(name, value)| self.attribute(name, value, None));
        self.pending = self.tree.attributes.len();
        let attributes = CompactSpan::from(first..self.pending);
        match wrapper.name.as_str() {
            "body" => self.assign_attributes(self.tree.body, attributes),
            name => {
                let name = self.tree.names.intern(name);
                self.push(name, self.tree.names.traits(name) | tags::SCOPE, attributes, at..at);
            }
        }
    }

    fn close_implied(&mut self, name: InternedName, traits: TagTraits, at: usize) {
        if let Some((ended, bounds)) = tags::implied_ends(self.tree.names.text(name)) {
            let within = (1..self.stack.len()).rev().take_while(|&depth| {
                let open = self.open_at(depth).0;
                open != "template" && !bounds.contains(&open)
            });
            if let Some(depth) = within.filter(|&depth| ended.contains(&self.open_at(depth).0)).last() {
                self.end_down_to(depth, at);
            }
        }
        if traits & tags::ENDS_PARAGRAPH != 0 && self.open_paragraphs > 0 {
            self.close("p", at..at);
        }
        match (self.tree.names.text(name), self.open_at(self.stack.len() - 1).0) {
            ("a", "a") => self.pop(at..at),
            ("tr", "table") => self.imply("tbody", at),
            (name, open) if tags::is_heading(name) && tags::is_heading(open) => self.pop(at..at),
            _ => {}
        }
    }

    fn traits_from_attributes(&self, name: InternedName, attributes: CompactSpan) -> TagTraits {
        let mut traits = if self.tree.names.text(name) == "template" { tags::INERT } else { 0 };
        for attribute in &self.tree.attributes[attributes.range()] {
            let says = |words| self.tree.value(attribute, self.source).contains(words);
            match self.tree.names.text(attribute.name) {
                "hidden" => traits |= tags::HIDDEN,
                "style" if says("display:none") || says("display: none") => traits |= tags::HIDDEN,
                "shadowrootmode" => traits &= !tags::INERT,
                _ => {}
            }
        }
        traits
    }

    fn imply(&mut self, name: &str, at: usize) {
        let name = self.tree.names.intern(name);
        self.push(name, self.tree.names.traits(name), CompactSpan::default(), at..at);
    }

    #[inline]
    fn push(&mut self, name: InternedName, mut traits: TagTraits, attributes: CompactSpan, tag: Range<usize>) {
        let index = self.tree.nodes.len() as u32;
        let (mut parent, mut previous) = (NONE, NONE);
        if let Some(open) = self.stack.last_mut() {
            (parent, previous) = (open.node, std::mem::replace(&mut open.last_child, index));
            traits |= open.traits & tags::INHERITED;
        }
        if traits & tags::BREAKS != 0 {
            self.text.push_break(PageText::BREAK);
        }
        self.open_paragraphs += usize::from(name == self.paragraph);
        let (text, start_tag, end_tag) =
            (CompactSpan::from(self.text.len()..self.text.len()), tag.into(), CompactSpan::default());
        self.tree.nodes.push(ElementNode {
            name,
            traits,
            attributes,
            parent,
            previous,
            end: NONE,
            text,
            start_tag,
            end_tag,
        });
        self.assign_attributes(index, attributes);
        self.stack.push(OpenElement { node: index, name, traits, last_child: NONE });
    }

    #[inline]
    fn pop(&mut self, tag: Range<usize>) {
        let Some(open) = self.stack.pop() else { return };
        let end = self.tree.nodes.len() as u32;
        let node = &mut self.tree.nodes[open.node as usize];
        (node.end, node.end_tag, node.text.1) = (end, tag.into(), self.text.len() as u32);
        if open.traits & tags::BREAKS != 0 {
            self.text.push_break(PageText::BREAK);
        }
        self.open_paragraphs -= usize::from(open.name == self.paragraph);
    }

    fn end_down_to(&mut self, depth: usize, at: usize) {
        while self.stack.len() > depth {
            self.pop(at..at);
        }
    }
}
