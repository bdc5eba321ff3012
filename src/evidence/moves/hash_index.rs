//! A compact index from keys to positions, for a million pages with several keys each.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

/// Each entry has 32 bits of a key's hash above a position. Two keys may share a hash, so a caller checks what it gets.
#[derive(Default)]
pub(super) struct HashIndex(Vec<u64>);

fn hash_of(key: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(key);
    (hash ^ (hash << 32)) >> 32
}

impl HashIndex {
    /// Returns the positions that have the key, in their order.
    pub(super) fn get(&self, key: impl Hash) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        let hash = hash_of(key);
        let from = &self.0[self.0.partition_point(|entry| entry >> 32 < hash)..];
        from[..from.partition_point(|entry| entry >> 32 == hash)].iter().map(|entry| *entry as u32 as usize)
    }
}

impl<Key: Hash> FromIterator<(Key, usize)> for HashIndex {
    fn from_iter<I: IntoIterator<Item = (Key, usize)>>(pairs: I) -> Self {
        let mut entries: Vec<u64> =
            pairs.into_iter().map(|(key, position)| hash_of(key) << 32 | position as u64).collect();
        entries.sort_unstable();
        entries.dedup();
        Self(entries)
    }
}
