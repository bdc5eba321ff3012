//! Keeps the state from other users and out of git. Undo records hold whole documents, and the state folder often lies
//! in a repository.
//!
//! A folder that holds only the state is closed and ignored as a whole. One that also holds a person's files, as with
//! `state = "."`, keeps its permissions: there, each of sitemend's entries is closed and ignored by itself.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;

/// The folders that are filled by code which sets no permissions.
const BULK_FOLDERS: [&str; 4] = ["db", "undo", "cache", "screenshots"];
/// All else that sitemend keeps at the top of the state folder.
const OTHER_ENTRIES: &[&str] = &[
    "lock",
    "ledger.json",
    "survey.json",
    "last-sweep.json",
    "identities.bin",
    "selectors.json",
    "other-hosts.json",
    "alerts.json",
    "counts.json",
    "rest-proof.json",
    ".draft.json",
    "daemon.sock",
    "daemon.token",
    "built-folder",
    "built-site",
    "checks",
    "daemon",
    "fixer",
    "notify",
    "sites",
];
/// A clone's name is one of these, and then the start of a digest.
const CLONE_PREFIXES: [&str; 2] = ["git-log-", "git-"];
const CLONE_DIGEST_LENGTH: usize = 12;
/// What an empty volume or a folder that was made beforehand may hold.
const PLACEHOLDERS: [&str; 5] = [".gitignore", ".gitkeep", ".keep", ".DS_Store", "lost+found"];
const STICKY: u32 = 0o1000;
const GROUP_AND_OTHERS: u32 = 0o077;

/// Makes the folder if need be, and makes it private. It is called before anything is stored there.
pub fn prepare(state: &Path) -> Result<()> {
    let cannot_open = || cannot_open(state);
    let names = create_and_list(state).with_context(cannot_open)?;
    let is_shared = is_shared(state, &names).with_context(cannot_open)?;
    if is_shared
        && !names.iter().any(|name| name == "lock" || name == "ledger.json")
        && let Some(taken) = names.iter().find(|name| BULK_FOLDERS.contains(&name.as_str()))
    {
        let cause = format!(
            "the state folder {} holds other files, and sitemend would write into their `{taken}`",
            state.display()
        );
        bail!(UserError::new(cause, "Give the state a folder of its own, like: state = \".sitemend\""));
    }
    // A volume may belong to another user, and let this one write to it but not close it.
    if is_shared || restrict_to_owner(state).is_err() {
        restrict_entries(state, &names).with_context(cannot_open)?;
    }
    let patterns = if is_shared { own_patterns() } else { vec!["*".into()] };
    ignore_in_git(state, &patterns).with_context(cannot_open)
}

pub(super) fn cannot_open(state: &Path) -> String {
    format!("cannot open the ledger in {}; set `state` to a folder that this user may write to", state.display())
}

fn create_and_list(state: &Path) -> io::Result<Vec<String>> {
    DirBuilder::new().recursive(true).mode(0o700).create(state)?;
    fs::read_dir(state)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

fn is_shared(state: &Path, names: &[String]) -> io::Result<bool> {
    if state.file_name().is_some_and(|name| name == ".sitemend") {
        return Ok(false);
    }
    let has_other_files = names.iter().any(|name| !is_own(name) && !PLACEHOLDERS.contains(&name.as_str()));
    Ok(has_other_files || fs::metadata(state)?.permissions().mode() & STICKY != 0)
}

fn is_own(name: &str) -> bool {
    let is_digest = |rest: &str| {
        let digest = rest.split('.').next().unwrap_or_default();
        digest.len() == CLONE_DIGEST_LENGTH && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    BULK_FOLDERS.contains(&name)
        || OTHER_ENTRIES.contains(&name)
        || CLONE_PREFIXES.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(is_digest))
}

fn own_patterns() -> Vec<String> {
    let digest = "[0-9a-f]".repeat(CLONE_DIGEST_LENGTH);
    let clones = CLONE_PREFIXES.iter().map(|prefix| format!("/{prefix}{digest}*"));
    BULK_FOLDERS.iter().chain(OTHER_ENTRIES).map(|name| format!("/{name}")).chain(clones).collect()
}

fn restrict_entries(state: &Path, names: &[String]) -> io::Result<()> {
    for folder in BULK_FOLDERS {
        DirBuilder::new().recursive(true).mode(0o700).create(state.join(folder))?;
    }
    // `sites` may be a person's folder of configs. Each ledger in it is closed when it is opened.
    for name in names.iter().filter(|name| is_own(name) && *name != "sites") {
        match restrict_to_owner(&state.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Takes all access away from the group and from others.
pub fn restrict_to_owner(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.permissions().mode();
    if mode & GROUP_AND_OTHERS == 0 {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode & !GROUP_AND_OTHERS))
}

/// Adds the patterns that the folder's `.gitignore` lacks, and keeps what it says.
fn ignore_in_git(state: &Path, patterns: &[String]) -> io::Result<()> {
    let path = state.join(".gitignore");
    let known = match fs::read(&path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        Err(error) => return Err(error),
    };
    let has = |pattern: &str| known.lines().any(|line| line == pattern || line == "*");
    let missing: String =
        patterns.iter().filter(|pattern| !has(pattern)).map(|pattern| format!("{pattern}\n")).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let line_end = if known.is_empty() || known.ends_with('\n') { "" } else { "\n" };
    File::options().create(true).append(true).open(path)?.write_all(format!("{line_end}{missing}").as_bytes())
}
