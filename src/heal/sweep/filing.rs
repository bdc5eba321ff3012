//! What one sweep means for one bug. No I/O.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sitemend_audit::{Audit, Coverage};
use sitemend_base::fingerprint::fingerprint;
use sitemend_config::heal::Heal;
use sitemend_ledger::{Bug, NoteKind, Status, Strikes, Tracked};
use sitemend_rules::Slug;
use sitemend_rules::findings::Finding;

use crate::prevention::Sighting;

/// The sweep that is filing.
pub struct Sweep<'a> {
    pub run: u64,
    pub settings: &'a Heal,
    pub now: Timestamp,
    /// The fingerprints of the targets that an outage has taken. They get no strike.
    pub spared: &'a BTreeSet<u64>,
}

pub fn open(id: u64, finding: &Finding, sweep: &Sweep) -> Bug {
    let mut bug = Bug::new(id, finding, sweep.now);
    see(&mut bug, finding, sweep);
    bug.note(format!("filed by run {}: {}", sweep.run, finding.detail));
    bug
}

pub fn recur(mut bug: Bug, finding: &Finding, sweep: &Sweep) -> Bug {
    let arrived = see(&mut bug, finding, sweep);
    bug.recurrences += 1;
    let text = format!("recurrence {}: seen again by run {}: {}", bug.recurrences, sweep.run, finding.detail);
    bug.add_note(NoteKind::Recurrence, &text);
    let reopens = arrived.iter().filter_map(|key| bug.tracked(key)).any(|tracked| !tracked.is_ignored());
    if reopens && bug.status != Status::Todo && !bug.halts_writes {
        bug.set(Status::Todo, "reopened, for an occurrence that is new or has come back");
    } else if !arrived.is_empty() && matches!(bug.status, Status::Healed | Status::Resolved) {
        bug.set(Status::Ignored, "only what a person ignored has come back");
    }
    bug
}

fn see(bug: &mut Bug, finding: &Finding, sweep: &Sweep) -> Vec<String> {
    let Sweep { settings, now, spared, .. } = *sweep;
    let arrived = bug.observe(&finding.occurrences, finding.rendered);
    (bug.seen, bug.severity) = (now, finding.severity);
    if bug.rule == Slug::DeadLink {
        let seen = keys(Some(finding));
        for tracked in bug.occurrences.iter_mut().filter(|tracked| seen.contains(&*tracked.key)) {
            if spared.is_empty() || tracked.url().is_none_or(|target| !spared.contains(&fingerprint(&target))) {
                tracked.strikes = Some(Strikes::add(tracked.strikes, settings, now));
            }
        }
    }
    arrived
}

/// For prevention. `known` is the bug as it was before this run. An author who saves twice is no recurrence.
pub fn sighting(known: Option<&Bug>, finding: &Finding, audit: &Audit, is_check: bool) -> Sighting {
    let seen = keys(Some(finding));
    let earlier = || known.iter().flat_map(|bug| &bug.occurrences).filter(|tracked| seen.contains(&*tracked.key));
    Sighting {
        published: audit.published.get(&finding.page).copied(),
        is_news: earlier().filter(|tracked| tracked.is_present()).count() < seen.len(),
        recurred: known.is_some() && !is_check,
        returned: known.is_some_and(|bug| bug.status == Status::Healed)
            || earlier().any(|tracked| !tracked.is_present() && tracked.repairs > 0 && tracked.order.is_none()),
    }
}

fn keys(finding: Option<&Finding>) -> BTreeSet<&str> {
    finding.iter().flat_map(|finding| finding.occurrences.iter()).map(|occurrence| &*occurrence.key).collect()
}

/// Marks the occurrences that this sweep has proven gone. Returns whether the bug has changed.
pub fn clear(bug: &mut Bug, finding: Option<&Finding>, audit: &Audit) -> bool {
    let mut is_changed = false;
    let (seen, coverage) = (keys(finding), audit.coverage.get(&bug.page));
    for tracked in bug.occurrences.iter_mut().filter(|tracked| !seen.contains(&*tracked.key)) {
        let before = (tracked.fate, tracked.strikes.is_some());
        if coverage.is_some_and(|coverage| proves_gone(coverage, &bug.rule, tracked)) {
            tracked.mark_gone();
        } else if tracked.url().is_some_and(|target| audit.alive.contains(&fingerprint(&target))) {
            // Another page's link to it got an answer.
            tracked.strikes = None;
        }
        is_changed |= before != (tracked.fate, tracked.strikes.is_some());
    }
    is_changed
}

/// For an occurrence that the rule did not report: whether the rule would have, were it still there.
pub fn proves_gone(coverage: &Coverage, rule: &Slug, tracked: &Tracked) -> bool {
    match coverage {
        Coverage::Gone => true,
        Coverage::Unread => false,
        Coverage::Read { rendered, applied, undecided } => {
            let is_undecided = |target: &String| {
                undecided.contains(target) || target.split_once('#').is_some_and(|(page, _)| undecided.contains(page))
            };
            applied.contains(rule)
                && (*rendered || !tracked.rendered)
                && !(*rule == Slug::DeadLink && tracked.target.as_ref().is_some_and(is_undecided))
        }
    }
}

/// For a bug with no finding in this sweep. Returns whether it has just been closed.
pub fn close(bug: &mut Bug, audit: &Audit, run: u64) -> bool {
    let (gone, read) = match audit.coverage.get(&bug.page) {
        Some(Coverage::Gone) => (true, false),
        Some(Coverage::Read { applied, .. }) => (false, applied.contains(&bug.rule)),
        _ => (false, false),
    };
    if bug.present().next().is_some() || !(gone || read) || bug.halts_writes {
        return false;
    }
    let repaired = bug.status == Status::Waiting && bug.occurrences.iter().all(|tracked| tracked.repairs > 0);
    match (gone, repaired) {
        (true, _) => bug.set(Status::Resolved, format!("run {run} found that the page is gone")),
        (_, true) => bug.set(Status::Healed, format!("run {run} found the repair on the public page")),
        _ => bug.set(Status::Resolved, format!("run {run} found no occurrence left")),
    }
    true
}
