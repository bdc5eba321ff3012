//! What the policy allows for one link that is at fault.

use std::sync::Arc;

use sitemend_rules::suggestions::Suggestions;
use url::Url;

use crate::error::RepairObstacle;

#[derive(Clone)]
pub(crate) enum LinkDecision {
    /// The target answers after all.
    Alive,
    Repoint(NewAddress),
    Unlink {
        evidence: String,
    },
    /// The link stays as it is. What a person is offered is `None` if the policy did not get to look.
    Keep(RepairObstacle, Option<Arc<Suggestions>>),
}

/// An address that a link may be given.
#[derive(Clone)]
pub(crate) struct NewAddress {
    pub url: Url,
    /// Why, in words. The change's record keeps this.
    pub evidence: String,
    /// Whether the old address's content is there now, so that visitors may be redirected. A slip is no move.
    pub is_move: bool,
}

impl From<RepairObstacle> for LinkDecision {
    fn from(obstacle: RepairObstacle) -> Self {
        Self::Keep(obstacle, None)
    }
}
