//! Cookies: from Chrome into a request.

use std::cmp::Reverse;

use cookie_store::{CookieStore, RawCookie};
use reqwest::header::{COOKIE, HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use sitemend_base::address::is_loopback;
use url::Url;

/// A cookie in the form in which Chrome gives and takes it. It has no `Debug`, as its value is a secret.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserCookie {
    pub name: String,
    pub value: String,
    /// The domain starts with a dot if its subdomains get the cookie too.
    domain: String,
    path: String,
    secure: bool,
    http_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
}

/// A login's cookies, in the order in which a browser sends them: the longest path first, and then as Chrome lists them.
/// Each has a store of its own, since one store loses that order, and merges a host's cookie with its domain's.
#[derive(Default)]
pub(crate) struct LoginCookies(Vec<CookieStore>);

impl LoginCookies {
    pub(crate) fn new(mut cookies: Vec<BrowserCookie>) -> Self {
        cookies.sort_by_key(|cookie| Reverse(cookie.path.len()));
        Self(cookies.into_iter().filter_map(store_of).collect())
    }

    /// Returns each cookie that goes to `url`, as `name=value`.
    pub(crate) fn matching(&self, url: &Url) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|store| store.matches(url)).map(|cookie| cookie.stripped().to_string())
    }
}

fn store_of(BrowserCookie { name, value, domain, path, secure, .. }: BrowserCookie) -> Option<CookieStore> {
    let setter = Url::parse(&format!("https://{}", domain.trim_start_matches('.'))).ok()?;
    // Chrome trusts every name under `localhost` without TLS, and the store only that one.
    let mut cookie = RawCookie::build((name, value)).path(path).secure(secure && !is_loopback(&setter));
    if domain.starts_with('.') {
        cookie = cookie.domain(domain);
    }
    let mut store = CookieStore::default();
    store.insert_raw(cookie.inner(), &setter).ok()?;
    Some(store)
}

/// Returns the `Cookie` header's value for a request to `url`. As in a browser, the longest path comes first.
pub(crate) fn cookie_header(jar: &CookieStore, url: &Url) -> String {
    let mut cookies = jar.matches(url);
    cookies.sort_by_key(|&cookie| (Reverse(cookie.path.len()), cookie.name_value()));
    cookies.iter().map(|cookie| cookie.stripped().to_string()).collect::<Vec<_>>().join("; ")
}

/// Adds to the `Cookie` header, of which a request may have only one. A name that it has already keeps its value.
pub(crate) fn add_cookies(headers: &mut HeaderMap, cookies: &[u8]) {
    fn pairs(header: &[u8]) -> impl Iterator<Item = &[u8]> {
        header.split(|&byte| byte == b';').map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty())
    }
    fn name(pair: &[u8]) -> Option<&[u8]> {
        pair.split(|&byte| byte == b'=').next()
    }
    let present = headers.get(COOKIE).map(HeaderValue::as_bytes).unwrap_or_default();
    let added = pairs(cookies).filter(|pair| pairs(present).all(|kept| name(kept) != name(pair)));
    let joined = pairs(present).chain(added).collect::<Vec<_>>().join(&b"; "[..]);
    if let Some(mut value) = HeaderValue::from_bytes(&joined).ok().filter(|value| !value.is_empty()) {
        value.set_sensitive(true);
        headers.insert(COOKIE, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what a request to `url` carries, of cookies that are each given as name, domain, path and `Secure`.
    fn sent(cookies: &[(&str, &str, &str, bool)], url: &str) -> String {
        let cookie = |&(name, domain, path, secure): &(&str, &str, &str, bool)| {
            let [name, value, domain, path] = [name, path, domain, path].map(String::from);
            BrowserCookie { name, value, domain, path, secure, http_only: true, same_site: None }
        };
        let login = LoginCookies::new(cookies.iter().map(cookie).collect());
        login.matching(&url.parse().unwrap()).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn only_a_domain_s_cookie_goes_to_its_subdomains() {
        let cookies = [("host", "example.com", "/", false), ("domain", ".example.com", "/", false)];
        assert_eq!(sent(&cookies, "http://example.com/"), "host=/; domain=/");
        assert_eq!(sent(&cookies, "http://www.example.com/"), "domain=/");
        assert_eq!(sent(&cookies, "http://notexample.com/"), "");
    }

    #[test]
    fn a_cookie_goes_to_its_path_and_the_longest_path_comes_first() {
        let cookies = [("a", "example.com", "/", false), ("a", "example.com", "/shop", false)];
        assert_eq!(sent(&cookies, "http://example.com/shop/cart"), "a=/shop; a=/");
        assert_eq!(sent(&cookies, "http://example.com/shopping"), "a=/");
    }

    #[test]
    fn a_host_s_cookie_and_its_domain_s_of_one_name_both_stay() {
        let cookies = [("sid", "example.com", "/", false), ("sid", ".example.com", "/", true)];
        assert_eq!(sent(&cookies, "http://example.com/"), "sid=/");
        assert_eq!(sent(&cookies, "https://example.com/"), "sid=/; sid=/");
    }

    #[test]
    fn a_secure_cookie_goes_without_tls_only_to_this_machine() {
        assert_eq!(sent(&[("a", "example.com", "/", true)], "https://example.com/"), "a=/");
        assert_eq!(sent(&[("a", "example.com", "/", true)], "http://example.com/"), "");
        for host in ["127.0.0.1", "[::1]", "localhost", "shop.localhost"] {
            assert_eq!(sent(&[("a", host, "/", true)], &format!("http://{host}:8080/")), "a=/", "{host}");
        }
    }
}
