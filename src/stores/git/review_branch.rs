//! Keeps unreviewed commits from being run. Many may push to a review branch who may not push to the site's own.
//!
//! An author's name proves nothing, so a commit is sitemend's only if this clone recorded it before pushing it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::clone::{WORK, remote_ref};
use super::{GitStore, read_commit_list, write_commit_list};
use crate::{StoreError, StoreResult};

impl GitStore {
    /// Whether the work rests on commits that others pushed to the review branch, and that are not merged yet.
    pub(super) async fn has_foreign_commits(&self) -> StoreResult<bool> {
        if self.settings.review_branch.is_none() {
            return Ok(false);
        }
        let own = self.own_commits().await?;
        Ok(self.unmerged(&[]).await?.iter().any(|commit| !own.contains(commit)))
    }

    /// Checks out the work without others' unmerged commits. Returns those of our own that do not apply without them.
    pub(super) async fn check_out_trusted(&self) -> StoreResult<Vec<String>> {
        let mut left_out = Vec::new();
        if !self.has_foreign_commits().await? {
            self.clone.check_out(WORK).await?;
            return Ok(left_out);
        }
        let own = self.own_commits().await?;
        let repairs = self.unmerged(&["--no-merges"]).await?.into_iter().filter(|commit| own.contains(commit));
        self.clone.check_out(&remote_ref(self.branch().await?)).await?;
        for commit in repairs {
            let pick = ["cherry-pick", "--no-gpg-sign", "--keep-redundant-commits", "-Xno-renames", &commit];
            if !self.clone.succeeds(&pick).await? {
                self.clone.check_out("HEAD").await?;
                left_out.push(commit);
            }
        }
        Ok(left_out)
    }

    /// Records which unmerged commits are sitemend's. After the push, they cannot be told from anyone else's.
    pub(super) async fn record_own_commits(&self) -> StoreResult<()> {
        if self.settings.review_branch.is_none() {
            return Ok(());
        }
        let (own, mut unmerged) = (self.own_commits().await?, self.unmerged(&[]).await?);
        unmerged.retain(|commit| own.contains(commit));
        write_commit_list(&self.own_commits_file(), &unmerged)
    }

    pub(super) fn awaits_review(&self, why: &str) -> StoreError {
        let branch = self.settings.review_branch.as_deref().unwrap_or_default();
        let cause = format!("the branch {branch} has commits that sitemend did not make and will not run, and {why}");
        StoreError::busy(cause).help("Merge or delete that branch.")
    }

    /// Lists the recorded commits, and those that were made here and have not been pushed.
    async fn own_commits(&self) -> StoreResult<BTreeSet<String>> {
        let unpushed = self.clone.git(&["rev-list", WORK, "--not", "--remotes"]).await?;
        Ok(unpushed.lines().map(String::from).chain(read_commit_list(&self.own_commits_file())).collect())
    }

    /// Lists the commits of the work that the site's branch lacks, oldest first.
    async fn unmerged(&self, flags: &[&str]) -> StoreResult<Vec<String>> {
        let range = format!("{}..{WORK}", remote_ref(self.branch().await?));
        let listed = self.clone.git(&[&["rev-list", "--reverse", "--topo-order", &range], flags].concat()).await?;
        Ok(listed.lines().map(String::from).collect())
    }

    fn own_commits_file(&self) -> PathBuf {
        self.clone.folder.join(".git/sitemend-own-commits")
    }
}
