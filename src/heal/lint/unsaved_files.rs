//! Files as an editor has them, or as they will be after a change, laid over those on the disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sitemend_stores::files::generators::Projects;

/// Texts by absolute path. `None` hides a file.
#[derive(Clone, Default)]
pub struct UnsavedFiles(BTreeMap<PathBuf, Option<Arc<str>>>);

impl UnsavedFiles {
    pub fn set(&mut self, file: PathBuf, text: &str) {
        self.0.insert(file, Some(text.strip_prefix('\u{feff}').unwrap_or(text).into()));
    }

    pub(super) fn hide(&mut self, file: PathBuf) {
        self.0.insert(file, None);
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|(_, text)| text.is_some()).map(|(path, _)| path)
    }

    pub(super) fn text(&self, file: &Path) -> Option<&str> {
        self.0.get(file)?.as_deref()
    }

    /// Returns projects that see these texts.
    pub(super) fn projects(&self) -> Arc<Projects> {
        let projects = Arc::<Projects>::default();
        self.0.iter().for_each(|(file, text)| projects.files().assume(file, text.clone()));
        projects
    }
}
