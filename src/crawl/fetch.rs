//! From an address to a verdict: redirects, retries, and the second request that must confirm a dead address.
//!
//! - No verdict rests on HEAD. Of another host's answer, or of a download, at most the first 64 KB are read.
//! - The confirming GET has `Cache-Control: no-cache` too.
//! - Every request carries `Accept-Language: en-US,en;q=0.9,*;q=0.5`, unless `headers` or Chrome gives its own.
//! - 408, 425, 429, 5xx and connection faults are tried three times, 0.4 and 1.2 seconds apart. A time-out is tried
//!   again once, unless it took over 15 seconds.
//! - The dead target is the link as written.
//! - A missing domain is dead only while `example.com` resolves. Names such as `wiki` and `printer.local` are never
//!   condemned, nor is any name that a proxy looks up.
//!
//! Only the request that confirms another host's 404 or 410 has a browser's `User-Agent` and `Sec-Fetch-*`. If that
//! gets another answer, the link is not dead. A refusal, such as 403, 429 or a bot challenge, is never tried again as a
//! browser.

use std::time::{Duration, Instant};

use bytes::Bytes;
use cookie_store::CookieStore;
use futures::future::BoxFuture;
use reqwest::Method;
use reqwest::header::{ACCEPT, CACHE_CONTROL, HeaderMap, HeaderValue, LOCATION, REFRESH, SET_COOKIE};
use sitemend_base::address::without_fragment;
use sitemend_page::ReferrerPolicy;
use url::Url;

use crate::bot_challenge::is_challenge;
use crate::host_limiter::adaptive_rate::LONGEST_WAIT;
use crate::http::cookies::{add_cookies, cookie_header};
use crate::http::{BodyLimit, HttpRequest, MAX_PAGE_BYTES, retry_after};
use crate::link_source::LinkSource;
use crate::navigation_headers::{ACCEPT_PAGE, add_browser_headers};
use crate::outcome::{DeadReason, FetchError, FetchOutcome, HttpResponse, UnverifiedReason};
use crate::redirect_hop::RedirectHop;
use crate::site_cookies::SiteCookies;
use crate::{CacheValidators, Crawler, NOT_MODIFIED, UrlSource};

/// A browser follows this many redirects.
const MAX_REDIRECTS: usize = 20;
const BACK_OFF: [Duration; 2] = [Duration::from_millis(400), Duration::from_millis(1_200)];
/// A time-out that took longer than this is not sat through twice.
const LONGEST_RETRIED_TIMEOUT: Duration = Duration::from_secs(15);
const BEFORE_CONFIRMING: Duration = Duration::from_millis(500);

/// How to ask for an address.
#[derive(Clone, Copy)]
pub struct FetchOptions<'a> {
    /// What a browser would [accept](crate::accept_for) here.
    pub accept: &'static str,
    pub body_limit: BodyLimit,
    pub source: UrlSource,
    pub linked_from: Option<&'a LinkSource>,
    /// Whether another host is asked as a browser would ask it. Some answer 404 to anything else.
    pub as_browser: bool,
    /// Whether to ask caches to stand aside.
    pub fresh: bool,
    /// Whether an answer that proves nothing is tried again.
    pub retries: bool,
    /// Tells which addresses are known to be alive. A redirect to one is not followed, and is itself the reply.
    pub is_known_alive: Option<&'a IsKnownAlive<'a>>,
    /// Makes a request conditional, unless it is to be fresh. The reply may then be [`NOT_MODIFIED`].
    pub validators: Option<&'a ValidatorsOf<'a>>,
}

type IsKnownAlive<'a> = dyn Fn(&Url) -> BoxFuture<'static, bool> + Sync + 'a;
type ValidatorsOf<'a> = dyn Fn(&Url) -> Option<CacheValidators> + Sync + 'a;

impl FetchOptions<'_> {
    pub const PAGE: Self = Self {
        accept: ACCEPT_PAGE,
        body_limit: BodyLimit::Page,
        source: UrlSource::Linked,
        linked_from: None,
        as_browser: false,
        fresh: false,
        retries: true,
        is_known_alive: None,
        validators: None,
    };

    pub fn file(limit: usize, source: UrlSource) -> Self {
        Self { accept: "*/*", body_limit: BodyLimit::UpTo(limit), source, ..Self::PAGE }
    }
}

impl Crawler {
    /// Finds out whether the address is alive. It always sends a GET: too many servers answer HEAD wrongly.
    pub fn fetch<'a>(&'a self, url: &'a Url, mut options: FetchOptions<'a>) -> BoxFuture<'a, FetchOutcome> {
        use FetchError::{Dead, Unverified};
        use UnverifiedReason::{Connection, RetryAfter, Status, Timeout, Unresolved};
        Box::pin(async move {
            if let Some(reason) = DeadReason::of_address(url) {
                let (url, result) = (without_fragment(url), Err(reason.into()));
                let (has_moved, redirects, cookies, redirect_cookies, error_page) = Default::default();
                return FetchOutcome { url, has_moved, redirects, cookies, redirect_cookies, error_page, result };
            }
            let mut back_off = BACK_OFF.into_iter();
            let (mut was_dead, mut timed_out) = (false, false);
            let started = Instant::now();
            loop {
                let outcome = self.follow_redirects(url, options).await;
                let wait = match &outcome.result {
                    _ if self.is_in_folder(&outcome.url) => None,
                    Err(Dead(_)) if !was_dead => {
                        (was_dead, options.as_browser) = (true, true);
                        let is_limited = self.limiter_for(&outcome.url).is_limited();
                        Some(if is_limited { BEFORE_CONFIRMING } else { Duration::ZERO })
                    }
                    _ if !options.retries => None,
                    Err(Unverified(Timeout(_))) if !timed_out => {
                        timed_out = true;
                        back_off.next().filter(|_| started.elapsed() < LONGEST_RETRIED_TIMEOUT)
                    }
                    // The host's limiter holds every request to it for the time that it named.
                    Err(Unverified(RetryAfter(_, wait))) => back_off.next().filter(|_| *wait <= LONGEST_WAIT),
                    Err(Unverified(Status(408 | 425 | 429 | 500..600) | Connection(_))) => back_off.next(),
                    Err(Unverified(Unresolved)) => back_off.next_back().filter(|_| back_off.len() > 0),
                    _ => None,
                };
                let Some(wait) = wait else { return outcome };
                if !wait.is_zero() {
                    // Requests that failed together should not come back together.
                    tokio::time::sleep(wait.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
                }
                options.fresh = true;
            }
        })
    }

    /// Fetches a link with its tracking parameters, which a server may need. Redirects would carry them on, so those are
    /// followed without them where that works too.
    pub async fn fetch_as_written(&self, link: &Url, options: FetchOptions<'_>) -> FetchOutcome {
        let identity = self.scope.identity(link);
        if identity == link.as_str() {
            return self.fetch(link, options).await;
        }
        let written = self.scope.as_requested(link);
        let plain = Url::parse(&identity).unwrap_or_else(|_| written.clone());
        if written == plain || self.is_in_folder(link) || self.check_allowed(&written, options.source).is_err() {
            return self.fetch(&plain, options).await;
        }
        let mut fetched = self.fetch(&written, options).await;
        if fetched.redirects.is_empty() {
            fetched.url = plain;
            return fetched;
        }
        Some(self.fetch(&plain, options).await).filter(|plain| plain.result.is_ok()).unwrap_or(fetched)
    }

    /// Fetches the body of an API's response. The user named the address, so only the host's limits apply.
    pub async fn fetch_api_body(&self, url: &Url) -> Result<Bytes, FetchError> {
        let options = FetchOptions {
            accept: "application/json,*/*;q=0.5",
            fresh: true,
            ..FetchOptions::file(MAX_PAGE_BYTES, UrlSource::Configured)
        };
        let response = self.fetch(url, options).await.result?;
        if response.is_whole { Ok(response.body) } else { Err(UnverifiedReason::TooLarge(MAX_PAGE_BYTES).into()) }
    }

    /// Makes one try. Each hop passes the checks and the limiter of its own host, and gets only that host's
    /// credentials.
    pub(crate) async fn follow_redirects(&self, start: &Url, options: FetchOptions<'_>) -> FetchOutcome {
        let mut url = without_fragment(start);
        let (mut fragment, mut has_moved) = (None, false);
        let mut jar = CookieStore::default();
        let (mut hops, mut redirects) = (Vec::new(), Vec::new());
        let mut cookies = options.linked_from.map(|source| source.cookies.clone()).unwrap_or_default();
        let (mut redirect_cookies, mut error_page) = (Vec::new(), None);
        let result = loop {
            let hop = (url.clone(), cookie_header(&jar, &url));
            // A server may send a visitor back once, having noted something on its own side.
            if hops.len() > MAX_REDIRECTS || hops.iter().filter(|earlier| **earlier == hop).count() == 2 {
                break Err(UnverifiedReason::RedirectLoop.into());
            }
            let validators = options.validators.filter(|_| !options.fresh).and_then(|of| of(&url));
            let headers = self.headers_for(&url, &hop.1, &cookies, options);
            let response = match self.send_hop(&url, headers, validators.as_ref(), options).await {
                Ok(response) => response,
                Err(error) => break Err(error),
            };
            self.keep_site_cookies(&mut cookies, &url, &response.headers);
            if response.status == 404 && options.accept == ACCEPT_PAGE && response.is_html() {
                error_page = Some(Box::new(response.clone()));
            }
            if options.source == UrlSource::Linked && self.accepts(&url, response.status) {
                // An error page is nothing to read.
                break Ok(HttpResponse::without_body(response.status, HeaderMap::new()));
            }
            has_moved |= hops.is_empty() && matches!(response.status, 301 | 308);
            hops.push(hop);
            let mut next = match redirect_of(&response, &url) {
                None if response.status == NOT_MODIFIED && validators.is_some() => break Ok(response),
                None => break classify(response, self.body_limit_at(&url, options), self.is_in_folder(&url)),
                Some(Err(reason)) => break Err(reason.into()),
                // The link hands over to a mail program or an app.
                Some(Ok(next)) if !matches!(next.scheme(), "http" | "https") => break Ok(response),
                Some(Ok(next)) => next,
            };
            for cookie in response.headers.get_all(SET_COOKIE) {
                // A browser drops a malformed cookie too.
                let cookie = String::from_utf8_lossy(cookie.as_bytes());
                let _ = jar.parse(&cookie, &url);
                redirect_cookies.extend(cookie.split_once('=').map(|(name, _)| name.trim().to_owned()));
            }
            fragment = next.fragment().map(String::from).or(fragment);
            let own_fragment = next.fragment().and(fragment.as_deref());
            next.set_fragment(None);
            self.hide_password(&mut next);
            let mut hop = RedirectHop::of(response.status, &response.headers, next.clone());
            hop.to.set_fragment(own_fragment);
            redirects.push(hop);
            url = next;
            if let Some(is_known_alive) = options.is_known_alive
                && is_known_alive(&url).await
            {
                break Ok(response);
            }
        };
        url.set_fragment(fragment.as_deref());
        FetchOutcome { url, has_moved, redirects, cookies, redirect_cookies, error_page, result }
    }

    /// Whether another host's `[[host]] accept` makes this status a sign of life.
    fn accepts(&self, url: &Url, status: u16) -> bool {
        let mut hosts =
            self.config.hosts.iter().filter(|host| host.accept.iter().any(|range| range.0.contains(&status)));
        !(200..300).contains(&status) && !self.is_on_site(url) && hosts.any(|host| host.matches(url))
    }

    /// Returns the headers of one hop. `hop_cookies` are those that this fetch's own redirects have set.
    fn headers_for(&self, url: &Url, hop_cookies: &str, cookies: &SiteCookies, options: FetchOptions<'_>) -> HeaderMap {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(options.accept))]);
        if options.fresh {
            headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        }
        add_cookies(&mut headers, hop_cookies.as_bytes());
        self.add_site_cookies(cookies, url, &mut headers);
        match options.linked_from {
            Some(source) => source.add_referrer(url, &mut headers),
            // A link that is checked by itself is still on one of the site's pages.
            None if options.source == UrlSource::Linked => {
                let (page, policy) = (self.scope.root().clone(), ReferrerPolicy::SameOrigin);
                LinkSource { page, policy, cookies: SiteCookies::default() }.add_referrer(url, &mut headers);
            }
            None => {}
        }
        if options.as_browser && options.source == UrlSource::Linked && !self.scope.is_own_host(url) {
            add_browser_headers(&mut headers, options.accept, self.config.crawl.user_agent.is_some());
        }
        headers
    }

    async fn send_hop(
        &self,
        url: &Url,
        headers: HeaderMap,
        validators: Option<&CacheValidators>,
        options: FetchOptions<'_>,
    ) -> Result<HttpResponse, FetchError> {
        let body_limit = self.body_limit_at(url, options);
        let request = HttpRequest { url, method: Method::GET, headers, body: None, body_limit };
        match validators {
            Some(known) => self.send_if_changed(request, known, options.source).await,
            None => self.send(request, options.source).await,
        }
    }

    /// Returns how much to read. Another host's pages are not read, unless the start may be moving there.
    fn body_limit_at(&self, url: &Url, options: FetchOptions<'_>) -> BodyLimit {
        match options.body_limit {
            BodyLimit::Page if options.source != UrlSource::Start && !self.is_on_site(url) => BodyLimit::Preview,
            body_limit => body_limit,
        }
    }
}

/// Tells what the last response of a fetch proves.
fn classify(response: HttpResponse, body_limit: BodyLimit, is_from_folder: bool) -> Result<HttpResponse, FetchError> {
    let status = response.status;
    let may_challenge = !is_from_folder && (status >= 400 || response.is_html() || response.body.is_empty());
    if may_challenge && is_challenge(status, &response.headers, &response.body) {
        return Err(UnverifiedReason::Challenge(status).into());
    }
    let is_cut =
        matches!(body_limit, BodyLimit::Page) && (response.is_html() || response.is_css()) && !response.is_whole;
    match (status, retry_after(&response.headers)) {
        (200..300, _) if is_cut => Err(UnverifiedReason::TooLarge(MAX_PAGE_BYTES).into()),
        (200..300, _) => Ok(response),
        (404 | 410, _) => Err(DeadReason::Status(status).into()),
        (429 | 503, Some(wait)) => Err(UnverifiedReason::RetryAfter(status, wait).into()),
        _ => Err(UnverifiedReason::Status(status).into()),
    }
}

/// Returns where the response redirects to, if it is a redirect.
fn redirect_of(response: &HttpResponse, from: &Url) -> Option<Result<Url, UnverifiedReason>> {
    let location = match response.status {
        301..=303 | 307 | 308 => response.headers.get(LOCATION)?.as_bytes(),
        200 => refresh_at_once(response.headers.get(REFRESH)?.to_str().ok()?)?.as_bytes(),
        _ => return None,
    };
    // Bytes outside ASCII are sent back as they came, whatever their encoding.
    let location = percent_encoding::percent_encode(location, percent_encoding::CONTROLS).to_string();
    let invalid = |error| UnverifiedReason::Other(format!("redirects to no valid address ({error})").into());
    Some(from.join(&location).map_err(invalid))
}

/// Returns the address in `Refresh: 0; url=/next`, which some frameworks send in place of a redirect.
fn refresh_at_once(header: &str) -> Option<&str> {
    let (delay, rest) = header.split_once([';', ','])?;
    let (key, address) = rest.split_once('=')?;
    (delay.trim() == "0" && key.trim().eq_ignore_ascii_case("url")).then(|| address.trim().trim_matches(['"', '\'']))
}
