//! What people have not been told yet. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::digest;
use sitemend_base::wording::{count, shorten};
use sitemend_heal::results::alerts::{describe_end, describe_start};
use sitemend_ledger::{Bug, BugStatus, Outage, SiteAlert, SiteAlertKind};
use url::Url;

use super::SiteEvent;
use super::digest::{Alert, AlertKind, CauseGroup, Digest, MAX_PAGES};

/// The same trouble is not told twice within this.
const QUIET_PERIOD: SignedDuration = SignedDuration::from_hours(24);
/// A drop is sharp from this many pages, if they are over a third of the site.
const MIN_DROPPED_PAGES: usize = 5;
/// So much of a cause goes into the stored digest of a trouble.
const MAX_CAUSE_CHARS: usize = 400;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum ReportedStatus {
    Open,
    Held,
    Healed,
}

impl ReportedStatus {
    /// Goes into the stored digest of a trouble, so it must never change.
    fn stored_name(self) -> &'static str {
        match self {
            Self::Open => "Open",
            Self::Held => "Held",
            Self::Healed => "Healed",
        }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct NotificationHistory {
    /// What was healed before notifications were set up is no news.
    since: Timestamp,
    /// Each bug as people last heard of it. A list, as JSON has no numbers for keys.
    bugs: Vec<(u64, ReportedStatus)>,
    /// When each trouble was last told, by its digest.
    troubles: BTreeMap<String, Timestamp>,
    /// How many pages the last sweep found.
    pages: usize,
    /// The alerts whose start was told and whose end was not, each by its kind and its start.
    #[serde(default)]
    standing_alerts: Vec<(SiteAlertKind, Timestamp)>,
}

/// Bugs whose trouble has been told today already.
#[derive(Clone, Debug, Default)]
pub(super) struct PostponedBugs {
    pub bugs: BTreeSet<u64>,
    /// When the first of them may be told.
    pub until: Option<Timestamp>,
}

impl NotificationHistory {
    pub(super) fn new(now: Timestamp) -> Self {
        Self { since: now, bugs: Vec::new(), troubles: BTreeMap::new(), pages: 0, standing_alerts: Vec::new() }
    }

    /// Makes a digest of what is new, and counts that as told. `bugs` need only be those that have changed or were
    /// postponed.
    pub(crate) fn next_digest(
        &mut self,
        site: &Url,
        bugs: impl Iterator<Item = Bug>,
        outage: Option<&Outage>,
        event: &SiteEvent,
        postponed: &mut PostponedBugs,
        now: Timestamp,
    ) -> Digest {
        self.troubles.retain(|_, at| now.duration_since(*at) < QUIET_PERIOD);
        let mut digest = Digest::new(site, now);
        // The name beside each kind goes into the stored digest of a trouble, so it must never change.
        let of_event = match event {
            SiteEvent::SweepFailed(why) => {
                Some((AlertKind::SweepFailed, "SweepFailed", format!("The sweep failed: {}", shorten(why, 400))))
            }
            SiteEvent::Swept { pages } => {
                let before = std::mem::replace(&mut self.pages, *pages);
                let lost = before.saturating_sub(*pages);
                let text = format!("The sweep found {}, and the one before found {before}.", count(*pages, "page"));
                (lost >= MIN_DROPPED_PAGES && lost * 3 > before).then_some((
                    AlertKind::PagesDropped,
                    "PagesDropped",
                    text,
                ))
            }
            SiteEvent::BugsChanged => None,
        };
        let outage =
            outage.map(|outage| (AlertKind::Outage, "Outage", format!("This looks like {}.", outage.describe())));
        let alerts = of_event.into_iter().chain(outage).filter(|(_, name, _)| self.mark_reported(name, now).is_ok());
        digest.alerts = alerts.map(|(kind, _, text)| Alert { kind, text, over: false }).collect();
        self.add_bugs(&mut digest, bugs, postponed, now);
        digest
    }

    /// Adds those of the ledger's alerts that have begun or ended since people last heard, ahead of any others.
    pub(super) fn add_site_alerts(&mut self, digest: &mut Digest, alerts: &[SiteAlert]) {
        let news = alerts.iter().filter_map(|alert| {
            let (was_told, over) = (self.standing_alerts.contains(&(alert.kind, alert.since)), alert.ended.is_some());
            let describe = if over { describe_end } else { describe_start };
            (was_told == over).then(|| Alert { kind: AlertKind::Site(alert.kind), text: describe(alert), over })
        });
        digest.alerts.splice(..0, news);
        let standing = alerts.iter().filter(|alert| alert.ended.is_none());
        self.standing_alerts = standing.map(|alert| (alert.kind, alert.since)).collect();
    }

    fn add_bugs(
        &mut self,
        digest: &mut Digest,
        bugs: impl Iterator<Item = Bug>,
        postponed: &mut PostponedBugs,
        now: Timestamp,
    ) {
        let mut last_reported: BTreeMap<u64, ReportedStatus> = self.bugs.iter().copied().collect();
        let mut changed = BTreeMap::<_, (Vec<u64>, CauseGroup)>::new();
        for bug in bugs {
            let reported = match bug.status {
                BugStatus::Blocked | BugStatus::Review => ReportedStatus::Held,
                BugStatus::Healed => ReportedStatus::Healed,
                BugStatus::Todo | BugStatus::Healing | BugStatus::Waiting => ReportedStatus::Open,
                BugStatus::Resolved | BugStatus::Ignored => {
                    last_reported.remove(&bug.id);
                    continue;
                }
            };
            let is_news = match (last_reported.get(&bug.id), reported) {
                (Some(ReportedStatus::Held), ReportedStatus::Open) => false,
                (None, ReportedStatus::Healed) => bug.seen >= self.since,
                (was, _) => was != Some(&reported),
            };
            if !is_news {
                last_reported.insert(bug.id, reported);
                continue;
            }
            let listed = bug.summaries(digest.site.as_str()).into_iter().filter(|(status, _)| *status == bug.status);
            let keys: BTreeMap<String, String> =
                listed.map(|(_, one)| (shorten(&one.cause, MAX_CAUSE_CHARS).into(), one.key)).collect();
            for (cause, key) in keys {
                let reason = bug.occurrence(&key).map_or(bug.reason.as_deref(), |tracked| bug.reason_about(tracked));
                let reason = reason.filter(|_| reported == ReportedStatus::Held);
                let (ids, group) =
                    changed.entry((reported, bug.rule.clone(), cause)).or_insert_with_key(|(_, rule, cause)| {
                        let (rule, cause) = (rule.clone(), shorten(cause, 300).into());
                        (Vec::new(), CauseGroup { rule, cause, bugs: 0, pages: Vec::new(), reason: None })
                    });
                ids.push(bug.id);
                group.bugs += 1;
                group.reason = group.reason.take().or_else(|| Some(shorten(reason?, 300).into()));
                if group.pages.len() < MAX_PAGES {
                    group.pages.push(shorten(&bug.page, 200).into());
                }
            }
        }
        let mut groups = BTreeMap::<ReportedStatus, (BTreeSet<u64>, Vec<CauseGroup>)>::new();
        for ((reported, rule, cause), (ids, group)) in changed {
            match self.mark_reported(&format!("{} {rule} {cause}", reported.stored_name()), now) {
                Ok(()) => {
                    last_reported.extend(ids.iter().map(|id| (*id, reported)));
                    let (bugs, groups) = groups.entry(reported).or_default();
                    bugs.extend(ids);
                    groups.push(group);
                }
                // More pages with a trouble that was told today stay news until tomorrow.
                Err(until) => {
                    postponed.bugs.extend(ids);
                    postponed.until = Some(postponed.until.map_or(until, |first| first.min(until)));
                }
            }
        }
        for (reported, (bugs, groups)) in groups {
            let section = match reported {
                ReportedStatus::Open => &mut digest.new,
                ReportedStatus::Held => &mut digest.held,
                ReportedStatus::Healed => &mut digest.healed,
            };
            section.extend(bugs.len(), groups);
        }
        self.bugs = last_reported.into_iter().collect();
    }

    /// Records that a trouble is told now. If it was told recently, fails with the time from which it may be told
    /// again.
    fn mark_reported(&mut self, trouble: &str, now: Timestamp) -> Result<(), Timestamp> {
        let key = digest(trouble);
        if let Some(told) = self.troubles.get(&key) {
            return Err(*told + QUIET_PERIOD);
        }
        self.troubles.insert(key, now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trouble_is_stored_under_the_key_that_the_first_release_gave_it() {
        let (now, site) = (Timestamp::UNIX_EPOCH, "https://example.com/".parse().unwrap());
        let mut told = NotificationHistory::new(now);
        told.next_digest(
            &site,
            std::iter::empty(),
            None,
            &SiteEvent::SweepFailed("down".into()),
            &mut PostponedBugs::default(),
            now,
        );
        assert_eq!(told.troubles.into_keys().collect::<Vec<_>>(), [digest("SweepFailed")]);
    }
}
