//! Pages that this run has only been told of, by a worker or by a sweep that stopped. Where one turns out to bear on a
//! finding that takes two pages, all that it added is taken back, and the run asks for it itself.

use std::io;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::digest::Digest;
use super::frontier::Queue;
use super::graph::{Fate, Graph, Id, State};
use super::run::{Job, Run, Tally};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Teller {
    /// Its word is of today, but it may be shown another site.
    Worker,
    /// The page may have changed since.
    StoppedSweep,
}

#[derive(Default)]
pub struct Hearsay {
    told: FxHashMap<Id, Told>,
    /// Nobody's word is taken on these again.
    retracted: FxHashSet<Id>,
}

struct Told {
    teller: Teller,
    was_rendered: bool,
}

impl Run {
    pub fn takes_hearsay(&self, job: &Job) -> bool {
        !job.roles.rechecked && !self.tally().hearsay.retracted.contains(&job.id)
    }

    pub fn enter_hearsay(&self, job: &Job, digest: Digest, teller: Teller) {
        self.tally().hearsay.told.insert(job.id, Told { teller, was_rendered: digest.was_rendered });
        self.enter(job, digest, None);
    }

    /// For when no job is running. Queues the pages that a finding would rest on. False if there are none.
    pub fn retract_hearsay(&self) -> Result<bool> {
        const UNREADABLE: &str = "cannot read a temporary file back";
        let tally = &mut *self.tally();
        if tally.hearsay.told.is_empty() {
            return Ok(false);
        }
        let pages = self.witnesses(tally).context(UNREADABLE)?;
        if pages.is_empty() {
            tally.hearsay.told = FxHashMap::default();
            return Ok(false);
        }
        self.forget_links(&mut tally.graph, &pages).context(UNREADABLE)?;
        forget_findings(tally, &pages);
        for id in pages {
            let Some(told) = tally.hearsay.told.remove(&id) else { continue };
            let is_page = matches!(std::mem::replace(&mut tally.graph[id].state, State::Queued), State::Read(_));
            tally.pages -= usize::from(is_page);
            tally.rendered -= usize::from(told.was_rendered);
            if let Some(cache) = self.plan.cache.as_ref().filter(|_| is_page && told.teller == Teller::StoppedSweep) {
                cache.resumed.fetch_sub(1, Ordering::Relaxed);
            }
            tally.hearsay.retracted.insert(id);
            tally.frontier.push(Queue::Checks, id);
        }
        Ok(true)
    }

    /// Any told page that lacks another's anchor, and a stopped sweep's that has a broken link or shares a value.
    fn witnesses(&self, tally: &Tally) -> io::Result<FxHashSet<Id>> {
        let Tally { graph, claims, hearsay: Hearsay { told, .. }, .. } = tally;
        let is_old = |id: &Id| told.get(id).is_some_and(|told| told.teller == Teller::StoppedSweep);
        let contested: FxHashSet<&str> = claims.contested().collect();
        let mut pages: FxHashSet<Id> =
            told.keys().copied().filter(|id| is_old(id) && contested.contains(graph[*id].name())).collect();
        self.mentions.for_each(|mention| {
            let is_broken = match graph.fate(mention.target, mention.fragment()) {
                Fate::Sound | Fate::Skipped => false,
                Fate::Dead => true,
                Fate::Undecided => self.is_failing_page(&graph[graph.resolve(mention.target).0]),
                Fate::NoAnchor(target, _) => {
                    pages.extend(Some(target).filter(|target| *target != mention.page && told.contains_key(target)));
                    true
                }
            };
            pages.extend(Some(mention.page).filter(|page| is_broken && is_old(page)));
        })?;
        Ok(pages)
    }

    /// A failing address that only these pages led to fails no reader, unless they still do.
    fn forget_links(&self, graph: &mut Graph, pages: &FxHashSet<Id>) -> io::Result<()> {
        let (mut dropped, mut still_linked) = (FxHashSet::default(), FxHashSet::default());
        self.mentions.retain(|mention| {
            let (is_kept, end) = (!pages.contains(&mention.page), graph.resolve(mention.target).0);
            if !graph[end].state.is_alive() {
                (if is_kept { &mut still_linked } else { &mut dropped }).extend([mention.target, end]);
            }
            is_kept
        })?;
        for &id in dropped.difference(&still_linked) {
            let roles = &mut graph[id].roles;
            (roles.linked, roles.navigable) = (None, roles.navigable && (roles.listed || roles.seeded));
        }
        Ok(())
    }
}

fn forget_findings(tally: &mut Tally, pages: &FxHashSet<Id>) {
    let names: FxHashSet<&str> = pages.iter().map(|id| tally.graph[*id].name()).collect();
    let addresses: FxHashSet<&str> = pages.iter().map(|id| &*tally.graph[*id].address).collect();
    tally.found.retain(|(page, ..)| !pages.contains(page));
    tally.script_made.retain(|(page, _)| !pages.contains(page));
    tally.variants.retain(|page, _| !pages.contains(page));
    tally.watched.retain(|page, _| !pages.contains(page));
    tally.claims.retain(|name| !names.contains(name));
    tally.published.retain(|name, _| !names.contains(name.as_str()));
    tally.unverified.retain(|doubt| !addresses.contains(doubt.target.as_str()));
}
