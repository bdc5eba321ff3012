//! `--format human`: one entry per cause, the most important first.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use sitemend_base::wording::{count, printable, short_address, shorten};
use sitemend_rules::findings::{Report, Severity, Unverified};

use crate::finding_causes::{self, Cause};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
const PLACE: Style = AnsiColor::Cyan.on_default();

const PLACES_SHOWN: usize = 3;
/// A text is mended in each place, where a link often is in one template.
const TEXTS_SHOWN: usize = 10;
const UNVERIFIED_SHOWN: usize = 5;

pub fn style_of(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Info => AnsiColor::Blue,
    };
    colour.on_default().bold()
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let causes = finding_causes::group(&report.findings);
    for cause in &causes {
        write_cause(cause, &report.site, out)?;
    }
    write_unverified(&report.unverified, out)?;
    for notice in &report.notices {
        writeln!(out, "{BOLD}note:{BOLD:#} {}", printable(notice))?;
    }
    write_summary(report, &causes, out)
}

fn write_cause(cause: &Cause, site: &str, out: &mut dyn Write) -> io::Result<()> {
    let (style, first) = (style_of(cause.severity), cause.first());
    write!(out, "{style}{}[{}]{style:#} ", cause.severity, cause.rule)?;
    if let Some(target) = cause.target {
        let target = if cause.rule.checks_link_spelling() { target } else { short_address(target, site) };
        write!(out, "{BOLD}{}{BOLD:#}: ", printable(&shorten(target, 300)))?;
    }
    write!(out, "{}", printable(&first.message))?;
    match cause.pages {
        1 => writeln!(out)?,
        pages => writeln!(out, " {DIM}(on {}){DIM:#}", count(pages, "page"))?,
    }
    let shared_fix = cause.shared_fix();
    let is_one_repair = shared_fix.is_some() || first.fix.is_none();
    // Across pages, one place on each says more than several on the first.
    let mut places = cause.distinct_places();
    let has_sources = places.iter().any(|(_, found)| found.source.is_some());
    let by_page = is_one_repair && cause.pages > 1 && !has_sources;
    if by_page {
        places.dedup_by_key(|(finding, _)| &finding.page);
    }
    let shown = if is_one_repair && cause.target.is_some() && !has_sources { PLACES_SHOWN } else { TEXTS_SHOWN };
    for (finding, occurrence) in places.iter().take(shown) {
        let (place, excerpt) = (finding_causes::place_of(finding, occurrence), printable(&occurrence.excerpt));
        let rendered = if finding.rendered && occurrence.source.is_none() { " (rendered)" } else { "" };
        write!(out, "  {PLACE}{}{PLACE:#}{rendered}  {DIM}{excerpt}{DIM:#}", printable(&place))?;
        match occurrence.fix.as_ref().filter(|_| !is_one_repair) {
            // A link's key may be spelt from another base than its fix, and the excerpt shows it as written.
            Some(fix) if occurrence.target.is_some() => writeln!(out, "  {GOOD}fix:{GOOD:#} {}", printable(fix))?,
            Some(fix) => writeln!(out, "  {GOOD}fix:{GOOD:#} {} → {}", printable(&occurrence.key), printable(fix))?,
            None => writeln!(out)?,
        }
    }
    if let Some(more) = places.len().checked_sub(shown).filter(|more| *more > 0) {
        writeln!(out, "  {DIM}and {}{DIM:#}", count(more, if by_page { "more page" } else { "more place" }))?;
    }
    // The hint then gives the new address, and the rule's own advice would also offer to unlink.
    let is_proven =
        first.hint.is_some() && first.suggestions.as_ref().is_some_and(|offered| offered.proven().is_some());
    for (label, text) in [("fix", shared_fix.filter(|_| !is_proven)), ("hint", first.hint.as_deref())] {
        if let Some(text) = text {
            writeln!(out, "  {GOOD}{label}:{GOOD:#} {}", printable(text))?;
        }
    }
    writeln!(out)
}

fn write_unverified(unverified: &[Unverified], out: &mut dyn Write) -> io::Result<()> {
    let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
    for entry in unverified {
        by_reason.entry(&entry.reason).or_default().push(&entry.target);
    }
    for (reason, targets) in &by_reason {
        writeln!(out, "{BOLD}unverified:{BOLD:#} {}", printable(reason))?;
        for target in targets.iter().take(UNVERIFIED_SHOWN) {
            writeln!(out, "  {DIM}{}{DIM:#}", printable(&shorten(target, 300)))?;
        }
        if targets.len() > UNVERIFIED_SHOWN {
            writeln!(out, "  {DIM}and {} more{DIM:#}", targets.len() - UNVERIFIED_SHOWN)?;
        }
    }
    if by_reason.is_empty() { Ok(()) } else { writeln!(out) }
}

/// Gives a run's outcome in a few words, which never call a failed or a partial run clean.
pub fn headline(report: &Report, causes: &[Cause]) -> String {
    let verdict = finding_causes::verdict(report, causes);
    match report.summary.failure {
        Some(_) if report.findings.is_empty() => "The run failed".into(),
        Some(_) => format!("The run failed, with {verdict}"),
        None if report.summary.complete => verdict,
        None => format!("{verdict}, in a partial run"),
    }
}

/// Lists how much was checked, and how much was not.
pub(super) fn totals(report: &Report) -> String {
    let summary = &report.summary;
    let mut checked = vec![count(summary.pages, if report.site.is_empty() { "file" } else { "page" })];
    if summary.links > 0 {
        checked.push(count(summary.links, "link"));
    }
    let unverified = report.unverified.len();
    for (number, what) in [(summary.rendered, "rendered"), (summary.skipped, "skipped"), (unverified, "unverified")] {
        if number > 0 {
            checked.push(format!("{} {what}", indicatif::HumanCount(number as u64)));
        }
    }
    checked.extend(summary.skipped_pieces.map(|pieces| format!("{} not understood", count(pieces, "piece"))));
    checked.extend(summary.known.map(|known| format!("{} in the baseline", count(known, "occurrence"))));
    checked.join(", ")
}

fn write_summary(report: &Report, causes: &[Cause], out: &mut dyn Write) -> io::Result<()> {
    let (summary, is_of_files) = (&report.summary, report.site.is_empty());
    let clean = if summary.complete { GOOD.bold() } else { BOLD };
    let worst = summary.failure.as_ref().map(|_| Severity::Error).or(causes.first().map(|worst| worst.severity));
    let style = worst.map_or(clean, style_of);
    let verdict = headline(report, causes);
    let incomplete = match (summary.complete, is_of_files) {
        (true, _) => "",
        (false, true) => " Not every file was read.",
        (false, false) => " The crawl is incomplete.",
    };
    writeln!(out, "{style}{verdict}.{style:#} Checked: {}.{BOLD}{incomplete}{BOLD:#}", totals(report))?;
    write_sweep_progress(report, out)
}

/// Says what a sweep has changed, and what to run next. Other runs file nothing, and get no line.
pub(super) fn write_sweep_progress(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Some(open) = report.open_work else { return Ok(()) };
    if let Some((arrived, gone)) = open.arrived_and_gone.filter(|_| report.summary.failure.is_none()) {
        writeln!(out, "Since the last sweep: {arrived} new, {gone} gone.")?;
    }
    match if open.has_store { open.things - open.need_decision } else { 0 } {
        _ if open.things == 0 || report.summary.failure.is_some() => Ok(()),
        0 => writeln!(out, "To see what you can do: sitemend bugs"),
        _ => writeln!(out, "To see what sitemend can repair: sitemend heal --dry-run"),
    }
}

#[cfg(test)]
mod tests {
    use sitemend_rules::Slug;
    use sitemend_rules::findings::{Finding, Occurrence, ReportSummary};

    use super::*;

    #[test]
    fn a_footer_link_on_every_page_is_one_entry_and_site_text_is_inert() {
        let finding = |page: usize| {
            let target = Some(format!("https://example.com/gone#{page}"));
            let (excerpt, message) = ("\u{1b}]0;title\u{7}".into(), "404 Not Found".into());
            let occurrences =
                vec![Occurrence { line: 9, column: 2, target, excerpt, message, ..Occurrence::default() }];
            let (page, detail) = (format!("/{page}"), "".into());
            Finding {
                page,
                rule: Slug::DeadLink,
                severity: Severity::Error,
                detail,
                occurrences: Vec::into(occurrences),
                rendered: false,
            }
        };
        let findings = (0..10_000).map(finding).collect();
        let mut out = Vec::new();
        write(&Report::new("https://example.com/".into(), ReportSummary::default(), findings, vec![]), &mut out)
            .unwrap();
        assert!(!out.contains(&7));
        let text = anstream::adapter::strip_str(std::str::from_utf8(&out).unwrap()).to_string();
        insta::assert_snapshot!(text, @r"
        error[dead-link] /gone: 404 Not Found (on 10,000 pages)
          /0:9:2  \u{1b}]0;title\u{7}
          /1:9:2  \u{1b}]0;title\u{7}
          /10:9:2  \u{1b}]0;title\u{7}
          and 9,997 more pages

        1 thing to fix on 10,000 pages, in a partial run. Checked: 0 pages. The crawl is incomplete.
        ");
    }
}
