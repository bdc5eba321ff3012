//! The sled database, with what sled leaves to its caller: syncing, noticing lost rows, and going on after a failed
//! write.
//!
//! sled keeps a large node in a file of its own, a blob, and never syncs it. It opens a database whose blobs are lost
//! as if their rows had never been written. After one failed write, its handle fails for good.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_base::locked;
use sitemend_base::test_hooks::fail_point;
use sled::IVec;

use super::id_blocks::{SlotSet, block_of, id_at, slot_of};
use super::pack_rows::PackHeader;
use super::rows::{self, RowBatch, Table};
use super::state_folder::{DATABASE, StateFolder};
use crate::Bug;

/// The file of [`SyncedContents`] lies inside the database's folder, and so is moved aside with it.
const CONTENTS_FILE: &str = "db/contents.json";
/// The free space that is asked for before the database is reopened, in bytes.
const MIN_FREE_BYTES: u64 = 2 << 20;
const MAX_FREE_BYTES: u64 = 256 << 20;
/// How often a mere read may try to reopen the database.
const REOPEN_EVERY: Duration = Duration::from_secs(1);

/// Keys with their values, in the order of the keys.
pub(crate) type Rows<'d> = Box<dyn DoubleEndedIterator<Item = Result<(IVec, IVec)>> + Send + 'd>;

pub(crate) struct Database {
    folder: Arc<StateFolder>,
    /// The open database. It is `None` while a failed handle is not even fit for reading.
    handle: Mutex<Option<Arc<sled::Db>>>,
    writer: Mutex<WriterState>,
    /// Whether `writer` holds a failure. Readers look here, so that they never wait for a write.
    has_failed: AtomicBool,
    reopenings: AtomicU64,
}

struct WriterState {
    contents: SyncedContents,
    failure: Option<WriteFailure>,
}

/// What the database held when it last gained a blob or several bugs. It may hold more since, and never less.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct SyncedContents {
    commits: u64,
    bugs: u64,
    /// sled names a blob by its position in the log, so those with higher names are not synced yet.
    last_blob: u64,
}

struct WriteFailure {
    room_needed: u64,
    last_tried: Instant,
}

impl Database {
    pub(crate) fn open(folder: Arc<StateFolder>) -> Result<Self> {
        let (db, contents) = open_checked(&folder)?;
        Ok(Self {
            folder,
            handle: Mutex::new(Some(Arc::new(db))),
            writer: Mutex::new(WriterState { contents, failure: None }),
            has_failed: AtomicBool::new(false),
            reopenings: AtomicU64::new(0),
        })
    }

    /// Counts the reopenings after failed writes. Rows that were read before one may never have reached the disk.
    pub(crate) fn reopenings(&self) -> u64 {
        self.reopenings.load(Ordering::Acquire)
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<IVec>> {
        let db = self.for_reading()?;
        db.get(key).map_err(|error| read_error(&self.folder, &db, error))
    }

    /// Lists the keys and values that start with `prefix`, in the order of their keys.
    pub(crate) fn scan(&self, prefix: Vec<u8>) -> Rows<'_> {
        self.read_rows(|db| db.scan_prefix(prefix))
    }

    pub(crate) fn range(&self, keys: Range<Vec<u8>>) -> Rows<'_> {
        self.read_rows(|db| db.range(keys))
    }

    fn read_rows(&self, choose: impl FnOnce(&sled::Db) -> sled::Iter) -> Rows<'_> {
        match self.for_reading() {
            Ok(db) => Box::new(choose(&db).map(move |row| row.map_err(|error| read_error(&self.folder, &db, error)))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    /// Returns a number that is higher than any given before.
    pub(crate) fn generate_id(&self) -> Result<u64> {
        self.write(0, |db, _| Ok(db.generate_id()?))
    }

    /// Stores the batch, and returns once it is on the disk itself.
    pub(crate) fn commit(&self, batch: RowBatch) -> Result<()> {
        let RowBatch { mut rows, mut bugs, bytes } = batch;
        bugs.sort_unstable();
        bugs.dedup();
        self.write(bytes, |db, contents| {
            let new_bugs = count_new_bugs(db, &bugs)?;
            contents.bugs += new_bugs;
            contents.commits += 1;
            rows.insert(Table::Commits.key(&[]), &contents.commits.to_be_bytes());
            db.apply_batch(rows)?;
            fail_point!("before-ledger-flush");
            // The blobs go first, as the log points to them.
            let database = self.folder.join(DATABASE);
            let last_blob = sync_blobs(&database.join("blobs"), contents.last_blob)?;
            // A flush hands the log to the kernel, which is no promise that it has reached the disk.
            db.flush()?;
            File::open(database.join("db"))?.sync_data()?;
            // A pack is one small row, whose loss nothing else would show.
            if last_blob > contents.last_blob || new_bugs > 1 {
                contents.last_blob = last_blob;
                self.folder.write(CONTENTS_FILE, contents)?;
            }
            Ok(())
        })
    }

    fn write<T>(&self, bytes: usize, work: impl FnOnce(&sled::Db, &mut SyncedContents) -> Result<T>) -> Result<T> {
        let mut writer = locked(&self.writer);
        self.reopen_after_failure(&mut writer)?;
        let db = self.current_handle()?;
        let written = work(&db, &mut writer.contents);
        if written.is_err() {
            // sled writes a row several times over as its nodes split.
            let room_needed = (bytes as u64 * 8).clamp(MIN_FREE_BYTES, MAX_FREE_BYTES);
            writer.failure = Some(WriteFailure { room_needed, last_tried: Instant::now() });
            self.has_failed.store(true, Ordering::Release);
            if db.context.global_error().is_ok() {
                // When a blob cannot be written, sled does not mark itself as failed, and its log waits for that blob
                // for ever. Reading could then hang, and so would closing the handle.
                std::mem::forget(locked(&self.handle).take());
            }
        }
        written.with_context(|| self.folder.cannot_write())
    }

    fn for_reading(&self) -> Result<Arc<sled::Db>> {
        if self.has_failed.load(Ordering::Acquire) {
            let mut writer = locked(&self.writer);
            let is_due = writer.failure.as_ref().is_some_and(|failure| failure.last_tried.elapsed() >= REOPEN_EVERY);
            if is_due || locked(&self.handle).is_none() {
                let reopened = self.reopen_after_failure(&mut writer);
                // While the disk is full, the old handle may still show what there is.
                if locked(&self.handle).is_none() {
                    reopened?;
                }
            }
        }
        self.current_handle()
    }

    fn current_handle(&self) -> Result<Arc<sled::Db>> {
        locked(&self.handle).clone().ok_or_else(|| anyhow!(self.folder.cannot_write()))
    }

    /// Does nothing unless a write has failed. The database is then as a restart would find it.
    fn reopen_after_failure(&self, writer: &mut WriterState) -> Result<()> {
        let Some(failure) = &mut writer.failure else { return Ok(()) };
        failure.last_tried = Instant::now();
        let database = self.folder.join(DATABASE);
        check_free_space(&database, failure.room_needed).with_context(|| self.folder.cannot_write())?;
        drop(locked(&self.handle).take());
        release_sled_lock(&database.join("db")).with_context(|| self.folder.cannot_write())?;
        let (db, contents) = open_checked(&self.folder)?;
        *locked(&self.handle) = Some(Arc::new(db));
        *writer = WriterState { contents, failure: None };
        self.reopenings.fetch_add(1, Ordering::Release);
        self.has_failed.store(false, Ordering::Release);
        Ok(())
    }
}

/// Counts those of the sorted ids that have neither a row nor a place in a pack.
fn count_new_bugs(db: &sled::Db, ids: &[u64]) -> Result<u64> {
    let mut new = 0;
    for ids in ids.chunk_by(|one, other| block_of(*one) == block_of(*other)) {
        let pack = db.get(Table::Packs.key(&[block_of(ids[0])]))?;
        let packed = pack.map_or(Ok(SlotSet::default()), |row| PackHeader::read(&row).map(|header| header.slots))?;
        for id in ids.iter().filter(|id| !packed.contains(slot_of(**id))) {
            new += u64::from(!db.contains_key(Table::Bugs.key(&[*id]))?);
        }
    }
    Ok(new)
}

fn read_error(folder: &StateFolder, db: &sled::Db, error: sled::Error) -> Error {
    match db.context.global_error() {
        Ok(()) => folder.damaged(error),
        Err(failure) => Error::from(failure).context(folder.cannot_write()),
    }
}

/// Opens the database, and refuses one that holds less than it did.
fn open_checked(folder: &StateFolder) -> Result<(sled::Db, SyncedContents)> {
    let expected: SyncedContents = folder.read(CONTENTS_FILE)?.unwrap_or_default();
    let db = open_sled(folder)?;
    let damaged = |error| folder.damaged(error);
    let commits = db.get(Table::Commits.key(&[])).map_err(damaged)?;
    let commits = commits.and_then(|bytes| (*bytes).try_into().ok()).map_or(0, u64::from_be_bytes);
    if commits < expected.commits {
        return Err(folder.damaged(format!("it has lost its last {} changes", expected.commits - commits)));
    }
    let mut bugs = Vec::new();
    for key in db.scan_prefix(Table::Bugs.key(&[])).keys() {
        bugs.push(rows::first_id(&key.map_err(damaged)?));
    }
    let mut count = bugs.len() as u64;
    for row in db.scan_prefix(Table::Packs.key(&[])) {
        let (key, row) = row.map_err(damaged)?;
        let slots = PackHeader::read(&row).map_err(|error| folder.damaged(error))?.slots;
        let ids = slots.iter().map(|slot| id_at(rows::first_id(&key), slot));
        count += ids.filter(|id| bugs.binary_search(id).is_err()).count() as u64;
    }
    if count < expected.bugs {
        return Err(folder.damaged(format!("it holds {count} bugs, and had {}", expected.bugs)));
    }
    check_titles(folder, &db, &bugs)?;
    Ok((db, SyncedContents { commits, bugs: count, last_blob: expected.last_blob }))
}

fn open_sled(folder: &StateFolder) -> Result<sled::Db> {
    let settings = sled::Config::new().path(folder.join(DATABASE)).cache_capacity(32 << 20).flush_every_ms(None);
    // We hold the ledger's lock. sled's own is let go by a background thread, a moment after the last close.
    for _ in 0..100 {
        match settings.open() {
            Ok(db) => return Ok(db),
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                std::thread::sleep(Duration::from_millis(50));
            }
            Err(sled::Error::Io(error)) if error.raw_os_error().is_some() && error.kind() != ErrorKind::NotFound => {
                return Err(error).context(folder.cannot_write());
            }
            Err(error) => return Err(folder.damaged(error)),
        }
    }
    let cause = format!("{} is locked by another program", folder.join(DATABASE).display());
    bail!(UserError::new(cause, "Close that, then run this again."))
}

/// sled may keep a part of a batch that a full disk cut short. A bug without its title would be filed a second time,
/// and a title without its bug would fail every sweep, so the titles are then made anew from the bugs.
fn check_titles(folder: &StateFolder, db: &sled::Db, bugs: &[u64]) -> Result<()> {
    let damaged = |error| folder.damaged(error);
    let (mut titled, mut titles, mut repairs) = (Vec::new(), 0, sled::Batch::default());
    for row in db.scan_prefix(Table::Titles.key(&[])) {
        let (title, id) = row.map_err(damaged)?;
        titles += 1;
        match serde_json::from_slice::<u64>(&id) {
            Ok(id) if bugs.binary_search(&id).is_ok() => titled.push(id),
            _ => repairs.remove(title),
        }
    }
    titled.sort_unstable();
    if titled == bugs && titles == bugs.len() {
        return Ok(());
    }
    for id in bugs.iter().filter(|id| titled.binary_search(id).is_err()) {
        let row = db.get(Table::Bugs.key(&[*id])).map_err(damaged)?.unwrap_or_default();
        // A row that cannot be decoded is reported by whoever reads it.
        let Ok(bug) = serde_json::from_slice::<Bug>(&row) else { continue };
        repairs.insert(rows::title_key(&bug.page, &bug.rule), id.to_string().into_bytes());
    }
    db.apply_batch(repairs).with_context(|| folder.cannot_write())
}

/// Syncs the blobs that are newer than `last_synced`. Returns the name of the newest.
fn sync_blobs(folder: &Path, last_synced: u64) -> io::Result<u64> {
    let mut newest = last_synced;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok());
        let Some(name) = name.filter(|name| *name > last_synced) else { continue };
        match File::open(entry.path()) {
            Ok(blob) => blob.sync_data()?,
            // sled has replaced it already.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        newest = newest.max(name);
    }
    if newest > last_synced {
        File::open(folder)?.sync_all()?;
    }
    Ok(newest)
}

/// Tries a write of this size. Only a write tells, as free space, quotas and limits on a file's size all count.
fn check_free_space(folder: &Path, bytes: u64) -> io::Result<()> {
    let mut probe = tempfile::tempfile_in(folder)?;
    io::copy(&mut io::repeat(0xa5).take(bytes), &mut probe)?;
    probe.sync_data()
}

/// A failed handle that cannot be closed, or that a reader still holds, keeps sled's lock on the log. It writes no
/// more, and the ledger's own lock keeps other processes out. sled does not say which descriptor it has, so all are
/// looked at.
fn release_sled_lock(log: &Path) -> io::Result<()> {
    let log = fs::metadata(log)?;
    let descriptors = ["/proc/self/fd", "/dev/fd"].map(PathBuf::from).into_iter().find(|folder| folder.is_dir());
    let Some(descriptors) = descriptors else { return Ok(()) };
    for entry in fs::read_dir(descriptors)?.flatten() {
        let Some(descriptor) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        // SAFETY: the file is never closed here. If its owner has closed it, the calls fail or find another file.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        if file.metadata().is_ok_and(|found| (found.dev(), found.ino()) == (log.dev(), log.ino())) {
            let _ = file.unlock();
        }
    }
    Ok(())
}
