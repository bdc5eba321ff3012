//! One message's content, whatever channel carries it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_rules::Slug;
use url::Url;

const MAX_GROUPS: usize = 100;
const MAX_PAGES: usize = 10;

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
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Alert {
    pub kind: AlertKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum AlertKind {
    SweepFailed,
    PagesDropped,
    Outage,
}

impl AlertKind {
    /// Goes into the stored digest of a trouble, so it must never change.
    pub(super) fn stored_name(self) -> &'static str {
        match self {
            Self::SweepFailed => "SweepFailed",
            Self::PagesDropped => "PagesDropped",
            Self::Outage => "Outage",
        }
    }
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
        let (alerts, new, healed, held) = Default::default();
        Self { id: format!("{:032x}", fastrand::u128(..)), site: site.clone(), at, alerts, new, healed, held }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.alerts.is_empty() && self.sections().iter().all(|(_, section)| section.bugs == 0)
    }

    /// Lists the sections, starting with what needs a person.
    pub(super) fn sections(&self) -> [(&'static str, &DigestSection); 3] {
        [("held", &self.held), ("new", &self.new), ("healed", &self.healed)]
    }

    /// Adds a later digest to this one, while a channel is down.
    pub(super) fn merge(&mut self, later: Self) {
        self.alerts.retain(|alert| later.alerts.iter().all(|newer| newer.kind != alert.kind));
        self.alerts.extend(later.alerts);
        self.at = later.at;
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
