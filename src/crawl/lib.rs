//! Requests a site's addresses politely, and tells what the responses prove. It knows nothing of rules.
//!
//! Start at [`Crawler::fetch`], which follows redirects, retries, and confirms a dead address. Below it,
//! [`Crawler::send`] is the one way out to the network: it applies robots.txt, the host's limits, the login and the
//! guard against private addresses to every request.

mod bot_challenge;
mod conditional_requests;
mod fetch;
pub mod frontier;
mod host_limiter;
mod http;
pub mod link_graph;
mod link_passwords;
mod link_source;
mod login_session;
mod navigation_headers;
mod other_hosts;
mod outcome;
mod redirect_hop;
mod remap;
mod robots;
mod side_effect_urls;
mod site_cookies;
mod sitemap;
mod static_folder;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_config::remap::Remap;
use url::Url;

pub use self::conditional_requests::{CacheValidators, NOT_MODIFIED};
pub use self::fetch::FetchOptions;
pub use self::host_limiter::adaptive_rate::LoadSignal;
pub use self::host_limiter::remote::RemoteLimiter;
use self::host_limiter::{HostLimiter, HostLimits};
pub use self::host_limiter::{HostLimiters, OTHER_HOST_CONCURRENCY, with_priority};
use self::http::HttpClient;
pub use self::http::cookies::BrowserCookie;
pub use self::http::dns::{CONTROL_DOMAIN, DnsLookup, LookupError};
use self::http::network_zone::NetworkZone;
pub use self::http::{BodyLimit, HttpRequest, MAX_PAGE_BYTES, PREVIEW_BYTES, client, credentials, read_body};
pub use self::link_source::LinkSource;
pub use self::navigation_headers::accept_for;
pub use self::outcome::{
    DeadReason, FetchError, FetchOutcome, GoneSign, HttpResponse, SkipReason, UnverifiedReason, status_line,
};
pub use self::redirect_hop::{ReaderVariance, RedirectHop, RedirectSender};
pub use self::robots::{Robots, SEARCH_ENGINES, SearchEngine};
pub use self::side_effect_urls::is_destructive_label;
use self::side_effect_urls::{has_side_effect, has_side_effect_when_logged_in};
pub use self::site_cookies::SiteCookies;
pub use self::sitemap::SitemapListing;
use self::static_folder::StaticFolder;

/// Where an address came from, which decides what may keep it from being requested.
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

/// Makes all requests for one site. Clones share their connections and host limiters.
#[derive(Clone)]
pub struct Crawler {
    config: Arc<Config>,
    http: HttpClient,
    folder: Option<Arc<StaticFolder>>,
    limiters: HostLimiters,
    robots: Arc<Robots>,
    /// The text of robots.txt, obeyed or not. It is empty if the site has none, and `None` if that is not known.
    pub robots_txt: Option<Arc<str>>,
    session: Arc<Mutex<login_session::LoginSession>>,
    link_passwords: link_passwords::LinkPasswords,
    /// Whether the site has answered 304 without saying of what date its file is.
    omits_dates: Arc<AtomicBool>,
    is_site_public: Arc<tokio::sync::OnceCell<bool>>,
    pub scope: SiteScope,
}

impl Crawler {
    /// Opens a crawler, and sends no request yet. With a `folder`, the site's addresses are answered from its files.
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
            robots_txt: None,
            session: Arc::default(),
            link_passwords: Arc::default(),
            omits_dates: Arc::default(),
            is_site_public: Arc::default(),
        })
    }

    /// Returns the crawler for where the start address led. Credentials stay with the origin that they were given for.
    pub async fn moved_to(&self, landing: &Url) -> Result<Self> {
        let mut moved = Self { scope: self.scope.moved_to(landing), ..self.clone() };
        if self.scope.is_own_origin(landing) {
            return Ok(moved);
        }
        moved.is_site_public = Arc::default();
        moved.http = self.http.narrowed_to(&self.config, landing).await?;
        if !self.scope.is_own_host(landing) {
            self.limiters.forget(landing);
        }
        moved.with_robots().await
    }

    pub fn limiters(&self) -> &HostLimiters {
        &self.limiters
    }

    /// Lists every page of a folder. A served site has no such list.
    pub fn folder_pages(&self) -> Option<Result<Vec<Url>>> {
        self.folder.as_ref().map(|folder| folder.pages())
    }

    /// Returns the file that answers for this address, if the site is a folder. It blocks on the disk.
    pub fn folder_file(&self, url: &Url) -> Option<PathBuf> {
        self.folder.as_ref().filter(|_| self.is_in_folder(url))?.file_at(url)
    }

    /// Returns the address with the folder's base path before it, if it lacks that and the folder then has it.
    pub fn with_base_path(&self, url: &Url) -> Option<Url> {
        if !self.scope.is_own_origin(url) || self.scope.contains(url) || self.is_remapped(url) {
            return None;
        }
        let mut corrected = url.clone();
        corrected.set_path(&format!("{}{}", self.scope.root().path(), url.path().strip_prefix('/')?));
        self.folder_file(&corrected).map(|_| corrected)
    }

    /// Returns the time that robots.txt wants between requests.
    pub fn crawl_delay(&self) -> Option<std::time::Duration> {
        self.robots.delay
    }

    /// Returns when the certificate expires that the site presented for its robots.txt.
    pub fn certificate_expiry(&self) -> Option<jiff::Timestamp> {
        self.http.certificate.expires()
    }

    pub fn is_in_folder(&self, url: &Url) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.scope.contains(url))
    }

    /// Whether the site itself answers for this address, within the crawl's scope or not.
    pub fn is_on_site(&self, url: &Url) -> bool {
        if self.folder.is_some() { self.is_in_folder(url) } else { self.scope.is_own_origin(url) }
    }

    /// Says why the address may not be requested, if that is so.
    pub fn check_allowed(&self, url: &Url, source: UrlSource) -> Result<(), SkipReason> {
        match self.remapped(url) {
            Some(_) if matches!(source, UrlSource::Linked | UrlSource::Listed) && self.is_excluded(url) => {
                Err(SkipReason::Excluded)
            }
            Some((_, asked)) => self.check_request(&asked, source),
            None => self.check_request(url, source),
        }
    }

    fn is_excluded(&self, url: &Url) -> bool {
        let exclude = &self.config.crawl.exclude;
        if self.scope.is_own_host(url) { exclude.matches(url) } else { exclude.matches_external(url) }
    }

    /// Checks the address that is really requested.
    fn check_request(&self, url: &Url, source: UrlSource) -> Result<(), SkipReason> {
        let crawl = &self.config.crawl;
        let is_own = if self.folder.is_some() { self.is_in_folder(url) } else { self.scope.is_own_host(url) };
        // This is asked first, so that a pattern counts as used even if something else keeps the address out.
        let is_excluded = self.is_excluded(url);
        Err(match source {
            UrlSource::Configured if is_own || crawl.external => return Ok(()),
            _ if is_own && !self.robots.allows(url) => SkipReason::Robots,
            UrlSource::Start => return Ok(()),
            UrlSource::Configured => SkipReason::External,
            _ if is_excluded => SkipReason::Excluded,
            _ if !is_own && !crawl.external => SkipReason::External,
            _ if !is_own && self.config.hosts.iter().any(|host| host.skip && host.matches(url)) => SkipReason::Host,
            _ if url.path().starts_with("/cdn-cgi/l/") => SkipReason::Infrastructure,
            UrlSource::Linked if has_side_effect(url) => SkipReason::SideEffect,
            UrlSource::Linked if is_own && self.is_logged_in() && has_side_effect_when_logged_in(url) => {
                SkipReason::SideEffect
            }
            _ => return Ok(()),
        })
    }

    /// Sends one request, and follows no redirect. All of a crawl's traffic passes here, the browser's too.
    pub async fn send(&self, request: HttpRequest<'_>, source: UrlSource) -> Result<HttpResponse, FetchError> {
        self.check_allowed(request.url, source)?;
        let Some((remap, asked)) = self.remapped(request.url) else { return self.send_allowed(request).await };
        let response = Box::pin(self.send_allowed(remap::request_to(&asked, request)?)).await?;
        Ok(remap::response_from(&asked, remap, response))
    }

    /// Returns the entry of `[crawl] remap` for this address, and what to request. A folder answers for its own.
    fn remapped(&self, url: &Url) -> Option<(&Remap, Url)> {
        self.config.crawl.remap.apply(url).filter(|_| !self.is_in_folder(url))
    }

    pub fn is_remapped(&self, url: &Url) -> bool {
        self.remapped(url).is_some()
    }

    async fn send_allowed(&self, mut request: HttpRequest<'_>) -> Result<HttpResponse, FetchError> {
        self.add_session(request.url, &mut request.headers);
        self.withhold_referrer(request.url, &mut request.headers).await;
        let (url, body_limit) = (request.url, request.body_limit);
        // Handing the read to another thread would take longer than the read.
        if let Some(folder) = self.folder.as_ref().filter(|_| self.is_in_folder(url)) {
            return Ok(folder.respond(url, body_limit)?);
        }
        let (unmasked, sent) = (self.unmasked(url), self.record_request(url));
        let request = HttpRequest { url: unmasked.as_ref().unwrap_or(url), ..request };
        let result = self.http.send(request, &self.limiter_for(url)).await;
        if let Some(sent) = sent {
            self.record_response(url, sent, result.as_ref().ok());
        }
        result
    }

    fn limiter_for(&self, url: &Url) -> Arc<HostLimiter> {
        let limits = if self.scope.is_own_host(url) { HostLimits::for_site } else { HostLimits::for_other_host };
        self.limiters.for_host(url, || limits(&self.config, url))
    }
}
