//! How many things there were to fix over time, for the trend in `sitemend report`.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::{CommonPartMemo, Ledger};

const FILE: &str = "counts.json";
/// Two counts a day at most are kept, so these reach back at least five years.
const MAX_COUNTS: usize = 3660;
const MIN_GAP: SignedDuration = SignedDuration::from_hours(24);

/// A count, which stands until the next.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct OpenCount {
    pub at: Timestamp,
    pub things_to_fix: usize,
}

#[derive(Deserialize, Serialize)]
struct OpenCountFile {
    counts: Vec<OpenCount>,
}

impl Ledger {
    /// Lists the counts, oldest first.
    pub fn open_counts(&self) -> Result<Vec<OpenCount>> {
        Ok(self.folder.read::<OpenCountFile>(FILE)?.map_or_else(Vec::new, |file| file.counts))
    }

    /// Counts the distinct causes that are open, and stores their number if it has changed.
    pub fn record_open_count(&self, at: Timestamp) -> Result<()> {
        let (mut causes, mut seen) = (FxHashSet::default(), CommonPartMemo::default());
        for bug in self.every_listed_bug() {
            let bug = bug?;
            if bug.common.status.is_open() {
                seen.get_or_make(&bug, |common| {
                    let open = common.summaries(self.folder.site.as_str()).into_iter().filter(|one| one.0.is_open());
                    causes.extend(open.map(|(_, summary)| (common.rule.clone(), summary.cause)));
                });
            }
        }
        let mut counts = self.open_counts()?;
        if counts.last().is_some_and(|last| last.things_to_fix == causes.len()) {
            return Ok(());
        }
        add(&mut counts, OpenCount { at, things_to_fix: causes.len() });
        self.save_open_counts(counts)
    }

    pub(crate) fn save_open_counts(&self, counts: Vec<OpenCount>) -> Result<()> {
        self.folder.write(FILE, &OpenCountFile { counts })
    }
}

/// A count that came between two others within a day makes way.
fn add(counts: &mut Vec<OpenCount>, count: OpenCount) {
    if let [.., earlier, _] = counts[..]
        && count.at.duration_since(earlier.at) < MIN_GAP
    {
        counts.pop();
    }
    counts.push(count);
    counts.drain(..counts.len().saturating_sub(MAX_COUNTS));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hourly_changes_keep_the_first_count_the_last_and_about_one_a_day() {
        let count = |hour: usize| OpenCount {
            at: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hour as i64),
            things_to_fix: hour,
        };
        let mut counts = Vec::new();
        (0..=240).for_each(|hour| add(&mut counts, count(hour)));
        assert_eq!((counts.len(), counts[0], counts[11]), (12, count(0), count(240)));
    }
}
