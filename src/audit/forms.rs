//! A page as it was served and as it was shown, and how far each can be believed.

use rustc_hash::FxHashMap;
use sitemend_browser::{Decision, Likeness, has_scripts, is_script_shell};
use sitemend_page::{LinkKind, Page};
use sitemend_rules::reader_error::{Trouble, is_blank, is_crashed, is_unmounted};

use crate::anchors::Anchors;
use crate::graph::Trust;
use crate::render::Shown;
use crate::sources::Reading;

pub type Readings = FxHashMap<String, Reading>;

pub struct Forms {
    pub served: Page,
    pub shown: Option<Shown>,
    /// What the sources of truth said when the page was read.
    pub readings: Readings,
    /// A sample tells the sampler what came of it.
    pub decision: Decision,
    pub likeness: Option<Likeness>,
    /// It was streamed, and can still be rendered if a finding might be a script's to put right.
    pub may_look_again: bool,
    /// Why a reader may see more than was read here.
    pub doubt: Option<String>,
    /// Rendered, it is the site's page for an unknown address.
    pub is_catch_all: bool,
}

impl Forms {
    pub fn new(served: Page, readings: Readings, decision: Decision) -> Self {
        let (shown, likeness, doubt) = (None, None, None);
        Self { served, shown, readings, decision, likeness, may_look_again: false, doubt, is_catch_all: false }
    }

    /// Sets aside a render that failed for want of something that it was refused, and doubts what needed a render.
    pub fn weigh(&mut self, may_be_catch_all: bool) {
        let has_failed = |page: &Page| self.is_catch_all || is_blank(page) || is_unmounted(page) || is_crashed(page);
        if let Some(shown) = self.shown.take_if(|shown| !shown.withheld.is_empty() && has_failed(&shown.page)) {
            self.doubt = Some(format!("it does not work without {}", shown.withheld[0]));
            self.is_catch_all = false;
        }
        let needs_render = || (may_be_catch_all || is_script_shell(&self.served)) && !is_stub(&self.served);
        if self.shown.is_none() && self.doubt.is_none() && needs_render() {
            self.doubt = Some("a script makes its content, and it was not rendered".into());
        }
        if let Some(shown) = &mut self.shown {
            shown.page.misdeclared = self.served.misdeclared;
            shown.page.header_links = self.served.header_links.clone();
        }
    }

    pub fn trouble(&self) -> Option<Trouble> {
        let Some(Shown { page, script_errors, .. }) = &self.shown else {
            return (is_blank(&self.served) && !has_scripts(&self.served)).then_some(Trouble::NothingShown(None));
        };
        let shows_nothing = is_blank(page) || !script_errors.is_empty() && is_unmounted(page);
        shows_nothing.then(|| Trouble::NothingShown(script_errors.first().cloned()))
    }
}

impl Shown {
    /// A browser jumps to a served anchor before scripts can remove it, so both forms count.
    pub fn anchors(&self, served: &Page) -> (Anchors, Trust) {
        let is_short = !self.withheld.is_empty();
        // The script that was withheld may be one of those that name each heading after its text.
        let headings =
            self.page.elements().filter(|element| is_short && matches!(element.name().as_bytes(), [b'h', b'1'..=b'6']));
        let guesses: Vec<String> =
            headings.filter(|heading| heading.attribute("id").is_none()).map(|heading| slug(&heading.text())).collect();
        let names = served.anchors().chain(self.page.anchors()).chain(guesses.iter().map(String::as_str));
        let is_unknowable = is_stub(&self.page) || is_short && is_script_shell(served);
        (names.collect(), if is_unknowable { Trust::None } else { Trust::Complete })
    }
}

fn slug(text: &str) -> String {
    let kept = text.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !matches!(c, ' ' | '-' | '_'), "");
    kept.split_whitespace().collect::<Vec<_>>().join("-")
}

/// A page that sends its reader on, most likely with the fragment.
pub fn is_stub(page: &Page) -> bool {
    page.links.iter().any(|link| link.kind == LinkKind::Refresh && page.targets[link.target as usize] != page.url)
}
