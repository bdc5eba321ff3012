//! The pipeline: requests on tokio, parsing and rules on all cores, and a bounded number of pages in hand.
//! An audit reads a site and writes nothing.

pub mod anchors;
mod appearance;
mod automation;
mod cache;
mod census;
pub mod clock;
mod conclude;
mod cores;
mod dead_links;
mod delegate;
pub mod digest;
mod failure;
mod forms;
mod fragments;
mod frontier;
mod graph;
mod health;
mod hearsay;
mod hints;
mod journey;
mod journeys;
mod judge;
mod known;
mod links;
mod mentions;
mod probe;
mod progress;
mod reader;
mod recheck;
pub mod remote;
mod render;
mod reuse;
mod revivals;
mod run;
mod semblance;
mod services;
mod shared;
mod sitemaps;
mod soft_404;
mod sources;
mod stand_ins;
mod start;
mod strings;
mod traps;
mod visit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::LocalBoxFuture;
use rustc_hash::FxHashSet;
use sitemend_base::passwords::mask_in_place;
use sitemend_config::{Config, rule_files};
use sitemend_crawl::{Crawler, Doubt, Gates, Miss};
use sitemend_evidence::known_pages::KnownPages;
use sitemend_page::relocate::Remembered;
use sitemend_rules::findings::{Report, Summary};
use sitemend_rules::{RuleSet, Slug};
use tokio::sync::{Mutex, OnceCell};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

pub use self::cache::Cache;
use self::census::Census;
use self::clock::{Clock, SystemClock};
pub use self::failure::{SiteFailure, SiteFault, Unreachable, needs_a_healthy_site};
use self::journeys::Travels;
pub use self::known::KnownDefects;
use self::progress::Progress;
pub use self::reader::Reader;
pub use self::recheck::{Unread, Verdict};
pub use self::semblance::Semblance;
pub use self::services::{Services, SiteHistory};
use self::start::Opening;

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
    obedient: OnceCell<Crawler>,
    /// None until the login journeys have been tried.
    is_logged_in: Mutex<Option<bool>>,
    /// The journeys' secrets, once they have been read.
    journey_secrets: std::sync::OnceLock<self::journey::Secrets>,
}

/// What one audit should cover.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Pages to read besides those that the start page and the sitemaps lead to.
    pub seeds: Vec<Url>,
    /// False reads only the seeds and the watched pages, and checks their links.
    pub follow: bool,
    /// False asks for no link's target, so the audit says nothing of `dead-link`.
    pub checks_links: bool,
    /// False takes no journey but a login that is still needed, as journeys send forms.
    pub takes_journeys: bool,
    /// Pages that are always read and get a [`Coverage`], by name, and whether each must be rendered.
    pub watch: BTreeMap<String, bool>,
    /// Whether to refuse a start that redirects to another origin, instead of going on there.
    pub stay: bool,
    /// Whether the caller files the findings, stores [`Audit::remembered`], and has a folder for screenshots.
    pub keeps_state: bool,
    /// What earlier sweeps learnt, and where this one adds to it.
    pub cache: Option<Arc<Cache>>,
    /// What neither a worker nor the cache may be the one to clear.
    pub known: Arc<KnownDefects>,
    /// What the site's health is judged against.
    pub pages: Arc<KnownPages>,
}

impl Default for Plan {
    /// The whole site.
    fn default() -> Self {
        Self {
            seeds: Vec::new(),
            follow: true,
            checks_links: true,
            takes_journeys: true,
            watch: BTreeMap::new(),
            stay: false,
            keeps_state: false,
            cache: None,
            known: Arc::default(),
            pages: Arc::default(),
        }
    }
}

pub struct Audit {
    pub report: Report,
    /// For each watched page.
    pub coverage: BTreeMap<String, Coverage>,
    /// The names of the site's addresses that were seen alive.
    pub routes: BTreeSet<String>,
    /// The names that the sitemaps list.
    pub sitemap: BTreeSet<String>,
    /// The [`fingerprint`] of every target that was seen alive, on any host.
    pub alive: FxHashSet<u64>,
    /// When each page says that it was published. Read only where `[prevention]` has a covered rule.
    pub published: BTreeMap<String, jiff::Timestamp>,
    /// What the ledger should now remember of the config's selectors.
    pub remembered: Option<Remembered>,
    pub census: Census,
    /// Why the site was not healthy.
    pub failure: Option<SiteFailure>,
    /// It was stopped before it could check that the site was still healthy.
    pub is_interrupted: bool,
}

/// What an audit can vouch for on one page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coverage {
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
        Self::with_rules(Arc::new(rule_files::load(&config)?), config, services, folder, Gates::default()).await
    }

    async fn with_rules(
        rules: Arc<RuleSet>,
        config: Config,
        services: Services,
        folder: Option<&Path>,
        gates: Gates,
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
            obedient: OnceCell::new(),
            is_logged_in: Mutex::default(),
            journey_secrets: Default::default(),
        })
    }

    /// An error if the site cannot be read at all, and a [`SiteFailure`] if it is not healthy. Cancelled, it reports what it has found, as incomplete.
    pub fn audit(&self, plan: Plan, cancel: CancellationToken) -> LocalBoxFuture<'_, Result<Audit>> {
        Box::pin(async move {
            let Some(travels) = cancel.run_until_cancelled(self.travel(&plan)).await else {
                return Ok(Audit { is_interrupted: true, ..self.nothing() });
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

    async fn crawl(&self, plan: Plan, travels: &mut Travels<'_>, cancel: CancellationToken) -> Result<Audit> {
        let progress = Progress::new(plan.follow);
        let Some(opening) = cancel.run_until_cancelled(self.begin(plan)).await else { return Ok(self.nothing()) };
        let Opening { mut run, first, listed } = opening?;
        run.facts.elements = travels.elements();
        let (run, mut tasks) = (Arc::new(run), JoinSet::new());
        cancel.run_until_cancelled(run.judge_endings(travels)).await;
        let start = first.as_ref().map(|(_, answer)| answer).and_then(|answer| run.semblance_for_workers(answer));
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
            run.tally().fall_short(INTERRUPTED.into());
        }
        // A crawl that ended early has not confirmed what it was told.
        run.retract_hearsay()?;
        let stand_ins = run.withdraw_stand_ins()?;
        run.tally().census.stand_ins.extend(stand_ins);
        if run.may_count_unread() {
            cancel.run_until_cancelled(run.count_unread()).await;
        }
        let mut audit = run.conclude(listed);
        travels.gather(&run);
        if cancel.run_until_cancelled(self.check_automation(&run.plan, &mut audit)).await.is_none() {
            self.config.health.iter().for_each(|check| drop(audit.coverage.remove(&check.page.0)));
        }
        if run.plan.follow && audit.report.summary.pages == 0 && audit.failure.is_none() && !cancel.is_cancelled() {
            let reason = audit.report.unverified.first().map_or("every page is left out", |doubt| &doubt.reason);
            bail!(
                "no page of {} could be read: {reason}\nAn audit that checked nothing is not a clean one.",
                audit.report.site
            );
        }
        Ok(audit)
    }

    fn nothing(&self) -> Audit {
        let mut report = Report::new(self.config.url().to_string(), Summary::default(), Vec::new(), Vec::new());
        report.notices.push(INTERRUPTED.into());
        let (coverage, routes, sitemap, alive, published, census) = Default::default();
        Audit {
            report,
            coverage,
            routes,
            sitemap,
            alive,
            published,
            remembered: None,
            census,
            failure: None,
            is_interrupted: false,
        }
    }
}

fn no_anchor(fragment: &str) -> String {
    let name = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
    format!("no #{} on that page", sitemend_base::wording::shorten(&name, 80))
}

/// Why a link failed, and where, if a redirect took it somewhere else first.
fn explain(miss: &Miss, landing: Option<&Url>) -> String {
    // The query is left out: a redirect may put a token there.
    match landing.filter(|_| *miss != Doubt::RedirectLoop.into()) {
        Some(landing) => {
            let place = format!("{}{}", landing.origin().ascii_serialization(), landing.path());
            format!("{miss}, after a redirect to {}", sitemend_base::wording::shorten(&place, 200))
        }
        None => miss.to_string(),
    }
}
