//! Lists the pages and anchors that the site has now, for the next sweep to compare with.

use std::mem::take;

use sitemend_base::fingerprint::{fingerprint, fingerprint_of, fingerprint_of_anchor};
use sitemend_crawl::FetchError;

use super::link_hints::living_addresses;
use crate::crawl_state::CrawlState;
use crate::result::PageCensus;

pub(crate) fn take_census(state: &mut CrawlState) -> PageCensus {
    let (mut census, linked_anchors) = (take(&mut state.census), take(&mut state.findings.linked_anchors));
    let CrawlState { context, graph, identities, findings, .. } = state;
    let living = living_addresses(context, graph).filter(|_| context.plan.identifies_pages);
    // A query variant is the same page as its canonical one.
    census.addresses = take(identities).into_living(living.filter(|(id, _)| !findings.variants.contains_key(id)));
    let state = &*state;
    let CrawlState { context, graph, read_pages, .. } = state;
    for (target, anchor) in linked_anchors {
        let page = &graph[graph.end_of(target)];
        if context.is_own(page) || context.crawler.scope.is_own_host(&page.url()) {
            census.linked_anchors.insert(fingerprint_of_anchor(page.name(), anchor));
        }
    }
    let Some(start) = context.start.as_ref().filter(|_| context.plan.keeps_state) else { return census };
    let mut names = Vec::new();
    for (id, node) in graph.iter().filter(|(_, node)| context.is_own(node)) {
        if let Some(page) = read_pages.get(&id) {
            census.pages.signatures.insert(fingerprint_of(&node.address), Some(page.appearance.signature));
            names.push(node.name());
        } else if let Some(FetchError::Unverified(_)) = graph.final_state(id).error() {
            census.unanswered.insert(fingerprint_of(&node.address));
        }
    }
    // The order of a crawl varies.
    names.sort_unstable();
    census.pages.choose_samples(&names);
    if let Some(front) = state.find(start).and_then(|id| state.appearance(id)) {
        census.pages.signatures.insert(fingerprint(context.config.url()), Some(front.signature));
        census.has_start_page = true;
    }
    census
}
