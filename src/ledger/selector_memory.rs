//! Stores what the sweeps remember of the elements that journeys, counters and stamps select.

use anyhow::Result;
use sitemend_config::Config;
use sitemend_page::element_fingerprint::SelectorState;

use crate::{Ledger, json_file};

const FILE: &str = "selectors.json";

impl Ledger {
    /// Reads the selectors' state with no lock and makes no folder, so that an audit can heal as a sweep does, and
    /// still leave no state.
    pub fn read_remembered(config: &Config) -> Result<Option<SelectorState>> {
        json_file::read(&config.state_folder().join(FILE))
    }

    pub(crate) fn selector_state(&self) -> Result<Option<SelectorState>> {
        self.folder.read(FILE)
    }

    pub fn save_selector_state(&self, state: &SelectorState) -> Result<()> {
        self.folder.write(FILE, state)
    }
}
