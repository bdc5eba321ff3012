//! The lanes that edit nothing: `freshness` and `reader`. Each is closed by what the public page then shows.

use anyhow::{Result, bail};
use sitemend_audit::{AuditPlan, PageCoverage, PageReadError, Site};
use sitemend_ledger::{Bug, BugStatus};
use tokio_util::sync::CancellationToken;

use crate::addresses::{AddressRejection, ensure_answers_200};
use crate::write_gate::DAY;
use crate::{HealError, Healer, LaneOutcome, sweep, user_hooks};

/// Fails if the site gives no answer at all. Any answer will do: a failing home page is a bug like another.
pub async fn ensure_site_is_reachable(site: &Site) -> Result<()> {
    let url = site.config.url();
    if let Err(PageReadError::Unreachable(why)) = site.read_page(url, false).await {
        bail!(
            "cannot reach {url}: {why}\nA repair is verified on the public site, so nothing was done. Check `url`, and that the site is up."
        );
    }
    Ok(())
}

pub async fn reader(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<LaneOutcome, HealError> {
    healer.gate.ensure_attempts_left(bug)?;
    healer.gate.count_attempt(bug);
    let fault = match ensure_answers_200(healer.site, &bug.url(healer.site.config.url())).await {
        Ok(()) => find_remaining_fault(healer, bug).await?,
        Err(AddressRejection::Wrong(fault) | AddressRejection::Unverified(fault)) => Some(fault),
    };
    match fault {
        None => Ok(LaneOutcome::Finished(
            BugStatus::Resolved,
            "the page has come back by itself, with its own content".into(),
        )),
        Some(fault) => Err(wait_or_hold(
            healer,
            bug,
            &format!("the page still fails: {fault}"),
            "Look at the server's log for this page",
        )),
    }
}

pub async fn freshness(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<LaneOutcome, HealError> {
    let config = &healer.site.config;
    let healed = || LaneOutcome::Finished(BugStatus::Healed, "the stamp has moved, and keeps the promise".into());
    let Some(fault) = find_remaining_fault(healer, bug).await? else {
        return Ok(match bug.attempts.is_empty() && bug.failing_since.is_none() {
            true => LaneOutcome::Finished(
                BugStatus::Resolved,
                "the stamp keeps the promise, though `reverify` has not run".into(),
            ),
            false => healed(),
        });
    };
    let url = bug.url(config.url());
    let mut promises = config.freshness.iter().filter(|promise| promise.pages.is_empty_or_matches(&url));
    let Some(reverify) = promises.find_map(|promise| promise.reverify.as_ref()) else {
        return Err(HealError::Hold(format!(
            "{fault}. sitemend never writes a date: check the page and update its stamp, or give its [[freshness]] a `reverify`"
        )));
    };
    healer.gate.permit_action(bug, &format!("{} to verify {} again", user_hooks::describe(reverify), bug.page))?;
    bug.note("running `reverify`");
    healer.gate.save_bug(bug)?;
    let advice = "Check the page by hand, and what `reverify` does";
    if let Err(error) = user_hooks::call(reverify, "freshness.reverify", config, bug).await {
        return Err(wait_or_hold(healer, bug, &format!("`reverify` failed: {error:#}"), advice));
    }
    match find_remaining_fault(healer, bug).await? {
        None => Ok(healed()),
        Some(fault) => Err(wait_or_hold(healer, bug, &format!("`reverify` has run, and still: {fault}"), advice)),
    }
}

/// Waits for a day from the first failure, and then asks for a person.
fn wait_or_hold(healer: &Healer, bug: &mut Bug, fault: &str, advice: &str) -> HealError {
    let now = healer.gate.now();
    let until = *bug.failing_since.get_or_insert(now) + DAY;
    match now < until {
        true => HealError::Wait { reason: fault.into(), until: Some(until) },
        false => HealError::Hold(format!("after a day of trying, {fault}. {advice}")),
    }
}

/// Audits the bug's page anew, as a sweep would. Returns what is wrong, or None if it is proven right.
async fn find_remaining_fault(healer: &Healer<'_>, bug: &mut Bug) -> Result<Option<String>, HealError> {
    let site = healer.site;
    let plan = AuditPlan {
        seeds: vec![bug.url(site.config.url())],
        follows_links: false,
        refuses_other_origin: true,
        ..sweep::plan_for_bugs(std::slice::from_ref(bug))
    };
    let audit = site
        .audit(plan, CancellationToken::new())
        .await
        .map_err(|error| HealError::Unavailable(format!("{error:#}")))?;
    if let Some(finding) =
        audit.report.findings.iter().find(|finding| finding.page == bug.page && finding.rule == bug.rule)
    {
        return Ok(Some(finding.detail.to_string()));
    }
    match audit.coverage.get(&bug.page) {
        Some(PageCoverage::Gone) => Ok(Some("it is gone, or leads to another page".into())),
        Some(read @ PageCoverage::Read { .. })
            if bug.occurrences.iter().all(|tracked| sweep::proves_gone(read, &bug.rule, tracked)) =>
        {
            healer.policy.ensure_healthy().await?;
            bug.occurrences.iter_mut().for_each(|tracked| tracked.mark_gone());
            Ok(None)
        }
        _ => {
            let url = bug.url(site.config.url());
            let unverified = &audit.report.unverified;
            let why = unverified.iter().find(|entry| entry.target == url.as_str()).or(unverified.first());
            let why = why.map_or("it was not read as before", |entry| &entry.reason);
            Err(HealError::Wait { reason: format!("the page could not be judged: {why}"), until: None })
        }
    }
}
