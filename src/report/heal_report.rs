//! What a run did to its bugs, for people and as JSON.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use sitemend_base::wording::printable;
use sitemend_heal::results::HealReport;
use sitemend_heal::results::changes::{ChangeState, summarize};
use sitemend_ledger::BugStatus;
use utoipa::ToSchema;

use crate::bug_json::BugListJson;
use crate::bugs::{style_of, write_edit_at, write_lines, write_notices};
use crate::formats::human::{BOLD, DIM};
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
    /// How many bugs in the pool the run did not get to.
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

pub fn write_bugs(report: &HealReport, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    let inner = format!("{indent}         ");
    for details in &report.bugs {
        let (bug, verdict) = (details.dry_run_result.as_deref().unwrap_or(&details.bug), report.verdict(details));
        let style = style_of(&verdict);
        let label = if verdict == "repaired" { "repair" } else { &verdict };
        write!(out, "{indent}{style}{label:<8}{style:#} ")?;
        writeln!(out, "{DIM}#{}{DIM:#} {BOLD}{}{BOLD:#}", bug.id, printable(&bug.title()))?;
        details.diffs.iter().try_for_each(|diff| diff::show(diff, &inner, out))?;
        let reason = if report.is_undo { &details.undo_refusal } else { &bug.reason };
        if let Some(reason) = reason.as_ref().filter(|_| verdict != "repaired") {
            write_lines(reason, &inner, out)?;
            write_edit_at(bug, &inner, out)?;
        } else if bug.status == BugStatus::Todo
            && let Some(note) = details.notes.last()
        {
            write_lines(&note.text, &inner, out)?;
        }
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
