//! The ways in which readers ask for one address: with other tracking parameters, other cookies, or no `Referer`. A
//! server may answer only some.
//!
//! An address that is dead is asked for again if another page links to it with other cookies or without a `Referer`, in
//! at most four ways. Addresses of the site that differ only in tracking parameters (`utm_*`, `fbclid`, `gclid` and the
//! like) are one page. It is requested as a link writes it, and is dead only if each of its first four spellings is. A
//! page with a query whose canonical is on the same host is crawled, and its findings are filed under the canonical.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sitemend_crawl::LinkSource;
use sitemend_crawl::link_graph::{UrlId, UrlNode};

/// An address is dead once so many of its variants are.
const MAX_VARIANTS: usize = 4;

pub(super) struct RequestVariant {
    pub written: Box<str>,
    pub linked_from: Option<Arc<LinkSource>>,
}

/// The variants of each address that has any but its plain one, and the index of the one to request.
#[derive(Default)]
pub(super) struct RequestVariants(FxHashMap<UrlId, (Vec<RequestVariant>, usize)>);

impl RequestVariants {
    /// Notes a link. `node` must not know of that link yet.
    pub(super) fn add(&mut self, id: UrlId, node: &UrlNode, written: &str, source: &Arc<LinkSource>) {
        let is_alike = |other: &Option<Arc<LinkSource>>| other.as_ref().is_some_and(|other| other.is_alike(source));
        let is_first = node.linked_from.is_none() && node.state.is_unrequested();
        let is_plain = written == &*node.address && (is_first || is_alike(&node.linked_from));
        if is_plain && !self.0.contains_key(&id) {
            return;
        }
        let plain = || RequestVariant { written: (*node.address).into(), linked_from: node.linked_from.clone() };
        let is_known = !is_first || node.roles.may_be_page();
        let (known, _) = self.0.entry(id).or_insert_with(|| (Vec::from_iter(is_known.then(plain)), 0));
        if known.len() < MAX_VARIANTS && !known.iter().any(|one| *one.written == *written && is_alike(&one.linked_from))
        {
            known.push(RequestVariant { written: written.into(), linked_from: Some(source.clone()) });
        }
    }

    pub(super) fn current(&self, id: UrlId) -> Option<&RequestVariant> {
        self.0.get(&id).map(|(known, index)| &known[*index])
    }

    pub(super) fn has_next(&self, id: UrlId) -> bool {
        self.0.get(&id).is_some_and(|(known, index)| index + 1 < known.len())
    }

    /// Moves on to the next variant. Returns false if there is none.
    pub(super) fn advance(&mut self, id: UrlId) -> bool {
        let unfinished = self.0.get_mut(&id).filter(|(known, index)| index + 1 < known.len());
        unfinished.map(|(_, index)| *index += 1).is_some()
    }

    pub(super) fn forget(&mut self, id: UrlId) {
        self.0.remove(&id);
    }
}
