//! Decides which pages go to Chrome, and turns what comes back into a [`Page`] and its anchors.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use sitemend_base::wording::count;
use sitemend_browser::{
    Browser, PageScripts, RenderDecision, RenderError, RenderSampler, ScriptFiles, ScriptProfile, ScriptReach,
    has_scripts, is_script_shell,
};
use sitemend_config::render::{RenderConfig, RenderMode};
use sitemend_crawl::link_graph::{AnchorTrust, PageAnchors};
use sitemend_crawl::{Crawler, HttpResponse};
use sitemend_page::{Page, Syntax};
use url::Url;

use crate::cpu_pool;
use crate::page_anchors::{anchors_after_render, anchors_without_render, is_redirect_stub};

pub(crate) struct Renderer {
    settings: RenderConfig,
    browser: Browser,
    pub sampler: RenderSampler,
    pub script_files: ScriptFiles,
    /// Why there is no Chrome, once that is known.
    unavailable: OnceLock<String>,
    /// How many pages with scripts were read as served, for lack of Chrome.
    missed: AtomicUsize,
}

/// A page after its scripts have run.
pub(crate) struct RenderedView {
    pub page: Page,
    pub script_errors: Vec<String>,
    /// What a reader's browser would have been given, and this one was not.
    pub withheld: Vec<String>,
}

impl Renderer {
    pub(crate) fn new(settings: &RenderConfig, crawler: &Crawler) -> Self {
        Self {
            browser: Browser::new(settings, Arc::new(crawler.clone())),
            settings: settings.clone(),
            sampler: RenderSampler::default(),
            script_files: ScriptFiles::new(crawler),
            unavailable: OnceLock::new(),
            missed: AtomicUsize::new(0),
        }
    }

    /// Whether the settings name this page for rendering, whatever it holds.
    pub(crate) fn is_required(&self, url: &Url) -> bool {
        self.settings.mode == RenderMode::Always || self.settings.pages.matches(url)
    }

    /// Whether the page may be rendered if that would tell more.
    pub(crate) fn is_possible(&self, served: &Page) -> bool {
        self.settings.mode != RenderMode::Never && has_scripts(served)
    }

    /// Whether a render might show anchors that the served page lacks.
    pub(crate) fn may_add_anchors(&self, served: &Page) -> bool {
        self.is_possible(served) || self.is_required(&served.url)
    }

    /// Returns true until Chrome has failed to start.
    pub(crate) fn is_available(&self) -> bool {
        self.unavailable.get().is_none()
    }

    pub(crate) fn count_missed(&self) {
        self.missed.fetch_add(1, Ordering::Relaxed);
    }

    /// Asks the sampler whether pages like this one need rendering. Returns `None` if the profile is out of date.
    pub(crate) fn decide(&self, profile: &ScriptProfile) -> Option<RenderDecision> {
        // Without Chrome, every page that might have needed it is counted.
        if !self.is_available() && matches!(profile, ScriptProfile::Template(_)) {
            self.count_missed();
            return Some(RenderDecision::UseServedHtml);
        }
        self.sampler.decide(profile)
    }

    pub(crate) async fn render(&self, url: &Url, response: &HttpResponse) -> Result<RenderedView, RenderError> {
        let rendered = self.browser.render(url, Some(response.clone().into())).await.inspect_err(|error| {
            if let RenderError::Unavailable(reason) = error {
                self.unavailable.get_or_init(|| reason.clone());
            }
        })?;
        let (url, html) = (url.clone(), rendered.html);
        let parsed = cpu_pool::spawn(move || Page::parse(url, html, Syntax::Html)).await;
        let page = parsed.map_err(|_| RenderError::Crashed)?.map_err(RenderError::failed)?;
        Ok(RenderedView { page, script_errors: rendered.script_errors, withheld: rendered.withheld })
    }

    /// Returns the anchors of a served page, and marks them if a later render might add to them.
    pub(crate) fn anchors_before_render(&self, served: &Page) -> PageAnchors {
        let mut anchors = anchors_without_render(served);
        if self.may_add_anchors(served) && !is_redirect_stub(served) {
            anchors.trust = AnchorTrust::UntilRendered;
        }
        anchors
    }

    /// Returns a page's final anchors, and whether it was rendered for them. They include those of the `fragments` that
    /// its scripts handle. Without Chrome, the served page is the best evidence.
    pub(crate) async fn final_anchors(
        &self,
        served: &Page,
        response: &HttpResponse,
        fragments: &[&str],
    ) -> Result<(PageAnchors, bool), RenderError> {
        if !self.is_required(&served.url) && !is_script_shell(served) {
            let reach = self.script_files.reach(&PageScripts::of(served)).await;
            let mut anchors = anchors_without_render(served);
            if reach == ScriptReach::Withheld && anchors.trust == AnchorTrust::Complete {
                anchors.trust = AnchorTrust::Withheld;
            }
            let may_be_made = reach == ScriptReach::UnderscoredIds && fragments.iter().any(|name| name.contains('_'));
            if reach <= ScriptReach::Withheld && !may_be_made {
                return Ok((anchors, false));
            }
        }
        let mut known = match self.render(&served.url, response).await {
            Ok(rendered) => rendered.anchors(served),
            Err(RenderError::Unavailable(_)) => return Ok((anchors_without_render(served), false)),
            Err(error) => return Err(error),
        };
        if known.trust == AnchorTrust::UntilTried {
            let missing = Vec::from_iter(fragments.iter().copied().filter(|name| !known.anchors.resolves(name)));
            let tried = self.browser.try_fragments(&served.url, &response.clone().into(), &missing).await?;
            known.anchors = known.anchors.names().chain(tried.handled).collect();
            known.trust = if tried.is_conclusive { AnchorTrust::Complete } else { AnchorTrust::Withheld };
        }
        Ok((known, true))
    }

    /// Returns why the audit cannot go on, if it was told to render every page and there is no Chrome.
    pub(crate) fn fatal_error(&self) -> Option<&String> {
        self.unavailable.get().filter(|_| self.settings.mode == RenderMode::Always)
    }

    pub(crate) fn notice(&self) -> Option<String> {
        let missed =
            Some(self.missed.load(Ordering::Relaxed) + self.sampler.streamed_count()).filter(|missed| *missed > 0)?;
        let (missed, reason) = (count(missed, "page"), self.unavailable.get()?);
        Some(format!("Could not render {missed} with scripts, and read what the server sent: {reason}"))
    }
}

impl RenderedView {
    /// Copies from the served page what only the response's headers tell.
    pub(crate) fn take_header_facts(&mut self, served: &Page) {
        self.page.misdeclared = served.misdeclared;
        self.page.header_referrer_policy = served.header_referrer_policy;
        self.page.header_links = served.header_links.clone();
    }

    pub(crate) fn anchors(&self, served: &Page) -> PageAnchors {
        anchors_after_render(served, &self.page, !self.withheld.is_empty())
    }
}
