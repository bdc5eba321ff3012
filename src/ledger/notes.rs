//! Stores the bugs' notes. One that a sweep gives to many bugs of a block is stored once.

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::storage::database::Rows;
use crate::storage::id_blocks::{BLOCK_SIZE, SlotSet, block_of, id_at, slot_of};
use crate::storage::rows::{self, RowBatch, Table};
use crate::{Bug, Ledger, Note, NoteKind};

/// A note, and the bugs of its block that have it.
#[derive(Deserialize, Serialize)]
pub(crate) struct SharedNote {
    pub bugs: SlotSet,
    pub at: Timestamp,
    pub kind: Option<NoteKind>,
    pub text: String,
}

/// A row of either table of notes. A bug's own note is read as one that no other bug shares.
pub(crate) struct NoteRow {
    pub key: Vec<u8>,
    pub note: SharedNote,
}

impl SharedNote {
    fn of_bug(&self, bug: u64) -> Note {
        Note { bug, at: self.at, kind: self.kind, text: self.text.clone() }
    }
}

/// Lists, for each slot of a block, the indexes of the rows that its bug has.
pub(crate) fn rows_by_slot(rows: &[NoteRow]) -> Vec<Vec<usize>> {
    let mut by_slot = vec![Vec::new(); BLOCK_SIZE];
    for (index, row) in rows.iter().enumerate() {
        row.note.bugs.iter().for_each(|slot| by_slot[slot].push(index));
    }
    by_slot
}

impl Ledger {
    /// Lists a bug's notes, oldest first.
    pub fn notes(&self, bug: u64) -> Result<Vec<Note>> {
        let rows = self.note_rows(block_of(bug), self.db.scan(Table::Notes.key(&[bug])))?;
        Ok(rows.iter().filter(|row| row.note.bugs.contains(slot_of(bug))).map(|row| row.note.of_bug(bug)).collect())
    }

    /// Lists the notes of one bug after another.
    pub(crate) fn every_note(&self) -> impl Iterator<Item = Result<Note>> {
        self.read_by_block(Table::Notes, Table::SharedNotes, |block| {
            let (rows, mut notes) = (self.note_rows_in(block)?, Vec::new());
            for (slot, indexes) in rows_by_slot(&rows).into_iter().enumerate() {
                notes.extend(indexes.into_iter().map(|index| rows[index].note.of_bug(id_at(block, slot))));
            }
            Ok(notes)
        })
    }

    /// Lists the rows of a block's notes, oldest first.
    pub(crate) fn note_rows_in(&self, block: u64) -> Result<Vec<NoteRow>> {
        self.note_rows(block, self.db.range(Table::Notes.keys_of_block(block)))
    }

    /// Merges the block's shared notes with these rows of bugs' own.
    fn note_rows(&self, block: u64, own: Rows) -> Result<Vec<NoteRow>> {
        let mut found = Vec::new();
        for row in own {
            let (key, value) = row?;
            let Note { at, kind, text, .. } = self.decode(&value)?;
            let bugs = SlotSet::from_iter([slot_of(rows::first_id(&key))]);
            found.push(NoteRow { key: key.to_vec(), note: SharedNote { bugs, at, kind, text } });
        }
        for row in self.db.scan(Table::SharedNotes.key(&[block])) {
            let (key, value) = row?;
            let note = serde_json::from_slice(&value).map_err(|error| self.folder.damaged(error))?;
            found.push(NoteRow { key: key.to_vec(), note });
        }
        found.sort_by_key(|row| rows::second_id(&row.key));
        Ok(found)
    }

    pub(crate) fn put_note(&self, batch: &mut RowBatch, note: &Note) -> Result<()> {
        batch.put(Table::Notes.key(&[note.bug, self.db.generate_id()?]), note)
    }

    /// Takes the new notes of a block's bugs where at least `least` have the same. They get the first bug's time.
    pub(crate) fn put_alike_notes(
        &self,
        batch: &mut RowBatch,
        block: u64,
        bugs: &mut [Bug],
        least: usize,
    ) -> Result<()> {
        let mut alike = FxHashMap::<Vec<_>, Vec<usize>>::default();
        for (index, bug) in bugs.iter().enumerate() {
            let notes = bug.unsaved_notes().iter().map(|note| (note.kind, &note.text));
            alike.entry(notes.collect()).or_default().push(index);
        }
        let groups: Vec<Vec<usize>> = alike.into_values().filter(|group| group.len() >= least).collect();
        for group in groups {
            let slots: SlotSet = group.iter().map(|index| slot_of(bugs[*index].id)).collect();
            for Note { at, kind, text, .. } in bugs[group[0]].take_notes() {
                let key = Table::SharedNotes.key(&[block, self.db.generate_id()?]);
                batch.put(key, &SharedNote { bugs: slots, at, kind, text })?;
            }
            group.into_iter().for_each(|index| drop(bugs[index].take_notes()));
        }
        Ok(())
    }
}
