//! Stores the many bugs of a sweep, and packs those that are alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::cache::{MAX_PACKED_ID, TitleEntry, title_entry};
use super::pack::{common_part, own_part};
use crate::storage::id_blocks::{block_of, slot_of};
use crate::storage::pack_rows::{self, PackHeader, PackMember, PackUpdate};
use crate::storage::rows::{self, RowBatch, Table};
use crate::{Bug, Ledger};

/// So many bugs of one block must be alike to be packed, or to share a note.
pub(super) const MIN_ALIKE: usize = 16;
/// So many bugs wait in memory before the fullest blocks are stored.
const MAX_WAITING: usize = 8192;

/// Stores bugs with their new notes, a few blocks at a time. Its user must hold the [turn](Ledger::turn), and
/// [finish](Self::finish) it.
pub struct BugWriter<'l> {
    ledger: &'l Ledger,
    /// The bugs by block, and then by id.
    waiting: BTreeMap<u64, BTreeMap<u64, Bug>>,
    waiting_count: usize,
}

/// What is left to do once packs are on the disk.
#[derive(Default)]
struct NewlyPacked {
    titles: Vec<TitleEntry>,
    /// Removes the rows that would overrule the packs.
    removals: RowBatch,
}

impl<'l> BugWriter<'l> {
    pub fn new(ledger: &'l Ledger) -> Self {
        Self { ledger, waiting: BTreeMap::new(), waiting_count: 0 }
    }

    /// Adds a bug that has not been added before.
    pub fn add(&mut self, bug: Bug) -> Result<()> {
        let current = block_of(bug.id);
        self.waiting.entry(current).or_default().insert(bug.id, bug);
        self.waiting_count += 1;
        if self.waiting_count < MAX_WAITING {
            return Ok(());
        }
        // A block that is stored in two parts has its members rewritten, so those that are still filling wait.
        let mut fullest: Vec<u64> = self.waiting.keys().copied().filter(|block| *block != current).collect();
        fullest.sort_by_key(|block| Reverse(self.waiting[block].len()));
        let (mut chosen, mut fullest) = (BTreeMap::new(), fullest.into_iter());
        while self.waiting_count > MAX_WAITING / 2
            && let Some((block, bugs)) = fullest.next().and_then(|block| self.waiting.remove_entry(&block))
        {
            self.waiting_count -= bugs.len();
            chosen.insert(block, bugs);
        }
        self.store(chosen)
    }

    pub fn finish(mut self) -> Result<()> {
        let rest = take(&mut self.waiting);
        if rest.is_empty() { Ok(()) } else { self.store(rest) }
    }

    fn store(&self, blocks: BTreeMap<u64, BTreeMap<u64, Bug>>) -> Result<()> {
        let (ledger, mut batch, mut packed) = (self.ledger, RowBatch::default(), NewlyPacked::default());
        for (block, bugs) in blocks {
            self.put_block(&mut batch, block, bugs.into_values().collect(), &mut packed)?;
        }
        ledger.commit_and(batch, || ledger.refresh_packs(packed.titles))?;
        if packed.removals.bugs.is_empty() {
            return Ok(());
        }
        // A full disk may keep only a part of a batch, which must not be the removal without the pack.
        ledger.commit_and(packed.removals, || ())
    }

    fn put_block(&self, batch: &mut RowBatch, block: u64, mut bugs: Vec<Bug>, packed: &mut NewlyPacked) -> Result<()> {
        let ledger = self.ledger;
        ledger.put_alike_notes(batch, block, &mut bugs, MIN_ALIKE)?;
        let mut by_common = FxHashMap::<Vec<u8>, Vec<Bug>>::default();
        for bug in bugs {
            by_common.entry(serde_json::to_vec(&common_part(&bug))?).or_default().push(bug);
        }
        let mut groups = Vec::new();
        for mut alike in by_common.into_values() {
            if alike.len() < MIN_ALIKE || alike[0].id > MAX_PACKED_ID {
                alike.iter_mut().try_for_each(|bug| ledger.put_bug(batch, bug))?;
            } else {
                groups.push(alike);
            }
        }
        if groups.is_empty() {
            return Ok(());
        }
        let own_rows = ledger.db.range(Table::Bugs.keys_of_block(block)).map(|row| Ok(rows::first_id(&row?.0)));
        let own_rows = own_rows.collect::<Result<Vec<u64>>>()?;
        for bug in groups.iter_mut().flatten() {
            bug.take_notes().iter().try_for_each(|note| ledger.put_note(batch, note))?;
            batch.bugs.push(bug.id);
            packed.titles.push(title_entry(&bug.page, &bug.rule, bug.id));
            if own_rows.binary_search(&bug.id).is_ok() {
                packed.removals.bugs.push(bug.id);
                packed.removals.rows.remove(Table::Bugs.key(&[bug.id]));
                packed.removals.rows.remove(rows::title_key(&bug.page, &bug.rule));
            }
        }
        self.put_pack(batch, block, &groups)
    }

    /// Adds groups of alike bugs to the block's pack. Its other members stay, also those that a row overrules.
    fn put_pack(&self, batch: &mut RowBatch, block: u64, groups: &[Vec<Bug>]) -> Result<()> {
        let earlier = self.ledger.pack(block)?;
        let mut commons: Vec<Bug> = earlier.iter().flat_map(|pack| &pack.commons).map(|one| Bug::clone(one)).collect();
        let mut members: BTreeMap<usize, PackMember> = earlier.iter().flat_map(|pack| pack.members.clone()).collect();
        for alike in groups {
            members.extend(alike.iter().map(|bug| (slot_of(bug.id), own_part(bug, commons.len()))));
            commons.push(common_part(&alike[0]));
        }
        let commons = renumber(members.values_mut(), &commons);
        let is_member_same = |(slot, member): &(usize, PackMember)| members.get(slot) == Some(member);
        if let Some(pack) = earlier.filter(|pack| pack.members.len() == members.len())
            && pack.members.iter().all(is_member_same)
        {
            return batch.put(Table::PackUpdates.key(&[block]), &PackUpdate { generation: pack.generation, commons });
        }
        let header = PackHeader { generation: self.ledger.db.generate_id()?, slots: members.keys().copied().collect() };
        let members: Vec<PackMember> = members.into_values().collect();
        batch.put_bytes(Table::Packs.key(&[block]), pack_rows::encode(&header, &members, &commons)?);
        Ok(())
    }
}

/// Returns the common parts that are in use, numbered by their first members. So the numbers stay the same for as long
/// as the same bugs are alike.
fn renumber<'m>(members: impl Iterator<Item = &'m mut PackMember>, commons: &[Bug]) -> Vec<Bug> {
    let (mut numbers, mut used) = (vec![None; commons.len()], Vec::new());
    for member in members {
        member.common = *numbers[member.common].get_or_insert_with(|| {
            used.push(commons[member.common].clone());
            used.len() - 1
        });
    }
    used
}
