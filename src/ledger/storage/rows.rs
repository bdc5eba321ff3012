//! The keys of the database's rows, and batches of rows.

use std::ops::Range;

use anyhow::Result;
use serde::Serialize;
use sitemend_rules::Slug;

use super::id_blocks::{BLOCK_SIZE, id_at};

/// The first byte of a key. Ids follow it, big-endian, so that keys sort as ids do.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Table {
    Bugs = b'b',
    /// This table gives a bug's id by its page and rule.
    Titles = b't',
    /// This table's keys go on with a bug's id, and a number that puts its notes in order.
    Notes = b'n',
    /// This table's keys go on with a block of bug ids, and not with one id.
    Packs = b'k',
    /// So do these.
    PackUpdates = b'u',
    /// This table's keys go on with a block, and a number of the same series as a note's.
    SharedNotes = b's',
    Runs = b'r',
    Pulls = b'p',
    Writes = b'w',
    Proposals = b'g',
    RemovedLinks = b'x',
    /// This table's keys go on with an address, and not with ids.
    Moves = b'm',
    /// So do these.
    Redirects = b'd',
    /// This table has one row: the number of batches that have been stored.
    Commits = b'c',
}

impl Table {
    pub(crate) fn key(self, ids: &[u64]) -> Vec<u8> {
        std::iter::once(self as u8).chain(ids.iter().flat_map(|id| id.to_be_bytes())).collect()
    }

    /// Returns the keys whose first id is this one or higher.
    pub(crate) fn keys_from(self, id: u64) -> Range<Vec<u8>> {
        self.key(&[id])..vec![self as u8 + 1]
    }

    /// Returns the keys whose first id is in this block.
    pub(crate) fn keys_of_block(self, block: u64) -> Range<Vec<u8>> {
        let mut end = self.key(&[id_at(block, BLOCK_SIZE - 1), u64::MAX]);
        end.push(0);
        self.key(&[id_at(block, 0)])..end
    }
}

pub(crate) fn title_key(page: &str, rule: &Slug) -> Vec<u8> {
    [Table::Titles.key(&[]), format!("{rule}: {page}").into_bytes()].concat()
}

pub(crate) fn first_id(key: &[u8]) -> u64 {
    key.get(1..9).and_then(|id| id.try_into().ok()).map_or(0, u64::from_be_bytes)
}

pub(crate) fn second_id(key: &[u8]) -> u64 {
    first_id(key.get(8..).unwrap_or_default())
}

/// Rows that are stored together or not at all.
#[derive(Default)]
pub(crate) struct RowBatch {
    pub rows: sled::Batch,
    /// The ids of the bugs among the rows.
    pub bugs: Vec<u64>,
    pub bytes: usize,
}

impl RowBatch {
    pub(crate) fn put(&mut self, key: Vec<u8>, row: &impl Serialize) -> Result<()> {
        self.put_bytes(key, serde_json::to_vec(row)?);
        Ok(())
    }

    pub(crate) fn put_bytes(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.bytes += value.len();
        self.rows.insert(key, value);
    }
}
