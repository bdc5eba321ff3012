//! The one way to the site's content. It owns the mode, the dry run, the budgets, the version and the undo record,
//! and writes only what its [`WritePolicy`] allows.

pub mod link_edits;
pub mod policy;
pub mod public_page_damage;
mod publish;
pub mod read_back;

use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::clock::Clock;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::fingerprint::digest;
use sitemend_base::test_hooks::fail_point;
use sitemend_base::wording;
use sitemend_config::{Config, Mode};
use sitemend_ledger::{
    Bug, Ledger, ProposedWrite, RunKind, RunRecord, RunResult, UndoRecord, WritePurpose, WriteRecord, WriteState,
};
use sitemend_page::Page;
use sitemend_stores as cms;
use sitemend_stores::{Store, StoreError, StoredDocument};
use url::Url;

use self::policy::WritePermit;
pub use self::policy::WritePolicy;
pub use self::read_back::mark_undone;
use crate::HealError;
use crate::document_change::DocumentChange;
use crate::results::diff;

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

pub struct WriteGate<'a> {
    ledger: &'a Ledger,
    config: &'a Config,
    store: Option<Arc<dyn Store>>,
    clock: Arc<dyn Clock>,
    /// None in a dry run, which leaves no trace here or there.
    run: Option<RunRecord>,
    writes_left: usize,
    /// The bug whose attempt this run has counted last.
    attempted: Option<u64>,
    /// The last write that this run has failed to publish, and why.
    unpublished: Option<(u64, String)>,
}

/// What a lane proposes to write.
pub struct ProposedRepair<'r> {
    pub change: DocumentChange,
    /// The occurrences that it repairs.
    pub keys: Vec<String>,
    /// The bug's page as readers get it now, if it can be read.
    pub public: Option<&'r Page>,
    /// Whether `public` was asked for in Chrome.
    pub is_rendered: bool,
    /// The links that a trial build has lost, which templates and data do not show.
    pub removed_when_built: &'r [Url],
}

/// Opens the store that the config names, if it names one.
pub async fn open_store(config: &Config) -> Result<Option<Arc<dyn Store>>> {
    Ok(if config.cms.is_some() { Some(cms::open(config).await?.into()) } else { None })
}

fn require_store(store: &Option<Arc<dyn Store>>) -> Result<&dyn Store, HealError> {
    let missing =
        "the config has no [cms] section, so sitemend cannot edit this site. Add one, or repair the page by hand";
    store.as_deref().ok_or_else(|| HealError::Hold(missing.into()))
}

/// What a lane may do with its one document.
pub struct DocumentHandle<'g, 'a> {
    gate: &'g mut WriteGate<'a>,
    id: DocumentId,
}

impl<'a> WriteGate<'a> {
    /// Proves the store's login and guard, and starts the run's record. `kind` is None for a dry run.
    pub async fn open(
        ledger: &'a Ledger,
        config: &'a Config,
        store: Option<Arc<dyn Store>>,
        clock: Arc<dyn Clock>,
        kind: Option<RunKind>,
        limit: usize,
    ) -> Result<Self> {
        if kind.is_some() {
            Self::ensure_mode_allows_writes(config)?;
        }
        if let (Some(store), Some(_)) = (&store, kind) {
            store.check().await?;
        }
        let run = kind.map(|kind| ledger.begin_run(kind)).transpose()?;
        Ok(Self { ledger, config, store, clock, run, writes_left: limit, attempted: None, unpublished: None })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn ensure_mode_allows_writes(config: &Config) -> Result<()> {
        if config.mode == Mode::Detect {
            bail!(
                "this site is in `detect` mode, which never writes\nSee the repairs with `sitemend heal --dry-run`. To make them, set mode = \"review\" or \"heal\" in the config."
            );
        }
        Ok(())
    }

    pub fn close<T>(self, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Result<T> {
        match self.run {
            Some(run) => self.ledger.end_run(run, result, |value| RunResult::completed(describe(value))),
            None => result,
        }
    }

    pub fn run_id(&self) -> Option<u64> {
        self.run.as_ref().map(|run| run.id)
    }

    pub fn is_write_limit_reached(&self) -> bool {
        self.writes_left == 0
    }

    /// Stores a pulled bug.
    pub fn save_bug(&self, bug: &mut Bug) -> Result<()> {
        self.run_id().map_or(Ok(()), |run| self.ledger.save_pulled(run, bug))
    }

    /// The one published document that a public page shows.
    pub async fn locate(&self, page: &Page) -> Result<DocumentId, HealError> {
        Ok(self.store()?.locate(page).await?)
    }

    /// The store's files, to be copied and not written. The store is locked until this is dropped.
    pub async fn tree(&self) -> Result<Option<cms::ProjectTree>, HealError> {
        Ok(self.store()?.project_tree().await?)
    }

    pub fn document(&mut self, id: DocumentId) -> DocumentHandle<'_, 'a> {
        DocumentHandle { gate: self, id }
    }

    fn store(&self) -> Result<&dyn Store, HealError> {
        require_store(&self.store)
    }

    /// Stops a bug that has had its attempts for the day.
    pub fn ensure_attempts_left(&self, bug: &mut Bug) -> Result<(), HealError> {
        let now = self.now();
        bug.attempts.retain(|at| now.duration_since(*at) < DAY);
        let most = self.config.heal.attempts_per_day.get() as usize;
        if self.attempted == Some(bug.id) || bug.attempts.len() < most {
            return Ok(());
        }
        let reason = format!(
            "not healed in {}, which is the most for one day. `sitemend bugs retry {}` allows more",
            wording::count(most, "attempt"),
            bug.id
        );
        Err(HealError::Wait { reason, until: Some(bug.attempts[bug.attempts.len() - most] + DAY) })
    }

    /// One pull is one attempt, whatever it tries.
    pub fn count_attempt(&mut self, bug: &mut Bug) {
        if self.attempted.replace(bug.id) != Some(bug.id) {
            bug.attempts.push(self.now());
        }
    }

    /// Lets through an action on the site that is no edit, such as a hook. `what` is shown in place of a diff.
    pub fn permit_action(&mut self, bug: &mut Bug, what: &str) -> Result<(), HealError> {
        let proposal = ProposedWrite {
            diff: what.into(),
            from: String::new(),
            fingerprint: digest(what),
            approved: false,
            keys: Vec::new(),
            kept: None,
        };
        let approved =
            bug.proposal.as_ref().is_some_and(|shown| shown.approved && shown.fingerprint == proposal.fingerprint);
        self.admit(bug, proposal, approved)?;
        self.count_attempt(bug);
        self.writes_left -= 1;
        bug.proposal = None;
        Ok(())
    }

    fn admit(&mut self, bug: &mut Bug, proposal: ProposedWrite, approved: bool) -> Result<(), HealError> {
        self.ensure_attempts_left(bug)?;
        if self.is_write_limit_reached() {
            return Err(HealError::Wait { reason: "this run has made all the writes that it may".into(), until: None });
        }
        if self.run.is_none() {
            self.writes_left -= 1;
            return Err(HealError::DryRun(proposal));
        }
        if self.config.mode == Mode::Review && !approved {
            return Err(HealError::Review(proposal));
        }
        Ok(())
    }

    /// The writes of ours that lead from the text with digest `from` to `to`. None if anyone else has edited it.
    pub fn own_writes_between(&self, document: &DocumentId, from: &str, to: &str) -> Result<Option<Vec<WriteRecord>>> {
        let made = self.ledger.writes(|write| write.document == *document && write.state == WriteState::Made)?;
        let (mut chain, mut rest) = (Vec::<WriteRecord>::new(), made.as_slice());
        loop {
            let reached = chain.last().map_or(from, |write| &write.to);
            if reached == to {
                return Ok(Some(chain));
            }
            // The last that starts from this text: earlier ones were taken back, or it would not have come again.
            let Some(next) = rest.iter().rposition(|write| write.from == reached) else { return Ok(None) };
            chain.push(rest[next].clone());
            rest = &rest[next + 1..];
        }
    }

    /// Puts the undo record on disk, and only then sends the write. What became of it is for `settle` to find.
    async fn send(
        &self,
        bug: &mut Bug,
        read: &StoredDocument,
        change: DocumentChange,
        purpose: WritePurpose,
        keys: Vec<String>,
        permit: WritePermit,
    ) -> Result<SentWrite, HealError> {
        let run = self.run_id().expect("a dry run stops at `admit`");
        let (before, after, edits) = change.into_parts();
        let write = WriteRecord {
            id: self.ledger.next_write_id()?,
            run,
            bug: bug.id,
            at: self.now(),
            purpose,
            state: WriteState::InDoubt,
            document: read.id.clone(),
            version: read.version.clone(),
            answer: None,
            from: digest(&before.hashed_form()),
            to: digest(&after.hashed_form()),
            keys,
            published: false,
            unchecked: permit.expected.is_some(),
        };
        let (WritePermit { summary, expected }, untouchable) = (permit, read.untouchable.clone());
        let mut record = UndoRecord { write, before, after, edits, summary, expected, untouchable, bug: bug.clone() };
        self.ledger.save_write(&mut record, bug)?;
        let verb = match purpose {
            WritePurpose::Repair => "Repair",
            WritePurpose::Rollback(_) => "Roll back",
            WritePurpose::Undo(_) => "Undo",
        };
        let summary = format!("{verb} {}", bug.title());
        fail_point!("before-store-write");
        let written = match &record.after {
            DocumentBody::Text(text) => self.store()?.write(read, text, &summary).await,
            DocumentBody::Files(files) => self.store()?.write_files(read, files, &summary).await,
        };
        fail_point!("after-store-write");
        let trouble = match written {
            Ok(version) => {
                record.write.answer = Some(version);
                self.ledger.save_write(&mut record, bug)?;
                None
            }
            Err(StoreError::Unavailable(trouble)) => Some(trouble.to_string()),
            Err(refusal) => {
                self.ledger.forget_write(record.write.id)?;
                return Err(refusal.into());
            }
        };
        fail_point!("before-read-back");
        Ok(SentWrite { write: record.write.id, trouble })
    }
}

struct SentWrite {
    write: u64,
    /// Why no answer came.
    trouble: Option<String>,
}

impl DocumentHandle<'_, '_> {
    /// The document as it is stored now. Any write to it that was in doubt is settled first.
    pub async fn read(&self, bug: &mut Bug) -> Result<StoredDocument, HealError> {
        let stored = self.gate.read_settled(&self.id, bug).await?;
        bug.edit_at = Some(stored.edit_at.clone());
        Ok(stored)
    }

    /// Writes a repair, if the policy allows it and the store still holds `read`, and verifies it.
    pub async fn repair(
        &mut self,
        policy: &mut WritePolicy<'_>,
        bug: &mut Bug,
        read: &StoredDocument,
        repair: ProposedRepair<'_>,
    ) -> Result<(), HealError> {
        let permit = Box::pin(policy.authorize(bug, read, &repair)).await?;
        let ProposedRepair { change, keys, .. } = repair;
        let (before, after, _) = change.clone().into_parts();
        let proposal = ProposedWrite {
            diff: diff::of_document(&before, &after, &read.edit_at),
            from: digest(&before.hashed_form()),
            fingerprint: change.fingerprint(),
            approved: false,
            keys: keys.clone(),
            kept: None,
        };
        // Another approved repair of the same document leaves the approval good. Any other edit ends it.
        let approved = match &bug.proposal {
            Some(shown) if shown.approved && shown.fingerprint == proposal.fingerprint => {
                self.gate.own_writes_between(&self.id, &shown.from, &proposal.from)?.is_some()
            }
            _ => false,
        };
        self.gate.admit(bug, proposal, approved)?;
        let sent = self.gate.send(bug, read, change, WritePurpose::Repair, keys, permit).await;
        if !matches!(sent, Err(HealError::Wait { .. } | HealError::Fatal(_))) {
            self.gate.count_attempt(bug);
        }
        let sent = sent?;
        self.gate.writes_left -= 1;
        self.verify(bug, sent).await
    }

    /// Takes a repair back. This needs no approval and no budget, but is guarded and recorded like any write.
    pub async fn take_back(
        &mut self,
        bug: &mut Bug,
        read: &StoredDocument,
        change: DocumentChange,
        purpose: WritePurpose,
        keys: Vec<String>,
    ) -> Result<(), HealError> {
        let sent = self.gate.send(bug, read, change, purpose, keys, WritePermit::default()).await?;
        self.verify(bug, sent).await
    }

    async fn verify(&self, bug: &mut Bug, sent: SentWrite) -> Result<(), HealError> {
        self.read(bug).await.map_err(|stop| match stop {
            HealError::Unavailable(why) => HealError::Unavailable(format!(
                "the write could not be read back, and will be checked first next time: {why}"
            )),
            other => other,
        })?;
        match (self.gate.ledger.undo_record(sent.write)?.write.state, sent.trouble) {
            (WriteState::Made, _) => Ok(()),
            (_, trouble) => Err(HealError::Unavailable(trouble.unwrap_or_else(|| "the write did not happen".into()))),
        }
    }
}
