//! The values that settings are made of, read as people write them, and the TOML files that hold them.

pub mod command_line;
pub mod former_hosts;
pub mod hook;
pub mod patterns;
pub mod secret;
pub mod toml_file;
pub mod usage;
pub mod values;
