//! The opening of an audit: robots.txt, the start page, the sitemaps, and the first addresses to ask for.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::count;
use sitemend_crawl::frontier::SiteQueue;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{Crawler, FetchError, FetchOptions, FetchOutcome, SkipReason, UnverifiedReason, UrlSource};
use sitemend_rules::{RuleFacts, Slug};
use url::Url;

use crate::crawl_state::circuit_breaker::HOW_TO_ALLOW;
use crate::crawl_state::{AuditRun, CrawlState, FetchJob};
use crate::soft_404::Soft404;
use crate::{AuditPlan, Site, SiteUnreachable};

/// Each listed address costs memory even if the page budget never reaches it.
const MAX_LISTED: usize = 5_000_000;
/// More unreadable sitemaps than this are counted, and not named.
const MAX_FAULTS_NAMED: usize = 3;

pub struct CrawlStart {
    pub run: AuditRun,
    /// The start page, fetched already.
    pub first: Option<(FetchJob, FetchOutcome)>,
    /// The names of the pages that the sitemaps list.
    pub listed: BTreeSet<String>,
}

impl Site {
    pub(crate) async fn begin(&self, mut plan: AuditPlan) -> Result<CrawlStart> {
        let is_stranger = self.lacks_login().await;
        if is_stranger {
            plan.known_pages = Default::default();
        }
        let mut crawler = self.crawler.with_robots().await.map_err(SiteUnreachable::from_error)?;
        let files = crawler.folder_pages().filter(|_| plan.follows_links).transpose()?;
        let mut start = None;
        if plan.follows_links && files.is_none() {
            let answer = self.fetch_start(&crawler, plan.refuses_other_origin).await?;
            crawler = crawler.moved_to(&answer.url).await?;
            if crawler.check_allowed(&answer.url, UrlSource::Start).is_err() {
                return Err(start_page_error(&answer.url, &SkipReason::Robots.into()));
            }
            start = Some(answer);
        }
        let site = crawler.scope.root().clone();
        let wants_probe = self.rules.get(&Slug::ReaderError).is_some();
        let (soft_404, listing) = tokio::join!(
            async { if wants_probe { Soft404::probe(&crawler, start.as_ref()).await } else { Soft404::Unrecognized } },
            async { if plan.follows_links { crawler.read_sitemaps(MAX_LISTED).await } else { Default::default() } },
        );
        let facts = RuleFacts::new(site.clone(), Some(self.clock.now()));
        let run = AuditRun::new(self, plan, crawler, facts, soft_404, start.as_ref().map(|answer| answer.url.clone()));
        run.state().breaker.is_stranger = is_stranger;
        if let Some(answer) = &start {
            if let Some(failure) = run.sitemap_failure(&listing).await {
                run.state().fail(failure);
            }
            run.check_start(answer, &listing.pages).await;
        }

        let mut tally = run.state();
        tally.census.pages.sitemaps = listing.read.iter().map(fingerprint).collect();
        tally.census.pages.has_404 = run.soft_404.has_404();
        tally.census.pages.listed = listing.pages.len();
        if site.origin() != self.config.url().origin() {
            let given = self.config.url();
            tally
                .notices
                .push(format!("{given} redirects to {site}, so that site was audited, without any credentials."));
        }
        if let Some(delay) = run.crawler.crawl_delay() {
            let delay = humantime::format_duration(delay);
            tally.notices.push(format!("robots.txt asks for {delay} between requests, which set the pace."));
        }
        for (sitemap, reason) in listing.faults.iter().take(MAX_FAULTS_NAMED) {
            let notice = format!("Could not read the sitemap {sitemap}: {reason}.");
            tally.notices.push(sitemend_base::url_passwords::mask(&notice).into_owned());
        }
        if let Some(more) = listing.faults.len().checked_sub(MAX_FAULTS_NAMED).filter(|more| *more > 0) {
            tally.notices.push(format!("Could not read {}.", count(more, "more sitemap")));
        }
        if let Some((number, example)) = listing.foreign.as_ref().filter(|_| listing.pages.is_empty()) {
            let pages = count(*number, "page");
            tally
                .notices
                .push(format!("The sitemap was left aside: it lists {pages} of another site, such as {example}."));
        }
        tally.is_complete &= !listing.is_partial;

        let first = start.map(|answer| {
            let id = run.add_seed(&mut tally, &answer.url);
            (id, answer)
        });
        let listed = run.queue_listed(&mut tally, listing.pages);
        let watched = run.plan.watched_pages.keys().filter_map(|name| Some((run.address_of(name)?, true)));
        let files = files.into_iter().flatten().filter(|url| run.covers(url));
        for (url, is_watched) in watched.chain(run.plan.seeds.iter().cloned().chain(files).map(|url| (url, false))) {
            if run.crawler.is_on_site(&url) {
                let id = run.add_seed(&mut tally, &url);
                tally.graph[id].roles.watched |= is_watched;
                if matches!(tally.graph[id].state, UrlState::Idle)
                    && first.as_ref().is_none_or(|(start, _)| *start != id)
                {
                    run.enqueue(&mut tally, id, &url);
                }
            }
        }
        let first = first.map(|(id, answer)| (tally.start_job(id), answer));
        drop(tally);
        Ok(CrawlStart { run, first, listed })
    }

    async fn fetch_start(&self, crawler: &Crawler, stay: bool) -> Result<FetchOutcome> {
        let url = self.config.url();
        let answer = crawler.fetch(url, FetchOptions { source: UrlSource::Start, ..FetchOptions::PAGE }).await;
        if stay && answer.url.origin() != url.origin() {
            bail!(
                "{url} redirects to {}, which is another site\nIf that is the site to watch, make it the config's `url`.",
                answer.url
            );
        }
        match &answer.result {
            Ok(reply) if reply.is_html() => Ok(answer),
            Ok(reply) => Err(SiteUnreachable::from_error(anyhow::anyhow!(
                "{} is not a web page, but {}\nStart at a page, such as the site's front page.",
                answer.url,
                reply.content_type().unwrap_or("something of no stated type")
            ))),
            Err(miss @ FetchError::Skipped(_)) => Err(start_page_error(&answer.url, miss)),
            Err(miss) => Err(SiteUnreachable::from_error(start_page_error(&answer.url, miss))),
        }
    }
}

fn start_page_error(url: &Url, miss: &FetchError) -> anyhow::Error {
    let advice = match miss {
        FetchError::Skipped(_) => "If the site is yours, allow sitemend there, or set `robots = false` under [crawl].",
        FetchError::Unverified(UnverifiedReason::Status(401)) => {
            "Give the site's credentials under [crawl], as `basic-auth`, `headers` or `cookies`. They go only to the \
             scheme, host and port of the address that you start at."
        }
        FetchError::Unverified(doubt) if doubt.is_refusal() => HOW_TO_ALLOW,
        _ => "Check the address, and that the site is up.",
    };
    anyhow::anyhow!("cannot read the start page {url}: {miss}\n{advice}")
}

impl AuditRun {
    /// The address of a page name. It is appended, since joining would read `//a` as a host.
    pub fn address_of(&self, name: &str) -> Option<Url> {
        let origin = &self.crawler.scope.root()[..url::Position::BeforePath];
        Url::parse(&format!("{origin}{name}")).ok().filter(|_| name.starts_with('/'))
    }

    /// Enters an address that the plan names.
    fn add_seed(&self, tally: &mut CrawlState, url: &Url) -> UrlId {
        let id = tally.graph.intern(&self.crawler.scope.identity(url));
        let roles = &mut tally.graph[id].roles;
        roles.seeded = true;
        // A folder's file may turn out to be only a frame's filler.
        roles.navigable |= !self.crawler.is_in_folder(url);
        id
    }

    /// Listed pages wait behind the linked ones, so that a small budget goes to what readers reach first.
    fn queue_listed(&self, tally: &mut CrawlState, listed: Vec<String>) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for url in listed.into_iter().filter_map(|address| Url::parse(&address).ok()) {
            if names.insert(sitemend_page::name_of(&url).into()) && self.covers(&url) {
                let id = tally.graph.intern(url.as_str());
                let roles = &mut tally.graph[id].roles;
                (roles.listed, roles.navigable) = (true, true);
                tally.frontier.push(SiteQueue::Listed, id);
            }
        }
        names
    }
}
