//! Tells a sitemap that is failing from one that the site does not have.

use std::collections::BTreeSet;

use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::{Ask, Doubt, Listing, Miss, Reading, Standing};

use crate::failure::{SiteFailure, SiteFault};
use crate::probe::{FEWEST_UNREAD, unknown_address};
use crate::run::Run;

const ADVICE: &str = "Run it again when the sitemap is back, or name the sitemap in `[crawl] exclude`.";

impl Run {
    /// Without its sitemap, a crawl misses pages, and takes a listed page that is missing for one that is gone.
    pub async fn sitemap_failure(&self, listing: &Listing) -> Option<SiteFailure> {
        let known = &self.plan.pages;
        let (mut lost, mut reason) = (BTreeSet::new(), None);
        for (url, miss) in &listing.unread {
            let is_away =
                matches!(miss, Some(Miss::Unverified(doubt)) if is_passing(doubt)) && self.crawler.is_on_site(url);
            let is_failing = known.sitemaps.contains(&fingerprint(url))
                || is_away && (!listing.is_guess || !listing.read.is_empty() || !self.fails_for_any_address().await);
            if is_failing && !known.accepted.contains(&fingerprint(url)) {
                let how = miss.as_ref().map_or("it is no whole sitemap any more".into(), Miss::to_string);
                reason.get_or_insert(format!("the sitemap {} could not be read ({how})", shorten(url.as_str(), 200)));
                lost.insert(fingerprint(url));
            }
        }
        let fewest = if listing.read.is_empty() { 1 } else { FEWEST_UNREAD };
        if listing.pages.is_empty() && !listing.has_skipped && known.listed >= fewest {
            reason
                .get_or_insert(format!("the sitemap, which listed {}, is gone or empty", count(known.listed, "page")));
            lost.extend(&known.sitemaps);
        }
        Some(SiteFailure { lost, ..SiteFailure::new(SiteFault::Loss, reason?, ADVICE) })
    }

    /// Some applications answer every address that they do not know with an error, `/sitemap.xml` too.
    async fn fails_for_any_address(&self) -> bool {
        let Some(url) = unknown_address(&self.crawler, ".xml") else { return false };
        let ask = Ask { reading: Reading::Glance, standing: Standing::Listed, retries: false, ..Ask::PAGE };
        matches!(self.crawler.fetch(&url, ask).await.result, Err(Miss::Unverified(_)))
    }
}

/// A 403 is not, as it is how some storage says that there is no such file.
fn is_passing(doubt: &Doubt) -> bool {
    matches!(
        doubt,
        Doubt::Status(408 | 429 | 500..)
            | Doubt::Later(..)
            | Doubt::Challenge(_)
            | Doubt::KeepsThrottling
            | Doubt::KeepsSilent
            | Doubt::Timeout(_)
            | Doubt::Connection(_)
    )
}
