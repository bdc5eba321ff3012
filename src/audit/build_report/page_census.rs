//! Lists the pages and anchors that the site has now, for the next sweep to compare with.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;

use sitemend_base::fingerprint::{fingerprint, fingerprint_of, fingerprint_of_anchor};
use sitemend_crawl::FetchError;

use super::link_hints::living_addresses;
use crate::crawl_state::CrawlState;
use crate::result::PageCensus;
use crate::url_map::UrlMap;

/// The inbound links of so many pages are kept. They only put lists in order.
const MAX_RANKED_PAGES: usize = 10_000;

pub(crate) fn take_census(state: &mut CrawlState) -> PageCensus {
    let (mut census, linked_anchors) = (take(&mut state.census), take(&mut state.findings.linked_anchors));
    census.inbound_links = most_linked_pages(state);
    let CrawlState { context, graph, identities, findings, .. } = state;
    let living = living_addresses(context, graph).filter(|_| context.plan.identifies_pages);
    // A query variant is the same page as its canonical one.
    census.addresses = take(identities).into_living(living.filter(|(id, _)| !findings.variants.contains_key(id)));
    let unlisted_pages = take(&mut state.unlisted_pages);
    let state = &*state;
    let CrawlState { context, graph, read_pages, .. } = state;
    for (target, anchor) in linked_anchors {
        let page = &graph[graph.end_of(target)];
        if context.is_own(page) || context.crawler.scope.is_own_host(&page.url()) {
            census.linked_anchors.insert(fingerprint_of_anchor(page.name(), anchor));
        }
    }
    let Some(start) = context.start.as_ref().filter(|_| context.plan.keeps_state) else { return census };
    let own = || graph.iter().filter(|(_, node)| context.is_own(node));
    let is_unanswered =
        |id| !read_pages.contains_key(&id) && matches!(graph.final_state(id).error(), Some(FetchError::Unverified(_)));
    census.unanswered.extend(own().filter(|(id, _)| is_unanswered(*id)).map(|(_, node)| fingerprint_of(&node.address)));
    let read = || own().filter_map(|(id, node)| Some((node, read_pages.get(&id)?.appearance.signature)));
    // A map that is built at once has no spare room.
    let signatures = read().map(|(node, signature)| (fingerprint_of(&node.address), Some(signature)));
    census.pages.signatures = take(&mut census.pages.signatures).into_iter().chain(signatures).collect();
    let mut names: Vec<&str> = read().map(|(node, _)| node.name()).collect();
    // The order of a crawl varies.
    names.sort_unstable();
    census.pages.choose_samples(&names);
    if let Some(front) = state.find(start).and_then(|id| state.appearance(id)) {
        census.pages.signatures.insert(fingerprint(context.config.url()), Some(front.signature));
        census.has_start_page = true;
        if context.plan.identifies_pages && !state.health.lacks_login {
            let pages = own().filter(|(id, _)| read_pages.contains_key(id)).map(|(id, node)| (id, node.name()));
            let start = state.find(start).map_or("", |id| graph[graph.end_of(id)].name());
            let is_dead = |id| matches!(graph.final_state(id).error(), Some(FetchError::Dead(_)));
            let gone = own().filter(|(id, _)| graph.end_of(*id) != *id || is_dead(*id)).map(|(_, node)| node.name());
            census.visibility = Some(unlisted_pages.into_visibility(start, pages, gone));
        }
    }
    census
}

/// A page that redirects lead to gets the highest count of its addresses. A sum would count a page twice that links to
/// two of them.
fn most_linked_pages(state: &mut CrawlState) -> BTreeMap<String, u32> {
    let mut by_page = UrlMap::<u32>::default();
    for (target, (links, _)) in take(&mut state.findings.inbound_links).into_entries() {
        let page = state.graph.end_of(target);
        if state.read_pages.contains_key(&page) && state.context.is_own(&state.graph[page]) {
            by_page.insert(page, by_page.get(&page).map_or(links, |other| links.max(*other)));
        }
    }
    let mut pages: Vec<_> = by_page.into_entries().collect();
    // The order of a crawl varies, so the name settles a tie.
    pages.sort_unstable_by_key(|(page, links)| (Reverse(*links), state.graph[*page].name()));
    pages.into_iter().take(MAX_RANKED_PAGES).map(|(page, links)| (state.graph[page].name().into(), links)).collect()
}
