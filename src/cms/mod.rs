//! The stores that hold a site's content, behind one trait. An adapter never decides what to fix.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::Config;
use crate::page::{Page, Syntax};

#[async_trait]
pub trait Cms: Send + Sync {
    /// Proves the login and the version guard without writing, and says what it found.
    async fn check(&self) -> Result<String, CmsError>;

    /// The one published document that a public page shows.
    async fn locate(&self, page: &Page) -> Result<DocumentId, CmsError>;

    /// A document as it is stored now.
    async fn read(&self, id: &DocumentId) -> Result<Document, CmsError>;

    /// Replaces the body, only if the store still holds `read.version`. Only the write gate calls this.
    async fn write(&self, read: &Document, body: &str) -> Result<(), CmsError>;

    /// What the store knows of one of the site's addresses that readers cannot reach.
    async fn claim_on(&self, address: &Url) -> Result<Claim, CmsError>;

    /// Brings what was written to the public site, where that is a step of its own.
    async fn publish(&self) -> Result<(), CmsError> {
        Ok(())
    }
}

/// Opens the store that the config names. Reads its secrets, but sends nothing yet.
pub async fn open(config: &Config) -> anyhow::Result<Box<dyn Cms>> {
    match &config.cms {
        Some(settings) => todo!("{settings:?}"),
        None => anyhow::bail!(
            "the config has no [cms] section\nAdd one, so that sitemend knows where the content is stored."
        ),
    }
}

/// Names a document for good: it is kept in undo records.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DocumentId(pub String);

#[derive(Clone, Debug)]
pub struct Document {
    pub id: DocumentId,
    /// Changes whenever `body` does. Only the adapter reads it.
    pub version: String,
    /// The stored source. Writing it back unchanged changes no byte.
    pub body: String,
    pub syntax: Syntax,
    /// What a write must leave as it is: title, status, dates, permissions.
    pub untouchable: BTreeMap<String, String>,
    /// Where a person edits it: a URL or a file's path.
    pub edit_at: String,
    pub published: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// No document of any status has this address, or had it.
    Nobody,
    /// Something has it, such as a draft or a source file. The text says what, for a person.
    Owned(String),
    /// The store's own record says that the document moved here.
    Moved(Url),
}

/// Each text names the cause and what a person should do. None holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum CmsError {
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
