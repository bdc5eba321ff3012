//! `vocab-drift`.

use super::Outcome;
use crate::page::Page;

pub struct Vocabulary;

impl Vocabulary {
    pub fn new(_: &[crate::config::vocabulary::Term]) -> anyhow::Result<Self> {
        Ok(Self)
    }
}

pub fn check(_: &Page, _: &Vocabulary, outcome: &mut Outcome) {
    outcome.applied = false;
}
