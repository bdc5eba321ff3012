//! The start of a crawl: robots.txt, the start page, the sitemaps, and the first addresses to request.

use std::sync::Arc;

use anyhow::{Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::url_passwords::mask;
use sitemend_base::wording::count;
use sitemend_crawl::link_graph::UrlState;
use sitemend_crawl::{
    Crawler, FetchError, FetchOptions, FetchOutcome, SitemapListing, SkipReason, UnverifiedReason, UrlSource,
};
use sitemend_page::element_fingerprint::ElementMemory;
use sitemend_rules::{RuleFacts, Slug};
use url::Url;

use super::Site;
use crate::context::AuditContext;
use crate::crawl_state::CrawlState;
use crate::plan::AuditPlan;
use crate::result::site_failure::{CrawlForbidden, SiteFailure, SiteUnreachable};
use crate::site_health::sitemap_failure::sitemap_failure;
use crate::site_health::start_page::check_start;
use crate::soft_404::Soft404;

/// Each listed address costs memory even if the page budget never reaches it.
const MAX_LISTED: usize = 5_000_000;
/// More unreadable sitemaps than this are counted, and not named.
const MAX_FAULTS_NAMED: usize = 3;

impl Site {
    /// Returns the state that the crawl begins with, and the start page if the plan has one.
    pub(super) async fn start_crawl(
        &self,
        mut plan: AuditPlan,
        element_memory: Option<Arc<ElementMemory>>,
    ) -> Result<(CrawlState, Option<FetchOutcome>)> {
        let lacks_login = self.lacks_login().await;
        if lacks_login {
            plan.known_pages = Arc::default();
        }
        let mut crawler = self.crawler.with_robots().await.map_err(SiteUnreachable)?;
        let files = crawler.folder_pages().filter(|_| plan.follows_links).transpose()?;
        let mut start_page = None;
        if plan.follows_links && files.is_none() {
            let fetched = self.fetch_start(&crawler, plan.refuses_other_origin).await?;
            crawler = crawler.moved_to(&fetched.url).await?;
            if crawler.check_allowed(&fetched.url, UrlSource::Start).is_err() {
                bail!(crawl_forbidden(&crawler, &fetched.url));
            }
            start_page = Some(fetched);
        }
        let wants_probe = self.rules.get(&Slug::ReaderError).is_some();
        let (soft_404, listing) = tokio::join!(
            async { if wants_probe { Soft404::probe(&crawler, start_page.as_ref()).await } else { None } },
            async { if plan.follows_links { crawler.read_sitemaps(MAX_LISTED).await } else { Default::default() } },
        );
        let mut state = CrawlState::new(Arc::new(AuditContext {
            config: self.config.clone(),
            rules: self.rules.clone(),
            facts: RuleFacts { element_memory, ..RuleFacts::new(crawler.scope.root().clone(), Some(self.clock.now())) },
            soft_404: soft_404.unwrap_or_default(),
            redirect_rule: self.rules.redirect_rule().filter(|_| plan.checks_links).cloned(),
            start: start_page.as_ref().map(|fetched| fetched.url.clone()),
            plan,
            crawler,
        }));
        state.health.lacks_login = lacks_login;
        if let Some(fetched) = &start_page {
            if let Some(failure) = sitemap_failure(&state.context, &listing).await {
                state.fail(failure);
            }
            check_start(&mut state, fetched, &listing.pages).await;
            let id = state.add_seed(&fetched.url);
            state.graph[id].state = UrlState::Requested;
        }
        state.notices = start_notices(&state.context, &listing);
        add_first_addresses(&mut state, listing, files.unwrap_or_default());
        Ok((state, start_page))
    }

    async fn fetch_start(&self, crawler: &Crawler, refuses_other_origin: bool) -> Result<FetchOutcome> {
        let url = self.config.url();
        let fetched = crawler.fetch(url, FetchOptions { source: UrlSource::Start, ..FetchOptions::PAGE }).await;
        if refuses_other_origin && !crawler.scope.is_own_origin(&fetched.url) {
            let cause = format!("{url} redirects to {}, which is another site", fetched.url);
            bail!(UserError::new(cause, "If that is the site to watch, make it the config's `url`."));
        }
        let error = match &fetched.result {
            Ok(response) if response.is_html() => return Ok(fetched),
            Ok(response) => {
                let kind = response.content_type().unwrap_or("something of no stated type");
                let cause = format!("{} is not a web page, but {kind}", fetched.url);
                UserError::new(cause, "Start at a page, such as the site's front page.")
            }
            Err(FetchError::Skipped(SkipReason::Robots)) => bail!(crawl_forbidden(crawler, &fetched.url)),
            Err(error @ FetchError::Skipped(_)) => bail!(start_page_error(&fetched.url, error)),
            Err(error) => start_page_error(&fetched.url, error),
        };
        bail!(SiteUnreachable(error.into()))
    }
}

fn crawl_forbidden(crawler: &Crawler, start: &Url) -> CrawlForbidden {
    let error = start_page_error(start, &SkipReason::Robots.into());
    CrawlForbidden { error, robots_txt: crawler.robots_txt.clone() }
}

fn start_page_error(url: &Url, error: &FetchError) -> UserError {
    let help = match error {
        FetchError::Skipped(_) => "If the site is yours, allow sitemend there, or set `robots = false` under [crawl].",
        FetchError::Unverified(UnverifiedReason::Status(401)) => {
            "Give the site's credentials under [crawl], as `basic-auth`, `headers` or `cookies`. They go only to the \
             scheme, host and port of the address that you start at."
        }
        FetchError::Unverified(reason) if reason.is_refusal() => SiteFailure::HOW_TO_ALLOW,
        _ => "Check the address, and that the site is up.",
    };
    UserError::new(format!("cannot read the start page {url}: {error}"), help)
}

fn start_notices(context: &AuditContext, listing: &SitemapListing) -> Vec<String> {
    let (given, scope, mut notices) = (context.config.url(), &context.crawler.scope, Vec::new());
    if !scope.is_own_origin(given) {
        let site = scope.root();
        notices.push(format!("{given} redirects to {site}, so that site was audited, without any credentials."));
    }
    if let Some(delay) = context.crawler.crawl_delay().map(humantime::format_duration) {
        notices.push(format!("robots.txt asks for {delay} between requests, which set the pace."));
    }
    for (sitemap, reason) in listing.faults.iter().take(MAX_FAULTS_NAMED) {
        notices.push(mask(&format!("Could not read the sitemap {sitemap}: {reason}.")).into_owned());
    }
    if listing.faults.len() > MAX_FAULTS_NAMED {
        notices.push(format!("Could not read {}.", count(listing.faults.len() - MAX_FAULTS_NAMED, "more sitemap")));
    }
    if let Some((number, example)) = listing.foreign.as_ref().filter(|_| listing.pages.is_empty()) {
        let pages = count(*number, "page");
        notices.push(format!("The sitemap was left aside: it lists {pages} of another site, such as {example}."));
    }
    notices
}

/// Queues the sitemaps' pages, the plan's watched pages and seeds, and a folder's files.
fn add_first_addresses(state: &mut CrawlState, listing: SitemapListing, files: Vec<Url>) {
    let context = state.context.clone();
    state.census.pages.sitemaps = listing.read.iter().map(fingerprint).collect();
    state.census.pages.has_404 = context.soft_404.has_404();
    state.census.pages.listed = listing.pages.len();
    state.is_complete &= !listing.is_partial;
    for url in listing.pages.into_iter().filter_map(|address| Url::parse(&address).ok()) {
        state.add_listed(&url);
    }
    let watched = context.plan.watched_pages.names.iter().filter_map(|name| Some((context.address_of(name)?, true)));
    let others = context.plan.seeds.iter().cloned().chain(files.into_iter().filter(|url| context.covers(url)));
    for (url, is_watched) in watched.chain(others.map(|url| (url, false))) {
        if context.crawler.is_on_site(&url) {
            let id = state.add_seed(&url);
            state.graph[id].roles.watched |= is_watched;
            if matches!(state.graph[id].state, UrlState::Idle) {
                state.enqueue(id, &url);
            }
        }
    }
}
