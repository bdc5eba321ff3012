//! One load of a page in a tab. It answers the page's requests, and keeps count of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use sitemend_base::address::without_fragment;
use sitemend_base::locked;
use sitemend_base::wording::shorten;
use tokio::time::Instant;
use url::Url;

use crate::network::asset_cache::AssetCache;
use crate::network::request_policy::PostPolicy;
use crate::network::trackers::is_tracker;
use crate::network::{BrowserNetwork, BrowserRequest, BrowserResponse, RequestFailure, ResourceKind, request_policy};

const MAX_REQUESTS: usize = 1000;
const MAX_WITHHELD: usize = 20;
const MAX_STALLED: usize = 1000;

/// What all page loads of a run share.
pub(crate) struct SharedNetwork {
    network: Arc<dyn BrowserNetwork>,
    assets: AssetCache,
    /// Endpoints that once kept a page waiting to the end, as a long poll does.
    stalled: Mutex<HashSet<String>>,
}

impl SharedNetwork {
    pub(crate) fn new(network: Arc<dyn BrowserNetwork>) -> Self {
        Self { network, assets: AssetCache::default(), stalled: Mutex::default() }
    }
}

pub(crate) struct PageLoad {
    pub url: Url,
    network: Arc<SharedNetwork>,
    posts: PostPolicy,
    log: Mutex<PageLoadLog>,
}

/// What has happened so far in one page load.
#[derive(Default)]
pub(crate) struct PageLoadLog {
    /// The document that the tab is yet to ask for.
    awaited: Option<Url>,
    served: Option<BrowserResponse>,
    reloaded: bool,
    requests: usize,
    endpoints: HashSet<String>,
    pub pending: HashMap<usize, PendingRequest>,
    /// When a request last ended.
    pub last_response: Option<Instant>,
    /// When the first request to some endpoint last ended.
    pub last_new_endpoint: Option<Instant>,
    /// The document's address and status, after redirects.
    pub document: Option<(Url, StatusCode)>,
    pub document_failure: Option<RequestFailure>,
    /// Where the page tried to send the reader.
    pub moves_to: Option<Url>,
    pub withheld: BTreeSet<String>,
    /// Whether [`PostPolicy::Needed`] would have let more through.
    pub wants_posts: bool,
}

pub(crate) struct PendingRequest {
    url: Url,
    kind: ResourceKind,
    /// This is false for a request that looks like polling.
    pub is_essential: bool,
}

impl PageLoadLog {
    pub(crate) fn awaits_assets(&self) -> bool {
        let is_asset = |kind| matches!(kind, ResourceKind::Script | ResourceKind::Style);
        self.pending.values().any(|request| request.is_essential && is_asset(request.kind))
    }

    pub(crate) fn withhold(&mut self, what: String) {
        if self.withheld.len() < MAX_WITHHELD {
            self.withheld.insert(shorten(&what, 300).into_owned());
        }
    }
}

impl PageLoad {
    /// Prepares a load. `served` answers the request for the page itself, if the crawler has it already.
    pub(crate) fn new(
        network: Arc<SharedNetwork>,
        url: &Url,
        served: Option<BrowserResponse>,
        posts: PostPolicy,
    ) -> Self {
        let url = without_fragment(url);
        let log = PageLoadLog { awaited: Some(url.clone()), served, ..PageLoadLog::default() };
        Self { url, network, posts, log: Mutex::new(log) }
    }

    pub(crate) fn log(&self) -> std::sync::MutexGuard<'_, PageLoadLog> {
        locked(&self.log)
    }

    /// Stops waiting for what is still out, and spares later pages the same wait.
    pub(crate) fn give_up_waiting(&self) {
        let mut log = self.log();
        let mut stalled = locked(&self.network.stalled);
        for request in std::mem::take(&mut log.pending).into_values() {
            if request.is_essential && stalled.len() < MAX_STALLED {
                stalled.insert(endpoint(&request.url));
            }
            log.withhold(format!("{}: no answer in time", request.url));
        }
    }

    /// Answers one of the page's requests. `None` fails it, as a content blocker would.
    pub(crate) async fn respond(&self, request: BrowserRequest) -> Option<BrowserResponse> {
        if request.kind == ResourceKind::Document {
            return self.navigate(request).await;
        }
        if is_tracker(&request.url, &self.url) {
            // A script that fails to load makes some sites show an ad-block notice in place of the page.
            return (request.kind == ResourceKind::Script)
                .then(|| stub_response(StatusCode::OK, "text/javascript", b""));
        }
        let (url, kind) = (request.url.clone(), request.kind);
        let answer = if request_policy::allows(&request, self.posts) {
            self.send(request).await
        } else {
            self.log().wants_posts |= request_policy::allows(&request, PostPolicy::Needed);
            Err(RequestFailure(format!("a {} request could act on the site", request.method)))
        };
        match answer {
            Err(_) if kind == ResourceKind::Style => Some(stub_response(StatusCode::OK, "text/css", b"")),
            Err(failure) => {
                self.log().withhold(format!("{url}: {failure}"));
                None
            }
            Ok(response) => {
                // The server turned the crawler away; a reader may well get an answer.
                if kind != ResourceKind::Style && matches!(response.status.as_u16(), 403 | 429) {
                    self.log().withhold(format!("{url}: {}", response.status));
                }
                Some(response)
            }
        }
    }

    /// Loads the page, through its redirects and one reload. Any other navigation gets a 204, which leaves it in place.
    async fn navigate(&self, request: BrowserRequest) -> Option<BrowserResponse> {
        let url = request.url.clone();
        let served = {
            let mut log = self.log();
            let is_get = request.method == Method::GET;
            let is_awaited = is_get && log.awaited.take_if(|awaited| is_same_url(awaited, &url)).is_some();
            let is_reload = is_get && log.document.as_ref().is_some_and(|(document, _)| is_same_url(document, &url));
            if self.posts == PostPolicy::All {
                // A journey goes from page to page, and each starts afresh.
                (log.requests, log.withheld) = Default::default();
            } else if !is_awaited && (!is_reload || std::mem::replace(&mut log.reloaded, true)) {
                if !is_get {
                    log.withhold(format!("{url}: a form that sends itself could act on the site"));
                } else if log.document.is_some() && !is_reload {
                    log.moves_to.get_or_insert(url);
                }
                return Some(stub_response(StatusCode::NO_CONTENT, "text/html", b""));
            }
            log.served.take()
        };
        let answer = match served {
            Some(response) => Ok(response),
            None => self.send(request).await,
        };
        let mut log = self.log();
        let response = answer.map_err(|failure| log.document_failure = Some(failure)).ok()?;
        let location = response.headers.get(header::LOCATION).filter(|_| response.status.is_redirection());
        match location.and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())).ok()) {
            Some(next) => log.awaited = Some(next),
            None => log.document = Some((url, response.status)),
        }
        Some(response)
    }

    async fn send(&self, request: BrowserRequest) -> Result<BrowserResponse, RequestFailure> {
        let SharedNetwork { network, assets, stalled } = &*self.network;
        let endpoint = endpoint(&request.url);
        let number = {
            let mut log = self.log();
            log.requests += 1;
            let number = log.requests;
            if number > MAX_REQUESTS {
                return Err(RequestFailure(format!("the page made over {MAX_REQUESTS} requests")));
            }
            let is_stalled = locked(stalled).contains(&endpoint);
            let is_essential =
                !is_stalled && (request.kind != ResourceKind::Data || !log.endpoints.contains(&endpoint));
            log.pending.insert(number, PendingRequest { url: request.url.clone(), kind: request.kind, is_essential });
            number
        };
        let answer = match request.kind {
            ResourceKind::Script | ResourceKind::Style => assets.fetch(network, request).await,
            ResourceKind::Document | ResourceKind::Data => network.fetch(request).await,
        };
        let mut log = self.log();
        log.pending.remove(&number);
        log.last_response = Some(Instant::now());
        locked(stalled).remove(&endpoint);
        if log.endpoints.insert(endpoint) {
            log.last_new_endpoint = log.last_response;
        }
        answer
    }
}

/// Returns the address without what changes from one poll to the next.
fn endpoint(url: &Url) -> String {
    url.host_str().unwrap_or_default().chars().chain(url.path().chars().filter(|c| !c.is_ascii_digit())).collect()
}

/// Compares two addresses without their escapes, as Chrome escapes a few characters that `Url` does not.
fn is_same_url(a: &Url, b: &Url) -> bool {
    percent_decode_str(&a[..url::Position::AfterQuery]).eq(percent_decode_str(&b[..url::Position::AfterQuery]))
}

/// Makes a response of our own, in place of one that no rule needs.
pub(crate) fn stub_response(status: StatusCode, content_type: &'static str, body: &'static [u8]) -> BrowserResponse {
    let headers = HeaderMap::from_iter([
        (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
    ]);
    BrowserResponse { status, headers, body: body.into() }
}
