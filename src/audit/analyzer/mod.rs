//! Turns one response into a [`PageResult`]: parses it, renders it if that may tell more, and runs the rules.
//!
//! The analyzer knows nothing of the crawl's state, so a worker on another machine runs the same code.

mod check_page;
mod page_views;

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sitemend_browser::{PageScripts, RenderDecision, RenderError, RenderSampler, ScriptReach, is_script_shell};
use sitemend_config::render::RenderMode;
use sitemend_crawl::HttpResponse;
use sitemend_crawl::link_graph::{PageAnchors, UrlState};
use sitemend_page::{Page, Syntax, UnreadablePage, name_of};
use tokio::sync::RwLock;
use url::Url;

use self::page_views::PageViews;
use crate::context::AuditContext;
use crate::cpu_pool;
use crate::gone_pages::{GonePageDetector, may_be_own_soft_404};
use crate::page_result::PageResult;
use crate::renderer::Renderer;
use crate::requests::parse_response;
use crate::soft_404::CatchAllPage;
use crate::sources::{SourceValues, SourcesOfTruth};

#[derive(Debug, thiserror::Error)]
pub enum AnalysisError {
    #[error("not read: {0}")]
    Unreadable(#[from] UnreadablePage),
    #[error("not read: sitemend failed on it; please report this")]
    Panicked,
}

impl From<AnalysisError> for UrlState {
    fn from(error: AnalysisError) -> Self {
        Self::unverified(error.to_string())
    }
}

pub(crate) struct Analyzer {
    pub context: Arc<AuditContext>,
    pub renderer: Renderer,
    pub gone_pages: GonePageDetector,
    sources: SourcesOfTruth,
    /// Each piece of work that is on the CPU pool, or waits for it, holds a read lock.
    running_work: Arc<RwLock<()>>,
}

impl Analyzer {
    pub(crate) fn new(context: Arc<AuditContext>, sampler: RenderSampler) -> Arc<Self> {
        let mut renderer = Renderer::new(&context.config.render, &context.crawler);
        renderer.sampler = sampler;
        Arc::new(Self {
            renderer,
            sources: SourcesOfTruth::new(&context.config, &context.rules, &context.crawler),
            gone_pages: GonePageDetector::for_audit(),
            running_work: Arc::default(),
            context,
        })
    }

    /// Analyses a page or a stylesheet, and returns what `finish` makes of the result.
    ///
    /// `decision` is the render sampler's, if it has been asked already. `finish` runs on the CPU pool straight after
    /// the rules, while the page is still in that core's cache.
    pub(crate) async fn analyze_page<T: Send + 'static>(
        self: &Arc<Self>,
        url: Url,
        response: HttpResponse,
        decision: RenderDecision,
        finish: impl FnOnce(PageResult, Page) -> T + Send + 'static,
    ) -> Result<T, AnalysisError> {
        let is_html = response.is_html();
        let source_values = if is_html { self.sources.read_for(&url).await } else { SourceValues::default() };
        let first_step = self.compute(move |analyzer| {
            let mut views = PageViews::new(parse_response(&url, &response)?, response, source_values, decision);
            views.says_not_found = is_html
                && !analyzer.context.is_folder()
                && analyzer.catch_all_like(&views.served).is_none()
                && may_be_own_soft_404(&views.served);
            if views.says_not_found
                || is_html && analyzer.may_render(&views.served) && !analyzer.passes_over(&mut views)
            {
                return Ok::<_, AnalysisError>(ControlFlow::Continue((views, finish)));
            }
            Ok(analyzer.check_or_hand_back(views, finish))
        });
        let mut step = first_step.await??;
        loop {
            let (mut views, finish) = match step {
                ControlFlow::Break(finished) => return Ok(finished),
                ControlFlow::Continue(unfinished) => unfinished,
            };
            if views.says_not_found {
                views.is_soft_404 = self.gone_pages.is_soft_404(&self.context.crawler, &views.served).await;
            }
            if self.may_render(&views.served) {
                self.render_if_needed(&mut views).await;
            }
            step = self.compute(move |analyzer| analyzer.check_or_hand_back(views, finish)).await?;
        }
    }

    /// Reads only the anchors of a page that the rules do not run on.
    pub(crate) async fn read_anchors(
        self: &Arc<Self>,
        url: Url,
        response: HttpResponse,
    ) -> Result<PageAnchors, AnalysisError> {
        self.compute(move |analyzer| Ok(analyzer.renderer.anchors_before_render(&parse_response(&url, &response)?)))
            .await?
    }

    /// Runs `work` on the CPU pool. A folder's page stays on the thread that has read it, as no connection waits there.
    pub(crate) async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, AnalysisError> {
        if self.context.is_folder() {
            return catch_unwind(AssertUnwindSafe(|| work(self))).map_err(|_| AnalysisError::Panicked);
        }
        let (running, analyzer) = (self.running_work.clone().read_owned().await, self.clone());
        let task = cpu_pool::spawn(move || {
            let result = work(&analyzer);
            drop((analyzer, running));
            result
        });
        task.await.map_err(|_| AnalysisError::Panicked)
    }

    /// Waits for the work that stopped tasks have left on the CPU pool. It may still write to the cache.
    pub(crate) async fn wait_until_idle(&self) {
        drop(self.running_work.write().await);
    }

    /// Whether the settings or the plan want this page rendered, whatever it holds.
    pub(crate) fn must_render(&self, url: &Url) -> bool {
        let AuditContext { config, plan, .. } = &*self.context;
        self.renderer.is_required(url)
            || config.render.mode != RenderMode::Never && plan.watched_pages.to_render.contains(name_of(url))
    }

    fn may_render(&self, served: &Page) -> bool {
        self.must_render(&served.url) || self.renderer.is_possible(served)
    }

    /// Whether the page cannot be judged without Chrome.
    fn needs_render(&self, served: &Page) -> bool {
        self.must_render(&served.url) || self.doubtful_catch_all(served).is_some() || is_script_shell(served)
    }

    fn doubtful_catch_all(&self, served: &Page) -> Option<&CatchAllPage> {
        self.catch_all_like(served).filter(|catch_all| !catch_all.is_conclusive(served))
    }

    /// Whether the sampler leaves the page as it was served, as far as that can be told without a request.
    fn passes_over(&self, views: &mut PageViews) -> bool {
        if !matches!(views.decision, RenderDecision::UseServedHtml) || self.needs_render(&views.served) {
            return false;
        }
        let scripts = PageScripts::of(&views.served);
        self.renderer.script_files.known_reach(&scripts).is_some_and(|reach| self.ask_sampler(views, scripts, reach))
    }

    /// Returns true if the page is to be judged as it was served.
    fn ask_sampler(&self, views: &mut PageViews, scripts: PageScripts, reach: ScriptReach) -> bool {
        views.script_profile = self.renderer.sampler.profile(&views.served, scripts, reach);
        let decision = views.script_profile.as_ref().and_then(|profile| self.renderer.decide(profile));
        views.decision = decision.unwrap_or(RenderDecision::UseServedHtml);
        let is_passed_over = matches!(views.decision, RenderDecision::UseServedHtml);
        let may_fill_in = matches!(reach, ScriptReach::Withheld | ScriptReach::Anything);
        views.may_render_later = is_passed_over && may_fill_in && self.renderer.is_available();
        is_passed_over
    }

    async fn render_if_needed(&self, views: &mut PageViews) {
        let is_needed = self.needs_render(&views.served);
        let was_handed_back = std::mem::take(&mut views.may_render_later);
        if !is_needed && !was_handed_back && matches!(views.decision, RenderDecision::UseServedHtml) {
            let scripts = PageScripts::of(&views.served);
            let reach = self.renderer.script_files.reach(&scripts).await;
            if self.ask_sampler(views, scripts, reach) {
                return;
            }
        }
        let (served, catch_all) = (&views.served, self.doubtful_catch_all(&views.served));
        match self.renderer.render(&served.url, &views.response).await {
            Ok(rendered) => {
                if let Some(catch_all) = catch_all {
                    views.is_catch_all = catch_all.matches_rendered(&self.renderer, &rendered.page).await;
                }
                views.rendered = Some(rendered);
            }
            Err(RenderError::Unavailable(_)) => {
                self.renderer.count_missed();
                views.unverified_reason = is_needed.then(|| "it needs Chrome to be read".into());
            }
            Err(error) => views.unverified_reason = Some(error.to_string()),
        }
    }

    /// Returns the site's page for an unknown address, if this page may be that. The start page never is.
    fn catch_all_like(&self, served: &Page) -> Option<&CatchAllPage> {
        let AuditContext { start, config, soft_404, .. } = &*self.context;
        let is_start = start.as_ref().unwrap_or(config.url()).path() == served.url.path();
        if is_start || served.syntax != Syntax::Html { None } else { soft_404.suspects(served) }
    }
}
