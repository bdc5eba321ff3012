//! The record of every run, and of each bug that it pulled.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::rows::Table;
use super::{Bug, Ledger, Status};
use crate::config::heal::Lane;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Run {
    pub id: u64,
    pub kind: RunKind,
    pub started: Timestamp,
    /// None while it runs, and for ever if it was killed.
    pub ended: Option<Timestamp>,
    pub outcome: Option<String>,
}

impl Run {
    /// Starts the outcome of a run that was told to stop.
    pub const INTERRUPTED: &str = "interrupted: ";
    /// In the outcome of a sweep that flags kept from part of the site.
    pub const NARROWED: &str = " (narrowed by flags)";
    /// Starts the outcome of a run that failed.
    pub const FAILED: &str = "failed: ";

    /// Whether a schedule counts from it.
    pub fn is_good_sweep(&self) -> bool {
        let is_narrowed = self.outcome.as_ref().is_some_and(|text| text.contains(Self::NARROWED));
        self.kind == RunKind::Sweep && self.went_well() && !is_narrowed
    }

    /// Why it failed, if it is a sweep of the whole site that did.
    pub fn sweep_failure(&self) -> Option<&str> {
        let reason = self.outcome.as_ref()?.strip_prefix(Self::FAILED)?;
        (self.kind == RunKind::Sweep && !reason.contains(Self::NARROWED)).then_some(reason)
    }

    /// Whether it ran to its end.
    pub fn went_well(&self) -> bool {
        self.outcome
            .as_ref()
            .is_some_and(|text| !text.starts_with(Self::FAILED) && !text.starts_with(Self::INTERRUPTED))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    Sweep,
    /// A sweep of a few pages.
    Check,
    Heal,
    Undo,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Pull {
    pub run: u64,
    pub bug: u64,
    pub at: Timestamp,
    pub lane: Option<Lane>,
    /// Where the run left the bug.
    pub status: Status,
}

impl Ledger {
    pub fn begin_run(&self, kind: RunKind) -> Result<Run> {
        let id = self.last_id(Table::Runs)? + 1;
        let run = Run { id, kind, started: Timestamp::now(), ended: None, outcome: None };
        self.save_run(&run)?;
        Ok(run)
    }

    /// Records how the run ended, and hands `result` on. A failure to record does not hide the run's own.
    pub fn end_run<T>(&self, run: Run, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Result<T> {
        let outcome = result.as_ref().map_or_else(|error| format!("{}{error:#}", Run::FAILED), describe);
        let saved = self.save_run(&Run { ended: Some(Timestamp::now()), outcome: Some(outcome), ..run });
        result.and_then(|value| saved.map(|()| value))
    }

    fn save_run(&self, run: &Run) -> Result<()> {
        let mut batch = self.batch();
        batch.run(run)?;
        self.commit(batch)?;
        self.folder.mark_last_run(run.id)
    }

    pub fn run(&self, id: u64) -> Result<Option<Run>> {
        self.get(&Table::Runs.key(&[id]))
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = Result<Run>> {
        self.scan(Table::Runs.key(&[]))
    }

    pub fn pulls(&self, run: u64) -> Result<Vec<Pull>> {
        self.scan(Table::Pulls.key(&[run])).collect()
    }

    /// Stores a bug that `run` has pulled, with the row of that pull.
    pub fn save_pulled(&self, run: u64, bug: &mut Bug) -> Result<()> {
        let earlier: Option<Pull> = self.get(&Table::Pulls.key(&[run, bug.id]))?;
        let at = earlier.map_or_else(Timestamp::now, |pull| pull.at);
        let mut batch = self.batch();
        batch.pull(&Pull { run, bug: bug.id, at, lane: bug.lane, status: bug.status })?;
        batch.bug(bug)?;
        self.commit(batch)
    }
}
