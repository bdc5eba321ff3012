//! Proposals to add or mend a guard, so that a rule's defects are stopped before they are published.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_rules::Slug;
use sitemend_rules::findings::GuardWeakness;

use crate::Ledger;
use crate::storage::rows::Table;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GuardProposal {
    pub id: u64,
    pub rule: Slug,
    pub kind: GuardWeakness,
    /// Which guard to add.
    pub guard: String,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    /// The first note, and the latest few.
    pub notes: Vec<ProposalNote>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ProposalNote {
    pub at: Timestamp,
    pub text: String,
}

impl Ledger {
    /// Lists the proposals, open and closed, oldest first.
    pub fn guard_proposals(&self) -> Result<Vec<GuardProposal>> {
        self.scan(Table::Proposals.key(&[])).collect()
    }

    pub fn save_guard_proposals(&self, proposals: &[GuardProposal]) -> Result<()> {
        if proposals.is_empty() {
            return Ok(());
        }
        self.update(|batch| proposals.iter().try_for_each(|one| batch.put(Table::Proposals.key(&[one.id]), one)))
    }
}
