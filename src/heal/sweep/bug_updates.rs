//! Opens, updates and closes one bug by what a sweep has found. No I/O.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sitemend_audit::{AuditResult, PageCoverage};
use sitemend_base::fingerprint::fingerprint;
use sitemend_config::heal::HealConfig;
use sitemend_ledger::{Bug, BugStatus, NoteKind, Strikes, TrackedOccurrence};
use sitemend_rules::Slug;
use sitemend_rules::findings::Finding;

use super::probably_gone;
use crate::prevention::FindingHistory;

/// What the updates need to know about the current sweep.
pub(super) struct FilingContext<'a> {
    pub run: u64,
    pub settings: &'a HealConfig,
    pub now: Timestamp,
    /// The fingerprints of the targets that an outage has taken. They get no strike.
    pub spared: &'a BTreeSet<u64>,
}

pub(crate) fn open_bug(id: u64, finding: &Finding, filing: &FilingContext) -> Bug {
    let mut bug = Bug::new(id, finding, filing.now);
    record_occurrences(&mut bug, finding, filing);
    bug.note(format!("filed by run {}: {}", filing.run, finding.detail));
    bug
}

pub(crate) fn record_recurrence(mut bug: Bug, finding: &Finding, filing: &FilingContext) -> Bug {
    let arrived = record_occurrences(&mut bug, finding, filing);
    bug.recurrences += 1;
    // The count and `seen` tell of the others.
    if bug.recurrences == 1 || !arrived.is_empty() {
        let text = format!("recurrence {}: seen again by run {}: {}", bug.recurrences, filing.run, finding.detail);
        bug.add_note(NoteKind::Recurrence, &text);
    }
    let reopens = arrived.iter().filter_map(|key| bug.occurrence(key)).any(|tracked| !tracked.is_ignored());
    if reopens && bug.status != BugStatus::Todo && !bug.halts_writes {
        bug.set_status(BugStatus::Todo, "reopened, for an occurrence that is new or has come back");
    } else if !arrived.is_empty() && matches!(bug.status, BugStatus::Healed | BugStatus::Resolved) {
        bug.set_status(BugStatus::Ignored, "only what a person ignored has come back");
    }
    bug
}

/// Records the finding's occurrences and their strikes. Returns the keys of those that are new or have come back.
fn record_occurrences(bug: &mut Bug, finding: &Finding, filing: &FilingContext) -> Vec<String> {
    let FilingContext { settings, now, spared, .. } = *filing;
    let mut arrived = bug.observe(&finding.occurrences, finding.rendered);
    (bug.seen, bug.severity) = (now, finding.severity);
    if bug.rule.checks_link_targets() || finding.is_about_redirects() {
        let seen = keys(Some(finding));
        for tracked in bug.occurrences.iter_mut().filter(|tracked| seen.contains(&*tracked.key)) {
            if spared.is_empty() || tracked.url().is_none_or(|target| !spared.contains(&fingerprint(&target))) {
                tracked.strikes = Some(Strikes::add(tracked.strikes, settings, now));
            }
        }
        probably_gone::mark_occurrences(bug, finding, &mut arrived);
    }
    arrived
}

/// Says for prevention how new the finding is. `known` is the bug as it was before this run. An author who saves twice
/// is no recurrence.
pub(super) fn finding_history(
    known: Option<&Bug>,
    finding: &Finding,
    audit: &AuditResult,
    is_check: bool,
) -> FindingHistory {
    let seen = keys(Some(finding));
    let earlier = || known.iter().flat_map(|bug| &bug.occurrences).filter(|tracked| seen.contains(&*tracked.key));
    FindingHistory {
        published: audit.published.get(&finding.page).copied(),
        has_new_occurrence: earlier().filter(|tracked| tracked.is_present()).count() < seen.len(),
        recurred: known.is_some() && !is_check,
        returned: known.is_some_and(|bug| bug.status == BugStatus::Healed)
            || earlier().any(|tracked| !tracked.is_present() && tracked.repairs > 0 && tracked.order.is_none()),
    }
}

fn keys(finding: Option<&Finding>) -> BTreeSet<&str> {
    finding.iter().flat_map(|finding| finding.occurrences.iter()).map(|occurrence| &*occurrence.key).collect()
}

/// Marks the occurrences that this sweep has proven gone. Returns whether the bug has changed.
pub(crate) fn mark_gone_occurrences(bug: &mut Bug, finding: Option<&Finding>, audit: &AuditResult) -> bool {
    let mut is_changed = false;
    let (seen, coverage) = (keys(finding), audit.coverage.get(&bug.page));
    for tracked in bug.occurrences.iter_mut().filter(|tracked| !seen.contains(&*tracked.key)) {
        let before = (tracked.fate, tracked.strikes.is_some());
        if coverage.is_some_and(|coverage| proves_gone(coverage, &bug.rule, tracked)) {
            tracked.mark_gone();
        } else if tracked.url().is_some_and(|target| audit.living_targets.contains(&fingerprint(&target))) {
            // Another page's link to it got an answer.
            tracked.strikes = None;
        }
        is_changed |= before != (tracked.fate, tracked.strikes.is_some());
    }
    is_changed
}

/// Whether the rule would have reported the occurrence, were it still there. Ask only about one that it did not report.
pub fn proves_gone(coverage: &PageCoverage, rule: &Slug, tracked: &TrackedOccurrence) -> bool {
    match coverage {
        PageCoverage::Gone => true,
        PageCoverage::Unread => false,
        PageCoverage::Read { rendered, applied, undecided } => {
            let is_undecided = |target: &String| {
                undecided.contains(target) || target.split_once('#').is_some_and(|(page, _)| undecided.contains(page))
            };
            let needs_answer = rule.checks_link_targets() || tracked.moved_to.is_some();
            applied.contains(rule)
                && (*rendered || !tracked.rendered)
                && !(needs_answer && tracked.target.as_ref().is_some_and(is_undecided))
        }
    }
}

/// Closes a bug that has no finding in this sweep, if it is proven gone. Returns whether it did.
pub(crate) fn close_if_gone(bug: &mut Bug, audit: &AuditResult, run: u64) -> bool {
    let (gone, read) = match audit.coverage.get(&bug.page) {
        Some(PageCoverage::Gone) => (true, false),
        Some(PageCoverage::Read { applied, .. }) => (false, applied.contains(&bug.rule)),
        _ => (false, false),
    };
    if bug.present_occurrences().next().is_some() || !(gone || read) || bug.halts_writes {
        return false;
    }
    let repaired = bug.status == BugStatus::Waiting && bug.occurrences.iter().all(|tracked| tracked.repairs > 0);
    match (gone, repaired) {
        (true, _) => bug.set_status(BugStatus::Resolved, format!("run {run} found that the page is gone")),
        (_, true) => bug.set_status(BugStatus::Healed, format!("run {run} found the repair on the public page")),
        _ => bug.set_status(BugStatus::Resolved, format!("run {run} found no occurrence left")),
    }
    true
}
