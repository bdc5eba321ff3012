//! The headers by which a browser says what it wants an address for.

use reqwest::header::{HeaderMap, HeaderValue, USER_AGENT};
use sitemend_page::LinkKind;

pub(crate) const ACCEPT_PAGE: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
const ACCEPT_IMAGE: &str = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8";
const ACCEPT_ASSET: &str = "text/css,*/*;q=0.1";

const BROWSER: &str =
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0.0.0 Safari/537.36";

/// Returns what a browser accepts for a link of this kind. Some hosts answer 404 to anything else.
pub fn accept_for(kind: LinkKind) -> &'static str {
    match kind {
        LinkKind::Image => ACCEPT_IMAGE,
        kind if kind.is_document() => ACCEPT_PAGE,
        _ => ACCEPT_ASSET,
    }
}

/// Makes a request to another host look like a browser's. A user agent that the config names stays.
pub(crate) fn add_browser_headers(headers: &mut HeaderMap, accept: &str, keeps_user_agent: bool) {
    let purpose: &[_] = match accept {
        ACCEPT_IMAGE => &[("sec-fetch-mode", "no-cors"), ("sec-fetch-dest", "image")],
        ACCEPT_ASSET => &[("sec-fetch-mode", "no-cors"), ("sec-fetch-dest", "empty")],
        _ => &[
            ("sec-fetch-mode", "navigate"),
            ("sec-fetch-dest", "document"),
            ("sec-fetch-user", "?1"),
            ("upgrade-insecure-requests", "1"),
        ],
    };
    for &(name, value) in purpose.iter().chain(&[("sec-fetch-site", "cross-site")]) {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if !keeps_user_agent {
        headers.insert(USER_AGENT, HeaderValue::from_static(BROWSER));
    }
}
