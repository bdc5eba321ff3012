//! Bugs as lists need them: a million that have one cause are a million pages, and not a million copies of that cause.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Bug, BugHeader};

/// A bug whose common part other bugs may share.
#[derive(Clone)]
pub struct ListedBug {
    pub id: u64,
    pub page: Box<str>,
    /// The rest of the bug. Its own `id` and `page`, and its occurrences' lines and columns, mean nothing.
    pub common: Arc<Bug>,
}

impl ListedBug {
    pub fn header(&self) -> BugHeader<'_> {
        BugHeader { id: self.id, page: &self.page, ..self.common.header() }
    }
}

impl From<Bug> for ListedBug {
    fn from(bug: Bug) -> Self {
        Self { id: bug.id, page: bug.page.as_str().into(), common: Arc::new(bug) }
    }
}

/// Remembers what was worked out from the common parts of the latest bugs.
pub struct CommonPartMemo<T> {
    /// Each value keeps its common part, so that no other takes that address.
    by_address: FxHashMap<usize, (Arc<Bug>, T)>,
}

impl<T> Default for CommonPartMemo<T> {
    fn default() -> Self {
        Self { by_address: FxHashMap::default() }
    }
}

impl<T> CommonPartMemo<T> {
    const MAX_KEPT: usize = 256;

    pub fn get_or_make(&mut self, bug: &ListedBug, make: impl FnOnce(&Bug) -> T) -> &mut T {
        if self.by_address.len() >= Self::MAX_KEPT {
            self.by_address.clear();
        }
        let entry = self.by_address.entry(Arc::as_ptr(&bug.common).addr());
        &mut entry.or_insert_with(|| (bug.common.clone(), make(&bug.common))).1
    }
}
