//! The `after-push` hook. A note in the clone outlives a kill or a failure, until the hook has succeeded once.

use std::path::PathBuf;
use std::time::Duration;

use sitemend_config::process;
use sitemend_config::process::ToCommand;

use super::clone::WORK;
use super::{Git, read_note, write_note};
use crate::CmsError;

const TIME_LIMIT: Duration = Duration::from_secs(5 * 60);

impl Git {
    /// Notes the commit that is about to be pushed, after any that the hook is still owed for.
    pub(super) async fn note_push(&self) -> Result<(), CmsError> {
        if self.settings.after_push.is_none() {
            return Ok(());
        }
        let mut commits = Vec::from_iter(self.owed_commit().await?);
        commits.push(self.clone.git(&["rev-parse", WORK]).await?);
        write_note(&self.push_note(), &commits)
    }

    pub(super) async fn after_push(&self) -> Result<(), CmsError> {
        if let Some(hook) = &self.settings.after_push
            && let Some(commit) = self.owed_commit().await?
        {
            self.check_out_trusted().await?;
            let mut command = self.clone.isolate(hook.at(&self.home));
            command.env("SITEMEND_BRANCH", self.destination().await?).env("SITEMEND_BASE", self.branch().await?);
            command.env("SITEMEND_COMMIT", commit);
            let failed =
                |why| CmsError::Unavailable(format!("the repairs were pushed, but `after-push` failed: {why}"));
            let done = process::run(command, None, TIME_LIMIT).await.map_err(|error| failed(format!("{error:#}")))?;
            if !done.status.success() {
                return Err(failed(format!("{}\n{}", done.status, done.last_words())));
            }
        }
        let _ = std::fs::remove_file(self.push_note());
        Ok(())
    }

    /// The newest noted commit that the remote's branch has. A push that failed, or a branch that is gone, has none.
    async fn owed_commit(&self) -> Result<Option<String>, CmsError> {
        let pushed = format!("refs/remotes/origin/{}", self.destination().await?);
        for commit in read_note(&self.push_note()).into_iter().rev() {
            if self.clone.holds(&["merge-base", "--is-ancestor", &commit, &pushed]).await? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    fn push_note(&self) -> PathBuf {
        self.clone.folder.join(".git/sitemend-after-push")
    }
}
