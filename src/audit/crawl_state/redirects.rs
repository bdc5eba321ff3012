//! The redirects of each address that has any. They are kept only while a rule asks for them.

use rustc_hash::FxHashMap;
use sitemend_crawl::link_graph::UrlId;
use sitemend_crawl::{RedirectHop, RedirectSender};
use url::Url;

use crate::link_moves::confirmation::MoveCheck;
use crate::link_moves::may_be_move;

/// A chain that needs more parts than this was changing during the crawl.
const MAX_PARTS: usize = 4;

#[derive(Default)]
pub(crate) struct SeenRedirects(FxHashMap<UrlId, (Vec<RedirectHop>, MoveCheck)>);

impl SeenRedirects {
    /// Takes the redirects of an address's latest answer.
    pub(crate) fn record(&mut self, id: UrlId, hops: Vec<RedirectHop>, check: MoveCheck) {
        if hops.iter().all(|hop| hop.sender == RedirectSender::Folder) {
            self.0.remove(&id);
        } else {
            self.0.insert(id, (hops, check));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn may_be_move(&self, id: UrlId) -> bool {
        self.0.get(&id).is_some_and(|(hops, _)| may_be_move(hops))
    }

    /// Returns all redirects of an address, and the check of each part. A request stops at an address that is known to
    /// be alive, and that may itself redirect. `find` looks an address up in the graph.
    pub(crate) fn whole_chain(
        &self,
        id: UrlId,
        find: impl Fn(&Url) -> Option<UrlId>,
    ) -> Option<(Vec<RedirectHop>, Vec<MoveCheck>)> {
        let (first, check) = self.0.get(&id)?;
        let (mut chain, mut checks) = (first.clone(), vec![*check]);
        for _ in 0..MAX_PARTS {
            match find(&chain.last()?.to).and_then(|end| self.0.get(&end)) {
                Some((rest, check)) => {
                    chain.extend_from_slice(rest);
                    checks.push(*check);
                }
                None => return Some((chain, checks)),
            }
        }
        None
    }
}
