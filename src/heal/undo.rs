//! Takes repairs back, through the same gate, and never over someone else's edit.

use std::sync::Arc;

use anyhow::{Result, bail};
use sitemend_audit::clock::SystemClock;
use sitemend_base::fingerprint::digest;
use sitemend_config::Config;
use sitemend_ledger::{Bug, Ledger, RunKind, UndoRecord, WritePurpose, WriteRecord};
use sitemend_stores::StoredDocument;
use tokio_util::sync::CancellationToken;

use crate::HealError;
use crate::document_change::DocumentChange;
use crate::results::{BugDetails, HealReport};
use crate::write_gate::{WriteGate, mark_undone, open_store};

#[derive(Clone, Debug)]
pub enum UndoTarget {
    /// The latest repair of each.
    Bugs(Vec<u64>),
    /// Every repair of that run.
    Run(u64),
}

/// Newest first. A repair that cannot be taken back does not stop the others.
pub async fn undo(config: &Config, ledger: &Ledger, what: &UndoTarget, stop: &CancellationToken) -> Result<HealReport> {
    let _turn = ledger.turn().await;
    match what {
        UndoTarget::Bugs(ids) => ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?,
        UndoTarget::Run(id) if ledger.run(*id)?.is_none() => {
            bail!("there is no run {id}\nA bug's notes name the run of each write: see `sitemend bugs show ID`.")
        }
        UndoTarget::Run(_) => {}
    }
    WriteGate::ensure_mode_allows_writes(config)?;
    let store = open_store(config).await?;
    let mut gate = WriteGate::open(ledger, config, store, Arc::new(SystemClock), Some(RunKind::Undo), 0).await?;
    let result = undo_repairs(&mut gate, ledger, what, stop).await;
    gate.close(result, HealReport::outcome)
}

async fn undo_repairs(
    gate: &mut WriteGate<'_>,
    ledger: &Ledger,
    what: &UndoTarget,
    stop: &CancellationToken,
) -> Result<HealReport> {
    gate.settle_writes_in_doubt().await?;
    let mut worked = HealReport { run: gate.run_id(), is_undo: true, ..HealReport::default() };
    let undone = async {
        for write in select_repairs(ledger, what)?.iter().rev().take_while(|_| !stop.is_cancelled()) {
            let mut bug = ledger.bug(write.bug)?;
            let undo_refusal = revert_repair(gate, ledger, &mut bug, write, WritePurpose::Undo(write.id)).await?;
            if let Some(why) = &undo_refusal {
                bug.note(format!("write {} was not undone: {why}", write.id));
            }
            gate.save_bug(&mut bug)?;
            worked.bugs.push(BugDetails { undo_refusal, ..BugDetails::new(bug) });
        }
        anyhow::Ok(())
    };
    let undone = undone.await;
    // An undo that a kill cut short is published here too.
    let published = gate.publish().await;
    undone?;
    if let Err(error) = published? {
        worked.unpublished = Some(format!("Publishing failed, and the next `sitemend heal` tries it again: {error}"));
    }
    worked.refresh(ledger)?;
    Ok(worked)
}

fn select_repairs(ledger: &Ledger, what: &UndoTarget) -> Result<Vec<WriteRecord>> {
    let mut standing = ledger.standing_repairs()?;
    match what {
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
            let pulls = ids.iter().map(latest).collect::<Result<Vec<_>>>()?;
            standing.retain(|write| pulls.contains(&(write.bug, write.run)));
        }
    }
    Ok(standing)
}

/// Returns why not, if the repair still stands.
pub(super) async fn revert_repair(
    gate: &mut WriteGate<'_>,
    ledger: &Ledger,
    bug: &mut Bug,
    write: &WriteRecord,
    purpose: WritePurpose,
) -> Result<Option<String>> {
    let record = ledger.undo_record(write.id)?;
    let taken = async {
        let stored = gate.document(write.document.clone()).read(bug).await?;
        if stored.body == record.before {
            if matches!(purpose, WritePurpose::Undo(_)) {
                mark_undone(bug, &write.keys);
            }
            return Ok(());
        }
        let change = reverse_change(gate, ledger, &record, &stored)?;
        gate.document(write.document.clone()).take_back(bug, &stored, change, purpose, write.keys.clone()).await
    };
    match taken.await {
        Ok(()) => Ok(None),
        Err(HealError::Fatal(error)) => Err(error),
        Err(
            HealError::Hold(why)
            | HealError::Unavailable(why)
            | HealError::Unhealthy(why)
            | HealError::Wait { reason: why, .. },
        ) => Ok(Some(why)),
        Err(HealError::Conflict | HealError::Review(_) | HealError::DryRun(_)) => {
            Ok(Some("someone is editing the document just now".into()))
        }
    }
}

/// The repair's reverse, carried over sitemend's own later writes.
fn reverse_change(
    gate: &WriteGate,
    ledger: &Ledger,
    record: &UndoRecord,
    stored: &StoredDocument,
) -> Result<DocumentChange, HealError> {
    let write = &record.write;
    let Some(since) = gate.own_writes_between(&write.document, &write.to, &digest(&stored.body.hashed_form()))? else {
        return Err(HealError::Hold(format!(
            "the document has been edited since the repair, and undo never overwrites an edit. `sitemend bugs show {}` has the diff to take back by hand",
            write.bug
        )));
    };
    let mut change = DocumentChange::from_record(record).reversed();
    for later in &since {
        let Some(carried) = change.rebased_onto(&DocumentChange::from_record(&ledger.undo_record(later.id)?)) else {
            let standing = ledger.standing_repairs()?;
            let first = standing.iter().filter(|other| other.document == write.document && other.id > write.id);
            let first: Vec<String> = first.map(|other| other.bug.to_string()).collect();
            return Err(HealError::Hold(format!(
                "a later repair changed the same text. First run `sitemend undo {}`",
                first.join(" ")
            )));
        };
        change = carried;
    }
    Ok(change)
}
