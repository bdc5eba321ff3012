//! Asking for addresses politely, and telling what the answers prove. It knows nothing of pages or rules.

mod bot_challenge;
mod conditional_requests;
mod fetch;
pub mod frontier;
mod host_limiter;
mod http;
pub mod link_graph;
mod link_passwords;
mod login_session;
mod outcome;
mod robots;
mod side_effect_urls;
mod sitemap;
mod static_folder;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
pub use sitemend_base::address::host_and_port;
use sitemend_base::address::is_loopback;
pub use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use url::Url;

pub use self::conditional_requests::CacheValidators;
pub use self::fetch::{ACCEPT_ASSET, ACCEPT_IMAGE, ACCEPT_PAGE, FetchOptions, NOT_MODIFIED};
pub use self::host_limiter::adaptive_rate::LoadSignal;
pub use self::host_limiter::remote::RemoteLimiter;
use self::host_limiter::{HostLimiter, HostLimits};
pub use self::host_limiter::{HostLimiters, with_priority};
use self::http::HttpClient;
pub use self::http::cookies::BrowserCookie;
pub use self::http::dns::{CONTROL_DOMAIN, DnsLookup, LookupError};
use self::http::network_zone::NetworkZone;
pub use self::http::{BodyLimit, HttpRequest, MAX_PAGE_BYTES, client, credentials, read_body};
pub use self::outcome::{
    DeadReason, FetchError, FetchOutcome, HttpResponse, SkipReason, UnverifiedReason, status_line,
};
use self::robots::Robots;
pub use self::side_effect_urls::is_destructive_label;
pub use self::sitemap::SitemapListing;
use self::static_folder::StaticFolder;

const SITE_RATE: f64 = 10.0;
const OTHER_HOST_RATE: f64 = 2.0;
pub const OTHER_HOST_CONCURRENCY: usize = 4;

/// Who vouches for an address, which decides what may keep it from being requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UrlSource {
    /// A page links to it.
    Linked,
    /// The site lists it as something to read, so it does not act.
    Listed,
    /// The user named it. Only robots.txt binds it, and it may redirect to another host.
    Start,
    /// The config names it as a source of truth. It is no part of the crawl, so robots.txt does not bind it.
    Configured,
}

/// The way to one site. Clones share their connections and gates.
#[derive(Clone)]
pub struct Crawler {
    config: Arc<Config>,
    http: HttpClient,
    folder: Option<Arc<StaticFolder>>,
    limiters: HostLimiters,
    robots: Arc<Robots>,
    session: login_session::LoginSession,
    link_passwords: link_passwords::LinkPasswords,
    /// Whether the site has answered 304 without saying of what date its file is.
    omits_dates: Arc<AtomicBool>,
    pub scope: SiteScope,
}

impl Crawler {
    /// With a `folder`, the site's addresses are answered from its files. Sends no request yet.
    pub async fn open(config: Arc<Config>, folder: Option<&Path>, limiters: HostLimiters) -> Result<Self> {
        Self::open_with_lookup(config, folder, limiters, http::dns::system_lookup()).await
    }

    /// Opens a crawler that resolves names by `lookup`, in place of the system's resolver.
    pub async fn open_with_lookup(
        config: Arc<Config>,
        folder: Option<&Path>,
        limiters: HostLimiters,
        lookup: DnsLookup,
    ) -> Result<Self> {
        let folder = folder.map(|path| StaticFolder::open(path, config.url())).transpose()?.map(Arc::new);
        let http = HttpClient::new(&config, lookup, folder.as_ref().map(|_| NetworkZone::Private)).await?;
        Ok(Self {
            scope: SiteScope::around(config.url()),
            config,
            http,
            folder,
            limiters,
            robots: Arc::default(),
            session: Default::default(),
            link_passwords: Default::default(),
            omits_dates: Arc::default(),
        })
    }

    /// A crawler that obeys the site's robots.txt as it is now.
    pub async fn with_robots(&self) -> Result<Self> {
        let url = self.scope.root().join("/robots.txt")?;
        let obey = self.config.crawl.robots && self.folder.is_none();
        let mut crawler = Self { robots: Arc::default(), ..self.clone() };
        if !self.is_on_site(&url) {
            return Ok(crawler);
        }
        let answer = crawler.fetch(&url, FetchOptions::file(robots::MAX_BYTES, UrlSource::Start)).await;
        let robots = match answer.result {
            Ok(reply) => {
                let text = sitemend_page::charset::decode_plain(&reply.body).text;
                let whole_lines = if reply.is_whole { &text } else { text.rsplit_once('\n').unwrap_or_default().0 };
                Robots::parse(whole_lines, self.config.crawl.user_agent.as_deref())
            }
            Err(FetchError::Unverified(
                doubt @ (UnverifiedReason::Status(429 | 500..)
                | UnverifiedReason::RetryAfter(..)
                | UnverifiedReason::Timeout(_)
                | UnverifiedReason::KeepsThrottling
                | UnverifiedReason::KeepsTimingOut),
            )) if obey => {
                bail!(
                    "cannot read {url}: {doubt}\nWhile robots.txt fails, a site may not be crawled. Try again later, or set \
                 `robots = false` under [crawl] if the site is yours."
                )
            }
            Err(
                miss @ (FetchError::Dead(DeadReason::Domain) | FetchError::Unverified(UnverifiedReason::Unresolved)),
            ) => {
                bail!("cannot reach {}: {miss}\nCheck the address, and this machine's network.", answer.url)
            }
            Err(FetchError::Unverified(doubt @ UnverifiedReason::Tls(_))) => bail!(
                "cannot reach {}: {doubt}\nFor a private authority, name its certificate in `[crawl] ca-file`.",
                answer.url
            ),
            Err(FetchError::Unverified(doubt @ UnverifiedReason::Connection(_))) if obey => {
                bail!("cannot reach {}: {doubt}\nCheck the address, and that the site is up.", answer.url)
            }
            // RFC 9309: a robots.txt that is unavailable forbids nothing.
            Err(_) => Robots::default(),
        };
        crawler.robots = Arc::new(if obey { robots } else { robots.sitemaps_only() });
        if let Some(delay) = crawler.robots.delay {
            crawler.limiter_for(&url).set_crawl_delay(delay).await;
        }
        Ok(crawler)
    }

    /// The crawler for where the start address led. Credentials stay with the origin that they were given for.
    pub async fn moved_to(&self, landing: &Url) -> Result<Self> {
        let mut moved = Self { scope: self.scope.moved_to(landing), ..self.clone() };
        if self.scope.is_own_origin(landing) {
            return Ok(moved);
        }
        moved.http = self.http.narrowed_to(&self.config, landing).await?;
        if !self.scope.is_own_host(landing) {
            self.limiters.forget(landing);
        }
        moved.with_robots().await
    }

    /// Every page of a folder. A served site has no such list.
    pub fn folder_pages(&self) -> Option<Result<Vec<Url>>> {
        self.folder.as_ref().map(|folder| folder.pages())
    }

    /// The time that robots.txt wants between requests.
    pub fn crawl_delay(&self) -> Option<std::time::Duration> {
        self.robots.delay
    }

    pub fn is_in_folder(&self, url: &Url) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.scope.contains(url))
    }

    /// Whether the site itself answers for this address, within the crawl's scope or not.
    pub fn is_on_site(&self, url: &Url) -> bool {
        if self.folder.is_some() { self.is_in_folder(url) } else { self.scope.is_own_origin(url) }
    }

    /// Whether an address may be requested at all.
    pub fn check_allowed(&self, url: &Url, standing: UrlSource) -> Result<(), SkipReason> {
        let crawl = &self.config.crawl;
        let is_own = if self.folder.is_some() { self.is_in_folder(url) } else { self.scope.is_own_host(url) };
        Err(match standing {
            UrlSource::Configured if is_own || crawl.external => return Ok(()),
            _ if is_own && !self.robots.allows(url) => SkipReason::Robots,
            UrlSource::Start => return Ok(()),
            _ if !is_own && !crawl.external => SkipReason::External,
            _ if self.scope.is_own_host(url) && crawl.exclude.matches(url) => SkipReason::Excluded,
            _ if crawl.exclude.matches_external(url) => SkipReason::Excluded,
            _ if !is_own && self.config.hosts.iter().any(|host| host.skip && host.matches(url)) => SkipReason::Host,
            _ if url.path().starts_with("/cdn-cgi/l/") => SkipReason::Infrastructure,
            UrlSource::Linked if side_effect_urls::has_side_effect(url) => SkipReason::SideEffect,
            UrlSource::Linked
                if is_own && self.is_logged_in() && side_effect_urls::has_side_effect_when_logged_in(url) =>
            {
                SkipReason::SideEffect
            }
            _ => return Ok(()),
        })
    }

    /// One request, with no redirect followed. All of a crawl's traffic passes here, the browser's too.
    pub async fn send(&self, mut request: HttpRequest<'_>, standing: UrlSource) -> Result<HttpResponse, FetchError> {
        self.check_allowed(request.url, standing)?;
        self.add_session(request.url, &mut request.headers);
        let Some(folder) = self.folder.clone().filter(|_| self.is_in_folder(request.url)) else {
            let (url, exact) = (request.url, self.unmasked(request.url));
            let sent = self.record_request(url);
            let answer = self
                .http
                .send(HttpRequest { url: exact.as_ref().unwrap_or(url), ..request }, &self.limiter_for(url))
                .await;
            if let Some(sent) = sent {
                self.record_response(url, sent, answer.as_ref().ok());
            }
            return answer;
        };
        let (url, reading) = (request.url.clone(), request.body_limit);
        let answer = tokio::task::spawn_blocking(move || folder.respond(&url, reading)).await;
        Ok(answer.map_err(|_| SkipReason::Unvisited)??)
    }

    fn limiter_for(&self, url: &Url) -> Arc<HostLimiter> {
        self.limiters.for_host(url, || {
            let crawl = &self.config.crawl;
            if self.scope.is_own_host(url) {
                return HostLimits::for_site(&self.config, url);
            }
            let rate = self.config.hosts.iter().filter(|host| host.matches(url)).find_map(|host| host.rate);
            let usual = crawl.rate.map_or(OTHER_HOST_RATE, |rate| rate.per_second().min(OTHER_HOST_RATE));
            let concurrency = OTHER_HOST_CONCURRENCY.min(crawl.concurrency.get().into());
            let rate = rate.map(|rate| rate.per_second()).or((!is_loopback(url)).then_some(usual));
            HostLimits { rate, concurrency }
        })
    }
}
