//! Ties an approval to the diffs that a person saw.

use serde::Serialize;
use sitemend_base::fingerprint::digest;

use crate::{Bug, BugStatus, ProposedWrite};

/// Some bugs in review, and a digest of their diffs. It changes if any of them would write something else.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Approval {
    pub ids: Vec<u64>,
    pub digest: String,
}

impl Approval {
    /// Of those bugs that are in review, in whichever order they come.
    pub fn of<'b>(bugs: impl IntoIterator<Item = &'b Bug>) -> Self {
        let mut shown: Vec<(u64, String)> = Vec::new();
        for bug in bugs {
            if let Some(ProposedWrite { diff, from, fingerprint, .. }) = bug.proposal_in_review() {
                shown.push((bug.id, format!("{} {} {from} {fingerprint}\n", bug.id, digest(diff))));
            }
        }
        shown.sort_unstable();
        let (ids, lines): (Vec<u64>, String) = shown.into_iter().unzip();
        Self { ids, digest: digest(&lines) }
    }
}

impl Bug {
    pub fn proposal_in_review(&self) -> Option<&ProposedWrite> {
        self.proposal.as_ref().filter(|_| self.status == BugStatus::Review)
    }
}
