//! One site under watch: its ledger, the settings in force, and what the daemon knows of it just now.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::{Services, Site};
use sitemend_base::locked;
use sitemend_base::settings::secret::Hidden;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, rule_files};
use sitemend_crawl::Gates;
use sitemend_ledger::{Ledger, Outage};
use sitemend_rules::findings::Filed;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::agenda::{Agenda, Span};
use crate::index::Index;
use crate::log;
use crate::notify::Notifier;
use crate::scout::Scout;
use crate::trend::Trend;

const RECENT: SignedDuration = SignedDuration::from_mins(10);

pub struct Watch {
    pub name: String,
    pub ledger: Arc<Ledger>,
    /// Cancelled when the daemon stops, or the site is taken off it.
    pub stop: CancellationToken,
    setup: Mutex<Setup>,
    state: Mutex<State>,
    index: Mutex<Index>,
    pub(super) trend: Mutex<Trend>,
    pub(super) scout: Mutex<Scout>,
    /// Held by a sweep and by a drain, so that they never overlap.
    pub(super) running: tokio::sync::Mutex<()>,
    pub(super) agenda_changed: Notify,
    pub(super) pages_arrived: Notify,
    pub(super) news_arrived: Notify,
    pub(super) run_ended: Notify,
}

/// What a reload replaces.
#[derive(Clone)]
pub struct Setup {
    pub site: Arc<Site>,
    pub gates: Gates,
    pub webhook_secret: Option<Hidden>,
    pub notifier: Arc<Notifier>,
    /// When `site` read its secrets.
    opened: Timestamp,
    /// `site` without other hosts, once a round of a continuous crawl has needed it.
    alone: Option<Arc<Site>>,
}

#[derive(Default)]
pub struct State {
    pub agenda: Agenda,
    /// What checks have filed that the log has not told yet.
    pub unlogged: Filed,
    /// A check has run since screenshots were taken and the ledger was pruned.
    pub wants_tidying: bool,
    /// The healer has not run under the settings in force, which may release blocked bugs.
    pub has_new_settings: bool,
    pub outage: Option<Outage>,
    /// Why the last sweep, run of the healer or reload failed.
    pub sweep_trouble: Option<String>,
    pub heal_trouble: Option<String>,
    pub config_trouble: Option<String>,
    pub activity: Option<&'static str>,
    pub sweeps: Tally,
    pub checks: Tally,
    /// When the ledger was last pruned, and its last run then.
    pub pruned: Option<(Timestamp, u64)>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub good: u64,
    pub failed: u64,
}

impl Tally {
    pub fn count(&mut self, went_well: bool) {
        *(if went_well { &mut self.good } else { &mut self.failed }) += 1;
    }
}

impl State {
    /// A site whose last sweep failed is still failing after a restart.
    fn recall_last_sweep(&mut self, ledger: &Ledger) -> Result<()> {
        for run in ledger.runs().rev() {
            let run = run?;
            let Some(span) = run.ended.map(|ended| Span { started: run.started, ended }) else { continue };
            if run.is_good_sweep() {
                self.agenda = Agenda::after(Some(span));
                break;
            }
            if let Some(reason) = run.sweep_failure() {
                self.agenda = Agenda::after_failure();
                self.sweep_trouble = Some(reason.into());
                break;
            }
        }
        Ok(())
    }
}

impl Setup {
    /// The mistakes that show without a secret.
    pub fn check(config: &Config) -> Result<()> {
        config.prevention.check(config)?;
        crate::run_log::check(config)?;
        rule_files::load(config).map(drop)
    }

    /// Reads the secrets, so that a missing one shows now and not at the next sweep.
    pub async fn open(name: String, config: Config, services: Services, gates: Gates) -> Result<Self> {
        let webhook_secret = match &config.daemon.webhook_secret {
            Some(secret) => Some(secret.read(&config.folder, "daemon.webhook-secret").await?),
            None => None,
        };
        let site = Arc::new(Site::open_behind(config, services, &gates).await?);
        let notifier = Notifier::start(&site.config, move |line| log::warn(&name, "notification failed", line)).await?;
        Ok(Self { site, gates, webhook_secret, notifier: Arc::new(notifier), opened: Timestamp::now(), alone: None })
    }
}

impl Watch {
    pub(super) fn open(name: String, setup: Setup, stop: CancellationToken) -> Result<Self> {
        let ledger = Ledger::open(&setup.site.config)?;
        let mut state = State { has_new_settings: true, outage: ledger.outage()?, ..State::default() };
        state.recall_last_sweep(&ledger)?;
        if state.sweep_trouble.is_some() {
            setup.notifier.hold_heartbeat();
        }
        Ok(Self {
            trend: Mutex::new(Trend::read(&setup.site.config)?),
            name,
            ledger: Arc::new(ledger),
            stop,
            setup: Mutex::new(setup),
            state: Mutex::new(state),
            index: Mutex::default(),
            scout: Mutex::default(),
            running: Default::default(),
            agenda_changed: Notify::new(),
            pages_arrived: Notify::new(),
            news_arrived: Notify::new(),
            run_ended: Notify::new(),
        })
    }

    pub fn setup(&self) -> Setup {
        locked(&self.setup).clone()
    }

    pub fn config(&self) -> Arc<Config> {
        locked(&self.setup).site.config.clone()
    }

    /// A run in hand ends under the settings that it began with.
    pub(super) fn reconfigure(&self, setup: Setup) {
        if self.state().sweep_trouble.is_some() {
            setup.notifier.hold_heartbeat();
        }
        *locked(&self.setup) = setup;
        let mut state = self.state();
        (state.has_new_settings, state.config_trouble) = (true, None);
        drop(state);
        self.news_arrived.notify_one();
        self.drain_soon();
    }

    /// The site with its secrets, its login and robots.txt read anew.
    pub(super) async fn renewed_site(&self) -> Result<Arc<Site>> {
        let Setup { site, gates, .. } = self.setup();
        let renewed = Arc::new(site.reopen((*site.config).clone(), &gates).await?);
        self.unless_reloaded(&site, |setup| {
            (setup.site, setup.opened, setup.alone) = (renewed.clone(), Timestamp::now(), None)
        });
        Ok(renewed)
    }

    /// For work that comes too often to log in and ask a secret manager each time.
    pub(super) async fn recent_site(&self) -> Result<Arc<Site>> {
        let Setup { site, opened, .. } = self.setup();
        if Timestamp::now() < opened + RECENT { Ok(site) } else { self.renewed_site().await }
    }

    /// It sends nothing to other hosts.
    pub(super) async fn site_alone(&self) -> Result<Arc<Site>> {
        let site = self.recent_site().await?;
        let Setup { gates, alone, .. } = self.setup();
        if let Some(alone) = alone {
            return Ok(alone);
        }
        let mut config = (*site.config).clone();
        config.crawl.external = false;
        let alone = Arc::new(site.reopen(config, &gates).await?);
        self.unless_reloaded(&site, |setup| setup.alone = Some(alone.clone()));
        Ok(alone)
    }

    fn unless_reloaded(&self, since: &Arc<Site>, change: impl FnOnce(&mut Setup)) {
        let mut setup = locked(&self.setup);
        if Arc::ptr_eq(&setup.site, since) {
            change(&mut setup);
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// Up to date with the ledger. It blocks while it catches up.
    pub(super) fn index(&self) -> Result<MutexGuard<'_, Index>> {
        let site = self.config().url().clone();
        let mut index = locked(&self.index);
        index.catch_up(&self.ledger, &site)?;
        Ok(index)
    }

    pub(super) fn ask_for_sweep(&self) {
        self.state().agenda.is_asked = true;
        self.agenda_changed.notify_one();
    }

    /// After a person has put bugs in the pool.
    pub fn drain_soon(&self) {
        self.state().agenda.drain_by(Timestamp::now());
        self.agenda_changed.notify_one();
    }
}
