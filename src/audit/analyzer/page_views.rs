//! A page as it was served and as it was shown, and how far each can be believed.

use rustc_hash::FxHashMap;
use sitemend_browser::{RenderDecision, ScriptProfile, has_scripts, is_script_shell};
use sitemend_crawl::link_graph::AnchorTrust;
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_page::{LinkKind, Page};
use sitemend_rules::reader_error::{PageProblem, is_blank, is_crashed, is_unmounted};

use crate::renderer::RenderedView;
use crate::sources::SourceValue;

pub type SourceValues = FxHashMap<String, SourceValue>;

pub struct PageViews {
    pub served: Page,
    pub rendered: Option<RenderedView>,
    /// What the sources of truth said when the page was read.
    pub source_values: SourceValues,
    /// A sample tells the sampler what came of it.
    pub decision: RenderDecision,
    pub likeness: Option<ScriptProfile>,
    /// It was streamed, and can still be rendered if a finding might be a script's to put right.
    pub may_render_later: bool,
    /// Why a reader may see more than was read here.
    pub unverified_reason: Option<String>,
    /// Rendered, it is the site's page for an unknown address.
    pub is_catch_all: bool,
}

impl PageViews {
    pub fn new(served: Page, source_values: SourceValues, decision: RenderDecision) -> Self {
        let (shown, likeness, unverified_reason) = (None, None, None);
        Self {
            served,
            rendered: shown,
            source_values,
            decision,
            likeness,
            may_render_later: false,
            unverified_reason,
            is_catch_all: false,
        }
    }

    /// Sets aside a render that failed for want of something that it was refused, and doubts what needed a render.
    pub fn discard_unreliable_render(&mut self, may_be_catch_all: bool) {
        let has_failed = |page: &Page| self.is_catch_all || is_blank(page) || is_unmounted(page) || is_crashed(page);
        if let Some(shown) = self.rendered.take_if(|shown| !shown.withheld.is_empty() && has_failed(&shown.page)) {
            self.unverified_reason = Some(format!("it does not work without {}", shown.withheld[0]));
            self.is_catch_all = false;
        }
        let needs_render = || (may_be_catch_all || is_script_shell(&self.served)) && !is_redirect_stub(&self.served);
        if self.rendered.is_none() && self.unverified_reason.is_none() && needs_render() {
            self.unverified_reason = Some("a script makes its content, and it was not rendered".into());
        }
        if let Some(shown) = &mut self.rendered {
            shown.page.misdeclared = self.served.misdeclared;
            shown.page.header_links = self.served.header_links.clone();
        }
    }

    pub fn trouble(&self) -> Option<PageProblem> {
        let Some(RenderedView { page, script_errors, .. }) = &self.rendered else {
            return (is_blank(&self.served) && !has_scripts(&self.served)).then_some(PageProblem::NothingShown(None));
        };
        let shows_nothing = is_blank(page) || !script_errors.is_empty() && is_unmounted(page);
        shows_nothing.then(|| PageProblem::NothingShown(script_errors.first().cloned()))
    }
}

impl RenderedView {
    /// A browser jumps to a served anchor before scripts can remove it, so both forms count.
    pub fn anchors(&self, served: &Page) -> (Anchors, AnchorTrust) {
        let is_short = !self.withheld.is_empty();
        // The script that was withheld may be one of those that name each heading after its text.
        let headings =
            self.page.elements().filter(|element| is_short && matches!(element.name().as_bytes(), [b'h', b'1'..=b'6']));
        let guesses: Vec<String> = headings
            .filter(|heading| heading.attribute("id").is_none())
            .map(|heading| heading_slug(&heading.text()))
            .collect();
        let names = served.anchors().chain(self.page.anchors()).chain(guesses.iter().map(String::as_str));
        let is_unknowable = is_redirect_stub(&self.page) || is_short && is_script_shell(served);
        (names.collect(), if is_unknowable { AnchorTrust::None } else { AnchorTrust::Complete })
    }
}

fn heading_slug(text: &str) -> String {
    let kept = text.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !matches!(c, ' ' | '-' | '_'), "");
    kept.split_whitespace().collect::<Vec<_>>().join("-")
}

/// A page that sends its reader on, most likely with the fragment.
pub fn is_redirect_stub(page: &Page) -> bool {
    page.links.iter().any(|link| link.kind == LinkKind::Refresh && page.targets[link.target as usize] != page.url)
}
