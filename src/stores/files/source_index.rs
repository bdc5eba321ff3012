//! Which file of a folder is the source of which address.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use sitemend_base::document::DocumentId;
use url::Url;
use walkdir::{DirEntry, WalkDir};

use super::build_output;
use super::front_matter::FrontMatter;
use super::generators::Generator;
use super::routes::{NormalizedPath, SourceRoutes};
use super::source_file::{SourceFile, SourceFormat, read_start};
use crate::page_match::PageMatcher;
use crate::{AddressClaim, StoreError};

pub const MAX_FILES: usize = 1_000_000;
pub const MAX_DEPTH: usize = 64;

pub struct SourceIndex {
    pub root: PathBuf,
    pub site: Url,
    /// By path below the root. Each question walks the folder anew, but reads only the files that have changed.
    entries: Mutex<BTreeMap<String, IndexedFile>>,
}

struct IndexedFile {
    stamp: (u64, Option<SystemTime>),
    is_draft: bool,
    /// None for a file that is served as it is.
    routes: Option<SourceRoutes>,
    /// Its address if it is served as it is.
    verbatim: NormalizedPath,
}

impl SourceIndex {
    pub fn new(root: PathBuf, site: Url) -> Self {
        Self { root, site, entries: Mutex::default() }
    }

    pub fn addresses(&self) -> Result<Vec<(PathBuf, Url)>, StoreError> {
        self.with_entries(|entries| {
            pages(entries)
                .filter_map(|(path, _, routes)| Some((self.root.join(path), self.address_of(routes)?)))
                .collect()
        })
    }

    pub fn locate(&self, shown: &PageMatcher) -> Result<DocumentId, StoreError> {
        let wanted = self.routes_of(&shown.url);
        let (exact, guesses) = self.with_entries(|entries| {
            let published = || pages(entries).filter(|(_, entry, _)| !entry.is_draft);
            let having = |route: &NormalizedPath| -> Vec<String> {
                published().filter(|(.., routes)| routes.has(route)).map(|(path, ..)| path.clone()).collect()
            };
            let exact = wanted.iter().map(having).find(|found| !found.is_empty());
            let guesses =
                published().filter_map(|(path, _, routes)| Some((routes.pattern_fit(&wanted[0])?, path.clone())));
            (exact, guesses.collect::<Vec<_>>())
        })?;
        let mut found = exact.unwrap_or_else(|| {
            // HTML may be built from a source of the same name, even one whose words cannot be compared.
            let has_format = |path: &str, format| SourceFormat::of(Path::new(path)) == Some(format);
            let unread =
                guesses.iter().map(|(_, path)| path).find(|path| has_format(path, SourceFormat::Other)).cloned();
            let fitting = guesses.into_iter().filter(|(_, path)| !wanted[0].is_listing() && self.is_shown(path, shown));
            let fitting: Vec<_> = fitting.collect();
            let best = fitting.iter().map(|(fit, _)| *fit).max();
            let rival =
                fitting.iter().map(|(_, path)| path).find(|path| !has_format(path, SourceFormat::Html)).cloned();
            let mut found: Vec<String> =
                fitting.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, path)| path).collect();
            if found.iter().any(|path| has_format(path, SourceFormat::Html)) {
                found.extend(rival.or(unread));
            } else if found.is_empty() && !wanted[0].is_listing() {
                // It cannot be loaded, and the refusal names it.
                found.extend(unread);
            }
            found
        });
        let mut files = HashSet::new();
        found.retain(|path| files.insert(self.root.join(path).canonicalize().unwrap_or_else(|_| path.into())));
        match found.as_slice() {
            [path] => SourceFile::load(&self.root.join(path))?
                .ensure_editable(&self.site)
                .map(|()| DocumentId::Single(path.clone())),
            [] => Err(StoreError::Refused(format!(
                "no published source file has the address {}\nIf it is a listing or comes from a template, repair what it is made from.",
                shown.url.path()
            ))),
            several => Err(StoreError::Refused(format!(
                "the page could come from any of {}\nRepair it by hand, or remove the file that is not in use.",
                several[..several.len().min(5)].join(", ")
            ))),
        }
    }

    pub fn claims_on(&self, addresses: &[Url]) -> Result<Vec<AddressClaim>, StoreError> {
        self.with_entries(|entries| {
            // Whatever can claim an address goes by its last segment, so each is asked of only a few files.
            let mut by_name = HashMap::<&str, Vec<(&String, &IndexedFile)>>::new();
            for (path, entry) in entries {
                let names = entry.routes.iter().flat_map(SourceRoutes::all_names).chain([entry.verbatim.name()]);
                for name in names.collect::<HashSet<_>>() {
                    by_name.entry(name).or_default().push((path, entry));
                }
            }
            let claim = |address| {
                let wanted = self.routes_of(address);
                let named: Vec<_> =
                    wanted.iter().filter_map(|route| by_name.get(route.name())).flatten().copied().collect();
                self.claim(&wanted, &named)
            };
            addresses.iter().map(claim).collect()
        })
    }

    /// A loose match is enough for `Owned`, which only keeps a link from being removed.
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
        match such_that(SourceRoutes::has)
            .chain(such_that(SourceRoutes::has_alias))
            .chain(verbatim)
            .chain(guessed)
            .next()
        {
            Some((path, entry)) => {
                AddressClaim::Owned(format!("the {} {path}", if entry.is_draft { "draft" } else { "source file" }))
            }
            None => AddressClaim::Nobody,
        }
    }

    fn address_of(&self, routes: &SourceRoutes) -> Option<Url> {
        self.base().join(&format!("./{}", routes.address)).ok()
    }

    /// The folder of the site's address.
    fn base(&self) -> Url {
        let name = self.site.path().rsplit('/').next().unwrap_or_default();
        let folder = if name.is_empty() || name.contains('.') { "./".into() } else { format!("./{name}/") };
        self.site.join(&folder).unwrap_or_else(|_| self.site.clone())
    }

    /// The root may hold the site below its address, or the whole host.
    fn routes_of(&self, address: &Url) -> Vec<NormalizedPath> {
        let whole = NormalizedPath::of(address.path());
        whole.below(&NormalizedPath::of(self.base().path())).into_iter().chain([whole]).collect()
    }

    fn is_shown(&self, path: &str, shown: &PageMatcher) -> bool {
        let Ok(source) = SourceFile::load(&self.root.join(path)) else { return false };
        let document = source.into_document(DocumentId::Single(path.into()), String::new());
        shown.has_words_of(document.text(), document.syntax)
    }

    fn with_entries<T>(&self, answer: impl FnOnce(&BTreeMap<String, IndexedFile>) -> T) -> Result<T, StoreError> {
        let mut entries = self.entries.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut known = std::mem::take(&mut *entries);
        let project = Generator::of_project(&self.root);
        let mut built = build_output::outputs_of(&self.root);
        let is_source = |item: &DirEntry| {
            let name = item.file_name().to_string_lossy();
            let is_other =
                item.depth() == 1 && project.is_some_and(|generator| generator.non_source_folders.contains(&&*name));
            if item.depth() == 0 {
                return true;
            }
            if name.starts_with('.') || name == "node_modules" || is_other {
                return false;
            }
            !(item.file_type().is_dir() && build_output::is_output_on_walk(item.path(), &mut built))
        };
        let unreadable = |cause: &dyn std::fmt::Display| {
            StoreError::Setup(format!(
                "cannot list the sources in {}: {cause}\nCheck `root` in [cms].",
                self.root.display()
            ))
        };
        std::fs::read_dir(&self.root).map_err(|error| unreadable(&error))?;
        for item in WalkDir::new(&self.root).follow_links(true).max_depth(MAX_DEPTH).into_iter().filter_entry(is_source)
        {
            let item = match item {
                Ok(item) => item,
                // A loop, a dangling link, or a file that has just been removed.
                Err(error) if error.io_error().is_none_or(|error| error.kind() == ErrorKind::NotFound) => continue,
                Err(error) => return Err(unreadable(&error)),
            };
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
        Ok(answer(&entries))
    }
}

impl IndexedFile {
    fn read(file: &Path, path: &str, project: Option<&Generator>, stamp: (u64, Option<SystemTime>)) -> Self {
        let mut sources = project.into_iter().flat_map(|generator| generator.sources);
        let path = sources.find_map(|folder| path.strip_prefix(folder)?.strip_prefix('/')).unwrap_or(path);
        // A file that cannot be read still owns the address of its path. `Source::load` says what is wrong with it.
        let matter = SourceFormat::of(file).map(|_| FrontMatter::of(&read_start(file)).unwrap_or_default());
        let is_draft =
            matter.as_ref().is_some_and(FrontMatter::is_draft) || path.split('/').any(|part| part == "_drafts");
        Self {
            stamp,
            is_draft,
            routes: matter.map(|matter| SourceRoutes::of(path, &matter)),
            verbatim: NormalizedPath::of(path),
        }
    }
}

fn pages(entries: &BTreeMap<String, IndexedFile>) -> impl Iterator<Item = (&String, &IndexedFile, &SourceRoutes)> {
    entries.iter().filter_map(|(path, entry)| Some((path, entry, entry.routes.as_ref()?)))
}
