//! Measures how often sitemend's guesses are right. `tests/bench` measures its speed.

mod mojibake;
mod moves_at_scale;
mod selector_healing;
