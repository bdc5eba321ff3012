//! The parts of an address, and the names among them that mean the same on any site.

use sitemend_base::address::host_and_port;
use url::Url;

/// A last segment with one of these names stands for its folder.
pub(crate) const HOME_NAMES: &str = "index default home homepage";
const LANGUAGES: &str = "ar bg cs da de el en es et fa fi fr he hi hu id it ja ko lt lv nb nl no pl pt ro ru sk sl sr sv \
    th tr uk vi zh intl global us gb au br ca ch cn cz dk eu gr jp kr mx nz se tw ua";

/// Whether the word is in a list that has spaces between its words.
pub(crate) fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

pub(crate) fn segments(url: &Url) -> Vec<&str> {
    url.path().split('/').filter(|segment| !segment.is_empty()).collect()
}

/// Returns the host and port, without `www.`.
pub(crate) fn bare_host(url: &Url) -> &str {
    host_and_port(url).trim_start_matches("www.")
}

/// Returns the first label of a host that has three or more.
pub(crate) fn subdomain(url: &Url) -> Option<&str> {
    let (first, rest) = url.domain()?.split_once('.')?;
    rest.contains('.').then_some(first)
}

/// Whether a segment or a subdomain names a language or a region, as `de` and `en-GB` do.
pub(crate) fn is_language(name: &str) -> bool {
    let (language, region) = name.split_once(['-', '_']).unwrap_or((name, ""));
    is_among(LANGUAGES, language) && (region.len() <= 2 || is_among("hans hant 419", region))
}
