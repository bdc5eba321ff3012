//! What sitemend remembers of one site: bugs, notes, runs, pulls and writes.
//!
//! Rows live in one sled tree, so that a batch of them is atomic. What must outlast that database, or be read
//! without its lock, is a file beside it: the undo records and the survey.

mod approval;
mod bug;
mod causes;
mod check_queue;
mod database;
pub mod edit_summary;
pub mod export;
mod filter;
mod format_1;
mod guard_proposals;
pub mod permissions;
mod prune;
mod revisions;
mod rows;
mod runs;
mod selector_memory;
pub mod side_file;
mod site_inventory;
mod state_folder;
mod strikes;
mod undo_records;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use sitemend_config::Config;
use sitemend_rules::Slug;
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

pub use self::approval::Approval;
pub use self::bug::{
    Bug, BugStatus, KeptRepair, ManualOverride, Note, NoteKind, OccurrenceState, ProposedWrite, TrackedOccurrence,
};
pub use self::causes::{BugHeader, OccurrenceSummary, cause_target};
use self::check_queue::CheckQueue;
pub use self::check_queue::{AUTHOR_GRACE_PERIOD, AcceptedPages, CheckPass, MAX_QUEUED_PAGES};
use self::database::Database;
pub use self::filter::BugFilter;
pub use self::guard_proposals::{GuardProposal, ProposalNote};
pub use self::revisions::Revision;
use self::revisions::RevisionLog;
use self::rows::{RowBatch, Table};
pub use self::runs::{PulledBug, RunKind, RunRecord, RunResult, RunStatus};
pub use self::site_inventory::{Outage, SiteInventory};
use self::state_folder::StateFolder;
pub use self::strikes::Strikes;
pub use self::undo_records::{UndoRecord, WritePurpose, WriteRecord, WriteState};

/// The format of every file and row in the state folder, and of an export. [`format_1`] reads the one before.
const FORMAT: u32 = 2;

pub struct Ledger {
    pub checks: CheckQueue,
    db: Database,
    folder: Arc<StateFolder>,
    last_bug: AtomicU64,
    turn: Mutex<()>,
    /// Cloned by whoever waits for the turn.
    waiting_tasks: Arc<()>,
    revisions: RevisionLog,
    /// The survey's outage, once the survey has been read or saved.
    outage: std::sync::Mutex<Option<Option<Outage>>>,
}

impl Ledger {
    /// Opens the config's ledger, or starts one. It stays locked until it is dropped.
    pub fn open(config: &Config) -> Result<Self> {
        let folder = Arc::new(StateFolder::open(config)?);
        let db = Database::open(folder.clone())?;
        let checks = CheckQueue::open(folder.join(check_queue::FILE))?;
        let (last_bug, turn, waiting_tasks, revisions, outage) = Default::default();
        let ledger = Self { checks, db, folder, last_bug, turn, waiting_tasks, revisions, outage };
        ledger.folder.check_last_run(ledger.last_id(Table::Runs)?)?;
        ledger.adopt_undo_records()?;
        Ok(ledger)
    }

    /// Whoever reads bugs in order to save them holds this, so that tasks of one process take turns.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        let _waiting = self.waiting_tasks.clone();
        self.turn.lock().await
    }

    /// Whether a task is waiting for its turn.
    pub fn has_waiting_task(&self) -> bool {
        Arc::strong_count(&self.waiting_tasks) > 1
    }

    /// How often the database has been reopened after a failed write. A picture of the bugs from before is void.
    pub fn reopenings(&self) -> u64 {
        self.db.reopenings()
    }

    pub fn is_for(&self, site: &Url) -> bool {
        state_folder::same_site(&self.folder.site, site)
    }

    /// Whether the config's state folder is its site's. None if it is nobody's yet. Needs no lock.
    pub fn belongs_to(config: &Config) -> Result<Option<bool>> {
        Ok(state_folder::owner(&config.state_folder())?.map(|owner| state_folder::same_site(&owner, config.url())))
    }

    /// By id, without holding them all.
    pub fn every_bug(&self) -> impl Iterator<Item = Result<Bug>> {
        self.scan(Table::Bugs.key(&[]))
    }

    pub fn bug(&self, id: u64) -> Result<Bug> {
        self.get(&Table::Bugs.key(&[id]))?
            .ok_or_else(|| anyhow!("there is no bug {id}\nList them with `sitemend bugs --all`."))
    }

    pub fn bug_for(&self, page: &str, rule: &Slug) -> Result<Option<Bug>> {
        self.get(&rows::title_key(page, rule))?.map(|id| self.bug(id)).transpose()
    }

    /// The bugs that `wanted` accepts: oldest first, ties by id.
    pub fn bugs(&self, wanted: impl Fn(&Bug) -> bool) -> Result<Vec<Bug>> {
        let rows = self.every_bug();
        let mut bugs = rows.filter(|bug| bug.as_ref().map_or(true, &wanted)).collect::<Result<Vec<_>>>()?;
        bugs.sort_by_key(|bug| (bug.filed, bug.id));
        Ok(bugs)
    }

    pub fn notes(&self, bug: u64) -> Result<Vec<Note>> {
        self.scan(Table::Notes.key(&[bug])).collect()
    }

    pub fn next_bug_id(&self) -> u64 {
        self.last_bug.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Stores the bugs with their new notes.
    pub fn save<'a>(&self, bugs: impl IntoIterator<Item = &'a mut Bug>) -> Result<()> {
        const BUGS_PER_BATCH: usize = 2000;
        let mut bugs = bugs.into_iter().peekable();
        while bugs.peek().is_some() {
            let mut batch = self.batch();
            bugs.by_ref().take(BUGS_PER_BATCH).try_for_each(|bug| batch.bug(bug))?;
            self.commit(batch)?;
        }
        Ok(())
    }

    fn batch(&self) -> RowBatch<'_> {
        RowBatch::new(&self.db)
    }

    fn commit(&self, batch: RowBatch) -> Result<()> {
        let changes = batch.into_changes();
        let bugs = changes.bugs.clone();
        self.db.commit(changes)?;
        self.revisions.record(bugs);
        Ok(())
    }

    fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        self.db.get(key)?.map(|value| self.decode(&value)).transpose()
    }

    fn scan<T: DeserializeOwned>(&self, prefix: Vec<u8>) -> impl DoubleEndedIterator<Item = Result<T>> {
        self.db.scan(prefix).map(|row| self.decode(&row?.1))
    }

    fn decode<T: DeserializeOwned>(&self, value: &[u8]) -> Result<T> {
        serde_json::from_slice(value).map_err(|error| self.folder.damaged(error))
    }

    fn last_id(&self, table: Table) -> Result<u64> {
        let last = self.db.scan(table.key(&[])).next_back().transpose()?;
        Ok(last.map_or(0, |(key, _)| rows::first_id(&key)))
    }
}
