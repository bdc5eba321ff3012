//! What earlier sweeps learnt of each address. It only saves work: the folder can be deleted at no loss.
//!
//! A sweep writes all that it learns or confirms to `current`, which replaces `previous` when the sweep ends. So what
//! the site no longer has drops out, and a `current` that is there at the start is a sweep to resume.

mod log;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::count;
use sitemend_browser::Likeness;
use sitemend_config::Config;
use sitemend_crawl::Validators;
use zstd::bulk::{Compressor, Decompressor};

use self::log::Log;
use crate::digest::Digest;

const PREVIOUS: &str = "previous";
const CURRENT: &str = "current";
const MAX_DIGEST_BYTES: u64 = 1 << 30;

pub struct Cache {
    folder: PathBuf,
    previous: Log,
    current: Log,
    /// The [`sitemend_base::fingerprint::fingerprint`]s of the targets that bugs name. They are always asked.
    pub suspects: FxHashSet<u64>,
    pub resumed: AtomicUsize,
    fault: OnceLock<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Note {
    pub address: String,
    pub kind: Kind,
    /// A hash of the settings that it was made under.
    pub basis: u64,
    /// When it was last read in full.
    pub read: Timestamp,
    /// When its host last spoke for it.
    pub confirmed: Timestamp,
    /// None if the next sweep has to read it in full.
    pub validators: Option<Validators>,
    /// Of a page that was streamed on the sampler's word.
    pub likeness: Option<Likeness>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum Kind {
    Page,
    Stylesheet,
    /// Another of the site's files, alive.
    File,
    /// An address on another host, alive.
    Elsewhere,
}

pub struct Entry {
    pub note: Note,
    /// Whether a sweep that did not end left it.
    pub is_unfinished: bool,
    /// A page's or stylesheet's digest, compressed.
    pub packed: Vec<u8>,
}

// Setting one up costs more than a small page's digest does.
thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(1).expect("the level is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

impl Entry {
    pub fn pack(digest: &Digest) -> Option<Vec<u8>> {
        let bytes = postcard::to_stdvec(digest).ok()?;
        COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&bytes).ok())
    }

    pub fn digest(&self) -> Option<Digest> {
        let bytes = DECOMPRESSOR.with_borrow_mut(|decompressor| {
            let size = zstd::zstd_safe::get_frame_content_size(&self.packed).ok()??;
            decompressor.decompress(&self.packed, size.min(MAX_DIGEST_BYTES) as usize).ok()
        });
        postcard::from_bytes(&bytes?).ok()
    }
}

impl Cache {
    /// The caller holds the ledger's lock.
    pub fn open(config: &Config, suspects: FxHashSet<u64>) -> io::Result<Self> {
        let folder = config.state_folder().join("cache");
        std::fs::create_dir_all(&folder)?;
        let mut current = Log::open(&folder.join(CURRENT))?;
        if current.is_bloated() {
            std::fs::rename(folder.join(CURRENT), folder.join(PREVIOUS))?;
            current = Log::open(&folder.join(CURRENT))?;
        }
        let previous = Log::open(&folder.join(PREVIOUS))?;
        Ok(Self { folder, previous, current, suspects, resumed: AtomicUsize::new(0), fault: OnceLock::new() })
    }

    pub fn get(&self, address: &str) -> Option<Entry> {
        let key = fingerprint_of(address);
        let unfinished = self.current.get(key);
        let is_unfinished = unfinished.is_some();
        let bytes = unfinished.or_else(|| self.previous.get(key))?;
        let (note, packed): (Note, _) = postcard::take_from_bytes(&bytes).ok()?;
        (note.address == address).then(|| Entry { note, is_unfinished, packed: packed.into() })
    }

    /// After one failure nothing more is stored, and the sweep goes on.
    pub fn put(&self, note: &Note, packed: &[u8]) {
        let Some(mut bytes) = postcard::to_stdvec(note).ok().filter(|_| self.fault.get().is_none()) else { return };
        bytes.extend_from_slice(packed);
        if let Err(error) = self.current.append(fingerprint_of(&note.address), &bytes) {
            self.fault.get_or_init(|| error.to_string());
        }
    }

    /// Leaves nothing to resume.
    pub fn finish(&self) {
        if let Err(error) = std::fs::rename(self.folder.join(CURRENT), self.folder.join(PREVIOUS))
            && error.kind() != io::ErrorKind::NotFound
        {
            self.fault.get_or_init(|| error.to_string());
        }
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        let resumed = Some(self.resumed.load(Ordering::Relaxed)).filter(|pages| *pages > 0).map(|pages| {
            format!(
                "Resumed a sweep that had stopped. The site says that {} of those that it read had not changed.",
                count(pages, "page")
            )
        });
        let fault = self.fault.get().map(|error| {
            format!("Could not write the cache in {}, so the next sweep reads more: {error}.", self.folder.display())
        });
        resumed.into_iter().chain(fault)
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Cache").field(&self.folder).finish()
    }
}
