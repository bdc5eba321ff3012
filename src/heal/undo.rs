//! Takes repairs back, through the same gate, and never over someone else's edit.

use std::sync::Arc;

use anyhow::{Result, bail};
use sitemend_audit::clock::SystemClock;
use sitemend_base::fingerprint::digest;
use sitemend_config::Config;
use sitemend_ledger::{Bug, Ledger, Purpose, RunKind, UndoRecord, Write};
use sitemend_stores::Document;
use tokio_util::sync::CancellationToken;

use crate::Stop;
use crate::document_change::DocumentChange;
use crate::gate::{Gate, mark_undone, open_store};
use crate::results::{Entry, Worked};

#[derive(Clone, Debug)]
pub enum Undo {
    /// The latest repair of each.
    Bugs(Vec<u64>),
    /// Every repair of that run.
    Run(u64),
}

/// Newest first. A repair that cannot be taken back does not stop the others.
pub async fn undo(config: &Config, ledger: &Ledger, what: &Undo, stop: &CancellationToken) -> Result<Worked> {
    let _turn = ledger.turn().await;
    match what {
        Undo::Bugs(ids) => ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?,
        Undo::Run(id) if ledger.run(*id)?.is_none() => {
            bail!("there is no run {id}\nA bug's notes name the run of each write: see `sitemend bugs show ID`.")
        }
        Undo::Run(_) => {}
    }
    Gate::check_mode(config)?;
    let store = open_store(config).await?;
    let mut gate = Gate::open(ledger, config, store, Arc::new(SystemClock), Some(RunKind::Undo), 0).await?;
    let result = undo_through(&mut gate, ledger, what, stop).await;
    gate.close(result, Worked::outcome)
}

async fn undo_through(gate: &mut Gate<'_>, ledger: &Ledger, what: &Undo, stop: &CancellationToken) -> Result<Worked> {
    gate.recover().await?;
    let mut worked = Worked { run: gate.run(), undoing: true, ..Worked::default() };
    let undone = async {
        for write in chosen(ledger, what)?.iter().rev().take_while(|_| !stop.is_cancelled()) {
            let mut bug = ledger.bug(write.bug)?;
            let refusal = take_back(gate, ledger, &mut bug, write, Purpose::Undo(write.id)).await?;
            if let Some(why) = &refusal {
                bug.note(format!("write {} was not undone: {why}", write.id));
            }
            gate.save(&mut bug)?;
            worked.bugs.push(Entry { refusal, ..Entry::new(bug) });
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

fn chosen(ledger: &Ledger, what: &Undo) -> Result<Vec<Write>> {
    let mut standing = ledger.standing_repairs()?;
    match what {
        Undo::Run(run) => {
            standing.retain(|write| write.run == *run);
            if standing.is_empty() {
                bail!("run {run} has no repair to undo: it made none, or they were taken back already");
            }
        }
        Undo::Bugs(ids) => {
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
pub(super) async fn take_back(
    gate: &mut Gate<'_>,
    ledger: &Ledger,
    bug: &mut Bug,
    write: &Write,
    purpose: Purpose,
) -> Result<Option<String>> {
    let record = ledger.undo_record(write.id)?;
    let taken = async {
        let stored = gate.document(write.document.clone()).read(bug).await?;
        if stored.body == record.before {
            if matches!(purpose, Purpose::Undo(_)) {
                mark_undone(bug, &write.keys);
            }
            return Ok(());
        }
        let change = reversal(gate, ledger, &record, &stored)?;
        gate.document(write.document.clone()).take_back(bug, &stored, change, purpose, write.keys.clone()).await
    };
    match taken.await {
        Ok(()) => Ok(None),
        Err(Stop::Fatal(error)) => Err(error),
        Err(Stop::Hold(why) | Stop::Unavailable(why) | Stop::Unhealthy(why) | Stop::Wait { reason: why, .. }) => {
            Ok(Some(why))
        }
        Err(Stop::Conflict | Stop::Review(_) | Stop::DryRun(_)) => {
            Ok(Some("someone is editing the document just now".into()))
        }
    }
}

/// The repair's reverse, carried over sitemend's own later writes.
fn reversal(gate: &Gate, ledger: &Ledger, record: &UndoRecord, stored: &Document) -> Result<DocumentChange, Stop> {
    let write = &record.write;
    let Some(since) = gate.own_writes_between(&write.document, &write.to, &digest(&stored.body.hashed_form()))? else {
        return Err(Stop::Hold(format!(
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
            return Err(Stop::Hold(format!(
                "a later repair changed the same text. First run `sitemend undo {}`",
                first.join(" ")
            )));
        };
        change = carried;
    }
    Ok(change)
}
