//! Words where a dead link may be meant to lead, by what this one crawl has seen. A sweep knows more, and does it itself.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use sitemend_crawl::link_graph::{LinkGraph, UrlId, UrlState};
use sitemend_evidence::identity::Identity;
use sitemend_evidence::moves::{DeadAddress, MoveConclusion, MoveSearch};
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};
use sitemend_page::text_in_link_excerpt;
use url::Url;

use crate::context::AuditContext;
use crate::crawl_state::pending_links::PendingLink;

pub(super) struct LinkHints<'c> {
    context: &'c AuditContext,
    graph: &'c LinkGraph,
    search: OnceCell<MoveSearch>,
    /// A footer's link is on every page, so each is read and searched for once.
    texts: FxHashMap<String, Option<String>>,
    conclusions: FxHashMap<u64, MoveConclusion>,
}

/// Lists the site's addresses that answer themselves, and not by a redirect.
pub(super) fn living_addresses<'g>(
    context: &'g AuditContext,
    graph: &'g LinkGraph,
) -> impl Iterator<Item = (UrlId, &'g str)> {
    graph.iter().filter(|(_, node)| node.state.is_alive() && context.is_own(node)).map(|(id, node)| (id, node.name()))
}

/// Returns the address and the ids of a page that was read.
pub(super) fn anchors_of(graph: &LinkGraph, page: UrlId) -> Option<(Url, Vec<String>)> {
    let UrlState::Read(known) = &graph[page].state else { return None };
    Some((graph[page].url(), known.anchors.names().map(String::from).collect()))
}

impl<'c> LinkHints<'c> {
    pub(super) fn new(context: &'c AuditContext, graph: &'c LinkGraph) -> Self {
        Self { context, graph, search: OnceCell::new(), texts: FxHashMap::default(), conclusions: FxHashMap::default() }
    }

    /// `lacking` is the page that the link ends on, if only its fragment is missing there.
    pub(super) fn hint(&mut self, link: &PendingLink, lacking: Option<UrlId>) -> Option<String> {
        let (scope, url) = (&self.context.crawler.scope, Url::parse(link.address).ok()?);
        let search = self.search.get_or_init(|| {
            let living = living_addresses(self.context, self.graph);
            let memory =
                SiteMemory::of_living(living.map(|(_, name)| RememberedAddress::living(name, Identity::Unread)));
            MoveSearch::new(scope.clone(), memory, false)
        });
        let text =
            self.texts.entry(link.excerpt.into()).or_insert_with(|| text_in_link_excerpt(link.excerpt, scope.root()));
        let (text, linked_from) = (text.as_deref().unwrap_or_default(), self.graph[link.page].name());
        let dead = DeadAddress { url: &url, text, is_anchor: link.kind.is_document(), linked_from, living_page: None };
        let conclusion = self.conclusions.entry(search.answer_key(&dead)).or_insert_with(|| {
            let anchors = lacking.and_then(|page| anchors_of(self.graph, page));
            let living_page = anchors.as_ref().map(|(url, ids)| (url, ids.as_slice()));
            search.suggest(&DeadAddress { living_page, ..dead }, |url| search.has_seen(url))
        });
        conclusion.clone().not_leading_to(linked_from).hint(&url)
    }
}
