//! Asks git what a project's files were before: before the changes that are not committed yet, or at any time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sitemend_evidence::moves::SourceAddress;

use super::SourceFormat;
use super::git_renames::{FileFate, GitFolder, RepositoryKind};
use super::history::{PAGE_ENDINGS, RENAMED_PERCENT, rename};

/// So many files that git does not track yet are compared with the deleted ones.
const MAX_UNTRACKED: usize = 2_000;

/// A file as it was before it was edited, renamed or deleted. Paths are absolute.
#[derive(Clone, Debug)]
pub struct FormerFile {
    pub path: PathBuf,
    /// Its text then. That of a file which is no page's source is not read.
    pub text: String,
    /// Where it is now, unless it was deleted.
    pub now: Option<PathBuf>,
    /// Says when it was renamed, such as "renamed in commit 1a2b3c".
    pub evidence: String,
    /// Whether enough of it stayed to prove that the file at `now` is the same page.
    pub is_proven: bool,
}

#[derive(Debug, Default)]
pub struct FormerFiles {
    pub files: Vec<FormerFile>,
    /// The files that are new since then, the renamed ones among them.
    pub added: Vec<PathBuf>,
    /// Why less is known than might be, as a sentence for the user.
    pub notice: Option<String>,
}

/// Returns the top of the checkout that holds this absolute path.
pub fn checkout_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

impl FormerFiles {
    /// Compares the working tree of a checkout with the commit `since`.
    pub async fn changed_since(checkout: &Path, since: &str) -> Result<Self> {
        ensure!(!since.starts_with('-'), "{since} names no commit");
        let git = GitFolder(checkout);
        let changes = match git.changes_since(since).await {
            Ok(changes) => changes,
            Err(_) if since == "HEAD" && matches!(git.repository().await?, RepositoryKind::None) => Vec::new(),
            Err(error) => return Err(error),
        };
        let mut fates = BTreeMap::new();
        if changes.iter().any(|change| change.status == 'D') {
            fates = git.fates_since(since, RENAMED_PERCENT).await?;
        }
        let mut added = Vec::new();
        for change in changes {
            if change.status == 'A' {
                added.push(checkout.join(change.path));
                continue;
            }
            let path = (change.status != 'D').then(|| change.path.clone());
            let unmoved = FileFate { blob: change.blob, path, commits: vec![String::new()], similarity: 100 };
            fates.entry(change.path).or_insert(unmoved);
        }
        added.extend(find_untracked(&git, &mut fates).await?);
        let mut files = read(&git, fates).await?;
        for renamed in files.iter_mut().filter(|file| since != "HEAD" && !file.evidence.is_empty()) {
            renamed.evidence = format!("renamed since {since}");
        }
        Ok(Self { files, added, notice: None })
    }

    /// Lists the files below `folder` that were ever renamed to one that is there now.
    pub async fn ever_renamed(folder: &Path) -> Result<Self> {
        let git = GitFolder(folder);
        let notice = match git.repository().await? {
            RepositoryKind::None => return Ok(Self::default()),
            RepositoryKind::Shallow => Some(super::history::SHALLOW_NOTICE.into()),
            RepositoryKind::Whole => None,
        };
        let patterns = |magic: &str| PAGE_ENDINGS.map(|ending| format!(":({magic})*.{ending}"));
        let (mut fates, _) = match git.fates(&patterns("icase"), RENAMED_PERCENT).await {
            Ok(found) => found,
            // A partial clone lacks the old texts, and can still tell a file that was only moved.
            Err(_) => git.fates(&patterns("icase"), 100).await?,
        };
        fates.append(&mut git.fates(&patterns("icase,exclude"), 100).await?.0);
        // A path that a file has again says nothing of that file.
        fates.retain(|old, fate| {
            fate.path.as_ref().is_some_and(|new| folder.join(new).is_file()) && !folder.join(old).exists()
        });
        Ok(Self { files: read(&git, fates).await?, added: Vec::new(), notice })
    }
}

/// Follows each deleted file to the untracked one with the very same bytes, as a plain `mv` leaves it.
async fn find_untracked(git: &GitFolder<'_>, fates: &mut BTreeMap<String, FileFate>) -> Result<Vec<PathBuf>> {
    if fates.values().all(|fate| fate.path.is_some()) {
        return Ok(Vec::new());
    }
    let ending = |path: &str| Path::new(path).extension().map(ToOwned::to_owned);
    let endings: HashSet<_> =
        fates.iter().filter(|(_, fate)| fate.path.is_none()).map(|(old, _)| ending(old)).collect();
    let mut untracked = git.untracked().await?;
    untracked.retain(|path| endings.contains(&ending(path)) && git.0.join(path).is_file());
    untracked.truncate(MAX_UNTRACKED);
    let mut by_blob = HashMap::<String, Vec<&String>>::new();
    for (blob, path) in git.blobs_of(&untracked).await?.into_iter().zip(&untracked) {
        by_blob.entry(blob).or_default().push(path);
    }
    for (old, fate) in fates.iter_mut().filter(|(_, fate)| fate.path.is_none()) {
        let twins = by_blob.get(&fate.blob).map_or(&[][..], Vec::as_slice);
        fate.path = nearest_in_name(old, twins).cloned();
        fate.commits.clear();
    }
    Ok(untracked.iter().map(|path| git.0.join(path)).collect())
}

/// Picks the one path that ends most like `old`.
fn nearest_in_name<'p>(old: &str, paths: &[&'p String]) -> Option<&'p String> {
    let shared = |path: &str| old.rsplit('/').zip(path.rsplit('/')).take_while(|(one, other)| one == other).count();
    let most = paths.iter().map(|path| shared(path)).max()?;
    let mut nearest = paths.iter().filter(|path| shared(path) == most);
    nearest.next().filter(|_| nearest.next().is_none()).copied()
}

async fn read(git: &GitFolder<'_>, fates: BTreeMap<String, FileFate>) -> Result<Vec<FormerFile>> {
    let pages = fates.iter().filter(|(path, _)| SourceFormat::of(Path::new(path)).is_some());
    let blobs: HashSet<&str> = pages.map(|(_, fate)| &*fate.blob).collect();
    let texts = git.texts(&Vec::from_iter(blobs)).await?;
    // git pairs files that have the same bytes by chance, so their names must tell them apart.
    let mut twins = HashMap::<&str, Vec<&String>>::new();
    for (old, fate) in &fates {
        twins.entry(&fate.blob).or_default().extend(fate.path.as_ref().filter(|new| *new != old));
    }
    for paths in twins.values_mut() {
        paths.sort();
        paths.dedup();
    }
    let mut files = Vec::new();
    for (old, fate) in &fates {
        let (path, text) = (git.0.join(old), texts.get(&fate.blob).cloned().unwrap_or_default());
        let mut file = FormerFile { path, text, now: None, evidence: String::new(), is_proven: true };
        if let Some(mut new) = fate.path.as_ref() {
            if new != old {
                let alike = &twins[&*fate.blob];
                let nearest = (alike.len() <= MAX_UNTRACKED).then(|| nearest_in_name(old, alike)).flatten();
                new = nearest.unwrap_or(new);
                let source = |path: &str| SourceAddress { path: path.into(), address: format!("/{path}") };
                let renamed = rename(source(old), source(new), fate);
                (file.is_proven, file.evidence) = (nearest.is_some() && renamed.is_proof(), renamed.evidence);
            }
            file.now = Some(git.0.join(new));
        }
        files.push(file);
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_with_the_same_bytes_are_told_apart_by_the_ends_of_their_paths() {
        let paths = ["new/de/index.md", "new/fr/index.md"].map(String::from);
        let nearest = |old| nearest_in_name(old, &[&paths[0], &paths[1]]);
        assert_eq!([nearest("old/fr/index.md"), nearest("old/es/index.md")], [Some(&paths[1]), None]);
    }
}
