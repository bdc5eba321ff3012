//! Finds the new and changed pages of a site that is crawled continuously, so that they need not wait for their turn.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sitemend_base::locked;
use tracing::error;

use crate::watched_site::WatchedSite;

/// More changed pages than this are a rebuild of the site, which the round covers anyway.
const MAX_CHANGED_PAGES: usize = 100;

/// Each listed page with a hash of its `lastmod`.
type LastmodHashes = FxHashMap<String, u64>;

#[derive(Default)]
pub(crate) struct SitemapWatcher {
    /// The sitemap as it was last read.
    known: Option<LastmodHashes>,
    /// The pages whose stamp changed at that reading.
    changed: BTreeSet<String>,
}

impl SitemapWatcher {
    /// Some sitemaps give the time when they were made as `lastmod`. So a stamp says nothing if most of the others
    /// change with it, or if it changes at every reading.
    fn compare(&mut self, listed: LastmodHashes) -> BTreeSet<String> {
        let known = self.known.take().unwrap_or_default();
        let has_changed = |page: &&String| known.get(*page).is_some_and(|stamp| *stamp != listed[*page]);
        let changed: BTreeSet<String> = listed.keys().filter(has_changed).cloned().collect();
        let is_regenerated = changed.len() > 1 && changed.len() * 2 > known.len();
        let edited = changed.difference(&self.changed).filter(|_| !is_regenerated);
        let news = listed.keys().filter(|page| !known.contains_key(*page)).chain(edited);
        let news = news.take(MAX_CHANGED_PAGES).cloned().collect();
        *self = Self { known: Some(listed), changed };
        news
    }
}

impl WatchedSite {
    /// Asks for a check of what is new. If too many pages wait already, the round covers these.
    pub(super) async fn poll_sitemap(&self) {
        let news = self.stop.run_until_cancelled(self.changed_sitemap_pages()).await.unwrap_or_default();
        if let Err(error) = self.request_check(&news) {
            error!(event = "check failed", site = self.name, %error);
        }
    }

    /// Reads the sitemap, and gives the pages that are new or changed. If it cannot be read, the sweep says why.
    async fn changed_sitemap_pages(&self) -> BTreeSet<String> {
        let Ok(listed) = self.setup().site.sitemap_stamps().await else { return BTreeSet::new() };
        if listed.is_empty() {
            return BTreeSet::new();
        }
        let mut watcher = locked(&self.sitemap_watcher);
        if watcher.known.is_none() {
            // The ledger's inventory has no `lastmod`, so only the pages that it lacks count as new.
            let (mut known, inventory) = (listed.clone(), self.ledger.inventory().ok().flatten());
            known.retain(|page, _| inventory.as_ref().is_none_or(|inventory| inventory.sitemap.contains(page)));
            watcher.known = Some(known);
        }
        watcher.compare(listed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lastmod_that_is_only_the_time_of_day_is_no_news() {
        let mut watcher = SitemapWatcher::default();
        let mut read = |stamps: &[u64]| {
            let listed = ["a", "b", "c", "d"].into_iter().map(String::from).zip(stamps.iter().copied());
            watcher.compare(listed.collect()).into_iter().collect::<String>()
        };
        assert_eq!([read(&[1, 1, 1]), read(&[2, 2, 2]), read(&[2, 2, 2]), read(&[3, 3, 3, 3])], ["abc", "", "", "d"]);
        assert_eq!(
            [read(&[3, 3, 3, 3]), read(&[4, 3, 3, 3]), read(&[5, 3, 3, 3]), read(&[6, 4, 3, 3])],
            ["", "a", "", "b"]
        );
    }
}
