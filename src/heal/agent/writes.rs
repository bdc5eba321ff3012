//! Carries out an agent's edits and orders. Each is tried in a dry run first, so that a refusal leaves its bug as it was.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_config::Mode;
use sitemend_ledger::{Bug, BugFilter, BugStatus, Ledger, ManualOverride, OccurrenceState};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::anchored_edit::AnchoredEdit;
use crate::candidates::candidate_shown_as;
use crate::confinement::Confinement;
use crate::healer::{HealRequest, heal};
use crate::lanes::{AgentEdit, FixerToolServer};
use crate::link_orders::LinkOrders;
use crate::manual_actions;
use crate::results::{BugDetails, HealReport};
use crate::target_order::TargetOrder;
use crate::undo::{UndoTarget, undo};
use crate::write_gate::DAY;

/// What one call of an agent works with.
pub struct AgentRun<'a> {
    pub site: &'a Site,
    pub ledger: &'a Ledger,
    pub confinement: Option<&'a Confinement>,
    pub tool_server: FixerToolServer,
    pub stop: CancellationToken,
}

pub enum AddressChoice {
    Any(Url),
    /// It is written only to the links for which it is a candidate.
    Candidate(Url),
}

impl AgentRun<'_> {
    pub async fn edit_document(&self, id: u64, edit: AnchoredEdit, dry_run: bool) -> Result<HealReport> {
        ensure_open_to_agents(&self.ledger.bug(id)?)?;
        let agent_edit = Some(AgentEdit { edit, is_confined: self.confinement.is_some() });
        self.heal(HealRequest { ids: vec![id], agent_edit, dry_run, ..HealRequest::default() }).await
    }

    /// Gives a new address to the links that the filter chooses. What a person has decided about a link stands.
    pub async fn repoint(&self, filter: &BugFilter, choice: AddressChoice, dry_run: bool) -> Result<HealReport> {
        if let (Some(confinement), AddressChoice::Any(new)) = (self.confinement, &choice) {
            confinement.ensure_linkable(self.site, new).await?;
        }
        let (mut orders, mut refusal) = (BTreeMap::<u64, BTreeMap<_, _>>::new(), None);
        let (given, bugs) = match (&choice, filter.target.clone()) {
            (AddressChoice::Any(new), Some(target)) => {
                let order = ManualOverride::Retarget(new.clone());
                TargetOrder::with_bugs(self.ledger, filter, target, order).map(|(given, bugs)| (Some(given), bugs))?
            }
            _ => (None, self.ledger.select(filter)?),
        };
        for bug in bugs {
            if let Err(why) = ensure_open_to_agents(&bug) {
                refusal.get_or_insert(why);
                continue;
            }
            for tracked in &bug.occurrences {
                let new = match (&given, &choice) {
                    (Some(given), _) => match given.order_for(tracked) {
                        Some(ManualOverride::Retarget(new)) => Some(new),
                        _ => None,
                    },
                    _ if !filter.selects(&bug, tracked) => None,
                    (_, AddressChoice::Any(new)) => Some(new.clone()),
                    (_, AddressChoice::Candidate(shown)) => {
                        candidate_shown_as(&bug, tracked, shown).map(|one| one.url.clone())
                    }
                };
                let is_open = tracked.fate == OccurrenceState::Open && tracked.order_of_person().is_none();
                if let Some(new) = new.filter(|_| is_open) {
                    orders.entry(bug.id).or_default().insert(tracked.key.clone(), ManualOverride::AgentRetarget(new));
                }
            }
        }
        if orders.is_empty() {
            let (cause, help) = match choice {
                AddressChoice::Any(_) => ("no undecided link has that target", "Give a `target` that list_bugs shows"),
                AddressChoice::Candidate(_) => {
                    ("no undecided link to that target has that candidate", "See find_candidates")
                }
            };
            return Err(refusal.unwrap_or_else(|| UserError::new(cause, help).into()));
        }
        let (ids, orders) = (orders.keys().copied().collect(), Some(LinkOrders::ForEach(orders)));
        self.heal(HealRequest { ids, orders, dry_run, ..HealRequest::default() }).await
    }

    pub async fn ignore(&self, filter: &BugFilter, reason: &str) -> Result<Vec<Bug>> {
        for bug in self.ledger.select(filter)? {
            ensure_open_to_agents(&bug)?;
            let mut chosen = bug.present_occurrences().filter(|tracked| filter.selects(&bug, tracked));
            let is_decided = chosen.any(|tracked| !tracked.is_ignored() && tracked.order_of_person().is_some());
            ensure!(
                !is_decided,
                UserError::new(format!("bug {} is for a person to settle", bug.id), "Leave it as it is")
            );
        }
        let ignored = manual_actions::ignore_as("an agent", self.ledger, filter, Some(reason)).await?;
        ensure!(!ignored.is_empty(), UserError::new("the bug has no such open occurrence", "See get_bug"));
        Ok(ignored)
    }

    pub async fn undo(&self, change: u64) -> Result<HealReport> {
        if let Some(Confinement { bug, .. }) = self.confinement {
            let is_own = self.ledger.standing_repairs()?.iter().any(|write| write.id == change && write.bug == *bug);
            ensure!(is_own, UserError::new(format!("bug {bug} has no standing change {change}"), "See list_changes"));
        }
        if let Some(write) = self.ledger.standing_repairs()?.iter().find(|write| write.id == change) {
            let then = self.ledger.undo_record(write.id)?.bug;
            let is_ordered = |key: &String| then.occurrence(key).is_some_and(|one| one.order_of_person().is_some());
            let is_decided = write.was_approved || then.rule.holds_link_tasks() || write.keys.iter().any(is_ordered);
            let help = "Only a person can take it back";
            ensure!(!is_decided, UserError::new(format!("a person ordered or approved change {change}"), help));
            // An undo has no diff to approve.
            ensure!(self.site.config.mode != Mode::Review, UserError::new("this site has every write approved", help));
        }
        let report = undo(&self.site.config, self.ledger, &UndoTarget::Change(change), &self.stop).await?;
        if let Some(why) = report.bugs.iter().find_map(|details| details.undo_refusal.as_ref()) {
            bail!("change {change} was not undone: {why}");
        }
        let _turn = self.ledger.turn().await;
        for details in &report.bugs {
            let mut bug = self.ledger.bug(details.bug.id)?;
            bug.reason = bug.reason.map(|reason| reason.replacen("a person", "an agent", 1));
            for obstacle in bug.occurrences.iter_mut().filter_map(|tracked| tracked.obstacle.as_mut()) {
                obstacle.reason = obstacle.reason.replacen("a person undid", "an agent undid", 1);
            }
            bug.note(format!("it was an agent that asked to undo change {change}"));
            self.ledger.save([&mut bug])?;
        }
        Ok(report)
    }

    async fn heal(&self, request: HealRequest) -> Result<HealReport> {
        let (site, ledger, most) = (self.site, self.ledger, self.site.config.daemon.writes_per_day);
        let left = most.saturating_sub(ledger.repairs_since(site.clock.now() - DAY)?.len());
        let help = "Try again tomorrow. A person can raise `writes-per-day` in [daemon]";
        ensure!(left > 0, UserError::new(format!("the limit of {most} changes a day is reached"), help));
        let limit = Some(left.min(site.config.heal.dispatch_limit));
        let mut request = HealRequest { limit, tool_server: Some(self.tool_server), ..request };
        let trial = heal(site, ledger, &HealRequest { dry_run: true, ..request.clone() }, self.stop.clone()).await?;
        let would_be = |details: &BugDetails| details.dry_run_result.as_ref().map(|bug| bug.status);
        let passed = trial.bugs.iter().filter(|details| would_be(details) == Some(BugStatus::Healing));
        request.ids = passed.map(|details| details.bug.id).collect();
        let refusal = |details: &BugDetails| Some((details.bug.id, details.dry_run_result.as_ref()?.reason.clone()?));
        let refusals = Vec::from_iter(trial.bugs.iter().filter_map(refusal));
        if request.ids.is_empty() {
            bail!("nothing was written: {}", refusals.first().map_or("no repair is left to make", |(_, why)| why));
        }
        if request.dry_run {
            return Ok(trial);
        }
        let mut report = heal(site, ledger, &request, self.stop.clone()).await?;
        report.notices.extend(refusals.iter().map(|(id, why)| format!("Bug {id} was left as it was: {why}")));
        if trial.left > 0 {
            report.left += trial.left;
            report.notices.push("The limit of writes for one call is reached. Call again for the other pages.".into());
        }
        Ok(report)
    }
}

/// Fails where an agent would come between a person and their decision.
fn ensure_open_to_agents(bug: &Bug) -> Result<()> {
    let why = if !bug.status.is_open() {
        format!("is {}", bug.status)
    } else if bug.proposal.is_some() {
        "has a change that waits for a person's approval, or that a person has approved".into()
    } else if bug.halts_writes || bug.rule.holds_link_tasks() {
        "is for a person to settle".into()
    } else {
        return Ok(());
    };
    bail!(UserError::new(format!("bug {} {why}", bug.id), "Leave it as it is"))
}
