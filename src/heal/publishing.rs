//! Brings repairs to the public site, and takes back those that break its build or their page.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::SignedDuration;
use sitemend_base::fingerprint::digest;
use sitemend_config::heal::Lane;
use sitemend_ledger::edit_summary::{EditKind, EditSummary, ExpectedPage};
use sitemend_ledger::{Bug, BugStatus, OccurrenceState, WritePurpose, WriteRecord};
use sitemend_stores::StoreError;

use crate::lanes::post::LinkRemedies;
use crate::lanes::{fixer, post};
use crate::results::{BugDetails, HealReport};
use crate::undo::revert_repair;
use crate::write_gate::public_page_damage::find_damage;
use crate::{HealError, Healer, unhealthy_site_error};

/// A page that has not shown a repair in this time is no longer watched for it.
const MAX_DEPLOY_WAIT: SignedDuration = SignedDuration::from_hours(30 * 24);
/// For a deploy that is copying the page just then. A run takes it once.
const DAMAGE_RECHECK_DELAY: Duration = Duration::from_secs(3);

impl Healer<'_> {
    /// Covers what a killed or failed run left unpublished, too.
    pub(super) async fn publish(&mut self, worked: &mut HealReport) -> Result<()> {
        let mut unpublished = self.ledger.standing_repairs()?;
        unpublished.retain(|write| !write.published);
        worked.unpublished = None;
        match self.gate.publish().await? {
            Ok(()) => {}
            Err(StoreError::Refused(cause)) if !unpublished.is_empty() => {
                self.roll_back_build(&unpublished, &cause.to_string()).await?
            }
            Err(error) => {
                worked.unpublished = Some(format!("Publishing failed, and the next run tries it again: {error}"));
            }
        }
        Ok(())
    }

    /// After the site's build has refused these repairs.
    async fn roll_back_build(&mut self, writes: &[WriteRecord], cause: &str) -> Result<()> {
        let mut refusals = Vec::new();
        for write in writes.iter().rev() {
            let (mut bug, purpose) = (self.ledger.bug(write.bug)?, WritePurpose::Rollback(write.id));
            refusals.push((write.bug, revert_repair(&mut self.gate, self.ledger, &mut bug, write, purpose).await?));
        }
        let fails_anyway = matches!(self.gate.publish().await?, Err(StoreError::Refused(_)));
        for (id, refusal) in refusals {
            let mut bug = self.ledger.bug(id)?;
            match refusal {
                Some(refusal) => bug.set_status(BugStatus::Blocked, format!("publishing failed after the repair, which could not be rolled back: {refusal}\n{cause}")),
                None if fails_anyway => bug.set_status(BugStatus::Todo, "rolled back, as the site cannot be published even without the repair"),
                None => bug.set_status(BugStatus::Blocked, format!("publishing failed with this run's repairs, so they were rolled back. `sitemend heal {id}` tries this one alone.\n{cause}")),
            }
            self.gate.save_bug(&mut bug)?;
        }
        if fails_anyway {
            bail!(
                "the site cannot be published, with this run's repairs or without, so they were rolled back\n{cause}"
            );
        }
        Ok(())
    }

    /// Looks at the page of each repair from `first_write` on that has not been seen there with nothing broken.
    /// A deploy may bring a repair to its page long after the run that wrote it, and a sweep may have closed its bug.
    pub(super) async fn check_published_repairs(&mut self, first_write: u64, worked: &mut HealReport) -> Result<()> {
        let unchecked = if self.gate.run_id().is_some() { self.ledger.unchecked_repairs()? } else { Vec::new() };
        for write in unchecked.iter().rev().take_while(|write| write.id >= first_write) {
            let mut bug = self.ledger.bug(write.bug)?;
            match self.roll_back_if_damaging(&mut bug, write).await {
                Err(HealError::Hold(_)) if worked.bugs.iter().all(|entry| entry.bug.id != bug.id) => {
                    worked.bugs.push(BugDetails::new(bug));
                }
                Err(HealError::Unhealthy(why)) => return Err(unhealthy_site_error(&why)),
                Err(HealError::Fatal(error)) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives each bug that was written its status, by what its public page now shows.
    pub(super) async fn confirm_all(&mut self, written: Vec<(u64, LinkRemedies)>) -> Result<()> {
        let unchecked = self.ledger.unchecked_repairs()?;
        let mut confirmed = Ok(());
        for (id, remedies) in written {
            let mut bug = self.ledger.bug(id)?;
            if bug.status != BugStatus::Healing {
                continue;
            }
            if confirmed.is_err() {
                bug.set_status(BugStatus::Waiting, "the source is repaired, and the next run looks at the public page");
                self.gate.save_bug(&mut bug)?;
                continue;
            }
            let limit = self.site.config.heal.time_limit.0;
            let confirm = async {
                let ended = match bug.lane {
                    Some(Lane::Command) => Box::pin(fixer::confirm(self, &mut bug)).await,
                    _ => post::confirm(self, &mut bug, remedies).await,
                };
                if !matches!(ended, Err(HealError::Unhealthy(_) | HealError::Fatal(_))) {
                    for write in unchecked.iter().rev().filter(|write| write.bug == id) {
                        self.roll_back_if_damaging(&mut bug, write).await?;
                    }
                }
                ended
            };
            let ended = tokio::time::timeout(limit, confirm).await;
            let ended = ended
                .unwrap_or_else(|_| Err(HealError::Unavailable("the repair could not be verified in time".into())));
            let mut entry = BugDetails::new(bug.clone());
            confirmed = self.record_outcome(&mut bug, ended, &mut entry).map(drop);
        }
        confirmed
    }

    /// Looks at the public page for one of the bug's repairs. If the repair has broken something there, it is rolled
    /// back, and the bug is held. `bug` must have been compared with the page before this look, not after it.
    async fn roll_back_if_damaging(&mut self, bug: &mut Bug, write: &WriteRecord) -> Result<(), HealError> {
        let Some(mut expected) = self.ledger.undo_record(write.id)?.expected else { return Ok(()) };
        let later = self.later_edits(write)?;
        let has_changed_again = |address: &str| {
            let is_other_address =
                |edit: &EditSummary| matches!(edit.kind, EditKind::LinkRemoved | EditKind::LinkRepointed);
            later.iter().any(|edit| is_other_address(edit) && edit.old.as_deref() == Some(address))
        };
        expected.links.retain(|link| !has_changed_again(link.new.as_str()));
        let Some(damage) = self.lasting_damage(bug, &expected).await? else {
            let is_awaited =
                |key: &String| bug.occurrence(key).is_some_and(|one| matches!(one.fate, OccurrenceState::Written(_)));
            if !write.keys.iter().any(is_awaited) || self.gate.now() > write.at + MAX_DEPLOY_WAIT {
                self.policy.ensure_rest_is_healthy().await?;
                self.ledger.mark_checked(write)?;
            }
            return Ok(());
        };
        if self.is_edited_since(bug, write).await? {
            // It may be the editor's doing, and their edit is kept either way. The next sweep reports what is broken.
            return Ok(self.ledger.mark_checked(write)?);
        }
        *bug = self.ledger.bug(bug.id)?;
        let rolled_back = format!("the repair was rolled back, because once it was published {damage}");
        for tracked in bug.occurrences.iter_mut().filter(|tracked| write.keys.contains(&tracked.key)) {
            tracked.damage = Some(rolled_back.clone());
        }
        let reason =
            match revert_repair(&mut self.gate, self.ledger, bug, write, WritePurpose::Rollback(write.id)).await? {
                None => format!("{rolled_back}. Repair the page by hand"),
                Some(refusal) => {
                    format!("once the repair was published {damage}, and it could not be rolled back yet: {refusal}")
                }
            };
        bug.set_status(BugStatus::Blocked, &reason);
        self.gate.save_bug(bug)?;
        Err(HealError::Hold(reason))
    }

    /// Damage counts if it is still there after a pause, while the rest of the site is healthy.
    async fn lasting_damage(&mut self, bug: &Bug, expected: &ExpectedPage) -> Result<Option<String>, HealError> {
        if find_damage(self.site, bug, expected).await?.is_none() {
            return Ok(None);
        }
        if !std::mem::replace(&mut self.has_paused, true) {
            self.site.clock.sleep(DAMAGE_RECHECK_DELAY).await;
        }
        self.policy.ensure_rest_is_healthy().await?;
        let damage = find_damage(self.site, bug, expected).await?;
        if damage.is_some() {
            self.policy.ensure_rest_is_healthy().await?;
        }
        Ok(damage)
    }

    /// What sitemend has done to the same document since.
    fn later_edits(&self, write: &WriteRecord) -> Result<Vec<EditSummary>> {
        let mut edits = Vec::new();
        for later in self.ledger.standing_repairs()? {
            if later.id > write.id && later.document == write.document {
                edits.extend(self.ledger.undo_record(later.id)?.summary);
            }
        }
        Ok(edits)
    }

    async fn is_edited_since(&mut self, bug: &mut Bug, write: &WriteRecord) -> Result<bool, HealError> {
        match self.gate.document(write.document.clone()).read(bug).await {
            Ok(stored) => Ok(self
                .gate
                .own_writes_between(&write.document, &write.to, &digest(&stored.body.hashed_form()))?
                .is_none()),
            // It has been deleted or renamed.
            Err(HealError::Hold(_)) => Ok(true),
            Err(stop) => Err(stop),
        }
    }
}
