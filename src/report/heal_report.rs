//! What a run did to its bugs, for people and as JSON.

use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::Value;
use sitemend_base::wording::{count, printable};
use sitemend_config::heal::Lane;
use sitemend_heal::results::changes::{ChangeState, summarize};
use sitemend_heal::results::{BugDetails, HealReport};
use sitemend_ledger::edit_summary::EditKind;
use sitemend_ledger::{Bug, BugFilter, BugStatus, ListedBug};
use sitemend_rules::findings::OpenWork;
use utoipa::ToSchema;

use crate::bug_json::BugListJson;
use crate::bugs::{BugListing, style_of, write_edit_at, write_lines, write_notices};
use crate::formats::human::{BOLD, DIM};
use crate::site_wide::{self, EXAMPLES};
use crate::{changes, diff, open_work};

const HELD_AFTER_UNDO: &str =
    "\nThose repairs, and any that follow the same moved page, now wait for `sitemend bugs retry ID`.";

/// So many things that a run has not repaired are all explained, and so are all those of a few bugs.
const MAX_EXPLAINED: usize = 5;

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
}

impl<'r> BugOutcome<'r> {
    fn of(report: &HealReport, details: &'r BugDetails) -> Self {
        let (bug, verdict) = (bug_after_run(details), report.verdict(details));
        let reason = if report.is_undo { &details.undo_refusal } else { &bug.reason };
        let reason = reason.as_deref().filter(|_| verdict != "repaired");
        Self { verdict, rule: bug.rule.as_str(), diffs: &details.diffs, reason }
    }
}

fn bug_after_run(details: &BugDetails) -> &Bug {
    details.dry_run_result.as_deref().unwrap_or(&details.bug)
}

/// Lists some of the run's bugs. Where very many ended alike, a few stand for them all. Every distinct diff is shown.
pub fn write_bugs(report: &HealReport, bugs: &[&BugDetails], indent: &str, out: &mut dyn Write) -> io::Result<()> {
    let inner = format!("{indent}         ");
    let outcomes: Vec<BugOutcome> = bugs.iter().map(|details| BugOutcome::of(report, details)).collect();
    let mut alike = FxHashMap::<&BugOutcome, Vec<&BugDetails>>::default();
    for (outcome, details) in outcomes.iter().zip(bugs.iter().copied()) {
        alike.entry(outcome).or_default().push(details);
    }
    for (outcome, details) in outcomes.iter().zip(bugs.iter().copied()) {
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
            write_lines(reason, &inner, out)?;
            write_edit_at(bug_after_run(details), &inner, out)?;
        }
    }
    Ok(())
}

/// Writes the changes first, then what was not repaired, and then the counts. `open` is what is left.
pub fn write(report: &HealReport, site: &str, open: Option<OpenWork>, out: &mut dyn Write) -> io::Result<()> {
    let changed = FxHashSet::from_iter(report.changes.iter().map(|change| change.bug.id));
    let is_listed = |details: &&BugDetails| match bug_after_run(details).status {
        _ if report.is_undo => true,
        BugStatus::Healing | BugStatus::Review => !details.diffs.is_empty(),
        status => !status.is_open() && !changed.contains(&details.bug.id),
    };
    let mut listed = Vec::from_iter(report.bugs.iter().filter(is_listed));
    // An undo has the bug once for each change, and each time with all of their diffs.
    let mut seen = FxHashSet::default();
    listed.retain(|details| seen.insert((details.bug.id, &details.undo_refusal)));
    // A change's own line says that it is repaired. The pages that merely showed it are left to the count.
    listed.retain(|details| report.is_undo || details.bug.status != BugStatus::Healed || report.changes.is_empty());
    if !report.is_undo {
        write_changes(report, site, out)?;
    }
    write_bugs(report, &listed, "", out)?;
    if !(listed.is_empty() && report.changes.is_empty()) {
        writeln!(out)?;
    }
    if !report.is_undo {
        write_unrepaired(report, site, out)?;
    }
    write_notices(&report.notices, out)?;
    write_outcome(report, out)?;
    let Some(open) = open else { return Ok(()) };
    let hint = if open.things > 0 { " To see the list: sitemend bugs" } else { "" };
    writeln!(out, "{BOLD}{}.{BOLD:#}{hint}", open_work::headline(&open))
}

fn write_changes(report: &HealReport, site: &str, out: &mut dyn Write) -> io::Result<()> {
    for change in &report.changes {
        changes::write_change(change, site, "", out)?;
        // A fixer or an agent may have changed more than the edits' words tell.
        if change.bug.lane == Some(Lane::Command) || change.edits.iter().any(|edit| edit.kind == EditKind::FileEdited) {
            diff::show(&change.diff, "  ", out)?;
        }
    }
    Ok(())
}

/// Says why things were not repaired. Of many it gives only those whose repair was rolled back.
fn write_unrepaired(report: &HealReport, site: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut bugs = Vec::<ListedBug>::new();
    for details in &report.bugs {
        let mut bug = bug_after_run(details).clone();
        if report.has_orders {
            bug.occurrences
                .retain(|tracked| tracked.is_present() && tracked.order.is_some() && !tracked.is_set_aside());
            bug.occurrences.iter_mut().for_each(|tracked| tracked.suggestions = None);
            if bug.occurrences.is_empty() {
                continue;
            }
        }
        if bug.status == BugStatus::Todo {
            bug.reason = details.notes.last().map(|note| note.text.trim_start_matches("todo: ").into());
        }
        if matches!(bug.status, BugStatus::Blocked | BugStatus::Waiting | BugStatus::Todo) {
            bugs.push(bug.into());
        }
    }
    let filter = BugFilter { site: site.into(), ..BugFilter::default() };
    let listing = BugListing::new(&bugs, &filter);
    let mut things = listing.things();
    let is_long = things.len() > MAX_EXPLAINED && bugs.len() > EXAMPLES;
    if is_long {
        let failed = report.changes.iter().filter(|change| change.state != ChangeState::Written);
        let failed = FxHashSet::from_iter(failed.map(|change| change.bug.id));
        things.retain(|thing| thing.ids.iter().any(|id| failed.contains(id)));
    }
    if !things.is_empty() {
        writeln!(out, "{BOLD}Not repaired:{BOLD:#}")?;
    } else if is_long && report.run.is_none() {
        writeln!(out, "To see why something else would not be repaired: sitemend heal --dry-run ID")?;
    }
    listing.write_things(&things, false, out)
}

fn write_outcome(report: &HealReport, out: &mut dyn Write) -> io::Result<()> {
    let Some(run) = report.run else {
        let planned =
            if report.planned_writes == 0 { "no change".into() } else { count(report.planned_writes, "change") };
        return writeln!(out, "{BOLD}Dry run: {planned} would be made.{BOLD:#} Nothing was written.");
    };
    if report.is_undo {
        let refused = report.bugs.iter().filter(|details| details.undo_refusal.is_some()).count();
        let undone = count(report.bugs.len() - refused, "change");
        let kept = if refused > 0 { format!(", and {refused} could not be") } else { String::new() };
        let held = if refused < report.bugs.len() { HELD_AFTER_UNDO } else { "" };
        return writeln!(out, "{BOLD}{undone} undone{kept}.{BOLD:#}{held}");
    }
    match report.added_redirects {
        added if added > 0 && report.changes.is_empty() => {
            write!(out, "{BOLD}{} added, and no page changed.{BOLD:#}", count(added, "redirect"))?
        }
        _ => write!(out, "{BOLD}{}.{BOLD:#}", summarize(&report.changes))?,
    }
    if report.added_redirects > 0 || report.changes.iter().any(|change| change.state == ChangeState::Written) {
        write!(out, " To take the run back: sitemend undo --run {run}")?;
    }
    writeln!(out)?;
    if report.bugs.iter().any(|details| details.bug.status == BugStatus::Review) {
        writeln!(
            out,
            "To approve every diff that waits: sitemend bugs approve --all. The next `sitemend heal` writes them."
        )?;
    }
    Ok(())
}
