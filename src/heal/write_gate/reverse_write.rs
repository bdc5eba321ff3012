//! Writes the reverse of a repair, for an undo or a rollback. Whatever others have edited since is kept.

use anyhow::Result;
use sitemend_base::document::DocumentId;
use sitemend_base::fingerprint::digest;
use sitemend_ledger::{Bug, UndoRecord, WritePurpose, WriteRecord, WriteState};
use sitemend_stores::StoredDocument;

use super::WriteGate;
use super::policy::authorize::WritePermit;
use super::read_back::mark_undone;
use crate::document_change::{CarryFailure, DocumentChange};
use crate::error::{HealError, HealResult};

impl WriteGate<'_> {
    /// Takes a repair back, or returns why it still stands. This needs no approval and counts against no limit, but is
    /// guarded and recorded like any write.
    pub(crate) async fn revert_repair(
        &self,
        bug: &mut Bug,
        write: &WriteRecord,
        purpose: WritePurpose,
    ) -> Result<Option<String>> {
        let record = self.ledger.undo_record(write.id)?;
        let reverted = async {
            let stored = self.read(&write.document, bug).await?;
            if stored.body == record.before {
                if matches!(purpose, WritePurpose::Undo(_)) {
                    mark_undone(bug, &write.keys);
                    self.ledger.withdraw_moves(&record.moves)?;
                }
                return Ok(());
            }
            let change = self.reverse_change(&record, &stored)?;
            let sent = self.send(bug, &stored, change, purpose, write.keys.clone(), WritePermit::default()).await?;
            self.verify(&write.document, bug, sent).await
        };
        match reverted.await {
            Ok(()) => Ok(None),
            Err(HealError::Fatal(error)) => Err(error),
            Err(HealError::Hold(why) | HealError::Wait(why, _)) => Ok(Some(why.to_string())),
            Err(HealError::Unavailable(why)) => Ok(Some(why)),
            Err(HealError::Unhealthy(why)) => Ok(Some(why.to_string())),
            Err(HealError::Conflict) => Ok(Some("someone is editing the document just now".into())),
        }
    }

    /// Returns the repair's reverse, as a change to the document as it is now.
    fn reverse_change(&self, record: &UndoRecord, stored: &StoredDocument) -> HealResult<DocumentChange> {
        let write = &record.write;
        let reverse = DocumentChange::from_record(record).reversed();
        let carried = match self.own_writes_since(write, stored)? {
            Some(later) => self.carry_past(later, reverse, stored)?,
            None => self.carry_to_stored(reverse, write, stored)?,
        };
        let failure = match carried {
            Ok(change) => return Ok(change),
            Err(failure) => failure,
        };
        let help = if failure == CarryFailure::RepairedAgain {
            // Each command takes back a bug's latest change.
            let mut steps =
                Vec::from_iter(self.later_repairs(write)?.map(|one| format!("`sitemend undo {}`", one.bug)));
            steps.reverse();
            format!("First run {}", steps.join(", then "))
        } else {
            format!("`sitemend bugs show {}` has the diff to take back by hand", write.bug)
        };
        Err(HealError::hold(failure, help))
    }

    /// Turns a change to the text that `write` left into one to the stored document, whoever has edited that since.
    pub(crate) fn carry_to_stored(
        &self,
        change: DocumentChange,
        write: &WriteRecord,
        stored: &StoredDocument,
    ) -> Result<Result<DocumentChange, CarryFailure>> {
        let carried = change.carried_to(&stored.body, stored.syntax);
        if carried.is_ok() {
            return Ok(carried);
        }
        // A later repair of a word within a link's text is no editor's doing, and need not stand in the way.
        self.carry_past(self.later_repairs(write)?, change, stored)
    }

    /// Carries a change over each of sitemend's `later` writes, whose edits are known, and over any others between.
    fn carry_past(
        &self,
        later: impl IntoIterator<Item = WriteRecord>,
        change: DocumentChange,
        stored: &StoredDocument,
    ) -> Result<Result<DocumentChange, CarryFailure>> {
        let mut carried = Ok(change);
        for write in later {
            let Ok(change) = &carried else { break };
            let record = self.ledger.undo_record(write.id)?;
            carried = change.carried_to(&record.before, stored.syntax).and_then(|change| {
                change.rebased_onto(&DocumentChange::from_record(&record)).ok_or(CarryFailure::RepairedAgain)
            });
        }
        Ok(carried.and_then(|change| change.carried_to(&stored.body, stored.syntax)))
    }

    /// Returns the repairs of the same document that came after `write` and still stand.
    pub(super) fn later_repairs(&self, write: &WriteRecord) -> Result<impl Iterator<Item = WriteRecord>> {
        let standing = self.ledger.standing_repairs()?.into_iter();
        Ok(standing.filter(|other| other.document == write.document && other.id > write.id))
    }

    /// Returns sitemend's writes that lead from the text with the digest `from` to the one with `to`, or None if anyone
    /// else has edited the document in between.
    pub(crate) fn own_writes_between(
        &self,
        document: &DocumentId,
        from: &str,
        to: &str,
    ) -> Result<Option<Vec<WriteRecord>>> {
        let made = self.ledger.writes(|write| write.document == *document && write.state == WriteState::Made)?;
        let (mut chain, mut rest) = (Vec::<WriteRecord>::new(), made.as_slice());
        loop {
            let reached = chain.last().map_or(from, |write| &write.to);
            if reached == to {
                return Ok(Some(chain));
            }
            // Earlier writes from this text were taken back, or the text would not have come again.
            let Some(next) = rest.iter().rposition(|write| write.from == reached) else { return Ok(None) };
            chain.push(rest[next].clone());
            rest = &rest[next + 1..];
        }
    }

    /// Returns sitemend's writes since `write`, or None if anyone else has edited the document since.
    pub(super) fn own_writes_since(
        &self,
        write: &WriteRecord,
        stored: &StoredDocument,
    ) -> Result<Option<Vec<WriteRecord>>> {
        self.own_writes_between(&write.document, &write.to, &digest(&stored.body.hashed_form()))
    }
}
