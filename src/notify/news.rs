//! What people have not been told yet. No I/O.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Cycle;
use super::digest::{Alert, AlertKind, Digest, Group};
use crate::ledger::{self, Bug, Outage, Status};
use crate::report::bugs::cause;
use crate::wording::{count, shorten};

/// The same trouble is not told twice within this.
const QUIET: SignedDuration = SignedDuration::from_hours(24);
/// A drop is sharp from this many pages, if they are over a third of the site.
const FEWEST_DROPPED: usize = 5;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Standing {
    Open,
    Held,
    Healed,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Told {
    /// What was healed before notifications were set up is no news.
    since: Timestamp,
    /// Each bug as people last heard of it. A list, as JSON has no numbers for keys.
    bugs: Vec<(u64, Standing)>,
    /// When each trouble was last told, by its digest.
    troubles: BTreeMap<String, Timestamp>,
    /// At the last sweep.
    pages: usize,
}

impl Told {
    pub fn new(now: Timestamp) -> Self {
        Self { since: now, bugs: Vec::new(), troubles: BTreeMap::new(), pages: 0 }
    }

    /// Takes the news as told.
    pub fn news(&mut self, site: &Url, bugs: &[Bug], outage: Option<&Outage>, cycle: &Cycle, now: Timestamp) -> Digest {
        self.troubles.retain(|_, at| now.duration_since(*at) < QUIET);
        let mut digest = Digest::new(site, now);
        let of_cycle = match cycle {
            Cycle::Failed(why) => Some((AlertKind::SweepFailed, format!("The sweep failed: {}", shorten(why, 400)))),
            Cycle::Swept { pages } => {
                let before = std::mem::replace(&mut self.pages, *pages);
                let lost = before.saturating_sub(*pages);
                let text = format!("The sweep found {}, and the one before found {before}.", count(*pages, "page"));
                (lost >= FEWEST_DROPPED && lost * 3 > before).then_some((AlertKind::PagesDropped, text))
            }
            Cycle::Worked => None,
        };
        let outage = outage.map(|outage| (AlertKind::Outage, format!("This looks like {}.", outage.describe())));
        let alerts = of_cycle.into_iter().chain(outage).filter(|(kind, _)| self.may_tell(&format!("{kind:?}"), now));
        digest.alerts = alerts.map(|(kind, text)| Alert { kind, text }).collect();
        self.add_bugs(&mut digest, bugs, now);
        digest
    }

    fn add_bugs(&mut self, digest: &mut Digest, bugs: &[Bug], now: Timestamp) {
        let mut heard: BTreeMap<u64, Standing> = self.bugs.iter().copied().collect();
        let mut changed = BTreeMap::<_, Vec<&Bug>>::new();
        for bug in bugs {
            let standing = match bug.status {
                Status::Blocked | Status::Review => Standing::Held,
                Status::Healed => Standing::Healed,
                Status::Todo | Status::Healing | Status::Waiting => Standing::Open,
                Status::Resolved | Status::Ignored => {
                    heard.remove(&bug.id);
                    continue;
                }
            };
            let is_news = match (heard.get(&bug.id), standing) {
                (Some(Standing::Held), Standing::Open) => false,
                (None, Standing::Healed) => bug.seen >= self.since,
                (was, _) => was != Some(&standing),
            };
            match is_news {
                true => changed.entry((standing, &bug.rule, cause(bug, digest.site.as_str()))).or_default().push(bug),
                false => drop(heard.insert(bug.id, standing)),
            }
        }
        let mut groups = BTreeMap::<Standing, Vec<Group>>::new();
        for ((standing, rule, cause), bugs) in changed {
            // More pages with a trouble that was told today stay news until tomorrow.
            if self.may_tell(&format!("{standing:?} {rule} {cause}"), now) {
                heard.extend(bugs.iter().map(|bug| (bug.id, standing)));
                let reason = bugs[0].reason.as_deref().filter(|_| standing == Standing::Held);
                groups.entry(standing).or_default().push(Group {
                    rule: rule.clone(),
                    cause: shorten(&cause, 300).into(),
                    bugs: bugs.len(),
                    pages: bugs.iter().map(|bug| shorten(&bug.page, 200).into()).collect(),
                    reason: reason.map(|reason| shorten(reason, 300).into()),
                });
            }
        }
        for (standing, groups) in groups {
            let section = match standing {
                Standing::Open => &mut digest.new,
                Standing::Held => &mut digest.held,
                Standing::Healed => &mut digest.healed,
            };
            section.extend(groups.iter().map(|group| group.bugs).sum(), groups);
        }
        self.bugs = heard.into_iter().collect();
    }

    fn may_tell(&mut self, trouble: &str, now: Timestamp) -> bool {
        let key = ledger::digest(trouble);
        !self.troubles.contains_key(&key) && self.troubles.insert(key, now).is_none()
    }
}
