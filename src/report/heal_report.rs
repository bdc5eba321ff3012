//! What a run did to its bugs, for people and as JSON.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Value;
use sitemend_base::wording::printable;
use sitemend_heal::results::changes::{ChangeState, summarize};
use sitemend_heal::results::{BugDetails, HealReport};
use sitemend_ledger::{Bug, BugStatus};
use utoipa::ToSchema;

use crate::bug_json::BugListJson;
use crate::bugs::{style_of, write_edit_at, write_lines, write_notices};
use crate::formats::human::{BOLD, DIM};
use crate::site_wide::{self, EXAMPLES, ReasonWriter};
use crate::{changes, diff};

/// What a run of the healer, or an undo, did.
#[derive(Serialize, ToSchema)]
pub struct HealReportJson {
    #[serde(flatten)]
    bugs: BugListJson,
    /// Null after a dry run.
    run: Option<u64>,
    /// As `sitemend changes --format json` prints them.
    #[schema(value_type = Vec<Object>)]
    changes: Value,
    /// How many open bugs the run did not get to.
    left: usize,
    notices: Vec<String>,
}

impl HealReportJson {
    pub fn of(report: &HealReport) -> Self {
        let mut bugs = BugListJson::of(&report.bugs);
        for (json, details) in bugs.bugs.iter_mut().zip(&report.bugs) {
            json.undone = report.is_undo.then_some(details.undo_refusal.is_none());
        }
        let (changes, notices) = (changes::to_json(&report.changes), report.notices.clone());
        Self { bugs, run: report.run, changes, left: report.left, notices }
    }
}

/// What is said of one bug, apart from its name. Bugs for which it is the same are alike.
#[derive(PartialEq, Eq, Hash)]
struct BugOutcome<'r> {
    verdict: String,
    rule: &'r str,
    diffs: &'r [String],
    reason: Option<&'r str>,
    /// Why the bug is back in the pool, if it has no reason.
    note: Option<&'r str>,
}

impl<'r> BugOutcome<'r> {
    fn of(report: &HealReport, details: &'r BugDetails) -> Self {
        let (bug, verdict) = (bug_after_run(details), report.verdict(details));
        let reason = if report.is_undo { &details.undo_refusal } else { &bug.reason };
        let reason = reason.as_deref().filter(|_| verdict != "repaired");
        let note = details.notes.last().filter(|_| reason.is_none() && bug.status == BugStatus::Todo);
        Self { verdict, rule: bug.rule.as_str(), diffs: &details.diffs, reason, note: note.map(|note| &*note.text) }
    }
}

fn bug_after_run(details: &BugDetails) -> &Bug {
    details.dry_run_result.as_deref().unwrap_or(&details.bug)
}

/// Lists the run's bugs. Where very many ended alike, a few stand for them all. Every distinct diff is shown.
pub fn write_bugs(report: &HealReport, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    let inner = format!("{indent}         ");
    let outcomes: Vec<BugOutcome> = report.bugs.iter().map(|details| BugOutcome::of(report, details)).collect();
    let mut reasons = ReasonWriter::new(outcomes.iter().filter_map(|outcome| outcome.reason));
    let mut alike = FxHashMap::<&BugOutcome, Vec<&BugDetails>>::default();
    for (outcome, details) in outcomes.iter().zip(&report.bugs) {
        alike.entry(outcome).or_default().push(details);
    }
    for (outcome, details) in outcomes.iter().zip(&report.bugs) {
        let group = &alike[outcome];
        let (shown, rest) = match site_wide::is_site_wide(group.len()) {
            false => (std::slice::from_ref(&details), 0),
            true if std::ptr::eq(group[0], details) => (&group[..EXAMPLES], group.len() - EXAMPLES),
            true => continue,
        };
        let style = style_of(&outcome.verdict);
        let label = if outcome.verdict == "repaired" { "repair" } else { &outcome.verdict };
        for BugDetails { bug, .. } in shown.iter().copied() {
            write!(out, "{indent}{style}{label:<8}{style:#} ")?;
            writeln!(out, "{DIM}#{}{DIM:#} {BOLD}{}{BOLD:#}", bug.id, printable(&bug.title()))?;
        }
        if rest > 0 {
            let lister = if report.run.is_some() { "sitemend bugs --all --full" } else { "--format json" };
            site_wide::write_rest(rest, lister, &inner, out)?;
        }
        outcome.diffs.iter().try_for_each(|diff| diff::show(diff, &inner, out))?;
        if let Some(reason) = outcome.reason {
            reasons.write(reason, &inner, out)?;
            write_edit_at(bug_after_run(details), &inner, out)?;
        }
        outcome.note.iter().try_for_each(|note| write_lines(note, &inner, out))?;
    }
    Ok(())
}

pub fn write(report: &HealReport, out: &mut dyn Write) -> io::Result<()> {
    write_bugs(report, "", out)?;
    if !report.bugs.is_empty() {
        writeln!(out)?;
    }
    write_notices(&report.notices, out)?;
    let Some(run) = report.run else {
        return writeln!(out, "{BOLD}Dry run: {}.{BOLD:#} Nothing was written.", report.summary());
    };
    writeln!(out, "{BOLD}Run {run}: {}.{BOLD:#}", report.summary())?;
    if report.is_undo {
        return Ok(());
    }
    write!(out, "{BOLD}{}.{BOLD:#}", summarize(&report.changes))?;
    if report.changes.iter().any(|change| change.state == ChangeState::Written) {
        write!(out, " To take the run back: sitemend undo --run {run}")?;
    }
    writeln!(out)
}
