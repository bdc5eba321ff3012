//! What the caller wants one audit to cover.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use sitemend_evidence::known_pages::KnownPages;
use url::Url;

use crate::cache::PageCache;
use crate::known_defects::KnownDefects;
use crate::link_search::LinkSearch;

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
    /// The names of pages that are always read and get a coverage, and whether each must be rendered.
    pub watched_pages: BTreeMap<String, bool>,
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
}

impl Default for AuditPlan {
    fn default() -> Self {
        Self {
            seeds: Vec::new(),
            follows_links: true,
            checks_links: true,
            takes_journeys: true,
            link_search: None,
            watched_pages: BTreeMap::new(),
            refuses_other_origin: false,
            keeps_state: false,
            identifies_pages: false,
            cache: None,
            known_defects: Arc::default(),
            known_pages: Arc::default(),
            long_unverified: None,
        }
    }
}
