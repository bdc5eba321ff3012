//! One page's stay in a tab: answers its requests, and keeps count of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::time::Instant;
use url::Url;

use crate::assets::Assets;
use crate::network::{Network, Refusal, Request, Resource, Response};
use crate::policy::Posts;
use crate::trackers::is_tracker;
use crate::{lock, policy};

const MAX_REQUESTS: usize = 1000;
const MAX_WITHHELD: usize = 20;
const MAX_STALLED: usize = 1000;

/// What all visits of a run share.
pub struct Traffic {
    network: Arc<dyn Network>,
    assets: Assets,
    /// Endpoints that once kept a page waiting to the end, as a long poll does.
    stalled: Mutex<HashSet<String>>,
}

impl Traffic {
    pub fn new(network: Arc<dyn Network>) -> Self {
        Self { network, assets: Assets::default(), stalled: Mutex::default() }
    }
}

pub struct Visit {
    pub url: Url,
    traffic: Arc<Traffic>,
    posts: Posts,
    log: Mutex<Log>,
}

/// What has happened so far.
pub struct Log {
    /// The document that the tab is yet to ask for.
    awaited: Option<Url>,
    served: Option<Response>,
    reloaded: bool,
    requests: usize,
    endpoints: HashSet<String>,
    pub pending: HashMap<usize, Pending>,
    /// When a request last ended.
    pub last_answer: Instant,
    /// When the first request to some endpoint last ended.
    pub last_news: Instant,
    /// The document's address and status, after redirects.
    pub document: Option<(Url, StatusCode)>,
    pub document_refusal: Option<Refusal>,
    /// Where the page tried to send the reader.
    pub moves_to: Option<Url>,
    pub withheld: BTreeSet<String>,
    /// Whether [`Posts::Needed`] would have let more through.
    pub wants_posts: bool,
}

pub struct Pending {
    url: Url,
    kind: Resource,
    /// False for what looks like polling.
    pub is_news: bool,
}

impl Log {
    pub fn awaits_assets(&self) -> bool {
        self.pending
            .values()
            .any(|request| request.is_news && matches!(request.kind, Resource::Script | Resource::Style))
    }

    pub fn withhold(&mut self, what: String) {
        if self.withheld.len() < MAX_WITHHELD {
            self.withheld.insert(sitemend_base::wording::shorten(&what, 300).into_owned());
        }
    }
}

impl Visit {
    /// `served` answers the request for the page itself, if the crawler has it already.
    pub fn new(traffic: Arc<Traffic>, url: &Url, served: Option<Response>, posts: Posts) -> Self {
        let mut url = url.clone();
        url.set_fragment(None);
        let log = Log {
            awaited: Some(url.clone()),
            served,
            reloaded: false,
            requests: 0,
            endpoints: HashSet::new(),
            pending: HashMap::new(),
            last_answer: Instant::now(),
            last_news: Instant::now(),
            document: None,
            document_refusal: None,
            moves_to: None,
            withheld: BTreeSet::new(),
            wants_posts: false,
        };
        Self { url, traffic, posts, log: Mutex::new(log) }
    }

    pub fn log(&self) -> std::sync::MutexGuard<'_, Log> {
        lock(&self.log)
    }

    /// Stops waiting for what is still out, and spares later pages the same wait.
    pub fn give_up_waiting(&self) {
        let mut log = self.log();
        let mut stalled = lock(&self.traffic.stalled);
        for request in std::mem::take(&mut log.pending).into_values() {
            if request.is_news && stalled.len() < MAX_STALLED {
                stalled.insert(endpoint(&request.url));
            }
            log.withhold(format!("{}: no answer in time", request.url));
        }
    }

    /// `None` fails the request, as a content blocker would.
    pub async fn answer(&self, request: Request) -> Option<Response> {
        if request.kind == Resource::Document {
            return self.navigate(request).await;
        }
        if is_tracker(&request.url, &self.url) {
            // A script that fails to load makes some sites show an ad-block notice in place of the page.
            return (request.kind == Resource::Script).then(|| stand_in(StatusCode::OK, "text/javascript", b""));
        }
        let (url, kind) = (request.url.clone(), request.kind);
        let answer = if policy::allows(&request, self.posts) {
            self.send(request).await
        } else {
            self.log().wants_posts |= policy::allows(&request, Posts::Needed);
            Err(Refusal(format!("a {} request could act on the site", request.method)))
        };
        match answer {
            Err(_) if kind == Resource::Style => Some(stand_in(StatusCode::OK, "text/css", b"")),
            Err(refusal) => {
                self.log().withhold(format!("{url}: {refusal}"));
                None
            }
            Ok(response) => {
                // The server turned the crawler away; a reader may well get an answer.
                if kind != Resource::Style && matches!(response.status.as_u16(), 403 | 429) {
                    self.log().withhold(format!("{url}: {}", response.status));
                }
                Some(response)
            }
        }
    }

    /// Loads the page, through its redirects and one reload. Any other navigation gets a 204, which leaves it in place.
    async fn navigate(&self, request: Request) -> Option<Response> {
        let url = request.url.clone();
        let served = {
            let mut log = self.log();
            let is_get = request.method == Method::GET;
            let is_awaited = is_get && log.awaited.take_if(|awaited| is_same(awaited, &url)).is_some();
            let is_reload = is_get && log.document.as_ref().is_some_and(|(document, _)| is_same(document, &url));
            if self.posts == Posts::All {
                // A journey goes from page to page, and each starts afresh.
                (log.requests, log.withheld) = Default::default();
            } else if !is_awaited && (!is_reload || std::mem::replace(&mut log.reloaded, true)) {
                if !is_get {
                    log.withhold(format!("{url}: a form that sends itself could act on the site"));
                } else if log.document.is_some() && !is_reload {
                    log.moves_to.get_or_insert(url);
                }
                return Some(stand_in(StatusCode::NO_CONTENT, "text/html", b""));
            }
            log.served.take()
        };
        let answer = match served {
            Some(response) => Ok(response),
            None => self.send(request).await,
        };
        let mut log = self.log();
        let response = answer.map_err(|refusal| log.document_refusal = Some(refusal)).ok()?;
        let location = response.headers.get(header::LOCATION).filter(|_| response.status.is_redirection());
        match location.and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())).ok()) {
            Some(next) => log.awaited = Some(next),
            None => log.document = Some((url, response.status)),
        }
        Some(response)
    }

    async fn send(&self, request: Request) -> Result<Response, Refusal> {
        let number = {
            let mut log = self.log();
            log.requests += 1;
            let number = log.requests;
            if number > MAX_REQUESTS {
                return Err(Refusal(format!("the page made over {MAX_REQUESTS} requests")));
            }
            let endpoint = endpoint(&request.url);
            let is_stalled = lock(&self.traffic.stalled).contains(&endpoint);
            let is_news = !is_stalled && (request.kind != Resource::Data || !log.endpoints.contains(&endpoint));
            log.pending.insert(number, Pending { url: request.url.clone(), kind: request.kind, is_news });
            number
        };
        let Traffic { network, assets, stalled } = &*self.traffic;
        let endpoint = endpoint(&request.url);
        let answer = match request.kind {
            Resource::Script | Resource::Style => assets.fetch(network, request).await,
            Resource::Document | Resource::Data => network.fetch(request).await,
        };
        let mut log = self.log();
        log.pending.remove(&number);
        log.last_answer = Instant::now();
        lock(stalled).remove(&endpoint);
        if log.endpoints.insert(endpoint) {
            log.last_news = log.last_answer;
        }
        answer
    }
}

/// An address less what changes from one poll to the next.
fn endpoint(url: &Url) -> String {
    url.host_str().unwrap_or_default().chars().chain(url.path().chars().filter(|c| !c.is_ascii_digit())).collect()
}

/// Chrome escapes a few characters that `Url` does not.
fn is_same(a: &Url, b: &Url) -> bool {
    percent_decode_str(&a[..url::Position::AfterQuery]).eq(percent_decode_str(&b[..url::Position::AfterQuery]))
}

/// An answer of our own, in place of one that no rule needs.
pub fn stand_in(status: StatusCode, content_type: &'static str, body: &'static [u8]) -> Response {
    let headers = HeaderMap::from_iter([
        (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
    ]);
    Response { status, headers, body: body.into() }
}
