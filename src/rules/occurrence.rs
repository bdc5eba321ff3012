//! One place where a rule is broken, and the ways to point at such a place in a page.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sitemend_base::url_passwords::{mask_in_place, mask_part};
use sitemend_base::wording::shorten;
use sitemend_page::edit::{Edit, EditResult};
use sitemend_page::{Element, Link, Page, excerpt_with_context};

use crate::link_move::LinkMove;
use crate::suggestions::Suggestions;

/// One place where a rule is broken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Occurrence {
    /// The defect's identity, wherever on the page it stands: its target, or the matched text.
    pub key: String,
    pub line: u32,
    pub column: u32,
    /// Where the defect is written, if the page is built from a file that is at hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<SourcePosition>>,
    pub excerpt: String,
    /// The link's absolute address, with its fragment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// What is wrong, in one line that reads the same on every page with this defect.
    pub message: String,
    /// What should stand there, or what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// A guess for a person, such as a near match. Nothing acts on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// For a failed journey: the step, from 1, or 0 for its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<JourneyFailureKind>,
    /// For a failed journey: the path of a PNG.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<String>,
    /// For a dead link that an audit found: the status that its target answered with.
    #[serde(skip)]
    pub http_status: Option<u16>,
    /// For a link that a sweep files: its target is unverified, and only a person may take it for dead.
    #[serde(skip)]
    pub is_probably_gone: bool,
    /// For a moved link that an audit found: what its redirects showed.
    #[serde(skip)]
    pub link_move: Option<Arc<LinkMove>>,
    /// For a link: what to offer a person. It is `None` if nobody has looked.
    #[serde(skip)]
    pub suggestions: Option<Arc<Suggestions>>,
    /// In a stored document: the defect's own bytes, for a plain count before and after a repair.
    #[serde(skip)]
    pub source_text: String,
    /// In a stored document: the safe repair, if there is one.
    #[serde(skip)]
    pub edits: Vec<Edit>,
    /// In a stored document: why there are no edits, where that is not the rule's nature.
    #[serde(skip)]
    pub hold_reason: Option<String>,
}

impl Occurrence {
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn with_repair(self, repair: EditResult) -> Self {
        match repair {
            Ok(edits) => Self { edits, ..self },
            Err(why) => Self { hold_reason: Some(why), ..self },
        }
    }

    /// Masks passwords in every text, as a rule may quote an address. What the repair needs stays exact, and is never
    /// stored.
    pub(crate) fn mask_passwords(&mut self) {
        let optional = [&mut self.target, &mut self.fix, &mut self.hint, &mut self.hold_reason].into_iter().flatten();
        [&mut self.key, &mut self.excerpt, &mut self.message].into_iter().chain(optional).for_each(mask_in_place);
    }

    /// Points at a stretch of the page's text, which becomes the key.
    pub fn in_text(page: &Page, range: Range<usize>, message: String) -> Self {
        let (line, column) = page.line_and_column(page.text.source_offset(range.start));
        let key = shorten(&sitemend_page::text::collapse(&mask_part(&page.text, range.clone())), 200).into_owned();
        let written = page.text.source_of(range.clone()).filter(|_| page.stored).map(|span| page.source[span].into());
        let (excerpt, source_text) = (excerpt_with_context(&page.text, range), written.unwrap_or_default());
        Self { key, line, column, excerpt, message, source_text, ..Self::default() }
    }

    /// Points at a stretch of an attribute's decoded value, which becomes the key.
    pub fn in_attribute(page: &Page, element: Element, name: &str, range: Range<usize>, message: String) -> Self {
        let value = element.attribute(name).unwrap_or_default();
        let span = element.attribute_part(name, range.clone());
        let (line, column) = page.line_and_column(span.clone().unwrap_or(element.start_tag()).start);
        let excerpt = format!("{name}=\"{}\"", excerpt_with_context(value, range.clone()));
        let source_text = span.filter(|_| page.stored).map(|span| page.source[span].into()).unwrap_or_default();
        let key = shorten(&mask_part(value, range), 200).into_owned();
        Self { key, line, column, excerpt, message, source_text, ..Self::default() }
    }

    pub(crate) fn at_element(page: &Page, element: Element, key: String, message: String) -> Self {
        let (line, column) = page.line_and_column(element.start_tag().start);
        let is_frame = matches!(element.name(), "html" | "head" | "body");
        let excerpt = page.source_excerpt(if is_frame { element.start_tag() } else { element.span() });
        Self { key, line, column, excerpt, message, ..Self::default() }
    }

    /// Points at a link, whose target becomes the key.
    pub(crate) fn at_link(page: &Page, link: &Link, message: String) -> Self {
        let (line, column) = page.line_and_column(link.span.start);
        let key = String::from(page.address(link));
        let source_text = if page.stored { page.source[link.span.clone()].into() } else { String::new() };
        let (target, excerpt) = (Some(key.clone()), page.link_excerpt(link));
        Self { key, line, column, excerpt, target, message, source_text, ..Self::default() }
    }
}

/// A position in one of a site's source files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourcePosition {
    /// The file's path from the top of its repository.
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// How a journey failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JourneyFailureKind {
    NotFound,
    Ambiguous,
    TimedOut,
    Detached,
    BrokenPage,
    NotLoggedIn,
}
