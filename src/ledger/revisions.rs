//! Which bugs this process has stored since a given moment, for those who hold an older picture of them.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::Ledger;

/// Counts commits since the ledger was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Revision(u64);

#[derive(Default)]
pub struct RevisionLog(Mutex<(Revision, FxHashMap<u64, Revision>)>);

impl RevisionLog {
    pub fn record(&self, bugs: Vec<u64>) {
        let (revision, last_stored) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        revision.0 += 1;
        last_stored.extend(bugs.into_iter().map(|bug| (bug, *revision)));
    }
}

impl Ledger {
    pub fn revision(&self) -> Revision {
        self.revisions.0.lock().unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn changed_since(&self, since: Revision) -> BTreeSet<u64> {
        let (_, last_stored) = &*self.revisions.0.lock().unwrap_or_else(PoisonError::into_inner);
        last_stored.iter().filter(|(_, stored)| **stored > since).map(|(bug, _)| *bug).collect()
    }
}
