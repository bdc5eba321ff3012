//! Diffs
