//! Decides which of a page's requests may be sent.
//!
//! Each kind of request is treated so:
//!
//! | request | treatment |
//! | --- | --- |
//! | scripts and style sheets | fetched once a run |
//! | `GET` from `fetch`, `XMLHttpRequest` or a worker | sent |
//! | `POST` of a GraphQL query or a search | sent |
//! | other `POST` from a script | sent only if the page shows no more than a line without it, and its address names no action such as `cart`, `logout` or `track` |
//! | GraphQL mutations, `PUT`, `PATCH`, `DELETE`, forms, beacons | never sent |
//! | anything to a known analytics or ad service, also on the site's own host (`/matomo.php`, `/gtag/js`) | never sent |
//! | images, frames, fonts, media, prefetches | not loaded; the crawl checks their addresses |
//! | WebSockets, event streams, WebRTC, popups, shared and service workers | blocked |

use std::sync::LazyLock;

use regex::{Regex, regex};
use reqwest::Method;
use serde_json::Value;

use crate::network::{BrowserRequest, ResourceKind};

/// Which `POST` requests a page may send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PostPolicy {
    /// Only those that plainly read: a GraphQL query, a search.
    Queries,
    /// Also others that name no action, for a page that shows nothing without them.
    Needed,
    /// Any request and any navigation, for a journey.
    All,
}

static ACTION: LazyLock<Regex> = LazyLock::new(|| {
    let words = "add|beacon|buy|cancel|cart|checkout|collect|create|delete|event|follow|hit|like|log|log.?(in|out|off)|\
        metric|order|pageview|pay|ping|publish|purchase|register|remove|reset|save|send|sign.?(in|out|up)|submit|\
        (un)?subscribe|telemetry|track|update|upload|view|visit|vote|analytic";
    Regex::new(&format!("(?i)(^|[^a-z])({words})s?($|[^a-z])")).expect("the pattern is valid")
});

/// Whether the request can be sent without acting on the site.
pub(crate) fn allows(request: &BrowserRequest, posts: PostPolicy) -> bool {
    if posts == PostPolicy::All || matches!(request.method, Method::GET | Method::HEAD | Method::OPTIONS) {
        return true;
    }
    let overrides_method = request.headers.keys().any(|name| name.as_str().starts_with("x-http-method"));
    if request.method != Method::POST || request.kind != ResourceKind::Data || overrides_method {
        return false;
    }
    let body = serde_json::from_slice(&request.body).unwrap_or(Value::Null);
    let operations = body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    let graphql: Vec<&str> = operations.iter().filter_map(|operation| operation["query"].as_str()).collect();
    if graphql.iter().any(|query| query.contains('{') && regex!(r"\b(mutation|subscription)\b").is_match(query)) {
        return false;
    }
    let reads = |query: &&str| {
        query.contains('{') && ["{", "query", "fragment"].iter().any(|start| query.trim_start().starts_with(start))
    };
    if !graphql.is_empty() && graphql.len() == operations.len() && graphql.iter().all(reads) {
        return true;
    }
    // WordPress and its like name the action in a form field.
    let mut form = url::form_urlencoded::parse(&request.body).chain(request.url.query_pairs());
    let acts = ACTION.is_match(request.url.path())
        || form.any(|(name, value)| (name.ends_with("action") || name == "_method") && ACTION.is_match(&value));
    let search = regex!("/(_m?search|(multi[-_])?search|indexes/[^/]+/quer(y|ies))/?$");
    !acts && (posts == PostPolicy::Needed || search.is_match(request.url.path()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it is sent at first, and whether for a page that is empty without it.
    fn sent(method: Method, path: &str, body: &'static str) -> (bool, bool) {
        let url = format!("https://a.test{path}").parse().unwrap();
        let request =
            BrowserRequest { url, method, headers: Default::default(), body: body.into(), kind: ResourceKind::Data };
        (allows(&request, PostPolicy::Queries), allows(&request, PostPolicy::Needed))
    }

    #[test]
    fn a_post_that_plainly_reads_is_sent() {
        assert_eq!(sent(Method::POST, "/graphql", r#"{"query":"query Posts { posts { id } }"}"#), (true, true));
        assert_eq!(sent(Method::POST, "/api", r#"[{"query":"{ a }"},{"query":" { b }"}]"#), (true, true));
        assert_eq!(sent(Method::POST, "/1/indexes/*/queries", "{}"), (true, true));
    }

    #[test]
    fn an_unclear_post_is_sent_only_when_needed() {
        assert_eq!(sent(Method::POST, "/api/catalog", r#"{"query":"tripod"}"#), (false, true));
        assert_eq!(sent(Method::POST, "/wp-admin/admin-ajax.php", "action=load_posts"), (false, true));
    }

    #[test]
    fn a_request_that_acts_is_never_sent() {
        for (method, path, body) in [
            (Method::DELETE, "/api/search", ""),
            (Method::PUT, "/api/catalog", ""),
            (Method::POST, "/graphql", r#"[{"query":"{ a }"},{"query":"mutation { like }"}]"#),
            (Method::POST, "/cart/add.js", ""),
            (Method::POST, "/api/views", ""),
            (Method::POST, "/track/search", ""),
            (Method::POST, "/wp-admin/admin-ajax.php", "action=post_like&id=1"),
        ] {
            assert_eq!(sent(method, path, body), (false, false), "{path}");
        }
    }
}
