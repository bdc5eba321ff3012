//! [`Site`], the handle by which other crates audit a site or ask it single questions.

mod audit;
pub(crate) mod guess_check;
mod health_commands;
mod journey_results;
mod other_hosts;
mod redirect_check;
mod run_journeys;
pub(crate) mod spot_checks;
mod start;
mod template_memory;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rustc_hash::FxHashMap;
use sitemend_base::site::SiteScope;
use sitemend_browser::Browser;
use sitemend_config::{Config, rule_files};
use sitemend_crawl::{Crawler, HostLimiters};
use sitemend_page::name_of;
use sitemend_rules::RuleSet;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use crate::clock::{Clock, SystemClock};
use crate::crawl_loop::progress;
use crate::gone_pages::GonePageDetector;
use crate::journey::JourneySecrets;
use crate::services::Services;

/// So many of a sitemap's pages are watched. It is far above the page budget of a site that is crawled continuously.
const MAX_WATCHED_LISTED: usize = 1_000_000;

/// A site with its rules loaded and its secrets read. Opening one sends no request.
pub struct Site {
    pub config: Arc<Config>,
    pub rules: Arc<RuleSet>,
    /// The clock that sweeps and the healer take the time from.
    pub clock: Arc<dyn Clock>,
    pub services: Services,
    /// This crawler has not read robots.txt: each audit reads it anew.
    crawler: Crawler,
    /// The crawler for single requests between audits.
    crawler_with_robots: OnceCell<Crawler>,
    /// Whether the login succeeded, or `None` until the login journeys have been tried.
    is_logged_in: Mutex<Option<bool>>,
    journey_secrets: OnceLock<JourneySecrets>,
    gone_pages: GonePageDetector,
}

impl Site {
    pub async fn open(config: Config, services: Services) -> Result<Self> {
        Self::open_with_limiters(config, services, &HostLimiters::default()).await
    }

    /// Opens a built site, which is answered from its files as if it were published at the config's `url`.
    pub async fn open_folder(config: Config, services: Services, folder: &Path) -> Result<Self> {
        Self::new(rule_files::load(&config)?.into(), config, services, Some(folder), &HostLimiters::default()).await
    }

    /// Opens a site behind limiters that other sites in this process share.
    pub async fn open_with_limiters(config: Config, services: Services, limiters: &HostLimiters) -> Result<Self> {
        let folder = config.served_folder();
        Self::new(rule_files::load(&config)?.into(), config, services, folder.as_deref(), limiters).await
    }

    /// Opens the site again with the same rules. The secrets, and later robots.txt, are read anew.
    pub async fn reopen(&self, config: Config, limiters: &HostLimiters) -> Result<Self> {
        Self::new(self.rules.clone(), config, self.services.clone(), None, limiters).await
    }

    /// Opens the site again behind the same limiters, so that nothing is sent to another host, not even by a redirect.
    pub async fn without_other_hosts(&self) -> Result<Self> {
        let mut config = (*self.config).clone();
        config.crawl.external = false;
        let folder = config.served_folder();
        Self::new(self.rules.clone(), config, self.services.clone(), folder.as_deref(), self.crawler.limiters()).await
    }

    async fn new(
        rules: Arc<RuleSet>,
        config: Config,
        services: Services,
        folder: Option<&Path>,
        limiters: &HostLimiters,
    ) -> Result<Self> {
        let config = Arc::new(config);
        Ok(Self {
            crawler: Crawler::open(config.clone(), folder, limiters.clone()).await?,
            config,
            rules,
            clock: Arc::new(SystemClock),
            services,
            crawler_with_robots: OnceCell::new(),
            is_logged_in: Mutex::default(),
            journey_secrets: OnceLock::new(),
            gone_pages: GonePageDetector::for_spot_checks(),
        })
    }

    /// Turns the progress bar off, for a process whose stderr is a log.
    pub fn hide_progress() {
        progress::IS_HIDDEN.store(true, Ordering::Relaxed);
    }

    pub fn scope(&self) -> &SiteScope {
        &self.crawler.scope
    }

    /// Returns the file of the page with this name, if the site is a folder.
    pub fn folder_file(&self, page: &str) -> Option<PathBuf> {
        self.crawler.folder_file(&Url::parse(&format!("{}{page}", self.scope().origin())).ok()?)
    }

    /// Returns the name of each page that the sitemaps list, with a hash of its `lastmod`.
    pub async fn sitemap_stamps(&self) -> Result<FxHashMap<String, u64>> {
        let listing = self.crawler.with_robots().await?.read_sitemaps(MAX_WATCHED_LISTED).await;
        let (crawl, mut stamps) = (&self.config.crawl, FxHashMap::default());
        for (address, stamp) in listing.pages.iter().zip(listing.lastmod_hashes) {
            let Ok(url) = Url::parse(address) else { continue };
            if crawl.include.is_empty_or_matches(&url) && !crawl.exclude.matches(&url) {
                stamps.insert(name_of(&url).into(), stamp);
            }
        }
        Ok(stamps)
    }

    /// Returns a browser whose requests keep to the site's limits.
    pub async fn browser(&self) -> Result<Browser> {
        Ok(Browser::new(&self.config.render, Arc::new(self.crawler.with_robots().await?)))
    }
}
