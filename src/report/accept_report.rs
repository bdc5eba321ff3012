//! What came of accepting candidates, for people and as JSON.

use std::io::{self, Write};

use serde::Serialize;
use sitemend_heal::candidates::{AcceptReport, SkipReason, SkippedLink};
use sitemend_rules::findings::OpenWork;
use utoipa::ToSchema;

use crate::bugs::write_notices;
use crate::formats::human::BOLD;
use crate::heal_report::{self, HealReportJson};
use crate::schema::variants;

/// The run that wrote what was accepted, and the links that it left alone.
#[derive(Serialize, ToSchema)]
pub struct AcceptReportJson {
    #[serde(flatten)]
    run: HealReportJson,
    skipped: Vec<SkippedLinkJson>,
}

#[derive(Serialize, ToSchema)]
struct SkippedLinkJson {
    bug: u64,
    page: String,
    key: String,
    #[schema(schema_with = variants::<SkipReason>)]
    reason: SkipReason,
}

impl AcceptReportJson {
    pub fn of(report: &AcceptReport) -> Self {
        let as_json = |SkippedLink { bug, page, key, reason }| SkippedLinkJson { bug, page, key, reason };
        Self { run: HealReportJson::of(&report.healed), skipped: report.skipped.iter().cloned().map(as_json).collect() }
    }
}

pub fn write(report: &AcceptReport, site: &str, open: Option<OpenWork>, out: &mut dyn Write) -> io::Result<()> {
    if report.has_run {
        return heal_report::write(&report.healed, site, open, out);
    }
    write_notices(&report.healed.notices, out)?;
    writeln!(out, "{BOLD}No candidate was accepted.{BOLD:#} Nothing was written.")
}
