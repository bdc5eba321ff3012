//! One module for each section of the config file. The sections that rules read are in `sitemend_rules::settings`.
//!
//! The doc comments of these types become `docs/schemas/config.json` and `docs/reference/configuration.md`, so they
//! address the user.

pub mod alerts;
pub mod cms;
pub mod crawl;
pub mod daemon;
pub mod fixer;
pub mod heal;
pub mod health;
pub mod journey;
pub mod mcp;
pub mod notify;
pub mod prevention;
pub mod remap;
pub mod render;
pub mod report;
pub mod schedule;
pub mod selectors;
pub mod workers;
