//! Settles a write that is in doubt, by finding out from the stored document what became of it. The same steps follow
//! an answer, a lost answer and a kill.
//!
//! If the store holds other bytes than it was sent, or has changed the title, status or dates, the write is rolled back
//! and the bug is blocked. If the document's version has moved on since the write, that is taken for someone's edit,
//! and is kept. A JSON API's version cannot prove that, so there the bug is blocked for you to look.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_base::document::DocumentId;
use sitemend_config::cms::CmsConfig;
use sitemend_ledger::{
    Bug, BugStatus, KnownObstacle, ManualOverride, OccurrenceState, UndoRecord, WritePurpose, WriteRecord, WriteState,
};
use sitemend_stores::StoredDocument;

use super::WriteGate;
use crate::document_change::DocumentChange;
use crate::error::{Explanation, HealError, HealResult};

/// A request may still be carried out after its sender has died or given up.
const MAX_TIME_IN_FLIGHT: SignedDuration = SignedDuration::from_hours(1);

/// What the stored document says about a write.
enum ReadBack {
    /// The write was stored as it was sent, whatever has been edited since.
    Made,
    /// The store still holds what the write left, and that is not what was sent.
    Altered(String),
    /// The write happened, and the text differs: by an editor's hand or the store's.
    MadeThenChanged,
    NotMade,
    /// The write has not happened, but its request may still be under way.
    NotYet,
}

/// Compares a write with the stored document. `is_overtaken` says that a later write started from the same text.
fn compare_with_stored(record: &UndoRecord, stored: &StoredDocument, is_overtaken: bool, now: Timestamp) -> ReadBack {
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
        None if is_overtaken => ReadBack::NotMade,
        None if stored.body == record.after => ReadBack::Made,
        None if stored.body == record.before && now.duration_since(write.at) < MAX_TIME_IN_FLIGHT => ReadBack::NotYet,
        None if change.was_cut_off_in(&stored.body) => ReadBack::Altered("the write stopped between two files".into()),
        None if change.is_visible_in(&stored.body) => ReadBack::MadeThenChanged,
        None => ReadBack::NotMade,
    }
}

impl WriteGate<'_> {
    /// Settles what earlier runs left in doubt. A document that cannot be read now stays in doubt.
    pub(crate) async fn settle_writes_in_doubt(&self) -> Result<()> {
        for write in self.ledger.writes(|write| write.state == WriteState::InDoubt)? {
            let mut bug = self.ledger.bug(write.bug)?;
            if let Err(HealError::Fatal(error)) = self.read_settled(&write.document, &mut bug).await {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Reads a document and settles the writes to it that are in doubt. Fails if one of `current_bug` needs a person.
    pub(super) async fn read_settled(&self, id: &DocumentId, current_bug: &mut Bug) -> HealResult<StoredDocument> {
        let mut stored = self.store()?.read(id).await?;
        if self.is_dry_run() {
            return Ok(stored);
        }
        let mut held = None;
        let doubted = self.ledger.writes(|write| write.document == *id && write.state == WriteState::InDoubt)?;
        for write in doubted.iter().rev() {
            let record = self.ledger.undo_record(write.id)?;
            if write.bug == current_bug.id {
                held = self.settle(record, current_bug, &mut stored).await?.or(held);
            } else {
                self.settle(record, &mut self.ledger.bug(write.bug)?, &mut stored).await?;
            }
        }
        held.map_or(Ok(stored), |reason| Err(HealError::Hold(reason)))
    }

    /// Records what became of one write. If that blocks the bug, it returns the reason.
    pub(super) async fn settle(
        &self,
        mut record: UndoRecord,
        bug: &mut Bug,
        stored: &mut StoredDocument,
    ) -> HealResult<Option<Explanation>> {
        let Some((state, trouble)) = self.judge_write(&record, bug, stored).await? else { return Ok(None) };
        if let Some(trouble) = &trouble {
            bug.set_status(BugStatus::Blocked, trouble.to_string());
        }
        record.write.state = state;
        match record.write.purpose {
            _ if state != WriteState::Made => {}
            WritePurpose::Undo(repair) => self.ledger.withdraw_moves(&self.ledger.undo_record(repair)?.moves)?,
            // A failed build says nothing against the move, so a sweep may prove it again.
            WritePurpose::Rollback(repair) => self.ledger.forget_moves(&self.ledger.undo_record(repair)?.moves)?,
            WritePurpose::Repair if trouble.is_none() => self.ledger.follow_moves(&record.moves)?,
            WritePurpose::Repair => {}
        }
        self.ledger.save_write(&mut record, bug)?;
        Ok(trouble)
    }

    /// Returns the write's new state and any trouble for a person, or None while the write may still arrive. A repair
    /// that the store has altered is rolled back.
    async fn judge_write(
        &self,
        record: &UndoRecord,
        bug: &mut Bug,
        stored: &mut StoredDocument,
    ) -> HealResult<Option<(WriteState, Option<Explanation>)>> {
        let write = &record.write;
        let later = self.ledger.writes(|other| {
            other.id > write.id && other.document == write.document && other.state == WriteState::Made
        })?;
        if later.iter().any(|other| other.purpose.takes_back() == Some(write.id)) {
            return Ok(Some((WriteState::Made, None)));
        }
        let is_overtaken = later.iter().any(|other| other.from == write.from);
        let undo_file = self.ledger.undo_path(write.id).display().to_string();
        let ask_to_check = |cause: &str, damage: &str| {
            let check = format!("Check that this is an editor's work and not {damage}");
            Some(Explanation::new(cause, format!("{check}: the text from before is in {undo_file}")))
        };
        let trouble = match compare_with_stored(record, stored, is_overtaken, self.now()) {
            ReadBack::NotYet => return Ok(None),
            ReadBack::NotMade => return Ok(Some((WriteState::NotMade, None))),
            ReadBack::Made if stored.body == record.after => None,
            // Any JSON API may spell one version in two ways, so there a new version proves no editor.
            ReadBack::Made if matches!(self.config.cms, Some(CmsConfig::Rest(_))) => {
                ask_to_check("the document differs from what was sent", "the store's damage")
            }
            ReadBack::Made => {
                bug.note(format!("the document was edited again after write {}, and that edit is kept", write.id));
                None
            }
            ReadBack::MadeThenChanged => ask_to_check(
                "the answer to a write was lost, and the document now differs from what was sent",
                "damage",
            ),
            ReadBack::Altered(how) if stored.body == record.before => {
                return Ok(Some((WriteState::NotMade, Some(Explanation::new(how, "Repair the page by hand")))));
            }
            ReadBack::Altered(how) if write.purpose == WritePurpose::Repair => {
                return Ok(Some((WriteState::Made, Some(self.roll_back_altered(record, bug, stored, &how).await?))));
            }
            ReadBack::Altered(how) => {
                bug.halts_writes = stored.body != record.after;
                let help = format!("Restore the document by hand: its right text is under \"after\" in {undo_file}");
                Some(Explanation::new(how, help))
            }
        };
        let is_of_bug = |other: &WriteRecord| other.bug == write.bug && other.id < write.id;
        let earlier: Vec<WriteRecord> = self.ledger.standing_repairs()?.into_iter().filter(is_of_bug).collect();
        apply_write_to_bug(record, bug, &earlier);
        Ok(Some((WriteState::Made, trouble)))
    }
}

/// Updates a bug's occurrences, notes and status for a write that was made. `earlier` are the bug's standing repairs.
fn apply_write_to_bug(record: &UndoRecord, bug: &mut Bug, earlier: &[WriteRecord]) {
    let write = &record.write;
    for tracked in bug.occurrences.iter_mut().filter(|tracked| write.keys.contains(&tracked.key)) {
        if write.purpose == WritePurpose::Repair {
            // An occurrence that is repaired in a further place has not come back.
            let mut same = earlier.iter().filter(|other| other.keys.contains(&tracked.key));
            let is_further_place = same.clone().chain([write]).any(|one| one.place.is_some())
                && !same.any(|other| other.document == write.document);
            tracked.repairs += u32::from(tracked.repairs == 0 || !is_further_place);
            tracked.fate =
                if tracked.is_present() { OccurrenceState::Written(write.at) } else { OccurrenceState::Gone };
        } else {
            tracked.repairs = tracked.repairs.saturating_sub(1);
            tracked.fate = if tracked.places > 0 { OccurrenceState::Open } else { OccurrenceState::Gone };
        }
    }
    let lost = if write.answer.is_none() { "; its answer was lost, but the stored document shows it" } else { "" };
    let (id, run, document) = (write.id, write.run, write.place.clone().unwrap_or_else(|| write.document.to_string()));
    match write.purpose {
        WritePurpose::Repair => {
            bug.proposal = None;
            bug.note(format!("write {id} of run {run} repaired {document}{lost}"));
        }
        WritePurpose::Rollback(repair) => {
            bug.note(format!("write {id} of run {run} rolled back write {repair}{lost}"));
            // This reason stands if the process is killed before the caller gives the exact one.
            let reason = "the repair failed verification and was rolled back. Repair the page by hand";
            (bug.status, bug.reason) = (BugStatus::Blocked, Some(reason.into()));
        }
        WritePurpose::Undo(repair) => {
            bug.note(format!("write {id} of run {run} undid write {repair}{lost}"));
            mark_undone(bug, &write.keys);
        }
    }
}

/// Blocks the bug, so that the healer does not redo what a person undid.
pub(crate) fn mark_undone(bug: &mut Bug, keys: &[String]) {
    for tracked in bug.occurrences.iter_mut().filter(|tracked| keys.contains(&tracked.key)) {
        tracked.order = Some(ManualOverride::Undone);
    }
    // A link task is no defect, so nothing is left to do about one that a person did not want.
    if bug.rule.holds_link_tasks() {
        let is_settled = bug.present_occurrences().all(|tracked| tracked.is_set_aside());
        return bug
            .set_status(if is_settled { BugStatus::Ignored } else { BugStatus::Todo }, "a person undid the change");
    }
    let reason = format!(
        "a person undid the repair. `sitemend bugs retry {0}` lets it be made again, and `sitemend bugs ignore {0}` closes the bug",
        bug.id
    );
    for tracked in bug.occurrences.iter_mut().filter(|tracked| keys.contains(&tracked.key)) {
        tracked.obstacle =
            Some(Box::new(KnownObstacle { reason: reason.clone(), needs_person: true, lacks_document: false }));
    }
    // The page's other links go on waiting, which they would not in a blocked bug.
    let waits =
        bug.present_occurrences().any(|one| one.obstacle.as_ref().is_some_and(|obstacle| !obstacle.needs_person));
    let until = bug.until.filter(|_| waits);
    bug.set_status(if waits { BugStatus::Waiting } else { BugStatus::Blocked }, reason);
    bug.until = until;
}
