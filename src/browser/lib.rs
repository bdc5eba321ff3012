//! Reads pages as a reader's browser shows them. This is the only crate that speaks to Chrome.
//!
//! Chrome has no network of its own: every request goes through a [`BrowserNetwork`], so a page's scripts keep to the
//! crawl's limits and cannot act on the site. Start at [`Browser::render`]. Journeys use [`Browser::drive`], and
//! [`RenderSampler`] decides which pages need a browser at all.

mod chrome;
mod driver;
mod fragments;
mod network;
mod render_effect;
mod render_sampler;
mod sampler_memory;
mod script_analysis;
mod script_files;
mod stock_scripts;
mod tab;

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::Viewport;
use futures::future::BoxFuture;
use serde_json::json;
use sitemend_config::render::RenderConfig;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use url::Url;

pub use self::chrome::quota::limit_chromes;
pub use self::driver::{DomSnapshot, NotActionable, PageDriver};
pub use self::fragments::TriedFragments;
use self::network::request_policy::PostPolicy;
pub use self::network::trackers::is_tracker;
pub use self::network::{BrowserNetwork, BrowserRequest, BrowserResponse, RequestFailure};
pub use self::render_sampler::{RenderDecision, RenderSampler, ScriptProfile};
pub use self::sampler_memory::SamplerMemory;
pub use self::script_analysis::{has_scripts, is_script_shell};
pub use self::script_files::{PageScripts, ScriptFiles};
pub use self::stock_scripts::{ScriptReach, menu_page_of};
use self::tab::Tab;
use self::tab::page_load::{PageLoad, SharedNetwork};
use self::tab::pool::TabPool;
use self::tab::settle::{self, RenderSnapshot, Settled};

/// This much of the time limit is kept for reading a page that never settles.
const READING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct RenderedPage {
    /// The document with its open shadow trees in place. A redirect by script appears as a meta refresh.
    pub html: String,
    /// The uncaught exceptions, in order.
    pub script_errors: Vec<String>,
    /// Scripts and data that a reader would have had and this page did not, each with the reason.
    /// If there are any, what is missing from the page is not the page's fault.
    pub withheld: Vec<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum RenderError {
    /// There is no Chrome, or it does not start. Every later page gets the same answer at once.
    #[error("{0}")]
    Unavailable(String),
    #[error("the page did not finish rendering in {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("the page crashed its browser tab")]
    Crashed,
    #[error("the page could not be rendered: {0}")]
    Failed(String),
}

impl RenderError {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// A headless Chrome. It starts on first use, and ends when this is dropped.
pub struct Browser {
    pool: TabPool,
    network: Arc<SharedNetwork>,
    tab_slots: Semaphore,
    timeout: Duration,
}

/// A load that failed.
struct LoadFailure {
    error: RenderError,
    /// Whether the cause may lie outside the page, so that a new tab could do better.
    worth_retrying: bool,
}

impl Browser {
    pub fn new(settings: &RenderConfig, network: Arc<dyn BrowserNetwork>) -> Self {
        Self {
            pool: TabPool::new(settings.clone()),
            network: Arc::new(SharedNetwork::new(network)),
            tab_slots: Semaphore::new(settings.tabs()),
            timeout: settings.timeout.0,
        }
    }

    /// Loads a page and reads it once it has settled. `served` is the server's response for `url`, if the caller has
    /// it; it is then not requested again.
    pub fn render<'a>(
        &'a self,
        url: &'a Url,
        served: Option<BrowserResponse>,
    ) -> BoxFuture<'a, Result<RenderedPage, RenderError>> {
        Box::pin(async move {
            let _slot = self.tab_slots.acquire().await;
            let mut posts = PostPolicy::Queries;
            let mut retried = false;
            loop {
                let page_load = Arc::new(PageLoad::new(self.network.clone(), url, served.clone(), posts));
                let used_tab = if retried { None } else { self.pool.used_tab() };
                match self.load(&page_load, used_tab).await {
                    Ok(snapshot) if snapshot.is_thin && page_load.log().wants_posts && posts == PostPolicy::Queries => {
                        posts = PostPolicy::Needed;
                    }
                    Ok(snapshot) => return Ok(rendered(&page_load, snapshot)),
                    Err(LoadFailure { worth_retrying: true, .. }) if !retried => retried = true,
                    Err(LoadFailure { error, .. }) => return Err(error),
                }
            }
        })
    }

    /// Takes a PNG of the part of the page that has the first of `faults`, which are addresses that it links to, or
    /// texts.
    pub async fn screenshot(&self, url: &Url, faults: &[&str]) -> Result<Vec<u8>, RenderError> {
        let page_load = Arc::new(PageLoad::new(self.network.clone(), url, None, PostPolicy::Queries));
        let tab = self.pool.new_tab().await?;
        let now = Instant::now();
        let taking = async {
            tab.begin(&page_load).await?;
            settle::settle(&tab, &page_load, now + self.timeout / 2).await?;
            let mark = include_str!("mark.js").trim_end().trim_end_matches(';');
            let y = tab.evaluate(format!("{mark}({})", json!(faults))).await?;
            tab.screenshot(Some(Viewport { x: 0.0, y, width: 1280.0, height: 720.0, scale: 1.0 })).await
        };
        within(self.timeout, taking).await
    }

    async fn load(&self, page_load: &Arc<PageLoad>, used_tab: Option<Tab>) -> Result<RenderSnapshot, LoadFailure> {
        let is_used = used_tab.is_some();
        let tab = match used_tab {
            Some(tab) => tab,
            None => self.pool.new_tab().await.map_err(|error| LoadFailure { error, worth_retrying: true })?,
        };
        let deadline = Instant::now() + self.timeout;
        let mut has_begun = false;
        let reading = async {
            tab.begin(page_load).await?;
            has_begun = true;
            let settled = settle::settle(&tab, page_load, deadline - READING_TIME.min(self.timeout / 4)).await?;
            Ok((settled, settle::snapshot(&tab, page_load).await?))
        };
        match within(self.timeout, reading).await {
            Ok((settled, snapshot)) => {
                // A restless page would go on using the processor.
                if settled == Settled::Quiet {
                    self.pool.give_back(tab);
                }
                Ok(snapshot)
            }
            Err(error) => {
                let is_refusal = matches!(error, RenderError::Failed(_));
                // The page before may have hung the tab; the first pages of a run wait for all the site's scripts.
                let inherited = is_used && !has_begun && !is_refusal;
                let lacks_assets = page_load.log().awaits_assets();
                let crashed = matches!(error, RenderError::Crashed);
                let chrome = tab.chrome.clone();
                page_load.give_up_waiting();
                drop(tab);
                let was_lost = self.pool.replace_if_lost(&chrome).await;
                Err(LoadFailure { error, worth_retrying: was_lost || crashed || inherited || lacks_assets })
            }
        }
    }
}

fn rendered(page_load: &PageLoad, snapshot: RenderSnapshot) -> RenderedPage {
    let mut log = page_load.log();
    for socket in snapshot.sockets {
        log.withhold(format!("{socket}: WebSockets are not opened"));
    }
    let withheld = log.withheld.iter().cloned().collect();
    RenderedPage { html: snapshot.html, script_errors: snapshot.errors, withheld }
}

/// Fails with [`RenderError::TimedOut`] if `work` takes longer than `limit`.
async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, RenderError>>) -> Result<T, RenderError> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(RenderError::TimedOut(limit)))
}
