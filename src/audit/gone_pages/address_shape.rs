//! What the spelling of another host's address says about the page that it was meant for.

use percent_encoding::percent_decode_str;
use sitemend_base::address::is_within_domain;
use url::Url;

use crate::address_parts::{HOME_NAMES, bare_host, is_among, is_language, segments, subdomain};
use crate::soft_404::{LOGIN_WORDS, is_front_page};

/// Names that lead to a site's present front page on purpose.
const HOME_ALIASES: &str = "latest stable current www web site website portal";
/// Segments and subdomains of addresses that count a click and send the reader on.
const TRACKING_WORDS: &str = "aff affiliate affiliates away c campaign click clicks clk go goto invite l lnk out \
    promo r recommends redir redirect ref refer referral s short t track tracking trk visit";
/// Segments of pages that a stranger is led away from.
const ACCOUNT_WORDS: &str = "account accounts admin billing cart checkout console dashboard inbox login me members my \
    register settings signin signup wp-admin";
const DOMAIN_SELLERS: &str = "afternic.com atom.com bodis.com brandbucket.com buydomains.com dan.com domainmarket.com \
    godaddy.com hugedomains.com parkingcrew.net sedo.com sedoparking.com";

/// Returns the last segment without its file ending.
fn last_name(url: &Url) -> &str {
    let last = segments(url).pop().unwrap_or_default();
    last.rsplit_once('.').map_or(last, |(stem, _)| stem)
}

/// Splits a text into words, in lower case.
pub(super) fn words_of(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Returns the words of the address's last segment.
pub(crate) fn slug_words(url: &Url) -> Vec<String> {
    words_of(&percent_decode_str(last_name(url)).decode_utf8_lossy()).collect()
}

/// Whether the address names one page within its site, to which everyone is meant to be led.
pub(super) fn is_deep_link(url: &Url) -> bool {
    let segments = segments(url);
    let is_alias = match segments[..] {
        [] => true,
        [only] => is_front_page(url) || is_among(HOME_ALIASES, only),
        _ => is_home_page(url),
    };
    let is_tracking = segments.iter().take(2).copied().chain(subdomain(url)).any(|word| is_among(TRACKING_WORDS, word))
        || is_among(TRACKING_WORDS, last_name(url))
        || url.query_pairs().any(|(_, value)| value.starts_with("http"));
    let is_for_members = segments.iter().any(|segment| is_among(ACCOUNT_WORDS, segment));
    // An archive answers for any date and address.
    let is_snapshot = matches!(segments[..], ["web", date, ..] if date.starts_with(|c: char| c.is_ascii_digit()));
    !(is_alias || is_tracking || is_for_members || is_snapshot)
}

/// Whether the path is that of a site's front page: `/`, `/index.html`, `/en-gb/` or `/de/home`.
fn is_home_page(url: &Url) -> bool {
    let mut segments = segments(url);
    if is_among(HOME_NAMES, last_name(url)) {
        segments.pop();
    }
    segments.len() <= 2 && segments.into_iter().all(is_language)
}

/// Whether a redirect has dropped the link's path for a front page. A query may carry the path on.
pub(super) fn ends_at_home_page(link: &Url, landing: &Url) -> bool {
    let is_carried_on =
        landing.query().is_some_and(|query| query.contains(last_name(link)) && !query.contains("error"));
    let has_same_name = last_name(link) == last_name(landing) && !is_among(HOME_NAMES, last_name(link));
    is_home_page(landing) && !is_carried_on && !has_same_name
}

/// Whether the link may lead to that front page on purpose, as a short link does, or a project that has got a domain
/// of its own.
pub(super) fn may_be_meant_for_home_page(link: &Url, landing: &Url) -> bool {
    let (name, depth) = (last_name(link), segments(link).len());
    if landing.query().is_some() && landing.query() != link.query() {
        return true;
    }
    if bare_host(link) == bare_host(landing) {
        let is_code = name.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && name.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        return depth == 1 && is_code;
    }
    let slug = slug_words(link);
    let is_new_hosts_name = slug.iter().any(|word| word.len() > 3 && bare_host(landing).contains(word.as_str()));
    depth < 2 || depth == 2 && slug.len() < 3 || is_new_hosts_name
}

/// Whether the host may choose the page by an id in the folder, and ignore what follows: `/questions/123/any-words`.
pub(super) fn may_ignore_slug(url: &Url) -> bool {
    let mut folders = segments(url);
    folders.pop();
    let mut is_in_date = false;
    folders.into_iter().any(|folder| {
        let number = folder.parse::<u64>().ok();
        is_in_date = number.is_some_and(|number| (1990..2100).contains(&number) || is_in_date && number <= 31);
        let digits = folder.trim_start_matches('v');
        let is_version =
            digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && number.is_none() && digits.len() < 9;
        let is_script = [".php", ".aspx", ".cgi"].iter().any(|ending| folder.ends_with(ending));
        let has_inner_capital = folder.chars().skip(1).any(|c| c.is_ascii_uppercase());
        is_script || has_inner_capital || folder.contains(|c: char| c.is_ascii_digit()) && !is_in_date && !is_version
    })
}

/// Whether `landing` is the page that the link names, or lies within it.
pub(super) fn is_named_by(link: &Url, landing: &Url) -> bool {
    let path = link.path().trim_end_matches('/');
    landing.path().strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
        || last_name(link) == last_name(landing)
}

/// Whether a redirect has named a fragment. That chooses a section, or an app's view, within one page for all.
pub(super) fn ends_at_app_route(landing: &Url) -> bool {
    landing.fragment().is_some_and(|fragment| !fragment.is_empty())
}

/// Whether a redirect has led to a login or a consent form.
pub(super) fn ends_at_login(link: &Url, landing: &Url) -> bool {
    let has = |url: &Url, word: &str| url[..url::Position::AfterPath].to_lowercase().contains(word);
    LOGIN_WORDS.iter().any(|word| has(landing, word) && !has(link, word))
}

/// Whether a redirect has led to a domain seller's page about the link's own domain.
pub(super) fn ends_at_domain_seller(link: &Url, landing: &Url) -> bool {
    let is_seller = |url: &Url| {
        DOMAIN_SELLERS.split(' ').any(|seller| is_within_domain(url.host_str().unwrap_or_default(), seller))
    };
    is_seller(landing) && !is_seller(link) && landing.as_str().to_lowercase().contains(bare_host(link))
}

/// Returns the address of the folder that has the page. `/a/b/` is in `/a/`.
pub(crate) fn folder_of(url: &Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let mut folder = url.clone();
    folder.set_path(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]);
    folder.set_query(None);
    folder.set_fragment(None);
    folder
}

/// Returns the address of a page of this name beside `url`, with the same file ending or last slash.
pub(crate) fn sibling_of(url: &Url, name: &str) -> Url {
    let is_file_ending =
        |ending: &&str| ending.len() <= 6 && ending[1..].bytes().all(|byte| byte.is_ascii_alphabetic());
    let ending = url.path().rfind(['.', '/']).map(|at| &url.path()[at..]);
    let ending = ending.filter(|ending| *ending == "/" || ending.starts_with('.') && is_file_ending(ending));
    let mut sibling = folder_of(url);
    sibling.set_path(&format!("{}{name}{}", sibling.path(), ending.unwrap_or_default()));
    sibling
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn url(address: &str) -> Url {
        Url::parse("https://a.example/").unwrap().join(address).unwrap()
    }

    #[test]
    fn a_front_page_a_tracking_link_and_an_account_page_are_no_deep_links() {
        let shallow = "/ /?p=1 /index.html /en/ /en-GB/home /latest/ /go/shop /ls/click?id=1 /to?u=https://b.example/ \
            //click.a.example/x/y /dashboard /web/2020/page";
        for address in shallow.split(' ') {
            assert!(!is_deep_link(&url(address)), "{address}");
        }
        for address in ["/boots", "/docs/index.html", "/en/shop/boots.html", "/web/design"] {
            assert!(is_deep_link(&url(address)), "{address}");
        }
    }

    #[test]
    fn only_a_front_page_that_has_lost_the_path_is_the_home_page() {
        for (link, landing, is) in [
            ("/shop/boots", "/", true),
            ("/shop/boots", "/de-de/index.php", true),
            ("/docs/index.html", "/index.html", true),
            ("/shop/boots", "/index.php?page=boots", false),
            ("/shop/boots", "/shop/", false),
            ("/topics/it", "/it", false),
        ] {
            assert_eq!(ends_at_home_page(&url(link), &url(landing)), is, "{link} to {landing}");
        }
    }

    #[test]
    fn a_short_link_or_a_new_domain_may_be_meant_for_the_home_page() {
        for (link, landing, may) in [
            ("/x7Kq2", "/", true),
            ("/spring", "//b.example/", true),
            ("/projects/tools/tiller", "//tiller.example/", true),
            ("/friends/ann", "/?ref=1", true),
            ("/shop/boots", "//www.a.example/", false),
            ("/news/how-to-splice-rope", "//b.example/", false),
        ] {
            assert_eq!(may_be_meant_for_home_page(&url(link), &url(landing)), may, "{link} to {landing}");
        }
    }

    #[test]
    fn an_id_is_told_from_a_date_and_a_version() {
        for address in ["/questions/123/a", "/item/7/a/", "/p/xKqZ/a", "/dp/b00x1/ref", "/view.php/a"] {
            assert!(may_ignore_slug(&url(address)), "{address}");
        }
        for address in ["/2019/03/04/a/", "/docs/v2/a", "/docs/1.4/a", "/Shop/a", "/news/123"] {
            assert!(!may_ignore_slug(&url(address)), "{address}");
        }
    }

    #[test]
    fn a_seller_counts_only_for_its_page_about_the_linked_domain() {
        assert!(ends_at_domain_seller(&url("/x"), &url("//www.hugedomains.com/profile?d=A.example")));
        assert!(!ends_at_domain_seller(&url("/x"), &url("//sedo.com/blog/")));
    }

    #[test]
    fn a_sibling_keeps_the_form_of_the_address() {
        for (link, sibling) in
            [("/", "/x/"), ("/a/b/", "/a/x/"), ("/a/b.html?c=1#d", "/a/x.html"), ("/a.b/v1.2", "/a.b/x"), ("/a", "/x")]
        {
            assert_eq!(sibling_of(&url(link), "x"), url(sibling));
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn a_sibling_stays_on_the_host_and_in_the_folder(path in "[/.a1é%:@\\\\?]{0,12}") {
            let link = Url::parse(&format!("https://a.example/{path}")).unwrap();
            let sibling = sibling_of(&link, "x");
            prop_assert_eq!((sibling.origin(), folder_of(&sibling)), (link.origin(), folder_of(&link)));
        }
    }
}
