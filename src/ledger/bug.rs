//! One rule's defect on one page, and the fate of each of its occurrences.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::url_passwords;
use sitemend_config::heal::Lane;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Severity};
use url::{Position, Url};

use crate::format_1::{masked, masked_if_any, masked_key, masked_target};
use crate::{Strikes, format_1};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Bug {
    pub id: u64,
    pub page: String,
    pub rule: Slug,
    pub severity: Severity,
    pub status: BugStatus,
    pub lane: Option<Lane>,
    /// What it waits for, or why it is blocked and what a person should do.
    #[serde(default, deserialize_with = "masked_if_any")]
    pub reason: Option<String>,
    /// When the wait is due to end.
    pub until: Option<Timestamp>,
    /// Where a person edits the page: a URL or a file's path.
    pub edit_at: Option<String>,
    pub filed: Timestamp,
    pub seen: Timestamp,
    pub recurrences: u32,
    pub occurrences: Vec<TrackedOccurrence>,
    /// Those of the last 24 hours.
    pub attempts: Vec<Timestamp>,
    /// When its lane first tried without success.
    pub failing_since: Option<Timestamp>,
    pub proposal: Option<ProposedWrite>,
    /// A digest of the settings under which it was blocked. Other settings put it back in the pool.
    pub blocked_under: Option<String>,
    /// The store mangled this bug's document and its rollback too, so nothing more is written until a person looks.
    pub halts_writes: bool,
    /// A check has seen it, and no sweep has since this time: its dead links are not unlinked.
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

/// A target or a matched text, however often the page has it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct TrackedOccurrence {
    #[serde(deserialize_with = "masked_key")]
    pub key: String,
    pub line: u32,
    pub column: u32,
    #[serde(deserialize_with = "masked")]
    pub excerpt: String,
    #[serde(default, deserialize_with = "masked_target")]
    pub target: Option<String>,
    pub message: String,
    /// For a dead link: the status that its target answered with in the last sweep that got one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_status: Option<u16>,
    /// Of a failed journey: the path of a PNG.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<String>,
    pub fate: OccurrenceState,
    /// How often the public page had it, when last seen before a repair. 0: it was only in the source.
    pub places: usize,
    /// Whether it has been seen only in Chrome.
    pub rendered: bool,
    /// A person's decision. It outlasts the occurrence, in case that returns.
    pub order: Option<ManualOverride>,
    pub repairs: u32,
    pub strikes: Option<Strikes>,
    /// What its repair broke on the public page. It is not repaired again until a person asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
}

/// What is known of an occurrence on the public page.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OccurrenceState {
    Open,
    /// Repaired in the source at that time, and not yet seen to be gone.
    Written(Timestamp),
    Gone,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ManualOverride {
    Ignore,
    Undone,
    Unlink,
    Retarget(Url),
}

/// A write as it is shown to a person.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ProposedWrite {
    #[serde(deserialize_with = "masked")]
    pub diff: String,
    /// A digest of the document that the diff was made from.
    pub from: String,
    /// A digest of what it takes out and puts in.
    pub fingerprint: String,
    pub approved: bool,
    /// The occurrences that it repairs.
    #[serde(default)]
    pub keys: Vec<String>,
    /// The write itself, where it could not be worked out again.
    #[serde(default, deserialize_with = "format_1::kept")]
    pub kept: Option<Box<KeptRepair>>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct KeptRepair {
    #[serde(deserialize_with = "format_1::document_id")]
    pub document: DocumentId,
    #[serde(rename = "text")]
    pub body: DocumentBody,
    /// The occurrences that it repairs.
    pub keys: Vec<String>,
    /// The links that the site lost when it was built with this text.
    #[serde(default)]
    pub removed_when_built: Vec<Url>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(from = "crate::format_1::NoteRow")]
pub struct Note {
    pub bug: u64,
    pub at: Timestamp,
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    /// A sweep saw the bug again. Only the latest few of these are kept.
    Recurrence,
    Event,
}

impl TrackedOccurrence {
    pub fn new(occurrence: &Occurrence) -> Self {
        Self {
            key: occurrence.key.clone(),
            line: occurrence.line,
            column: occurrence.column,
            excerpt: occurrence.excerpt.clone(),
            target: occurrence.target.clone(),
            message: occurrence.message.clone(),
            http_status: occurrence.http_status,
            screenshot: occurrence.screenshot.clone(),
            fate: OccurrenceState::Gone,
            places: 0,
            rendered: false,
            order: None,
            repairs: 0,
            strikes: None,
            damage: None,
        }
    }

    pub fn is_present(&self) -> bool {
        self.fate != OccurrenceState::Gone
    }

    pub fn is_ignored(&self) -> bool {
        self.order == Some(ManualOverride::Ignore)
    }

    pub fn mark_gone(&mut self) {
        (self.fate, self.strikes) = (OccurrenceState::Gone, None);
    }

    pub fn url(&self) -> Option<Url> {
        self.target.as_ref()?.parse().ok()
    }

    /// Whether it is about the link that a source spells so.
    pub fn is_link_to(&self, address: &Url) -> bool {
        let pairs = |url: &Url| url.query_pairs().into_owned().collect::<Vec<_>>();
        // Ghost also writes the rest of the query anew.
        let is_same = |shown: Url| {
            shown[..Position::AfterPath] == address[..Position::AfterPath]
                && shown.fragment() == address.fragment()
                && pairs(&Self::without_ref(&shown)) == pairs(address)
        };
        self.key == address.as_str() || self.key.contains("ref=") && self.url().is_some_and(is_same)
    }

    /// Ghost adds `ref=` to outbound links as it renders them.
    pub fn without_ref(address: &Url) -> Url {
        let pairs = address.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("ref="));
        let (query, mut address) = (pairs.collect::<Vec<_>>().join("&"), address.clone());
        address.set_query(Some(&*query).filter(|query| !query.is_empty()));
        address
    }
}

impl Bug {
    /// With no occurrence yet: [`Bug::observe`] adds them.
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

    /// The page's address. A name such as `//a` stays on the site, which joining would not.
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
        self.unsaved_notes.push(Note { bug: self.id, at: Timestamp::now(), kind, text });
    }

    pub(super) fn take_notes(&mut self) -> Vec<Note> {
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

    /// The occurrence that is about the link which a source spells so.
    pub fn link_occurrence(&self, address: &Url) -> Option<&TrackedOccurrence> {
        self.occurrence(address.as_str())
            .or_else(|| self.occurrences.iter().find(|tracked| tracked.is_link_to(address)))
    }

    pub fn present_occurrences(&self) -> impl Iterator<Item = &TrackedOccurrence> {
        self.occurrences.iter().filter(|tracked| tracked.is_present())
    }

    /// Whether only Chrome can tell that it is gone.
    pub fn needs_rendering(&self) -> bool {
        self.present_occurrences().any(|tracked| tracked.rendered)
    }

    /// Takes in what the public page shows. Returns the keys that are new, or back after they were gone.
    pub fn observe(&mut self, seen: &[Occurrence], rendered: bool) -> Vec<String> {
        let mut places = BTreeMap::<&str, usize>::new();
        seen.iter().for_each(|occurrence| *places.entry(&occurrence.key).or_default() += 1);
        let known: BTreeMap<String, usize> =
            self.occurrences.iter().enumerate().map(|(index, tracked)| (tracked.key.clone(), index)).collect();
        let mut arrived = Vec::new();
        for occurrence in seen {
            let Some(places) = places.remove(&*occurrence.key) else { continue };
            let fresh = TrackedOccurrence {
                fate: OccurrenceState::Open,
                places,
                rendered,
                ..TrackedOccurrence::new(occurrence)
            };
            let Some(tracked) = known.get(&occurrence.key).map(|index| &mut self.occurrences[*index]) else {
                arrived.push(fresh.key.clone());
                self.occurrences.push(fresh);
                continue;
            };
            let kept = TrackedOccurrence {
                order: tracked.order.take(),
                http_status: fresh.http_status.or(tracked.http_status),
                repairs: tracked.repairs,
                strikes: tracked.strikes,
                damage: tracked.damage.take(),
                ..fresh
            };
            let rendered = rendered && tracked.rendered;
            *tracked = match tracked.fate {
                OccurrenceState::Open => TrackedOccurrence { rendered, ..kept },
                OccurrenceState::Written(_) => {
                    TrackedOccurrence { rendered, fate: tracked.fate, places: tracked.places, ..kept }
                }
                OccurrenceState::Gone => {
                    arrived.push(kept.key.clone());
                    kept
                }
            };
        }
        if !arrived.is_empty() {
            // A counter that changes at every sweep would pile up keys for ever.
            self.occurrences.retain(|tracked| {
                tracked.is_present() || tracked.order.is_some() || tracked.repairs > 0 || tracked.damage.is_some()
            });
        }
        arrived
    }
}
