//! One defect within a bug, as the ledger follows it from sweep to sweep.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_rules::findings::{Occurrence, SourcePosition};
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use url::{Position, Url};

use super::link_task::LinkTask;
use crate::Strikes;

/// A target or a matched text, however often the page has it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct TrackedOccurrence {
    pub key: String,
    pub line: u32,
    pub column: u32,
    /// The first place where it is written, if the last sweep had the page's source at hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<SourcePosition>>,
    pub excerpt: String,
    pub target: Option<String>,
    pub message: String,
    /// For a dead link: the status that its target answered with in the last sweep that got one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_status: Option<u16>,
    /// For a link to another host: the last sweep found it only probably gone, and not dead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_probably_gone: bool,
    /// For a moved link: where its redirects ended in the last sweep that got an answer. Its strikes are for that answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<Url>,
    /// The path of a failed journey's PNG.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<String>,
    pub fate: OccurrenceState,
    /// How often the public page had it, when last seen before a repair. It is 0 if only the source had it.
    pub places: usize,
    /// Whether it has been seen only in Chrome.
    pub rendered: bool,
    /// A person's decision. It outlasts the occurrence, in case that returns.
    pub order: Option<ManualOverride>,
    /// Why a person ignored it, if they said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore_reason: Option<String>,
    /// What kept the healer from repairing it at its last try. The bug's status cannot say, as one link of a page may
    /// need a person while another only waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Box<KnownObstacle>>,
    pub repairs: u32,
    /// The write of another bug that has repaired it too, as one to a menu does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repaired_by: Option<u64>,
    pub strikes: Option<Strikes>,
    /// What is to become of the link, in a bug that holds link tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<LinkTask>>,
    /// What its repair broke on the public page. It is not repaired again until a person asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
    /// For a link: what the last sweep or heal that looked has to offer a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestions: Option<Arc<Suggestions>>,
}

/// Why one occurrence was not repaired.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct KnownObstacle {
    /// A paragraph for each place that has it.
    pub reason: String,
    /// Whether it stays until a person acts. Otherwise the healer waits.
    pub needs_person: bool,
    /// Whether its page has no stored text that holds it, as a listing of posts has none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_document: bool,
}

/// What is known of an occurrence on the public page.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OccurrenceState {
    Open,
    /// It was repaired in the source at that time, and has not yet been seen to be gone.
    Written(Timestamp),
    #[default]
    Gone,
}

/// What a person or an agent has decided about an occurrence.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ManualOverride {
    Ignore,
    Undone,
    Unlink,
    Retarget(Url),
    /// An agent's choice. It overrules no guard, and proves nothing about any other link.
    AgentRetarget(Url),
}

impl TrackedOccurrence {
    pub fn new(occurrence: &Occurrence) -> Self {
        Self {
            key: occurrence.key.clone(),
            line: occurrence.line,
            column: occurrence.column,
            source: occurrence.source.clone(),
            excerpt: occurrence.excerpt.clone(),
            target: occurrence.target.clone(),
            message: occurrence.message.clone(),
            http_status: occurrence.http_status,
            moved_to: occurrence.link_move.as_ref().map(|link_move| link_move.destination.clone()),
            screenshot: occurrence.screenshot.clone(),
            suggestions: occurrence.suggestions.clone(),
            ..Self::default()
        }
    }

    /// Makes the occurrence that holds a task for the links that now lead to `key`.
    pub fn of_task(task: LinkTask, key: &Url, message: String) -> Self {
        let target = Some(task.removals.first().map_or(key, |removal| &removal.address).to_string());
        let (key, task) = (key.to_string(), Some(Box::new(task)));
        Self { key, target, message, fate: OccurrenceState::Open, places: 1, task, ..Self::default() }
    }

    /// Takes what the public page shows now, and keeps what the ledger has learnt before. A candidate that a person
    /// accepted, and that is not written yet, stays accepted only while it is offered. Returns one that has lapsed so.
    pub(super) fn see_again(&mut self, seen: Self) -> Option<Url> {
        let accepted = self.accepted_candidate().cloned();
        if self.leads_elsewhere_in(&seen) {
            self.strikes = None;
        }
        let earlier = std::mem::replace(self, seen);
        if earlier.is_present() {
            self.rendered &= earlier.rendered;
            self.obstacle = earlier.obstacle;
        }
        if let OccurrenceState::Written(_) = earlier.fate {
            (self.fate, self.places, self.repaired_by) = (earlier.fate, earlier.places, earlier.repaired_by);
        }
        self.http_status = self.http_status.or(earlier.http_status);
        self.is_probably_gone = earlier.is_probably_gone;
        self.moved_to = self.moved_to.take().or(earlier.moved_to);
        self.suggestions = self.suggestions.take().or(earlier.suggestions);
        (self.order, self.ignore_reason, self.repairs) = (earlier.order, earlier.ignore_reason, earlier.repairs);
        (self.strikes, self.damage) = (earlier.strikes, earlier.damage);
        let lapsed = accepted.filter(|_| self.accepted_candidate().is_none())?;
        self.order = None;
        Some(lapsed)
    }

    /// Returns the candidate that a person has chosen for the link, until it is written.
    fn accepted_candidate(&self) -> Option<&Url> {
        let Some(ManualOverride::Retarget(chosen)) = &self.order else { return None };
        let is_offered = self.candidates().iter().any(|candidate| candidate.url == *chosen);
        (is_offered && self.fate == OccurrenceState::Open).then_some(chosen)
    }

    /// Whether a sweep has found this link's redirects to end at another address than before.
    pub(super) fn leads_elsewhere_in(&self, seen: &Self) -> bool {
        seen.moved_to.is_some() && seen.moved_to != self.moved_to
    }

    pub fn is_present(&self) -> bool {
        self.fate != OccurrenceState::Gone
    }

    pub fn is_ignored(&self) -> bool {
        self.order == Some(ManualOverride::Ignore)
    }

    /// Whether a person has ignored it, or has undone its repair.
    pub fn is_set_aside(&self) -> bool {
        matches!(self.order, Some(ManualOverride::Ignore | ManualOverride::Undone))
    }

    /// Returns the addresses that the link may have been meant for, best first.
    pub fn candidates(&self) -> &[Candidate] {
        self.suggestions.as_ref().map_or(&[], |suggestions| &suggestions.candidates)
    }

    /// Whether it is a link that is only probably gone, about which no person has decided.
    pub fn awaits_person(&self) -> bool {
        self.is_probably_gone && self.order_of_person().is_none()
    }

    pub fn order_of_person(&self) -> Option<&ManualOverride> {
        self.order.as_ref().filter(|order| !matches!(order, ManualOverride::AgentRetarget(_)))
    }

    /// Whether it needs a person's decision, as far as the occurrence itself shows.
    pub fn needs_person(&self) -> Option<bool> {
        if self.fate != OccurrenceState::Open {
            return None;
        }
        if self.order == Some(ManualOverride::Undone) || self.damage.is_some() {
            return Some(true);
        }
        if let Some(obstacle) = &self.obstacle {
            return Some(obstacle.needs_person);
        }
        let has_suggestion = match self.candidates().first() {
            Some(first) => first.kind == CandidateKind::Likely,
            None => self.suggestions.as_ref().is_some_and(|offered| offered.removal.is_some()),
        };
        (self.awaits_person() || has_suggestion && self.order.is_none()).then_some(true)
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

    /// Removes the `ref=` that Ghost adds to outbound links as it renders them.
    pub fn without_ref(address: &Url) -> Url {
        let pairs = address.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("ref="));
        let (query, mut address) = (pairs.collect::<Vec<_>>().join("&"), address.clone());
        address.set_query(Some(&*query).filter(|query| !query.is_empty()));
        address
    }
}
