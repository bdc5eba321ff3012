//! What the healer did, as values. The `report` crate prints them.

mod bug;
pub mod changes;
pub mod diff;
mod worked;

pub use self::bug::BugDetails;
pub use self::worked::HealReport;
