//! Counts the causes of bugs by occurrence, in the same way for `sitemend bugs`, the API and the dashboard.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sitemend_base::fingerprint::fingerprint_of_parts;
use sitemend_ledger::{BugHeader, BugStatus, DecisionNeed, OccurrenceSummary};
use sitemend_rules::findings::Severity;
use utoipa::ToSchema;

use crate::schema::variants;

/// One thing to fix, and the bugs of one status that have it.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Cause)]
pub struct CauseCount {
    #[schema(schema_with = variants::<BugStatus>)]
    pub status: BugStatus,
    pub rule: String,
    #[schema(schema_with = variants::<Severity>)]
    severity: Severity,
    pub cause: String,
    #[schema(required)]
    target: Option<String>,
    bugs: usize,
    occurrences: usize,
    /// Its oldest bug.
    id: u64,
    /// The page of its oldest bug.
    page: String,
    #[serde(skip)]
    pub ids: Vec<u64>,
    #[serde(skip)]
    pub need: DecisionNeed,
}

/// Counts the causes of occurrences that come bug by bug, the oldest bug first.
///
/// What needs a person is put first, then what is worst and widest. Of closed bugs, the latest come first.
pub fn count<'b>(
    occurrences: impl IntoIterator<Item = (BugHeader<'b>, BugStatus, &'b OccurrenceSummary)>,
) -> Vec<CauseCount> {
    let (mut causes, mut positions) = (Vec::<CauseCount>::new(), FxHashMap::default());
    for (BugHeader { id, page, rule, severity, .. }, status, occurrence) in occurrences {
        let position = *positions.entry((status as u8, rule, &occurrence.cause)).or_insert(causes.len());
        if position == causes.len() {
            let (cause, target) = (occurrence.cause.clone(), occurrence.cause_target.clone());
            let (rule, page, ids) = (rule.to_string(), page.into(), Vec::new());
            let (bugs, occurrences, need) = (0, 0, DecisionNeed::default());
            causes.push(CauseCount { status, rule, severity, cause, target, bugs, occurrences, id, page, ids, need });
        }
        let counted = &mut causes[position];
        counted.occurrences += 1;
        counted.need = counted.need.max(occurrence.decision_need(status));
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

/// The headline numbers, which every command, page and message takes from here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct ThingsToFix {
    pub total: usize,
    /// Those that a person has to decide on, on some page.
    pub need_decision: usize,
}

/// Counts the open causes. One whose bugs have several statuses counts once.
pub fn things_to_fix(causes: &[CauseCount]) -> ThingsToFix {
    let mut open = OpenCauses::default();
    causes.iter().for_each(|one| open.add(one.status, &one.rule, &one.cause, one.need));
    open.counts()
}

/// Whether each open cause needs a decision, by its fingerprint.
#[derive(Default)]
pub(crate) struct OpenCauses(FxHashMap<u64, DecisionNeed>);

impl OpenCauses {
    pub(crate) fn add(&mut self, status: BugStatus, rule: &str, cause: &str, need: DecisionNeed) {
        if status.is_open() {
            let known = self.0.entry(fingerprint_of_parts([rule, "\n", cause])).or_default();
            *known = need.max(*known);
        }
    }

    pub(crate) fn counts(&self) -> ThingsToFix {
        ThingsToFix { total: self.0.len(), need_decision: self.0.values().filter(|need| need.is_needed()).count() }
    }

    pub(crate) fn count_missing_from(&self, other: &Self) -> usize {
        self.0.keys().filter(|cause| !other.0.contains_key(cause)).count()
    }
}
