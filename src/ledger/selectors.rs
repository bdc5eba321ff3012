//! Stores what the sweeps remember of the elements that journeys, counters and stamps select.

use anyhow::Result;
use sitemend_config::Config;
use sitemend_page::relocate::Remembered;

use crate::{Ledger, folder};

const FILE: &str = "selectors.json";

impl Ledger {
    /// Needs no lock and makes no folder, so that an audit can heal as a sweep does, and still leave no state.
    pub fn read_remembered(config: &Config) -> Result<Option<Remembered>> {
        folder::read(&config.state_folder().join(FILE))
    }

    pub fn remembered(&self) -> Result<Option<Remembered>> {
        self.folder.read(FILE)
    }

    pub fn save_remembered(&self, remembered: &Remembered) -> Result<()> {
        self.folder.write(FILE, remembered)
    }
}
