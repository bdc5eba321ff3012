//! The pipeline: requests on tokio, parsing and rules on all cores, and a bounded number of pages in hand.
//! An audit reads a site and writes nothing.

mod analyzer;
mod build_report;
mod cache;
pub mod clock;
mod cpu_pool;
mod crawl_loop;
mod crawl_state;
mod journey;
mod known_defects;
mod near_matches;
pub mod page_result;
mod page_sketch;
pub mod remote;
mod renderer;
mod result;
mod services;
mod site;
mod site_health;
mod soft_404;
mod sources;
mod visit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::LocalBoxFuture;
use rustc_hash::FxHashSet;
use sitemend_base::url_passwords::mask_in_place;
use sitemend_config::{Config, rule_files};
use sitemend_crawl::{Crawler, FetchError, HostLimiters, UnverifiedReason};
use sitemend_evidence::known_pages::KnownPages;
pub use sitemend_crawl::link_graph::anchors;
use sitemend_page::element_fingerprint::SelectorState;
use sitemend_rules::findings::{Report, ReportSummary};
use sitemend_rules::{RuleSet, Slug};
use tokio::sync::{Mutex, OnceCell};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

pub use self::cache::PageCache;
use self::clock::{Clock, SystemClock};
use self::crawl_loop::progress::CrawlProgress;
pub use self::known_defects::KnownDefects;
pub use self::page_sketch::PageSketch;
pub use self::remote::reader::WorkerPageReader;
pub use self::result::site_failure::{SiteFailure, SiteFailureKind, SiteUnreachable, needs_a_healthy_site};
pub use self::services::{Services, SiteHistory};
use self::site::journey_results::JourneyResults;
pub use self::site::spot_checks::{LinkVerdict, PageReadError};
use self::site::start::CrawlStart;
use self::site_health::unread_pages::PageCensus;

/// Where a folder is taken to be published when nobody says. No link on the web can lead there.
pub const FOLDER_URL: &str = "https://folder.invalid/";

const INTERRUPTED: &str = "Interrupted: this is what had been found so far.";

/// A site, ready to be asked.
pub struct Site {
    pub config: Arc<Config>,
    pub rules: Arc<RuleSet>,
    /// What sweeps and the healer take the time from.
    pub clock: Arc<dyn Clock>,
    pub services: Services,
    /// Has not read robots.txt: each audit reads it anew.
    crawler: Crawler,
    /// For single requests between audits.
    crawler_with_robots: OnceCell<Crawler>,
    /// None until the login journeys have been tried.
    is_logged_in: Mutex<Option<bool>>,
    /// The journeys' secrets, once they have been read.
    journey_secrets: std::sync::OnceLock<self::journey::JourneySecrets>,
}

/// What one audit should cover.
#[derive(Clone, Debug)]
pub struct AuditPlan {
    /// Pages to read besides those that the start page and the sitemaps lead to.
    pub seeds: Vec<Url>,
    /// False reads only the seeds and the watched pages, and checks their links.
    pub follows_links: bool,
    /// False asks for no link's target, so the audit says nothing of `dead-link`.
    pub checks_links: bool,
    /// False takes no journey but a login that is still needed, as journeys send forms.
    pub takes_journeys: bool,
    /// Pages that are always read and get a [`PageCoverage`], by name, and whether each must be rendered.
    pub watched_pages: BTreeMap<String, bool>,
    /// Whether to refuse a start that redirects to another origin, instead of going on there.
    pub refuses_other_origin: bool,
    /// Whether the caller files the findings, stores [`AuditResult::selector_memory`], and has a folder for screenshots.
    pub keeps_state: bool,
    /// What earlier sweeps learnt, and where this one adds to it.
    pub cache: Option<Arc<PageCache>>,
    /// What neither a worker nor the cache may be the one to clear.
    pub known_defects: Arc<KnownDefects>,
    /// What the site's health is judged against.
    pub known_pages: Arc<KnownPages>,
}

impl Default for AuditPlan {
    /// The whole site.
    fn default() -> Self {
        Self {
            seeds: Vec::new(),
            follows_links: true,
            checks_links: true,
            takes_journeys: true,
            watched_pages: BTreeMap::new(),
            refuses_other_origin: false,
            keeps_state: false,
            cache: None,
            known_defects: Arc::default(),
            known_pages: Arc::default(),
        }
    }
}

pub struct AuditResult {
    pub report: Report,
    /// For each watched page.
    pub coverage: BTreeMap<String, PageCoverage>,
    /// The names of the site's addresses that were seen alive.
    pub living_pages: BTreeSet<String>,
    /// The names that the sitemaps list.
    pub sitemap_pages: BTreeSet<String>,
    /// The [`fingerprint`] of every target that was seen alive, on any host.
    pub living_targets: FxHashSet<u64>,
    /// When each page says that it was published. Read only where `[prevention]` has a covered rule.
    pub published: BTreeMap<String, jiff::Timestamp>,
    /// What the ledger should now remember of the config's selectors.
    pub selector_memory: Option<SelectorState>,
    pub census: PageCensus,
    /// Why the site was not healthy.
    pub failure: Option<SiteFailure>,
    /// It was stopped before it could check that the site was still healthy.
    pub is_interrupted: bool,
}

/// What an audit can vouch for on one page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageCoverage {
    /// It is dead and not in the sitemap, or has moved for good.
    Gone,
    Unread,
    Read {
        rendered: bool,
        /// The rules that ran on it and could decide.
        applied: Arc<BTreeSet<Slug>>,
        /// Its links that were skipped or unverified, absolute and with their fragments.
        undecided: BTreeSet<String>,
    },
}

impl Site {
    /// Loads the rules and reads the secrets. Sends no request yet.
    pub async fn open(config: Config, services: Services) -> Result<Self> {
        Self::new(config, services, None).await
    }

    /// A built site, answered from its files as if it were published at the config's `url`.
    pub async fn open_folder(config: Config, services: Services, folder: &Path) -> Result<Self> {
        Self::new(config, services, Some(folder)).await
    }

    async fn new(config: Config, services: Services, folder: Option<&Path>) -> Result<Self> {
        Self::with_rules(Arc::new(rule_files::load(&config)?), config, services, folder, HostLimiters::default()).await
    }

    async fn with_rules(
        rules: Arc<RuleSet>,
        config: Config,
        services: Services,
        folder: Option<&Path>,
        gates: HostLimiters,
    ) -> Result<Self> {
        let config = Arc::new(config);
        let crawler = Crawler::open(config.clone(), folder, gates).await?;
        let clock = Arc::new(SystemClock);
        Ok(Self {
            config,
            rules,
            clock,
            services,
            crawler,
            crawler_with_robots: OnceCell::new(),
            is_logged_in: Mutex::default(),
            journey_secrets: Default::default(),
        })
    }

    /// An error if the site cannot be read at all, and a [`SiteFailure`] if it is not healthy. Cancelled, it reports what it has found, as incomplete.
    pub fn audit(&self, plan: AuditPlan, cancel: CancellationToken) -> LocalBoxFuture<'_, Result<AuditResult>> {
        Box::pin(async move {
            let Some(travels) = cancel.run_until_cancelled(self.run_journeys_and_suggest(&plan)).await else {
                return Ok(AuditResult { is_interrupted: true, ..self.interrupted_result() });
            };
            let mut travels = travels?;
            let crawled = self.crawl(plan, &mut travels, cancel.clone()).await;
            let mut audit = travels.conclude(self, crawled)?;
            audit.is_interrupted = cancel.is_cancelled();
            // Only now, since an outage fails the journeys too.
            if let Some(failure) = audit.failure.take() {
                audit.fail(failure);
            }
            audit.report.notices.iter_mut().for_each(mask_in_place);
            Ok(audit)
        })
    }

    async fn crawl(
        &self,
        plan: AuditPlan,
        travels: &mut JourneyResults<'_>,
        cancel: CancellationToken,
    ) -> Result<AuditResult> {
        let progress = CrawlProgress::new(plan.follows_links);
        let Some(opening) = cancel.run_until_cancelled(self.begin(plan)).await else {
            return Ok(self.interrupted_result());
        };
        let CrawlStart { mut run, first, listed } = opening?;
        run.facts.element_memory = travels.elements();
        let (run, mut tasks) = (Arc::new(run), JoinSet::new());
        cancel.run_until_cancelled(run.judge_endings(travels)).await;
        let start = first.as_ref().map(|(_, answer)| answer).and_then(|answer| run.sketch_for_workers(answer));
        let crawled = match run.is_walled() {
            true => Some(Ok(())),
            false => {
                cancel
                    .run_until_cancelled(run.with_workers(
                        self.services.workers.as_deref(),
                        start,
                        run.crawl(&mut tasks, first, &progress),
                    ))
                    .await
            }
        };
        tasks.shutdown().await;
        run.quiesce().await;
        if crawled.transpose()?.is_none() {
            run.state().mark_incomplete(INTERRUPTED.into());
        }
        // A crawl that ended early has not confirmed what it was told.
        run.retract_provisional()?;
        let stand_ins = run.withdraw_placeholders()?;
        run.state().census.placeholders.extend(stand_ins);
        if run.may_count_unread() {
            cancel.run_until_cancelled(run.check_unread_share()).await;
        }
        let mut audit = run.conclude(listed);
        travels.gather(&run);
        if cancel.run_until_cancelled(self.run_health_commands(&run.plan, &mut audit)).await.is_none() {
            self.config.health.iter().for_each(|check| drop(audit.coverage.remove(&check.page.0)));
        }
        if run.plan.follows_links
            && audit.report.summary.pages == 0
            && audit.failure.is_none()
            && !cancel.is_cancelled()
        {
            let reason = audit.report.unverified.first().map_or("every page is left out", |doubt| &doubt.reason);
            bail!(
                "no page of {} could be read: {reason}\nAn audit that checked nothing is not a clean one.",
                audit.report.site
            );
        }
        Ok(audit)
    }

    fn interrupted_result(&self) -> AuditResult {
        let mut report = Report::new(self.config.url().to_string(), ReportSummary::default(), Vec::new(), Vec::new());
        report.notices.push(INTERRUPTED.into());
        let (coverage, living_pages, sitemap_pages, living_targets, published, census) = Default::default();
        AuditResult {
            report,
            coverage,
            living_pages,
            sitemap_pages,
            living_targets,
            published,
            selector_memory: None,
            census,
            failure: None,
            is_interrupted: false,
        }
    }
}

fn missing_anchor_reason(fragment: &str) -> String {
    let name = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
    format!("no #{} on that page", sitemend_base::wording::shorten(&name, 80))
}

/// Why a link failed, and where, if a redirect took it somewhere else first.
fn explain_fetch_error(miss: &FetchError, landing: Option<&Url>) -> String {
    // The query is left out: a redirect may put a token there.
    match landing.filter(|_| *miss != UnverifiedReason::RedirectLoop.into()) {
        Some(landing) => {
            let place = format!("{}{}", landing.origin().ascii_serialization(), landing.path());
            format!("{miss}, after a redirect to {}", sitemend_base::wording::shorten(&place, 200))
        }
        None => miss.to_string(),
    }
}
