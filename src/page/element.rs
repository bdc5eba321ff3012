//! A handle on one element of a page.

use std::fmt;
use std::ops::Range;

use crate::span::shift;
use crate::tree::{Attribute, ElementNode, NONE, tags};
use crate::{Page, entities, text};

#[derive(Clone, Copy)]
pub struct Element<'p> {
    pub(super) page: &'p Page,
    /// The element's place in document order.
    pub index: u32,
}

impl<'p> Element<'p> {
    #[inline]
    fn node(self) -> &'p ElementNode {
        &self.page.tree.nodes[self.index as usize]
    }

    fn at(self, index: u32) -> Option<Self> {
        (index != NONE).then_some(Self { index, ..self })
    }

    pub fn page(self) -> &'p Page {
        self.page
    }

    /// Returns the tag name, in lower case.
    #[inline]
    pub fn name(self) -> &'p str {
        self.page.tree.names.text(self.node().name)
    }

    /// Returns each attribute's name in lower case, and its decoded value.
    pub fn attributes(self) -> impl Iterator<Item = (&'p str, &'p str)> {
        let tree = &self.page.tree;
        let own = &tree.attributes[self.node().attributes.range()];
        own.iter().map(|attribute| (tree.names.text(attribute.name), tree.value(attribute, &self.page.source)))
    }

    #[inline]
    fn find(self, name: &str) -> Option<&'p Attribute> {
        let tree = &self.page.tree;
        tree.attributes[self.node().attributes.range()].iter().find(|attribute| tree.names.text(attribute.name) == name)
    }

    #[inline]
    pub fn attribute(self, name: &str) -> Option<&'p str> {
        self.find(name).map(|attribute| self.page.tree.value(attribute, &self.page.source))
    }

    /// Whether this very value counts: of two attributes with one name, a browser keeps the first.
    pub(crate) fn is_effective_attribute(self, name: &str, value: &str) -> bool {
        self.attribute(name).is_some_and(|first| std::ptr::eq(first, value))
    }

    /// Returns where the attribute's value is written, without its quotes.
    pub(crate) fn attribute_span(self, name: &str) -> Option<Range<usize>> {
        Some(self.find(name)?.source?.range())
    }

    /// Returns where a stretch of the attribute's decoded value is written.
    pub fn attribute_part(self, name: &str, range: Range<usize>) -> Option<Range<usize>> {
        let whole = self.attribute_span(name)?;
        let raw = &self.page.source[whole.clone()];
        let part = if self.attribute(name)? == raw { range } else { entities::written_range(raw, range)? };
        Some(shift(part, whole.start)).filter(|part| self.page.source.get(part.clone()).is_some())
    }

    /// Whether a list such as `class` or `rel` holds `word`, in any letter case.
    pub fn has_token(self, attribute: &str, word: &str) -> bool {
        self.attribute(attribute)
            .is_some_and(|list| list.split_ascii_whitespace().any(|one| one.eq_ignore_ascii_case(word)))
    }

    pub fn has_any_token(self, attribute: &str, words: &[&str]) -> bool {
        words.iter().any(|word| self.has_token(attribute, word))
    }

    pub fn parent(self) -> Option<Self> {
        self.at(self.node().parent)
    }

    /// Returns this element, then each one around it.
    pub fn self_and_ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |element| element.parent())
    }

    pub(crate) fn previous_sibling(self) -> Option<Self> {
        self.at(self.node().previous)
    }

    pub(crate) fn next_sibling(self) -> Option<Self> {
        let next = self.node().end;
        self.page.tree.nodes.get(next as usize).filter(|node| node.parent == self.node().parent).and(self.at(next))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.descendants().next(), |child| child.next_sibling())
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index + 1..self.node().end).map(move |index| Self { index, ..self })
    }

    /// Whether `other` is this element or lies within it.
    pub fn contains(self, other: Element) -> bool {
        (self.index..self.node().end).contains(&other.index)
    }

    /// Returns the element's stretch of the page's text.
    pub fn text_range(self) -> Range<usize> {
        self.node().text.range()
    }

    /// Returns the element's text on one line.
    pub fn text(self) -> String {
        text::collapse(&self.page.text[self.text_range()])
    }

    pub fn start_tag(self) -> Range<usize> {
        self.node().start_tag.range()
    }

    /// Returns where the end tag is written. A void element has none, nor has one whose end was implied.
    pub(crate) fn end_tag(self) -> Option<Range<usize>> {
        Some(self.node().end_tag.range()).filter(|tag| !tag.is_empty())
    }

    /// Returns where the whole element is written, tags included.
    pub fn span(self) -> Range<usize> {
        self.start_tag().start..self.node().end_tag.range().end.max(self.start_tag().end)
    }

    /// Returns the source between its tags, such as a script's.
    pub fn inner_span(self) -> Range<usize> {
        self.start_tag().end..self.node().end_tag.range().start.max(self.start_tag().end)
    }

    pub fn inner_source(self) -> &'p str {
        &self.page.source[self.inner_span()]
    }

    /// Whether it stands for an address that is no HTML: a whole value, a block's setting or a shortcode's attribute.
    /// What the public page makes of that is not known here. A menu item's label is its `title`.
    pub fn is_setting(self) -> bool {
        self.name() == tags::SETTING
    }

    pub fn is_code(self) -> bool {
        self.node().traits & tags::CODE != 0
    }

    /// Whether its own or an ancestor's markup hides the element. Style sheets are not consulted.
    pub fn is_hidden(self) -> bool {
        self.node().traits & tags::HIDDEN != 0
    }

    pub(super) fn is_inert(self) -> bool {
        self.node().traits & tags::INERT != 0
    }

    pub(super) fn node_identity(self) -> &'p impl Sized {
        self.node()
    }
}

impl fmt::Debug for Element<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{}> at byte {}", self.name(), self.start_tag().start)
    }
}
