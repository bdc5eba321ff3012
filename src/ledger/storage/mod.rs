//! How the ledger lies on disk: a locked, private folder with a sled database and JSON files beside it.

pub(crate) mod database;
pub mod json_file;
pub mod permissions;
pub(crate) mod rows;
pub(crate) mod state_folder;
