//! How the ledger lies on disk: a locked, private folder with a sled database and JSON files beside it.

pub(crate) mod database;
pub(crate) mod id_blocks;
pub mod json_file;
pub(crate) mod pack_rows;
pub mod permissions;
pub(crate) mod rows;
pub(crate) mod state_folder;
