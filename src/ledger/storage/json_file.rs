//! The JSON files beside the database. Each names its format, and is replaced in one step.

use std::fmt::{self, Display};
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::{self, DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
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

/// Reads a file, if it exists. Refuses one of a newer format. A file may be as large as the site, so it is streamed.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(file) = open(path)? else { return Ok(None) };
    serde_json::from_reader(BufReader::new(file)).map(Some).map_err(|error| unreadable(path, error))
}

/// Does what [`read`] does for one field, and reads the file no further than that.
pub(crate) fn read_field<T: DeserializeOwned>(path: &Path, name: &'static str) -> Result<Option<T>> {
    let Some(file) = open(path)? else { return Ok(None) };
    first_field(&file, name).map(Some).map_err(|error| unreadable(path, error))
}

/// Opens a file, if it exists, and checks its format.
fn open(path: &Path) -> Result<Option<File>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(cannot_read)?,
    };
    check_format(first_field(&file, "format").map_err(|error| unreadable(path, error))?, path.display())?;
    file.rewind().with_context(cannot_read)?;
    Ok(Some(file))
}

fn unreadable(path: &Path, error: serde_json::Error) -> anyhow::Error {
    if error.is_io() {
        return anyhow::Error::new(error).context(format!("cannot read {}", path.display()));
    }
    let cause = format!("{} is damaged: {error}", path.display());
    UserError::new(cause, "Restore it from a backup, or move it aside.").into()
}

fn first_field<T: DeserializeOwned>(file: &File, name: &'static str) -> serde_json::Result<T> {
    struct FieldSearch<'f, T>(&'static str, &'f mut Option<T>);

    impl<'de, T: DeserializeOwned> Visitor<'de> for FieldSearch<'_, T> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
            while let Some(name) = fields.next_key::<String>()? {
                if name == self.0 {
                    *self.1 = Some(fields.next_value()?);
                    break;
                }
                fields.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut found = None;
    let read =
        serde_json::Deserializer::from_reader(BufReader::new(file)).deserialize_map(FieldSearch(name, &mut found));
    // Once the field is found, the parser's complaint is only that the object goes on.
    found.ok_or_else(|| read.err().unwrap_or_else(|| de::Error::missing_field(name)))
}

/// Replaces a file in one step. After a crash or a power cut, it is either as it was or whole.
pub(super) fn replace(path: &Path, content: &impl Serialize) -> io::Result<()> {
    replace_with(path, |file| {
        let mut file = BufWriter::new(file);
        serde_json::to_writer(&mut file, &WithFormat { format: FORMAT, content })?;
        file.flush()
    })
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
