//! Recognises a bot check that stands in the place of the page that was asked for.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use reqwest::header::HeaderMap;

/// A challenge that answers 200 is a small page with next to no links.
const MAX_DISGUISED_BYTES: usize = 32 << 10;
const MAX_DISGUISED_LINKS: usize = 3;

/// Markup of the challenge pages themselves. The scripts that these vendors add to ordinary pages are not here.
const MARKUP: &[&str] = &[
    "_cf_chl_opt",
    "cf-browser-verification",
    "/orchestrate/chl_page",
    "<title>Just a moment...</title>",
    "<title>Just a moment\u{2026}</title>",
    "<title>Attention Required! | Cloudflare</title>",
    "<title>DDoS-Guard</title>",
    "<title>Pardon Our Interruption</title>",
    "<title>Vercel Security Checkpoint</title>",
    "<title>Client Challenge</title>",
    "<title>One moment, please...</title>",
    "captcha-delivery.com/",
    "Incapsula incident ID",
    "id=\"px-captcha\"",
    "sucuri_cloudproxy_js",
    "/.well-known/sgcaptcha/",
    "id=\"anubis_challenge\"",
    "window.gokuProps",
];
/// Words that an article may use too, so they count only on an error status.
const WORDING: &[&str] = &[
    "checking your browser",
    "verify you are human",
    "verifying you are human",
    "enable javascript and cookies to continue",
    "/cdn-cgi/challenge-platform/h/",
];

static MARKS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let marks = MARKUP.iter().chain(WORDING);
    AhoCorasick::builder().ascii_case_insensitive(true).build(marks).expect("the marks are few and short")
});

pub(crate) fn is_challenge(status: u16, headers: &HeaderMap, body: &[u8]) -> bool {
    let says = |name| headers.get(name).is_some_and(|value| value == "challenge" || value == "captcha");
    if ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha"].into_iter().any(says) {
        return true;
    }
    let count = |tag: &str| memchr::memmem::find_iter(body, tag).take(MAX_DISGUISED_LINKS + 1).count();
    let is_bare = || {
        body.len() <= MAX_DISGUISED_BYTES && count("<a ") <= MAX_DISGUISED_LINKS && count("<code") + count("<pre") == 0
    };
    let has_markup = || MARKS.find_iter(body).any(|mark| mark.pattern().as_usize() < MARKUP.len());
    match status {
        300..400 => false,
        200..300 | 404 | 410 => is_bare() && has_markup(),
        _ => MARKS.is_match(body),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interstitial_is_told_from_an_article_about_one() {
        let is = |status, body: &str| is_challenge(status, &HeaderMap::new(), body.as_bytes());
        assert!(is(200, "<title>Just a moment...</title><script>window._cf_chl_opt={}</script>"));
        assert!(is(503, "<h1>Checking your browser before you continue</h1>"));
        assert!(!is(200, "<h1>Why you see 'Checking your browser'</h1>"));
        assert!(!is(200, "<p>Look for <code>_cf_chl_opt</code> in the source.</p>"));
        assert!(!is(404, "<h1>Not found</h1><script src='/cdn-cgi/challenge-platform/h/b/jsd/main.js'></script>"));
    }
}
