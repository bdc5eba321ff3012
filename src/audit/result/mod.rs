//! What an audit returns: the report, and what a sweep needs in order to update the ledger.

pub(crate) mod site_failure;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use sitemend_evidence::PageSignature;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_evidence::site_memory::RememberedAddress;
use sitemend_page::element_fingerprint::SelectorState;
use sitemend_rules::Slug;
use sitemend_rules::findings::Report;
use url::Url;

use self::site_failure::SiteFailure;

pub(crate) const INTERRUPTED: &str = "Interrupted: this is what had been found so far.";

#[derive(Default)]
pub struct AuditResult {
    pub report: Report,
    /// What the audit can vouch for on each watched page, by the page's name.
    pub coverage: BTreeMap<String, PageCoverage>,
    /// The names of the site's addresses that were seen alive.
    pub living_pages: BTreeSet<String>,
    /// The names that the sitemaps list.
    pub sitemap_pages: BTreeSet<String>,
    /// The fingerprint of every target that was seen alive, on any host.
    pub living_targets: FxHashSet<u64>,
    /// The targets on other hosts that gave no good answer. Only a plan with `long_unverified` gets them.
    pub failing_targets: Vec<FailingTarget>,
    /// When each page says that it was published. It is read only where `[prevention]` has a covered rule.
    pub published: BTreeMap<String, jiff::Timestamp>,
    /// What the ledger should now remember of the config's selectors.
    pub selector_memory: Option<SelectorState>,
    pub census: PageCensus,
    /// Why the site was not healthy.
    pub failure: Option<SiteFailure>,
    /// The audit was stopped before it could check that the site was still healthy.
    pub is_interrupted: bool,
}

/// A target on another host that gave no good answer.
pub struct FailingTarget {
    pub url: Url,
    pub failure: TargetFailure,
    /// Whether a reader can be sent to it, as opposed to an image or a script.
    pub is_page: bool,
    pub needs_login: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetFailure {
    Dead,
    ProbablyGone,
    Unverified,
}

/// What an audit can vouch for on one page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageCoverage {
    /// The page is dead and not in the sitemap, or has moved for good.
    Gone,
    Unread,
    Read {
        rendered: bool,
        /// The rules that ran on the page and could decide.
        applied: Arc<BTreeSet<Slug>>,
        /// The page's links that were skipped or unverified, absolute and with their fragments.
        undecided: BTreeSet<String>,
    },
}

impl PageCoverage {
    /// Returns the coverage of a page that is only known to fail no reader.
    pub(crate) fn only_working() -> Self {
        Self::Read { rendered: false, applied: Arc::new([Slug::ReaderError].into()), undecided: BTreeSet::new() }
    }

    /// Stops vouching that the page fails no reader.
    pub(crate) fn doubt_working(&mut self) {
        match self {
            Self::Read { applied, .. } => Arc::make_mut(applied).retain(|rule| !rule.reports_page_failures()),
            _ => *self = Self::Unread,
        }
    }
}

/// What an audit that keeps state has learnt of the site's pages. Each `u64` is a fingerprint.
#[derive(Default)]
pub struct PageCensus {
    /// The pages and sitemaps that were read.
    pub pages: KnownPages,
    /// Without the start page's links, the crawl says little of what the site has.
    pub has_start_page: bool,
    /// The pages that gave no answer, and so may be as they were.
    pub unanswered: BTreeSet<u64>,
    /// What was shown in place of a page.
    pub placeholders: BTreeMap<u64, PageSignature>,
    /// The elements that other pages link to.
    pub linked_anchors: BTreeSet<u64>,
    /// What answers at each of the site's addresses, if the plan identifies pages.
    pub addresses: Vec<RememberedAddress>,
    /// For each link target that lacks an anchor, likewise: the page that it ends on, and that page's ids.
    pub anchors: BTreeMap<String, (url::Url, Vec<String>)>,
}
