//! Proposals for a guard, for people and as JSON.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use sitemend_base::wording::printable;
use sitemend_ledger::GuardProposal;
use sitemend_rules::findings::{GuardWeakness, SCHEMA_VERSION};
use utoipa::ToSchema;
use utoipa::openapi::ObjectBuilder;

use crate::bug_json::NoteJson;
use crate::formats::human::{BOLD, DIM};
use crate::schema::one_of;

#[derive(Serialize, ToSchema)]
#[schema(as = Proposals)]
pub struct ProposalListJson {
    schema: u32,
    proposals: Vec<ProposalJson>,
}

#[derive(Serialize, ToSchema)]
struct ProposalJson {
    id: u64,
    rule: String,
    #[schema(schema_with = weaknesses)]
    kind: GuardWeakness,
    guard: String,
    #[schema(value_type = String, format = DateTime)]
    opened: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    closed: Option<Timestamp>,
    notes: Vec<NoteJson>,
}

fn weaknesses() -> ObjectBuilder {
    one_of([GuardWeakness::Leak, GuardWeakness::Gap])
}

impl ProposalListJson {
    pub fn of(proposals: &[GuardProposal]) -> Self {
        let to_json = |GuardProposal { id, rule, kind, guard, opened, closed, notes }| {
            let notes = notes.into_iter().map(|note| NoteJson { at: note.at, text: note.text }).collect();
            ProposalJson { id, rule: rule.to_string(), kind, guard, opened, closed, notes }
        };
        Self { schema: SCHEMA_VERSION, proposals: proposals.iter().cloned().map(to_json).collect() }
    }
}

pub fn write_list(proposals: &[GuardProposal], out: &mut dyn Write) -> io::Result<()> {
    for GuardProposal { id, rule, guard, closed, notes, .. } in proposals {
        let closed = if closed.is_some() { " (closed)" } else { "" };
        writeln!(out, "{BOLD}{id} {rule}{BOLD:#}{closed}\n  {guard}")?;
        if let Some(note) = notes.last() {
            writeln!(out, "  {DIM}{}{DIM:#}\n", printable(&note.text))?;
        }
    }
    if proposals.is_empty() { writeln!(out, "There is no advice to list.") } else { Ok(()) }
}
