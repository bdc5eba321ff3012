//! Brings writes to the public site: the store's own step, then the `after-write` hook.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Gate;
use crate::cms::CmsError;
use crate::heal::hook;
use crate::ledger::WriteState;

impl Gate<'_> {
    /// Covers what a killed or failed run left unpublished, too. What fails here is tried again by the next run.
    pub async fn publish(&self) -> Result<Result<(), CmsError>> {
        let pending = self.ledger.writes(|write| write.state == WriteState::Made && !write.published)?;
        let Some(cms) = self.cms.as_ref().filter(|_| self.run.is_some() && !pending.is_empty()) else {
            return Ok(Ok(()));
        };
        if let Err(error) = cms.publish().await {
            return Ok(Err(error));
        }
        if let Some(after_write) = &self.config.heal.after_write {
            let mut purged = BTreeSet::new();
            for write in &pending {
                let bug = self.ledger.bug(write.bug)?;
                if purged.insert(bug.page.clone())
                    && let Err(error) = hook::call(after_write, "heal.after-write", self.config, &bug).await
                {
                    return Ok(Err(CmsError::Unavailable(format!("`after-write` failed: {error:#}"))));
                }
            }
        }
        self.ledger.mark_published(pending)?;
        Ok(Ok(()))
    }
}
