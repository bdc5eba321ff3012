//! Hands a crawl's pages to workers. Whatever they do not return as a page, the crawl reads itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use rustc_hash::FxHashMap;
use sitemend_base::locked;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::FetchOutcome;
use sitemend_crawl::link_graph::UrlId;
use sitemend_page::LinkKind;

use crate::crawl_state::{AuditRun, FetchJob};
use crate::page_result::{PageCondition, PageResult};
use crate::page_sketch::PageSketch;
use crate::remote::reader::RemotePage;
use crate::remote::{ConnectError, CrawlContext, JobResult, WorkerConnector, WorkerQueue};
use crate::soft_404::Soft404;

const MAX_REASONS: usize = 5;

#[derive(Default)]
pub struct Delegation {
    dispatcher: OnceLock<Box<dyn WorkerQueue>>,
    record: Mutex<DelegationStats>,
}

#[derive(Default)]
struct DelegationStats {
    read: usize,
    /// How many pages came back unread, by the reason.
    returned: BTreeMap<String, usize>,
    /// The first page that a worker returned with each content.
    first_with: FxHashMap<u32, UrlId>,
}

impl AuditRun {
    pub fn sketch_for_workers(&self, start: &FetchOutcome) -> Option<PageSketch> {
        self.config.workers.nats.as_ref().and_then(|_| PageSketch::of(start))
    }

    /// Runs `crawl`, and serves the config's workers meanwhile. Only a whole crawl of a served site uses them.
    pub async fn with_workers(
        &self,
        connector: Option<&dyn WorkerConnector>,
        start: Option<PageSketch>,
        crawl: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let mut crawl = std::pin::pin!(crawl);
        if self.config.workers.nats.is_none()
            || !self.plan.follows_links
            || self.crawler.is_in_folder(self.config.url())
        {
            return crawl.await;
        }
        let Some(connector) = connector else { return crawl.await };
        let connected = match self.crawl_context(start) {
            Ok(context) => connector.connect(&self.config, &self.rules, &self.crawler, context).await,
            Err(reason) => Err(ConnectError::Unsuitable(reason)),
        };
        let failure = match connected {
            Err(ConnectError::Unsuitable(reason)) => {
                self.state().notices.push(format!("No page went to a worker: {reason}."));
                return crawl.await;
            }
            Err(ConnectError::Failed(failure)) => failure,
            Ok(dispatcher) => {
                let dispatcher = self.delegation.dispatcher.get_or_init(|| dispatcher);
                let ended = tokio::select! {
                    crawled = &mut crawl => Ok(crawled),
                    failure = dispatcher.serve() => Err(failure),
                };
                dispatcher.close().await;
                self.account_for_workers();
                match ended {
                    Ok(crawled) => return crawled,
                    Err(failure) => failure,
                }
            }
        };
        if !self.config.workers.fallback {
            return Err(failure);
        }
        let reason = format!("{failure:#}");
        self.state().notices.push(format!("Went on without workers: {}.", reason.lines().next().unwrap_or_default()));
        if let Some(queue) = self.delegation.dispatcher.get() {
            queue.recall();
        }
        crawl.await
    }

    fn crawl_context(&self, start: Option<PageSketch>) -> Result<CrawlContext, String> {
        // Every request carries the login's cookies, so any page may be a private one.
        if self.config.journeys.iter().any(|journey| journey.login) {
            return Err("pages behind a login stay with the sweep".into());
        }
        Ok(CrawlContext {
            site: self.crawler.scope.root().clone(),
            now: self.facts.now,
            start: Some(self.start.clone().zip(start).ok_or("the start page could not be read")?),
            elements: self.facts.element_memory.as_deref().cloned(),
            has_catch_all: matches!(self.soft_404, Soft404::Page(_)),
            to_render: self
                .plan
                .watched_pages
                .iter()
                .filter(|(_, must)| **must)
                .map(|(name, _)| name.clone())
                .collect(),
        })
    }

    fn account_for_workers(&self) {
        let record = std::mem::take(&mut *locked(&self.delegation.record));
        let notices = &mut self.state().notices;
        notices.push(format!("Workers read {}.", count(record.read, "page")));
        for (reason, pages) in record.returned {
            notices.push(format!("Workers left {} to the sweep: {reason}.", count(pages, "page")));
        }
    }

    /// Whether a worker has read the page, and it is settled.
    pub async fn delegate(self: &Arc<Self>, job: &FetchJob) -> bool {
        let Some(dispatcher) = self.delegation.dispatcher.get().filter(|_| self.is_for_workers(job)) else {
            return false;
        };
        let Some(result) = dispatcher.submit(&job.url).await else { return false };
        let job = job.clone();
        let entered = self.compute(move |run| {
            Ok::<_, serde_json::Error>(match serde_json::from_slice::<JobResult<RemotePage>>(&result)? {
                JobResult::Read(page) if matches!(page.digest.condition, PageCondition::Failing { .. }) => {
                    JobResult::NoPage
                }
                JobResult::Read(page) if run.plan.known_defects.would_clear(&job.url, &page.digest) => {
                    JobResult::Unable("only the sweep can find that a bug is gone".into())
                }
                JobResult::Read(page) if run.may_be_wall(&job, &page.digest) => {
                    JobResult::Unable("what a worker was shown may be a wall".into())
                }
                JobResult::Read(mut page) => {
                    run.state().breaker.record_success(job.started);
                    run.store_page(&job, &page.reply(), &mut page.digest, None);
                    run.record_provisional(&job, page.digest);
                    JobResult::Read(())
                }
                JobResult::NoPage => JobResult::NoPage,
                JobResult::Unable(reason) => JobResult::Unable(reason),
                JobResult::Refused(reason) => JobResult::Refused(reason),
            })
        });
        match entered.await {
            Some(Ok(JobResult::Read(()))) => {
                locked(&self.delegation.record).read += 1;
                return true;
            }
            Some(Ok(JobResult::NoPage)) => {}
            Some(Ok(JobResult::Unable(reason))) => self.note_unread_page(&reason),
            Some(Ok(JobResult::Refused(reason))) => dispatcher.refused(&reason).await,
            Some(Err(_)) | None => self.note_unread_page("a result could not be read"),
        }
        false
    }

    /// A wall before some pages turns the reader away, changes a known page's heading, or makes two pages the same.
    fn may_be_wall(&self, job: &FetchJob, digest: &PageResult) -> bool {
        let Some(appearance) = digest.appearance else { return true };
        let (now, before) = (appearance.signature, self.known_signature(job.url.as_str()));
        if before.map_or(appearance.is_shell, |before| before == now) {
            return false;
        }
        let first = *locked(&self.delegation.record).first_with.entry(now.content).or_insert(job.id);
        if first != job.id {
            self.state().graph[first].roles.needs_confirmation = true;
        }
        first != job.id
            || appearance.says_maintenance
            || appearance.turns_away
            || before.is_some_and(|before| before.heading != now.heading)
    }

    /// To ask whether a known page has changed costs less than a job.
    fn is_for_workers(&self, job: &FetchJob) -> bool {
        let (url, roles) = (&job.url, job.roles);
        (roles.navigable || roles.linked.is_none_or(LinkKind::is_document))
            && self.accepts_provisional(job)
            && self.crawler.is_on_site(url)
            && self.is_audited(url, roles)
            && self.crawler.check_allowed(url, roles.source()).is_ok()
            && self.fits_budget(false)
            && !self.config.has_outside_source(url)
            && self.validators_of(url).is_none()
    }

    fn note_unread_page(&self, reason: &str) {
        let returned = &mut locked(&self.delegation.record).returned;
        let reason = shorten(reason.lines().next().unwrap_or_default().trim_end_matches('.'), 300);
        let is_named = returned.len() < MAX_REASONS || returned.contains_key(&*reason);
        *returned.entry(if is_named { reason.into_owned() } else { "other reasons".into() }).or_default() += 1;
    }
}
