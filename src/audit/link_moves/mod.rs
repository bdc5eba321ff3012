//! Tells from a link's redirects whether its page has moved for good. The audit and the healer both ask here.
//!
//! [`link_move`] judges by the addresses. Only `confirmation` looks at the answers, and sends requests.

pub(crate) mod confirmation;
mod exclusions;
mod made_up_addresses;
mod wordpress_guess;

use percent_encoding::percent_decode_str;
use sitemend_base::address::{registered_domain, with_template_marks_encoded};
use sitemend_base::site::{SiteScope, is_tracking};
use sitemend_crawl::{RedirectHop, RedirectSender};
use sitemend_rules::link_move::LinkMove;
use url::{Position, Url};

use self::exclusions::is_no_move;
use self::wordpress_guess::may_be_guess;
use crate::address_parts::segments;

/// Besides tracking parameters, a redirect adds these to say where the reader came from. Ghost adds `ref` to a link.
const ORIGIN_PARAMETERS: &[&str] = &["ref", "redirected", "redirectedfrom", "redirected_from", "redirectfrom", "rdr"];

/// Whether a fetch with these redirects may show a move. It is cheap, and spares the rest any further work.
pub(crate) fn may_be_move(hops: &[RedirectHop]) -> bool {
    hops.iter().any(|hop| hop.sender != RedirectSender::Folder)
        && hops.iter().all(|hop| hop.is_permanent && !hop.varies_by_language)
}

/// Returns the move that the redirects of `link` show. The caller must know that they end at a living page.
pub(crate) fn link_move(link: &Url, hops: &[RedirectHop], site: &SiteScope, is_wordpress: bool) -> Option<LinkMove> {
    let last = hops.iter().rposition(|hop| hop.sender != RedirectSender::Folder).filter(|_| may_be_move(hops))?;
    let hops = &hops[..=last];
    let chain: Vec<&Url> = std::iter::once(link).chain(hops.iter().map(|hop| &hop.to)).collect();
    let end = &hops[last].to;
    // A redirect that changes only the query starts a session, or tidies up after one.
    if link[..Position::AfterPath] == end[..Position::AfterPath] || is_no_move(&chain, site) {
        return None;
    }
    let mut possible_guesses = Vec::new();
    for (&from, hop) in chain.iter().zip(hops) {
        // A proxy may drop the header by which WordPress signs its redirects.
        let is_by_wordpress = hop.sender == RedirectSender::WordPress
            || is_wordpress && hop.sender == RedirectSender::Unnamed && site.is_own_host(from);
        if is_by_wordpress && may_be_guess(from, &hop.to) {
            if !(is_wordpress && site.contains_any_spelling(from)) {
                return None;
            }
            possible_guesses.push((from.clone(), hop.to.clone()));
        }
    }
    let mut destination = end.clone();
    destination.set_query(Some(meaningful_query(end).join("&")).filter(|query| !query.is_empty()).as_deref());
    destination.set_fragment(hops.iter().rev().find_map(|hop| hop.to.fragment()));
    let is_own = |address: &Url| site.is_own_host(address) || site.contains_any_spelling(address);
    Some(LinkMove {
        is_within_site: chain.iter().all(|address| is_own(address)),
        changes_domain: registered_domain(link) != registered_domain(end) && !is_own(end),
        drops_query: meaningful_query(link).len() > meaningful_query(end).len(),
        final_query: end.query_pairs().into_owned().collect(),
        ends_at_page: false,
        doubt: None,
        destination: with_template_marks_encoded(&destination),
        possible_guesses,
    })
}

/// Returns the pairs of the query that say what is read, as they are written.
fn meaningful_query(address: &Url) -> Vec<&str> {
    let tells_origin = |pair: &str| {
        let name = pair.split('=').next().unwrap_or(pair);
        is_tracking(pair) || ORIGIN_PARAMETERS.iter().any(|known| name.eq_ignore_ascii_case(known))
    };
    address.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !tells_origin(pair)).collect()
}

/// Returns the path's segments, decoded and in lower case.
fn lower_segments(address: &Url) -> Vec<String> {
    let lower = |segment| percent_decode_str(segment).decode_utf8_lossy().to_lowercase();
    segments(address).into_iter().map(lower).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse("https://example.com/").unwrap().join(text).unwrap()
    }

    /// Judges a chain of permanent redirects, written as "/a > /b > /c".
    fn judge(chain: &str, sender: RedirectSender, is_wordpress: bool) -> Option<LinkMove> {
        let mut addresses = chain.split(" > ").map(url);
        let link = addresses.next().unwrap();
        let hops: Vec<_> = addresses
            .map(|to| RedirectHop {
                to,
                is_permanent: true,
                varies_by_language: false,
                variance: Default::default(),
                sender,
            })
            .collect();
        link_move(&link, &hops, &SiteScope::around(&url("/")), is_wordpress)
    }

    fn moved(chain: &str) -> Option<LinkMove> {
        judge(chain, RedirectSender::Unnamed, false)
    }

    #[test]
    fn an_ordinary_move_leads_to_its_end_without_what_tracks_the_reader() {
        for (chain, destination) in [
            ("/a > /a/", "/a/"),
            ("/a/index.html > /a/", "/a/"),
            ("/index.html > /", "/"),
            ("/old > /v2/section-1/ > /new?utm_source=old&id=1&redirectedfrom=x", "/new?id=1"),
            ("/old > /faq#wear > /faq/", "/faq/#wear"),
            ("/de/alt > /de/neu", "/de/neu"),
            ("/go/tutorial > /golang/tutorial", "/golang/tutorial"),
            ("/help/login > /support/login", "/support/login"),
            ("/apis > /designing-apis", "/designing-apis"),
            ("/latest-news > /news", "/news"),
            ("/about > /about-us", "/about-us"),
            ("/map.js > /js/map.js", "/js/map.js"),
            ("/site/page0.html > /v2/section-0/ > /membership/", "/membership/"),
            ("/docs/v3/old > /manual/v3/new", "/manual/v3/new"),
            ("/tool-1.2.tar.gz > /files/tool-1.2.tar.gz", "/files/tool-1.2.tar.gz"),
            ("/old > /[new]?x={{%param`key`%}}#{y}", "/%5Bnew%5D?x=%7B%7B%param%60key%60%%7D%7D#%7By%7D"),
            ("http://a.example/ > https://www.a.example/", "https://www.a.example/"),
            ("https://a.example/ > https://b.example/product/", "https://b.example/product/"),
            ("https://a.example/old1?ref=example.com > https://b.example/new?ref=example.com", "https://b.example/new"),
            ("http://a.example/wiki/IPv6 > https://www.a.example/wiki/IPv6", "https://www.a.example/wiki/IPv6"),
            ("https://a.example/old?tag=rust > https://a.example/new?tag=rust", "https://a.example/new?tag=rust"),
        ] {
            assert_eq!(moved(chain).map(|found| found.destination), Some(url(destination)), "{chain}");
        }
    }

    #[test]
    fn a_redirect_that_is_meant_to_stay_is_no_move() {
        for chain in [
            "/a > /a?sid=1",
            "/members > /login",
            "/members > /users/sign_in",
            "/members > /wp-login.php?reauth=1",
            "/members > /gate?next=%2Fmembers",
            "/members > https://accounts.a.example/start",
            "https://a.example/x > https://a.example/cookie-consent > https://a.example/y",
            "/docs/x > /en/docs/x",
            "/en/x > /en-US/x",
            "/de/x > /en/x",
            "/a1 > /ca/a1",
            "/a2 > /jp/a2",
            "/a2 > /ee/a2",
            "/docs/tool/a3 > /docs/tool/de/a3",
            "/a4.html > /a4.de.html",
            "/a4.html > /a4.html.de",
            "/a4.pdf > /a4_de.pdf",
            "/de/a5 > /a5",
            "https://a.example/x > https://m.a.example/x",
            "/download > /files/tool-1.2.3.zip",
            "/brochure > /files/spring.pdf",
            "/tool.zip > /tool-20240301.zip",
            "/docs/a6 > /docs/v3/a6",
            "/docs/a6 > /manual/4.x/a6",
            "/docs/a6 > /docs/16/a6",
            "/x > /y?hl=de",
            "https://a.example/x > https://de.a.example/x",
            "https://bit.ly/tripods > https://a.example/x",
            "https://a.example/x > https://amzn.to/tripods > https://b.example/y",
            "https://s.example/3xYz9Ab > https://a.example/x",
            "https://a.example/out?id=7 > https://b.example/y",
            "https://a.example/count?to=https://b.example/y > https://b.example/y",
            "/go/tripod > https://a.example/tripod",
            "https://a.example/x > https://a.example/y?tag=mine-20",
            "https://a.example/x?aff_id=7 > https://a.example/y",
            "https://a.example/x > https://a.example/y?ref=mine",
            "https://doi.org/10.1000/182 > https://a.example/paper",
            "http://127.0.0.2/10.1000/182 > http://127.0.0.2/paper",
            "https://purl.org/dc/terms > https://a.example/terms",
            "https://a.example/ark:/12025/654 > https://a.example/item",
            "/?p=123 > /hello/",
            "/docs/latest/x > /docs/v3/x",
            "/tool-stable.zip > /tool-1.2.zip",
            "/docs/x > /docs/3.12/x",
            "/gone > /",
            "/gone > /index.php?from=gone",
            "/index.php?page=gone > /",
            "https://a.example/blog/ > https://blog.a.example/",
            "/blog/gone > /blog/",
            "/ > /welcome/intro",
            "/gone > /errors/404.html",
            "/file.zip > https://cdn.a.example/file.zip?X-Amz-Signature=1",
            "https://a.example/x > http://a.example/y",
            "https://me:REDACTED@a.example/x > https://a.example/y",
        ] {
            assert_eq!(moved(chain), None, "{chain}");
        }
    }

    #[test]
    fn another_host_gets_only_the_query_that_the_redirects_carried_there() {
        for (link, end, new) in [
            ("/share?access_token=s#a", "//b.example/welcome", "//b.example/welcome#a"),
            ("/share?key=s&id=1&utm_source=x", "//b.example/y?id=1&utm_source=x", "//b.example/y?id=1&utm_source=x"),
            ("/share?key=s", "//b.example/y?id=7", "//b.example/y?id=7"),
            ("/share?key=s", "//www.example.com/y", "//www.example.com/y?key=s"),
            ("/share?a[b]=1", "//b.example/y?a[b]=1", "//b.example/y?a[b]=1"),
        ] {
            assert_eq!(moved(&format!("{link} > {end}")).unwrap().address_for(&url(link)), url(new), "{link}");
        }
    }

    #[test]
    fn only_another_registered_domain_may_have_been_sold() {
        for (chain, changes_domain) in [
            ("https://a.co.uk/x > https://docs.a.co.uk/y", false),
            ("https://a.co.uk/x > https://b.co.uk/y", true),
            ("https://one.github.io/x > https://other.github.io/y", true),
            ("http://127.0.0.2:1/x > http://127.0.0.2:2/y", false),
            ("http://127.0.0.2/x > http://127.1.0.2/y", true),
            ("https://a.example/x > /y", false),
        ] {
            assert_eq!(moved(chain).map(|found| found.changes_domain), Some(changes_domain), "{chain}");
        }
    }

    #[test]
    fn what_wordpress_may_have_guessed_needs_its_records() {
        for (chain, may_be_guess) in [
            ("/blog/hello/ > /blog/hello-world/", true),
            ("/blog/hello/feed/ > /blog/hello-world/feed/", true),
            ("/blog/365/ > /blog/365-days/", true),
            ("/services/overview/ > /training/overview/", true),
            ("/blog/Hello > /blog/hello/", false),
            ("/2019/03/hello/ > /blog/hello/", false),
            ("/blog/regatta/ > /blog/races/", false),
        ] {
            let with_store = judge(chain, RedirectSender::WordPress, true).unwrap();
            assert_eq!(!with_store.possible_guesses.is_empty(), may_be_guess, "{chain}");
            assert_eq!(judge(chain, RedirectSender::WordPress, false).is_none(), may_be_guess, "{chain}");
            assert!(judge(chain, RedirectSender::Other, true).unwrap().possible_guesses.is_empty(), "{chain}");
        }
    }
}
