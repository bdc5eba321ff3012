//! The file of what the sweeps remember of each address.
//!
//! It is as large as the site, so it is binary, and is read and written as a stream: a header line, the number of the
//! sweep, and then each address. Every value is in postcard's format, after its length as four little-endian bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};

use crate::{Ledger, json_file};

const FILE: &str = "identities.bin";
const HEADER: &str = "sitemend identities ";
const VERSION: u32 = 1;

/// The stored addresses, in the order of their names.
pub struct StoredIdentities {
    /// The number of the sweep that stored them. It is 0 if none has.
    pub sweep: u32,
    file: Option<BufReader<File>>,
    path: PathBuf,
}

impl StoredIdentities {
    /// Opens the file with no lock, so that `lint` works beside a running sweep.
    pub fn open(config: &Config) -> Result<Self> {
        Self::at(config.state_folder().join(FILE))
    }

    fn at(path: PathBuf) -> Result<Self> {
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self { sweep: 0, file: None, path }),
            opened => BufReader::new(opened.with_context(|| format!("cannot read {}", path.display()))?),
        };
        let mut header = String::new();
        file.by_ref().take(64).read_line(&mut header).map_err(|error| damaged(&path, error))?;
        match header.strip_prefix(HEADER).and_then(|version| version.trim().parse().ok()) {
            Some(VERSION) => {}
            Some(_) => {
                let cause = format!("{} was written by a newer sitemend", path.display());
                return Err(UserError::new(cause, "Upgrade sitemend.").into());
            }
            None => return Err(damaged(&path, "it has no header")),
        }
        let sweep = read_value(&mut file).map_err(|error| damaged(&path, error))?;
        Ok(Self { sweep, file: Some(file), path })
    }

    pub fn into_memory(self) -> Result<SiteMemory> {
        let sweep = self.sweep;
        Ok(SiteMemory { sweep, ..SiteMemory::of_living(self.collect::<Result<Vec<_>>>()?) })
    }
}

impl Iterator for StoredIdentities {
    type Item = Result<RememberedAddress>;

    fn next(&mut self) -> Option<Self::Item> {
        let file = self.file.as_mut()?;
        if file.fill_buf().is_ok_and(<[u8]>::is_empty) {
            return None;
        }
        Some(read_value(file).map_err(|error| {
            self.file = None;
            damaged(&self.path, error)
        }))
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    let help = "Restore it from a backup, or move it aside. Then only the pages that have moved already are forgotten.";
    UserError::new(format!("{} is damaged: {cause}", path.display()), help).into()
}

fn read_value<T: DeserializeOwned>(file: &mut impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    file.read_exact(&mut length)?;
    file.take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

fn write_value(file: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
    file.write_all(&(bytes.len() as u32).to_le_bytes())?;
    file.write_all(&bytes)
}

impl Ledger {
    pub fn identities(&self) -> Result<StoredIdentities> {
        StoredIdentities::at(self.folder.join(FILE))
    }

    /// Stores the memory of sweep number `sweep`, whose addresses come in the order of their names.
    pub fn save_identities(
        &self,
        sweep: u32,
        mut addresses: impl Iterator<Item = io::Result<RememberedAddress>>,
    ) -> Result<()> {
        let write = |file: &mut File| {
            let mut file = BufWriter::new(file);
            writeln!(file, "{HEADER}{VERSION}")?;
            write_value(&mut file, &sweep)?;
            addresses.try_for_each(|address| write_value(&mut file, &address?))?;
            file.flush()
        };
        json_file::replace_with(&self.folder.join(FILE), write).with_context(|| self.folder.cannot_write())
    }
}
