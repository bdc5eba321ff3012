//! Tracks which bugs this process has stored since a given moment, for tasks that read them earlier.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sitemend_base::locked;

use crate::Ledger;
use crate::storage::id_blocks::{BLOCK_SIZE, block_of, id_at, slot_of};

/// The number of commits since the ledger was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Revision(u64);

#[derive(Default)]
pub(crate) struct RevisionLog {
    latest: Revision,
    /// The revision in which each bug was last stored, by block and slot.
    last_stored: FxHashMap<u64, Vec<Revision>>,
}

impl RevisionLog {
    pub(crate) fn record(&mut self, bugs: Vec<u64>) {
        self.latest.0 += 1;
        for bug in bugs {
            let slots = self.last_stored.entry(block_of(bug)).or_insert_with(|| vec![Revision::default(); BLOCK_SIZE]);
            slots[slot_of(bug)] = self.latest;
        }
    }
}

impl Ledger {
    pub fn revision(&self) -> Revision {
        locked(&self.revisions).latest
    }

    pub fn changed_since(&self, since: Revision) -> BTreeSet<u64> {
        let mut changed = Vec::new();
        for (block, slots) in &locked(&self.revisions).last_stored {
            changed.extend((0..BLOCK_SIZE).filter(|slot| slots[*slot] > since).map(|slot| id_at(*block, slot)));
        }
        changed.into_iter().collect()
    }
}
