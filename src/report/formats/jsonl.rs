//! `--format jsonl`: a line for each finding and each unverified target, then one for the run.

use std::io::{self, Write};

use serde::Serialize;
use sitemend_rules::findings::{FiledBugCounts, Finding, HealedSelector, Report, ReportSummary, Unverified};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum JsonlRecord<'r> {
    Finding(&'r Finding),
    Unverified(&'r Unverified),
    Summary {
        schema: u32,
        site: &'r str,
        #[serde(flatten)]
        summary: &'r ReportSummary,
        notices: &'r [String],
        healed_selectors: &'r [HealedSelector],
        #[serde(skip_serializing_if = "Option::is_none")]
        bugs: Option<FiledBugCounts>,
    },
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { schema, site, summary, notices, healed_selectors, bugs, .. } = report;
    let last = JsonlRecord::Summary { schema: *schema, site, summary, notices, healed_selectors, bugs: *bugs };
    let lines =
        report.findings.iter().map(JsonlRecord::Finding).chain(report.unverified.iter().map(JsonlRecord::Unverified));
    for line in lines.chain([last]) {
        serde_json::to_writer(&mut *out, &line)?;
        writeln!(out)?;
    }
    Ok(())
}
