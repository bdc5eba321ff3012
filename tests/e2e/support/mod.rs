//! What the tests share: the command, and the servers.

pub mod blog;
pub mod command;
pub mod ghost;
pub mod host;
pub mod ledger;
pub mod manuals;
pub mod nginx;
pub mod server;
pub mod wordpress;

/// Picks the size of a test: `quick` as a rule, and `full` under `tests/run --full`.
pub fn quick_or_full<T>(quick: T, full: T) -> T {
    if std::env::var_os("SITEMEND_FULL").is_some() { full } else { quick }
}
