//! A document's place in its generator's project, which is what gives its links their meaning.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sitemend_base::document::DocumentId;
use sitemend_base::error::UserError;
use url::Url;

use super::generators::{Project, paths};
use super::{FileStore, SourceFile, protected_files};
use crate::{DocumentRole, FoundPlace, StoreResult, StoredDocument};

/// A source file of a project whose generator is known.
#[derive(Clone)]
pub struct ProjectFile {
    pub project: Arc<Project>,
    pub path: PathBuf,
    /// The folder where the store's ids start.
    root: PathBuf,
}

impl ProjectFile {
    /// Takes a file that no store has named, so its ids start at the top of the project.
    pub fn new(project: Arc<Project>, path: &Path) -> Self {
        Self { root: project.layout().root.clone(), project, path: path.into() }
    }

    /// Lists the documents that this file takes in.
    pub fn included_ids(&self) -> Vec<DocumentId> {
        self.project.includes(&self.path).iter().filter_map(|file| id_of(file, &self.root)).collect()
    }
}

fn id_of(file: &Path, root: &Path) -> Option<DocumentId> {
    Some(DocumentId::Single(paths::relative(&format!("{}/", root.to_str()?), file.to_str()?)))
}

impl fmt::Debug for ProjectFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.path.fmt(out)
    }
}

impl FileStore {
    /// Returns the project that the root is, or lies in, if sitemend knows how its generator builds.
    pub(crate) fn generator_project(&self) -> Option<Arc<Project>> {
        self.projects.around(&self.index.root).filter(|project| project.has_addresses())
    }

    /// Reads a source file. It blocks.
    pub(super) fn read_source(&self, id: DocumentId, path: &Path) -> StoreResult<StoredDocument> {
        let mut document = SourceFile::load(path)?.into_document(id, path.display().to_string());
        let path = paths::absolute(path);
        let reading = Some(self.projects.of(&path)).filter(|project| project.has_addresses() && !project.is_plain());
        let including = || self.generator_project().filter(|project| !project.pages_including(&path).is_empty());
        let Some(project) = reading.or_else(including) else { return Ok(document) };
        if !project.site().is_published(&path) && !project.pages_including(&path).is_empty() {
            document.role = DocumentRole::Place { name: format!("the included file {}", document.id), is_shared: true };
        }
        document.origin = Some(ProjectFile { project, path, root: paths::absolute(&self.index.root) });
        Ok(document)
    }

    /// Lists the files that the source of a public page takes in. It blocks.
    pub(super) fn included_files(&self, page: &Url) -> Vec<FoundPlace> {
        let Some(project) = self.generator_project() else { return Vec::new() };
        let source = Project::address_in(page, &self.index.site).and_then(|address| project.source_of(&address));
        let root = paths::absolute(&self.index.root);
        let place = |file: PathBuf| {
            let refusal = protected_files::check(&file, Some(&root), self.build.as_ref()).err();
            let obstacle = refusal.map(|why| UserError::from(why.to_string()));
            let document = self.read_source(id_of(&file, &root)?, &file).ok()?;
            Some(FoundPlace { document, label: None, page: None, obstacle })
        };
        source.iter().flat_map(|source| project.includes(source)).filter_map(place).collect()
    }
}
