//! The files of a project, with each folder listed once and each text read once.
//!
//! Names are compared exactly, so a link in the wrong letter case is dead on macOS too, as it will be on the server.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sitemend_base::locked;
use sitemend_page::charset;
use sitemend_page::front_matter::FrontMatter;

use crate::files::MAX_BYTES;

/// A walk gives up after this many files.
pub(crate) const MAX_FILES: usize = 1_000_000;
pub(crate) const MAX_DEPTH: usize = 64;

/// The names in a folder, each with whether it is a folder itself.
type FolderListing = BTreeMap<OsString, bool>;

/// Every path is absolute, and has no `.` or `..` in it.
#[derive(Default)]
pub struct FileTree {
    listings: Mutex<FxHashMap<OsString, Arc<FolderListing>>>,
    texts: Mutex<FxHashMap<OsString, Option<Arc<str>>>>,
}

impl FileTree {
    /// Takes `text` for the file's content, whether or not there is such a file. `None` hides the file.
    pub fn assume(&self, file: &Path, text: Option<Arc<str>>) {
        let exists = text.is_some();
        locked(&self.texts).insert(file.into(), text);
        self.set_listed(file, exists.then_some(false));
    }

    /// Takes the file at `now` to be at `then`, as it was before a move.
    pub fn assume_moved_back(&self, now: &Path, then: &Path) {
        self.assume(then, Some(self.text(now).unwrap_or_default()));
        self.assume(now, None);
    }

    fn set_listed(&self, path: &Path, is_folder: Option<bool>) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return };
        if self.listing(folder).get(name).copied() == is_folder {
            return;
        }
        let mut listings = locked(&self.listings);
        let listing = Arc::make_mut(listings.entry(folder.into()).or_default());
        match is_folder {
            Some(is_folder) => listing.insert(name.into(), is_folder),
            None => listing.remove(name),
        };
        let is_empty = listing.is_empty();
        drop(listings);
        self.set_listed(folder, (!is_empty).then_some(true));
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.is_listed_as_folder(path) == Some(false)
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.is_listed_as_folder(path) == Some(true)
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.is_listed_as_folder(path).is_some()
    }

    fn is_listed_as_folder(&self, path: &Path) -> Option<bool> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Some(true) };
        self.listing(folder).get(name).copied()
    }

    /// Lists what a folder holds, by name.
    pub fn children(&self, folder: &Path) -> Vec<PathBuf> {
        self.listing(folder).keys().map(|name| folder.join(name)).collect()
    }

    /// Lists the files below a folder, without hidden names and `node_modules`.
    pub fn files_below(&self, folder: &Path) -> Vec<PathBuf> {
        self.files_below_except(folder, &|path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules")
        })
    }

    /// Lists the files below a folder, without the files and folders that `is_left_out` names.
    pub fn files_below_except(&self, top: &Path, is_left_out: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
        let (mut files, mut pending) = (Vec::new(), vec![(top.to_path_buf(), 0)]);
        while let Some((folder, depth)) = pending.pop().filter(|_| files.len() < MAX_FILES) {
            for (name, is_folder) in self.listing(&folder).iter() {
                let path = folder.join(name);
                if is_left_out(&path) {
                    continue;
                }
                if !is_folder {
                    files.push(path);
                } else if depth < MAX_DEPTH && !is_loop(&path) {
                    pending.push((path, depth + 1));
                }
            }
        }
        files
    }

    /// Returns a file's text, unless it cannot be read or is too large for a source.
    pub fn text(&self, file: &Path) -> Option<Arc<str>> {
        if let Some(known) = locked(&self.texts).get(file.as_os_str()) {
            return known.clone();
        }
        let text = self.is_file(file).then(|| read_text(file)).flatten();
        locked(&self.texts).insert(file.into(), text.clone());
        text
    }

    /// Returns a file's front matter, which is empty if it does not parse.
    pub fn front_matter(&self, file: &Path) -> FrontMatter {
        self.text(file).and_then(|text| FrontMatter::of(&text).ok()).unwrap_or_default()
    }

    fn listing(&self, folder: &Path) -> Arc<FolderListing> {
        if let Some(known) = locked(&self.listings).get(folder.as_os_str()) {
            return Arc::clone(known);
        }
        let entry = |item: std::fs::DirEntry| {
            let mut kind = item.file_type().ok()?;
            if kind.is_symlink() {
                kind = item.path().metadata().ok()?.file_type();
            }
            (kind.is_dir() || kind.is_file()).then(|| (item.file_name(), kind.is_dir()))
        };
        let is_misspelt = || folder.parent().is_some_and(|parent| is_listable(parent) && !self.is_folder(folder));
        let items = std::fs::read_dir(folder).ok().filter(|_| !is_misspelt());
        let listing = Arc::new(items.into_iter().flatten().flatten().filter_map(entry).collect());
        Arc::clone(locked(&self.listings).entry(folder.into()).or_insert(listing))
    }
}

/// A folder above a project, such as `/home`, may let a user pass through it and not list it.
fn is_listable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::READ_OK).is_ok()
}

/// Whether the folder is a link to one that the walk has come through.
fn is_loop(folder: &Path) -> bool {
    let leads_back = |real: PathBuf| {
        folder.ancestors().skip(1).any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&real)))
    };
    folder.is_symlink() && folder.canonicalize().is_ok_and(leads_back)
}

fn read_text(file: &Path) -> Option<Arc<str>> {
    let file = File::open(file).ok()?;
    let size = file.metadata().ok().map(|about| about.len()).filter(|size| *size <= MAX_BYTES)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(charset::decode_plain(&bytes).text.into())
}
