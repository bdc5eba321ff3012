//! A crawl that is logged in: the cookies that a login journey gave it, and what it has requested with them.
//! Both live in memory only.

mod watch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use reqwest::header::{HeaderMap, SET_COOKIE};
use sitemend_base::locked;
use url::Url;

use crate::http::cookies::{LoginCookies, add_cookies};
use crate::{BrowserCookie, Crawler, HttpResponse};

/// Under these paths a mere GET acts for a user who is logged in: it locks a post, or starts a draft.
const BACK_OFFICES: [&str; 2] = ["/wp-admin/", "/ghost/"];
const FOR_READERS: [&str; 2] = ["/wp-admin/admin-ajax.php", "/ghost/api/content/"];
/// Parts of the names that sites give to the cookie of a login.
const SESSION_NAMES: [&str; 9] = ["sess", "sid", "auth", "login", "logged", "token", "jwt", "user", "remember"];
/// This is far more requests than are ever made between two checks of the session.
const MAX_RECORDED_REQUESTS: usize = 256;

#[derive(Default)]
pub(super) struct LoginSession {
    /// The login's cookies, as journeys give them back to Chrome.
    cookies: Vec<BrowserCookie>,
    /// The same cookies, for the crawl's own requests.
    jar: LoginCookies,
    /// The page that the login ended on.
    landing: Option<Url>,
    has_ended: bool,
    /// The latest requests to the site, the oldest first.
    requests: VecDeque<SessionRequest>,
}

/// One request that was made with the session.
#[derive(Clone)]
struct SessionRequest {
    url: Url,
    sent: Instant,
    response: Option<SessionResponse>,
}

#[derive(Clone, Copy)]
struct SessionResponse {
    at: Instant,
    status: u16,
    /// Whether it is a picture, a script or a download.
    is_file: bool,
    /// Whether it tells the browser to drop the login's cookie.
    ends_cookie: bool,
}

impl Crawler {
    /// Logs in this crawler and all its clones.
    pub fn set_session(&self, cookies: Vec<BrowserCookie>) {
        let mut state = locked(&self.session);
        state.jar = LoginCookies::new(cookies.clone());
        (state.cookies, state.has_ended) = (cookies, false);
    }

    pub fn session_cookies(&self) -> Vec<BrowserCookie> {
        locked(&self.session).cookies.clone()
    }

    /// Names the page that the login ended on, which is the likeliest to show whether the session is alive.
    pub fn set_login_landing(&self, url: &Url) {
        locked(&self.session).landing = Some(url.clone());
    }

    /// Whether a crawl has seen the session end, so that what it read may be what a stranger sees.
    pub fn has_lost_session(&self) -> bool {
        locked(&self.session).has_ended
    }

    /// Whether the site may take the crawler for one of its users, by a journey or by credentials in the config.
    pub fn is_logged_in(&self) -> bool {
        let crawl = &self.config.crawl;
        let is_credential = |name: &String| ["cookie", "authorization"].contains(&&*name.trim().to_ascii_lowercase());
        !crawl.cookies.is_empty()
            || crawl.basic_auth.is_some()
            || crawl.headers.keys().any(is_credential)
            || !locked(&self.session).cookies.is_empty()
    }

    /// Whether it has a login that a request can end.
    fn has_session(&self) -> bool {
        let crawl = &self.config.crawl;
        crawl.cookies.keys().any(|name| names_a_session(name))
            || crawl.headers.keys().any(|name| name.trim().eq_ignore_ascii_case("cookie"))
            || !locked(&self.session).cookies.is_empty()
    }

    pub(crate) fn may_be_login_cookie(&self, name: &str) -> bool {
        self.has_session()
            && (names_a_session(name) || locked(&self.session).cookies.iter().any(|cookie| cookie.name == name))
    }

    /// Returns a crawler without the journey's cookies, for a browser that keeps its cookies itself.
    pub fn without_session(&self) -> Self {
        Self { session: Arc::default(), ..self.clone() }
    }

    /// Returns a crawler with neither the journey's cookies nor the config's.
    fn logged_out(&self) -> Self {
        Self { http: self.http.without_cookies(), ..self.without_session() }
    }

    /// Returns a crawler with the same cookies, whose requests are not recorded with this one's.
    fn unrecorded(&self) -> Self {
        let copy = self.without_session();
        copy.set_session(self.session_cookies());
        copy
    }

    /// Notes a request that carries the session. Returns the time by which [`Self::record_response`] finds it.
    pub(super) fn record_request(&self, url: &Url) -> Option<Instant> {
        if !(self.has_session() && self.scope.is_own_origin(url)) {
            return None;
        }
        let (requests, sent) = (&mut locked(&self.session).requests, Instant::now());
        if requests.len() == MAX_RECORDED_REQUESTS {
            requests.pop_front();
        }
        requests.push_back(SessionRequest { url: url.clone(), sent, response: None });
        Some(sent)
    }

    /// Notes how a request ended. Without a response, it counts as refused.
    pub(super) fn record_response(&self, url: &Url, sent: Instant, response: Option<&HttpResponse>) {
        let recorded = SessionResponse {
            at: Instant::now(),
            status: response.map_or(503, |response| response.status),
            is_file: response.is_some_and(|response| response.status == 200 && is_file(response)),
            ends_cookie: response.is_some_and(|response| self.ends_cookie(url, response)),
        };
        let requests = &mut locked(&self.session).requests;
        if let Some(request) = requests.iter_mut().rfind(|request| request.sent == sent && request.url == *url) {
            request.response = Some(recorded);
        }
    }

    fn ends_cookie(&self, url: &Url, response: &HttpResponse) -> bool {
        let state = locked(&self.session);
        let is_the_logins = |name: &str| {
            let from_journey = state.cookies.iter().any(|cookie| cookie.name == name);
            let is_sent = from_journey || state.cookies.is_empty();
            is_sent && names_a_session(name) || from_journey && state.cookies.len() == 1
        };
        let headers = response.headers.get_all(SET_COOKIE).iter().filter_map(|header| header.to_str().ok());
        let mut cookies = headers.filter_map(|header| cookie_store::Cookie::parse(header, url).ok());
        cookies.any(|cookie| (cookie.is_expired() || cookie.value().is_empty()) && is_the_logins(cookie.name()))
    }

    /// Adds the login's cookies to a request. They go to the site's own origin, and nowhere else.
    pub(super) fn add_session(&self, url: &Url, headers: &mut HeaderMap) {
        let state = locked(&self.session);
        let has = |parts: [&str; 2]| parts.iter().any(|part| url.path().contains(part));
        if state.cookies.is_empty() || !self.scope.is_own_origin(url) || has(BACK_OFFICES) && !has(FOR_READERS) {
            return;
        }
        // One at a time, so that of two cookies with one name only the first is sent.
        for cookie in state.jar.matching(url) {
            add_cookies(headers, cookie.as_bytes());
        }
    }
}

fn names_a_session(cookie: &str) -> bool {
    let name = cookie.to_ascii_lowercase();
    SESSION_NAMES.iter().any(|part| name.contains(part)) && !name.contains("csrf") && !name.contains("xsrf")
}

fn is_file(response: &HttpResponse) -> bool {
    let kinds = ["image/", "font/", "audio/", "video/", "css", "javascript", "pdf"];
    response.content_type().is_some_and(|given| kinds.iter().any(|kind| given.contains(kind)))
}
