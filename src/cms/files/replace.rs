//! Replaces a file in one step, unless it has changed. Editors take no lock, so the kernel's means stand in for one.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use super::kernel::{self, Lease};
use crate::cms::{CmsError, version_of};

/// `path` is the file itself, not a link to it.
pub fn replace(path: &Path, version: &str, bytes: &[u8]) -> Result<(), CmsError> {
    replace_with_pause(path, version, bytes, || {})
}

/// Removes what a write that was killed halfway left beside `path`.
pub fn tidy(path: &Path) {
    let spare = beside(path, ".", ".sitemend-tmp");
    if spare.exists()
        && let Ok(folder) = File::open(path.parent().unwrap_or(path))
        && folder.try_lock().is_ok()
    {
        let _ = fs::remove_file(spare);
    }
}

/// `pause` runs at the worst moment: after the last check, before the swap.
fn replace_with_pause(path: &Path, version: &str, bytes: &[u8], pause: impl FnOnce()) -> Result<(), CmsError> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => CmsError::Conflict,
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => CmsError::Refused(format!(
            "cannot replace {}: {error}\nRun sitemend as the file's owner, with leave to write in its folder.",
            path.display()
        )),
        _ => CmsError::Unavailable(format!("cannot replace {}: {error}", path.display())),
    };
    // Keeps another sitemend out. Some network file systems have no locks, and the checks below still hold there.
    let folder = File::open(path.parent().unwrap_or(path)).map_err(failed)?;
    let _ = folder.lock();

    let old = File::open(path).map_err(failed)?;
    if old.metadata().map_err(failed)?.nlink() > 1 {
        return Err(CmsError::Refused(format!(
            "{} has other hard links, which replacing it would cut\nRepair it by hand.",
            path.display()
        )));
    }
    let spare = Spare(beside(path, ".", ".sitemend-tmp"));
    let new = spare.fill(bytes, &old).map_err(failed)?;

    let Some(lease) = Lease::take(&old) else {
        return Err(CmsError::Busy(format!("another program has {} open for writing", path.display())));
    };
    if version_of(&contents(&old).map_err(failed)?) != version || !names(path, &old) {
        return Err(CmsError::Conflict);
    }
    pause();
    if !kernel::swap(&spare.0, path).map_err(failed)? {
        fs::rename(&spare.0, path).map_err(failed)?;
    } else if !names(&spare.0, &old)
        || lease.is_wanted()
        || !contents(&old).is_ok_and(|now| version_of(&now) == version)
    {
        // A save slipped in, and the spare name now holds it.
        let is_back = kernel::swap(&spare.0, path).is_ok();
        if is_back && names(&spare.0, &new) && contents(&new).is_ok_and(|now| now == bytes) {
            return Err(CmsError::Conflict);
        }
        let kept = beside(path, "", &format!(".sitemend-conflict-{}", jiff::Timestamp::now().as_millisecond()));
        fs::rename(&spare.0, &kept).map_err(failed)?;
        return Err(CmsError::Refused(format!(
            "{} was saved twice during the repair\nCompare it with {}, which holds the other save.",
            path.display(),
            kept.display()
        )));
    }
    // The swap has happened, so this may not fail the write.
    let _ = folder.sync_all();
    Ok(())
}

/// The name under which the new file is made, and the old one leaves.
struct Spare(PathBuf);

impl Spare {
    fn fill(&self, bytes: &[u8], like: &File) -> io::Result<File> {
        let _ = fs::remove_file(&self.0);
        let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&self.0)?;
        file.write_all(bytes)?;
        let (wanted, got) = (like.metadata()?, file.metadata()?);
        if (wanted.uid(), wanted.gid()) != (got.uid(), got.gid()) {
            fchown(&file, Some(wanted.uid()), Some(wanted.gid()))?;
        }
        kernel::copy_attributes(like, &file);
        file.set_permissions(wanted.permissions())?;
        file.sync_all()?;
        File::open(&self.0)
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn beside(path: &Path, prefix: &str, suffix: &str) -> PathBuf {
    let parts = [prefix.as_ref(), path.file_name().unwrap_or_default(), suffix.as_ref()];
    path.with_file_name(parts.into_iter().collect::<OsString>())
}

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(super::source::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether `path` is a name of the open `file`.
fn names(path: &Path, file: &File) -> bool {
    let identity = |metadata: io::Result<Metadata>| metadata.ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(fs::symlink_metadata(path)).is_some_and(|named| Some(named) == identity(file.metadata()))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn file() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.md");
        // In another process: a test that forks just now would inherit a handle that is open for writing.
        std::process::Command::new("sh").args(["-c", "printf old >a.md"]).current_dir(&folder).status().unwrap();
        (folder, path)
    }

    #[test]
    fn a_save_by_rename_at_the_worst_moment_wins() {
        let (folder, path) = file();
        let save = || {
            fs::write(folder.path().join("saving"), "theirs").unwrap();
            fs::rename(folder.path().join("saving"), &path).unwrap();
        };
        assert!(matches!(replace_with_pause(&path, &version_of(b"old"), b"ours", save), Err(CmsError::Conflict)));
        assert_eq!(fs::read_to_string(&path).unwrap(), "theirs");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_save_in_place_at_the_worst_moment_wins() {
        let (_folder, path) = file();
        // Without O_NONBLOCK, an editor's open waits here for the lease, and then goes on with the same file.
        let begin = || assert!(File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&path).is_err());
        let before = fs::metadata(&path).unwrap().ino();
        assert!(matches!(replace_with_pause(&path, &version_of(b"old"), b"ours", begin), Err(CmsError::Conflict)));
        assert_eq!((fs::metadata(&path).unwrap().ino(), fs::read(&path).unwrap()), (before, b"old".into()));
    }

    #[test]
    fn a_file_that_is_open_for_writing_or_hard_linked_is_left_alone() {
        let (folder, path) = file();
        let editor = File::options().append(true).open(&path).unwrap();
        assert!(matches!(replace(&path, &version_of(b"old"), b"ours"), Err(CmsError::Busy(_))));
        drop(editor);
        fs::hard_link(&path, folder.path().join("b.md")).unwrap();
        assert!(matches!(replace(&path, &version_of(b"old"), b"ours"), Err(CmsError::Refused(_))));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }
}
