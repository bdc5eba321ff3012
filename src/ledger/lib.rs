//! What sitemend remembers of one site: bugs, notes, runs, pulls and writes.
//!
//! Rows live in one sled tree, so that a batch of them is atomic. What must outlast that database, or be read
//! without its lock, is a file beside it: the undo records and the survey.

mod approval;
mod bug;
mod causes;
mod changes;
mod checks;
mod database;
pub mod edit_summary;
mod filter;
mod folder;
mod format_1;
mod guards;
pub mod privacy;
mod prune;
mod rows;
mod runs;
mod selectors;
pub mod side_file;
mod strikes;
mod survey;
pub mod transfer;
mod writes;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use sitemend_config::Config;
use sitemend_rules::Slug;
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

pub use self::approval::Approval;
pub use self::bug::{Bug, Fate, Kept, Note, NoteKind, Order, Proposal, Status, Tracked};
pub use self::causes::{Heading, OccurrenceSummary, at_fault};
use self::changes::Changes;
pub use self::changes::Revision;
use self::checks::Checks;
pub use self::checks::{AUTHORS_TIME, Accepted, MOST_WAITING, Pass};
use self::database::Database;
pub use self::filter::Filter;
use self::folder::Folder;
pub use self::guards::{GuardProposal, Remark};
use self::rows::{Batch, Table};
pub use self::runs::{Pull, Run, RunKind, RunResult, RunStatus};
pub use self::strikes::Strikes;
pub use self::survey::{Outage, Survey};
pub use self::writes::{Purpose, UndoRecord, Write, WriteState};

/// The format of every file and row in the state folder, and of an export. [`format_1`] reads the one before.
const FORMAT: u32 = 2;

pub struct Ledger {
    pub checks: Checks,
    db: Database,
    folder: Arc<Folder>,
    last_bug: AtomicU64,
    turn: Mutex<()>,
    /// Cloned by whoever waits for the turn.
    queue: Arc<()>,
    changes: Changes,
    /// The survey's outage, once the survey has been read or saved.
    outage: std::sync::Mutex<Option<Option<Outage>>>,
}

impl Ledger {
    /// Opens the config's ledger, or starts one. It stays locked until it is dropped.
    pub fn open(config: &Config) -> Result<Self> {
        let folder = Arc::new(Folder::open(config)?);
        let db = Database::open(folder.clone())?;
        let checks = Checks::open(folder.join(checks::FILE))?;
        let (last_bug, turn, queue, changes, outage) = Default::default();
        let ledger = Self { checks, db, folder, last_bug, turn, queue, changes, outage };
        ledger.folder.check_last_run(ledger.last_id(Table::Runs)?)?;
        ledger.adopt_undo_records()?;
        Ok(ledger)
    }

    /// Whoever reads bugs in order to save them holds this, so that tasks of one process take turns.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        let _waiting = self.queue.clone();
        self.turn.lock().await
    }

    /// Whether a task is waiting for its turn.
    pub fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.queue) > 1
    }

    /// How often the database has been reopened after a failed write. A picture of the bugs from before is void.
    pub fn reopenings(&self) -> u64 {
        self.db.reopenings()
    }

    pub fn is_for(&self, site: &Url) -> bool {
        folder::same_site(&self.folder.site, site)
    }

    /// Whether the config's state folder is its site's. None if it is nobody's yet. Needs no lock.
    pub fn belongs_to(config: &Config) -> Result<Option<bool>> {
        Ok(folder::owner(&config.state_folder())?.map(|owner| folder::same_site(&owner, config.url())))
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

    fn batch(&self) -> Batch<'_> {
        Batch::new(&self.db)
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let changes = batch.into_changes();
        let bugs = changes.bugs.clone();
        self.db.commit(changes)?;
        self.changes.record(bugs);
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
