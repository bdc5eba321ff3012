//! The site's addresses whose content is known to be elsewhere now, by proof or by a person's word.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Ledger;
use crate::storage::rows::{RowBatch, Table};

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct KnownMove {
    /// The old address on the site, as path and query.
    pub old: String,
    /// The new address, on any host.
    pub new: Url,
    pub evidence: String,
    /// Whether a person chose the new address. Such a choice may be meant for one link only, so it proves no other.
    #[serde(default)]
    pub is_by_person: bool,
    /// Whether a repair that followed this move was taken back.
    #[serde(default)]
    pub is_withdrawn: bool,
}

impl KnownMove {
    fn key(&self) -> Vec<u8> {
        [&Table::Moves.key(&[]), self.old.as_bytes()].concat()
    }

    pub(crate) fn put_in(&self, batch: &mut RowBatch) -> Result<()> {
        batch.put(self.key(), self)
    }
}

impl Ledger {
    /// Lists the moves, withdrawn ones too, in the order of their old addresses.
    pub fn known_moves(&self) -> Result<Vec<KnownMove>> {
        self.scan(Table::Moves.key(&[])).collect()
    }

    /// Stores the moves, each in place of any earlier one from the same address.
    pub fn save_moves(&self, moves: &[KnownMove]) -> Result<()> {
        const MOVES_PER_BATCH: usize = 5000;
        let save = |moves: &[KnownMove]| self.update(|batch| moves.iter().try_for_each(|one| one.put_in(batch)));
        moves.chunks(MOVES_PER_BATCH).try_for_each(save)
    }

    /// Withdraws those of the moves that the ledger still has with the same new address.
    pub fn withdraw_moves(&self, moves: &[KnownMove]) -> Result<()> {
        let mut withdrawn = Vec::new();
        for given in moves {
            let stored = self.get::<KnownMove>(&given.key())?.filter(|stored| stored.new == given.new);
            withdrawn.extend(stored.map(|stored| KnownMove { is_withdrawn: true, ..stored }));
        }
        self.save_moves(&withdrawn)
    }
}
