//! What sitemend has written to the site.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use sitemend_base::wording::count;
use sitemend_ledger::edit_summary::{EditKind, EditSummary, count_by_kind};
use sitemend_ledger::{Bug, Ledger, OccurrenceSummary, WritePurpose, WriteRecord, WriteState};
use sitemend_rules::Slug;

use super::diff;

/// One repair that was written, or may have been.
#[derive(Debug)]
pub struct Change {
    pub write: WriteRecord,
    pub bug: Bug,
    pub state: ChangeState,
    pub edits: Vec<EditSummary>,
    pub diff: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeState {
    Written,
    /// The store's answer was lost, and the document has not been read since.
    InDoubt,
    RolledBack,
    Undone,
}

/// What lists and filters need to know of a change.
pub struct ChangeHeader {
    pub id: u64,
    pub run: u64,
    pub page: String,
    pub rule: Slug,
    /// The causes that it repaired. One write repairs all that it can in its document.
    pub causes: BTreeSet<String>,
    /// Whether it was made and not taken back.
    pub is_standing: bool,
}

/// Lists every change, oldest first. It reads no undo record.
pub fn headers(ledger: &Ledger, site: &str) -> Result<Vec<ChangeHeader>> {
    let standing: BTreeSet<u64> = ledger.standing_repairs()?.iter().map(|write| write.id).collect();
    let mut headers = Vec::new();
    for write in ledger.writes(|write| write.state != WriteState::NotMade && write.purpose == WritePurpose::Repair)? {
        let bug = ledger.bug(write.bug)?;
        let keys: BTreeSet<&String> = write.keys.iter().collect();
        let repaired = bug.occurrences.iter().filter(|tracked| keys.contains(&tracked.key));
        let causes = repaired.map(|tracked| OccurrenceSummary::of(&bug.rule, tracked, site).cause).collect();
        let (id, run, is_standing) = (write.id, write.run, standing.contains(&write.id));
        headers.push(ChangeHeader { id, run, page: bug.page, rule: bug.rule, causes, is_standing });
    }
    Ok(headers)
}

/// Reads the changes, oldest first. With `run`, it reads only those that this run wrote or took back.
pub fn read(ledger: &Ledger, run: Option<u64>) -> Result<Vec<Change>> {
    read_wanted(ledger, |write, reversal| {
        run.is_none_or(|run| write.run == run || reversal.is_some_and(|reversal| reversal.run == run))
    })
}

/// Lists the id of every change, oldest first. It reads no undo record.
pub fn ids(ledger: &Ledger) -> Result<Vec<u64>> {
    let repairs = ledger.writes(|write| write.state != WriteState::NotMade && write.purpose == WritePurpose::Repair)?;
    Ok(repairs.iter().map(|write| write.id).collect())
}

/// Reads the changes with these ids, oldest first.
pub fn read_by_id(ledger: &Ledger, ids: &[u64]) -> Result<Vec<Change>> {
    read_wanted(ledger, |write, _| ids.contains(&write.id))
}

/// `is_wanted` is given each repair, and the write that took it back.
fn read_wanted(ledger: &Ledger, is_wanted: impl Fn(&WriteRecord, Option<&WriteRecord>) -> bool) -> Result<Vec<Change>> {
    let writes = ledger.writes(|write| write.state != WriteState::NotMade)?;
    let made = writes.iter().filter(|write| write.state == WriteState::Made);
    let reversals: BTreeMap<u64, &WriteRecord> =
        made.filter_map(|write| Some((write.purpose.takes_back()?, write))).collect();
    let mut changes = Vec::new();
    for write in writes.iter().filter(|write| write.purpose == WritePurpose::Repair) {
        let reversal = reversals.get(&write.id);
        if !is_wanted(write, reversal.copied()) {
            continue;
        }
        let state = match reversal.map(|reversal| reversal.purpose) {
            Some(WritePurpose::Undo(_)) => ChangeState::Undone,
            Some(_) => ChangeState::RolledBack,
            None if write.state == WriteState::InDoubt => ChangeState::InDoubt,
            None => ChangeState::Written,
        };
        let (record, bug) = (ledger.undo_record(write.id)?, ledger.bug(write.bug)?);
        let diff = diff::of_write(&record, &bug);
        let mut edits = record.summary;
        if edits.is_empty() {
            edits.push(EditSummary::new(EditKind::FileEdited, Some(write.document.to_string()), None));
        }
        changes.push(Change { write: write.clone(), bug, state, edits, diff });
    }
    Ok(changes)
}

/// Returns a line such as "12 changes: 9 links repointed, 1 removed, 2 texts repaired", with what was taken back.
pub fn summarize(changes: &[Change]) -> String {
    let in_state = |state| changes.iter().filter(move |change| change.state == state);
    let mut summary = match in_state(ChangeState::Written).count() {
        0 => "No changes".to_owned(),
        written => {
            let edits = in_state(ChangeState::Written).flat_map(|change| &change.edits);
            format!("{}: {}", count(written, "change"), count_by_kind(edits))
        }
    };
    let others = [ChangeState::InDoubt, ChangeState::RolledBack, ChangeState::Undone]
        .map(|state| (in_state(state).count(), name_of(state)));
    let others: Vec<String> =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, name)| format!("{number} {name}")).collect();
    if !others.is_empty() {
        summary += &format!(" (not counting {})", others.join(" and "));
    }
    summary
}

pub fn name_of(state: ChangeState) -> &'static str {
    match state {
        ChangeState::Written => "written",
        ChangeState::InDoubt => "in doubt",
        ChangeState::RolledBack => "rolled back",
        ChangeState::Undone => "undone",
    }
}
