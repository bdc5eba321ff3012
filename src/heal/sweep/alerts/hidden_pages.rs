//! The alerts about pages that have turned `noindex`, or whose canonical address has moved to another host. No I/O.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashSet;
use sitemend_audit::SearchVisibility;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_ledger::{AlertState, SiteAlertKind};

use super::incident::{NewlyHidden, end_if_over, standing};
use super::robots_txt::SearchRobots;

/// A page counts as listed for so long after it was hidden without an alert, or after the crawl last reached it. So
/// small changes add up, and pages that a holding page has cut off are still compared when they are linked again.
const LISTED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Ends and raises alerts by what the sweep has `seen`. A page that it did not reach may be as it was.
pub(super) fn compare(state: &mut AlertState, seen: &SearchVisibility, robots: &SearchRobots, now: Timestamp) {
    let is_elsewhere = |name: &str| seen.foreign_canonicals.values().any(|pages| pages.contains(name));
    let is_unknown = |name: &str| {
        let was_read = has(&seen.indexable, name) || seen.noindex.contains(name) || is_elsewhere(name);
        !was_read && !has(&seen.gone, name)
    };
    for alert in standing(&mut state.alerts, SiteAlertKind::Noindex) {
        end_if_over(alert, |name| seen.noindex.contains(name) || is_unknown(name), now);
    }
    for alert in standing(&mut state.alerts, SiteAlertKind::Canonical) {
        end_if_over(alert, |name| is_elsewhere(name) || is_unknown(name), now);
    }

    let was_listed = |name: &&str| has(&state.indexable, name) && robots.is_open_to_any(name);
    let mut noindex = NewlyHidden::new(state, SiteAlertKind::Noindex, now);
    seen.noindex.iter().filter(was_listed).for_each(|name| noindex.add(name));
    let mut moved = NewlyHidden::new(state, SiteAlertKind::Canonical, now);
    for (host, pages) in &seen.foreign_canonicals {
        for name in pages.iter().filter(was_listed) {
            moved.add(name);
            moved.add_name(host);
        }
    }
    let (noindex, moved) = (noindex.into_alert(), moved.into_alert());
    let alerted = seen.foreign_canonicals.values().filter(|_| moved.is_some());
    let alerted = alerted.chain(noindex.as_ref().map(|_| &seen.noindex));
    let alerted: FxHashSet<u64> = alerted.flat_map(|pages| pages.iter()).map(fingerprint_of).collect();
    state.indexable.retain(|page| !alerted.contains(page));
    state.alerts.extend(noindex.into_iter().chain(moved));
}

/// Keeps which pages count as listed, and returns whether that has changed.
pub(super) fn remember(state: &mut AlertState, seen: SearchVisibility, now: Timestamp) -> bool {
    let is_settled = |page: &u64| [&seen.indexable, &seen.gone].iter().any(|pages| pages.binary_search(page).is_ok());
    let unsettled = state.indexable.iter().filter(|page| !is_settled(page));
    let since = unsettled.map(|page| (*page, state.unlisted_since.get(page).copied().unwrap_or(now)));
    let unlisted: BTreeMap<_, _> = since.filter(|(_, since)| now.duration_since(*since) < LISTED_FOR).collect();
    let mut indexable = seen.indexable;
    indexable.extend(unlisted.keys());
    indexable.sort_unstable();
    let has_changed = (&indexable, &unlisted) != (&state.indexable, &state.unlisted_since);
    (state.indexable, state.unlisted_since) = (indexable, unlisted);
    has_changed
}

fn has(fingerprints: &[u64], name: &str) -> bool {
    fingerprints.binary_search(&fingerprint_of(name)).is_ok()
}
