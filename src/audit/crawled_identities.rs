//! What answers at each address that a sweep has seen. That is some hundred bytes a page, so it waits on the disk.

use std::io;

use sitemend_base::name_list::NameList;
use sitemend_crawl::link_graph::UrlId;
use sitemend_evidence::identity::Identity;
use sitemend_evidence::site_memory::RememberedAddress;

use crate::record_log::{RecordLog, RecordOffset};
use crate::url_map::UrlMap;

/// The identities during the crawl.
#[derive(Default)]
pub(crate) struct CrawledIdentities {
    log: RecordLog<Identity>,
    offsets: UrlMap<RecordOffset>,
}

/// The identities of the site's living addresses, by name.
#[derive(Default)]
pub struct LivingAddresses {
    identities: CrawledIdentities,
    names: NameList,
    /// The id of each name.
    ids: Vec<UrlId>,
}

impl CrawledIdentities {
    pub(crate) fn insert(&mut self, id: UrlId, identity: Identity) {
        self.offsets.insert(id, self.log.push(&identity));
    }

    pub(crate) fn into_living<'n>(self, living: impl Iterator<Item = (UrlId, &'n str)>) -> LivingAddresses {
        let mut living: Vec<_> = living.collect();
        living.sort_unstable_by_key(|(_, name)| *name);
        living.dedup_by_key(|(_, name)| *name);
        let (ids, names) = (living.iter().map(|(id, _)| *id).collect(), living.iter().map(|(_, name)| *name).collect());
        LivingAddresses { identities: self, names, ids }
    }
}

impl LivingAddresses {
    /// Reads the addresses in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = io::Result<RememberedAddress>> {
        let CrawledIdentities { log, offsets } = &self.identities;
        self.names.iter().zip(&self.ids).map(|(name, id)| {
            let identity = offsets.get(id).map(|offset| log.get(*offset)).transpose()?;
            Ok(RememberedAddress::living(name, identity.unwrap_or_default()))
        })
    }
}
