//! Tests of the binary as people use it, against servers on loopback that each test starts.

mod audit;
mod authoring;
mod browser;
mod daemon;
mod editor;
mod fixer;
mod healing;
mod journeys;
mod lint;
mod logins;
mod notify;
mod reports;
mod state;
mod stores;
mod support;
mod workers;
