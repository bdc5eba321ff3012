//! The texts that the editor has open.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lsp_types::{TextDocumentContentChangeEvent, Uri};
use sitemend_heal::lint::UnsavedFiles;
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::paths;
use url::Url;

use super::positions::LinePositions;

pub(super) struct OpenDocument {
    /// The address as the editor spells it.
    pub uri: Uri,
    pub version: i32,
    pub text: String,
}

#[derive(Default)]
pub(super) struct OpenDocuments(pub BTreeMap<PathBuf, OpenDocument>);

pub(super) fn path_of(uri: &str) -> Result<PathBuf> {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    Ok(paths::absolute(&path.context("only files on this machine are checked")?))
}

impl OpenDocuments {
    /// Takes only the kinds of file that `lint` reads.
    pub(super) fn open(&mut self, uri: Uri, version: i32, text: &str) -> Option<PathBuf> {
        let path = path_of(uri.as_str()).ok()?;
        SourceFormat::of(&path)?.syntax()?;
        self.0.insert(path.clone(), OpenDocument { uri, version, text: text.trim_start_matches('\u{feff}').into() });
        Some(path)
    }

    pub(super) fn change(
        &mut self,
        uri: &Uri,
        version: i32,
        changes: Vec<TextDocumentContentChangeEvent>,
    ) -> Option<PathBuf> {
        let path = path_of(uri.as_str()).ok()?;
        let document = self.0.get_mut(&path)?;
        for change in changes {
            let lines = LinePositions::of(&document.text);
            let (start, end) = change
                .range
                .map_or((0, document.text.len()), |range| (lines.offset(range.start), lines.offset(range.end)));
            document.text.replace_range(start..end.max(start), change.text.trim_start_matches('\u{feff}'));
        }
        document.version = version;
        Some(path)
    }

    pub(super) fn get(&self, uri: &Uri) -> Option<(&Path, &OpenDocument)> {
        self.0.get_key_value(&path_of(uri.as_str()).ok()?).map(|(path, document)| (path.as_path(), document))
    }

    /// Returns the editor's own spelling if it has the file open.
    pub(super) fn uri_of(&self, file: &Path) -> Option<Uri> {
        self.0.get(file).map(|open| open.uri.clone()).or_else(|| {
            // The protocol's addresses are stricter than a browser's.
            let url = Url::from_file_path(file).ok()?;
            url.as_str().replace('[', "%5B").replace(']', "%5D").replace('|', "%7C").replace('^', "%5E").parse().ok()
        })
    }

    pub(super) fn unsaved(&self) -> UnsavedFiles {
        let mut unsaved = UnsavedFiles::default();
        self.0.iter().for_each(|(path, document)| unsaved.set(path.clone(), &document.text));
        unsaved
    }
}
