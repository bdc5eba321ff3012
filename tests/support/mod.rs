//! The helpers that `tests/e2e` and `tests/integration` share: running the command, and starting servers.

pub mod blog;
pub mod command;
pub mod fail_points;
pub mod ghost;
pub mod host;
pub mod ledger;
pub mod manuals;
pub mod nginx;
pub mod server;
pub mod wordpress;

use std::path::{Path, PathBuf};

/// Returns the full path of a file in the repository.
pub fn in_repository(path: &str) -> PathBuf {
    let built_in = env!("CARGO_MANIFEST_DIR");
    // Cargo does not build anew when a checkout moves, or when another one shares its target folder.
    let is_this_checkout = std::env::var_os("CARGO_MANIFEST_DIR").is_none_or(|running_in| running_in == built_in);
    assert!(is_this_checkout, "these tests were built in another checkout, {built_in}; run `cargo clean --workspace`");
    Path::new(built_in).join(path)
}

/// Tells whether this is `tests/run --full`.
pub fn is_full_run() -> bool {
    std::env::var_os("SITEMEND_FULL").is_some()
}

/// Picks the size of a test.
pub fn quick_or_full<T>(quick: T, full: T) -> T {
    if is_full_run() { full } else { quick }
}
