//! What a run did to its bugs.

use anyhow::Result;
use sitemend_ledger::{Ledger, WritePurpose, WriteRecord, WriteState};

use super::bug_details::BugDetails;
use super::changes;
use super::changes::Change;

/// The result of `heal`, `bugs fix` or `undo`.
#[derive(Debug, Default)]
pub struct HealReport {
    /// The run's id, or None after a dry run.
    pub run: Option<u64>,
    pub is_undo: bool,
    /// Whether the run was for some links only, which have an order.
    pub has_orders: bool,
    pub added_redirects: usize,
    /// The bugs that the run worked on, as they now stand.
    pub bugs: Vec<BugDetails>,
    /// How many bugs of the pool the run did not get to.
    pub left: usize,
    /// What the run wrote or took back, whatever became of the bugs.
    pub changes: Vec<Change>,
    /// How many writes a dry run has shown.
    pub planned_writes: usize,
    /// Why what was written has not reached the public site.
    pub unpublished: Option<String>,
    /// Whether some of what was asked for is left undone, and only the notices say what.
    pub has_unfiled_work: bool,
    pub notices: Vec<String>,
}

impl HealReport {
    /// Reads each bug as it now stands, with what this run wrote for it.
    pub fn refresh(&mut self, ledger: &Ledger) -> Result<()> {
        if self.run.is_some() {
            self.changes = changes::read(ledger, self.run)?;
        }
        self.notices.extend(self.unpublished.clone());
        let mut rolled_back = Vec::new();
        for write in ledger.writes(|write| write.state == WriteState::Made)? {
            if let WritePurpose::Rollback(repair) = write.purpose {
                rolled_back.extend([write.id, repair]);
            }
        }
        let of_this_run = |write: &WriteRecord| Some(write.run) == self.run && !rolled_back.contains(&write.id);
        for details in &mut self.bugs {
            // A dry run has not stored the link tasks that it shows.
            if self.run.is_none() && details.bug.rule.holds_link_tasks() {
                continue;
            }
            let read = BugDetails::read(ledger, ledger.bug(details.bug.id)?, Some(&of_this_run))?;
            (details.bug, details.notes) = (read.bug, read.notes);
            if details.dry_run_result.is_none() {
                details.diffs = read.diffs;
            }
        }
        Ok(())
    }

    /// Whether all that was asked for is done.
    pub fn is_clean(&self) -> bool {
        let is_done = |details: &BugDetails| {
            if self.is_undo { details.undo_refusal.is_none() } else { !details.bug.status.is_open() }
        };
        self.left == 0 && !self.has_unfiled_work && self.unpublished.is_none() && self.bugs.iter().all(is_done)
    }

    pub fn verdict(&self, details: &BugDetails) -> String {
        match (self.is_undo, &details.undo_refusal) {
            (true, None) => "undone".into(),
            (true, Some(_)) => "refused".into(),
            (false, _) => details.verdict(),
        }
    }

    /// Returns a line such as "3 healed, 1 blocked".
    pub fn summary(&self) -> String {
        let mut counts: Vec<(String, usize)> = Vec::new();
        for verdict in self.bugs.iter().map(|details| self.verdict(details)) {
            match counts.iter_mut().find(|(known, _)| *known == verdict) {
                Some((_, count)) => *count += 1,
                None => counts.push((verdict, 1)),
            }
        }
        counts.sort_by_key(|(verdict, _)| !matches!(&**verdict, "healed" | "repaired" | "undone"));
        let would = if self.run.is_none() { "would be " } else { "" };
        let mut parts = Vec::new();
        for (verdict, count) in &counts {
            parts.push(format!("{count} {would}{}", if verdict == "review" { "in review" } else { verdict }));
        }
        match (parts.is_empty(), self.left) {
            (true, 0) if self.is_undo => "nothing was taken back".into(),
            (true, 0) => "nothing to heal".into(),
            (true, left) => format!("{left} left for the next run"),
            (false, _) => parts.join(", "),
        }
    }

    /// Returns the line that the ledger stores for the run.
    pub fn outcome(&self) -> String {
        if self.is_undo || self.changes.is_empty() {
            return self.summary();
        }
        format!("{}. {}", self.summary(), changes::summarize(&self.changes))
    }
}
