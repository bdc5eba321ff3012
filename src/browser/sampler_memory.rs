//! What one sweep tells the next of the site's templates. Each part holds until the code of its scripts changes.
//!
//! A sweep still renders one page of each template. Of all pages with the same scripts, it also renders two that have
//! not had their turn. So where a hundred pages have a script that acts on one of them, that is met within fifty
//! sweeps. From then on its template is rendered, until a sweep sees no page of it change.

use futures::future::join_all;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::script_files::ScriptFiles;

#[derive(Default, Deserialize, Serialize)]
pub struct SamplerMemory {
    /// The sets of files that are all stock scripts, by the hash of their addresses.
    pub(crate) stock: FxHashMap<u64, VersionedFiles>,
    /// The templates that have the same scripts, by the hash of those.
    pub(crate) families: FxHashMap<u64, FamilyMemory>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct VersionedFiles {
    pub urls: Vec<Url>,
    /// A hash of their code, once that has been read.
    version: Option<u64>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct FamilyMemory {
    pub files: VersionedFiles,
    /// Whether rendering changes a template, by the hash of its slots.
    pub verdicts: FxHashMap<u64, bool>,
    /// The fingerprints of the pages that have had their turn as a sample.
    pub sampled: FxHashSet<u64>,
}

impl VersionedFiles {
    pub(crate) fn new(urls: Vec<Url>) -> Self {
        Self { urls, version: None }
    }

    /// Reads the files, and leaves a version only if it is the first or has not changed.
    async fn check(&mut self, files: &ScriptFiles) {
        let now = files.version(&self.urls).await;
        self.version = now.filter(|now| self.version.is_none_or(|before| before == *now));
    }
}

impl SamplerMemory {
    /// Reads the scripts. It notes the version of those that are new here, and forgets those that have changed.
    pub async fn checked(mut self, files: &ScriptFiles) -> Self {
        let all = self.stock.values_mut().chain(self.families.values_mut().map(|family| &mut family.files));
        join_all(all.map(|scripts| scripts.check(files))).await;
        self.stock.retain(|_, scripts| scripts.version.is_some());
        self.families.retain(|_, family| family.files.version.is_some());
        self
    }
}
