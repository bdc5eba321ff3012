//! Small things that every other crate needs: hashes and ids, the values that settings are made of, errors and wording
//! for people. It has no async runtime, so that `page` and `rules` build quickly.

pub mod address;
pub mod document;
pub mod error;
pub mod fingerprint;
pub mod mistyped_address;
pub mod name_list;
pub mod output_file;
pub mod repository_path;
pub mod settings;
pub mod site;
pub mod stop_flag;
pub mod test_hooks;
pub mod url_passwords;
pub mod utf8;
pub mod wording;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The stack size of every thread: what a main thread usually has. The daemon runs whole commands on other threads,
/// and parsers recurse on them.
pub const STACK_BYTES: usize = 8 << 20;

/// Locks, even after a panic elsewhere: one bad page costs that page only.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Configures a property test to run the same cases every time.
#[cfg(any(test, feature = "testing"))]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
