//! Asking for addresses politely, and telling what the answers prove. It knows nothing of pages or rules.

mod acting;
mod address;
mod answer;
mod challenge;
pub mod client;
mod cookie;
pub mod credentials;
mod dns;
mod fetch;
mod folder;
mod gate;
mod http;
mod keeper;
mod link_passwords;
mod pace;
mod proxy;
mod redirects_file;
mod robots;
mod scope;
mod session;
mod session_watch;
mod sitemap;
#[cfg(test)]
mod tests;
mod validators;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use sitemend_base::settings::values::is_loopback;
use sitemend_config::Config;
use url::Url;

pub use self::acting::is_order;
use self::address::Zone;
pub use self::answer::{Answer, Doubt, Gone, Miss, Reply, Skip, status_line};
pub use self::cookie::Cookie;
pub use self::fetch::{ACCEPT_ASSET, ACCEPT_IMAGE, ACCEPT_PAGE, Ask, NOT_MODIFIED};
use self::folder::Folder;
use self::gate::{Allowance, Gate};
pub use self::gate::{Gates, ahead_if, host_of};
use self::http::Http;
pub use self::http::{MAX_PAGE_BYTES, Reading, Request};
pub use self::keeper::Keeper;
pub use self::pace::Signal;
use self::robots::Robots;
pub use self::scope::Scope;
pub use self::sitemap::Listing;
pub use self::validators::Validators;

const SITE_RATE: f64 = 10.0;
const OTHER_HOST_RATE: f64 = 2.0;
pub const OTHER_HOST_CONCURRENCY: usize = 4;

/// Who vouches for an address, which decides what may keep it from being requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A page links to it.
    Linked,
    /// The site lists it as something to read, so it does not act.
    Listed,
    /// The user named it. Only robots.txt binds it, and it may redirect to another host.
    Start,
    /// The config names it as a source of truth. It is no part of the crawl, so robots.txt does not bind it.
    Named,
}

/// The way to one site. Clones share their connections and gates.
#[derive(Clone)]
pub struct Crawler {
    config: Arc<Config>,
    http: Http,
    folder: Option<Arc<Folder>>,
    gates: Gates,
    robots: Arc<Robots>,
    session: session::Session,
    link_passwords: link_passwords::LinkPasswords,
    /// Whether the site has answered 304 without saying of what date its file is.
    omits_dates: Arc<AtomicBool>,
    pub scope: Scope,
}

impl Crawler {
    /// With a `folder`, the site's addresses are answered from its files. Sends no request yet.
    pub async fn open(config: Arc<Config>, folder: Option<&Path>, gates: Gates) -> Result<Self> {
        let folder = folder.map(|path| Folder::open(path, config.url())).transpose()?.map(Arc::new);
        let http = Http::new(&config, dns::system(), folder.as_ref().map(|_| Zone::Private)).await?;
        Ok(Self {
            scope: Scope::around(config.url()),
            config,
            http,
            folder,
            gates,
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
        let answer = crawler.fetch(&url, Ask::file(robots::MAX_BYTES, Standing::Start)).await;
        let robots = match answer.result {
            Ok(reply) => {
                let text = sitemend_page::charset::decode_plain(&reply.body).text;
                let whole_lines = if reply.is_whole { &text } else { text.rsplit_once('\n').unwrap_or_default().0 };
                Robots::parse(whole_lines, self.config.crawl.user_agent.as_deref())
            }
            Err(Miss::Unverified(
                doubt @ (Doubt::Status(429 | 500..)
                | Doubt::Later(..)
                | Doubt::Timeout(_)
                | Doubt::KeepsThrottling
                | Doubt::KeepsSilent),
            )) if obey => {
                bail!(
                    "cannot read {url}: {doubt}\nWhile robots.txt fails, a site may not be crawled. Try again later, or set \
                 `robots = false` under [crawl] if the site is yours."
                )
            }
            Err(miss @ (Miss::Dead(Gone::Domain) | Miss::Unverified(Doubt::Unresolved))) => {
                bail!("cannot reach {}: {miss}\nCheck the address, and this machine's network.", answer.url)
            }
            Err(Miss::Unverified(doubt @ Doubt::Tls(_))) => bail!(
                "cannot reach {}: {doubt}\nFor a private authority, name its certificate in `[crawl] ca-file`.",
                answer.url
            ),
            Err(Miss::Unverified(doubt @ Doubt::Connection(_))) if obey => {
                bail!("cannot reach {}: {doubt}\nCheck the address, and that the site is up.", answer.url)
            }
            // RFC 9309: a robots.txt that is unavailable forbids nothing.
            Err(_) => Robots::default(),
        };
        crawler.robots = Arc::new(if obey { robots } else { robots.sitemaps_only() });
        if let Some(delay) = crawler.robots.delay {
            crawler.gate(&url).space_by(delay).await;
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
            self.gates.forget(landing);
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
    pub fn admit(&self, url: &Url, standing: Standing) -> Result<(), Skip> {
        let crawl = &self.config.crawl;
        let is_own = if self.folder.is_some() { self.is_in_folder(url) } else { self.scope.is_own_host(url) };
        Err(match standing {
            Standing::Named if is_own || crawl.external => return Ok(()),
            _ if is_own && !self.robots.allows(url) => Skip::Robots,
            Standing::Start => return Ok(()),
            _ if !is_own && !crawl.external => Skip::External,
            _ if self.scope.is_own_host(url) && crawl.exclude.matches(url) => Skip::Excluded,
            _ if crawl.exclude.matches_elsewhere(url) => Skip::Excluded,
            _ if !is_own && self.config.hosts.iter().any(|host| host.skip && host.matches(url)) => Skip::Host,
            _ if url.path().starts_with("/cdn-cgi/l/") => Skip::Infrastructure,
            Standing::Linked if acting::acts(url) => Skip::Acts,
            Standing::Linked if is_own && self.is_logged_in() && acting::acts_for_user(url) => Skip::Acts,
            _ => return Ok(()),
        })
    }

    /// One request, with no redirect followed. All of a crawl's traffic passes here, the browser's too.
    pub async fn send(&self, mut request: Request<'_>, standing: Standing) -> Result<Reply, Miss> {
        self.admit(request.url, standing)?;
        self.add_session(request.url, &mut request.headers);
        let Some(folder) = self.folder.clone().filter(|_| self.is_in_folder(request.url)) else {
            let (url, exact) = (request.url, self.unmasked(request.url));
            let sent = self.record_request(url);
            let answer =
                self.http.send(Request { url: exact.as_ref().unwrap_or(url), ..request }, &self.gate(url)).await;
            if let Some(sent) = sent {
                self.record_answer(url, sent, answer.as_ref().ok());
            }
            return answer;
        };
        let (url, reading) = (request.url.clone(), request.reading);
        let answer = tokio::task::spawn_blocking(move || folder.answer(&url, reading)).await;
        Ok(answer.map_err(|_| Skip::Unvisited)??)
    }

    fn gate(&self, url: &Url) -> Arc<Gate> {
        self.gates.of(url, || {
            let crawl = &self.config.crawl;
            if self.scope.is_own_host(url) {
                return Allowance::for_site(&self.config, url);
            }
            let rate = self.config.hosts.iter().filter(|host| host.matches(url)).find_map(|host| host.rate);
            let usual = crawl.rate.map_or(OTHER_HOST_RATE, |rate| rate.per_second().min(OTHER_HOST_RATE));
            let concurrency = OTHER_HOST_CONCURRENCY.min(crawl.concurrency.get().into());
            let rate = rate.map(|rate| rate.per_second()).or((!is_loopback(url)).then_some(usual));
            Allowance { rate, concurrency }
        })
    }
}
