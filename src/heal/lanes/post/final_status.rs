//! Where a bug stands once there is nothing more to write, and the words for it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sitemend_audit::Site;
use sitemend_base::wording::{short_address, shorten};
use sitemend_ledger::{Bug, BugStatus, OccurrenceState};
use sitemend_rules::findings::Occurrence;
use url::Url;

use super::edit_plan::EditPlan;
use crate::write_gate::DAY;
use crate::{HealError, LaneOutcome, RepairObstacle};

const MAX_NAMED: usize = 8;
const NOT_IN_SOURCE: &str = "it is on the public page but not in the stored source, so it comes from the theme, a template, a shared block or an old cache.\nRepair it there.";
pub const AWAITING_DEPLOY: &str =
    "the source is repaired, and the public page does not show it yet: waiting for a cache or a deploy";
pub const DEPLOY_OVERDUE: &str =
    "the source was repaired over a day ago, and the public page still does not show it: purge, merge or deploy";

/// `shown` is what the public page has, and `plan` what the source has.
pub fn conclude(site: &Site, bug: &mut Bug, shown: &[Occurrence], plan: EditPlan) -> Result<LaneOutcome, HealError> {
    if plan.change.is_some() {
        return Ok(LaneOutcome::Finished(
            BugStatus::Todo,
            "not healed: the source has an occurrence again, for the next run".into(),
        ));
    }
    let mut left: Vec<(String, RepairObstacle)> = plan.unrepaired.into_iter().collect();
    for tracked in bug.occurrences.iter_mut().filter(|tracked| tracked.is_present() && !tracked.is_ignored()) {
        // Fewer than before the write: the repair has arrived, and these were never the document's.
        if shown.iter().filter(|occurrence| occurrence.key == tracked.key).count() < tracked.places {
            tracked.fate = OccurrenceState::Open;
        }
        let obstacle = match tracked.fate {
            _ if plan.keys.contains(&tracked.key) => continue,
            OccurrenceState::Written(at) if site.clock.now() < at + DAY => {
                RepairObstacle::Wait(AWAITING_DEPLOY.into(), Some(at + DAY))
            }
            OccurrenceState::Written(_) => RepairObstacle::Hold(DEPLOY_OVERDUE.into()),
            _ => RepairObstacle::Hold(NOT_IN_SOURCE.into()),
        };
        left.push((tracked.key.clone(), obstacle));
    }
    if left.is_empty() {
        let (status, why) = if bug.present_occurrences().next().is_some() || !plan.keys.is_empty() {
            (BugStatus::Ignored, "all that is left is what a person ignored")
        } else if bug.occurrences.iter().any(|tracked| tracked.repairs > 0) {
            (BugStatus::Healed, "verified in the stored source and on the public page")
        } else {
            (BugStatus::Resolved, "nothing was left to repair, in the stored source or on the public page")
        };
        return Ok(LaneOutcome::Finished(status, why.into()));
    }
    let waits: Vec<Option<Timestamp>> = left
        .iter()
        .filter_map(|(_, why)| if let RepairObstacle::Wait(_, until) = why { Some(*until) } else { None })
        .collect();
    let reason = describe_obstacles(site.config.url(), bug, &left);
    // While anything waits, the bug stays in the pool.
    Err(if waits.is_empty() {
        HealError::Hold(reason)
    } else {
        HealError::Wait { reason, until: waits.into_iter().flatten().min() }
    })
}

/// A line for each cause, with the occurrences that it holds up.
fn describe_obstacles(site: &Url, bug: &Bug, left: &[(String, RepairObstacle)]) -> String {
    let mut by_cause = BTreeMap::<&str, Vec<String>>::new();
    for (key, RepairObstacle::Hold(why) | RepairObstacle::Wait(why, _)) in left {
        let is_link = bug.occurrence(key).is_some_and(|tracked| tracked.target.is_some());
        let name = if is_link {
            shorten(short_address(key, site.as_str()), 200).into_owned()
        } else {
            format!("\"{}\"", shorten(key, 60))
        };
        by_cause.entry(why).or_default().push(name);
    }
    let more =
        |count: usize| count.checked_sub(MAX_NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let line = |(why, names): (&&str, &Vec<String>)| {
        let names: Vec<String> = names.iter().take(MAX_NAMED).cloned().chain(more(names.len())).collect();
        format!("{}: {why}", names.join(", "))
    };
    by_cause.iter().take(MAX_NAMED).map(line).chain(more(by_cause.len())).collect::<Vec<_>>().join("\n")
}
