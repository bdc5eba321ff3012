//! One message's content, whatever channel carries it.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_ledger::{Ledger, SiteAlertKind};
use sitemend_report::open_work::OpenWorkSnapshot;
use sitemend_rules::Slug;
use sitemend_rules::findings::OpenWork;
use url::Url;

pub(super) const MAX_GROUPS: usize = 100;
pub(super) const MAX_PAGES: usize = 10;
const MAX_ALERTS: usize = 20;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Digest {
    /// The id is the same in every try, so that a receiver can drop a repeat.
    pub id: String,
    pub site: Url,
    pub at: Timestamp,
    pub alerts: Vec<Alert>,
    pub new: DigestSection,
    pub healed: DigestSection,
    pub held: DigestSection,
    /// How the whole site stands. A digest that an earlier release queued does not say.
    pub things_to_fix: Option<OpenTotals>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct OpenTotals {
    pub total: usize,
    pub need_decision: usize,
    pub will_repair: usize,
    pub pages: usize,
}

impl OpenTotals {
    pub(super) fn read(ledger: &Ledger, site: &Url, repairs: bool) -> Result<Self> {
        let OpenWork { things: total, need_decision, pages, .. } =
            OpenWorkSnapshot::read(ledger, site.as_str())?.counts();
        Ok(Self { total, need_decision, will_repair: if repairs { total - need_decision } else { 0 }, pages })
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Alert {
    pub kind: AlertKind,
    pub text: String,
    /// Whether this tells that an earlier alert is over.
    #[serde(default)]
    pub over: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum AlertKind {
    SweepFailed,
    PagesDropped,
    Outage,
    /// The ledger keeps these, and knows when each is over.
    #[serde(untagged)]
    Site(SiteAlertKind),
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(super) struct DigestSection {
    /// How many bugs there are, counting those of the causes that there was no room for.
    pub bugs: usize,
    /// The causes, the one with the most bugs first.
    pub causes: Vec<CauseGroup>,
}

/// The bugs with one cause.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct CauseGroup {
    pub rule: Slug,
    pub cause: String,
    pub bugs: usize,
    /// The first few of their pages.
    pub pages: Vec<String>,
    /// Why the first of the bugs is held.
    pub reason: Option<String>,
}

impl Digest {
    pub(super) fn new(site: &Url, at: Timestamp) -> Self {
        let (alerts, new, healed, held, things_to_fix) = Default::default();
        let id = format!("{:032x}", fastrand::u128(..));
        Self { id, site: site.clone(), at, alerts, new, healed, held, things_to_fix }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.alerts.is_empty() && self.sections().iter().all(|(_, section)| section.bugs == 0)
    }

    /// Lists the sections, starting with what needs a person.
    pub(super) fn sections(&self) -> [(&'static str, &DigestSection); 3] {
        [("needs your decision", &self.held), ("new", &self.new), ("repaired", &self.healed)]
    }

    /// Adds a later digest to this one, while a channel is down.
    pub(super) fn merge(&mut self, later: Self) {
        let is_repeated = |alert: &Alert| later.alerts.iter().any(|newer| newer.kind == alert.kind);
        self.alerts.retain(|alert| matches!(alert.kind, AlertKind::Site(_)) || !is_repeated(alert));
        self.alerts.extend(later.alerts);
        self.alerts.drain(..self.alerts.len().saturating_sub(MAX_ALERTS));
        (self.at, self.things_to_fix) = (later.at, later.things_to_fix);
        self.new.extend(later.new.bugs, later.new.causes);
        self.healed.extend(later.healed.bugs, later.healed.causes);
        self.held.extend(later.held.bugs, later.held.causes);
    }
}

impl DigestSection {
    pub(super) fn extend(&mut self, bugs: usize, groups: Vec<CauseGroup>) {
        let known = self.causes.len();
        for group in groups {
            match self.causes[..known].iter_mut().find(|old| old.rule == group.rule && old.cause == group.cause) {
                Some(old) => {
                    old.bugs += group.bugs;
                    old.pages.extend(group.pages);
                }
                None => self.causes.push(group),
            }
        }
        self.bugs += bugs;
        self.causes.sort_by_key(|group| std::cmp::Reverse(group.bugs));
        self.causes.truncate(MAX_GROUPS);
        self.causes.iter_mut().for_each(|group| group.pages.truncate(MAX_PAGES));
    }
}
