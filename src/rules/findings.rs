//! What the rules found, in the shape that reports print and the ledger files.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::wording::shorten;

use crate::Slug;
pub use crate::occurrence::{JourneyFailureKind, Occurrence, SourcePosition};

/// The version of the JSON that commands print. Fields may be added within a version.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// A selector of the config that has stopped naming its element, and the one that was used instead.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HealedSelector {
    pub from: String,
    pub to: String,
    /// The setting that holds the selector: "counter", "freshness" or "journey NAME".
    pub owner: String,
    /// For a counter or a stamp: a page where it was healed.
    pub page: Option<String>,
    pub file: Option<String>,
    pub line: Option<usize>,
    /// The text to write at that line.
    pub change: String,
}

/// All that one rule found on one page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The page's path and query or, for `lint`, the file.
    pub page: String,
    pub rule: Slug,
    pub severity: Severity,
    pub detail: Arc<str>,
    /// The occurrences are shared, as is `detail`, by the pages on which they read the same, as a footer's do.
    pub occurrences: Arc<Vec<Occurrence>>,
    /// Whether lines and columns are those of the page as Chrome built it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rendered: bool,
}

impl Finding {
    /// Whether an audit made this finding from the redirects that it met.
    pub fn is_about_redirects(&self) -> bool {
        self.occurrences.first().is_some_and(|found| found.link_move.is_some())
    }

    /// Whether an outage of the site may have caused this finding.
    pub fn needs_healthy_site(&self) -> bool {
        self.rule.needs_healthy_site() || self.is_about_redirects()
    }

    pub fn occurrences_mut(&mut self) -> &mut Vec<Occurrence> {
        Arc::make_mut(&mut self.occurrences)
    }

    /// Keeps `detail` true, and leaves the occurrences shared if all are kept.
    pub fn retain(&mut self, keeps: impl FnMut(&Occurrence) -> bool) {
        let kept: Vec<bool> = self.occurrences.iter().map(keeps).collect();
        if kept.contains(&false) {
            let mut kept = kept.into_iter();
            self.occurrences_mut().retain(|_| kept.next() == Some(true));
            self.detail = detail_of(&self.occurrences);
        }
    }
}

/// Sums up a finding's occurrences in one line.
pub fn detail_of(occurrences: &[Occurrence]) -> Arc<str> {
    let Some(first) = occurrences.first() else { return Arc::default() };
    let others = occurrences.iter().map(|other| &other.key).filter(|key| **key != first.key);
    let about = first.target.as_ref().map(|target| format!("{}: ", shorten(target, 200))).unwrap_or_default();
    match others.collect::<rustc_hash::FxHashSet<_>>().len() {
        0 => format!("{about}{}", first.message).into(),
        more => format!("{about}{} (and {more} more)", first.message).into(),
    }
}

/// Something that was tried without an answer: neither a finding nor a pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unverified {
    pub target: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportSummary {
    pub pages: usize,
    pub rendered: usize,
    /// The number of distinct link targets.
    pub links: usize,
    /// The number of targets that robots.txt, a flag or a budget left out.
    pub skipped: usize,
    /// For `lint`: the number of pieces of the sources that could not be understood, and were not checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped_pieces: Option<usize>,
    /// Whether every page in scope was reached.
    pub complete: bool,
    /// Why the run failed: the site cut it short, or was not healthy. It then reports no dead link and closes no bug.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The number of occurrences that were left out because the baseline has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<usize>,
}

/// What a sweep did to the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FiledBugCounts {
    pub novel: usize,
    pub recurrences: usize,
    pub resolved: usize,
}

/// The things to fix that a ledger holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenWork {
    pub things: usize,
    pub need_decision: usize,
    pub pages: usize,
    /// How many the last sweep has added, and how many it no longer found. None after a first sweep.
    pub arrived_and_gone: Option<(usize, usize)>,
    /// Whether the config says where the content is stored, without which nothing can be repaired.
    pub has_store: bool,
}

/// An open proposal for a guard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardProposalSummary {
    pub id: u64,
    pub rule: Slug,
    pub kind: GuardWeakness,
    pub guard: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GuardWeakness {
    /// A guard let through what it should stop.
    Leak,
    /// There is no whole guard for something that keeps happening.
    Gap,
}

impl fmt::Display for GuardWeakness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub site: String,
    pub summary: ReportSummary,
    /// The findings, sorted by page and then by rule.
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub unverified: Vec<Unverified>,
    /// What a person should know about the run itself, such as why it is incomplete.
    #[serde(default)]
    pub notices: Vec<String>,
    /// How many of the first `notices` are the audit's own, once a sweep has added those about the ledger.
    #[serde(skip)]
    pub audit_notice_count: Option<usize>,
    /// The file that each page with a finding was read from, if it was one, as a path from the top of its repository.
    #[serde(skip)]
    pub page_files: BTreeMap<String, String>,
    #[serde(default)]
    pub healed_selectors: Vec<HealedSelector>,
    /// The summary of each rule that was on.
    #[serde(default)]
    pub rules: BTreeMap<Slug, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bugs: Option<FiledBugCounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposals: Option<Vec<GuardProposalSummary>>,
    /// After a sweep, people are given the ledger's count, which every other command gives too.
    #[serde(skip)]
    pub open_work: Option<OpenWork>,
}

impl Report {
    /// Puts everything in a fixed order, so that two runs over one site print the same.
    pub fn new(
        site: String,
        summary: ReportSummary,
        mut findings: Vec<Finding>,
        mut unverified: Vec<Unverified>,
    ) -> Self {
        findings.sort_by(|a, b| (&a.page, &a.rule).cmp(&(&b.page, &b.rule)));
        unverified.sort();
        unverified.dedup();
        Self { schema: SCHEMA_VERSION, site, summary, findings, unverified, ..Self::default() }
    }

    /// Whether any finding is at least as severe as `threshold`.
    pub fn fails(&self, threshold: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= threshold)
    }
}
