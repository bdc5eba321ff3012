//! Config files, rules of one's own, and sources of truth.

mod config_file;
mod custom_rules;
mod lychee;
mod sources_of_truth;

use crate::support::in_repository;

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}
