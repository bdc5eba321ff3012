//! Finds out from the stored document what became of a write. The same steps follow an answer, a lost answer and
//! a kill.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_base::document::DocumentId;
use sitemend_config::cms::CmsConfig as StoreSettings;
use sitemend_ledger::{Bug, BugStatus, ManualOverride, OccurrenceState, UndoRecord, WritePurpose, WriteState};
use sitemend_stores::StoredDocument;

use super::{WriteGate, WritePermit};
use crate::HealError;
use crate::document_change::DocumentChange;

/// A request may still be carried out after its sender has died or given up.
const MAX_TIME_IN_FLIGHT: SignedDuration = SignedDuration::from_hours(1);

enum ReadBack {
    /// Stored as it was sent, whatever has been edited since.
    Made,
    /// The store still holds what the write left, and that is not what was sent.
    Altered(String),
    /// It happened, and the text differs: by an editor's hand or the store's.
    MadeThenChanged,
    NotMade,
    NotYet,
}

fn compare_with_stored(record: &UndoRecord, stored: &StoredDocument, overtaken: bool, now: Timestamp) -> ReadBack {
    let write = &record.write;
    let touched = record.untouchable.iter().find(|(name, value)| stored.untouchable.get(*name) != Some(value));
    let change = DocumentChange::from_record(record);
    match &write.answer {
        Some(left) if *left != stored.version => ReadBack::Made,
        Some(_) if stored.body == record.before => {
            ReadBack::Altered("the store said that it saved the text, and did not".into())
        }
        Some(_) if stored.body != record.after => {
            ReadBack::Altered("the store saved other text than it was sent".into())
        }
        Some(_) => touched.map_or(ReadBack::Made, |(name, was)| {
            ReadBack::Altered(format!("the document's {name} changed with the save (it was \"{was}\")"))
        }),
        None if overtaken => ReadBack::NotMade,
        None if stored.body == record.after => ReadBack::Made,
        None if stored.body == record.before && now.duration_since(write.at) < MAX_TIME_IN_FLIGHT => ReadBack::NotYet,
        None if change.was_cut_off_in(&stored.body) => ReadBack::Altered("the write stopped between two files".into()),
        None if change.is_visible_in(&stored.body) => ReadBack::MadeThenChanged,
        None => ReadBack::NotMade,
    }
}

impl WriteGate<'_> {
    /// Settles what earlier runs left in doubt. A document that cannot be read now stays in doubt.
    pub async fn settle_writes_in_doubt(&self) -> Result<()> {
        for write in self.ledger.writes(|write| write.state == WriteState::InDoubt)? {
            let mut bug = self.ledger.bug(write.bug)?;
            if let Err(HealError::Fatal(error)) = self.read_settled(&write.document, &mut bug).await {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Stops the lane if a write of `in_hand` turns out to need a person.
    pub(super) async fn read_settled(&self, id: &DocumentId, in_hand: &mut Bug) -> Result<StoredDocument, HealError> {
        let mut stored = self.store()?.read(id).await?;
        if self.run.is_none() {
            return Ok(stored);
        }
        let mut held = None;
        let doubted = self.ledger.writes(|write| write.document == *id && write.state == WriteState::InDoubt)?;
        for write in doubted.iter().rev() {
            let record = self.ledger.undo_record(write.id)?;
            if write.bug == in_hand.id {
                held = self.settle(record, in_hand, &mut stored).await?.or(held);
            } else {
                self.settle(record, &mut self.ledger.bug(write.bug)?, &mut stored).await?;
            }
        }
        held.map_or(Ok(stored), |reason| Err(HealError::Hold(reason)))
    }

    /// Returns the reason, if it blocks the bug.
    async fn settle(
        &self,
        mut record: UndoRecord,
        bug: &mut Bug,
        stored: &mut StoredDocument,
    ) -> Result<Option<String>, HealError> {
        let write = record.write.clone();
        let later = self.ledger.writes(|other| {
            other.id > write.id && other.document == write.document && other.state == WriteState::Made
        })?;
        if later.iter().any(|other| other.purpose.takes_back() == Some(write.id)) {
            return Ok(self.record_write_state(&mut record, bug, WriteState::Made, None)?);
        }
        let original = self.ledger.undo_path(write.id);
        let original = original.display();
        let trouble = match compare_with_stored(
            &record,
            stored,
            later.iter().any(|other| other.from == write.from),
            self.now(),
        ) {
            ReadBack::NotYet => return Ok(None),
            ReadBack::NotMade => return Ok(self.record_write_state(&mut record, bug, WriteState::NotMade, None)?),
            // Any JSON API may spell one version in two ways, so there a new version proves no editor.
            ReadBack::Made
                if stored.body != record.after && matches!(self.config.cms, Some(StoreSettings::Rest(_))) =>
            {
                Some(format!(
                    "the document differs from what was sent. Check that this is an editor's work and not the store's damage: the text from before is in {original}"
                ))
            }
            ReadBack::Made if stored.body != record.after => {
                bug.note(format!("the document was edited again after write {}, and that edit is kept", write.id));
                None
            }
            ReadBack::Made => None,
            ReadBack::MadeThenChanged => Some(format!(
                "the answer to a write was lost, and the document now differs from what was sent. Check that this is an editor's work and not damage: the text from before is in {original}"
            )),
            ReadBack::Altered(how) if stored.body == record.before => {
                let reason = format!("{how}. Repair the page by hand");
                return Ok(self.record_write_state(&mut record, bug, WriteState::NotMade, Some(reason))?);
            }
            ReadBack::Altered(how) if write.purpose == WritePurpose::Repair => {
                return self.roll_back(record, bug, stored, &how).await;
            }
            ReadBack::Altered(how) => {
                bug.halts_writes = stored.body != record.after;
                Some(format!("{how}. Restore the document by hand: its right text is under \"after\" in {original}"))
            }
        };
        apply_write_to_bug(&record, bug);
        Ok(self.record_write_state(&mut record, bug, WriteState::Made, trouble)?)
    }

    /// The guard is the version that the repair left, so an edit since then is never lost to this.
    async fn roll_back(
        &self,
        mut record: UndoRecord,
        bug: &mut Bug,
        stored: &mut StoredDocument,
        how: &str,
    ) -> Result<Option<String>, HealError> {
        let change = DocumentChange::between(&stored.body, &record.before).ok_or(HealError::Conflict)?;
        let sent = self
            .send(bug, stored, change, WritePurpose::Rollback(record.write.id), Vec::new(), WritePermit::default())
            .await;
        let outcome = match sent {
            Ok(sent) => {
                *stored = self.store()?.read(&stored.id).await?;
                let rollback = self.ledger.undo_record(sent.write)?;
                if rollback.write.answer.is_none() && stored.body == rollback.before {
                    return Err(HealError::Unavailable(format!(
                        "{how}, and the rollback must wait: {}",
                        sent.trouble.unwrap_or_default()
                    )));
                }
                let trouble = Box::pin(self.settle(rollback, bug, stored)).await?;
                trouble.map_or_else(
                    || "so the write was rolled back. Repair the page by hand".into(),
                    |trouble| format!("and the rollback failed too: {trouble}"),
                )
            }
            Err(HealError::Conflict | HealError::Hold(_)) => format!(
                "and it can no longer be rolled back. Compare the document with \"before\" in {}",
                self.ledger.undo_path(record.write.id).display()
            ),
            Err(stop) => return Err(stop),
        };
        Ok(self.record_write_state(&mut record, bug, WriteState::Made, Some(format!("{how}, {outcome}")))?)
    }

    fn record_write_state(
        &self,
        record: &mut UndoRecord,
        bug: &mut Bug,
        state: WriteState,
        trouble: Option<String>,
    ) -> Result<Option<String>> {
        if let Some(trouble) = &trouble {
            bug.set_status(BugStatus::Blocked, trouble);
        }
        record.write.state = state;
        self.ledger.save_write(record, bug)?;
        Ok(trouble)
    }
}

/// What a write that was made means for its bug.
fn apply_write_to_bug(record: &UndoRecord, bug: &mut Bug) {
    let write = &record.write;
    for tracked in bug.occurrences.iter_mut().filter(|tracked| write.keys.contains(&tracked.key)) {
        if write.purpose == WritePurpose::Repair {
            tracked.repairs += 1;
            tracked.fate =
                if tracked.is_present() { OccurrenceState::Written(write.at) } else { OccurrenceState::Gone };
        } else {
            tracked.repairs = tracked.repairs.saturating_sub(1);
            tracked.fate = if tracked.places > 0 { OccurrenceState::Open } else { OccurrenceState::Gone };
        }
    }
    let lost = if write.answer.is_none() { "; its answer was lost, but the stored document shows it" } else { "" };
    let (id, run, document) = (write.id, write.run, &write.document);
    match write.purpose {
        WritePurpose::Repair => {
            bug.proposal = None;
            bug.note(format!("write {id} of run {run} repaired {document}{lost}"));
        }
        WritePurpose::Rollback(repair) => {
            bug.note(format!("write {id} of run {run} rolled back write {repair}{lost}"));
            // For a kill that comes before the caller gives the cause.
            let reason = "the repair failed verification and was rolled back. Repair the page by hand";
            (bug.status, bug.reason) = (BugStatus::Blocked, Some(reason.into()));
        }
        WritePurpose::Undo(repair) => {
            bug.note(format!("write {id} of run {run} undid write {repair}{lost}"));
            mark_undone(bug, &write.keys);
        }
    }
}

/// The healer does not redo what a person undid.
pub fn mark_undone(bug: &mut Bug, keys: &[String]) {
    for tracked in bug.occurrences.iter_mut().filter(|tracked| keys.contains(&tracked.key)) {
        tracked.order = Some(ManualOverride::Undone);
    }
    let reason = format!(
        "a person undid the repair. `sitemend bugs retry {0}` lets it be made again, and `sitemend bugs ignore {0}` closes the bug",
        bug.id
    );
    bug.set_status(BugStatus::Blocked, reason);
}
