//! Links that are written in a generator's own notation, which only that generator can turn into an address.
//!
//! They are in [`Page::notated_links`] and never in [`Page::links`], so that no caller takes one for an address. A
//! reader marks one by giving its element the notation's [attribute](Notation::attribute).

use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::{Element, Link, LinkKind, Page};

/// How a link names what it leads to. [`Page::written_address`] gives the name, with any `#fragment`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notation {
    /// An address, as a browser resolves it.
    Address,
    /// A path that starts with a build's alias, which is part of the name: `@site/a.md`, `@/a`, `~/a`, `pathname:///a`.
    PathAlias,
    /// A file that JavaScript loads, by a relative path or an alias: `require('./a.png')`, `import A from './_a.mdx'`.
    Module,
    /// Hugo's `{{< ref "a.md" >}}` or `relref`.
    HugoRef,
    /// Jekyll's `{% link a.md %}`, a path from the top of the sources.
    JekyllLink,
    /// Jekyll's `{% post_url 2020-01-02-a %}`.
    JekyllPost,
    /// A Sphinx document in the role `doc`, without its extension. A `/` at its start is the top of the sources.
    Document,
    /// A Sphinx label in the role `ref` or `numref`, which any document may [define](Page::labels). Case is ignored.
    Label,
    /// A Sphinx download, image or figure: a file beside the source, or with `/` from the top of the sources.
    File,
    /// A document in a `toctree`, with or without its extension. Patterns and `self` are left out.
    ToctreeEntry,
    /// A file whose content becomes part of the page, named from the source's folder: Sphinx's and mdBook's `include`,
    /// Jekyll's `include_relative`, VitePress's `@include`. A choice of lines or of a region is no part of the name.
    Include,
    /// A file that is shown as code, named as an include is: Sphinx's `literalinclude`, VitePress's `<<<`.
    CodeInclude,
    /// MkDocs's `--8<-- "a.md"`, an include that is named from the extension's `base_path`.
    Snippet,
    /// The label of a `[text][label]` or a `` `label`_ `` that nothing defines. The rule `dead-link` reports it.
    UndefinedReference,
}

const ATTRIBUTES: [(Notation, &str); 13] = [
    (Notation::PathAlias, "#path-alias"),
    (Notation::Module, "#module"),
    (Notation::HugoRef, "#hugo-ref"),
    (Notation::JekyllLink, "#jekyll-link"),
    (Notation::JekyllPost, "#jekyll-post"),
    (Notation::Document, "#document"),
    (Notation::Label, "#label"),
    (Notation::File, "#file"),
    (Notation::ToctreeEntry, "#toctree-entry"),
    (Notation::Include, "#include"),
    (Notation::CodeInclude, "#code-include"),
    (Notation::Snippet, "#snippet"),
    (Notation::UndefinedReference, "#undefined-reference"),
];

/// The attribute that holds the name of a label which is defined at its element.
pub(crate) const LABEL_DEFINITION: &str = "#defines";

impl Notation {
    /// Returns the attribute that holds a target in this notation, unless that is a plain address.
    pub(crate) fn attribute(self) -> Option<&'static str> {
        ATTRIBUTES.iter().find(|(notation, _)| *notation == self).map(|(_, name)| *name)
    }

    /// Whether a `#` in the target starts a fragment.
    pub(crate) fn has_fragments(self) -> bool {
        matches!(self, Self::PathAlias | Self::HugoRef | Self::JekyllLink | Self::JekyllPost | Self::Document)
    }
}

/// A name that `:ref:` finds from any document: `.. _name:` in reStructuredText, `(name)=` in MyST, or a `:name:`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelDefinition<'p> {
    /// The name, in lower case.
    pub name: &'p str,
    /// The id that it has on the built page.
    pub id: &'p str,
    pub span: Range<usize>,
}

impl Page {
    /// Returns the plain links and then the notated ones.
    pub fn all_links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().chain(&self.notated_links)
    }

    pub fn labels(&self) -> impl Iterator<Item = LabelDefinition<'_>> {
        self.attributes(&[LABEL_DEFINITION]).map(|(element, _, name)| LabelDefinition {
            name,
            id: element.attribute("id").unwrap_or_default(),
            span: element.attribute_span(LABEL_DEFINITION).unwrap_or(element.start_tag()),
        })
    }
}

/// Finds the notated links, and for each an opaque address such as `hugo-ref:a%2Emd` that tells it from others.
pub(crate) fn collect(page: &Page) -> (Vec<Link>, Vec<Url>) {
    let (mut links, mut targets) = (Vec::new(), Vec::new());
    for (element, name, value) in page.attributes(&ATTRIBUTES.map(|(_, name)| name)) {
        let Some(&(notation, attribute)) = ATTRIBUTES.iter().find(|(_, known)| *known == name) else { continue };
        let parts = value.split_once('#').filter(|_| notation.has_fragments());
        let (name, fragment) = parts.map_or((value, None), |(name, fragment)| (name, Some(fragment.into())));
        let opaque = Url::parse(&format!("{}:{}", &attribute[1..], utf8_percent_encode(name, NON_ALPHANUMERIC)));
        let (Ok(opaque), Some(span)) = (opaque, element.attribute_span(attribute)) else { continue };
        links.push(Link {
            kind: kind_of(element, notation),
            notation,
            element: element.index,
            attribute: Some(attribute),
            target: targets.len() as u32,
            fragment,
            span,
        });
        targets.push(opaque);
    }
    (links, targets)
}

fn kind_of(element: Element, notation: Notation) -> LinkKind {
    match notation {
        _ if element.name() == "img" => LinkKind::Image,
        Notation::Module | Notation::Include | Notation::CodeInclude | Notation::Snippet => LinkKind::Asset,
        _ => LinkKind::Anchor,
    }
}
