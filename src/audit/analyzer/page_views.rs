//! A page as it was served and as Chrome rendered it, and how far each view can be believed.

use sitemend_browser::{RenderDecision, ScriptProfile, has_scripts, is_script_shell};
use sitemend_crawl::HttpResponse;
use sitemend_page::Page;
use sitemend_rules::reader_error::{PageProblem, is_blank, is_crashed, is_unmounted};

use crate::page_anchors::is_redirect_stub;
use crate::renderer::RenderedView;
use crate::sources::SourceValues;

/// A page while it is being analysed.
pub(super) struct PageViews {
    pub response: HttpResponse,
    pub served: Page,
    pub rendered: Option<RenderedView>,
    /// What the sources of truth said when the page was read.
    pub source_values: SourceValues,
    pub decision: RenderDecision,
    /// What the render sampler knows the page by, if it was asked.
    pub script_profile: Option<ScriptProfile>,
    /// The sampler passed the page over, and it can still be rendered if a script might put a finding right.
    pub may_render_later: bool,
    /// Why a reader may see more than was read here.
    pub unverified_reason: Option<String>,
    /// The rendered view is the site's page for an unknown address.
    pub is_catch_all: bool,
    /// The served page's wording suggests that it stands in for a missing one.
    pub says_not_found: bool,
    /// Its folder or its script answers the same for anything unknown.
    pub is_soft_404: bool,
}

impl PageViews {
    pub(super) fn new(
        served: Page,
        response: HttpResponse,
        source_values: SourceValues,
        decision: RenderDecision,
    ) -> Self {
        Self {
            response,
            served,
            rendered: None,
            source_values,
            decision,
            script_profile: None,
            may_render_later: false,
            unverified_reason: None,
            is_catch_all: false,
            says_not_found: false,
            is_soft_404: false,
        }
    }

    /// Sets aside a render that failed for want of something that it was refused, and doubts a page that needed one.
    pub(crate) fn discard_unreliable_render(&mut self, may_be_catch_all: bool) {
        let has_failed = |page: &Page| self.is_catch_all || is_blank(page) || is_unmounted(page) || is_crashed(page);
        if let Some(failed) = self.rendered.take_if(|view| !view.withheld.is_empty() && has_failed(&view.page)) {
            self.unverified_reason = Some(format!("it does not work without {}", failed.withheld[0]));
            self.is_catch_all = false;
        }
        let needs_render = || (may_be_catch_all || is_script_shell(&self.served)) && !is_redirect_stub(&self.served);
        if self.rendered.is_none() && self.unverified_reason.is_none() && needs_render() {
            self.unverified_reason = Some("a script makes its content, and it was not rendered".into());
        }
        if let Some(rendered) = &mut self.rendered {
            rendered.take_header_facts(&self.served);
        }
    }

    /// Returns the problem of a page that shows its reader nothing.
    pub(crate) fn nothing_shown(&self) -> Option<PageProblem> {
        let Some(RenderedView { page, script_errors, .. }) = &self.rendered else {
            return (is_blank(&self.served) && !has_scripts(&self.served)).then_some(PageProblem::NothingShown(None));
        };
        let shows_nothing = is_blank(page) || !script_errors.is_empty() && is_unmounted(page);
        shows_nothing.then(|| PageProblem::NothingShown(script_errors.first().cloned()))
    }
}
