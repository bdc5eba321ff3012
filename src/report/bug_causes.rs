//! Counts the causes of bugs by occurrence, in the same way for `sitemend bugs`, the API and the dashboard.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sitemend_ledger::{BugHeader, BugStatus, OccurrenceSummary};
use sitemend_rules::Slug;
use sitemend_rules::findings::Severity;

/// One thing to fix, and the bugs of one status that have it.
#[derive(Serialize)]
pub struct CauseCount<'b> {
    pub status: BugStatus,
    pub rule: &'b Slug,
    severity: Severity,
    pub cause: &'b str,
    target: Option<&'b str>,
    bugs: usize,
    occurrences: usize,
    /// The oldest bug's id and page.
    id: u64,
    page: &'b str,
    #[serde(skip)]
    pub ids: Vec<u64>,
}

/// The occurrences come bug by bug, the oldest bug first.
///
/// What needs a person is put first, then what is worst and widest. Of closed bugs, the latest come first.
pub fn count<'b>(
    occurrences: impl IntoIterator<Item = (BugHeader<'b>, BugStatus, &'b OccurrenceSummary)>,
) -> Vec<CauseCount<'b>> {
    let (mut causes, mut positions) = (Vec::<CauseCount>::new(), FxHashMap::default());
    for (BugHeader { id, page, rule, severity, .. }, status, occurrence) in occurrences {
        let (cause, target) = (occurrence.cause.as_str(), occurrence.cause_target.as_deref());
        let position = *positions.entry((status as u8, rule, cause)).or_insert(causes.len());
        if position == causes.len() {
            let ids = Vec::new();
            causes.push(CauseCount { status, rule, severity, cause, target, bugs: 0, occurrences: 0, id, page, ids });
        }
        let counted = &mut causes[position];
        counted.occurrences += 1;
        if counted.ids.last() != Some(&id) {
            counted.ids.push(id);
            counted.bugs += 1;
        }
    }
    // The sort is stable, so one bug's causes stay in the order of its page.
    causes.sort_by_key(|one| match one.status.is_open() {
        true => (one.status, Reverse((one.severity, one.bugs)), one.id),
        false => (one.status, Reverse((Severity::Info, 0)), u64::MAX - one.id),
    });
    causes
}
