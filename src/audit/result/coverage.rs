//! What an audit can vouch for on the pages that its plan watches.

use std::collections::BTreeSet;
use std::sync::Arc;

use sitemend_base::name_list::NameList;
use sitemend_rules::Slug;

/// What an audit can vouch for on one page.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// The coverage of each watched page, by its name. Every page may have a bug, and most then share one coverage.
#[derive(Default)]
pub struct SiteCoverage {
    names: Arc<NameList>,
    /// One for each name. It is `None` once it has been withdrawn.
    pages: Vec<Option<Arc<PageCoverage>>>,
}

impl SiteCoverage {
    pub(crate) fn new(names: Arc<NameList>, mut coverage_of: impl FnMut(&str) -> PageCoverage) -> Self {
        let mut distinct = BTreeSet::new();
        let pages = names.iter().map(|name| Some(share(&mut distinct, coverage_of(name)))).collect();
        Self { names, pages }
    }

    pub fn get(&self, name: &str) -> Option<&PageCoverage> {
        self.pages[self.names.position(name)?].as_deref()
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut PageCoverage> {
        self.pages[self.names.position(name)?].as_mut().map(Arc::make_mut)
    }

    /// Changes the page's coverage, if it has one.
    pub(crate) fn modify(&mut self, name: &str, change: impl FnOnce(&mut PageCoverage)) {
        if let Some(coverage) = self.get_mut(name) {
            change(coverage);
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &PageCoverage> {
        self.pages.iter().flatten().map(|page| &**page)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut PageCoverage> {
        self.pages.iter_mut().flatten().map(Arc::make_mut)
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&str, &PageCoverage) -> bool) {
        for (name, page) in self.names.iter().zip(&mut self.pages) {
            page.take_if(|coverage| !is_kept(name, coverage));
        }
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}

/// Returns the one copy of the value that `distinct` has or gets.
pub(crate) fn share<T: Ord>(distinct: &mut BTreeSet<Arc<T>>, value: T) -> Arc<T> {
    distinct.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        distinct.insert(value.clone());
        value
    })
}
