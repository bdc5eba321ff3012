//! What a sweep adds to the survey: the site's routes, and whether so much has died that it is an outage. No I/O.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::audit::{self, Audit};
use crate::ledger::{Outage, Survey};

const OUTAGE_TARGETS: usize = 10;
const OUTAGE_PERCENT: usize = 20;

fn is_outage(died: usize, were_alive: usize) -> bool {
    died >= OUTAGE_TARGETS && died * 100 > were_alive * OUTAGE_PERCENT
}

/// `dead` are the targets of all dead links that are still there, so one that this sweep could not judge stays dead.
pub fn update(
    mut survey: Survey,
    audit: &mut Audit,
    mut dead: BTreeSet<u64>,
    is_partial: bool,
    now: Timestamp,
) -> Survey {
    // A link to a missing fragment is dead, and its page is not.
    dead.retain(|target| !audit.alive.contains(target));
    let died: BTreeSet<u64> = dead.intersection(&survey.alive).copied().collect();
    let (since, were_alive) = (survey.outage.take().map_or(now, |outage| outage.since), survey.alive.len());
    survey.outage = is_outage(died.len(), were_alive).then_some(Outage { since, died, were_alive });

    // A part of the site says nothing of the rest, and an outage nothing of the site.
    let whole = audit.report.summary.complete && !is_partial && survey.outage.is_none();
    if whole {
        (survey.routes, survey.sitemap) = Default::default();
    }
    survey.complete |= audit.report.summary.complete;
    survey.routes.append(&mut audit.routes);
    survey.sitemap.append(&mut audit.sitemap);
    if survey.outage.is_none() {
        // What could not be asked this time may be half way into an outage.
        let unverified = audit.report.unverified.iter().filter_map(|entry| entry.target.parse().ok());
        let unverified: BTreeSet<u64> = unverified.map(|target| audit::fingerprint(&target)).collect();
        survey.retain_alive(|target| {
            audit.alive.contains(&target) || !dead.contains(&target) && (!whole || unverified.contains(&target))
        });
        survey.alive.extend(&audit.alive);
    }
    survey
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_at_least_ten_targets_and_over_a_fifth() {
        assert!(is_outage(10, 49));
        assert!(!is_outage(10, 50));
        assert!(!is_outage(9, 9));
    }
}
