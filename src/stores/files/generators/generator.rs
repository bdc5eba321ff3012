//! What sitemend asks of a site generator. Each generator's file has a [`GeneratorKind`] and a [`Generator`].

use std::path::{Path, PathBuf};

use sitemend_page::{Dialect, Page};

use super::file_tree::FileTree;
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::navigation::Navigation;
use super::page_ids::PageIds;
use super::site_index::{ProjectLayout, SiteIndex};

/// Reads the project at a root, whose config file is the last argument.
pub(super) type OpenGenerator = fn(&FileTree, &Path, &Path) -> Box<dyn Generator>;

/// What is known of a generator before any project's config is read.
pub struct GeneratorKind {
    /// The name, as its `<meta name="generator">` has it.
    pub name: &'static str,
    /// A project holds one of these files.
    pub markers: &'static [&'static str],
    /// The folders whose layout is the site's by default, most specific first.
    pub sources: &'static [&'static str],
    /// The folders of a project that hold no page's source.
    pub non_source_folders: &'static [&'static str],
    /// The folders that it builds into, unless its config says otherwise.
    pub outputs: &'static [&'static str],
    /// Whether a file at the top of a project can be a page.
    pub reads_top: bool,
    /// Whether it reads `## Heading {#id}` with no set-up.
    pub reads_heading_ids: bool,
    pub build: &'static [&'static str],
    /// Without this, only the config file and the output are known, and a link to no file is unverified.
    pub open: Option<OpenGenerator>,
}

impl GeneratorKind {
    pub const fn named(name: &'static str, markers: &'static [&'static str], outputs: &'static [&'static str]) -> Self {
        let (reads_top, reads_heading_ids, open) = (true, false, None);
        Self {
            name,
            markers,
            sources: &[],
            non_source_folders: &[],
            outputs,
            reads_top,
            reads_heading_ids,
            build: &[],
            open,
        }
    }
}

/// A generator with one project's config. Callers use `Project`, which adds what all generators share.
pub trait Generator: Send + Sync {
    fn layout(&self) -> &ProjectLayout;

    /// Whether the generator reads this file. Markdown that it does not read is judged as GitHub shows it.
    fn reads(&self, file: &Path) -> bool {
        let layout = self.layout();
        layout.sources.iter().chain(&layout.static_folders).any(|folder| file.starts_with(folder))
    }

    fn dialect(&self) -> Dialect;

    /// Enters every page, static file and redirect. It is called once, before any method that takes the index.
    fn publish(&self, site: &mut SiteIndex);

    /// Resolves a link that names no other host, in the page whose source is `from`.
    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        site.resolve_as_written(from, link)
    }

    /// Whether a link that starts with a scheme is the generator's own, as `project:` is MyST's.
    fn resolves_scheme(&self, _link: &WrittenLink) -> bool {
        false
    }

    /// Gives the reason why the build may supply what a link lacks, which makes that link unverified.
    fn may_supply(&self, _site: &SiteIndex, _missing: &MissingTarget) -> Option<String> {
        None
    }

    /// Spells the path of a link from `from` to `file`, in the style of `old`, without query and fragment. `Project`
    /// resolves the answer, and drops one that leads elsewhere.
    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        site.spell_for_browser(from, old, site.address_of(file)?)
    }

    /// Returns the fragment that a link in the style of `old` needs to reach an id of `file`.
    fn spell_fragment(&self, _site: &SiteIndex, _old: &WrittenLink, _file: &Path, id: &str) -> String {
        id.into()
    }

    /// Works out the ids of the page that `file` makes. `page` is its source, with [`Self::expand`] applied.
    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds;

    /// Whether the theme or an extension may give any page this id, as for a footnote or a tab.
    fn may_add_id(&self, _id: &str) -> bool {
        false
    }

    fn ignores_case_of_ids(&self) -> bool {
        false
    }

    /// Returns the id that the generator makes of a link's fragment, if it changes fragments.
    fn converted_fragment(&self, _fragment: &str) -> Option<String> {
        None
    }

    /// Whether this link, in an included file, starts at that file and not at the page that takes it in.
    fn starts_at_included_file(&self, _link: &WrittenLink) -> bool {
        false
    }

    /// Returns the source files that the config names, where it is data and a strict build fails without them.
    fn navigation(&self, _files: &FileTree) -> Option<Navigation> {
        None
    }

    /// Lists the files whose text the file takes in as its own. `page` is the source of the page that it ends up in.
    fn includes(&self, _site: &SiteIndex, _page: &Path, _file: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns a page's source with its included files in place, if it has any.
    fn expand(&self, _site: &SiteIndex, _file: &Path) -> Option<String> {
        None
    }
}
