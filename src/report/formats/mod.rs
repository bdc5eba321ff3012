//! The formats of a report. To add one, write its file here, and give it a variant and an arm below.

mod annotations;
pub mod csv;
mod github;
mod gitlab;
pub mod html;
pub mod human;
pub mod json;
mod jsonl;
mod junit;
mod markdown;
mod sarif;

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
    Github,
    Gitlab,
}

impl ReportFormat {
    pub fn for_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "xml" => Some(Self::Junit),
            extension => clap::ValueEnum::from_str(extension, true).ok(),
        }
    }

    /// Whether the format is for a code host, and so needs [`Report::page_files`].
    pub fn names_files(self) -> bool {
        matches!(self, Self::Sarif | Self::Github | Self::Gitlab)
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
        ReportFormat::Github => github::write(report, out),
        ReportFormat::Gitlab => gitlab::write(report, out),
    }
}
