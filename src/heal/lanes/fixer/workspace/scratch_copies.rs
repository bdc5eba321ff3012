//! The throwaway copies of the site's source in which a fixer and its checks run.

use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_ledger::json_file;
use walkdir::WalkDir;

use super::MAX_FILES;
use super::copy_differences::ChangedFile;

const PREFIX: &str = "sitemend-fixer-";
const MAX_BYTES: u64 = 4 << 30;

/// A folder for the copies, which is removed when this is dropped.
pub(crate) struct ScratchFolder(PathBuf);

/// A file that names the folder, so that the next run removes what a killed one left.
#[derive(Deserialize, Serialize)]
struct ScratchMarker {
    folder: PathBuf,
}

impl ScratchFolder {
    /// Creates the folder. It is not in the state folder: that often lies in the site's own repository, which git would
    /// find from there.
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let marker = config.state_folder().join("fixer/scratch.json");
        if let Ok(Some(ScratchMarker { folder })) = json_file::read(&marker)
            && folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
        {
            let _ = force_remove(&folder);
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir();
        let scratch = Self(folder.context("cannot make a temporary folder; check TMPDIR")?.keep().canonicalize()?);
        json_file::write(&marker, &ScratchMarker { folder: scratch.0.clone() })?;
        Ok(scratch)
    }

    /// Returns the folder with the source as it was read. No program of the user's ever sees this copy.
    pub(crate) fn original(&self) -> PathBuf {
        self.0.join("original")
    }

    pub(crate) fn empty_copy(&self) -> Result<ScratchCopy> {
        let copy = self.working_copy("empty");
        fs::create_dir(&copy.folder).and_then(|()| fs::create_dir(&copy.home))?;
        Ok(copy)
    }

    /// Names a copy for the fixer or for the checks. Each has its own home, so that the one cannot set up the other.
    pub(crate) fn working_copy(&self, name: &str) -> ScratchCopy {
        ScratchCopy { folder: self.0.join(name), home: self.0.join(format!("{name}-home")) }
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let _ = force_remove(&self.0);
    }
}

#[derive(Clone)]
pub(crate) struct ScratchCopy {
    pub folder: PathBuf,
    pub home: PathBuf,
}

impl ScratchCopy {
    /// Makes the copy equal to the original again, and then applies these changes.
    pub(crate) fn reset(&self, original: &Path, changes: &[ChangedFile]) -> Result<()> {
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

/// Removes a folder, including what a program has made read-only.
fn force_remove(folder: &Path) -> io::Result<()> {
    let mut folders = vec![folder.to_path_buf()];
    while let Some(next) = folders.pop().filter(|next| !next.is_symlink()) {
        let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
        let entries = fs::read_dir(next).into_iter().flatten().flatten();
        folders.extend(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
    }
    fs::remove_dir_all(folder).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Copies a file or a folder. A symbolic link is copied as a link, and never followed.
pub(crate) fn copy_tree(from: &Path, to: &Path, is_left_out: impl Fn(&Path) -> bool) -> Result<()> {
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
