//! The alerts about the site as a whole, and what the next sweep compares with in order to raise one.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Ledger, json_file};

const FILE: &str = "alerts.json";
/// Pages that stay hidden for longer than this are taken to be meant so.
const REMINDER_PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct AlertState {
    /// The alerts, oldest first. They are stored before what is as large as the site, so that they can be read alone.
    pub alerts: Vec<SiteAlert>,
    pub start_page: String,
    /// The text of robots.txt when it was last read.
    pub robots_txt: Option<String>,
    /// The sorted fingerprints of the names of the pages that were neither `noindex` nor canonical elsewhere.
    pub indexable: Vec<u64>,
    /// Those of them that have since been hidden without an alert, or not reached, with the time.
    pub unlisted_since: BTreeMap<u64, Timestamp>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SiteAlertKind {
    Noindex,
    RobotsTxt,
    Canonical,
    Certificate,
}

/// One incident. Its kind and its start name it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct SiteAlert {
    pub kind: SiteAlertKind,
    pub since: Timestamp,
    /// When a sweep found it over.
    pub ended: Option<Timestamp>,
    /// How many pages it began with.
    pub pages: usize,
    /// The names of some of those, by which its end is judged. The start page comes first, if it is one.
    pub sample: Vec<String>,
    pub has_start_page: bool,
    /// The search engines that robots.txt forbids, or the hosts that the canonical addresses are on.
    pub names: Vec<String>,
    /// When the site's latest certificate expires.
    pub expires: Option<Timestamp>,
}

impl SiteAlert {
    pub fn new(kind: SiteAlertKind, since: Timestamp) -> Self {
        let (ended, pages, sample, has_start_page, names, expires) = Default::default();
        Self { kind, since, ended, pages, sample, has_start_page, names, expires }
    }

    /// Whether it stands, and people should still be reminded of it.
    pub fn is_pressing(&self, now: Timestamp) -> bool {
        let cannot_be_meant = self.has_start_page || self.kind == SiteAlertKind::Certificate;
        self.ended.is_none() && (cannot_be_meant || now.duration_since(self.since) < REMINDER_PERIOD)
    }
}

impl Ledger {
    pub fn alert_state(&self) -> Result<Option<AlertState>> {
        self.folder.read(FILE)
    }

    /// Lists the alerts, also those that are over, oldest first.
    pub fn alerts(&self) -> Result<Vec<SiteAlert>> {
        Ok(json_file::read_field(&self.folder.join(FILE), "alerts")?.unwrap_or_default())
    }

    pub fn save_alert_state(&self, state: &AlertState) -> Result<()> {
        self.folder.write(FILE, state)
    }
}
