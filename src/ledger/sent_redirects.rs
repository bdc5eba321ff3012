//! The redirects that a store was asked to serve. A row is written before the request, and goes only once the store is
//! known not to have the redirect. So none is left behind when its move is withdrawn or forgotten.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::Ledger;
use crate::migrate_format_1::Upgrade;
use crate::storage::rows::{RowBatch, Table};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SentRedirect {
    /// The old address, as its move has it.
    pub from: String,
    /// The run that sent it. Undoing that run withdraws the move.
    pub run: u64,
}

impl Upgrade for SentRedirect {}

impl SentRedirect {
    fn key(&self) -> Vec<u8> {
        [&Table::Redirects.key(&[]), self.from.as_bytes()].concat()
    }

    pub(crate) fn put_in(&self, batch: &mut RowBatch) -> Result<()> {
        batch.put(self.key(), self)
    }
}

impl Ledger {
    pub fn sent_redirects(&self) -> Result<Vec<SentRedirect>> {
        self.scan(Table::Redirects.key(&[])).collect()
    }

    pub fn save_sent_redirects(&self, sent: &[SentRedirect]) -> Result<()> {
        self.update(|batch| sent.iter().try_for_each(|one| one.put_in(batch)))
    }

    pub fn forget_sent_redirects(&self, sent: &[SentRedirect]) -> Result<()> {
        if sent.is_empty() { Ok(()) } else { self.remove_rows(&Vec::from_iter(sent.iter().map(SentRedirect::key))) }
    }
}
