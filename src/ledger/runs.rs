//! The record of every run, and of each bug that it pulled.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_config::heal::Lane;

use crate::storage::rows::Table;
use crate::{Bug, BugStatus, Ledger};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RunRecord {
    pub id: u64,
    pub kind: RunKind,
    pub started: Timestamp,
    /// When the run ended. A run that is going on, or was killed, has no end.
    pub ended: Option<Timestamp>,
    #[serde(flatten)]
    pub result: RunResult,
}

/// How a run ended.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(default)]
pub struct RunResult {
    /// A line for people. Nothing is read back out of it.
    pub outcome: Option<String>,
    pub status: RunStatus,
    /// Why the run failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether flags kept a sweep from part of the site.
    pub narrowed: bool,
    /// Whether a sweep neither filed nor resolved a bug.
    pub uneventful: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunStatus {
    /// The run is going on, or was killed.
    #[default]
    Unfinished,
    Completed,
    Interrupted,
    Failed,
}

impl RunResult {
    pub fn completed(outcome: String) -> Self {
        Self { outcome: Some(outcome), status: RunStatus::Completed, ..Self::default() }
    }

    pub fn failed(why: String) -> Self {
        let outcome = Some(format!("failed: {why}"));
        Self { outcome, status: RunStatus::Failed, failure: Some(why), ..Self::default() }
    }
}

impl RunRecord {
    /// Whether it is a completed sweep of the whole site, from which a schedule counts.
    pub fn is_good_sweep(&self) -> bool {
        self.is_whole_sweep() && self.result.status == RunStatus::Completed
    }

    /// Returns why it failed, if it is a sweep of the whole site that did.
    pub fn sweep_failure(&self) -> Option<&str> {
        self.result.failure.as_deref().filter(|_| self.is_whole_sweep())
    }

    fn is_whole_sweep(&self) -> bool {
        self.kind == RunKind::Sweep && !self.result.narrowed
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

/// A bug that a run has taken from the pool.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PulledBug {
    pub run: u64,
    pub bug: u64,
    pub at: Timestamp,
    pub lane: Option<Lane>,
    /// The status that the run left the bug with.
    pub status: BugStatus,
}

impl Ledger {
    pub fn begin_run(&self, kind: RunKind) -> Result<RunRecord> {
        let id = self.last_id(Table::Runs)? + 1;
        let run = RunRecord { id, kind, started: Timestamp::now(), ended: None, result: RunResult::default() };
        self.save_run(&run)?;
        Ok(run)
    }

    /// Records how the run ended, and hands `result` on. A failure to record does not hide the run's own.
    pub fn end_run<T>(&self, run: RunRecord, result: Result<T>, describe: impl FnOnce(&T) -> RunResult) -> Result<T> {
        let ending = result.as_ref().map_or_else(|error| RunResult::failed(format!("{error:#}")), describe);
        let saved = self.save_run(&RunRecord { ended: Some(Timestamp::now()), result: ending, ..run });
        result.and_then(|value| saved.map(|()| value))
    }

    fn save_run(&self, run: &RunRecord) -> Result<()> {
        self.update(|batch| batch.put(Table::Runs.key(&[run.id]), run))?;
        self.folder.mark_last_run(run.id)
    }

    pub fn run(&self, id: u64) -> Result<Option<RunRecord>> {
        self.get(&Table::Runs.key(&[id]))
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = Result<RunRecord>> {
        self.scan(Table::Runs.key(&[]))
    }

    pub fn pulls(&self, run: u64) -> Result<Vec<PulledBug>> {
        self.scan(Table::Pulls.key(&[run])).collect()
    }

    /// Stores a bug that `run` has pulled, with the row of that pull.
    pub fn save_pulled(&self, run: u64, bug: &mut Bug) -> Result<()> {
        let key = Table::Pulls.key(&[run, bug.id]);
        let at = self.get::<PulledBug>(&key)?.map_or_else(Timestamp::now, |earlier| earlier.at);
        self.update(|batch| {
            batch.put(key, &PulledBug { run, bug: bug.id, at, lane: bug.lane, status: bug.status })?;
            self.put_bug(batch, bug)
        })
    }
}
