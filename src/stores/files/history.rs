//! Turns git's renames and deletions of a site's files into the addresses that those had.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use sitemend_config::blocking_task::run_blocking;
use sitemend_evidence::identity::PageIdentity;
use sitemend_evidence::moves::{DeletedSource, SourceAddress, SourceRename, StoreHistory};
use sitemend_page::Page;
use sitemend_page::front_matter::FrontMatter;

use super::generators::build_output::{MAX_FILES, walk_sources};
use super::generators::{GeneratorKind, STATIC_FOLDERS, holds_no_source};
use super::git_renames::{FileFate, GitFolder, RepositoryKind};
use super::source_index::{SourceIndex, address_by_convention};
use super::{FileStore, SourceFormat};

/// The texts of these files are compared. Any other counts as renamed only if it stayed the very same.
pub(super) const PAGE_ENDINGS: [&str; 9] = ["md", "markdown", "mdx", "html", "htm", "adoc", "rst", "org", "qmd"];
/// Less than half is no proof, and still makes a candidate.
pub(super) const RENAMED_PERCENT: u8 = 30;
/// The texts of so many deleted pages are read.
const MAX_DELETED: usize = 10_000;
pub(super) const SHALLOW_NOTICE: &str = "The repository is a shallow clone, so older renames are not known and fewer \
    moved pages are found. `git fetch --unshallow` fetches them.";

impl FileStore {
    /// Reads what the folder and its repository know. What cannot be read is only less evidence, and gets a notice.
    pub(crate) async fn read_history(&self, sources: &[SourceAddress]) -> StoreHistory {
        let (mut history, root) = (StoreHistory::default(), self.index.root.display());
        if let Err(error) = self.add_history(sources, &mut history).await {
            history.notice =
                Some(format!("The history of {root} could not be read, so fewer moved pages are found: {error:#}"));
        }
        history
    }

    async fn add_history(&self, sources: &[SourceAddress], history: &mut StoreHistory) -> Result<()> {
        let (index, folders) = (self.index.clone(), self.folders_of_files());
        let listed = folders.clone();
        history.files =
            run_blocking(move || anyhow::Ok(listed.iter().flat_map(|folder| files_in(folder)).collect())).await?;
        let repository = GitFolder(&index.root);
        match repository.repository().await? {
            RepositoryKind::None => return Ok(()),
            RepositoryKind::Shallow => history.notice = Some(SHALLOW_NOTICE.into()),
            RepositoryKind::Whole => {}
        }
        let patterns = |magic: &str| PAGE_ENDINGS.map(|ending| format!(":({magic})*.{ending}"));
        let (pages, is_cut) = match repository.fates(&patterns("icase"), RENAMED_PERCENT).await {
            Ok(found) => found,
            // A partial clone lacks the old texts, and can still tell a file that was only moved.
            Err(error) => {
                let cause = format!("git cannot compare the sources' old texts ({error:#})");
                history.notice =
                    Some(format!("{cause}, so only pages that were moved unchanged are found in its history."));
                repository.fates(&patterns("icase"), 100).await?
            }
        };
        if is_cut {
            history
                .notice
                .get_or_insert_with(|| "The repository's history is too long, so only its newer part was read.".into());
        }
        let blobs: HashSet<&str> = pages.values().map(|fate| &*fate.blob).collect();
        let texts = repository.texts(&Vec::from_iter(blobs)).await?;
        let (sources, reader) = (sources.to_vec(), Arc::clone(&index));
        (history.renames, history.deleted) =
            run_blocking(move || anyhow::Ok(read_pages(&reader, &sources, pages, &texts))).await?;

        for folder in &folders {
            let (files, _) = GitFolder(folder).fates(&patterns("icase,exclude"), 100).await?;
            let project = GeneratorKind::of_project(folder);
            let source =
                |path: &str| SourceAddress { path: path.into(), address: address_by_convention(path, project, "") };
            for (old, fate) in &files {
                let new = fate.path.as_deref().filter(|new| folder.join(new).is_file() && !folder.join(old).exists());
                history.renames.extend(new.map(|new| rename(source(old), source(new), fate)));
            }
        }
        Ok(())
    }

    /// Lists the root, and the folders outside it whose files a generator serves as they are.
    fn folders_of_files(&self) -> Vec<PathBuf> {
        let root = self.index.root.canonicalize().unwrap_or_else(|_| self.index.root.clone());
        let parents = [root.parent().map(PathBuf::from), self.project_top().ok()].into_iter().flatten();
        let mut folders: Vec<PathBuf> =
            parents.flat_map(|parent| STATIC_FOLDERS.map(|name| parent.join(name))).collect();
        // Hugo builds into `public`, and other generators read from it.
        let is_output = |folder: &Path| {
            let mut generators = GeneratorKind::all_at(folder.parent().unwrap_or(folder)).into_iter();
            generators.any(|(generator, _)| generator.outputs.iter().any(|output| folder.ends_with(output)))
        };
        folders.retain(|folder| folder.is_dir() && !folder.starts_with(&root) && !is_output(folder));
        folders.push(root);
        folders.sort();
        folders.dedup();
        folders
    }
}

/// Lists the address and the size of each file that is no page's source.
fn files_in(folder: &Path) -> Vec<(String, u64)> {
    let project = GeneratorKind::of_project(folder);
    let items = walk_sources(folder, |item| holds_no_source(item, project)).flatten().take(MAX_FILES);
    let file = |item: walkdir::DirEntry| {
        let about = item.metadata().ok().filter(|about| about.is_file() && SourceFormat::of(item.path()).is_none())?;
        Some((address_by_convention(item.path().strip_prefix(folder).ok()?.to_str()?, project, ""), about.len()))
    };
    items.filter_map(file).collect()
}

fn read_pages(
    index: &SourceIndex,
    sources: &[SourceAddress],
    fates: BTreeMap<String, FileFate>,
    texts: &HashMap<String, String>,
) -> (Vec<SourceRename>, Vec<DeletedSource>) {
    let sources: HashMap<&str, &SourceAddress> = sources.iter().map(|source| (&*source.path, source)).collect();
    let (project, mut renames, mut deleted) = (GeneratorKind::of_project(&index.root), Vec::new(), Vec::new());
    // A path that a file has again, even a draft, says nothing of that file.
    for (path, fate) in fates.into_iter().filter(|(path, _)| !index.root.join(path).exists()) {
        let text = texts.get(&fate.blob).map_or("", String::as_str);
        let address = address_by_convention(&path, project, text);
        if let Some(new) = fate.path.as_deref().and_then(|new| sources.get(new)) {
            renames.push(rename(SourceAddress { path, address }, (*new).clone(), &fate));
        } else if deleted.len() < MAX_DELETED {
            deleted.extend(identify(index, &path, text).map(|page| DeletedSource { address, page }));
        }
    }
    (renames, deleted)
}

fn identify(index: &SourceIndex, path: &str, text: &str) -> Option<PageIdentity> {
    let syntax = SourceFormat::of(Path::new(path))?.syntax()?;
    let page = PageIdentity::of(&Page::stored(index.site.clone(), text.into(), syntax).ok()?, None);
    Some(match FrontMatter::of(text).unwrap_or_default().get("title") {
        Some(title) => page.with_title(title),
        None => page,
    })
}

pub(super) fn rename(old: SourceAddress, new: SourceAddress, fate: &FileFate) -> SourceRename {
    let (is_staged, commits) = match fate.commits.split_last() {
        Some((last, earlier)) if last.is_empty() => (true, earlier),
        _ => (false, &fate.commits[..]),
    };
    let mut steps: Vec<String> = match commits {
        [] => Vec::new(),
        [only] => vec![format!("in commit {only}")],
        [first, second] => vec![format!("in commits {first} and {second}")],
        [first, .., last] => vec![format!("in {} commits from {first} to {last}", commits.len())],
    };
    if is_staged {
        steps.push("in the staged changes".into());
    }
    if steps.is_empty() {
        steps.push("in the working tree".into());
    }
    let mut evidence = format!("renamed {}", steps.join(" and "));
    if fate.similarity < 50 {
        evidence += &format!(", with only {}% of the text kept", fate.similarity);
    }
    SourceRename { old, new, evidence, similarity: fate.similarity }
}
