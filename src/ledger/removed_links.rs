//! An index of the links that each repair has removed, so that no run has to read every undo record. It is made from
//! those records, and so is in no export.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Ledger;
use crate::migrate_format_1::Upgrade;
use crate::storage::rows::{RowBatch, Table};

/// The links that one write removed. Most writes removed none.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RemovedLinks {
    pub write: u64,
    pub links: Vec<RemovedLink>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RemovedLink {
    pub address: Url,
    /// The archive's copy that the link was given, if it was not removed outright.
    pub copy: Option<Url>,
    /// Whether a person ordered the removal, or accepted the copy.
    pub is_by_person: bool,
    /// When the address was last requested.
    pub asked: Timestamp,
}

impl Upgrade for RemovedLinks {}

impl Ledger {
    /// Lists the rows of the writes that have been indexed.
    pub fn removed_links(&self) -> Result<Vec<RemovedLinks>> {
        self.scan(Table::RemovedLinks.key(&[])).collect()
    }

    pub fn save_removed_links(&self, rows: &[RemovedLinks]) -> Result<()> {
        const ROWS_PER_BATCH: usize = 5000;
        let put = |batch: &mut RowBatch, row: &RemovedLinks| batch.put(Table::RemovedLinks.key(&[row.write]), row);
        rows.chunks(ROWS_PER_BATCH)
            .try_for_each(|rows| self.update(|batch| rows.iter().try_for_each(|row| put(batch, row))))
    }
}
