//! What sitemend has written to the site, for people and as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};
use sitemend_base::wording::{printable, short_address};
use sitemend_heal::results::changes::{Change, ChangeState, name_of, summarize};
use sitemend_ledger::edit_summary::EditKind;

use crate::diff;
use crate::formats::human::{BOLD, DIM};

pub fn to_json(changes: &[Change]) -> Value {
    let one = |Change { write, bug, state, edits, diff }: &Change| {
        json!({
            "id": write.id, "run": write.run, "at": write.at, "state": state, "bug": bug.id, "page": bug.page,
            "rule": bug.rule, "document": write.document.to_string(), "place": write.place, "edits": edits, "diff": diff,
        })
    };
    changes.iter().map(one).collect()
}

pub fn write_list(changes: &[Change], site: &str, with_diffs: bool, out: &mut dyn Write) -> io::Result<()> {
    for of_run in changes.chunk_by(|one, other| one.write.run == other.write.run) {
        let first = &of_run[0].write;
        writeln!(out, "{BOLD}Run {}{BOLD:#} {DIM}{}{DIM:#}", first.run, crate::bugs::local_time(first.at))?;
        for change in of_run {
            write_change(change, site, "  ", out)?;
            if with_diffs {
                diff::show(&change.diff, "    ", out)?;
            }
        }
        writeln!(out)?;
    }
    writeln!(out, "{BOLD}{}.{BOLD:#}", summarize(changes))
}

/// Writes the change's page, and a line for each edit with its evidence.
pub fn write_change(
    Change { write, bug, state, edits, .. }: &Change,
    site: &str,
    indent: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    let state = if *state == ChangeState::Written { String::new() } else { format!(" ({})", name_of(*state)) };
    let place = write.place.as_ref().map(|name| format!(" in {}", printable(name))).unwrap_or_default();
    writeln!(out, "{indent}{BOLD}{}{BOLD:#} {DIM}#{}{DIM:#}{place}{state}", printable(&bug.page), bug.id)?;
    for edit in edits {
        let (noun, verb) = edit.kind.noun_and_verb();
        let texts = [&edit.old, &edit.new].into_iter().flatten();
        let is_respelt = edit.kind == EditKind::LinkRewritten;
        let texts: Vec<&str> = texts.map(|text| if is_respelt { text } else { short_address(text, site) }).collect();
        write!(out, "{indent}  {noun} {verb}: {}", printable(&texts.join(" → ")))?;
        match &edit.evidence {
            Some(evidence) => writeln!(out, " {DIM}({}){DIM:#}", printable(evidence))?,
            None => writeln!(out)?,
        }
    }
    Ok(())
}
