//! An index in memory with a row for each bug, so that lists and counts need not read the ledger.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::FxHashSet;
use sitemend_config::heal::Lane;
use sitemend_heal::candidates::has_offer;
use sitemend_ledger::{
    Bug, BugFilter, BugHeader, BugStatus, CommonPartMemo, Ledger, ListedBug, OccurrenceSummary, Revision,
};
use sitemend_report::bug_causes::{self, CauseCount, ThingsToFix};
use sitemend_rules::Slug;
use sitemend_rules::findings::Severity;
use url::Url;

#[derive(Default)]
pub(crate) struct BugIndex {
    /// The ledger's revision that the rows reflect, once it has been read.
    revision: Option<Revision>,
    /// See [`Ledger::reopenings`].
    reopenings: u64,
    /// The rows, in the order of their ids.
    rows: Vec<IndexedBug>,
    /// One dead menu link is on every page, so the rows share their summaries.
    summaries: FxHashSet<Arc<OccurrenceSummary>>,
    /// The number of summaries after those that no row uses were last dropped.
    summaries_in_use: usize,
    /// The headline numbers at `revision`, once they were asked for. Every poll of the dashboard asks.
    thing_counts: Option<ThingCounts>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ThingCounts {
    pub open: ThingsToFix,
    /// The pages that have a thing to fix.
    pub pages: usize,
}

pub(crate) struct IndexedBug {
    pub id: u64,
    pub page: Box<str>,
    facts: Arc<BugFacts>,
}

/// What the index knows of a bug besides its id and page. The bugs of a site-wide cause share one.
pub(crate) struct BugFacts {
    pub rule: Slug,
    pub severity: Severity,
    pub status: BugStatus,
    pub lane: Option<Lane>,
    pub filed: Timestamp,
    pub until: Option<Timestamp>,
    /// See [`Bug::summaries`].
    occurrences: Box<[(BugStatus, Arc<OccurrenceSummary>)]>,
    /// Whether only Chrome saw the defect, and no journey has left a picture of it.
    pub was_seen_in_chrome: bool,
    /// See [`has_offer`].
    pub has_offer: bool,
}

#[derive(Default)]
pub(crate) struct BugCounts {
    pub by_status: BTreeMap<BugStatus, usize>,
    /// Only open bugs are counted here.
    pub by_severity: BTreeMap<Severity, usize>,
    /// Bugs of another status, of which a person has ignored some occurrences.
    pub partly_ignored: usize,
    pub with_offer: usize,
}

impl BugFacts {
    /// Whether the page shows this cause without a document of its own, as a listing does.
    pub(crate) fn only_repeats(&self, cause: &str) -> bool {
        self.occurrences.iter().any(|(_, one)| one.lacks_document && one.cause == cause)
    }

    fn of(bug: &Bug, site: &Url, summaries: &mut FxHashSet<Arc<OccurrenceSummary>>) -> Self {
        let mut occurrences = Vec::new();
        for (status, summary) in bug.summaries(site.as_str()) {
            let shared = summaries.get(&summary).cloned().unwrap_or_else(|| Arc::new(summary));
            summaries.insert(shared.clone());
            occurrences.push((status, shared));
        }
        Self {
            occurrences: occurrences.into(),
            rule: bug.rule.clone(),
            severity: bug.severity,
            status: bug.status,
            lane: bug.lane,
            filed: bug.filed,
            until: bug.until,
            was_seen_in_chrome: bug.present_occurrences().any(|one| one.rendered && one.screenshot.is_none()),
            has_offer: has_offer(bug),
        }
    }
}

impl Deref for IndexedBug {
    type Target = BugFacts;

    fn deref(&self) -> &BugFacts {
        &self.facts
    }
}

impl IndexedBug {
    /// Gives the cause of the bug's first occurrence.
    pub(crate) fn cause(&self) -> &str {
        self.occurrences.iter().find(|(status, _)| *status == self.status).map_or("", |(_, first)| &first.cause)
    }

    fn header(&self) -> BugHeader<'_> {
        BugHeader { id: self.id, page: &self.page, rule: &self.rule, severity: self.severity, lane: self.lane }
    }

    fn matching_occurrences<'r>(
        &'r self,
        filter: &BugFilter,
    ) -> impl Iterator<Item = (BugHeader<'r>, BugStatus, &'r OccurrenceSummary)> {
        let header = self.header();
        let candidates = if filter.matches_header(header) { &self.occurrences[..] } else { &[] };
        let candidates = candidates.iter().map(move |(status, occurrence)| (header, *status, &**occurrence));
        candidates.filter(|(header, status, occurrence)| filter.matches_occurrence(*header, *status, occurrence))
    }
}

impl BugIndex {
    pub(crate) fn catch_up(&mut self, ledger: &Ledger, site: &Url) -> Result<()> {
        let (revision, reopenings) = (ledger.revision(), ledger.reopenings());
        if reopenings != self.reopenings {
            *self = Self { reopenings, ..Self::default() };
        }
        let bugs: Box<dyn Iterator<Item = Result<ListedBug>>> = match self.revision {
            Some(known) if known == revision => return Ok(()),
            Some(known) => Box::new(ledger.listed_bugs(ledger.changed_since(known))),
            None => Box::new(ledger.every_listed_bug()),
        };
        let (mut shared, mut position) = (CommonPartMemo::default(), 0);
        for bug in bugs {
            let bug = bug?;
            let facts = shared.get_or_make(&bug, |common| Arc::new(BugFacts::of(common, site, &mut self.summaries)));
            let row = IndexedBug { id: bug.id, page: bug.page, facts: facts.clone() };
            // The bugs come in the order of their ids, as the rows do.
            position += self.rows[position..].iter().take_while(|known| known.id < row.id).count();
            match self.rows.get_mut(position) {
                Some(known) if known.id == row.id => *known = row,
                _ => self.rows.insert(position, row),
            }
        }
        drop(shared);
        if self.summaries.len() > 2 * self.summaries_in_use {
            self.summaries.retain(|summary| Arc::strong_count(summary) > 1);
            self.summaries_in_use = self.summaries.len();
        }
        (self.revision, self.thing_counts) = (Some(revision), None);
        Ok(())
    }

    /// Iterates over the bugs, oldest first.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &IndexedBug> {
        self.rows.iter()
    }

    /// Finds the bugs with an occurrence that the filter chooses, oldest first. The filter's ids do not count.
    pub(crate) fn matching<'i>(&'i self, filter: &BugFilter) -> impl Iterator<Item = &'i IndexedBug> {
        self.rows().filter(|row| row.matching_occurrences(filter).next().is_some())
    }

    pub(crate) fn causes(&self, filter: &BugFilter) -> Vec<CauseCount> {
        bug_causes::count(self.rows().flat_map(|row| row.matching_occurrences(filter)))
    }

    /// Counts each cause once, whichever statuses its bugs have. The counts' own `status` means nothing.
    pub(crate) fn causes_across_statuses(&self, filter: &BugFilter) -> Vec<CauseCount> {
        let occurrences = self.rows().flat_map(|row| row.matching_occurrences(filter));
        bug_causes::count(occurrences.map(|(header, _, occurrence)| (header, BugStatus::Todo, occurrence)))
    }

    pub(crate) fn thing_counts(&mut self) -> ThingCounts {
        let counts = self.thing_counts.unwrap_or_else(|| {
            let open = BugFilter::default();
            let pages: FxHashSet<&str> = self.matching(&open).map(|row| &*row.page).collect();
            ThingCounts { open: bug_causes::things_to_fix(&self.causes(&open)), pages: pages.len() }
        });
        *self.thing_counts.insert(counts)
    }

    pub(crate) fn get(&self, id: u64) -> Option<&IndexedBug> {
        self.rows.binary_search_by_key(&id, |row| row.id).ok().map(|position| &self.rows[position])
    }

    pub(crate) fn counts(&self) -> BugCounts {
        let mut counts = BugCounts::default();
        for row in self.rows() {
            *counts.by_status.entry(row.status).or_default() += 1;
            *counts.by_severity.entry(row.severity).or_default() += usize::from(row.status.is_open());
            counts.partly_ignored += usize::from(
                row.occurrences.iter().any(|(status, _)| *status == BugStatus::Ignored && *status != row.status),
            );
            counts.with_offer += usize::from(row.has_offer);
        }
        counts
    }
}

impl BugCounts {
    pub(crate) fn of(&self, status: BugStatus) -> usize {
        self.by_status.get(&status).copied().unwrap_or(0)
    }

    pub(crate) fn open(&self, severity: Severity) -> usize {
        self.by_severity.get(&severity).copied().unwrap_or(0)
    }
}
