//! A worker's side: reads single pages for another machine's crawl, with the same analyzer as that crawl.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;
use reqwest::header::{DATE, ETAG, HeaderName, HeaderValue, LAST_MODIFIED};
use serde::{Deserialize, Serialize};
use sitemend_browser::{RenderDecision, RenderSampler};
use sitemend_config::Config;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, HostLimiters, HttpResponse, RemoteLimiter};
use sitemend_evidence::PageSketch;
use sitemend_rules::{RuleFacts, RuleSet};
use url::Url;

use super::{CrawlContext, JobResult};
use crate::analyzer::Analyzer;
use crate::context::AuditContext;
use crate::page_result::PageResult;
use crate::plan::AuditPlan;
use crate::requests::{KNOWN_PAGE, ONE_TRY, fetched_page};
use crate::soft_404::Soft404;

/// No other header leaves the worker: one may be a cookie.
const VALIDATOR_HEADERS: [HeaderName; 3] = [DATE, ETAG, LAST_MODIFIED];

/// A page as a worker returns it.
#[derive(Deserialize, Serialize)]
pub struct RemotePage {
    pub result: PageResult,
    /// The values of [`VALIDATOR_HEADERS`], so that the next sweep can ask whether the page has changed.
    validators: [Option<String>; 3],
}

impl RemotePage {
    /// Returns as much of the server's response as the cache needs.
    pub fn response(&self) -> HttpResponse {
        let headers = VALIDATOR_HEADERS.into_iter().zip(&self.validators);
        let headers = headers.filter_map(|(name, value)| Some((name, HeaderValue::from_str(value.as_ref()?).ok()?)));
        HttpResponse::without_body(200, headers.collect())
    }
}

pub struct WorkerPageReader {
    analyzer: Arc<Analyzer>,
    /// How the site answers this machine otherwise than the sweep, as from behind a wall. Then no page is read here.
    difference: Option<String>,
}

impl WorkerPageReader {
    /// `limiter` is the sweep, which applies robots.txt, the exclusions and the rate limits to every request.
    pub async fn open(
        config: Config,
        rules: RuleSet,
        sweep: CrawlContext,
        limiter: Arc<dyn RemoteLimiter>,
    ) -> Result<Self> {
        let (config, rules) = (Arc::new(config), Arc::new(rules));
        let crawler = Crawler::open(config.clone(), None, HostLimiters::default()).await?.with_remote_limiter(limiter);
        let compared = compare_with_sweep(&crawler, &sweep).await;
        let difference = compared.as_ref().err().map(ToString::to_string);
        let (soft_404, start) = (compared.unwrap_or_default(), sweep.start.map(|(start, _)| start));
        let facts = RuleFacts { element_memory: sweep.elements.map(Arc::new), ..RuleFacts::new(sweep.site, sweep.now) };
        let watched_pages = sweep.to_render.into_iter().map(|name| (name, true)).collect();
        let plan = AuditPlan { watched_pages, identifies_pages: true, ..AuditPlan::default() };
        let context = AuditContext { config, rules, plan, crawler, facts, soft_404, redirect_rule: None, start };
        Ok(Self { analyzer: Analyzer::new(Arc::new(context), RenderSampler::deciding_once()), difference })
    }

    pub async fn read(&self, url: &Url) -> JobResult<RemotePage> {
        let crawler = &self.analyzer.context.crawler;
        if !crawler.is_on_site(url) {
            return JobResult::Unable("the page is not on the sweep's site".into());
        }
        if let Some(difference) = &self.difference {
            return JobResult::Unable(difference.clone());
        }
        // Redirects and second tries are the sweep's.
        let follows_no_redirect = |_: &Url| async { true }.boxed();
        let fetched = crawler.fetch(url, FetchOptions { is_known_alive: Some(&follows_no_redirect), ..ONE_TRY }).await;
        let response = match fetched.result {
            Ok(page) if fetched.url == *url && page.status == 200 && page.is_whole && page.is_html() => page,
            Err(FetchError::Unverified(reason)) if reason.server_error().is_none() => {
                return JobResult::Unable(reason.to_string());
            }
            _ => return JobResult::NoPage,
        };
        let validators = VALIDATOR_HEADERS.map(|name| response.headers.get(name)?.to_str().ok().map(String::from));
        let finish = |mut result: PageResult, page| {
            result.links.locate(&page);
            RemotePage { result, validators }
        };
        match self.analyzer.analyze_page(fetched.url, response, RenderDecision::UseServedHtml, finish).await {
            _ if !self.analyzer.renderer.is_available() => {
                JobResult::Unable("a worker has no Chrome that starts".into())
            }
            Ok(page) => JobResult::Read(page),
            Err(error) => JobResult::Unable(error.to_string()),
        }
    }
}

/// Returns the site's answer for an unknown address. An error says how this machine's view differs from the sweep's.
async fn compare_with_sweep(crawler: &Crawler, sweep: &CrawlContext) -> Result<Soft404> {
    let Some((start, seen)) = &sweep.start else { return Ok(Soft404::Unrecognized) };
    let fetched = crawler.fetch(start, KNOWN_PAGE).await;
    fetched.result.as_ref().map_err(|error| anyhow!("a worker cannot read the start page: {error}"))?;
    let is_alike = fetched_page(&fetched).is_some_and(|page| PageSketch::of(&page).is_like(seen));
    ensure!(is_alike, "the site shows a worker another start page");
    if !sweep.has_catch_all {
        return Ok(Soft404::Unrecognized);
    }
    let catch_all = Soft404::probe(crawler, Some(&fetched)).await.filter(Soft404::has_catch_all_page);
    catch_all.context("the site answers a worker differently for an unknown address")
}
