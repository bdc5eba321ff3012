//! Showing candidates and accepting them, on the command line.

mod accept;
mod dialogue;
mod listing;
