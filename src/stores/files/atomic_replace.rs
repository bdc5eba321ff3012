//! Replaces a file in one step, unless it has changed. Editors take no lock, so the kernel's features stand in for one.
//!
//! A file's version is the SHA-256 of its bytes. The new file is written beside the old one and synced, the hash is
//! checked again, and the two names are exchanged in one step. sitemend then looks at the file that it displaced: if
//! someone saved in between, it exchanges them back and reports a conflict. Should a second save land within that
//! instant, the other one is kept as `NAME.sitemend-conflict-TIME` and the bug says so.
//!
//! | where | how a save in that instant is noticed |
//! | --- | --- |
//! | Linux, local disk, as the file's owner or root | a lease shows and stalls any program that opens the file for writing |
//! | no lease: macOS, NFS, SMB | sitemend keeps the displaced file, and compares it again 150 ms later. The healer compares a page's file once more before the build. A save that has landed in it replaces the repair |
//! | no exchange: NFS, SMB | the old file is moved aside to `.NAME.sitemend-old`, and the new one takes its name only if that is still free. After a kill between the two, the next `heal` puts it back |
//!
//! An editor that still has the old text loaded can save it over a repair. The next sweep finds the defect again.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::system_calls::{self, Lease};
use crate::{StoreError, StoreResult, content_hash};

/// Without a lease, an editor that has the old file open gets this long to finish its save.
const GRACE: Duration = Duration::from_millis(150);

/// Which of the kernel's features are tried. Tests go without, as macOS and NFS must.
#[derive(Clone, Copy, Debug)]
struct KernelFeatures {
    exchange: bool,
    lease: bool,
}

/// The moments at which a test lets an editor save.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReplaceStep {
    Checked,
    /// Without an exchange: the old file has left its name, and the new one has not taken it yet.
    MovedAside,
    Swapped,
}

/// Replaces the file at `path`, which is no link, if it still has `version`. Returns the old file if no lease guarded
/// it.
pub(super) fn replace(path: &Path, version: &str, bytes: &[u8]) -> StoreResult<Option<DisplacedFile>> {
    FileReplacement { path, features: KernelFeatures { exchange: true, lease: true }, pause: &|_| {} }
        .run(version, bytes)
}

/// Clears up after a write to `path` that was killed halfway.
pub(crate) fn recover_interrupted(path: &Path) {
    // A link's target may be the very file that is missing.
    let target = || Some(path.parent()?.join(path.read_link().ok()?));
    let path = path.canonicalize().ok().or_else(target).unwrap_or_else(|| path.into());
    if (temporary_name(&path).exists() || aside_name(&path).exists())
        && let Ok(folder) = File::open(path.parent().unwrap_or(&path))
        && !matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock))
    {
        recover_while_locked(&path);
    }
}

fn recover_while_locked(path: &Path) {
    let aside = aside_name(path);
    if aside.exists() && rename_no_clobber(&aside, path).is_err() {
        keep_as_conflict_file(&aside, path);
    }
    let _ = fs::remove_file(temporary_name(path));
}

/// A replaced file that an editor may still have open. It has no name any more, and lives on through this handle.
/// When the handle is dropped, the file is compared once more, and a save that has landed in it wins.
#[derive(Debug)]
pub(super) struct DisplacedFile {
    file: File,
    path: PathBuf,
    version: String,
    /// The version that took its place.
    ours: String,
}

impl Drop for DisplacedFile {
    fn drop(&mut self) {
        if let Ok(saved) = contents(&self.file)
            && content_hash(&saved) != self.version
            && replace(&self.path, &self.ours, &saved).is_err()
            && let Ok(mut kept) =
                File::options().write(true).create_new(true).mode(0o600).open(conflict_name(&self.path))
        {
            let _ = kept.write_all(&saved);
        }
    }
}

struct FileReplacement<'a> {
    path: &'a Path,
    features: KernelFeatures,
    pause: &'a dyn Fn(ReplaceStep),
}

impl FileReplacement<'_> {
    fn run(&self, version: &str, bytes: &[u8]) -> StoreResult<Option<DisplacedFile>> {
        let (path, failed) = (self.path, |error| failure(self.path, error));
        // Keeps another sitemend out. Some network file systems have no locks, and the checks below still hold there.
        let folder = File::open(path.parent().unwrap_or(path)).map_err(failed)?;
        let _ = folder.lock();
        recover_while_locked(path);

        let old = File::open(path).map_err(failed)?;
        if old.metadata().map_err(failed)?.nlink() > 1 {
            let cause = format!("{} has other hard links, which replacing it would cut", path.display());
            return Err(StoreError::refused(cause).help("Repair it by hand."));
        }
        let spare = TemporaryName(temporary_name(path));
        let new = spare.fill(bytes, &old).map_err(failed)?;

        let lease = if self.features.lease { Lease::take(&old) } else { Some(Lease::none()) };
        let Some(lease) = lease else {
            return Err(StoreError::busy(format!("another program has {} open for writing", path.display())));
        };
        if content_hash(&contents(&old).map_err(failed)?) != version || !is_name_of(path, &old) {
            return Err(StoreError::Conflict);
        }
        (self.pause)(ReplaceStep::Checked);
        self.swap(&spare.0, version)?;
        (self.pause)(ReplaceStep::Swapped);
        let is_untouched =
            || is_name_of(&spare.0, &old) && !lease.has_waiting_writer() && has_version(&spare.0, version);
        if !lease.is_held() && is_untouched() {
            std::thread::sleep(GRACE);
        }
        let ours = content_hash(bytes);
        if is_untouched() {
            // The swap has happened, so this may not fail the write.
            let _ = folder.sync_all();
            let unguarded = if lease.is_held() { None } else { old.try_clone().ok() };
            return Ok(unguarded.map(|file| DisplacedFile { file, path: path.into(), version: version.into(), ours }));
        }
        // A save slipped in, and the spare name now holds it.
        if self.swap(&spare.0, &ours).is_ok() && is_name_of(&spare.0, &new) && has_version(&spare.0, &ours) {
            return Err(StoreError::Conflict);
        }
        Err(keep_as_conflict_file(&spare.0, path))
    }

    /// Exchanges the files at `spare` and at the path. `expected` is the version that the path should hold.
    fn swap(&self, spare: &Path, expected: &str) -> StoreResult<()> {
        let (path, failed) = (self.path, |error| failure(self.path, error));
        if self.features.exchange && system_calls::swap(spare, path).map_err(failed)? {
            return Ok(());
        }
        // A rename onto the path would destroy a save that has just landed there. These three steps destroy nothing.
        let aside = aside_name(path);
        fs::rename(path, &aside).map_err(failed)?;
        (self.pause)(ReplaceStep::MovedAside);
        match rename_no_clobber(spare, path) {
            Ok(()) => fs::rename(&aside, spare).map_err(|error| StoreError::unavailable(failed(error))),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                let _ = rename_no_clobber(&aside, path);
                Err(failed(error))
            }
            Err(_) if has_version(&aside, expected) => {
                let _ = fs::remove_file(aside);
                Err(StoreError::Conflict)
            }
            Err(_) => Err(keep_as_conflict_file(&aside, path)),
        }
    }
}

/// Renames `from`, unless the name `to` is taken.
fn rename_no_clobber(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Ok(()) => {
            let _ = fs::remove_file(from);
            Ok(())
        }
        Err(_) if to.symlink_metadata().is_ok() => Err(ErrorKind::AlreadyExists.into()),
        // This file system has no hard links.
        Err(_) => fs::rename(from, to),
    }
}

/// Gives a displaced save of `path` a name that a person will see, and tells them of it.
fn keep_as_conflict_file(displaced: &Path, path: &Path) -> StoreError {
    let kept = conflict_name(path);
    match fs::rename(displaced, &kept) {
        Ok(()) => StoreError::refused(format!("{} was saved twice during the repair", path.display()))
            .help(format!("Compare it with {}, which holds the other save.", kept.display())),
        Err(error) => failure(path, error),
    }
}

fn failure(path: &Path, error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::NotFound => StoreError::Conflict,
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            StoreError::refused(format!("cannot replace {}: {error}", path.display()))
                .help("Run sitemend as the file's owner, with leave to write in its folder.")
        }
        _ => StoreError::unavailable(format!("cannot replace {}: {error}", path.display())),
    }
}

/// Opens the file anew to compare it, as only then does NFS look for another machine's changes.
fn has_version(path: &Path, version: &str) -> bool {
    File::open(path).and_then(|file| contents(&file)).is_ok_and(|bytes| content_hash(&bytes) == version)
}

fn conflict_name(path: &Path) -> PathBuf {
    beside(path, "", &format!(".sitemend-conflict-{}", jiff::Timestamp::now().as_microsecond()))
}

fn temporary_name(path: &Path) -> PathBuf {
    beside(path, ".", ".sitemend-tmp")
}

fn aside_name(path: &Path) -> PathBuf {
    beside(path, ".", ".sitemend-old")
}

/// The name under which the new file is made, and the old one leaves.
struct TemporaryName(PathBuf);

impl TemporaryName {
    fn fill(&self, bytes: &[u8], like: &File) -> io::Result<File> {
        let _ = fs::remove_file(&self.0);
        let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&self.0)?;
        file.write_all(bytes)?;
        let (wanted, got) = (like.metadata()?, file.metadata()?);
        if (wanted.uid(), wanted.gid()) != (got.uid(), got.gid()) {
            fchown(&file, Some(wanted.uid()), Some(wanted.gid()))?;
        }
        system_calls::copy_attributes(like, &file);
        file.set_permissions(wanted.permissions())?;
        file.sync_all()?;
        File::open(&self.0)
    }
}

impl Drop for TemporaryName {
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
    file.take(super::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether `path` is a name of the open `file`.
fn is_name_of(path: &Path, file: &File) -> bool {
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

    const LINUX: KernelFeatures = KernelFeatures { exchange: true, lease: true };
    const MACOS: KernelFeatures = KernelFeatures { exchange: true, lease: false };
    const NFS: KernelFeatures = KernelFeatures { exchange: false, lease: false };

    /// Replaces "old" with "ours". Each action runs once, at the first such moment.
    fn replace_while(
        path: &Path,
        features: KernelFeatures,
        actions: &[(ReplaceStep, &dyn Fn())],
    ) -> StoreResult<Option<DisplacedFile>> {
        let left = std::cell::RefCell::new(actions.to_vec());
        let pause = |now| {
            let due: Vec<_> = left.borrow_mut().extract_if(.., |(moment, _)| *moment == now).collect();
            due.into_iter().for_each(|(_, action)| action());
        };
        FileReplacement { path, features, pause: &pause }.run(&content_hash(b"old"), b"ours")
    }

    fn save_by_rename(path: &Path, text: &str) {
        fs::write(path.with_file_name("saving"), text).unwrap();
        fs::rename(path.with_file_name("saving"), path).unwrap();
    }

    /// The text of every file in the folder, in the order of their names.
    fn texts(folder: &tempfile::TempDir) -> Vec<String> {
        let files = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
        files.map(|file| fs::read_to_string(file.path()).unwrap()).collect()
    }

    #[test]
    fn an_undisturbed_write_leaves_one_file() {
        for features in [LINUX, MACOS, NFS] {
            let (folder, path) = file();
            replace_while(&path, features, &[]).unwrap();
            assert_eq!((texts(&folder), path.metadata().unwrap().nlink()), (vec!["ours".into()], 1), "{features:?}");
        }
    }

    #[test]
    fn a_save_by_rename_at_the_worst_moment_wins() {
        let checked = [LINUX, MACOS, NFS].map(|features| (features, ReplaceStep::Checked));
        for (features, moment) in checked.into_iter().chain([(NFS, ReplaceStep::MovedAside)]) {
            let (folder, path) = file();
            let outcome = replace_while(&path, features, &[(moment, &|| save_by_rename(&path, "theirs"))]);
            assert!(matches!(outcome, Err(StoreError::Conflict)), "{features:?} {moment:?}: {outcome:?}");
            assert_eq!(texts(&folder), ["theirs"]);
        }
    }

    #[test]
    fn a_save_in_place_at_the_worst_moment_wins() {
        let (_folder, path) = file();
        // Without O_NONBLOCK, an editor's open waits here for the lease, and then goes on with the same file.
        let begin = || assert!(File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&path).is_err());
        let before = fs::metadata(&path).unwrap().ino();
        assert!(matches!(replace_while(&path, LINUX, &[(ReplaceStep::Checked, &begin)]), Err(StoreError::Conflict)));
        assert_eq!((fs::metadata(&path).unwrap().ino(), fs::read(&path).unwrap()), (before, b"old".into()));
    }

    #[test]
    fn without_a_lease_a_save_into_the_displaced_file_wins() {
        for features in [MACOS, NFS] {
            for moment in [ReplaceStep::Checked, ReplaceStep::Swapped] {
                let (folder, path) = file();
                let editor = File::options().write(true).open(&path).unwrap();
                let outcome = replace_while(&path, features, &[(moment, &|| (&editor).write_all(b"theirs").unwrap())]);
                assert!(matches!(outcome, Err(StoreError::Conflict)), "{features:?} {moment:?}: {outcome:?}");
                assert_eq!(texts(&folder), ["theirs"]);
            }
        }
    }

    #[test]
    fn without_a_lease_a_save_that_lands_after_the_write_is_not_lost() {
        for (is_edited_again, expected) in [(false, &["theirs"][..]), (true, &["newer", "theirs"])] {
            let (folder, path) = file();
            let mut editor = File::options().write(true).open(&path).unwrap();
            let displaced = replace_while(&path, NFS, &[]).unwrap();
            editor.write_all(b"theirs").unwrap();
            if is_edited_again {
                save_by_rename(&path, "newer");
            }
            drop(displaced);
            assert_eq!(texts(&folder), expected);
        }
    }

    #[test]
    fn of_two_saves_in_that_instant_both_are_kept() {
        for (features, moment) in
            [(LINUX, ReplaceStep::Swapped), (NFS, ReplaceStep::Swapped), (NFS, ReplaceStep::MovedAside)]
        {
            let (folder, path) = file();
            let (first, second) = (|| save_by_rename(&path, "first"), || save_by_rename(&path, "second"));
            let outcome = replace_while(&path, features, &[(ReplaceStep::Checked, &first), (moment, &second)]);
            assert!(matches!(outcome, Err(StoreError::Refused(_))), "{features:?} {moment:?}: {outcome:?}");
            let mut kept = texts(&folder);
            kept.sort();
            assert_eq!(kept, ["first", "second"]);
        }
    }

    #[test]
    fn a_file_that_a_kill_left_aside_is_put_back() {
        let (folder, path) = file();
        fs::write(temporary_name(&path), "ours").unwrap();
        fs::rename(&path, aside_name(&path)).unwrap();
        recover_interrupted(&path);
        assert_eq!((texts(&folder), path.exists()), (vec!["old".into()], true));
    }

    #[test]
    fn a_file_that_is_open_for_writing_or_hard_linked_is_left_alone() {
        let (folder, path) = file();
        let editor = File::options().append(true).open(&path).unwrap();
        assert!(matches!(replace(&path, &content_hash(b"old"), b"ours"), Err(StoreError::Busy(_))));
        drop(editor);
        fs::hard_link(&path, folder.path().join("b.md")).unwrap();
        assert!(matches!(replace(&path, &content_hash(b"old"), b"ours"), Err(StoreError::Refused(_))));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }
}
