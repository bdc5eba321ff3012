//! Looks up the addresses that a link may be pointed at.

use super::hash_index::HashIndex;
use crate::address_key::{address_key, last_segment_key, path_key, segments, words_key};
use crate::identity::{FileIdentity, Identity};
use crate::language::SiteLanguages;
use crate::site_memory::{RememberedAddress, SiteMemory};

/// A lookup reads no more addresses than this. A name that more pages have says nothing.
pub(super) const MAX_PER_KEY: usize = 2_000;

pub(super) fn is_destination(address: &RememberedAddress) -> bool {
    !address.is_gone() && address.identity != Identity::RedirectStub
}

/// Lists the destinations with their positions in the memory.
pub(super) fn destinations(memory: &SiteMemory) -> impl Iterator<Item = (usize, &RememberedAddress)> + Clone {
    memory.addresses.iter().enumerate().filter(|(_, address)| is_destination(address))
}

pub(super) fn folder_key(name: &str) -> String {
    segments(name).split_last().map(|(_, folder)| path_key(folder)).unwrap_or_default()
}

pub(super) struct LivingIndex {
    by_key: HashIndex,
    by_words: HashIndex,
    by_last_segment: HashIndex,
    by_folder: HashIndex,
    by_file_size: HashIndex,
    pub languages: SiteLanguages,
}

impl LivingIndex {
    pub(super) fn of(memory: &SiteMemory, root: &str) -> Self {
        let index_by = |key: fn(&str) -> String| destinations(memory).map(|(at, one)| (key(&one.name), at)).collect();
        let declared = destinations(memory).filter_map(|(_, one)| Some((&*one.name, one.page()?.language)));
        let size_and_position = |(position, one): (usize, &RememberedAddress)| match one.identity {
            Identity::File(file) => Some((file.size, position)),
            _ => None,
        };
        Self {
            by_key: index_by(address_key),
            by_words: index_by(words_key),
            by_last_segment: index_by(last_segment_key),
            by_folder: index_by(folder_key),
            by_file_size: destinations(memory).filter_map(size_and_position).collect(),
            languages: SiteLanguages::of(root, declared),
        }
    }

    pub(super) fn count_with_last_segment(&self, key: &str) -> usize {
        self.by_last_segment.get(key).len()
    }

    pub(super) fn with_key<'m>(&self, memory: &'m SiteMemory, key: &str) -> std::vec::IntoIter<&'m RememberedAddress> {
        look_up(&self.by_key, memory, key, address_key)
    }

    pub(super) fn with_words<'m>(
        &self,
        memory: &'m SiteMemory,
        key: &str,
    ) -> std::vec::IntoIter<&'m RememberedAddress> {
        look_up(&self.by_words, memory, key, words_key)
    }

    pub(super) fn with_last_segment<'m>(
        &self,
        memory: &'m SiteMemory,
        key: &str,
    ) -> std::vec::IntoIter<&'m RememberedAddress> {
        look_up(&self.by_last_segment, memory, key, last_segment_key)
    }

    pub(super) fn files_like<'m>(
        &'m self,
        memory: &'m SiteMemory,
        file: FileIdentity,
    ) -> impl Iterator<Item = &'m RememberedAddress> {
        let found = self.by_file_size.get(file.size).take(MAX_PER_KEY).map(|position| &memory.addresses[position]);
        found.filter(move |address| address.identity == Identity::File(file))
    }

    pub(super) fn in_folder<'m>(&self, memory: &'m SiteMemory, key: &str) -> std::vec::IntoIter<&'m RememberedAddress> {
        look_up(&self.by_folder, memory, key, folder_key)
    }
}

fn look_up<'m>(
    index: &HashIndex,
    memory: &'m SiteMemory,
    key: &str,
    key_of: fn(&str) -> String,
) -> std::vec::IntoIter<&'m RememberedAddress> {
    let found = index.get(key).take(MAX_PER_KEY).map(|position| &memory.addresses[position]);
    found.filter(|address| key_of(&address.name) == key).collect::<Vec<_>>().into_iter()
}
