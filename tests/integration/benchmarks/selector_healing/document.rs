//! A tree that can be changed, and that keeps each element's identity through the change.

use sitemend_page::text::PageText;
use sitemend_page::{Element, Page, Syntax};

/// Holds a node's number. Fingerprints ignore it.
pub(super) const IDENTITY: &str = "data-sitemend";

#[derive(Clone, Default)]
pub(super) struct MutableNode {
    /// Empty for text.
    pub name: String,
    pub text: String,
    pub attributes: Vec<(String, String)>,
    pub parent: usize,
    pub children: Vec<usize>,
}

impl MutableNode {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.attributes.retain(|(own, _)| own != name);
        self.attributes.push((name.into(), value.into()));
    }

    pub(super) fn change(&mut self, name: &str, change: impl FnOnce(&str) -> String) {
        if let Some(value) = self.get(name).map(change) {
            self.set(name, value);
        }
    }
}

#[derive(Clone)]
pub(super) struct MutableDocument {
    url: url::Url,
    pub nodes: Vec<MutableNode>,
}

impl MutableDocument {
    pub(super) fn of(page: &Page) -> Self {
        let mut document = Self { url: page.url.clone(), nodes: Vec::new() };
        document.read(page.element(0));
        document
    }

    fn read(&mut self, element: Element) -> usize {
        let node = self.element(element.name(), &element.attributes().collect::<Vec<_>>());
        let mut at = element.text_range().start;
        for child in element.children().map(Some).chain([None]) {
            let end = child.map_or(element.text_range().end, |child| child.text_range().start);
            let text = element.page().text[at..end].replace(PageText::BREAK, "");
            if !text.is_empty() {
                let text = self.text(&text);
                self.insert(node, usize::MAX, text);
            }
            if let Some(child) = child {
                at = child.text_range().end;
                let child = self.read(child);
                self.insert(node, usize::MAX, child);
            }
        }
        node
    }

    pub(super) fn page(&self) -> Page {
        let mut html = String::new();
        self.write(0, &mut html);
        Page::parse(self.url.clone(), html, Syntax::Html).unwrap()
    }

    fn write(&self, number: usize, html: &mut String) {
        let MutableNode { name, text, attributes, children, .. } = &self.nodes[number];
        if name.is_empty() {
            return html.push_str(&htmlize::escape_text(text));
        }
        *html += &format!("<{name} {IDENTITY}={number}");
        for (name, value) in attributes {
            *html += &format!(" {name}=\"{}\"", htmlize::escape_attribute(value));
        }
        html.push('>');
        children.iter().for_each(|child| self.write(*child, html));
        if !matches!(name.as_str(), "input" | "br" | "hr" | "img" | "meta" | "link" | "col") {
            *html += &format!("</{name}>");
        }
    }

    fn add(&mut self, node: MutableNode) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(super) fn element(&mut self, name: &str, attributes: &[(&str, &str)]) -> usize {
        let attributes = attributes.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        self.add(MutableNode { name: name.into(), attributes, ..MutableNode::default() })
    }

    pub(super) fn text(&mut self, text: &str) -> usize {
        self.add(MutableNode { text: text.into(), ..MutableNode::default() })
    }

    pub(super) fn insert(&mut self, parent: usize, place: usize, node: usize) {
        let children = &mut self.nodes[parent].children;
        children.insert(place.min(children.len()), node);
        self.nodes[node].parent = parent;
    }

    /// Its parent, and its place among that one's children.
    pub(super) fn place(&self, node: usize) -> (usize, usize) {
        let parent = self.nodes[node].parent;
        (parent, self.nodes[parent].children.iter().position(|child| *child == node).unwrap())
    }

    pub(super) fn remove(&mut self, node: usize) -> (usize, usize) {
        let (parent, place) = self.place(node);
        self.nodes[parent].children.remove(place);
        (parent, place)
    }

    pub(super) fn wrap(&mut self, node: usize, wrapper: usize) {
        let (parent, place) = self.remove(node);
        self.insert(parent, place, wrapper);
        self.insert(wrapper, 0, node);
    }

    pub(super) fn copy(&mut self, node: usize) -> usize {
        let copy = self.add(MutableNode { children: Vec::new(), ..self.nodes[node].clone() });
        for child in self.nodes[node].children.clone() {
            let child = self.copy(child);
            self.insert(copy, usize::MAX, child);
        }
        copy
    }

    /// The node and all within it, in document order.
    pub(super) fn within(&self, node: usize) -> Vec<usize> {
        std::iter::once(node).chain(self.nodes[node].children.iter().flat_map(|child| self.within(*child))).collect()
    }

    /// From its parent up to `<body>`.
    pub(super) fn ancestors(&self, node: usize) -> Vec<usize> {
        let parent = |node: &usize| Some(self.nodes[*node].parent).filter(|parent| *parent != 0);
        std::iter::successors(parent(&node), parent).collect()
    }

    pub(super) fn body(&self) -> usize {
        self.nodes.iter().position(|node| node.name == "body").unwrap()
    }
}
