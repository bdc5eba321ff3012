//! What a site is given by the crates above this one, which the audit must not know.

use std::sync::Arc;

use anyhow::Result;
use sitemend_config::Config;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_page::element_fingerprint::SelectorState;

use crate::remote::WorkerConnector;

/// The optional ways to the ledger and to workers.
#[derive(Clone, Default)]
pub struct Services {
    /// With `None`, the site is read as if it had never been swept.
    pub history: Option<Arc<dyn SiteHistory>>,
    /// With `None`, every page is read in this process.
    pub workers: Option<Arc<dyn WorkerConnector>>,
}

/// Reads what earlier sweeps have stored, without a lock and without leaving any state.
pub trait SiteHistory: Send + Sync {
    fn selectors(&self, config: &Config) -> Result<Option<SelectorState>>;

    fn known_pages(&self, config: &Config) -> Result<Option<KnownPages>>;
}
