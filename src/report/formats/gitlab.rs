//! `--format gitlab`: a code quality report, which GitLab shows in a merge request.

use std::io::{self, Write};

use serde_json::{Value, json};
use sitemend_base::wording::printable;
use sitemend_rules::findings::{Report, Severity};

use super::annotations::{self, Annotation};

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // An empty list would pass for a clean site.
    let failure = report.summary.failure.as_ref().map(|reason| {
        json!({
            "description": printable(&format!("The run failed: {reason}")),
            "check_name": "sitemend",
            "fingerprint": "sitemend-run-failed",
            "severity": "blocker",
            "location": { "path": "sitemend.toml", "lines": { "begin": 1 } },
        })
    });
    let annotations = annotations::of(report);
    write!(out, "[")?;
    for (index, issue) in failure.into_iter().chain(annotations.iter().map(|one| issue(one, report))).enumerate() {
        write!(out, "{}\n{issue}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]")
}

fn issue(annotation: &Annotation, report: &Report) -> Value {
    let finding = annotation.finding;
    let severity = match finding.severity {
        Severity::Error => "major",
        Severity::Warning => "minor",
        Severity::Info => "info",
    };
    // GitLab wants a relative path, even for a page that has no file.
    let page = Some(finding.page.trim_start_matches('/')).filter(|path| !path.is_empty()).unwrap_or(".");
    json!({
        "description": printable(&annotation.text()),
        "check_name": finding.rule,
        "fingerprint": format!("{:032x}", annotation.fingerprint),
        "severity": severity,
        "location": { "path": annotation.file(report).unwrap_or(page), "lines": { "begin": annotation.position().0 } },
    })
}
