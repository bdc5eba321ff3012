//! Groups occurrences by what a person would fix: one dead footer link is one cause, on however many pages.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_ledger::cause_target;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Report, Severity};

use crate::open_work;

pub struct Cause<'r> {
    pub rule: &'r Slug,
    pub severity: Severity,
    /// See [`cause_target`].
    pub target: Option<&'r str>,
    /// Where it occurs, in the findings' order. This is never empty.
    pub occurrences: Vec<(&'r Finding, &'r Occurrence)>,
    pub pages: usize,
}

impl<'r> Cause<'r> {
    /// Gives the occurrence that stands for all.
    pub fn first(&self) -> &'r Occurrence {
        self.occurrences[0].1
    }

    /// Lists the places to go to, those in source files first. A line that several pages include is listed once.
    pub(crate) fn distinct_places(&self) -> Vec<(&'r Finding, &'r Occurrence)> {
        let (mut places, mut sources) = (self.occurrences.clone(), FxHashSet::default());
        places.retain(|(_, found)| found.source.as_ref().is_none_or(|source| sources.insert(source)));
        places.sort_by_key(|(_, found)| found.source.is_none());
        places
    }

    /// Gives the fix, if it is the same in every place. Garbled words share a cause, and each has its own fix.
    pub(crate) fn shared_fix(&self) -> Option<&'r str> {
        let fix = &self.first().fix;
        fix.as_deref().filter(|_| self.occurrences.iter().all(|(_, found)| found.fix == *fix))
    }
}

/// Names an occurrence's place as `name:line:column`: in its source file if that is known, and else on its page.
pub(crate) fn place_of(finding: &Finding, found: &Occurrence) -> String {
    match &found.source {
        Some(source) => source.to_string(),
        None => format!("{}:{}:{}", finding.page, found.line, found.column),
    }
}

/// Groups the findings by cause, the most important first: by severity, then by the number of pages.
pub(crate) fn group(findings: &[Finding]) -> Vec<Cause<'_>> {
    let (mut causes, mut index) = (Vec::<Cause>::new(), FxHashMap::default());
    for finding in findings {
        let (rule, severity) = (&finding.rule, finding.severity);
        for occurrence in finding.occurrences.iter() {
            let target = occurrence.target.as_deref().map(|target| cause_target(rule, target, &occurrence.message));
            let at = *index.entry((rule, target, &occurrence.message)).or_insert_with(|| {
                causes.push(Cause { rule, severity, target, occurrences: Vec::new(), pages: 0 });
                causes.len() - 1
            });
            let cause = &mut causes[at];
            cause.pages += usize::from(cause.occurrences.last().is_none_or(|(last, _)| last.page != finding.page));
            cause.occurrences.push((finding, occurrence));
        }
    }
    causes.sort_by_key(|cause| (Reverse(cause.severity), Reverse(cause.pages), cause.rule));
    causes
}

/// Gives the outcome in a few words.
pub(crate) fn verdict(report: &Report, causes: &[Cause]) -> String {
    let is_compared = report.summary.known.is_some();
    if let Some(open) = report.open_work.filter(|open| open.things > 0 && !is_compared) {
        return open_work::headline(&open);
    }
    let (new, unit) = (if is_compared { "new " } else { "" }, if report.site.is_empty() { "file" } else { "page" });
    match report.findings.chunk_by(|one, other| one.page == other.page).count() {
        0 if report.summary.complete => format!("Nothing {new}to fix"),
        0 => format!("Nothing {new}to fix so far"),
        pages => open_work::phrase(causes.len(), &format!("{new}thing"), pages, unit),
    }
}
