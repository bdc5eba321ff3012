//! The stores that hold a site's content, behind one trait. An adapter never decides what to fix.

mod api_client;
pub mod files;
mod ghost;
pub mod git;
mod page_match;
mod rest;
#[cfg(test)]
mod tests;
mod url_shape;
pub mod wordpress;

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use sitemend_base::document::{DocumentBody, DocumentId, FileSet};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig as Settings;
pub use sitemend_config::secrets::patterns as secrets;
use sitemend_page::{Page, Syntax};
use url::Url;

use self::url_shape::segments_of;

#[async_trait]
pub trait Store: Send + Sync {
    /// Sees, without writing, that the login works and the version guard is in place, and says what it found.
    async fn check(&self) -> Result<String, StoreError>;

    /// For `doctor`: [`Cms::check`], and then a trial of the guard that leaves every text as it was.
    async fn prove_guard(&self) -> Result<String, StoreError> {
        self.check().await
    }

    /// The one published document that a public page shows.
    async fn locate(&self, page: &Page) -> Result<DocumentId, StoreError>;

    /// A document as it is stored now, whatever its status.
    async fn read(&self, id: &DocumentId) -> Result<StoredDocument, StoreError>;

    /// Replaces the body, only if the store still holds `read.version` and the document is published. Gives the
    /// version that this very write left, spelt as `read` spells it. `summary` is one line for the store's history.
    /// Only the write gate calls this.
    async fn write(&self, read: &StoredDocument, body: &str, summary: &str) -> Result<String, StoreError>;

    /// Like [`Cms::write`], for a document that is a set of files. Only a store that has a [`Cms::project_tree`] has those.
    async fn write_files(
        &self,
        _read: &StoredDocument,
        _files: &FileSet,
        _summary: &str,
    ) -> Result<String, StoreError> {
        Err(StoreError::Refused("this store has no files".into()))
    }

    /// What the store knows of one of the site's addresses that readers cannot reach. It is `Refused` where the store
    /// cannot tell, as for a file that it keeps no record of.
    async fn claim_on(&self, address: &Url) -> Result<AddressClaim, StoreError>;

    /// Whether another site of the same installation, such as one of a WordPress network, lives on the address's host.
    async fn has_site_at(&self, _address: &Url) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// The store's files as they are now, if it has files. Several can be read and written as one [`FileSet`].
    async fn project_tree(&self) -> Result<Option<ProjectTree>, StoreError> {
        Ok(None)
    }

    /// Brings a run's writes to the public site, where that is a step of its own. `Refused` means that the site does
    /// not build with them; after any other error they stand, and this can be called again.
    async fn publish(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

/// Opens the store that the config names. Reads its secrets, but sends nothing yet.
pub async fn open(config: &Config) -> anyhow::Result<Box<dyn Store>> {
    Ok(match &config.cms {
        Some(Settings::WordPress(settings)) => Box::new(wordpress::WordPressStore::open(config, settings).await?),
        Some(Settings::Ghost(settings)) => Box::new(ghost::GhostStore::open(config, settings).await?),
        Some(Settings::Files(settings)) => Box::new(files::FileStore::open(config, settings)),
        Some(Settings::Git(settings)) => Box::new(git::GitStore::open(config, settings)?),
        Some(Settings::Rest(settings)) => Box::new(rest::RestStore::open(config, settings).await?),
        None => {
            anyhow::bail!(
                "the config has no [cms] section\nAdd one, so that sitemend knows where the content is stored."
            )
        }
    })
}

fn content_hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Replaces one of a store's own files in the state folder in one step, and syncs it.
fn save_state_file(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    std::fs::File::open(folder)?.sync_all()
}

/// The answer to [`Cms::claim_on`] for an address of a kind that the store has no record of.
fn cannot_tell(why: &str) -> Result<AddressClaim, StoreError> {
    Err(StoreError::Refused(why.into()))
}

#[derive(Clone, Debug)]
pub struct StoredDocument {
    pub id: DocumentId,
    /// Changes whenever `body` does. Only the adapter reads it.
    pub version: String,
    /// The stored source. Writing it back unchanged changes no byte.
    pub body: DocumentBody,
    pub syntax: Syntax,
    /// What a write must leave as it is: title, status, dates, permissions.
    pub untouchable: BTreeMap<String, String>,
    /// Where a person edits it: a URL or a file's path.
    pub edit_at: String,
    pub published: Option<Timestamp>,
}

impl StoredDocument {
    /// The stored source of a single document. A set of files has no text of its own.
    pub fn text(&self) -> &str {
        match &self.body {
            DocumentBody::Text(text) => text,
            DocumentBody::Files(_) => "",
        }
    }
}

/// The store's own name for a document that must be a single text.
fn single_name(id: &DocumentId) -> Result<&str, StoreError> {
    match id {
        DocumentId::Single(name) => Ok(name),
        DocumentId::Files(_) => Err(StoreError::Refused(format!("{id} is a set of files, and not one document"))),
    }
}

/// A project on this machine's disk.
pub struct ProjectTree {
    /// With its links resolved. The paths of a [`FileSet`] start here.
    pub top: PathBuf,
    /// The folder of the sources, where document ids start.
    pub root: PathBuf,
    /// Runs at `top`.
    pub build: Option<CommandLine>,
    pub is_repository: bool,
    /// Keeps sitemend's own clone still.
    _lock: Option<std::fs::File>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddressClaim {
    /// No document of any status has this address, or had it.
    Nobody,
    /// Something has it, such as a draft or a source file. The text says what, for a person.
    Owned(String),
    /// The store's own record says that the document moved here.
    Moved(Url),
}

/// Each text names the cause and what a person should do. None holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written: the document has changed since it was read.
    #[error("the document changed since it was read")]
    Conflict,
    /// Nothing was written: someone has the document open. Try later.
    #[error("{0}")]
    Busy(String),
    /// Nothing was written, and this document needs a person.
    #[error("{0}")]
    Refused(String),
    /// Nothing was written, and no document can be until the set-up is mended: login, plugin, folder.
    #[error("{0}")]
    Setup(String),
    /// The store gave no usable answer. After a write, only reading again tells whether it happened.
    #[error("{0}")]
    Unavailable(String),
}
