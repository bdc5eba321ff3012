//! Decides the status of a bug of the command lane from its public page.

use jiff::Timestamp;
use sitemend_audit::PageCoverage;
use sitemend_ledger::{Bug, BugStatus, OccurrenceState, TrackedOccurrence};

use crate::bug_page::{audit_page, finding_for};
use crate::error::{Explanation, HealError, HealResult};
use crate::lanes::{AWAITING_DEPLOY, DEPLOY_OVERDUE, LaneContext, LaneOutcome, LaneResult, close_bug};
use crate::sweep;
use crate::write_gate::DAY;

/// Returns the occurrences that are still to be repaired.
pub(crate) fn occurrences_to_repair(bug: &Bug) -> impl Iterator<Item = &TrackedOccurrence> {
    let open = bug.present_occurrences().filter(|tracked| tracked.fate == OccurrenceState::Open);
    open.filter(|tracked| !tracked.is_ignored() && !tracked.awaits_person())
}

/// Audits the page anew, and brings the bug's occurrences up to date.
pub(crate) async fn refresh_occurrences(context: &LaneContext<'_>, bug: &mut Bug) -> HealResult<()> {
    let audit = audit_page(context.site, bug).await?;
    let finding = finding_for(&audit, bug);
    let coverage = audit.coverage.get(&bug.page).unwrap_or(&PageCoverage::Unread);
    if finding.is_none() && *coverage == PageCoverage::Gone {
        let why = Explanation::new("the page is gone, or leads to another", "The next sweep resolves the bug");
        return Err(HealError::wait(why));
    }
    let seen = finding.map_or(&[][..], |finding| &finding.occurrences);
    let is_unseen = |tracked: &TrackedOccurrence| !seen.iter().any(|occurrence| occurrence.key == tracked.key);
    if bug.present_occurrences().any(is_unseen) {
        context.policy.ensure_healthy().await?;
    }
    bug.observe(seen, finding.is_some_and(|finding| finding.rendered));
    for tracked in &mut bug.occurrences {
        if is_unseen(tracked) && sweep::proves_gone(coverage, &bug.rule, tracked) {
            tracked.mark_gone();
        }
    }
    // An audit lists a link that is probably gone as unverified, and so has no finding for it.
    let needs_finding = |tracked: &TrackedOccurrence| !tracked.is_ignored() && !tracked.is_probably_gone;
    if finding.is_none() && bug.present_occurrences().any(needs_finding) {
        let why = audit.report.unverified.first().map_or("it was not read as before", |entry| &entry.reason);
        return Err(HealError::wait(format!("the page could not be judged: {why}")));
    }
    Ok(())
}

/// Closes a bug whose occurrences are up to date and which gets no further write now, or says what it waits for.
pub(super) fn conclude(bug: &mut Bug, now: Timestamp) -> LaneResult {
    let written_at = |tracked: &TrackedOccurrence| match tracked.fate {
        OccurrenceState::Written(at) if !tracked.is_ignored() => Some(at),
        _ => None,
    };
    if let Some(last) = bug.present_occurrences().filter_map(written_at).max() {
        if now < last + DAY {
            return Err(HealError::Wait(AWAITING_DEPLOY.into(), Some(last + DAY)));
        }
        // This lets a person's retry go to the fixer again.
        for tracked in bug.occurrences.iter_mut().filter(|tracked| written_at(tracked).is_some()) {
            tracked.fate = OccurrenceState::Open;
        }
        return Err(HealError::Hold(DEPLOY_OVERDUE.into()));
    }
    if occurrences_to_repair(bug).next().is_some() {
        return Ok(LaneOutcome::Finished(BugStatus::Todo, "repaired in part: the rest is for the next run"));
    }
    if let Some(doubted) = bug.present_occurrences().find(|tracked| tracked.awaits_person()) {
        let help = "No fixer gets such a link: settle it with `sitemend bugs fix`, `bugs accept` or `bugs ignore`";
        return Err(HealError::hold(format!("{}: {}", doubted.key, doubted.message), help));
    }
    let has_ignored = bug.present_occurrences().next().is_some();
    Ok(close_bug(bug, has_ignored, "no occurrence is left, though nothing was written"))
}
