//! One site that the daemon watches: its ledger, the settings in force, and what is known of it just now.
//! `background_tasks` starts the loops that work on it.

pub(crate) mod background_tasks;
pub(crate) mod bug_index;
mod git_run_log;
pub(crate) mod heal_dispatch;
mod page_checks;
pub(crate) mod scheduler;
pub(crate) mod screenshots;
mod sitemap_watcher;
mod sweep_cycle;
pub(crate) mod trend;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::{ProgressWatch, Services, Site};
use sitemend_base::locked;
use sitemend_base::settings::secret::SecretString;
use sitemend_config::blocking_task::run_blocking_async;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, rule_files};
use sitemend_crawl::HostLimiters;
use sitemend_ledger::{Ledger, Outage, SweepRecord};
use sitemend_rules::findings::FiledBugCounts;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

use self::bug_index::BugIndex;
use self::scheduler::{Scheduler, SweepTimes};
use self::sitemap_watcher::SitemapWatcher;
use self::trend::Trend;
use crate::notify::Notifier;

const SECRETS_MAX_AGE: SignedDuration = SignedDuration::from_mins(10);
/// A timer stands still while the machine sleeps, so the wall clock is read at least this often.
pub(crate) const MAX_SLEEP: Duration = Duration::from_secs(30);

pub struct WatchedSite {
    pub name: String,
    pub ledger: Arc<Ledger>,
    /// Cancelled when the daemon stops, or the site is taken off it.
    pub stop: CancellationToken,
    setup: Mutex<SiteSetup>,
    state: Mutex<WatchState>,
    index: Mutex<BugIndex>,
    pub(crate) trend: Mutex<Trend>,
    pub(crate) sitemap_watcher: Mutex<SitemapWatcher>,
    /// Held by a sweep and by a drain, so that they never overlap.
    pub(crate) running: tokio::sync::Mutex<()>,
    pub(crate) schedule_changed: Notify,
    pub(crate) check_requested: Notify,
    pub(crate) notification_due: Notify,
    pub(crate) run_ended: Notify,
}

/// The parts of a watched site that a reload replaces.
#[derive(Clone)]
pub struct SiteSetup {
    pub site: Arc<Site>,
    pub limiters: HostLimiters,
    pub webhook_secret: Option<SecretString>,
    pub notifier: Arc<Notifier>,
    /// When `site` read its secrets.
    opened: Timestamp,
    /// `site` without other hosts, once a round of a continuous crawl has needed it.
    without_external_checks: Option<Arc<Site>>,
}

#[derive(Default)]
pub(crate) struct WatchState {
    pub scheduler: Scheduler,
    /// The bugs that checks have filed since the last `checked` line of the log.
    pub unlogged: FiledBugCounts,
    /// A check has run since screenshots were taken and the ledger was pruned.
    pub needs_housekeeping: bool,
    /// The healer has not run under the settings in force, which may release blocked bugs.
    pub has_new_settings: bool,
    pub outage: Option<Outage>,
    /// Why the last sweep, run of the healer or reload failed.
    pub sweep_error: Option<String>,
    pub heal_error: Option<String>,
    pub config_error: Option<String>,
    pub activity: Option<SiteActivity>,
    /// How far the running sweep has got.
    pub progress: Option<ProgressWatch>,
    /// The last sweep of the whole site that went well.
    pub last_sweep: Option<Arc<SweepRecord>>,
    /// Whether the ledger had a good sweep when it was opened. An imported one has that, but no `last_sweep`.
    pub was_swept_before: bool,
    pub sweeps: RunCounter,
    pub checks: RunCounter,
    /// When the ledger was last pruned, and its last run then.
    pub pruned: Option<(Timestamp, u64)>,
}

#[derive(Clone, Copy, serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SiteActivity {
    Sweeping,
    Healing,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RunCounter {
    pub succeeded: u64,
    pub failed: u64,
}

impl RunCounter {
    pub(crate) fn count(&mut self, went_well: bool) {
        self.succeeded += u64::from(went_well);
        self.failed += u64::from(!went_well);
    }
}

impl WatchState {
    /// Restores the schedule from the ledger, so that a site whose last sweep failed is still failing after a restart.
    fn recall_last_sweep(&mut self, ledger: &Ledger) -> Result<()> {
        for run in ledger.runs().rev() {
            let run = run?;
            let Some(times) = run.ended.map(|ended| SweepTimes { started: run.started, ended }) else { continue };
            if run.is_good_sweep() {
                (self.scheduler, self.was_swept_before) = (Scheduler::after(Some(times)), true);
                break;
            }
            if let Some(reason) = run.sweep_failure() {
                self.scheduler = Scheduler::after_failure();
                self.sweep_error = Some(reason.into());
                break;
            }
        }
        Ok(())
    }
}

impl SiteSetup {
    /// Finds those mistakes in a config that show without reading a secret.
    pub fn check(config: &Config) -> Result<()> {
        config.prevention.check(config)?;
        git_run_log::check_config(config)?;
        rule_files::load(config).map(drop)
    }

    /// Reads the secrets, so that a missing one shows now and not at the next sweep.
    pub async fn open(name: String, config: Config, services: Services, limiters: HostLimiters) -> Result<Self> {
        let webhook_secret = match &config.daemon.webhook_secret {
            Some(secret) => Some(secret.read(&config.folder, "daemon.webhook-secret").await?),
            None => None,
        };
        let site = Arc::new(Site::open_with_limiters(config, services, &limiters).await?);
        let log_failure = move |message: &str| warn!(event = "notification failed", site = name, message);
        let notifier = Arc::new(Notifier::start(&site.config, log_failure).await?);
        Ok(Self { site, limiters, webhook_secret, notifier, opened: Timestamp::now(), without_external_checks: None })
    }
}

impl WatchedSite {
    pub(crate) fn open(name: String, setup: SiteSetup, stop: CancellationToken) -> Result<Self> {
        let ledger = Ledger::open(&setup.site.config)?;
        let mut state = WatchState { has_new_settings: true, outage: ledger.outage()?, ..WatchState::default() };
        state.recall_last_sweep(&ledger)?;
        let trend = Trend::read(&setup.site.config)?;
        state.last_sweep = ledger.last_sweep()?.or_else(|| trend.last_sweep.clone()).map(Arc::new);
        if state.sweep_error.is_some() {
            setup.notifier.hold_heartbeat();
        }
        Ok(Self {
            trend: Mutex::new(trend),
            name,
            ledger: Arc::new(ledger),
            stop,
            setup: Mutex::new(setup),
            state: Mutex::new(state),
            index: Mutex::default(),
            sitemap_watcher: Mutex::default(),
            running: Default::default(),
            schedule_changed: Notify::new(),
            check_requested: Notify::new(),
            notification_due: Notify::new(),
            run_ended: Notify::new(),
        })
    }

    pub fn setup(&self) -> SiteSetup {
        locked(&self.setup).clone()
    }

    pub fn config(&self) -> Arc<Config> {
        locked(&self.setup).site.config.clone()
    }

    /// Puts new settings in force. A run that has begun ends under the old ones.
    pub(crate) fn reconfigure(&self, setup: SiteSetup) {
        if self.state().sweep_error.is_some() {
            setup.notifier.hold_heartbeat();
        }
        *locked(&self.setup) = setup;
        let mut state = self.state();
        (state.has_new_settings, state.config_error) = (true, None);
        drop(state);
        self.notification_due.notify_one();
        self.drain_soon();
    }

    /// Opens the site again, which reads its secrets, its login and robots.txt anew.
    pub(crate) async fn renewed_site(&self) -> Result<Arc<Site>> {
        let SiteSetup { site, limiters, .. } = self.setup();
        let renewed = Arc::new(site.reopen((*site.config).clone(), &limiters).await?);
        self.unless_reloaded(&site, |setup| {
            (setup.site, setup.opened, setup.without_external_checks) = (renewed.clone(), Timestamp::now(), None)
        });
        Ok(renewed)
    }

    /// Gives the site as it was recently opened, for work that comes too often to log in each time.
    pub(crate) async fn recent_site(&self) -> Result<Arc<Site>> {
        let SiteSetup { site, opened, .. } = self.setup();
        if Timestamp::now() < opened + SECRETS_MAX_AGE { Ok(site) } else { self.renewed_site().await }
    }

    /// Gives the site with settings under which it sends nothing to other hosts.
    pub(crate) async fn site_without_external_checks(&self) -> Result<Arc<Site>> {
        let site = self.recent_site().await?;
        if let Some(alone) = self.setup().without_external_checks {
            return Ok(alone);
        }
        let alone = Arc::new(site.without_other_hosts().await?);
        self.unless_reloaded(&site, |setup| setup.without_external_checks = Some(alone.clone()));
        Ok(alone)
    }

    fn unless_reloaded(&self, since: &Arc<Site>, change: impl FnOnce(&mut SiteSetup)) {
        let mut setup = locked(&self.setup);
        if Arc::ptr_eq(&setup.site, since) {
            change(&mut setup);
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, WatchState> {
        locked(&self.state)
    }

    /// Gives the index of bugs. It blocks while that catches up with the ledger.
    pub(crate) fn index(&self) -> Result<MutexGuard<'_, BugIndex>> {
        let site = self.config().url().clone();
        let mut index = locked(&self.index);
        index.catch_up(&self.ledger, &site)?;
        Ok(index)
    }

    pub(crate) fn request_sweep(&self) {
        self.state().scheduler.is_sweep_requested = true;
        self.schedule_changed.notify_one();
    }

    /// Makes the healer run soon, after a person has put bugs in the pool.
    pub(crate) fn drain_soon(&self) {
        self.state().scheduler.drain_by(Timestamp::now());
        self.schedule_changed.notify_one();
    }
}

/// Runs `work` on a thread where it may block. If it fails, that is logged as `event` and the result is `None`.
pub(crate) async fn run_logged<T: Send + 'static>(
    watched: &Arc<WatchedSite>,
    event: &str,
    work: impl AsyncFnOnce(&WatchedSite) -> Result<T> + Send + 'static,
) -> Option<T> {
    let own = watched.clone();
    let done = run_blocking_async(move || async move { work(&own).await }).await;
    done.inspect_err(|error| error!(event, site = watched.name, %error)).ok()
}

/// Returns how long to sleep for `due`, which is [`MAX_SLEEP`] at most.
pub(crate) fn time_until(due: Option<Timestamp>) -> Duration {
    let left = |due: Timestamp| Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
    due.map_or(MAX_SLEEP, left).min(MAX_SLEEP)
}
