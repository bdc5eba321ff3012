//! Reads single pages for another machine's crawl, with the same code as that crawl. Its graph stays empty.

use std::sync::Arc;

use anyhow::Result;
use reqwest::header::{DATE, ETAG, HeaderName, HeaderValue, LAST_MODIFIED};
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_crawl::{Ask, Crawler, Gates, Keeper, Miss, Reply, Standing};
use sitemend_rules::{Facts, RuleSet};
use url::Url;

use crate::digest::Digest;
use crate::remote::{CrawlContext, Yield};
use crate::run::{Job, Run};
use crate::semblance::Semblance;
use crate::soft_404::Soft404;
use crate::{Plan, Site};

/// No other header leaves the worker: one may be a cookie.
const VALIDATING: [HeaderName; 3] = [DATE, ETAG, LAST_MODIFIED];

pub struct Reader {
    run: Arc<Run>,
    /// How the site answers this machine otherwise than the sweep, as from behind a wall. Then no page is read here.
    difference: Option<String>,
}

/// A page as a worker returns it.
#[derive(Deserialize, Serialize)]
pub struct ReadPage {
    pub digest: Digest,
    /// The values of [`VALIDATING`], so that the next sweep can ask whether the page has changed.
    validating: [Option<String>; 3],
}

impl ReadPage {
    /// As much of the server's reply as the cache needs.
    pub fn reply(&self) -> Reply {
        let headers = VALIDATING.into_iter().zip(&self.validating);
        let headers = headers.filter_map(|(name, value)| Some((name, HeaderValue::from_str(value.as_ref()?).ok()?)));
        Reply::bare(200, headers.collect())
    }
}

impl Reader {
    /// `keeper` is the sweep, which applies robots.txt, the exclusions and the rate limits to every request.
    pub async fn open(config: Config, rules: RuleSet, context: CrawlContext, keeper: Arc<dyn Keeper>) -> Result<Self> {
        let site = Site::with_rules(Arc::new(rules), config, Default::default(), None, Gates::default()).await?;
        let crawler = site.crawler.clone().kept_by(keeper);
        let compared = match &context.start {
            Some((start, seen)) => compare(&crawler, start, seen, context.has_catch_all).await,
            None => Ok(Soft404::Never),
        };
        let (difference, start) = (compared.as_ref().err().cloned(), context.start.map(|(start, _)| start));
        let facts = Facts { elements: context.elements.map(Arc::new), ..Facts::new(context.site, context.now) };
        let plan = Plan { watch: context.to_render.into_iter().map(|name| (name, true)).collect(), ..Plan::default() };
        Ok(Self {
            run: Arc::new(Run::new(&site, plan, crawler, facts, compared.unwrap_or_default(), start)),
            difference,
        })
    }

    pub async fn read(&self, url: &Url) -> Yield<ReadPage> {
        let run = &self.run;
        if !run.crawler.is_on_site(url) {
            return Yield::Unable("the page is not on the sweep's site".into());
        }
        if let Some(difference) = &self.difference {
            return Yield::Unable(difference.clone());
        }
        // Redirects and second tries are the sweep's.
        let is_known = |_: &Url| true;
        let ask = Ask { standing: Standing::Listed, retries: false, known: Some(&is_known), ..Ask::PAGE };
        let answer = run.crawler.fetch(url, ask).await;
        let reply = match answer.result {
            Ok(reply) if answer.url == *url && reply.status == 200 && reply.is_whole && reply.is_html() => reply,
            Err(Miss::Unverified(doubt)) if doubt.server_error().is_none() => return Yield::Unable(doubt.to_string()),
            _ => return Yield::NoPage,
        };
        let validating = VALIDATING.map(|name| reply.headers.get(name)?.to_str().ok().map(String::from));
        let digest = run.digest(Job::watched(0, url.clone()), reply).await;
        match digest {
            _ if !run.renderer.is_available() => Yield::Unable("a worker has no Chrome that starts".into()),
            Ok(digest) => Yield::Read(ReadPage { digest, validating }),
            Err(reason) => Yield::Unable(reason),
        }
    }
}

/// The site's answer for an unknown address, or how this machine's view of the site differs from the sweep's.
async fn compare(crawler: &Crawler, start: &Url, seen: &Semblance, has_catch_all: bool) -> Result<Soft404, String> {
    let answer = crawler.fetch(start, Ask { standing: Standing::Listed, ..Ask::PAGE }).await;
    if let Err(miss) = &answer.result {
        return Err(format!("a worker cannot read the start page: {miss}"));
    }
    if !Semblance::of(&answer).is_some_and(|own| own.is_like(seen)) {
        return Err("the site shows a worker another start page".into());
    }
    if !has_catch_all {
        return Ok(Soft404::Never);
    }
    match Soft404::probe(crawler, Some(&answer)).await {
        known @ Soft404::Page(_) => Ok(known),
        _ => Err("the site answers a worker differently for an unknown address".into()),
    }
}
