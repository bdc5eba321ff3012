//! What one run's findings show of each rule's guard. Only counts and a few names are kept, as every page may have one.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::Site;
use sitemend_base::wording::{count, shorten};
use sitemend_ledger::Ledger;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, GuardWeakness};

use super::publish_guard::PublishGuard;

/// A page counts as just published for this long.
const NEW_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A date without a zone may lie this far ahead of UTC.
const ZONE_SLACK: SignedDuration = SignedDuration::from_hours(14);
const PAGES_NAMED: usize = 3;

/// What the ledger knew of a finding before this run.
pub struct FindingHistory {
    pub published: Option<Timestamp>,
    /// Whether the finding has an occurrence that was not there last time.
    pub has_new_occurrence: bool,
    /// Whether an earlier sweep saw the finding too.
    pub recurred: bool,
    /// Whether the finding is back after a heal.
    pub returned: bool,
}

pub struct PreventionEvidence {
    pub(super) rules: BTreeMap<Slug, RuleEvidence>,
    pub(super) publish_guard: PublishGuard,
    /// Whether the run is a check, which the CMS asks for when a page has been saved.
    is_check: bool,
}

#[derive(Default)]
pub(super) struct RuleEvidence {
    found: PageSample,
    just_published: PageSample,
    just_saved: PageSample,
    seen_again: PageSample,
    returned: PageSample,
}

#[derive(Default)]
struct PageSample {
    count: usize,
    named: Vec<String>,
    has_new_occurrence: bool,
}

impl PreventionEvidence {
    pub fn for_run(site: &Site, ledger: &Ledger, is_check: bool) -> Result<Self> {
        Ok(Self { rules: BTreeMap::new(), publish_guard: PublishGuard::read(site, ledger)?, is_check })
    }

    pub fn add(&mut self, finding: &Finding, history: FindingHistory, now: Timestamp) {
        let is_guarded = self.publish_guard.covers(&finding.rule);
        if is_guarded && !self.publish_guard.should_stop(finding) {
            return;
        }
        let (page, of_rule) = (&finding.page, self.rules.entry(finding.rule.clone()).or_default());
        let is_new = history.published.is_some_and(|at| (now - NEW_FOR..now + ZONE_SLACK).contains(&at));
        for (pages, belongs) in [
            (&mut of_rule.found, true),
            (&mut of_rule.just_published, is_new),
            (&mut of_rule.just_saved, is_guarded && self.is_check && history.has_new_occurrence),
            (&mut of_rule.seen_again, history.recurred || history.returned),
            (&mut of_rule.returned, history.returned),
        ] {
            if belongs {
                pages.count += 1;
                pages.has_new_occurrence |= history.has_new_occurrence;
                if pages.count <= PAGES_NAMED {
                    pages.named.push(shorten(page, 100).into_owned());
                }
            }
        }
    }
}

impl RuleEvidence {
    /// Describes what shows the weakness, if anything does, and says whether any of that is new.
    pub(super) fn describe(&self, kind: GuardWeakness) -> Option<(String, bool)> {
        match kind {
            GuardWeakness::Leak => (self.returned.describe("back after a heal on {}"))
                .or_else(|| self.just_saved.describe("new on {} just after it was saved"))
                .or_else(|| self.just_published.describe("found on {} published in the last 7 days")),
            GuardWeakness::Gap if self.found.count >= 2 => self.found.describe("found on {}"),
            GuardWeakness::Gap => self.seen_again.describe("seen again on {}"),
        }
    }
}

impl PageSample {
    fn describe(&self, what: &str) -> Option<(String, bool)> {
        let more = if self.count > PAGES_NAMED { ", …" } else { "" };
        let text = format!("{} ({}{more})", what.replace("{}", &count(self.count, "page")), self.named.join(", "));
        (self.count > 0).then_some((text, self.has_new_occurrence))
    }
}
