//! Tells a sitemap that is failing from one that the site does not have.

use std::collections::BTreeSet;

use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::{BodyLimit, FetchError, FetchOptions, SitemapListing, UnverifiedReason, UrlSource};

use crate::crawl_state::AuditRun;
use crate::result::site_failure::{SiteFailure, SiteFailureKind};
use crate::site_health::probe::{MIN_UNREAD_PAGES, unknown_address};

const ADVICE: &str = "Run it again when the sitemap is back, or name the sitemap in `[crawl] exclude`.";

impl AuditRun {
    /// Without its sitemap, a crawl misses pages, and takes a listed page that is missing for one that is gone.
    pub async fn sitemap_failure(&self, listing: &SitemapListing) -> Option<SiteFailure> {
        let known = &self.plan.known_pages;
        let (mut lost_pages, mut reason) = (BTreeSet::new(), None);
        for (url, miss) in &listing.unread {
            let is_away = matches!(miss, Some(FetchError::Unverified(doubt)) if is_temporary(doubt))
                && self.crawler.is_on_site(url);
            let is_failing = known.sitemaps.contains(&fingerprint(url))
                || is_away && (!listing.is_guess || !listing.read.is_empty() || !self.fails_for_any_address().await);
            if is_failing && !known.accepted.contains(&fingerprint(url)) {
                let how = miss.as_ref().map_or("it is no whole sitemap any more".into(), FetchError::to_string);
                reason.get_or_insert(format!("the sitemap {} could not be read ({how})", shorten(url.as_str(), 200)));
                lost_pages.insert(fingerprint(url));
            }
        }
        let fewest = if listing.read.is_empty() { 1 } else { MIN_UNREAD_PAGES };
        if listing.pages.is_empty() && !listing.has_skipped && known.listed >= fewest {
            reason
                .get_or_insert(format!("the sitemap, which listed {}, is gone or empty", count(known.listed, "page")));
            lost_pages.extend(&known.sitemaps);
        }
        Some(SiteFailure { lost_pages, ..SiteFailure::new(SiteFailureKind::Loss, reason?, ADVICE) })
    }

    /// Some applications answer every address that they do not know with an error, `/sitemap.xml` too.
    async fn fails_for_any_address(&self) -> bool {
        let Some(url) = unknown_address(&self.crawler, ".xml") else { return false };
        let ask = FetchOptions {
            body_limit: BodyLimit::Preview,
            source: UrlSource::Listed,
            retries: false,
            ..FetchOptions::PAGE
        };
        matches!(self.crawler.fetch(&url, ask).await.result, Err(FetchError::Unverified(_)))
    }
}

/// A 403 is not, as it is how some storage says that there is no such file.
fn is_temporary(doubt: &UnverifiedReason) -> bool {
    matches!(
        doubt,
        UnverifiedReason::Status(408 | 429 | 500..)
            | UnverifiedReason::RetryAfter(..)
            | UnverifiedReason::Challenge(_)
            | UnverifiedReason::KeepsThrottling
            | UnverifiedReason::KeepsTimingOut
            | UnverifiedReason::Timeout(_)
            | UnverifiedReason::Connection(_)
    )
}
