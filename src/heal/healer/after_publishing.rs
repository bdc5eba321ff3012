//! Looks at the public pages once the writes are published: first for damage, and then to close their bugs.

use std::collections::BTreeSet;

use anyhow::Result;
use sitemend_config::heal::Lane;
use sitemend_ledger::BugStatus;

use super::Healer;
use crate::error::HealError;
use crate::lanes::{self, routing};
use crate::results::BugDetails;

impl Healer<'_> {
    /// Has the gate check each repair from `first_write` on that has not yet been seen on its page with nothing broken.
    /// A deploy may bring a repair to its page long after the run that wrote it, and a sweep may have closed its bug.
    pub(super) async fn check_published_repairs(&mut self, first_write: u64) -> Result<()> {
        if self.context.gate.is_dry_run() {
            return Ok(());
        }
        let ledger = self.context.ledger;
        for write in ledger.unchecked_repairs()?.iter().rev().take_while(|write| write.id >= first_write) {
            let mut bug = ledger.bug(write.bug)?;
            match self.context.gate.roll_back_if_damaging(&self.context.policy, &mut bug, write).await {
                Ok(()) => {}
                Err(HealError::Hold(_)) if !self.is_in_report(&bug) => self.report.bugs.push(BugDetails::new(bug)),
                Err(error) => error.ensure_run_can_continue()?,
            }
        }
        Ok(())
    }

    /// Looks again at the listings that this run has held for want of a document, if it has since repaired what they
    /// show. Their turn comes before that of their posts.
    pub(super) async fn revisit_listings(&mut self) -> Result<()> {
        let (ledger, run) = (self.context.ledger, self.context.gate.run_id());
        let repairs = ledger.standing_repairs()?;
        let keys =
            BTreeSet::from_iter(repairs.iter().filter(|write| Some(write.run) == run).flat_map(|write| &write.keys));
        let ids = Vec::from_iter(self.report.bugs.iter().map(|details| details.bug.id).filter(|_| !keys.is_empty()));
        for id in ids {
            let mut bug = ledger.bug(id)?;
            let is_listing = bug.lane == Some(Lane::Hold) && routing::lane_for(self.context.site, &bug) == Lane::Post;
            let is_mended = bug.present_occurrences().all(|tracked| keys.contains(&tracked.key));
            if bug.status == BugStatus::Blocked && is_listing && is_mended && !self.context.stop.is_cancelled() {
                let (result, mut details) =
                    (lanes::process_bug(&mut self.context, &mut bug).await, BugDetails::new(bug.clone()));
                self.record_result(&mut bug, result, &mut details)?;
            }
        }
        Ok(())
    }

    /// Gives each bug that was written its status, by what its public page now shows.
    pub(super) async fn confirm_written_bugs(&mut self) -> Result<()> {
        let unchecked = self.context.ledger.unchecked_repairs()?;
        let time_limit = self.context.site.config.heal.time_limit.0;
        let mut confirmed = Ok(());
        for (id, remedies) in std::mem::take(&mut self.written) {
            let context = &mut self.context;
            let mut bug = context.ledger.bug(id)?;
            if bug.status != BugStatus::Healing {
                continue;
            }
            if confirmed.is_err() {
                bug.set_status(BugStatus::Waiting, "the source is repaired, and the next run looks at the public page");
                context.gate.save_bug(&mut bug)?;
                continue;
            }
            let confirm = async {
                let result = lanes::confirm_repair(context, &mut bug, remedies).await;
                if !matches!(result, Err(HealError::Unhealthy(_) | HealError::Fatal(_))) {
                    for write in unchecked.iter().rev().filter(|write| write.bug == id) {
                        context.gate.roll_back_if_damaging(&context.policy, &mut bug, write).await?;
                    }
                }
                result
            };
            let too_late = |_| Err(HealError::unavailable("the repair could not be verified in time"));
            let result = tokio::time::timeout(time_limit, confirm).await.unwrap_or_else(too_late);
            let mut details = BugDetails::new(bug.clone());
            confirmed = self.record_result(&mut bug, result, &mut details);
        }
        confirmed
    }
}
