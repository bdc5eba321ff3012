//! The traits by which a crawl has its pages read on other machines. The `workers` crate implements them over NATS.

pub(crate) mod worker_side;

use std::collections::BTreeSet;

use anyhow::Error;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_crawl::Crawler;
use sitemend_evidence::PageSketch;
use sitemend_page::element_fingerprint::ElementMemory;
use sitemend_rules::RuleSet;
use url::Url;

/// A way to reach the workers that a config names.
#[async_trait]
pub trait WorkerConnector: Send + Sync {
    /// Returns once a worker has answered. Workers ask `crawler` for a turn before each request.
    async fn connect(
        &self,
        config: &Config,
        rules: &RuleSet,
        crawler: &Crawler,
        context: CrawlContext,
    ) -> Result<Box<dyn WorkerQueue>, ConnectError>;
}

pub enum ConnectError {
    /// Workers cannot read this site, for this reason. The crawl goes on alone.
    Unsuitable(String),
    Failed(Error),
}

/// The queue of one crawl's pages.
#[async_trait]
pub trait WorkerQueue: Send + Sync {
    /// Serves the workers for as long as they are of use, and then says why they are not.
    async fn serve(&self) -> Error;

    /// Returns a page's result, in JSON, or `None` if the sweep has to read the page itself.
    async fn submit(&self, url: &Url) -> Option<Vec<u8>>;

    /// Ends [`Self::serve`], and waits for the sweep to decide what follows.
    async fn refused(&self, reason: &str);

    /// Gives every page that is out, and every later one, back to the sweep.
    fn recall(&self);

    /// Withdraws the jobs that are still queued.
    async fn close(&self);
}

/// What a crawl has learnt of the site, and a worker needs in order to read pages as the crawl would.
#[derive(Deserialize, Serialize)]
pub struct CrawlContext {
    /// Where the config's address led.
    pub site: Url,
    pub now: Option<Timestamp>,
    /// The start page, and what the sweep saw there.
    pub start: Option<(Url, PageSketch)>,
    /// The fingerprints by which selectors are healed.
    pub elements: Option<ElementMemory>,
    /// Whether the site answers with a page for an address that does not exist.
    pub has_catch_all: bool,
    /// The names of pages that must be rendered, besides those that the settings name.
    pub to_render: BTreeSet<String>,
}

/// What came of a job.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobResult<Page> {
    Read(Page),
    /// The address gave no plain page. The sweep asks for itself, so that no link is called dead on a worker's word.
    NoPage,
    /// The worker could not read this page, for this reason.
    Unable(String),
    /// The worker will read no page of this sweep, for this reason.
    Refused(String),
}
