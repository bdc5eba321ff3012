//! Several files of a project as one document, so that a change to all of them is one write with one undo record.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::guard;
use super::replace::{replace, tidy};
use super::source::MAX_BYTES;
use crate::cms::{CmsError, Document, DocumentId, version_of};
use crate::config::values::CommandLine;
use crate::page::Syntax;

const HEADER: &str = "sitemend files 1\n";

/// Each file's text by its path from the project's top. None where there is no such file.
#[derive(Debug, PartialEq, Eq)]
pub struct Bundle(pub BTreeMap<String, Option<String>>);

impl Bundle {
    pub fn id(&self) -> DocumentId {
        DocumentId(serde_json::json!(self.0.keys().collect::<Vec<_>>()).to_string())
    }

    /// None if the id names an ordinary document.
    pub fn paths_of(id: &DocumentId) -> Option<Vec<String>> {
        serde_json::from_str(&id.0).ok()
    }

    pub fn body(&self) -> String {
        format!("{HEADER}{:#}", serde_json::json!(self.0))
    }

    /// None if the body is an ordinary document's.
    pub fn from_body(body: &str) -> Option<Self> {
        serde_json::from_str(body.strip_prefix(HEADER)?).ok().map(Self)
    }

    /// How far a write from `before` to `after` has come in `stored`, if any file shows it and not all do.
    pub fn progress(before: &str, after: &str, stored: &str) -> Option<Progress> {
        let [before, after, stored] = [before, after, stored].map(Self::from_body);
        let (before, after, stored) = (before?.0, after?.0, stored?.0);
        let differing = || stored.iter().filter(|(path, text)| before.get(*path) != Some(text));
        let written = differing().filter(|(path, text)| after.get(*path) == Some(text)).count();
        match written {
            _ if written == 0 || stored == after => None,
            _ if written == differing().count() => Some(Progress::CutOff),
            _ => Some(Progress::EditedSince),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// Each file is either as it was or as it was to be.
    CutOff,
    EditedSince,
}

pub fn read(top: &Path, paths: Vec<String>) -> Result<Document, CmsError> {
    let edit_at = format!("{} in {}", paths.join(", "), top.display());
    let bundle = load(top, paths)?;
    let body = bundle.body();
    let (version, untouchable) = (version_of(body.as_bytes()), BTreeMap::new());
    Ok(Document { id: bundle.id(), version, body, syntax: Syntax::Html, untouchable, edit_at, published: None })
}

/// Files cannot be replaced in one step. A write that stops between two is in doubt, and the gate rolls it back.
pub fn write(top: &Path, version: &str, body: &str, build: Option<&CommandLine>) -> Result<String, CmsError> {
    let wanted = Bundle::from_body(body).ok_or_else(|| CmsError::Refused("this is not a list of files".into()))?;
    let stored = load(top, wanted.0.keys().cloned().collect())?;
    if version_of(stored.body().as_bytes()) != version {
        return Err(CmsError::Conflict);
    }
    let changed = stored.0.iter().zip(wanted.0.values()).filter(|((_, before), after)| before != after);
    for ((path, before), after) in changed.clone() {
        let file = place(top, path)?;
        guard::ensure_not_output(&file)?;
        // A change that gives the file a date is safe, and so must its undo be.
        if let (Some(before), Some(after)) = (before, after) {
            guard::ensure_keeps_date(&file, before, build)
                .or_else(|_| guard::ensure_keeps_date(&file, after, build))?;
        }
    }
    for (index, ((path, before), after)) in changed.enumerate() {
        match put(top, &place(top, path)?, before.as_deref(), after.as_deref()) {
            Ok(()) => {}
            Err(error) if index == 0 => return Err(error),
            Err(error) => return Err(CmsError::Unavailable(format!("{path}: {error}"))),
        }
    }
    Ok(version_of(wanted.body().as_bytes()))
}

fn put(top: &Path, file: &Path, before: Option<&str>, after: Option<&str>) -> Result<(), CmsError> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::AlreadyExists => CmsError::Conflict,
        _ => CmsError::Unavailable(format!("cannot write {}: {error}", file.display())),
    };
    match (before, after) {
        (Some(before), Some(after)) => replace(file, &version_of(before.as_bytes()), after.as_bytes()).map(drop),
        (None, Some(after)) => create(file, after).map_err(failed),
        (_, None) => {
            fs::remove_file(file).map_err(failed)?;
            let folders = file.ancestors().skip(1).take_while(|folder| *folder != top);
            folders.map_while(|folder| fs::remove_dir(folder).ok()).for_each(drop);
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

fn load(top: &Path, paths: Vec<String>) -> Result<Bundle, CmsError> {
    let entry = |path: String| {
        let file = place(top, &path)?;
        tidy(&file);
        let mut text = String::new();
        match File::open(&file).and_then(|opened| opened.take(MAX_BYTES + 1).read_to_string(&mut text)) {
            Ok(size) if size as u64 <= MAX_BYTES => Ok((path, Some(text))),
            Ok(_) => Err(CmsError::Refused(format!("{path} is larger than {} MB", MAX_BYTES >> 20))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((path, None)),
            Err(error) => Err(CmsError::Refused(format!("cannot read {path}: {error}"))),
        }
    };
    paths.into_iter().map(entry).collect::<Result<_, _>>().map(Bundle)
}

/// A path may come from an imported ledger, so it is held to the project, and no link on the way is followed.
fn place(top: &Path, path: &str) -> Result<PathBuf, CmsError> {
    let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    let mut steps = Path::new(path).ancestors().filter(|step| !step.as_os_str().is_empty());
    match Path::new(path).components().all(is_plain) && !steps.any(|step| top.join(step).is_symlink()) {
        true => Ok(top.join(path)),
        false => Err(CmsError::Refused(format!("{path} is not a plain file below {}", top.display()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(files: &[(&str, Option<&str>)]) -> String {
        Bundle(files.iter().map(|(path, text)| ((*path).into(), text.map(String::from))).collect()).body()
    }

    #[test]
    fn a_write_is_guarded_and_its_reverse_leaves_no_trace() {
        let top = tempfile::tempdir().unwrap();
        let paths = || vec!["new/a".into(), "new/deep/b".into()];
        let empty = read(top.path(), paths()).unwrap();
        let filled = body(&[("new/a", Some("\u{feff}a\r\n")), ("new/deep/b", Some(""))]);
        let version = write(top.path(), &empty.version, &filled, None).unwrap();
        assert_eq!(read(top.path(), paths()).unwrap().body, filled);
        assert!(matches!(write(top.path(), &empty.version, &empty.body, None), Err(CmsError::Conflict)));
        write(top.path(), &version, &empty.body, None).unwrap();
        assert_eq!(fs::read_dir(&top).unwrap().count(), 0);
    }

    #[test]
    fn no_path_leads_out_of_the_project() {
        let top = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("..", top.path().join("up")).unwrap();
        for path in ["../a", "/a", "up/a", ".git/config"] {
            assert!(matches!(read(top.path(), vec![path.into()]), Err(CmsError::Refused(_))), "{path}");
        }
    }

    #[test]
    fn a_write_that_was_cut_off_is_told_from_one_that_was_edited() {
        let pair = |a, b| body(&[("a", Some(a)), ("b", Some(b))]);
        let progress = |a, b| Bundle::progress(&pair("old", "old"), &pair("new", "new"), &pair(a, b));
        assert_eq!(progress("new", "old"), Some(Progress::CutOff));
        assert_eq!(progress("new", "theirs"), Some(Progress::EditedSince));
        assert_eq!([progress("old", "old"), progress("new", "new"), progress("theirs", "old")], [None, None, None]);
    }
}
