//! What has been found on the pages so far, apart from dead links.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_crawl::link_graph::{LinkGraph, UrlId};
use sitemend_page::element_fingerprint::ElementMemory;
use sitemend_rules::findings::{Occurrence, Unverified};
use sitemend_rules::unique_values::UniqueValues;
use sitemend_rules::{RuleOutcome, Slug};

use crate::result::coverage::share;
use crate::url_map::UrlMap;

#[derive(Default)]
pub(crate) struct PageFindings {
    pub occurrences: BTreeMap<(UrlId, Slug), Vec<Occurrence>>,
    /// The findings whose positions are those of the page as Chrome built it.
    pub script_made: FxHashSet<(UrlId, Slug)>,
    /// The query variants, each with the name of the canonical page that it is filed under.
    pub variants: FxHashMap<UrlId, String>,
    pub claims: UniqueValues,
    /// The counters and stamps that were found.
    pub sightings: ElementMemory,
    pub unverified: BTreeSet<Unverified>,
    pub published: BTreeMap<String, jiff::Timestamp>,
    pub watched: UrlMap<Arc<WatchedPage>>,
    /// The distinct values that `watched` was given. Most pages share one.
    distinct_watched: BTreeSet<Arc<WatchedPage>>,
    /// The fingerprints of the targets of links that were passed over for what they are, such as sponsored ones.
    pub passed_over: FxHashSet<u64>,
    /// Each target with the hash of an id on it that another page links to. Only a plan that keeps state fills it.
    pub linked_anchors: FxHashSet<(UrlId, u64)>,
    /// How many other pages link to each address, and the last of them. Only a plan that keeps state fills it.
    pub inbound_links: UrlMap<(u32, UrlId)>,
}

/// What can be vouched for on a watched page that was read.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WatchedPage {
    pub rendered: bool,
    pub applied: Arc<BTreeSet<Slug>>,
    pub undecided: BTreeSet<String>,
}

impl PageFindings {
    /// Notes which rules could decide on a watched page.
    pub(crate) fn add_watched(&mut self, page: UrlId, outcomes: &[RuleOutcome], rendered: bool) {
        let decided = outcomes.iter().filter(|outcome| outcome.applied && outcome.unverified.is_empty());
        let applied = Arc::new(decided.map(|outcome| outcome.rule.clone()).collect());
        let watched = WatchedPage { rendered, applied, undecided: BTreeSet::new() };
        self.watched.insert(page, share(&mut self.distinct_watched, watched));
    }

    /// Counts a page once, however many of its links lead to the target.
    pub(crate) fn add_inbound_link(&mut self, target: UrlId, page: UrlId) {
        match self.inbound_links.get_mut(&target) {
            Some((_, last)) if *last == page => {}
            Some(counted) => *counted = (counted.0 + 1, page),
            None => self.inbound_links.insert(target, (1, page)),
        }
    }

    /// Stops vouching for these rules on every watched page.
    pub(crate) fn withdraw_rules(&mut self, is_withdrawn: impl Fn(&Slug) -> bool) {
        for watched in self.watched.values_mut() {
            Arc::make_mut(&mut Arc::make_mut(watched).applied).retain(|rule| !is_withdrawn(rule));
        }
    }

    pub(crate) fn add_outcomes(
        &mut self,
        page: UrlId,
        name: &str,
        variant_of: Option<String>,
        outcomes: Vec<RuleOutcome>,
    ) {
        for outcome in outcomes {
            self.unverified.extend(outcome.unverified);
            self.sightings.extend(outcome.sightings);
            if variant_of.is_none() {
                self.claims.add(name, &outcome.rule, outcome.claims);
            }
            if !outcome.occurrences.is_empty() {
                self.occurrences.insert((page, outcome.rule), outcome.occurrences);
            }
        }
        if let Some(canonical) = variant_of {
            self.variants.insert(page, canonical);
        }
    }

    /// Returns what all rules have found on the page.
    pub(crate) fn occurrences_on(&self, page: UrlId) -> impl Iterator<Item = &Occurrence> {
        let from_first_rule = self.occurrences.range((page, Slug::BUILTIN[0].clone())..);
        from_first_rule.take_while(move |((other, _), _)| *other == page).flat_map(|(_, found)| found)
    }

    /// Notes that a link was not decided, if it is on a watched page.
    pub(crate) fn add_undecided(&mut self, page: UrlId, address: &str) {
        if let Some(watched) = self.watched.get_mut(&page) {
            Arc::make_mut(watched).undecided.insert(address.into());
        }
    }

    pub(crate) fn forget(&mut self, pages: &FxHashSet<UrlId>, graph: &LinkGraph) {
        let names: FxHashSet<&str> = pages.iter().map(|id| graph[*id].name()).collect();
        let addresses: FxHashSet<&str> = pages.iter().map(|id| &*graph[*id].address).collect();
        self.occurrences.retain(|(page, _), _| !pages.contains(page));
        self.script_made.retain(|(page, _)| !pages.contains(page));
        self.variants.retain(|page, _| !pages.contains(page));
        pages.iter().for_each(|page| drop(self.watched.remove(page)));
        self.claims.retain(|name| !names.contains(name));
        self.published.retain(|name, _| !names.contains(name.as_str()));
        self.unverified.retain(|unverified| !addresses.contains(unverified.target.as_str()));
    }
}
