//! All that a crawl has learnt so far, and the steps by which it changes. Nothing here waits or sends a request.

pub(crate) mod circuit_breaker;
pub(crate) mod page_findings;
pub(crate) mod pending_links;
mod provisional_results;
pub(crate) mod record_page;
mod redirects;
mod request_variants;
mod sampling;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::address::host_and_port;
use sitemend_crawl::frontier::{Frontier, FrontierSlot, SiteQueue};
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_crawl::link_graph::session_ids::SessionIds;
use sitemend_crawl::link_graph::traps::{LinkTrail, TrapDetector};
use sitemend_crawl::link_graph::{LinkGraph, UrlId, UrlNode, UrlRoles, UrlState};
use sitemend_crawl::{DeadReason, FetchError, LinkSource, SiteCookies, UnverifiedReason, UrlSource};
use sitemend_page::{LinkKind, name_of};
use url::Url;

use self::circuit_breaker::CircuitBreaker;
use self::page_findings::PageFindings;
use self::pending_links::PendingLinks;
use self::redirects::SeenRedirects;
use self::request_variants::RequestVariants;
use self::sampling::Samples;
use crate::context::AuditContext;
use crate::cpu_pool;
use crate::crawled_identities::CrawledIdentities;
use crate::page_result::appearance::PageAppearance;
use crate::result::PageCensus;
use crate::result::site_failure::SiteFailure;
use crate::search_visibility::UnlistedPages;
use crate::url_map::UrlMap;

/// So many stylesheets are read, however small the page budget is.
const MIN_STYLESHEET_BUDGET: usize = 1_000;

pub(crate) struct CrawlState {
    pub context: Arc<AuditContext>,
    pub graph: LinkGraph,
    pub frontier: Frontier,
    traps: TrapDetector,
    session_ids: SessionIds,
    variants: RequestVariants,
    /// The start page's cookies, for the addresses that no page has led to.
    from_start: Option<Arc<LinkSource>>,
    samples: Samples,
    pub embedded_files: EmbeddedFiles,
    pub pending_links: PendingLinks,
    pub redirects: SeenRedirects,
    pub findings: PageFindings,
    pub read_pages: UrlMap<ReadPageInfo>,
    pub identities: CrawledIdentities,
    pub unlisted_pages: UnlistedPages,
    /// The pages that workers have read. A worker may be shown another site.
    provisional: FxHashSet<UrlId>,
    pub counts: CrawlCounts,
    pub health: HealthSigns,
    /// The names of the pages that the sitemaps list.
    pub sitemap_pages: BTreeSet<String>,
    pub census: PageCensus,
    pub notices: Vec<String>,
    pub is_complete: bool,
}

#[derive(Default)]
pub(crate) struct CrawlCounts {
    pub pages: usize,
    /// The places in the page budget that are kept for pages which are being read again.
    pub reserved: usize,
    pub rendered: usize,
    pub stylesheets: usize,
    /// How many addresses that only a sitemap names have had their turn.
    pub listed: usize,
    /// How many addresses on other hosts were not requested, as they answered lately.
    pub cached_external: usize,
}

/// What the crawl has seen of the health of the site as a whole.
#[derive(Default)]
pub(crate) struct HealthSigns {
    pub breaker: CircuitBreaker,
    /// The start page as the audit first saw it.
    pub start_page: Option<PageAppearance>,
    /// The login did not succeed, so private pages look missing or all the same.
    pub lacks_login: bool,
    /// The content hash of a page that the site has begun to show for any address since the audit began.
    pub new_catch_all: Option<u32>,
    /// The known pages that now answer with a file, or lead to another site for the time being.
    pub no_longer_pages: Vec<UrlId>,
    pub failure: Option<SiteFailure>,
}

/// What a second look has shown of the files that pages embed.
#[derive(Default)]
pub(crate) struct EmbeddedFiles {
    /// The addresses that answer with a web page where an image, a stylesheet or a script is asked for.
    pub pages: FxHashSet<UrlId>,
    /// The ids in each SVG file that pages draw symbols from.
    pub symbols: FxHashMap<UrlId, Anchors>,
    /// The addresses that needed a second look and got none that counts.
    pub unsettled: FxHashSet<UrlId>,
}

impl EmbeddedFiles {
    /// Whether an answer from the address is no proof that the pages which embed it work.
    pub(crate) fn doubts(&self, id: UrlId) -> bool {
        self.pages.contains(&id) || self.symbols.contains_key(&id) || self.unsettled.contains(&id)
    }
}

pub(crate) struct ReadPageInfo {
    pub appearance: PageAppearance,
    pub was_rendered: bool,
}

/// An address that a task is to visit, with all that the task needs to know of the state.
#[derive(Clone)]
pub(crate) struct FetchJob {
    pub id: UrlId,
    pub url: Url,
    /// The address as a link has it, if that may be with tracking parameters.
    pub written: Option<Url>,
    pub linked_from: Option<Arc<LinkSource>>,
    /// The site's cookies, with those that the answer has set once there is one.
    pub cookies: SiteCookies,
    pub roles: UrlRoles,
    pub trail: LinkTrail,
    pub started: Instant,
    /// What could still be read when the job started. It spares work: recording the page checks the budget again.
    pub budget: ReadBudget,
}

#[derive(Clone, Copy)]
pub(crate) struct ReadBudget {
    allows_page: bool,
    allows_stylesheet: bool,
}

impl ReadBudget {
    pub(crate) fn allows(self, is_stylesheet: bool) -> bool {
        if is_stylesheet { self.allows_stylesheet } else { self.allows_page }
    }
}

/// A redirect from one of the site's addresses to another.
pub(crate) struct SiteRedirect {
    pub from: UrlId,
    /// Where it ended. It has a fragment only if the redirect gave it one.
    pub to: Url,
    pub is_permanent: bool,
}

impl CrawlState {
    pub(crate) fn new(context: Arc<AuditContext>) -> Self {
        let AuditContext { config, facts, .. } = &*context;
        let requests = usize::from(config.crawl.concurrency.get()) + config.workers.extra_concurrency();
        let this_year = facts.now.unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::UTC).year();
        Self {
            context,
            graph: LinkGraph::default(),
            frontier: Frontier::new(requests + *cpu_pool::THREAD_COUNT),
            traps: TrapDetector::new(this_year),
            session_ids: SessionIds::default(),
            variants: RequestVariants::default(),
            from_start: None,
            samples: Samples::default(),
            embedded_files: EmbeddedFiles::default(),
            pending_links: PendingLinks::default(),
            redirects: SeenRedirects::default(),
            findings: PageFindings::default(),
            read_pages: UrlMap::default(),
            identities: CrawledIdentities::default(),
            unlisted_pages: UnlistedPages::default(),
            provisional: FxHashSet::default(),
            counts: CrawlCounts::default(),
            health: HealthSigns::default(),
            sitemap_pages: BTreeSet::new(),
            census: PageCensus::default(),
            notices: Vec::new(),
            is_complete: true,
        }
    }

    pub(crate) fn find(&self, url: &Url) -> Option<UrlId> {
        self.graph.find(&self.context.crawler.scope.identity(url))
    }

    /// Returns the appearance of the page at the end of the address's redirects.
    pub(crate) fn appearance(&self, id: UrlId) -> Option<&PageAppearance> {
        self.read_pages.get(&self.graph.end_of(id)).map(|page| &page.appearance)
    }

    /// Adds an address that the plan names, without queueing it.
    pub(crate) fn add_seed(&mut self, url: &Url) -> UrlId {
        let id = self.graph.intern(&self.context.crawler.scope.identity(url));
        let roles = &mut self.graph[id].roles;
        roles.seeded = true;
        // A folder's file may turn out to be only a frame's filler.
        roles.navigable |= !self.context.crawler.is_in_folder(url);
        id
    }

    /// Queues a sitemap's page behind the linked ones, so that a small budget goes to what readers reach first.
    pub(crate) fn add_listed(&mut self, url: &Url) {
        if self.sitemap_pages.insert(name_of(url).into()) && self.context.covers(url) {
            let id = self.graph.intern(url.as_str());
            let roles = &mut self.graph[id].roles;
            (roles.listed, roles.navigable) = (true, true);
            self.frontier.push(SiteQueue::Listed, id);
        }
    }

    /// Queues an idle address, or marks it skipped. A mistyped one is dead without a request.
    pub(crate) fn enqueue(&mut self, id: UrlId, url: &Url) {
        let (context, node) = (&self.context, &mut self.graph[id]);
        if let Some(reason) = DeadReason::of_address(url) {
            node.state = UrlState::not_fetched(reason);
            return;
        }
        if let Err(skip) = context.crawler.check_allowed(url, node.roles.source()) {
            node.state = UrlState::not_fetched(skip);
            return;
        }
        node.state = UrlState::Queued;
        if !context.crawler.is_on_site(url) {
            return self.frontier.push_external(host_and_port(url), id);
        }
        if node.roles.source() == UrlSource::Linked
            && (context.covers(url) || node.roles.linked == Some(LinkKind::Stylesheet))
        {
            node.roles.trap = self.traps.check(url, node.trail);
        }
        let is_document = node.roles.is_document || node.roles.linked.is_none_or(LinkKind::is_document);
        let is_page = is_document && context.is_audited(url, node.roles);
        self.frontier.push(if is_page { SiteQueue::Pages } else { SiteQueue::Checks }, id);
    }

    /// Starts the next job that the frontier has room for. Its slot must be released when it has ended.
    pub(crate) fn next_job(&mut self) -> Option<(FetchJob, FrontierSlot)> {
        let max_pages = self.context.config.crawl.max_pages.get();
        let pages_left = max_pages.saturating_sub(self.counts.pages + self.counts.reserved);
        loop {
            let (id, slot) = self.frontier.pop(pages_left)?;
            let node = &mut self.graph[id];
            // A sitemap's dead entries cost none of the page budget, and there may be thousands.
            if slot == FrontierSlot::Site(SiteQueue::Listed) && matches!(node.state, UrlState::Idle) {
                self.counts.listed += 1;
                if self.counts.listed > max_pages {
                    self.frontier.release(slot);
                    continue;
                }
            }
            // Only its own answer may close a bug about an address.
            if node.state.is_unrequested()
                && !self.context.plan.known_defects.was_dead(&node.address)
                && let Some(to) = self.session_ids.earlier_twin(id, &node.address)
            {
                node.state = UrlState::Moved { to, is_permanent: false, keeps_fragment: false };
            }
            if node.state.is_unrequested() {
                // An answer from a target that was dead closes bugs.
                node.roles.needs_confirmation |= self.context.plan.known_defects.was_dead(&node.address);
                return Some((self.start_job(id), slot));
            }
            // A redirect, or another queue, got there first.
            self.frontier.release(slot);
        }
    }

    pub(crate) fn start_job(&mut self, id: UrlId) -> FetchJob {
        let (budget, node) = (self.budget(), &mut self.graph[id]);
        node.state = UrlState::Requested;
        let (url, variant, started) = (node.url(), self.variants.current(id), Instant::now());
        let written = variant.and_then(|variant| Url::parse(&variant.written).ok());
        let sources = [variant.and_then(|variant| variant.linked_from.as_ref()), node.linked_from.as_ref()];
        let linked_from = sources.into_iter().flatten().chain(&self.from_start).next().cloned();
        let cookies = linked_from.as_ref().map(|source| source.cookies.clone()).unwrap_or_default();
        FetchJob { id, url, written, linked_from, cookies, roles: node.roles, trail: node.trail, started, budget }
    }

    /// Queued pages hold their place in the budget. This is for the rest: stylesheets, and images that are pages.
    pub(crate) fn budget(&self) -> ReadBudget {
        let max_pages = self.context.config.crawl.max_pages.get();
        ReadBudget {
            allows_page: self.counts.pages + self.counts.reserved < max_pages,
            allows_stylesheet: self.counts.stylesheets < max_pages.max(MIN_STYLESHEET_BUDGET),
        }
    }

    /// Records a redirect, and returns the job for its target. Returns `None` if another task has had that job.
    pub(crate) fn adopt_redirect_target(&mut self, redirect: SiteRedirect) -> Option<FetchJob> {
        let AuditContext { crawler, plan, .. } = &*self.context;
        let to = self.graph.intern(&crawler.scope.identity(&redirect.to));
        let (is_permanent, keeps_fragment) = (redirect.is_permanent, redirect.to.fragment().is_none());
        self.graph[redirect.from].state = UrlState::Moved { to, is_permanent, keeps_fragment };
        let UrlNode { roles, trail, .. } = self.graph[redirect.from];
        let target = &mut self.graph[to];
        target.roles.navigable |= roles.navigable;
        if !target.state.is_unrequested() {
            return None;
        }
        if matches!(target.state, UrlState::Idle) && !target.roles.listed {
            (target.trail, target.roles.trap) = (trail, roles.trap);
        }
        target.roles.seeded |= roles.seeded && !plan.follows_links && crawler.scope.contains(&redirect.to);
        Some(self.start_job(to))
    }

    /// Returns the failing pages that have not had their second chance.
    pub(crate) fn pages_to_recheck(&self) -> impl Iterator<Item = UrlId> {
        self.graph.ids_where(|node| !node.has_lasting_fault() && self.context.is_failing_page(node))
    }

    /// Queues the failing pages once more. Returns false if there are none.
    pub(crate) fn queue_rechecks(&mut self) -> bool {
        let failing: Vec<UrlId> = self.pages_to_recheck().collect();
        for &id in &failing {
            let node = &mut self.graph[id];
            // A 503 is also how nginx says "too fast", so such a page is given time.
            node.roles.is_busy = node.state.error() == Some(&FetchError::Unverified(UnverifiedReason::Status(503)));
            node.roles.rechecked = true;
            self.counts.pages -= usize::from(matches!(node.state, UrlState::Failing { .. }));
            node.state = UrlState::Queued;
            self.frontier.push(SiteQueue::Rechecks, id);
        }
        !failing.is_empty()
    }

    /// Queues each dead address that readers ask for in another way too, and each page that was first met as an image or a
    /// script. Returns false if there is none.
    pub(crate) fn queue_other_uses(&mut self) -> bool {
        let is_unread = |node: &UrlNode| node.roles.was_taken_for_file && node.roles.may_be_page();
        let mut again: Vec<UrlId> = self.graph.ids_where(|node| node.state.is_dead() || is_unread(node)).collect();
        again.retain(|&id| std::mem::take(&mut self.graph[id].roles.was_taken_for_file) || self.variants.advance(id));
        for &id in &again {
            self.enqueue(id, &self.graph[id].url());
        }
        !again.is_empty()
    }

    /// Whether readers ask for the address in a way that has not been tried yet.
    pub(crate) fn has_untried_use(&self, id: UrlId) -> bool {
        self.variants.has_next(id)
    }

    /// Stores what became of an address.
    pub(crate) fn settle(&mut self, id: UrlId, state: UrlState) {
        let node = &mut self.graph[id];
        if state.is_alive() && !(node.roles.is_unread_page || node.roles.embedded.is_some() || node.roles.is_sprite) {
            node.linked_from = None;
        }
        if state.is_alive() && !node.roles.was_taken_for_file {
            self.variants.forget(id);
        }
        node.state = state;
    }

    /// Adds a notice that says why the audit does not cover the whole site.
    pub(crate) fn mark_incomplete(&mut self, notice: String) {
        self.is_complete = false;
        self.notices.push(notice);
    }

    /// Marks the site as not healthy. A later failure replaces an earlier one, and keeps the pages that it lost.
    pub(crate) fn fail(&mut self, mut failure: SiteFailure) {
        if let Some(earlier) = &mut self.health.failure {
            failure.lost_pages.append(&mut earlier.lost_pages);
        }
        // A site in trouble may show its notice at any address.
        let files = &mut self.embedded_files;
        files.unsettled.extend(files.pages.drain());
        self.is_complete = false;
        self.health.failure = Some(failure);
    }

    /// Fails the audit, and leaves unverified what failed while the site was going away. No task may be running.
    pub(crate) fn halt(&mut self, failure: SiteFailure) {
        for id in self.health.breaker.unconfirmed_failures() {
            let state = &mut self.graph[id].state;
            if state.is_fault() || state.is_dead() {
                *state = UrlState::unverified("the whole site was failing when this was asked for");
            }
        }
        self.fail(failure);
    }
}
