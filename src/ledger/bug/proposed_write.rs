//! A write that waits for approval, and the digest that ties an approval to the diffs that a person saw.

use serde::{Deserialize, Serialize};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::fingerprint::digest;
use url::Url;

use super::{Bug, BugStatus};

/// A write as it is shown to a person. A bug whose occurrences are in several places has one diff for them all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ProposedWrite {
    pub diff: String,
    /// A digest of the document that the diff was made from.
    pub from: String,
    /// A digest of what it takes out and puts in.
    pub fingerprint: String,
    pub approved: bool,
    /// The occurrences that it repairs.
    #[serde(default)]
    pub keys: Vec<String>,
    /// The write itself, where it could not be worked out again.
    pub kept: Option<Box<KeptRepair>>,
    /// The writes to places other than the page's own document. `from` and `fingerprint` may repeat the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<ProposedPlaceWrite>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ProposedPlaceWrite {
    pub document: DocumentId,
    pub from: String,
    pub fingerprint: String,
}

impl ProposedWrite {
    /// Adds the write to a further place.
    pub fn joined_with(mut self, mut other: Self) -> Self {
        if self.diff.is_empty() {
            return other;
        }
        self.diff += &other.diff;
        other.keys.retain(|key| !self.keys.contains(key));
        self.keys.append(&mut other.keys);
        self.places.append(&mut other.places);
        self
    }

    /// Returns what is left once this document is written, if anything is.
    pub fn without(mut self, written: &DocumentId) -> Option<Self> {
        self.places.retain(|place| place.document != *written);
        (!self.places.is_empty()).then_some(self)
    }
}

/// A fixer's or an agent's repair, kept because neither need make the same one twice.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct KeptRepair {
    pub document: DocumentId,
    #[serde(rename = "text")]
    pub body: DocumentBody,
    /// The occurrences that it repairs.
    pub keys: Vec<String>,
    /// The links that the site lost when it was built with this text.
    #[serde(default)]
    pub removed_when_built: Vec<Url>,
    /// Whether an agent sent it through MCP. It is then written whichever lane the bug has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_agent_edit: bool,
}

/// Some bugs in review, and a digest of their diffs. It changes if any of them would write something else.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Approval {
    pub ids: Vec<u64>,
    pub digest: String,
}

impl Approval {
    /// Covers those of the bugs that are in review, in whichever order they come.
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
