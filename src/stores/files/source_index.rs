//! Finds which file of a folder is the source of which address.
//!
//! Letter case, percent escapes, a trailing slash, `.html` and `index.html` make no difference. If `url` has a path,
//! such as `/docs/`, addresses are tried with and without it.
//!
//! **First, the address that a file spells out.**
//!
//! | file or front matter (YAML, TOML or JSON) | address |
//! | --- | --- |
//! | `a/b.md`, `a/b.html`, `a/b/index.md`, `a/b/_index.md` | `/a/b/` |
//! | `a/b.fr.md` | `/fr/a/b/` |
//! | `01-a/02-b.md` | `/a/b/` |
//! | `a/_posts/2020-01-02-b.md` | `/a/2020/01/02/b.html` |
//! | `slug: c` in `a/b.md` | `/a/c/` |
//! | `url: /c/`, `permalink: /c/`, `slug: /c` | `/c/` |
//!
//! **Then, a guess**, for permalink patterns, collections and `README.md`. The address must end in the file's name,
//! `slug`, `id` or title, and the page must show over two thirds of the file's words, mostly in order. Of several such
//! files, the one whose path agrees most with the address is taken. A tag's, category's or author's page is never
//! guessed.
//!
//! If two files fit equally, or an HTML file and another source both fit, the bug is held and names them. Where `root`
//! is the top of a project, sitemend recognises the generator by its config file:
//!
//! | generator | addresses start in | left out |
//! | --- | --- | --- |
//! | Hugo | `content`, `static` | `public`, `resources`, `themes`, `layouts`, `archetypes` |
//! | Jekyll | the top, `_pages` | `_site`, `_layouts`, `_includes`, `vendor` |
//! | Eleventy | the top, `src`, `content` | `_site`, `dist`, `_includes` |
//! | Astro | `src/pages`, `src/content/docs`, `src/content`, `public` | `dist` |
//! | Docusaurus | the top, `src/pages`, `static` | `build` |
//! | MkDocs | `docs` | `site`, `overrides`, `venv` |
//!
//! Hidden names, `node_modules` and a generator's output are always left out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use sitemend_base::document::DocumentId;
use sitemend_evidence::moves::SourceAddress;
use sitemend_page::front_matter::FrontMatter;
use url::Url;

use super::generators::build_output::{MAX_FILES, walk_sources};
use super::generators::routes::{NormalizedPath, SourceRoutes};
use super::generators::{GeneratorKind, holds_no_source};
use super::source_file::{SourceFile, SourceFormat, read_start};
use crate::page_match::PageMatcher;
use crate::{AddressClaim, StoreError, StoreResult};

/// For so long after a walk, a page's source or an address's owner is found without another. A heal asks for thousands in a row.
pub(super) const WALK_HOLDS: Duration = Duration::from_secs(5);

pub(super) struct SourceIndex {
    pub root: PathBuf,
    pub site: Url,
    /// The files, by their path below the root. A new walk of the folder reads only the files that have changed.
    entries: Mutex<BTreeMap<String, IndexedFile>>,
    last_walk: Mutex<Option<Instant>>,
    /// See [`paths_by_name`]. It is made once for each walk.
    paths_by_name: Mutex<Option<HashMap<String, Vec<String>>>>,
}

struct IndexedFile {
    /// The size and modification time that the file had when it was read.
    stamp: (u64, Option<SystemTime>),
    is_draft: bool,
    /// The addresses of the page that it makes. A file that is served as it is has none.
    routes: Option<SourceRoutes>,
    /// Its address if it is served as it is.
    verbatim: NormalizedPath,
}

impl SourceIndex {
    pub(super) fn new(root: PathBuf, site: Url) -> Self {
        Self { root, site, entries: Mutex::default(), last_walk: Mutex::default(), paths_by_name: Mutex::default() }
    }

    pub(super) fn addresses(&self) -> StoreResult<Vec<(PathBuf, Url)>> {
        self.with_entries(|entries| {
            pages(entries)
                .filter_map(|(path, _, routes)| Some((self.root.join(path), self.address_of(routes)?)))
                .collect()
        })
    }

    /// Lists the sources of the published pages.
    pub(super) fn sources(&self) -> StoreResult<Vec<SourceAddress>> {
        self.with_entries(|entries| {
            let published = pages(entries).filter(|(_, entry, _)| !entry.is_draft);
            published
                .map(|(path, _, routes)| SourceAddress { path: path.clone(), address: routes.address.clone() })
                .collect()
        })
    }

    pub(super) fn locate(&self, shown: &PageMatcher) -> StoreResult<DocumentId> {
        let wanted = self.routes_of(&shown.url);
        let search = |entries: &BTreeMap<String, IndexedFile>| {
            let published = pages(entries).filter(|(_, entry, _)| !entry.is_draft);
            let guesses =
                published.filter_map(|(path, _, routes)| Some((routes.pattern_fit(&wanted[0])?, path.clone())));
            (sources_at(entries, &wanted), guesses.collect::<Vec<_>>())
        };
        let (exact, guesses) = match self.lately_seen_source(&wanted) {
            Some(path) => (Some(vec![path]), Vec::new()),
            None => self.with_entries(search)?,
        };
        let mut found = exact
            .unwrap_or_else(|| if wanted[0].is_listing() { Vec::new() } else { self.best_guesses(&guesses, shown) });
        let mut files = HashSet::new();
        found.retain(|path| files.insert(self.root.join(path).canonicalize().unwrap_or_else(|_| path.into())));
        match found.as_slice() {
            [path] => {
                SourceFile::load(&self.root.join(path))?.ensure_editable()?;
                Ok(DocumentId::Single(path.clone()))
            }
            [] => Err(StoreError::refused(format!("no published source file has the address {}", shown.url.path()))
                .help("If it is a listing or comes from a template, repair what it is made from.")),
            several => {
                let cause = format!("the page could come from any of {}", several[..several.len().min(5)].join(", "));
                Err(StoreError::refused(cause).help("Repair it by hand, or remove the file that is not in use."))
            }
        }
    }

    /// Returns the one file that a recent walk found at the address, if that file has not changed since.
    fn lately_seen_source(&self, wanted: &[NormalizedPath]) -> Option<String> {
        sitemend_base::locked(&self.last_walk).filter(|ended| ended.elapsed() < WALK_HOLDS)?;
        let entries = sitemend_base::locked(&self.entries);
        let [path] = <[String; 1]>::try_from(sources_at(&entries, wanted)?).ok()?;
        let about = self.root.join(&path).metadata().ok()?;
        (entries[&path].stamp == (about.len(), about.modified().ok())).then_some(path)
    }

    /// Picks the files whose words the page shows and whose paths fit best. Each guess is a fit and a path.
    fn best_guesses(&self, guesses: &[(usize, String)], shown: &PageMatcher) -> Vec<String> {
        let is_html = |path: &String| SourceFormat::of(Path::new(path)) == Some(SourceFormat::Html);
        let unreadable =
            guesses.iter().find(|(_, path)| SourceFormat::of(Path::new(path)) == Some(SourceFormat::Other));
        let fitting: Vec<_> = guesses.iter().filter(|(_, path)| self.is_shown(path, shown)).collect();
        let best_fit = fitting.iter().map(|(fit, _)| *fit).max();
        let mut best: Vec<_> = fitting.iter().copied().filter(|(fit, _)| Some(*fit) == best_fit).collect();
        if best.iter().any(|(_, path)| is_html(path)) {
            // HTML may be built from a source of the same name, even one whose words cannot be compared.
            best.extend(fitting.iter().copied().find(|(_, path)| !is_html(path)).or(unreadable));
        } else if best.is_empty() {
            // It cannot be loaded, and the refusal names it.
            best.extend(unreadable);
        }
        best.into_iter().map(|(_, path)| path.clone()).collect()
    }

    /// Says which file has each address, by a walk that is younger than `max_age`.
    pub(super) fn claims_within(&self, addresses: &[Url], max_age: Duration) -> StoreResult<Vec<AddressClaim>> {
        let claims = |entries: &BTreeMap<String, IndexedFile>| {
            let mut by_name = sitemend_base::locked(&self.paths_by_name);
            let by_name = by_name.get_or_insert_with(|| paths_by_name(entries));
            let claim = |address| {
                let wanted = self.routes_of(address);
                let paths = wanted.iter().filter_map(|route| by_name.get(route.name())).flatten();
                self.claim(&wanted, &Vec::from_iter(paths.filter_map(|path| entries.get_key_value(path))))
            };
            addresses.iter().map(claim).collect()
        };
        let entries = sitemend_base::locked(&self.entries);
        if sitemend_base::locked(&self.last_walk).is_some_and(|ended| ended.elapsed() < max_age) {
            return Ok(claims(&entries));
        }
        drop(entries);
        self.with_entries(claims)
    }

    /// Decides which file has an address. A loose match is enough for `Owned`, which only keeps a link from being
    /// removed.
    fn claim(&self, wanted: &[NormalizedPath], entries: &[(&String, &IndexedFile)]) -> AddressClaim {
        let such_that = |test: fn(&SourceRoutes, &NormalizedPath) -> bool| {
            let passes = move |routes: &SourceRoutes| wanted.iter().any(|route| test(routes, route));
            entries.iter().filter(move |(_, entry)| entry.routes.as_ref().is_some_and(passes))
        };
        let heirs: BTreeMap<_, _> = such_that(SourceRoutes::has_alias).copied().collect();
        if such_that(SourceRoutes::has).next().is_none()
            && let [IndexedFile { is_draft: false, routes: Some(routes), .. }] =
                heirs.into_values().collect::<Vec<_>>()[..]
            && let Some(new) = self.address_of(routes)
        {
            return AddressClaim::Moved(new);
        }
        let verbatim = entries.iter().filter(|(_, entry)| wanted.contains(&entry.verbatim));
        let guessed = such_that(|routes, route| routes.pattern_fit(route).is_some());
        let named = such_that(SourceRoutes::has).chain(such_that(SourceRoutes::has_alias));
        let Some((path, entry)) = named.chain(verbatim).chain(guessed).next() else { return AddressClaim::Nobody };
        AddressClaim::Owned(format!("the {} {path}", if entry.is_draft { "draft" } else { "source file" }))
    }

    fn address_of(&self, routes: &SourceRoutes) -> Option<Url> {
        self.base().join(&format!("./{}", routes.address)).ok()
    }

    /// Returns the folder of the site's address.
    fn base(&self) -> Url {
        let name = self.site.path().rsplit('/').next().unwrap_or_default();
        let folder = if name.is_empty() || name.contains('.') { "./".into() } else { format!("./{name}/") };
        self.site.join(&folder).unwrap_or_else(|_| self.site.clone())
    }

    /// Lists the paths that an address may have, as the root may hold the site below its address, or the whole host.
    fn routes_of(&self, address: &Url) -> Vec<NormalizedPath> {
        let whole = NormalizedPath::of(address.path());
        whole.below(&NormalizedPath::of(self.base().path())).into_iter().chain([whole]).collect()
    }

    fn is_shown(&self, path: &str, shown: &PageMatcher) -> bool {
        SourceFile::load(&self.root.join(path)).is_ok_and(|source| shown.has_words_of(source.text(), source.syntax()))
    }

    fn with_entries<T>(&self, answer: impl FnOnce(&BTreeMap<String, IndexedFile>) -> T) -> StoreResult<T> {
        let mut entries = sitemend_base::locked(&self.entries);
        let mut known = std::mem::take(&mut *entries);
        sitemend_base::locked(&self.last_walk).take();
        sitemend_base::locked(&self.paths_by_name).take();
        let project = GeneratorKind::of_project(&self.root);
        let unreadable = |cause: &dyn std::fmt::Display| {
            StoreError::setup(format!("cannot list the sources in {}: {cause}", self.root.display()))
                .help("Check `root` in [cms].")
        };
        std::fs::read_dir(&self.root).map_err(|error| unreadable(&error))?;
        for item in walk_sources(&self.root, |item| holds_no_source(item, project)) {
            let item = item.map_err(|error| unreadable(&error))?;
            let path = item.path().strip_prefix(&self.root).ok().and_then(Path::to_str);
            let (Some(path), Some(about)) = (path, item.metadata().ok().filter(|about| about.is_file())) else {
                continue;
            };
            let stamp = (about.len(), about.modified().ok());
            let entry = known.remove(path).filter(|entry| entry.stamp == stamp);
            entries.insert(path.into(), entry.unwrap_or_else(|| IndexedFile::read(item.path(), path, project, stamp)));
            if entries.len() > MAX_FILES {
                return Err(unreadable(&format!("it has more than {MAX_FILES} files")));
            }
        }
        *sitemend_base::locked(&self.last_walk) = Some(Instant::now());
        Ok(answer(&entries))
    }
}

impl IndexedFile {
    fn read(file: &Path, path: &str, project: Option<&GeneratorKind>, stamp: (u64, Option<SystemTime>)) -> Self {
        let path = below_source_folder(path, project);
        // A file that cannot be read still owns the address of its path. `SourceFile::load` says what is wrong with it.
        let matter = SourceFormat::of(file).map(|_| FrontMatter::of(&read_start(file)).unwrap_or_default());
        let is_draft =
            matter.as_ref().is_some_and(FrontMatter::is_draft) || path.split('/').any(|part| part == "_drafts");
        let routes = matter.map(|matter| SourceRoutes::of(path, &matter));
        Self { stamp, is_draft, routes, verbatim: NormalizedPath::of(path) }
    }
}

/// Takes off the folder of a `project` whose layout is the site's.
fn below_source_folder<'p>(path: &'p str, project: Option<&GeneratorKind>) -> &'p str {
    let mut sources = project.into_iter().flat_map(|generator| generator.sources);
    sources.find_map(|folder| path.strip_prefix(folder)?.strip_prefix('/')).unwrap_or(path)
}

/// Returns the likeliest address, below the site's own, of a file with this path and text.
pub(crate) fn address_by_convention(path: &str, project: Option<&GeneratorKind>, text: &str) -> String {
    let path = below_source_folder(path, project);
    match SourceFormat::of(Path::new(path)) {
        Some(_) => SourceRoutes::of(path, &FrontMatter::of(text).unwrap_or_default()).address,
        None => path.into(),
    }
}

/// Whatever can claim an address goes by its last segment, so each is asked of only the few files with that name.
fn paths_by_name(entries: &BTreeMap<String, IndexedFile>) -> HashMap<String, Vec<String>> {
    let mut by_name = HashMap::<String, Vec<String>>::new();
    for (path, entry) in entries {
        let names = entry.routes.iter().flat_map(SourceRoutes::all_names).chain([entry.verbatim.name()]);
        for name in names.collect::<HashSet<_>>() {
            by_name.entry(name.into()).or_default().push(path.clone());
        }
    }
    by_name
}

/// Returns the published sources of the first of these paths that has any.
fn sources_at(entries: &BTreeMap<String, IndexedFile>, wanted: &[NormalizedPath]) -> Option<Vec<String>> {
    let having = |route: &NormalizedPath| -> Vec<String> {
        let found = pages(entries).filter(|(_, entry, routes)| !entry.is_draft && routes.has(route));
        found.map(|(path, ..)| path.clone()).collect()
    };
    wanted.iter().map(having).find(|found| !found.is_empty())
}

fn pages(entries: &BTreeMap<String, IndexedFile>) -> impl Iterator<Item = (&String, &IndexedFile, &SourceRoutes)> {
    entries.iter().filter_map(|(path, entry)| Some((path, entry, entry.routes.as_ref()?)))
}
