//! Several files of a project as one document, so that a change to all of them is one write with one undo record.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use sitemend_base::document::{DocumentBody, DocumentId, FileSet};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_page::Syntax;

use super::atomic_replace::{recover_interrupted, replace};
use super::{MAX_BYTES, protected_files};
use crate::{DocumentRole, StoreError, StoreResult, StoredDocument, content_hash};

pub(super) fn read(top: &Path, paths: Vec<String>) -> StoreResult<StoredDocument> {
    let edit_at = format!("{} in {}", paths.join(", "), top.display());
    let files = load(top, paths)?;
    let (id, version, untouchable) = (DocumentId::of_files(&files), version_of_files(&files), BTreeMap::new());
    let body = DocumentBody::Files(files);
    Ok(StoredDocument {
        id,
        version,
        body,
        syntax: Syntax::Html,
        role: DocumentRole::Body,
        untouchable,
        edit_at,
        published: None,
        origin: None,
    })
}

/// Files cannot be replaced in one step. A write that stops between two is in doubt, and the gate rolls it back.
pub(super) fn write(top: &Path, version: &str, wanted: &FileSet, build: Option<&CommandLine>) -> StoreResult<String> {
    let stored = load(top, wanted.keys().cloned().collect())?;
    if version_of_files(&stored) != version {
        return Err(StoreError::Conflict);
    }
    let changed = stored.iter().zip(wanted.values()).filter(|((_, before), after)| before != after);
    for ((path, before), after) in changed.clone() {
        let file = checked_path(top, path)?;
        protected_files::ensure_not_output(&file)?;
        // A change that gives the file a date is safe, and so must its undo be.
        if let (Some(before), Some(after)) = (before, after) {
            protected_files::ensure_keeps_date(&file, before, build)
                .or_else(|_| protected_files::ensure_keeps_date(&file, after, build))?;
        }
    }
    for (index, ((path, before), after)) in changed.enumerate() {
        write_one(top, &checked_path(top, path)?, before.as_deref(), after.as_deref())
            .map_err(|error| if index == 0 { error } else { StoreError::unavailable(format!("{path}: {error}")) })?;
    }
    Ok(version_of_files(wanted))
}

fn version_of_files(files: &FileSet) -> String {
    content_hash(DocumentBody::Files(files.clone()).hashed_form().as_bytes())
}

fn write_one(top: &Path, file: &Path, before: Option<&str>, after: Option<&str>) -> StoreResult<()> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::AlreadyExists => StoreError::Conflict,
        _ => StoreError::unavailable(format!("cannot write {}: {error}", file.display())),
    };
    match (before, after) {
        (Some(before), Some(after)) => replace(file, &content_hash(before), after.as_bytes()).map(drop),
        (None, Some(after)) => create(file, after).map_err(failed),
        (_, None) => {
            fs::remove_file(file).map_err(failed)?;
            for folder in file.ancestors().skip(1).take_while(|folder| *folder != top) {
                // This fails for a folder that is not empty.
                let _ = fs::remove_dir(folder);
            }
            Ok(())
        }
    }
}

fn create(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    // The umask narrows this, as for any new file.
    let mut draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file)?;
    File::open(folder)?.sync_all()
}

fn load(top: &Path, paths: Vec<String>) -> StoreResult<FileSet> {
    let entry = |path: String| {
        let file = checked_path(top, &path)?;
        recover_interrupted(&file);
        let mut text = String::new();
        match File::open(&file).and_then(|opened| opened.take(MAX_BYTES + 1).read_to_string(&mut text)) {
            Ok(size) if size as u64 <= MAX_BYTES => Ok((path, Some(text))),
            Ok(_) => Err(StoreError::refused(format!("{path} is larger than {} MB", MAX_BYTES >> 20))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((path, None)),
            Err(error) => Err(StoreError::refused(format!("cannot read {path}: {error}"))),
        }
    };
    paths.into_iter().map(entry).collect()
}

/// Refuses a path that leaves the project or passes a link. It may come from an imported ledger.
fn checked_path(top: &Path, path: &str) -> StoreResult<PathBuf> {
    let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    let mut steps = Path::new(path).ancestors().filter(|step| !step.as_os_str().is_empty());
    if !Path::new(path).components().all(is_plain) || steps.any(|step| top.join(step).is_symlink()) {
        return Err(StoreError::refused(format!("{path} is not a plain file below {}", top.display())));
    }
    Ok(top.join(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(files: &[(&str, Option<&str>)]) -> FileSet {
        files.iter().map(|(path, text)| ((*path).into(), text.map(String::from))).collect()
    }

    #[test]
    fn a_write_is_guarded_and_its_reverse_leaves_no_trace() {
        let top = tempfile::tempdir().unwrap();
        let paths = || vec!["new/a".into(), "new/deep/b".into()];
        let empty = read(top.path(), paths()).unwrap();
        let absent = set(&[("new/a", None), ("new/deep/b", None)]);
        assert_eq!(empty.body, DocumentBody::Files(absent.clone()));
        let filled = set(&[("new/a", Some("\u{feff}a\r\n")), ("new/deep/b", Some(""))]);
        let version = write(top.path(), &empty.version, &filled, None).unwrap();
        assert_eq!(read(top.path(), paths()).unwrap().body, DocumentBody::Files(filled));
        assert!(matches!(write(top.path(), &empty.version, &absent, None), Err(StoreError::Conflict)));
        write(top.path(), &version, &absent, None).unwrap();
        assert_eq!(fs::read_dir(&top).unwrap().count(), 0);
    }

    #[test]
    fn no_path_leads_out_of_the_project() {
        let top = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("..", top.path().join("up")).unwrap();
        for path in ["../a", "/a", "up/a", ".git/config"] {
            assert!(matches!(read(top.path(), vec![path.into()]), Err(StoreError::Refused(_))), "{path}");
        }
    }
}
