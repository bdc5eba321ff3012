//! Brings the search for moved pages its facts, and asks the site about the addresses that it finds.
//!
//! Sweeps, the write policy and `lint` all use this, so that they cannot disagree on where a page went.

use std::cell::RefCell;

use anyhow::Result;
use futures::future::join_all;
use rustc_hash::FxHashMap;
use sitemend_audit::Site;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_evidence::moves::{DeadAddress, MoveConclusion, MoveSearch, RecordAuthority, RecordedMove, StoreLead};
use sitemend_ledger::KnownMove;
use sitemend_page::name_of;
use sitemend_stores::Store;
use url::Url;

use crate::addresses::ensure_answers_200;
use crate::configured_moves;
use crate::error::RepairObstacle;

pub(crate) const CONFIGURED: &str = "[redirects] names this address";

/// Gives the search the moves of `[redirects]` and of the ledger.
pub(crate) fn add_recorded_moves(search: &mut MoveSearch, config: &Config, known: &[KnownMove]) {
    let scope = SiteScope::around(config.url());
    let own = configured_moves::entries(config).filter(|(old, _)| scope.is_own_host(old) && old.fragment().is_none());
    search.add_moves(own.map(|(old, new)| {
        let (old, evidence) = (name_of(&old).into(), CONFIGURED.into());
        RecordedMove { old, new, evidence, authority: RecordAuthority::Owner }
    }));
    // What the config no longer says is not known.
    let standing = known.iter().filter(|known| known.evidence != CONFIGURED);
    search.add_moves(standing.map(|KnownMove { old, new, evidence, is_by_person, is_withdrawn, .. }| {
        let (evidence, authority) = match is_by_person {
            _ if *is_withdrawn => (String::new(), RecordAuthority::Withdrawn),
            true => ("a person chose it for another link to this address".into(), RecordAuthority::OtherLink),
            false => (evidence.clone(), RecordAuthority::Proof),
        };
        RecordedMove { old: old.clone(), new: new.clone(), evidence, authority }
    }));
}

/// Gives the search the store's source files and, if it is wanted, their history. Returns a notice if that is short.
pub(crate) async fn add_store(
    search: &mut MoveSearch,
    store: &dyn Store,
    with_history: bool,
) -> Result<Option<String>> {
    let sources = store.sources().await?;
    let mut history = if with_history { store.history(&sources).await? } else { Default::default() };
    let notice = history.notice.take();
    search.add_sources(sources);
    search.add_history(history);
    Ok(notice)
}

/// What the site has said in this run of the addresses that a search has found.
#[derive(Default)]
pub(crate) struct AskedAddresses(RefCell<FxHashMap<Url, Result<(), RepairObstacle>>>);

impl AskedAddresses {
    /// Searches until every address that is offered has been asked for, unless it `is_known_alive`.
    pub(crate) async fn suggest(
        &self,
        site: &Site,
        search: &MoveSearch,
        dead: &DeadAddress<'_>,
        from_store: &[StoreLead],
        is_known_alive: impl Fn(&Url) -> bool,
    ) -> MoveConclusion {
        loop {
            let mut unasked = Vec::new();
            let conclusion = search.suggest_with(dead, from_store, |url| {
                if is_known_alive(url) {
                    return true;
                }
                match self.0.borrow().get(url) {
                    // An address that gave no clear answer stays, or a weaker proof would be written in its place.
                    Some(answer) => !matches!(answer, Err(RepairObstacle::Hold(_))),
                    None => {
                        unasked.push(url.clone());
                        true
                    }
                }
            });
            if unasked.is_empty() {
                return conclusion;
            }
            unasked.sort_unstable();
            unasked.dedup();
            let answers = join_all(unasked.iter().map(|url| ensure_answers_200(site, url))).await;
            self.0.borrow_mut().extend(unasked.into_iter().zip(answers));
        }
    }

    pub(crate) fn has_answered(&self, url: &Url) -> bool {
        self.0.borrow().get(url).is_some_and(Result::is_ok)
    }
}
