//! What one write replaces: a text in a store, or several files of a project together. Undo records store these types.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

/// Names a document for good.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum DocumentId {
    /// The store's own name for one text, such as `post/7` or a source file's path.
    Single(String),
    /// The sorted paths of a [`FileSet`].
    Files(Vec<String>),
}

impl DocumentId {
    pub fn of_files(files: &FileSet) -> Self {
        Self::Files(files.keys().cloned().collect())
    }
}

impl fmt::Display for DocumentId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Single(name) => out.write_str(name),
            Self::Files(paths) => write!(out, "{}", json!(paths)),
        }
    }
}

/// Each file's text by its path from the project's top. `None` means that there is no such file.
pub type FileSet = BTreeMap<String, Option<String>>;

/// A document's content.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum DocumentBody {
    Text(String),
    /// Files that change together, in one write with one undo record.
    Files(FileSet),
}

impl DocumentBody {
    /// Starts the hashed form of a set of files.
    pub const FILES_HEADER: &str = "sitemend files 1\n";

    /// Returns the text from which versions and digests are made. They are stored, so it must never change.
    pub fn hashed_form(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Files(files) => format!("{}{:#}", Self::FILES_HEADER, json!(files)).into(),
        }
    }
}
