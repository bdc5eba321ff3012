//! How the last good sweep of the whole site went, whether a command or the daemon ran it.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_rules::findings::ReportSummary;

use crate::Ledger;

const FILE: &str = "last-sweep.json";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SweepRecord {
    pub started: Timestamp,
    pub ended: Timestamp,
    pub summary: ReportSummary,
    pub unverified: usize,
    pub notices: Vec<String>,
    /// The notices less those about an outage or ignored occurrences.
    #[serde(default)]
    pub audit_notices: Vec<String>,
    /// The most-linked pages by name, each with the number of other pages that link to it.
    #[serde(default)]
    pub inbound_links: BTreeMap<String, u32>,
}

impl Ledger {
    pub fn last_sweep(&self) -> Result<Option<SweepRecord>> {
        self.folder.read(FILE)
    }

    pub fn save_last_sweep(&self, record: &SweepRecord) -> Result<()> {
        self.folder.write(FILE, record)
    }
}
