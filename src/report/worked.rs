//! What a run did to its bugs, for people and as JSON.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::Value;

use super::bugs::{Entry, style_of, to_json, write_edit_at, write_lines, write_notices};
use super::changes::{self, Change, ChangeState};
use super::diff;
use super::human::{BOLD, DIM};
use crate::ledger::{self, Ledger, Purpose, Status, WriteState};
use crate::wording::printable;

/// The result of `heal`, `bugs fix` or `undo`.
#[derive(Debug, Default)]
pub struct Worked {
    /// None after a dry run.
    pub run: Option<u64>,
    pub undoing: bool,
    /// The bugs that it pulled, as they now stand.
    pub bugs: Vec<Entry>,
    /// Bugs in the pool that it did not get to.
    pub left: usize,
    /// What it wrote or took back, whatever became of the bugs.
    pub changes: Vec<Change>,
    /// Why what was written has not reached the public site.
    pub unpublished: Option<String>,
    pub notices: Vec<String>,
}

impl Worked {
    /// Reads each bug as it now stands, with what this run wrote for it.
    pub fn refresh(&mut self, ledger: &Ledger) -> Result<()> {
        if self.run.is_some() {
            self.changes = changes::read(ledger, self.run)?;
        }
        self.notices.extend(self.unpublished.clone());
        let rolled_back: Vec<u64> = ledger
            .writes(|write| matches!(write.purpose, Purpose::Rollback(_)) && write.state == WriteState::Made)?
            .iter()
            .flat_map(|write| [Some(write.id), write.purpose.takes_back()])
            .flatten()
            .collect();
        let of_this_run = |write: &ledger::Write| Some(write.run) == self.run && !rolled_back.contains(&write.id);
        for entry in &mut self.bugs {
            let read = Entry::read(ledger, ledger.bug(entry.bug.id)?, Some(&of_this_run))?;
            (entry.bug, entry.notes) = (read.bug, read.notes);
            if entry.outlook.is_none() {
                entry.diffs = read.diffs;
            }
        }
        Ok(())
    }

    /// Whether all that was asked for is done.
    pub fn is_clean(&self) -> bool {
        let is_done = |entry: &Entry| if self.undoing { entry.refusal.is_none() } else { !entry.bug.status.is_open() };
        self.left == 0 && self.unpublished.is_none() && self.bugs.iter().all(is_done)
    }

    fn verdict(&self, entry: &Entry) -> String {
        match (self.undoing, &entry.refusal) {
            (true, None) => "undone".into(),
            (true, Some(_)) => "refused".into(),
            (false, _) => entry.verdict(),
        }
    }

    /// Such as "3 healed, 1 blocked".
    pub fn tally(&self) -> String {
        let mut counts: Vec<(String, usize)> = Vec::new();
        for verdict in self.bugs.iter().map(|entry| self.verdict(entry)) {
            match counts.iter_mut().find(|(known, _)| *known == verdict) {
                Some((_, count)) => *count += 1,
                None => counts.push((verdict, 1)),
            }
        }
        counts.sort_by_key(|(verdict, _)| !matches!(&**verdict, "healed" | "repaired" | "undone"));
        let would = if self.run.is_none() { "would be " } else { "" };
        let parts: Vec<String> = counts
            .iter()
            .map(|(verdict, count)| {
                format!("{count} {would}{}", if verdict == "review" { "in review" } else { verdict })
            })
            .collect();
        match (parts.is_empty(), self.left) {
            (true, 0) => "nothing to heal".into(),
            (true, left) => format!("{left} left for the next run"),
            (false, _) => parts.join(", "),
        }
    }

    /// For the record of the run.
    pub fn outcome(&self) -> String {
        if self.undoing || self.changes.is_empty() {
            return self.tally();
        }
        format!("{}. {}", self.tally(), changes::tally(&self.changes))
    }

    pub fn to_json(&self) -> Value {
        let mut value = to_json(&self.bugs);
        for (entry, bug) in self.bugs.iter().zip(value["bugs"].as_array_mut().into_iter().flatten()) {
            if self.undoing {
                bug["undone"] = entry.refusal.is_none().into();
            }
        }
        value["run"] = self.run.into();
        value["changes"] = changes::to_json(&self.changes);
        value["left"] = self.left.into();
        value["notices"] = self.notices.clone().into();
        value
    }

    pub fn write_bugs(&self, indent: &str, out: &mut dyn Write) -> io::Result<()> {
        let inner = format!("{indent}         ");
        for entry in &self.bugs {
            let (bug, verdict) = (entry.outlook.as_deref().unwrap_or(&entry.bug), self.verdict(entry));
            let style = style_of(&verdict);
            let label = if verdict == "repaired" { "repair" } else { &verdict };
            writeln!(
                out,
                "{indent}{style}{label:<8}{style:#} {DIM}#{}{DIM:#} {BOLD}{}{BOLD:#}",
                bug.id,
                printable(&bug.title())
            )?;
            entry.diffs.iter().try_for_each(|diff| diff::show(diff, &inner, out))?;
            let reason = if self.undoing { &entry.refusal } else { &bug.reason };
            if let Some(reason) = reason.as_ref().filter(|_| verdict != "repaired") {
                write_lines(reason, &inner, out)?;
                write_edit_at(bug, &inner, out)?;
            } else if bug.status == Status::Todo
                && let Some(note) = entry.notes.last()
            {
                write_lines(&note.text, &inner, out)?;
            }
        }
        Ok(())
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_bugs("", out)?;
        if !self.bugs.is_empty() {
            writeln!(out)?;
        }
        write_notices(&self.notices, out)?;
        let Some(run) = self.run else {
            return writeln!(out, "{BOLD}Dry run: {}.{BOLD:#} Nothing was written.", self.tally());
        };
        writeln!(out, "{BOLD}Run {run}: {}.{BOLD:#}", self.tally())?;
        if self.undoing {
            return Ok(());
        }
        write!(out, "{BOLD}{}.{BOLD:#}", changes::tally(&self.changes))?;
        if self.changes.iter().any(|change| change.state == ChangeState::Written) {
            write!(out, " To take the run back: sitemend undo --run {run}")?;
        }
        writeln!(out)
    }
}
