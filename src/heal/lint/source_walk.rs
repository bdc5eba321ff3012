//! Lists the files of a folder that are the project's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use ignore::WalkBuilder;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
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

/// Whether the file is one that a site is made from: a generator reads it, or it is under the config's `root`. Where
/// there is neither, it is any file that `lint` would read in the working directory.
pub fn is_site_source(config: &Config, file: &Path) -> bool {
    let (file, projects) = (paths::absolute(file), Projects::default());
    if !file.is_file() || SourceFormat::of(&file).and_then(SourceFormat::syntax).is_none() {
        return false;
    }
    if !projects.of(&file).is_plain() {
        return true;
    }
    let top = match sources_root(config) {
        Some(root) => paths::absolute(&root),
        None if projects.around(paths::folder_of(&file)).is_some() => return false,
        None => paths::absolute(Path::new(".")),
    };
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut below_top = file.ancestors().take_while(|path| *path != top);
    file.starts_with(&top) && below_top.all(|path| !is_hidden(path) && (path == file || holds_sources(path, &projects)))
}

/// Returns the folder of the site's sources, if the config names one that is at hand.
pub(super) fn sources_root(config: &Config) -> Option<PathBuf> {
    match &config.cms {
        Some(CmsConfig::Files(settings)) => Some(config.path(&settings.root)),
        // sitemend's own clone is no place to write drafts. The config may lie in the author's checkout.
        Some(CmsConfig::Git(settings)) if config.path(".git").exists() => Some(config.path(&settings.root)),
        _ => None,
    }
}
