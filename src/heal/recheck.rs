//! The lanes that edit nothing: `freshness` and `reader`. Each is closed by what the public page then shows.

use anyhow::{Result, bail};
use sitemend_audit::{Coverage, Plan, Site, Unread};
use sitemend_ledger::{Bug, Status};
use tokio_util::sync::CancellationToken;

use crate::addresses::{NotKnown, answers_200};
use crate::gate::DAY;
use crate::{Done, Healer, Stop, hook, sweep};

/// Fails if the site gives no answer at all. Any answer will do: a failing home page is a bug like another.
pub async fn reach(site: &Site) -> Result<()> {
    let url = site.config.url();
    if let Err(Unread::Unreachable(why)) = site.read_page(url, false).await {
        bail!(
            "cannot reach {url}: {why}\nA repair is verified on the public site, so nothing was done. Check `url`, and that the site is up."
        );
    }
    Ok(())
}

pub async fn reader(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<Done, Stop> {
    healer.gate.check_attempts(bug)?;
    healer.gate.count_attempt(bug);
    let fault = match answers_200(healer.site, &bug.url(healer.site.config.url())).await {
        Ok(()) => look(healer, bug).await?,
        Err(NotKnown::Wrong(fault) | NotKnown::Unverified(fault)) => Some(fault),
    };
    match fault {
        None => Ok(Done::Closed(Status::Resolved, "the page has come back by itself, with its own content".into())),
        Some(fault) => Err(still_failing(
            healer,
            bug,
            &format!("the page still fails: {fault}"),
            "Look at the server's log for this page",
        )),
    }
}

pub async fn freshness(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<Done, Stop> {
    let config = &healer.site.config;
    let healed = || Done::Closed(Status::Healed, "the stamp has moved, and keeps the promise".into());
    let Some(fault) = look(healer, bug).await? else {
        return Ok(match bug.attempts.is_empty() && bug.failing_since.is_none() {
            true => Done::Closed(Status::Resolved, "the stamp keeps the promise, though `reverify` has not run".into()),
            false => healed(),
        });
    };
    let url = bug.url(config.url());
    let mut promises = config.freshness.iter().filter(|promise| promise.pages.admits(&url));
    let Some(reverify) = promises.find_map(|promise| promise.reverify.as_ref()) else {
        return Err(Stop::Hold(format!(
            "{fault}. sitemend never writes a date: check the page and update its stamp, or give its [[freshness]] a `reverify`"
        )));
    };
    healer.gate.permit(bug, &format!("{} to verify {} again", hook::describe(reverify), bug.page))?;
    bug.note("running `reverify`");
    healer.gate.save(bug)?;
    let advice = "Check the page by hand, and what `reverify` does";
    if let Err(error) = hook::call(reverify, "freshness.reverify", config, bug).await {
        return Err(still_failing(healer, bug, &format!("`reverify` failed: {error:#}"), advice));
    }
    match look(healer, bug).await? {
        None => Ok(healed()),
        Some(fault) => Err(still_failing(healer, bug, &format!("`reverify` has run, and still: {fault}"), advice)),
    }
}

/// Waits for a day from the first failure, and then asks for a person.
fn still_failing(healer: &Healer, bug: &mut Bug, fault: &str, advice: &str) -> Stop {
    let now = healer.gate.now();
    let until = *bug.failing_since.get_or_insert(now) + DAY;
    match now < until {
        true => Stop::Wait { reason: fault.into(), until: Some(until) },
        false => Stop::Hold(format!("after a day of trying, {fault}. {advice}")),
    }
}

/// Audits the bug's page anew, as a sweep would. Returns what is wrong, or None if it is proven right.
async fn look(healer: &Healer<'_>, bug: &mut Bug) -> Result<Option<String>, Stop> {
    let site = healer.site;
    let plan = Plan {
        seeds: vec![bug.url(site.config.url())],
        follow: false,
        stay: true,
        ..sweep::watching(std::slice::from_ref(bug))
    };
    let audit =
        site.audit(plan, CancellationToken::new()).await.map_err(|error| Stop::Unavailable(format!("{error:#}")))?;
    if let Some(finding) =
        audit.report.findings.iter().find(|finding| finding.page == bug.page && finding.rule == bug.rule)
    {
        return Ok(Some(finding.detail.to_string()));
    }
    match audit.coverage.get(&bug.page) {
        Some(Coverage::Gone) => Ok(Some("it is gone, or leads to another page".into())),
        Some(read @ Coverage::Read { .. })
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
            Err(Stop::Wait { reason: format!("the page could not be judged: {why}"), until: None })
        }
    }
}
