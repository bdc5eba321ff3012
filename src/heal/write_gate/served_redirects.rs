//! Has the store redirect the visitors of the moves that the ledger knows, where it can.
//!
//! Each run compares the ledger with the store's own list, so it puts right whatever a kill or a lost answer has left. A
//! redirect that this ledger has not sent is left alone: it has come from another state folder.
//!
//! The store's user must be a WordPress Editor, or have `publish_pages`, `edit_others_pages` and `edit_others_posts`.
//! Such a user can already put anything at any address. With a lesser user, links are still repaired, and `heal` says
//! that it has left the redirects as they are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use percent_encoding::percent_decode_str;
use sitemend_base::site::SiteScope;
use sitemend_base::test_hooks::fail_point;
use sitemend_base::wording::{count, shorten};
use sitemend_config::Mode;
use sitemend_ledger::{Bug, BugStatus, KnownMove, OccurrenceState, RunKind, SentRedirect};
use sitemend_page::name_of;
use sitemend_stores::StoreError;
use sitemend_stores::move_keeper::{MoveKeeper, RefusedRedirect, ServedRedirect};
use url::{Position, Url};

use super::WriteGate;
use crate::addresses::{configured_redirect, same_page};

/// A notice names so many refused redirects.
const MAX_NAMED: usize = 10;

/// An address as the store compares it: the decoded path without a last slash, and the query.
type AddressKey = (Vec<u8>, String);

/// What one run has done about redirects.
#[derive(Default)]
pub(super) struct RedirectProgress {
    /// Whether the run has published before. It does that first for what earlier runs have left.
    has_begun: bool,
    /// Whether the run is for the whole site, and not for some bugs or for a person's order.
    is_for_whole_site: bool,
    /// What the store serves, once it has been asked.
    served: Option<BTreeMap<AddressKey, ServedRedirect>>,
    /// The moves that the writes would follow which were only shown.
    pub planned: Vec<KnownMove>,
    pub added: Vec<ServedRedirect>,
    removed: Vec<ServedRedirect>,
    refused: Vec<RefusedRedirect>,
    /// How many wait for the repair of links to their addresses.
    postponed: usize,
    /// After a failure, the rest is left to the next run.
    failure: Option<StoreError>,
}

impl WriteGate<'_> {
    /// Lets the run also add the redirects of proven moves that no write has followed.
    pub(crate) fn send_all_redirects(&mut self) {
        self.redirects.is_for_whole_site = true;
    }

    /// Brings the store's redirects in line with the ledger. Returns why that must be tried again, if it must.
    pub(super) async fn update_redirects(&mut self) -> Result<Option<String>> {
        let (store, Some(run)) = (self.store.clone(), &self.run) else { return Ok(None) };
        let Some(keeper) = store.as_deref().and_then(|store| store.move_keeper()) else { return Ok(None) };
        let (run, is_undo) = (run.id, run.kind == RunKind::Undo);
        if self.redirects.failure.is_none() {
            self.redirects.failure = match self.send_redirects(keeper, run, is_undo).await {
                Ok(()) => None,
                Err(error) => Some(error.downcast::<StoreError>()?),
            };
        }
        self.redirects.has_begun = true;
        Ok(match &self.redirects.failure {
            // A site may do without redirects, but an undo must not seem whole while one may be left.
            Some(StoreError::Refused(_)) | None => None,
            Some(StoreError::Setup(_)) if !is_undo => None,
            Some(error) => Some(format!("the site's redirects could not be changed: {error}")),
        })
    }

    /// Says which redirects would go with a dry run's writes.
    pub(crate) async fn planned_redirects(&self) -> Result<Option<String>> {
        let Some(keeper) = self.store.as_deref().and_then(|store| store.move_keeper()) else { return Ok(None) };
        let takes_all = self.config.mode != Mode::Review && self.redirects.is_for_whole_site;
        let known = self.ledger.known_moves()?;
        let moves = self.redirects.planned.iter().chain(known.iter().filter(|one| one.is_followed || takes_all));
        let mut wanted = BTreeMap::from_iter(moves.filter_map(|one| Some((key_of(&one.old), self.redirect_for(one)?))));
        if wanted.is_empty() {
            return Ok(None);
        }
        // A store that cannot list its redirects gets none.
        let Ok(served) = keeper.redirects().await else { return Ok(None) };
        served.iter().for_each(|one| _ = wanted.remove(&key_of(&one.from)));
        let (what, list) = (count(wanted.len(), "redirect"), lines_of(wanted.values()));
        Ok((!wanted.is_empty()).then(|| format!("Would add {what} for visitors:{list}")))
    }

    async fn send_redirects(&mut self, keeper: &dyn MoveKeeper, run: u64, is_undo: bool) -> Result<()> {
        let (known, mut sent) = (self.ledger.known_moves()?, self.ledger.sent_redirects()?);
        let mut wanted = BTreeMap::new();
        for one in &known {
            if let Some(redirect) = self.redirect_for(one) {
                wanted.entry(key_of(&one.old)).or_insert((redirect, one.is_followed));
            }
        }
        // A move that no write follows has nobody's approval, and waits until the run's repairs have had their turn.
        let takes_all = self.config.mode == Mode::Heal && self.redirects.is_for_whole_site && self.redirects.has_begun;
        let may_add = |is_followed: bool| !is_undo && (is_followed || takes_all);
        if sent.is_empty() && !wanted.values().any(|(_, is_followed)| may_add(*is_followed)) {
            return Ok(());
        }
        let mut served = match self.redirects.served.take() {
            Some(served) => served,
            None => keeper.redirects().await?.into_iter().map(|one| (key_of(&one.from), one)).collect(),
        };

        sent.retain(|one| {
            let key = key_of(&one.from);
            wanted.get(&key).is_none_or(|(wanted, _)| served.get(&key).is_some_and(|served| served.to != wanted.to))
        });
        let stale = Vec::from_iter(sent.iter().filter_map(|one| served.remove(&key_of(&one.from))));
        if !stale.is_empty() {
            fail_point!("before-redirects-removed");
            keeper.remove_redirects(&Vec::from_iter(stale.iter().map(|one| one.from.clone()))).await?;
            self.redirects.removed.extend(stale);
        }
        self.ledger.forget_sent_redirects(&sent)?;

        for refused in &self.redirects.refused {
            wanted.remove(&key_of(&refused.from));
        }
        wanted.retain(|key, (_, is_followed)| may_add(*is_followed) && !served.contains_key(key));
        let due = wanted.len();
        if due > 0 {
            let awaited = self.addresses_awaiting_repair()?;
            wanted.retain(|key, _| !awaited.contains(key));
        }
        self.redirects.postponed = due - wanted.len();
        let mut new = Vec::from_iter(wanted.into_values().map(|(redirect, _)| redirect));
        if !new.is_empty() {
            let row = |from: &String| SentRedirect { from: from.clone(), run };
            self.ledger.save_sent_redirects(&Vec::from_iter(new.iter().map(|one| row(&one.from))))?;
            fail_point!("before-redirects-added");
            let refused = keeper.add_redirects(&new).await?;
            self.ledger.forget_sent_redirects(&Vec::from_iter(refused.iter().map(|one| row(&one.from))))?;
            new.retain(|one| refused.iter().all(|other| other.from != one.from));
            served.extend(new.iter().map(|one| (key_of(&one.from), one.clone())));
            self.redirects.added.extend(new);
            self.redirects.refused.extend(refused);
        }
        self.redirects.served = Some(served);
        Ok(())
    }

    /// Returns the redirect that a move calls for. One to another host gets none, nor one that `[redirects]` overrules.
    fn redirect_for(&self, known: &KnownMove) -> Option<ServedRedirect> {
        let site = SiteScope::around(self.config.url());
        let from = Url::parse(&format!("{}{}", site.origin(), known.old)).ok()?;
        let configured = configured_redirect(self.config, &from);
        let is_overruled = configured.is_some_and(|new| !same_page(name_of(&new), name_of(&known.new)));
        let is_elsewhere = key_of(name_of(&known.new)) != key_of(&known.old);
        // What one link had for tracking its readers is no part of the move.
        let mut to = Url::parse(&site.identity(&known.new)).ok()?;
        to.set_fragment(known.new.fragment());
        (!known.is_withdrawn && !is_overruled && is_elsewhere && site.is_own_host(&to))
            .then(|| ServedRedirect { from: known.old.clone(), to: to[Position::BeforePath..].into() })
    }

    /// Lists the dead addresses with links that a run has yet to repair. Once such an address redirects, its links are no
    /// longer dead, and would stay as they are.
    fn addresses_awaiting_repair(&self) -> Result<BTreeSet<AddressKey>> {
        let site = SiteScope::around(self.config.url());
        let is_due =
            |bug: &Bug| bug.rule.checks_link_targets() && bug.status.is_open() && bug.status != BugStatus::Blocked;
        let mut keys = BTreeSet::new();
        for bug in self.ledger.bugs(is_due)? {
            let open = bug.occurrences.iter().filter(|one| one.fate == OccurrenceState::Open && !one.is_set_aside());
            // A bug also waits for its other links, while this one may be held.
            let open = open.filter(|one| one.obstacle.as_ref().is_none_or(|obstacle| !obstacle.needs_person));
            for url in open.filter_map(|one| one.url()).filter(|url| site.is_own_host(url)) {
                keys.extend([key_of(name_of(&url)), key_of(url.path())]);
            }
        }
        Ok(keys)
    }
}

impl RedirectProgress {
    /// Says what the run has done to the site's redirects.
    pub(super) fn notices(&self, run: u64) -> Vec<String> {
        let mut notices = Vec::new();
        if !self.added.is_empty() {
            let (what, list) = (count(self.added.len(), "redirect"), lines_of(&self.added));
            notices.push(format!("Added {what} for visitors, which `sitemend undo --run {run}` takes back:{list}"));
        }
        if self.postponed > 0 && self.is_for_whole_site {
            let what = count(self.postponed, "redirect");
            notices.push(format!("{what} will follow once the other links to each old address are repaired."));
        }
        if !self.removed.is_empty() {
            let (what, list) = (count(self.removed.len(), "redirect"), lines_of(&self.removed));
            notices.push(format!("Removed {what} for visitors:{list}"));
        }
        if !self.refused.is_empty() {
            let reason = |one: &RefusedRedirect| format!("{} ({})", shorten(&one.from, 200), shorten(&one.reason, 200));
            notices.push(format!("The site refused to redirect {}", some_of(self.refused.iter().map(reason))));
        }
        if let Some(error @ (StoreError::Refused(_) | StoreError::Setup(_))) = &self.failure {
            notices
                .push(format!("The site's redirects were left as they are: {}", error.to_string().replace('\n', ". ")));
        }
        notices
    }
}

/// Lists every redirect, each on a line of its own.
fn lines_of<'r>(all: impl IntoIterator<Item = &'r ServedRedirect>) -> String {
    all.into_iter().map(|one| format!("\n  {} -> {}", shorten(&one.from, 200), shorten(&one.to, 200))).collect()
}

fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = (all.len() > MAX_NAMED).then(|| format!("and {} more", all.len() - MAX_NAMED));
    Vec::from_iter(all.take(MAX_NAMED).chain(more)).join(", ")
}

fn key_of(name: &str) -> AddressKey {
    let (path, query) = name.split_once('?').unwrap_or((name, ""));
    (percent_decode_str(path.trim_end_matches('/')).collect(), query.into())
}
