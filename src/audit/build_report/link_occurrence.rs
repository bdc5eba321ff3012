//! The links at fault, held so that a footer's link on a million pages is not stored a million times.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sitemend_crawl::link_graph::UrlId;
use sitemend_rules::findings::Occurrence;

use crate::crawl_state::pending_links::PendingLink;
use crate::page_result::links::LinkPosition;

pub(super) struct LinkOccurrence {
    pub page: UrlId,
    pub position: LinkPosition,
    /// The occurrence without its position. Links that read the same share one, as a footer's does on every page.
    shared: Rc<Occurrence>,
}

impl LinkOccurrence {
    /// Returns a key that is equal only for links whose occurrences are.
    pub(super) fn identity(&self) -> (*const Occurrence, u32, u32) {
        (Rc::as_ptr(&self.shared), self.position.line, self.position.column)
    }

    pub(super) fn occurrence(&self) -> Occurrence {
        Occurrence { line: self.position.line, column: self.position.column, ..Occurrence::clone(&self.shared) }
    }
}

/// Collects the links that one rule finds.
#[derive(Default)]
pub(super) struct LinkOccurrences {
    all: Vec<LinkOccurrence>,
    /// The last occurrence of each target.
    latest: FxHashMap<UrlId, Rc<Occurrence>>,
}

impl LinkOccurrences {
    /// Adds a link. `found` is its occurrence, without a position.
    pub(super) fn add(&mut self, link: &PendingLink, found: Occurrence) {
        let shared = self.latest.entry(link.target).or_default();
        if **shared != found {
            *shared = Rc::new(found);
        }
        self.all.push(LinkOccurrence { page: link.page, position: link.position, shared: shared.clone() });
    }

    pub(super) fn sorted_by_page(mut self) -> Vec<LinkOccurrence> {
        self.all.sort_by_key(|link| link.page);
        self.all
    }
}
