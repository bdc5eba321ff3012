//! Finds what a fixer has changed in its copy, and refuses the kinds of change that it may not make.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, bail};
use sitemend_base::wording::shorten;
use walkdir::WalkDir;

use super::MAX_FILES;
use super::editable_files::EditableFiles;
use crate::lanes::fixer::rejection::RoundFailureClass::{ContentDeleted, ForbiddenChange, NoChange};
use crate::lanes::fixer::rejection::RoundResult;

const MAX_CHANGED_FILES: usize = 50;
pub(crate) const MAX_CHANGED_BYTES: u64 = 16 << 20;

/// A file that the fixer changed or made.
#[derive(Clone, Debug)]
pub(crate) struct ChangedFile {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

#[derive(PartialEq)]
pub(crate) enum ListedFile {
    File(u64),
    Link(PathBuf),
    Other,
}

/// Lists everything but folders and build artifacts, by path.
pub(crate) fn list_files(top: &Path, editable: &EditableFiles) -> Result<BTreeMap<String, ListedFile>> {
    let name = |entry: &walkdir::DirEntry| entry.path().strip_prefix(top).unwrap_or(top).to_string_lossy().into_owned();
    let mut entries = BTreeMap::new();
    let walk =
        WalkDir::new(top).min_depth(1).into_iter().filter_entry(|entry| !editable.is_build_artifact(&name(entry)));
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

/// Returns the paths at which two copies differ.
pub(crate) fn differing_paths(original: &Path, copy: &Path, editable: &EditableFiles) -> Result<Vec<String>> {
    let (before, after) = (list_files(original, editable)?, list_files(copy, editable)?);
    let mut paths: Vec<String> = before.keys().filter(|path| !after.contains_key(*path)).cloned().collect();
    for (path, entry) in after {
        let is_same = before.get(&path) == Some(&entry)
            && (!matches!(entry, ListedFile::File(_))
                || same_bytes(&original.join(&path), &copy.join(&path)).unwrap_or(false));
        if !is_same {
            paths.push(path);
        }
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
pub(crate) fn read_allowed_changes(
    original: &Path,
    copy: &Path,
    paths: Vec<String>,
    editable: &EditableFiles,
) -> RoundResult<Vec<ChangedFile>> {
    if paths.is_empty() {
        return Err(NoChange.because("no file was changed"));
    }
    let (count, mut bytes, mut changes) = (paths.len(), 0, Vec::new());
    for path in paths {
        let shown = shorten(&path, 200).into_owned();
        let forbidden = |why: &str| ForbiddenChange.because(format!("{shown}: {why}"));
        let (old, new) = (original.join(&path), copy.join(&path));
        // Whichever folder on the way has become a link, nothing is read through it.
        let is_linked = |top: &Path| Path::new(&path).ancestors().any(|step| top.join(step).is_symlink());
        if let Some(why) = editable.refusal(&path) {
            return Err(forbidden(why));
        }
        if is_linked(original) || is_linked(copy) {
            return Err(forbidden("a symbolic link may not be made or changed"));
        }
        let Ok(found) = new.metadata() else {
            return Err(ContentDeleted.because(format!("{shown} is gone")));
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
