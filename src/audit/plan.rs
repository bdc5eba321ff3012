//! What the caller wants one audit to cover.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use sitemend_base::name_list::NameList;
use sitemend_evidence::known_pages::KnownPages;
use url::Url;

use crate::cache::PageCache;
use crate::known_defects::KnownDefects;
use crate::link_search::LinkSearch;
use crate::progress_watch::ProgressWatch;

/// A link to another host that has been unverified for so many days is probably gone.
pub const UNVERIFIED_DAYS: u64 = 30;

/// The extent of one audit, and what earlier sweeps know. The default is the whole site, with no earlier sweep.
#[derive(Clone)]
pub struct AuditPlan {
    /// Pages to read besides those that the start page and the sitemaps lead to.
    pub seeds: Vec<Url>,
    /// With `false`, only the seeds and the watched pages are read.
    pub follows_links: bool,
    /// With `false`, no link's target is requested, so the audit says nothing of `dead-link`.
    pub checks_links: bool,
    /// With `false`, the only journey taken is a login that is still needed. Journeys send forms.
    pub takes_journeys: bool,
    /// The search that is shown the links of each page.
    pub link_search: Option<Arc<LinkSearch>>,
    pub watched_pages: WatchedPages,
    /// Whether to refuse a start that redirects to another origin, instead of going on there.
    pub refuses_other_origin: bool,
    /// Whether the caller files the findings, stores the selector memory, and has a folder for screenshots.
    pub keeps_state: bool,
    /// Whether to take each page's and file's identity. The caller then looks for where dead links should lead.
    pub identifies_pages: bool,
    /// The results of earlier sweeps. This audit adds its own.
    pub cache: Option<Arc<PageCache>>,
    /// The defects that neither a worker nor the cache may be the one to clear.
    pub known_defects: Arc<KnownDefects>,
    /// The pages that the site's health is judged against.
    pub known_pages: Arc<KnownPages>,
    /// The fingerprints of the targets that have been unverified for [`UNVERIFIED_DAYS`]. With this set, the findings
    /// also have the links that are probably gone, which the caller must file and take out.
    pub long_unverified: Option<Arc<FxHashSet<u64>>>,
    /// Where the caller follows the crawl's progress.
    pub progress: Option<ProgressWatch>,
}

/// The pages that are always read, and get a coverage.
#[derive(Clone, Default)]
pub struct WatchedPages {
    pub(crate) names: Arc<NameList>,
    /// The names of those that must be rendered.
    pub(crate) to_render: BTreeSet<String>,
}

/// Takes each page's name, and whether it must be rendered. One `true` is enough for a name that comes twice.
impl FromIterator<(String, bool)> for WatchedPages {
    fn from_iter<I: IntoIterator<Item = (String, bool)>>(pages: I) -> Self {
        let pages: Vec<_> = pages.into_iter().collect();
        let names = Arc::new(pages.iter().map(|(name, _)| name.as_str()).collect());
        Self {
            names,
            to_render: pages.into_iter().filter(|(_, must_render)| *must_render).map(|(name, _)| name).collect(),
        }
    }
}

impl Default for AuditPlan {
    fn default() -> Self {
        Self {
            seeds: Vec::new(),
            follows_links: true,
            checks_links: true,
            takes_journeys: true,
            link_search: None,
            watched_pages: WatchedPages::default(),
            refuses_other_origin: false,
            keeps_state: false,
            identifies_pages: false,
            cache: None,
            known_defects: Arc::default(),
            known_pages: Arc::default(),
            long_unverified: None,
            progress: None,
        }
    }
}
