//! The one loop that owns the crawl's state. It starts a task for each address, and records what the tasks return.
//!
//! The frontier bounds the running tasks, and with them the pages in memory. The loop itself only updates the state:
//! tasks fetch, the CPU pool parses and runs the rules, and other tasks locate and compress the pending links.

mod early_findings;
mod embedded_files;
mod missing_anchors;
pub(crate) mod progress;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use futures::FutureExt;
use rustc_hash::FxHashSet;
use sitemend_browser::RenderDecision;
use sitemend_crawl::frontier::FrontierSlot;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{BodyLimit, FetchError, FetchOptions, FetchOutcome, with_priority};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use self::early_findings::EarlyFindings;
use self::embedded_files::check_embedded_files;
use self::missing_anchors::confirm_missing_anchors;
use self::progress::CrawlProgress;
use crate::analyzer::{AnalysisError, Analyzer};
use crate::clock::Clock;
use crate::crawl_state::CrawlState;
use crate::crawl_state::pending_links::PendingLinkBatch;
use crate::crawl_state::record_page::AnalyzedPage;
use crate::remote::WorkerConnector;
use crate::requests::FRESH_PAGE;
use crate::result::INTERRUPTED;
use crate::result::site_failure::{SiteFailure, SiteFailureKind};
use crate::site_health::placeholder_pages::take_second_look;
use crate::site_health::revived_urls::verify_revived_urls;
use crate::site_health::start_page::check_end;
use crate::visit::messages::{LoopHandle, LoopQuestion, Observation};
use crate::visit::{VisitOutcome, Visitor};

pub(crate) struct CrawlLoop {
    state: CrawlState,
    visitor: Arc<Visitor>,
    /// The running visits. Only the start page's has no slot.
    visits: JoinSet<(VisitOutcome, Option<FrontierSlot>)>,
    /// The slots of visits that have ended. Each is released in a turn of its own, with a check of the site's health.
    ended: VecDeque<FrontierSlot>,
    /// The tasks that prepare pending links for the log. An error is the page whose links caused a panic.
    link_tasks: JoinSet<Result<PendingLinkBatch, UrlId>>,
    observations: UnboundedReceiver<Observation>,
    questions: UnboundedReceiver<LoopQuestion>,
    /// The pages that needed Chrome, or whose samples were pending, when the visits were stopped.
    unrendered: FxHashSet<UrlId>,
    progress: CrawlProgress,
    early_findings: EarlyFindings,
}

impl CrawlLoop {
    pub(crate) fn new(
        state: CrawlState,
        analyzer: Arc<Analyzer>,
        clock: Arc<dyn Clock>,
        progress: CrawlProgress,
    ) -> Self {
        let ((observe, observations), (ask, questions)) = (unbounded_channel(), unbounded_channel());
        let visitor = Visitor::new(analyzer, clock, LoopHandle { observations: observe, questions: ask });
        let (visits, link_tasks, ended) = (JoinSet::new(), JoinSet::new(), VecDeque::new());
        let (unrendered, early_findings) = (FxHashSet::default(), EarlyFindings::new(progress.is_shown()));
        Self {
            state,
            visitor,
            visits,
            ended,
            link_tasks,
            observations,
            questions,
            unrendered,
            progress,
            early_findings,
        }
    }

    /// Crawls until nothing is left to request, the site gives a reason to stop, or `cancel` fires. It leaves no task.
    pub(crate) async fn run(
        mut self,
        start_page: Option<FetchOutcome>,
        workers: Option<&dyn WorkerConnector>,
        cancel: &CancellationToken,
    ) -> Result<CrawlState> {
        let (visitor, mut notices) = (self.visitor.clone(), Vec::new());
        let is_walled = self.state.health.failure.as_ref().is_some_and(|failure| failure.kind == SiteFailureKind::Wall);
        let mut crawled = Some(Ok(()));
        if !is_walled {
            let crawl = visitor.with_workers(workers, start_page, &mut notices, async |start| self.crawl(start).await);
            crawled = cancel.run_until_cancelled(crawl).await;
        }
        self.stop_tasks().await;
        visitor.analyzer.wait_until_idle().await;
        self.unrendered.extend(self.state.pages_to_render(&visitor.analyzer.renderer.sampler));
        self.state.skip_unsampled();
        self.state.notices.append(&mut notices);
        if crawled.transpose()?.is_none() {
            self.state.mark_incomplete(INTERRUPTED.into());
        }
        // A crawl that ended early has not confirmed what workers told it, nor rendered all that needs it.
        self.state.queue_renders(self.unrendered)?;
        self.state.retract_provisional()?;
        Ok(self.state)
    }

    async fn crawl(&mut self, start_page: Option<FetchOutcome>) -> Result<()> {
        let mut session = self.state.context.crawler.watch_session().await;
        if let Some(fetched) = start_page {
            let id = self.state.add_seed(&fetched.url);
            let job = self.state.start_job(id);
            self.spawn_visit(id, None, self.visitor.clone().receive(job, fetched, RenderDecision::UseServedHtml));
            self.record_next_visit().await;
        }
        let mut may_take_second_look = true;
        loop {
            while let Some((job, slot)) = self.state.next_job() {
                self.spawn_visit(job.id, Some(slot), self.visitor.clone().visit(job));
            }
            if let Some(reason) = self.visitor.analyzer.renderer.fatal_error() {
                bail!("{reason}");
            }
            let is_drained = !self.release_next_slot().await;
            let failure = match self.record_visits_during(session.check(is_drained)).await {
                Some((reason, help)) => Some(SiteFailure::new(SiteFailureKind::Stopped, reason, help)),
                None => self.check_circuit_breaker(is_drained).await,
            };
            if let Some(failure) = failure {
                self.stop_tasks().await;
                self.state.halt(failure);
                return Ok(());
            }
            if !is_drained {
                continue;
            }
            self.finish_link_tasks().await;
            let unrendered = self.state.pages_to_render(&self.visitor.analyzer.renderer.sampler);
            let has_queued_more = self.state.queue_renders(unrendered)?
                || self.state.queue_rechecks()
                || self.state.queue_other_uses()
                || self.state.queue_samples()
                || std::mem::take(&mut may_take_second_look) && take_second_look(&mut self.state).await?
                || self.state.retract_provisional()?;
            if !has_queued_more {
                break;
            }
        }
        confirm_missing_anchors(&mut self.state, &self.visitor.analyzer).await;
        check_embedded_files(&mut self.state).await;
        verify_revived_urls(&mut self.state).await?;
        if let Some(failure) = check_end(&self.state).await {
            self.state.halt(failure);
        }
        Ok(())
    }

    /// Starts a visit. A panic in it costs only that address.
    fn spawn_visit(
        &mut self,
        id: UrlId,
        slot: Option<FrontierSlot>,
        visit: impl Future<Output = VisitOutcome> + Send + 'static,
    ) {
        let visit = AssertUnwindSafe(with_priority(!self.state.context.plan.checks_links, visit)).catch_unwind();
        let panicked = move |_| VisitOutcome::Settled(id, AnalysisError::Panicked.into());
        self.visits.spawn(visit.map(move |outcome| (outcome.unwrap_or_else(panicked), slot)));
    }

    /// Waits until a visit has ended, and gives its slot back to the frontier. Returns false if none is running.
    async fn release_next_slot(&mut self) -> bool {
        if self.ended.is_empty() {
            self.record_next_visit().await;
        }
        let Some(slot) = self.ended.pop_front() else { return false };
        self.state.frontier.release(slot);
        let CrawlState { graph, frontier, counts, .. } = &self.state;
        self.progress.advance(graph.address_count(), frontier.waiting_on_site(), counts.pages);
        for line in self.early_findings.take_due(&self.state, &self.visitor.analyzer.renderer.sampler) {
            self.progress.print(&line);
        }
        true
    }

    /// Answers questions until a visit ends, and records its outcome. Returns false if none is running.
    async fn record_next_visit(&mut self) -> bool {
        let joined = loop {
            tokio::select! {
                biased;
                Some(question) = self.questions.recv() => self.answer(question),
                joined = self.visits.join_next() => break joined,
            }
        };
        self.read_observations();
        while let Some(prepared) = self.link_tasks.try_join_next() {
            self.add_pending_links(prepared);
        }
        let Some(joined) = joined else { return false };
        // An error is a visit that the loop has stopped.
        if let Ok((outcome, slot)) = joined {
            self.record(outcome);
            self.ended.extend(slot);
        }
        true
    }

    /// Waits for a request of the loop's own. Running visits go on meanwhile, and no new one starts.
    async fn record_visits_during<T>(&mut self, request: impl Future<Output = T>) -> T {
        let mut request = std::pin::pin!(request);
        loop {
            tokio::select! {
                biased;
                answer = &mut request => {
                    self.read_observations();
                    return answer;
                }
                true = self.record_next_visit() => {}
            }
        }
    }

    fn answer(&mut self, question: LoopQuestion) {
        // A visit that has been stopped takes no answer.
        match question {
            LoopQuestion::IsAlive(url, reply) => {
                let _ = reply.send(self.state.find(&url).is_some_and(|id| self.state.graph[id].state.is_alive()));
            }
            LoopQuestion::AdoptRedirectTarget(redirect, reply) => {
                let _ = reply.send(self.state.adopt_redirect_target(redirect));
            }
        }
    }

    fn read_observations(&mut self) {
        let CrawlState { graph, health, redirects, .. } = &mut self.state;
        while let Ok(observation) = self.observations.try_recv() {
            match observation {
                Observation::PageAnswered(started) => health.breaker.record_success(started),
                Observation::RequestFailed(id, error, at) => health.breaker.record_failure(id, error, at),
                Observation::Redirects(id, hops, check) => redirects.record(id, hops, check),
                Observation::NeedsConfirmation(id) => graph[id].roles.needs_confirmation = true,
            }
        }
    }

    fn record(&mut self, outcome: VisitOutcome) {
        let (id, state) = match outcome {
            VisitOutcome::Analyzed(page) => return self.record_page(*page),
            VisitOutcome::TargetTaken => return,
            VisitOutcome::Settled(id, state) => (id, state),
            VisitOutcome::File(id, identity) => {
                self.state.identities.insert(id, identity);
                (id, UrlState::Alive)
            }
            VisitOutcome::UnreadPage { id, is_on_site } => {
                let roles = &mut self.state.graph[id].roles;
                (roles.is_unread_page, roles.was_taken_for_file) = (true, is_on_site);
                (id, UrlState::Alive)
            }
            VisitOutcome::RecentlyAlive(id) => {
                self.state.counts.cached_external += 1;
                (id, UrlState::Alive)
            }
            VisitOutcome::NoLongerPage(id, reason) => {
                self.state.health.no_longer_pages.push(id);
                (id, UrlState::unverified(reason))
            }
        };
        if state.is_dead() {
            self.early_findings.note_dead(id);
            self.progress.note_dead(id);
        }
        self.state.settle(id, state);
    }

    /// Records a page, and starts the task that locates its pending links. A panic in either costs only that page.
    fn record_page(&mut self, page: AnalyzedPage) {
        let id = page.job.id;
        self.early_findings.note_page(id, &page.result);
        self.progress.note_page(&page.result);
        match catch_unwind(AssertUnwindSafe(|| self.state.record_within_budget(page))) {
            Ok(Some(links)) => {
                self.link_tasks.spawn(async move { catch_unwind(AssertUnwindSafe(|| links.locate())).map_err(|_| id) });
            }
            Ok(None) => {}
            Err(_) => self.state.graph[id].state = AnalysisError::Panicked.into(),
        }
    }

    fn add_pending_links(&mut self, prepared: Result<Result<PendingLinkBatch, UrlId>, JoinError>) {
        match prepared.expect("a link task is never stopped, and catches a page's panic") {
            Ok(batch) => {
                if let Some(chunk) = self.state.pending_links.add(batch) {
                    self.link_tasks.spawn(async { Ok(chunk.compress()) });
                }
            }
            Err(page) => self.state.graph[page].state = AnalysisError::Panicked.into(),
        }
    }

    async fn finish_link_tasks(&mut self) {
        while let Some(prepared) = self.link_tasks.join_next().await {
            self.add_pending_links(prepared);
        }
    }

    /// Stops the running visits, and records all that has ended.
    async fn stop_tasks(&mut self) {
        self.unrendered.extend(self.state.pages_to_render(&self.visitor.analyzer.renderer.sampler));
        self.visits.abort_all();
        while self.record_next_visit().await {}
        self.finish_link_tasks().await;
    }

    /// Returns a reason to stop, if the site has given one. After several failures it asks the start page.
    async fn check_circuit_breaker(&mut self, is_drained: bool) -> Option<SiteFailure> {
        let breaker = &self.state.health.breaker;
        if let Some(refusal) = breaker.lasting_refusal() {
            return Some(SiteFailure::stopped(refusal.into()));
        }
        if !(breaker.needs_control_request(is_drained) || is_drained && self.state.pages_to_recheck().next().is_some())
        {
            return None;
        }
        let (context, started) = (self.state.context.clone(), Instant::now());
        let options = FetchOptions { body_limit: BodyLimit::Preview, ..FRESH_PAGE };
        match self.record_visits_during(context.crawler.fetch(context.start.as_ref()?, options)).await.result {
            Ok(_) | Err(FetchError::Skipped(_)) => {
                self.state.health.breaker.record_site_up(started);
                None
            }
            Err(error) => Some(SiteFailure::stopped(error)),
        }
    }
}
