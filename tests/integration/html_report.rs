//! Writes reports, and has the scripts of `tests/web` use them in Chromium.

use std::process::Command;

use sitemend_report::ReportFormat;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Report, ReportSummary, Severity, Unverified};

use crate::support::in_repository;

const SITE: &str = "https://example.com/";
const MARKUP: &str = "</script><img src=x onerror=alert(1)><!--<script>\u{202e}\"'&amp;";

fn finding(page: &str, rule: Slug, severity: Severity, occurrence: Occurrence) -> Finding {
    Finding {
        page: page.into(),
        rule,
        severity,
        detail: "".into(),
        occurrences: vec![occurrence].into(),
        rendered: false,
    }
}

fn dead_link(page: &str, path: &str) -> Finding {
    let found = Occurrence {
        line: 88,
        column: 14,
        target: Some(format!("https://example.com{path}")),
        excerpt: format!("<a href=\"{path}\">Read on</a>"),
        message: "404 Not Found".into(),
        fix: Some("correct the address, or unlink and keep the text".into()),
        ..Occurrence::default()
    };
    finding(page, Slug::DeadLink, Severity::Error, found)
}

fn use_in_chromium(script: &str, report: &Report) {
    let mut file = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    sitemend_report::write(report, ReportFormat::Html, &mut std::io::BufWriter::new(&mut file)).unwrap();
    let script = in_repository("tests/web").join(script);
    let ran = Command::new("node").arg(script).arg(file.path()).output().expect("node is installed");
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
}

#[test]
fn the_report_works_by_mouse_and_keyboard_and_keeps_site_text_inert() {
    let mut findings: Vec<Finding> = (0..60).map(|n| dead_link(&format!("/blog/{n}"), "/privacy")).collect();
    let (key, excerpt, message) = ("Ã¡".into(), "Una cÃ¡mara y un cafÃ©".into(), "garbled text".into());
    let garbled = Occurrence { line: 3, column: 7, key, excerpt, message, ..Occurrence::default() };
    let with_fix = |key: &str, fix: &str| Occurrence { key: key.into(), fix: Some(fix.into()), ..garbled.clone() };
    let occurrences = vec![with_fix("Ã¡", "á"), with_fix("Ã©", "é")];
    findings.push(Finding {
        occurrences: Vec::into(occurrences),
        ..finding("/blog/7", Slug::EncodingArtifact, Severity::Warning, garbled)
    });
    let hostile = Occurrence {
        excerpt: MARKUP.repeat(3),
        message: MARKUP.into(),
        target: Some("javascript:alert(1)".into()),
        fix: Some(MARKUP.into()),
        hint: Some("w".repeat(300)),
        ..Occurrence::default()
    };
    findings.push(finding(&format!("/{MARKUP}"), Slug::VocabDrift, Severity::Info, hostile));
    let unverified = vec![Unverified { target: format!("https://other.test/{MARKUP}"), reason: MARKUP.into() }];
    let mut report = Report::new(format!("{SITE}{MARKUP}"), ReportSummary::default(), findings, unverified);
    report.notices.push(MARKUP.into());
    report.rules.insert(Slug::VocabDrift, MARKUP.into());
    use_in_chromium("report.js", &report);
}

#[test]
fn a_hundred_thousand_findings_make_a_small_document() {
    let target = |n: usize| if n.is_multiple_of(2) { "/privacy".into() } else { format!("/gone/{n}") };
    let findings = (0..100_000).map(|n| dead_link(&format!("/page/{n}"), &target(n))).collect();
    use_in_chromium("large-report.js", &Report::new(SITE.into(), ReportSummary::default(), findings, vec![]));
}
