//! Stores what the sweeps remember of the links to other hosts that give no good answer.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_rules::suggestions::Candidate;

use crate::{Ledger, Strikes};

const FILE: &str = "other-hosts.json";

/// Each key is a target's fingerprint.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct OtherHostMemory {
    pub unverified: BTreeMap<u64, UnverifiedStreak>,
    pub lookups: BTreeMap<u64, ArchiveLookup>,
}

/// The sweeps that found a target unverified, with none between that got a clear answer.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct UnverifiedStreak {
    pub sweeps: Strikes,
    /// Whether the last of them filed the target as probably gone.
    pub is_filed: bool,
}

/// What the archive has said about a target.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ArchiveLookup {
    /// When a sweep first wanted a copy. The target had failed by then.
    pub first: Timestamp,
    pub last: Timestamp,
    /// How many sweeps got no copy.
    pub misses: u32,
    pub copy: Option<Candidate>,
}

impl OtherHostMemory {
    pub fn is_empty(&self) -> bool {
        self.unverified.is_empty() && self.lookups.is_empty()
    }
}

impl Ledger {
    pub fn other_hosts(&self) -> Result<OtherHostMemory> {
        Ok(self.folder.read(FILE)?.unwrap_or_default())
    }

    pub fn save_other_hosts(&self, memory: &OtherHostMemory) -> Result<()> {
        self.folder.write(FILE, memory)
    }
}
