//! Asks a host for an address that cannot exist, once for each folder.
//!
//! No page links to that address, so unlike a link it is subject to the host's robots.txt.
//!
//! No probe is needed where the page's title matches its address, or the page names itself as canonical.
//!
//! Before the first one, sitemend reads that host's robots.txt. It sends none if that forbids it, fails, or has a
//! `Crawl-delay` of more than 10 seconds. A page is then a soft 404 only if its heading says "not found" and it has
//! little else.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::locked;
use sitemend_crawl::{Crawler, FetchError, FetchOutcome, PREVIEW_BYTES, Robots, UnverifiedReason};
use tokio::sync::OnceCell;
use url::Url;

use super::address_shape::{folder_of, sibling_of};
use super::page_outline::{PageOutline, outline_of};
use crate::requests::random_name;

/// A host that wants a longer `Crawl-delay` is not asked.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// What a folder answers for an address that cannot exist.
pub(super) enum SiblingAnswer {
    /// It answers 404 or 410, or with a file.
    NoPage,
    Page {
        asked: Url,
        landing: Url,
        outline: Box<PageOutline>,
    },
    /// It was not asked, or gave no clear answer.
    Unknown,
}

#[derive(Default)]
struct ProbedHost {
    robots: OnceCell<Option<Robots>>,
    folders: Mutex<FxHashMap<String, Arc<OnceCell<Arc<SiblingAnswer>>>>>,
    landings: Mutex<FxHashMap<Url, Arc<OnceCell<Option<Url>>>>>,
    /// A hash of the start of the front page.
    front_page: OnceCell<Option<u64>>,
    /// One probe at a time waits for the host's `Crawl-delay`.
    turn: tokio::sync::Mutex<()>,
}

/// The answers so far, by origin.
pub(crate) struct SiblingProbes {
    /// One name serves all addresses that are made up for redirects, so that those of a folder are the same.
    pub made_up_name: String,
    lifetime: Duration,
    hosts: Mutex<(Instant, FxHashMap<String, Arc<ProbedHost>>)>,
}

impl SiblingProbes {
    /// All answers are forgotten each time that `lifetime` has passed.
    pub(super) fn new(lifetime: Duration) -> Self {
        Self { made_up_name: random_name(), lifetime, hosts: Mutex::new((Instant::now(), FxHashMap::default())) }
    }

    pub(super) async fn beside(&self, crawler: &Crawler, link: &Url) -> Arc<SiblingAnswer> {
        self.answer(crawler, link, folder_of(link).path().into(), || sibling_of(link, &random_name())).await
    }

    /// Asks the link's script for something else: each value in the query is made up.
    pub(super) async fn with_other_query(&self, crawler: &Crawler, link: &Url) -> Arc<SiblingAnswer> {
        let made_up = |value: &str| if value.parse::<u64>().is_ok() { "1987654321" } else { &self.made_up_name };
        let pairs = Vec::from_iter(link.query_pairs().map(|(name, value)| (name, made_up(&value))));
        let mut asked = link.clone();
        asked.query_pairs_mut().clear().extend_pairs(pairs);
        self.answer(crawler, link, asked.to_string(), || asked).await
    }

    async fn answer(
        &self,
        crawler: &Crawler,
        link: &Url,
        key: String,
        made_up: impl FnOnce() -> Url,
    ) -> Arc<SiblingAnswer> {
        let host = self.host_of(link);
        let folder = locked(&host.folders).entry(key).or_default().clone();
        folder.get_or_init(|| async { Arc::new(host.probe(crawler, link, made_up()).await) }).await.clone()
    }

    /// Whether `body`, which was served for `link`, is also the front page of its site.
    pub(super) async fn is_front_page(&self, crawler: &Crawler, link: &Url, body: &[u8]) -> bool {
        let hash = |body: &[u8]| fingerprint_of(&String::from_utf8_lossy(&body[..body.len().min(PREVIEW_BYTES)]));
        let host = self.host_of(link);
        let ask = || async {
            let front = if crawler.is_on_site(link) { crawler.scope.root().clone() } else { link.join("/").ok()? };
            Some(hash(&host.ask(crawler, &front).await?.result.ok()?.body))
        };
        *host.front_page.get_or_init(ask).await == Some(hash(body))
    }

    /// Returns where a made-up address ends, whatever answers there. It is `None` if that could not be found out.
    pub(crate) async fn landing_of(&self, crawler: &Crawler, made_up: &Url) -> Option<Url> {
        let host = self.host_of(made_up);
        let known = locked(&host.landings).entry(made_up.clone()).or_default().clone();
        let ask = || async {
            let fetched = host.ask(crawler, made_up).await?;
            // Some hosts answer 400 or 403 for what they do not have.
            let is_clear = matches!(
                fetched.result,
                Ok(_) | Err(FetchError::Dead(_) | FetchError::Unverified(UnverifiedReason::Status(400..=407)))
            );
            is_clear.then_some(fetched.url)
        };
        known.get_or_init(ask).await.clone()
    }

    fn host_of(&self, link: &Url) -> Arc<ProbedHost> {
        let (since, hosts) = &mut *locked(&self.hosts);
        if since.elapsed() > self.lifetime {
            *since = Instant::now();
            hosts.clear();
        }
        hosts.entry(link.origin().ascii_serialization()).or_default().clone()
    }
}

impl ProbedHost {
    async fn probe(&self, crawler: &Crawler, link: &Url, asked: Url) -> SiblingAnswer {
        let Some(fetched) = self.ask(crawler, &asked).await else { return SiblingAnswer::Unknown };
        match (outline_of(link, &fetched, crawler.is_on_site(link)), fetched.result) {
            (Some(outline), _) => SiblingAnswer::Page { asked, landing: fetched.url, outline: Box::new(outline) },
            (None, Ok(_) | Err(FetchError::Dead(_))) => SiblingAnswer::NoPage,
            (None, Err(_)) => SiblingAnswer::Unknown,
        }
    }

    /// Returns `None` if robots.txt stands in the way. The crawler itself keeps to the site's own.
    async fn ask(&self, crawler: &Crawler, made_up: &Url) -> Option<FetchOutcome> {
        if !crawler.scope.is_own_host(made_up) {
            let robots = self.robots.get_or_init(|| crawler.robots_of_other_host(made_up)).await;
            if let Some(delay) = robots.as_ref().filter(|robots| robots.allows(made_up))?.delay {
                if delay > LONGEST_DELAY {
                    return None;
                }
                let _turn = self.turn.lock().await;
                tokio::time::sleep(delay).await;
            }
        }
        Some(crawler.fetch_once(made_up).await)
    }
}
