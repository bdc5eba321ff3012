//! A change to a link that no rule has asked for: a person's `replace`, or the return of a link that sitemend removed.
//!
//! Such changes are the occurrences of a bug of their own kind, so that they are reviewed, written, listed and undone
//! as any repair is. No sweep finds or closes them, unless their page is gone.

use serde::{Deserialize, Serialize};
use url::Url;

/// What is to become of the links to an occurrence's key.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct LinkTask {
    /// The address that the links are to have.
    pub new: Url,
    /// The removals whose links come back.
    pub removals: Vec<LinkRemoval>,
    /// The name of the dead page that the order is about, and its new address. The write records this as a move.
    pub moved: Option<(String, Url)>,
    /// Why a person must approve the write, whatever the mode.
    pub doubt: Option<String>,
    /// Whether the document turned out to have nothing left to change.
    pub is_abandoned: bool,
    /// The run of the `replace` that ordered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ordered_in: Option<u64>,
}

/// The links to one address that one write removed, or led to an archive's copy.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LinkRemoval {
    pub write: u64,
    pub address: Url,
}

impl LinkTask {
    pub fn new(new: Url) -> Self {
        Self { new, removals: Vec::new(), moved: None, doubt: None, is_abandoned: false, ordered_in: None }
    }
}
