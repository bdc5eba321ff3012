//! `--format junit`: a suite for each rule, and a failed test for each finding.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use sitemend_base::wording::{count, printable};
use sitemend_rules::findings::{Finding, Report};

use crate::finding_causes::place_of;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut by_rule: BTreeMap<_, Vec<TestCase>> = report.rules.keys().map(|rule| (rule, Vec::new())).collect();
    for finding in &report.findings {
        by_rule.entry(&finding.rule).or_default().push(failure(finding));
    }
    let mut suites = vec![suite("sitemend", vec![run(report)])];
    for (rule, mut cases) in by_rule {
        if cases.is_empty() && report.summary.failure.is_some() {
            cases.push(TestCase::new("not judged, as the run failed", TestCaseStatus::skipped()));
        } else if cases.is_empty() {
            cases.push(TestCase::new("no findings", TestCaseStatus::success()));
        }
        suites.push(suite(rule.as_str(), cases));
    }
    let skipped = report.unverified.iter().map(|entry| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(text(&entry.reason));
        TestCase::new(text(&entry.target), status)
    });
    if !report.unverified.is_empty() {
        suites.push(suite("unverified", skipped.collect()));
    }
    quick_junit::Report::new("sitemend").add_test_suites(suites).serialize(out).map_err(io::Error::other)
}

fn suite(name: &str, mut cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(name);
    for case in &mut cases {
        case.set_classname(name);
    }
    suite.add_test_cases(cases);
    suite
}

/// The run itself is a test, so that one which was cut short does not look like a pass.
fn run(report: &Report) -> TestCase {
    let mut status = TestCaseStatus::success();
    if !report.summary.complete {
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(match &report.summary.failure {
            Some(reason) => format!("the run failed: {}", text(reason)),
            None => format!("a partial run: the crawl stopped after {}", count(report.summary.pages, "page")),
        });
    }
    let mut case = TestCase::new("every page was reached", status);
    if !report.notices.is_empty() {
        case.set_system_out(report.notices.iter().map(|notice| text(notice)).collect::<Vec<_>>().join("\n"));
    }
    case
}

fn failure(finding: &Finding) -> TestCase {
    let mut lines = Vec::new();
    for found in finding.occurrences.iter() {
        let target = found.target.as_ref().map(|target| format!("{target}: ")).unwrap_or_default();
        lines.push(format!("{}: {target}{}", place_of(finding, found), found.message));
        if !found.excerpt.is_empty() {
            lines.push(format!("  {}", found.excerpt));
        }
        lines.extend(found.fix.as_ref().map(|fix| format!("  fix: {fix}")));
        lines.extend(found.hint.as_ref().map(|hint| format!("  hint: {hint}")));
    }
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_type(finding.severity.to_string()).set_message(text(&finding.detail));
    status.set_description(lines.iter().map(|line| text(line)).collect::<Vec<_>>().join("\n"));
    let mut case = TestCase::new(text(&finding.page), status);
    // GitLab and most test reporters link a case to the file that these name.
    if let Some(source) = finding.occurrences.iter().find_map(|found| found.source.as_ref()) {
        case.extra.insert("file".into(), text(&source.file).into());
        case.extra.insert("line".into(), source.line.to_string().into());
    }
    case
}

/// Replaces the characters that XML cannot hold.
fn text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
