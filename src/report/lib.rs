//! Prints results, for people and for programs. In every output, a site's text stays text.
//!
//! [`write`] prints the report of an audit, a sweep or a lint, with one file in `formats` for each `--format`. The
//! other modules print what the ledger and the healer hold: bugs, candidates, changes, redirects, proposals and diffs.
//! [`owner_report`] is the one page for a reader who is no technician.

pub mod accept_report;
pub mod baseline;
pub mod bug_causes;
pub mod bug_json;
pub mod bugs;
pub mod candidates;
pub mod changes;
pub mod diff;
mod finding_causes;
pub mod formats;
pub mod heal_report;
pub mod open_work;
pub mod owner_report;
pub mod proposals;
pub mod redirects;
pub mod rules;
pub mod schema;
pub mod site_wide;

pub use self::formats::{ReportFormat, write};
