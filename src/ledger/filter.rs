//! Chooses bugs, for a listing or an action in bulk.

use anyhow::Result;
use url::Url;

use super::{Bug, Ledger, Status, Tracked};
use crate::config::heal::Lane;
use crate::config::patterns::Patterns;
use crate::rules::Slug;

/// A bug must match every part that is given.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ids: Vec<u64>,
    pub rules: Vec<Slug>,
    pub pages: Patterns,
    /// Without a fragment, it matches the address with any fragment.
    pub target: Option<Url>,
    pub statuses: Vec<Status>,
    pub lane: Option<Lane>,
    /// Closed bugs too. An id or a status finds them anyway.
    pub closed: bool,
}

impl Filter {
    /// Whether a person asked for bugs by id or by status, and so means closed ones too.
    pub fn is_explicit(&self) -> bool {
        !self.ids.is_empty() || !self.statuses.is_empty()
    }

    pub fn matches(&self, bug: &Bug) -> bool {
        self.matches_heading(bug.status, &bug.rule, &bug.page, bug.lane)
            && (self.ids.is_empty() || self.ids.contains(&bug.id))
            && (self.target.is_none()
                || bug.occurrences.iter().any(|one| self.covers(one) && (one.is_present() || !bug.status.is_open())))
    }

    /// All but `ids` and `target`.
    pub fn matches_heading(&self, status: Status, rule: &Slug, page: &str, lane: Option<Lane>) -> bool {
        (self.closed || self.is_explicit() || status.is_open())
            && (self.rules.is_empty() || self.rules.contains(rule))
            && (self.statuses.is_empty() || self.statuses.contains(&status))
            && (self.lane.is_none() || self.lane == lane)
            && (self.pages.is_empty() || self.pages.matches_page(page))
    }

    /// Whether an action on a matching bug reaches this occurrence.
    pub fn covers(&self, tracked: &Tracked) -> bool {
        let Some(wanted) = &self.target else { return true };
        tracked.target.as_ref().is_some_and(|target| {
            target == wanted.as_str() || target.split_once('#').is_some_and(|(page, _)| page == wanted.as_str())
        })
    }
}

impl Ledger {
    /// Oldest first, ties by id. An id that names no bug is an error.
    pub fn select(&self, filter: &Filter) -> Result<Vec<Bug>> {
        if filter.ids.is_empty() {
            return self.bugs(|bug| filter.matches(bug));
        }
        let mut bugs = filter.ids.iter().map(|id| self.bug(*id)).collect::<Result<Vec<_>>>()?;
        // Searching the ids for each bug would take quadratic time.
        let rest = Filter { ids: Vec::new(), closed: true, ..filter.clone() };
        bugs.retain(|bug| rest.matches(bug));
        bugs.sort_by_key(|bug| (bug.filed, bug.id));
        bugs.dedup_by_key(|bug| bug.id);
        Ok(bugs)
    }
}
