//! The site's addresses whose content is known to be elsewhere now, by proof or by a person's word.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_base::address::is_web;
use sitemend_base::site::SiteScope;
use sitemend_page::name_of;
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
    /// Whether a person undid a repair that followed this move.
    #[serde(default)]
    pub is_withdrawn: bool,
    /// Whether a repair that was written follows this move.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_followed: bool,
}

impl KnownMove {
    /// Makes a proven move that nothing has acted on yet.
    pub fn proven(old: String, new: Url, evidence: String) -> Self {
        Self { old, new, evidence, is_by_person: false, is_withdrawn: false, is_followed: false }
    }

    /// Returns the move that a link's new address shows, if the old one is on the site. What belongs to the link and not
    /// to its page is left out: its fragment, and parameters that the site ignores.
    pub fn of_link(site: &SiteScope, old: &Url, new: &Url, evidence: &str) -> Option<Self> {
        let page = Url::parse(&site.identity(old))
            .ok()
            .filter(|page| site.is_own_host(page) && is_web(page) && is_web(new))?;
        let mut new = new.clone();
        if old.fragment().is_some() {
            new.set_fragment(None);
        }
        if new.query() == old.query() {
            new.set_query(page.query());
        }
        (new != page).then(|| Self::proven(name_of(&page).into(), new, evidence.into()))
    }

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

    /// Stores the moves that a repair has followed.
    pub fn follow_moves(&self, moves: &[KnownMove]) -> Result<()> {
        self.save_moves(&Vec::from_iter(moves.iter().map(|one| KnownMove { is_followed: true, ..one.clone() })))
    }

    /// Drops the moves from these addresses.
    pub fn forget_moves(&self, moves: &[KnownMove]) -> Result<()> {
        if moves.is_empty() { Ok(()) } else { self.remove_rows(&Vec::from_iter(moves.iter().map(KnownMove::key))) }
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
