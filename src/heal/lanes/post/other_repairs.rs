//! Credits a bug with what other bugs' writes have repaired. One link can be two bugs, dead and absolute, and one menu
//! is on many pages.

use std::collections::BTreeSet;

use sitemend_base::document::DocumentBody;
use sitemend_ledger::{Bug, OccurrenceState, TrackedOccurrence, WritePurpose, WriteRecord, WriteState};
use sitemend_page::{Page, Syntax};

use super::dead_link_facts::LinkRemedies;
use super::sources::PageSources;
use crate::error::HealResult;
use crate::lanes::LaneContext;
use crate::places::{Sought, shows_text_of};
use crate::source_parsing::ThemeFrame;
use crate::write_gate::DAY;

/// Lists the last day's repairs that still stand.
pub(super) fn recent_repairs(context: &LaneContext<'_>) -> anyhow::Result<Vec<WriteRecord>> {
    let since = context.gate.now() - DAY;
    let mut writes = context.ledger.writes(|write| write.state == WriteState::Made && write.at > since)?;
    let taken_back: BTreeSet<u64> = writes.iter().filter_map(|write| write.purpose.takes_back()).collect();
    writes.retain(|write| write.purpose == WritePurpose::Repair && !taken_back.contains(&write.id));
    Ok(writes)
}

/// Finds the write that has repaired the occurrence in a shared place.
pub(super) fn shared_repair_of<'w>(recent: &'w [WriteRecord], key: &String) -> Option<&'w WriteRecord> {
    recent.iter().rfind(|write| write.is_shared && write.keys.contains(key))
}

/// Marks the occurrences as written that no source has any more, by another bug's write.
pub(super) fn credit(
    context: &LaneContext<'_>,
    bug: &mut Bug,
    page: &PageSources,
    remedies: &LinkRemedies,
    is_stored: impl Fn(&str) -> bool,
) -> HealResult<()> {
    let is_missing = |tracked: &TrackedOccurrence| {
        tracked.fate == OccurrenceState::Open && tracked.repairs == 0 && !is_stored(&tracked.key)
    };
    if !bug.occurrences.iter().any(is_missing) {
        return Ok(());
    }
    let (id, recent) = (bug.id, recent_repairs(context)?);
    for write in recent.iter().filter(|write| write.bug != id) {
        let mut repaired = Vec::new();
        for tracked in
            bug.occurrences.iter().filter(|one| write.is_shared && is_missing(one) && write.keys.contains(&one.key))
        {
            if tracked.target.is_some() || is_same_text(context, write, &page.public, &tracked.key)? {
                repaired.push(tracked.key.clone());
            }
        }
        if let Some(source) = page.sources.iter().find(|source| source.document.id == write.document)
            && let DocumentBody::Text(before) = context.ledger.undo_record(write.id)?.before
            && let Ok(before) = source.with_text(&before)
        {
            let had = context.site.rules.check_rule(&bug.rule, &before, &remedies.facts(context.site)).occurrences;
            repaired.extend(had.into_iter().map(|occurrence| occurrence.key));
        }
        let mut is_credited = false;
        for tracked in bug.occurrences.iter_mut().filter(|one| is_missing(one) && repaired.contains(&one.key)) {
            (tracked.fate, tracked.repairs, is_credited) = (OccurrenceState::Written(write.at), 1, true);
            tracked.repaired_by = Some(write.id);
        }
        if let Some(place) = write.place.as_ref().filter(|_| is_credited) {
            bug.note(format!("write {} of run {}, for bug {}, repaired {place}", write.id, write.run, write.bug));
        }
    }
    Ok(())
}

/// Whether the page has lost the text, or still shows it as the written place had it. Many places have the same `â€™`.
fn is_same_text(context: &LaneContext<'_>, write: &WriteRecord, public: &Page, text: &str) -> HealResult<bool> {
    if Sought::Text(text.into()).count_in(public) == 0 {
        return Ok(true);
    }
    let DocumentBody::Text(before) = context.ledger.undo_record(write.id)?.before else { return Ok(false) };
    let before = ThemeFrame::default().parse(&public.url, &before, Syntax::WordPress);
    Ok(before.is_ok_and(|before| shows_text_of(public, text, &before)))
}
