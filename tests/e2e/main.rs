//! Tests of the binary as people use it, against servers on loopback that each test starts.

mod audit;
mod browser;
mod configuration;
mod daemon;
mod demo;
mod fixer;
mod healing;
mod journeys;
mod lint;
mod logins;
mod reports;
mod state;
mod stores;
mod support;
mod wordpress_blocks;
mod workers;
