//! The only way to write to the site. Lanes and people propose; the gate decides, records, writes and checks.
//!
//! Start at [`WriteGate::repair`]. The gate knows no lane. A repair goes through these states, in this order:
//!
//! ```text
//! proposed
//!    │ policy: may it be written at all? ── no ──▶ error: the bug is held or waits
//!    ▼
//! authorized
//!    │ limits_and_approval ─┬─ attempts or writes used up ──▶ error: the bug waits
//!    │                      ├─ dry run ─────────────────────▶ outcome: the diff is shown
//!    │                      └─ review mode, not approved ───▶ outcome: the diff awaits approval
//!    ▼
//! admitted
//!    │ send: undo record first, then the write ── refused, or a stale version ──▶ error: the record is dropped
//!    ▼
//! in doubt ◀── a kill or a lost answer leaves it here, and the next read of the document resumes
//!    │ read_back ─┬─ the store does not have it ──▶ not made
//!    │            └─ the store altered it ────────────────────┐
//!    ▼                                                        │
//! made                                                        │
//!    │ publish ── the site's build fails ─────────────────────┤
//!    ▼                                                        │
//! published                                                   │
//!    │ public_page_damage ── it broke its page ───────────────┤ rollback
//!    ▼                                                        ▼
//! checked                                                rolled back
//! ```
//!
//! A rollback or an undo is a write of its own, which enters at "admitted". Every write carries the version that was
//! read, so none overwrites an editor's work.

mod history_message;
mod limits_and_approval;
pub(crate) mod link_edits;
pub(crate) mod policy;
mod public_page_damage;
pub(crate) mod publish;
mod read_back;
mod reverse_write;
mod rollback;
mod send;
mod served_redirects;

use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::clock::Clock;
use sitemend_base::document::DocumentId;
use sitemend_base::error::UserError;
use sitemend_config::{Config, Mode};
use sitemend_ledger::edit_summary::EditSummary;
use sitemend_ledger::{Bug, Ledger, ProposedWrite, RunKind, RunRecord, RunResult, WritePurpose};
use sitemend_page::Page;
use sitemend_stores::{ProjectTree, Store, StoredDocument};
use url::Url;

use self::policy::WritePolicy;
use self::served_redirects::RedirectProgress;
use crate::document_change::DocumentChange;
use crate::error::{HealError, HealResult};
use crate::results::HealReport;

pub(crate) const DAY: SignedDuration = SignedDuration::from_hours(24);

/// One run's access to the store.
pub(crate) struct WriteGate<'a> {
    ledger: &'a Ledger,
    config: &'a Config,
    store: Option<Arc<dyn Store>>,
    clock: Arc<dyn Clock>,
    /// The run's record. A dry run has none, and changes neither the ledger nor the site.
    run: Option<RunRecord>,
    writes_left: usize,
    /// The bug whose attempt this run has counted last.
    attempted: Option<u64>,
    /// The last write that this run has failed to publish, and why.
    unpublished: Option<(u64, String)>,
    /// Whether the run has waited for what looked like damage to pass.
    has_paused: bool,
    redirects: RedirectProgress,
}

/// What a lane proposes to write.
pub(crate) struct ProposedRepair<'r> {
    /// The document as it was read when the change was made.
    pub read: &'r StoredDocument,
    pub change: DocumentChange,
    /// The keys of the occurrences that the change repairs.
    pub keys: Vec<String>,
    /// The bug's page as readers get it now, if it can be read.
    pub public: Option<&'r Page>,
    /// Whether `public` was asked for in Chrome.
    pub is_rendered: bool,
    /// The links that a trial build has lost, which templates and data do not show.
    pub removed_when_built: &'r [Url],
    /// The entries that the change gives a generator's redirect table, for its record.
    pub added_redirects: Vec<EditSummary>,
}

/// What the gate did with a proposal that it did not refuse.
#[must_use]
pub(crate) enum GateOutcome {
    /// The repair is written and read back, or the action may go ahead.
    Passed,
    Deferred(Deferral),
}

/// Why an acceptable proposal is only shown for now.
pub(crate) enum Deferral {
    DryRun(ProposedWrite),
    /// The site is in review mode, and nobody has approved this very change.
    NeedsApproval(ProposedWrite),
}

impl Deferral {
    /// Adds the proposal for another place of the same bug.
    pub(crate) fn joined_with(self, other: Self) -> Self {
        let (Self::DryRun(other) | Self::NeedsApproval(other)) = other;
        match self {
            Self::DryRun(first) => Self::DryRun(first.joined_with(other)),
            Self::NeedsApproval(first) => Self::NeedsApproval(first.joined_with(other)),
        }
    }
}

/// Opens the store that the config names, if it names one.
pub(crate) async fn open_store(config: &Config) -> Result<Option<Arc<dyn Store>>> {
    Ok(if config.cms.is_some() { Some(sitemend_stores::open(config).await?.into()) } else { None })
}

fn require_store(store: &Option<Arc<dyn Store>>) -> HealResult<&dyn Store> {
    let cause = "the config has no [cms] section, so sitemend cannot edit this site";
    store.as_deref().ok_or_else(|| HealError::hold(cause, "Add one, or repair the page by hand"))
}

pub(crate) fn ensure_mode_allows_writes(config: &Config) -> Result<()> {
    let help = "See the repairs with `sitemend heal --dry-run`. To make them, set mode = \"review\" or \"heal\" in the config.";
    ensure!(config.mode != Mode::Detect, UserError::new("this site is in `detect` mode, which never writes", help));
    Ok(())
}

impl<'a> WriteGate<'a> {
    /// Checks the store's login and version guard, and starts the run's record. `kind` is None for a dry run.
    pub(crate) async fn open(
        ledger: &'a Ledger,
        config: &'a Config,
        store: Option<Arc<dyn Store>>,
        clock: Arc<dyn Clock>,
        kind: Option<RunKind>,
        writes_left: usize,
    ) -> Result<Self> {
        if kind.is_some() {
            ensure_mode_allows_writes(config)?;
            if let Some(store) = &store {
                store.check().await?;
            }
        }
        let run = kind.map(|kind| ledger.begin_run(kind)).transpose()?;
        Ok(Self {
            ledger,
            config,
            store,
            clock,
            run,
            writes_left,
            attempted: None,
            unpublished: None,
            has_paused: false,
            redirects: RedirectProgress::default(),
        })
    }

    /// Ends the run's record with its result, to which it adds what the run did to the site's redirects.
    pub(crate) fn close(
        self,
        mut result: Result<HealReport>,
        describe: impl FnOnce(&HealReport) -> String,
    ) -> Result<HealReport> {
        if let (Ok(report), Some(run)) = (&mut result, &self.run) {
            report.notices.extend(self.redirects.notices(run.id));
            report.added_redirects = self.redirects.added.len();
        }
        match self.run {
            Some(run) => self.ledger.end_run(run, result, |value| RunResult::completed(describe(value))),
            None => result,
        }
    }

    /// Writes a repair, if the policy allows it and the store still holds what was read, and verifies it.
    pub(crate) async fn repair(
        &mut self,
        policy: &mut WritePolicy<'_>,
        bug: &mut Bug,
        repair: ProposedRepair<'_>,
    ) -> HealResult<GateOutcome> {
        let mut permit = Box::pin(policy.authorize(bug, &repair)).await?;
        policy.authorize_link_tasks(bug, &repair.keys, &mut permit).await?;
        if let deferred @ GateOutcome::Deferred(_) = self.admit_repair(bug, &repair)? {
            self.redirects.planned.extend(permit.moves);
            return Ok(deferred);
        }
        let sent = self.send(bug, repair.read, repair.change, WritePurpose::Repair, repair.keys, permit).await;
        if !matches!(sent, Err(HealError::Wait(..) | HealError::Fatal(_))) {
            self.count_attempt(bug);
        }
        let sent = sent?;
        self.writes_left -= 1;
        self.verify(&repair.read.id, bug, sent).await?;
        Ok(GateOutcome::Passed)
    }

    /// Returns the document as it is stored now. Any write to it that was in doubt is settled first.
    pub(crate) async fn read(&self, id: &DocumentId, bug: &mut Bug) -> HealResult<StoredDocument> {
        let stored = self.read_settled(id, bug).await?;
        bug.edit_at = Some(stored.edit_at.clone());
        Ok(stored)
    }

    /// Finds the one published document that a public page shows.
    pub(crate) async fn locate(&self, page: &Page) -> HealResult<DocumentId> {
        Ok(self.store()?.locate(page).await?)
    }

    /// Returns the store's files, to be copied and not written. The store is locked until they are dropped.
    pub(crate) async fn tree(&self) -> HealResult<Option<ProjectTree>> {
        Ok(self.store()?.project_tree().await?)
    }

    /// Stores a bug that this run works on, unless it is a dry run.
    pub(crate) fn save_bug(&self, bug: &mut Bug) -> Result<()> {
        self.run_id().map_or(Ok(()), |run| self.ledger.save_pulled(run, bug))
    }

    pub(crate) fn run_id(&self) -> Option<u64> {
        self.run.as_ref().map(|run| run.id)
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.run.is_none()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn store(&self) -> HealResult<&dyn Store> {
        require_store(&self.store)
    }
}
