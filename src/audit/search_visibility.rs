//! Which of the site's pages search engines may list, for the next sweep to compare with.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::name_list::NameList;
use sitemend_crawl::link_graph::UrlId;

use crate::page_result::indexing::PageIndexing;

/// What the pages that were read tell search engines. Each is in at least one of the three lists.
#[derive(Default)]
pub struct SearchVisibility {
    pub start_page: String,
    /// The sorted fingerprints of the names of those that may be listed.
    pub indexable: Vec<u64>,
    /// Likewise, those that are dead or that redirect.
    pub gone: Vec<u64>,
    pub noindex: NameList,
    /// Those whose canonical address is on another host, by that host.
    pub foreign_canonicals: BTreeMap<Arc<str>, NameList>,
}

/// The pages that may not be listed, during the crawl. A page that may be takes no room.
#[derive(Default)]
pub(crate) struct UnlistedPages {
    noindex: FxHashSet<UrlId>,
    redirects: FxHashSet<UrlId>,
    canonical_hosts: FxHashMap<UrlId, Arc<str>>,
    /// A million pages may name the same host.
    hosts: FxHashSet<Arc<str>>,
}

impl UnlistedPages {
    /// Replaces what an earlier reading of the page said.
    pub(crate) fn record(&mut self, id: UrlId, indexing: PageIndexing) {
        for (pages, is_in) in [(&mut self.noindex, indexing.is_noindex), (&mut self.redirects, indexing.is_redirect)] {
            if is_in {
                pages.insert(id);
            } else {
                pages.remove(&id);
            }
        }
        self.canonical_hosts.remove(&id);
        if let Some(host) = indexing.canonical_host {
            let host = self.hosts.get(&*host).cloned().unwrap_or_else(|| host.into());
            self.hosts.insert(host.clone());
            self.canonical_hosts.insert(id, host);
        }
    }

    pub(crate) fn into_visibility<'n>(
        self,
        start_page: &str,
        read: impl Iterator<Item = (UrlId, &'n str)>,
        gone: impl Iterator<Item = &'n str>,
    ) -> SearchVisibility {
        let mut gone: Vec<u64> = gone.map(fingerprint_of).collect();
        let (mut indexable, mut noindex, mut by_host) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<&str>>::new());
        for (id, name) in read {
            if self.redirects.contains(&id) {
                gone.push(fingerprint_of(name));
                continue;
            }
            let (is_noindex, host) = (self.noindex.contains(&id), self.canonical_hosts.get(&id));
            if is_noindex {
                noindex.push(name);
            }
            match host {
                Some(host) => by_host.entry(host.clone()).or_default().push(name),
                None if !is_noindex => indexable.push(fingerprint_of(name)),
                None => {}
            }
        }
        indexable.sort_unstable();
        gone.sort_unstable();
        let foreign_canonicals = by_host.into_iter().map(|(host, names)| (host, names.into_iter().collect())).collect();
        let noindex = noindex.into_iter().collect();
        SearchVisibility { start_page: start_page.into(), indexable, gone, noindex, foreign_canonicals }
    }
}
