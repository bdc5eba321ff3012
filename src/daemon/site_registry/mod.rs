//! Holds the watched sites, and adds, replaces and removes them as their configs are loaded.

mod config_folder;
pub(crate) mod pending_sites;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use futures::StreamExt;
use futures::future::join_all;
use sitemend_base::error::UserError;
use sitemend_base::locked;
use sitemend_config::Config;
use sitemend_crawl::HostLimiters;
use sitemend_ledger::Ledger;
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use self::pending_sites::{PendingSites, SetupAttempt, is_transient};
use crate::DaemonSettings;
use crate::watched_site::{SiteSetup, WatchedSite, background_tasks};

pub struct SiteRegistry {
    settings: DaemonSettings,
    stop: CancellationToken,
    sites: Mutex<BTreeMap<String, Arc<WatchedSite>>>,
    /// The host limiters, which all sites share for as long as the daemon runs.
    limiters: Mutex<HostLimiters>,
}

impl SiteRegistry {
    pub fn new(settings: DaemonSettings, stop: CancellationToken) -> Self {
        Self { settings, stop, sites: Mutex::default(), limiters: Mutex::default() }
    }

    pub fn get(&self, name: &str) -> Option<Arc<WatchedSite>> {
        locked(&self.sites).get(name).cloned()
    }

    /// Lists the sites by name.
    pub fn all(&self) -> Vec<Arc<WatchedSite>> {
        locked(&self.sites).values().cloned().collect()
    }

    /// Opens the sites at the start, when any mistake is fatal, as someone is there to read it. A site whose secret
    /// manager is slow or fails is left in `pending`, as long as another can be watched.
    pub async fn open(&self, pending: &mut PendingSites) -> Result<Vec<Arc<WatchedSite>>> {
        let blame = |name: &str, error: Error| error.context(format!("cannot watch the site `{name}`"));
        if let Some((name, error)) = self.load(self.read_configs()?, pending).into_iter().next() {
            return Err(blame(&name, error));
        }
        let mut opened = pending.wait_briefly().await;
        while opened.iter().all(|(_, setup)| setup.as_ref().is_err_and(is_transient))
            && let Some(late) = pending.0.next().await
        {
            opened.push(late);
        }
        let (has_good, mut setups) = (opened.iter().any(|(_, setup)| setup.is_ok()), Vec::new());
        for (site, setup) in opened {
            match setup {
                Ok(setup) => setups.push((site.name, setup)),
                Err(error) if has_good && is_transient(&error) => pending.put_back((site, Err(error))),
                Err(error) => return Err(blame(&site.name, error)),
            }
        }
        setups.into_iter().map(|(name, setup)| self.register(self.open_site(&name, setup)?)).collect()
    }

    /// Puts a site's setup in force, and returns the site if it is new. A site that is left out because of its secret
    /// manager goes back to `pending`.
    pub(crate) async fn apply_setup(
        &self,
        (site, setup): SetupAttempt,
        pending: &PendingSites,
        event: &str,
    ) -> Option<Arc<WatchedSite>> {
        let error = match async { self.replace(&site.name, setup?).await }.await {
            Ok(new) => return new,
            Err(error) => error,
        };
        let is_worth_retrying = is_transient(&error) && self.get(&site.name).is_none();
        self.log_rejected_config(&site.name, error, event);
        if is_worth_retrying {
            pending.retry(site);
        }
        None
    }

    fn log_rejected_config(&self, name: &str, error: Error, event: &str) {
        let old = self.get(name);
        let error = error.context(if old.is_some() { "the old config stays" } else { "the site is left out" });
        error!(event, site = name, %error);
        if let Some(old) = old {
            old.state().config_error = Some(format!("{error:#}"));
        }
    }

    /// Reads the configs again, and returns the sites that are new. A site whose new config is bad keeps its old one.
    pub async fn reload(&self, pending: &mut PendingSites) -> Vec<Arc<WatchedSite>> {
        let configs = match self.read_configs() {
            Ok(configs) => configs,
            Err(error) => {
                error!(event = "reload failed", error = %error.context("every site keeps its old config"));
                return Vec::new();
            }
        };
        let gone: Vec<String> =
            locked(&self.sites).keys().filter(|name| !configs.contains_key(*name)).cloned().collect();
        for name in gone {
            self.remove(&name).await;
            info!(event = "removed", site = name);
        }
        for (name, error) in self.load(configs, pending) {
            self.log_rejected_config(&name, error, "reload failed");
        }
        let mut added = Vec::new();
        for opened in pending.wait_briefly().await {
            added.extend(self.apply_setup(opened, pending, "reload failed").await);
        }
        info!(event = "reloaded", sites = self.all().len());
        added
    }

    pub async fn close(&self) {
        let names: Vec<String> = locked(&self.sites).keys().cloned().collect();
        join_all(names.iter().map(|name| self.remove(name))).await;
    }

    /// Starts to open the sites whose configs are sound, in place of any that were opening. Returns the others.
    fn load(&self, configs: BTreeMap<String, Result<Config>>, pending: &mut PendingSites) -> Vec<(String, Error)> {
        let limiters = locked(&self.limiters).renewed();
        (*locked(&self.limiters), *pending) = (limiters.clone(), PendingSites::default());
        let (mut in_force, mut bad) = (Vec::new(), Vec::new());
        for (name, config) in configs {
            match config.and_then(|config| SiteSetup::check(&config).map(|()| config)) {
                Ok(config) => {
                    in_force.push(Arc::new(config.clone()));
                    pending.add(name, config, self.settings.services.clone(), limiters.clone());
                }
                Err(error) => {
                    in_force.extend(self.get(&name).map(|old| old.config()));
                    bad.push((name, error));
                }
            }
        }
        // Where two sites are on one host, the lower rate is first, and so counts.
        let rate = |config: &Config| config.crawl.rate.map_or(f64::MAX, |rate| rate.per_second());
        in_force.sort_by(|one, other| rate(one).total_cmp(&rate(other)));
        in_force.iter().for_each(|config| limiters.register_site(config));
        bad
    }

    async fn replace(&self, name: &str, setup: SiteSetup) -> Result<Option<Arc<WatchedSite>>> {
        let new = setup.site.config.clone();
        if let Some(old) = self.get(name).filter(|old| old.config().state_folder() == new.state_folder()) {
            if old.ledger.is_for(new.url()) {
                old.reconfigure(setup);
                return Ok(None);
            }
            if Ledger::belongs_to(&new)? == Some(false) {
                let cause = format!("its ledger belongs to {}", old.config().url());
                bail!(UserError::new(cause, "Give the new address a `state` folder of its own."));
            }
            drop(old);
            self.remove(name).await;
        }
        let watched = self.open_site(name, setup)?;
        self.remove(name).await;
        self.register(watched).map(Some)
    }

    fn open_site(&self, name: &str, setup: SiteSetup) -> Result<WatchedSite> {
        WatchedSite::open(name.into(), setup, self.stop.child_token())
            .with_context(|| format!("cannot watch the site `{name}`"))
    }

    fn register(&self, watched: WatchedSite) -> Result<Arc<WatchedSite>> {
        let watched = Arc::new(watched);
        // Some file systems hold no sockets. The site can be watched all the same.
        if let Err(error) = (self.settings.listen_for_commands)(watched.clone()) {
            error!(event = "commands cannot reach the daemon", site = watched.name, %error);
        }
        let config = watched.config();
        let mode = serde_json::json!(config.mode);
        info!(event = "watching", site = watched.name, url = config.url().as_str(), mode = mode.as_str(), schedule = %config.schedule);
        locked(&self.sites).insert(watched.name.clone(), watched.clone());
        Ok(watched)
    }

    /// Stops a site, and returns once all its work has ended and its ledger is free.
    async fn remove(&self, name: &str) {
        let Some(watched) = locked(&self.sites).remove(name) else { return };
        watched.stop.cancel();
        while Arc::strong_count(&watched) > 1 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        background_tasks::queue_notifications(&watched).await;
        watched.setup().notifier.flush().await;
    }
}
