//! Rolls a repair back when the store altered it, when it broke the site's build, or when it broke its public page.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use sitemend_ledger::edit_summary::{EditKind, ExpectedPage};
use sitemend_ledger::{Bug, BugStatus, UndoRecord, WritePurpose, WriteRecord};
use sitemend_stores::StoredDocument;

use super::WriteGate;
use super::policy::WritePolicy;
use super::policy::authorize::WritePermit;
use super::public_page_damage::find_damage;
use super::publish::PublishOutcome;
use crate::bug_page::is_written;
use crate::document_change::DocumentChange;
use crate::error::{Explanation, HealError, HealResult};

/// A page that has not shown a repair in this time is no longer watched for it.
const MAX_DEPLOY_WAIT: SignedDuration = SignedDuration::from_hours(30 * 24);
/// The pause before damage is looked for again, as a deploy may be copying the page. A run pauses only once.
const DAMAGE_RECHECK_DELAY: Duration = Duration::from_secs(3);

impl WriteGate<'_> {
    /// Rolls back a repair that the store did not keep as it was sent, and returns what to tell a person. The guard is
    /// the version that the repair left, so an edit since then is never lost to this.
    pub(super) async fn roll_back_altered(
        &self,
        record: &UndoRecord,
        bug: &mut Bug,
        stored: &mut StoredDocument,
        how: &str,
    ) -> HealResult<Explanation> {
        let change = DocumentChange::between(&stored.body, &record.before).ok_or(HealError::Conflict)?;
        let purpose = WritePurpose::Rollback(record.write.id);
        let sent = match self.send(bug, stored, change, purpose, Vec::new(), WritePermit::default()).await {
            Err(HealError::Conflict | HealError::Hold(_)) => {
                let path = self.ledger.undo_path(record.write.id);
                let help = format!("Compare the document with \"before\" in {}", path.display());
                return Ok(Explanation::new(format!("{how}, and it can no longer be rolled back"), help));
            }
            sent => sent?,
        };
        *stored = self.store()?.read(&stored.id).await?;
        let rollback = self.ledger.undo_record(sent.id)?;
        if rollback.write.answer.is_none() && stored.body == rollback.before {
            let trouble = sent.trouble.unwrap_or_default();
            return Err(HealError::Unavailable(format!("{how}, and the rollback must wait: {trouble}")));
        }
        Ok(match Box::pin(self.settle(rollback, bug, stored)).await? {
            None => Explanation::new(format!("{how}, so the write was rolled back"), "Repair the page by hand"),
            Some(trouble) => trouble.context(format!("{how}, and the rollback failed too")),
        })
    }

    /// Publishes, and rolls the unpublished repairs back if the site's build fails. Returns why publishing must be
    /// tried again, if it must.
    pub(crate) async fn publish_or_roll_back(&mut self) -> Result<Option<String>> {
        let mut unpublished = self.ledger.standing_repairs()?;
        unpublished.retain(|write| !write.published);
        match self.publish().await? {
            PublishOutcome::Published => {}
            PublishOutcome::BuildFailed(cause) if !unpublished.is_empty() => {
                self.roll_back_build(&unpublished, &cause).await?;
            }
            PublishOutcome::BuildFailed(why) | PublishOutcome::Failed(why) => return Ok(Some(why)),
        }
        Ok(None)
    }

    async fn roll_back_build(&mut self, writes: &[WriteRecord], cause: &str) -> Result<()> {
        let mut refusals = Vec::new();
        for write in writes.iter().rev() {
            let mut bug = self.ledger.bug(write.bug)?;
            refusals.push((write.bug, self.revert_repair(&mut bug, write, WritePurpose::Rollback(write.id)).await?));
        }
        let fails_anyway = matches!(self.publish().await?, PublishOutcome::BuildFailed(_));
        for (id, refusal) in refusals {
            let mut bug = self.ledger.bug(id)?;
            if let Some(refusal) = refusal {
                let why = "publishing failed after the repair, which could not be rolled back";
                bug.set_status(BugStatus::Blocked, format!("{why}: {refusal}\n{cause}"));
            } else if fails_anyway {
                bug.set_status(BugStatus::Todo, "rolled back, as the site cannot be published even without the repair");
            } else {
                let why = "publishing failed with this run's repairs, so they were rolled back";
                let help = format!("`sitemend heal {id}` tries this one alone.");
                bug.set_status(BugStatus::Blocked, format!("{why}. {help}\n{cause}"));
            }
            self.save_bug(&mut bug)?;
        }
        let why = "the site cannot be published, with this run's repairs or without, so they were rolled back";
        ensure!(!fails_anyway, "{why}\n{cause}");
        Ok(())
    }

    /// Looks at the public page for one of the bug's repairs. If the repair has broken something there, it is rolled
    /// back, and the bug is held. `bug` must have been compared with the page before this look, not after it.
    pub(crate) async fn roll_back_if_damaging(
        &mut self,
        policy: &WritePolicy<'_>,
        bug: &mut Bug,
        write: &WriteRecord,
    ) -> HealResult<()> {
        let Some(expected) = self.still_expected(write)? else { return Ok(()) };
        let Some(damage) = self.lasting_damage(policy, bug, &expected).await? else {
            let is_awaited = write.keys.iter().filter_map(|key| bug.occurrence(key)).any(is_written);
            if !is_awaited || self.now() > write.at + MAX_DEPLOY_WAIT {
                policy.ensure_rest_is_healthy().await?;
                self.ledger.mark_checked(write)?;
            }
            return Ok(());
        };
        let is_edited_since = match self.read(&write.document, bug).await {
            // The document has been deleted or renamed.
            Err(HealError::Hold(_)) => true,
            stored => self.own_writes_since(write, &stored?)?.is_none(),
        };
        if is_edited_since {
            // It may be the editor's doing, and their edit is kept either way. The next sweep reports what is broken.
            return Ok(self.ledger.mark_checked(write)?);
        }
        *bug = self.ledger.bug(bug.id)?;
        let rolled_back = format!("the repair was rolled back, because once it was published {damage}");
        for tracked in bug.occurrences.iter_mut().filter(|tracked| write.keys.contains(&tracked.key)) {
            tracked.damage = Some(rolled_back.clone());
        }
        let why = match self.revert_repair(bug, write, WritePurpose::Rollback(write.id)).await? {
            None => Explanation::new(rolled_back, "Repair the page by hand"),
            Some(refusal) => {
                format!("once the repair was published {damage}, and it could not be rolled back yet: {refusal}").into()
            }
        };
        bug.set_status(BugStatus::Blocked, why.to_string());
        self.save_bug(bug)?;
        Err(HealError::Hold(why))
    }

    /// Returns what the write's page must show, without the links that later repairs have changed again.
    fn still_expected(&self, write: &WriteRecord) -> Result<Option<ExpectedPage>> {
        let Some(mut expected) = self.ledger.undo_record(write.id)?.expected else { return Ok(None) };
        for later in self.later_repairs(write)? {
            for edit in self.ledger.undo_record(later.id)?.summary {
                if matches!(edit.kind, EditKind::LinkRemoved | EditKind::LinkRepointed) {
                    expected.links.retain(|link| edit.old.as_deref() != Some(link.new.as_str()));
                }
            }
        }
        Ok(Some(expected))
    }

    /// Returns damage that is still there after a pause, while the rest of the site is healthy.
    async fn lasting_damage(
        &mut self,
        policy: &WritePolicy<'_>,
        bug: &Bug,
        expected: &ExpectedPage,
    ) -> HealResult<Option<String>> {
        if find_damage(policy.site, bug, expected).await?.is_none() {
            return Ok(None);
        }
        if !std::mem::replace(&mut self.has_paused, true) {
            self.clock.sleep(DAMAGE_RECHECK_DELAY).await;
        }
        policy.ensure_rest_is_healthy().await?;
        let damage = find_damage(policy.site, bug, expected).await?;
        if damage.is_some() {
            policy.ensure_rest_is_healthy().await?;
        }
        Ok(damage)
    }
}
