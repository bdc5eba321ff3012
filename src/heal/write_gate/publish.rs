//! Brings writes to the public site: the store's own step, then the `after-write` hook.

use std::collections::BTreeSet;

use anyhow::Result;
use sitemend_ledger::{WriteRecord, WriteState};
use sitemend_stores::StoreError;

use super::WriteGate;
use crate::user_hooks;

impl WriteGate<'_> {
    /// Covers what a killed or failed run left unpublished, too. What fails here is tried again by the next run.
    pub async fn publish(&mut self) -> Result<Result<(), StoreError>> {
        let pending = self.ledger.writes(|write| write.state == WriteState::Made && !write.published)?;
        let (Some(store), Some(last), Some(_)) = (&self.store, pending.last().map(|write| write.id), &self.run) else {
            return Ok(Ok(()));
        };
        if let Some((_, why)) = self.unpublished.as_ref().filter(|(tried, _)| *tried == last) {
            return Ok(Err(StoreError::unavailable(why)));
        }
        let published = match store.publish().await {
            Ok(()) => self.run_after_write_hook(pending).await?,
            failed => failed,
        };
        self.unpublished = published.as_ref().err().map(|error| (last, error.to_string()));
        Ok(published)
    }

    async fn run_after_write_hook(&self, pending: Vec<WriteRecord>) -> Result<Result<(), StoreError>> {
        if let Some(after_write) = &self.config.heal.after_write {
            let mut purged = BTreeSet::new();
            for write in &pending {
                let bug = self.ledger.bug(write.bug)?;
                if purged.insert(bug.page.clone())
                    && let Err(error) = user_hooks::call(after_write, "heal.after-write", self.config, &bug).await
                {
                    return Ok(Err(StoreError::unavailable(format!("`after-write` failed: {error:#}"))));
                }
            }
        }
        self.ledger.mark_published(pending)?;
        Ok(Ok(()))
    }
}
