//! Tests of the binary as people use it, against servers on loopback that each test starts.

mod audit;
mod authoring;
mod browser;
mod healing;
mod lint;
mod reports;
mod stores;
mod support;
