//! What a served page tells search engines about listing it.

use reqwest::header::{HeaderMap, LINK};
use serde::{Deserialize, Serialize};
use sitemend_base::address::{host_and_port, is_web};
use sitemend_base::fingerprint::fingerprint_of_parts;
use sitemend_base::site::SiteScope;
use sitemend_base::wording::shorten;
use sitemend_crawl::SEARCH_ENGINES;
use sitemend_page::Page;

use crate::page_anchors::is_redirect_stub;

const ROBOTS_TAG: &str = "x-robots-tag";
const MAX_HOST_CHARS: usize = 260;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct PageIndexing {
    pub is_noindex: bool,
    /// The host of its canonical address, if that is not the site's.
    pub canonical_host: Option<Box<str>>,
    /// The page only sends its reader on. Generators mark such a page `noindex` when the real one has moved.
    pub is_redirect: bool,
    /// A hash of the headers that have a say. A server can change them, and still answer that the page is unchanged.
    headers: u64,
}

impl PageIndexing {
    pub(crate) fn of(page: &Page, headers: &HeaderMap, scope: &SiteScope) -> Self {
        let metas = page.elements_named(&["meta"]).filter(|meta| meta.attribute("name").is_some_and(is_search_agent));
        let mut directives = metas.filter_map(|meta| meta.attribute("content")).chain(values(headers, ROBOTS_TAG));
        let elsewhere = page.canonical.as_ref().filter(|url| is_web(url) && !scope.is_own_host(url));
        Self {
            is_noindex: directives.any(says_noindex),
            canonical_host: elsewhere.map(|url| shorten(host_and_port(url), MAX_HOST_CHARS).into()),
            is_redirect: is_redirect_stub(page),
            headers: hash_of(headers),
        }
    }

    /// Whether this still holds for an unchanged page that is now sent with these headers.
    pub(crate) fn holds_with(&self, headers: &HeaderMap) -> bool {
        self.headers == hash_of(headers)
    }
}

fn values<'h>(headers: &'h HeaderMap, name: &str) -> impl Iterator<Item = &'h str> + use<'h> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
}

fn hash_of(headers: &HeaderMap) -> u64 {
    let canonicals = values(headers, LINK.as_str()).filter(|link| link.to_ascii_lowercase().contains("canonical"));
    fingerprint_of_parts(values(headers, ROBOTS_TAG).chain(canonicals))
}

fn is_search_agent(name: &str) -> bool {
    let name = name.trim();
    name.eq_ignore_ascii_case("robots") || SEARCH_ENGINES.iter().any(|engine| name.eq_ignore_ascii_case(engine.token))
}

/// Reads a list such as `googlebot: noindex, nofollow`. A crawler's name holds for all that follows it.
fn says_noindex(list: &str) -> bool {
    let mut applies = true;
    for part in list.to_ascii_lowercase().split([',', ';']) {
        let directives = match part.split_once(':').map(|(name, rest)| (name.trim(), rest)) {
            None => part,
            // These directives have a value. A date's own comma leaves a part with spaces before its colon.
            Some((name, _)) if name.starts_with("max-") || name == "unavailable_after" || name.contains(' ') => name,
            Some((agent, rest)) => {
                applies = is_search_agent(agent);
                rest.split(':').next().unwrap_or_default()
            }
        };
        if applies && directives.split_whitespace().any(|word| matches!(word, "noindex" | "none")) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(html: &str) -> PageIndexing {
        PageIndexing::of(
            &Page::sample(html),
            &HeaderMap::new(),
            &SiteScope::around(&Page::SAMPLE_SITE.parse().unwrap()),
        )
    }

    #[test]
    fn noindex_counts_only_where_it_is_meant_for_a_search_engine() {
        for (list, expected) in [
            ("NOINDEX, follow", true),
            ("nofollow noindex", true),
            ("none", true),
            ("googlebot: nofollow, noindex", true),
            ("max-snippet:-1, noindex", true),
            ("unavailable_after: Fri, 25 Jun 2030 15:00:00 PST, noindex", true),
            ("otherbot: nofollow, noindex", false),
            ("index, max-image-preview: none", false),
            ("googlebot: max-image-preview: none", false),
            ("noimageindex", false),
        ] {
            assert_eq!(says_noindex(list), expected, "{list}");
        }
        assert!(of("<meta name=robots content=index><meta name=Googlebot content=noindex>").is_noindex);
        assert!(!of("<meta name=description content=noindex>").is_noindex);
    }

    #[test]
    fn only_another_hosts_canonical_is_kept() {
        let host = |href: &str| of(&format!("<link rel=canonical href='{href}'>")).canonical_host;
        assert_eq!(host("https://staging.example.com/a").as_deref(), Some("staging.example.com"));
        assert_eq!(["/b", "http://example.com/a"].map(host), [None, None]);
    }
}
