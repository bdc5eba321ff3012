//! Decides who may make a request. Whatever changes a bug or the site needs a token. Reading, `sweep`, `check` and
//! `lint` need one too, unless the daemon made its token itself and the request comes straight from this machine.
//!
//! A guard gives the request its [`Caller`]. Handlers reach a site only through that, so a site's own token finds no other.
//!
//! No credential is ever a cookie, so a browser sends none on another website's behalf.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use futures::StreamExt;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::SecretString;
use tracing::warn;
use url::{Host, Url};

use super::caller::{AccessLevel, Caller};
use super::extractors::PathParameters;
use super::{ApiError, ApiResult, ApiState};
use crate::site_tokens;

/// The limit for a draft, and for Ghost's webhook, which carries the post several times over.
const MAX_DRAFT_BYTES: usize = 4 << 20;
const MAX_BODY_BYTES: usize = 64 << 10;
/// So much of a body that is too large is read and dropped, so that its sender gets to read the refusal.
const MAX_DROPPED_BYTES: usize = 64 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// Proxies and tunnels add these, or one that starts with `x-forwarded`.
const FORWARDING_HEADERS: [&str; 9] = [
    "forwarded",
    "via",
    "x-real-ip",
    "x-client-ip",
    "x-original-forwarded-for",
    "x-envoy-external-address",
    "true-client-ip",
    "cf-connecting-ip",
    "fastly-client-ip",
];
const SIGNATURE: &str = "x-ghost-signature";
const SIGNATURE_MILLISECONDS: u64 = 5 * 60_000;

#[derive(Clone, Copy)]
pub(super) struct WebhookProof {
    /// Whether the site has a `webhook-secret` that the request has not shown.
    pub is_missing: bool,
}

/// Guards the routes that hold no data of any site.
pub(crate) async fn for_anyone(request: Request, next: Next) -> ApiResult<Response> {
    if request.uri().path() != "/" {
        check_origin(request.headers())?;
    }
    Ok(next.run(request).await)
}

/// Guards the routes that decide nothing: reading, and asking for a sweep.
pub(super) async fn for_readers(
    State(state): State<Arc<ApiState>>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let (parts, body) = request.into_parts();
    check_origin(&parts.headers)?;
    let caller = identify(&state, &parts).await?.ok_or_else(|| missing_token(&state))?;
    run_as(caller, parts, body, next).await
}

/// Guards the routes for a person's decisions.
pub(crate) async fn for_deciders(
    State(state): State<Arc<ApiState>>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let (parts, body) = request.into_parts();
    check_origin(&parts.headers)?;
    let caller = identify(&state, &parts).await?.filter(|caller| caller.access != AccessLevel::Local);
    let caller = caller.ok_or_else(|| missing_token(&state))?;
    caller.ensure_not_read_only()?;
    run_as(caller, parts, body, next).await
}

/// Guards the MCP route. Its tools read stored text and send requests, so even this machine needs a token.
pub(super) async fn for_agents(
    State(state): State<Arc<ApiState>>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let (mut parts, body) = request.into_parts();
    check_origin(&parts.headers)?;
    let caller = identify_anyone(&state, &parts).await?.filter(|caller| caller.access != AccessLevel::Local);
    parts.extensions.insert(caller.ok_or_else(|| missing_token(&state))?);
    let body = read_body(body, sitemend_mcp::MAX_MESSAGE_BYTES).await?;
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

async fn run_as(caller: Caller, mut parts: Parts, body: Body, next: Next) -> ApiResult<Response> {
    parts.extensions.insert(caller);
    let body = if parts.method == Method::POST { read_body(body, MAX_BODY_BYTES).await?.into() } else { body };
    Ok(next.run(Request::from_parts(parts, body)).await)
}

/// Guards `check` and `lint`. A CMS may also show its own site's secret, which opens nothing else.
pub(crate) async fn for_cms(
    State(state): State<Arc<ApiState>>,
    Path(path): Path<PathParameters>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let (mut parts, body) = request.into_parts();
    check_origin(&parts.headers)?;
    let site = path.site.as_str();
    let secret = state.sites.get(site).and_then(|watched| watched.setup().webhook_secret);
    let shows_secret = secret.as_ref().is_some_and(|secret| has_bearer_token(&parts.headers, secret));
    let caller = if shows_secret { Some(Caller::cms_of(site)) } else { identify(&state, &parts).await? };
    // To another site's token, this one must look as if it did not exist.
    let secret = secret.filter(|_| caller.as_ref().is_none_or(|caller| caller.may_see(site)));
    let signature = header_text(&parts.headers, SIGNATURE).zip(secret.as_ref());
    let is_unproven = signature.is_none() && !shows_secret;
    let caller = caller.or_else(|| signature.map(|_| Caller::cms_of(site))).ok_or_else(|| missing_token(&state))?;
    let body = read_body(body, MAX_DRAFT_BYTES).await?;
    if let Some((signature, secret)) = signature
        && let Err(why) = verify_ghost_signature(signature, &body, secret.expose(), Timestamp::now())
    {
        warn!(event = "webhook refused", site, "{why}");
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, why));
    }
    parts.extensions.insert(caller);
    parts.extensions.insert(WebhookProof { is_missing: secret.is_some() && is_unproven });
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

fn header_text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Identifies a caller who is no agent. With the other routes, an agent could approve its own diffs.
async fn identify(state: &ApiState, request: &Parts) -> ApiResult<Option<Caller>> {
    let caller = identify_anyone(state, request).await?;
    if caller.as_ref().is_some_and(|caller| caller.access == AccessLevel::Agent) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "an agent's token opens only its site's MCP route"));
    }
    Ok(caller)
}

/// Returns None for a request that has no good token and needs one.
async fn identify_anyone(state: &ApiState, request: &Parts) -> ApiResult<Option<Caller>> {
    if has_bearer_token(&request.headers, &state.token.secret) {
        return Ok(Some(Caller::OWNER));
    }
    // Whoever shows a site's token is never taken for a local user, who would see every site.
    if let Some(shown) = bearer_token(&request.headers).filter(|shown| shown.starts_with(site_tokens::PREFIX)) {
        let Some(caller) = Caller::with_site_token(&state.sites, shown).await? else {
            let error = ApiError::new(StatusCode::UNAUTHORIZED, "the token is wrong, or was replaced or revoked");
            return Err(error.help("`sitemend tokens` lists a site's tokens, and makes new ones."));
        };
        return Ok(Some(caller));
    }
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    let is_local = peer.is_some_and(|ConnectInfo(peer)| is_local(*peer, &request.headers));
    Ok((is_local && !state.token.guards_reading()).then_some(Caller::LOCAL))
}

fn missing_token(state: &ApiState) -> ApiError {
    let mut help = "Send it as `Authorization: Bearer TOKEN`.".to_owned();
    if state.token.file.is_some() {
        help += " It is in the file `daemon.token` in the state folder; the daemon's log names that file.";
    }
    ApiError::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong").help(help)
}

/// A proxy on this machine also connects from loopback, and shows only in the headers.
fn is_local(peer: SocketAddr, headers: &HeaderMap) -> bool {
    let is_forwarding = |name: &str| name.starts_with("x-forwarded") || FORWARDING_HEADERS.contains(&name);
    peer.ip().to_canonical().is_loopback()
        && has_local_host(headers)
        && !headers.keys().any(|name| is_forwarding(name.as_str()))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, given) = header_text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| given.trim())
}

/// Digests are compared, so that the time taken says nothing of the secret.
fn has_bearer_token(headers: &HeaderMap, secret: &SecretString) -> bool {
    bearer_token(headers).is_some_and(|given| Sha256::digest(given) == Sha256::digest(secret.expose()))
}

/// Another website can point a name of its own at 127.0.0.1, and is then the same origin to the browser.
fn has_local_host(headers: &HeaderMap) -> bool {
    let named = header_text(headers, "host").filter(|host| !host.contains(['@', '/', '\\', '#', '?']));
    match named.and_then(|host| Url::parse(&format!("http://{host}")).ok()).as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Browsers set both headers, and a page cannot. Behind a proxy only the first is reliable, as `Host` may be rewritten.
fn check_origin(headers: &HeaderMap) -> ApiResult<()> {
    let is_own = match (header_text(headers, "sec-fetch-site"), header_text(headers, "origin")) {
        (Some("same-origin"), _) | (None | Some("none"), None) => true,
        (None, Some(origin)) => origin
            .split_once("://")
            .zip(header_text(headers, "host"))
            .is_some_and(|((scheme, from), to)| matches!(scheme, "http" | "https") && from.eq_ignore_ascii_case(to)),
        (Some(_), _) => false,
    };
    if is_own { Ok(()) } else { Err(ApiError::new(StatusCode::FORBIDDEN, "another website may not use this daemon")) }
}

/// Ghost sends `sha256=HEX, t=MILLISECONDS`, and signs the body followed by that time.
fn verify_ghost_signature(signature: &str, body: &[u8], secret: &str, now: Timestamp) -> Result<(), UserError> {
    let wrong = || {
        UserError::new("the signature is wrong", "Give Ghost's webhook the same secret as `[daemon] webhook-secret`.")
    };
    let part = |name: &str| signature.split(',').find_map(|part| part.trim().strip_prefix(name)).ok_or_else(wrong);
    let (digest, time) = (hex::decode(part("sha256=")?).map_err(|_| wrong())?, part("t=")?);
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(|_| wrong())?;
    mac.chain_update(body).chain_update(time).verify_slice(&digest).map_err(|_| wrong())?;
    if time.parse::<i64>().is_ok_and(|time| time.abs_diff(now.as_millisecond()) <= SIGNATURE_MILLISECONDS) {
        return Ok(());
    }
    Err(UserError::new("the signature's time is more than five minutes off", "Check the clocks of both machines."))
}

async fn read_body(body: Body, limit: usize) -> ApiResult<Bytes> {
    let promised = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let (mut chunks, mut kept, mut length) = (body.into_data_stream(), Vec::new(), 0);
    let reading = async {
        while length.max(promised) <= MAX_DROPPED_BYTES
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|_| ApiError::bad_request("the body broke off"))?;
            length += chunk.len();
            if length.max(promised) <= limit {
                kept.extend_from_slice(&chunk);
            }
        }
        ApiResult::<()>::Ok(())
    };
    let patience = if promised > limit { Duration::from_secs(2) } else { BODY_TIMEOUT };
    let ended = tokio::time::timeout(patience, reading).await;
    if length.max(promised) > limit {
        return Err(ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("this route takes {} KB at most", limit >> 10),
        ));
    }
    ended.map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))??;
    Ok(kept.into())
}

/// No other page may frame, embed or cache an answer, and the dashboard may load nothing from elsewhere.
pub(crate) async fn add_security_headers(mut response: Response) -> Response {
    let policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
                  base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    for (name, value) in [
        ("content-security-policy", policy),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_static(value))).collect()
    }

    #[test]
    fn only_this_machines_own_names_are_local() {
        for host in ["localhost:7878", "LOCALHOST", "127.0.0.1:7878", "[::1]:7878"] {
            assert!(has_local_host(&headers(&[("host", host)])), "{host}");
        }
        for host in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com:7878", "a@localhost", "0.0.0.0"]
        {
            assert!(!has_local_host(&headers(&[("host", host)])), "{host}");
        }
    }

    #[test]
    fn another_machine_is_not_local_whichever_host_it_names() {
        let from = |peer: &str| is_local(peer.parse().unwrap(), &headers(&[("host", "localhost")]));
        assert!(from("127.0.0.1:50000") && from("[::ffff:127.0.0.1]:50000"));
        assert!(!from("192.0.2.1:50000"));
    }

    #[test]
    fn another_port_on_this_machine_is_another_website() {
        let from = |pairs: &[_]| check_origin(&headers(&[&[("host", "localhost:7878")], pairs].concat())).is_ok();
        assert!(from(&[]) && from(&[("origin", "http://localhost:7878")]) && from(&[("sec-fetch-site", "none")]));
        assert!(!from(&[("origin", "http://localhost:3000")]) && !from(&[("origin", "null")]));
        assert!(!from(&[("sec-fetch-site", "same-site")]) && !from(&[("sec-fetch-site", "cross-site")]));
    }

    #[test]
    fn a_signature_covers_the_body_and_expires() {
        // printf '{}1800000000000' | openssl dgst -sha256 -hmac secret
        let signature = "sha256=2e3a6c51cf990a88e48003a18412f5f07ed020713ebc0c6f858375bfa49078a2, t=1800000000000";
        let at = |second| Timestamp::from_second(second).unwrap();
        assert_eq!(verify_ghost_signature(signature, b"{}", "secret", at(1_800_000_200)), Ok(()));
        assert!(
            verify_ghost_signature(signature, b"{}", "secret", at(1_800_000_400))
                .unwrap_err()
                .cause
                .contains("five minutes")
        );
        assert!(verify_ghost_signature(signature, b"[]", "secret", at(1_800_000_000)).is_err());
        assert!(verify_ghost_signature(signature, b"{}", "other", at(1_800_000_000)).is_err());
        assert!(verify_ghost_signature("sha256=, t=", b"{}", "secret", at(0)).is_err());
    }
}
