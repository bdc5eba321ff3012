//! Makes one finding for each rule on each page, and files a query variant's under its canonical page.

use std::collections::BTreeMap;
use std::iter::repeat;
use std::mem::take;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_rules::findings::{Finding, Occurrence};
use sitemend_rules::{RuleSet, Slug};

use super::link_occurrence::LinkOccurrence;
use crate::crawl_state::CrawlState;
use crate::page_result::packed_strings::PackedStrings;

/// The page that something was found on.
struct FindingPage {
    /// The name that the finding is filed under.
    name: String,
    /// The page's own address, if it is a variant of the page with that name.
    variant: Option<Arc<str>>,
    rendered: bool,
}

/// Drops the graph before it makes the findings: with one on every page, they are the two largest things in memory.
pub(super) fn build_findings(state: &mut CrawlState, link_faults: &[(Slug, Vec<LinkOccurrence>)]) -> Vec<Finding> {
    let (graph, occurrences) = (take(&mut state.graph), take(&mut state.findings.occurrences));
    let canonical_names = &state.findings.variants;
    let variant_addresses: FxHashMap<UrlId, Arc<str>> =
        canonical_names.keys().map(|id| (*id, graph[*id].address.clone())).collect();
    let failing_as_rendered: FxHashSet<UrlId> =
        graph.ids_where(|node| matches!(node.state, UrlState::Failing { rendered: true, .. })).collect();
    let page_of = |id: UrlId, own_name: &str, rendered: bool| FindingPage {
        name: canonical_names.get(&id).map_or(own_name, String::as_str).into(),
        variant: variant_addresses.get(&id).cloned(),
        rendered: rendered || failing_as_rendered.contains(&id),
    };
    let mut found = Vec::with_capacity(occurrences.len());
    for (key, occurrences) in occurrences {
        found.push((
            page_of(key.0, graph[key.0].name(), state.findings.script_made.contains(&key)),
            key.1,
            occurrences,
        ));
    }
    let links_by_page = || {
        link_faults.iter().flat_map(|(rule, all)| all.chunk_by(|one, other| one.page == other.page).zip(repeat(rule)))
    };
    let linking_pages: PackedStrings = links_by_page().map(|(links, _)| graph[links[0].page].name()).collect();
    drop(graph);

    let rules = &state.context.rules;
    let (mut findings, mut variants) = (Vec::with_capacity(found.len() + linking_pages.len()), Vec::new());
    for (page, rule, occurrences) in found {
        match page.variant {
            Some(_) => variants.push((page, rule, occurrences)),
            None => findings.extend(finding(rules, &page.name, &rule, occurrences, page.rendered)),
        }
    }
    // Pages whose faulty links are the same share one list of occurrences.
    let mut first_alike: FxHashMap<Vec<_>, usize> = FxHashMap::default();
    for (name, (links, rule)) in linking_pages.iter().zip(links_by_page()) {
        let page = page_of(links[0].page, name, links.iter().any(|link| link.position.rendered));
        let identity: Vec<_> = links.iter().map(LinkOccurrence::identity).collect();
        let occurrences = || links.iter().map(LinkOccurrence::occurrence).collect();
        if page.variant.is_some() {
            variants.push((page, rule.clone(), occurrences()));
        } else if let Some(&first) = first_alike.get(&identity) {
            findings.push(Finding { page: page.name, rendered: page.rendered, ..findings[first].clone() });
        } else if let Some(finding) = finding(rules, &page.name, rule, occurrences(), page.rendered) {
            first_alike.insert(identity, findings.len());
            findings.push(finding);
        }
    }
    add_variants(rules, &mut findings, variants);
    findings
}

fn finding(rules: &RuleSet, page: &str, rule: &Slug, occurrences: Vec<Occurrence>, rendered: bool) -> Option<Finding> {
    Some(Finding { rendered, ..rules.finding(page, rule, occurrences)? })
}

/// Adds to each canonical page what its query variants have, and it does not have itself.
fn add_variants(rules: &RuleSet, findings: &mut Vec<Finding>, mut variants: Vec<(FindingPage, Slug, Vec<Occurrence>)>) {
    findings.sort_unstable_by(|one, other| (&one.page, &one.rule).cmp(&(&other.page, &other.rule)));
    variants.sort_by(|one, other| one.0.variant.cmp(&other.0.variant));
    let mut merged: BTreeMap<(String, Slug), (Vec<Occurrence>, bool)> = BTreeMap::new();
    for (page, rule, mut occurrences) in variants {
        let (kept, rendered) = merged.entry((page.name, rule)).or_insert_with_key(|(name, rule)| {
            match findings.binary_search_by(|own| (&own.page, &own.rule).cmp(&(name, rule))) {
                Ok(own) => (take(findings[own].occurrences_mut()), findings[own].rendered),
                Err(_) => (Vec::new(), false),
            }
        });
        let known: FxHashSet<&str> = kept.iter().map(|kept| key_across_variants(&kept.key)).collect();
        occurrences.retain(|occurrence| !known.contains(key_across_variants(&occurrence.key)));
        *rendered |= page.rendered && !occurrences.is_empty();
        kept.append(&mut occurrences);
    }
    findings.retain(|finding| !finding.occurrences.is_empty());
    for ((name, rule), (occurrences, rendered)) in merged {
        findings.extend(finding(rules, &name, &rule, occurrences, rendered));
    }
}

/// `href="#x"` leads to each variant's own address, and is one defect on all of them.
fn key_across_variants(key: &str) -> &str {
    key.find('#').filter(|_| key.starts_with("http")).map_or(key, |at| &key[at..])
}
