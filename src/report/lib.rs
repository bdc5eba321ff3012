//! A file per output format. In each, a site's text stays text.

pub mod baseline;
pub mod bug_causes;
pub mod bugs;
pub mod causes;
pub mod changes;
mod csv;
pub mod diff;
mod html;
pub mod human;
pub mod json;
mod jsonl;
mod junit;
mod markdown;
pub mod rules;
mod sarif;
pub mod worked;

use std::io::{self, Write};
use std::path::Path;

use sitemend_rules::findings::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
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

impl Format {
    pub fn for_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "xml" => Some(Self::Junit),
            extension => clap::ValueEnum::from_str(extension, true).ok(),
        }
    }
}

pub fn write(report: &Report, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Human => human::write(report, out),
        Format::Json => json::write(report, out),
        Format::Jsonl => jsonl::write(report, out),
        Format::Csv => csv::write(report, out),
        Format::Markdown => markdown::write(report, out),
        Format::Sarif => sarif::write(report, out),
        Format::Junit => junit::write(report, out),
        Format::Html => html::write(report, out),
    }
}
