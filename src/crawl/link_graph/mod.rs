//! Every address that the crawl has met, stored once, and what became of it.

pub mod anchors;
pub mod generated_links;
pub mod session_ids;
pub mod traps;

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use sitemend_page::LinkKind;
use sitemend_rules::findings::Occurrence;
use url::Url;

use self::anchors::Anchors;
use self::traps::{CrawlTrap, LinkTrail};
use crate::{DeadReason, FetchError, LinkSource, UnverifiedReason, UrlSource};

pub type UrlId = u32;

/// Redirects are stored by their end, so a longer chain means that answers changed during the crawl.
const MAX_REDIRECT_STEPS: usize = 4;
const MAX_REFRESHES: usize = 20;

/// One address, and what the crawl knows of it.
pub struct UrlNode {
    pub address: Arc<str>,
    pub state: UrlState,
    pub roles: UrlRoles,
    pub trail: LinkTrail,
    /// The first page that links to it. That is forgotten once the address needs no further request.
    pub linked_from: Option<Arc<LinkSource>>,
}

/// How the crawl came to an address.
#[derive(Clone, Copy, Debug, Default)]
pub struct UrlRoles {
    /// The kind of the first link to it.
    pub linked: Option<LinkKind>,
    /// Some link to it is of a kind that may lead to a page.
    pub is_document: bool,
    /// A page needs it to be a file of this kind: an image, a stylesheet or a script.
    pub embedded: Option<LinkKind>,
    /// A page draws one of its SVG symbols.
    pub is_sprite: bool,
    /// It answered with HTML, which was not read.
    pub is_unread_page: bool,
    /// It would have been read, had it not been asked for as a file.
    pub was_taken_for_file: bool,
    /// A reader can be sent to it, so it has to work as a page. A frame or an image need not.
    pub navigable: bool,
    /// The sitemap lists it.
    pub listed: bool,
    /// The audit's plan names it.
    pub seeded: bool,
    /// The plan wants to hear how well it was covered.
    pub watched: bool,
    /// The address failed, and has been given its second chance.
    pub rechecked: bool,
    /// The address failed with 503.
    pub is_busy: bool,
    /// The address is requested once more before its answer is believed.
    pub needs_confirmation: bool,
    /// The first answer has been taken back.
    pub is_refetched: bool,
    pub trap: Option<CrawlTrap>,
}

pub enum UrlState {
    /// The address is known, and in no queue but perhaps the sitemap's.
    Idle,
    Queued,
    Requested,
    /// The address is alive, and not read as a page: any fragment passes.
    Alive,
    Read(PageAnchors),
    Moved {
        to: UrlId,
        is_permanent: bool,
        keeps_fragment: bool,
    },
    /// The address is dead, unverified or skipped. `landing` is where its redirects ended, if it had any.
    NotFetched {
        error: FetchError,
        landing: Option<Box<Url>>,
    },
    /// The address answers, and `reader-error` finds this wrong with the answer.
    Failing {
        faults: Vec<Occurrence>,
        is_certain: bool,
        rendered: bool,
    },
}

#[derive(Deserialize, Serialize)]
pub struct PageAnchors {
    pub anchors: Anchors,
    pub trust: AnchorTrust,
    pub forward: Option<Box<Forward>>,
}

/// Where a redirect stub sends its reader.
#[derive(Deserialize, Serialize)]
pub struct Forward {
    pub to: Box<str>,
    /// It does so at once, and every time.
    pub is_certain: bool,
}

/// How far a page's list of anchors can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum AnchorTrust {
    Complete,
    /// The page's scripts might add more, and a render can tell.
    UntilRendered,
    /// The page has been rendered. Its scripts might still handle a fragment that names no element.
    UntilTried,
    /// The page's scripts could not all be run, so a fragment that it lacks is unverified.
    Withheld,
    /// The page is a redirect stub, or it was not rendered although a script makes it.
    None,
}

/// What is known of one link.
pub enum LinkStatus<'a> {
    Working,
    /// The target was not requested, or the request settled nothing.
    Undecided,
    Skipped,
    /// The target is dead, at this address if its redirects ended elsewhere.
    Dead(DeadReason, Option<&'a Url>),
    /// This page was read, and has no such anchor.
    NoAnchor(UrlId, &'a PageAnchors),
}

#[derive(Default)]
pub struct LinkGraph {
    /// The ids by the hash of their address. A map would hold each address a second time, in five times the memory.
    ids: HashTable<UrlId>,
    nodes: Vec<UrlNode>,
}

impl LinkGraph {
    pub fn find(&self, address: &str) -> Option<UrlId> {
        self.ids.find(FxBuildHasher.hash_one(address), |id| *self[*id].address == *address).copied()
    }

    pub fn intern(&mut self, address: &str) -> UrlId {
        self.find(address).unwrap_or_else(|| {
            let (id, address) = (self.nodes.len() as UrlId, Arc::<str>::from(address));
            let hash_of = |id: &UrlId| FxBuildHasher.hash_one(&self.nodes[*id as usize].address);
            self.ids.insert_unique(FxBuildHasher.hash_one(&address), id, hash_of);
            let (roles, trail, linked_from) = Default::default();
            self.nodes.push(UrlNode { address, state: UrlState::Idle, roles, trail, linked_from });
            id
        })
    }

    pub fn address_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (UrlId, &UrlNode)> {
        (0..).zip(&self.nodes)
    }

    pub fn ids_where(&self, is_wanted: impl Fn(&UrlNode) -> bool) -> impl Iterator<Item = UrlId> {
        self.iter().filter(move |(_, node)| is_wanted(node)).map(|(id, _)| id)
    }

    /// Returns the end of an address's redirects.
    pub fn end_of(&self, id: UrlId) -> UrlId {
        self.resolve(id).0
    }

    /// Returns the state at the end of an address's redirects.
    pub fn final_state(&self, id: UrlId) -> &UrlState {
        &self[self.end_of(id)].state
    }

    /// Returns the end of an address's redirects, and whether a link's own fragment still applies there.
    fn resolve(&self, mut id: UrlId) -> (UrlId, bool) {
        let mut fragment_applies = true;
        for _ in 0..MAX_REDIRECT_STEPS {
            let UrlState::Moved { to, keeps_fragment, .. } = self[id].state else { break };
            (id, fragment_applies) = (to, fragment_applies && keeps_fragment);
        }
        (id, fragment_applies)
    }

    /// Returns the page that a redirect stub leads to, and how it does.
    fn forward_of(&self, id: UrlId) -> Option<(UrlId, &Forward)> {
        let UrlState::Read(PageAnchors { forward: Some(forward), .. }) = &self[id].state else { return None };
        Some((self.find(&forward.to)?, forward))
    }

    /// Whether the page is a redirect stub whose refreshes lead back to it.
    pub fn is_in_refresh_loop(&self, id: UrlId) -> bool {
        let next = |from: &UrlId| {
            self.forward_of(*from).filter(|(_, forward)| forward.is_certain).map(|(to, _)| self.end_of(to))
        };
        std::iter::successors(next(&id), next).take(MAX_REFRESHES).any(|reached| reached == id)
    }

    /// Whether the address ends at a web page.
    pub fn leads_to_page(&self, id: UrlId) -> bool {
        let end = &self[self.end_of(id)];
        end.roles.is_unread_page || matches!(end.state, UrlState::Read(_) | UrlState::Failing { is_certain: true, .. })
    }

    pub fn link_status(&self, target: UrlId, fragment: Option<&str>) -> LinkStatus<'_> {
        self.status_within(MAX_REFRESHES, target, fragment)
    }

    fn status_within(&self, refreshes: usize, target: UrlId, fragment: Option<&str>) -> LinkStatus<'_> {
        let (end, fragment_applies) = self.resolve(target);
        match (&self[end].state, fragment.filter(|_| fragment_applies)) {
            (UrlState::Read(page), Some(fragment)) if !page.anchors.resolves(fragment) => match page.trust {
                AnchorTrust::None => {
                    let next = self.forward_of(end).filter(|_| refreshes > 0);
                    let status = next.map(|(to, _)| self.status_within(refreshes - 1, to, Some(fragment)));
                    status.filter(|status| matches!(status, LinkStatus::NoAnchor(..))).unwrap_or(LinkStatus::Undecided)
                }
                _ => LinkStatus::NoAnchor(end, page),
            },
            (UrlState::Read(_) | UrlState::Alive, _) => LinkStatus::Working,
            (UrlState::NotFetched { error: FetchError::Dead(reason), landing }, _) => {
                LinkStatus::Dead(*reason, landing.as_deref())
            }
            (UrlState::NotFetched { error: FetchError::Skipped(_), .. }, _) => LinkStatus::Skipped,
            _ => LinkStatus::Undecided,
        }
    }

    /// Whether a link must be remembered. A watched page's coverage names its skipped links too.
    pub fn is_pending(&self, page: UrlId, target: UrlId, fragment: Option<&str>) -> bool {
        match self.link_status(target, fragment) {
            LinkStatus::Working => {
                self[target].roles.needs_confirmation || self[self.end_of(target)].roles.needs_confirmation
            }
            LinkStatus::Skipped => self[page].roles.watched,
            LinkStatus::Undecided | LinkStatus::Dead(..) | LinkStatus::NoAnchor(..) => true,
        }
    }
}

impl UrlRoles {
    /// Returns who vouches for the address.
    pub fn source(self) -> UrlSource {
        if self.listed || self.seeded { UrlSource::Listed } else { UrlSource::Linked }
    }

    /// Whether pages only load it as an image, a stylesheet or a script. Then it is no page, whatever its label.
    pub fn is_only_embedded(self) -> bool {
        self.linked.is_some_and(LinkKind::is_file) && !self.may_be_page()
    }

    pub fn may_be_page(self) -> bool {
        self.is_document || self.navigable || self.listed || self.seeded
    }

    /// Whether the address is being requested for a second time.
    pub fn is_repeated(self) -> bool {
        self.rechecked || self.is_refetched
    }
}

impl PageAnchors {
    /// Returns a final list of anchors. Unless it `is_complete`, an anchor that it lacks proves nothing.
    pub fn new(anchors: Anchors, is_complete: bool) -> Self {
        Self { anchors, trust: if is_complete { AnchorTrust::Complete } else { AnchorTrust::None }, forward: None }
    }
}

impl UrlNode {
    pub fn url(&self) -> Url {
        Url::parse(&self.address).expect("every address was a Url")
    }

    /// Whether a fault of the address needs no second request: it has had one, or the fault is certain.
    pub fn has_lasting_fault(&self) -> bool {
        self.roles.rechecked || matches!(self.state, UrlState::Failing { is_certain: true, .. })
    }

    /// Returns the address's path and query.
    pub fn name(&self) -> &str {
        let after_scheme = self.address.find("://").map_or(0, |at| at + 3);
        self.address[after_scheme..].find('/').map_or("/", |at| &self.address[after_scheme + at..])
    }
}

impl UrlState {
    pub fn not_fetched(error: impl Into<FetchError>) -> Self {
        Self::NotFetched { error: error.into(), landing: None }
    }

    pub fn unverified(reason: impl Into<Box<str>>) -> Self {
        Self::not_fetched(UnverifiedReason::Other(reason.into()))
    }

    pub fn error(&self) -> Option<&FetchError> {
        if let Self::NotFetched { error, .. } = self { Some(error) } else { None }
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.error(), Some(FetchError::Dead(_)))
    }

    pub fn is_unrequested(&self) -> bool {
        matches!(self, Self::Idle | Self::Queued)
    }

    pub fn is_alive(&self) -> bool {
        matches!(self, Self::Alive | Self::Read(_))
    }

    /// Whether this is a fault of the address itself, were it to last.
    pub fn is_fault(&self) -> bool {
        match self {
            Self::NotFetched { error: FetchError::Unverified(reason), landing } => {
                *reason == UnverifiedReason::RedirectLoop || landing.is_none() && reason.server_error().is_some()
            }
            other => matches!(other, Self::Failing { .. }),
        }
    }
}

impl std::ops::Index<UrlId> for LinkGraph {
    type Output = UrlNode;

    fn index(&self, id: UrlId) -> &UrlNode {
        &self.nodes[id as usize]
    }
}

impl std::ops::IndexMut<UrlId> for LinkGraph {
    fn index_mut(&mut self, id: UrlId) -> &mut UrlNode {
        &mut self.nodes[id as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_open_until_it_proves_sound() {
        let mut graph = LinkGraph::default();
        let (page, target) = (graph.intern("https://a.example/"), graph.intern("https://a.example/b"));
        let open =
            |graph: &LinkGraph| [None, Some("there"), Some("missing")].map(|end| graph.is_pending(page, target, end));
        assert_eq!(open(&graph), [true; 3]);
        let anchors = ["there"].into_iter().collect();
        graph[target].state = UrlState::Read(PageAnchors::new(anchors, true));
        assert_eq!(open(&graph), [false, false, true]);
    }
}
