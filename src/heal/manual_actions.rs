//! What a person tells sitemend to do about bugs: ignore, retry, approve or fix them.

use anyhow::{Result, bail};
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_base::url_passwords;
use sitemend_base::wording::{count, shorten};
use sitemend_ledger::{
    Approval, Bug, BugFilter, BugStatus, Ledger, ManualOverride, OccurrenceSummary, TrackedOccurrence,
};
use sitemend_rules::Slug;
use tokio_util::sync::CancellationToken;

use crate::addresses::ensure_answers_200;
use crate::healer::{HealRequest, heal};
use crate::link_orders::LinkOrders;
use crate::results::HealReport;
use crate::target_order::TargetOrder;

/// So much of a person's reason is stored with each occurrence. The bug's note has all of it.
const MAX_REASON_CHARS: usize = 300;

/// Ignores the occurrences that the filter chooses now. A bug closes once it has no other, and a new one reopens it.
pub async fn ignore(ledger: &Ledger, filter: &BugFilter, reason: Option<&str>) -> Result<Vec<Bug>> {
    ignore_as("a person", ledger, filter, reason).await
}

/// `who` is for the bug's notes.
pub(crate) async fn ignore_as(
    who: &str,
    ledger: &Ledger,
    filter: &BugFilter,
    reason: Option<&str>,
) -> Result<Vec<Bug>> {
    let ignore_reason = reason.map(|reason| shorten(&url_passwords::mask(reason), MAX_REASON_CHARS).into_owned());
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    update_bugs(ledger, filter, |bug| {
        if !bug.status.is_open() || filter.statuses == [BugStatus::Ignored] {
            return false;
        }
        let mut chosen = selected_occurrences(bug, filter);
        chosen.retain(|index| bug.occurrences[*index].is_present() && !bug.occurrences[*index].is_ignored());
        if chosen.is_empty() && filter.tells_occurrences_apart() && has_open_occurrence(bug) {
            return false;
        }
        for index in &chosen {
            let tracked = &mut bug.occurrences[*index];
            (tracked.order, tracked.ignore_reason) = (Some(ManualOverride::Ignore), ignore_reason.clone());
        }
        if has_open_occurrence(bug) {
            let what = match chosen[..] {
                [only] => OccurrenceSummary::of(&bug.rule, &bug.occurrences[only], &filter.site).cause,
                _ => count(chosen.len(), "occurrence"),
            };
            bug.set_status(BugStatus::Todo, format!("{who} ignored {}{reason}", shorten(&what, 400)));
        } else {
            bug.set_status(BugStatus::Ignored, format!("by {who}{reason}"));
        }
        bug.halts_writes = false;
        true
    })
    .await
}

fn has_open_occurrence(bug: &Bug) -> bool {
    bug.present_occurrences().any(|tracked| !tracked.is_ignored())
}

/// Returns the positions of the bug's occurrences that the filter selects.
fn selected_occurrences(bug: &Bug, filter: &BugFilter) -> Vec<usize> {
    (0..bug.occurrences.len()).filter(|index| filter.selects(bug, &bug.occurrences[*index])).collect()
}

/// Puts bugs back in the pool, for at least one more attempt at the occurrences that the filter chooses. What a person
/// ignored or undid is released only where the bug is named by its id, or by the status that it is listed under.
/// What they undid is also released where the filter names its cause.
pub async fn retry(ledger: &Ledger, filter: &BugFilter) -> Result<Vec<Bug>> {
    let mut released = Vec::new();
    let retried = update_bugs(ledger, filter, |bug| {
        let is_named = !filter.ids.is_empty() || bug.status == BugStatus::Ignored;
        let releases_undone = is_named || filter.names_cause();
        let releases_ignored = is_named || filter.statuses.contains(&BugStatus::Ignored);
        let chosen = selected_occurrences(bug, filter);
        let is_released =
            |tracked: &TrackedOccurrence| releases_ignored && tracked.is_present() && tracked.is_ignored();
        if matches!(bug.status, BugStatus::Healed | BugStatus::Resolved)
            && !chosen.iter().any(|index| is_released(&bug.occurrences[*index]))
        {
            return false;
        }
        for index in chosen {
            let tracked = &mut bug.occurrences[index];
            (tracked.repairs, tracked.damage) = (tracked.repairs.min(1), None);
            let lifted = tracked.order.take_if(|manual_override| match manual_override {
                ManualOverride::Ignore => releases_ignored,
                ManualOverride::Undone => releases_undone,
                _ => false,
            });
            if lifted.is_some() {
                tracked.ignore_reason = None;
            }
            // What holds up a link that was merely ignored is still so, until the healer has looked again.
            if lifted != Some(ManualOverride::Ignore) {
                tracked.obstacle = None;
            }
            released.extend(tracked.url().filter(|_| lifted == Some(ManualOverride::Undone)));
        }
        bug.attempts.clear();
        bug.halts_writes = false;
        bug.set_status(BugStatus::Todo, "a person asked for another try");
        true
    })
    .await?;
    // The move that an undone repair followed may be proven again.
    let mut moves = ledger.known_moves()?;
    let is_from = |old: &str| released.iter().any(|link| old.split('?').next() == Some(link.path()));
    moves.retain(|known| known.is_withdrawn && is_from(&known.old));
    ledger.forget_moves(&moves)?;
    Ok(retried)
}

/// Lets the next run write the diffs that were shown, and no others.
pub async fn approve(ledger: &Ledger, filter: &BugFilter) -> Result<Vec<Bug>> {
    update_bugs(ledger, filter, approve_proposal).await
}

/// Approves all the bugs in `filter.ids`, or none. Returns None if `digest` is not that of their diffs as they are now.
pub async fn approve_shown(ledger: &Ledger, filter: &BugFilter, digest: &str) -> Result<Option<Vec<Bug>>> {
    let _turn = ledger.turn().await;
    let mut bugs = ledger.select(filter)?;
    let current = Approval::of(&bugs);
    if current.digest != digest || filter.ids.iter().any(|id| current.ids.binary_search(id).is_err()) {
        return Ok(None);
    }
    bugs.retain_mut(approve_proposal);
    ledger.save(&mut bugs)?;
    Ok(Some(bugs))
}

fn approve_proposal(bug: &mut Bug) -> bool {
    let Some(mut proposal) = bug.proposal.take_if(|_| bug.status == BugStatus::Review) else { return false };
    proposal.approved = true;
    bug.set_status(BugStatus::Todo, "a person approved the diff");
    bug.proposal = Some(proposal);
    true
}

/// Repairs every page that has the filter's dead target, as the person orders. That includes the same link with another
/// query. `request` gives the dry run and a limit.
pub async fn fix(
    site: &Site,
    ledger: &Ledger,
    filter: BugFilter,
    manual_override: ManualOverride,
    request: HealRequest,
    stop: CancellationToken,
) -> Result<HealReport> {
    // An order also holds for a link that was ignored while the rest of its bug stayed open.
    let Some(target) = filter.target.clone() else { bail!("say which link") };
    let is_former = site.config.is_on_former_host(&target);
    let takes_orders = if is_former { Slug::checks_link_spelling } else { Slug::checks_link_targets };
    let of_moves = site.rules.redirect_rule().filter(|_| matches!(manual_override, ManualOverride::Retarget(_)));
    let rules = Slug::BUILTIN.into_iter().filter(takes_orders).chain(of_moves.cloned()).collect();
    let filter = BugFilter { rules, closed: true, ..filter };
    let (given, bugs) = TargetOrder::with_bugs(ledger, &filter, target, manual_override)?;
    let ids: Vec<u64> = bugs.iter().filter(|bug| bug.status.is_open()).map(|bug| bug.id).collect();
    if ids.is_empty() {
        let help = "Give it as `sitemend bugs` shows it. If the link has only just died, sweep first.";
        bail!(UserError::new(format!("no open `{}` bug has that target", filter.rules[0]), help));
    }
    if let ManualOverride::Retarget(new) = &given.order
        && let Err(why) = ensure_answers_200(site, new).await
    {
        bail!(UserError::new(why, "Nothing was written. Give an address that answers 200."));
    }
    let limit = request.limit.or(Some(usize::MAX));
    let orders = Some(LinkOrders::ForTarget(given.into()));
    heal(site, ledger, &HealRequest { ids, limit, orders, ..request }, stop).await
}

/// Calls `update` on each selected bug, and saves and returns those for which it returns true.
async fn update_bugs(ledger: &Ledger, filter: &BugFilter, update: impl FnMut(&mut Bug) -> bool) -> Result<Vec<Bug>> {
    let _turn = ledger.turn().await;
    let mut bugs = ledger.select(filter)?;
    bugs.retain_mut(update);
    ledger.save(&mut bugs)?;
    Ok(bugs)
}
