//! Prints results, for people and for programs. In every output, a site's text stays text.
//!
//! [`write`] prints the report of an audit, a sweep or a lint, with one file in `formats` for each `--format`. The
//! other modules print what the ledger and the healer hold: bugs, changes, proposals and diffs.

pub mod baseline;
pub mod bug_causes;
pub mod bug_json;
pub mod bugs;
pub mod changes;
mod csv;
pub mod diff;
pub mod finding_causes;
pub mod heal_report;
pub mod html;
pub mod human;
pub mod json;
mod jsonl;
mod junit;
mod markdown;
pub mod proposals;
pub mod rules;
mod sarif;
pub mod schema;

use std::io::{self, Write};
use std::path::Path;

use sitemend_rules::findings::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, serde::Serialize)]
pub enum ReportFormat {
    Human,
    Json,
    Jsonl,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Sarif,
    Junit,
    Html,
}

impl ReportFormat {
    pub fn for_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "xml" => Some(Self::Junit),
            extension => clap::ValueEnum::from_str(extension, true).ok(),
        }
    }
}

pub fn write(report: &Report, format: ReportFormat, out: &mut dyn Write) -> io::Result<()> {
    match format {
        ReportFormat::Human => human::write(report, out),
        ReportFormat::Json => json::write(report, out),
        ReportFormat::Jsonl => jsonl::write(report, out),
        ReportFormat::Csv => csv::write(report, out),
        ReportFormat::Markdown => markdown::write(report, out),
        ReportFormat::Sarif => sarif::write(report, out),
        ReportFormat::Junit => junit::write(report, out),
        ReportFormat::Html => html::write(report, out),
    }
}
