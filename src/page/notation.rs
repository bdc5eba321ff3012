//! Links that are written in a generator's own notation, which only that generator can turn into an address.
//!
//! They are in [`crate::Page::notated_links`] and never in [`crate::Page::links`], so that no caller takes one for an address. A
//! reader marks one by giving its element the notation's [attribute](Notation::attribute).

use regex::regex;

/// How a link names what it leads to. [`crate::Page::written_address`] gives the name, with any `#fragment`.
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
    /// A Sphinx label in the role `ref` or `numref`, which any document may [define](crate::Page::labels). Case is ignored.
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

pub(crate) const ATTRIBUTES: [(Notation, &str); 13] = [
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
    /// Returns the notation of what stands where Markdown or a component takes an address.
    pub(crate) fn of_address(written: &str) -> Self {
        let may_be_alias = written.starts_with(['@', '~', 'p']);
        if may_be_alias && regex!(r"^(?:@[a-zA-Z0-9_-]*/|~/|pathname://)").is_match(written) {
            Self::PathAlias
        } else {
            Self::Address
        }
    }

    /// Returns the attribute that holds a target in this notation, unless that is a plain address.
    pub(crate) fn attribute(self) -> Option<&'static str> {
        ATTRIBUTES.iter().find(|(notation, _)| *notation == self).map(|(_, name)| *name)
    }

    /// Whether a `#` in the target starts a fragment.
    pub(crate) fn has_fragments(self) -> bool {
        matches!(self, Self::PathAlias | Self::HugoRef | Self::JekyllLink | Self::JekyllPost | Self::Document)
    }
}
