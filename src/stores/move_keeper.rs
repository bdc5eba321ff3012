//! What a store can do about moves if it also serves the site: say where an address went, and redirect its visitors.

use std::collections::BTreeSet;
use std::fmt;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use sitemend_evidence::moves::StoreLead;
use url::Url;

use crate::StoreResult;

#[async_trait]
pub trait MoveKeeper: Send + Sync {
    /// Returns the leads for each of the site's dead addresses, in their order.
    async fn leads(&self, dead: &[LinkedAddress]) -> StoreResult<Vec<Vec<StoreLead>>>;

    /// Lists the redirects that sitemend has added.
    async fn redirects(&self) -> StoreResult<Vec<ServedRedirect>>;

    /// Removes the redirects from these addresses. One that is not there is no error.
    async fn remove_redirects(&self, from: &[String]) -> StoreResult<()>;

    /// Adds redirects, each in place of any from the same address. Returns those that the store will not serve.
    async fn add_redirects(&self, redirects: &[ServedRedirect]) -> StoreResult<Vec<RefusedRedirect>>;
}

/// A dead address, with the ids that its links carry.
#[derive(Clone, Debug)]
pub struct LinkedAddress {
    pub address: Url,
    pub ids: BTreeSet<LinkId>,
}

/// What an editor noted of a link's target when the link was made. It may be stale.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId {
    /// The target's type, such as `page`, `category` or `attachment`.
    pub kind: String,
    pub number: u64,
}

impl fmt::Display for LinkId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.kind, self.number)
    }
}

/// A redirect that is served in place of a 404. Both addresses are on the site's host, and start with their path.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct ServedRedirect {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct RefusedRedirect {
    pub from: String,
    /// Why, as a clause.
    pub reason: String,
}
