//! What a site's generator adds to Markdown, where the text alone does not tell.

/// How to read the Markdown of one project. The default suits a file whose generator is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dialect {
    pub flavor: MarkdownFlavor,
    /// Whether the build may define a `[text][label]` that the file does not, as mkdocs-autorefs and appended snippets
    /// do. Such a reference is then no [`crate::Notation::UndefinedReference`].
    pub has_outside_definitions: bool,
}

impl From<MarkdownFlavor> for Dialect {
    fn from(flavor: MarkdownFlavor) -> Self {
        Self { flavor, has_outside_definitions: false }
    }
}

/// A family of generators that add the same syntax. A `.mdx` file is MDX in each of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MarkdownFlavor {
    /// Every extension that cannot be mistaken for something else.
    #[default]
    Unknown,
    /// Markdown as GitHub shows it, where `{% link %}` and an include lead nowhere.
    GitHub,
    /// Indented admonitions and tabs, and `--8<--` snippets.
    MkDocs,
    /// `{{#include}}`.
    MdBook,
    /// Shortcodes, with `ref` and `relref`.
    Hugo,
    /// The tags of Jekyll and Eleventy, with `link`, `post_url` and `include_relative`.
    Liquid,
    /// MDX in `.md` files too, as Docusaurus reads them.
    Mdx,
    /// VitePress: Vue's components and bindings, `<!--@include: -->` and `<<<`.
    Vue,
    /// Sphinx's roles, directives and labels.
    Myst,
}
