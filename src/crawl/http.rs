//! One request over the network: the address check, the host's gate, credentials, and a bounded read.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use bytes::{Bytes, BytesMut};
use reqwest::Method;
use reqwest::header::{ACCEPT_LANGUAGE, COOKIE, DATE, HeaderMap, HeaderValue, RETRY_AFTER};
use sitemend_config::Config;
use url::Url;

use crate::address::Zone;
use crate::answer::{Doubt, Gone, Miss, Reply};
use crate::client;
use crate::credentials::{Credentials, add_cookies};
use crate::dns::{Lookup, LookupError, Resolver};
use crate::gate::Gate;
use crate::keeper::{Keeper, Turn};
use crate::pace::Signal;
use crate::proxy::Proxies;

/// The most bytes of one page, after decompression.
pub const MAX_PAGE_BYTES: usize = 32 << 20;
/// Enough to recognise a challenge, and to finish a small body so that its connection can be used again.
const GLANCE_BYTES: usize = 64 << 10;
const GLANCE_TIME: Duration = Duration::from_millis(300);

/// How much of a body is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    /// Its start at most: the headers prove a link.
    Glance,
    /// All of a page or stylesheet, and a glance at anything else.
    Page,
    /// This many bytes, whatever they are.
    UpTo(usize),
}

pub struct Request<'a> {
    pub url: &'a Url,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    pub reading: Reading,
}

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    credentials: Credentials,
    proxies: Proxies,
    resolver: Resolver,
    timeout: Duration,
    /// Whose gates bind the requests, if not this process's.
    pub keeper: Option<Arc<dyn Keeper>>,
}

impl Http {
    /// `site` is the zone that the site is in, where its address alone does not tell.
    pub async fn new(config: &Config, lookup: Lookup, site: Option<Zone>) -> Result<Self> {
        let proxies = Proxies::read(config).await?;
        let trusted = proxies.hosts().map(String::from).collect();
        let mut resolver = Resolver { lookup, reach: Zone::LinkLocal, trusted };
        if !config.crawl.allow_private {
            resolver.reach = match site {
                Some(zone) => zone,
                None => zone_of(&resolver, config.url()).await,
            };
        }
        let client = connect(config, &proxies, &resolver)?;
        let credentials = Credentials::read(config).await?;
        Ok(Self { client, credentials, proxies, resolver, timeout: config.crawl.timeout.0, keeper: None })
    }

    /// For a start that redirected to another origin. A private site that hands over to a public one must not
    /// hand over its reach too.
    pub async fn narrowed_to(&self, config: &Config, site: &Url) -> Result<Self> {
        let mut narrowed = self.clone();
        if !config.crawl.allow_private {
            narrowed.resolver.reach = self.resolver.reach.min(zone_of(&self.resolver, site).await);
            narrowed.client = connect(config, &self.proxies, &narrowed.resolver)?;
        }
        Ok(narrowed)
    }

    pub fn without_cookies(&self) -> Self {
        Self { credentials: self.credentials.without_cookies(), ..self.clone() }
    }

    pub async fn send(&self, request: Request<'_>, gate: &Gate) -> Result<Reply, Miss> {
        let Request { url, method, mut headers, body, reading } = request;
        self.check_address(url).await?;
        let given_cookies = headers.remove(COOKIE);
        headers.extend(self.credentials.headers_for(url));
        // Every browser sends one, and a host that picks a language by it may answer 404 without it.
        headers.entry(ACCEPT_LANGUAGE).or_insert(HeaderValue::from_static("en-US,en;q=0.9,*;q=0.5"));
        if let Some(cookies) = given_cookies {
            add_cookies(&mut headers, cookies.as_bytes());
        }
        let mut request = self.client.request(method, url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }

        let pass = Turn::take(self.keeper.as_deref(), gate, url).await?;
        let mut response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                if error.is_timeout() {
                    pass.report(Signal::Silent);
                }
                return Err(self.explain(&error, url).await);
            }
        };
        let mut reply = Reply::bare(response.status().as_u16(), std::mem::take(response.headers_mut()));
        pass.report(match (reply.status, retry_after(&reply.headers)) {
            (429, wait) | (503, wait @ Some(_)) => Signal::Throttled(wait),
            (502..=504, _) => Signal::Strained,
            _ => Signal::Answered,
        });
        match read_body(&mut response, &mut reply, reading).await {
            Ok(()) => Ok(reply),
            Err(error) => Err(self.explain(&error, url).await),
        }
    }

    /// Covers the hosts that the client's resolver never sees: literals, and names that go to a proxy.
    async fn check_address(&self, url: &Url) -> Result<(), Doubt> {
        let is_inside = match Zone::of_literal(url) {
            Some(zone) => zone > self.resolver.reach,
            None if self.proxies.may_carry(url) => {
                self.resolver.permitted(url.host_str().unwrap_or_default()).await == Err(LookupError::Private)
            }
            None => false,
        };
        if is_inside { Err(Doubt::Private) } else { Ok(()) }
    }

    async fn explain(&self, error: &reqwest::Error, url: &Url) -> Miss {
        let lookup = causes(error).find_map(|cause| cause.downcast_ref::<LookupError>()).copied();
        // That is how the TLS layer reports a bad certificate or handshake.
        let is_invalid = |cause: &(dyn Error + 'static)| {
            cause.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::InvalidData)
        };
        let innermost = causes(error).skip(1).last().map_or("no answer".into(), ToString::to_string);
        let name = url.host_str().unwrap_or_default();
        Miss::Unverified(match lookup {
            Some(LookupError::Private) => Doubt::Private,
            Some(LookupError::NoSuchName) if self.resolver.can_condemn(name).await => return Gone::Domain.into(),
            Some(_) => Doubt::Unresolved,
            _ if error.is_connect() && causes(error).any(is_invalid) => Doubt::Tls(innermost.into()),
            _ if error.is_timeout() => Doubt::Timeout(self.timeout),
            _ if error.is_builder() => Doubt::Other(format!("cannot be requested: {innermost}").into()),
            _ => {
                let cause = innermost.split(" (os error").next().unwrap_or_default().to_lowercase();
                let stage = if error.is_connect() { "cannot connect" } else { "the answer broke off" };
                let route = if self.proxies.may_carry(url) { " (through the proxy)" } else { "" };
                Doubt::Connection(format!("{stage}{route}: {cause}").into())
            }
        })
    }
}

async fn zone_of(resolver: &Resolver, url: &Url) -> Zone {
    match Zone::of_literal(url) {
        Some(zone) => zone,
        None => resolver.zone_of(url.host_str().unwrap_or_default()).await,
    }
}

fn connect(config: &Config, proxies: &Proxies, resolver: &Resolver) -> Result<reqwest::Client> {
    // A crawl meets thousands of hosts once each. Their idle connections must not use up the process's files.
    let builder = client::with_proxies(config, proxies)?.pool_idle_timeout(Duration::from_secs(4));
    builder.dns_resolver(resolver.clone()).build().context("cannot set up the HTTP client")
}

/// The chain of causes. `io::Error::source` skips the error that it wraps, so that is fetched by hand.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

async fn read_body(response: &mut reqwest::Response, reply: &mut Reply, reading: Reading) -> reqwest::Result<()> {
    let mut body = BytesMut::new();
    let may_be_page = matches!(reading, Reading::Page) && (200..300).contains(&reply.status);
    if may_be_page && reply.content_type().is_none() {
        read_up_to(response, &mut body, 512).await?;
        reply.body = Bytes::copy_from_slice(&body);
    }
    let limit = match reading {
        Reading::UpTo(limit) => Some(limit),
        _ => (may_be_page && (reply.is_html() || reply.is_css())).then_some(MAX_PAGE_BYTES),
    };
    let announced = response.content_length().unwrap_or(0) as usize;
    match limit {
        Some(limit) if may_be_page && announced > limit => {}
        Some(limit) => {
            body.reserve(announced.min(limit));
            reply.is_whole = read_up_to(response, &mut body, limit).await?;
        }
        // The status is the verdict here, whatever becomes of the body.
        None if announced <= GLANCE_BYTES || reply.is_html() => {
            let _ = tokio::time::timeout(GLANCE_TIME, read_up_to(response, &mut body, GLANCE_BYTES)).await;
        }
        None => {}
    }
    reply.body = body.freeze();
    Ok(())
}

/// Whether the body ended within the limit.
async fn read_up_to(response: &mut reqwest::Response, body: &mut BytesMut, limit: usize) -> reqwest::Result<bool> {
    while body.len() <= limit {
        match response.chunk().await? {
            Some(chunk) => body.extend_from_slice(&chunk),
            None => return Ok(true),
        }
    }
    Ok(false)
}

/// Seconds, or a date, which is measured on the server's own clock.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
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
