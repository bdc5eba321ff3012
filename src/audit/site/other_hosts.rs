//! What the healer may ask about other hosts, besides a link's verdict.

use sitemend_crawl::{BodyLimit, Crawler, FetchOptions, FetchOutcome};
use url::Url;

use super::Site;

impl Site {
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
