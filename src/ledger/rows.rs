//! How rows are keyed and batched.

use anyhow::Result;
use serde::Serialize;
use sitemend_rules::Slug;

use crate::database::{Database, RowChanges};
use crate::{Bug, GuardProposal, Note, PulledBug, RunRecord, WriteRecord};

/// The first byte of a key. Ids follow it, big-endian, so that keys sort as ids do.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    Bugs = b'b',
    /// A bug's id by its page and rule.
    Titles = b't',
    Notes = b'n',
    Runs = b'r',
    Pulls = b'p',
    Writes = b'w',
    Proposals = b'g',
    /// One row: the number of batches that have been stored.
    Commits = b'c',
}

impl Table {
    pub fn key(self, ids: &[u64]) -> Vec<u8> {
        std::iter::once(self as u8).chain(ids.iter().flat_map(|id| id.to_be_bytes())).collect()
    }
}

pub fn title_key(page: &str, rule: &Slug) -> Vec<u8> {
    [Table::Titles.key(&[]), format!("{rule}: {page}").into_bytes()].concat()
}

pub fn first_id(key: &[u8]) -> u64 {
    key.get(1..9).and_then(|id| id.try_into().ok()).map_or(0, u64::from_be_bytes)
}

/// Rows that are stored together or not at all.
pub struct RowBatch<'a> {
    db: &'a Database,
    changes: RowChanges,
}

impl<'a> RowBatch<'a> {
    pub fn new(db: &'a Database) -> Self {
        Self { db, changes: RowChanges::default() }
    }

    pub fn into_changes(self) -> RowChanges {
        self.changes
    }

    pub fn bug(&mut self, bug: &mut Bug) -> Result<()> {
        bug.take_notes().iter().try_for_each(|note| self.note(note))?;
        self.changes.bugs.push(bug.id);
        self.put(title_key(&bug.page, &bug.rule), &bug.id)?;
        self.put(Table::Bugs.key(&[bug.id]), bug)
    }

    pub fn note(&mut self, note: &Note) -> Result<()> {
        self.put(Table::Notes.key(&[note.bug, self.db.generate_id()?]), note)
    }

    pub fn run(&mut self, run: &RunRecord) -> Result<()> {
        self.put(Table::Runs.key(&[run.id]), run)
    }

    pub fn pull(&mut self, pull: &PulledBug) -> Result<()> {
        self.put(Table::Pulls.key(&[pull.run, pull.bug]), pull)
    }

    pub fn write(&mut self, write: &WriteRecord) -> Result<()> {
        self.put(Table::Writes.key(&[write.id]), write)
    }

    pub fn proposal(&mut self, proposal: &GuardProposal) -> Result<()> {
        self.put(Table::Proposals.key(&[proposal.id]), proposal)
    }

    pub fn remove(&mut self, key: Vec<u8>) {
        self.changes.rows.remove(key);
    }

    fn put(&mut self, key: Vec<u8>, row: &impl Serialize) -> Result<()> {
        let value = serde_json::to_vec(row)?;
        self.changes.bytes += value.len();
        self.changes.rows.insert(key, value);
        Ok(())
    }
}
