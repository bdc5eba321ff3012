//! Notices that a login's session has ended during a crawl, and which request ended it.
//!
//! A server need not say so. The watch therefore learns how one page, the control, looks to the user and to a
//! stranger, and asks for that page again every few requests.
//!
//! The control is the page that the login ended on, or else the start page. It is asked for once or twice without its
//! cookies, and with them after every eighth request and after any redirect or error. If the site does not clear its
//! cookie, several requests may have been under way, and the message lists them all. If both pages look the same to a
//! stranger, only a cleared cookie shows the end.

use std::hash::BuildHasher;
use std::time::Instant;

use reqwest::Method;
use reqwest::header::{ACCEPT, CACHE_CONTROL, HeaderMap, HeaderValue, LOCATION};
use rustc_hash::{FxBuildHasher, FxHashSet};
use sitemend_base::locked;
use sitemend_base::wording::shorten;
use sitemend_page::name_of;
use url::Url;

use crate::login_session::SessionRequest;
use crate::navigation_headers::ACCEPT_PAGE;
use crate::{BodyLimit, Crawler, HttpRequest, NOT_MODIFIED, UrlSource, side_effect_urls};

/// The control page is requested after this many ordinary responses, and at once after any other.
const RESPONSES_PER_CHECK: usize = 8;
/// A page that changes at random can look like the stranger's by chance, but not this many times in a row.
const CHECKS_TO_BE_SURE: usize = 5;

/// One crawl's watch. Without a login it does nothing.
pub struct SessionWatch {
    crawler: Crawler,
    control: Option<ControlPage>,
    started: Instant,
    /// The session was alive at this time or later.
    alive: Instant,
}

struct ControlPage {
    url: Url,
    user: StatusAndRedirect,
    stranger: ControlResponse,
    /// The words that only the user is shown.
    user_only_words: FxHashSet<u64>,
}

/// An answer's status, and the path that it redirects to.
type StatusAndRedirect = (u16, Option<String>);

struct ControlResponse {
    status_and_redirect: StatusAndRedirect,
    words: FxHashSet<u64>,
}

impl Crawler {
    /// Starts to watch the session. Call this before the crawl follows its first link.
    pub async fn watch_session(&self) -> SessionWatch {
        let mut control = None;
        if self.has_session() && self.folder.is_none() {
            let landing = locked(&self.session).landing.clone();
            for url in landing.into_iter().chain([self.config.url().clone()]) {
                if control.is_none() && self.scope.is_own_origin(&url) && !side_effect_urls::has_side_effect(&url) {
                    control = ControlPage::learn(self, url).await;
                }
            }
        }
        SessionWatch { crawler: self.clone(), control, started: Instant::now(), alive: Instant::now() }
    }

    /// Requests the control page. Returns `None` if the response says nothing about the session.
    async fn fetch_control(&self, url: &Url) -> Option<ControlResponse> {
        let headers = [(ACCEPT, ACCEPT_PAGE), (CACHE_CONTROL, "no-cache")];
        let headers = HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        let request = HttpRequest { url, method: Method::GET, headers, body: None, body_limit: BodyLimit::Page };
        let response = self.send(request, UrlSource::Configured).await.ok();
        let response = response.filter(|response| !matches!(response.status, 429 | 500..))?;
        let location = response.headers.get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
        let text = String::from_utf8_lossy(&response.body);
        // What has a digit may be a time or a token, and differ in every answer.
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.contains(char::is_numeric));
        Some(ControlResponse {
            status_and_redirect: (response.status, location.map(|location| location.path().into())),
            words: words.map(|word| FxBuildHasher.hash_one(word)).collect(),
        })
    }
}

impl ControlPage {
    /// Learns how the page differs for the user. Returns `None` if it is the same for everyone.
    async fn learn(crawler: &Crawler, url: Url) -> Option<Self> {
        let (as_user, as_stranger) = (crawler.unrecorded(), crawler.logged_out());
        let (user, stranger) = (as_user.fetch_control(&url).await?, as_stranger.fetch_control(&url).await?);
        let mut user_only_words = &user.words - &stranger.words;
        if user.status_and_redirect == stranger.status_and_redirect && !user_only_words.is_empty() {
            user_only_words = &(&user_only_words & &as_user.fetch_control(&url).await?.words)
                - &as_stranger.fetch_control(&url).await?.words;
        }
        let differs = user.status_and_redirect != stranger.status_and_redirect || !user_only_words.is_empty();
        differs.then_some(Self { url, user: user.status_and_redirect, stranger, user_only_words })
    }

    fn looks_logged_out(&self, response: &ControlResponse) -> bool {
        let has_most_of = |words: &FxHashSet<u64>| 2 * words.intersection(&response.words).count() > words.len();
        response.status_and_redirect == self.stranger.status_and_redirect
            && (response.status_and_redirect != self.user
                || !has_most_of(&self.user_only_words) && has_most_of(&self.stranger.words))
    }
}

impl SessionWatch {
    /// Says why the crawl must stop, if its session has ended. `is_last` means that it has nothing left to request.
    pub async fn check(&mut self, is_last: bool) -> Option<(String, &'static str)> {
        if !self.crawler.has_session() {
            return None;
        }
        let unchecked = self.unchecked();
        let responses = || unchecked.iter().filter_map(|request| request.response);
        let has_ended = if self.control.is_some() {
            let is_odd = responses()
                .any(|response| response.ends_cookie || response.status >= 300 && response.status != NOT_MODIFIED);
            (is_last || is_odd || responses().count() >= RESPONSES_PER_CHECK) && self.control_shows_the_end().await
        } else {
            responses().any(|response| response.ends_cookie)
        };
        if !has_ended {
            return None;
        }
        locked(&self.crawler.session).has_ended = true;
        Some(explain(&suspects(&self.unchecked())))
    }

    /// Lists the requests that may have reached the server since the session was last seen alive.
    fn unchecked(&self) -> Vec<SessionRequest> {
        let is_unchecked = |request: &&SessionRequest| {
            request.sent >= self.started && request.response.is_none_or(|response| response.at >= self.alive)
        };
        locked(&self.crawler.session).requests.iter().filter(is_unchecked).cloned().collect()
    }

    async fn control_shows_the_end(&mut self) -> bool {
        let Some(control) = &self.control else { return false };
        for earlier_checks in 0..CHECKS_TO_BE_SURE {
            let asked = Instant::now();
            let Some(response) = self.crawler.unrecorded().fetch_control(&control.url).await else { return false };
            if !control.looks_logged_out(&response) {
                self.alive = asked;
                // A session does not come back, so this page does not tell whether there is one.
                if earlier_checks > 0 {
                    self.control = None;
                }
                return false;
            }
        }
        true
    }
}

/// Lists the requests that may have ended the session, the likeliest first.
fn suspects(unchecked: &[SessionRequest]) -> Vec<&Url> {
    let ends_cookie = |request: &&SessionRequest| request.response.is_some_and(|response| response.ends_cookie);
    if let Some(first) = unchecked.iter().filter(ends_cookie).min_by_key(|request| request.response.map(|one| one.at)) {
        return vec![&first.url];
    }
    let mut suspects: Vec<&SessionRequest> = unchecked.iter().collect();
    // What the site refused did nothing, and neither does a picture or a style sheet.
    suspects.retain(|request| request.response.is_none_or(|response| response.status < 400 && !response.is_file));
    // A logout usually sends the user on, and is the first request to be answered so.
    suspects.sort_by_key(|request| match request.response {
        Some(response) => (response.status < 300, response.at),
        None => (true, request.sent),
    });
    suspects.into_iter().map(|request| &request.url).collect()
}

fn explain(suspects: &[&Url]) -> (String, &'static str) {
    const EXCLUDE: &str = "Name that address in `[crawl] exclude`, and run it again.";
    let names: Vec<_> = suspects.iter().map(|url| shorten(name_of(url), 200)).collect();
    match &names[..] {
        [] => ("the login's session ended".into(), "Give the account a session that lasts longer."),
        [only] => (format!("the login's session ended when {only} was requested"), EXCLUDE),
        several => {
            let reason = "the login's session ended. Unless it expired, one of these requests ended it";
            (format!("{reason}, the likeliest first: {}", several.join(", ")), EXCLUDE)
        }
    }
}
