//! Which addresses are the site, and which of them are the same page.

use std::borrow::Cow;

use url::{Position, Url};

use crate::host_limiter::host_and_port;

const PAGE_EXTENSIONS: &[&str] = &["asp", "aspx", "cfm", "htm", "html", "jsp", "php", "shtml", "xhtml"];
/// Parameters that say who is reading, and not what.
const TRACKING_PREFIXES: &[&str] = &["utm_", "mtm_", "pk_", "hsa_"];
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
    "srsltid",
    "ttclid",
    "twclid",
    "wbraid",
    "yclid",
];

/// The part of an origin that a crawl covers.
#[derive(Clone, Debug)]
pub struct SiteScope {
    /// Ends in a slash.
    root: Url,
}

impl SiteScope {
    /// `/docs/`, `/docs` and `/docs/intro.html` all give `/docs/`.
    pub fn around(start: &Url) -> Self {
        let (folder, last) = start.path().rsplit_once('/').unwrap_or_default();
        let extension = last.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        let is_file = last.is_empty() || extension.is_some_and(|extension| PAGE_EXTENSIONS.contains(&&*extension));
        let mut root = start.clone();
        root.set_path(&format!("{}/", if is_file { folder } else { start.path() }));
        root.set_query(None);
        root.set_fragment(None);
        Self { root }
    }

    /// The scope once the start has redirected to `landing`. A site that sends `/` to `/en/` is still all of `/`.
    pub fn moved_to(&self, landing: &Url) -> Self {
        let mut same_path = landing.clone();
        same_path.set_path(self.root.path());
        Some(Self::around(&same_path)).filter(|scope| scope.contains(landing)).unwrap_or_else(|| Self::around(landing))
    }

    pub fn root(&self) -> &Url {
        &self.root
    }

    /// The site's host and port, in either scheme.
    pub fn is_own_host(&self, url: &Url) -> bool {
        host_and_port(url) == host_and_port(&self.root)
    }

    pub fn is_own_origin(&self, url: &Url) -> bool {
        url.scheme() == self.root.scheme() && self.is_own_host(url)
    }

    pub fn contains(&self, url: &Url) -> bool {
        let root = self.root.path();
        self.is_own_origin(url) && (url.path().starts_with(root) || url.path() == &root[..root.len() - 1])
    }

    /// As [`Self::identity`], for an address without a fragment. Most need not be parsed.
    pub fn identity_of<'a>(&self, address: &'a str) -> Cow<'a, str> {
        let url = memchr::memchr2(b'@', b'?', address.as_bytes()).and_then(|_| Url::parse(address).ok());
        url.map_or(address.into(), |url| self.identity(&url).into_owned().into())
    }

    /// The address under which a target is asked for and remembered: without its fragment, and on the site
    /// without a user name or tracking parameters. Another host's address is sent as written.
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

fn is_tracking(pair: &str) -> bool {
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
    fn only_the_site_s_tracking_parameters_are_dropped() {
        let identity = |path| SiteScope::around(&url("/")).identity(&url(path)).into_owned();
        assert_eq!(identity("/a?utm_source=x&q=a%20b+c&FBCLID=1#top"), "https://example.com/a?q=a%20b+c");
        assert_eq!(identity("//me:pw@example.com/a?gclid=1"), "https://example.com/a");
        assert_eq!(identity("//example.org/a?gclid=1#x"), "https://example.org/a?gclid=1");
    }
}
