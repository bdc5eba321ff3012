//! What the sweeps remember of the elements that journeys, counters and stamps select.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ElementMemory;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct SelectorState {
    pub elements: ElementMemory,
    /// The page that each journey last ended on.
    pub endings: BTreeMap<String, String>,
    pub model: ModelUse,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ModelUse {
    /// The day of the last question, in days since 1970 by UTC.
    pub day: i64,
    /// How many questions were asked on that day.
    pub questions: u32,
    /// The digest of each question and the selector that it got, if any, oldest first.
    pub answers: Vec<(String, Option<String>)>,
}
