//! Where a generator keeps the redirects that it builds, and how moved pages are entered there.

mod insertions;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::insertions::{add_to_front_matter, add_to_mdbook, add_to_mkdocs, mkdocs_entries, quoted};
use super::generator::GeneratorKind;
use super::paths;
use super::project::Project;
use crate::files::source_file::SourceFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectTable {
    /// `aliases` in the new page's front matter.
    HugoAliases,
    /// `redirect_from` in the new page's front matter, which the plugin jekyll-redirect-from reads.
    JekyllRedirectFrom,
    /// The `redirect_maps` of the plugin mkdocs-redirects.
    MkDocsPlugin,
    MdBookTable,
    /// The rest are code, which a person edits.
    DocusaurusPlugin,
    AstroConfig,
    SphinxExtension,
}

/// A page that has left an address. Both addresses are as [`Project::address_of`] gives them.
pub struct MovedPage {
    pub old: String,
    pub new: String,
    /// The page's source.
    pub file: PathBuf,
    pub fragment: Option<String>,
}

impl MovedPage {
    fn with_fragment(&self, path: &str) -> String {
        self.fragment.as_ref().map_or_else(|| path.into(), |fragment| format!("{path}#{fragment}"))
    }

    /// Returns the old address without its first slash and its ending.
    fn old_stem(&self) -> &str {
        let path = self.old.trim_start_matches('/');
        path.strip_suffix(".html").unwrap_or(path).trim_end_matches('/')
    }

    /// Returns the HTML file that a build must put at the old address.
    fn old_html(&self) -> String {
        if self.old.ends_with(".html") {
            self.old.clone()
        } else {
            format!("{}/index.html", self.old.trim_end_matches('/'))
        }
    }
}

impl RedirectTable {
    pub fn of(project: &Project) -> Option<Self> {
        Some(match project.kind.name {
            "Hugo" => Self::HugoAliases,
            "Jekyll" => Self::JekyllRedirectFrom,
            "MkDocs" => Self::MkDocsPlugin,
            "mdBook" => Self::MdBookTable,
            "Docusaurus" => Self::DocusaurusPlugin,
            "Astro" | "Starlight" => Self::AstroConfig,
            "Sphinx" => Self::SphinxExtension,
            _ => return None,
        })
    }

    /// Says why a build could not make a redirect for this move, as a clause.
    pub fn refusal(self, moved: &MovedPage) -> Option<&'static str> {
        let extension = paths::split_name(&moved.old).2;
        let is_page_name = matches!(extension, "" | "html") || extension.starts_with(|c: char| c.is_ascii_digit());
        let is_html = moved.old.ends_with(".html");
        let has_html_names = moved.new.ends_with(".html");
        match self {
            _ if !is_page_name || SourceFormat::of(&moved.file).is_none() => Some("a generator redirects only pages"),
            Self::HugoAliases | Self::JekyllRedirectFrom if moved.fragment.is_some() => {
                Some("an alias cannot lead to a fragment")
            }
            Self::MkDocsPlugin if is_html != has_html_names => Some("MkDocs makes no address with that ending"),
            _ => None,
        }
    }

    /// Returns the file that the move is entered in.
    pub fn file_for(self, project: &Project, moved: &MovedPage) -> Option<PathBuf> {
        if matches!(self, Self::HugoAliases | Self::JekyllRedirectFrom) {
            return Some(moved.file.clone());
        }
        config_of(project)
    }

    /// Returns the file's text with the moves, or why it cannot have them, as a clause.
    pub fn add(self, project: &Project, text: &str, moves: &[&MovedPage]) -> Result<String, &'static str> {
        let in_front_matter =
            |key| moves.iter().try_fold(text.to_owned(), |text, moved| add_to_front_matter(&text, key, &moved.old));
        match self {
            Self::HugoAliases => in_front_matter("aliases"),
            Self::JekyllRedirectFrom => in_front_matter("redirect_from"),
            Self::MkDocsPlugin => add_to_mkdocs(text, &self.entries(project, moves)),
            Self::MdBookTable => add_to_mdbook(text, &self.entries(project, moves)),
            _ => Err("the config is code"),
        }
    }

    fn entries(self, project: &Project, moves: &[&MovedPage]) -> BTreeMap<String, String> {
        let entry = |moved: &&MovedPage| {
            let relative = || paths::escaped(&paths::relative(&moved.old_html(), &moved.new));
            let (old, new) = match self {
                Self::MkDocsPlugin => {
                    let source =
                        project.layout().sources.iter().find_map(|folder| paths::below(&moved.file, folder))?;
                    (format!("{}.md", moved.old_stem()), source.into())
                }
                Self::MdBookTable => (moved.old_html(), relative()),
                Self::SphinxExtension => (moved.old_stem().into(), relative()),
                Self::AstroConfig => (moved.old.clone(), project.layout().with_base(&moved.new)),
                _ => (moved.old.clone(), moved.new.clone()),
            };
            Some((old, moved.with_fragment(&new)))
        };
        moves.iter().filter_map(entry).collect()
    }

    /// Returns what a person must put into the config, where that is code or lacks the plugin.
    pub fn snippet(self, project: &Project, moves: &[&MovedPage]) -> Option<String> {
        let config = config_of(project)?;
        let (name, text) = (config.file_name()?.to_string_lossy(), project.site().files.text(&config)?);
        let lines = |line: fn(String, String) -> String| -> String {
            self.entries(project, moves).iter().map(|(old, new)| line(quoted(old), quoted(new)) + "\n").collect()
        };
        Some(match self {
            Self::JekyllRedirectFrom if !text.contains("jekyll-redirect-from") => format!(
                "# Install the gem jekyll-redirect-from, add this to {name}, and run this command again:\n\
                 plugins:\n  - jekyll-redirect-from\n"
            ),
            Self::MkDocsPlugin if mkdocs_entries(&text).is_none() => format!(
                "# Install mkdocs-redirects, and add this to {name}. Once `plugins` is set, it must list `search` too.\n\
                 plugins:\n  - redirects:\n      redirect_maps:\n{}",
                lines(|old, new| format!("        {old}: {new}"))
            ),
            Self::DocusaurusPlugin => format!(
                "// Add this to the options of @docusaurus/plugin-client-redirects in {name}:\nredirects: [\n{}],\n",
                lines(|old, new| format!("  {{ from: {old}, to: {new} }},"))
            ),
            Self::AstroConfig => {
                format!("// Add this to {name}:\nredirects: {{\n{}}},\n", lines(|old, new| format!("  {old}: {new},")))
            }
            Self::SphinxExtension => format!(
                "# Add \"sphinx_reredirects\" to `extensions` in {name}, and this:\nredirects = {{\n{}}}\n",
                lines(|old, new| format!("    {old}: {new},"))
            ),
            _ => return None,
        })
    }
}

fn config_of(project: &Project) -> Option<PathBuf> {
    let mut all = GeneratorKind::all_at(&project.layout().root).into_iter();
    all.find(|(kind, _)| kind.name == project.kind.name).map(|(_, config)| config)
}
