//! What a reader's browser takes along from the page on which it follows a link: its address, and the site's cookies.
//!
//! Cookies follow the links, and are not shared by the whole crawl. Otherwise one link to a language switch would
//! change every page that happened to be requested after it.
//!
//! The `Referer` names the first page that has the link, as far as `Referrer-Policy`, `<meta name="referrer">`,
//! `referrerpolicy` and `rel="noreferrer"` allow. Other hosts get none from a site that has a login or headers in the
//! config, is on a private address, or has a name that only a proxy knows. A login's own cookies are never replaced. A
//! worker sends no `Referer` of the linking page, and no cookies but the login's.

use std::sync::Arc;

use cookie_store::Cookie;
use reqwest::header::{HeaderMap, HeaderValue, REFERER, SET_COOKIE};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_page::ReferrerPolicy;
use url::Url;

use crate::Crawler;
use crate::http::cookies::{add_cookies, cookie_header};
use crate::site_cookies::SiteCookies;

/// A browser keeps so many cookies for a site, of at most so many bytes each.
const MAX_COOKIES: usize = 180;
const MAX_COOKIE_BYTES: usize = 4_096;

/// The page that links to an address.
pub struct LinkSource {
    pub page: Url,
    pub policy: ReferrerPolicy,
    pub cookies: SiteCookies,
}

impl LinkSource {
    /// Whether a server is likely to answer a reader from either page in the same way.
    pub fn is_alike(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|one| (one.cookies.names, one.policy == ReferrerPolicy::NoReferrer));
        own == theirs
    }

    pub(crate) fn add_referrer(&self, url: &Url, headers: &mut HeaderMap) {
        let referrer = self.policy.referrer(&self.page, url).and_then(|text| HeaderValue::try_from(text).ok());
        headers.extend(referrer.map(|value| (REFERER, value)));
    }
}

impl Crawler {
    pub(crate) fn add_site_cookies(&self, cookies: &SiteCookies, url: &Url, headers: &mut HeaderMap) {
        if let Some(jar) = cookies.jar.as_ref().filter(|_| self.scope.is_own_origin(url)) {
            add_cookies(headers, cookie_header(jar, url).as_bytes());
        }
    }

    /// Takes in the cookies that a response sets, if it is the site's. A login's own are never replaced.
    pub(crate) fn keep_site_cookies(&self, cookies: &mut SiteCookies, url: &Url, headers: &HeaderMap) {
        let given = headers.get_all(SET_COOKIE).iter().filter(|_| self.scope.is_own_origin(url));
        let given = given.filter_map(|header| header.to_str().ok().filter(|text| text.len() <= MAX_COOKIE_BYTES));
        for cookie in given.filter_map(|header| Cookie::parse(header, url).ok()) {
            if self.may_be_login_cookie(cookie.name()) {
                continue;
            }
            let jar = Arc::make_mut(cookies.jar.get_or_insert_default());
            if jar.iter_any().count() < MAX_COOKIES {
                // A browser drops a cookie for another domain too.
                let _ = jar.insert(cookie.into_owned(), url);
                cookies.names = jar.iter_unexpired().fold(0, |hash, cookie| hash ^ fingerprint_of(cookie.name()));
            }
        }
    }

    /// Keeps the address of a site that is not open to all from other hosts.
    pub(crate) async fn withhold_referrer(&self, url: &Url, headers: &mut HeaderMap) {
        if !headers.contains_key(REFERER) || self.scope.is_own_host(url) {
            return;
        }
        let is_public = self.is_site_public.get_or_init(|| self.http.is_known_public(self.scope.root()));
        if self.is_logged_in() || self.config.has_site_login() || !*is_public.await {
            headers.remove(REFERER);
        }
    }
}
