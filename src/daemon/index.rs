//! A line in memory for each bug, so that lists and counts cost no reading of the ledger.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::Serialize;
use url::Url;

use crate::config::heal::Lane;
use crate::findings::Severity;
use crate::ledger::{Bug, Ledger, Revision, Status};
use crate::report::bugs::{cause, cause_target};
use crate::rules::Slug;

#[derive(Default)]
pub struct Index {
    /// None before the first reading.
    revision: Option<Revision>,
    /// See [`Ledger::reopenings`].
    reopenings: u64,
    rows: BTreeMap<u64, Row>,
}

pub struct Row {
    pub id: u64,
    pub page: Box<str>,
    pub rule: Slug,
    pub severity: Severity,
    pub status: Status,
    pub lane: Option<Lane>,
    pub filed: Timestamp,
    pub until: Option<Timestamp>,
    /// As `sitemend bugs` groups it.
    pub cause: Box<str>,
    /// The address that its cause is about.
    pub target: Option<Box<str>>,
    /// The [`hash`] of each address by which a filter's `target` finds it.
    pub targets: Box<[u64]>,
    /// A person has decided on one of its occurrences.
    pub has_order: bool,
    /// Only Chrome saw it, and no journey has left a picture of it.
    pub was_seen_in_chrome: bool,
}

#[derive(Default)]
pub struct Counts {
    pub by_status: BTreeMap<Status, usize>,
    /// Of open bugs.
    pub by_severity: BTreeMap<Severity, usize>,
}

/// Bugs that one fix would close.
#[derive(Serialize)]
pub struct Cause<'i> {
    status: Status,
    rule: &'i Slug,
    severity: Severity,
    cause: &'i str,
    target: Option<&'i str>,
    bugs: usize,
    /// The oldest bug's id and page.
    id: u64,
    page: &'i str,
}

pub fn hash(address: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(address.as_bytes());
    hasher.finish()
}

impl Row {
    fn of(bug: &Bug, site: &Url) -> Self {
        let found = bug.occurrences.iter().filter(|tracked| tracked.is_present() || !bug.status.is_open());
        let targets = found.filter_map(|tracked| tracked.target.as_deref());
        let targets = targets.flat_map(|target| [Some(target), target.split_once('#').map(|(page, _)| page)]);
        Self {
            targets: targets.flatten().map(hash).collect(),
            id: bug.id,
            page: bug.page.as_str().into(),
            rule: bug.rule.clone(),
            severity: bug.severity,
            status: bug.status,
            lane: bug.lane,
            filed: bug.filed,
            until: bug.until,
            cause: cause(bug, site.as_str()).into(),
            target: cause_target(bug).map(Into::into),
            has_order: bug.present().any(|tracked| tracked.order.is_some()),
            was_seen_in_chrome: bug.present().any(|tracked| tracked.rendered && tracked.screenshot.is_none()),
        }
    }
}

impl Index {
    pub fn catch_up(&mut self, ledger: &Ledger, site: &Url) -> Result<()> {
        let (revision, reopenings) = (ledger.revision(), ledger.reopenings());
        if reopenings != self.reopenings {
            *self = Self { reopenings, ..Self::default() };
        }
        let bugs: Box<dyn Iterator<Item = Result<Bug>>> = match self.revision {
            Some(known) if known == revision => return Ok(()),
            Some(known) => Box::new(ledger.changed_since(known).into_iter().map(|id| ledger.bug(id))),
            None => Box::new(ledger.every_bug()),
        };
        for bug in bugs {
            let row = Row::of(&bug?, site);
            self.rows.insert(row.id, row);
        }
        self.revision = Some(revision);
        Ok(())
    }

    /// Oldest first.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    /// The ids of the bugs that have this target.
    pub fn linking_to(&self, target: &Url) -> impl Iterator<Item = u64> {
        let target = hash(target.as_str());
        self.rows().filter(move |row| row.targets.contains(&target)).map(|row| row.id)
    }

    pub fn get(&self, id: u64) -> Option<&Row> {
        self.rows.get(&id)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for row in self.rows() {
            *counts.by_status.entry(row.status).or_default() += 1;
            *counts.by_severity.entry(row.severity).or_default() += usize::from(row.status.is_open());
        }
        counts
    }
}

impl Counts {
    pub fn of(&self, status: Status) -> usize {
        self.by_status.get(&status).copied().unwrap_or(0)
    }

    pub fn open(&self, severity: Severity) -> usize {
        self.by_severity.get(&severity).copied().unwrap_or(0)
    }
}

/// What needs a person comes first, then what is worst and widest. Of closed bugs, the latest come first.
pub fn causes<'i>(rows: impl Iterator<Item = &'i Row>) -> Vec<Cause<'i>> {
    let mut causes = FxHashMap::default();
    for Row { id, page, rule, severity, status, cause, target, .. } in rows {
        let (id, status, severity, target) = (*id, *status, *severity, target.as_deref());
        let first = || Cause { status, rule, severity, cause, target, bugs: 0, id, page };
        causes.entry((status as u8, rule, cause)).or_insert_with(first).bugs += 1;
    }
    let mut causes: Vec<Cause> = causes.into_values().collect();
    causes.sort_unstable_by_key(|one| match one.status.is_open() {
        true => (one.status, Reverse((one.severity, one.bugs)), one.id),
        false => (one.status, Reverse((Severity::Info, 0)), u64::MAX - one.id),
    });
    causes
}
