//! `reader-error`.

use super::Outcome;
use crate::page::Page;

#[derive(Clone, Debug)]
pub enum Trouble {}

pub fn check(_: &Page, _: &super::Facts, outcome: &mut Outcome) {
    outcome.applied = false;
}
