//! Stores a site-wide cause once.
//!
//! The bugs of a dead link in a footer differ only in their id, their page and where on it the link stands. A *pack*
//! holds the rest once for a block of ids, as a *common part*. A sweep that sees those bugs again replaces only that.
//!
//! A bug's own row overrules its pack. So one bug is always saved as a row, and a later sweep may pack it again.
//!
//! A sweep packs such bugs where it stores 16 or more of them within a block of 1,024 ids.

mod cache;
mod pack;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use self::cache::PackCache;
pub use self::write::BugWriter;
