//! Hands a crawl's pages to workers. Whatever they do not return as a page, the crawl reads itself.
//!
//! The sweep reads these itself, so its machine needs Chrome as well:
//!
//! - The start page, journeys, and links to files and to other hosts.
//! - Any address that did not give a worker a sound page, and any page that lacks an anchor which another page links
//!   to. It asks again, so no link to another page is condemned on a worker's word. A redirect costs two more requests.
//! - Any page on which a worker's result would clear an occurrence of a bug, there or on a page that links to it.
//! - Pages that needed no rendering in an earlier sweep, and can be asked for conditionally.
//! - Pages whose counter or stamp is compared with an API, a database or a command.
//! - **All pages, if a journey logs in.** Every request then carries the session, so any page may be private.
//!
//! With `--render auto`, each worker samples each template for itself, and renders the pages that come while its
//! samples are pending.
//!
//! The site must show workers what it shows the sweep, so put their addresses on any allow-list. A worker first reads
//! the start page, and takes no page unless two thirds of the words and links there are the sweep's. A wall may also
//! stand before only some pages, or go up during the sweep. So the sweep reads a page itself if what a worker was shown
//! asks to sign in, announces maintenance, is the same as another page, or has another title or `h1` than at the last
//! sweep.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use rustc_hash::FxHashMap;
use sitemend_base::locked;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::link_graph::UrlId;
use sitemend_crawl::{CacheValidators, FetchOutcome};
use sitemend_evidence::PageSketch;
use sitemend_page::LinkKind;

use super::Visitor;
use super::messages::Observation;
use crate::context::AuditContext;
use crate::crawl_state::FetchJob;
use crate::crawl_state::record_page::AnalyzedPage;
use crate::page_result::{PageCondition, PageResult};
use crate::remote::worker_side::RemotePage;
use crate::remote::{ConnectError, CrawlContext, JobResult, WorkerConnector, WorkerQueue};
use crate::requests::{fetched_page, first_line};

/// The notices name this many reasons for which workers left pages unread.
const MAX_REASONS: usize = 5;

#[derive(Default)]
pub(super) struct Delegation {
    queue: OnceLock<Box<dyn WorkerQueue>>,
    stats: Mutex<DelegationStats>,
}

#[derive(Default)]
struct DelegationStats {
    read: usize,
    /// How many pages came back unread, by the reason.
    unread: BTreeMap<String, usize>,
    /// The first page that a worker returned with each content hash.
    first_with_content: FxHashMap<u32, UrlId>,
}

impl Visitor {
    /// Runs `crawl`, and serves the config's workers meanwhile. Only a whole crawl of a served site uses them.
    pub(crate) async fn with_workers(
        &self,
        connector: Option<&dyn WorkerConnector>,
        start_page: Option<FetchOutcome>,
        notices: &mut Vec<String>,
        crawl: impl AsyncFnOnce(Option<FetchOutcome>) -> Result<()>,
    ) -> Result<()> {
        let AuditContext { config, rules, crawler, plan, .. } = &*self.context;
        let uses_workers = config.workers.nats.is_some() && plan.follows_links && !self.context.is_folder();
        let Some(connector) = connector.filter(|_| uses_workers) else { return crawl(start_page).await };
        let connected = match self.context_for_workers(start_page.as_ref()) {
            Ok(context) => connector.connect(config, rules, crawler, context).await,
            Err(error) => Err(error),
        };
        let mut crawl = std::pin::pin!(crawl(start_page));
        let failure = match connected {
            Err(ConnectError::Unsuitable(reason)) => {
                notices.push(format!("No page went to a worker: {reason}."));
                return crawl.await;
            }
            Err(ConnectError::Failed(failure)) => failure,
            Ok(queue) => {
                let queue = self.delegation.queue.get_or_init(|| queue);
                let ended = tokio::select! {
                    crawled = &mut crawl => Ok(crawled),
                    failure = queue.serve() => Err(failure),
                };
                queue.close().await;
                let stats = std::mem::take(&mut *locked(&self.delegation.stats));
                notices.push(format!("Workers read {}.", count(stats.read, "page")));
                for (reason, pages) in stats.unread {
                    notices.push(format!("Workers left {} to the sweep: {reason}.", count(pages, "page")));
                }
                match ended {
                    Ok(crawled) => return crawled,
                    Err(failure) => failure,
                }
            }
        };
        if !config.workers.fallback {
            return Err(failure);
        }
        notices.push(format!("Went on without workers: {}.", first_line(failure)));
        if let Some(queue) = self.delegation.queue.get() {
            queue.recall();
        }
        crawl.await
    }

    fn context_for_workers(&self, start_page: Option<&FetchOutcome>) -> Result<CrawlContext, ConnectError> {
        let AuditContext { crawler, facts, plan, soft_404, start, .. } = &*self.context;
        // Every request carries the login's cookies, so any page may be a private one.
        if self.context.has_login() {
            return Err(ConnectError::Unsuitable("pages behind a login stay with the sweep".into()));
        }
        let Some((url, page)) = start.clone().zip(start_page.and_then(fetched_page)) else {
            return Err(ConnectError::Unsuitable("the start page could not be read".into()));
        };
        Ok(CrawlContext {
            site: crawler.scope.root().clone(),
            now: facts.now,
            start: Some((url, PageSketch::of(&page))),
            elements: facts.element_memory.as_deref().cloned(),
            has_catch_all: soft_404.has_catch_all_page(),
            to_render: plan.watched_pages.to_render.iter().cloned().collect(),
        })
    }

    /// Has a worker read the page. Returns `None` if the crawl must read it itself.
    pub(super) async fn delegate(self: &Arc<Self>, job: &FetchJob) -> Option<Box<AnalyzedPage>> {
        let queue = self.delegation.queue.get().filter(|_| self.is_for_workers(job))?;
        let json = queue.submit(&job.url).await?;
        let (visitor, job) = (self.clone(), job.clone());
        let checked = self.analyzer.compute(move |_| {
            Some(match serde_json::from_slice(&json).ok()? {
                JobResult::Read(page) => visitor.accept_remote_page(job, page),
                JobResult::NoPage => JobResult::NoPage,
                JobResult::Unable(reason) => JobResult::Unable(reason),
                JobResult::Refused(reason) => JobResult::Refused(reason),
            })
        });
        match checked.await.ok().flatten() {
            Some(JobResult::Read(page)) => return Some(page),
            Some(JobResult::NoPage) => {}
            Some(JobResult::Unable(reason)) => self.count_unread(&reason),
            Some(JobResult::Refused(reason)) => queue.refused(&reason).await,
            None => self.count_unread("a result could not be read"),
        }
        None
    }

    fn is_for_workers(&self, job: &FetchJob) -> bool {
        let (context, url, roles) = (&self.context, &job.url, job.roles);
        (roles.navigable || roles.linked.is_none_or(LinkKind::is_document))
            && !roles.is_repeated()
            && context.crawler.is_on_site(url)
            && context.is_audited(url, roles)
            && context.crawler.check_allowed(url, roles.source()).is_ok()
            && !context.crawler.is_remapped(url)
            && job.budget.allows(false)
            && !context.config.has_outside_source(url)
            // To ask whether a known page has changed costs less than a job.
            && self.cached_validators(url).is_none()
    }

    /// Takes a worker's page, unless it says something that only the crawl's own reading may say.
    fn accept_remote_page(&self, job: FetchJob, page: RemotePage) -> JobResult<Box<AnalyzedPage>> {
        let (validators, mut result) = (CacheValidators::of(&page.response()), page.result);
        if matches!(result.condition, PageCondition::Failing { .. }) {
            return JobResult::NoPage;
        }
        if self.context.plan.known_defects.would_clear(&job.url, &result) {
            return JobResult::Unable("only the sweep can find that a bug is gone".into());
        }
        if self.may_be_wall(&job, &result) {
            return JobResult::Unable("what a worker was shown may be a wall".into());
        }
        self.crawl_loop.tell(Observation::PageAnswered(job.started));
        if let Some((cache, validators)) = self.cache.as_ref().zip(validators) {
            cache.store_page(&job.url, validators, &mut result, None);
        }
        locked(&self.delegation.stats).read += 1;
        let mut page = AnalyzedPage::new(&self.context, job, result, None);
        page.is_provisional = true;
        JobResult::Read(page)
    }

    /// A wall before some pages turns the reader away, changes a known page's heading, or makes two pages the same.
    fn may_be_wall(&self, job: &FetchJob, result: &PageResult) -> bool {
        let Some(appearance) = result.appearance else { return true };
        let (now, before) = (appearance.signature, self.context.known_signature(job.url.as_str()));
        if before.map_or(appearance.is_shell, |before| before == now) {
            return false;
        }
        let first = *locked(&self.delegation.stats).first_with_content.entry(now.content).or_insert(job.id);
        if first != job.id {
            self.crawl_loop.tell(Observation::NeedsConfirmation(first));
            return true;
        }
        appearance.says_maintenance || appearance.denies_access || appearance.has_new_heading(before)
    }

    fn count_unread(&self, reason: &str) {
        let reason = shorten(first_line(reason).trim_end_matches('.'), 300).into_owned();
        let unread = &mut locked(&self.delegation.stats).unread;
        let is_named = unread.len() < MAX_REASONS || unread.contains_key(&reason);
        *unread.entry(if is_named { reason } else { "other reasons".into() }).or_default() += 1;
    }
}
