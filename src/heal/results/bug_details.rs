//! A bug with its notes and diffs.

use anyhow::Result;
use sitemend_ledger::{Bug, BugStatus, Ledger, Note, WriteRecord, WriteState};

use super::diff;

#[derive(Clone, Debug)]
pub struct BugDetails {
    pub bug: Bug,
    pub notes: Vec<Note>,
    /// What was written, or would be.
    pub diffs: Vec<String>,
    /// The bug as a dry run would leave it, short of any write.
    pub dry_run_result: Option<Box<Bug>>,
    /// Why its repair was not undone.
    pub undo_refusal: Option<String>,
}

impl BugDetails {
    pub fn new(bug: Bug) -> Self {
        Self { bug, notes: Vec::new(), diffs: Vec::new(), dry_run_result: None, undo_refusal: None }
    }

    /// Reads the bug's notes, the diffs of those of its writes that are `wanted`, and any diff that waits for approval.
    pub fn read(ledger: &Ledger, bug: Bug, wanted: Option<&dyn Fn(&WriteRecord) -> bool>) -> Result<Self> {
        let mut details = Self { notes: ledger.notes(bug.id)?, ..Self::new(bug) };
        if let Some(wanted) = wanted {
            let id = details.bug.id;
            for write in ledger.writes(|write| write.bug == id && write.state == WriteState::Made && wanted(write))? {
                details.diffs.push(diff::of_write(&ledger.undo_record(write.id)?, &details.bug));
            }
        }
        details.diffs.extend(details.bug.proposal.as_ref().map(|proposal| proposal.diff.clone()));
        Ok(details)
    }

    pub fn verdict(&self) -> String {
        match self.dry_run_result.as_ref().map(|result| result.status) {
            Some(BugStatus::Healing) => "repaired".into(),
            status => status.unwrap_or(self.bug.status).to_string(),
        }
    }
}
