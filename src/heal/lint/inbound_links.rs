//! Says whether other drafts or source files link to a draft's headings.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::locked;

use super::draft::Draft;
use super::generator_config;
use crate::linked_fragments::{LinkedFragments, fragments_in, wiki_key};

/// The fragments that are linked to. A folder is read only once a heading in it is about to be reworded.
pub(super) struct InboundLinks<'a> {
    /// The folder of the site's sources, where the config names one.
    root: Option<&'a Path>,
    fragments: Mutex<FxHashMap<PathBuf, LinkedFragments>>,
    in_drafts: FxHashSet<String>,
}

impl<'a> InboundLinks<'a> {
    pub(super) fn new(root: Option<&'a Path>, drafts: &[Draft]) -> Self {
        let in_drafts = drafts.iter().flat_map(|draft| fragments_in(&draft.page.source)).collect();
        Self { root, fragments: Mutex::default(), in_drafts }
    }

    /// Whether a link to any page ends in this id. Which page a source means, only its generator knows.
    pub(crate) fn link_to_id(&self, draft: &Draft, id: &str) -> bool {
        if self.in_drafts.contains(id) {
            return true;
        }
        let beside = || draft.named_path.as_deref()?.parent().map(PathBuf::from);
        let project = || generator_config::project_root(draft.named_path.as_ref()?);
        let Some(folder) = self.root.map(PathBuf::from).or_else(project).or_else(beside) else { return false };
        let mut known = locked(&self.fragments);
        known.entry(folder).or_insert_with_key(|folder| LinkedFragments::in_folder(folder)).may_contain(id)
    }

    /// Whether a wiki link names a heading by this text, which no written id can stand in for.
    pub(crate) fn link_to_heading(&self, draft: &Draft, text: &str) -> bool {
        self.link_to_id(draft, &wiki_key(text))
    }
}
