//! `counter-sanity`.

use super::Outcome;
use crate::page::Page;

pub fn check(_: &Page, _: &super::Facts, _: &[crate::config::counter::Counter], outcome: &mut Outcome) {
    outcome.applied = false;
}
