//! Every address that the crawl has met, stored once, and what became of it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_crawl::{Doubt, Miss};
use sitemend_page::LinkKind;
use sitemend_rules::findings::Occurrence;
use url::Url;

use crate::anchors::Anchors;
use crate::traps::{Trail, Trap};

pub type Id = u32;

/// Redirects are stored by their end, so a longer chain means that answers changed during the crawl.
const MAX_MOVES: usize = 4;

pub struct Target {
    pub address: Arc<str>,
    pub state: State,
    pub roles: Roles,
    pub trail: Trail,
}

/// How the crawl came to an address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Roles {
    /// The kind of the first link to it.
    pub linked: Option<LinkKind>,
    /// A reader can be sent to it, so it has to work as a page. A frame or an image need not.
    pub navigable: bool,
    /// The sitemap lists it.
    pub listed: bool,
    /// The plan names it.
    pub seeded: bool,
    /// The plan wants to hear how well it was covered.
    pub watched: bool,
    /// It failed, and has been given its second chance.
    pub rechecked: bool,
    /// It failed with 503.
    pub is_busy: bool,
    /// What it answers is asked for once more before it is believed.
    pub is_doubted: bool,
    /// Its first answer has been taken back.
    pub is_asked_again: bool,
    pub trap: Option<Trap>,
}

pub enum State {
    /// Known, and in no queue but perhaps the sitemap's.
    Idle,
    Queued,
    Asked,
    /// Alive, and not read as a page: any fragment passes.
    Alive,
    Read(Document),
    Moved {
        to: Id,
        is_permanent: bool,
        keeps_fragment: bool,
    },
    /// `landing` is where its redirects ended, if it had any.
    Missed {
        miss: Miss,
        landing: Option<Box<Url>>,
    },
    /// It answers, and `reader-error` finds this wrong with the answer.
    Failing {
        faults: Vec<Occurrence>,
        is_certain: bool,
        rendered: bool,
    },
}

#[derive(Deserialize, Serialize)]
pub struct Document {
    pub anchors: Anchors,
    pub trust: Trust,
}

/// How far a page's list of anchors can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Trust {
    Complete,
    /// Its scripts might add more, and a render can tell.
    UntilRendered,
    /// It is a redirect stub, or its scripts could not be run.
    None,
}

/// What is known of one link.
pub enum Fate<'a> {
    Sound,
    /// The target was not asked, or the asking settled nothing.
    Undecided,
    Skipped,
    Dead,
    /// This page was read, and has no such anchor.
    NoAnchor(Id, &'a Document),
}

#[derive(Default)]
pub struct Graph {
    ids: FxHashMap<Arc<str>, Id>,
    targets: Vec<Target>,
}

impl Graph {
    pub fn find(&self, address: &str) -> Option<Id> {
        self.ids.get(address).copied()
    }

    pub fn intern(&mut self, address: &str) -> Id {
        self.find(address).unwrap_or_else(|| {
            let (id, address) = (self.targets.len() as Id, Arc::<str>::from(address));
            self.ids.insert(address.clone(), id);
            let (roles, trail) = Default::default();
            self.targets.push(Target { address, state: State::Idle, roles, trail });
            id
        })
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &Target)> {
        (0..).zip(&self.targets)
    }

    /// The end of an address's redirects, and whether a link's own fragment still applies there.
    pub fn resolve(&self, mut id: Id) -> (Id, bool) {
        let mut fragment_applies = true;
        for _ in 0..MAX_MOVES {
            let State::Moved { to, keeps_fragment, .. } = self[id].state else { break };
            (id, fragment_applies) = (to, fragment_applies && keeps_fragment);
        }
        (id, fragment_applies)
    }

    pub fn fate(&self, target: Id, fragment: Option<&str>) -> Fate<'_> {
        let (end, fragment_applies) = self.resolve(target);
        match (&self[end].state, fragment.filter(|_| fragment_applies)) {
            (State::Read(document), Some(fragment)) if !document.anchors.has(fragment) => match document.trust {
                Trust::None => Fate::Undecided,
                _ => Fate::NoAnchor(end, document),
            },
            (State::Read(_) | State::Alive, _) => Fate::Sound,
            (State::Missed { miss: Miss::Dead(_), .. }, _) => Fate::Dead,
            (State::Missed { miss: Miss::Skipped(_), .. }, _) => Fate::Skipped,
            _ => Fate::Undecided,
        }
    }

    /// Whether a link must be remembered. A watched page's coverage names its skipped links too.
    pub fn is_open(&self, page: Id, target: Id, fragment: Option<&str>) -> bool {
        match self.fate(target, fragment) {
            Fate::Sound => self[target].roles.is_doubted || self[self.resolve(target).0].roles.is_doubted,
            Fate::Skipped => self[page].roles.watched,
            Fate::Undecided | Fate::Dead | Fate::NoAnchor(..) => true,
        }
    }
}

impl Target {
    pub fn url(&self) -> Url {
        Url::parse(&self.address).expect("every address was a Url")
    }

    /// Its path and query.
    pub fn name(&self) -> &str {
        let after_scheme = self.address.find("://").map_or(0, |at| at + 3);
        self.address[after_scheme..].find('/').map_or("/", |at| &self.address[after_scheme + at..])
    }
}

impl State {
    pub fn missed(miss: impl Into<Miss>) -> Self {
        Self::Missed { miss: miss.into(), landing: None }
    }

    pub fn unverified(reason: impl Into<Box<str>>) -> Self {
        Self::missed(Doubt::Other(reason.into()))
    }

    pub fn is_unasked(&self) -> bool {
        matches!(self, Self::Idle | Self::Queued)
    }

    pub fn is_alive(&self) -> bool {
        matches!(self, Self::Alive | Self::Read(_))
    }

    /// Whether this is a fault of the address itself, were it to last.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Failing { .. } | Self::Missed { miss: Miss::Unverified(Doubt::RedirectLoop), .. })
            || matches!(self, Self::Missed { miss: Miss::Unverified(doubt), landing: None } if doubt.server_error().is_some())
    }
}

impl std::ops::Index<Id> for Graph {
    type Output = Target;

    fn index(&self, id: Id) -> &Target {
        &self.targets[id as usize]
    }
}

impl std::ops::IndexMut<Id> for Graph {
    fn index_mut(&mut self, id: Id) -> &mut Target {
        &mut self.targets[id as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_open_until_it_proves_sound() {
        let mut graph = Graph::default();
        let (page, target) = (graph.intern("https://a.example/"), graph.intern("https://a.example/b"));
        let open = |graph: &Graph| [None, Some("there"), Some("missing")].map(|end| graph.is_open(page, target, end));
        assert_eq!(open(&graph), [true; 3]);
        let anchors = ["there"].into_iter().collect();
        graph[target].state = State::Read(Document { anchors, trust: Trust::Complete });
        assert_eq!(open(&graph), [false, false, true]);
    }
}
