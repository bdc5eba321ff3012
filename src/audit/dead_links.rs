//! Which of the mentioned links turned out dead.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sitemend_crawl::{Gone, Miss};
use sitemend_rules::Slug;
use sitemend_rules::dead_link::{Death, Remedy, condemned};
use sitemend_rules::findings::Occurrence;

use crate::conclude::reason_of;
use crate::graph::{Fate, Id, State, Trust};
use crate::hints::Hints;
use crate::mentions::Mention;
use crate::run::{Run, Tally};

pub struct DeadLink {
    pub page: Id,
    /// Whether a script made it.
    pub rendered: bool,
    line: u32,
    column: u32,
    /// Shared by links that read the same, as a footer's does on every page.
    unplaced: Rc<Occurrence>,
}

impl DeadLink {
    /// Equal only for links whose occurrences are.
    pub fn reading(&self) -> (*const Occurrence, u32, u32) {
        (Rc::as_ptr(&self.unplaced), self.line, self.column)
    }

    pub fn occurrence(&self) -> Occurrence {
        Occurrence { line: self.line, column: self.column, ..Occurrence::clone(&self.unplaced) }
    }
}

impl Run {
    /// By page. Also tells each watched page which of its links stayed undecided.
    pub fn condemn_links(&self, tally: &mut Tally, routes: &BTreeSet<String>) -> Vec<DeadLink> {
        let Tally { graph, watched, .. } = &mut *tally;
        let graph = &*graph;
        let mut hints = LazyCell::new(|| Hints::new(routes.iter().map(String::as_str)));
        let mut deaths: FxHashMap<(Id, Option<String>), Death> = FxHashMap::default();
        let mut latest: FxHashMap<Id, Rc<Occurrence>> = FxHashMap::default();
        let mut dead = Vec::new();
        let read = self.mentions.for_each(|mention| {
            let Mention { page, target, line, column, rendered, .. } = mention;
            let fragment = mention.fragment();
            let death = match graph.fate(target, fragment) {
                Fate::Sound => return,
                Fate::Dead => deaths.entry((target, None)).or_insert_with(|| {
                    let name = graph[target].address.strip_prefix(self.origin()).filter(|name| name.starts_with('/'));
                    let near = name.and_then(|name| hints.page(name).filter(|near| *near != name));
                    death(reason_of(&graph[graph.resolve(target).0].state), near.map(String::from))
                }),
                Fate::NoAnchor(_, document) if document.trust == Trust::Complete => {
                    deaths.entry((target, fragment.map(String::from))).or_insert_with(|| {
                        let near = hints.fragment(fragment.unwrap_or_default(), &document.anchors);
                        death(crate::no_anchor(fragment.unwrap_or_default()), near.map(|name| format!("#{name}")))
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
                State::Missed { miss: Miss::Dead(Gone::Status(status)), .. } => Some(status),
                _ => None,
            };
            let found = Occurrence { target: Some(key.clone()), key, excerpt, http_status, ..Occurrence::default() };
            let found = condemned(found, mention.kind, death);
            if self.config.rules.ignore.is_empty()
                || !self.rules.ignores(&Slug::DeadLink, &graph[page].url(), &found, &self.facts)
            {
                let unplaced = latest.entry(target).or_default();
                if **unplaced != found {
                    *unplaced = Rc::new(found);
                }
                dead.push(DeadLink { page, rendered, line, column, unplaced: unplaced.clone() });
            }
        });
        self.mentions.clear();
        if let Err(error) = read {
            for watched in tally.watched.values_mut() {
                Arc::make_mut(&mut watched.applied).remove(&Slug::DeadLink);
            }
            tally.fall_short(format!("Some links were not judged: a temporary file could not be read back ({error})."));
        }
        dead.sort_by_key(|link| link.page);
        dead
    }
}

fn death(reason: String, near: Option<String>) -> Death {
    Death { reason, hint: near.map(|near| format!("did you mean {near}?")), remedy: Remedy::None }
}
