//! Writes the file that `--output` names. It may be the last good baseline or export, so it is replaced in one step.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// Linux follows this many symbolic links.
const MOST_LINKS: usize = 40;

enum Destination {
    /// A device, a pipe, or a descriptor such as `/dev/stdout`. It cannot be replaced.
    Stream,
    /// The path with its links followed, and the file that is there now.
    File(PathBuf, Option<Metadata>),
}

/// Fails if [`write`] would, as far as that can be told without changing anything.
pub fn check(path: &Path) -> io::Result<()> {
    match destination(path)? {
        // Opening and closing a pipe would tell its reader that the output has ended.
        Destination::Stream => Ok(()),
        Destination::File(path, Some(_)) => open_existing(&path).map(drop),
        Destination::File(path, None) => tempfile::tempfile_in(folder_of(&path)).map(drop),
    }
}

/// Replaces the file with what `fill` writes. If that fails or the disk is full, the file stays as it was. It keeps its
/// permissions, and a link to it stays a link.
pub fn write(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    write_with_mode(path, 0o666, fill)
}

/// Works like [`write`], but only its owner may read a file that is new.
pub fn write_private(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    write_with_mode(path, 0o600, fill)
}

fn write_with_mode(path: &Path, mode: u32, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let (path, old) = match destination(path)? {
        Destination::Stream => return fill(&mut File::options().append(true).open(path)?),
        Destination::File(path, old) => (path, old),
    };
    if old.is_some() {
        // A rename would replace a file that its owner has made read-only.
        open_existing(&path)?;
    }
    let mut drafts = tempfile::Builder::new();
    drafts.prefix(".sitemend-").permissions(Permissions::from_mode(if old.is_some() { 0o600 } else { mode }));
    let mut draft = match drafts.tempfile_in(folder_of(&path)) {
        Ok(draft) => draft,
        Err(error) if old.is_some() && forbids_replacing(&error) => {
            let mut draft = tempfile::tempfile()?;
            fill(&mut draft)?;
            return overwrite(&path, &mut draft);
        }
        Err(error) => return Err(error),
    };
    fill(draft.as_file_mut())?;
    if let Some(old) = &old {
        // Only root may give a file away, and some file systems have no permissions.
        let _ = fchown(draft.as_file(), Some(old.uid()), None);
        let _ = fchown(draft.as_file(), None, Some(old.gid()));
        let _ = draft.as_file().set_permissions(old.permissions());
    }
    draft.as_file().sync_all()?;
    match draft.persist(&path) {
        Ok(_) => Ok(()),
        Err(mut failed) if old.is_some() && forbids_replacing(&failed.error) => {
            overwrite(&path, failed.file.as_file_mut())
        }
        Err(failed) => Err(failed.error),
    }
}

fn destination(path: &Path) -> io::Result<Destination> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let folder = folder_of(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return fs::metadata(&path).map(|_| Destination::Stream);
        }
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
            Ok(found) if found.is_file() || found.is_dir() => return Ok(Destination::File(path, Some(found))),
            Ok(_) => return Ok(Destination::Stream),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Destination::File(path, None)),
            Err(error) => return Err(error),
        }
    }
    Err(Errno::LOOP.into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn open_existing(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

/// Whether the file may be written, but not replaced: its folder is another user's, or it is mounted into a container.
fn forbids_replacing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy)
}

/// Copies `draft` into the file. What needs new room goes first, so that a full disk is met before any old byte is lost.
fn overwrite(path: &Path, draft: &mut File) -> io::Result<()> {
    let mut file = open_existing(path)?;
    let (old_length, new_length) = (file.seek(SeekFrom::End(0))?, draft.metadata()?.len());
    draft.seek(SeekFrom::Start(old_length))?;
    if let Err(error) = io::copy(draft, &mut file) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.rewind()?;
    draft.rewind()?;
    io::copy(&mut draft.take(old_length), &mut file)?;
    file.set_len(new_length)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::symlink;

    use super::*;

    fn put(path: &Path, text: &str) {
        check(path).unwrap();
        write(path, |file| file.write_all(text.as_bytes())).unwrap();
    }

    #[test]
    fn a_write_that_fails_halfway_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("baseline.json");
        put(&path, "yesterday");
        let failed = write(&path, |file| file.write_all(b"tod").and(Err(ErrorKind::StorageFull.into())));
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&path).unwrap(), "yesterday");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_link_stays_a_link_and_its_file_keeps_its_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let (link, file) = (folder.path().join("latest.json"), folder.path().join("report.json"));
        symlink("report.json", &link).unwrap();
        put(&link, "first");
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        put(&link, "second");
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "second");
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_folder_and_a_loop_of_links_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        symlink("loop", folder.path().join("loop")).unwrap();
        assert_eq!(check(folder.path()).unwrap_err().kind(), ErrorKind::IsADirectory);
        assert_eq!(check(&folder.path().join("loop")).unwrap_err().raw_os_error(), Some(Errno::LOOP.raw_os_error()));
    }

    #[test]
    fn a_file_that_cannot_be_replaced_gets_exactly_the_new_bytes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in ["some text", "a much longer text", "short", ""] {
            let mut draft = tempfile::tempfile().unwrap();
            draft.write_all(text.as_bytes()).unwrap();
            overwrite(file.path(), &mut draft).unwrap();
            assert_eq!(fs::read_to_string(file.path()).unwrap(), text);
        }
    }

    #[test]
    fn a_private_file_is_made_for_its_owner_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ledger.jsonl");
        write_private(&path, |file| file.write_all(b"{}")).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
    }
}
