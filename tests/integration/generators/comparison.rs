//! Compares the addresses, ids and link targets that are predicted from a project's sources with a real build.
//!
//! A link in a source is matched to the built page's by its text, so give each link of a page its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use percent_encoding::percent_decode_str;
use sitemend_page::{Element, Link, Notation, Page, Syntax};
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::{
    FileTree, FragmentVerdict, NewTarget, Project, Projects, Resolution, WrittenLink, paths,
};
use url::Url;

use crate::support::in_repository;

#[derive(Debug, Default)]
pub(super) struct BuildComparison {
    pub differences: BTreeSet<String>,
    /// The texts of the links that got no verdict, each with the reason.
    unverified: BTreeMap<String, String>,
    /// How many things of each kind were compared.
    counts: BTreeMap<&'static str, usize>,
}

/// A project beside its build.
struct BuiltProject<'p> {
    project: &'p Project,
    files: &'p FileTree,
    output: &'p Path,
    front_page: Url,
}

impl BuildComparison {
    /// Builds a copy of `tests/generators/FIXTURE`. Predictions are made from the original, which has no build in it.
    pub(super) fn of_fixture(generator: &str, fixture: &str) -> Self {
        let (original, scratch) = (in_repository(&format!("tests/generators/{fixture}")), tempfile::tempdir().unwrap());
        let (copy, output) = (scratch.path().join("project"), scratch.path().join("built"));
        assert!(Command::new("cp").arg("-R").args([&original, &copy]).status().unwrap().success());
        let build =
            Command::new(in_repository("tests/generators/build")).arg(generator).args([&copy, &output]).output();
        let build = build.unwrap();
        let log = String::from_utf8_lossy(&build.stdout) + String::from_utf8_lossy(&build.stderr);
        assert!(build.status.success(), "{generator} failed:\n{log}");
        Self::of(&original, &output)
    }

    pub(super) fn of(root: &Path, output: &Path) -> Self {
        let projects = Projects::default();
        let project = projects.around(root).expect("no generator is recognised");
        let front_page = Url::parse("https://built.invalid").unwrap().join(&project.layout().base_path).unwrap();
        let front_page = project.layout().site_url.clone().unwrap_or(front_page);
        let built = BuiltProject { project: &project, files: projects.files(), output, front_page };
        let mut comparison = Self::default();
        comparison.compare_built_pages(&built);
        for (file, address) in project.site().entries().filter(|(file, _)| project.site().is_published(file)) {
            comparison.count("addresses");
            if built.file_at(address).is_none() {
                comparison.differ(file, format!("nothing was built at {address}"));
            } else if let (Some(source), Some(page)) = (built.source(file), built.page_at(address)) {
                comparison.compare_ids(&built, file, &page);
                comparison.compare_links(&built, file, &source, &page);
                for included in project.includes(file).iter().filter_map(|included| built.source(included)) {
                    comparison.compare_links(&built, file, &included, &page);
                }
            }
        }
        comparison
    }

    /// Requires that nothing differs, and that only the links with these texts are unverified.
    pub(super) fn assert_agrees(&self, unverified: &[&str]) {
        assert!(self.differences.is_empty(), "{self:#?}");
        assert_eq!(
            BTreeSet::from_iter(self.unverified.keys().map(String::as_str)),
            BTreeSet::from_iter(unverified.iter().copied()),
            "{self:#?}"
        );
        for kind in ["addresses", "ids", "living links", "dead links"] {
            assert!(self.counts.contains_key(kind), "no {kind} were compared: {self:#?}");
        }
    }

    fn count(&mut self, kind: &'static str) {
        *self.counts.entry(kind).or_default() += 1;
    }

    fn differ(&mut self, file: &Path, how: String) {
        self.differences.insert(format!("{}: {how}", file.display()));
    }

    /// A link to a page that was built must never be called dead.
    fn compare_built_pages(&mut self, built: &BuiltProject) {
        for file in built.files.files_below(built.output) {
            let path = paths::below(&file, built.output).unwrap();
            if path.ends_with(".html") && built.project.is_dead_address(&format!("/{path}")) {
                self.differ(&file, "it was built, and is thought to be missing".into());
            }
        }
    }

    fn compare_ids(&mut self, built: &BuiltProject, file: &Path, page: &Page) {
        let made: BTreeSet<&str> = page.anchors().collect();
        let predicted = built.project.ids(file);
        self.count(if predicted.doubt.is_some() { "pages with uncertain ids" } else { "pages with certain ids" });
        for id in &predicted.ids {
            self.count("ids");
            if !made.contains(id.as_str()) {
                self.differ(file, format!("the id {id:?} was not made"));
            }
        }
        let content = ["article", "main"].iter().find_map(|name| page.elements_named(&[name]).next());
        let headings = page.elements_named(&["h1", "h2", "h3", "h4", "h5", "h6", "section", "dt"]);
        let headings = headings.filter(|heading| content.is_none_or(|content| content.contains(*heading)));
        for id in headings.filter_map(|heading| heading.attribute("id")) {
            if built.project.check_fragment(file, id) == FragmentVerdict::Missing {
                self.differ(file, format!("the id {id:?} was made, and is thought to be missing"));
            }
        }
    }

    fn compare_links(&mut self, built: &BuiltProject, file: &Path, source: &Page, page: &Page) {
        for link in source.all_links() {
            let (written, text) = (WrittenLink::of(source, link), text_of(source.element(link.element)));
            let same_text = page.links.iter().filter(|made| text_of(page.element(made.element)) == text);
            let made: Vec<Url> = same_text.map(|made| page.address(made)).collect();
            let resolution = built.project.resolve(file, &written);
            let verdict = match &resolution {
                Resolution::Outside => continue,
                Resolution::Unverified(reason) => FragmentVerdict::Unverified(reason.clone()),
                Resolution::Dead(_) => FragmentVerdict::Missing,
                Resolution::File { file, fragment: Some(fragment) } => built.project.check_fragment(file, fragment),
                _ => FragmentVerdict::Present,
            };
            let agrees = match verdict {
                FragmentVerdict::Unverified(reason) => {
                    self.count("unverified links");
                    self.unverified.insert(if text.is_empty() { written.text.into() } else { text }, reason);
                    continue;
                }
                _ if text.is_empty() || made.is_empty() && is_named_by_build(link, &text, written.text) => {
                    self.count("links without a text to match");
                    continue;
                }
                FragmentVerdict::Missing => {
                    self.count("dead links");
                    // A generator may point a link that it cannot resolve at the page itself.
                    let is_alive = |url: &Url| *url != page.url && built.is_alive(url);
                    made.is_empty() || !made.iter().all(is_alive)
                }
                FragmentVerdict::Present => {
                    self.count("living links");
                    self.check_spelling(built.project, file, &written, &resolution);
                    made.iter().any(|url| built.leads_to(url, &resolution))
                }
            };
            if !agrees {
                let made = Vec::from_iter(made.iter().map(Url::as_str));
                self.differ(
                    file,
                    format!("[{text}]({}) is thought to be {resolution:?}, and is {made:?}", written.text),
                );
            }
        }
    }

    /// A living link must be possible to spell again, in its own style.
    fn check_spelling(&mut self, project: &Project, from: &Path, old: &WrittenLink, resolution: &Resolution) {
        let Resolution::File { file, fragment } = resolution else { return };
        let is_a_name = old.notation == Notation::Label || old.path().is_empty();
        if !is_a_name && project.spell(from, old, NewTarget::File(file), fragment.as_deref()).is_none() {
            self.differ(from, format!("{} cannot be spelt again", old.text));
        }
    }
}

/// Whether the link shows its target's title or content, and not a text of its own.
fn is_named_by_build(link: &Link, text: &str, written: &str) -> bool {
    let is_include = matches!(link.notation, Notation::Include | Notation::CodeInclude | Notation::Snippet);
    is_include || link.notation != Notation::Address && text.contains(written)
}

/// Returns the letters and digits of a link's text, as generators change its punctuation.
fn text_of(element: Element) -> String {
    let text = element.attribute("alt").map_or_else(|| element.text(), String::from).replace('’', "'");
    text.split(|c: char| !c.is_alphanumeric() && c != '\'')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

impl BuiltProject<'_> {
    fn file_at(&self, address: &str) -> Option<PathBuf> {
        let path = paths::joined(self.output, address.trim_start_matches('/'));
        let with_ending = PathBuf::from(format!("{}.html", path.display()));
        let places =
            [path.join("index.html"), path].into_iter().chain((!address.ends_with('/')).then_some(with_ending));
        places.into_iter().find(|file| self.files.is_file(file))
    }

    fn file_of(&self, url: &Url) -> Option<PathBuf> {
        self.file_at(&Project::address_in(url, &self.front_page).filter(|_| url.host() == self.front_page.host())?)
    }

    fn source(&self, file: &Path) -> Option<Page> {
        SourceFormat::of(file)?;
        self.project.parse(file, self.files.text(file)?.to_string())
    }

    fn page_at(&self, address: &str) -> Option<Page> {
        let file = self.file_at(address).filter(|file| file.extension().is_some_and(|ending| ending == "html"))?;
        let url = self.front_page.join(&format!(".{}", paths::escaped(address))).ok()?;
        Page::parse(url, self.files.text(&file)?.to_string(), Syntax::Html).ok()
    }

    fn is_alive(&self, url: &Url) -> bool {
        let Some(fragment) = fragment_of(url) else { return self.file_of(url).is_some() };
        let page = Project::address_in(url, &self.front_page).and_then(|address| self.page_at(&address));
        page.is_some_and(|page| page.anchors().any(|id| id == fragment) || fragment == "top")
    }

    fn leads_to(&self, url: &Url, resolution: &Resolution) -> bool {
        let made = self.file_of(url);
        let Resolution::File { file, fragment } = resolution else {
            return made.is_some() || matches!(resolution, Resolution::Redirect { .. });
        };
        let is_same_file = made.is_some() && made == self.project.address_of(file).and_then(|one| self.file_at(one));
        // mdBook publishes its first chapter as the front page too.
        let is_same_file = is_same_file
            || made == Some(self.output.join("index.html")) && self.project.source_of("/").as_ref() == Some(file);
        // A build may copy an image or a download to an address of its own choice.
        let is_copy = || made.is_some_and(|made| std::fs::read(made).ok() == std::fs::read(file).ok());
        // A page may stand in for its translation, at a second address and under the same title.
        let title = |address: &str| Some(self.page_at(address)?.elements_named(&["h1"]).next()?.text());
        let stands_in = Project::address_in(url, &self.front_page).is_some_and(|address| {
            let own = self
                .project
                .address_of(file)
                .filter(|own| address.trim_end_matches('/').ends_with(own.trim_end_matches('/')));
            self.project.source_of(&address).as_ref() == Some(file)
                && own.and_then(title).is_some_and(|own| Some(own) == title(&address))
        });
        (is_same_file || stands_in || is_copy())
            && self.is_alive(url)
            && fragment.as_ref().is_none_or(|id| id.starts_with(":~:") || fragment_of(url).as_ref() == Some(id))
    }
}

fn fragment_of(url: &Url) -> Option<String> {
    url.fragment()
        .filter(|id| !id.is_empty() && !id.starts_with(":~:"))
        .map(|id| percent_decode_str(id).decode_utf8_lossy().into())
}
