//! Where a bug of the command lane stands on the public site.

use jiff::Timestamp;
use sitemend_audit::{AuditPlan, PageCoverage};
use sitemend_ledger::{Bug, BugStatus, OccurrenceState, TrackedOccurrence};
use tokio_util::sync::CancellationToken;

use crate::lanes::post::{AWAITING_DEPLOY, DEPLOY_OVERDUE};
use crate::write_gate::DAY;
use crate::{HealError, Healer, LaneOutcome, sweep};

/// The occurrences that are still to be repaired.
pub fn occurrences_to_repair(bug: &Bug) -> impl Iterator<Item = &TrackedOccurrence> {
    bug.present_occurrences().filter(|tracked| tracked.fate == OccurrenceState::Open && !tracked.is_ignored())
}

/// Audits the page anew, as a sweep would, and brings the bug's occurrences up to date.
pub async fn refresh_occurrences(healer: &Healer<'_>, bug: &mut Bug) -> Result<(), HealError> {
    let site = healer.site;
    let url = bug.url(site.config.url());
    let plan = AuditPlan {
        seeds: vec![url],
        follows_links: false,
        refuses_other_origin: true,
        ..sweep::plan_for_bugs(std::slice::from_ref(bug))
    };
    let audit = site.audit(plan, CancellationToken::new()).await;
    let audit = audit.map_err(|error| HealError::Unavailable(format!("{error:#}")))?;
    let finding = audit.report.findings.iter().find(|finding| finding.page == bug.page && finding.rule == bug.rule);
    let coverage = audit.coverage.get(&bug.page).unwrap_or(&PageCoverage::Unread);
    let wait = |reason: String| Err(HealError::Wait { reason, until: None });
    if finding.is_none() && *coverage == PageCoverage::Gone {
        return wait("the page is gone, or leads to another. The next sweep resolves the bug".into());
    }
    let seen = finding.map_or(&[][..], |finding| &finding.occurrences);
    let is_unseen = |tracked: &TrackedOccurrence| !seen.iter().any(|occurrence| occurrence.key == tracked.key);
    if bug.present_occurrences().any(is_unseen) {
        healer.policy.ensure_healthy().await?;
    }
    bug.observe(seen, finding.is_some_and(|finding| finding.rendered));
    for tracked in &mut bug.occurrences {
        if is_unseen(tracked) && sweep::proves_gone(coverage, &bug.rule, tracked) {
            tracked.mark_gone();
        }
    }
    if finding.is_none() && bug.present_occurrences().any(|tracked| !tracked.is_ignored()) {
        let why = audit.report.unverified.first().map_or("it was not read as before", |entry| &entry.reason);
        return wait(format!("the page could not be judged: {why}"));
    }
    Ok(())
}

/// For a bug that has just been observed, and gets no further write now.
pub fn conclude(bug: &mut Bug, now: Timestamp) -> Result<LaneOutcome, HealError> {
    let is_awaited =
        |tracked: &&mut TrackedOccurrence| matches!(tracked.fate, OccurrenceState::Written(_)) && !tracked.is_ignored();
    let written =
        |tracked: &TrackedOccurrence| if let OccurrenceState::Written(at) = tracked.fate { Some(at) } else { None };
    if let Some(last) = bug.present_occurrences().filter(|tracked| !tracked.is_ignored()).filter_map(written).max() {
        if now < last + DAY {
            return Err(HealError::Wait { reason: AWAITING_DEPLOY.into(), until: Some(last + DAY) });
        }
        // So that a person's retry goes to the fixer again.
        bug.occurrences.iter_mut().filter(is_awaited).for_each(|tracked| tracked.fate = OccurrenceState::Open);
        return Err(HealError::Hold(DEPLOY_OVERDUE.into()));
    }
    let (status, why) = match () {
        () if occurrences_to_repair(bug).next().is_some() => {
            (BugStatus::Todo, "repaired in part: the rest is for the next run")
        }
        () if bug.present_occurrences().next().is_some() => {
            (BugStatus::Ignored, "all that is left is what a person ignored")
        }
        () if bug.occurrences.iter().any(|tracked| tracked.repairs > 0) => {
            (BugStatus::Healed, "verified in the stored source and on the public page")
        }
        () => (BugStatus::Resolved, "no occurrence is left, though nothing was written"),
    };
    Ok(LaneOutcome::Finished(status, why.into()))
}
