//! Every write to the site, with the undo record that is on disk before it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::error::UserError;
use sitemend_base::fingerprint::digest;
use sitemend_base::test_hooks::fail_point;
use sitemend_page::edit::{self, Edit};

use crate::edit_summary::{EditSummary, ExpectedPage};
use crate::storage::rows::{RowBatch, Table};
use crate::storage::state_folder::UNDO;
use crate::{Bug, KnownMove, Ledger, LinkRemoval, RunKind, RunRecord, RunResult};

/// One write to a store. Its texts are in its [`UndoRecord`].
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct WriteRecord {
    pub id: u64,
    pub run: u64,
    pub bug: u64,
    pub at: Timestamp,
    pub purpose: WritePurpose,
    pub state: WriteState,
    pub document: DocumentId,
    /// The name of the place, if the document is not a page's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// Whether other pages than the bug's may show that place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
    /// The version that guarded it.
    pub version: String,
    /// The version that the store said it left, if its answer arrived.
    pub answer: Option<String>,
    /// A digest of the document before the write.
    pub from: String,
    /// A digest of the document after it.
    pub to: String,
    /// The occurrences that it repairs, or brings back.
    pub keys: Vec<String>,
    /// Whether the store's publishing step and `after-write` have run since.
    pub published: bool,
    /// Whether the public page has yet to show this repair with nothing broken.
    #[serde(default)]
    pub unchecked: bool,
    /// The removals whose links this repair brings back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restores: Vec<LinkRemoval>,
}

impl WriteRecord {
    pub(super) fn put_in(&self, batch: &mut RowBatch) -> Result<()> {
        batch.put(Table::Writes.key(&[self.id]), self)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WritePurpose {
    Repair,
    /// It takes back that write, which failed verification.
    Rollback(u64),
    /// It takes back that write, for a person.
    Undo(u64),
}

impl WritePurpose {
    pub fn takes_back(self) -> Option<u64> {
        match self {
            Self::Repair => None,
            Self::Rollback(write) | Self::Undo(write) => Some(write),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteState {
    /// It may have been sent, and has not been read back.
    InDoubt,
    Made,
    NotMade,
}

/// All that is needed to take a write back, even if the database is lost.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct UndoRecord {
    pub write: WriteRecord,
    pub before: DocumentBody,
    pub after: DocumentBody,
    /// The edits that turn `before` into `after`, in order. A set of files has none.
    pub edits: Vec<Edit>,
    /// The same edits as a person would name them. Format 1 has none, nor has a write that takes one back.
    #[serde(default)]
    pub summary: Vec<EditSummary>,
    /// What the public page must still show once the write is published.
    #[serde(default)]
    pub expected: Option<ExpectedPage>,
    /// The moves that the write follows. The ledger knows them for as long as the write stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<KnownMove>,
    /// What the write had to leave as it was.
    pub untouchable: BTreeMap<String, String>,
    /// The bug as it stood when this was last stored.
    pub bug: Bug,
}

impl UndoRecord {
    /// Whether its texts and edits are still those of the write.
    pub(super) fn is_sound(&self) -> bool {
        let fits_together = match (&self.write.document, &self.before, &self.after) {
            (DocumentId::Single(_), DocumentBody::Text(before), DocumentBody::Text(after)) => {
                edit::apply(before, [self.edits.as_slice()]).0 == *after
            }
            (DocumentId::Files(paths), DocumentBody::Files(before), DocumentBody::Files(after)) => {
                before.keys().eq(paths) && after.keys().eq(paths)
            }
            _ => false,
        };
        fits_together
            && digest(&self.before.hashed_form()) == self.write.from
            && digest(&self.after.hashed_form()) == self.write.to
    }
}

fn file_name(write: u64) -> String {
    format!("{UNDO}/{write:06}.json")
}

impl Ledger {
    pub fn next_write_id(&self) -> Result<u64> {
        Ok(self.last_id(Table::Writes)? + 1)
    }

    /// Lists the writes that `wanted` accepts, oldest first.
    pub fn writes(&self, wanted: impl Fn(&WriteRecord) -> bool) -> Result<Vec<WriteRecord>> {
        self.scan(Table::Writes.key(&[])).filter(|write| write.as_ref().map_or(true, &wanted)).collect()
    }

    /// Lists when each repair since that time was written, oldest first. One that was taken back still counts.
    pub fn repairs_since(&self, since: Timestamp) -> Result<Vec<Timestamp>> {
        let repairs = self.writes(|write| write.purpose == WritePurpose::Repair && write.at > since)?;
        Ok(repairs.into_iter().map(|write| write.at).collect())
    }

    /// Lists the repairs that were made and not taken back, oldest first.
    pub fn standing_repairs(&self) -> Result<Vec<WriteRecord>> {
        let mut made = self.writes(|write| write.state == WriteState::Made)?;
        let taken_back: BTreeSet<u64> = made.iter().filter_map(|write| write.purpose.takes_back()).collect();
        made.retain(|write| write.purpose == WritePurpose::Repair && !taken_back.contains(&write.id));
        Ok(made)
    }

    /// Finds the bug that stops all writes, if one does. Only taking a write back can leave a bug so.
    pub fn halting_bug(&self) -> Result<Option<u64>> {
        for write in self.writes(|write| write.purpose != WritePurpose::Repair)? {
            if self.bug(write.bug)?.halts_writes {
                return Ok(Some(write.bug));
            }
        }
        Ok(None)
    }

    pub fn undo_path(&self, write: u64) -> PathBuf {
        self.folder.join(&file_name(write))
    }

    pub fn undo_record(&self, write: u64) -> Result<UndoRecord> {
        let path = self.undo_path(write);
        let Some(mut record) = self.read_file::<UndoRecord>(&file_name(write))? else {
            let cause = format!("the undo record {} is missing", path.display());
            bail!(UserError::new(cause, "Restore it from a backup or an export."));
        };
        if !record.is_sound() {
            let cause = format!("{} is damaged: its text was changed", path.display());
            bail!(UserError::new(cause, "Restore it from a backup."));
        }
        if let Some(row) = self.get(&Table::Writes.key(&[write]))? {
            record.write = row;
        }
        Ok(record)
    }

    /// Puts the undo record on the disk itself. The write's row and its bug then change together.
    pub fn save_write(&self, record: &mut UndoRecord, bug: &mut Bug) -> Result<()> {
        record.bug = bug.clone();
        self.save_undo_file(record)?;
        fail_point!("after-undo-file");
        self.update(|batch| {
            record.write.put_in(batch)?;
            self.put_bug(batch, bug)
        })
    }

    /// Drops the record of a write that the store refused outright.
    pub fn forget_write(&self, write: u64) -> Result<()> {
        self.remove_rows(&[Table::Writes.key(&[write])])?;
        std::fs::remove_file(self.undo_path(write)).with_context(|| self.folder.cannot_write())
    }

    pub fn mark_published(&self, writes: Vec<WriteRecord>) -> Result<()> {
        self.update(|batch| writes.into_iter().try_for_each(|one| WriteRecord { published: true, ..one }.put_in(batch)))
    }

    pub fn mark_checked(&self, write: &WriteRecord) -> Result<()> {
        self.update(|batch| WriteRecord { unchecked: false, ..write.clone() }.put_in(batch))
    }

    /// Lists the repairs that the public page has not been seen to show with nothing broken.
    pub fn unchecked_repairs(&self) -> Result<Vec<WriteRecord>> {
        let mut repairs = self.standing_repairs()?;
        repairs.retain(|write| write.unchecked);
        Ok(repairs)
    }

    pub(super) fn save_undo_file(&self, record: &UndoRecord) -> Result<()> {
        self.folder.write(&file_name(record.write.id), record)
    }

    /// Gives a row to each undo record that has none: after a kill between the two, or the loss of the database.
    pub(super) fn adopt_undo_records(&self) -> Result<()> {
        let known = self.last_id(Table::Writes)?;
        let folder = self.folder.join(UNDO);
        let files = std::fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let id_of = |file: std::fs::DirEntry| file.file_name().to_str()?.strip_suffix(".json")?.parse::<u64>().ok();
        let mut orphans: Vec<u64> = files.flatten().filter_map(id_of).filter(|id| *id > known).collect();
        orphans.sort_unstable();
        if !orphans.is_empty() {
            self.update(|batch| orphans.into_iter().try_for_each(|id| self.adopt(batch, id)))?;
        }
        self.last_bug.store(self.last_bug_id()?, Ordering::Relaxed);
        Ok(())
    }

    fn adopt(&self, batch: &mut RowBatch, id: u64) -> Result<()> {
        let UndoRecord { write, mut bug, .. } = self.undo_record(id)?;
        if self.run(write.run)?.is_none() {
            let kind = if matches!(write.purpose, WritePurpose::Undo(_)) { RunKind::Undo } else { RunKind::Heal };
            let result = RunResult { outcome: Some("known from its undo records only".into()), ..RunResult::default() };
            let run = RunRecord { id: write.run, kind, started: write.at, ended: None, result };
            batch.put(Table::Runs.key(&[run.id]), &run)?;
        }
        WriteRecord { published: write.state == WriteState::Made, unchecked: false, ..write }.put_in(batch)?;
        self.put_bug(batch, &mut bug)
    }
}
