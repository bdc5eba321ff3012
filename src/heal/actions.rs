//! What a person tells the ledger. Each action returns the bugs that it changed.

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::addresses::{NotKnown, answers_200};
use super::{Request, heal};
use crate::audit::Site;
use crate::ledger::{Bug, Filter, Ledger, Order, Status};
use crate::report::worked::Worked;
use crate::rules::Slug;

/// Ignores the occurrences that the bugs have now. A new one reopens its bug.
pub async fn ignore(ledger: &Ledger, filter: &Filter, reason: Option<&str>) -> Result<Vec<Bug>> {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    change(ledger, filter, |bug| {
        if !bug.status.is_open() {
            return false;
        }
        let chosen = bug.occurrences.iter_mut().filter(|tracked| tracked.is_present() && filter.covers(tracked));
        chosen.for_each(|tracked| tracked.order = Some(Order::Ignore));
        match &filter.target {
            Some(target) if !bug.present().all(|tracked| tracked.is_ignored()) => {
                bug.set(Status::Todo, format!("a person ignored {target}{reason}"));
            }
            _ => bug.set(Status::Ignored, format!("by a person{reason}")),
        }
        bug.halts_writes = false;
        true
    })
    .await
}

/// Puts bugs back in the pool, for at least one more attempt. What a person ignored or undid is released only
/// where the bug is named by its id, or is ignored as a whole and named by that status.
pub async fn retry(ledger: &Ledger, filter: &Filter) -> Result<Vec<Bug>> {
    change(ledger, filter, |bug| {
        if matches!(bug.status, Status::Healed | Status::Resolved) {
            return false;
        }
        let releases = !filter.ids.is_empty() || bug.status == Status::Ignored;
        for tracked in bug.occurrences.iter_mut().filter(|tracked| filter.covers(tracked)) {
            tracked.repairs = tracked.repairs.min(1);
            tracked.order.take_if(|order| releases && matches!(order, Order::Ignore | Order::Undone));
        }
        bug.attempts.clear();
        bug.halts_writes = false;
        bug.set(Status::Todo, "a person asked for another try");
        true
    })
    .await
}

/// Lets the next run write the diffs that were shown, and no others.
pub async fn approve(ledger: &Ledger, filter: &Filter) -> Result<Vec<Bug>> {
    change(ledger, filter, |bug| {
        let Some(mut proposal) = bug.proposal.take_if(|_| bug.status == Status::Review) else { return false };
        proposal.approved = true;
        bug.set(Status::Todo, "a person approved the diff");
        bug.proposal = Some(proposal);
        true
    })
    .await
}

/// Takes a person's word that what died in an outage is gone for good. Returns whether there was an outage.
pub async fn clear_outage(ledger: &Ledger) -> Result<bool> {
    let _turn = ledger.turn().await;
    let Some(mut survey) = ledger.survey()? else { return Ok(false) };
    let Some(outage) = survey.outage.take() else { return Ok(false) };
    survey.alive.retain(|target| !outage.died.contains(target));
    ledger.save_survey(&survey)?;
    Ok(true)
}

/// Repairs every page that has the filter's dead target, as the person orders. `request` gives the dry run and a limit.
pub async fn fix(
    site: &Site,
    ledger: &Ledger,
    filter: Filter,
    order: Order,
    request: Request,
    stop: CancellationToken,
) -> Result<Worked> {
    let filter = Filter { rules: vec![Slug::DeadLink], ..filter };
    let ids: Vec<u64> = ledger.select(&filter)?.iter().filter(|bug| bug.status.is_open()).map(|bug| bug.id).collect();
    if ids.is_empty() {
        bail!(
            "no open `dead-link` bug has that target\nGive it as `sitemend bugs` shows it. If the link has only just died, sweep first."
        );
    }
    if let Order::Retarget(new) = &order
        && let Err(NotKnown::Wrong(why) | NotKnown::Unverified(why)) = answers_200(site, new).await
    {
        bail!("{why}\nNothing was written. Give --to an address that answers 200.");
    }
    let limit = request.limit.or(Some(usize::MAX));
    heal(site, ledger, &Request { ids, limit, order: Some((filter, order)), ..request }, stop).await
}

pub(super) fn give_order(bug: &mut Bug, filter: &Filter, order: &Order) {
    for tracked in bug.occurrences.iter_mut().filter(|tracked| filter.covers(tracked)) {
        (tracked.order, tracked.repairs) = (Some(order.clone()), tracked.repairs.min(1));
    }
    bug.attempts.clear();
    let what = if let Order::Retarget(new) = order { format!("link to {new}") } else { "unlink".into() };
    let target = filter.target.as_ref().map_or("its dead links", url::Url::as_str);
    bug.set(Status::Todo, format!("a person's order for {target}: {what}"));
}

async fn change(ledger: &Ledger, filter: &Filter, mut act: impl FnMut(&mut Bug) -> bool) -> Result<Vec<Bug>> {
    let _turn = ledger.turn().await;
    let mut bugs = ledger.select(filter)?;
    bugs.retain_mut(&mut act);
    ledger.save(&mut bugs)?;
    Ok(bugs)
}
