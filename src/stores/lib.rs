//! Reads and writes a site's content where it is stored: WordPress, Ghost, a folder, a git repository or a JSON API.
//!
//! Start at the [`Store`] trait. [`open`] picks the implementation that the config's `[cms]` section names, and each
//! implementation has a module of its own. `files::generators` holds what is known of static site generators.
//!
//! A store never decides what to repair: the healer's write gate does. A store only promises that a write is refused
//! if the document has changed since it was read.

mod api_client;
mod error;
pub mod files;
mod ghost;
pub mod git;
pub mod move_keeper;
mod page_match;
mod places;
mod rest;
mod source_paths;
mod url_shape;
pub mod wordpress;

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use sitemend_base::document::{DocumentBody, DocumentId, FileSet};
use sitemend_base::error::UserError;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use sitemend_evidence::moves::{SourceAddress, StoreHistory};
use sitemend_page::{Page, Syntax};
use url::Url;

pub use self::error::{StoreError, StoreResult};
use self::move_keeper::MoveKeeper;
pub use self::places::{DocumentRole, FoundPlace, PlaceQuery};
pub use self::source_paths::SourcePaths;
use self::url_shape::segments_of;

#[async_trait]
pub trait Store: Send + Sync {
    /// Checks, without writing, that the login works and the version guard is in place. Returns what it found.
    async fn check(&self) -> StoreResult<String>;

    /// Runs [`Store::check`] and then tries the guard, leaving every text as it was. `doctor` calls this.
    async fn prove_guard(&self) -> StoreResult<String> {
        self.check().await
    }

    /// Finds the one published document that a public page shows.
    async fn locate(&self, page: &Page) -> StoreResult<DocumentId>;

    /// Searches the places that many pages may show, such as menus and titles. Their ids work as a document's does.
    async fn shared_places(&self, _query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        Ok(Vec::new())
    }

    /// Searches the places that belong to one page beside its document, such as its comments and custom fields.
    async fn places_of(&self, _page: &Page, _query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        Ok(Vec::new())
    }

    /// Reads a document as it is stored now, whatever its status.
    async fn read(&self, id: &DocumentId) -> StoreResult<StoredDocument>;

    /// Replaces the body, only if the store still holds `read.version` and the document is published. Returns the
    /// version that this very write left, spelt as `read` spells it. `summary` is for the store's history: a
    /// subject, and the details after a blank line. Only the write gate calls this.
    async fn write(&self, read: &StoredDocument, body: &str, summary: &str) -> StoreResult<String>;

    /// Does what [`Store::write`] does, for a set of files. Only a store with a [`Store::project_tree`] has those.
    async fn write_files(&self, _read: &StoredDocument, _files: &FileSet, _summary: &str) -> StoreResult<String> {
        Err(StoreError::refused("this store has no files"))
    }

    /// Says what the store knows of one of the site's addresses that readers cannot reach. Fails with `Refused` where
    /// the store cannot tell, as for a file that it keeps no record of.
    async fn claim_on(&self, address: &Url) -> StoreResult<AddressClaim>;

    /// Does what [`Store::claim_on`] does, and may miss what was changed in the last few seconds. That is enough to keep
    /// a link, and not to remove one.
    async fn recent_claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        self.claim_on(address).await
    }

    /// Whether another site of the same installation, such as one of a WordPress network, lives on the address's host.
    async fn has_site_at(&self, _address: &Url) -> StoreResult<bool> {
        Ok(false)
    }

    /// Returns the part of the store that finds moved pages and redirects their visitors, if it has one.
    fn move_keeper(&self) -> Option<&dyn MoveKeeper> {
        None
    }

    /// Lists the source file of each published page, if the store has files.
    async fn sources(&self) -> StoreResult<Vec<SourceAddress>> {
        Ok(Vec::new())
    }

    /// Says what became of the files that the store once had. `sources` are those that it has just listed.
    async fn history(&self, _sources: &[SourceAddress]) -> StoreResult<StoreHistory> {
        Ok(StoreHistory::default())
    }

    /// Returns the store's files as they are now, if it has files. Several can be read and written as one [`FileSet`].
    async fn project_tree(&self) -> StoreResult<Option<ProjectTree>> {
        Ok(None)
    }

    /// Makes the folder that the config serves in place of the site, where no person can have built it.
    async fn prepare_built_folder(&self) -> StoreResult<()> {
        Ok(())
    }

    /// Brings a run's writes to the public site, where that is a step of its own. `Refused` means that the site does
    /// not build with them; after any other error they stand, and this can be called again.
    async fn publish(&self) -> StoreResult<()> {
        Ok(())
    }
}

/// Opens the store that the config names. Reads its secrets, but sends nothing yet.
pub async fn open(config: &Config) -> anyhow::Result<Box<dyn Store>> {
    let help = "Add one, so that sitemend knows where the content is stored.";
    Ok(match config.cms.as_ref().ok_or_else(|| UserError::new("the config has no [cms] section", help))? {
        CmsConfig::WordPress(settings) => Box::new(wordpress::WordPressStore::open(config, settings).await?),
        CmsConfig::Ghost(settings) => Box::new(ghost::GhostStore::open(config, settings).await?),
        CmsConfig::Files(settings) => Box::new(files::FileStore::open(config, settings)),
        CmsConfig::Git(settings) => Box::new(git::GitStore::open(config, settings)?),
        CmsConfig::Rest(settings) => Box::new(rest::RestStore::open(config, settings).await?),
    })
}

fn content_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Decodes an API's base64, which must hold UTF-8.
fn text_from_base64(packed: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(packed).ok()?).ok()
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

/// Answers [`Store::claim_on`] for an address of a kind that the store has no record of.
fn cannot_tell(why: &str) -> StoreResult<AddressClaim> {
    Err(StoreError::refused(why))
}

/// A document as a store holds it.
#[derive(Clone, Debug)]
pub struct StoredDocument {
    pub id: DocumentId,
    /// The version changes whenever `body` does. Only the store interprets it.
    pub version: String,
    /// The stored source. Writing it back unchanged changes no byte.
    pub body: DocumentBody,
    pub syntax: Syntax,
    pub role: DocumentRole,
    /// What a write must leave as it is: title, status, dates, permissions.
    pub untouchable: BTreeMap<String, String>,
    /// Where a person edits it: a URL or a file's path.
    pub edit_at: String,
    pub published: Option<Timestamp>,
    /// The source file that it is, if its generator is known.
    pub origin: Option<files::ProjectFile>,
}

impl StoredDocument {
    /// Returns the document with another text. Its version is then stale.
    pub fn with_text(&self, text: String) -> Self {
        Self { body: DocumentBody::Text(text), ..self.clone() }
    }

    /// Whether the store says that only signed-in readers get all of it.
    pub fn is_for_members(&self) -> bool {
        self.untouchable.get("visibility").is_some_and(|visibility| visibility != "public")
    }

    /// Returns the stored source of a single document. A set of files has no text of its own.
    pub fn text(&self) -> &str {
        match &self.body {
            DocumentBody::Text(text) => text,
            DocumentBody::Files(_) => "",
        }
    }
}

/// Returns the store's own name for a document that must be a single text.
fn single_name(id: &DocumentId) -> StoreResult<&str> {
    match id {
        DocumentId::Single(name) => Ok(name),
        DocumentId::Files(_) => Err(StoreError::refused(format!("{id} is a set of files, and not one document"))),
    }
}

/// A project on this machine's disk.
pub struct ProjectTree {
    /// The project's folder, with its links resolved. The paths of a [`FileSet`] start here.
    pub top: PathBuf,
    /// The folder of the sources, where document ids start.
    pub root: PathBuf,
    /// The site's build command, which runs at `top`.
    pub build: Option<CommandLine>,
    pub is_repository: bool,
    /// This lock keeps sitemend's own clone from changing.
    _lock: Option<std::fs::File>,
}

/// What a store knows of an address that readers cannot reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddressClaim {
    /// No document of any status has this address, or had it.
    Nobody,
    /// Something has it, such as a draft or a source file. The text says what, for a person.
    Owned(String),
    /// The store's own record says that the document moved here.
    Moved(Url),
}
