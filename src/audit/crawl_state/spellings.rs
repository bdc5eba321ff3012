//! The ways in which pages write one address, which differ in their tracking parameters. A server may answer only some.

use rustc_hash::FxHashMap;
use sitemend_crawl::link_graph::{UrlId, UrlNode};
use url::Url;

/// An address is dead once so many of its spellings are.
const MAX_SPELLINGS: usize = 4;

/// The spellings of each address that has any but its plain one, and the index of the one to request.
#[derive(Default)]
pub(super) struct Spellings(FxHashMap<UrlId, (Vec<Box<str>>, usize)>);

impl Spellings {
    /// Notes a link. `node` must not know of that link yet.
    pub(super) fn add(&mut self, id: UrlId, node: &UrlNode, written: &str) {
        if node.state.is_alive() || written == &*node.address && !self.0.contains_key(&id) {
            return;
        }
        let is_known_plain = node.roles.linked.is_some() || node.roles.may_be_page() || !node.state.is_unrequested();
        let plain = || (Vec::from_iter(is_known_plain.then(|| Box::from(&*node.address))), 0);
        let (known, _) = self.0.entry(id).or_insert_with(plain);
        if known.len() < MAX_SPELLINGS && !known.iter().any(|spelling| **spelling == *written) {
            known.push(written.into());
        }
    }

    pub(super) fn current(&self, id: UrlId) -> Option<Url> {
        self.0.get(&id).and_then(|(known, index)| Url::parse(&known[*index]).ok())
    }

    /// Moves on to the next spelling. Returns false if there is none.
    pub(super) fn advance(&mut self, id: UrlId) -> bool {
        let unfinished = self.0.get_mut(&id).filter(|(known, index)| index + 1 < known.len());
        unfinished.map(|(_, index)| *index += 1).is_some()
    }
}
