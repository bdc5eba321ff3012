//! Why a link that a person's command reaches is left as it is.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sitemend_base::wording::{count, short_address, shorten};
use sitemend_ledger::{Bug, ManualOverride, OccurrenceState, TrackedOccurrence};

/// So many links are named for each reason.
const MAX_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum SkipReason {
    NoLongerOffered,
    Archived,
    OnlyRemoval,
    OtherOrder,
    InReview,
    Ignored,
    Undone,
    RolledBack,
    Repaired,
    NoCandidate,
}

#[derive(Clone, Debug)]
pub struct SkippedLink {
    pub bug: u64,
    pub page: String,
    pub key: String,
    pub reason: SkipReason,
}

impl SkipReason {
    /// Returns why the occurrence is not open to a decision, whatever candidates it has.
    pub(super) fn of(bug: &Bug, tracked: &TrackedOccurrence) -> Option<Self> {
        let is_proposed = || bug.proposal.as_ref().is_some_and(|proposal| proposal.keys.contains(&tracked.key));
        Some(match tracked.order {
            Some(ManualOverride::Ignore) => Self::Ignored,
            Some(ManualOverride::Undone) => Self::Undone,
            _ if tracked.fate != OccurrenceState::Open || !bug.status.is_open() => Self::Repaired,
            _ if tracked.damage.is_some() => Self::RolledBack,
            _ if is_proposed() => Self::InReview,
            _ => return None,
        })
    }

    /// Returns the reason as a clause about one link or many, and the next step as a sentence.
    fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Self::NoLongerOffered => ("the address that was shown is no longer a candidate", "Look again."),
            Self::Archived => ("the candidate is an archive's copy", "To accept one, give its bug's id."),
            Self::OnlyRemoval => {
                ("only removal is suggested", "To remove one: sitemend bugs fix --target URL --unlink")
            }
            Self::OtherOrder => ("a person has given another order", "To change it: sitemend bugs accept -i"),
            Self::InReview => ("a change waits for approval already", "Approve it, and run `sitemend heal`."),
            Self::Ignored => ("a person said to leave it", "To release one: sitemend bugs retry ID"),
            Self::Undone => ("a person undid the repair", "To release one: sitemend bugs retry ID"),
            Self::RolledBack => ("an earlier repair broke the page", "To try again: sitemend bugs retry ID"),
            Self::Repaired => ("nothing is left to repair in the source", ""),
            Self::NoCandidate => {
                ("there is no candidate", "If you know the address: sitemend bugs fix --target URL --to URL")
            }
        }
    }
}

impl SkippedLink {
    pub(super) fn new(bug: &Bug, key: &str, reason: SkipReason) -> Self {
        Self { bug: bug.id, page: bug.page.clone(), key: key.into(), reason }
    }
}

/// Returns a notice for each reason, which names the first few of its links.
pub(super) fn notices(skipped: &[SkippedLink], site: &str) -> Vec<String> {
    let mut by_reason = BTreeMap::<SkipReason, Vec<&SkippedLink>>::new();
    for link in skipped {
        by_reason.entry(link.reason).or_default().push(link);
    }
    let mut notices = Vec::new();
    for (reason, links) in by_reason {
        // A menu's link is on every page, and would leave no room for the others.
        let mut seen = BTreeSet::new();
        let named: Vec<_> = links.iter().filter(|link| seen.insert(&link.key)).take(MAX_NAMED).collect();
        let name = |link: &&&SkippedLink| format!("{} (#{})", shorten(short_address(&link.key, site), 100), link.bug);
        let more = (links.len() > named.len()).then(|| format!("and {} more", links.len() - named.len()));
        let names: Vec<String> = named.iter().map(name).chain(more).collect();
        let (why, help) = reason.explanation();
        let notice = format!("Skipped {}, as {why}: {}. {help}", count(links.len(), "link"), names.join(", "));
        notices.push(notice.trim_end().into());
    }
    notices
}
