//! Tells a sitemap that is failing from one that the site does not have.
//!
//! Without its sitemap, a crawl misses pages, and takes a listed page that is missing for one that is gone.

use std::collections::BTreeSet;

use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::{BodyLimit, Crawler, FetchError, FetchOptions, SitemapListing, UnverifiedReason};

use super::probe::MIN_UNREAD_PAGES;
use crate::context::AuditContext;
use crate::requests::{ONE_TRY, unknown_address};
use crate::result::site_failure::{SiteFailure, SiteFailureKind};

const HELP: &str = "Run it again when the sitemap is back, or name the sitemap in `[crawl] exclude`.";

pub(crate) async fn sitemap_failure(context: &AuditContext, listing: &SitemapListing) -> Option<SiteFailure> {
    let (crawler, known) = (&context.crawler, &context.plan.known_pages);
    let (mut lost_pages, mut reason) = (BTreeSet::new(), None);
    for (url, error) in &listing.unread {
        let is_away =
            matches!(error, Some(FetchError::Unverified(why)) if is_temporary(why)) && crawler.is_on_site(url);
        let is_failing = known.sitemaps.contains(&fingerprint(url))
            || is_away && (!listing.is_guess || !listing.read.is_empty() || !fails_for_any_address(crawler).await);
        if is_failing && !known.accepted.contains(&fingerprint(url)) {
            let how = error.as_ref().map_or("it is no whole sitemap any more".into(), FetchError::to_string);
            reason.get_or_insert(format!("the sitemap {} could not be read ({how})", shorten(url.as_str(), 200)));
            lost_pages.insert(fingerprint(url));
        }
    }
    let min_listed = if listing.read.is_empty() { 1 } else { MIN_UNREAD_PAGES };
    if listing.pages.is_empty() && !listing.has_skipped && known.listed >= min_listed {
        reason.get_or_insert(format!("the sitemap, which listed {}, is gone or empty", count(known.listed, "page")));
        lost_pages.extend(&known.sitemaps);
    }
    Some(SiteFailure { lost_pages, is_only_sitemap: true, ..SiteFailure::new(SiteFailureKind::Loss, reason?, HELP) })
}

/// Some applications answer every address that they do not know with an error, `/sitemap.xml` too.
async fn fails_for_any_address(crawler: &Crawler) -> bool {
    let Some(url) = unknown_address(crawler, ".xml") else { return false };
    let options = FetchOptions { body_limit: BodyLimit::Preview, ..ONE_TRY };
    matches!(crawler.fetch(&url, options).await.result, Err(FetchError::Unverified(_)))
}

/// Whether the failure is likely to pass. A 403 is not: it is how some storage says that there is no such file.
fn is_temporary(reason: &UnverifiedReason) -> bool {
    use UnverifiedReason::{Challenge, Connection, KeepsThrottling, KeepsTimingOut, RetryAfter, Status, Timeout};
    matches!(reason, Status(408 | 429 | 500..) | RetryAfter(..) | Challenge(_) | KeepsThrottling)
        || matches!(reason, KeepsTimingOut | Timeout(_) | Connection(_))
}
