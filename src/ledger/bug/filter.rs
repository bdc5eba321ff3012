//! Chooses occurrences, and the bugs that have them, for a listing or an action in bulk.

use anyhow::Result;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_config::heal::Lane;
use sitemend_rules::Slug;
use url::{Position, Url};

use crate::{Bug, BugHeader, BugStatus, CommonPartMemo, Ledger, ListedBug, OccurrenceSummary, TrackedOccurrence};

const MAX_WORDS: usize = 20;

/// A bug matches if one of its occurrences matches every part that is given.
#[derive(Clone, Debug, Default)]
pub struct BugFilter {
    /// The bugs that a person named.
    pub ids: Vec<u64>,
    /// The only bugs to look at, for a caller that has searched already. Unlike `ids`, no person has named them.
    pub candidates: Option<Vec<u64>>,
    pub rules: Vec<Slug>,
    pub pages: UrlPatterns,
    /// A link's target. Without a fragment, it matches the address with any fragment.
    pub target: Option<Url>,
    /// Whether `target` also matches its address with any other query, or none.
    pub any_query: bool,
    /// A cause, exactly as a list gives it.
    pub cause: Option<String>,
    pub key: Option<String>,
    /// Search words, from [`BugFilter::words_of`]. Each must be the bug's id, or be in its page, its rule, the cause,
    /// the matched text or the reason for which it was ignored.
    pub words: Vec<String>,
    /// The site's address, whose origin is left out of a cause.
    pub site: String,
    pub statuses: Vec<BugStatus>,
    pub lane: Option<Lane>,
    /// Whether closed bugs match too. An id or a status finds them anyway.
    pub closed: bool,
}

impl BugFilter {
    pub fn words_of(search: &str) -> Vec<String> {
        search.to_lowercase().split_whitespace().take(MAX_WORDS).map(String::from).collect()
    }

    /// Whether a person asked for bugs by id or by status, and so means closed ones too.
    pub(crate) fn is_explicit(&self) -> bool {
        !self.ids.is_empty() || !self.statuses.is_empty()
    }

    /// Whether it may choose some of a bug's occurrences and leave others.
    pub fn tells_occurrences_apart(&self) -> bool {
        self.names_cause() || !self.words.is_empty()
    }

    /// Whether it names the very thing to act on, as opposed to a search or a class of bugs.
    pub fn names_cause(&self) -> bool {
        self.target.is_some() || self.cause.is_some() || self.key.is_some()
    }

    /// Whether it has a part that is not blank, other than `closed`.
    pub fn has_criteria(&self) -> bool {
        let has_text = [&self.cause, &self.key].into_iter().flatten().any(|text| !text.trim().is_empty());
        self.is_explicit()
            || has_text
            || self.target.is_some()
            || !self.words.is_empty()
            || !self.rules.is_empty()
            || !self.pages.is_empty()
            || self.lane.is_some()
    }

    /// Whether the bug matches. This leaves out `ids` and `candidates`, by which [`Ledger::select`] looks bugs up.
    pub fn matches(&self, bug: &Bug) -> bool {
        if !self.matches_header(bug.header()) {
            return false;
        }
        if self.matches_status(bug.status) && !self.tells_occurrences_apart() {
            return true;
        }
        bug.listed_occurrences()
            .into_iter()
            .any(|(status, tracked)| self.matches_status(status) && self.selects(bug, tracked))
    }

    /// Does what [`Self::matches`] does. `summaries` spares working them out for each bug of a site-wide cause.
    fn matches_listed(
        &self,
        bug: &ListedBug,
        summaries: &mut CommonPartMemo<Vec<(BugStatus, OccurrenceSummary)>>,
    ) -> bool {
        if !self.matches_header(bug.header()) {
            return false;
        }
        if self.matches_status(bug.common.status) && !self.tells_occurrences_apart() {
            return true;
        }
        let summaries = summaries.get_or_make(bug, |common| common.summaries(&self.site));
        !bug.common.occurrences.is_empty()
            && summaries.iter().any(|(status, summary)| self.matches_occurrence(bug.header(), *status, summary))
    }

    pub fn matches_header(&self, bug: BugHeader) -> bool {
        (self.rules.is_empty() || self.rules.contains(bug.rule))
            && (self.lane.is_none() || self.lane == bug.lane)
            && (self.pages.is_empty() || self.pages.matches_page(bug.page))
    }

    /// Whether an occurrence matches, given that the header of its bug does.
    pub fn matches_occurrence(&self, bug: BugHeader, status: BugStatus, occurrence: &OccurrenceSummary) -> bool {
        self.matches_status(status) && self.matches_summary(bug, occurrence)
    }

    /// Whether an action on a matching bug reaches this occurrence.
    pub fn selects(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        self.matches_summary(bug.header(), &OccurrenceSummary::of(&bug.rule, tracked, &self.site))
    }

    fn matches_status(&self, status: BugStatus) -> bool {
        if self.statuses.is_empty() {
            return status.is_open() || self.closed || self.is_explicit();
        }
        self.statuses.contains(&status)
    }

    fn matches_summary(&self, bug: BugHeader, occurrence: &OccurrenceSummary) -> bool {
        self.matches_target(occurrence.target.as_deref())
            && self.cause.as_ref().is_none_or(|cause| *cause == occurrence.cause)
            && self.key.as_ref().is_none_or(|key| *key == occurrence.key)
            && self.matches_words(bug, occurrence)
    }

    fn matches_target(&self, target: Option<&str>) -> bool {
        let Some(wanted) = &self.target else { return true };
        let Some(target) = target else { return false };
        let (page, fragment) = target.split_once('#').map_or((target, None), |(page, end)| (page, Some(end)));
        let is_same_page = match self.any_query {
            true => page.split('?').next() == Some(&wanted[..Position::AfterPath]),
            false => page == &wanted[..Position::AfterQuery],
        };
        is_same_page && (wanted.fragment().is_none() || wanted.fragment() == fragment)
    }

    fn matches_words(&self, bug: BugHeader, occurrence: &OccurrenceSummary) -> bool {
        if self.words.is_empty() {
            return true;
        }
        // A link's key is its whole address, whose host would match on every page.
        let matched_text = if occurrence.target.is_none() { occurrence.key.as_str() } else { "" };
        let reason = occurrence.ignore_reason.as_deref().unwrap_or_default();
        let text = [bug.page, bug.rule.as_str(), &occurrence.cause, matched_text, reason].join(" ").to_lowercase();
        self.words.iter().all(|word| text.contains(word) || word.trim_start_matches('#').parse() == Ok(bug.id))
    }
}

impl Ledger {
    /// Lists the bugs that match: oldest first, ties by id. An id that names no bug is an error.
    pub fn select(&self, filter: &BugFilter) -> Result<Vec<Bug>> {
        let ids = match &filter.candidates {
            Some(candidates) => candidates,
            None if filter.ids.is_empty() => return self.bugs(|bug| filter.matches(bug)),
            None => &filter.ids,
        };
        let mut bugs = ids.iter().map(|id| self.bug(*id)).collect::<Result<Vec<_>>>()?;
        bugs.retain(|bug| filter.matches(bug));
        bugs.sort_by_key(|bug| (bug.filed, bug.id));
        bugs.dedup_by_key(|bug| bug.id);
        Ok(bugs)
    }

    /// Does what [`Self::select`] does, for a caller that changes no bug and needs no lines or columns.
    pub fn list(&self, filter: &BugFilter) -> Result<Vec<ListedBug>> {
        let all: Box<dyn Iterator<Item = Result<ListedBug>>> = match &filter.candidates {
            None if filter.ids.is_empty() => Box::new(self.every_listed_bug()),
            ids => Box::new(self.listed_bugs(ids.as_ref().unwrap_or(&filter.ids).iter().copied())),
        };
        let mut summaries = CommonPartMemo::default();
        let matching = all.filter(|bug| bug.as_ref().map_or(true, |bug| filter.matches_listed(bug, &mut summaries)));
        let mut bugs = matching.collect::<Result<Vec<_>>>()?;
        bugs.sort_unstable_by_key(|bug| (bug.common.filed, bug.id));
        bugs.dedup_by_key(|bug| bug.id);
        Ok(bugs)
    }
}
