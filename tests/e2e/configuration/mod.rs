//! Config files, rules of one's own, and sources of truth.

mod config_file;
mod custom_rules;
mod sources_of_truth;

use std::path::PathBuf;

fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}
