//! Writes the reverse of a repair, for an undo or a rollback. It never overwrites someone else's edit.

use anyhow::Result;
use sitemend_base::document::DocumentId;
use sitemend_base::fingerprint::digest;
use sitemend_ledger::{Bug, UndoRecord, WritePurpose, WriteRecord, WriteState};
use sitemend_stores::StoredDocument;

use super::WriteGate;
use super::policy::authorize::WritePermit;
use super::read_back::mark_undone;
use crate::document_change::DocumentChange;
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

    /// Returns the repair's reverse, rebased onto sitemend's own later writes.
    fn reverse_change(&self, record: &UndoRecord, stored: &StoredDocument) -> HealResult<DocumentChange> {
        let write = &record.write;
        let Some(later_writes) = self.own_writes_since(write, stored)? else {
            let cause = "the document has been edited since the repair, and undo never overwrites an edit";
            let help = format!("`sitemend bugs show {}` has the diff to take back by hand", write.bug);
            return Err(HealError::hold(cause, help));
        };
        let mut change = DocumentChange::from_record(record).reversed();
        for later in later_writes {
            let later = DocumentChange::from_record(&self.ledger.undo_record(later.id)?);
            let Some(rebased) = change.rebased_onto(&later) else {
                let bugs: Vec<String> = self.later_repairs(write)?.map(|other| other.bug.to_string()).collect();
                let help = format!("First run `sitemend undo {}`", bugs.join(" "));
                return Err(HealError::hold("a later repair changed the same text", help));
            };
            change = rebased;
        }
        Ok(change)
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
