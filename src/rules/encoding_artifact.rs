//! `encoding-artifact`.

use super::Outcome;
use crate::page::Page;

pub fn check(_: &Page, outcome: &mut Outcome) {
    outcome.applied = false;
}
