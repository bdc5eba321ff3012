//! How many hidden pages begin an alert, and how many must be back to end it. No I/O.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sitemend_ledger::{AlertState, SiteAlert, SiteAlertKind};

const MAX_SAMPLE: usize = 100;
/// One hidden page is an editor's choice, and so is a small share of a large site.
const MIN_PAGES: usize = 2;
const MIN_PERCENT: usize = 1;

pub(super) fn standing(alerts: &mut [SiteAlert], kind: SiteAlertKind) -> impl Iterator<Item = &mut SiteAlert> {
    alerts.iter_mut().filter(move |alert| alert.kind == kind && alert.ended.is_none())
}

/// Ends the alert if its start page is back, and nine in ten of its pages. The rest may be meant.
pub(super) fn end_if_over(alert: &mut SiteAlert, is_hidden: impl Fn(&str) -> bool, now: Timestamp) {
    let hides_start_page = alert.has_start_page && alert.sample.first().is_some_and(|start| is_hidden(start));
    let hidden = alert.sample.iter().filter(|name| is_hidden(name)).count();
    if !hides_start_page && hidden * 10 <= alert.sample.len() {
        alert.ended = Some(now);
    } else if alert.has_start_page && !hides_start_page {
        // The other pages may be meant, or deleted, so the reminders must be able to end.
        alert.sample.remove(0);
        (alert.has_start_page, alert.pages) = (false, alert.pages - 1);
    }
}

/// Gathers the pages that one sweep finds newly hidden in one way.
pub(super) struct NewlyHidden<'s> {
    state: &'s AlertState,
    alert: SiteAlert,
    names: BTreeSet<String>,
}

impl<'s> NewlyHidden<'s> {
    pub(super) fn new(state: &'s AlertState, kind: SiteAlertKind, now: Timestamp) -> Self {
        Self { state, alert: SiteAlert::new(kind, now), names: BTreeSet::new() }
    }

    pub(super) fn add(&mut self, page: &str) {
        self.alert.pages += 1;
        if page == self.state.start_page {
            self.alert.has_start_page = true;
            self.alert.sample.insert(0, page.into());
        } else if self.alert.sample.len() < MAX_SAMPLE {
            self.alert.sample.push(page.into());
        }
    }

    /// Notes a search engine that is forbidden, or a host that a canonical address is on.
    pub(super) fn add_name(&mut self, name: &str) {
        const MAX_NAMES: usize = 3;
        if self.names.len() < MAX_NAMES {
            self.names.insert(name.into());
        }
    }

    /// Returns the alert, if the pages are enough for one.
    pub(super) fn into_alert(self) -> Option<SiteAlert> {
        let is_many =
            self.alert.pages >= MIN_PAGES && self.alert.pages * 100 >= self.state.indexable.len() * MIN_PERCENT;
        (is_many || self.alert.has_start_page).then(|| SiteAlert { names: Vec::from_iter(self.names), ..self.alert })
    }
}
