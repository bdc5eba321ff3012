//! What the tests share: the command, and the servers.

pub mod blog;
pub mod command;
pub mod ghost;
pub mod host;
pub mod ledger;
pub mod nginx;
pub mod server;
pub mod wordpress;
