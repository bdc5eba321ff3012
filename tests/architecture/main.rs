//! Checks the code against the boundaries that `docs/internals/architecture.md` draws.

mod crates;
mod modules;
