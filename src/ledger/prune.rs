//! Drops old runs and notes. Bugs, undo records and the runs that wrote are never dropped.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use crate::storage::rows::Table;
use crate::{Ledger, Note, NoteKind, RunRecord};

const MAX_RUNS: usize = 1000;
const MAX_NOTES: usize = 200;
const MAX_RECURRENCE_NOTES: usize = 10;
/// A bug keeps its first note and this many of its last, however old.
const MIN_NOTES: usize = 5;
const ROWS_PER_BATCH: usize = 5000;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    pub runs: usize,
    pub notes: usize,
}

impl Ledger {
    /// Drops what is older than `before`, or beyond the limits on number.
    pub fn prune(&self, before: Timestamp) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        let mut old_keys = Vec::new();
        let runs: Vec<RunRecord> = self.runs().rev().collect::<Result<_>>()?;
        let mut kept: BTreeSet<u64> = self.writes(|_| true)?.iter().map(|write| write.run).collect();
        // The schedule counts from the last good sweep, and ids from the last run.
        let last_sweep = runs.iter().find(|run| run.is_good_sweep());
        kept.extend(last_sweep.into_iter().chain(runs.first()).map(|run| run.id));
        for (rank, run) in runs.iter().enumerate() {
            if !kept.contains(&run.id) && (rank >= MAX_RUNS || run.ended.unwrap_or(run.started) < before) {
                pruned.runs += 1;
                old_keys.push(Table::Runs.key(&[run.id]));
                for pull in self.db.scan(Table::Pulls.key(&[run.id])) {
                    old_keys.push(pull?.0.to_vec());
                }
            }
        }
        let mut of_one_bug: Vec<(Vec<u8>, Note)> = Vec::new();
        let mut old = Vec::new();
        for row in self.db.scan(Table::Notes.key(&[])) {
            let (key, value) = row?;
            let note: Note = self.decode(&value)?;
            if of_one_bug.first().is_some_and(|(_, first)| first.bug != note.bug) {
                old.extend(old_notes(&std::mem::take(&mut of_one_bug), before));
            }
            of_one_bug.push((key.to_vec(), note));
        }
        old.extend(old_notes(&of_one_bug, before));
        pruned.notes = old.len();
        old_keys.extend(old);
        old_keys.chunks(ROWS_PER_BATCH).try_for_each(|keys| self.remove_rows(keys))?;
        Ok(pruned)
    }
}

/// Picks the keys to drop from one bug's notes, which come oldest first.
fn old_notes(notes: &[(Vec<u8>, Note)], before: Timestamp) -> Vec<Vec<u8>> {
    let (mut kept, mut recurrences) = (0, 0);
    let old = notes.iter().skip(1).rev().filter(|(_, note)| {
        let is_recurrence = note.kind == Some(NoteKind::Recurrence);
        recurrences += usize::from(is_recurrence);
        let is_old = is_recurrence && recurrences > MAX_RECURRENCE_NOTES
            || kept >= MAX_NOTES
            || kept >= MIN_NOTES && note.at < before;
        kept += usize::from(!is_old);
        is_old
    });
    old.map(|(key, _)| key.clone()).collect()
}
