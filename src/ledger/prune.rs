//! Drops old runs and notes. Bugs, undo records and the runs that wrote are never dropped.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use crate::notes::{NoteRow, rows_by_slot};
use crate::storage::rows::Table;
use crate::{Ledger, NoteKind, RunRecord};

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
        old_keys.chunks(ROWS_PER_BATCH).try_for_each(|keys| self.remove_rows(keys))?;

        let mut changed = Vec::new();
        for row in self.read_by_block(Table::Notes, Table::SharedNotes, |block| self.drop_old_notes(block, before)) {
            let (row, dropped) = row?;
            pruned.notes += dropped;
            changed.push(row);
            if changed.len() >= ROWS_PER_BATCH {
                self.save_pruned_notes(std::mem::take(&mut changed))?;
            }
        }
        if !changed.is_empty() {
            self.save_pruned_notes(changed)?;
        }
        Ok(pruned)
    }

    /// Returns each row of a block's notes that is old for some of its bugs: without those, and with their number.
    fn drop_old_notes(&self, block: u64, before: Timestamp) -> Result<Vec<(NoteRow, usize)>> {
        let mut rows = self.note_rows_in(block)?;
        let mut dropped = vec![0; rows.len()];
        for (slot, notes) in rows_by_slot(&rows).into_iter().enumerate() {
            for index in old_notes(&rows, &notes, before) {
                rows[index].note.bugs.remove(slot);
                dropped[index] += 1;
            }
        }
        Ok(rows.into_iter().zip(dropped).filter(|(_, dropped)| *dropped > 0).collect())
    }

    fn save_pruned_notes(&self, rows: Vec<NoteRow>) -> Result<()> {
        self.update(|batch| {
            for NoteRow { key, note } in rows {
                // Only a shared note can have bugs left.
                if note.bugs.is_empty() { batch.rows.remove(key) } else { batch.put(key, &note)? }
            }
            Ok(())
        })
    }
}

/// Picks those to drop from one bug's notes, which are indexes into `rows` and come oldest first.
fn old_notes(rows: &[NoteRow], notes: &[usize], before: Timestamp) -> Vec<usize> {
    let (mut kept, mut recurrences) = (0, 0);
    let old = notes.iter().copied().skip(1).rev().filter(|index| {
        let note = &rows[*index].note;
        let is_recurrence = note.kind == Some(NoteKind::Recurrence);
        recurrences += usize::from(is_recurrence);
        let is_old = is_recurrence && recurrences > MAX_RECURRENCE_NOTES
            || kept >= MAX_NOTES
            || kept >= MIN_NOTES && note.at < before;
        kept += usize::from(!is_old);
        is_old
    });
    old.collect()
}
