//! Reads single pages for another machine's crawl, with the same code as that crawl. Its graph stays empty.

use std::sync::Arc;

use anyhow::Result;
use reqwest::header::{DATE, ETAG, HeaderName, HeaderValue, LAST_MODIFIED};
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, HostLimiters, HttpResponse, RemoteLimiter, UrlSource};
use sitemend_rules::{RuleFacts, RuleSet};
use url::Url;

use crate::crawl_state::{AuditRun, FetchJob};
use crate::page_result::PageResult;
use crate::page_sketch::PageSketch;
use crate::remote::{CrawlContext, JobResult};
use crate::soft_404::Soft404;
use crate::{AuditPlan, Site};

/// No other header leaves the worker: one may be a cookie.
const VALIDATOR_HEADERS: [HeaderName; 3] = [DATE, ETAG, LAST_MODIFIED];

pub struct WorkerPageReader {
    run: Arc<AuditRun>,
    /// How the site answers this machine otherwise than the sweep, as from behind a wall. Then no page is read here.
    difference: Option<String>,
}

/// A page as a worker returns it.
#[derive(Deserialize, Serialize)]
pub struct RemotePage {
    pub digest: PageResult,
    /// The values of [`VALIDATOR_HEADERS`], so that the next sweep can ask whether the page has changed.
    validating: [Option<String>; 3],
}

impl RemotePage {
    /// As much of the server's reply as the cache needs.
    pub fn reply(&self) -> HttpResponse {
        let headers = VALIDATOR_HEADERS.into_iter().zip(&self.validating);
        let headers = headers.filter_map(|(name, value)| Some((name, HeaderValue::from_str(value.as_ref()?).ok()?)));
        HttpResponse::without_body(200, headers.collect())
    }
}

impl WorkerPageReader {
    /// `keeper` is the sweep, which applies robots.txt, the exclusions and the rate limits to every request.
    pub async fn open(
        config: Config,
        rules: RuleSet,
        context: CrawlContext,
        keeper: Arc<dyn RemoteLimiter>,
    ) -> Result<Self> {
        let site = Site::with_rules(Arc::new(rules), config, Default::default(), None, HostLimiters::default()).await?;
        let crawler = site.crawler.clone().with_remote_limiter(keeper);
        let compared = match &context.start {
            Some((start, seen)) => compare(&crawler, start, seen, context.has_catch_all).await,
            None => Ok(Soft404::Unrecognized),
        };
        let (difference, start) = (compared.as_ref().err().cloned(), context.start.map(|(start, _)| start));
        let facts =
            RuleFacts { element_memory: context.elements.map(Arc::new), ..RuleFacts::new(context.site, context.now) };
        let plan = AuditPlan {
            watched_pages: context.to_render.into_iter().map(|name| (name, true)).collect(),
            ..AuditPlan::default()
        };
        Ok(Self {
            run: Arc::new(AuditRun::new(&site, plan, crawler, facts, compared.unwrap_or_default(), start)),
            difference,
        })
    }

    pub async fn read(&self, url: &Url) -> JobResult<RemotePage> {
        let run = &self.run;
        if !run.crawler.is_on_site(url) {
            return JobResult::Unable("the page is not on the sweep's site".into());
        }
        if let Some(difference) = &self.difference {
            return JobResult::Unable(difference.clone());
        }
        // Redirects and second tries are the sweep's.
        let is_known = |_: &Url| true;
        let ask = FetchOptions {
            source: UrlSource::Listed,
            retries: false,
            is_known_alive: Some(&is_known),
            ..FetchOptions::PAGE
        };
        let answer = run.crawler.fetch(url, ask).await;
        let reply = match answer.result {
            Ok(reply) if answer.url == *url && reply.status == 200 && reply.is_whole && reply.is_html() => reply,
            Err(FetchError::Unverified(doubt)) if doubt.server_error().is_none() => {
                return JobResult::Unable(doubt.to_string());
            }
            _ => return JobResult::NoPage,
        };
        let validating = VALIDATOR_HEADERS.map(|name| reply.headers.get(name)?.to_str().ok().map(String::from));
        let digest = run.digest(FetchJob::watched(0, url.clone()), reply).await;
        match digest {
            _ if !run.renderer.is_available() => JobResult::Unable("a worker has no Chrome that starts".into()),
            Ok(digest) => JobResult::Read(RemotePage { digest, validating }),
            Err(reason) => JobResult::Unable(reason),
        }
    }
}

/// The site's answer for an unknown address, or how this machine's view of the site differs from the sweep's.
async fn compare(crawler: &Crawler, start: &Url, seen: &PageSketch, has_catch_all: bool) -> Result<Soft404, String> {
    let answer = crawler.fetch(start, FetchOptions { source: UrlSource::Listed, ..FetchOptions::PAGE }).await;
    if let Err(miss) = &answer.result {
        return Err(format!("a worker cannot read the start page: {miss}"));
    }
    if !PageSketch::of(&answer).is_some_and(|own| own.is_like(seen)) {
        return Err("the site shows a worker another start page".into());
    }
    if !has_catch_all {
        return Ok(Soft404::Unrecognized);
    }
    match Soft404::probe(crawler, Some(&answer)).await {
        known @ Soft404::Page(_) => Ok(known),
        _ => Err("the site answers a worker differently for an unknown address".into()),
    }
}
