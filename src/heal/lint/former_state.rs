//! The project as git remembers it. A link that is dead now is resolved there, and its target followed to the present.
//!
//! A rename is proof if half of the file stayed, or less if it keeps its name. Anything weaker is only a hint in the
//! report, as is a page that now has the missing section. A page's edited `slug` or `permalink` is followed until it is
//! committed, and so is a reworded heading whose section's text stayed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use sitemend_stores::files::generators::{FragmentVerdict, Projects, Resolution, WrittenLink};
use sitemend_stores::files::{FormerFile, FormerFiles, SourceFormat};

pub(super) struct FormerState {
    pub projects: Projects,
    files: BTreeMap<PathBuf, FormerFile>,
    /// The paths that each file has had, by the one that it has now.
    earlier_paths: FxHashMap<PathBuf, Vec<PathBuf>>,
    pub added: Vec<PathBuf>,
    pub notice: Option<String>,
    /// The one id that is known to have been renamed since.
    pub renamed_id: Option<RenamedId>,
}

pub(super) struct RenamedId {
    pub file: PathBuf,
    pub old: String,
    pub new: String,
}

/// What a link led to once, and where that is now.
#[derive(Clone, Debug)]
pub(super) struct TracedTarget {
    pub now: PresentTarget,
    pub fragment: Option<String>,
    pub evidence: String,
    pub is_proven: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PresentTarget {
    File(PathBuf),
    /// Something that the build makes without a source.
    Address(String),
    Deleted,
}

impl FormerState {
    /// Lays the former files over those on the disk.
    pub(super) fn new(FormerFiles { files, added, notice }: FormerFiles) -> Self {
        let (projects, mut earlier_paths) = (Projects::default(), FxHashMap::<_, Vec<_>>::default());
        for file in &added {
            projects.files().assume(file, None);
        }
        for file in &files {
            // The old text of a config is not at hand, so it counts as unchanged.
            if SourceFormat::of(&file.path).is_some() || file.now.as_ref() != Some(&file.path) {
                projects.files().assume(&file.path, Some(file.text.as_str().into()));
            }
            if let Some(now) = &file.now {
                earlier_paths.entry(now.clone()).or_default().push(file.path.clone());
            }
        }
        let files = files.into_iter().map(|file| (file.path.clone(), file)).collect();
        Self { projects, files, earlier_paths, added, notice, renamed_id: None }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &FormerFile> {
        self.files.values()
    }

    /// Lists the earlier versions of the file that is at this path now.
    pub(super) fn versions_of(&self, file: &Path) -> impl Iterator<Item = &FormerFile> {
        self.earlier_paths.get(file).into_iter().flatten().map(|path| &self.files[path])
    }

    /// Returns the path that the file had in this state.
    pub(super) fn path_of<'p>(&'p self, file: &'p Path) -> &'p Path {
        self.versions_of(file).next().map_or(file, |before| &before.path)
    }

    /// Whether the changes may have broken a link in another file, which a mere edit of a page's prose cannot.
    pub(super) fn may_break_links(&self, present: &Projects) -> bool {
        self.files().any(|before| {
            let (path, has_moved) = (&before.path, before.now.as_ref() != Some(&before.path));
            if has_moved || SourceFormat::of(path).is_none() {
                return has_moved;
            }
            let front_matter = |projects: &Projects| {
                let end = projects.files().front_matter(path).end;
                projects.files().text(path).and_then(|text| text.get(..end).map(String::from))
            };
            front_matter(&self.projects) != front_matter(present)
                || !self.projects.of(path).ids(path).ids.is_subset(&present.of(path).ids(path).ids)
        })
    }

    /// Whether the file that is at this path now had the id.
    pub(super) fn had_id(&self, file: &Path, id: &str) -> bool {
        let then = self.path_of(file);
        self.projects.of(then).check_fragment(then, id) == FragmentVerdict::Present
    }

    /// Resolves the link as if the page of `origin`, a path of that time, held it.
    pub(super) fn trace(&self, origin: &Path, link: &WrittenLink) -> Option<TracedTarget> {
        let (file, fragment) = match self.projects.of(origin).resolve(origin, link) {
            Resolution::File { file, fragment } | Resolution::Redirect { file: Some(file), fragment } => {
                (file, fragment)
            }
            Resolution::Dead(missing) => (missing.file.filter(|file| self.files.contains_key(file))?, link.fragment()),
            Resolution::Generated { address } => {
                return Some(self.with_move_of(origin, TracedTarget::unmoved(PresentTarget::Address(address))));
            }
            _ => return None,
        };
        Some(self.with_move_of(origin, TracedTarget { fragment, ..self.follow(&file) }))
    }

    /// Says where a file or folder of that time is now.
    pub(super) fn follow(&self, path: &Path) -> TracedTarget {
        let mut within = self.files.range(path.to_path_buf()..).map(|(_, file)| file);
        let Some(first) = within.next().filter(|file| file.path.starts_with(path)) else {
            return TracedTarget::unmoved(PresentTarget::File(path.into()));
        };
        // A folder has moved if it is gone, and its files have all moved alike.
        let moved_to = |file: &FormerFile| {
            let (rest, now) = (file.path.strip_prefix(path).ok()?, file.now.as_ref()?);
            now.ancestors().nth(rest.components().count()).filter(|_| now.ends_with(rest)).map(PathBuf::from)
        };
        if first.path != path && path.exists() {
            return TracedTarget::unmoved(PresentTarget::File(path.into()));
        }
        let now = moved_to(first);
        let is_agreed = within.take_while(|file| file.path.starts_with(path)).all(|file| moved_to(file) == now);
        TracedTarget {
            now: now.map_or(PresentTarget::Deleted, PresentTarget::File),
            fragment: None,
            evidence: first.evidence.clone(),
            is_proven: first.is_proven && is_agreed,
        }
    }

    fn with_move_of(&self, origin: &Path, mut traced: TracedTarget) -> TracedTarget {
        let Some(linking) = self.files.get(origin).filter(|file| !file.evidence.is_empty()) else { return traced };
        if traced.evidence.is_empty() {
            traced.evidence = format!("the file that links to it was {}", linking.evidence);
        }
        traced
    }
}

impl TracedTarget {
    pub(super) fn unmoved(now: PresentTarget) -> Self {
        Self { now, fragment: None, evidence: String::new(), is_proven: true }
    }
}
