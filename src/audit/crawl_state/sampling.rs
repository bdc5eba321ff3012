//! Decides which of the links that WordPress generates are requested. The rest end up skipped, and leave the crawl
//! complete, as no page is known to lie only behind them.
//!
//! Such a link stays idle, so that its pages remember it and a written link to the same address still queues it. The
//! samples are drawn when the frontier is empty: by then they do not depend on the order in which answers came.
//!
//! A link that an author wrote, or that a bug is about, is always requested. An unchanged site gets the same sample in
//! every sweep.
//!
//! | links | requested | if one fails |
//! | --- | --- | --- |
//! | a Query Loop's pagination: `?query-0-page=3&query-5-page=24`, `?query-page=2`, `?cst` | every page of each loop once, with the other loops on their first page | a loop whose second page fails is tried on up to 9 other pages that show it |
//! | the feed that a post, a page or an archive names in its `<head>` | 3 of each kind, such as posts' or tags' | all of that kind are requested |
//! | the oEmbed and REST addresses in `<head>` | none, as no reader follows them | |
//!
//! Loops that start with the same posts and have the same number of pages are taken for one loop, and read on one page.
//! Where a loop shows no page numbers, its parameter must match instead. If two such loops differ further on, list
//! their posts in the sitemap. A single dead feed outside the sample goes unnoticed.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_crawl::link_graph::generated_links::{LinkOrigin, LoopContent, PagedAddress, kind_of_feed};
use sitemend_crawl::link_graph::traps::LinkTrail;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{FetchError, SkipReason, UrlSource};
use sitemend_page::LinkKind;
use url::Url;

use super::{CrawlState, FetchJob};
use crate::page_result::links::PageLinks;

/// So many feeds of each kind are requested while they all work.
const FEED_SAMPLE_SIZE: usize = 3;
/// A loop whose second page fails is tried on so many of the pages that show it.
const MAX_LOOP_STARTS: usize = 10;

#[derive(Default)]
pub(super) struct Samples {
    deferred: FxHashSet<UrlId>,
    /// The feeds of each kind, in the order of their fingerprints.
    feeds: BTreeMap<String, BTreeSet<(u64, UrlId)>>,
    /// Where each distinct loop can be read from, the best place first.
    loops: BTreeMap<LoopIdentity, BTreeSet<LoopStart>>,
    /// The first address at which a listing's parameter showed certain posts.
    shown_at: FxHashMap<(u64, u32), u64>,
}

/// Loops that look alike on their first page are taken for one, such as a template's, or a post's in each archive.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LoopIdentity {
    posts: u32,
    /// The name of its parameter. It is needed only where the number of pages is not shown.
    parameter: Option<String>,
}

/// A loop's second page.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LoopStart {
    /// Without a canonical address, each of the loop's pages would get bugs of its own.
    lacks_canonical: bool,
    length: usize,
    url: Url,
}

impl CrawlState {
    /// Takes note of a link that may be generated. Returns false if its target must be queued like any other.
    pub(super) fn defer(
        &mut self,
        job: &FetchJob,
        links: &PageLinks,
        origin: LinkOrigin,
        id: UrlId,
        url: &Url,
    ) -> bool {
        let context = &self.context;
        if context.is_folder() || !context.covers(url) || context.crawler.check_allowed(url, UrlSource::Linked).is_err()
        {
            return false;
        }
        match origin {
            LinkOrigin::Written => return false,
            LinkOrigin::PageFeed => {
                let feeds = self.samples.feeds.entry(kind_of_feed(url)).or_default();
                feeds.insert((fingerprint_of(&self.graph[id].address), id));
            }
            LinkOrigin::Pagination(content) => self.follow_pagination(job, links, content, url),
        }
        // Only an answer can close a bug.
        if self.context.plan.known_defects.is_about(&self.graph[id].address) {
            return false;
        }
        self.samples.deferred.insert(id);
        true
    }

    /// Goes where a pagination link leads, but with only one loop past its first page.
    fn follow_pagination(&mut self, job: &FetchJob, links: &PageLinks, content: LoopContent, url: &Url) {
        let Some(to) = PagedAddress::of(url) else { return };
        let here = PagedAddress::of(&job.url).map(|from| from.pages).unwrap_or_default();
        let trail_to = |url: &Url| links.trail_origin.trail_to(url, &job.url, job.trail);
        // The other loops of a later page are found there.
        self.follow(&to.listing, trail_to(&to.listing));
        for (name, &page) in to.pages.iter().filter(|(name, page)| here.get(*name) != Some(*page)) {
            if !here.is_empty() && !here.contains_key(name) {
                continue;
            }
            match content {
                // Some versions of WordPress offer a next page after the last.
                LoopContent::Empty => {}
                LoopContent::Unknown => {
                    let next = to.with_only(name, page);
                    self.follow(&next, trail_to(&next));
                }
                LoopContent::Posts { hash, shows_page_count } if here.is_empty() => {
                    let identity = LoopIdentity { posts: hash, parameter: (!shows_page_count).then(|| name.clone()) };
                    let (lacks_canonical, length) = (!links.has_canonical, to.listing.as_str().len());
                    let start = LoopStart { lacks_canonical, length, url: to.with_only(name, 2) };
                    self.samples.loops.entry(identity).or_default().insert(start);
                }
                LoopContent::Posts { hash, .. } => {
                    let parameter = fingerprint_of(to.with_only(name, 1).as_str());
                    let this_page = fingerprint_of(to.with_only(name, here[name]).as_str());
                    // While its pages show other posts, a loop is no endless series, however long it is.
                    if *self.samples.shown_at.entry((parameter, hash)).or_insert(this_page) == this_page {
                        self.follow(&to.with_only(name, page), LinkTrail::default());
                    }
                }
            }
        }
    }

    /// Queues an address that stands for a link, unless it has been queued before.
    pub(super) fn follow(&mut self, url: &Url, trail: LinkTrail) {
        let id = self.graph.intern(&self.context.crawler.scope.identity(url));
        let node = &mut self.graph[id];
        node.roles.linked.get_or_insert(LinkKind::Anchor);
        node.roles.navigable = true;
        if matches!(node.state, UrlState::Idle) {
            node.trail = trail;
            self.enqueue(id, url);
        }
    }

    /// Queues the samples that are still missing. Returns false if there are none. No job may be running.
    pub(crate) fn queue_samples(&mut self) -> bool {
        let (has_feeds, has_loops) = (self.queue_feeds(), self.queue_loops());
        has_feeds || has_loops
    }

    fn queue_feeds(&mut self) -> bool {
        let has_failed = |id: UrlId| match self.graph.final_state(id) {
            UrlState::NotFetched { error, .. } => !matches!(error, FetchError::Skipped(_)),
            state => matches!(state, UrlState::Failing { .. }),
        };
        let mut wanted = Vec::new();
        for feeds in self.samples.feeds.values() {
            let ids = feeds.iter().map(|(_, id)| *id);
            let size = if ids.clone().any(has_failed) { feeds.len() } else { FEED_SAMPLE_SIZE };
            wanted.extend(ids.take(size).filter(|id| matches!(self.graph[*id].state, UrlState::Idle)));
        }
        for &id in &wanted {
            let url = self.graph[id].url();
            self.enqueue(id, &url);
        }
        !wanted.is_empty()
    }

    fn queue_loops(&mut self) -> bool {
        let (loops, mut has_queued) = (std::mem::take(&mut self.samples.loops), false);
        let mut by_choice: Vec<&BTreeSet<LoopStart>> = loops.values().collect();
        // One parameter may turn several loops. Those with the least choice go first, and may take others along.
        by_choice.sort_by_key(|starts| starts.len());
        for starts in by_choice {
            let is_followed = |id: UrlId| {
                matches!(self.graph[id].state, UrlState::Queued) || self.read_pages.contains_key(&self.graph.end_of(id))
            };
            if starts.iter().filter_map(|start| self.find(&start.url)).any(is_followed) {
                continue;
            }
            let is_untried =
                |url: &&Url| self.find(url).is_none_or(|id| matches!(self.graph[id].state, UrlState::Idle));
            if let Some(url) = starts.iter().take(MAX_LOOP_STARTS).map(|start| &start.url).find(is_untried) {
                self.follow(url, LinkTrail::default());
                has_queued = true;
            }
        }
        self.samples.loops = loops;
        has_queued
    }

    /// Marks what no sample took as skipped. The crawl must have ended.
    pub(crate) fn skip_unsampled(&mut self) {
        for id in std::mem::take(&mut self.samples).deferred {
            let node = &mut self.graph[id];
            if matches!(node.state, UrlState::Idle) && !node.roles.listed {
                node.state = UrlState::not_fetched(SkipReason::NotSampled);
            }
        }
    }
}
