//! Which sites are watched: finding their configs, loading them, and loading them again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use futures::future::join_all;
use sitemend_base::locked;
use sitemend_config::Config;
use sitemend_crawl::HostLimiters;
use sitemend_ledger::Ledger;
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use crate::pending_sites::{PendingSites, SetupAttempt, is_transient};
use crate::watched_site::{SiteSetup, WatchedSite};
use crate::{DaemonSettings, background_tasks};

/// Each keeps a few files and threads open.
const MAX_SITES: usize = 200;

pub struct SiteRegistry {
    settings: DaemonSettings,
    stop: CancellationToken,
    sites: Mutex<BTreeMap<String, Arc<WatchedSite>>>,
    /// One set for all sites, and for as long as the daemon runs.
    limiters: Mutex<HostLimiters>,
}

impl SiteRegistry {
    pub fn new(settings: DaemonSettings, stop: CancellationToken) -> Self {
        Self { settings, stop, sites: Mutex::default(), limiters: Mutex::default() }
    }

    pub fn get(&self, name: &str) -> Option<Arc<WatchedSite>> {
        locked(&self.sites).get(name).cloned()
    }

    /// By name.
    pub fn all(&self) -> Vec<Arc<WatchedSite>> {
        locked(&self.sites).values().cloned().collect()
    }

    /// At the start, any mistake is fatal: someone is there to read it. A site whose secret manager is slow or fails is
    /// left in `opening`, as long as another can be watched.
    pub async fn open(&self, opening: &mut PendingSites) -> Result<Vec<Arc<WatchedSite>>> {
        let blame = |name: &str, error: anyhow::Error| error.context(format!("cannot watch the site `{name}`"));
        if let Some((name, error)) = self.load(self.read_configs()?, opening).into_iter().next() {
            return Err(blame(&name, error));
        }
        let mut opened = opening.wait_briefly().await;
        while opened.iter().all(|(_, setup)| setup.as_ref().is_err_and(is_transient))
            && let Some(late) = opening.0.next().await
        {
            opened.push(late);
        }
        let (has_good, mut setups) = (opened.iter().any(|(_, setup)| setup.is_ok()), Vec::new());
        for (site, setup) in opened {
            match setup {
                Ok(setup) => setups.push((site.name, setup)),
                Err(error) if has_good && is_transient(&error) => opening.put_back((site, Err(error))),
                Err(error) => return Err(blame(&site.name, error)),
            }
        }
        setups.into_iter().map(|(name, setup)| self.register(self.open_site(&name, setup)?)).collect()
    }

    /// Returns the watch, if it is new. A site that is left out for its secret manager goes back to `opening`.
    pub async fn apply_setup(
        &self,
        (site, setup): SetupAttempt,
        opening: &PendingSites,
        event: &str,
    ) -> Option<Arc<WatchedSite>> {
        let error = match async { self.replace(&site.name, setup?).await }.await {
            Ok(new) => return new,
            Err(error) => error,
        };
        let is_worth_retrying = is_transient(&error) && self.get(&site.name).is_none();
        self.log_rejected_config(&site.name, error, event);
        if is_worth_retrying {
            opening.retry(site);
        }
        None
    }

    fn log_rejected_config(&self, name: &str, error: anyhow::Error, event: &str) {
        let old = self.get(name);
        let error = error.context(if old.is_some() { "the old config stays" } else { "the site is left out" });
        error!(event, site = name, %error);
        old.inspect(|old| old.state().config_error = Some(format!("{error:#}")));
    }

    /// A site whose new config is bad keeps its old one. Returns the watches that are new.
    pub async fn reload(&self, opening: &mut PendingSites) -> Vec<Arc<WatchedSite>> {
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
        for (name, error) in self.load(configs, opening) {
            self.log_rejected_config(&name, error, "reload failed");
        }
        let mut added = Vec::new();
        for opened in opening.wait_briefly().await {
            added.extend(self.apply_setup(opened, opening, "reload failed").await);
        }
        info!(event = "reloaded", sites = self.all().len());
        added
    }

    pub async fn close(&self) {
        let names: Vec<String> = locked(&self.sites).keys().cloned().collect();
        join_all(names.iter().map(|name| self.remove(name))).await;
    }

    /// Starts to open the sites whose configs are sound, in place of any that were opening. Returns the others.
    fn load(
        &self,
        configs: BTreeMap<String, Result<Config>>,
        opening: &mut PendingSites,
    ) -> Vec<(String, anyhow::Error)> {
        let gates = locked(&self.limiters).renewed();
        (*locked(&self.limiters), *opening) = (gates.clone(), PendingSites::default());
        let (mut in_force, mut bad) = (Vec::new(), Vec::new());
        for (name, config) in configs {
            match config.and_then(|config| SiteSetup::check(&config).map(|()| config)) {
                Ok(config) => {
                    in_force.push(Arc::new(config.clone()));
                    opening.add(name, config, self.settings.services.clone(), gates.clone());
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
        in_force.iter().for_each(|config| gates.register_site(config));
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
                bail!(
                    "its ledger belongs to {}\nGive the new address a `state` folder of its own.",
                    old.config().url()
                );
            }
            drop(old);
            self.remove(name).await;
        }
        let watch = self.open_site(name, setup)?;
        self.remove(name).await;
        self.register(watch).map(Some)
    }

    fn open_site(&self, name: &str, setup: SiteSetup) -> Result<WatchedSite> {
        WatchedSite::open(name.into(), setup, self.stop.child_token())
            .with_context(|| format!("cannot watch the site `{name}`"))
    }

    fn register(&self, watch: WatchedSite) -> Result<Arc<WatchedSite>> {
        let watch = Arc::new(watch);
        // Some file systems hold no sockets. The site can be watched all the same.
        if let Err(error) = (self.settings.listen_for_commands)(watch.clone()) {
            error!(event = "commands cannot reach the daemon", site = watch.name, %error);
        }
        let config = watch.config();
        let mode = serde_json::json!(config.mode);
        info!(event = "watching", site = watch.name, url = config.url().as_str(), mode = mode.as_str(), schedule = %config.schedule);
        locked(&self.sites).insert(watch.name.clone(), watch.clone());
        Ok(watch)
    }

    /// Returns once all its work has ended and its ledger is free.
    async fn remove(&self, name: &str) {
        let Some(watch) = locked(&self.sites).remove(name) else { return };
        watch.stop.cancel();
        while Arc::strong_count(&watch) > 1 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        background_tasks::queue_notifications(&watch).await;
        watch.setup().notifier.flush().await;
    }

    /// By site name.
    fn read_configs(&self) -> Result<BTreeMap<String, Result<Config>>> {
        let path = &self.settings.path;
        let files = if path.is_dir() { config_files_in(path)? } else { vec![path.clone()] };
        let load = |file: &PathBuf| {
            let mut config = Config::load(file, None)?;
            config.rules.dir = self.settings.rules.clone().or(config.rules.dir);
            Ok(config)
        };
        let mut configs = BTreeMap::new();
        for file in files.iter().filter(|file| !path.is_dir() || !is_shared_settings(file, &files)) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if configs.insert(name.clone(), load(file)).is_some() {
                bail!("two configs in {} are named `{name}`\nRename one of them.", path.display());
            }
        }
        match configs.len() {
            0 => bail!("there is no site's config in {}\nPut a NAME.toml there for each site.", path.display()),
            1..=MAX_SITES => {}
            _ => bail!("{} has more than {MAX_SITES} configs\nShare them out among several daemons.", path.display()),
        }
        if path.is_dir() {
            self.separate_state_folders(&mut configs)?;
        }
        Ok(configs)
    }

    /// Configs in one folder name the same `state` unless told otherwise. Those that do not own it get a folder in it.
    fn separate_state_folders(&self, configs: &mut BTreeMap<String, Result<Config>>) -> Result<()> {
        let mut by_state = BTreeMap::<PathBuf, Vec<(&String, &mut Config)>>::new();
        for (name, config) in configs.iter_mut().filter_map(|(name, config)| Some((name, config.as_mut().ok()?))) {
            by_state.entry(config.state_folder()).or_default().push((name, config));
        }
        for (state, sharing) in by_state {
            let holder = self.all().into_iter().find(|watch| watch.config().state_folder() == state);
            let is_alone = sharing.len() == 1;
            let mut is_taken = false;
            for (name, config) in sharing {
                let owns = match (&holder, Ledger::belongs_to(config)) {
                    (Some(holder), _) => holder.name == *name,
                    (None, Ok(owns)) => owns.unwrap_or(is_alone) && !is_taken,
                    // Opening it says what is wrong.
                    (None, Err(_)) => true,
                };
                is_taken |= owns;
                if !owns && !config.has_own_state_subfolder() {
                    config
                        .create_own_state_subfolder()
                        .with_context(|| format!("cannot write to {}", state.display()))?;
                }
            }
        }
        Ok(())
    }
}

fn config_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let paths = entries.with_context(|| format!("cannot read {}", folder.display()))?.into_iter().map(|one| one.path());
    let is_config = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
            && !path.is_dir()
    };
    Ok(paths.filter(is_config).collect())
}

/// Whether the file names no site, and another extends it. One that cannot be read may, and gets the blame itself.
fn is_shared_settings(file: &Path, all: &[PathBuf]) -> bool {
    let is_this = |other: &PathBuf| other.canonicalize().ok() == file.canonicalize().ok();
    let may_extend_it =
        |other: &PathBuf| Config::load_settings(other).map_or(true, |other| other.files[1..].iter().any(is_this));
    Config::load(file, None).is_err() && Config::load_settings(file).is_ok() && all.iter().any(may_extend_it)
}
