//! The defects that the ledger holds to be on the site. A result from a worker or from the cache may repeat one, but
//! only the sweep's own reading can prove one gone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::site::SiteScope;
use sitemend_crawl::link_graph::anchors::names_an_element;
use sitemend_page::name_of;
use sitemend_rules::{RuleSet, Slug};
use url::Url;

use crate::page_result::{PageCondition, PageResult};

/// A rule, and an occurrence's key. A footer's is shared by every page.
type Defect = Arc<(Slug, String)>;

#[derive(Default)]
pub struct KnownDefects {
    distinct: FxHashSet<Defect>,
    /// Each defect, after the hash of its page's name. None is stored as `None`, which only starts a page's range.
    on_pages: BTreeSet<(u64, Option<Defect>)>,
    /// The anchors that each dead link's target lacks, by the target's hash. `None` says that it is dead itself.
    of_targets: FxHashMap<u64, FxHashSet<Option<String>>>,
    /// The hashes of all defects' targets.
    targets: FxHashSet<u64>,
    /// This rule's defects are links too, although their targets answer.
    redirect_rule: Option<Slug>,
}

impl KnownDefects {
    pub fn new(rules: &RuleSet) -> Self {
        Self { redirect_rule: rules.redirect_rule().cloned(), ..Self::default() }
    }

    /// Adds one occurrence of a bug, by its key. `target` is the address of a link.
    pub fn add(&mut self, scope: &SiteScope, page: &str, rule: &Slug, key: &str, target: Option<Url>) {
        let defect = Arc::new((rule.clone(), key.to_owned()));
        let defect = self.distinct.get(&defect).cloned().unwrap_or(defect);
        self.on_pages.insert((fingerprint_of(page), Some(defect.clone())));
        let is_new = self.distinct.insert(defect);
        let Some(target) = target.filter(|_| is_new) else { return };
        let address = fingerprint_of(&scope.identity(&target));
        self.targets.insert(address);
        if rule.checks_link_targets() {
            let anchor = target.fragment().filter(|fragment| names_an_element(fragment)).map(String::from);
            self.of_targets.entry(address).or_default().insert(anchor);
        }
    }

    /// Whether a bug is about a link to the address.
    pub(crate) fn is_about(&self, address: &str) -> bool {
        self.targets.contains(&fingerprint_of(address))
    }

    /// Whether a bug holds the address itself to be dead.
    pub fn was_dead(&self, address: &str) -> bool {
        !self.of_targets.is_empty()
            && self.of_targets.get(&fingerprint_of(address)).is_some_and(|anchors| anchors.contains(&None))
    }

    /// Whether recording the result would clear a defect, on this page or on one that links to it.
    pub(crate) fn would_clear(&self, url: &Url, result: &PageResult) -> bool {
        let is_back = |anchor: &Option<String>| match (anchor, &result.condition) {
            (Some(anchor), PageCondition::Read(page)) => page.anchors.resolves(anchor),
            _ => true,
        };
        self.lacks_known_defect(fingerprint_of(name_of(url)), result)
            || self.of_targets.get(&fingerprint_of(url.as_str())).is_some_and(|anchors| anchors.iter().any(is_back))
    }

    fn lacks_known_defect(&self, page: u64, result: &PageResult) -> bool {
        let of_page = self.on_pages.range((page, None)..).take_while(|(other, _)| *other == page);
        let defects: Vec<&Defect> = of_page.filter_map(|(_, defect)| defect.as_ref()).collect();
        result.outcomes.iter().filter(|outcome| outcome.applied).any(|outcome| {
            let keys = || defects.iter().filter(|defect| defect.0 == outcome.rule).map(|defect| defect.1.as_str());
            if keys().next().is_none() {
                return false;
            }
            let are_links = outcome.rule.checks_link_targets() || self.redirect_rule.as_ref() == Some(&outcome.rule);
            let present: FxHashSet<Cow<str>> = if are_links {
                let targets: FxHashSet<&str> = keys().filter_map(|key| key.split('#').next()).collect();
                result.links.iter().filter(|link| targets.contains(link.target)).map(|link| link.address()).collect()
            } else {
                outcome.occurrences.iter().chain(&outcome.claims).map(|found| found.key.as_str().into()).collect()
            };
            keys().any(|key| !present.contains(key))
        })
    }
}
