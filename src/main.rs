//! sitemend: crawl → page → rules → findings → ledger → heal → cms. See `docs/architecture.md`.

mod audit;
mod browser;
mod changes;
mod cli;
mod clock;
mod cms;
mod config;
mod crawl;
mod daemon;
mod demo;
mod document;
mod findings;
mod fingerprint;
mod heal;
mod journey;
mod known_pages;
mod ledger;
mod lint;
mod notify;
mod output_file;
mod page;
mod prevention;
mod process;
mod relocate;
mod report;
mod rules;
mod secrets;
mod setup;
mod sources;
mod sweep;
mod wording;
mod workers;

/// Each page is a burst of allocations that another thread may free, which the system's allocator does slowly.
/// Huge pages are off: with them, a small audit takes twice the memory, and the time to clear it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What a main thread usually has. The daemon runs whole commands on other threads, and parsers recurse on them.
const STACK_BYTES: usize = 8 << 20;

fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
