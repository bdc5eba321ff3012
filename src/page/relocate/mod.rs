//! Finds an element again after its selector has stopped matching: pure functions of a page and a fingerprint.
//! The wrong element is worse than none.

#[cfg(test)]
mod benchmark;
mod excerpt;
mod fingerprint;
mod likeness;
mod memory;
mod naming;
mod portrait;
mod remembered;
#[cfg(test)]
mod tests;
mod value;
mod words;

pub use self::excerpt::excerpt;
pub use self::fingerprint::{Fingerprint, Found, Lost};
pub use self::memory::{Known, Memory, Owner, Sighting, Subject};
pub use self::naming::REDACTED;
pub use self::remembered::{ModelUse, Remembered};
