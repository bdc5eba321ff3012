//! Asks another host for an address that cannot exist, once for each folder.
//!
//! No page links to that address, so unlike a link it is subject to the host's robots.txt.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use sitemend_base::locked;
use sitemend_crawl::{Crawler, FetchError, Robots};
use tokio::sync::OnceCell;
use url::Url;

use super::address_shape::{folder_of, sibling_of};
use super::outline_of;
use super::page_outline::PageOutline;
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
    /// One probe at a time waits for the host's `Crawl-delay`.
    turn: tokio::sync::Mutex<()>,
}

/// The answers so far, by origin.
pub(super) struct SiblingProbes {
    lifetime: Duration,
    hosts: Mutex<(Instant, FxHashMap<String, Arc<ProbedHost>>)>,
}

impl SiblingProbes {
    /// All answers are forgotten each time that `lifetime` has passed.
    pub(super) fn new(lifetime: Duration) -> Self {
        Self { lifetime, hosts: Mutex::new((Instant::now(), FxHashMap::default())) }
    }

    pub(super) async fn beside(&self, crawler: &Crawler, link: &Url) -> Arc<SiblingAnswer> {
        let host = self.host_of(link);
        let folder = locked(&host.folders).entry(folder_of(link).path().into()).or_default().clone();
        folder.get_or_init(|| async { Arc::new(host.probe(crawler, link).await) }).await.clone()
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
    async fn probe(&self, crawler: &Crawler, link: &Url) -> SiblingAnswer {
        let asked = sibling_of(link, &random_name());
        let robots = self.robots.get_or_init(|| crawler.robots_of_other_host(link)).await;
        let Some(robots) = robots.as_ref().filter(|robots| robots.allows(&asked)) else {
            return SiblingAnswer::Unknown;
        };
        if let Some(delay) = robots.delay {
            if delay > LONGEST_DELAY {
                return SiblingAnswer::Unknown;
            }
            let _turn = self.turn.lock().await;
            tokio::time::sleep(delay).await;
        }
        let fetched = crawler.fetch_once(&asked).await;
        match (outline_of(&fetched), fetched.result) {
            (Some(outline), _) => SiblingAnswer::Page { asked, landing: fetched.url, outline: Box::new(outline) },
            (None, Ok(_) | Err(FetchError::Dead(_))) => SiblingAnswer::NoPage,
            (None, Err(_)) => SiblingAnswer::Unknown,
        }
    }
}
