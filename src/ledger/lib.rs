//! What sitemend remembers of one site: its bugs with their notes, its runs, and every write with its undo record.
//!
//! Start at [`Ledger`] and [`Bug`]. Each top-level module holds one kind of record, with the methods of `Ledger` that
//! read and store it. `storage` is the only code that uses sled, `packs` stores what many bugs have in common once, and
//! `migrate_format_1` upgrades what version 0.1.0 wrote.
//!
//! Rows live in one sled tree, so that a batch of them is atomic. What must outlast that database, or be read
//! without its lock, is a file beside it: the undo records, the site's inventory and its pages' identities.

mod bug;
mod check_queue;
pub mod edit_summary;
pub mod export;
mod guard_proposals;
mod identities;
mod known_moves;
mod migrate_format_1;
mod notes;
mod open_counts;
mod other_hosts;
mod packs;
mod prune;
mod removed_links;
mod revisions;
mod runs;
mod selector_memory;
mod sent_redirects;
mod site_alerts;
mod site_inventory;
mod storage;
mod strikes;
mod sweep_record;
mod undo_records;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use sitemend_base::locked;
use sitemend_config::Config;
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

pub use self::bug::causes::{BugHeader, DecisionNeed, OccurrenceSummary, cause_target};
pub use self::bug::filter::BugFilter;
pub use self::bug::link_task::{LinkRemoval, LinkTask};
pub use self::bug::listed::{CommonPartMemo, ListedBug};
pub use self::bug::occurrence::{KnownObstacle, ManualOverride, OccurrenceState, TrackedOccurrence};
pub use self::bug::proposed_write::{Approval, KeptRepair, ProposedPlaceWrite, ProposedWrite};
pub use self::bug::{Bug, BugStatus, Note, NoteKind};
use self::check_queue::CheckQueue;
pub use self::check_queue::{AUTHOR_GRACE_PERIOD, AcceptedPages, CheckPass, MAX_QUEUED_PAGES};
pub use self::guard_proposals::{GuardProposal, ProposalNote};
pub use self::identities::StoredIdentities;
pub use self::known_moves::KnownMove;
use self::migrate_format_1::Upgrade;
pub use self::open_counts::OpenCount;
pub use self::other_hosts::{ArchiveLookup, OtherHostMemory, UnverifiedStreak};
pub use self::packs::BugWriter;
use self::packs::PackCache;
pub use self::removed_links::{RemovedLink, RemovedLinks};
pub use self::revisions::Revision;
use self::revisions::RevisionLog;
pub use self::runs::{PulledBug, RunKind, RunRecord, RunResult, RunStatus};
pub use self::sent_redirects::SentRedirect;
pub use self::site_alerts::{AlertState, SiteAlert, SiteAlertKind};
pub use self::site_inventory::{Outage, SiteInventory};
use self::storage::database::Database;
use self::storage::id_blocks::{block_of, id_at};
use self::storage::rows::{self, RowBatch, Table};
use self::storage::state_folder::{self, StateFolder};
pub use self::storage::{json_file, permissions};
pub use self::strikes::Strikes;
pub use self::sweep_record::SweepRecord;
pub use self::undo_records::{UndoRecord, WritePurpose, WriteRecord, WriteState};

/// The format of every file and row in the state folder, and of an export. [`migrate_format_1`] reads the one before.
const FORMAT: u32 = 2;

/// One site's open state folder. Only one process at a time can have it.
pub struct Ledger {
    pub checks: CheckQueue,
    db: Database,
    folder: Arc<StateFolder>,
    last_bug: AtomicU64,
    turn: Mutex<()>,
    /// Each task that waits for the turn holds a clone of this.
    waiting_tasks: Arc<()>,
    packs: std::sync::Mutex<PackCache>,
    revisions: std::sync::Mutex<RevisionLog>,
    /// The inventory's outage, once the inventory has been read or saved.
    outage: std::sync::Mutex<Option<Option<Outage>>>,
}

impl Ledger {
    /// Opens the config's ledger, or starts one. It stays locked until it is dropped.
    pub fn open(config: &Config) -> Result<Self> {
        let folder = Arc::new(StateFolder::open(config)?);
        let db = Database::open(folder.clone())?;
        let checks = CheckQueue::open(folder.join(check_queue::FILE))?;
        let (last_bug, turn, waiting_tasks, packs, revisions, outage) = Default::default();
        let ledger = Self { checks, db, folder, last_bug, turn, waiting_tasks, packs, revisions, outage };
        ledger.folder.check_last_run(ledger.last_id(Table::Runs)?)?;
        ledger.adopt_undo_records()?;
        Ok(ledger)
    }

    /// Waits for the turn. A task that reads bugs in order to save them must hold it, so that no other comes between.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        let _waiting = self.waiting_tasks.clone();
        self.turn.lock().await
    }

    /// Whether a task is waiting for its turn.
    pub fn has_waiting_task(&self) -> bool {
        Arc::strong_count(&self.waiting_tasks) > 1
    }

    /// Counts how often the database was reopened after a failed write. Bugs that were read before are out of date.
    pub fn reopenings(&self) -> u64 {
        self.db.reopenings()
    }

    pub fn is_for(&self, site: &Url) -> bool {
        state_folder::same_site(&self.folder.site, site)
    }

    /// Whether the config's state folder is its site's. Returns `None` if it is nobody's yet. Needs no lock.
    pub fn belongs_to(config: &Config) -> Result<Option<bool>> {
        Ok(state_folder::owner(&config.state_folder())?.map(|owner| state_folder::same_site(&owner, config.url())))
    }

    /// Lists the bugs that `wanted` accepts: oldest first, ties by id.
    pub fn bugs(&self, wanted: impl Fn(&Bug) -> bool) -> Result<Vec<Bug>> {
        let rows = self.every_bug();
        let mut bugs = rows.filter(|bug| bug.as_ref().map_or(true, &wanted)).collect::<Result<Vec<_>>>()?;
        bugs.sort_by_key(|bug| (bug.filed, bug.id));
        Ok(bugs)
    }

    pub fn next_bug_id(&self) -> u64 {
        self.last_bug.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Stores the bugs with their new notes.
    pub fn save<'a>(&self, bugs: impl IntoIterator<Item = &'a mut Bug>) -> Result<()> {
        const BUGS_PER_BATCH: usize = 2000;
        let mut bugs = bugs.into_iter().peekable();
        while bugs.peek().is_some() {
            self.update(|batch| bugs.by_ref().take(BUGS_PER_BATCH).try_for_each(|bug| self.put_bug(batch, bug)))?;
        }
        Ok(())
    }

    /// Stores the rows that `fill` gives, all or none.
    fn update(&self, fill: impl FnOnce(&mut RowBatch) -> Result<()>) -> Result<()> {
        let mut batch = RowBatch::default();
        fill(&mut batch)?;
        self.commit_and(batch, || ())
    }

    /// Stores the batch. `then` runs even if that fails, and before anyone can learn that bugs have changed.
    fn commit_and(&self, batch: RowBatch, then: impl FnOnce()) -> Result<()> {
        let bugs = batch.bugs.clone();
        self.folder.mark_format()?;
        let committed = self.db.commit(batch);
        then();
        committed?;
        locked(&self.revisions).record(bugs);
        Ok(())
    }

    fn remove_rows(&self, keys: &[Vec<u8>]) -> Result<()> {
        self.update(|batch| {
            keys.iter().for_each(|key| batch.rows.remove(key.as_slice()));
            Ok(())
        })
    }

    fn put_bug(&self, batch: &mut RowBatch, bug: &mut Bug) -> Result<()> {
        bug.take_notes().iter().try_for_each(|note| self.put_note(batch, note))?;
        batch.bugs.push(bug.id);
        batch.put(rows::title_key(&bug.page, &bug.rule), &bug.id)?;
        batch.put(Table::Bugs.key(&[bug.id]), bug)
    }

    fn get<T: Upgrade>(&self, key: &[u8]) -> Result<Option<T>> {
        self.db.get(key)?.map(|value| self.decode(&value)).transpose()
    }

    fn scan<T: Upgrade>(&self, prefix: Vec<u8>) -> impl DoubleEndedIterator<Item = Result<T>> {
        self.db.scan(prefix).map(|row| self.decode(&row?.1))
    }

    /// Lists what `read` gives for each block that has a row in either table. `own` is keyed by bug, `shared` by block.
    fn read_by_block<T>(
        &self,
        own: Table,
        shared: Table,
        read: impl Fn(u64) -> Result<Vec<T>>,
    ) -> impl Iterator<Item = Result<T>> {
        let first_id = |table: Table, from| -> Result<Option<u64>> {
            Ok(self.db.range(table.keys_from(from)).next().transpose()?.map(|(key, _)| rows::first_id(&key)))
        };
        let read_next = move |from: u64| -> Result<Option<(u64, Vec<T>)>> {
            let block = first_id(own, id_at(from, 0))?.map(block_of).into_iter().chain(first_id(shared, from)?).min();
            block.map(|block| Ok((block, read(block)?))).transpose()
        };
        let (mut from, mut found) = (Some(0), Vec::new().into_iter());
        std::iter::from_fn(move || {
            while found.len() == 0 {
                match read_next(from.take()?).transpose()? {
                    Ok((block, items)) => (from, found) = (Some(block + 1), items.into_iter()),
                    Err(error) => return Some(Err(error)),
                }
            }
            found.next().map(Ok)
        })
    }

    fn decode<T: Upgrade>(&self, value: &[u8]) -> Result<T> {
        serde_json::from_slice(value).map(T::upgraded).map_err(|error| self.folder.damaged(error))
    }

    fn read_file<T: Upgrade>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.folder.read(name)?.map(T::upgraded))
    }

    fn last_id(&self, table: Table) -> Result<u64> {
        let last = self.db.scan(table.key(&[])).next_back().transpose()?;
        Ok(last.map_or(0, |(key, _)| rows::first_id(&key)))
    }
}
