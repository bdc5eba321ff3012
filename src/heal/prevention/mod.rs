//! Turns what keeps being found into proposals for a guard at the time of writing. It changes no guard itself.
//!
//! A rule has at most one open proposal, which says which guard to add. Each later run that shows the weakness adds a
//! note; the first and the latest 19 are kept.

mod evidence;
mod publish_guard;

use anyhow::{Result, bail};
use jiff::Timestamp;
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_ledger::{GuardProposal, Ledger, ProposalNote};
use sitemend_rules::Slug;
use sitemend_rules::findings::{GuardProposalSummary, GuardWeakness, Report};

pub use self::evidence::{FindingHistory, PreventionEvidence};
pub use self::publish_guard::record_publish_guard;

const MAX_NOTES: usize = 20;
const CLOSED_BY_PERSON: &str = "closed by a person";
const PAST_WORDPRESS: &str = "WordPress refuses this error, yet it was published. Look in the PHP log for a daemon that did \
    not answer in time, and for a plugin or a script that publishes by itself.";

/// Opens or notes one proposal for each rule that leaks or has a gap, and adds all that are open to the report.
/// Only a new one gets a notice.
pub(crate) fn update_proposals(
    config: &Config,
    ledger: &Ledger,
    run: u64,
    seen: &PreventionEvidence,
    report: &mut Report,
) -> Result<()> {
    let now = Timestamp::now();
    let mut all = ledger.guard_proposals()?;
    let mut changed = Vec::new();
    let is_covered = |rule: &Slug| config.prevention.covered.contains(rule) || seen.publish_guard.covers(rule);
    let kind_for = |rule: &Slug| if is_covered(rule) { GuardWeakness::Leak } else { GuardWeakness::Gap };
    for stale in
        all.iter_mut().filter(|proposal| proposal.closed.is_none() && proposal.kind != kind_for(&proposal.rule))
    {
        let now_is = if stale.kind == GuardWeakness::Gap { "covered now" } else { "no longer covered" };
        close_proposal(stale, format!("closed by run {run}: the rule is {now_is}"));
        changed.push(stale.clone());
    }
    for (rule, shown) in &seen.rules {
        let kind = kind_for(rule);
        let Some((evidence, is_new)) = shown.describe(kind) else { continue };
        let guard =
            if seen.publish_guard.covers(rule) { PAST_WORDPRESS.into() } else { recommended_guard(rule, kind, config) };
        let last = all.iter().rposition(|proposal| proposal.rule == *rule && proposal.kind == kind);
        let index = match last {
            Some(open) if all[open].closed.is_none() => open,
            // What a person has seen and closed is no reason to ask again.
            Some(closed) if !is_new && is_closed_by_person(&all[closed]) => continue,
            _ => {
                let id = all.last().map_or(0, |last| last.id) + 1;
                let (rule, guard) = (rule.clone(), String::new());
                all.push(GuardProposal { id, rule, kind, guard, opened: now, closed: None, notes: Vec::new() });
                all.len() - 1
            }
        };
        if all[index].guard.is_empty() {
            report.notices.push(format!("`{rule}` can be prevented. {guard} To see this again: sitemend proposals"));
        }
        all[index].guard = guard;
        note(&mut all[index], format!("run {run}: {evidence}"));
        changed.push(all[index].clone());
    }
    ledger.save_guard_proposals(&changed)?;
    let open = report.proposals.insert(Vec::new());
    for GuardProposal { id, rule, kind, guard, .. } in all.into_iter().filter(|proposal| proposal.closed.is_none()) {
        open.push(GuardProposalSummary { id, rule, kind, guard });
    }
    Ok(())
}

/// Says which guard would stop the rule's defects before they are published.
fn recommended_guard(rule: &Slug, kind: GuardWeakness, config: &Config) -> String {
    let guard = rule.guard_advice();
    if kind == GuardWeakness::Leak {
        return format!(
            "Your check before publishing let it through. Find the way of publishing that skips it, and there {guard}."
        );
    }
    let step = if config.prevention.partial.contains(rule) {
        "Wherever your check does not reach yet"
    } else {
        "Before publishing"
    };
    format!("{step}, {guard}. Once you do, add the rule to `[prevention] covered` in the config.")
}

fn note(proposal: &mut GuardProposal, text: String) {
    if proposal.notes.len() >= MAX_NOTES {
        proposal.notes.remove(1);
    }
    proposal.notes.push(ProposalNote { at: Timestamp::now(), text });
}

fn is_closed_by_person(proposal: &GuardProposal) -> bool {
    proposal.notes.last().is_some_and(|note| note.text.starts_with(CLOSED_BY_PERSON))
}

fn close_proposal(proposal: &mut GuardProposal, why: String) {
    proposal.closed = Some(Timestamp::now());
    note(proposal, why);
}

/// Closes proposals for a person: all of them or, if one is not open, none.
pub async fn close(ledger: &Ledger, ids: &[u64], reason: Option<&str>) -> Result<Vec<GuardProposal>> {
    let _turn = ledger.turn().await;
    let mut open = ledger.guard_proposals()?;
    open.retain(|proposal| proposal.closed.is_none() && ids.contains(&proposal.id));
    if let Some(id) = ids.iter().find(|id| open.iter().all(|proposal| proposal.id != **id)) {
        bail!(UserError::new(
            format!("there is no open advice with the number {id}"),
            "List it with `sitemend proposals`."
        ));
    }
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    open.iter_mut().for_each(|proposal| close_proposal(proposal, format!("{CLOSED_BY_PERSON}{reason}")));
    ledger.save_guard_proposals(&open)?;
    Ok(open)
}
