//! Which of the mentioned links turned out dead.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sitemend_crawl::link_graph::{AnchorTrust, LinkStatus, UrlId, UrlState};
use sitemend_crawl::{DeadReason, FetchError};
use sitemend_rules::Slug;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy, with_verdict};
use sitemend_rules::findings::Occurrence;

use crate::build_report::failure_reason;
use crate::crawl_state::pending_links::PendingLink;
use crate::crawl_state::{AuditRun, CrawlState};
use crate::near_matches::NearMatches;

pub struct DeadLinkOccurrence {
    pub page: UrlId,
    /// Whether a script made it.
    pub rendered: bool,
    line: u32,
    column: u32,
    /// Shared by links that read the same, as a footer's does on every page.
    shared_occurrence: Rc<Occurrence>,
}

impl DeadLinkOccurrence {
    /// Equal only for links whose occurrences are.
    pub fn identity(&self) -> (*const Occurrence, u32, u32) {
        (Rc::as_ptr(&self.shared_occurrence), self.line, self.column)
    }

    pub fn occurrence(&self) -> Occurrence {
        Occurrence { line: self.line, column: self.column, ..Occurrence::clone(&self.shared_occurrence) }
    }
}

impl AuditRun {
    /// By page. Also tells each watched page which of its links stayed undecided.
    pub fn find_dead_links(&self, tally: &mut CrawlState, routes: &BTreeSet<String>) -> Vec<DeadLinkOccurrence> {
        let CrawlState { graph, watched, .. } = &mut *tally;
        let graph = &*graph;
        let mut hints = LazyCell::new(|| NearMatches::new(routes.iter().map(String::as_str)));
        let mut deaths: FxHashMap<(UrlId, Option<String>), DeadTarget> = FxHashMap::default();
        let mut latest: FxHashMap<UrlId, Rc<Occurrence>> = FxHashMap::default();
        let mut dead = Vec::new();
        let read = self.pending_links.for_each(|mention| {
            let PendingLink { page, target, line, column, rendered, .. } = mention;
            let fragment = mention.fragment();
            let death = match graph.link_status(target, fragment) {
                LinkStatus::Working => return,
                LinkStatus::Dead => deaths.entry((target, None)).or_insert_with(|| {
                    let name = graph[target].address.strip_prefix(self.origin()).filter(|name| name.starts_with('/'));
                    let near = name.and_then(|name| hints.page(name).filter(|near| *near != name));
                    death(failure_reason(&graph[graph.resolve(target).0].state), near.map(String::from))
                }),
                LinkStatus::NoAnchor(_, document) if document.trust == AnchorTrust::Complete => {
                    deaths.entry((target, fragment.map(String::from))).or_insert_with(|| {
                        let near = hints.fragment(fragment.unwrap_or_default(), &document.anchors);
                        death(
                            crate::missing_anchor_reason(fragment.unwrap_or_default()),
                            near.map(|name| format!("#{name}")),
                        )
                    })
                }
                _ => {
                    if let Some(watched) = watched.get_mut(&page) {
                        watched.undecided.insert(mention.address.into());
                    }
                    return;
                }
            };
            let (key, excerpt) = (mention.address.to_owned(), mention.excerpt.to_owned());
            let http_status = match graph[graph.resolve(target).0].state {
                UrlState::NotFetched { miss: FetchError::Dead(DeadReason::Status(status)), .. } => Some(status),
                _ => None,
            };
            let found = Occurrence { target: Some(key.clone()), key, excerpt, http_status, ..Occurrence::default() };
            let found = with_verdict(found, mention.kind, death);
            if self.config.rules.ignore.is_empty()
                || !self.rules.ignores(&Slug::DeadLink, &graph[page].url(), &found, &self.facts)
            {
                let unplaced = latest.entry(target).or_default();
                if **unplaced != found {
                    *unplaced = Rc::new(found);
                }
                dead.push(DeadLinkOccurrence { page, rendered, line, column, shared_occurrence: unplaced.clone() });
            }
        });
        self.pending_links.clear();
        if let Err(error) = read {
            for watched in tally.watched.values_mut() {
                Arc::make_mut(&mut watched.applied).remove(&Slug::DeadLink);
            }
            tally.mark_incomplete(format!(
                "Some links were not judged: a temporary file could not be read back ({error})."
            ));
        }
        dead.sort_by_key(|link| link.page);
        dead
    }
}

fn death(reason: String, near: Option<String>) -> DeadTarget {
    DeadTarget { reason, hint: near.map(|near| format!("did you mean {near}?")), remedy: LinkRemedy::None }
}
