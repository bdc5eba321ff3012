//! A cause is one thing that a person would fix. Each occurrence has a cause of its own, so one bug can have many.

use sitemend_base::wording::{printable, short_address};
use sitemend_config::heal::Lane;
use sitemend_rules::Slug;
use sitemend_rules::findings::Severity;

use crate::{Bug, BugStatus, TrackedOccurrence};

/// What lists and filters need to know of a bug as a whole.
#[derive(Clone, Copy)]
pub struct BugHeader<'b> {
    pub id: u64,
    pub page: &'b str,
    pub rule: &'b Slug,
    pub severity: Severity,
    pub lane: Option<Lane>,
}

/// What lists and filters need to know of one occurrence.
#[derive(Debug, Default, Hash, PartialEq, Eq)]
pub struct OccurrenceSummary {
    /// The cause in words, such as "/old/: 404 Not Found". Occurrences of one rule with the same text are one cause.
    pub cause: String,
    /// The address at fault, as [`cause_target`] gives it.
    pub cause_target: Option<String>,
    pub key: String,
    pub target: Option<String>,
    /// Why a person ignored it.
    pub ignore_reason: Option<String>,
    /// See [`TrackedOccurrence::needs_person`].
    needs_person: Option<bool>,
    /// See [`crate::KnownObstacle::lacks_document`].
    pub lacks_document: bool,
}

impl OccurrenceSummary {
    pub fn of(rule: &Slug, tracked: &TrackedOccurrence, site: &str) -> Self {
        let cause_target = tracked.target.as_deref().map(|target| cause_target(rule, target, &tracked.message));
        let cause = match cause_target {
            Some(target) => format!("{}: {}", short_address(target, site), tracked.message),
            None => tracked.message.clone(),
        };
        Self {
            cause: printable(&cause).into_owned(),
            cause_target: cause_target.map(String::from),
            key: tracked.key.clone(),
            target: tracked.target.clone(),
            ignore_reason: tracked.ignore_reason.clone().filter(|_| tracked.is_ignored()),
            needs_person: tracked.needs_person(),
            lacks_document: tracked.obstacle.as_ref().is_some_and(|obstacle| obstacle.lacks_document),
        }
    }

    /// Whether a person has to decide on the occurrence, which is listed under `status`. The healer does not come back
    /// to a blocked bug by itself, whatever is known of the occurrence.
    pub fn decision_need(&self, status: BugStatus) -> DecisionNeed {
        if status.is_open() && self.lacks_document {
            DecisionNeed::UnlessElsewhere
        } else if status == BugStatus::Blocked
            || status.is_open() && self.needs_person.unwrap_or(status == BugStatus::Review)
        {
            DecisionNeed::Yes
        } else {
            DecisionNeed::No
        }
    }
}

/// Whether a person has to decide. A cause has the greatest need of its occurrences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DecisionNeed {
    /// A listing changes with the posts that it shows, so it needs a person only if no other page has the cause.
    #[default]
    UnlessElsewhere,
    No,
    Yes,
}

impl DecisionNeed {
    pub fn is_needed(self) -> bool {
        self != Self::No
    }
}

/// Returns the address that is at fault. A dead page is one cause, whichever of its fragments the links name.
pub fn cause_target<'t>(rule: &Slug, target: &'t str, message: &str) -> &'t str {
    match target.split_once('#') {
        Some((page, _)) if rule.checks_link_targets() && !message.contains('#') => page,
        _ => target,
    }
}

impl Bug {
    pub fn header(&self) -> BugHeader<'_> {
        BugHeader { id: self.id, page: &self.page, rule: &self.rule, severity: self.severity, lane: self.lane }
    }

    /// Returns the occurrences that count in a list, each with the status that it is listed under. That is the bug's,
    /// `ignored` for one that a person ignored, or `todo` for one that a diff in review does not repair.
    /// At least one has the bug's own status.
    pub fn listed_occurrences(&self) -> Vec<(BugStatus, &TrackedOccurrence)> {
        let is_repaired_or_gone = matches!(self.status, BugStatus::Healed | BugStatus::Resolved);
        let mut listed = Vec::new();
        for tracked in &self.occurrences {
            if tracked.is_ignored() && (tracked.is_present() || self.status == BugStatus::Ignored) {
                listed.push((BugStatus::Ignored, tracked));
            } else if !tracked.is_ignored() && (tracked.is_present() || is_repaired_or_gone) {
                let is_left_out = self
                    .proposal_in_review()
                    .is_some_and(|shown| !shown.keys.is_empty() && !shown.keys.contains(&tracked.key));
                listed.push((if is_left_out { BugStatus::Todo } else { self.status }, tracked));
            }
        }
        if listed.iter().any(|(status, _)| *status == self.status) {
            return listed;
        }
        self.occurrences.iter().map(|tracked| (self.status, tracked)).collect()
    }

    /// Says what holds one occurrence up. That is the bug's own reason, unless that only lists those of its occurrences.
    pub fn reason_about<'b>(&'b self, tracked: &'b TrackedOccurrence) -> Option<&'b str> {
        let own = tracked.obstacle.as_ref().map(|obstacle| obstacle.reason.as_str());
        let Some(reason) = self.reason.as_deref().filter(|_| self.status != BugStatus::Review) else {
            return own.or(self.reason.as_deref());
        };
        let mut first_lines = self.present_occurrences().filter_map(|one| one.obstacle.as_ref()?.reason.lines().next());
        if first_lines.any(|line| reason.contains(line)) { own } else { Some(reason) }
    }

    /// Summarises [`Bug::listed_occurrences`]. The list is never empty.
    pub fn summaries(&self, site: &str) -> Vec<(BugStatus, OccurrenceSummary)> {
        if self.occurrences.is_empty() {
            let cause = if self.rule.holds_redirects() { "the generator's own redirects" } else { "" };
            return vec![(self.status, OccurrenceSummary { cause: cause.into(), ..OccurrenceSummary::default() })];
        }
        let listed = self.listed_occurrences().into_iter();
        listed.map(|(status, tracked)| (status, OccurrenceSummary::of(&self.rule, tracked, site))).collect()
    }
}
