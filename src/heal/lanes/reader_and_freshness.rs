//! The lanes that edit nothing: `reader` and `freshness`. Each closes its bug by what the public page then shows.

use sitemend_audit::PageCoverage;
use sitemend_ledger::{Bug, BugStatus, TrackedOccurrence};

use super::{LaneContext, LaneOutcome, LaneResult};
use crate::addresses::ensure_answers_200;
use crate::bug_page::{audit_page, finding_for};
use crate::error::{HealError, HealResult};
use crate::write_gate::{DAY, GateOutcome};
use crate::{sweep, user_hooks};

/// Waits for a failing page to come back by itself.
pub(super) async fn reader(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    context.gate.ensure_attempts_left(bug)?;
    context.gate.count_attempt(bug);
    let fault = match ensure_answers_200(context.site, &bug.url(context.site.config.url())).await {
        Ok(()) => find_remaining_fault(context, bug).await?,
        Err(fault) => Some(fault.to_string()),
    };
    if let Some(fault) = fault {
        let help = "Look at the server's log for this page";
        return wait_or_hold(context, bug, format!("the page still fails: {fault}"), help);
    }
    Ok(LaneOutcome::Finished(BugStatus::Resolved, "the page has come back by itself, with its own content"))
}

/// Calls the user's `reverify` hook for a page whose date stamp is too old.
pub(super) async fn freshness(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let config = &context.site.config;
    let healed = Ok(LaneOutcome::Finished(BugStatus::Healed, "the stamp has moved, and keeps the promise"));
    let Some(fault) = find_remaining_fault(context, bug).await? else {
        if bug.attempts.is_empty() && bug.failing_since.is_none() {
            let why = "the stamp keeps the promise, though `reverify` has not run";
            return Ok(LaneOutcome::Finished(BugStatus::Resolved, why));
        }
        return healed;
    };
    let url = bug.url(config.url());
    let mut promises = config.freshness.iter().filter(|promise| promise.pages.is_empty_or_matches(&url));
    let Some(reverify) = promises.find_map(|promise| promise.reverify.as_ref()) else {
        let help =
            "sitemend never writes a date: check the page and update its stamp, or give its [[freshness]] a `reverify`";
        return Err(HealError::hold(fault, help));
    };
    let action = format!("{} to verify {} again", user_hooks::describe(reverify), bug.page);
    if let GateOutcome::Deferred(deferral) = context.gate.permit_action(bug, &action)? {
        return Ok(LaneOutcome::Deferred(deferral));
    }
    bug.note("running `reverify`");
    context.gate.save_bug(bug)?;
    let help = "Check the page by hand, and what `reverify` does";
    if let Err(error) = user_hooks::call(reverify, "freshness.reverify", config, bug).await {
        return wait_or_hold(context, bug, format!("`reverify` failed: {error:#}"), help);
    }
    match find_remaining_fault(context, bug).await? {
        None => healed,
        Some(fault) => wait_or_hold(context, bug, format!("`reverify` has run, and still: {fault}"), help),
    }
}

/// Waits for a day from the first failure, and then asks for a person.
fn wait_or_hold(context: &LaneContext, bug: &mut Bug, fault: String, help: &str) -> LaneResult {
    let now = context.gate.now();
    let until = *bug.failing_since.get_or_insert(now) + DAY;
    if now < until {
        return Err(HealError::Wait(fault.into(), Some(until)));
    }
    Err(HealError::hold(format!("after a day of trying, {fault}"), help))
}

/// Audits the bug's page anew. Returns what is wrong, or None if it is proven right.
async fn find_remaining_fault(context: &LaneContext<'_>, bug: &mut Bug) -> HealResult<Option<String>> {
    let audit = audit_page(context.site, bug).await?;
    if let Some(finding) = finding_for(&audit, bug) {
        return Ok(Some(finding.detail.to_string()));
    }
    match audit.coverage.get(&bug.page) {
        Some(PageCoverage::Gone) => Ok(Some("it is gone, or leads to another page".into())),
        Some(read @ PageCoverage::Read { .. })
            if bug.occurrences.iter().all(|tracked| sweep::proves_gone(read, &bug.rule, tracked)) =>
        {
            context.policy.ensure_healthy().await?;
            bug.occurrences.iter_mut().for_each(TrackedOccurrence::mark_gone);
            Ok(None)
        }
        _ => {
            let (url, unverified) = (bug.url(context.site.config.url()), &audit.report.unverified);
            let why = unverified.iter().find(|entry| entry.target == url.as_str()).or(unverified.first());
            let why = why.map_or("it was not read as before", |entry| &entry.reason);
            Err(HealError::wait(format!("the page could not be judged: {why}")))
        }
    }
}
