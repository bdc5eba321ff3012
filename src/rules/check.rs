//! One `[[check]]` of a rule file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::Rule;
use super::{Outcome, Slug};
use crate::page::Page;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Check {
    pub builtin: Option<Slug>,
    #[serde(default)]
    pub safe: bool,
}

impl Check {
    pub fn validate(&self) -> Result<(), (&'static str, &'static str)> {
        self.builtin.as_ref().map(drop).ok_or(("this check tests nothing", "give it `builtin`"))
    }
}

pub fn run(_: &Check, _: &Rule, _: &Page, outcome: &mut Outcome) {
    outcome.applied = false;
}
