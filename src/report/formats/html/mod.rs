//! `--format html`: one file that loads nothing. The overview is markup; a script lists the findings from data.
//!
//! Rows are built as they are shown, so a report of 100,000 findings (15 MB) stays usable. Where scripts are blocked,
//! the file shows the overview and the first 100 causes.

mod data;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use indicatif::HumanCount;
use sha2::{Digest, Sha256};
use sitemend_base::wording::{count, printable, short_address};
use sitemend_rules::findings::{Report, Severity};

use crate::finding_causes::{self, Cause};

/// The report's style sheet, which the dashboard builds on.
pub const STYLE: &str = include_str!("report.css");
/// The JavaScript module that the report and the dashboard both use.
pub const SHARED_SCRIPT: &str = include_str!("shared.js");
const REPORT_SCRIPT: &str = include_str!("report.js");
/// How many causes are listed in markup, for viewers that run no scripts.
const PLAIN_CAUSES: usize = 100;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let causes = finding_causes::group(&report.findings);
    let site = if report.site.is_empty() { "Linted files" } else { &report.site };
    let name = escape(site.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/'));
    let verdict = super::human::headline(report, &causes);
    let tone = if causes.is_empty() && report.summary.complete { " clean" } else { "" };
    let now = jiff::Timestamp::now();
    let (time, exact_time) = (now.strftime("%Y-%m-%d %H:%M UTC"), now.strftime("%Y-%m-%dT%H:%MZ"));
    let import = REPORT_SCRIPT.lines().find(|line| line.starts_with("import ")).expect("report.js imports shared.js");
    let script = REPORT_SCRIPT.replacen(import, SHARED_SCRIPT, 1);
    // Only this style and this script may apply, whatever else came to be in the file.
    let [style_hash, script_hash] = [STYLE, &script].map(|source| BASE64.encode(Sha256::digest(source)));
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>{name}: {verdict}</title>
<style>{STYLE}</style>
</head>
<body>
<header>
<div><p class="brand"><b>sitemend</b> report, <time datetime="{exact_time}">{time}</time></p><h1>{name}</h1><p class="verdict{tone}">{verdict}</p></div>
<button id="theme" aria-label="Switch between light and dark" data-needs-script hidden><svg width="18" height="18" viewBox="0 0 18 18" aria-hidden="true"><circle cx="9" cy="9" r="8" fill="none" stroke="currentColor" stroke-width="1.5"/><path d="M9 1a8 8 0 0 0 0 16z" fill="currentColor"/></svg></button>
</header>
<main>
"#
    )?;
    if !report.summary.complete {
        let notice = "<b>The crawl is incomplete.</b> Pages that it did not reach may have defects.";
        writeln!(out, r#"<p class="notice">{notice}</p>"#)?;
    }
    for notice in &report.notices {
        writeln!(out, r#"<p class="notice">{}</p>"#, escape(notice))?;
    }
    writeln!(out, r#"<div class="overview">"#)?;
    write_figures(report, out)?;
    write_chart(report, out)?;
    let is_empty = causes.is_empty() && report.unverified.is_empty();
    writeln!(out, "</div>\n<section aria-label=\"Findings\"{}>", if is_empty { " hidden" } else { "" })?;
    write_controls(report, out)?;
    write_plain_list(report, &causes, out)?;
    let keys = r#"<span class="keys" data-needs-script hidden> · <kbd>/</kbd> search · <kbd>j</kbd> <kbd>k</kbd> next and previous · <kbd>Esc</kbd> clear</span>"#;
    let (version, keys) = (env!("CARGO_PKG_VERSION"), if is_empty { "" } else { keys });
    writeln!(out, "</section>\n</main>\n<footer>sitemend {version}{keys}</footer>")?;
    let data = serde_json::to_string(&data::HtmlReportData::of(report, &causes))?.replace('<', r"\u003c");
    writeln!(out, "<script type=\"application/json\" id=\"data\">{data}</script>")?;
    writeln!(out, "<script type=\"module\">{script}</script>\n</body>\n</html>")
}

fn write_figures(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let affected = report.findings.iter().map(|finding| &finding.page).collect::<HashSet<_>>().len();
    let mut figures = vec![
        ("pages read", summary.pages),
        ("with findings", affected),
        ("rendered", summary.rendered),
        ("links", summary.links),
        ("unverified", report.unverified.len()),
        ("skipped", summary.skipped),
    ];
    figures.extend(summary.known.map(|known| ("in the baseline", known)));
    if let Some(bugs) = report.bugs {
        figures.extend([("new bugs", bugs.novel), ("seen again", bugs.recurrences), ("resolved", bugs.resolved)]);
    }
    writeln!(out, r#"<section class="card"><h2>This run</h2><dl class="figures">"#)?;
    for (label, number) in figures {
        writeln!(out, "<div><dt>{label}</dt><dd>{}</dd></div>", HumanCount(number as u64))?;
    }
    writeln!(out, "</dl></section>")
}

/// Draws a bar for each rule, which is also its filter.
fn write_chart(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut pages = BTreeMap::<_, usize>::new();
    for finding in &report.findings {
        *pages.entry((&finding.rule, finding.severity)).or_default() += 1;
    }
    let Some(&most) = pages.values().max() else { return Ok(()) };
    let mut bars = Vec::from_iter(pages);
    bars.sort_by_key(|&((_, severity), pages)| Reverse((severity, pages)));
    writeln!(out, r#"<section class="card"><h2>Pages with findings, by rule</h2>"#)?;
    for ((rule, severity), pages) in bars {
        let summary = escape(report.rules.get(rule).map_or("", String::as_str));
        let (width, pages) = ((100.0 * pages as f64 / most as f64).max(1.5), HumanCount(pages as u64));
        writeln!(
            out,
            r#"<button class="bar {severity}" name="rule" value="{rule}" title="{summary}"><span>{rule}</span><svg aria-hidden="true"><rect width="{width:.1}%" height="100%" rx="4"/></svg><b>{pages}</b></button>"#
        )?;
    }
    writeln!(out, "</section>")
}

fn write_controls(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<div class="controls" data-needs-script hidden>"#)?;
    writeln!(out, r#"<div class="views" role="group" aria-label="View">"#)?;
    for (view, label) in [("causes", "Causes"), ("pages", "Pages"), ("unverified", "Unverified")] {
        writeln!(out, r#"<button name="view" value="{view}">{label} <span id="{view}-total"></span></button>"#)?;
    }
    writeln!(
        out,
        r#"</div><input id="search" type="search" aria-label="Search" placeholder="Search pages, targets and text" autocomplete="off" spellcheck="false">
<div class="severities" role="group" aria-label="Severity">"#
    )?;
    for (severity, label) in [(Severity::Error, "Errors"), (Severity::Warning, "Warnings"), (Severity::Info, "Info")] {
        if report.findings.iter().any(|finding| finding.severity == severity) {
            writeln!(out, r#"<button class="{severity}" name="severity" value="{severity}">{label}</button>"#)?;
        }
    }
    writeln!(
        out,
        r#"</div></div>
<div class="status"><p id="status" role="status">This list is shortened. With scripts allowed, it is whole and shows each defect in context.</p><button id="clear" hidden>Clear filters</button></div>"#
    )
}

fn write_plain_list(report: &Report, causes: &[Cause], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<div id="results"><ul class="rows">"#)?;
    for cause in causes.iter().take(PLAIN_CAUSES) {
        let (Cause { rule, severity, .. }, (finding, first)) = (cause, cause.distinct_places()[0]);
        let target =
            cause.target.map(|target| format!("{}: ", short_address(target, &report.site))).unwrap_or_default();
        writeln!(
            out,
            r#"<li class="plain"><span class="badge {severity}">{severity}</span><span class="what"><span class="title">{}</span><span class="about"><span class="rule">{rule}</span><span>{}</span></span></span><span class="reach">{}</span></li>"#,
            escape(&(target + &first.message)),
            escape(&finding_causes::place_of(finding, first)),
            count(cause.pages, "page"),
        )?;
    }
    writeln!(out, "</ul></div>")
}

/// Escapes for text, and for attributes in double quotes.
fn escape(text: &str) -> String {
    htmlize::escape_attribute(printable(text)).into_owned()
}
