//! An audit that uses the cache beside the ledger.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;
use sitemend_audit::{AuditPlan, AuditResult, KnownDefects, PageCache, Site};
use sitemend_base::fingerprint::fingerprint;
use sitemend_ledger::{Bug, Ledger, TrackedOccurrence};
use sitemend_rules::Slug;
use tokio_util::sync::CancellationToken;

/// A cache that cannot be opened costs time, and nothing else.
pub async fn audit(site: &Site, ledger: &Ledger, plan: AuditPlan, stop: CancellationToken) -> Result<AuditResult> {
    let (mut suspects, mut known) = (FxHashSet::default(), KnownDefects::default());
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

/// Every target that has been found dead: only a real answer may give it a strike, or take its strikes away.
fn dead_targets_of(bug: &Bug) -> impl Iterator<Item = u64> {
    let urls = bug.occurrences.iter().filter(|_| bug.rule == Slug::DeadLink).filter_map(TrackedOccurrence::url);
    urls.map(|url| fingerprint(&url))
}
