//! Bug ids in blocks. A row that many bugs share belongs to one block, so that it stays small.

use serde::{Deserialize, Serialize};

pub(crate) const BLOCK_SIZE: usize = 1024;

pub(crate) fn block_of(id: u64) -> u64 {
    id / BLOCK_SIZE as u64
}

/// Returns an id's position within its block.
pub(crate) fn slot_of(id: u64) -> usize {
    (id % BLOCK_SIZE as u64) as usize
}

pub(crate) fn id_at(block: u64, slot: usize) -> u64 {
    block * BLOCK_SIZE as u64 + slot as u64
}

/// Some of the positions within a block.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) struct SlotSet([u64; BLOCK_SIZE / 64]);

impl SlotSet {
    pub(crate) fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }

    pub(crate) fn insert(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    pub(crate) fn remove(&mut self, slot: usize) {
        self.0[slot / 64] &= !(1 << (slot % 64));
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(word, bits)| {
            let left = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            left.take_while(|bits| *bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        })
    }
}

impl FromIterator<usize> for SlotSet {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| set.insert(slot));
        set
    }
}
