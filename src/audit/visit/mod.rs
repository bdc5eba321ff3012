//! One address, from its request to its entry in the graph.

pub mod cache_policy;
pub mod delegation;

use std::ops::ControlFlow;
use std::sync::Arc;

use reqwest::header::LINK;
use sitemend_browser::{RenderDecision, RenderError, ScriptProfile, is_script_shell};
use sitemend_config::render::RenderMode;
use sitemend_crawl::link_graph::{AnchorTrust, PageAnchors, UrlState};
use sitemend_crawl::{
    ACCEPT_ASSET, ACCEPT_IMAGE, ACCEPT_PAGE, FetchError, FetchOptions, FetchOutcome, HttpResponse, NOT_MODIFIED,
    SkipReason,
};
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_page::{LinkKind, Page, UnreadablePage, name_of};
use sitemend_rules::reader_error::PageProblem;
use url::Url;

use crate::analyzer::page_views::{PageViews, SourceValues, is_redirect_stub};
use crate::crawl_state::{AuditRun, FetchJob};
use crate::page_result::PageResult;

pub const PANICKED: &str = "not read: sitemend failed on it; please report this";

pub fn parse_response(url: &Url, reply: &HttpResponse) -> Result<Page, UnreadablePage> {
    let mut page = Page::from_response(url.clone(), reply.content_type(), &reply.body)?;
    for value in reply.headers.get_all(LINK) {
        page.add_link_header(&String::from_utf8_lossy(value.as_bytes()));
    }
    Ok(page)
}

fn not_read(error: &UnreadablePage) -> String {
    format!("not read: {error}")
}

impl AuditRun {
    pub async fn visit(self: Arc<Self>, mut job: FetchJob) {
        if self.skip_if_recently_alive(&job) {
            return;
        }
        if self.delegate(&job).await {
            return;
        }
        let accept = match job.roles.linked.filter(|_| !job.roles.navigable) {
            Some(LinkKind::Image) => ACCEPT_IMAGE,
            Some(kind) if !kind.is_document() => ACCEPT_ASSET,
            _ => ACCEPT_PAGE,
        };
        let is_known = |url: &Url| {
            let graph = &self.state().graph;
            self.crawler.is_on_site(url)
                && graph.find(&self.crawler.scope.identity(url)).is_some_and(|id| graph[id].state.is_alive())
        };
        let ask = FetchOptions {
            accept,
            source: job.roles.source(),
            fresh: job.roles.rechecked || job.roles.is_refetched || !self.plan.follows_links,
            retries: !job.roles.rechecked || job.roles.is_busy,
            is_known_alive: Some(&is_known),
            ..FetchOptions::PAGE
        };
        let validators = |url: &Url| self.validators_of(url);
        let mut answer = self.crawler.fetch(&job.url, FetchOptions { validators: Some(&validators), ..ask }).await;
        let mut decision = RenderDecision::UseServedHtml;
        if let Ok(reply) = &answer.result
            && reply.status == NOT_MODIFIED
        {
            if self.soft_404.redirect_of(&job.url, &answer).is_none() {
                let Some(landed) = self.adopt_redirect_target(job, &answer) else { return };
                let Err(wanted) = self.reuse(&landed, reply).await else { return };
                (job, decision) = (landed, wanted);
            }
            answer = self.crawler.fetch(&job.url, ask).await;
        }
        self.receive(job, answer, decision).await;
    }

    /// `decision` is the sampler's, if it has been asked already and wants the page rendered.
    pub async fn receive(self: Arc<Self>, job: FetchJob, answer: FetchOutcome, decision: RenderDecision) {
        let is_on_site = self.crawler.is_on_site(&answer.url);
        if is_on_site && !self.crawler.is_in_folder(&answer.url) {
            let health = &mut self.state().breaker;
            match &answer.result {
                Ok(reply) if reply.is_html() => health.record_success(job.started),
                Ok(_) => {}
                Err(miss) => health.record_failure(job.id, miss),
            }
        }
        if let Some(to) = self.soft_404.redirect_of(&job.url, &answer).filter(|_| self.is_audited(&job.url, job.roles))
            && let Some(faults) = self.reader_errors(&job.url, PageProblem::NotFoundRedirect(to.into()))
        {
            return self.state().set_state(job.id, UrlState::Failing { faults, is_certain: true, rendered: false });
        }
        if self.withdraw_if_no_page(&job, &answer) {
            return;
        }
        let has_landed = is_on_site
            && match &answer.result {
                Ok(_) => true,
                Err(miss) => matches!(miss, FetchError::Unverified(doubt) if doubt.server_error().is_some()),
            };
        let asked = job.id;
        let Some(job) = (if has_landed { self.adopt_redirect_target(job, &answer) } else { Some(job) }) else { return };
        self.store_alive(&job, &answer);
        let is_new_page = job.id != asked && answer.result.as_ref().is_ok_and(HttpResponse::is_html);
        if is_new_page && self.delegate(&job).await {
            return;
        }
        let id = job.id;
        let state = match answer.result {
            Ok(reply) if is_on_site && reply.is_whole => match self.read(job, reply, decision).await {
                Ok(()) => return,
                Err(state) => state,
            },
            Ok(_) => UrlState::Alive,
            Err(miss) => {
                let went_elsewhere = self.crawler.scope.identity(&answer.url) != job.url.as_str();
                UrlState::NotFetched { miss, landing: went_elsewhere.then(|| answer.url.into()) }
            }
        };
        self.state().set_state(id, state);
    }

    /// After a redirect within the site, the answer belongs to where it ended. `None` if another task has that page.
    fn adopt_redirect_target(&self, job: FetchJob, answer: &FetchOutcome) -> Option<FetchJob> {
        let address = self.crawler.scope.identity(&answer.url);
        if address == job.url.as_str() {
            return Some(job);
        }
        let mut tally = self.state();
        let to = tally.graph.intern(&address);
        let from = tally.graph[job.id].roles;
        let keeps_fragment = answer.url.fragment().is_none();
        tally.graph[job.id].state = UrlState::Moved { to, is_permanent: answer.has_moved, keeps_fragment };
        let landing = &mut tally.graph[to];
        landing.roles.navigable |= from.navigable;
        if !landing.state.is_unrequested() {
            return None;
        }
        if matches!(landing.state, UrlState::Idle) && !landing.roles.listed {
            (landing.trail, landing.roles.trap) = (job.trail, from.trap);
        }
        landing.roles.seeded |= from.seeded && !self.plan.follows_links && self.crawler.scope.contains(&answer.url);
        Some(tally.start_job(to))
    }

    /// Settles the job itself, or returns the state that it should have.
    async fn read(
        self: &Arc<Self>,
        job: FetchJob,
        reply: HttpResponse,
        decision: RenderDecision,
    ) -> Result<(), UrlState> {
        let is_judged = self.is_judged(&job, reply.is_css());
        if !(reply.is_html() || reply.is_css() && is_judged) {
            return Err(UrlState::Alive);
        }
        if !is_judged {
            let read =
                self.compute(move |run| parse_response(&job.url, &reply).map(|served| run.anchors_only(&served)));
            return Err(read
                .await
                .ok_or_else(|| UrlState::unverified(PANICKED))?
                .map_or_else(|error| UrlState::unverified(not_read(&error)), UrlState::Read));
        }
        if !self.fits_budget(reply.is_css()) {
            return Err(UrlState::not_fetched(SkipReason::Unvisited));
        }
        let finish = |run: &Self, job: &FetchJob, reply: &HttpResponse, mut digest: PageResult, page: &Page| {
            run.store_page(job, reply, &mut digest, Some(page));
            run.record_page(job, digest, Some(page));
        };
        self.analyze_page(job, reply, decision, finish).await.map_err(UrlState::unverified)
    }

    /// A page as a value that needs it no more, or why it is unverified. It touches no graph.
    pub async fn digest(self: &Arc<Self>, job: FetchJob, reply: HttpResponse) -> Result<PageResult, String> {
        let finish = |_: &Self, _: &FetchJob, _: &HttpResponse, mut digest: PageResult, page: &Page| {
            digest.links.locate(page);
            digest
        };
        self.analyze_page(job, reply, RenderDecision::UseServedHtml, finish).await
    }

    /// Parses, renders and judges. `finish` gets the result on the same turn of a core, while the page is in its cache.
    async fn analyze_page<T: Send + 'static>(
        self: &Arc<Self>,
        job: FetchJob,
        reply: HttpResponse,
        decision: RenderDecision,
        finish: fn(&Self, &FetchJob, &HttpResponse, PageResult, &Page) -> T,
    ) -> Result<T, String> {
        let mut readings = SourceValues::default();
        if reply.is_html() {
            let get = |url: Url| async move { self.crawler.fetch_api_body(&url).await };
            readings = self.sources.read_for(&job.url, get).await;
        }
        let judge =
            move |run: &Self, job: FetchJob, reply: HttpResponse, forms: PageViews| match run.check_page(&job, forms) {
                ControlFlow::Break((digest, page)) => ControlFlow::Break(finish(run, &job, &reply, digest, &page)),
                ControlFlow::Continue(forms) => ControlFlow::Continue((job, reply, forms)),
            };
        let streamed = self.compute(move |run| {
            let forms =
                PageViews::new(parse_response(&job.url, &reply).map_err(|error| not_read(&error))?, readings, decision);
            let may_render = reply.is_html() && (run.must_render(&job) || run.renderer.is_possible(&forms.served));
            Ok::<_, String>(if may_render {
                ControlFlow::Continue((job, reply, forms))
            } else {
                judge(run, job, reply, forms)
            })
        });
        let mut step = streamed.await.ok_or(PANICKED)??;
        loop {
            let (job, reply, mut forms) = match step {
                ControlFlow::Break(finished) => return Ok(finished),
                ControlFlow::Continue(undecided) => undecided,
            };
            self.render(&job, &reply, &mut forms).await;
            step = self.compute(move |run| judge(run, job, reply, forms)).await.ok_or(PANICKED)?;
        }
    }

    /// Whether the rules run on it. Otherwise only its anchors are read.
    pub fn is_judged(&self, job: &FetchJob, is_stylesheet: bool) -> bool {
        match is_stylesheet {
            true => job.roles.seeded || self.plan.follows_links && job.roles.trap.is_none(),
            false => self.is_audited(&job.url, job.roles),
        }
    }

    /// Queued pages hold their place in the budget. This stops the rest: stylesheets, and images that are pages.
    pub fn fits_budget(&self, is_stylesheet: bool) -> bool {
        let (mut tally, most) = (self.state(), self.config.crawl.max_pages.get());
        tally.stylesheets += usize::from(is_stylesheet);
        if is_stylesheet { tally.stylesheets <= most.max(1_000) } else { tally.pages < most }
    }

    pub fn must_render(&self, job: &FetchJob) -> bool {
        let was_rendered = || job.roles.watched && self.plan.watched_pages.get(name_of(&job.url)) == Some(&true);
        self.renderer.is_required(&job.url) || self.config.render.mode != RenderMode::Never && was_rendered()
    }

    async fn render(&self, job: &FetchJob, reply: &HttpResponse, forms: &mut PageViews) {
        let served = &forms.served;
        let catch_all = self.catch_all_like(job, served).filter(|known| !known.is_conclusive(served));
        let is_needed = self.must_render(job) || catch_all.is_some() || is_script_shell(served);
        let is_second_look = std::mem::take(&mut forms.may_render_later);
        if !is_needed && !is_second_look && matches!(forms.decision, RenderDecision::UseServedHtml) {
            forms.likeness = ScriptProfile::of(served);
            forms.decision = self.renderer.decide(forms.likeness.clone()).await;
            if matches!(forms.decision, RenderDecision::UseServedHtml) {
                forms.may_render_later = self.renderer.is_available();
                return;
            }
        }
        match self.renderer.render(&job.url, reply).await {
            Ok(shown) => {
                if let Some(known) = catch_all {
                    forms.is_catch_all = known.matches_rendered(&self.renderer, &shown.page).await;
                }
                forms.rendered = Some(shown);
            }
            Err(RenderError::Unavailable(_)) => {
                self.renderer.count_missed();
                forms.unverified_reason = is_needed.then(|| "it needs Chrome to be read".into());
            }
            Err(error) => forms.unverified_reason = Some(error.to_string()),
        }
    }

    /// For a page that is not judged, or not rendered.
    pub fn anchors_only(&self, served: &Page) -> PageAnchors {
        let trust = if is_redirect_stub(served) {
            AnchorTrust::None
        } else if self.renderer.is_possible(served) || self.renderer.is_required(&served.url) {
            AnchorTrust::UntilRendered
        } else if is_script_shell(served) {
            AnchorTrust::None
        } else {
            AnchorTrust::Complete
        };
        PageAnchors { anchors: Anchors::of(served), trust }
    }
}
