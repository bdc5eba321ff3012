//! What the healer and `lint` may ask about other hosts, without a request to the site itself.

use sitemend_crawl::{BodyLimit, Crawler, FetchOptions, FetchOutcome, accept_for};
use sitemend_page::LinkKind;
use url::Url;

use super::Site;
use super::spot_checks::LinkVerdict;

impl Site {
    /// Returns the verdict that a crawl gives on a link of this kind to another host.
    pub async fn check_other_host(&self, link: &Url, kind: LinkKind) -> LinkVerdict {
        let fetched = self.crawler.fetch(link, FetchOptions { accept: accept_for(kind), ..FetchOptions::PAGE }).await;
        let FetchOutcome { url, result, .. } = self.gone_pages.screen(&self.crawler, link, fetched).await;
        match result {
            Ok(response) => LinkVerdict::Alive { status: response.status, url },
            Err(error) => LinkVerdict::of_error(&self.crawler, link, url, error),
        }
    }

    /// Reads what a link to another host leads to, up to `limit` bytes. The verdict is the one that a crawl gives.
    pub async fn read_other_host(&self, link: &Url, limit: usize) -> FetchOutcome {
        let options = FetchOptions { body_limit: BodyLimit::UpTo(limit), fresh: true, ..FetchOptions::PAGE };
        let fetched = self.crawler.fetch(link, options).await;
        self.gone_pages.screen(&self.crawler, link, fetched).await
    }

    /// Returns the crawler for questions about other hosts. It has not read the site's own robots.txt.
    pub fn other_hosts(&self) -> &Crawler {
        &self.crawler
    }
}
