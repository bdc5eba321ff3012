//! Reads HTML, Markdown, reStructuredText and Ghost's Lexical into one model, the [`Page`], and edits their sources in place.
//!
//! Start at [`Page::from_response`] for a served page, or [`Page::stored`] for a document from a store. Each reader in
//! `parse` feeds the same `tree`, so a rule works on every syntax. Every element, link and piece of text keeps its span
//! in the source, which lets [`edit`] change a few bytes and leave the rest as the author wrote it.
//! [`element_fingerprint`] finds an element again after its selector has stopped matching.
//!
//! The crate does no I/O and reads no clock.

pub mod charset;
mod dialect;
pub mod edit;
pub mod editable_content;
mod element;
pub mod element_fingerprint;
mod entities;
mod excerpts;
pub mod front_matter;
pub mod heading_id_styles;
mod link_context;
mod link_kinds;
mod link_resolver;
mod links;
mod notated_links;
mod notation;
mod parse;
mod published_date;
mod referrer_policy;
mod related_links;
mod selector;
mod silencing;
pub mod span;
mod spanned_json;
pub mod text;
pub mod title;
mod tree;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use sitemend_base::stop_flag::StopFlag;
use url::{Position, Url};

pub use self::dialect::{Dialect, MarkdownFlavor};
pub use self::edit::heading_ids;
pub use self::element::Element;
pub use self::excerpts::{excerpt_with_context, text_in_link_excerpt};
pub use self::link_context::LinkSentence;
pub use self::link_kinds::LinkKind;
pub use self::link_resolver::LinkResolver;
pub use self::links::{HeaderLink, Link};
pub use self::notated_links::LabelDefinition;
pub use self::notation::Notation;
pub use self::referrer_policy::ReferrerPolicy;
pub use self::selector::Selector;
pub use self::silencing::SilencedLines;
use self::text::PageText;
use self::tree::{ElementTree, TreeBuilder};

/// Keeps every offset within a `u32`.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// The language of a page's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    Html,
    Markdown,
    /// Markdown with JSX, expressions and imports.
    Mdx,
    /// reStructuredText, with the roles and directives of Sphinx.
    Rst,
    /// HTML with WordPress's block comments and shortcodes.
    WordPress,
    /// Ghost's JSON.
    Lexical,
    Css,
    /// Plain text, such as the title of a Ghost post.
    Text,
    /// One address and nothing else, such as a menu item's.
    Address,
}

impl Syntax {
    pub fn is_markdown(self) -> bool {
        matches!(self, Self::Markdown | Self::Mdx)
    }
}

/// How a source's HTML is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Markup {
    Plain,
    Xml,
    /// The addresses in WordPress's shortcodes and block settings are links too.
    WithSettings,
}

/// A piece of a source that could not be understood. Nothing in it is judged or edited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedPiece {
    pub span: Range<usize>,
    /// What it is, for a person: "an expression with no end".
    pub what: &'static str,
}

/// The reason why a source gave no page.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnreadablePage(pub String);

pub struct Page {
    pub url: Url,
    pub source: String,
    pub syntax: Syntax,
    pub dialect: Dialect,
    /// Whether this is a document from a store or a draft, and not what a server sent. Only these get edits.
    pub stored: bool,
    /// Once this is set, no edit is proven any more. On a large document, proving takes most of the time.
    pub stop: Option<StopFlag>,
    /// The text that a reader sees.
    pub text: PageText,
    /// The page's links that are plain addresses, in source order.
    pub links: Vec<Link>,
    /// The links in any other [`Notation`], in source order.
    pub notated_links: Vec<Link>,
    /// What could not be understood, in source order.
    pub skipped: Vec<SkippedPiece>,
    /// The `http` and `https` addresses that the links lead to, without fragments and with any password masked.
    /// A [mistyped](sitemend_base::mistyped_address) link's target is here too, and may have any scheme.
    pub targets: Vec<Url>,
    /// The exact form of each target that has a password. Only a request may use these.
    pub targets_with_passwords: Vec<Url>,
    /// The address that relative links resolve against.
    pub base: Url,
    pub canonical: Option<Url>,
    /// The response's `Link` headers, where the caller has added them.
    pub header_links: Vec<HeaderLink>,
    /// The response's `Referrer-Policy`, where the caller has added it.
    pub header_referrer_policy: Option<ReferrerPolicy>,
    /// The encoding that the source was read in.
    pub encoding: &'static Encoding,
    /// The encoding that the bytes are really in, if the server names another and a browser would garble them.
    pub misdeclared: Option<&'static Encoding>,
    notated_targets: Vec<Url>,
    resolver: Option<Arc<dyn LinkResolver>>,
    /// Where the comments are that may silence a rule, in source order.
    silencing_comments: Vec<Range<usize>>,
    tree: ElementTree,
    line_index: OnceLock<excerpts::LineIndex>,
    mail_links: OnceLock<Vec<(Link, Url)>>,
}

impl Page {
    /// Reads a response as a browser does: as CSS or XHTML if its type says so, else as HTML.
    pub fn from_response(url: Url, content_type: Option<&str>, bytes: &[u8]) -> Result<Self, UnreadablePage> {
        let has_type =
            |name| content_type.is_some_and(|value| value.trim_start().to_ascii_lowercase().starts_with(name));
        let is_css = has_type("text/css");
        let syntax = if is_css { Syntax::Css } else { Syntax::Html };
        let decode = if is_css { charset::decode_css } else { charset::decode_html };
        // XML takes no charset from a `<meta>`.
        let is_utf_8_xml = has_type("application/xhtml+xml")
            && content_type.is_some_and(|value| !value.contains('='))
            && str::from_utf8(bytes).is_ok();
        let decoded = decode(bytes, if is_utf_8_xml { Some("text/html; charset=utf-8") } else { content_type });
        let markup = if has_type("application/xhtml+xml") { Markup::Xml } else { Markup::Plain };
        let mut page = Self::read(url, decoded.text, syntax, Dialect::default(), decoded.encoding, &[], markup)?;
        page.misdeclared = decoded.misdeclared;
        Ok(page)
    }

    /// Parses a whole page, as served or rendered.
    pub fn parse(url: Url, source: String, syntax: Syntax) -> Result<Self, UnreadablePage> {
        Self::read(url, source, syntax, Dialect::default(), UTF_8, &[], Markup::Plain)
    }

    /// Parses a stored document or a draft, which is or will be at `url`.
    pub fn stored(url: Url, source: String, syntax: Syntax) -> Result<Self, UnreadablePage> {
        Self::stored_in(url, source, syntax, Dialect::default())
    }

    /// Does what [`Self::stored`] does, for a source whose generator is known.
    pub fn stored_in(url: Url, source: String, syntax: Syntax, dialect: Dialect) -> Result<Self, UnreadablePage> {
        Ok(Self { stored: true, ..Self::read(url, source, syntax, dialect, UTF_8, &[], Markup::Plain)? })
    }

    /// Does what [`Self::stored_in`] and [`Self::wrapped_in`] do, and in one pass for most documents.
    pub fn stored_within(
        url: Url,
        source: String,
        syntax: Syntax,
        dialect: Dialect,
        frame: &[editable_content::ThemeWrapper],
    ) -> Result<Self, UnreadablePage> {
        let names = || frame.iter().map(|wrapper| wrapper.name.as_str()).chain(["!doctype", "html", "head", "body"]);
        let starts_with =
            |tag: &str, name: &str| tag.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        if source.split('<').skip(1).any(|tag| names().any(|name| starts_with(tag, name))) {
            return Self::stored_in(url, source, syntax, dialect)?.wrapped_in(frame);
        }
        Ok(Self { stored: true, ..Self::read(url, source, syntax, dialect, UTF_8, frame, Markup::Plain)? })
    }

    /// Puts a fragment within the elements that its theme adds, so that `main p` matches it as it does the page.
    pub fn wrapped_in(self, frame: &[editable_content::ThemeWrapper]) -> Result<Self, UnreadablePage> {
        self.read_again(frame, Markup::Plain)
    }

    /// Does what [`Self::wrapped_in`] does, and takes the addresses in WordPress's shortcodes and block settings for
    /// links. That is only for a caller who knows which of them the public page shows.
    pub fn with_settings(self, frame: &[editable_content::ThemeWrapper]) -> Result<Self, UnreadablePage> {
        self.read_again(frame, Markup::WithSettings)
    }

    fn read_again(self, frame: &[editable_content::ThemeWrapper], markup: Markup) -> Result<Self, UnreadablePage> {
        if !self.is_fragment() {
            return Ok(self);
        }
        // A box that the document opens itself is not the theme's.
        let own = frame.iter().position(|wrapper| self.body().descendants().any(|element| wrapper.matches(element)));
        let frame = &frame[..own.unwrap_or(frame.len())];
        let page = Self::read(self.url, self.source, self.syntax, self.dialect, self.encoding, frame, markup)?;
        Ok(Self { stored: true, ..page })
    }

    fn read(
        mut url: Url,
        source: String,
        syntax: Syntax,
        dialect: Dialect,
        encoding: &'static Encoding,
        frame: &[editable_content::ThemeWrapper],
        markup: Markup,
    ) -> Result<Self, UnreadablePage> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(UnreadablePage(format!("it is larger than {} MB", MAX_SOURCE_BYTES >> 20)));
        }
        url.set_fragment(None);
        let mut builder = TreeBuilder::new(&source, frame);
        let after_bom = if source.starts_with('\u{feff}') { 3 } else { 0 };
        match syntax {
            Syntax::Html if markup == Markup::Xml => parse::html::feed_xml(&mut builder, after_bom..source.len())?,
            Syntax::Html | Syntax::WordPress => parse::html::feed(&mut builder, after_bom..source.len())?,
            Syntax::Markdown => parse::markdown::read(&mut builder, dialect)?,
            Syntax::Mdx => parse::markdown::read(&mut builder, Dialect { flavor: MarkdownFlavor::Mdx, ..dialect })?,
            Syntax::Rst => parse::rst::read(&mut builder, after_bom..source.len(), dialect)?,
            Syntax::Lexical => parse::lexical::read(&mut builder)?,
            Syntax::Css => {}
            Syntax::Text => builder.leaf("p", &source, 0..source.len()),
            Syntax::Address if source.is_empty() => {}
            Syntax::Address => {
                builder.open("div", 0..0);
                builder.attribute("href", &htmlize::unescape_attribute(&source), Some(0..source.len()));
                builder.open(tree::tags::SETTING, 0..source.len());
            }
        }
        if markup == Markup::WithSettings && syntax == Syntax::WordPress {
            parse::wordpress_settings::read(&mut builder);
        }
        let mut skipped = std::mem::take(&mut builder.skipped);
        skipped.sort_by_key(|piece| piece.span.start);
        skipped.dedup();
        let mut silencing_comments = std::mem::take(&mut builder.silencing_comments);
        silencing_comments.sort_by_key(|span| span.start);
        let (tree, text) = builder.finish()?;
        let mut page = Self {
            base: url.clone(),
            url,
            source,
            syntax,
            dialect,
            stored: false,
            stop: None,
            text,
            links: Vec::new(),
            notated_links: Vec::new(),
            notated_targets: Vec::new(),
            resolver: None,
            skipped,
            silencing_comments,
            targets: Vec::new(),
            targets_with_passwords: Vec::new(),
            canonical: None,
            header_links: Vec::new(),
            header_referrer_policy: None,
            encoding,
            misdeclared: None,
            tree,
            line_index: OnceLock::new(),
            mail_links: OnceLock::new(),
        };
        links::collect(&mut page);
        if syntax.is_markdown() || syntax == Syntax::Rst {
            (page.notated_links, page.notated_targets) = notated_links::collect(&page);
        }
        Ok(page)
    }

    pub fn name(&self) -> &str {
        name_of(&self.url)
    }

    /// Returns the text on one line, without the tags of shortcodes. A link's repair must leave it as it is.
    pub fn shown_words(&self) -> String {
        if self.syntax != Syntax::WordPress {
            return text::collapse(&self.text);
        }
        let without_tag = |found: &regex::Captures| found.name("tag").map_or(&found[0], |_| "").to_owned();
        text::collapse(&parse::wordpress_settings::shortcode().replace_all(&self.text, without_tag))
    }

    /// Whether this is a document's body alone, without the `<head>` and wrappers that a theme will add.
    pub fn is_fragment(&self) -> bool {
        self.stored && !self.tree.is_whole_document
    }

    /// Returns every element in document order, except the unused content of templates.
    pub fn elements(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.tree.nodes.len() as u32).map(|index| self.element(index)).filter(|element| !element.is_inert())
    }

    /// Returns the elements that have one of these names. This is far quicker than filtering [`Self::elements`].
    pub fn elements_named(&self, names: &[&str]) -> impl Iterator<Item = Element<'_>> + use<'_> {
        let wanted = self.tree.names.set_of(names);
        let nodes = if wanted.is_empty() { &[] } else { &self.tree.nodes[..] };
        let found = (0..).zip(nodes).filter(move |(_, node)| wanted.has(node.name));
        found.map(|(index, _)| self.element(index)).filter(|element| !element.is_inert())
    }

    pub fn has_element(&self, names: &[&str]) -> bool {
        self.elements_named(names).next().is_some()
    }

    /// Returns each attribute of [`Self::elements`] that has one of these names: its element, name and value.
    pub fn attributes(&self, names: &[&str]) -> impl Iterator<Item = (Element<'_>, &str, &str)> + use<'_> {
        self.attributes_even_if_inert(names).filter(|(element, ..)| !element.is_inert())
    }

    fn attributes_even_if_inert(&self, names: &[&str]) -> impl Iterator<Item = (Element<'_>, &str, &str)> + use<'_> {
        let (tree, wanted) = (&self.tree, self.tree.names.set_of(names));
        let all = if wanted.is_empty() { &[] } else { &tree.attributes[..] };
        let found = all.iter().filter(move |found| wanted.has(found.name) && found.element != tree::NONE);
        found.map(|found| (self.element(found.element), tree.names.text(found.name), tree.value(found, &self.source)))
    }

    pub fn element(&self, index: u32) -> Element<'_> {
        Element { page: self, index }
    }

    /// Returns the innermost element around this offset of the page's text.
    pub fn element_at_text(&self, offset: usize) -> Element<'_> {
        self.element(self.text.element_at(offset))
    }

    pub fn body(&self) -> Element<'_> {
        self.element(self.tree.body)
    }

    /// Returns every name that a fragment can refer to.
    pub fn anchors(&self) -> impl Iterator<Item = &str> {
        let is_anchor = |(element, name, value): &(Element, &str, &str)| {
            // A template is in the document, and only its content is not.
            !element.parent().is_some_and(Element::is_inert)
                && (*name == "id" || element.name() == "a")
                && element.is_effective_attribute(name, value)
        };
        self.attributes_even_if_inert(&["id", "name"]).filter(is_anchor).map(|(.., value)| value)
    }

    /// Returns the content of the first `<meta>` with this `name`, `property` or `itemprop`.
    pub fn meta(&self, name: &str) -> Option<&str> {
        let mut metas = self.elements_named(&["meta"]);
        let named = |meta: &Element| {
            let mut names = ["name", "property", "itemprop"].into_iter().filter_map(|key| meta.attribute(key));
            names.any(|given| given.eq_ignore_ascii_case(name))
        };
        metas.find(named)?.attribute("content")
    }
}

/// Returns a page's name in reports and the ledger: its path and query.
pub fn name_of(url: &Url) -> &str {
    &url[Position::BeforePath..Position::AfterQuery]
}

#[cfg(any(test, feature = "testing"))]
impl Page {
    pub const SAMPLE_SITE: &str = "https://example.com/";

    /// Makes a served HTML page at `/blog/a`.
    pub fn sample(html: &str) -> Self {
        Self { stored: false, ..Self::sample_stored(html, Syntax::Html) }
    }

    /// Makes a stored document at `/blog/a`.
    pub fn sample_stored(source: &str, syntax: Syntax) -> Self {
        Self::stored(Url::parse(Self::SAMPLE_SITE).unwrap().join("/blog/a").unwrap(), source.into(), syntax).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_gives_out_only_masked_addresses() {
        let page =
            Page::sample("<base href='//ann:first@example.org'><a href=a>a</a><img src='//bo:second@example.net'>");
        let addresses: Vec<String> = page.links.iter().map(|link| page.address(link).into()).collect();
        assert_eq!(addresses, ["https://ann:REDACTED@example.org/a", "https://bo:REDACTED@example.net/"]);
        let passwords: Vec<_> = page.targets_with_passwords.iter().filter_map(Url::password).collect();
        assert_eq!(passwords, ["first", "second"]);
    }
}
