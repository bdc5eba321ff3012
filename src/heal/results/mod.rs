//! What the healer did, as values. The `report` crate prints them.

pub mod alerts;
mod bug_details;
pub mod changes;
pub mod diff;
mod heal_report;

pub use self::bug_details::BugDetails;
pub use self::heal_report::HealReport;
