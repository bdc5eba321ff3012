//! Brings writes to the public site: first the redirects that go with them, then the store's own step, such as a build,
//! and then the `after-write` hook.

use std::collections::BTreeSet;

use anyhow::Result;
use sitemend_ledger::{WriteRecord, WriteState};
use sitemend_stores::StoreError;

use super::WriteGate;
use crate::user_hooks;

pub(crate) enum PublishOutcome {
    /// Nothing is left to publish.
    Published,
    /// The store refused to publish the site as it is, which a repair may have caused.
    BuildFailed(String),
    /// Publishing failed for another reason, and the next run tries it again.
    Failed(String),
}

impl WriteGate<'_> {
    /// Publishes all writes that were made, including those that a killed or failed run left unpublished.
    pub(crate) async fn publish(&mut self) -> Result<PublishOutcome> {
        let unsent = self.update_redirects().await?;
        Ok(match (self.publish_writes(unsent.as_deref()).await?, unsent) {
            (PublishOutcome::Published, Some(why)) => PublishOutcome::Failed(why),
            (outcome, _) => outcome,
        })
    }

    /// `unsent` says why their redirects are not in place. The writes then stay unpublished, so that the daemon returns.
    async fn publish_writes(&mut self, unsent: Option<&str>) -> Result<PublishOutcome> {
        let pending = self.ledger.writes(|write| write.state == WriteState::Made && !write.published)?;
        let (Some(store), Some(last), Some(_)) = (&self.store, pending.last().map(|write| write.id), &self.run) else {
            return Ok(PublishOutcome::Published);
        };
        if let Some((_, why)) = self.unpublished.as_ref().filter(|(tried, _)| *tried == last) {
            return Ok(PublishOutcome::Failed(why.clone()));
        }
        let outcome = match store.publish().await {
            Ok(()) => self.run_after_write_hook(pending, unsent).await?,
            Err(StoreError::Refused(why)) => PublishOutcome::BuildFailed(why.to_string()),
            Err(error) => PublishOutcome::Failed(error.to_string()),
        };
        self.unpublished = match &outcome {
            PublishOutcome::Published => None,
            PublishOutcome::BuildFailed(why) | PublishOutcome::Failed(why) => Some((last, why.clone())),
        };
        Ok(outcome)
    }

    /// Calls the hook once for each page, and then marks the writes as published.
    async fn run_after_write_hook(&self, pending: Vec<WriteRecord>, unsent: Option<&str>) -> Result<PublishOutcome> {
        if let Some(after_write) = &self.config.heal.after_write {
            let mut pages = BTreeSet::new();
            for write in &pending {
                let bug = self.ledger.bug(write.bug)?;
                if pages.insert(bug.page.clone())
                    && let Err(error) = user_hooks::call(after_write, "heal.after-write", self.config, &bug).await
                {
                    return Ok(PublishOutcome::Failed(format!("`after-write` failed: {error:#}")));
                }
            }
        }
        if let Some(why) = unsent {
            return Ok(PublishOutcome::Failed(why.into()));
        }
        self.ledger.mark_published(pending)?;
        Ok(PublishOutcome::Published)
    }
}
