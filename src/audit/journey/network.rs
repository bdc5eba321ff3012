//! A journey's requests. They pass the crawler's limits, but a person asked for them, so they may act.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use sitemend_base::site::SiteScope;
use sitemend_browser::{BrowserNetwork, BrowserRequest, BrowserResponse, RequestFailure};
use sitemend_crawl::{Crawler, UrlSource};
use url::Url;

use super::JourneySecrets;

pub(super) struct JourneyNetwork {
    crawler: Crawler,
    secrets: JourneySecrets,
    /// The site, and those that the journey's `trust` names.
    trusted: Vec<SiteScope>,
    has_acted: AtomicBool,
}

impl JourneyNetwork {
    pub(super) fn new(crawler: &Crawler, secrets: JourneySecrets, trusted: Vec<SiteScope>) -> Self {
        Self { crawler: crawler.without_session(), secrets, trusted, has_acted: AtomicBool::new(false) }
    }

    /// Whether the address may be given a secret.
    pub(crate) fn trusts(&self, url: &Url) -> bool {
        self.trusted.iter().any(|site| site.is_own_origin_or_upgrade(url))
    }

    /// Whether anything was sent that must not be sent twice.
    pub(crate) fn has_acted(&self) -> bool {
        self.has_acted.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl BrowserNetwork for JourneyNetwork {
    async fn fetch(&self, mut request: BrowserRequest) -> Result<BrowserResponse, RequestFailure> {
        let is_trusted = self.trusts(&request.url);
        if !is_trusted {
            request.headers.remove(reqwest::header::REFERER);
            let headers = request.headers.values().map(|value| value.as_bytes());
            let mut parts = headers.chain([request.url[url::Position::BeforePath..].as_bytes(), &request.body[..]]);
            if parts.any(|part| self.secrets.are_in(&String::from_utf8_lossy(part))) {
                let reason = "it would take a secret to a site that the journey's `trust` does not name";
                return Err(RequestFailure(reason.into()));
            }
        }
        self.has_acted.fetch_or(!request.method.is_safe(), Ordering::Relaxed);
        request.send_through(&self.crawler, if is_trusted { UrlSource::Start } else { UrlSource::Listed }).await
    }
}
