//! `freshness`.

use super::Outcome;
use crate::page::Page;

pub fn check(_: &Page, _: &super::Facts, _: &[crate::config::freshness::Promise], outcome: &mut Outcome) {
    outcome.applied = false;
}
