//! Sphinx, with reStructuredText and MyST. `conf.py` is a program, so only its plain assignments are read.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from `conf.py` | plain assignments to `extensions`, `source_suffix`, `exclude_patterns`, `html_static_path`, `html_extra_path`, `html_baseurl` and `myst_heading_anchors`. The file is never run. |
//! | addresses | `a.html`, or `a/` if `.readthedocs.yaml` names the `dirhtml` builder |
//! | links | `:doc:`, `:ref:`, `:download:`, `toctree`, images, includes, and MyST's links to files, headings and labels; `autosectionlabel` |
//! | unverified | a missing label with `autodoc` or `intersphinx`; ids on a page with a directive such as `automodule`; every missing target if there is an unknown extension, or `conf.py` writes files |

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::regex;
use rustc_hash::FxHashMap;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page, Syntax};
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::includes::{self, IncludeDirective, IncludedPart, UNREAD_INCLUDE};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::page_ids::PageIds;
use super::paths;
use super::site_index::{ProjectLayout, SiteIndex, spell_file};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    non_source_folders: &["_build", "_templates"],
    build: &["sphinx-build", "-M", "html", ".", "_build"],
    open: Some(|files, root, config| Box::new(Sphinx::open(files, root, config))),
    ..GeneratorKind::named("Sphinx", &["conf.py"], &["_build", "build"])
};

/// The extensions that add no document and no label.
const PLAIN_EXTENSIONS: &str = "myst_parser autosectionlabel coverage doctest duration extlinks githubpages graphviz \
    ifconfig imgconverter imgmath linkcode mathjax napoleon todo viewcode sphinx_copybutton sphinx_design sphinx_tabs.tabs \
    sphinx_inline_tabs sphinx_issues sphinx_rtd_theme sphinx_sitemap sphinxext.opengraph sphinxcontrib.mermaid \
    sphinxcontrib.log_cabinet sphinxcontrib.spelling notfound.extension pallets_sphinx_themes sphinx_autodoc_typehints";
/// The extensions that add labels, from docstrings or other sites, and no document.
const LABEL_EXTENSIONS: [&str; 3] = ["autodoc", "intersphinx", "sphinx_click"];
/// The directives that give a page no id of their own.
const PLAIN_DIRECTIVES: &str = "toctree include literalinclude image figure code code-block sourcecode highlight note \
    warning tip hint important caution danger attention error admonition seealso versionadded versionchanged deprecated \
    currentmodule rubric list-table table csv-table only";

const HEADINGS: [&str; 6] = ["h1", "h2", "h3", "h4", "h5", "h6"];

/// What other documents can refer to in one.
#[derive(Default)]
struct DocumentTargets {
    /// Each label, with its id.
    labels: Vec<(String, String)>,
    /// The slug that MyST knows each heading by, with its id.
    slugs: Vec<(String, String)>,
}

struct Sphinx {
    layout: ProjectLayout,
    /// The text of `conf.py`, without its comments.
    conf: String,
    extensions: Vec<String>,
    suffixes: Vec<String>,
    exclusions: GlobSet,
    /// Whether the project is built with `dirhtml`.
    has_folders: bool,
    labels: OnceLock<FxHashMap<String, (PathBuf, String)>>,
    targets: std::sync::Mutex<FxHashMap<PathBuf, Arc<DocumentTargets>>>,
}

impl Sphinx {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let text = files.text(file).unwrap_or_default();
        let conf = regex!(r#"("[^"\n]*"|'[^'\n]*')|#[^\n]*"#).replace_all(&text, "$1").into_owned();
        let extensions: Vec<String> =
            strings(&conf, "extensions").iter().map(|name| name.trim_start_matches("sphinx.ext.").into()).collect();
        let mut suffixes: Vec<String> =
            strings(&conf, "source_suffix").into_iter().filter(|one| one.starts_with('.')).collect();
        if suffixes.is_empty() {
            suffixes.push(".rst".into());
        }
        for (extension, suffix) in
            [("myst", ".md"), ("recommonmark", ".md"), ("m2r", ".md"), ("myst_nb", ".ipynb"), ("nbsphinx", ".ipynb")]
        {
            if extensions.iter().any(|name| name.starts_with(extension)) {
                suffixes.push(suffix.into());
            }
        }
        let mut exclusions = GlobSetBuilder::new();
        for pattern in strings(&conf, "exclude_patterns").iter().chain(&strings(&conf, "templates_path")) {
            if let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() {
                exclusions.add(glob);
            }
        }
        let recipes = root
            .ancestors()
            .take(3)
            .flat_map(|folder| [".readthedocs.yaml", ".readthedocs.yml"].map(|name| folder.join(name)));
        let has_folders = recipes.filter_map(|file| files.text(&file)).any(|recipe| recipe.contains("dirhtml"));
        let builder = if has_folders { "dirhtml" } else { "html" };
        let outputs = ["_build", "build", "../build"].map(|folder| paths::joined(root, folder).join(builder));
        let layout = ProjectLayout {
            sources: vec![root.into()],
            static_folders: strings(&conf, "html_extra_path")
                .iter()
                .map(|folder| paths::joined(root, folder))
                .collect(),
            output: Some(outputs.iter().find(|folder| files.is_folder(folder)).unwrap_or(&outputs[0]).clone()),
            // That address is mostly of one released version, whose pages are not those of the sources.
            site_url: None,
            ..ProjectLayout::at(root).served_at(strings(&conf, "html_baseurl").first().map_or("", String::as_str))
        };
        let (exclusions, labels, targets) =
            (exclusions.build().unwrap_or_default(), OnceLock::new(), Default::default());
        Self { layout, conf, extensions, suffixes, exclusions, has_folders, labels, targets }
    }

    fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension == name)
    }

    /// Returns the name of the document that a file would be.
    fn document_name<'f>(&self, file: &'f Path) -> Option<&'f str> {
        let path = paths::below(file, &self.layout.root)?;
        self.suffixes.iter().find_map(|suffix| path.strip_suffix(suffix))
    }

    fn address(&self, name: &str) -> String {
        match name.strip_suffix("index").filter(|folder| folder.is_empty() || folder.ends_with('/')) {
            _ if !self.has_folders => format!("/{name}.html"),
            Some(folder) => format!("/{folder}"),
            None => format!("/{name}/"),
        }
    }

    /// Gives the reason why the build may have documents and files that the checkout lacks.
    fn maker_of_documents(&self) -> Option<String> {
        let is_known =
            |name: &str| LABEL_EXTENSIONS.contains(&name) || PLAIN_EXTENSIONS.split(' ').any(|plain| plain == name);
        let unknown = self.extensions.iter().find(|name| !is_known(name));
        let runs_code = regex!(r"\.connect\(|subprocess|shutil|\.write|import \*|exec\(").is_match(&self.conf);
        unknown
            .map(|name| format!("the extension {name} may supply it"))
            .or(runs_code.then(|| "conf.py may supply it".into()))
    }

    fn missing_name(&self) -> Resolution {
        let extension = LABEL_EXTENSIONS.iter().find(|name| self.has_extension(name));
        let reason = extension.map(|name| format!("the extension {name} may supply it"));
        reason.map_or(Resolution::Dead(MissingTarget::default()), Resolution::Unverified)
    }

    /// Finds the document that a path names, with or without its suffix.
    fn document(&self, site: &SiteIndex, path: &Path) -> Option<PathBuf> {
        let with_suffix = self.suffixes.iter().map(|suffix| PathBuf::from(format!("{}{suffix}", path.display())));
        with_suffix.chain([path.into()]).find(|file| self.document_name(file).is_some() && site.is_published(file))
    }

    fn resolve_document(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = paths::linked_file(&self.layout.root, from, &link.path());
        let name = self.document_name(&path).or(paths::below(&path, &self.layout.root)).unwrap_or_default();
        match self.document(site, &path) {
            Some(file) => Resolution::to_file(file, link),
            None if matches!(name, "genindex" | "modindex" | "search") => self.resolve_label(site, name),
            None => {
                let suffix = from.extension().filter(|_| self.document_name(&path).is_none());
                let file = suffix.map_or(path.clone(), |suffix| path.with_added_extension(suffix));
                Resolution::Dead(MissingTarget {
                    file: Some(file),
                    address: Some(self.address(name)),
                    correction: None,
                })
            }
        }
    }

    fn resolve_label(&self, site: &SiteIndex, name: &str) -> Resolution {
        let labels = self.labels.get_or_init(|| {
            let mut labels = FxHashMap::default();
            for (file, _) in site.entries().filter(|(file, _)| self.document_name(file).is_some()) {
                for (name, id) in &self.targets(site, file).labels {
                    labels.insert(name.clone(), (file.to_path_buf(), id.clone()));
                }
            }
            labels
        });
        match labels.get(&label_name(name)) {
            Some((file, id)) => {
                Resolution::File { file: file.clone(), fragment: Some(id.clone()).filter(|id| !id.is_empty()) }
            }
            None if matches!(name, "genindex" | "search") => Resolution::Generated { address: self.address(name) },
            None if name.ends_with("modindex") => Resolution::Generated { address: self.address("py-modindex") },
            None => self.missing_name(),
        }
    }

    /// Resolves a Markdown link as MyST does: to a document, a file to download, or any name that Sphinx knows.
    fn resolve_myst(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let link = WrittenLink { text: without_scheme(link.text), ..*link };
        let (path, fragment) = (link.path(), link.fragment());
        let named = paths::linked_file(&self.layout.root, from, &path);
        let document = if path.is_empty() { Some(from.into()) } else { self.document(site, &named) };
        match (document, fragment) {
            (Some(file), None) => Resolution::File { file, fragment: None },
            (Some(file), Some(fragment)) => {
                let targets = self.targets(site, &file);
                match targets.slugs.iter().find(|(slug, _)| *slug == fragment) {
                    Some((_, id)) => Resolution::File { file, fragment: Some(id.clone()).filter(|id| !id.is_empty()) },
                    None if !path.is_empty() => Resolution::File { file, fragment: Some(fragment) },
                    None => match self.resolve_label(site, &fragment) {
                        Resolution::Dead(_) => Resolution::File { file, fragment: Some(fragment) },
                        resolution => resolution,
                    },
                }
            }
            (None, _) if site.files.is_file(&named) => Resolution::File { file: named, fragment: None },
            (None, _) if self.document_name(&named).is_some() => self.resolve_document(site, from, &link),
            (None, _) => match self.resolve_label(site, &path) {
                Resolution::Unverified(_)
                    if path.contains('/') || regex!(r"\.(png|jpe?g|gif|svg|webp|pdf|zip)$").is_match(&path) =>
                {
                    Resolution::missing_file(named)
                }
                Resolution::Dead(_) => Resolution::missing_file(named),
                resolution => resolution,
            },
        }
    }

    fn targets(&self, site: &SiteIndex, file: &Path) -> Arc<DocumentTargets> {
        if let Some(known) = sitemend_base::locked(&self.targets).get(file) {
            return Arc::clone(known);
        }
        let read = || {
            let text = self.expand(site, file).or_else(|| Some(site.files.text(file)?.to_string()))?;
            let syntax = if file.extension()? == "md" { Syntax::Markdown } else { Syntax::Rst };
            let page = Page::stored_in(Url::parse("https://site.invalid/").ok()?, text, syntax, self.dialect()).ok()?;
            Some(self.targets_in(file, &page))
        };
        let targets = Arc::new(read().unwrap_or_default());
        sitemend_base::locked(&self.targets).insert(file.into(), Arc::clone(&targets));
        targets
    }

    fn targets_in(&self, file: &Path, page: &Page) -> DocumentTargets {
        let labels = page.labels().map(|label| (label_name(label.name), section_id(label.name)));
        let mut targets = DocumentTargets { labels: labels.collect(), slugs: Vec::new() };
        let has_prefix = regex!(r"(?m)^autosectionlabel_prefix_document\s*=\s*True").is_match(&self.conf);
        let prefix = self.document_name(file).filter(|_| has_prefix).map(|name| format!("{name}:")).unwrap_or_default();
        let mut repeats = FxHashMap::<String, usize>::default();
        let depth = regex!(r"myst_heading_anchors\s*=\s*(\d)?").captures(&self.conf);
        let depth = depth.map_or("0", |found| found.get(1).map_or("6", |digit| digit.as_str()));
        let depth = if page.source.contains("heading_anchors") { "6" } else { depth };
        for heading in page.elements_named(&HEADINGS) {
            let title = heading.text();
            if self.has_extension("autosectionlabel") {
                targets.labels.push((label_name(&format!("{prefix}{title}")), section_id(&title)));
            }
            if page.syntax == Syntax::Rst || &heading.name()[1..] > depth {
                continue;
            }
            let slug = regex!(r"[^\p{L}\p{N}_ -]").replace_all(&title.to_lowercase(), "").replace(' ', "-");
            let count = repeats.entry(slug.clone()).or_default();
            // A repeated title gets a numbered id, which depends on all else that the page numbers.
            targets.slugs.push(if *count == 0 {
                (slug, section_id(&title))
            } else {
                (format!("{slug}-{count}"), String::new())
            });
            *count += 1;
        }
        targets
    }

    fn find_includes(&self, page: &Path, text: &str) -> Vec<IncludeDirective> {
        let directive = regex!(
            r"(?m)^[ \t]*(?:\.\. include::|(?:`{3,}|:{3,})\{include\})[ \t]+([^<\s][^\r\n]*)((?:\r?\n[ \t]*:[\w-]+:[^\r\n]*)*)(?:\s*\n[ \t]*(?:`{3,}|:{3,})[ \t\r]*$)?"
        );
        let include = |found: regex::Captures| {
            if found[2].contains(":literal:") || found[2].contains(":code:") {
                return None;
            }
            let file = Some(paths::linked_file(&self.layout.root, page, found[1].trim()));
            Some(IncludeDirective { span: found.get(0)?.range(), file, part: IncludedPart::Whole })
        };
        directive.captures_iter(text).filter_map(include).collect()
    }
}

impl Generator for Sphinx {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn reads(&self, file: &Path) -> bool {
        let is_excluded = |path: &str| Path::new(path).ancestors().any(|part| self.exclusions.is_match(part));
        let is_markdown = file.extension().is_some_and(|extension| extension == "md");
        paths::below(file, &self.layout.root)
            .is_some_and(|path| !is_markdown || self.document_name(file).is_some() && !is_excluded(path))
    }

    fn dialect(&self) -> Dialect {
        let has_outside_definitions = self.conf.contains("rst_epilog") || self.conf.contains("rst_prolog");
        Dialect { flavor: MarkdownFlavor::Myst, has_outside_definitions }
    }

    fn publish(&self, site: &mut SiteIndex) {
        let root = &self.layout.root;
        let is_left_out = |path: &Path| {
            let path = paths::below(path, root).unwrap_or_default();
            path == "_build" || paths::split_name(path).1.starts_with('.') || self.exclusions.is_match(path)
        };
        for file in site.files.files_below_except(root, &is_left_out) {
            if let Some(name) = self.document_name(&file) {
                site.add_file(&file, self.address(name));
            }
        }
        for folder in strings(&self.conf, "html_static_path").iter().map(|folder| paths::joined(root, folder)) {
            for file in site.files.files_below(&folder) {
                site.add_file(&file, format!("/_static/{}", paths::below(&file, &folder).unwrap_or_default()));
            }
        }
        site.add_static_folders();
        for address in [self.address("genindex"), self.address("search"), "/objects.inv".into()] {
            site.add_generated(&address);
        }
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let file = || paths::linked_file(&self.layout.root, from, &link.path());
        match link.notation {
            Notation::Label => self.resolve_label(site, link.text),

            Notation::Document | Notation::ToctreeEntry => self.resolve_document(site, from, link),
            Notation::Include if link.text.starts_with('<') => Resolution::Outside,
            Notation::File if link.text.ends_with(".*") => Resolution::Unverified("the builder picks the file".into()),
            Notation::File | Notation::Include | Notation::CodeInclude => site.resolve_on_disk(file()),
            _ if link.is_markdown && !regex!(r"myst_all_links_external\s*=\s*True").is_match(&self.conf) => {
                self.resolve_myst(site, from, link)
            }
            _ => match site.resolve_as_written(from, link) {
                Resolution::Dead(_) if link.text.starts_with('/') => {
                    Resolution::Unverified("conf.py does not say where a link that starts with / begins".into())
                }
                resolution => resolution,
            },
        }
    }

    fn resolves_scheme(&self, link: &WrittenLink) -> bool {
        without_scheme(link.text) != link.text
    }

    fn may_supply(&self, _site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        let built =
            regex!(r"^/(?:_static/|_images/|_downloads/|_sources/|_modules/|\w+-modindex|genindex-|searchindex|404\b)");
        let is_built = missing.address.as_deref().is_some_and(|address| built.is_match(address));
        self.maker_of_documents().or(is_built.then(|| "the theme or the build may supply it".into()))
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        if old.notation == Notation::Address && !old.is_markdown {
            return site.spell_for_browser(from, old, site.address_of(file)?);
        }
        let bare = WrittenLink { text: without_scheme(old.text), ..*old };
        let path = spell_file(&self.layout.root, from, &bare, file)?;
        let suffix_of = |path: &str| self.suffixes.iter().find(|suffix| path.ends_with(*suffix));
        let names_document = old.is_markdown || matches!(old.notation, Notation::Document | Notation::ToctreeEntry);
        let dropped =
            suffix_of(&path).filter(|_| names_document && !bare.path().is_empty() && suffix_of(&bare.path()).is_none());
        Some(format!(
            "{}{}",
            &old.text[..old.text.len() - bare.text.len()],
            &path[..path.len() - dropped.map_or(0, String::len)]
        ))
    }

    fn spell_fragment(&self, site: &SiteIndex, old: &WrittenLink, file: &Path, id: &str) -> String {
        let targets = self.targets(site, file);
        let slug = targets.slugs.iter().find(|(_, own)| old.is_markdown && own == id);
        slug.map_or(id, |(slug, _)| slug).into()
    }

    fn ids(&self, _site: &SiteIndex, _file: &Path, page: &Page) -> PageIds {
        let mut ids = PageIds::written_in(page);
        ids.ids.extend(page.elements_named(&HEADINGS).map(|heading| section_id(&heading.text())));
        ids.ids.extend(page.labels().map(|label| section_id(label.name)));
        ids.ids.remove("");
        let directives =
            regex!(r"(?m)^[ \t]*(?:\.\. ([\w:-]+)::|(?:`{3,}|:{3,}) ?\{([\w:-]+)\})").captures_iter(&page.source);
        let mut names = directives.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
        if let Some(name) = names.find(|name| !PLAIN_DIRECTIVES.split(' ').any(|plain| plain == *name)) {
            ids.add_doubt(format!("the directive {name} may add to the page"));
        }
        if page.source.contains(UNREAD_INCLUDE) || regex!(r"\{[^{}\n]*#[\w-]+[^{}\n]*\}|_`").is_match(&page.source) {
            ids.add_doubt("an include, an attribute or an inline target may add to the page");
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        regex!(r"^(?:id\d+$|index-\d+$|equation-|footnote-|search(?:label|box)$)").is_match(id)
    }

    fn includes(&self, site: &SiteIndex, page: &Path, file: &Path) -> Vec<PathBuf> {
        includes::files(&site.files, file, &|_, text| self.find_includes(page, text))
    }

    fn expand(&self, site: &SiteIndex, file: &Path) -> Option<String> {
        includes::expand(&site.files, file, &|_, text| self.find_includes(file, text))
    }
}

/// Lists the string literals in all that `conf.py` assigns or adds to a name.
fn strings(conf: &str, name: &str) -> Vec<String> {
    let statement = regex!(
        r"(?m)^[ \t]*(\w+)(?:\s*:[^=\n]+)?(?:\s*\+?=|\.append|\.extend)\s*(\[[^\]]*\]|\([^)]*\)|\{[^}]*\}|[^\n]*)"
    );
    let values = statement.captures_iter(conf).map(|found| found.extract::<2>().1).filter(|[key, _]| *key == name);
    let literals = values.flat_map(|[_, value]| regex!(r#""[^"\n]*"|'[^'\n]*'"#).find_iter(value));
    literals.map(|literal| literal.as_str()[1..literal.len() - 1].into()).collect()
}

fn without_scheme(text: &str) -> &str {
    text.strip_prefix("project:").or(text.strip_prefix("path:")).unwrap_or(text)
}

fn label_name(text: &str) -> String {
    sitemend_page::text::collapse(text).to_lowercase()
}

/// Makes an id as docutils does. It is empty where docutils would number the section instead.
fn section_id(text: &str) -> String {
    let mut plain = text.to_lowercase();
    for (letter, ascii) in
        [('ß', "sz"), ('æ', "ae"), ('œ', "oe"), ('ø', "o"), ('đ', "d"), ('ħ', "h"), ('ı', "i"), ('ł', "l")]
    {
        plain = plain.replace(letter, ascii);
    }
    let ascii = String::from_iter(plain.nfkd().filter(char::is_ascii));
    let id = regex!("[^a-z0-9]+").replace_all(&ascii, "-");
    id.trim_start_matches(|c: char| c == '-' || c.is_ascii_digit()).trim_end_matches('-').into()
}
