//! How the ledger lies on disk: a locked, private folder with a sled database and JSON files beside it.

pub mod database;
pub mod json_file;
pub mod permissions;
pub mod rows;
pub mod state_folder;
