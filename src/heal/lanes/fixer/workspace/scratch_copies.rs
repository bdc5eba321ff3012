//! The throwaway copies of the source, and what differs between them.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_ledger::side_file;
use walkdir::WalkDir;

use super::editable_files::EditableFiles;
use crate::lanes::fixer::rejection::{FixerRejection, RoundFailureClass};

const PREFIX: &str = "sitemend-fixer-";
const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 4 << 30;
const MAX_CHANGED_FILES: usize = 50;
const MAX_CHANGED_BYTES: u64 = 16 << 20;

/// A folder for the copies, which goes when this is dropped.
pub struct ScratchFolder(PathBuf);

/// Names the folder, so that the next run clears what a killed one left.
#[derive(Deserialize, Serialize)]
struct ScratchMarker {
    folder: PathBuf,
}

impl ScratchFolder {
    /// Not in the state folder: that often lies in the site's own repository, which git would find from there.
    pub fn new(config: &Config) -> Result<Self> {
        let note = config.state_folder().join("fixer/scratch.json");
        if let Ok(Some(ScratchMarker { folder })) = side_file::read(&note)
            && folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
        {
            let _ = force_remove(&folder);
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir();
        let scratch = Self(folder.context("cannot make a temporary folder; check TMPDIR")?.keep().canonicalize()?);
        side_file::write(&note, &ScratchMarker { folder: scratch.0.clone() })?;
        Ok(scratch)
    }

    /// The source as it was read. No program of the user's ever sees this copy.
    pub fn original(&self) -> PathBuf {
        self.0.join("original")
    }

    pub fn empty_copy(&self) -> Result<ScratchCopy> {
        let place = self.working_copy("empty");
        fs::create_dir(&place.folder).and_then(|()| fs::create_dir(&place.home))?;
        Ok(place)
    }

    /// A copy for the fixer or for the checks. Each has its own home, so that the one cannot set up the other.
    pub fn working_copy(&self, name: &str) -> ScratchCopy {
        ScratchCopy { folder: self.0.join(name), home: self.0.join(format!("{name}-home")) }
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let _ = force_remove(&self.0);
    }
}

#[derive(Clone)]
pub struct ScratchCopy {
    pub folder: PathBuf,
    pub home: PathBuf,
}

impl ScratchCopy {
    /// Makes it the original again, with these changes.
    pub fn reset(&self, original: &Path, changes: &[ChangedFile]) -> Result<()> {
        force_remove(&self.folder)?;
        fs::create_dir_all(&self.home)?;
        copy_tree(original, &self.folder, |_| false)?;
        for changed in changes {
            let file = self.folder.join(&changed.path);
            fs::create_dir_all(file.parent().unwrap_or(&self.folder))?;
            fs::write(file, &changed.after)?;
        }
        Ok(())
    }
}

/// Also what a program has made read-only.
fn force_remove(folder: &Path) -> io::Result<()> {
    let mut folders = vec![folder.to_path_buf()];
    while let Some(next) = folders.pop().filter(|next| !next.is_symlink()) {
        let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
        let entries = fs::read_dir(next).into_iter().flatten().flatten();
        folders.extend(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
    }
    fs::remove_dir_all(folder).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A link is copied as a link, never followed.
pub fn copy_tree(from: &Path, to: &Path, is_left_out: impl Fn(&Path) -> bool) -> Result<()> {
    let mut bytes = 0;
    // With TMPDIR in the project, the copy would otherwise hold itself.
    let is_scratch = |entry: &walkdir::DirEntry| entry.depth() > 0 && to.starts_with(entry.path());
    let walk = WalkDir::new(from).into_iter().filter_entry(|entry| !is_left_out(entry.path()) && !is_scratch(entry));
    for (index, entry) in walk.enumerate() {
        let entry = entry?;
        bytes += entry.metadata()?.len();
        if index >= MAX_FILES || bytes > MAX_BYTES {
            bail!("{} holds more than {MAX_FILES} files or {} GB", from.display(), MAX_BYTES >> 30);
        }
        let target = if entry.depth() == 0 { to.into() } else { to.join(entry.path().strip_prefix(from)?) };
        let copied = match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(&target),
            kind if kind.is_symlink() => fs::read_link(entry.path()).and_then(|link| symlink(link, &target)),
            kind if kind.is_file() => fs::copy(entry.path(), &target).map(drop),
            _ => Ok(()),
        };
        copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

/// A file that the fixer changed or made.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

#[derive(PartialEq)]
pub enum ListedFile {
    File(u64),
    Link(PathBuf),
    Other,
}

/// All but folders and litter, by path.
pub fn list_files(top: &Path, scope: &EditableFiles) -> Result<BTreeMap<String, ListedFile>> {
    let name = |entry: &walkdir::DirEntry| entry.path().strip_prefix(top).unwrap_or(top).to_string_lossy().into_owned();
    let mut entries = BTreeMap::new();
    let walk = WalkDir::new(top).min_depth(1).into_iter().filter_entry(|entry| !scope.is_build_artifact(&name(entry)));
    for (index, entry) in walk.enumerate() {
        let entry = entry?;
        let kind = match entry.file_type() {
            _ if index > MAX_FILES => bail!("it holds more than {MAX_FILES} files"),
            kind if kind.is_dir() => continue,
            kind if kind.is_file() => ListedFile::File(entry.metadata()?.len()),
            kind if kind.is_symlink() => ListedFile::Link(fs::read_link(entry.path())?),
            _ => ListedFile::Other,
        };
        entries.insert(name(&entry), kind);
    }
    Ok(entries)
}

/// The paths at which two copies differ.
pub fn differing_paths(original: &Path, copy: &Path, scope: &EditableFiles) -> Result<Vec<String>> {
    let (before, after) = (list_files(original, scope)?, list_files(copy, scope)?);
    let mut paths: Vec<String> = before.keys().filter(|path| !after.contains_key(*path)).cloned().collect();
    for (path, entry) in after {
        let is_same = before.get(&path) == Some(&entry)
            && (!matches!(entry, ListedFile::File(_))
                || same_bytes(&original.join(&path), &copy.join(&path)).unwrap_or(false));
        paths.extend((!is_same).then_some(path));
    }
    Ok(paths)
}

fn same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    let (mut one, mut other) = (BufReader::new(File::open(one)?), BufReader::new(File::open(other)?));
    loop {
        let (these, those) = (one.fill_buf()?, other.fill_buf()?);
        let length = these.len().min(those.len());
        if length == 0 || these[..length] != those[..length] {
            return Ok(these.is_empty() && those.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}

/// Reads what differs, if each is a change that a fixer may make.
pub fn read_allowed_changes(
    original: &Path,
    copy: &Path,
    paths: Vec<String>,
    scope: &EditableFiles,
) -> Result<Vec<ChangedFile>, FixerRejection> {
    if paths.is_empty() {
        return Err(RoundFailureClass::NoChange.because("no file was changed"));
    }
    let (count, mut bytes, mut changes) = (paths.len(), 0, Vec::new());
    for path in paths {
        let shown = shorten(&path, 200).into_owned();
        let forbidden = |why: &str| RoundFailureClass::ForbiddenChange.because(format!("{shown}: {why}"));
        let (old, new) = (original.join(&path), copy.join(&path));
        // Whichever folder on the way has become a link, nothing is read through it.
        let is_linked = |top: &Path| Path::new(&path).ancestors().any(|step| top.join(step).is_symlink());
        if let Some(why) = scope.refusal(&path) {
            return Err(forbidden(why));
        }
        if is_linked(original) || is_linked(copy) {
            return Err(forbidden("a symbolic link may not be made or changed"));
        }
        let Ok(found) = new.metadata() else {
            return Err(RoundFailureClass::ContentDeleted.because(format!("{shown} is gone")));
        };
        bytes += found.len() + old.metadata().map_or(0, |was| was.len());
        if !found.is_file() || old.is_dir() {
            return Err(forbidden("only plain files may be made or changed"));
        }
        if count > MAX_CHANGED_FILES || bytes > MAX_CHANGED_BYTES {
            let most = MAX_CHANGED_BYTES >> 20;
            return Err(forbidden(&format!("a repair may touch {MAX_CHANGED_FILES} files and {most} MB at most")));
        }
        let unreadable = |error: io::Error| forbidden(&error.to_string());
        let before = old.exists().then(|| fs::read(&old)).transpose().map_err(unreadable)?;
        let after = fs::read(&new).map_err(unreadable)?;
        changes.push(ChangedFile { path, before, after });
    }
    Ok(changes)
}
