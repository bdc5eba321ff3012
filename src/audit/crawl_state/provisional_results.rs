//! Takes back what a page has added to the crawl, so that it can be requested again. That is done where a worker's
//! page turns out to bear on a finding that takes two pages, and where an answer is in doubt.
//!
//! No job may be running during any of this.

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use sitemend_crawl::frontier::SiteQueue;
use sitemend_crawl::link_graph::{LinkStatus, UrlId, UrlState};

use super::CrawlState;

const UNREADABLE: &str = "cannot read a temporary file back";

impl CrawlState {
    /// Queues the workers' pages that lack an anchor which another page links to. Returns false if there are none.
    pub(crate) fn retract_provisional(&mut self) -> Result<bool> {
        if self.provisional.is_empty() {
            return Ok(false);
        }
        let mut pages = FxHashSet::default();
        let read = self.pending_links.for_each(|link| {
            if let LinkStatus::NoAnchor(target, _) = self.graph.link_status(link.target, link.fragment())
                && target != link.page
                && self.provisional.contains(&target)
            {
                pages.insert(target);
            }
        });
        read.context(UNREADABLE)?;
        if pages.is_empty() {
            self.provisional = FxHashSet::default();
        }
        self.queue_refetch(&pages)
    }

    /// Forgets these addresses' answers and queues them again. Returns false if there are none.
    pub(crate) fn queue_refetch(&mut self, addresses: &FxHashSet<UrlId>) -> Result<bool> {
        self.forget(addresses)?;
        for &id in addresses {
            let node = &mut self.graph[id];
            (node.state, node.roles.is_refetched) = (UrlState::Queued, true);
            self.frontier.push(SiteQueue::Checks, id);
        }
        Ok(!addresses.is_empty())
    }

    /// Takes back the findings and links of those addresses that were read as pages. The caller gives them a state.
    pub(crate) fn forget(&mut self, addresses: &FxHashSet<UrlId>) -> Result<()> {
        let mut pages = FxHashSet::default();
        for id in addresses {
            let Some(page) = self.read_pages.remove(id) else { continue };
            self.provisional.remove(id);
            self.counts.pages -= 1;
            self.counts.rendered = self.counts.rendered.saturating_sub(usize::from(page.was_rendered));
            pages.insert(*id);
        }
        if !pages.is_empty() {
            self.forget_links(&pages)?;
            self.findings.forget(&pages, &self.graph);
        }
        Ok(())
    }

    /// Drops these pages' links. A failing address that only they led to fails no reader, unless they still do.
    fn forget_links(&mut self, pages: &FxHashSet<UrlId>) -> Result<()> {
        let (mut dropped, mut still_linked) = (FxHashSet::default(), FxHashSet::default());
        let kept = self.pending_links.retain(|link| {
            let (is_kept, end) = (!pages.contains(&link.page), self.graph.end_of(link.target));
            if !self.graph[end].state.is_alive() {
                let targets = if is_kept { &mut still_linked } else { &mut dropped };
                targets.extend([link.target, end]);
            }
            is_kept
        });
        kept.context(UNREADABLE)?;
        for &id in dropped.difference(&still_linked) {
            let roles = &mut self.graph[id].roles;
            roles.linked = None;
            roles.navigable &= roles.listed || roles.seeded;
        }
        Ok(())
    }
}
