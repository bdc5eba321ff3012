//! Reads bugs, whether they have rows of their own or are packed.

use std::sync::Arc;

use anyhow::Result;
use sitemend_base::error::UserError;
use sitemend_rules::Slug;

use super::pack::BugPack;
use crate::storage::id_blocks::{block_of, id_at, slot_of};
use crate::storage::pack_rows::PackHeader;
use crate::storage::rows::{self, Table};
use crate::{Bug, Ledger, ListedBug};

/// A bug that has been found, and not yet decoded.
enum StoredBug {
    Row(Vec<u8>),
    /// It is the member with this index.
    Packed(Arc<BugPack>, usize),
}

fn missing_bug(id: u64) -> anyhow::Error {
    UserError::new(format!("there is no bug {id}"), "List them with `sitemend bugs --all`.").into()
}

impl Ledger {
    /// Reads the bugs one at a time, in the order of their ids.
    pub fn every_bug(&self) -> impl Iterator<Item = Result<Bug>> {
        self.stored_bugs().map(|stored| stored.and_then(|(id, stored)| self.whole_bug(id, &stored)))
    }

    /// Does what [`Self::every_bug`] does, and copies nothing that bugs have in common.
    pub fn every_listed_bug(&self) -> impl Iterator<Item = Result<ListedBug>> {
        self.stored_bugs().map(|stored| stored.and_then(|(id, stored)| self.listed_bug(id, &stored)))
    }

    /// Reads the bugs with these ids, which are best in order. An id that names no bug is an error.
    pub fn listed_bugs(&self, ids: impl IntoIterator<Item = u64>) -> impl Iterator<Item = Result<ListedBug>> {
        let (mut block, mut stored) = (None, Vec::new());
        ids.into_iter().map(move |id| {
            if block != Some(block_of(id)) {
                (stored, block) = (self.stored_in(block_of(id))?, Some(block_of(id)));
            }
            let index = stored.binary_search_by_key(&id, |(id, _)| *id).map_err(|_| missing_bug(id))?;
            self.listed_bug(id, &stored[index].1)
        })
    }

    pub fn bug(&self, id: u64) -> Result<Bug> {
        self.find_bug(id)?.ok_or_else(|| missing_bug(id))
    }

    pub fn bug_for(&self, page: &str, rule: &Slug) -> Result<Option<Bug>> {
        if let Some(id) = self.get(&rows::title_key(page, rule))? {
            return self.bug(id).map(Some);
        }
        for id in self.packed_ids_for(page, rule)? {
            if let Some(bug) = self.find_bug(id)?.filter(|bug| bug.page == page && bug.rule == *rule) {
                return Ok(Some(bug));
            }
        }
        Ok(None)
    }

    pub(crate) fn find_bug(&self, id: u64) -> Result<Option<Bug>> {
        if let Some(bug) = self.get(&Table::Bugs.key(&[id]))? {
            return Ok(Some(bug));
        }
        Ok(self.pack(block_of(id))?.and_then(|pack| Some(pack.bug(pack.find(slot_of(id))?, id))))
    }

    pub(crate) fn last_bug_id(&self) -> Result<u64> {
        let mut last_packed = None;
        if let Some((key, row)) = self.db.scan(Table::Packs.key(&[])).next_back().transpose()? {
            let slots = PackHeader::read(&row).map_err(|error| self.folder.damaged(error))?.slots;
            last_packed = slots.iter().last().map(|slot| id_at(rows::first_id(&key), slot));
        }
        Ok(self.last_id(Table::Bugs)?.max(last_packed.unwrap_or(0)))
    }

    fn stored_bugs(&self) -> impl Iterator<Item = Result<(u64, StoredBug)>> {
        self.read_by_block(Table::Bugs, Table::Packs, |block| self.stored_in(block))
    }

    /// Lists one block's bugs by id. The rows are read first, as a row is removed only once its bug is in the pack.
    fn stored_in(&self, block: u64) -> Result<Vec<(u64, StoredBug)>> {
        let mut stored = Vec::new();
        for row in self.db.range(Table::Bugs.keys_of_block(block)) {
            let (key, value) = row?;
            stored.push((rows::first_id(&key), StoredBug::Row(value.to_vec())));
        }
        if let Some(pack) = self.pack(block)? {
            let members = pack.members.iter().enumerate();
            stored.extend(members.map(|(at, (slot, _))| (id_at(block, *slot), StoredBug::Packed(pack.clone(), at))));
            // The sort is stable, so a row is kept in place of its packed twin.
            stored.sort_by_key(|(id, _)| *id);
            stored.dedup_by_key(|(id, _)| *id);
        }
        Ok(stored)
    }

    fn whole_bug(&self, id: u64, stored: &StoredBug) -> Result<Bug> {
        match stored {
            StoredBug::Row(row) => self.decode(row),
            StoredBug::Packed(pack, index) => Ok(pack.bug(*index, id)),
        }
    }

    fn listed_bug(&self, id: u64, stored: &StoredBug) -> Result<ListedBug> {
        match stored {
            StoredBug::Row(row) => self.decode::<Bug>(row).map(ListedBug::from),
            StoredBug::Packed(pack, index) => {
                let (_, member) = &pack.members[*index];
                Ok(ListedBug { id, page: member.page.clone(), common: pack.commons[member.common].clone() })
            }
        }
    }
}
