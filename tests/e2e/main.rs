//! Tests of the binary as people use it, against servers on loopback.

mod audit;
mod browser;
mod candidates;
mod configuration;
mod daemon;
mod demo;
mod fixer;
mod healing;
mod human_output;
mod journeys;
mod lint;
mod logins;
mod manual;
mod mcp;
mod packaging;
mod places;
mod redirects;
mod reports;
mod snapshot;
mod state;
mod stores;
#[path = "../support/mod.rs"]
mod support;
mod wordpress_blocks;
mod workers;
