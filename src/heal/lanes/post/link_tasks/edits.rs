//! Finds the edits that carry out one link task in a stored document.

use anyhow::Result;
use sitemend_ledger::{LinkRemoval, LinkTask, UndoRecord};
use sitemend_page::edit::{self, Edit, EditResult};
use sitemend_page::{Link, LinkKind, Page};
use url::{Position, Url};

use super::super::sources::FramedSource;
use crate::document_change::text::TextChange;
use crate::document_change::{CarryFailure, DocumentChange};
use crate::lanes::LaneContext;
use crate::removed_links::in_record::{UnlinkedText, pages_of, restoring_edits};
use crate::removed_links::restored_by;
use crate::write_gate::link_edits::PageLink;

/// Returns the task's edits, or why there can be none. There are none, and no reason, if nothing is left to change.
/// Removals that have been taken back since are dropped from the task.
pub(super) fn of_task(
    context: &LaneContext<'_>,
    key: &str,
    task: &mut LinkTask,
    source: &FramedSource,
) -> Result<EditResult> {
    let (mut edits, mut refusal) = (Vec::new(), None);
    let mut add = |found: EditResult| match found {
        Ok(found) => edits.extend(found),
        Err(why) => refusal = Some(why),
    };
    if !task.removals.is_empty() {
        let standing = context.ledger.standing_repairs()?;
        let restored = restored_by(&standing);
        task.removals
            .retain(|removal| !restored.contains(removal) && standing.iter().any(|write| write.id == removal.write));
    }
    // A link that was given the archive's copy is still there, under that address. An author may link to the copy too.
    let is_archived = |removal: &LinkRemoval| removal.address.as_str() != key;
    let mut wanted: Vec<&Link> = links_to_change(&source.page, key, &task.new).collect();
    if task.removals.iter().any(is_archived) {
        let mut ours = Vec::new();
        for removal in task.removals.iter().filter(|removal| is_archived(removal)) {
            ours.extend(archived_by(context, removal, key, source)?);
        }
        wanted.retain(|link| ours.contains(&PageLink::of(&source.page, link).label()));
    }
    for link in wanted {
        let page = &source.page;
        let styled = page.resolver().and_then(|resolver| resolver.spell(page, link, &task.new));
        let new = styled.unwrap_or_else(|| Ok(spelling(page, link, &task.new, context.site.config.url())));
        add(new.and_then(|new| edit::retarget(page, link, &new)));
    }
    for removal in task.removals.iter().filter(|removal| !is_archived(removal)) {
        add(restore(context, removal, &task.new, source)?);
    }
    Ok(refusal.filter(|_| edits.is_empty()).map_or(Ok(edits), Err))
}

/// Lists the page's links that lead to `key`, and are to lead to `new`.
pub(super) fn links_to_change<'p>(page: &'p Page, key: &str, new: &Url) -> impl Iterator<Item = &'p Link> {
    page.links.iter().filter(move |link| page.address(link).as_str() == key && needs_change(page, link, new))
}

/// Whether the link is to be rewritten. `#section` and a canonical link name their own page, wherever that is.
pub(crate) fn needs_change(page: &Page, link: &Link, new: &Url) -> bool {
    let address = page.address(link);
    let is_within_page = page.source[link.span.clone()].trim_start().chars().next().is_none_or(|first| first == '#');
    let is_about_page = link.kind == LinkKind::Related && *page.target(link) == page.url;
    address != *new && !is_about_page && !(is_within_page && address.fragment() == new.fragment())
}

/// Lists the labels of the links that a write led to the archive's `copy`, and that no link to it had before.
fn archived_by(
    context: &LaneContext<'_>,
    removal: &LinkRemoval,
    copy: &str,
    source: &FramedSource,
) -> Result<Vec<String>> {
    let Ok(record) = context.ledger.undo_record(removal.write) else { return Ok(Vec::new()) };
    let (mut labels, mut others) = (Vec::new(), Vec::new());
    for (before, _) in pages_of(&context.site.config, &record).iter().filter(|_| is_of_source(&record, source)) {
        for link in PageLink::all(before) {
            if link.address() == removal.address {
                labels.push(link.label());
            } else if link.address().as_str() == copy {
                others.push(link.label());
            }
        }
    }
    labels.retain(|label| !others.contains(label));
    Ok(labels)
}

/// Whether the write was to this source. A page's own document may have been renamed since.
fn is_of_source(record: &UndoRecord, source: &FramedSource) -> bool {
    record.write.document == source.document.id
        || record.write.place.is_none() && source.document.role.place_name().is_none()
}

/// Returns the edits that put the removed links back around their words. Words that are gone get none.
fn restore(context: &LaneContext<'_>, removal: &LinkRemoval, new: &Url, source: &FramedSource) -> Result<EditResult> {
    let (config, current) = (&context.site.config, &source.page);
    let record = match context.ledger.undo_record(removal.write) {
        Ok(record) => record,
        Err(error) => return Ok(Err(format!("{error:#}"))),
    };
    if !is_of_source(&record, source) {
        return Ok(Ok(Vec::new()));
    }
    let respell = |old: &Page, link: &Link| {
        // A relative link leads elsewhere once its page has moved.
        let is_astray = old.url != current.url && !names_a_host(old, link);
        (removal.address != *new || is_astray).then(|| {
            let styled = current.resolver().and_then(|resolver| resolver.spell(old, link, new)?.ok());
            styled.unwrap_or_else(|| spelling(old, link, new, config.url()))
        })
    };
    let texts = match restoring_edits(config, &record, &removal.address, respell) {
        Ok(texts) => texts,
        Err(why) => return Ok(Err(why)),
    };
    let mut edits = Vec::new();
    for UnlinkedText { text, links } in &texts {
        // Each try parses the document, so the links are tried together, and halved only where that fails.
        let mut groups = vec![links.as_slice()];
        while let Some(group) = groups.pop() {
            let Some(change) = TextChange::new(text, group.concat()) else { continue };
            match context.gate.carry_to_stored(DocumentChange::Text(change), &record.write, &source.document)? {
                Ok(carried) => edits.extend(carried.into_parts().2),
                Err(_) if group.len() > 1 => groups.extend(group.chunks(group.len().div_ceil(2))),
                Err(CarryFailure::Changed | CarryFailure::RepairedAgain) => {}
                Err(failure) => return Ok(Err(format!("the link cannot be put back: {failure}"))),
            }
        }
    }
    Ok(Ok(edits))
}

/// Spells `new` as the link was spelt: on the site, with the origin only if it had it.
fn spelling(page: &Page, link: &Link, new: &Url, site: &Url) -> String {
    let is_own = new.origin() == site.origin() && page.base.origin() == site.origin() && !new.path().starts_with("//");
    if !is_own
        || names_a_host(page, link)
            && page.target(link).host() == site.host()
            && page.target(link).port() == site.port()
    {
        return new.to_string();
    }
    if page.source[link.span.clone()].starts_with('#') && new[..Position::AfterQuery] == *page.url.as_str() {
        return new[Position::AfterQuery..].into();
    }
    new[Position::BeforePath..].into()
}

fn names_a_host(page: &Page, link: &Link) -> bool {
    let written = page.written_address(link).trim_start_matches('<');
    written.starts_with("//") || Url::parse(written).is_ok()
}

/// Joins the edits of several links into one change. Returns None if they overlap.
pub(super) fn combined(text: &str, mut edits: Vec<Edit>) -> Option<TextChange> {
    // Where one link ends and the next begins, the end comes first.
    let is_opening = |edit: &Edit| !(edit.text.starts_with("</") || edit.text.contains(']'));
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end, is_opening(edit)));
    // Links that share a definition, or a block, ask for the very same edit.
    edits.dedup();
    TextChange::new(text, edits)
}
