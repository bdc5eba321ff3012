//! Proposals to add or mend a guard, so that a rule's defects are stopped before they are published.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_rules::Slug;
use sitemend_rules::findings::GuardWeakness;

use crate::Ledger;
use crate::rows::Table;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GuardProposal {
    pub id: u64,
    pub rule: Slug,
    pub kind: GuardWeakness,
    /// Which guard to add.
    pub guard: String,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    /// The first, and the latest.
    pub notes: Vec<ProposalNote>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ProposalNote {
    pub at: Timestamp,
    pub text: String,
}

impl Ledger {
    /// Oldest first, closed ones too.
    pub fn guard_proposals(&self) -> Result<Vec<GuardProposal>> {
        self.scan(Table::Proposals.key(&[])).collect()
    }

    pub fn save_guard_proposals(&self, proposals: &[GuardProposal]) -> Result<()> {
        let mut batch = self.batch();
        proposals.iter().try_for_each(|proposal| batch.proposal(proposal))?;
        if proposals.is_empty() { Ok(()) } else { self.commit(batch) }
    }
}
