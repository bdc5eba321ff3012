//! The one answer to "is this our site?", and which of the site's addresses are the same page.

use std::borrow::Cow;

use url::{Position, Url};

use crate::address::{host_and_port, registered_domain, without_fragment};

const PAGE_EXTENSIONS: &[&str] = &["asp", "aspx", "cfm", "htm", "html", "jsp", "php", "shtml", "xhtml"];
/// Tracking parameters say who is reading, and not what is read.
const TRACKING_PREFIXES: &[&str] = &["utm_", "mtm_", "hsa_"];
const TRACKING: &[&str] = &[
    "_ga",
    "_gl",
    "_hsenc",
    "_hsmi",
    "dclid",
    "fbclid",
    "gad_source",
    "gbraid",
    "gclid",
    "igshid",
    "jsessionid",
    "mc_cid",
    "mc_eid",
    "mkt_tok",
    "msclkid",
    "phpsessid",
    "pk_campaign",
    "pk_cid",
    "pk_content",
    "pk_cpn",
    "pk_keyword",
    "pk_kwd",
    "pk_medium",
    "pk_source",
    "pk_vid",
    "srsltid",
    "ttclid",
    "twclid",
    "wbraid",
    "yclid",
];

/// A site: an origin, and the folder on it that the site lives under.
///
/// "Ours" has several meanings, and each is a method. From the narrowest to the widest:
///
/// | method | accepts | decides |
/// | --- | --- | --- |
/// | [`contains`](Self::contains) | the origin, under the root | which pages are crawled |
/// | [`is_own_origin`](Self::is_own_origin) | the scheme, host and port | who gets credentials and cookies |
/// | [`is_own_origin_or_upgrade`](Self::is_own_origin_or_upgrade) | also its `https` form | where a journey may type a secret |
/// | [`is_own_host`](Self::is_own_host) | the host and port, in either scheme | which links are internal |
/// | [`contains_any_spelling`](Self::contains_any_spelling) | under the root, also as `www.` twin | which addresses the store knows |
/// | [`is_own_domain`](Self::is_own_domain) | the registered domain | which other sites are the same people's |
///
/// Only the two origin methods may ever decide where a secret goes.
#[derive(Clone, Debug)]
pub struct SiteScope {
    /// The root's path ends in a slash.
    root: Url,
}

impl SiteScope {
    /// Returns the site that `start` is the front page of. `/docs/`, `/docs` and `/docs/intro.html` all give `/docs/`.
    pub fn around(start: &Url) -> Self {
        let (folder, last) = start.path().rsplit_once('/').unwrap_or_default();
        let is_page_extension = |ending: &str| PAGE_EXTENSIONS.iter().any(|known| ending.eq_ignore_ascii_case(known));
        let is_file = last.is_empty() || last.rsplit_once('.').is_some_and(|(_, ending)| is_page_extension(ending));
        let mut root = start.clone();
        root.set_path(&format!("{}/", if is_file { folder } else { start.path() }));
        root.set_query(None);
        root.set_fragment(None);
        Self { root }
    }

    /// Returns the scope once the start has redirected to `landing`. A site that sends `/` to `/en/` is still all of `/`.
    pub fn moved_to(&self, landing: &Url) -> Self {
        let mut same_path = landing.clone();
        same_path.set_path(self.root.path());
        Some(Self::around(&same_path)).filter(|scope| scope.contains(landing)).unwrap_or_else(|| Self::around(landing))
    }

    pub fn root(&self) -> &Url {
        &self.root
    }

    /// Returns the scheme, host and port, with no slash after them.
    pub fn origin(&self) -> &str {
        &self.root[..Position::BeforePath]
    }

    /// Whether the address is on the site's origin and under its root.
    pub fn contains(&self, url: &Url) -> bool {
        self.is_own_origin(url) && self.is_under_root(url)
    }

    /// Whether the address has the site's exact scheme, host and port.
    pub fn is_own_origin(&self, url: &Url) -> bool {
        url.scheme() == self.root.scheme() && self.is_own_host(url)
    }

    /// Whether the address is on the site's origin, or on the `https` form of it when both use their default ports.
    pub fn is_own_origin_or_upgrade(&self, url: &Url) -> bool {
        self.is_own_origin(url) || url.scheme() == "https" && url.port().is_none() && self.is_own_host(url)
    }

    /// Whether the address has the site's host and port, in either scheme.
    pub fn is_own_host(&self, url: &Url) -> bool {
        host_and_port(url) == host_and_port(&self.root)
    }

    /// Whether the address is under the site's root, in either scheme, with `www.` or without.
    pub fn contains_any_spelling(&self, url: &Url) -> bool {
        let [own, other] = [&self.root, url].map(|url| host_and_port(url).trim_start_matches("www."));
        own == other && self.is_under_root(url)
    }

    /// Whether the address is on the site's host, or on another under the same registered domain, as the sites of a
    /// network are.
    pub fn is_own_domain(&self, url: &Url) -> bool {
        registered_domain(&self.root) == registered_domain(url) && url.port() == self.root.port()
    }

    fn is_under_root(&self, url: &Url) -> bool {
        let root = self.root.path();
        url.path().starts_with(root) || root.strip_suffix('/') == Some(url.path())
    }

    /// Returns the address to request: as it is written, but on the site without a user name.
    pub fn as_requested(&self, url: &Url) -> Url {
        let mut requested = without_fragment(url);
        if self.is_own_host(url) {
            // These fail only for an address without a host.
            let _ = (requested.set_username(""), requested.set_password(None));
        }
        requested
    }

    /// Returns the [`Self::identity`] of an address without a fragment. It parses only the few that could change.
    pub fn identity_of<'a>(&self, address: &'a str) -> Cow<'a, str> {
        let url = memchr::memchr2(b'@', b'?', address.as_bytes()).and_then(|_| Url::parse(address).ok());
        url.map_or(address.into(), |url| self.identity(&url).into_owned().into())
    }

    /// Returns the address under which a target is remembered: without its fragment, and on the site without a user
    /// name or tracking parameters. Another host's address stays as written.
    pub fn identity<'a>(&self, url: &'a Url) -> Cow<'a, str> {
        if url[Position::BeforeUsername..Position::BeforeHost].contains('@') && self.is_own_host(url) {
            let plain = Url::parse(&format!("{}://{}", url.scheme(), &url[Position::BeforeHost..]));
            return plain.map_or_else(|_| url.to_string(), |plain| self.identity(&plain).into_owned()).into();
        }
        let whole = &url[..Position::AfterQuery];
        let Some(query) = url.query().filter(|_| self.is_own_host(url)) else { return whole.into() };
        if !query.split('&').any(is_tracking) {
            return whole.into();
        }
        let kept = query.split('&').filter(|pair| !is_tracking(pair)).collect::<Vec<_>>().join("&");
        format!("{}{}{kept}", &url[..Position::AfterPath], if kept.is_empty() { "" } else { "?" }).into()
    }
}

/// Whether this pair of a query, such as `utm_source=x`, is a tracking parameter.
pub fn is_tracking(pair: &str) -> bool {
    let name = pair.split('=').next().unwrap_or(pair).to_ascii_lowercase();
    TRACKING.contains(&&*name) || TRACKING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("https://example.com").unwrap().join(path).unwrap()
    }

    #[test]
    fn a_scope_is_the_start_s_folder() {
        for start in ["/docs", "/docs/", "/docs/Index.HTML?x=1"] {
            let scope = SiteScope::around(&url(start));
            let inside = ["/docs", "/docs/a/b", "/docs-old", "/", "http://example.com/docs/"];
            assert_eq!(inside.map(|path| scope.contains(&url(path))), [true, true, false, false, false], "{start}");
        }
        assert_eq!(SiteScope::around(&url("/v1.2")).root().path(), "/v1.2/");
    }

    #[test]
    fn a_redirect_moves_the_scope_only_when_it_leaves_it() {
        let moved = |from, to| SiteScope::around(&url(from)).moved_to(&url(to)).root().to_string();
        assert_eq!(moved("/", "/en/home"), "https://example.com/");
        assert_eq!(moved("/", "https://www.example.com/en/"), "https://www.example.com/");
        assert_eq!(moved("/latest/", "/v3/index.html"), "https://example.com/v3/");
    }

    #[test]
    fn a_sister_site_shares_the_host_or_the_registered_domain() {
        for (site, address, is) in [
            ("https://example.com/docs/", "http://example.com/shop", true),
            ("https://www.example.co.uk/", "https://news.example.co.uk/a", true),
            ("https://example.co.uk/", "https://other.co.uk/", false),
            ("https://one.github.io/", "https://other.github.io/", false),
            ("http://127.0.0.1:8/", "http://127.1.0.1:8/", false),
        ] {
            assert_eq!(SiteScope::around(&url(site)).is_own_domain(&url(address)), is, "{address}");
        }
    }

    #[test]
    fn the_rest_of_the_host_is_not_the_store_s() {
        let site = SiteScope::around(&url("/docs/intro.html"));
        assert!(!SiteScope::around(&url("/v1.2")).contains_any_spelling(&url("/v1.1/a")));
        assert!(site.contains_any_spelling(&url("http://www.example.com/docs/a")));
        assert!(!site.contains_any_spelling(&url("/docs-2/")));
        assert!(!site.contains_any_spelling(&url("https://example.com:8/docs/")));
    }

    #[test]
    fn a_secret_may_follow_an_upgrade_to_https_and_no_other_change_of_origin() {
        for (site, address, is_origin, is_origin_or_upgrade) in [
            ("https://example.com/docs/", "https://example.com:443/a", true, true),
            ("http://example.com/", "https://example.com/", false, true),
            ("https://example.com/", "http://example.com/", false, false),
            ("http://example.com:8080/", "https://example.com:8080/", false, false),
            ("http://example.com:8080/", "https://example.com/", false, false),
            ("https://example.com/", "https://www.example.com/", false, false),
            ("https://example.com/", "https://example.com.example.org/", false, false),
            ("https://example.com/", "https://example.com@example.org/", false, false),
        ] {
            let (site, address) = (SiteScope::around(&url(site)), url(address));
            assert_eq!(site.is_own_origin(&address), is_origin, "{address}");
            assert_eq!(site.is_own_origin_or_upgrade(&address), is_origin_or_upgrade, "{address}");
        }
    }

    #[test]
    fn only_the_site_s_tracking_parameters_are_dropped() {
        let identity = |path| SiteScope::around(&url("/")).identity(&url(path)).into_owned();
        assert_eq!(identity("/a?utm_source=x&q=a%20b+c&FBCLID=1#top"), "https://example.com/a?q=a%20b+c");
        assert_eq!(identity("//me:pw@example.com/a?gclid=1"), "https://example.com/a");
        assert_eq!(identity("//example.org/a?gclid=1#x"), "https://example.org/a?gclid=1");
    }
}
