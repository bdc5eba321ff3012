//! What earlier sweeps learnt of each address. It only saves work: the folder can be deleted at no loss.
//!
//! A sweep writes all that it learns or confirms to `current`, which replaces `previous` when the sweep ends. So what
//! the site no longer has drops out, and a `current` that is there at the start is a sweep to resume.

mod append_log;

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::settings::usage::UsageMark;
use sitemend_base::wording::count;
use sitemend_browser::ScriptProfile;
use sitemend_config::Config;
use sitemend_crawl::CacheValidators;
use zstd::bulk::{Compressor, Decompressor};

use self::append_log::AppendLog;
use crate::page_result::PageResult;

const PREVIOUS: &str = "previous";
const CURRENT: &str = "current";
const MAX_RESULT_BYTES: u64 = 1 << 30;

pub struct PageCache {
    folder: PathBuf,
    previous: AppendLog,
    current: AppendLog,
    /// The fingerprints of the targets that bugs name. Those are always requested.
    pub bug_targets: FxHashSet<u64>,
    pub resumed: AtomicUsize,
    /// Whether a page's findings were taken from here, so that the rules did not run on it.
    pub was_reused: UsageMark,
    write_error: OnceLock<String>,
}

#[derive(Deserialize, Serialize)]
pub struct CacheHeader {
    pub address: String,
    pub kind: CachedKind,
    /// A hash of the settings that the entry was made under.
    pub settings_hash: u64,
    /// When the address was last read in full.
    pub read: Timestamp,
    /// When its host last confirmed it.
    pub confirmed: Timestamp,
    /// Without validators, the next sweep has to read the address in full.
    pub validators: Option<CacheValidators>,
    /// What the render sampler knew the page by, if it chose not to render it.
    pub script_profile: Option<ScriptProfile>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum CachedKind {
    Page,
    Stylesheet,
    /// Another of the site's files, which is alive.
    File,
    /// An address on another host, which is alive.
    External,
    /// An address on another host, which leads to a living page by permanent redirects.
    MovedExternal,
}

pub struct CacheEntry {
    pub header: CacheHeader,
    /// Whether a sweep that did not end left the entry.
    pub is_unfinished: bool,
    /// A page's or stylesheet's result, compressed.
    pub packed: Vec<u8>,
}

// Setting up a compressor costs more than a small page's result does.
thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(1).expect("the level is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

impl CacheEntry {
    pub fn pack(result: &PageResult) -> Option<Vec<u8>> {
        let bytes = postcard::to_stdvec(result).ok()?;
        COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&bytes).ok())
    }

    pub fn page_result(&self) -> Option<PageResult> {
        let bytes = DECOMPRESSOR.with_borrow_mut(|decompressor| {
            let size = zstd::zstd_safe::get_frame_content_size(&self.packed).ok()??;
            decompressor.decompress(&self.packed, size.min(MAX_RESULT_BYTES) as usize).ok()
        });
        postcard::from_bytes(&bytes?).ok()
    }
}

impl PageCache {
    /// Opens the site's cache. The caller must hold the ledger's lock.
    pub fn open(config: &Config, bug_targets: FxHashSet<u64>) -> io::Result<Self> {
        let folder = config.state_folder().join("cache");
        std::fs::create_dir_all(&folder)?;
        let mut current = AppendLog::open(&folder.join(CURRENT))?;
        if current.is_bloated() {
            std::fs::rename(folder.join(CURRENT), folder.join(PREVIOUS))?;
            current = AppendLog::open(&folder.join(CURRENT))?;
        }
        let previous = AppendLog::open(&folder.join(PREVIOUS))?;
        Ok(Self {
            folder,
            previous,
            current,
            bug_targets,
            resumed: AtomicUsize::new(0),
            was_reused: UsageMark::default(),
            write_error: OnceLock::new(),
        })
    }

    pub fn get(&self, address: &str) -> Option<CacheEntry> {
        let key = fingerprint_of(address);
        let unfinished = self.current.get(key);
        let is_unfinished = unfinished.is_some();
        let bytes = unfinished.or_else(|| self.previous.get(key))?;
        let (header, packed): (CacheHeader, _) = postcard::take_from_bytes(&bytes).ok()?;
        (header.address == address).then(|| CacheEntry { header, is_unfinished, packed: packed.into() })
    }

    /// Stores an entry. After one failure nothing more is stored, and the sweep goes on.
    pub fn put(&self, header: &CacheHeader, packed: &[u8]) {
        let Some(mut bytes) = postcard::to_stdvec(header).ok().filter(|_| self.write_error.get().is_none()) else {
            return;
        };
        bytes.extend_from_slice(packed);
        if let Err(error) = self.current.append(fingerprint_of(&header.address), &bytes) {
            self.write_error.get_or_init(|| error.to_string());
        }
    }

    /// Ends the sweep, and leaves nothing to resume.
    pub fn finish(&self) {
        if let Err(error) = std::fs::rename(self.folder.join(CURRENT), self.folder.join(PREVIOUS))
            && error.kind() != io::ErrorKind::NotFound
        {
            self.write_error.get_or_init(|| error.to_string());
        }
    }

    pub(crate) fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        let resumed = Some(self.resumed.load(Ordering::Relaxed)).filter(|pages| *pages > 0).map(|pages| {
            let pages = count(pages, "page");
            format!(
                "Resumed a sweep that had stopped. The site says that {pages} of those that it read had not changed."
            )
        });
        let fault = self.write_error.get().map(|error| {
            format!("Could not write the cache in {}, so the next sweep reads more: {error}.", self.folder.display())
        });
        resumed.into_iter().chain(fault)
    }
}
