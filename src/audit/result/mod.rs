//! What an audit returns: the report, and what a sweep needs in order to update the ledger.

pub(crate) mod coverage;
pub(crate) mod site_failure;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use sitemend_base::name_list::NameList;
use sitemend_evidence::PageSignature;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_page::element_fingerprint::SelectorState;
use sitemend_rules::findings::Report;
use url::Url;

pub use self::coverage::PageCoverage;
use self::coverage::SiteCoverage;
use self::site_failure::SiteFailure;
use crate::crawled_identities::LivingAddresses;
use crate::search_visibility::SearchVisibility;

pub(crate) const INTERRUPTED: &str = "Interrupted: this is what had been found so far.";

#[derive(Default)]
pub struct AuditResult {
    pub report: Report,
    /// What the audit can vouch for on each watched page, by the page's name.
    pub coverage: SiteCoverage,
    /// The names of the site's addresses that were seen alive.
    pub living_pages: NameList,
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
    /// The text of robots.txt. It is empty if the site has none, and `None` if that is not known.
    pub robots_txt: Option<Arc<str>>,
    pub certificate_expiry: Option<jiff::Timestamp>,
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
    /// The most-linked pages by name, each with the number of other pages that link to it.
    pub inbound_links: BTreeMap<String, u32>,
    /// What answers at each of the site's addresses, if the plan identifies pages.
    pub addresses: LivingAddresses,
    /// What the pages tell search engines. It is `None` if the start page was not read, or not as its readers see it.
    pub visibility: Option<SearchVisibility>,
    /// For each link target that lacks an anchor, likewise: the page that it ends on, and that page's ids.
    pub anchors: BTreeMap<String, (url::Url, Vec<String>)>,
}
