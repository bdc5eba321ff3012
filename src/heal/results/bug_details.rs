//! A bug with its notes and diffs.

use anyhow::Result;
use sitemend_ledger as ledger;
use sitemend_ledger::{Bug, BugStatus, Ledger, Note, WriteState};

use super::diff;

#[derive(Clone, Debug)]
pub struct BugDetails {
    pub bug: Bug,
    pub notes: Vec<Note>,
    /// What was written, or would be.
    pub diffs: Vec<String>,
    /// In a dry run: the bug as the run would leave it, short of any write.
    pub dry_run_result: Option<Box<Bug>>,
    /// Why its repair was not undone.
    pub undo_refusal: Option<String>,
}

impl BugDetails {
    pub fn new(bug: Bug) -> Self {
        Self { bug, notes: Vec::new(), diffs: Vec::new(), dry_run_result: None, undo_refusal: None }
    }

    /// The bug with its notes, the diffs of those of its writes that are `wanted`, and any that waits for approval.
    pub fn read(ledger: &Ledger, bug: Bug, wanted: Option<&dyn Fn(&ledger::WriteRecord) -> bool>) -> Result<Self> {
        let mut entry = Self { notes: ledger.notes(bug.id)?, ..Self::new(bug) };
        if let Some(wanted) = wanted {
            let bug = &entry.bug;
            for write in
                ledger.writes(|write| write.bug == bug.id && write.state == WriteState::Made && wanted(write))?
            {
                let record = ledger.undo_record(write.id)?;
                entry.diffs.push(diff::of_document(
                    &record.before,
                    &record.after,
                    bug.edit_at.as_ref().unwrap_or(&write.document.to_string()),
                ));
            }
        }
        entry.diffs.extend(entry.bug.proposal.as_ref().map(|proposal| proposal.diff.clone()));
        Ok(entry)
    }

    pub fn verdict(&self) -> String {
        match self.dry_run_result.as_ref().map(|outlook| outlook.status) {
            Some(BugStatus::Healing) => "repaired".into(),
            status => status.unwrap_or(self.bug.status).to_string(),
        }
    }
}
