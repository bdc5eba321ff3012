//! Weighs what a CMS has found for a dead address in its own database.

use serde::Deserialize;
use url::Url;

use super::MoveSearch;
use super::lead::{Lead, Strength};

/// An address at which the store has, or may have, the content of a dead one.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct StoreLead {
    pub url: Url,
    /// It is empty for a file.
    pub title: String,
    /// Why, as a clause.
    pub evidence: String,
    pub weight: LeadWeight,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum LeadWeight {
    /// The store has a record, or two of its facts agree.
    Proof,
    /// It is the only thing with that name, or a proof that something speaks against.
    Likely,
    /// It is offered after anything that resembles the dead address.
    Possible,
}

impl MoveSearch {
    /// Weighs the store's leads for one of the site's names. A move that a person has taken back is not proven again.
    pub(super) fn trace_store(&self, name: &str, from_store: &[StoreLead]) -> Vec<Lead> {
        let lead = |StoreLead { url, title, evidence, weight }| {
            let strength = match weight {
                LeadWeight::Proof if !self.is_withdrawn(name, &url) => Strength::Stated,
                LeadWeight::Proof | LeadWeight::Likely => Strength::Guess(1.8),
                LeadWeight::Possible => Strength::Guess(0.75),
            };
            Lead { url, title, evidence, strength, is_move: true }
        };
        from_store.iter().cloned().map(lead).collect()
    }
}
