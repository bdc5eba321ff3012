//! Takes back what a page has added to the crawl, so that the run can ask for it again itself. That is done where a
//! worker's page turns out to bear on a finding that takes two pages, and where an answer is in doubt.

use std::io;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use crate::digest::Digest;
use crate::frontier::Queue;
use crate::graph::{Fate, Graph, Id, State};
use crate::run::{Job, Run, Tally};

const UNREADABLE: &str = "cannot read a temporary file back";

#[derive(Default)]
pub struct Hearsay {
    /// The pages that workers have read. A worker may be shown another site.
    told: FxHashSet<Id>,
}

impl Run {
    pub fn takes_hearsay(&self, job: &Job) -> bool {
        !job.roles.rechecked && !job.roles.is_asked_again
    }

    pub fn enter_hearsay(&self, job: &Job, digest: Digest) {
        self.tally().hearsay.told.insert(job.id);
        self.enter(job, digest, None);
    }

    /// For when no job is running. Queues the pages that a finding would rest on. False if there are none.
    pub fn retract_hearsay(&self) -> Result<bool> {
        let tally = &mut *self.tally();
        if tally.hearsay.told.is_empty() {
            return Ok(false);
        }
        let pages = self.witnesses(tally).context(UNREADABLE)?;
        if pages.is_empty() {
            tally.hearsay.told = FxHashSet::default();
        }
        self.ask_again(tally, &pages)?;
        Ok(!pages.is_empty())
    }

    /// For when no job is running.
    pub fn ask_again(&self, tally: &mut Tally, addresses: &FxHashSet<Id>) -> Result<()> {
        self.forget(tally, addresses)?;
        for &id in addresses {
            let target = &mut tally.graph[id];
            (target.state, target.roles.is_asked_again) = (State::Queued, true);
            tally.frontier.push(Queue::Checks, id);
        }
        Ok(())
    }

    /// Takes back the findings and links of those addresses that were read as pages. The caller gives them a state.
    pub fn forget(&self, tally: &mut Tally, addresses: &FxHashSet<Id>) -> Result<()> {
        let mut pages = FxHashSet::default();
        for id in addresses {
            let Some(reading) = tally.readings.remove(id) else { continue };
            tally.hearsay.told.remove(id);
            tally.pages -= 1;
            tally.rendered = tally.rendered.saturating_sub(usize::from(reading.was_rendered));
            pages.insert(*id);
        }
        if !pages.is_empty() {
            self.forget_links(&mut tally.graph, &pages).context(UNREADABLE)?;
            forget_findings(tally, &pages);
        }
        Ok(())
    }

    /// The told pages that lack an anchor which another page links to.
    fn witnesses(&self, tally: &Tally) -> io::Result<FxHashSet<Id>> {
        let mut pages = FxHashSet::default();
        self.mentions.for_each(|mention| {
            if let Fate::NoAnchor(target, _) = tally.graph.fate(mention.target, mention.fragment())
                && target != mention.page
                && tally.hearsay.told.contains(&target)
            {
                pages.insert(target);
            }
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
