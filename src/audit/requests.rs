//! The requests that several parts of the audit send, how a response becomes a page, and how a failure is worded.

use std::fmt::Display;

use percent_encoding::percent_decode_str;
use reqwest::header::{LINK, REFERRER_POLICY};
use sitemend_base::wording::shorten;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, FetchOutcome, HttpResponse, UnverifiedReason, UrlSource};
use sitemend_page::{Page, ReferrerPolicy, UnreadablePage};
use url::{Position, Url};

/// Requests a page that the site is known to have.
pub(crate) const KNOWN_PAGE: FetchOptions = FetchOptions { source: UrlSource::Listed, ..FetchOptions::PAGE };
/// Requests a known page past any cache that will stand aside.
pub(crate) const FRESH_PAGE: FetchOptions = FetchOptions { fresh: true, ..KNOWN_PAGE };
/// Requests a page once, whatever the answer.
pub(crate) const ONE_TRY: FetchOptions = FetchOptions { retries: false, ..KNOWN_PAGE };

pub(crate) const NO_PAGE_REASON: &str = "it no longer answers with a web page";

/// Makes up an address on the site that cannot exist.
pub(crate) fn unknown_address(crawler: &Crawler, ending: &str) -> Option<Url> {
    crawler.scope.root().join(&(random_name() + ending)).ok()
}

/// Makes up a name that no page has.
pub(crate) fn random_name() -> String {
    let mut random = sitemend_base::test_hooks::repeatable_rng();
    std::iter::repeat_with(|| random.lowercase()).take(24).collect()
}

pub(crate) fn parse_response(url: &Url, response: &HttpResponse) -> Result<Page, UnreadablePage> {
    let mut page = Page::from_response(url.clone(), response.content_type(), &response.body)?;
    for value in response.headers.get_all(LINK) {
        page.add_link_header(&String::from_utf8_lossy(value.as_bytes()));
    }
    let policies = response.headers.get_all(REFERRER_POLICY).iter().filter_map(|value| value.to_str().ok());
    page.header_referrer_policy = policies.filter_map(ReferrerPolicy::parse).next_back();
    Ok(page)
}

/// Returns the page that a request ended on, if there is one that can be parsed.
pub(crate) fn fetched_page(fetched: &FetchOutcome) -> Option<Page> {
    parse_response(&fetched.url, fetched.result.as_ref().ok()?).ok()
}

pub(crate) fn missing_anchor_reason(fragment: &str) -> String {
    format!("no #{} on that page", shorten(&percent_decode_str(fragment).decode_utf8_lossy(), 80))
}

/// Says why a link failed, and where, if a redirect took it somewhere else first.
pub(crate) fn explain_fetch_error(error: &FetchError, landing: Option<&Url>) -> String {
    match landing {
        Some(landing) if *error != UnverifiedReason::RedirectLoop.into() => {
            // The query is left out: a redirect may put a token there.
            let place = landing.origin().ascii_serialization() + &landing[Position::BeforePath..Position::AfterPath];
            format!("{error}, after a redirect to {}", shorten(&place, 200))
        }
        _ => error.to_string(),
    }
}

/// Shortens an error to the one line that a notice has room for.
pub(crate) fn first_line(error: impl Display) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().into()
}
