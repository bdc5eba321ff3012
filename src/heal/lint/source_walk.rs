//! Lists the files of a folder that are the project's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use ignore::WalkBuilder;
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::{Projects, paths};

const MAX_DEPTH: usize = 64;

/// Lists the files that `lint` can read. A folder that git ignores altogether was named on purpose, and is read.
pub(super) fn drafts_in(folder: &Path, projects: &Arc<Projects>) -> Vec<Result<PathBuf>> {
    let is_draft = |file: &PathBuf| SourceFormat::of(file).and_then(SourceFormat::syntax).is_some() && file.is_file();
    let list = |obeys_git| -> Vec<_> {
        walk(folder, projects, obeys_git).filter(|file| file.as_ref().map_or(true, is_draft)).collect()
    };
    Some(list(true)).filter(|drafts| !drafts.is_empty()).unwrap_or_else(|| list(false))
}

/// Lists the files without hidden ones, packages, a generator's theme and output, and perhaps those that git ignores.
pub(super) fn walk(folder: &Path, projects: &Arc<Projects>, obeys_git: bool) -> impl Iterator<Item = Result<PathBuf>> {
    let projects = Arc::clone(projects);
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).parents(obeys_git).git_ignore(obeys_git).git_exclude(obeys_git);
    walk.max_depth(Some(MAX_DEPTH)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |item| !is_folder(item) || holds_sources(&paths::absolute(item.path()), &projects));
    let files = walk.build().filter(|item| !item.as_ref().is_ok_and(is_folder));
    files.map(|item| Ok(item.map_err(|error| anyhow!("cannot list the drafts: {error}"))?.into_path()))
}

fn is_folder(item: &ignore::DirEntry) -> bool {
    item.depth() == 0 || item.file_type().is_some_and(|kind| kind.is_dir())
}

fn holds_sources(folder: &Path, projects: &Projects) -> bool {
    if folder.ends_with("node_modules") || projects.files().is_file(&folder.join("pyvenv.cfg")) {
        return false;
    }
    let Some(project) = projects.around(paths::folder_of(folder)) else { return true };
    let layout = project.layout();
    let is_listed = project.kind.non_source_folders.iter().any(|name| layout.root.join(name) == folder);
    !is_listed && layout.output.as_deref() != Some(folder)
}
