//! Runs the audit of a sweep: a crawl that uses the cache beside the ledger, or a check of a few pages.

use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;
use sitemend_audit::{AuditPlan, AuditResult, KnownDefects, PageCache, PageCoverage, ProgressWatch, Site};
use sitemend_base::fingerprint::fingerprint;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_ledger::{Bug, CheckPass, Ledger, TrackedOccurrence};
use tokio_util::sync::CancellationToken;

use super::inventory_and_outages::accept_if_lasting;
use super::kind::SweepKind;
use super::probably_gone::{filed_targets, long_unverified};
use crate::site_health::check_health;

pub(super) async fn run_audit(
    site: &Site,
    ledger: &Ledger,
    kind: &SweepKind,
    progress: Option<ProgressWatch>,
    stop: CancellationToken,
) -> Result<AuditResult> {
    let takes_journeys = *kind != SweepKind::ContinuousRound;
    let mut plan =
        AuditPlan { refuses_other_origin: true, keeps_state: true, takes_journeys, progress, ..AuditPlan::default() };
    let (mut probably_gone, mut watched) = (FxHashSet::default(), Vec::new());
    kind.for_each_watched_bug(site, ledger, |bug| {
        probably_gone.extend(filed_targets(&bug));
        watched.push((bug.page.clone(), bug.needs_rendering()));
    })?;
    plan.long_unverified = Some(Arc::new(long_unverified(site, ledger, &probably_gone)?));
    let SweepKind::Check(pass, pages) = kind else {
        plan.watched_pages = watched.into_iter().collect();
        plan.known_pages = known_pages(site, ledger)?;
        plan.identifies_pages = true;
        return cached_crawl(site, ledger, plan, stop).await;
    };
    let has_bugs = !watched.is_empty();
    if has_bugs {
        plan.known_pages = known_pages(site, ledger)?;
    }
    plan.watched_pages = watched.into_iter().chain(pages.iter().map(|page| (page.clone(), false))).collect();
    let plan = AuditPlan { follows_links: false, checks_links: *pass == CheckPass::Links, ..plan };
    let mut audit = site.audit(plan, stop).await?;
    if let Some(failure) = &audit.failure {
        bail!("{}, so nothing was filed", failure.reason);
    }
    // A crawl notices when it is the whole site that fails. A few pages cannot tell.
    let has_failures = audit.coverage.values().any(|coverage| !matches!(coverage, PageCoverage::Read { .. }))
        || audit.report.findings.iter().any(|finding| finding.needs_healthy_site());
    if (has_failures || has_bugs) && !audit.is_interrupted {
        let inventory = ledger.inventory()?.unwrap_or_default();
        if let Err(symptom) = check_health(site, &inventory.known_pages(site.config.url())).await {
            bail!("{symptom}, so nothing was filed");
        }
        // A part of the site may still be away, which only a sweep can tell.
        if inventory.outage.is_some_and(|outage| outage.reason.is_some()) {
            audit.withdraw_verdicts();
        }
    }
    audit.report.findings.retain(|finding| kind.covers_rule(site, &finding.rule));
    for coverage in audit.coverage.values_mut() {
        if let PageCoverage::Read { applied, .. } = coverage {
            Arc::make_mut(applied).retain(|rule| kind.covers_rule(site, rule));
        }
    }
    if *pass == CheckPass::Content {
        // No link was followed, so any other address is where a redirect or a canonical address led.
        let filed_under = audit.report.findings.iter().map(|finding| finding.page.as_str());
        let others = audit.living_pages.iter().chain(filed_under).filter(|page| !pages.contains(*page));
        ledger.checks.add_redirect_targets(others, site.clock.now())?;
    }
    // A check reads no sitemap, and a page that one lists is missing rather than gone.
    if audit.coverage.values().any(|coverage| *coverage == PageCoverage::Gone) {
        let listed = ledger.inventory()?.unwrap_or_default().sitemap;
        audit.coverage.retain(|page, coverage| !(*coverage == PageCoverage::Gone && listed.contains(page)));
    }
    Ok(audit)
}

/// Crawls the site. A cache that cannot be opened costs time, and nothing else.
async fn cached_crawl(site: &Site, ledger: &Ledger, plan: AuditPlan, stop: CancellationToken) -> Result<AuditResult> {
    let (mut suspects, mut known) = (FxHashSet::default(), KnownDefects::new(&site.rules));
    for bug in ledger.every_bug() {
        let bug = bug?;
        suspects.extend(dead_targets_of(&bug));
        for tracked in bug.present_occurrences() {
            known.add(site.scope(), &bug.page, &bug.rule, &tracked.key, tracked.url());
        }
    }
    let opened = PageCache::open(&site.config, suspects).map(Arc::new);
    let plan = AuditPlan { cache: opened.as_ref().ok().cloned(), known_defects: Arc::new(known), ..plan };
    let mut audit = site.audit(plan, stop.clone()).await?;
    match opened {
        Ok(cache) => {
            // What a failed sweep did not get to is still of use.
            if !stop.is_cancelled() && audit.failure.is_none() {
                cache.finish();
            }
            audit.report.notices.extend(cache.notices());
        }
        Err(error) => audit.report.notices.push(format!("Could not open the cache, so all was read anew: {error}.")),
    }
    Ok(audit)
}

/// Returns every target that has been found dead. Only a real answer may give it a strike, or take its strikes away.
fn dead_targets_of(bug: &Bug) -> impl Iterator<Item = u64> {
    let urls = bug.occurrences.iter().filter(|_| bug.rule.checks_link_targets()).filter_map(TrackedOccurrence::url);
    urls.map(|url| fingerprint(&url))
}

/// Returns the pages that the site must still have. An outage that needs only this sweep's strike is taken as accepted,
/// so the sweep passes if no more is gone.
fn known_pages(site: &Site, ledger: &Ledger) -> Result<Arc<KnownPages>> {
    let mut inventory = ledger.inventory()?.unwrap_or_default();
    accept_if_lasting(&mut inventory, &site.config.heal, site.clock.now());
    let mut pages = inventory.pages.take().unwrap_or_else(|| inventory.known_pages(site.config.url()).into_owned());
    drop(inventory);
    // A map that was read entry by entry is half empty, and this one is held for the whole crawl.
    pages.signatures = pages.signatures.into_iter().collect();
    Ok(Arc::new(pages))
}
