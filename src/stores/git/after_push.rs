//! The `after-push` hook. A record in the clone outlives a kill or a failure, until the hook has succeeded once.

use std::path::PathBuf;
use std::time::Duration;

use sitemend_config::process;
use sitemend_config::process::ToCommand;

use super::clone::{WORK, remote_ref};
use super::{GitStore, read_commit_list, write_commit_list};
use crate::{StoreError, StoreResult};

const TIME_LIMIT: Duration = Duration::from_secs(5 * 60);

impl GitStore {
    /// Records the commit that is about to be pushed, after any that the hook is still owed for.
    pub(super) async fn record_pending_hook(&self) -> StoreResult<()> {
        if self.settings.after_push.is_none() {
            return Ok(());
        }
        let mut commits = Vec::from_iter(self.commit_awaiting_hook().await?);
        commits.push(self.clone.git(&["rev-parse", WORK]).await?);
        write_commit_list(&self.pending_hook_file(), &commits)
    }

    pub(super) async fn after_push(&self) -> StoreResult<()> {
        if let Some(hook) = &self.settings.after_push
            && let Some(commit) = self.commit_awaiting_hook().await?
        {
            self.check_out_trusted().await?;
            let mut command = self.clone.isolate(hook.command_in(&self.config_folder));
            command.env("SITEMEND_BRANCH", self.push_branch().await?).env("SITEMEND_BASE", self.branch().await?);
            command.env("SITEMEND_COMMIT", commit);
            let failed =
                |why| StoreError::unavailable(format!("the repairs were pushed, but `after-push` failed: {why}"));
            let done = process::run(command, None, TIME_LIMIT).await.map_err(|error| failed(format!("{error:#}")))?;
            if !done.status.success() {
                return Err(failed(format!("{}\n{}", done.status, done.output_tail())));
            }
        }
        let _ = std::fs::remove_file(self.pending_hook_file());
        Ok(())
    }

    /// Finds the newest recorded commit that the remote's branch has. A push that failed, or a branch that is gone, has
    /// none.
    async fn commit_awaiting_hook(&self) -> StoreResult<Option<String>> {
        let pushed = remote_ref(self.push_branch().await?);
        for commit in read_commit_list(&self.pending_hook_file()).into_iter().rev() {
            if self.clone.succeeds(&["merge-base", "--is-ancestor", &commit, &pushed]).await? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    fn pending_hook_file(&self) -> PathBuf {
        self.clone.folder.join(".git/sitemend-after-push")
    }
}
