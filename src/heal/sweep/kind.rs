//! What a run of the sweep is for, and what follows from that.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use sitemend_audit::{AuditPlan, AuditResult, PageCoverage, Site};
use sitemend_evidence::known_pages::KnownPages;
use sitemend_ledger::{AUTHOR_GRACE_PERIOD, Bug, CheckPass, Ledger, RunKind};
use sitemend_rules::Slug;
use tokio_util::sync::CancellationToken;

use super::{cached_audit, check_health, inventory_and_outages, is_watched, watch};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SweepKind {
    /// The whole site, for a person.
    Manual,
    /// For a person, whose flags leave out part of what the config covers.
    ManualPartial,
    Scheduled,
    /// A round of a continuous crawl that leaves other hosts out.
    ContinuousRound,
    /// Only these pages, which have just been published or changed.
    Check(CheckPass, BTreeSet<String>),
}

impl SweepKind {
    pub(super) fn run_kind(&self) -> RunKind {
        if matches!(self, Self::Check(..)) { RunKind::Check } else { RunKind::Sweep }
    }

    pub(super) fn is_manual(&self) -> bool {
        matches!(self, Self::Manual | Self::ManualPartial)
    }

    /// Each rule belongs to one pass of a check, so that one webhook is one sighting.
    pub(super) fn covers_rule(&self, rule: &Slug) -> bool {
        match self {
            Self::Check(pass, _) => (*pass == CheckPass::Links) == (*rule == Slug::DeadLink),
            _ => true,
        }
    }

    /// The bugs that it may close.
    pub(super) fn for_each_watched_bug(&self, site: &Site, ledger: &Ledger, mut each: impl FnMut(Bug)) -> Result<()> {
        let offer = |bug: Result<Bug>| bug.map(|bug| Some(bug).filter(is_watched).into_iter().for_each(&mut each));
        let Self::Check(_, pages) = self else { return ledger.every_bug().try_for_each(offer) };
        let mut rules = site.rules.summaries();
        rules.retain(|rule, _| self.covers_rule(rule));
        let mut all =
            pages.iter().flat_map(|page| rules.keys().filter_map(|rule| ledger.bug_for(page, rule).transpose()));
        all.try_for_each(offer)
    }

    pub(super) async fn audit(&self, site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<AuditResult> {
        let mut plan = AuditPlan {
            refuses_other_origin: true,
            keeps_state: true,
            takes_journeys: *self != Self::ContinuousRound,
            ..AuditPlan::default()
        };
        self.for_each_watched_bug(site, ledger, |bug| watch(&mut plan, &bug))?;
        let Self::Check(pass, pages) = self else {
            plan.known_pages = known_pages(site, ledger)?;
            return cached_audit::audit(site, ledger, plan, stop).await;
        };
        let has_bugs = !plan.watched_pages.is_empty();
        if has_bugs {
            plan.known_pages = known_pages(site, ledger)?;
        }
        pages.iter().for_each(|page| _ = plan.watched_pages.entry(page.clone()).or_default());
        let mut audit = site
            .audit(AuditPlan { follows_links: false, checks_links: *pass == CheckPass::Links, ..plan }, stop)
            .await?;
        // A crawl notices when it is the whole site that fails. A few pages cannot tell.
        let is_gone = |coverage: &PageCoverage| *coverage == PageCoverage::Gone;
        let has_failures = audit.coverage.values().any(|coverage| !matches!(coverage, PageCoverage::Read { .. }))
            || audit.report.findings.iter().any(|finding| finding.rule.needs_healthy_site());
        if let Some(failure) = &audit.failure {
            bail!("{}, so nothing was filed", failure.reason);
        }
        if (has_failures || has_bugs) && !audit.is_interrupted {
            let survey = ledger.inventory()?.unwrap_or_default();
            if let Err(symptom) = check_health(site, &survey).await {
                bail!("{symptom}, so nothing was filed");
            }
            // A part of the site may still be away, which only a sweep can tell.
            if survey.outage.is_some_and(|outage| outage.reason.is_some()) {
                audit.withdraw_verdicts();
            }
        }
        audit.report.findings.retain(|finding| self.covers_rule(&finding.rule));
        for coverage in audit.coverage.values_mut() {
            if let PageCoverage::Read { applied, .. } = coverage {
                Arc::make_mut(applied).retain(|rule| self.covers_rule(rule));
            }
        }
        if *pass == CheckPass::Content {
            // No link was followed, so any other address is where a redirect or a canonical address led.
            let filed_under = audit.report.findings.iter().map(|finding| &finding.page);
            let landings = audit.living_pages.iter().chain(filed_under).filter(|page| !pages.contains(*page));
            ledger.checks.add_redirect_targets(landings, site.clock.now())?;
        }
        // It has read no sitemap, and a page that one lists is missing rather than gone.
        if audit.coverage.values().any(is_gone) {
            let listed = ledger.inventory()?.unwrap_or_default().sitemap;
            audit.coverage.retain(|page, coverage| !(is_gone(coverage) && listed.contains(page)));
        }
        Ok(audit)
    }

    /// A dead link on a page that was just published is unlinked only once a later sweep has found it too: one that a
    /// person asked for, or one after the author has had some time.
    pub(super) fn update_author_grace_period(&self, bug: &mut Bug, ledger: &Ledger, now: Timestamp) {
        if bug.rule != Slug::DeadLink {
            return;
        }
        let earlier = match self {
            Self::Check(_, pages) if pages.contains(&bug.page) => Some(now),
            // Filed under the canonical address of a page that was checked.
            Self::Check(..) => Some(now + AUTHOR_GRACE_PERIOD),
            Self::Manual | Self::ManualPartial => None,
            Self::Scheduled | Self::ContinuousRound => bug.left_to_author.filter(|until| now < *until),
        };
        bug.left_to_author = earlier.max(ledger.checks.left_to_author(&bug.page, now));
    }
}

/// An outage that needs only this sweep's strike is taken as accepted. The sweep then passes if no more is gone.
fn known_pages(site: &Site, ledger: &Ledger) -> Result<Arc<KnownPages>> {
    let mut survey = ledger.inventory()?.unwrap_or_default();
    inventory_and_outages::accept_if_lasting(&mut survey, &site.config.heal, site.clock.now());
    Ok(Arc::new(survey.pages.take().unwrap_or_else(|| survey.known_pages(site.config.url()).into_owned())))
}
