//! Bugs
