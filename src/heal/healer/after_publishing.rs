//! Looks at the public pages once the writes are published: first for damage, and then to close their bugs.

use anyhow::Result;
use sitemend_ledger::BugStatus;

use super::Healer;
use crate::error::HealError;
use crate::lanes;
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
