//! The defects that the ledger holds to be on the site. A digest from a worker or from the cache may repeat one, but
//! only the sweep's own reading can prove one gone.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_crawl::link_graph::anchors::names_an_element;
use sitemend_page::name_of;
use sitemend_rules::Slug;
use url::Url;

use crate::Site;
use crate::page_result::{PageCondition, PageResult};

/// A rule, and an occurrence's key. A footer's is shared by every page.
type Defect = Arc<(Slug, String)>;

#[derive(Debug, Default)]
pub struct KnownDefects {
    distinct: FxHashSet<Defect>,
    /// After the hash of their page's name. No defect is `None`, which sorts first and so starts a page's range.
    on_pages: BTreeSet<(u64, Option<Defect>)>,
    /// By the hash of a dead link's target: the anchors that it lacks, or `None` where it is dead itself.
    of_targets: FxHashMap<u64, FxHashSet<Option<String>>>,
}

impl KnownDefects {
    /// Adds one occurrence of a bug, by its key. `target` is the address of a link.
    pub fn add(&mut self, site: &Site, page: &str, rule: &Slug, key: &str, target: Option<Url>) {
        let defect = Arc::new((rule.clone(), key.to_owned()));
        let defect = self.distinct.get(&defect).cloned().unwrap_or(defect);
        self.on_pages.insert((fingerprint_of(page), Some(defect.clone())));
        if self.distinct.insert(defect)
            && let Some(mut target) = target.filter(|_| *rule == Slug::DeadLink)
        {
            let anchor = target.fragment().filter(|fragment| names_an_element(fragment)).map(String::from);
            target.set_fragment(None);
            let address = fingerprint_of(&site.crawler.scope.identity(&target));
            self.of_targets.entry(address).or_default().insert(anchor);
        }
    }

    /// Whether a bug holds the address itself to be dead.
    pub fn was_dead(&self, address: &str) -> bool {
        !self.of_targets.is_empty()
            && self.of_targets.get(&fingerprint_of(address)).is_some_and(|anchors| anchors.contains(&None))
    }

    /// Whether entering the digest would clear a defect, on this page or on one that links to it.
    pub fn would_clear(&self, url: &Url, digest: &PageResult) -> bool {
        let is_back = |anchor: &Option<String>| match (anchor, &digest.condition) {
            (Some(anchor), PageCondition::Read(document)) => document.anchors.resolves(anchor),
            _ => true,
        };
        self.lacks_known_defect(fingerprint_of(name_of(url)), digest)
            || self.of_targets.get(&fingerprint_of(url.as_str())).is_some_and(|anchors| anchors.iter().any(is_back))
    }

    fn lacks_known_defect(&self, page: u64, digest: &PageResult) -> bool {
        let of_page = self.on_pages.range((page, None)..).take_while(|(other, _)| *other == page);
        let defects: Vec<&Defect> = of_page.filter_map(|(_, defect)| defect.as_ref()).collect();
        digest.outcomes.iter().filter(|outcome| outcome.applied).any(|outcome| {
            let keys = || defects.iter().filter(|defect| defect.0 == outcome.rule).map(|defect| defect.1.as_str());
            if keys().next().is_none() {
                return false;
            }
            let present = if outcome.rule == Slug::DeadLink {
                let targets: FxHashSet<&str> = keys().filter_map(|key| key.split('#').next()).collect();
                digest.links.addresses(|target| targets.contains(target))
            } else {
                outcome.occurrences.iter().chain(&outcome.claims).map(|found| found.key.as_str().into()).collect()
            };
            keys().any(|key| !present.contains(key))
        })
    }
}
