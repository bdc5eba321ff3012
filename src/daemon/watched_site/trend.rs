//! Records how a site's bugs have gone over time, in a file beside the ledger.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_ledger::{BugStatus, SweepRecord, json_file};
use sitemend_rules::findings::Severity;
use utoipa::ToSchema;

use crate::watched_site::bug_index::BugCounts;

const FILE: &str = "daemon/trend.json";
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const MAX_AGE: i64 = 730 * DAY;
/// So many of the latest points are kept, however close together.
const UNTHINNED_POINTS: usize = 50;

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Trend {
    /// Where release 0.1.0 kept the last sweep. It is only read, until the ledger has a later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sweep: Option<SweepRecord>,
    /// The counts over time, oldest first.
    pub points: Vec<TrendPoint>,
    #[serde(skip)]
    is_unsaved: bool,
}

/// The open bugs of each severity, and all that have been healed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
pub(crate) struct TrendPoint {
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    error: usize,
    warning: usize,
    info: usize,
    healed: usize,
    /// The things to fix. Older points have no such count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    things_to_fix: Option<usize>,
}

impl Trend {
    pub(crate) fn read(config: &Config) -> Result<Self> {
        Ok(json_file::read(&config.state_folder().join(FILE))?.unwrap_or_default())
    }

    pub(crate) fn record_counts(
        &mut self,
        counts: &BugCounts,
        things_to_fix: usize,
        at: Timestamp,
        config: &Config,
    ) -> Result<()> {
        let [error, warning, info] = [Severity::Error, Severity::Warning, Severity::Info].map(|one| counts.open(one));
        let (healed, things_to_fix) = (counts.of(BugStatus::Healed), Some(things_to_fix));
        self.add(TrendPoint { at, error, warning, info, healed, things_to_fix });
        if std::mem::take(&mut self.is_unsaved) {
            json_file::write(&config.state_folder().join(FILE), self)?;
        }
        Ok(())
    }

    /// A point stands until the next. Older ones thin out to the last of each hour, and then of each day.
    fn add(&mut self, point: TrendPoint) {
        if self.points.last().is_some_and(|last| *last == TrendPoint { at: last.at, ..point }) {
            return;
        }
        self.points.push(point);
        self.is_unsaved = true;
        let age = |old: &TrendPoint| point.at.as_second() - old.at.as_second();
        let slot =
            |old: &TrendPoint| old.at.as_second() - old.at.as_second() % if age(old) < 2 * DAY { HOUR } else { DAY };
        let latest = self.points.split_off(self.points.len().saturating_sub(UNTHINNED_POINTS));
        let thinned = self.points.chunk_by(|one, next| slot(one) == slot(next)).filter_map(|slot| slot.last());
        self.points = thinned.filter(|old| age(old) < MAX_AGE).copied().chain(latest).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn years_of_changes_stay_a_few_hundred_points() {
        let mut trend = Trend::default();
        let point = |step: i64, error| TrendPoint {
            at: Timestamp::from_second(step * 6 * HOUR).unwrap(),
            error,
            warning: 0,
            info: 0,
            healed: 0,
            things_to_fix: None,
        };
        (0..3200).for_each(|step| trend.add(point(step, step as usize)));
        trend.add(point(3200, 3199));
        assert!((730..=730 + UNTHINNED_POINTS).contains(&trend.points.len()), "{}", trend.points.len());
        assert_eq!(trend.points.last(), Some(&point(3199, 3199)));
        assert!(trend.points.is_sorted_by_key(|point| point.at));
    }
}
