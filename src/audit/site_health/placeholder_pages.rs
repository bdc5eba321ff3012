//! Finds answers that may not be the pages' own, as during a deploy or a spell of maintenance that the crawl ran into.
//!
//! Before the crawl ends, what is in doubt is requested once more. What still shows a placeholder is left unverified.
//!
//! These are asked for again:
//!
//! - any address that a bug holds to be dead and that has answered;
//! - any page whose bug would close and whose title or `h1` has changed;
//! - three or more addresses that newly show the same page, if one of them has stopped showing it;
//! - the site's dead addresses, if one of up to 8 samples is back.
//!
//! A page stays unverified, and keeps its bugs, while it:
//!
//! - shows a maintenance notice that it did not show at the last sweep;
//! - shows the same text as two other pages from which it used to differ, whatever its title and `h1`;
//! - is short, and has the same title and `h1` as two such pages;
//! - is no longer HTML, or redirects to another site with 302 or 307.
//!
//! The run is then partial. What has stood there for `strikes` sweeps over `strike-span` is taken for the page.

use anyhow::Result;
use futures::future::join_all;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::count;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_evidence::PageSignature;
use sitemend_rules::Slug;

use super::probe::{MAX_SAMPLES, ProbeResponse, evenly_spaced};
use crate::crawl_state::CrawlState;
use crate::page_result::appearance::{MAINTENANCE_REASON, SignaturePart};
use crate::requests::{FRESH_PAGE, unknown_address};
use crate::soft_404::Soft404;

/// Two addresses often show one page, as `/a/` and `/a/index.html` do. Two dead links are no sign of a deploy either.
const MIN_ALIKE: usize = 3;

/// Queues the answers that are in doubt once more. Returns false if there are none.
pub(crate) async fn take_second_look(state: &mut CrawlState) -> Result<bool> {
    let (context, graph) = (&state.context, &state.graph);
    if context.start.is_none() {
        return Ok(false);
    }
    let fetch = |url| ProbeResponse::fetch(&context.crawler, url, FRESH_PAGE);
    let mut doubted = unconfirmed_answers(state);
    let mut alike = look_alikes(state);
    alike.retain(|group| group.len() >= MIN_ALIKE);
    alike.sort_by_key(|group| std::cmp::Reverse(group.len()));
    alike.truncate(MAX_SAMPLES);
    // A cache may go on serving the start page while everything else is behind a wall.
    if !alike.is_empty()
        && matches!(context.soft_404, Soft404::Unrecognized | Soft404::Status)
        && context.rules.get(&Slug::ReaderError).is_some()
        && let Some(unknown) = unknown_address(&context.crawler, "")
    {
        // A members' area may have been there all along.
        let shown = fetch(unknown).await.appearance().filter(|page| !page.denies_access);
        state.health.new_catch_all = shown.map(|page| page.signature.content);
    }
    for group in alike {
        // A redirect tells whether the group has stopped showing what the crawl read, and its target does not.
        let moved = group.iter().find(|id| matches!(graph[**id].state, UrlState::Moved { .. }));
        let id = *moved.unwrap_or(&group[group.len() / 2]);
        let both = fetch(graph[id].url()).await.appearance().zip(state.appearance(id));
        if both.is_none_or(|(now, read)| now.signature.content != read.signature.content) {
            doubted.extend(group);
        }
    }
    for group in dead_groups(state) {
        let responses = join_all(evenly_spaced(&group).map(|id| fetch(graph[*id].url()))).await;
        if responses.iter().any(|response| !matches!(response, ProbeResponse::Failed(_))) {
            doubted.extend(group);
        }
    }
    state.queue_refetch(&doubted)
}

/// Returns the answers that would close a bug, and those that announce maintenance.
fn unconfirmed_answers(state: &CrawlState) -> FxHashSet<UrlId> {
    let CrawlState { context, graph, .. } = state;
    let unconfirmed = graph.ids_where(|node| {
        let has_moved = matches!(node.state, UrlState::Moved { .. }) && node.roles.watched;
        node.roles.needs_confirmation || has_moved && context.is_known_page(node)
    });
    unconfirmed
        .filter(|id| graph.final_state(*id).is_alive() && context.crawler.is_on_site(&graph[*id].url()))
        .collect()
}

/// Returns the site's dead addresses: the known pages, and the rest. If one of a group is back, all may be.
fn dead_groups(state: &CrawlState) -> [Vec<UrlId>; 2] {
    let CrawlState { context, graph, .. } = state;
    let dead = graph.ids_where(|node| node.state.is_dead() && context.is_own(node));
    let (known, others): (Vec<_>, Vec<_>) = dead.partition(|id| context.is_known_page(&graph[*id]));
    [known, if others.len() < MIN_ALIKE { Vec::new() } else { others }]
}

/// Groups the addresses that show the same page as another, and did not when the site was last healthy. An address
/// may be in several groups.
pub(crate) fn look_alikes(state: &CrawlState) -> Vec<Vec<UrlId>> {
    let mut groups = Vec::new();
    for part in SignaturePart::ALL {
        let mut hashes: Vec<(u32, UrlId)> = Vec::new();
        for (id, _) in state.graph.iter() {
            let Some(appearance) = state.appearance(id) else { continue };
            let Some(now) = appearance.part(part) else { continue };
            let is_new = match signature_before(state, id) {
                Some(before) => part.of(before) != now,
                None => part == SignaturePart::Content && !appearance.is_shell,
            };
            if is_new {
                hashes.push((now, id));
            }
        }
        hashes.sort_unstable();
        for group in hashes.chunk_by(|one, other| one.0 == other.0).filter(|group| group.len() > 1) {
            let group: Vec<UrlId> = group.iter().map(|(_, id)| *id).collect();
            // Pages that share only a heading or a text need a further sign: one edit may change a text that all had.
            if part == SignaturePart::Content
                || distinct_before(state, &group, part) >= MIN_ALIKE
                || all_begin_to_mention_maintenance(state, &group)
            {
                groups.push(group);
            }
        }
    }
    groups.sort_unstable();
    groups.dedup();
    groups
}

fn signature_before(state: &CrawlState, id: UrlId) -> Option<PageSignature> {
    state.context.known_signature(&state.graph[id].address)
}

fn all_begin_to_mention_maintenance(state: &CrawlState, group: &[UrlId]) -> bool {
    group.iter().all(|&id| {
        let both = state.appearance(id).zip(signature_before(state, id));
        both.is_some_and(|(now, before)| now.mentions_maintenance && now.signature.body != before.body)
    })
}

/// Counts the different pages that these addresses showed when the site was last healthy, by a part that they now
/// share.
pub(crate) fn pages_replaced(state: &CrawlState, group: &[UrlId]) -> usize {
    let is_shared = |part: &SignaturePart| {
        let now = |id: &UrlId| state.appearance(*id)?.part(*part);
        group.iter().all(|id| now(id).is_some() && now(id) == now(&group[0]))
    };
    SignaturePart::ALL.into_iter().filter(is_shared).map(|part| distinct_before(state, group, part)).max().unwrap_or(0)
}

fn distinct_before(state: &CrawlState, group: &[UrlId], part: SignaturePart) -> usize {
    let before = group.iter().filter_map(|id| signature_before(state, *id));
    before.map(|before| part.of(before)).collect::<FxHashSet<_>>().len()
}

/// Leaves unverified the pages that show a placeholder, and notes in the census what each showed.
pub(crate) fn withdraw_placeholders(state: &mut CrawlState) -> Result<()> {
    let pages = if state.context.is_folder() { FxHashSet::default() } else { placeholder_pages(state) };
    let appearances: Vec<_> = pages.iter().filter_map(|id| Some((*id, *state.appearance(*id)?))).collect();
    state.forget(&pages)?;
    let mut shown = FxHashMap::default();
    for (id, page) in appearances {
        let reason = if page.says_maintenance { MAINTENANCE_REASON } else { "it shows the same page as many others" };
        state.graph[id].state = UrlState::unverified(reason);
        shown.insert(id, page.signature);
    }
    shown.extend(state.health.no_longer_pages.iter().map(|id| (*id, PageSignature::NO_PAGE)));
    if !shown.is_empty() {
        let pages = count(shown.len(), "page");
        state.mark_incomplete(format!("Left {pages} unverified, where a maintenance page or a wall seems to stand."));
    }
    for (id, signature) in shown {
        state.census.placeholders.insert(fingerprint_of(&state.graph[id].address), signature);
    }
    Ok(())
}

fn placeholder_pages(state: &CrawlState) -> FxHashSet<UrlId> {
    let CrawlState { context, graph, .. } = state;
    let is_new_notice = |id: UrlId| {
        let before = || signature_before(state, graph.end_of(id));
        state.appearance(id).is_some_and(|page| page.is_new_maintenance_notice(before()))
    };
    let mut pages = FxHashSet::default();
    for group in look_alikes(state) {
        // Pages that have moved for good to one page have been merged.
        let mut staying = group.clone();
        staying.retain(|id| !matches!(graph[*id].state, UrlState::Moved { is_permanent: true, .. }));
        let is_wall = is_new_notice(group[0])
            || state.appearance(group[0]).map(|page| page.signature.content) == state.health.new_catch_all
            || all_begin_to_mention_maintenance(state, &group);
        if pages_replaced(state, &staying) >= MIN_ALIKE || group.len() >= MIN_ALIKE && is_wall {
            pages.extend(group.iter().map(|id| graph.end_of(*id)));
        }
    }
    // A single notice may be an article, unless something else was expected at its address.
    for (id, node) in graph.iter().filter(|(id, _)| state.appearance(*id).is_some_and(|page| page.says_maintenance)) {
        let was_expected = context.is_known_page(node)
            || node.roles.watched
            || context.plan.known_defects.was_dead(&node.address)
            || matches!(node.state, UrlState::Moved { is_permanent: false, .. });
        if was_expected && is_new_notice(id) {
            pages.insert(graph.end_of(id));
        }
    }
    // A site may show its start page for pages that it has lost. A page that is as it was is no placeholder.
    let start = context.start.as_ref().and_then(|start| state.find(start));
    pages.retain(|&id| {
        let has_changed = signature_before(state, id) != state.appearance(id).map(|page| page.signature);
        has_changed && (Some(id) != start || is_new_notice(id))
    });
    pages
}
