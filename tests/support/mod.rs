//! The helpers that `tests/e2e` and `tests/integration` share: running the command, and starting servers.

pub(crate) mod apache;
pub(crate) mod blog;
pub(crate) mod candidates;
pub(crate) mod command;
pub(crate) mod fail_points;
pub(crate) mod ghost;
pub(crate) mod host;
pub(crate) mod ledger;
pub(crate) mod manuals;
pub(crate) mod mcp;
pub(crate) mod nginx;
pub(crate) mod server;
pub(crate) mod terminal;
mod web_server;
pub(crate) mod wordpress;

use std::path::{Path, PathBuf};

/// Returns the full path of a file in the repository.
pub(crate) fn in_repository(path: &str) -> PathBuf {
    let built_in = env!("CARGO_MANIFEST_DIR");
    // Cargo does not build anew when a checkout moves, or when another one shares its target folder.
    let is_this_checkout = std::env::var_os("CARGO_MANIFEST_DIR").is_none_or(|running_in| running_in == built_in);
    assert!(is_this_checkout, "these tests were built in another checkout, {built_in}; run `cargo clean --workspace`");
    Path::new(built_in).join(path)
}

/// Tells whether this is `tests/run --full`.
pub(crate) fn is_full_run() -> bool {
    std::env::var_os("SITEMEND_FULL").is_some()
}

/// Picks the size of a test.
pub(crate) fn quick_or_full<T>(quick: T, full: T) -> T {
    if is_full_run() { full } else { quick }
}
