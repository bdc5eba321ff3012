//! Finds other hosts' pages that are gone although they answer 200: parked domains, deep links that end at the home
//! page, and soft 404s. None of these is proof, so such a link is unverified and never dead.
//!
//! Start at [`GonePageDetector::screen`]. The answer that is in hand settles most links. `sibling_probes` asks for more
//! only where it leaves a doubt.

pub(crate) mod address_shape;
mod page_outline;
pub(crate) mod sibling_probes;

use std::time::Duration;

use sitemend_crawl::{Crawler, FetchError, FetchOutcome, GoneSign, PREVIEW_BYTES, UnverifiedReason};
use sitemend_page::Page;
use url::{Position, Url};

use self::address_shape::{
    ends_at_app_route, ends_at_domain_seller, ends_at_home_page, ends_at_login, is_deep_link, is_named_by,
    may_be_meant_for_home_page, may_ignore_slug,
};
use self::page_outline::{PageOutline, SaleNotice};
use self::sibling_probes::{SiblingAnswer, SiblingProbes};
use crate::soft_404::is_front_page;

/// An address with so many words of a page's heading was made for that page.
const WORDS_OF_A_TITLE: usize = 3;

pub(crate) struct GonePageDetector {
    pub siblings: SiblingProbes,
}

impl GonePageDetector {
    /// Returns the detector of one audit, which asks each folder once.
    pub(crate) fn for_audit() -> Self {
        Self { siblings: SiblingProbes::new(Duration::MAX) }
    }

    /// Returns the detector for single checks, which may be days apart in a daemon.
    pub(crate) fn for_spot_checks() -> Self {
        Self { siblings: SiblingProbes::new(Duration::from_secs(60)) }
    }

    /// Makes the outcome of a link to another host unverified, if its page seems to be gone. An address of the site that
    /// has moved to another host is judged as a link to where it leads.
    pub(crate) async fn screen(&self, crawler: &Crawler, link: &Url, mut fetched: FetchOutcome) -> FetchOutcome {
        let hops = fetched.redirects.iter().filter(|_| fetched.has_moved).map(|hop| &hop.to);
        let outside = std::iter::once(link).chain(hops).find(|address| !crawler.scope.is_own_host(address)).cloned();
        if let Some(link) = &outside
            && !crawler.scope.is_own_host(&fetched.url)
            && let Some(sign) = Box::pin(self.sign_of(crawler, link, &fetched)).await
        {
            fetched.result = Err(UnverifiedReason::ProbablyGone(sign).into());
        }
        fetched
    }

    async fn sign_of(&self, crawler: &Crawler, link: &Url, fetched: &FetchOutcome) -> Option<GoneSign> {
        let landing = &fetched.url;
        // The sellers' own pages often turn robots away.
        if matches!(fetched.result, Ok(_) | Err(FetchError::Unverified(_))) && ends_at_domain_seller(link, landing) {
            return Some(GoneSign::Parked);
        }
        let page = outline_of(link, fetched)?;
        if page.sale_notice == SaleNotice::Plain && !page.is_titled_like(link, WORDS_OF_A_TITLE) {
            return Some(GoneSign::Parked);
        }
        let suspicion = if page.sale_notice != SaleNotice::None && !may_ignore_slug(link) {
            GoneSign::Parked
        } else if !is_deep_link(link) || ends_at_login(link, landing) || ends_at_app_route(landing) {
            return None;
        } else if ends_at_home_page(link, landing) {
            if page.is_wall {
                return None;
            }
            if !may_be_meant_for_home_page(link, landing) {
                return Some(GoneSign::HomePage);
            }
            GoneSign::HomePage
        } else if may_be_soft_404(link, landing, &page) {
            GoneSign::Soft404
        } else {
            return None;
        };
        let is_confirmed = match &*self.siblings.beside(crawler, link).await {
            SiblingAnswer::NoPage => false,
            SiblingAnswer::Unknown => page.is_not_found_notice && !page.is_titled_like(link, 1),
            SiblingAnswer::Page { landing: other, .. } if suspicion == GoneSign::HomePage => {
                other[..Position::AfterPath] == landing[..Position::AfterPath] && !may_ignore_slug(link)
            }
            // The host may lead every unknown address to the very page that the link names.
            SiblingAnswer::Page { landing: other, .. }
                if suspicion == GoneSign::Soft404 && is_named_by(link, other) =>
            {
                false
            }
            SiblingAnswer::Page { asked, outline, .. } => page.is_same_page(outline, [link, asked]),
        };
        is_confirmed.then_some(suspicion)
    }
}

/// Whether the page could be what its host shows for any address. Most pages show that they were made for theirs.
fn may_be_soft_404(link: &Url, landing: &Url, page: &PageOutline) -> bool {
    if page.is_wall || page.is_shell {
        return false;
    }
    let is_made_for_link = page.is_titled_like(link, 1) || page.is_canonical && is_named_by(link, landing);
    page.says_not_found || !(is_made_for_link || may_ignore_slug(link) || is_front_page(link))
}

/// Returns the outline of the page that a request ended on. It reads only as much as a crawl has of another host's page.
fn outline_of(link: &Url, fetched: &FetchOutcome) -> Option<PageOutline> {
    let response = fetched.result.as_ref().ok().filter(|response| response.status == 200 && response.is_html())?;
    let preview = &response.body[..response.body.len().min(PREVIEW_BYTES)];
    Some(PageOutline::of(&Page::from_response(fetched.url.clone(), response.content_type(), preview).ok()?, link))
}

/// Whether the page, which was served for `address`, is only a notice that the domain is for sale or the page missing.
pub fn is_notice_of_absence(page: &Page, address: &Url) -> bool {
    let outline = PageOutline::of(page, address);
    outline.sale_notice == SaleNotice::Plain && !outline.is_titled_like(address, WORDS_OF_A_TITLE)
        || outline.is_not_found_notice && !outline.is_titled_like(address, 1)
}
