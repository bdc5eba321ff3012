//! Groups the links that have suggestions, so that a person decides once for all that are alike.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_ledger::{Bug, BugFilter, BugStatus, CommonPartMemo, ListedBug, OccurrenceSummary, TrackedOccurrence};
use sitemend_page::text_in_link_excerpt;
use sitemend_rules::Slug;
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use url::Url;

use super::skipped::SkipReason;

/// One question for a person: the links of one cause that have the same suggestions. A link's own text is evidence, so
/// one cause may have several offers.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CandidateOffer {
    pub rule: Slug,
    pub cause: String,
    /// The address at fault.
    pub target: String,
    pub suggestions: Suggestions,
    /// Whether a person may have the links removed.
    pub is_removable: bool,
    /// There is at least one, and those of the oldest bug come first.
    pub links: Vec<OfferedLink>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct OfferedLink {
    pub bug: u64,
    pub page: String,
    pub key: String,
}

/// An undecided occurrence with suggestions, which all bugs with the same common part have.
struct OpenLink {
    status: BugStatus,
    summary: OccurrenceSummary,
    /// The offer, with no links yet.
    offer: CandidateOffer,
    /// Where that offer is among all, once it has a link.
    position: Option<usize>,
}

impl OpenLink {
    fn all_of(bug: &Bug, site: &str) -> Vec<Self> {
        let open_link = |(status, tracked): (BugStatus, &TrackedOccurrence)| {
            let own = open_suggestions(bug, tracked)?;
            let summary = OccurrenceSummary::of(&bug.rule, tracked, site);
            let (rule, cause, target) = (bug.rule.clone(), summary.cause.clone(), summary.cause_target.clone()?);
            let shown = |one: &Candidate| Candidate { url: shown_address(one, tracked, &target), ..one.clone() };
            let candidates = own.candidates.iter().take(Suggestions::MAX_CANDIDATES).map(shown).collect();
            let is_removable = is_removable(bug, tracked);
            let suggestions = Suggestions { candidates, removal: own.removal.clone().filter(|_| is_removable) };
            let offer = CandidateOffer { rule, cause, target, suggestions, is_removable, links: Vec::new() };
            Some(Self { status, summary, offer, position: None })
        };
        bug.listed_occurrences().into_iter().filter_map(open_link).collect()
    }
}

impl CandidateOffer {
    /// Groups the undecided occurrences that the filter chooses. The offer with the most links comes first.
    pub fn group(bugs: &[ListedBug], filter: &BugFilter) -> Vec<Self> {
        let (mut offers, mut positions) = (Vec::<Self>::new(), FxHashMap::default());
        let mut open_links = CommonPartMemo::default();
        for bug in bugs {
            for link in open_links.get_or_make(bug, |common| OpenLink::all_of(common, &filter.site)) {
                if !filter.matches_occurrence(bug.header(), link.status, &link.summary) {
                    continue;
                }
                let position = *link.position.get_or_insert_with(|| {
                    *positions.entry(link.offer.likeness()).or_insert_with(|| {
                        offers.push(link.offer.clone());
                        offers.len() - 1
                    })
                });
                let (page, key) = (bug.page.to_string(), link.summary.key.clone());
                offers[position].links.push(OfferedLink { bug: bug.id, page, key });
            }
        }
        offers.sort_by_key(|offer| Reverse(offer.links.len()));
        offers
    }

    /// Returns what must be the same for links to share an offer.
    fn likeness(&self) -> (Slug, String, Vec<Url>, bool, bool) {
        let addresses = self.suggestions.candidates.iter().map(|one| one.url.clone()).collect();
        (self.rule.clone(), self.cause.clone(), addresses, self.suggestions.removal.is_some(), self.is_removable)
    }

    pub fn bug_ids(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = self.links.iter().map(|link| link.bug).collect();
        ids.dedup();
        ids
    }

    pub fn is_archived(&self, address: &Url) -> bool {
        self.suggestions.candidates.iter().any(|one| one.url == *address && one.kind == CandidateKind::Archived)
    }
}

/// Whether the bug has a link with suggestions that a person has yet to decide on.
pub fn has_offer(bug: &Bug) -> bool {
    bug.occurrences.iter().any(|tracked| open_suggestions(bug, tracked).is_some())
}

fn open_suggestions<'t>(bug: &Bug, tracked: &'t TrackedOccurrence) -> Option<&'t Suggestions> {
    let is_open = !tracked.candidates().is_empty() || suggests_removal(bug, tracked);
    tracked.suggestions.as_deref().filter(|_| is_open && SkipReason::of(bug, tracked).is_none())
}

pub(super) fn suggests_removal(bug: &Bug, tracked: &TrackedOccurrence) -> bool {
    has_removal(tracked) && is_removable(bug, tracked)
}

fn has_removal(tracked: &TrackedOccurrence) -> bool {
    tracked.suggestions.as_ref().is_some_and(|offered| offered.removal.is_some())
}

/// Whether a person may have the link removed. One that merely redirects may not go.
pub fn is_removable(bug: &Bug, tracked: &TrackedOccurrence) -> bool {
    (bug.rule.checks_link_targets() || has_removal(tracked)) && !is_never_removed(bug, tracked)
}

/// Whether it is an embedded file or a link to a missing fragment, which the write gate keeps whoever orders it to go.
pub(super) fn is_never_removed(bug: &Bug, tracked: &TrackedOccurrence) -> bool {
    let at_fault = OccurrenceSummary::of(&bug.rule, tracked, "").cause_target;
    let lacks_fragment = bug.rule.checks_link_targets() && at_fault.is_some_and(|target| target.contains('#'));
    let excerpt = &tracked.excerpt;
    // The excerpt of a long tag or of a style starts shortly before the address.
    let is_loaded = || ["src=", "srcset=", "poster=", "url("].iter().any(|mark| excerpt.contains(mark));
    let is_embedded = match excerpt.starts_with('<') {
        true => tracked.url().is_some_and(|url| text_in_link_excerpt(excerpt, &url).is_none()),
        false => is_loaded() && !excerpt.contains("href="),
    };
    lacks_fragment || is_embedded
}

/// Returns those of a matching bug's occurrences that a list with this filter shows.
pub(super) fn selected_occurrences<'b>(
    bug: &'b Bug,
    filter: &BugFilter,
) -> Vec<(&'b TrackedOccurrence, OccurrenceSummary)> {
    let mut selected = Vec::new();
    for (status, tracked) in bug.listed_occurrences() {
        let summary = OccurrenceSummary::of(&bug.rule, tracked, &filter.site);
        if filter.matches_occurrence(bug.header(), status, &summary) {
            selected.push((tracked, summary));
        }
    }
    selected
}

/// Returns a candidate's address as an offer shows it. Links to a dead page are one cause whichever fragments they
/// name, so a fragment that the link only keeps is left out.
fn shown_address(candidate: &Candidate, tracked: &TrackedOccurrence, cause_target: &str) -> Url {
    let kept = tracked.target.as_deref().and_then(|target| target.strip_prefix(cause_target)?.strip_prefix('#'));
    let mut address = candidate.url.clone();
    if address.fragment() == kept {
        address.set_fragment(None);
    }
    address
}

/// Finds the occurrence's own candidate for an address that a person was shown.
pub(crate) fn candidate_shown_as<'t>(bug: &Bug, tracked: &'t TrackedOccurrence, shown: &Url) -> Option<&'t Candidate> {
    let cause_target = OccurrenceSummary::of(&bug.rule, tracked, "").cause_target?;
    let is_shown = |one: &&Candidate| one.url == *shown || shown_address(one, tracked, &cause_target) == *shown;
    tracked.candidates().iter().find(is_shown)
}
