//! Takes repairs back for a person, through the write gate.

use std::sync::Arc;

use anyhow::{Result, bail};
use sitemend_audit::clock::SystemClock;
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_ledger::{Ledger, RunKind, WritePurpose, WriteRecord};
use tokio_util::sync::CancellationToken;

use crate::results::{BugDetails, HealReport};
use crate::write_gate::publish::PublishOutcome;
use crate::write_gate::{WriteGate, ensure_mode_allows_writes, open_store};

#[derive(Clone, Debug)]
pub enum UndoTarget {
    /// The latest repair of each of these bugs.
    Bugs(Vec<u64>),
    /// Every repair of that run.
    Run(u64),
}

/// Undoes the repairs, newest first. A repair that cannot be taken back does not stop the others.
pub async fn undo(config: &Config, ledger: &Ledger, what: &UndoTarget, stop: &CancellationToken) -> Result<HealReport> {
    let _turn = ledger.turn().await;
    match what {
        UndoTarget::Bugs(ids) => ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?,
        UndoTarget::Run(id) if ledger.run(*id)?.is_none() => {
            let help = "A bug's notes name the run of each write: see `sitemend bugs show ID`.";
            bail!(UserError::new(format!("there is no run {id}"), help))
        }
        UndoTarget::Run(_) => {}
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
        for write in select_repairs(ledger, target)?.iter().rev().take_while(|_| !stop.is_cancelled()) {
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
    let undone = undone.await;
    // An undo that a kill cut short is published here too.
    let published = gate.publish().await;
    undone?;
    if let PublishOutcome::BuildFailed(why) | PublishOutcome::Failed(why) = published? {
        report.unpublished = Some(format!("Publishing failed, and the next `sitemend heal` tries it again: {why}"));
    }
    report.refresh(ledger)?;
    Ok(report)
}

fn select_repairs(ledger: &Ledger, target: &UndoTarget) -> Result<Vec<WriteRecord>> {
    let mut standing = ledger.standing_repairs()?;
    match target {
        UndoTarget::Run(run) => {
            standing.retain(|write| write.run == *run);
            if standing.is_empty() {
                bail!("run {run} has no repair to undo: it made none, or they were taken back already");
            }
        }
        UndoTarget::Bugs(ids) => {
            let latest = |id: &u64| match standing.iter().rfind(|write| write.bug == *id) {
                Some(write) => Ok((write.bug, write.run)),
                None => bail!("bug {id} has no repair to undo: none was made, or it was taken back already"),
            };
            let latest_runs = ids.iter().map(latest).collect::<Result<Vec<_>>>()?;
            standing.retain(|write| latest_runs.contains(&(write.bug, write.run)));
        }
    }
    Ok(standing)
}
