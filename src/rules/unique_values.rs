//! Finds the values of a `unique` check that stand on several pages.

use std::collections::BTreeMap;

use crate::Slug;
use crate::findings::Occurrence;

/// Gathers [`crate::RuleOutcome::claims`] over a run. A claim's target names its page's canonical address, if it has
/// one: pages that share that are one page.
#[derive(Default)]
pub struct UniqueValues(BTreeMap<(Slug, String, String), Vec<(String, Occurrence)>>);

impl UniqueValues {
    pub fn add(&mut self, page: &str, rule: &Slug, claims: Vec<Occurrence>) {
        for claim in claims {
            let pages = self.0.entry((rule.clone(), claim.message.clone(), claim.key.clone())).or_default();
            if pages.last().is_none_or(|(last, _)| last != page) {
                pages.push((page.into(), claim));
            }
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.values_mut().for_each(|pages| pages.retain(|(page, _)| is_kept(page)));
    }

    /// Returns each page that shares a value with another, with the rule and the occurrence.
    pub fn duplicates(self) -> impl Iterator<Item = (String, Slug, Occurrence)> {
        self.0.into_iter().flat_map(|((rule, ..), mut pages)| {
            pages.sort_by(|a, b| a.0.cmp(&b.0));
            pages.dedup_by(|a, b| a.0 == b.0);
            let identity = |(page, claim): &(String, Occurrence)| claim.target.as_ref().unwrap_or(page).clone();
            let mut named = pages.iter().map(|claim| (identity(claim), claim.0.clone()));
            let first = named.next();
            let second = named.find(|(other, _)| first.as_ref().is_some_and(|(own, _)| own != other));
            let first_two: Vec<_> = first.into_iter().chain(second).collect();
            pages.into_iter().filter_map(move |claim| {
                let own = identity(&claim);
                let hint = Some(format!("also on {}", first_two.iter().find(|(other, _)| *other != own)?.1));
                Some((claim.0, rule.clone(), Occurrence { hint, target: None, ..claim.1 }))
            })
        })
    }
}
