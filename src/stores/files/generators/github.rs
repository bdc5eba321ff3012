//! Markdown as GitHub shows it: a link names a file or folder of the repository, and nothing is built.
//!
//! A heading's id is its text in lower case, without punctuation, and repeats end in `-1` and `-2`.
//!
//! These are unverified: a link out of the repository (`../../issues`), a link into a submodule, and `a` or `a.html`
//! where only `a.md` exists. In a project of Pelican, Gatsby, Hexo, Zola, Quarto or Lume, every missing target is
//! unverified.

use std::path::{Path, PathBuf};

use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page, heading_id_styles};

use super::generator::{Generator, GeneratorKind};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::page_ids::{PageIds, headings};
use super::paths;
use super::site_index::{ProjectLayout, SiteIndex, spell_file};

pub(super) const KIND: GeneratorKind = GeneratorKind::named("GitHub", &[], &[]);

pub(super) struct PlainMarkdown {
    layout: ProjectLayout,
    /// Outside a repository, nothing says where a link that starts with `/` begins.
    is_repository: bool,
    /// The generator that builds these files, if sitemend knows no more of it than its name.
    built_by: Option<&'static str>,
}

impl PlainMarkdown {
    pub(super) fn new(root: &Path, is_repository: bool, built_by: Option<&'static str>) -> Self {
        Self {
            layout: ProjectLayout { sources: vec![root.into()], ..ProjectLayout::at(root) },
            is_repository,
            built_by,
        }
    }

    fn submodules(&self, site: &SiteIndex) -> Vec<PathBuf> {
        let list = site.files.text(&self.layout.root.join(".gitmodules")).unwrap_or_default();
        let settings = list.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "path");
        settings.map(|(_, path)| paths::joined(&self.layout.root, path.trim())).collect()
    }
}

impl Generator for PlainMarkdown {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn dialect(&self) -> Dialect {
        // Without a repository, nothing says that the files are meant for GitHub.
        if self.is_repository { MarkdownFlavor::GitHub.into() } else { Dialect::default() }
    }

    fn publish(&self, _site: &mut SiteIndex) {}

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        if link.notation != Notation::Address {
            return Resolution::Unverified("only a generator can resolve this notation".into());
        }
        let path = link.path();
        if path.is_empty() {
            return Resolution::to_file(from, link);
        }
        if path.starts_with('/') && !self.is_repository {
            return Resolution::Unverified("nothing says where a link that starts with / begins".into());
        }
        let file = paths::linked_file(&self.layout.root, from, &path);
        if self.is_repository && !file.starts_with(&self.layout.root) {
            return Resolution::Unverified("it leads out of the repository's files, as to its issues or wiki".into());
        }
        if site.files.exists(&file) { Resolution::to_file(file, link) } else { Resolution::missing_file(file) }
    }

    fn may_supply(&self, site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        if let Some(generator) = self.built_by {
            return Some(format!("sitemend does not know how {generator} resolves links"));
        }
        let file = missing.file.as_ref()?;
        let is_page_address = file.extension().is_none_or(|extension| extension == "html");
        if is_page_address && ["md", "mdx"].iter().any(|extension| site.files.is_file(&file.with_extension(extension)))
        {
            return Some("it names a page that an unknown generator or a wiki may make".into());
        }
        let is_in_submodule = self.submodules(site).iter().any(|folder| file.starts_with(folder));
        is_in_submodule.then(|| "it leads into a submodule".into())
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        let path = spell_file(&self.layout.root, from, old, file)?;
        let needs_slash = old.path().ends_with('/') && !path.ends_with('/') && site.files.is_folder(file);
        Some(if needs_slash { path + "/" } else { path })
    }

    fn ids(&self, _site: &SiteIndex, _file: &Path, page: &Page) -> PageIds {
        let mut ids = PageIds::default();
        let mut own_ids = Vec::new();
        for heading in headings(page) {
            ids.add_numbered(heading_id_styles::github(&(heading.text + heading.attributes)), "-");
            // GitHub shows `{#id}` as text, so its author writes for some other program.
            own_ids.extend(heading.own_id.map(String::from));
        }
        let in_html = page.elements_named(&["h1", "h2", "h3", "h4", "h5", "h6"]);
        for heading in in_html.filter(|heading| !heading.start_tag().is_empty()) {
            ids.add_numbered(heading_id_styles::github(&heading.text()), "-");
        }
        ids.ids.extend(own_ids.into_iter().chain(PageIds::written_in(page).ids));
        if let Some(generator) = self.built_by {
            ids.add_doubt(format!("sitemend does not know how {generator} makes ids"));
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        id == "readme" || id.starts_with("user-content-") || regex::regex!(r"^L\d+(C\d+)?(-L\d+(C\d+)?)?$").is_match(id)
    }

    /// GitHub's script finds a heading by a fragment in any letter case.
    fn ignores_case_of_ids(&self) -> bool {
        true
    }
}
