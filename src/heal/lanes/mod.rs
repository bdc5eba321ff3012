//! The ways to repair a bug.

pub mod fixer;
pub mod post;
pub mod reader_and_freshness;
pub mod routing;
