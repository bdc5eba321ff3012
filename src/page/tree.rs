//! A light element tree in flat arrays, built from the tags and text of any syntax.
//!
//! lol_html implies no end tags, so the builder does, for the cases that real pages lean on.

use std::ops::Range;

use super::Unreadable;
use super::content::Wrapper;
use super::tags::{self, Traits};
use super::text::Text;

/// Browsers flatten what is nested deeper, and so does this.
const MAX_DEPTH: usize = 512;
const MAX_ELEMENTS: usize = 4_000_000;
pub const NONE: u32 = u32::MAX;

/// A byte range, at half the size of a `Range<usize>`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span(u32, u32);

impl Span {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }
}

/// Nodes are in document order, so a node's descendants are the nodes up to its `end`.
pub struct Tree {
    pub nodes: Vec<Node>,
    pub attributes: Vec<Attribute>,
    /// Names and decoded values.
    strings: String,
    pub body: u32,
    /// The source has a doctype, or an `<html>`, `<head>` or `<body>` tag of its own.
    pub whole: bool,
}

pub struct Node {
    pub name: Span,
    pub traits: Traits,
    pub attributes: Span,
    pub parent: u32,
    pub previous: u32,
    pub end: u32,
    /// In the page's text.
    pub text: Span,
    pub start_tag: Span,
    /// Empty where the end was implied.
    pub end_tag: Span,
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub name: Span,
    pub value: Span,
    /// The value as written, without quotes.
    pub source: Option<Span>,
}

impl Tree {
    pub fn string(&self, span: Span) -> &str {
        &self.strings[span.range()]
    }

    fn keep(&mut self, text: &str) -> Span {
        self.strings.push_str(text);
        (self.strings.len() - text.len()..self.strings.len()).into()
    }

    fn keep_name(&mut self, name: &str) -> Span {
        let span = self.keep(name);
        self.strings[span.range()].make_ascii_lowercase();
        span
    }
}

struct Open {
    node: u32,
    last_child: u32,
}

pub struct Builder<'s> {
    pub source: &'s str,
    tree: Tree,
    text: Text,
    stack: Vec<Open>,
    /// The first attribute that no element has taken yet.
    pending: usize,
    open_paragraphs: usize,
    frame: &'s [Wrapper],
}

impl<'s> Builder<'s> {
    /// `frame` is what to put around the body's content.
    pub fn framed(source: &'s str, frame: &'s [Wrapper]) -> Self {
        // Room for a typical page, which saves copying as the arrays grow.
        let elements = source.len() / 48;
        let (nodes, attributes) = (Vec::with_capacity(elements), Vec::with_capacity(elements));
        let tree =
            Tree { nodes, attributes, strings: String::with_capacity(source.len() / 2), body: NONE, whole: false };
        let mut builder =
            Self { source, tree, text: Text::default(), stack: Vec::new(), pending: 0, open_paragraphs: 0, frame };
        builder.imply("html", 0);
        builder.imply("head", 0);
        builder
    }

    pub fn doctype(&mut self) {
        self.tree.whole = true;
    }

    /// Gives an attribute to the element that is opened next. `source` is where its value is written.
    pub fn attribute(&mut self, name: &str, value: &str, source: Option<Range<usize>>) {
        let (name, value) = (self.tree.keep_name(name), self.tree.keep(value));
        self.tree.attributes.push(Attribute { name, value, source: source.map(Span::from) });
    }

    /// Starts an element. `name` is in lower case, and `tag` is the source that opens it.
    pub fn open(&mut self, name: &str, tag: Range<usize>) {
        let attributes = Span::from(self.pending..self.tree.attributes.len());
        self.pending = self.tree.attributes.len();
        if self.tree.nodes.len() > MAX_ELEMENTS {
            return;
        }
        if matches!(name, "html" | "head" | "body") {
            return self.adopt_frame(name, attributes, tag);
        }
        let traits = tags::traits(name);
        if traits & tags::METADATA == 0 {
            self.enter_body(tag.start);
        }
        self.end_what_it_ends(name, traits, tag.start);
        if name == "br" {
            self.text.push_break('\n');
        }
        let traits = traits | self.traits_from_attributes(name, attributes);
        self.push(name, traits, attributes, tag.clone());
        if traits & tags::VOID != 0 || self.stack.len() > MAX_DEPTH && traits & tags::UNSHOWN == 0 {
            self.pop(tag.end..tag.end);
        }
    }

    /// Ends the innermost open element of that name. `tag` is the source that closes it.
    pub fn close(&mut self, name: &str, tag: Range<usize>) {
        if matches!(name, "html" | "head" | "body") {
            return;
        }
        let of_table = matches!(name, "table" | "tbody" | "thead" | "tfoot" | "tr" | "template");
        let structural = tags::traits(name) & tags::STRUCTURAL != 0;
        for depth in (1..self.stack.len()).rev() {
            let (open, traits) = self.open_at(depth);
            if open == name || tags::is_heading(name) && tags::is_heading(open) {
                self.end_down_to(depth + 1, tag.start);
                return self.pop(tag);
            }
            let stops = match () {
                _ if of_table => open == "table" && name != "template",
                // A browser ends a link or a sample even around a block that was left open.
                _ if structural || matches!(name, "a" | "code" | "tt") => traits & tags::SCOPE != 0,
                _ => traits & tags::STRUCTURAL != 0,
            };
            if stops {
                return;
            }
        }
    }

    /// Adds text that a reader sees. Where it differs from its `source`, it can only be edited whole.
    pub fn text(&mut self, text: &str, source: Range<usize>) {
        if self.tree.body == NONE && self.stack.len() == 2 {
            if text.trim_ascii().is_empty() {
                return;
            }
            self.enter_body(source.start);
        }
        let (node, traits) = (self.current(), self.open_at(self.stack.len() - 1).1);
        if traits & (tags::UNSHOWN | tags::INERT) == 0 {
            let written = self.source.get(source.clone()).unwrap_or_default();
            let literal = std::ptr::eq(written, text) || written == text;
            self.text.push(text, source, node, literal, traits & tags::CODE != 0);
        }
    }

    pub fn finish(mut self) -> Result<(Tree, Text), Unreadable> {
        if self.tree.nodes.len() > MAX_ELEMENTS {
            return Err(Unreadable(format!("it has more than {} million elements", MAX_ELEMENTS / 1_000_000)));
        }
        let end = self.source.len();
        if self.tree.body == NONE {
            self.end_down_to(2, end);
            self.enter_body(end);
        }
        self.end_down_to(0, end);
        Ok((self.tree, self.text))
    }

    fn current(&self) -> u32 {
        self.stack.last().map_or(NONE, |open| open.node)
    }

    fn open_at(&self, depth: usize) -> (&str, Traits) {
        let node = &self.tree.nodes[self.stack[depth].node as usize];
        (self.tree.string(node.name), node.traits)
    }

    /// `<html>`, `<head>` and `<body>` always exist. A tag for one only adds its attributes.
    fn adopt_frame(&mut self, name: &str, attributes: Span, tag: Range<usize>) {
        self.tree.whole = true;
        if name == "body" {
            self.enter_body(tag.start);
        }
        let index =
            [("html", 0), ("head", 1)].iter().find(|frame| frame.0 == name).map_or(self.tree.body, |frame| frame.1);
        if let Some(node) = self.tree.nodes.get_mut(index as usize).filter(|node| node.attributes.range().is_empty()) {
            (node.attributes, node.start_tag) = (attributes, tag.into());
        }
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

    fn wrap_in(&mut self, wrapper: &Wrapper, at: usize) {
        let first = self.tree.attributes.len();
        wrapper.attributes.iter().for_each(|(name, value)| self.attribute(name, value, None));
        self.pending = self.tree.attributes.len();
        let attributes = Span::from(first..self.pending);
        match wrapper.name.as_str() {
            "body" => self.tree.nodes[self.tree.body as usize].attributes = attributes,
            name => self.push(name, tags::traits(name) | tags::SCOPE, attributes, at..at),
        }
    }

    fn end_what_it_ends(&mut self, name: &str, traits: Traits, at: usize) {
        if let Some((ended, bounds)) = tags::implied_ends(name) {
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
        match (name, self.open_at(self.stack.len() - 1).0) {
            ("a", "a") => self.pop(at..at),
            ("tr", "table") => self.imply("tbody", at),
            (name, open) if tags::is_heading(name) && tags::is_heading(open) => self.pop(at..at),
            _ => {}
        }
    }

    fn traits_from_attributes(&self, name: &str, attributes: Span) -> Traits {
        let mut traits = if name == "template" { tags::INERT } else { 0 };
        for attribute in &self.tree.attributes[attributes.range()] {
            let value = self.tree.string(attribute.value);
            match self.tree.string(attribute.name) {
                "hidden" => traits |= tags::HIDDEN,
                "style" if value.contains("display:none") || value.contains("display: none") => traits |= tags::HIDDEN,
                "shadowrootmode" => traits &= !tags::INERT,
                _ => {}
            }
        }
        traits
    }

    fn imply(&mut self, name: &str, at: usize) {
        self.push(name, tags::traits(name), Span::default(), at..at);
    }

    fn push(&mut self, name: &str, mut traits: Traits, attributes: Span, tag: Range<usize>) {
        let (index, parent) = (self.tree.nodes.len() as u32, self.current());
        let previous = self.stack.last_mut().map_or(NONE, |open| std::mem::replace(&mut open.last_child, index));
        traits |= self.tree.nodes.get(parent as usize).map_or(0, |parent| parent.traits & tags::INHERITED);
        if traits & tags::BREAKS != 0 {
            self.text.push_break(Text::BREAK);
        }
        self.open_paragraphs += usize::from(name == "p");
        let (name, text) = (self.tree.keep(name), Span::from(self.text.len()..self.text.len()));
        let (start_tag, end_tag) = (tag.into(), Span::default());
        self.tree.nodes.push(Node { name, traits, attributes, parent, previous, end: NONE, text, start_tag, end_tag });
        self.stack.push(Open { node: index, last_child: NONE });
    }

    fn pop(&mut self, tag: Range<usize>) {
        let Some(open) = self.stack.pop() else { return };
        let end = self.tree.nodes.len() as u32;
        let node = &mut self.tree.nodes[open.node as usize];
        (node.end, node.end_tag, node.text.1) = (end, tag.into(), self.text.len() as u32);
        if node.traits & tags::BREAKS != 0 {
            self.text.push_break(Text::BREAK);
        }
        self.open_paragraphs -= usize::from(&self.tree.strings[node.name.range()] == "p");
    }

    fn end_down_to(&mut self, depth: usize, at: usize) {
        while self.stack.len() > depth {
            self.pop(at..at);
        }
    }
}
