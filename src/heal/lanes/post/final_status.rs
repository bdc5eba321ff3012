//! Decides the status of a bug of the post lane once there is nothing more to write.

use std::collections::{BTreeMap, BTreeSet};

use sitemend_audit::Site;
use sitemend_base::url_passwords;
use sitemend_base::wording::{short_address, shorten};
use sitemend_ledger::{Bug, BugStatus, KnownObstacle, OccurrenceState};
use sitemend_rules::findings::Occurrence;
use url::Url;

use super::edit_plan::EditPlan;
use super::sources::PageSources;
use crate::error::{Explanation, HealError, RepairObstacle};
use crate::lanes::{AWAITING_DEPLOY, DEPLOY_OVERDUE, LaneOutcome, LaneResult, close_bug};
use crate::write_gate::DAY;
use crate::write_gate::policy::WritePolicy;

const MAX_NAMED: usize = 8;
const NOT_IN_SOURCE: &str = "it is on the public page but not in the stored source, so it comes from the theme, a template, a plugin or an old cache";

/// Closes the bug, or says what it waits for. `shown` is what the public page has, and `plans` what each source has.
pub(super) fn conclude(
    policy: &WritePolicy<'_>,
    bug: &mut Bug,
    shown: &[Occurrence],
    page: &PageSources,
    plans: Vec<EditPlan>,
) -> LaneResult {
    if plans.iter().any(|plan| plan.change.is_some()) {
        let why = "not healed: the source has an occurrence again, for the next run";
        return Ok(LaneOutcome::Finished(BugStatus::Todo, why));
    }
    let (site, mut left, mut stored) = (policy.site, Vec::new(), BTreeSet::new());
    for (source, plan) in page.sources.iter().zip(plans) {
        if left.is_empty() && !plan.unrepaired.is_empty() {
            bug.edit_at = Some(source.document.edit_at.clone());
        }
        left.extend(plan.unrepaired.into_iter().map(|(key, obstacle)| (key, source.locate(obstacle))));
        stored.extend(plan.keys);
    }
    let not_stored = page.no_document.clone().unwrap_or(Explanation::on_two_lines(NOT_IN_SOURCE, "Repair it there."));
    for tracked in bug.occurrences.iter_mut().filter(|tracked| tracked.is_present() && !tracked.is_ignored()) {
        // If the page shows fewer than before the write, the repair has arrived, and these were never the document's.
        if shown.iter().filter(|occurrence| occurrence.key == tracked.key).count() < tracked.places {
            tracked.fate = OccurrenceState::Open;
        }
        let obstacle = match tracked.fate {
            _ if stored.contains(&tracked.key) => continue,
            OccurrenceState::Written(at) if site.clock.now() < at + DAY => {
                RepairObstacle::Wait(AWAITING_DEPLOY.into(), Some(at + DAY))
            }
            OccurrenceState::Written(_) => RepairObstacle::Hold(DEPLOY_OVERDUE.into()),
            _ => RepairObstacle::Hold(not_stored.clone()),
        };
        left.push((tracked.key.clone(), obstacle));
    }
    if left.is_empty() {
        let has_ignored = bug.present_occurrences().next().is_some() || !stored.is_empty();
        let if_unwritten = "nothing was left to repair, in the stored source or on the public page";
        return Ok(close_bug(bug, has_ignored, if_unwritten));
    }
    remember_obstacles(policy, bug, page, &left);
    Err(wait_or_hold(site, bug, &left))
}

/// Stores with each occurrence what holds it up. One that this run may not touch keeps what was known of it.
pub(super) fn remember_obstacles(
    policy: &WritePolicy<'_>,
    bug: &mut Bug,
    page: &PageSources,
    left: &[(String, RepairObstacle)],
) {
    let mut by_key = BTreeMap::<&String, Vec<&RepairObstacle>>::new();
    for (key, obstacle) in left {
        let known = by_key.entry(key).or_default();
        if known.len() < MAX_NAMED && !known.contains(&obstacle) {
            known.push(obstacle);
        }
    }
    for index in 0..bug.occurrences.len() {
        let tracked = &bug.occurrences[index];
        if !policy.covers(bug, tracked) {
            continue;
        }
        let known = by_key.get(&tracked.key).map(|all| KnownObstacle {
            reason: url_passwords::mask(&Vec::from_iter(all.iter().map(ToString::to_string)).join("\n\n")).into_owned(),
            lacks_document: all.iter().all(
                |obstacle| matches!(obstacle, RepairObstacle::Hold(why) if Some(why) == page.no_document.as_ref()),
            ),
            needs_person: all.iter().any(|obstacle| matches!(obstacle, RepairObstacle::Hold(_))),
        });
        bug.occurrences[index].obstacle = known.map(Box::new);
    }
}

/// Says what holds up the occurrences that are `left`, each given by its key.
pub(super) fn wait_or_hold(site: &Site, bug: &Bug, left: &[(String, RepairObstacle)]) -> HealError {
    let why = describe_obstacles(site.config.url(), bug, left).into();
    let waits = left.iter().filter_map(|(_, obstacle)| match obstacle {
        RepairObstacle::Wait(_, until) => Some(*until),
        RepairObstacle::Hold(_) => None,
    });
    // While anything waits, the bug stays in the pool.
    match waits.clone().next() {
        Some(_) => HealError::Wait(why, waits.flatten().min()),
        None => HealError::Hold(why),
    }
}

/// Returns a line for each cause, with the occurrences that it holds up.
fn describe_obstacles(site: &Url, bug: &Bug, left: &[(String, RepairObstacle)]) -> String {
    let mut by_cause = BTreeMap::<String, Vec<String>>::new();
    for (key, obstacle) in left {
        let is_link = bug.occurrence(key).is_some_and(|tracked| tracked.target.is_some());
        let name = if is_link {
            shorten(short_address(key, site.as_str()), 200).into_owned()
        } else {
            format!("\"{}\"", shorten(key, 60))
        };
        let names = by_cause.entry(obstacle.to_string()).or_default();
        if names.last() != Some(&name) {
            names.push(name);
        }
    }
    let more = |count: usize| (count > MAX_NAMED).then(|| format!("and {} more", count - MAX_NAMED));
    let line = |(why, names): (&String, &Vec<String>)| {
        let names: Vec<String> = names.iter().take(MAX_NAMED).cloned().chain(more(names.len())).collect();
        format!("{}: {why}", names.join(", "))
    };
    by_cause.iter().take(MAX_NAMED).map(line).chain(more(by_cause.len())).collect::<Vec<_>>().join("\n")
}
