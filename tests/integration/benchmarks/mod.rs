//! Measures how often sitemend's guesses are right. `tests/bench` measures its speed.

mod mojibake;
mod selector_healing;
