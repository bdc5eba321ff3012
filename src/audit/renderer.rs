//! Which pages go to Chrome, and what comes back as a [`Page`].

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use sitemend_base::wording::count;
use sitemend_browser::browser_requests::for_browser;
use sitemend_browser::{Browser, RenderDecision, RenderError, RenderSampler, ScriptProfile, has_scripts};
use sitemend_config::render::{RenderConfig, RenderMode};
use sitemend_crawl::{Crawler, HttpResponse};
use sitemend_page::{Page, Syntax};
use url::Url;

pub struct Renderer {
    settings: RenderConfig,
    browser: Browser,
    sampler: RenderSampler,
    /// Why there is no Chrome, once that is known.
    unavailable: OnceLock<String>,
    /// Pages with scripts that were therefore read as served.
    missed: AtomicUsize,
}

/// A page after its scripts have run.
pub struct RenderedView {
    pub page: Page,
    pub script_errors: Vec<String>,
    /// What a reader's browser would have been given, and this one was not.
    pub withheld: Vec<String>,
}

impl Renderer {
    pub fn new(settings: &RenderConfig, crawler: &Crawler) -> Self {
        Self {
            browser: Browser::new(settings, Arc::new(crawler.clone())),
            settings: settings.clone(),
            sampler: RenderSampler::default(),
            unavailable: OnceLock::new(),
            missed: AtomicUsize::new(0),
        }
    }

    /// Whether the settings name this page for rendering, whatever it holds.
    pub fn is_required(&self, url: &Url) -> bool {
        self.settings.mode == RenderMode::Always || self.settings.pages.matches(url)
    }

    /// Whether the page may be rendered if that would tell more.
    pub fn is_possible(&self, served: &Page) -> bool {
        self.settings.mode != RenderMode::Never && has_scripts(served)
    }

    /// True until Chrome has failed to start.
    pub fn is_available(&self) -> bool {
        self.unavailable.get().is_none()
    }

    pub fn count_missed(&self) {
        self.missed.fetch_add(1, Ordering::Relaxed);
    }

    pub async fn decide(&self, served: Option<ScriptProfile>) -> RenderDecision {
        // Without Chrome, every page that might have needed it is counted.
        if !self.is_available() {
            self.count_missed();
            return RenderDecision::UseServedHtml;
        }
        self.sampler.decide(served).await
    }

    pub async fn render(&self, url: &Url, reply: &HttpResponse) -> Result<RenderedView, RenderError> {
        let rendered = self.browser.render(url, Some(for_browser(reply))).await.inspect_err(|error| {
            if let RenderError::Unavailable(reason) = error {
                self.unavailable.get_or_init(|| reason.clone());
            }
        })?;
        let (url, html) = (url.clone(), rendered.html);
        let parsed = crate::cpu_pool::spawn(move || Page::parse(url, html, Syntax::Html)).await;
        let page = parsed.map_err(|_| RenderError::Crashed)?.map_err(|error| RenderError::Failed(error.to_string()))?;
        Ok(RenderedView { page, script_errors: rendered.script_errors, withheld: rendered.withheld })
    }

    /// An audit that was told to render every page cannot go on without Chrome.
    pub fn fatal_error(&self) -> Option<&String> {
        self.unavailable.get().filter(|_| self.settings.mode == RenderMode::Always)
    }

    pub fn notice(&self) -> Option<String> {
        let missed = Some(self.missed.load(Ordering::Relaxed)).filter(|missed| *missed > 0)?;
        let (missed, reason) = (count(missed, "page"), self.unavailable.get()?);
        Some(format!("Could not render {missed} with scripts, and read what the server sent: {reason}"))
    }
}
