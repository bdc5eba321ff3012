//! Answers that may not be the pages' own, as during a deploy or a spell of maintenance that the crawl ran into.
//!
//! Before the crawl ends, what is in doubt is asked for once more. What still shows a stand-in is left unverified.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::join_all;
use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::count;
use sitemend_crawl::link_graph::{UrlId, UrlNode, UrlState};
use sitemend_crawl::{FetchError, FetchOutcome};
use sitemend_evidence::known_pages::PageSignature;
use sitemend_rules::Slug;

use crate::crawl_state::{AuditRun, CrawlState, FetchJob};
use crate::page_result::appearance::{MAINTENANCE_REASON, PageAppearance, SignaturePart};
use crate::page_result::{PageCondition, PageResult};
use crate::site_health::probe::{MAX_SAMPLES, NO_PAGE_REASON, ProbeResponse, evenly_spaced, unknown_address};
use crate::soft_404::Soft404;

/// Two addresses often show one page, as `/a/` and `/a/index.html` do. Two dead links are no sign of a deploy either.
const MIN_ALIKE: usize = 3;

/// A page that has been read.
#[derive(Clone, Copy)]
pub struct ReadPageInfo {
    pub appearance: PageAppearance,
    pub was_rendered: bool,
}

impl CrawlState {
    /// Of the page at the end of the address's redirects.
    pub fn appearance(&self, id: UrlId) -> Option<&PageAppearance> {
        self.read_pages.get(&self.graph.resolve(id).0).map(|reading| &reading.appearance)
    }
}

impl AuditRun {
    /// How the page looked when the site was last healthy.
    pub fn known_signature(&self, address: &str) -> Option<PageSignature> {
        self.plan.known_pages.signature(fingerprint_of(address))
    }

    fn is_known_page(&self, target: &UrlNode) -> bool {
        self.plan.known_pages.signatures.contains_key(&fingerprint_of(&target.address))
    }

    /// For each page as it is entered.
    pub fn note_appearance(&self, job: &FetchJob, digest: &PageResult) {
        let (Some(appearance), PageCondition::Read(_)) = (digest.appearance, &digest.condition) else { return };
        let before = self.known_signature(job.url.as_str());
        let has_new_heading = before.is_none_or(|before| before.heading != appearance.signature.heading);
        let is_doubted = appearance.is_new_maintenance_notice(before)
            || job.roles.watched && has_new_heading && self.plan.known_defects.would_clear(&job.url, digest);
        let mut tally = self.state();
        tally.graph[job.id].roles.needs_confirmation |= is_doubted;
        tally.read_pages.insert(job.id, ReadPageInfo { appearance, was_rendered: digest.was_rendered });
    }

    /// Leaves a known page unverified if a file or another site answers in its place. False if it has not done so.
    pub fn withdraw_if_no_page(&self, job: &FetchJob, answer: &FetchOutcome) -> bool {
        if answer.has_moved
            || self.known_signature(job.url.as_str()).is_none_or(|before| before == PageSignature::NO_PAGE)
        {
            return false;
        }
        let reason = match &answer.result {
            Ok(_) | Err(FetchError::Skipped(_)) if !self.crawler.is_on_site(&answer.url) => {
                "it now leads to another site"
            }
            Ok(reply) if !reply.is_html() && self.crawler.scope.identity(&answer.url) == job.url.as_str() => {
                NO_PAGE_REASON
            }
            _ => return false,
        };
        let mut tally = self.state();
        tally.set_state(job.id, UrlState::unverified(reason));
        tally.breaker.no_pages.push(job.id);
        true
    }

    /// Queues what is in doubt, the first time that it is called. False if it has queued nothing.
    pub async fn take_second_look(&self) -> Result<bool> {
        if self.start.is_none() || std::mem::replace(&mut self.state().breaker.had_second_look, true) {
            return Ok(false);
        }
        let mut doubted = self.doubted();
        let (alike, dead) = {
            let tally = self.state();
            let mut alike = self.look_alikes(&tally);
            alike.retain(|group| group.len() >= MIN_ALIKE);
            alike.sort_by_key(|group| std::cmp::Reverse(group.len()));
            alike.truncate(MAX_SAMPLES);
            (alike, self.dead_in_doubt(&tally))
        };
        if !alike.is_empty() {
            self.look_for_catch_all().await;
        }
        for group in alike {
            if self.has_changed(&group).await {
                doubted.extend(group);
            }
        }
        for group in dead {
            let views = join_all(evenly_spaced(&group, MAX_SAMPLES).map(|id| self.view(*id))).await;
            if views.iter().any(|view| !matches!(view, ProbeResponse::Failed(_))) {
                doubted.extend(group);
            }
        }
        self.queue_refetch(&mut self.state(), &doubted)?;
        Ok(!doubted.is_empty())
    }

    /// A cache may go on serving the start page while everything else is behind a wall.
    async fn look_for_catch_all(&self) {
        let had_none = matches!(self.soft_404, Soft404::Unrecognized | Soft404::Status)
            && self.rules.get(&Slug::ReaderError).is_some();
        let Some(url) = unknown_address(&self.crawler, "").filter(|_| had_none) else { return };
        let view = ProbeResponse::fetch(&self.crawler, &url).await;
        // A members' area may have been there all along.
        let shown = view.appearance().filter(|shown| !shown.turns_away);
        self.state().breaker.catch_all = shown.map(|shown| shown.signature.content);
    }

    /// The answers that would close a bug, and those that announce maintenance.
    fn doubted(&self) -> FxHashSet<UrlId> {
        let graph = &self.state().graph;
        let is_doubted = |(id, target): &(UrlId, &UrlNode)| {
            let has_moved = matches!(target.state, UrlState::Moved { .. }) && target.roles.watched;
            (target.roles.needs_confirmation || has_moved && self.is_known_page(target))
                && graph[graph.resolve(*id).0].state.is_alive()
                && self.crawler.is_on_site(&target.url())
        };
        graph.iter().filter(is_doubted).map(|(id, _)| id).collect()
    }

    /// The site's dead addresses: the known pages, and the rest. If one of a group is back, all may be.
    fn dead_in_doubt(&self, tally: &CrawlState) -> [Vec<UrlId>; 2] {
        let (mut known, mut others) = (Vec::new(), Vec::new());
        for (id, target) in tally.graph.iter() {
            if matches!(target.state, UrlState::NotFetched { miss: FetchError::Dead(_), .. }) && self.is_own(target) {
                if self.is_known_page(target) { known.push(id) } else { others.push(id) }
            }
        }
        if others.len() < MIN_ALIKE {
            others.clear();
        }
        [known, others]
    }

    async fn view(&self, id: UrlId) -> ProbeResponse {
        let url = self.state().graph[id].url();
        ProbeResponse::fetch(&self.crawler, &url).await
    }

    /// Whether the group has stopped showing what the crawl read. A redirect tells that, and not where it leads.
    async fn has_changed(&self, group: &[UrlId]) -> bool {
        let (id, read) = {
            let tally = self.state();
            let moved = group.iter().find(|id| matches!(tally.graph[**id].state, UrlState::Moved { .. }));
            let id = *moved.unwrap_or(&group[group.len() / 2]);
            (id, tally.appearance(id).copied())
        };
        let view = self.view(id).await;
        view.appearance().zip(read).is_none_or(|(now, read)| now.signature.content != read.signature.content)
    }

    /// The addresses that show the same page as another, and did not show it when the site was last healthy.
    /// An address may be in several groups.
    pub fn look_alikes(&self, tally: &CrawlState) -> Vec<Vec<UrlId>> {
        let mut groups = Vec::new();
        for part in SignaturePart::ALL {
            let mut hashes: Vec<(u32, UrlId)> = Vec::new();
            for (id, target) in tally.graph.iter() {
                let Some(appearance) = tally.appearance(id) else { continue };
                let Some(now) = appearance.part(part) else { continue };
                let is_new = match self.known_signature(&target.address) {
                    Some(before) => part.of(before) != now,
                    None => part == SignaturePart::Content && !appearance.is_shell,
                };
                hashes.extend(is_new.then_some((now, id)));
            }
            hashes.sort_unstable();
            for group in hashes.chunk_by(|one, other| one.0 == other.0).filter(|group| group.len() > 1) {
                let group: Vec<UrlId> = group.iter().map(|(_, id)| *id).collect();
                if part == SignaturePart::Content || self.has_merged(tally, &group, part) {
                    groups.push(group);
                }
            }
        }
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    /// Whether pages that share only this part do so as a stand-in would. One edit may change a text that they all had.
    fn has_merged(&self, tally: &CrawlState, group: &[UrlId], part: SignaturePart) -> bool {
        self.kinds_before(tally, group, part) >= MIN_ALIKE
            || group.iter().all(|id| self.has_begun_to_mention_maintenance(tally, *id))
    }

    fn has_begun_to_mention_maintenance(&self, tally: &CrawlState, id: UrlId) -> bool {
        let before = self.known_signature(&tally.graph[id].address);
        let mut both = tally.appearance(id).zip(before).into_iter();
        both.any(|(now, before)| now.mentions_maintenance && now.signature.body != before.body)
    }

    /// How many different pages these addresses showed when the site was last healthy, by a part that they now share.
    pub fn pages_replaced(&self, tally: &CrawlState, group: &[UrlId]) -> usize {
        let replaced = |part: SignaturePart| {
            let now = |id: &UrlId| tally.appearance(*id)?.part(part);
            let is_shared = group.iter().all(|id| now(id).is_some() && now(id) == now(&group[0]));
            if is_shared { self.kinds_before(tally, group, part) } else { 0 }
        };
        SignaturePart::ALL.into_iter().map(replaced).max().unwrap_or(0)
    }

    fn kinds_before(&self, tally: &CrawlState, group: &[UrlId], part: SignaturePart) -> usize {
        let before = group.iter().filter_map(|id| self.known_signature(&tally.graph[*id].address));
        before.map(|before| part.of(before)).collect::<FxHashSet<_>>().len()
    }

    /// For when no job is running. Returns what each stand-in showed, by its fingerprint.
    pub fn withdraw_placeholders(&self) -> Result<BTreeMap<u64, PageSignature>> {
        let tally = &mut *self.state();
        let pages = if self.crawler.is_in_folder(self.config.url()) {
            Default::default()
        } else {
            self.placeholder_pages(tally)
        };
        let mut shown = BTreeMap::new();
        let appearances: Vec<_> = pages.iter().filter_map(|id| Some((*id, *tally.appearance(*id)?))).collect();
        self.forget(tally, &pages)?;
        for (id, appearance) in appearances {
            let alike = "it shows the same page as many others";
            tally.set_state(
                id,
                UrlState::unverified(if appearance.says_maintenance { MAINTENANCE_REASON } else { alike }),
            );
            shown.insert(fingerprint_of(&tally.graph[id].address), appearance.signature);
        }
        for id in &tally.breaker.no_pages {
            shown.insert(fingerprint_of(&tally.graph[*id].address), PageSignature::NO_PAGE);
        }
        if !shown.is_empty() {
            let pages = count(shown.len(), "page");
            tally.mark_incomplete(format!(
                "Left {pages} unverified, where a maintenance page or a wall seems to stand."
            ));
        }
        Ok(shown)
    }

    fn placeholder_pages(&self, tally: &CrawlState) -> FxHashSet<UrlId> {
        let graph = &tally.graph;
        let is_new_notice = |id: UrlId| {
            let before = self.known_signature(&graph[graph.resolve(id).0].address);
            tally.appearance(id).is_some_and(|appearance| appearance.is_new_maintenance_notice(before))
        };
        let mut pages = FxHashSet::default();
        for group in self.look_alikes(tally) {
            // Pages that have moved for good to one page have been merged.
            let mut staying = group.clone();
            staying.retain(|id| !matches!(graph[*id].state, UrlState::Moved { is_permanent: true, .. }));
            let content = tally.appearance(group[0]).map(|page| page.signature.content);
            let is_wall = is_new_notice(group[0])
                || content == tally.breaker.catch_all
                || group.iter().all(|id| self.has_begun_to_mention_maintenance(tally, *id));
            if self.pages_replaced(tally, &staying) >= MIN_ALIKE || group.len() >= MIN_ALIKE && is_wall {
                pages.extend(group.iter().map(|id| graph.resolve(*id).0));
            }
        }
        // A single notice may be an article, unless something else was expected at its address.
        for (id, target) in
            graph.iter().filter(|(id, _)| tally.appearance(*id).is_some_and(|page| page.says_maintenance))
        {
            let was_expected = self.is_known_page(target)
                || target.roles.watched
                || self.plan.known_defects.was_dead(&target.address)
                || matches!(target.state, UrlState::Moved { is_permanent: false, .. });
            if was_expected && is_new_notice(id) {
                pages.insert(graph.resolve(id).0);
            }
        }
        // A site may show its start page for pages that it has lost. A page that is as it was stands in for nothing.
        pages.retain(|id| {
            let (address, now) = (&*graph[*id].address, tally.appearance(*id).map(|page| page.signature));
            let is_start = self.start.as_ref().is_some_and(|start| self.crawler.scope.identity(start) == address);
            (!is_start || is_new_notice(*id)) && self.known_signature(address) != now
        });
        pages
    }
}
