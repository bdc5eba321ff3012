//! Keeps the packs that were read lately, and finds packed bugs by their titles, for which there are no rows.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::{Arc, MutexGuard};

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sitemend_base::locked;
use sitemend_rules::Slug;

use super::pack::BugPack;
use crate::Ledger;
use crate::storage::id_blocks::id_at;
use crate::storage::rows::{self, Table};

const MAX_PACKS: usize = 64;
/// No bug with a higher id is packed, so that an entry of the index of titles has 8 bytes.
pub(super) const MAX_PACKED_ID: u64 = u32::MAX as u64;

/// The hash of a title, and the id of a bug that may have it.
pub(super) type TitleEntry = (u32, u32);

#[derive(Default)]
pub(crate) struct PackCache {
    /// See [`Ledger::reopenings`].
    reopenings: u64,
    /// `None` says that the block has no pack.
    packs: FxHashMap<u64, Option<Arc<BugPack>>>,
    /// It is built when a title is first looked up.
    titles: Option<BTreeSet<TitleEntry>>,
}

pub(super) fn title_entry(page: &str, rule: &Slug, id: u64) -> TitleEntry {
    let hash = FxBuildHasher.hash_one((rule, page));
    ((hash ^ hash >> 32) as u32, id as u32)
}

impl Ledger {
    pub(super) fn pack(&self, block: u64) -> Result<Option<Arc<BugPack>>> {
        // The lock is held while the pack is read, so that one which is being replaced does not stay in the cache.
        let mut cache = self.pack_cache();
        if let Some(pack) = cache.packs.get(&block) {
            return Ok(pack.clone());
        }
        let pack = self.read_pack(block)?.map(Arc::new);
        if cache.packs.len() >= MAX_PACKS {
            cache.packs.clear();
        }
        cache.packs.insert(block, pack.clone());
        Ok(pack)
    }

    /// Lists the ids of the packed bugs that may have this title.
    pub(super) fn packed_ids_for(&self, page: &str, rule: &Slug) -> Result<Vec<u64>> {
        let mut cache = self.pack_cache();
        let titles = match &mut cache.titles {
            Some(titles) => titles,
            missing => missing.insert(self.read_packed_titles()?),
        };
        let (hash, _) = title_entry(page, rule, 0);
        Ok(titles.range((hash, 0)..=(hash, u32::MAX)).map(|(_, id)| u64::from(*id)).collect())
    }

    /// Takes note that packs may have been stored, with bugs of these titles.
    pub(super) fn refresh_packs(&self, titles: Vec<TitleEntry>) {
        let mut cache = self.pack_cache();
        cache.packs.clear();
        if let Some(known) = &mut cache.titles {
            known.extend(titles);
        }
    }

    fn pack_cache(&self) -> MutexGuard<'_, PackCache> {
        let (mut cache, reopenings) = (locked(&self.packs), self.reopenings());
        if cache.reopenings != reopenings {
            *cache = PackCache { reopenings, ..PackCache::default() };
        }
        cache
    }

    fn read_pack(&self, block: u64) -> Result<Option<BugPack>> {
        let Some(row) = self.db.get(&Table::Packs.key(&[block]))? else { return Ok(None) };
        let update = self.db.get(&Table::PackUpdates.key(&[block]))?;
        BugPack::decode(&row, update.as_deref()).map(Some).map_err(|error| self.folder.damaged(error))
    }

    fn read_packed_titles(&self) -> Result<BTreeSet<TitleEntry>> {
        let mut titles = Vec::new();
        for row in self.db.scan(Table::Packs.key(&[])) {
            let block = rows::first_id(&row?.0);
            let Some(pack) = self.read_pack(block)? else { continue };
            for (slot, member) in &pack.members {
                titles.push(title_entry(&member.page, &pack.commons[member.common].rule, id_at(block, *slot)));
            }
        }
        Ok(titles.into_iter().collect())
    }
}
