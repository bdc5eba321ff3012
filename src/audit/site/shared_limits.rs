//! A site that is one of several in a long-running process.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use sitemend_browser::Browser;
use sitemend_config::{Config, rule_files};
use sitemend_crawl::HostLimiters;
use sitemend_page::name_of;
use url::Url;

use crate::{Services, Site};

/// Far above the page budget of a site that is crawled continuously.
const MAX_LISTED: usize = 1_000_000;

impl Site {
    /// As [`Site::open`], behind gates that other sites share.
    pub async fn open_with_limiters(config: Config, services: Services, gates: &HostLimiters) -> Result<Self> {
        Self::with_rules(Arc::new(rule_files::load(&config)?), config, services, None, gates.clone()).await
    }

    /// With the same rules. The secrets, and later robots.txt, are read anew.
    pub async fn reopen(&self, config: Config, gates: &HostLimiters) -> Result<Self> {
        Self::with_rules(self.rules.clone(), config, self.services.clone(), None, gates.clone()).await
    }

    /// The name of each page that the sitemaps list, with a hash of its `lastmod`.
    pub async fn sitemap_stamps(&self) -> Result<FxHashMap<String, u64>> {
        let listing = self.crawler.with_robots().await?.read_sitemaps(MAX_LISTED).await;
        let pages = listing
            .pages
            .iter()
            .zip(listing.lastmod_hashes)
            .filter_map(|(page, stamp)| Some((Url::parse(page).ok()?, stamp)));
        let pages = pages.filter(|(url, _)| {
            self.config.crawl.include.is_empty_or_matches(url) && !self.config.crawl.exclude.matches(url)
        });
        Ok(pages.map(|(url, stamp)| (name_of(&url).into(), stamp)).collect())
    }

    /// A browser whose requests pass the site's gates.
    pub async fn browser(&self) -> Result<Browser> {
        Ok(Browser::new(&self.config.render, Arc::new(self.crawler.with_robots().await?)))
    }
}
