//! Takes back what a page has added to the crawl, so that the run can ask for it again itself. That is done where a
//! worker's page turns out to bear on a finding that takes two pages, and where an answer is in doubt.

use std::io;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use sitemend_crawl::frontier::SiteQueue;
use sitemend_crawl::link_graph::{LinkGraph, LinkStatus, UrlId, UrlState};

use crate::crawl_state::{AuditRun, CrawlState, FetchJob};
use crate::page_result::PageResult;

const UNREADABLE: &str = "cannot read a temporary file back";

#[derive(Default)]
pub struct ProvisionalResults {
    /// The pages that workers have read. A worker may be shown another site.
    told: FxHashSet<UrlId>,
}

impl AuditRun {
    pub fn accepts_provisional(&self, job: &FetchJob) -> bool {
        !job.roles.rechecked && !job.roles.is_refetched
    }

    pub fn record_provisional(&self, job: &FetchJob, digest: PageResult) {
        self.state().provisional.told.insert(job.id);
        self.record_page(job, digest, None);
    }

    /// For when no job is running. Queues the pages that a finding would rest on. False if there are none.
    pub fn retract_provisional(&self) -> Result<bool> {
        let tally = &mut *self.state();
        if tally.provisional.told.is_empty() {
            return Ok(false);
        }
        let pages = self.provisional_pages_lacking_anchors(tally).context(UNREADABLE)?;
        if pages.is_empty() {
            tally.provisional.told = FxHashSet::default();
        }
        self.queue_refetch(tally, &pages)?;
        Ok(!pages.is_empty())
    }

    /// For when no job is running.
    pub fn queue_refetch(&self, tally: &mut CrawlState, addresses: &FxHashSet<UrlId>) -> Result<()> {
        self.forget(tally, addresses)?;
        for &id in addresses {
            let target = &mut tally.graph[id];
            (target.state, target.roles.is_refetched) = (UrlState::Queued, true);
            tally.frontier.push(SiteQueue::Checks, id);
        }
        Ok(())
    }

    /// Takes back the findings and links of those addresses that were read as pages. The caller gives them a state.
    pub fn forget(&self, tally: &mut CrawlState, addresses: &FxHashSet<UrlId>) -> Result<()> {
        let mut pages = FxHashSet::default();
        for id in addresses {
            let Some(reading) = tally.read_pages.remove(id) else { continue };
            tally.provisional.told.remove(id);
            tally.pages -= 1;
            tally.rendered = tally.rendered.saturating_sub(usize::from(reading.was_rendered));
            pages.insert(*id);
        }
        if !pages.is_empty() {
            self.forget_links(&mut tally.graph, &pages).context(UNREADABLE)?;
            forget_findings(tally, &pages);
        }
        Ok(())
    }

    /// The told pages that lack an anchor which another page links to.
    fn provisional_pages_lacking_anchors(&self, tally: &CrawlState) -> io::Result<FxHashSet<UrlId>> {
        let mut pages = FxHashSet::default();
        self.pending_links.for_each(|mention| {
            if let LinkStatus::NoAnchor(target, _) = tally.graph.link_status(mention.target, mention.fragment())
                && target != mention.page
                && tally.provisional.told.contains(&target)
            {
                pages.insert(target);
            }
        })?;
        Ok(pages)
    }

    /// A failing address that only these pages led to fails no reader, unless they still do.
    fn forget_links(&self, graph: &mut LinkGraph, pages: &FxHashSet<UrlId>) -> io::Result<()> {
        let (mut dropped, mut still_linked) = (FxHashSet::default(), FxHashSet::default());
        self.pending_links.retain(|mention| {
            let (is_kept, end) = (!pages.contains(&mention.page), graph.resolve(mention.target).0);
            if !graph[end].state.is_alive() {
                (if is_kept { &mut still_linked } else { &mut dropped }).extend([mention.target, end]);
            }
            is_kept
        })?;
        for &id in dropped.difference(&still_linked) {
            let roles = &mut graph[id].roles;
            (roles.linked, roles.navigable) = (None, roles.navigable && (roles.listed || roles.seeded));
        }
        Ok(())
    }
}

fn forget_findings(tally: &mut CrawlState, pages: &FxHashSet<UrlId>) {
    let names: FxHashSet<&str> = pages.iter().map(|id| tally.graph[*id].name()).collect();
    let addresses: FxHashSet<&str> = pages.iter().map(|id| &*tally.graph[*id].address).collect();
    tally.occurrences.retain(|(page, ..)| !pages.contains(page));
    tally.script_made.retain(|(page, _)| !pages.contains(page));
    tally.variants.retain(|page, _| !pages.contains(page));
    tally.watched.retain(|page, _| !pages.contains(page));
    tally.claims.retain(|name| !names.contains(name));
    tally.published.retain(|name, _| !names.contains(name.as_str()));
    tally.unverified.retain(|doubt| !addresses.contains(doubt.target.as_str()));
}
