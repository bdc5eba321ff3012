//! One request over the network: the address check, the host's limiter, credentials, and a bounded read.

mod certificate;
pub mod client;
mod content_coding;
pub(crate) mod cookies;
pub mod credentials;
pub(crate) mod dns;
pub(crate) mod network_zone;
mod proxy;

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use bytes::Bytes;
use reqwest::header::{ACCEPT_ENCODING, ACCEPT_LANGUAGE, COOKIE, DATE, HeaderMap, HeaderValue, RANGE, RETRY_AFTER};
use reqwest::{Method, Response};
use sitemend_config::Config;
use url::Url;

use self::certificate::SiteCertificate;
use self::content_coding::{ACCEPTED_CODINGS, ContentCodings};
use self::cookies::add_cookies;
use self::credentials::RequestCredentials;
use self::dns::{DnsLookup, DnsResolver, LookupError};
use self::network_zone::NetworkZone;
use self::proxy::Proxies;
use crate::host_limiter::HostLimiter;
use crate::host_limiter::adaptive_rate::LoadSignal;
use crate::host_limiter::remote::{RemoteLimiter, RequestPermit};
use crate::outcome::{DeadReason, FetchError, HttpResponse, UnverifiedReason};

/// The size limit of one page, after decompression.
pub const MAX_PAGE_BYTES: usize = 32 << 20;
/// This is enough to recognise a challenge, and to finish a small body so that its connection can be used again.
pub const PREVIEW_BYTES: usize = 64 << 10;
const PREVIEW_TIME: Duration = Duration::from_millis(300);

/// How much of a body is wanted.
#[derive(Clone, Copy, Debug)]
pub enum BodyLimit {
    /// At most its start, as the headers prove a link.
    Preview,
    /// All of a page or stylesheet, and a preview of anything else.
    Page,
    /// This many bytes, whatever they are.
    UpTo(usize),
}

pub struct HttpRequest<'a> {
    pub url: &'a Url,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    pub body_limit: BodyLimit,
}

#[derive(Clone)]
pub(crate) struct HttpClient {
    client: reqwest::Client,
    credentials: RequestCredentials,
    proxies: Proxies,
    resolver: DnsResolver,
    timeout: Duration,
    pub certificate: SiteCertificate,
    /// The limiter of another process, which then gives the permits in place of this one's.
    pub remote_limiter: Option<Arc<dyn RemoteLimiter>>,
}

impl HttpClient {
    /// Builds the client. `site` is the zone of a site that is a folder, since its address does not tell.
    pub(crate) async fn new(config: &Config, lookup: DnsLookup, site: Option<NetworkZone>) -> Result<Self> {
        let proxies = Proxies::read(config).await?;
        let proxy_hosts = proxies.hosts().map(String::from).collect();
        let mut resolver = DnsResolver { lookup, innermost_zone: NetworkZone::LinkLocal, proxy_hosts };
        if !config.crawl.allow_private {
            resolver.innermost_zone = match site {
                Some(zone) => zone,
                None => resolver.zone_of(config.url()).await,
            };
        }
        let client = build_client(config, &proxies, &resolver, site.is_some() && !config.crawl.external)?;
        let credentials = RequestCredentials::read(config).await?;
        let (timeout, certificate) = (config.crawl.timeout.0, SiteCertificate::new(config.url()));
        Ok(Self { client, credentials, proxies, resolver, timeout, certificate, remote_limiter: None })
    }

    /// Returns the client for a start that redirected to another origin. A private site that hands over to a public one
    /// must not hand over its access to private addresses too.
    pub(crate) async fn narrowed_to(&self, config: &Config, site: &Url) -> Result<Self> {
        let mut narrowed = self.clone();
        if !config.crawl.allow_private {
            narrowed.resolver.innermost_zone = self.resolver.innermost_zone.min(self.resolver.zone_of(site).await);
            narrowed.client = build_client(config, &self.proxies, &narrowed.resolver, false)?;
        }
        Ok(narrowed)
    }

    pub(crate) fn without_cookies(&self) -> Self {
        Self { credentials: self.credentials.without_cookies(), ..self.clone() }
    }

    pub(crate) async fn is_public(&self, url: &Url) -> bool {
        match NetworkZone::of_literal(url) {
            Some(zone) => zone == NetworkZone::Public,
            None => self.resolver.is_public_name(url.host_str().unwrap_or_default()).await,
        }
    }

    /// Whether the host is public and resolves. A name that only a proxy knows may be an intranet's.
    pub(crate) async fn is_known_public(&self, url: &Url) -> bool {
        let resolves = async || self.resolver.permitted_addresses(url.host_str().unwrap_or_default()).await.is_ok();
        self.is_public(url).await && (NetworkZone::of_literal(url).is_some() || resolves().await)
    }

    pub(crate) async fn send(
        &self,
        request: HttpRequest<'_>,
        limiter: &HostLimiter,
    ) -> Result<HttpResponse, FetchError> {
        let HttpRequest { url, method, mut headers, body, body_limit } = request;
        self.check_address(url).await?;
        let given_cookies = headers.remove(COOKIE);
        headers.extend(self.credentials.headers_for(url));
        // Every browser sends one, and a host that picks a language by it may answer 404 without it.
        headers.entry(ACCEPT_LANGUAGE).or_insert(HeaderValue::from_static("en-US,en;q=0.9,*;q=0.5"));
        if !headers.contains_key(RANGE) {
            headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static(ACCEPTED_CODINGS));
        }
        if let Some(cookies) = given_cookies {
            add_cookies(&mut headers, cookies.as_bytes());
        }
        let mut request = self.client.request(method, url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }

        let permit = match &self.remote_limiter {
            Some(remote) => RequestPermit::Remote(remote.acquire(url).await?),
            None => RequestPermit::Local(limiter.acquire().await?),
        };
        let mut stream = match request.send().await {
            Ok(stream) => stream,
            Err(error) => {
                if error.is_timeout() {
                    permit.report(LoadSignal::TimedOut);
                }
                return Err(self.classify_error(&error, url).await);
            }
        };
        self.certificate.observe(&stream);
        let mut response = HttpResponse::without_body(stream.status().as_u16(), std::mem::take(stream.headers_mut()));
        permit.report(match (response.status, retry_after(&response.headers)) {
            (429, wait) | (503, wait @ Some(_)) => LoadSignal::Throttled(wait),
            (502..=504, _) => LoadSignal::Strained,
            _ => LoadSignal::Answered,
        });
        match read_wanted_part(&mut stream, &mut response, body_limit).await {
            Ok(Ok(())) => Ok(response),
            Ok(Err(error)) => {
                Err(UnverifiedReason::Other(format!("the answer cannot be unpacked: {error}").into()).into())
            }
            Err(error) => Err(self.classify_error(&error, url).await),
        }
    }

    /// Refuses a private host that the client's resolver never sees: a literal, or a name that goes to a proxy.
    async fn check_address(&self, url: &Url) -> Result<(), UnverifiedReason> {
        let is_inside = match NetworkZone::of_literal(url) {
            Some(zone) => zone > self.resolver.innermost_zone,
            None if self.proxies.may_carry(url) => {
                self.resolver.permitted_addresses(url.host_str().unwrap_or_default()).await == Err(LookupError::Private)
            }
            None => false,
        };
        if is_inside { Err(UnverifiedReason::PrivateAddress) } else { Ok(()) }
    }

    async fn classify_error(&self, error: &reqwest::Error, url: &Url) -> FetchError {
        let lookup = causes(error).find_map(|cause| cause.downcast_ref::<LookupError>()).copied();
        // That is how the TLS layer reports a bad certificate or handshake.
        let is_invalid = |cause: &(dyn Error + 'static)| {
            cause.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::InvalidData)
        };
        let innermost = causes(error).skip(1).last().map_or("no answer".into(), ToString::to_string);
        let name = url.host_str().unwrap_or_default();
        FetchError::Unverified(match lookup {
            Some(LookupError::Private) => UnverifiedReason::PrivateAddress,
            Some(LookupError::NoSuchName) if self.resolver.can_prove_missing(name).await => {
                return DeadReason::Domain.into();
            }
            Some(_) => UnverifiedReason::Unresolved,
            _ if error.is_connect() && causes(error).any(is_invalid) => UnverifiedReason::Tls(innermost.into()),
            _ if error.is_timeout() => UnverifiedReason::Timeout(self.timeout),
            _ if error.is_builder() => UnverifiedReason::Other(format!("cannot be requested: {innermost}").into()),
            _ => {
                let cause = innermost.split(" (os error").next().unwrap_or_default().to_lowercase();
                let stage = if error.is_connect() { "cannot connect" } else { "the answer broke off" };
                let route = if self.proxies.may_carry(url) { " (through the proxy)" } else { "" };
                UnverifiedReason::Connection(format!("{stage}{route}: {cause}").into())
            }
        })
    }
}

/// `is_unused` spares reading the system's certificates, which takes as long as checking a hundred pages.
fn build_client(
    config: &Config,
    proxies: &Proxies,
    resolver: &DnsResolver,
    is_unused: bool,
) -> Result<reqwest::Client> {
    // A crawl meets thousands of hosts once each. Their idle connections must not use up the process's files.
    let builder = client::with_proxies(config, proxies)?.pool_idle_timeout(Duration::from_secs(4));
    let builder = builder.no_gzip().no_deflate().no_brotli().no_zstd().tls_info(true);
    let builder = if is_unused { builder.tls_certs_only([]) } else { builder };
    builder.dns_resolver(resolver.clone()).build().context("cannot set up the HTTP client")
}

/// Walks the chain of causes. `io::Error::source` skips the error that it wraps, so that is fetched by hand.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// Reads as much of the body into `response` as `wanted` asks for. The inner error is one of decoding.
async fn read_wanted_part(
    stream: &mut Response,
    response: &mut HttpResponse,
    wanted: BodyLimit,
) -> reqwest::Result<io::Result<()>> {
    let (mut body, codings) = (Vec::new(), ContentCodings::take(&mut response.headers));
    let may_be_page = matches!(wanted, BodyLimit::Page) && (200..300).contains(&response.status);
    if may_be_page && response.content_type().is_none() {
        read_body(stream, &mut body, 512).await?;
        let mut start = body.clone();
        // The start of a body breaks off, of course.
        let _ = codings.decode(&mut start, 512);
        response.body = start.into();
    }
    let limit = match wanted {
        BodyLimit::UpTo(limit) => Some(limit),
        _ => (may_be_page && (response.is_html() || response.is_css())).then_some(MAX_PAGE_BYTES),
    };
    let announced = stream.content_length().unwrap_or(0) as usize;
    match limit {
        Some(limit) if may_be_page && announced > limit => {}
        Some(limit) => {
            body.reserve(announced.min(limit));
            response.is_whole = read_body(stream, &mut body, limit).await?;
        }
        // The status is the verdict here, whatever becomes of the body.
        None if announced <= PREVIEW_BYTES || response.is_html() => {
            let _ = tokio::time::timeout(PREVIEW_TIME, read_body(stream, &mut body, PREVIEW_BYTES)).await;
        }
        None => {}
    }
    let limit = limit.unwrap_or(PREVIEW_BYTES);
    let decoded = codings.decode(&mut body, limit);
    response.is_whole &= body.len() <= limit;
    response.body = body.into();
    Ok(if response.is_whole { decoded } else { Ok(()) })
}

/// Appends the response's body to `body`, and stops once that holds more than `limit` bytes. Returns whether the body
/// ended within the limit. After an error or a cancellation, `body` keeps what had arrived.
pub async fn read_body(stream: &mut Response, body: &mut Vec<u8>, limit: usize) -> reqwest::Result<bool> {
    while body.len() <= limit {
        match stream.chunk().await? {
            Some(chunk) => body.extend_from_slice(&chunk),
            None => return Ok(true),
        }
    }
    Ok(false)
}

/// Reads `Retry-After`. It holds seconds, or a date, which is measured on the server's own clock.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let value = text(RETRY_AFTER)?;
    if let Ok(seconds) = value.parse::<f64>() {
        return (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(YEAR).ceil()));
    }
    let now = text(DATE).and_then(|date| httpdate::parse_http_date(date).ok()).unwrap_or_else(SystemTime::now);
    let wait = httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default();
    Some(Duration::from_secs_f64(wait.as_secs_f64().ceil()))
}
