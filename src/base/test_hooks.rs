//! Lets tests hold sitemend at a named point, and fix its random choices. Only `cargo test` turns on the `failpoints`
//! feature: in any other build the points compile to nothing, and the environment is not read.

use std::sync::Mutex;

pub use fail::fail_point;
use fastrand::Rng;

use crate::locked;

static SEEDED: Mutex<Option<Rng>> = Mutex::new(None);

/// Reads `SITEMEND_SEED`, and the name of a fail point from `SITEMEND_PAUSE_AT`. At that point, sitemend then says so
/// on stderr, and waits for a line on stdin.
pub fn install() {
    if !fail::has_failpoints() {
        return;
    }
    *locked(&SEEDED) = std::env::var("SITEMEND_SEED").ok().and_then(|seed| seed.parse().ok()).map(Rng::with_seed);
    if let Ok(name) = std::env::var("SITEMEND_PAUSE_AT") {
        let _ = fail::cfg_callback(name.clone(), move || {
            eprintln!("paused at {name}");
            let _ = std::io::stdin().read_line(&mut String::new());
        });
    }
}

/// Returns a generator for a choice that a site can see. Under a seed, each run makes the same choices.
pub fn repeatable_rng() -> Rng {
    locked(&SEEDED).as_mut().map_or_else(Rng::new, Rng::fork)
}
