//! Waits until a loaded page is what a reader would see, then reads it.
//!
//! A page has settled when its requests are done and its text has held for 300 ms.
//!
//! - If it watches for scrolling, it is scrolled first, so that lazy content loads and numbers count up. An endless
//!   list is extended four times at most.
//! - A page that ticks, polls, is blank or says only that it is loading is read 4 seconds after its last new request
//!   ended.
//! - A request that never ends is awaited until just before the time limit, on the first page that makes it.
//! - A page whose script never yields is unverified. Its tab is closed, and the crawl goes on.
//! - After a crash, or when Chrome itself hangs, the page gets one more try in a new tab or a new browser.
//!
//! Open shadow trees are read as they are shown. A redirect by script is not followed in the tab: it appears as a meta
//! refresh, and its target is crawled like any link. Dialogs are dismissed and downloads denied.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::RenderError;
use crate::tab::Tab;
use crate::tab::page_load::PageLoad;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long the text must stay the same, with no request pending.
const QUIET_TIME: Duration = Duration::from_millis(300);
/// How long a page may go on ticking, polling or showing nothing once it has all that it asked for.
const MAX_RESTLESS_TIME: Duration = Duration::from_secs(4);
const MAX_HTML_CHARS: usize = 32 << 20;
/// The object that `probe.js` sets up in each page.
pub(crate) const PROBE: &str = "globalThis[Symbol.for('sitemend')]";

#[derive(Deserialize)]
struct LoadProgress {
    parsed: bool,
    loaded: bool,
    /// A hash of the text and the links.
    mark: f64,
    scrolled: bool,
    /// Whether the page shows nothing yet, or only that it is loading.
    waiting: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RenderSnapshot {
    pub html: String,
    pub errors: Vec<String>,
    /// Connections that the page tried to open.
    pub sockets: Vec<String>,
    /// Whether the main content is no more than a line.
    pub is_thin: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Settled {
    Quiet,
    /// The page is still changing or still waiting, but can be read.
    Restless,
}

/// Waits until the page is quiet, or until `deadline`. Only a page that is not even parsed by then is waited for
/// longer.
pub(crate) async fn settle(tab: &Tab, page_load: &PageLoad, deadline: Instant) -> Result<Settled, RenderError> {
    let mut mark = None;
    let mut changed = Instant::now();
    let mut parsed = None;
    // A page that is opened at a fragment is watched for where it scrolls by itself.
    let may_scroll = page_load.url.fragment().is_none();
    loop {
        let asked = Instant::now();
        match tab.evaluate::<LoadProgress>(format!("{PROBE}.look({may_scroll})")).await {
            Ok(progress) => {
                let now = Instant::now();
                if mark.replace(progress.mark) != Some(progress.mark) || progress.scrolled || !progress.loaded {
                    changed = now;
                }
                let log = page_load.log();
                let has_held =
                    log.pending.is_empty() && asked >= changed.max(log.last_response.unwrap_or(changed)) + QUIET_TIME;
                if has_held && (!progress.waiting || log.moves_to.is_some()) {
                    return Ok(Settled::Quiet);
                }
                if progress.parsed {
                    let parsed = *parsed.get_or_insert(now);
                    let since = parsed.max(log.last_new_endpoint.unwrap_or(parsed));
                    let is_capped =
                        now >= since + MAX_RESTLESS_TIME && !log.pending.values().any(|request| request.is_essential);
                    if is_capped || now >= deadline {
                        drop(log);
                        page_load.give_up_waiting();
                        return Ok(Settled::Restless);
                    }
                }
            }
            // A reload takes the document away in mid-look.
            Err(RenderError::Failed(_)) if asked < deadline => changed = Instant::now(),
            Err(error) => return Err(error),
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub(crate) async fn snapshot(tab: &Tab, page_load: &PageLoad) -> Result<RenderSnapshot, RenderError> {
    let options = {
        let log = page_load.log();
        let address = log.document.as_ref().map_or(&page_load.url, |(url, _)| url);
        json!({ "address": address, "movesTo": log.moves_to, "limit": MAX_HTML_CHARS })
    };
    tab.evaluate(format!("{PROBE}.snapshot({options})")).await
}
