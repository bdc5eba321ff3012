//! sitemend: crawl → page → rules → findings → ledger → heal → cms. See `docs/architecture.md`.

mod cli;
mod demo;
mod setup;

/// Each page is a burst of allocations that another thread may free, which the system's allocator does slowly.
/// Huge pages are off: with them, a small audit takes twice the memory, and the time to clear it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sitemend_base::test_hooks::install();
    cli::main()
}
