//! Reads pages as a reader's browser shows them. Chrome has no network: every request goes through [`Network`].

mod assets;
mod chrome;
pub mod crawler_network;
mod driver;
mod intercept;
mod network;
mod policy;
mod pool;
mod protocol;
mod quota;
mod sampler;
mod screenshot;
mod settle;
mod tab;
mod template;
#[cfg(test)]
mod tests;
mod trackers;
mod visit;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use sitemend_config::render::Render;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use url::Url;

pub use self::driver::{Driver, Survey, Unready};
pub use self::network::{Network, Refusal, Request, Response};
use self::policy::Posts;
use self::pool::Pool;
pub use self::quota::limit_chromes;
pub use self::sampler::{Decision, Likeness, Sampler};
use self::settle::{Settled, Snapshot};
use self::tab::Tab;
pub use self::template::{has_scripts, is_script_shell};
pub use self::trackers::is_tracker;
use self::visit::{Traffic, Visit};

/// The part of the time limit that is kept for reading a page which never settles.
const READING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Rendered {
    /// The document with its open shadow trees in place. A redirect by script appears as a meta refresh.
    pub html: String,
    /// Uncaught exceptions, in order.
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

/// Starts Chrome on first use, and ends it when dropped.
pub struct Browser {
    pool: Pool,
    traffic: Arc<Traffic>,
    turns: Semaphore,
    timeout: Duration,
}

/// A load that failed.
struct Setback {
    error: RenderError,
    /// Whether the cause may lie outside the page, so that a new tab could do better.
    worth_retrying: bool,
}

impl Browser {
    pub fn new(settings: &Render, network: Arc<dyn Network>) -> Self {
        Self {
            pool: Pool::new(settings.clone()),
            traffic: Arc::new(Traffic::new(network)),
            turns: Semaphore::new(settings.tabs()),
            timeout: settings.timeout.0,
        }
    }

    /// `served` is the server's answer for `url`, if the caller has it; it is then not asked for again.
    pub fn render<'a>(
        &'a self,
        url: &'a Url,
        served: Option<Response>,
    ) -> BoxFuture<'a, Result<Rendered, RenderError>> {
        Box::pin(async move {
            let _turn = self.turns.acquire().await;
            let mut posts = Posts::Queries;
            let mut retried = false;
            loop {
                let visit = Arc::new(Visit::new(self.traffic.clone(), url, served.clone(), posts));
                let used_tab = if retried { None } else { self.pool.used_tab() };
                match self.load(&visit, used_tab).await {
                    Ok(snapshot) if snapshot.is_thin && visit.log().wants_posts && posts == Posts::Queries => {
                        posts = Posts::Needed;
                    }
                    Ok(snapshot) => return Ok(rendered(&visit, snapshot)),
                    Err(Setback { worth_retrying: true, .. }) if !retried => retried = true,
                    Err(Setback { error, .. }) => return Err(error),
                }
            }
        })
    }

    async fn load(&self, visit: &Arc<Visit>, used_tab: Option<Tab>) -> Result<Snapshot, Setback> {
        let is_used = used_tab.is_some();
        let tab = match used_tab {
            Some(tab) => tab,
            None => self.pool.new_tab().await.map_err(|error| Setback { error, worth_retrying: true })?,
        };
        let deadline = Instant::now() + self.timeout;
        let mut has_begun = false;
        let reading = async {
            tab.begin(visit).await?;
            has_begun = true;
            let settled = settle::settle(&tab, visit, deadline - READING_TIME.min(self.timeout / 4)).await?;
            Ok((settled, settle::snapshot(&tab, visit).await?))
        };
        match timeout_at(deadline, reading).await.unwrap_or(Err(RenderError::TimedOut(self.timeout))) {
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
                let lacks_assets = visit.log().awaits_assets();
                let crashed = matches!(error, RenderError::Crashed);
                let chrome = tab.chrome.clone();
                visit.give_up_waiting();
                drop(tab);
                let was_lost = self.pool.replace_if_lost(&chrome).await;
                Err(Setback { error, worth_retrying: was_lost || crashed || inherited || lacks_assets })
            }
        }
    }
}

fn rendered(visit: &Visit, snapshot: Snapshot) -> Rendered {
    let mut log = visit.log();
    for socket in snapshot.sockets {
        log.withhold(format!("{socket}: WebSockets are not opened"));
    }
    let withheld = log.withheld.iter().cloned().collect();
    Rendered { html: snapshot.html, script_errors: snapshot.errors, withheld }
}

/// No state in this module is left half-changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
