//! Sources in a git repository: a commit for each write, and one push for each run.
//!
//! 1. Before each read and write, sitemend fetches. A file that has changed since it was read is a conflict.
//! 2. Each repair is committed, unless it would add what looks like a secret. A repair that is taken back before the
//!    push leaves no commit.
//! 3. At the end, the whole diff is scanned again and `build` runs. If either fails, nothing is pushed and the repairs
//!    are taken back.
//! 4. The push is never forced. If the branch has moved, the commits are rebased, built and pushed once more. If it has
//!    moved again, they wait for the next run, as they do after a kill.
//!
//! Where a waiting commit clashes with someone's edit, the edit wins and the commit is dropped.
//!
//! A file that the build makes, or that a link puts outside the repository, is held.

mod after_push;
mod built_copy;
pub mod clone;
mod review_branch;

use std::path::{Component, Path, PathBuf};

use async_trait::async_trait;
use sitemend_base::document::{DocumentBody, DocumentId, FileSet};
use sitemend_base::error::UserError;
use sitemend_base::wording;
use sitemend_config::secret_masking::patterns::find_added_secret;
use sitemend_config::{Config, cms};
use sitemend_evidence::moves::{SourceAddress, StoreHistory};
use sitemend_page::Page;
use tokio::sync::OnceCell;
use url::Url;

use self::built_copy::BuiltCopy;
use self::clone::{BASE, CloneLock, GitClone, WORK, remote_ref};
use crate::files::FileStore;
use crate::url_shape::names_a_file;
use crate::{
    AddressClaim, FoundPlace, PlaceQuery, ProjectTree, Store, StoreError, StoreResult, StoredDocument, cannot_tell,
    content_hash, files,
};

pub struct GitStore {
    clone: GitClone,
    files: FileStore,
    settings: cms::GitConfig,
    /// The config's folder, where `after-push` may be kept.
    config_folder: PathBuf,
    built_copy: Option<BuiltCopy>,
    /// The branch that the site is built from. It is set once the clone exists.
    branch: OnceCell<String>,
}

impl GitStore {
    pub fn open(config: &Config, settings: &cms::GitConfig) -> anyhow::Result<Self> {
        if !settings.root.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let cause = "`root` in [cms] is not a folder within the repository";
            anyhow::bail!(UserError::new(cause, "Write it like \"content\"."));
        }
        // To git, a colon before any slash makes it a URL or an SSH address.
        let remote = match &settings.remote.0 {
            url if url.split('/').next().is_some_and(|start| start.contains(':')) => url.clone(),
            path => std::path::absolute(config.path(path))?.to_string_lossy().into_owned(),
        };
        let (branch, review_branch) = (settings.branch.clone(), settings.review_branch.clone());
        let name = clone_name(&remote, branch.as_deref(), review_branch.as_deref());
        let folder = std::path::absolute(config.state_folder().join(name))?;
        let files = FileStore::at(folder.join(&settings.root), config.url().clone()).with_project(
            folder.clone(),
            settings.build.clone(),
            config.built.is_some(),
        );
        let built_copy = config.built.as_ref().zip(config.served_folder());
        let built_copy =
            built_copy.map(|(output, copy)| BuiltCopy { clone: folder.clone(), output: output.clone(), copy });
        let clone = GitClone { folder, remote, branch, review_branch };
        Ok(Self {
            clone,
            files,
            settings: settings.clone(),
            config_folder: config.folder.clone(),
            built_copy,
            branch: OnceCell::new(),
        })
    }

    pub(crate) fn clone_folder(&self) -> &Path {
        &self.clone.folder
    }

    async fn branch(&self) -> StoreResult<&str> {
        let start = || async {
            self.clone.create().await?;
            self.clone.main_branch().await
        };
        Ok(self.branch.get_or_try_init(start).await?)
    }

    async fn push_branch(&self) -> StoreResult<&str> {
        Ok(self.settings.review_branch.as_deref().unwrap_or(self.branch().await?))
    }

    /// Locks the clone, and brings it up to date with the remote.
    async fn lock_and_refresh(&self) -> StoreResult<CloneLock> {
        let lock = self.clone.lock().await?;
        self.clone.refresh(self.branch().await?).await?;
        Ok(lock)
    }

    /// Finds the file's path in the repository, after links. A repository's link may point anywhere on this machine.
    fn tracked_path(&self, id: &DocumentId) -> StoreResult<String> {
        let real = self.files.path_of(id)?.canonicalize().ok().zip(self.clone.folder.canonicalize().ok());
        let inside = real.and_then(|(file, top)| Some(file.strip_prefix(top).ok()?.to_str()?.to_string()));
        let inside = inside.filter(|path| !path.starts_with(".git/"));
        inside.ok_or_else(|| StoreError::refused(format!("{id} is not a file of the repository")))
    }

    fn tracked_paths(&self, id: &DocumentId) -> StoreResult<Vec<String>> {
        match id {
            DocumentId::Single(_) => Ok(vec![self.tracked_path(id)?]),
            DocumentId::Files(paths) => Ok(paths.clone()),
        }
    }

    async fn commit(&self, paths: &[String], summary: &str) -> StoreResult<()> {
        self.clone.commit(paths, &wording::printable_lines(summary)).await
    }

    /// Scans what is to be pushed for secrets, and builds it.
    async fn check_before_push(&self) -> StoreResult<()> {
        let arguments = ["diff", "--text", "--no-ext-diff", "--no-textconv", "--no-color", "-U0", BASE, WORK];
        let diff = self.clone.git(&arguments).await?;
        let lines = |sign| diff.lines().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>().join("\n");
        refuse_secrets(&lines('-'), &lines('+'))?;
        self.build().await
    }

    async fn build(&self) -> StoreResult<()> {
        if self.settings.build.is_none() && self.built_copy.is_none() {
            return Ok(());
        }
        let left_out = self.check_out_trusted().await?;
        if self.clone.unpushed_commits().await?.iter().any(|commit| left_out.contains(commit)) {
            return Err(self.awaits_review("a repair builds on them"));
        }
        let Some(build) = self.files.build_command() else { return Ok(()) };
        // A generator's own command runs beside its config, which need not be at the top.
        let folder = build.as_std().get_current_dir().unwrap_or(&self.clone.folder).to_owned();
        let mut build = self.clone.isolate(build);
        build.current_dir(folder);
        files::run_build(build).await
    }

    /// Pushes the waiting commits. Returns false if the branch has moved on.
    async fn push(&self, flags: &[&str]) -> StoreResult<bool> {
        let branch = self.push_branch().await?;
        let target = format!("{WORK}:refs/heads/{branch}");
        let push =
            [&["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"], flags, &["origin", &target]];
        let done = self.clone.try_git(&push.concat(), None).await?;
        let has_moved =
            ["[rejected]", "failed to update ref", "incorrect old value"].iter().any(|sign| done.stdout.contains(sign));
        if done.status.success() || has_moved {
            return Ok(done.status.success());
        }
        Err(StoreError::setup(format!("cannot push to {branch} at {}\n{}", self.clone.remote, done.output_tail()))
            .help("Give sitemend leave to push there, or set `review-branch` in [cms]."))
    }

    /// Looks for a draft on another branch, and for a submodule that was never fetched and may hold one.
    async fn claim_beyond_checkout(&self, address: &Url) -> StoreResult<AddressClaim> {
        let list =
            ["log", "--remotes", "--not", WORK, "--format=", "--name-only", "--no-renames", "--diff-filter=A", "-z"];
        let (added, wanted) = (self.clone.git(&list).await?, files::page_names(address));
        for path in added.split(['\0', '\n']).map(Path::new) {
            // An `index.md` has no name of its own, and goes by its folder's.
            let mut names = path.ancestors().map(files::page_name).filter(|name| !name.is_empty());
            if names.next().is_some_and(|name| wanted.contains(&name)) {
                return Ok(AddressClaim::Owned(format!("the file {} on another branch", path.display())));
            }
        }
        let listed = self.clone.try_git(&["config", "--file=.gitmodules", "--get-regexp", r"\.path$"], None).await?;
        let root = self.clone.folder.join(&self.settings.root);
        for (_, submodule) in listed.stdout.lines().filter_map(|line| line.split_once(".path ")) {
            let is_theme = submodule.starts_with("themes/");
            if names_a_file(address) || !is_theme && self.clone.folder.join(submodule).starts_with(&root) {
                return cannot_tell(&format!("it may be in the submodule {submodule}, which is not fetched"));
            }
        }
        Ok(AddressClaim::Nobody)
    }
}

/// Names the clone's folder, so that commits which wait for one branch are never carried to another.
/// The name must never change for the same settings: the folder may hold commits that are not pushed yet.
fn clone_name(remote: &str, branch: Option<&str>, review_branch: Option<&str>) -> String {
    // Only std's types are spelt here, so no rename changes the name. A test pins it.
    let key = format!("{:?}", (remote, branch, review_branch));
    format!("git-{}", &content_hash(key)[..12])
}

/// Reads a list of commits that sitemend keeps in the clone's `.git`.
fn read_commit_list(path: &Path) -> Vec<String> {
    std::fs::read_to_string(path).unwrap_or_default().lines().map(String::from).collect()
}

fn write_commit_list(path: &Path, commits: &[String]) -> StoreResult<()> {
    crate::save_state_file(path, commits.join("\n").as_bytes())
        .map_err(|error| StoreError::unavailable(format!("cannot write {}: {error}", path.display())))
}

fn refuse_secrets(before: &str, after: &str) -> StoreResult<()> {
    let Some(kind) = find_added_secret(before, after) else { return Ok(()) };
    let cause = format!("the change would publish what looks like {kind}");
    Err(StoreError::refused(cause).help("If it is none, make the change by hand."))
}

#[async_trait]
impl Store for GitStore {
    async fn check(&self) -> StoreResult<String> {
        let _lock = self.lock_and_refresh().await?;
        let commands = [(&self.settings.build, &self.clone.folder), (&self.settings.after_push, &self.config_folder)];
        for (command, folder) in commands {
            command.iter().try_for_each(|command| files::ensure_installed(command, folder))?;
        }
        Ok(format!("{} on {} at {}", self.files.count_pages().await?, self.branch().await?, self.clone.remote))
    }

    async fn prove_guard(&self) -> StoreResult<String> {
        let found = self.check().await?;
        let _lock = self.clone.lock().await?;
        self.push(&["--dry-run"]).await?;
        self.check_before_push().await?;
        let built =
            if self.settings.build.is_some() { "the build passes" } else { "there is no `build` to check repairs" };
        Ok(format!("{found}; a dry push to {} logs in; {built}", self.push_branch().await?))
    }

    async fn locate(&self, page: &Page) -> StoreResult<DocumentId> {
        let _lock = self.lock_and_refresh().await?;
        let id = self.files.locate(page).await?;
        if self.clone.resolve(&format!("{WORK}:{}", self.tracked_path(&id)?)).await?.is_none() {
            return Err(StoreError::refused(format!("{id} is made by the build, or is in a submodule"))
                .help("Repair its source."));
        }
        Ok(id)
    }

    async fn places_of(&self, page: &Page, query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        let _lock = self.lock_and_refresh().await?;
        self.files.places_of(page, query).await
    }

    async fn read(&self, id: &DocumentId) -> StoreResult<StoredDocument> {
        let _lock = self.lock_and_refresh().await?;
        let edit_at = format!("{} in {}", self.tracked_paths(id)?.join(", "), self.clone.remote);
        Ok(StoredDocument { edit_at, ..self.files.read(id).await? })
    }

    async fn write(&self, read: &StoredDocument, body: &str, summary: &str) -> StoreResult<String> {
        let _lock = self.lock_and_refresh().await?;
        let paths = self.tracked_paths(&read.id)?;
        refuse_secrets(read.text(), body)?;
        let version = self.files.write(read, body, summary).await?;
        self.commit(&paths, summary).await?;
        Ok(version)
    }

    async fn write_files(&self, read: &StoredDocument, files: &FileSet, summary: &str) -> StoreResult<String> {
        let _lock = self.lock_and_refresh().await?;
        let joined = |files: &FileSet| files.values().flatten().map(String::as_str).collect::<Vec<_>>().join("\n");
        let before = if let DocumentBody::Files(before) = &read.body { joined(before) } else { String::new() };
        refuse_secrets(&before, &joined(files))?;
        let version = self.files.write_files(read, files, summary).await?;
        self.commit(&self.tracked_paths(&read.id)?, summary).await?;
        Ok(version)
    }

    async fn claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        let _lock = self.lock_and_refresh().await?;
        match self.files.claim_on(address).await? {
            AddressClaim::Nobody => self.claim_beyond_checkout(address).await,
            claim => Ok(claim),
        }
    }

    async fn recent_claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        let _lock = self.lock_and_refresh().await?;
        match self.files.recent_claim_on(address).await? {
            AddressClaim::Nobody => self.claim_beyond_checkout(address).await,
            claim => Ok(claim),
        }
    }

    async fn sources(&self) -> StoreResult<Vec<SourceAddress>> {
        let _lock = self.lock_and_refresh().await?;
        self.files.sources().await
    }

    async fn history(&self, sources: &[SourceAddress]) -> StoreResult<StoreHistory> {
        let _lock = self.clone.lock().await?;
        self.files.history(sources).await
    }

    async fn project_tree(&self) -> StoreResult<Option<ProjectTree>> {
        let _lock = Some(self.lock_and_refresh().await?);
        if self.has_foreign_commits().await? {
            return Err(self.awaits_review("a fixer would run them"));
        }
        let (top, root) = (self.files.project_top()?, self.clone.folder.join(&self.settings.root));
        Ok(Some(ProjectTree { top, root, build: self.settings.build.clone(), is_repository: true, _lock }))
    }

    async fn prepare_built_folder(&self) -> StoreResult<()> {
        let Some(built_copy) = &self.built_copy else { return Ok(()) };
        let _lock = self.lock_and_refresh().await?;
        // An ignored folder outlives a checkout, and some generators leave the pages of deleted sources in it.
        if built_copy.is_subfolder() {
            let output = built_copy.output.to_string_lossy();
            self.clone.git(&["clean", "--quiet", "--force", "-d", "-x", "--", &output]).await?;
        }
        self.build().await?;
        built_copy.update().await
    }

    async fn publish(&self) -> StoreResult<()> {
        let _lock = self.clone.lock().await?;
        let mut dropped = Vec::new();
        for tries_left in [1, 0] {
            dropped.extend(self.clone.refresh(self.branch().await?).await?);
            if self.clone.unpushed_commits().await?.is_empty() {
                break;
            }
            self.check_before_push().await?;
            self.record_own_commits().await?;
            self.record_pending_hook().await?;
            if self.push(&[]).await? {
                self.clone.git(&["update-ref", &remote_ref(self.push_branch().await?), WORK]).await?;
                if let Some(built_copy) = &self.built_copy {
                    built_copy.update().await?;
                }
                break;
            }
            if tries_left == 0 {
                let cause = "the branch moved twice during the push; the commits wait for the next run";
                return Err(StoreError::busy(cause));
            }
        }
        self.after_push().await?;
        if dropped.is_empty() {
            return Ok(());
        }
        Err(StoreError::unavailable(format!("a newer edit clashed with, and replaced: {}", dropped.join("; "))))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_clone_keeps_the_name_that_the_first_release_gave_it() {
        assert_eq!(super::clone_name("/srv/café.git", None, Some("fixes")), "git-11d85353f0e8");
        assert_eq!(super::clone_name("/srv/บันทึก.git", None, None), "git-4d5ce97b79c4");
    }
}
