//! Finds the project that a path belongs to, with no config of sitemend's.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sitemend_base::locked;

use super::file_tree::FileTree;
use super::generator::GeneratorKind;
use super::github::{self, PlainMarkdown};
use super::paths;
use super::project::Project;

/// The projects that one command has met. Each is opened once, and they share what has been read.
#[derive(Default)]
pub struct Projects {
    files: Arc<FileTree>,
    /// The generators' projects that each folder is the root of.
    sites: Mutex<FxHashMap<PathBuf, Vec<Arc<Project>>>>,
    plain: Mutex<FxHashMap<PathBuf, Arc<Project>>>,
}

impl Projects {
    /// Returns the files as the projects see them. Before the first question, a caller may hand over the texts that
    /// it has read, or lay another state over the disk's, such as that before a move.
    pub fn files(&self) -> &FileTree {
        &self.files
    }

    /// Returns the project whose generator reads the file, or else the repository as GitHub shows it. The file need
    /// not exist.
    pub fn of(&self, file: &Path) -> Arc<Project> {
        let file = paths::absolute(file);
        let site = self.folders_above(&file).flat_map(|folder| self.sites_at(folder)).find(|site| site.reads(&file));
        site.unwrap_or_else(|| self.plain_around(&file))
    }

    /// Returns the nearest generator's project that holds the path anywhere, as in its output or at its top.
    pub fn around(&self, path: &Path) -> Option<Arc<Project>> {
        let path = paths::absolute(path);
        self.folders_above(&path).flat_map(|folder| self.sites_at(folder)).next()
    }

    /// Lists the folders from the path up to the top of its repository.
    fn folders_above<'p>(&self, path: &'p Path) -> impl Iterator<Item = &'p Path> {
        let mut is_past_top = false;
        let folders = path.ancestors().skip(usize::from(!self.files.is_folder(path)));
        folders.take_while(move |folder| !std::mem::replace(&mut is_past_top, self.is_repository(folder)))
    }

    fn is_repository(&self, folder: &Path) -> bool {
        self.files.exists(&folder.join(".git"))
    }

    fn sites_at(&self, folder: &Path) -> Vec<Arc<Project>> {
        let mut sites = locked(&self.sites);
        if let Some(known) = sites.get(folder) {
            return known.clone();
        }
        let open = |(kind, config): (&'static GeneratorKind, PathBuf)| {
            let generator = match kind.open {
                Some(open) => open(&self.files, folder, &config),
                None => Box::new(PlainMarkdown::new(folder, false, Some(kind.name))),
            };
            Arc::new(Project::new(kind, generator, Arc::clone(&self.files)))
        };
        let mut found: Vec<_> = GeneratorKind::all_at(folder).into_iter().map(open).collect();
        // One that reads the whole folder, as Jekyll does, gets only what the others leave.
        found.sort_by_key(|project| project.kind.reads_top);
        sites.insert(folder.into(), found.clone());
        found
    }

    fn plain_around(&self, file: &Path) -> Arc<Project> {
        let top = self.folders_above(file).last().filter(|folder| self.is_repository(folder));
        let root = top.unwrap_or(Path::new("/"));
        let open = || {
            let generator = Box::new(PlainMarkdown::new(root, top.is_some(), None));
            Arc::new(Project::new(&github::KIND, generator, Arc::clone(&self.files)))
        };
        Arc::clone(locked(&self.plain).entry(root.into()).or_insert_with(open))
    }
}
