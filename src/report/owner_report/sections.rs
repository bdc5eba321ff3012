//! The lists of the report, in words, as every format gets them.

use jiff::Timestamp;
use sitemend_base::wording::count;
use sitemend_rules::Slug;
use sitemend_rules::rule_file::{PlainWording, Rule};
use url::Url;

use super::number;

/// An item names so many of its pages, and counts the rest.
pub(super) const MAX_PAGES: usize = 100;
/// A page or a Markdown file lists so many items of a topic. The spreadsheet has them all.
const ITEMS_SHOWN: usize = 30;
/// Where each page has words of its own to show, a topic's items share so many pages. Each item has at least `MIN_PAGES_SHOWN`.
const PAGES_SHOWN: usize = 15;
const MIN_PAGES_SHOWN: usize = 3;

pub(super) struct ReportSection {
    pub title: &'static str,
    /// The headings over an item's `first` and `second`.
    pub columns: [&'static str; 2],
    pub topics: Vec<ReportTopic>,
}

/// The items of one kind.
pub(super) struct ReportTopic {
    pub heading: String,
    pub advice: String,
    pub items: Vec<ReportItem>,
}

#[derive(Default)]
pub(super) struct ReportItem {
    /// What is wrong, or what was.
    pub first: MarkedText,
    /// The question to decide, or how it is now.
    pub second: MarkedText,
    /// Where a link led, and where it leads or might lead.
    pub addresses: [Option<String>; 2],
    pub mended_at: Option<Timestamp>,
    pub pages: Vec<PageMention>,
    /// How many pages there are besides those.
    pub more_pages: usize,
    /// A remark that goes with the pages.
    pub remark: Option<&'static str>,
}

/// A text, of which one part may stand out.
#[derive(Clone, Default)]
pub(super) struct MarkedText {
    pub lead: String,
    pub marked: String,
    pub tail: String,
}

pub(super) struct PageMention {
    pub title: String,
    pub url: Url,
    /// The words by which to find the spot on this page.
    pub quote: Option<String>,
}

impl ReportTopic {
    pub(super) fn new(heading: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { heading: heading.into(), advice: advice.into(), items: Vec::new() }
    }

    pub(super) fn shown_items(&self) -> &[ReportItem] {
        &self.items[..self.items.len().min(ITEMS_SHOWN)]
    }

    /// Says how many items are not shown, if any.
    pub(super) fn rest(&self) -> Option<String> {
        let rest = self.items.len() - self.shown_items().len();
        (rest > 0)
            .then(|| format!("And {} more like these. The full list is available as a spreadsheet.", number(rest)))
    }

    /// Returns the pages to show for one of its items, and the words for the rest.
    pub(super) fn shown_pages<'i>(&self, item: &'i ReportItem) -> (&'i [PageMention], Option<String>) {
        let quotes_differ = item.pages.iter().any(|page| page.quote != item.pages[0].quote);
        let share = if quotes_differ { PAGES_SHOWN / self.items.len() } else { 0 };
        let shown = share.max(MIN_PAGES_SHOWN).min(item.pages.len());
        let rest = item.pages.len() - shown + item.more_pages;
        (&item.pages[..shown], (rest > 0).then(|| format!("and {}", count(rest, "more page"))))
    }

    /// Tells for `first` and for `second` whether any item has it.
    pub(super) fn has_columns(&self) -> [bool; 2] {
        let has = |text: fn(&ReportItem) -> &MarkedText| self.items.iter().any(|item| !text(item).whole().is_empty());
        [has(|item| &item.first), has(|item| &item.second)]
    }
}

impl MarkedText {
    pub(super) fn whole(&self) -> String {
        [&*self.lead, &self.marked, &self.tail].concat()
    }
}

impl From<String> for MarkedText {
    fn from(lead: String) -> Self {
        Self { lead, ..Self::default() }
    }
}

/// Returns a rule's heading and its other plain words. The rule's file may be gone, or it may never have had one.
pub(super) fn wording_of(rules: &[Rule], slug: &Slug) -> (String, PlainWording) {
    match rules.iter().find(|rule| rule.slug == *slug).map(|rule| &rule.file) {
        Some(file) => (file.report.heading.clone().unwrap_or_else(|| file.summary.clone()), file.report.clone()),
        None if slug.holds_link_tasks() => {
            ("Links to update".into(), PlainWording { hide_messages: true, ..PlainWording::default() })
        }
        None => ("Other things".into(), PlainWording::default()),
    }
}
