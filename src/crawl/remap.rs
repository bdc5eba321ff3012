//! A request that `[crawl] remap` sends elsewhere: what it may take along, and what its answer may say.
//!
//! The rest of sitemend knows only the address that the link has, so nothing can write the other one into a page.

use reqwest::header::{
    ACCEPT, ACCEPT_LANGUAGE, CACHE_CONTROL, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, LOCATION, RANGE,
    SET_COOKIE, USER_AGENT,
};
use sitemend_config::remap::Remap;
use url::Url;

use crate::http::HttpRequest;
use crate::outcome::{HttpResponse, UnverifiedReason};

/// Any other header may hold a secret of the host that the request was meant for.
const HEADERS_FOR_ANY_HOST: [HeaderName; 7] =
    [ACCEPT, ACCEPT_LANGUAGE, CACHE_CONTROL, IF_MODIFIED_SINCE, IF_NONE_MATCH, RANGE, USER_AGENT];

pub(crate) fn request_to<'a>(asked: &'a Url, request: HttpRequest<'_>) -> Result<HttpRequest<'a>, UnverifiedReason> {
    let HttpRequest { url, method, mut headers, body, body_limit } = request;
    if url.origin() != asked.origin() {
        if body.is_some() || !method.is_safe() {
            return Err(UnverifiedReason::Other(
                "not sent: data for one host does not follow a remap to another".into(),
            ));
        }
        let kept = headers.iter().filter(|(name, _)| HEADERS_FOR_ANY_HOST.contains(name));
        headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    }
    Ok(HttpRequest { url: asked, method, headers, body, body_limit })
}

pub(crate) fn response_from(asked: &Url, remap: &Remap, mut response: HttpResponse) -> HttpResponse {
    // A stand-in cannot prove that the real address has moved, and its cookies are not for the real host.
    response.status = match response.status {
        301 => 302,
        308 => 307,
        status => status,
    };
    response.headers.remove(SET_COOKIE);
    let location =
        response.headers.get(LOCATION).and_then(|to| asked.join(&String::from_utf8_lossy(to.as_bytes())).ok());
    if let Some(Ok(location)) = location.map(|to| HeaderValue::from_str(remap.reverse(&to).unwrap_or(to).as_str())) {
        response.headers.insert(LOCATION, location);
    }
    response
}
