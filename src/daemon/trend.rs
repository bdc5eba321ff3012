//! How a site's bugs have gone over time, and how its last sweep went. A file beside the ledger.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_ledger::{Status, side_file};
use sitemend_rules::findings::{Report, Severity, Summary};

use crate::agenda::Span;
use crate::index::Counts;

const FILE: &str = "daemon/trend.json";
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const LONGEST: i64 = 730 * DAY;
/// So many of the latest points are kept, however close together.
const LATEST: usize = 50;

#[derive(Default, Deserialize, Serialize)]
pub struct Trend {
    pub last_sweep: Option<Sweep>,
    /// Oldest first.
    pub points: Vec<Point>,
    #[serde(skip)]
    is_unsaved: bool,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Sweep {
    pub started: Timestamp,
    pub ended: Timestamp,
    pub summary: Summary,
    pub unverified: usize,
    pub notices: Vec<String>,
    /// The notices less those about an outage or ignored occurrences, which the dashboard shows in other ways.
    #[serde(default)]
    pub audit_notices: Vec<String>,
}

/// The open bugs of each severity, and all that have been healed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Point {
    at: Timestamp,
    error: usize,
    warning: usize,
    info: usize,
    healed: usize,
}

impl Trend {
    pub fn read(config: &Config) -> Result<Self> {
        Ok(side_file::read(&config.state_folder().join(FILE))?.unwrap_or_default())
    }

    pub fn swept(&mut self, Span { started, ended }: Span, report: &Report) {
        // The report ends in a notice for each proposal, which have a place of their own.
        let notices = report.notices[..report.notices.len() - report.proposals.as_ref().map_or(0, Vec::len)].to_vec();
        let audit_notices = report.notices[..report.audit_notice_count.unwrap_or(notices.len())].to_vec();
        let (summary, unverified) = (report.summary.clone(), report.unverified.len());
        self.last_sweep = Some(Sweep { started, ended, summary, unverified, notices, audit_notices });
        self.is_unsaved = true;
    }

    pub fn mark(&mut self, counts: &Counts, at: Timestamp, config: &Config) -> Result<()> {
        let [error, warning, info] = [Severity::Error, Severity::Warning, Severity::Info].map(|one| counts.open(one));
        if self.last_sweep.is_some() || !counts.by_status.is_empty() {
            self.add(Point { at, error, warning, info, healed: counts.of(Status::Healed) });
        }
        if std::mem::take(&mut self.is_unsaved) {
            side_file::write(&config.state_folder().join(FILE), self)
        } else {
            Ok(())
        }
    }

    /// A point stands until the next. Older ones thin out to the last of each hour, and then of each day.
    fn add(&mut self, point: Point) {
        if self.points.last().is_some_and(|last| *last == Point { at: last.at, ..point }) {
            return;
        }
        self.points.push(point);
        self.is_unsaved = true;
        let age = |old: &Point| point.at.as_second() - old.at.as_second();
        let slot = |old: &Point| old.at.as_second() - old.at.as_second() % if age(old) < 2 * DAY { HOUR } else { DAY };
        let latest = self.points.split_off(self.points.len().saturating_sub(LATEST));
        let thinned = self.points.chunk_by(|one, next| slot(one) == slot(next)).filter_map(|slot| slot.last());
        self.points = thinned.filter(|old| age(old) < LONGEST).copied().chain(latest).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn years_of_changes_stay_a_few_hundred_points() {
        let mut trend = Trend::default();
        let point = |step: i64, error| Point {
            at: Timestamp::from_second(step * 6 * HOUR).unwrap(),
            error,
            warning: 0,
            info: 0,
            healed: 0,
        };
        (0..3200).for_each(|step| trend.add(point(step, step as usize)));
        trend.add(point(3200, 3199));
        assert!((730..=730 + LATEST).contains(&trend.points.len()), "{}", trend.points.len());
        assert_eq!(trend.points.last(), Some(&point(3199, 3199)));
        assert!(trend.points.is_sorted_by_key(|point| point.at));
    }
}
