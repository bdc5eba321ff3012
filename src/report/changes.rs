//! What sitemend has written to the site, for people and as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::diff;
use super::human::{BOLD, DIM};
use crate::changes::{EditKind, EditSummary, count_by_kind};
use crate::ledger::{self, Bug, Ledger, Purpose, WriteState};
use crate::wording::{count, printable, short_address};

/// One repair that was written, or may have been.
#[derive(Debug)]
pub struct Change {
    write: ledger::Write,
    bug: Bug,
    pub state: ChangeState,
    edits: Vec<EditSummary>,
    diff: String,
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

/// Oldest first. With `run`, those that it wrote or took back.
pub fn read(ledger: &Ledger, run: Option<u64>) -> Result<Vec<Change>> {
    let writes = ledger.writes(|write| write.state != WriteState::NotMade)?;
    let made = writes.iter().filter(|write| write.state == WriteState::Made);
    let reversals: BTreeMap<u64, &ledger::Write> =
        made.filter_map(|write| Some((write.purpose.takes_back()?, write))).collect();
    let mut changes = Vec::new();
    for write in writes.iter().filter(|write| write.purpose == Purpose::Repair) {
        let reversal = reversals.get(&write.id);
        if run.is_some_and(|run| write.run != run && reversal.is_none_or(|reversal| reversal.run != run)) {
            continue;
        }
        let state = match reversal.map(|reversal| reversal.purpose) {
            Some(Purpose::Undo(_)) => ChangeState::Undone,
            Some(_) => ChangeState::RolledBack,
            None if write.state == WriteState::InDoubt => ChangeState::InDoubt,
            None => ChangeState::Written,
        };
        let (record, bug) = (ledger.undo_record(write.id)?, ledger.bug(write.bug)?);
        let diff = diff::of_document(
            &record.before,
            &record.after,
            bug.edit_at.as_ref().unwrap_or(&write.document.to_string()),
        );
        let mut edits = record.summary;
        if edits.is_empty() {
            edits.push(EditSummary { kind: EditKind::FileEdited, old: Some(write.document.to_string()), new: None });
        }
        changes.push(Change { write: write.clone(), bug, state, edits, diff });
    }
    Ok(changes)
}

pub fn to_json(changes: &[Change]) -> Value {
    let one = |Change { write, bug, state, edits, diff }: &Change| {
        json!({
            "id": write.id, "run": write.run, "at": write.at, "state": state, "bug": bug.id, "page": bug.page,
            "rule": bug.rule, "document": write.document.to_string(), "edits": edits, "diff": diff,
        })
    };
    changes.iter().map(one).collect()
}

/// Such as "12 changes: 9 links repointed, 1 removed, 2 texts repaired", and what was taken back.
pub fn tally(changes: &[Change]) -> String {
    let in_state = |state| changes.iter().filter(move |change| change.state == state);
    let mut tally = match in_state(ChangeState::Written).count() {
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
        tally += &format!(" (not counting {})", others.join(" and "));
    }
    tally
}

fn name_of(state: ChangeState) -> &'static str {
    match state {
        ChangeState::Written => "written",
        ChangeState::InDoubt => "in doubt",
        ChangeState::RolledBack => "rolled back",
        ChangeState::Undone => "undone",
    }
}

pub fn write_list(changes: &[Change], site: &str, with_diffs: bool, out: &mut dyn Write) -> io::Result<()> {
    for of_run in changes.chunk_by(|one, other| one.write.run == other.write.run) {
        let first = &of_run[0].write;
        writeln!(out, "{BOLD}Run {}{BOLD:#} {DIM}{}{DIM:#}", first.run, super::bugs::time(first.at))?;
        for Change { bug, state, edits, diff, .. } in of_run {
            let state = if *state == ChangeState::Written { String::new() } else { format!(" ({})", name_of(*state)) };
            writeln!(out, "  {BOLD}{}{BOLD:#} {DIM}#{}{DIM:#}{state}", printable(&bug.page), bug.id)?;
            for edit in edits {
                let (noun, verb) = edit.kind.noun_and_verb();
                let texts = [&edit.old, &edit.new].into_iter().flatten();
                let is_respelt = edit.kind == EditKind::LinkRewritten;
                let texts: Vec<&str> =
                    texts.map(|text| if is_respelt { text } else { short_address(text, site) }).collect();
                writeln!(out, "    {noun} {verb}: {}", printable(&texts.join(" → ")))?;
            }
            if with_diffs {
                diff::show(diff, "    ", out)?;
            }
        }
        writeln!(out)?;
    }
    writeln!(out, "{BOLD}{}.{BOLD:#}", tally(changes))
}
