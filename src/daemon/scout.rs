//! Finds the new and changed pages of a site that is crawled continuously, so that they need not wait for their turn.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::watch::Watch;
use crate::crawl::locked;

/// More than this is a rebuild of the site, which the round covers anyway.
const MOST_NEWS: usize = 100;

/// Each listed page with a hash of its `lastmod`, as last seen.
#[derive(Default)]
pub struct Scout(Option<FxHashMap<String, u64>>);

impl Watch {
    /// A site that cannot be asked has no news. Its sweep says why.
    pub(super) async fn news(&self) -> BTreeSet<String> {
        let Ok(listed) = self.setup().site.listed().await else { return BTreeSet::new() };
        if listed.is_empty() {
            return BTreeSet::new();
        }
        let known = &mut locked(&self.scout).0;
        let survey = if known.is_none() { self.ledger.survey().ok().flatten() } else { None };
        let is_news = |(page, stamp): &(&String, &u64)| match (&*known, &survey) {
            (Some(known), _) => known.get(*page) != Some(stamp),
            (None, Some(survey)) => !survey.sitemap.contains(*page),
            (None, None) => false,
        };
        let news = listed.iter().filter(is_news).map(|(page, _)| page.clone()).take(MOST_NEWS).collect();
        *known = Some(listed);
        news
    }
}
