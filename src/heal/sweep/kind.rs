//! The kinds of sweep, and which rules and bugs each covers.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_audit::Site;
use sitemend_ledger::{AUTHOR_GRACE_PERIOD, Bug, CheckPass, Ledger, RunKind};
use sitemend_rules::Slug;

use super::is_watched;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SweepKind {
    /// A sweep of the whole site that a person asked for.
    Manual,
    /// A sweep that a person asked for, with flags that leave out part of what the config covers.
    ManualPartial,
    Scheduled,
    /// A round of a continuous crawl that leaves other hosts out.
    ContinuousRound,
    /// A check of only these pages, which have just been published or changed.
    Check(CheckPass, BTreeSet<String>),
}

impl SweepKind {
    pub(super) fn run_kind(&self) -> RunKind {
        if matches!(self, Self::Check(..)) { RunKind::Check } else { RunKind::Sweep }
    }

    pub(super) fn is_manual(&self) -> bool {
        matches!(self, Self::Manual | Self::ManualPartial)
    }

    pub(super) fn covers_whole_site(&self) -> bool {
        matches!(self, Self::Manual | Self::Scheduled | Self::ContinuousRound)
    }

    pub(super) fn checks_links(&self) -> bool {
        !matches!(self, Self::Check(CheckPass::Content, _))
    }

    /// Whether the sweep applies the rule. Each rule belongs to one pass of a check, so that one webhook counts once.
    pub(super) fn covers_rule(&self, site: &Site, rule: &Slug) -> bool {
        !matches!(self, Self::Check(..)) || self.checks_links() == site.rules.requests_link_targets(rule)
    }

    /// Calls `each` with every bug that this sweep may close.
    pub(super) fn for_each_watched_bug(&self, site: &Site, ledger: &Ledger, mut each: impl FnMut(Bug)) -> Result<()> {
        let offer = |bug: Result<Bug>| {
            bug.map(|bug| {
                if is_watched(&bug) {
                    each(bug)
                }
            })
        };
        let Self::Check(_, pages) = self else { return ledger.every_bug().try_for_each(offer) };
        let mut rules = site.rules.summaries();
        rules.retain(|rule, _| self.covers_rule(site, rule));
        let mut all =
            pages.iter().flat_map(|page| rules.keys().filter_map(|rule| ledger.bug_for(page, rule).transpose()));
        all.try_for_each(offer)
    }

    /// A dead link on a page that was just published is unlinked only once a later sweep has found it too: one that a
    /// person asked for, or one after the author has had some time.
    pub(super) fn update_author_grace_period(&self, bug: &mut Bug, ledger: &Ledger, now: Timestamp) {
        if !bug.rule.checks_link_targets() {
            return;
        }
        let earlier = match self {
            Self::Check(_, pages) if pages.contains(&bug.page) => Some(now),
            // The bug was filed under the canonical address of a page that was checked.
            Self::Check(..) => Some(now + AUTHOR_GRACE_PERIOD),
            Self::Manual | Self::ManualPartial => None,
            Self::Scheduled | Self::ContinuousRound => bug.left_to_author.filter(|until| now < *until),
        };
        bug.left_to_author = earlier.max(ledger.checks.left_to_author(&bug.page, now));
    }
}
