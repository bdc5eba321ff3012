//! Takes repairs back for a person, through the write gate.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use sitemend_audit::clock::SystemClock;
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_config::Config;
use sitemend_ledger::{
    BugStatus, Ledger, ManualOverride, OccurrenceState, RunKind, TrackedOccurrence, WritePurpose, WriteRecord,
};
use tokio_util::sync::CancellationToken;

use crate::results::{BugDetails, HealReport};
use crate::write_gate::publish::PublishOutcome;
use crate::write_gate::{WriteGate, ensure_mode_allows_writes, open_store};

#[derive(Clone, Debug)]
pub enum UndoTarget {
    /// The latest repair of each of these bugs.
    Bugs(Vec<u64>),
    /// Every repair of that run, and every redirect that it has added.
    Run(u64),
    /// The one repair that this write made.
    Change(u64),
    /// Those of these repairs that still stand.
    Changes(BTreeSet<u64>),
}

/// Undoes the repairs, newest first. A repair that cannot be taken back does not stop the others.
pub async fn undo(config: &Config, ledger: &Ledger, what: &UndoTarget, stop: &CancellationToken) -> Result<HealReport> {
    let _turn = ledger.turn().await;
    match what {
        UndoTarget::Bugs(ids) => ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?,
        UndoTarget::Run(id) if ledger.run(*id)?.is_none() => {
            let help = "`sitemend changes` lists every run that wrote something.";
            bail!(UserError::new(format!("there is no run {id}"), help))
        }
        UndoTarget::Run(_) | UndoTarget::Change(_) | UndoTarget::Changes(_) => {}
    }
    ensure_mode_allows_writes(config)?;
    let store = open_store(config).await?;
    let mut gate = WriteGate::open(ledger, config, store, Arc::new(SystemClock), Some(RunKind::Undo), 0).await?;
    let result = undo_repairs(&mut gate, ledger, what, stop).await;
    gate.close(result, HealReport::outcome)
}

async fn undo_repairs(
    gate: &mut WriteGate<'_>,
    ledger: &Ledger,
    target: &UndoTarget,
    stop: &CancellationToken,
) -> Result<HealReport> {
    gate.settle_writes_in_doubt().await?;
    let mut report = HealReport { run: gate.run_id(), is_undo: true, ..HealReport::default() };
    let undone = async {
        let had_redirects = withdraw_redirects(ledger, target)?;
        // This comes first, so that an undo that is cut short leaves no order for the next heal.
        if let UndoTarget::Run(run) = *target {
            let withdrawn = withdraw_orders(gate, ledger, run)?;
            if withdrawn > 0 {
                report.notices.push(format!(
                    "The `replace` is withdrawn for {} that it had not changed yet.",
                    count(withdrawn, "page")
                ));
                if !ledger.standing_repairs()?.iter().any(|write| write.run == run) {
                    return Ok(());
                }
            }
        }
        for write in select_repairs(ledger, target, had_redirects)?.iter().rev().take_while(|_| !stop.is_cancelled()) {
            let mut bug = ledger.bug(write.bug)?;
            let undo_refusal = gate.revert_repair(&mut bug, write, WritePurpose::Undo(write.id)).await?;
            if let Some(why) = &undo_refusal {
                bug.note(format!("write {} was not undone: {why}", write.id));
            }
            gate.save_bug(&mut bug)?;
            report.bugs.push(BugDetails { undo_refusal, ..BugDetails::new(bug) });
        }
        anyhow::Ok(())
    };
    let undone = undone.await.and_then(|()| reopen_other_bugs(gate, ledger));
    // An undo that a kill cut short is published here too.
    let published = gate.publish().await;
    undone?;
    if let PublishOutcome::BuildFailed(why) | PublishOutcome::Failed(why) = published? {
        report.unpublished = Some(format!("Publishing failed, and the next `sitemend heal` tries it again: {why}"));
    }
    report.refresh(ledger)?;
    Ok(report)
}

/// Opens the bugs again that another bug's write had repaired, where that no longer stands.
fn reopen_other_bugs(gate: &WriteGate<'_>, ledger: &Ledger) -> Result<()> {
    let standing = BTreeSet::from_iter(ledger.standing_repairs()?.iter().map(|write| write.id));
    let is_back = |tracked: &TrackedOccurrence| tracked.repaired_by.is_some_and(|write| !standing.contains(&write));
    for mut bug in ledger.bugs(|bug| bug.occurrences.iter().any(is_back))? {
        for tracked in bug.occurrences.iter_mut().filter(|tracked| is_back(tracked)) {
            (tracked.fate, tracked.repairs, tracked.repaired_by) = (OccurrenceState::Open, 0, None);
        }
        if matches!(bug.status, BugStatus::Healed | BugStatus::Waiting) {
            bug.set_status(BugStatus::Todo, "the repair that it shared with another bug was taken back");
        }
        gate.save_bug(&mut bug)?;
    }
    Ok(())
}

/// Withdraws what is unwritten of each `replace` that the run gave, or went on with. Returns on how many pages.
fn withdraw_orders(gate: &WriteGate<'_>, ledger: &Ledger, run: u64) -> Result<usize> {
    let mut orders = BTreeSet::from([run]);
    for write in ledger.standing_repairs()?.iter().filter(|write| write.run == run) {
        let bug = ledger.bug(write.bug)?;
        orders.extend(bug.link_tasks(&write.keys).filter_map(|task| task.ordered_in).filter(|order| *order < run));
    }
    let is_pending = |tracked: &TrackedOccurrence| {
        let order = tracked.task.as_ref().and_then(|task| task.ordered_in);
        tracked.fate == OccurrenceState::Open && !tracked.is_set_aside() && order.is_some_and(|id| orders.contains(&id))
    };
    let mut bugs = ledger.bugs(|bug| bug.status.is_open() && bug.occurrences.iter().any(is_pending))?;
    for bug in &mut bugs {
        for tracked in bug.occurrences.iter_mut().filter(|tracked| is_pending(tracked)) {
            tracked.order = Some(ManualOverride::Undone);
        }
        // A bug that halts all writes stays blocked until a person has looked at it.
        if !bug.halts_writes {
            let is_settled = bug.present_occurrences().all(TrackedOccurrence::is_set_aside);
            let status = if is_settled { BugStatus::Ignored } else { BugStatus::Todo };
            bug.set_status(status, format!("a person undid run {run}, which withdraws the order"));
        }
        gate.save_bug(bug)?;
    }
    Ok(bugs.len())
}

/// Withdraws the moves whose redirects the run has added, as some have no repair. Returns whether there were any.
fn withdraw_redirects(ledger: &Ledger, target: &UndoTarget) -> Result<bool> {
    let UndoTarget::Run(run) = target else { return Ok(false) };
    let sent = ledger.sent_redirects()?.into_iter().filter(|sent| sent.run == *run);
    let (sent, mut moves) = (BTreeSet::from_iter(sent.map(|sent| sent.from)), ledger.known_moves()?);
    moves.retain(|one| sent.contains(&one.old));
    ledger.withdraw_moves(&moves)?;
    Ok(!sent.is_empty())
}

fn select_repairs(ledger: &Ledger, target: &UndoTarget, had_redirects: bool) -> Result<Vec<WriteRecord>> {
    let mut standing = ledger.standing_repairs()?;
    match target {
        UndoTarget::Run(run) => {
            standing.retain(|write| write.run == *run);
            if standing.is_empty() && !had_redirects {
                bail!("run {run} has no repair to undo: it made none, or they were taken back already");
            }
        }
        UndoTarget::Change(id) => {
            standing.retain(|write| write.id == *id);
            if standing.is_empty() {
                bail!("change {id} cannot be undone: it was never made, or was taken back already");
            }
        }
        UndoTarget::Changes(ids) => {
            standing.retain(|write| ids.contains(&write.id));
            if standing.is_empty() {
                bail!("none of these changes can be undone: they were never made, or were taken back already");
            }
        }
        UndoTarget::Bugs(ids) => {
            let latest = |id: &u64| {
                if let Some(write) = standing.iter().rfind(|write| write.bug == *id) {
                    return Ok((write.bug, write.run));
                }
                let bug = ledger.bug(*id)?;
                let has_repaired =
                    |write: &&WriteRecord| bug.occurrences.iter().any(|one| one.repaired_by == Some(write.id));
                match standing.iter().rfind(has_repaired) {
                    Some(WriteRecord { bug: other, .. }) => bail!(UserError::new(
                        format!("bug {id} was repaired by the change for bug {other}"),
                        format!("`sitemend undo {other}` takes that back, on every page that shows it."),
                    )),
                    None => bail!(UserError::new(
                        format!("bug {id} has no repair to undo: none was made, or it was taken back already"),
                        "`sitemend changes` lists what was written."
                    )),
                }
            };
            let latest_runs = ids.iter().map(latest).collect::<Result<Vec<_>>>()?;
            standing.retain(|write| latest_runs.contains(&(write.bug, write.run)));
        }
    }
    Ok(standing)
}
