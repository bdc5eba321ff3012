//! The task for one address: gets its answer from the cache, a worker or the site, and returns what it came to.

mod cache_policy;
mod delegation;
pub(crate) mod messages;
mod settings_hash;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use reqwest::header::{CONTENT_LENGTH, ETAG, LAST_MODIFIED};
use sitemend_browser::RenderDecision;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{
    CacheValidators, FetchError, FetchOptions, FetchOutcome, HttpResponse, NOT_MODIFIED, SkipReason, accept_for,
};
use sitemend_evidence::PageSignature;
use sitemend_evidence::identity::Identity;
use sitemend_page::LinkKind;
use sitemend_rules::reader_error::PageProblem;
use url::Url;

use self::cache_policy::CachePolicy;
use self::delegation::Delegation;
use self::messages::{LoopHandle, Observation};
use crate::analyzer::Analyzer;
use crate::clock::Clock;
use crate::context::AuditContext;
use crate::crawl_state::record_page::AnalyzedPage;
use crate::crawl_state::{FetchJob, SiteRedirect};
use crate::gone_pages::app_routes::AppRoutes;
use crate::link_moves::confirmation::{MoveCheck, check_move};
use crate::link_moves::link_move;
use crate::requests::NO_PAGE_REASON;

const PREVIEW_REASON: &str = "it answers on this machine, but leads each reader to their own";

/// What a visit returns to the crawl loop. After a redirect, it is about the redirect's target.
pub(crate) enum VisitOutcome {
    /// The rules have run on the page or stylesheet.
    Analyzed(Box<AnalyzedPage>),
    /// The address has this state, and nothing more to record.
    Settled(UrlId, UrlState),
    /// The address is a file of the site.
    File(UrlId, Identity),
    /// The address answers with HTML that is not to be read: it is another host's, or was asked for as a file.
    UnreadPage { id: UrlId, is_on_site: bool },
    /// The address is on another host and answered lately, so it was not requested.
    RecentlyAlive(UrlId),
    /// A file or another site answers in place of a known page, as the text says.
    NoLongerPage(UrlId, &'static str),
    /// The address redirects to one that another visit has.
    TargetTaken,
}

/// All that the visits of one crawl share. It has no access to the crawl's state.
pub(crate) struct Visitor {
    context: Arc<AuditContext>,
    pub analyzer: Arc<Analyzer>,
    cache: Option<CachePolicy>,
    delegation: Delegation,
    app_routes: AppRoutes,
    crawl_loop: LoopHandle,
}

impl Visitor {
    pub(crate) fn new(analyzer: Arc<Analyzer>, clock: Arc<dyn Clock>, crawl_loop: LoopHandle) -> Arc<Self> {
        let context = analyzer.context.clone();
        let cache = CachePolicy::new(&context, clock);
        let (delegation, app_routes) = Default::default();
        Arc::new(Self { context, analyzer, cache, delegation, app_routes, crawl_loop })
    }

    pub(crate) async fn visit(self: Arc<Self>, mut job: FetchJob) -> VisitOutcome {
        let AuditContext { crawler, plan, soft_404, .. } = &*self.context;
        if self.cache.as_ref().is_some_and(|cache| cache.renew_if_recently_alive(&job.url)) {
            return VisitOutcome::RecentlyAlive(job.id);
        }
        if let Some(page) = self.delegate(&job).await {
            return VisitOutcome::Analyzed(page);
        }
        let is_known_alive = |url: &Url| {
            if crawler.is_on_site(url) { self.crawl_loop.is_alive(url.clone()) } else { async { false }.boxed() }
        };
        let (linked_from, written) = (job.linked_from.take(), job.written.take().unwrap_or_else(|| job.url.clone()));
        let options = FetchOptions {
            accept: accept_for(job.roles.linked.filter(|_| !job.roles.may_be_page()).unwrap_or(LinkKind::Anchor)),
            linked_from: linked_from.as_deref(),
            source: job.roles.source(),
            fresh: job.roles.is_repeated() || !plan.follows_links,
            retries: !job.roles.rechecked || job.roles.is_busy,
            is_known_alive: Some(&is_known_alive),
            ..FetchOptions::PAGE
        };
        let validators = |url: &Url| self.cached_validators(url);
        let mut fetched =
            crawler.fetch_as_written(&written, FetchOptions { validators: Some(&validators), ..options }).await;
        // An address that is requested again may have lost its redirects.
        if self.context.redirect_rule.is_some() && (!fetched.redirects.is_empty() || job.roles.is_repeated()) {
            let check = Box::pin(self.check_if_move(&job, &fetched)).await;
            self.crawl_loop.tell(Observation::Redirects(job.id, fetched.redirects.clone(), check));
        }
        let mut decision = RenderDecision::UseServedHtml;
        if let Ok(response) = &fetched.result
            && response.status == NOT_MODIFIED
        {
            if soft_404.redirect_of(&job.url, &fetched).is_none() {
                let Some(target) = self.adopt_redirect_target(job, &fetched).await else {
                    return VisitOutcome::TargetTaken;
                };
                match self.reuse_cached(&target, response).await {
                    ControlFlow::Break(outcome) => return outcome,
                    ControlFlow::Continue(wanted) => (job, decision) = (target, wanted),
                }
            }
            let link = if crawler.scope.identity(&written) == job.url.as_str() { &written } else { &job.url };
            fetched = crawler.fetch_as_written(link, options).await;
        }
        let Analyzer { gone_pages, renderer, .. } = &*self.analyzer;
        let mut fetched = gone_pages.screen(crawler, &job.url, fetched).await;
        if crawler.is_on_site(&fetched.url) && Box::pin(gone_pages.may_be_app(crawler, &fetched)).await {
            Box::pin(self.app_routes.judge(crawler, renderer, &mut fetched)).await;
        }
        if fetched.result.is_ok() && self.context.may_be_preview(job.url.as_str()) {
            return VisitOutcome::Settled(job.id, UrlState::unverified(PREVIEW_REASON));
        }
        self.receive(job, fetched, decision).await
    }

    /// Checks the redirects, unless their addresses alone show that they are no move.
    async fn check_if_move(&self, job: &FetchJob, fetched: &FetchOutcome) -> MoveCheck {
        let AuditContext { crawler, rules, .. } = &*self.context;
        if link_move(&job.url, &fetched.redirects, &crawler.scope, rules.is_wordpress()).is_none() {
            return MoveCheck::default();
        }
        check_move(crawler, &self.analyzer.gone_pages.siblings, &job.url, fetched, job.roles.navigable).await
    }

    /// Finishes a visit whose request has been answered. `decision` is the render sampler's, if it has been asked.
    pub(crate) async fn receive(
        self: Arc<Self>,
        mut job: FetchJob,
        fetched: FetchOutcome,
        decision: RenderDecision,
    ) -> VisitOutcome {
        let crawler = &self.context.crawler;
        let is_on_site = crawler.is_on_site(&fetched.url);
        let is_html = fetched.result.as_ref().is_ok_and(HttpResponse::is_html);
        if is_on_site && !crawler.is_in_folder(&fetched.url) {
            if let Err(error) = &fetched.result {
                self.crawl_loop.tell(Observation::RequestFailed(job.id, error.clone(), Instant::now()));
            } else if is_html {
                self.crawl_loop.tell(Observation::PageAnswered(job.started));
            }
        }
        if let Some(outcome) = self.soft_404_redirect(&job, &fetched).or_else(|| self.no_longer_page(&job, &fetched)) {
            return outcome;
        }
        let has_arrived = match &fetched.result {
            Ok(_) => true,
            Err(error) => matches!(error, FetchError::Unverified(reason) if reason.server_error().is_some()),
        };
        let (requested, is_embedded) = (job.id, job.roles.is_only_embedded());
        if is_on_site && has_arrived {
            let Some(target) = self.adopt_redirect_target(job, &fetched).await else {
                return VisitOutcome::TargetTaken;
            };
            job = target;
        }
        if let Some(cache) = &self.cache {
            cache.store_alive(&job.url, &fetched);
        }
        if is_html && (!is_on_site || is_embedded && !job.roles.may_be_page()) {
            return VisitOutcome::UnreadPage { id: job.id, is_on_site };
        }
        if job.id != requested
            && is_html
            && let Some(page) = self.delegate(&job).await
        {
            return VisitOutcome::Analyzed(page);
        }
        if is_on_site && let Some(file) = fetched.result.as_ref().ok().and_then(|response| self.identify_file(response))
        {
            return VisitOutcome::File(job.id, file);
        }
        let state = match fetched.result {
            Ok(response) if is_on_site && response.is_whole => return self.read(job, response, decision).await,
            Ok(_) => UrlState::Alive,
            Err(error) => {
                let was_redirected = crawler.scope.identity(&fetched.url) != job.url.as_str();
                UrlState::NotFetched { error, landing: was_redirected.then(|| fetched.url.into()) }
            }
        };
        VisitOutcome::Settled(job.id, state)
    }

    /// Returns the outcome of a page that redirects as any unknown address does.
    fn soft_404_redirect(&self, job: &FetchJob, fetched: &FetchOutcome) -> Option<VisitOutcome> {
        let context = &self.context;
        let to = context.soft_404.redirect_of(&job.url, fetched).filter(|_| context.is_audited(&job.url, job.roles))?;
        let faults = context.reader_errors(&job.url, PageProblem::NotFoundRedirect(to.into()))?;
        Some(VisitOutcome::Settled(job.id, UrlState::Failing { faults, is_certain: true, rendered: false }))
    }

    /// Returns the outcome of a known page in whose place a file or another site answers.
    fn no_longer_page(&self, job: &FetchJob, fetched: &FetchOutcome) -> Option<VisitOutcome> {
        if fetched.has_moved || self.context.known_signature(job.url.as_str())? == PageSignature::NO_PAGE {
            return None;
        }
        let crawler = &self.context.crawler;
        let was_redirected = crawler.scope.identity(&fetched.url) != job.url.as_str();
        let reason = match &fetched.result {
            Ok(_) | Err(FetchError::Skipped(_)) if !crawler.is_on_site(&fetched.url) => "it now leads to another site",
            Ok(response) if !response.is_html() && !was_redirected => NO_PAGE_REASON,
            _ => return None,
        };
        Some(VisitOutcome::NoLongerPage(job.id, reason))
    }

    /// Returns the job for the address that the request ended on, or `None` if another visit has that.
    async fn adopt_redirect_target(&self, job: FetchJob, fetched: &FetchOutcome) -> Option<FetchJob> {
        let cookies = fetched.cookies.clone();
        if self.context.crawler.scope.identity(&fetched.url) == job.url.as_str() {
            return Some(FetchJob { cookies, ..job });
        }
        let redirect = SiteRedirect { from: job.id, to: fetched.url.clone(), is_permanent: fetched.has_moved };
        Some(FetchJob { cookies, ..self.crawl_loop.adopt_redirect_target(redirect).await? })
    }

    /// Reads a whole response of the site: runs the rules on it, or takes only its anchors.
    async fn read(self: &Arc<Self>, job: FetchJob, response: HttpResponse, decision: RenderDecision) -> VisitOutcome {
        let (id, url, is_stylesheet) = (job.id, job.url.clone(), response.is_css());
        let runs_rules = self.runs_rules_on(&job, is_stylesheet);
        if !(response.is_html() || is_stylesheet && runs_rules) {
            return VisitOutcome::Settled(id, UrlState::Alive);
        }
        if !runs_rules {
            let anchors = self.analyzer.read_anchors(url, response).await;
            return VisitOutcome::Settled(id, anchors.map_or_else(UrlState::from, UrlState::Read));
        }
        if !job.roles.is_repeated() && !job.budget.allows(is_stylesheet) {
            return VisitOutcome::Settled(id, UrlState::not_fetched(SkipReason::Unvisited));
        }
        let (visitor, validators) = (self.clone(), self.cache.as_ref().and_then(|_| CacheValidators::of(&response)));
        let analysis = self.analyzer.analyze_page(url, response, decision, move |mut result, page| {
            if let Some((cache, validators)) = visitor.cache.as_ref().zip(validators) {
                cache.store_page(&job.url, validators, &mut result, Some(&page));
            }
            AnalyzedPage::new(&visitor.context, job, result, Some(page))
        });
        analysis.await.map_or_else(|error| VisitOutcome::Settled(id, error.into()), VisitOutcome::Analyzed)
    }

    fn identify_file(&self, response: &HttpResponse) -> Option<Identity> {
        let header = |name| response.headers.get(name)?.to_str().ok();
        let is_file = response.status == 200 && !(response.is_html() || response.is_css());
        let size = header(CONTENT_LENGTH).filter(|_| is_file && self.context.plan.identifies_pages)?.parse().ok()?;
        Some(Identity::of_file(size, header(ETAG).or(header(LAST_MODIFIED))))
    }

    fn runs_rules_on(&self, job: &FetchJob, is_stylesheet: bool) -> bool {
        if is_stylesheet {
            job.roles.seeded || self.context.plan.follows_links && job.roles.trap.is_none()
        } else {
            self.context.is_audited(&job.url, job.roles)
        }
    }

    fn cached_validators(&self, url: &Url) -> Option<CacheValidators> {
        self.cache.as_ref().filter(|_| self.context.crawler.is_on_site(url))?.usable_entry(url)?.header.validators
    }
}
