//! Brings repairs to the public site, and takes back those that break its build or their page.

use anyhow::{Result, bail};
use jiff::SignedDuration;

use super::gate::public_check::find_damage;
use super::undo::take_back;
use super::{Healer, Stop};
use crate::changes::{EditKind, EditSummary};
use crate::cms::CmsError;
use crate::ledger::{Bug, Fate, Purpose, Status, Write, digest};
use crate::report::worked::Worked;

/// A page that has not shown a repair in this time is no longer watched for it.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Healer<'_> {
    /// Covers what a killed or failed run left unpublished, too.
    pub(super) async fn publish(&mut self, worked: &mut Worked) -> Result<()> {
        let mut unpublished = self.ledger.standing_repairs()?;
        unpublished.retain(|write| !write.published);
        worked.unpublished = None;
        match self.gate.publish().await? {
            Ok(()) => {}
            Err(CmsError::Refused(cause)) if !unpublished.is_empty() => {
                self.roll_back_build(&unpublished, &cause).await?
            }
            Err(error) => {
                worked.unpublished = Some(format!("Publishing failed, and the next run tries it again: {error}"));
            }
        }
        Ok(())
    }

    /// After the site's build has refused these repairs.
    async fn roll_back_build(&mut self, writes: &[Write], cause: &str) -> Result<()> {
        let mut refusals = Vec::new();
        for write in writes.iter().rev() {
            let (mut bug, purpose) = (self.ledger.bug(write.bug)?, Purpose::Rollback(write.id));
            refusals.push((write.bug, take_back(&mut self.gate, self.ledger, &mut bug, write, purpose).await?));
        }
        let fails_anyway = matches!(self.gate.publish().await?, Err(CmsError::Refused(_)));
        for (id, refusal) in refusals {
            let mut bug = self.ledger.bug(id)?;
            match refusal {
                Some(refusal) => bug.set(Status::Blocked, format!("publishing failed after the repair, which could not be rolled back: {refusal}\n{cause}")),
                None if fails_anyway => bug.set(Status::Todo, "rolled back, as the site cannot be published even without the repair"),
                None => bug.set(Status::Blocked, format!("publishing failed with this run's repairs, so they were rolled back. `sitemend heal {id}` tries this one alone.\n{cause}")),
            }
            self.gate.save(&mut bug)?;
        }
        if fails_anyway {
            bail!(
                "the site cannot be published, with this run's repairs or without, so they were rolled back\n{cause}"
            );
        }
        Ok(())
    }

    /// Looks at the public page for one of the bug's repairs. If the repair has broken something there, it is rolled
    /// back, and the bug is held. `bug` must have been compared with the page before this look, not after it.
    pub(super) async fn check_published(&mut self, bug: &mut Bug, write: &Write) -> Result<(), Stop> {
        let Some(mut expected) = self.ledger.undo_record(write.id)?.expected else { return Ok(()) };
        let later = self.later_edits(write)?;
        let has_changed_again = |address: &str| {
            let is_other_address =
                |edit: &EditSummary| matches!(edit.kind, EditKind::LinkRemoved | EditKind::LinkRepointed);
            later.iter().any(|edit| is_other_address(edit) && edit.old.as_deref() == Some(address))
        };
        expected.links.retain(|link| !has_changed_again(link.new.as_str()));
        let Some(damage) = find_damage(self.site, bug, &expected).await? else {
            let is_awaited = |key: &String| bug.tracked(key).is_some_and(|one| matches!(one.fate, Fate::Written(_)));
            if !write.keys.iter().any(is_awaited) || self.gate.now() > write.at + LONGEST_WAIT {
                self.policy.ensure_rest_is_healthy().await?;
                self.ledger.mark_checked(write)?;
            }
            return Ok(());
        };
        self.policy.ensure_rest_is_healthy().await?;
        if self.is_edited_since(bug, write).await? {
            // It may be the editor's doing, and their edit is kept either way. The next sweep reports what is broken.
            return Ok(self.ledger.mark_checked(write)?);
        }
        *bug = self.ledger.bug(bug.id)?;
        let reason = match take_back(&mut self.gate, self.ledger, bug, write, Purpose::Rollback(write.id)).await? {
            None => {
                format!("the repair was rolled back, because once it was published {damage}. Repair the page by hand")
            }
            Some(refusal) => {
                format!("once the repair was published {damage}, and it could not be rolled back yet: {refusal}")
            }
        };
        bug.set(Status::Blocked, &reason);
        self.gate.save(bug)?;
        Err(Stop::Hold(reason))
    }

    /// What sitemend has done to the same document since.
    fn later_edits(&self, write: &Write) -> Result<Vec<EditSummary>> {
        let mut edits = Vec::new();
        for later in self.ledger.standing_repairs()? {
            if later.id > write.id && later.document == write.document {
                edits.extend(self.ledger.undo_record(later.id)?.summary);
            }
        }
        Ok(edits)
    }

    async fn is_edited_since(&mut self, bug: &mut Bug, write: &Write) -> Result<bool, Stop> {
        match self.gate.document(write.document.clone()).read(bug).await {
            Ok(stored) => {
                Ok(self.gate.own_writes_between(&write.document, &write.to, &digest(&stored.body))?.is_none())
            }
            // It has been deleted or renamed.
            Err(Stop::Hold(_)) => Ok(true),
            Err(stop) => Err(stop),
        }
    }
}
