//! A bug is one rule's defects on one page. It has a status, occurrences and notes.
//!
//! A sweep that sees it again raises its count of recurrences and sets its date. It adds a note only the first time,
//! and when an occurrence is new or has come back.

pub(crate) mod causes;
pub(crate) mod filter;
pub(crate) mod link_task;
pub(crate) mod listed;
pub(crate) mod occurrence;
pub(crate) mod proposed_write;

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_base::url_passwords;
use sitemend_config::heal::Lane;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Severity};
use url::Url;

use self::link_task::LinkTask;
use self::occurrence::{OccurrenceState, TrackedOccurrence};
use self::proposed_write::ProposedWrite;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Bug {
    pub id: u64,
    pub page: String,
    pub rule: Slug,
    pub severity: Severity,
    pub status: BugStatus,
    pub lane: Option<Lane>,
    /// What it waits for, or why it is blocked and what a person should do.
    pub reason: Option<String>,
    /// When the wait is due to end.
    pub until: Option<Timestamp>,
    /// Where a person edits the page: a URL or a file's path.
    pub edit_at: Option<String>,
    pub filed: Timestamp,
    pub seen: Timestamp,
    pub recurrences: u32,
    pub occurrences: Vec<TrackedOccurrence>,
    /// When a lane tried to heal it, within the last 24 hours.
    pub attempts: Vec<Timestamp>,
    /// When its lane first tried without success.
    pub failing_since: Option<Timestamp>,
    pub proposal: Option<ProposedWrite>,
    /// A digest of the settings under which it was blocked. Other settings put it back in the pool.
    pub blocked_under: Option<String>,
    /// Whether the store mangled this bug's document and its rollback too, so that nothing more is written until a
    /// person looks.
    pub halts_writes: bool,
    /// Its dead links are not unlinked until a sweep has seen it after this time. A check of the page sets it.
    pub left_to_author: Option<Timestamp>,
    #[serde(skip)]
    unsaved_notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum BugStatus {
    Review,
    Blocked,
    Todo,
    Healing,
    Waiting,
    Healed,
    Resolved,
    Ignored,
}

impl BugStatus {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Healed | Self::Resolved | Self::Ignored)
    }
}

impl fmt::Display for BugStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// One line of a bug's history.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Note {
    pub bug: u64,
    pub at: Timestamp,
    /// Only a row of format 1 has no kind, until it is upgraded.
    pub kind: Option<NoteKind>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Deserialize, Hash, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    /// A sweep saw the bug again. Only the latest few of these are kept.
    Recurrence,
    Event,
}

impl Bug {
    /// Makes a bug with no occurrence yet. [`Bug::observe`] adds them.
    pub fn new(id: u64, finding: &Finding, now: Timestamp) -> Self {
        Self {
            id,
            page: finding.page.clone(),
            rule: finding.rule.clone(),
            severity: finding.severity,
            status: BugStatus::Todo,
            lane: None,
            reason: None,
            until: None,
            edit_at: None,
            filed: now,
            seen: now,
            recurrences: 0,
            occurrences: Vec::new(),
            attempts: Vec::new(),
            failing_since: None,
            proposal: None,
            blocked_under: None,
            halts_writes: false,
            left_to_author: None,
            unsaved_notes: Vec::new(),
        }
    }

    pub fn title(&self) -> String {
        format!("{}: {}", self.rule, self.page)
    }

    /// Returns the page's address. A name such as `//a` stays on the site, which joining would not.
    pub fn url(&self, site: &Url) -> Url {
        let (path, query) = self.page.split_once('?').map_or((&*self.page, None), |(path, query)| (path, Some(query)));
        let mut url = site.clone();
        url.set_path(path);
        url.set_query(query);
        url
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.add_note(NoteKind::Event, &text.into());
    }

    pub fn add_note(&mut self, kind: NoteKind, text: &str) {
        let text = url_passwords::mask(text).into_owned();
        self.unsaved_notes.push(Note { bug: self.id, at: Timestamp::now(), kind: Some(kind), text });
    }

    pub(crate) fn unsaved_notes(&self) -> &[Note] {
        &self.unsaved_notes
    }

    pub(crate) fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.unsaved_notes)
    }

    /// Gives the bug a status, and notes why. A wait that merely goes on gets no second note.
    pub fn set_status(&mut self, status: BugStatus, why: impl Into<String>) {
        let why = url_passwords::mask(&why.into()).into_owned();
        if status != BugStatus::Waiting || self.reason.as_ref() != Some(&why) {
            self.note(format!("{status}: {why}"));
        }
        self.reason = matches!(status, BugStatus::Waiting | BugStatus::Blocked | BugStatus::Review).then_some(why);
        (self.status, self.until, self.blocked_under) = (status, None, None);
        if !matches!(status, BugStatus::Waiting | BugStatus::Review) {
            (self.proposal, self.failing_since) = (None, None);
        }
    }

    pub fn occurrence(&self, key: &str) -> Option<&TrackedOccurrence> {
        self.occurrences.iter().find(|tracked| tracked.key == key)
    }

    /// Finds the occurrence that is about the link which a source spells so.
    pub fn link_occurrence(&self, address: &Url) -> Option<&TrackedOccurrence> {
        self.occurrence(address.as_str())
            .or_else(|| self.occurrences.iter().find(|tracked| tracked.is_link_to(address)))
            // After a move to HTTPS, WordPress serves its stored `http` links as `https`.
            .or_else(|| self.occurrence(&format!("https:{}", address.as_str().strip_prefix("http:")?)))
    }

    /// Returns the link tasks of the occurrences with these keys.
    pub fn link_tasks<'b>(&'b self, keys: &'b [String]) -> impl Iterator<Item = &'b LinkTask> {
        let tasks = self.occurrences.iter().filter_map(|tracked| Some((&tracked.key, tracked.task.as_deref()?)));
        tasks.filter(|(key, _)| keys.contains(key)).map(|(_, task)| task)
    }

    pub fn present_occurrences(&self) -> impl Iterator<Item = &TrackedOccurrence> {
        self.occurrences.iter().filter(|tracked| tracked.is_present())
    }

    /// Whether only Chrome can tell that it is gone.
    pub fn needs_rendering(&self) -> bool {
        self.present_occurrences().any(|tracked| tracked.rendered)
    }

    /// Takes in what the public page shows. Returns the keys that are new, back after they were gone, or redirected
    /// elsewhere.
    pub fn observe(&mut self, seen: &[Occurrence], rendered: bool) -> Vec<String> {
        let mut places = BTreeMap::<&str, usize>::new();
        for occurrence in seen {
            *places.entry(&occurrence.key).or_default() += 1;
        }
        let known: BTreeMap<String, usize> =
            self.occurrences.iter().enumerate().map(|(index, tracked)| (tracked.key.clone(), index)).collect();
        // The theme's copy of a link may come before the one that is written in the source.
        let sources: BTreeMap<&str, _> =
            seen.iter().rev().filter_map(|occurrence| Some((&*occurrence.key, occurrence.source.as_ref()?))).collect();
        let mut arrived = Vec::new();
        for occurrence in seen {
            let Some(places) = places.remove(&*occurrence.key) else { continue };
            let (fate, source) = (OccurrenceState::Open, sources.get(&*occurrence.key).copied().cloned());
            let fresh = TrackedOccurrence { fate, places, rendered, source, ..TrackedOccurrence::new(occurrence) };
            let index = known.get(&occurrence.key).copied();
            let earlier = index.map(|index| &self.occurrences[index]);
            if earlier.is_none_or(|earlier| !earlier.is_present() || earlier.leads_elsewhere_in(&fresh)) {
                arrived.push(occurrence.key.clone());
            }
            let Some(index) = index else {
                self.occurrences.push(fresh);
                continue;
            };
            if let Some(lapsed) = self.occurrences[index].see_again(fresh) {
                self.withdraw_acceptance(&occurrence.key, &lapsed);
            }
        }
        if !arrived.is_empty() {
            // A counter that changes at every sweep would pile up keys for ever.
            self.occurrences.retain(|tracked| {
                tracked.is_present() || tracked.order.is_some() || tracked.repairs > 0 || tracked.damage.is_some()
            });
        }
        arrived
    }

    /// Notes that an accepted address has lapsed. A diff or a reason that names it is out of date with that.
    fn withdraw_acceptance(&mut self, key: &str, address: &Url) {
        let why = format!("{address} was accepted for {key}, and will not be written, as it is no longer a candidate");
        if matches!(self.status, BugStatus::Review | BugStatus::Blocked | BugStatus::Waiting) && !self.halts_writes {
            self.set_status(BugStatus::Todo, why);
        } else {
            self.note(why);
        }
    }
}
