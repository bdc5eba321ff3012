//! Records a write and sends it to the store. This is the only code that calls a store's write methods.

use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::fingerprint::digest;
use sitemend_base::test_hooks::fail_point;
use sitemend_ledger::{Bug, UndoRecord, WritePurpose, WriteRecord, WriteState};
use sitemend_stores::{StoreError, StoredDocument};

use super::policy::authorize::WritePermit;
use super::{WriteGate, history_message};
use crate::document_change::DocumentChange;
use crate::error::{HealError, HealResult};

/// A write that the store has accepted, or may have.
pub(super) struct SentWrite {
    pub id: u64,
    /// Why no answer came, if none did.
    pub trouble: Option<String>,
}

impl WriteGate<'_> {
    /// Puts the undo record on disk, and only then sends the write. The write stays in doubt until it is read back.
    pub(super) async fn send(
        &self,
        bug: &mut Bug,
        read: &StoredDocument,
        change: DocumentChange,
        purpose: WritePurpose,
        keys: Vec<String>,
        permit: WritePermit,
    ) -> HealResult<SentWrite> {
        let run = self.run_id().expect("a dry run stops at `admit`");
        let (before, after, edits) = change.into_parts();
        let tasks = bug.link_tasks(&keys).filter(|_| purpose == WritePurpose::Repair);
        let restores = tasks.flat_map(|task| task.removals.clone()).collect();
        let write = WriteRecord {
            id: self.ledger.next_write_id()?,
            run,
            bug: bug.id,
            at: self.now(),
            purpose,
            state: WriteState::InDoubt,
            document: read.id.clone(),
            place: read.role.place_name().map(String::from),
            is_shared: read.role.is_shared(),
            version: read.version.clone(),
            answer: None,
            from: digest(&before.hashed_form()),
            to: digest(&after.hashed_form()),
            keys,
            restores,
            published: false,
            unchecked: permit.expected.is_some(),
            was_approved: bug.proposal.as_ref().is_some_and(|proposal| proposal.approved),
        };
        let taken_back = purpose.takes_back().map(|id| self.ledger.undo_record(id)).transpose()?;
        let described = taken_back.as_ref().map_or(&permit.summary, |repair| &repair.summary);
        let message = history_message::describe(purpose, &bug.title(), described, self.config.url());
        let (WritePermit { summary, expected, moves }, untouchable) = (permit, read.untouchable.clone());
        let mut record =
            UndoRecord { write, before, after, edits, summary, expected, moves, untouchable, bug: bug.clone() };
        self.ledger.save_write(&mut record, bug)?;
        fail_point!("before-store-write");
        let written = match &record.after {
            DocumentBody::Text(text) => self.store()?.write(read, text, &message).await,
            DocumentBody::Files(files) => self.store()?.write_files(read, files, &message).await,
        };
        fail_point!("after-store-write");
        let trouble = match written {
            Ok(version) => {
                record.write.answer = Some(version);
                self.ledger.save_write(&mut record, bug)?;
                None
            }
            Err(StoreError::Unavailable(trouble)) => Some(trouble.to_string()),
            Err(refusal) => {
                self.ledger.forget_write(record.write.id)?;
                return Err(refusal.into());
            }
        };
        fail_point!("before-read-back");
        Ok(SentWrite { id: record.write.id, trouble })
    }

    /// Reads the document back, and fails unless the write was made.
    pub(super) async fn verify(&self, id: &DocumentId, bug: &mut Bug, sent: SentWrite) -> HealResult<()> {
        self.read(id, bug).await.map_err(|error| match error {
            HealError::Unavailable(why) => HealError::Unavailable(format!(
                "the write could not be read back, and will be checked first next time: {why}"
            )),
            other => other,
        })?;
        if self.ledger.undo_record(sent.id)?.write.state == WriteState::Made {
            return Ok(());
        }
        Err(HealError::unavailable(sent.trouble.as_deref().unwrap_or("the write did not happen")))
    }
}
