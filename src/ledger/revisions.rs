//! Tracks which bugs this process has stored since a given moment, for tasks that read them earlier.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sitemend_base::locked;

use crate::Ledger;

/// The number of commits since the ledger was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Revision(u64);

#[derive(Default)]
pub(crate) struct RevisionLog {
    latest: Revision,
    /// The revision in which each bug was last stored.
    last_stored: FxHashMap<u64, Revision>,
}

impl RevisionLog {
    pub(crate) fn record(&mut self, bugs: Vec<u64>) {
        self.latest.0 += 1;
        self.last_stored.extend(bugs.into_iter().map(|bug| (bug, self.latest)));
    }
}

impl Ledger {
    pub fn revision(&self) -> Revision {
        locked(&self.revisions).latest
    }

    pub fn changed_since(&self, since: Revision) -> BTreeSet<u64> {
        locked(&self.revisions).last_stored.iter().filter(|(_, stored)| **stored > since).map(|(bug, _)| *bug).collect()
    }
}
