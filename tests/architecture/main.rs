//! Checks the code against the boundaries that `docs/architecture.md` draws.

mod crates;
mod modules;
