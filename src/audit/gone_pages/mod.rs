//! Finds other hosts' pages that are gone although they answer 200: parked domains, deep links that end at the home
//! page, and soft 404s. None of these is proof, so such a link is unverified and never dead.
//!
//! Start at [`GonePageDetector::screen`]. The answer that is in hand settles most links. `sibling_probes` asks for more
//! only where it leaves a doubt. The same probes find a soft 404 in one part of the site itself, and the 404 that is none
//! because an app comes with it.
//!
//! A page is taken for gone in these cases:
//!
//! | reason | when |
//! | --- | --- |
//! | a parked domain | The page says little more than that its own domain is for sale, parked or expired, or has a parking service's markup. Or the link redirects to a seller's page about its domain. |
//! | a deep link that ends at the home page | A link to one page redirects to `/`, `/index.html`, `/en/` or the like. |
//! | a soft 404 | A made-up address in the same folder gets the same page. A page that says "not found" may also repeat the address. |
//!
//! These look similar, and count as alive:
//!
//! - `/index.html`, `/en/` or `/latest/` that leads to the home page;
//! - a short link, a tracking link such as `/go/shop`, and a project that has moved to a domain of its own;
//! - a login, a consent form or a maintenance notice, and an app that serves one empty page for every address;
//! - a page whose host ignores the words after an id, as in `/questions/123/any-words`;
//! - an article about parked domains or missing pages;
//! - a file that is not HTML.
//!
//! sitemend reads the first 64 KB of such a page, and runs none of its scripts. So it misses a soft 404 that a script
//! draws, and a domain whose new owner has put up a real site. A permanent redirect from your own site to another host
//! is judged as a link to that host.

pub(crate) mod address_shape;
pub(crate) mod app_routes;
mod page_outline;
pub(crate) mod sibling_probes;

use std::time::Duration;

use regex::regex;
use sitemend_browser::{has_scripts, is_script_shell};
use sitemend_crawl::{Crawler, DeadReason, FetchError, FetchOutcome, GoneSign, UnverifiedReason};
use sitemend_page::Page;
use url::{Position, Url};

use self::address_shape::{
    ends_at_app_route, ends_at_domain_seller, ends_at_home_page, ends_at_login, is_deep_link, is_named_by,
    may_be_meant_for_home_page, may_ignore_slug,
};
use self::page_outline::{PageOutline, SaleNotice, may_say_not_found, outline_of};
use self::sibling_probes::{SiblingAnswer, SiblingProbes};
use crate::requests::parse_response;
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
        if !crawler.is_on_site(&fetched.url) && Box::pin(self.may_be_app(crawler, &fetched)).await {
            fetched.result = Err(UnverifiedReason::Other(app_routes::REASON.into()).into());
        }
        fetched
    }

    /// Whether the answer is a 404 whose body is the host's app, which may show a page there all the same.
    pub(crate) async fn may_be_app(&self, crawler: &Crawler, fetched: &FetchOutcome) -> bool {
        let (url, Some(response)) = (&fetched.url, &fetched.error_page) else { return false };
        let is_file =
            regex!(r"(?i-u)\.(pdf|zip|gz|png|jpe?g|gif|svg|webp|avif|mp[34]|docx?|xlsx?|txt|xml|json|css|js)$");
        if !matches!(fetched.result, Err(FetchError::Dead(DeadReason::Status(404)))) || is_file.is_match(url.path()) {
            return false;
        }
        let Some(page) = parse_response(url, response).ok().filter(has_scripts) else { return false };
        !PageOutline::of(&page, url).says_not_found
            && (is_script_shell(&page) || self.siblings.is_front_page(crawler, url, &response.body).await)
    }

    /// Whether a page of the site is what its folder or its script answers for anything unknown.
    pub(crate) async fn is_soft_404(&self, crawler: &Crawler, page: &Page) -> bool {
        let (link, outline) = (&page.url, PageOutline::of(page, &page.url));
        // Another page may ignore its query, and only be about something that is not found.
        let is_script = regex!(r"(?i-u)\.(php|aspx?|jsp|cfm|cgi|pl|do)$").is_match(link.path());
        let answer = match link.query() {
            _ if !outline.says_not_found => return false,
            Some(_) if outline.is_not_found_notice && (is_script || !outline.is_titled_like(link, 1)) => {
                self.siblings.with_other_query(crawler, link).await
            }
            Some(_) => return false,
            None => self.siblings.beside(crawler, link).await,
        };
        matches!(&*answer, SiblingAnswer::Page { asked, outline: other, .. } if outline.is_same_page(other, [link, asked]))
    }

    async fn sign_of(&self, crawler: &Crawler, link: &Url, fetched: &FetchOutcome) -> Option<GoneSign> {
        let landing = &fetched.url;
        // The sellers' own pages often turn robots away.
        if matches!(fetched.result, Ok(_) | Err(FetchError::Unverified(_))) && ends_at_domain_seller(link, landing) {
            return Some(GoneSign::Parked);
        }
        let page = outline_of(link, fetched, false)?;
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

/// Whether a page of the site is worth a call to [`GonePageDetector::is_soft_404`]. A search or a list may well have nothing, and
/// the error page itself is rightly one.
pub(crate) fn may_be_own_soft_404(page: &Page) -> bool {
    let is_meant =
        regex!(r"(?i-u)\b(search|suche?|errors?|not[_-]?found|404)\b|[?&](q|s|query|keywords?|term|filter\w*)=");
    let is_empty_list = || regex!("(?i-u)nothing (was found|found|here)").is_match(&page.text);
    may_say_not_found(page) && !is_front_page_itself(&page.url) && !is_meant.is_match(page.name()) && !is_empty_list()
}

fn is_front_page_itself(url: &Url) -> bool {
    is_front_page(url) && url.query().is_none()
}

/// Whether the page, which was served for `address`, is only a notice that the domain is for sale or the page missing.
pub fn is_notice_of_absence(page: &Page, address: &Url) -> bool {
    let outline = PageOutline::of(page, address);
    outline.sale_notice == SaleNotice::Plain && !outline.is_titled_like(address, WORDS_OF_A_TITLE)
        || outline.is_not_found_notice && !outline.is_titled_like(address, 1)
}
