//! The keys of the database's rows, and batches of rows.

use anyhow::Result;
use serde::Serialize;
use sitemend_rules::Slug;

/// The first byte of a key. Ids follow it, big-endian, so that keys sort as ids do.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Table {
    Bugs = b'b',
    /// This table gives a bug's id by its page and rule.
    Titles = b't',
    Notes = b'n',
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
}

pub(crate) fn title_key(page: &str, rule: &Slug) -> Vec<u8> {
    [Table::Titles.key(&[]), format!("{rule}: {page}").into_bytes()].concat()
}

pub(crate) fn first_id(key: &[u8]) -> u64 {
    key.get(1..9).and_then(|id| id.try_into().ok()).map_or(0, u64::from_be_bytes)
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
        let value = serde_json::to_vec(row)?;
        self.bytes += value.len();
        self.rows.insert(key, value);
        Ok(())
    }
}
