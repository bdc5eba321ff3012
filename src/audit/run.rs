//! One audit, from its first request to its last: what all its tasks share, and the loop that starts them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::locked;
use sitemend_browser::Decision;
use sitemend_config::Config;
use sitemend_crawl::{Answer, Crawler, Doubt, Miss, Standing, ahead_if, host_of};
use sitemend_page::LinkKind;
use sitemend_page::relocate::Memory;
use sitemend_rules::findings::{Occurrence, Unverified};
use sitemend_rules::unique::Claims;
use sitemend_rules::{Facts, RuleSet, Slug};
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use url::Url;

use crate::census::Census;
use crate::clock::Clock;
use crate::delegate::Delegation;
use crate::failure::{SiteFailure, SiteFault};
use crate::frontier::{Frontier, Lane, Queue};
use crate::graph::{Graph, Id, Roles, State, Target};
use crate::health::Health;
use crate::hearsay::Hearsay;
use crate::mentions::Mentions;
use crate::progress::Progress;
use crate::render::Renderer;
use crate::soft_404::Soft404;
use crate::sources::Sources;
use crate::stand_ins::Reading;
use crate::traps::{Trail, Traps};
use crate::{Plan, cores};

pub struct Run {
    pub config: Arc<Config>,
    pub rules: Arc<RuleSet>,
    pub clock: Arc<dyn Clock>,
    pub plan: Plan,
    pub crawler: Crawler,
    pub facts: Facts,
    pub sources: Sources,
    pub renderer: Renderer,
    pub delegation: Delegation,
    pub soft_404: Soft404,
    /// The page that a full crawl of a served site began with. It tells whether the site as a whole is up.
    pub start: Option<Url>,
    pub mentions: Mentions,
    /// Cached digests that were made on another are of no use.
    pub basis: u64,
    /// Read-locked by each piece of work that is on a core, or waits for one.
    computing: Arc<RwLock<()>>,
    tally: Mutex<Tally>,
}

/// All that the crawl has learnt so far. Tasks lock it a few times a page, and never while they wait or parse.
pub struct Tally {
    pub graph: Graph,
    pub frontier: Frontier,
    pub traps: Traps,
    pub health: Health,
    pub hearsay: Hearsay,
    pub pages: usize,
    pub rendered: usize,
    pub stylesheets: usize,
    /// Query variants, and the canonical page that each is filed under.
    pub variants: FxHashMap<Id, String>,
    /// What the rules found on each page, but for dead links.
    pub found: Vec<(Id, Slug, Vec<Occurrence>)>,
    /// Where a rule's places are those of the page as Chrome built it.
    pub script_made: FxHashSet<(Id, Slug)>,
    pub claims: Claims,
    /// The counters and stamps that were found.
    pub seen: Memory,
    pub unverified: BTreeSet<Unverified>,
    /// Hashes of the targets of links that were passed over for what they are, such as sponsored ones.
    pub passed_over: FxHashSet<u64>,
    /// For each watched page that was read.
    pub watched: BTreeMap<Id, Watched>,
    /// Each set of rules that has applied to one of them. Most pages share one.
    pub applied: BTreeSet<Arc<BTreeSet<Slug>>>,
    pub notices: Vec<String>,
    pub published: BTreeMap<String, jiff::Timestamp>,
    pub is_complete: bool,
    pub failure: Option<SiteFailure>,
    pub readings: FxHashMap<Id, Reading>,
    /// Each target and hash of an id that another page links to. Only for a plan that keeps state.
    pub linked_anchors: FxHashSet<(Id, u64)>,
    pub census: Census,
    /// Other hosts' addresses that were not asked for, as they answered lately.
    pub recalled: usize,
}

#[derive(Default)]
pub struct Watched {
    pub rendered: bool,
    pub applied: Arc<BTreeSet<Slug>>,
    pub undecided: BTreeSet<String>,
}

/// An address that a task has taken in hand.
#[derive(Clone)]
pub struct Job {
    pub id: Id,
    pub url: Url,
    pub roles: Roles,
    pub trail: Trail,
    pub taken: Instant,
}

impl Job {
    /// For a page that is judged apart from the crawl.
    pub fn watched(id: Id, url: Url) -> Self {
        Self {
            id,
            url,
            roles: Roles { watched: true, ..Roles::default() },
            trail: Trail::default(),
            taken: Instant::now(),
        }
    }
}

impl Tally {
    pub fn take(&mut self, id: Id) -> Job {
        let target = &mut self.graph[id];
        target.state = State::Asked;
        Job { id, url: target.url(), roles: target.roles, trail: target.trail, taken: Instant::now() }
    }

    pub fn settle(&mut self, id: Id, state: State) {
        self.graph[id].state = state;
    }

    /// Says why the audit does not cover the whole site.
    pub fn fall_short(&mut self, notice: String) {
        self.is_complete = false;
        self.notices.push(notice);
    }
}

impl Roles {
    pub fn standing(self) -> Standing {
        if self.listed || self.seeded { Standing::Listed } else { Standing::Linked }
    }
}

impl Run {
    pub fn new(
        site: &crate::Site,
        plan: Plan,
        crawler: Crawler,
        facts: Facts,
        soft_404: Soft404,
        start: Option<Url>,
    ) -> Self {
        let this_year = facts.now.unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::UTC).year();
        let tally = Tally {
            graph: Graph::default(),
            frontier: Frontier::new(
                usize::from(site.config.crawl.concurrency.get()) + *cores::COUNT + site.config.workers.width(),
            ),
            traps: Traps::new(this_year),
            health: Health::default(),
            hearsay: Hearsay::default(),
            pages: 0,
            rendered: 0,
            stylesheets: 0,
            variants: FxHashMap::default(),
            found: Vec::new(),
            script_made: FxHashSet::default(),
            claims: Claims::default(),
            seen: Memory::default(),
            unverified: BTreeSet::new(),
            passed_over: FxHashSet::default(),
            watched: BTreeMap::new(),
            applied: BTreeSet::new(),
            notices: Vec::new(),
            published: BTreeMap::new(),
            is_complete: true,
            failure: None,
            readings: FxHashMap::default(),
            linked_anchors: FxHashSet::default(),
            census: Census::default(),
            recalled: 0,
        };
        Self {
            renderer: Renderer::new(&site.config.render, &crawler),
            delegation: Delegation::default(),
            sources: Sources::new(&site.config, &site.rules),
            config: site.config.clone(),
            rules: site.rules.clone(),
            clock: site.clock.clone(),
            mentions: Mentions::default(),
            basis: crate::reuse::basis(site, &facts, &soft_404, start.as_ref()),
            computing: Arc::default(),
            tally: Mutex::new(tally),
            plan,
            crawler,
            facts,
            soft_404,
            start,
        }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        locked(&self.tally)
    }

    /// Runs `work` on one of the cores. `None` if it panicked.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Option<T> {
        let (in_hand, run) = (self.computing.clone().read_owned().await, self.clone());
        let task = cores::spawn(move || {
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
    pub fn is_audited(&self, url: &Url, roles: Roles) -> bool {
        roles.seeded || roles.trap.is_none() && self.covers(url)
    }

    /// Whether the address is on the site's origin.
    pub fn is_own(&self, target: &Target) -> bool {
        target.address.strip_suffix(target.name()) == Some(self.origin())
    }

    pub fn covers(&self, url: &Url) -> bool {
        self.plan.follow && self.crawler.scope.contains(url) && self.config.crawl.include.admits(url)
    }

    /// Queues an idle address, or marks it skipped.
    pub fn enqueue(&self, tally: &mut Tally, id: Id, url: &Url) {
        let target = &mut tally.graph[id];
        if let Err(skip) = self.crawler.admit(url, target.roles.standing()) {
            target.state = State::missed(skip);
            return;
        }
        target.state = State::Queued;
        if !self.crawler.is_on_site(url) {
            return tally.frontier.push_elsewhere(host_of(url), id);
        }
        if target.roles.standing() == Standing::Linked
            && (self.covers(url) || target.roles.linked == Some(LinkKind::Stylesheet))
        {
            target.roles.trap = tally.traps.check(url, target.trail);
        }
        let is_page = target.roles.linked.is_none_or(LinkKind::is_document) && self.is_audited(url, target.roles);
        tally.frontier.push(if is_page { Queue::Pages } else { Queue::Checks }, id);
    }

    /// Crawls until nothing is left to ask, or the site gives a reason to stop.
    pub async fn crawl(
        self: &Arc<Self>,
        tasks: &mut JoinSet<Lane>,
        first: Option<(Job, Answer)>,
        progress: &Progress,
    ) -> Result<()> {
        let mut session = self.crawler.watch_session().await;
        if let Some((job, answer)) = first {
            self.clone().receive(job, answer, Decision::Stream).await;
        }
        let mut settled = 1;
        loop {
            self.dispatch(tasks);
            if let Some(reason) = self.renderer.fatal() {
                bail!("{reason}");
            }
            let ended = tasks.join_next().await;
            let wants_control = {
                let mut tally = self.tally();
                if let Some(Ok(lane)) = ended {
                    tally.frontier.release(lane);
                    settled += 1;
                    progress.show(settled, tally.graph.len(), tally.pages);
                }
                let is_drained = ended.is_none();
                tally.health.wants_control(is_drained) || is_drained && self.suspects(&tally.graph).next().is_some()
            };
            let failure = match session.check(ended.is_none()).await {
                Some((reason, advice)) => Some(SiteFailure::new(SiteFault::Stopped, reason, advice)),
                None => self.examine(wants_control).await,
            };
            if let Some(failure) = failure {
                tasks.shutdown().await;
                self.halt(failure);
                return Ok(());
            }
            if ended.is_none() && !self.recheck() && !self.take_second_look().await? && !self.retract_hearsay()? {
                self.confirm_missing_anchors().await;
                self.doubt_revivals().await?;
                if let Some(failure) = self.check_end().await {
                    self.halt(failure);
                }
                return Ok(());
            }
        }
    }

    fn dispatch(self: &Arc<Self>, tasks: &mut JoinSet<Lane>) {
        let mut tally = self.tally();
        let budget = self.config.crawl.max_pages.get().saturating_sub(tally.pages);
        while let Some((id, lane)) = tally.frontier.next(budget) {
            // A redirect, or another queue, may have got there first.
            if !tally.graph[id].state.is_unasked() {
                tally.frontier.release(lane);
                continue;
            }
            // An answer from a target that was dead closes bugs.
            let target = &mut tally.graph[id];
            target.roles.is_doubted |= self.plan.known.was_dead(&target.address);
            let visit = ahead_if(!self.plan.checks_links, self.clone().visit(tally.take(id)));
            let run = self.clone();
            tasks.spawn(async move {
                if futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(visit)).await.is_err() {
                    run.tally().settle(id, State::unverified(crate::visit::PANICKED));
                }
                lane
            });
        }
    }

    /// Whether the address would be a `reader-error` if its fault lasted.
    pub fn is_failing_page(&self, target: &Target) -> bool {
        let is_page = target.roles.navigable || target.roles.seeded && target.roles.linked != Some(LinkKind::Frame);
        let is_elsewhere =
            matches!(&target.state, State::Missed { landing: Some(url), .. } if !self.crawler.is_on_site(url));
        target.state.is_fault() && is_page && !is_elsewhere && self.is_audited(&target.url(), target.roles)
    }

    fn suspects(&self, graph: &Graph) -> impl Iterator<Item = Id> {
        let is_open = |target: &Target| {
            !target.roles.rechecked && !matches!(target.state, State::Failing { is_certain: true, .. })
        };
        graph.iter().filter(move |(_, target)| is_open(target) && self.is_failing_page(target)).map(|(id, _)| id)
    }

    /// Queues the failing pages once more. False if there are none.
    fn recheck(&self) -> bool {
        let mut tally = self.tally();
        let suspects: Vec<Id> = self.suspects(&tally.graph).collect();
        for &id in &suspects {
            let target = &mut tally.graph[id];
            // That is also how nginx says "too fast", so such a page is given time.
            target.roles.is_busy =
                matches!(target.state, State::Missed { miss: Miss::Unverified(Doubt::Status(503)), .. });
            let was_counted = matches!(std::mem::replace(&mut target.state, State::Queued), State::Failing { .. });
            target.roles.rechecked = true;
            tally.pages -= usize::from(was_counted);
            tally.frontier.push(Queue::Rechecks, id);
        }
        !suspects.is_empty()
    }
}
