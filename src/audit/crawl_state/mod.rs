//! One audit, from its first request to its last: what all its tasks share, and the loop that starts them.

pub mod circuit_breaker;
pub mod pending_links;
pub mod provisional;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::locked;
use sitemend_browser::RenderDecision;
use sitemend_config::Config;
use sitemend_crawl::frontier::{Frontier, FrontierSlot, SiteQueue};
use sitemend_crawl::link_graph::traps::{LinkTrail, TrapDetector};
use sitemend_crawl::link_graph::{LinkGraph, UrlId, UrlNode, UrlRoles, UrlState};
use sitemend_crawl::{Crawler, FetchError, FetchOutcome, UnverifiedReason, UrlSource, host_and_port, with_priority};
use sitemend_page::LinkKind;
use sitemend_page::element_fingerprint::ElementMemory;
use sitemend_rules::findings::{Occurrence, Unverified};
use sitemend_rules::unique_values::UniqueValues;
use sitemend_rules::{RuleFacts, RuleSet, Slug};
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use url::Url;

use self::circuit_breaker::CircuitBreaker;
use self::pending_links::PendingLinks;
use self::provisional::ProvisionalResults;
use crate::clock::Clock;
use crate::crawl_loop::progress::CrawlProgress;
use crate::renderer::Renderer;
use crate::result::site_failure::{SiteFailure, SiteFailureKind};
use crate::site_health::placeholder_pages::ReadPageInfo;
use crate::site_health::unread_pages::PageCensus;
use crate::soft_404::Soft404;
use crate::sources::SourcesOfTruth;
use crate::visit::delegation::Delegation;
use crate::{AuditPlan, cpu_pool};

pub struct AuditRun {
    pub config: Arc<Config>,
    pub rules: Arc<RuleSet>,
    pub clock: Arc<dyn Clock>,
    pub plan: AuditPlan,
    pub crawler: Crawler,
    pub facts: RuleFacts,
    pub sources: SourcesOfTruth,
    pub renderer: Renderer,
    pub delegation: Delegation,
    pub soft_404: Soft404,
    /// The page that a full crawl of a served site began with. It tells whether the site as a whole is up.
    pub start: Option<Url>,
    pub pending_links: PendingLinks,
    /// Cached digests that were made on another are of no use.
    pub settings_hash: u64,
    /// Read-locked by each piece of work that is on a core, or waits for one.
    computing: Arc<RwLock<()>>,
    state: Mutex<CrawlState>,
}

/// All that the crawl has learnt so far. Tasks lock it a few times a page, and never while they wait or parse.
pub struct CrawlState {
    pub graph: LinkGraph,
    pub frontier: Frontier,
    pub traps: TrapDetector,
    pub breaker: CircuitBreaker,
    pub provisional: ProvisionalResults,
    pub pages: usize,
    pub rendered: usize,
    pub stylesheets: usize,
    /// Query variants, and the canonical page that each is filed under.
    pub variants: FxHashMap<UrlId, String>,
    /// What the rules found on each page, but for dead links.
    pub occurrences: Vec<(UrlId, Slug, Vec<Occurrence>)>,
    /// Where a rule's places are those of the page as Chrome built it.
    pub script_made: FxHashSet<(UrlId, Slug)>,
    pub claims: UniqueValues,
    /// The counters and stamps that were found.
    pub sightings: ElementMemory,
    pub unverified: BTreeSet<Unverified>,
    /// Hashes of the targets of links that were passed over for what they are, such as sponsored ones.
    pub passed_over: FxHashSet<u64>,
    /// For each watched page that was read.
    pub watched: BTreeMap<UrlId, WatchedPage>,
    /// Each set of rules that has applied to one of them. Most pages share one.
    pub applied: BTreeSet<Arc<BTreeSet<Slug>>>,
    pub notices: Vec<String>,
    pub published: BTreeMap<String, jiff::Timestamp>,
    pub is_complete: bool,
    pub failure: Option<SiteFailure>,
    pub read_pages: FxHashMap<UrlId, ReadPageInfo>,
    /// Each target and hash of an id that another page links to. Only for a plan that keeps state.
    pub linked_anchors: FxHashSet<(UrlId, u64)>,
    pub census: PageCensus,
    /// Other hosts' addresses that were not asked for, as they answered lately.
    pub cached_external: usize,
}

#[derive(Default)]
pub struct WatchedPage {
    pub rendered: bool,
    pub applied: Arc<BTreeSet<Slug>>,
    pub undecided: BTreeSet<String>,
}

/// An address that a task has taken in hand.
#[derive(Clone)]
pub struct FetchJob {
    pub id: UrlId,
    pub url: Url,
    pub roles: UrlRoles,
    pub trail: LinkTrail,
    pub started: Instant,
}

impl FetchJob {
    /// For a page that is judged apart from the crawl.
    pub fn watched(id: UrlId, url: Url) -> Self {
        Self {
            id,
            url,
            roles: UrlRoles { watched: true, ..UrlRoles::default() },
            trail: LinkTrail::default(),
            started: Instant::now(),
        }
    }
}

impl CrawlState {
    pub fn start_job(&mut self, id: UrlId) -> FetchJob {
        let target = &mut self.graph[id];
        target.state = UrlState::Requested;
        FetchJob { id, url: target.url(), roles: target.roles, trail: target.trail, started: Instant::now() }
    }

    pub fn set_state(&mut self, id: UrlId, state: UrlState) {
        self.graph[id].state = state;
    }

    /// Says why the audit does not cover the whole site.
    pub fn mark_incomplete(&mut self, notice: String) {
        self.is_complete = false;
        self.notices.push(notice);
    }
}

impl AuditRun {
    pub fn new(
        site: &crate::Site,
        plan: AuditPlan,
        crawler: Crawler,
        facts: RuleFacts,
        soft_404: Soft404,
        start: Option<Url>,
    ) -> Self {
        let this_year = facts.now.unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::UTC).year();
        let tally = CrawlState {
            graph: LinkGraph::default(),
            frontier: Frontier::new(
                usize::from(site.config.crawl.concurrency.get())
                    + *cpu_pool::THREAD_COUNT
                    + site.config.workers.extra_concurrency(),
            ),
            traps: TrapDetector::new(this_year),
            breaker: CircuitBreaker::default(),
            provisional: ProvisionalResults::default(),
            pages: 0,
            rendered: 0,
            stylesheets: 0,
            variants: FxHashMap::default(),
            occurrences: Vec::new(),
            script_made: FxHashSet::default(),
            claims: UniqueValues::default(),
            sightings: ElementMemory::default(),
            unverified: BTreeSet::new(),
            passed_over: FxHashSet::default(),
            watched: BTreeMap::new(),
            applied: BTreeSet::new(),
            notices: Vec::new(),
            published: BTreeMap::new(),
            is_complete: true,
            failure: None,
            read_pages: FxHashMap::default(),
            linked_anchors: FxHashSet::default(),
            census: PageCensus::default(),
            cached_external: 0,
        };
        Self {
            renderer: Renderer::new(&site.config.render, &crawler),
            delegation: Delegation::default(),
            sources: SourcesOfTruth::new(&site.config, &site.rules),
            config: site.config.clone(),
            rules: site.rules.clone(),
            clock: site.clock.clone(),
            pending_links: PendingLinks::default(),
            settings_hash: crate::visit::cache_policy::settings_hash(site, &facts, &soft_404, start.as_ref()),
            computing: Arc::default(),
            state: Mutex::new(tally),
            plan,
            crawler,
            facts,
            soft_404,
            start,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, CrawlState> {
        locked(&self.state)
    }

    /// Runs `work` on one of the cores. `None` if it panicked.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Option<T> {
        let (in_hand, run) = (self.computing.clone().read_owned().await, self.clone());
        let task = cpu_pool::spawn(move || {
            let result = work(&run);
            drop((run, in_hand));
            result
        });
        task.await.ok()
    }

    /// Waits for work that was on a core when its task was stopped.
    pub async fn quiesce(&self) {
        drop(self.computing.write().await);
    }

    /// Whether the address is one of the pages to judge, were it HTML. Others are only checked.
    pub fn is_audited(&self, url: &Url, roles: UrlRoles) -> bool {
        roles.seeded || roles.trap.is_none() && self.covers(url)
    }

    /// Whether the address is on the site's origin.
    pub fn is_own(&self, target: &UrlNode) -> bool {
        target.address.strip_suffix(target.name()) == Some(self.origin())
    }

    pub fn covers(&self, url: &Url) -> bool {
        self.plan.follows_links
            && self.crawler.scope.contains(url)
            && self.config.crawl.include.is_empty_or_matches(url)
    }

    /// Queues an idle address, or marks it skipped.
    pub fn enqueue(&self, tally: &mut CrawlState, id: UrlId, url: &Url) {
        let target = &mut tally.graph[id];
        if let Err(skip) = self.crawler.check_allowed(url, target.roles.source()) {
            target.state = UrlState::not_fetched(skip);
            return;
        }
        target.state = UrlState::Queued;
        if !self.crawler.is_on_site(url) {
            return tally.frontier.push_external(host_and_port(url), id);
        }
        if target.roles.source() == UrlSource::Linked
            && (self.covers(url) || target.roles.linked == Some(LinkKind::Stylesheet))
        {
            target.roles.trap = tally.traps.check(url, target.trail);
        }
        let is_page = target.roles.linked.is_none_or(LinkKind::is_document) && self.is_audited(url, target.roles);
        tally.frontier.push(if is_page { SiteQueue::Pages } else { SiteQueue::Checks }, id);
    }

    /// Crawls until nothing is left to ask, or the site gives a reason to stop.
    pub async fn crawl(
        self: &Arc<Self>,
        tasks: &mut JoinSet<FrontierSlot>,
        first: Option<(FetchJob, FetchOutcome)>,
        progress: &CrawlProgress,
    ) -> Result<()> {
        let mut session = self.crawler.watch_session().await;
        if let Some((job, answer)) = first {
            self.clone().receive(job, answer, RenderDecision::UseServedHtml).await;
        }
        let mut settled = 1;
        loop {
            self.dispatch(tasks);
            if let Some(reason) = self.renderer.fatal_error() {
                bail!("{reason}");
            }
            let ended = tasks.join_next().await;
            let wants_control = {
                let mut tally = self.state();
                if let Some(Ok(lane)) = ended {
                    tally.frontier.release(lane);
                    settled += 1;
                    progress.show(settled, tally.graph.len(), tally.pages);
                }
                let is_drained = ended.is_none();
                tally.breaker.needs_control_request(is_drained)
                    || is_drained && self.suspects(&tally.graph).next().is_some()
            };
            let failure = match session.check(ended.is_none()).await {
                Some((reason, advice)) => Some(SiteFailure::new(SiteFailureKind::Stopped, reason, advice)),
                None => self.examine(wants_control).await,
            };
            if let Some(failure) = failure {
                tasks.shutdown().await;
                self.halt(failure);
                return Ok(());
            }
            if ended.is_none() && !self.recheck() && !self.take_second_look().await? && !self.retract_provisional()? {
                self.confirm_missing_anchors().await;
                self.verify_revived_urls().await?;
                if let Some(failure) = self.check_end().await {
                    self.halt(failure);
                }
                return Ok(());
            }
        }
    }

    fn dispatch(self: &Arc<Self>, tasks: &mut JoinSet<FrontierSlot>) {
        let mut tally = self.state();
        let budget = self.config.crawl.max_pages.get().saturating_sub(tally.pages);
        while let Some((id, lane)) = tally.frontier.pop(budget) {
            // A redirect, or another queue, may have got there first.
            if !tally.graph[id].state.is_unrequested() {
                tally.frontier.release(lane);
                continue;
            }
            // An answer from a target that was dead closes bugs.
            let target = &mut tally.graph[id];
            target.roles.needs_confirmation |= self.plan.known_defects.was_dead(&target.address);
            let visit = with_priority(!self.plan.checks_links, self.clone().visit(tally.start_job(id)));
            let run = self.clone();
            tasks.spawn(async move {
                if futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(visit)).await.is_err() {
                    run.state().set_state(id, UrlState::unverified(crate::visit::PANICKED));
                }
                lane
            });
        }
    }

    /// Whether the address would be a `reader-error` if its fault lasted.
    pub fn is_failing_page(&self, target: &UrlNode) -> bool {
        let is_page = target.roles.navigable || target.roles.seeded && target.roles.linked != Some(LinkKind::Frame);
        let is_elsewhere =
            matches!(&target.state, UrlState::NotFetched { landing: Some(url), .. } if !self.crawler.is_on_site(url));
        target.state.is_fault() && is_page && !is_elsewhere && self.is_audited(&target.url(), target.roles)
    }

    fn suspects(&self, graph: &LinkGraph) -> impl Iterator<Item = UrlId> {
        let is_open = |target: &UrlNode| {
            !target.roles.rechecked && !matches!(target.state, UrlState::Failing { is_certain: true, .. })
        };
        graph.iter().filter(move |(_, target)| is_open(target) && self.is_failing_page(target)).map(|(id, _)| id)
    }

    /// Queues the failing pages once more. False if there are none.
    fn recheck(&self) -> bool {
        let mut tally = self.state();
        let suspects: Vec<UrlId> = self.suspects(&tally.graph).collect();
        for &id in &suspects {
            let target = &mut tally.graph[id];
            // That is also how nginx says "too fast", so such a page is given time.
            target.roles.is_busy = matches!(
                target.state,
                UrlState::NotFetched { miss: FetchError::Unverified(UnverifiedReason::Status(503)), .. }
            );
            let was_counted =
                matches!(std::mem::replace(&mut target.state, UrlState::Queued), UrlState::Failing { .. });
            target.roles.rechecked = true;
            tally.pages -= usize::from(was_counted);
            tally.frontier.push(SiteQueue::Rechecks, id);
        }
        !suspects.is_empty()
    }
}
