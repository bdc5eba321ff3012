//! What a run did to its bugs.

use anyhow::Result;
use sitemend_ledger as ledger;
use sitemend_ledger::{Ledger, WritePurpose, WriteState};

use super::BugDetails;
use super::changes::{self, Change};

/// The result of `heal`, `bugs fix` or `undo`.
#[derive(Debug, Default)]
pub struct HealReport {
    /// None after a dry run.
    pub run: Option<u64>,
    pub is_undo: bool,
    /// The bugs that it pulled, as they now stand.
    pub bugs: Vec<BugDetails>,
    /// Bugs in the pool that it did not get to.
    pub left: usize,
    /// What it wrote or took back, whatever became of the bugs.
    pub changes: Vec<Change>,
    /// Why what was written has not reached the public site.
    pub unpublished: Option<String>,
    pub notices: Vec<String>,
}

impl HealReport {
    /// Reads each bug as it now stands, with what this run wrote for it.
    pub fn refresh(&mut self, ledger: &Ledger) -> Result<()> {
        if self.run.is_some() {
            self.changes = changes::read(ledger, self.run)?;
        }
        self.notices.extend(self.unpublished.clone());
        let rolled_back: Vec<u64> = ledger
            .writes(|write| matches!(write.purpose, WritePurpose::Rollback(_)) && write.state == WriteState::Made)?
            .iter()
            .flat_map(|write| [Some(write.id), write.purpose.takes_back()])
            .flatten()
            .collect();
        let of_this_run = |write: &ledger::WriteRecord| Some(write.run) == self.run && !rolled_back.contains(&write.id);
        for entry in &mut self.bugs {
            let read = BugDetails::read(ledger, ledger.bug(entry.bug.id)?, Some(&of_this_run))?;
            (entry.bug, entry.notes) = (read.bug, read.notes);
            if entry.dry_run_result.is_none() {
                entry.diffs = read.diffs;
            }
        }
        Ok(())
    }

    /// Whether all that was asked for is done.
    pub fn is_clean(&self) -> bool {
        let is_done =
            |entry: &BugDetails| if self.is_undo { entry.undo_refusal.is_none() } else { !entry.bug.status.is_open() };
        self.left == 0 && self.unpublished.is_none() && self.bugs.iter().all(is_done)
    }

    pub fn verdict(&self, entry: &BugDetails) -> String {
        match (self.is_undo, &entry.undo_refusal) {
            (true, None) => "undone".into(),
            (true, Some(_)) => "refused".into(),
            (false, _) => entry.verdict(),
        }
    }

    /// Such as "3 healed, 1 blocked".
    pub fn summary(&self) -> String {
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
        if self.is_undo || self.changes.is_empty() {
            return self.summary();
        }
        format!("{}. {}", self.summary(), changes::summarize(&self.changes))
    }
}
