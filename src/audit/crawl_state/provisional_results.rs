//! Takes back what a page has added to the crawl, so that it can be requested again. That is done where a worker's
//! page turns out to bear on a finding that takes two pages, where a page turns out to need Chrome, and where an answer
//! is in doubt.
//!
//! No job may be running during any of this.

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use sitemend_base::address::without_fragment;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_browser::RenderSampler;
use sitemend_crawl::frontier::SiteQueue;
use sitemend_crawl::link_graph::anchors::names_an_element;
use sitemend_crawl::link_graph::{LinkStatus, UrlId, UrlState};
use url::Url;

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

    /// Returns the pages that were judged as served, and whose template has since proved to need Chrome.
    pub(crate) fn pages_to_render(&self, sampler: &RenderSampler) -> FxHashSet<UrlId> {
        let faulty = if sampler.has_additions() { self.faulty_pages() } else { FxHashSet::default() };
        let pages = sampler.pages_to_read_again(|link| self.may_be_reported(link), &faulty);
        if pages.is_empty() {
            return FxHashSet::default();
        }
        self.graph.ids_where(|node| pages.contains(&fingerprint_of(&node.address))).collect()
    }

    /// Queues those of the [`Self::pages_to_render`] whose verdict is still the served page's. Returns false if there
    /// are none.
    pub(crate) fn queue_renders(&mut self, mut pages: FxHashSet<UrlId>) -> Result<bool> {
        pages.retain(|id| {
            matches!(self.graph[*id].state, UrlState::Read(_) | UrlState::Failing { .. })
                && self.read_pages.get(id).is_none_or(|page| !page.was_rendered)
        });
        let failing = pages.iter().filter(|id| matches!(self.graph[**id].state, UrlState::Failing { .. })).count();
        let has_queued = self.queue_refetch(&pages)?;
        (self.counts.pages, self.counts.reserved) = (self.counts.pages - failing, self.counts.reserved + failing);
        Ok(has_queued)
    }

    /// Returns the fingerprints of the pages that have a finding so far.
    fn faulty_pages(&self) -> FxHashSet<u64> {
        let mut pages = FxHashSet::from_iter(self.findings.occurrences.keys().map(|(page, _)| *page));
        // Building the report meets the same error, and tells of it.
        let _ = self.pending_links.for_each(|link| {
            if matches!(
                self.graph.link_status(link.target, link.fragment()),
                LinkStatus::Dead(..) | LinkStatus::NoAnchor(..)
            ) {
                pages.insert(link.page);
            }
        });
        pages.into_iter().map(|id| fingerprint_of(&self.graph[id].address)).collect()
    }

    /// Whether a link to the address could be a finding on a page that has it.
    fn may_be_reported(&self, link: &Url) -> bool {
        let Some(id) = self.find(&without_fragment(link)) else { return false };
        let fragment = link.fragment().filter(|fragment| names_an_element(fragment));
        matches!(self.graph.link_status(id, fragment), LinkStatus::Dead(..) | LinkStatus::NoAnchor(..))
            || self.is_suspect(id, link.as_str(), self.graph[id].roles.embedded.is_some())
    }

    /// Forgets these addresses' answers and queues them again. Returns false if there are none.
    pub(crate) fn queue_refetch(&mut self, addresses: &FxHashSet<UrlId>) -> Result<bool> {
        let before = self.counts.pages;
        self.forget(addresses)?;
        self.counts.reserved = before - self.counts.pages;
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
