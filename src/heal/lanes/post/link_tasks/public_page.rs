//! Sees the links of written tasks arrive on the public page, and closes what they have mended there.

use sitemend_ledger::{Bug, BugStatus, OccurrenceState, TrackedOccurrence};
use sitemend_page::Page;
use url::Url;

use super::super::sources::PageSources;
use super::edits::links_to_change;
use crate::addresses::normalized_destination;
use crate::bug_page::is_written;
use crate::error::HealResult;
use crate::lanes::LaneContext;

/// Notes how often the public page has each old address before the write. The theme's links will stay.
pub(super) fn count_links(bug: &mut Bug, keys: &[String], public: &Page) {
    for tracked in bug.occurrences.iter_mut().filter(|tracked| keys.contains(&tracked.key)) {
        tracked.places = old_links(public, tracked).max(1);
    }
}

/// Closes the written tasks that the public page shows, or that an editor has changed again since.
pub(super) async fn settle_written_tasks(
    context: &LaneContext<'_>,
    bug: &mut Bug,
    page: &PageSources,
) -> HealResult<()> {
    let (public, sources) = (&page.public, page.sources.iter().map(|source| &source.page));
    context.policy.ensure_healthy().await?;
    let mut mended = Vec::new();
    for tracked in bug.occurrences.iter_mut().filter(|tracked| is_written(tracked)) {
        let Some(task) = &tracked.task else { continue };
        let left = old_links(public, tracked);
        let is_shown = left < tracked.places && (task.removals.is_empty() || has_link_to(public, &task.new));
        if !is_shown && sources.clone().any(|source| has_link_to(source, &task.new)) {
            continue;
        }
        if left == 0 && tracked.key != task.new.as_str() {
            mended.extend(tracked.key.parse::<Url>());
        }
        let has_more = sources.clone().any(|source| links_to_change(source, &tracked.key, &task.new).next().is_some());
        tracked.fate = if has_more { OccurrenceState::Open } else { OccurrenceState::Gone };
    }
    close_mended_bugs(context, bug, &mended)
}

/// Counts the page's links that the occurrence's task is still to change.
fn old_links(public: &Page, tracked: &TrackedOccurrence) -> usize {
    let (Ok(old), Some(task)) = (tracked.key.parse::<Url>(), &tracked.task) else { return 0 };
    let old = TrackedOccurrence::without_ref(&old);
    if old == TrackedOccurrence::without_ref(&task.new) {
        return 0;
    }
    public.links.iter().filter(|link| TrackedOccurrence::without_ref(&public.address(link)) == old).count()
}

fn has_link_to(page: &Page, address: &Url) -> bool {
    let wanted = normalized_destination(address);
    page.links.iter().any(|link| normalized_destination(&page.address(link)) == wanted)
}

/// Takes the addresses that the page no longer links to out of its other bugs, such as a dead link's.
fn close_mended_bugs(context: &LaneContext<'_>, bug: &Bug, addresses: &[Url]) -> HealResult<()> {
    for rule in context.site.rules.iter() {
        let Some(mut other) = context.ledger.bug_for(&bug.page, &rule.slug)? else { continue };
        let is_mended =
            |tracked: &TrackedOccurrence| tracked.is_present() && addresses.iter().any(|old| tracked.is_link_to(old));
        if !other.status.is_open() || other.halts_writes || !other.occurrences.iter().any(is_mended) {
            continue;
        }
        other.occurrences.iter_mut().filter(|tracked| is_mended(tracked)).for_each(TrackedOccurrence::mark_gone);
        let why = format!("bug {} gave a link another address", bug.id);
        if other.present_occurrences().next().is_none() {
            other.set_status(BugStatus::Resolved, why);
        } else if other.status != BugStatus::Blocked || other.blocked_under.is_some() {
            other.set_status(BugStatus::Todo, why);
        }
        context.ledger.save([&mut other])?;
    }
    Ok(())
}
