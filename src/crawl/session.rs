//! The cookies that a login journey gave the crawl. They live in memory only.

use std::sync::{Arc, Mutex};

use reqwest::header::HeaderMap;
use url::Url;

use super::credentials::add_cookies;
use super::{Crawler, locked};
use crate::browser::Cookie;

/// Where a mere GET acts for a user who is logged in: it locks a post, or starts a draft.
const BACK_OFFICES: [&str; 2] = ["/wp-admin/", "/ghost/"];
const FOR_READERS: [&str; 2] = ["/wp-admin/admin-ajax.php", "/ghost/api/content/"];

#[derive(Clone, Default)]
pub(super) struct Session(Arc<Mutex<Vec<Cookie>>>);

impl Crawler {
    /// For this crawler and all its clones.
    pub fn set_session(&self, cookies: Vec<Cookie>) {
        *locked(&self.session.0) = cookies;
    }

    pub fn session(&self) -> Vec<Cookie> {
        locked(&self.session.0).clone()
    }

    /// For a browser that keeps its cookies itself.
    pub fn without_session(&self) -> Self {
        Self { session: Session::default(), ..self.clone() }
    }

    /// The session goes to the site's own origin, and nowhere else.
    pub(super) fn add_session(&self, url: &Url, headers: &mut HeaderMap) {
        let cookies = locked(&self.session.0);
        let has = |parts: [&str; 2]| parts.iter().any(|part| url.path().contains(part));
        if cookies.is_empty() || !self.scope.is_own_origin(url) || has(BACK_OFFICES) && !has(FOR_READERS) {
            return;
        }
        let mut sent: Vec<&Cookie> = cookies.iter().filter(|cookie| is_for(cookie, url)).collect();
        sent.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        sent.iter().for_each(|cookie| add_cookies(headers, format!("{}={}", cookie.name, cookie.value).as_bytes()));
    }
}

/// RFC 6265, section 5.4.
fn is_for(cookie: &Cookie, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_in_domain = host == cookie.domain.trim_start_matches('.')
        || cookie.domain.starts_with('.') && host.ends_with(&cookie.domain);
    let rest = url.path().strip_prefix(&cookie.path);
    let is_in_path = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || cookie.path.ends_with('/'));
    is_in_domain && is_in_path && (!cookie.secure || url.scheme() == "https" || crate::config::values::is_loopback(url))
}
