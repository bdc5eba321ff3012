//! What the sweeps remember of the elements that journeys, counters and stamps select.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Ledger, folder};
use crate::config::Config;
use crate::relocate::Memory;

const FILE: &str = "selectors.json";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Remembered {
    pub elements: Memory,
    /// The page that each journey last ended on.
    pub endings: BTreeMap<String, String>,
    pub model: ModelUse,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ModelUse {
    /// Days since 1970, by UTC.
    pub day: i64,
    /// On that day.
    pub questions: u32,
    /// The digest of a question, and the selector that it got, if any. The oldest first.
    pub answers: Vec<(String, Option<String>)>,
}

impl Remembered {
    /// Needs no lock and makes no folder, so that an audit can heal as a sweep does, and still leave no state.
    pub fn read(config: &Config) -> Result<Option<Self>> {
        folder::read(&config.state_folder().join(FILE))
    }
}

impl Ledger {
    pub fn remembered(&self) -> Result<Option<Remembered>> {
        self.folder.read(FILE)
    }

    pub fn save_remembered(&self, remembered: &Remembered) -> Result<()> {
        self.folder.write(FILE, remembered)
    }
}
