//! The alerts about pages that have turned `noindex`, or whose canonical address has moved to another host. No I/O.

use jiff::Timestamp;
use sitemend_audit::SearchVisibility;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_ledger::{AlertState, SiteAlertKind};

use super::incident::{NewlyHidden, end_if_over, standing};
use super::robots_txt::SearchRobots;

/// Ends and raises alerts by what the sweep has `seen`. `is_gone` judges a page that it did not read.
pub(super) fn compare(
    state: &mut AlertState,
    seen: &SearchVisibility,
    robots: &SearchRobots,
    is_gone: impl Fn(&str) -> bool,
    now: Timestamp,
) {
    let is_elsewhere = |name: &str| seen.foreign_canonicals.values().any(|pages| pages.contains(name));
    let is_unknown = |name: &str| {
        let was_read = has(&seen.indexable, name) || seen.noindex.contains(name) || is_elsewhere(name);
        !was_read && !is_gone(name)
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
    let raised = [noindex.into_alert(), moved.into_alert()];
    state.alerts.extend(raised.into_iter().flatten());
}

/// Keeps which pages may be listed now, and returns whether that has changed. Unless the sweep `has_seen_all`, a page
/// that it did not read stays as it was.
pub(super) fn remember(state: &mut AlertState, seen: SearchVisibility, has_seen_all: bool) -> bool {
    let mut indexable = seen.indexable;
    if !has_seen_all {
        let hidden = seen.foreign_canonicals.values().chain([&seen.noindex]).flat_map(|pages| pages.iter());
        let mut hidden: Vec<u64> = hidden.map(fingerprint_of).collect();
        hidden.sort_unstable();
        indexable.extend(state.indexable.iter().filter(|page| hidden.binary_search(page).is_err()));
        indexable.sort_unstable();
        indexable.dedup();
    }
    std::mem::replace(&mut state.indexable, indexable) != state.indexable
}

fn has(fingerprints: &[u64], name: &str) -> bool {
    fingerprints.binary_search(&fingerprint_of(name)).is_ok()
}
