//! The JSON files beside the database. Each names its format, and is replaced in one step.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;

use crate::FORMAT;

#[derive(Serialize)]
struct WithFormat<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) fn check_format(format: u32, what: impl Display) -> Result<()> {
    if format > FORMAT {
        let cause = format!("{what} was written by a newer sitemend (format {format}; this one reads {FORMAT})");
        bail!(UserError::new(cause, "Upgrade sitemend."));
    }
    Ok(())
}

/// Reads a file, if it exists. Refuses one of a newer format.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Format {
        format: u32,
    }
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let damaged = |error| {
        UserError::new(format!("{} is damaged: {error}", path.display()), "Restore it from a backup, or move it aside.")
    };
    check_format(serde_json::from_slice::<Format>(&bytes).map_err(damaged)?.format, path.display())?;
    Ok(Some(serde_json::from_slice(&bytes).map_err(damaged)?))
}

/// Replaces a file in one step. After a crash or a power cut, it is either as it was or whole.
pub(super) fn replace(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec(&WithFormat { format: FORMAT, content })?;
    replace_with(path, |file| file.write_all(&bytes))
}

/// Does what [`replace`] does, with what `write` puts in the new file.
pub(crate) fn replace_with(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // The name is fixed, so that what a kill leaves behind is used again.
    let draft = path.with_file_name(".draft.json");
    let created = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    let written = created.and_then(|mut file| write(&mut file).and_then(|()| file.sync_all()));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written?;
    fs::rename(&draft, path)?;
    File::open(path.parent().unwrap_or(Path::new(".")))?.sync_all()
}

/// Writes a file in a folder of its own within the state folder, and makes that folder if need be.
pub fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let write = || {
        let ignored = path.with_file_name(".gitignore");
        if !ignored.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            fs::write(&ignored, "*\n")?;
        }
        replace(path, content)
    };
    write().with_context(|| format!("cannot write {} (check the disk's free space and permissions)", path.display()))
}
