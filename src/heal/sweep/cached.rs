//! An audit that uses the cache beside the ledger.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;
use sitemend_audit::{Audit, Cache, KnownDefects, Plan, Site};
use sitemend_base::fingerprint::fingerprint;
use sitemend_ledger::{Bug, Ledger, Tracked};
use sitemend_rules::Slug;
use tokio_util::sync::CancellationToken;

/// A cache that cannot be opened costs time, and nothing else.
pub async fn audit(site: &Site, ledger: &Ledger, plan: Plan, stop: CancellationToken) -> Result<Audit> {
    let (mut suspects, mut known) = (FxHashSet::default(), KnownDefects::default());
    for bug in ledger.every_bug() {
        let bug = bug?;
        suspects.extend(targets_of(&bug));
        for tracked in bug.present() {
            known.add(site, &bug.page, &bug.rule, &tracked.key, tracked.url());
        }
    }
    let opened = Cache::open(&site.config, suspects).map(Arc::new);
    let plan = Plan { cache: opened.as_ref().ok().cloned(), known: Arc::new(known), ..plan };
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
fn targets_of(bug: &Bug) -> impl Iterator<Item = u64> {
    let urls = bug.occurrences.iter().filter(|_| bug.rule == Slug::DeadLink).filter_map(Tracked::url);
    urls.map(|url| fingerprint(&url))
}
