//! Tests of the crates' public API that need a real server, a browser or another program.

mod benchmarks;
mod browser;
mod dns_verdicts;
mod generators;
mod html_report;
mod notification_delivery;
mod random_sites;
mod stores;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the end-to-end tests use the rest")]
mod support;
