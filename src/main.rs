//! The `sitemend` binary. `cli` has a file for each command, which reads its flags, calls the crates and prints the
//! result. Start at `cli::main`; `docs/internals/architecture.md` says which crate does what.

mod cli;
mod demo;
mod lsp;
mod setup;

/// Each page is a burst of allocations that another thread may free, which the system's allocator does slowly.
/// Huge pages are off: with them, a small audit takes twice the memory, and the time to clear it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sitemend_base::test_hooks::install();
    cli::main()
}
