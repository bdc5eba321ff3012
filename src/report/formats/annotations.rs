//! What the formats for code hosts share: each occurrence as a remark on a line of a file.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sitemend_base::wording::shorten;
use sitemend_rules::findings::{Finding, Occurrence, Report};

use crate::baseline::AuditedHosts;

const MAX_PART_CHARS: usize = 1000;

pub(super) struct Annotation<'r> {
    pub finding: &'r Finding,
    pub found: &'r Occurrence,
    /// The source file or the linted file. It is `None` for what is known only on a built page.
    pub written_in: Option<&'r str>,
    /// How many earlier annotations have the same rule, target and message.
    pub nth_of_cause: usize,
    /// No other annotation of the report has it, and it survives moved lines and a change of host.
    pub fingerprint: u128,
}

/// Lists the report's occurrences. A line of a file that several pages include is listed once.
pub(super) fn of(report: &Report) -> Vec<Annotation<'_>> {
    let (mut sources, mut repeats, mut causes) = (FxHashSet::default(), FxHashMap::default(), FxHashMap::default());
    let (hosts, mut annotations) = (AuditedHosts::of([report.site.as_str()]), Vec::new());
    for finding in &report.findings {
        let (rule, page) = (&finding.rule, finding.page.as_str());
        let linted = report.site.is_empty().then(|| report.page_files.get(page).map_or(page, String::as_str));
        for found in finding.occurrences.iter() {
            if found.source.as_ref().is_some_and(|source| !sources.insert((rule, source, &found.key))) {
                continue;
            }
            let written_in = found.source.as_ref().map(|source| source.file.as_str()).or(linted);
            let identity =
                [rule.as_str(), written_in.unwrap_or(page), &hosts.removed_from(&found.key)].map(Value::from);
            let fingerprint = fingerprint(identity.into(), &mut repeats);
            let nth_of_cause = count_up(causes.entry((rule, &found.target, &found.message)).or_default());
            annotations.push(Annotation { finding, found, written_in, nth_of_cause, fingerprint });
        }
    }
    annotations
}

/// Hashes the identity with a number that counts its repeats.
fn fingerprint(mut identity: Vec<Value>, repeats: &mut FxHashMap<u128, usize>) -> u128 {
    let hash = |identity: &[Value]| {
        let digest = Sha256::digest(json!(identity).to_string());
        digest[..16].iter().fold(0, |hash, byte| hash << 8 | u128::from(*byte))
    };
    identity.push(count_up(repeats.entry(hash(&identity)).or_default()).into());
    hash(&identity)
}

fn count_up(counter: &mut usize) -> usize {
    *counter += 1;
    *counter - 1
}

/// Sorts for a reader who is shown only the first few, so that one footer link does not crowd out everything else.
pub(super) fn sort_by_importance(annotations: &mut [Annotation]) {
    annotations.sort_by_key(|one| (Reverse(one.finding.severity), one.nth_of_cause, one.written_in.is_none()));
}

impl<'r> Annotation<'r> {
    /// Returns the line and column: in the source if that is known, and else on the page.
    pub(super) fn position(&self) -> (u32, u32) {
        let on_page = (self.found.line.max(1), self.found.column.max(1));
        self.found.source.as_ref().map_or(on_page, |source| (source.line, source.column))
    }

    /// Returns the file that [`Self::position`] is in. A served or a rendered page has none.
    pub(super) fn file(&self, report: &'r Report) -> Option<&'r str> {
        let built = || report.page_files.get(&self.finding.page).filter(|_| !self.finding.rendered);
        self.written_in.or_else(|| built().map(String::as_str))
    }

    pub(super) fn text(&self) -> String {
        let Occurrence { target, message, fix, hint, .. } = self.found;
        let parts: Vec<_> = target.iter().chain([message]).map(|part| shorten(part, MAX_PART_CHARS)).collect();
        let mut text = parts.join(": ");
        for (label, advice) in [("Fix", fix), ("Hint", hint)] {
            text.extend(advice.as_ref().map(|advice| format!(". {label}: {}", shorten(advice, MAX_PART_CHARS))));
        }
        text
    }
}
