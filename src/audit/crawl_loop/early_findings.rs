//! Tells of findings while a long crawl is still running: each thing to fix once, at the first page that has it.
//!
//! A finding is held back for as long as the crawl has a reason to doubt it. Some kinds take the whole crawl, such as
//! a missing anchor, and are only in the report.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::{fingerprint_of, fingerprint_of_parts};
use sitemend_base::url_passwords::mask;
use sitemend_base::wording::{printable, short_address, shorten};
use sitemend_browser::RenderSampler;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_rules::Slug;
use sitemend_rules::findings::Occurrence;

use crate::crawl_state::CrawlState;
use crate::page_result::PageResult;
use crate::requests::explain_fetch_error;

/// A crawl that ends within this time has only its report.
const FIRST_LINES_AFTER: Duration = Duration::from_secs(5);
const BETWEEN_LINES: Duration = Duration::from_secs(2);
const MAX_LINES: usize = 100;
const MAX_LINE_CHARS: usize = 300;

pub(super) struct EarlyFindings {
    /// When lines are next due, or `None` if no more are wanted.
    due: Option<Instant>,
    waiting: Vec<EarlyFinding>,
    /// The fingerprints of the causes that are waiting or have been told.
    causes: FxHashSet<u64>,
    told: usize,
}

enum EarlyFinding {
    DeadTarget(UrlId),
    OnPage { page: UrlId, rule: Slug, key: String },
}

impl EarlyFindings {
    pub(super) fn new(is_wanted: bool) -> Self {
        let due = is_wanted.then(|| Instant::now() + FIRST_LINES_AFTER);
        Self { due, waiting: Vec::new(), causes: FxHashSet::default(), told: 0 }
    }

    fn has_room(&self) -> bool {
        self.due.is_some() && self.waiting.len() < MAX_LINES
    }

    pub(super) fn note_dead(&mut self, target: UrlId) {
        if self.has_room() && self.causes.insert(target.into()) {
            self.waiting.push(EarlyFinding::DeadTarget(target));
        }
    }

    pub(super) fn note_page(&mut self, page: UrlId, result: &PageResult) {
        for outcome in &result.outcomes {
            for Occurrence { key, message, target, .. } in &outcome.occurrences {
                let cause = [outcome.rule.as_str(), message, target.as_deref().unwrap_or_default()];
                if self.has_room() && self.causes.insert(fingerprint_of_parts(cause)) {
                    self.waiting.push(EarlyFinding::OnPage { page, rule: outcome.rule.clone(), key: key.clone() });
                }
            }
        }
    }

    /// Returns the lines to write now.
    pub(super) fn take_due(&mut self, state: &CrawlState, sampler: &RenderSampler) -> Vec<String> {
        if self.waiting.is_empty() || self.due.is_none_or(|due| Instant::now() < due) || state.health.failure.is_some()
        {
            return Vec::new();
        }
        self.due = Some(Instant::now() + BETWEEN_LINES);
        let doubted = sampler.doubted_pages();
        let unconfirmed: FxHashSet<UrlId> = state.health.breaker.unconfirmed_failures().collect();
        let is_doubted = |id: UrlId| {
            let node = &state.graph[id];
            let may_be_confirmed = node.roles.needs_confirmation && !node.state.is_dead();
            unconfirmed.contains(&id) || may_be_confirmed || doubted.contains(&fingerprint_of(&node.address))
        };
        let mut lines = Vec::new();
        self.waiting.retain(|found| {
            let Some((page, text)) = found.describe(state) else { return false };
            let is_held = is_doubted(page)
                || matches!(found, EarlyFinding::DeadTarget(id) if is_doubted(*id) || state.has_untried_use(*id));
            if !is_held {
                let line = format!("Found on {}: {text}", state.graph[page].name());
                lines.push(printable(&shorten(&mask(&line), MAX_LINE_CHARS)).into_owned());
            }
            is_held
        });
        lines.truncate(MAX_LINES - self.told);
        self.told += lines.len();
        if self.told == MAX_LINES {
            self.due = None;
            lines.push("Further findings will be in the report at the end.".into());
        }
        lines
    }
}

impl EarlyFinding {
    /// Returns the page and what is wrong there, or `None` if that is no finding after all.
    fn describe(&self, state: &CrawlState) -> Option<(UrlId, String)> {
        let context = &state.context;
        match self {
            Self::OnPage { page, rule, key } => {
                let found = state.findings.occurrences.get(&(*page, rule.clone()))?.iter().find(|it| it.key == *key)?;
                Some((*page, format!("{} [{rule}]", found.message)))
            }
            Self::DeadTarget(id) => {
                let node = &state.graph[*id];
                let UrlState::NotFetched { error, landing } = &node.state else { return None };
                let (page, rule, key) = (&node.linked_from.as_ref()?.page, Slug::DeadLink, node.address.to_string());
                let found = Occurrence { target: Some(key.clone()), key, ..Occurrence::default() };
                let is_reported = node.state.is_dead()
                    && context.plan.checks_links
                    && context.rules.runs_on(&rule, page)
                    && !context.rules.ignores(&rule, page, &found, &context.facts);
                let target = short_address(&node.address, context.crawler.scope.root().as_str());
                let reason = explain_fetch_error(error, landing.as_deref());
                // A page that is read again may no longer have the link.
                let page = state.find(page).filter(|page| is_reported && !state.graph[*page].roles.is_refetched)?;
                Some((page, format!("{target}: {reason} [{rule}]")))
            }
        }
    }
}
