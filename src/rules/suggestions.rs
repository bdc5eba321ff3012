//! What a person is offered for a link that leads nowhere. The ledger stores these types.

use serde::{Deserialize, Serialize};
use url::Url;

/// The addresses that a link may have been meant for, and whether it had better go.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(default)]
pub struct Suggestions {
    /// The best comes first, and there are at most [`Self::MAX_CANDIDATES`].
    pub candidates: Vec<Candidate>,
    /// Why the link's target seems to be gone for good. Only a person acts on this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removal: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct Candidate {
    pub url: Url,
    /// The page's title. It is empty for a file, and for a page that was not read.
    pub title: String,
    /// Why this is offered, as a clause: "renamed in commit 1a2b3c".
    pub evidence: String,
    pub kind: CandidateKind,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CandidateKind {
    /// The evidence is enough for the healer to write the address unasked.
    Proven,
    /// A person has to accept it.
    Likely,
    /// It is an archive's copy, which a person has to accept bug by bug.
    Archived,
}

impl Suggestions {
    pub const MAX_CANDIDATES: usize = 3;

    pub fn proven(&self) -> Option<&Candidate> {
        self.candidates.first().filter(|first| first.kind == CandidateKind::Proven)
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty() && self.removal.is_none()
    }
}
