//! Bugs as JSON, in the one shape that the commands print and the API serves.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use sitemend_config::heal::Lane;
use sitemend_heal::results::BugDetails;
use sitemend_ledger::{Approval, BugStatus, ManualOverride, OccurrenceState, TrackedOccurrence};
use sitemend_rules::findings::{SCHEMA_VERSION, Severity, SourcePosition};
use sitemend_rules::suggestions::{Candidate, Suggestions};
use utoipa::ToSchema;

use crate::schema::{variants, variants_or_null};

#[derive(Serialize, ToSchema)]
#[schema(as = Bugs)]
pub struct BugListJson {
    schema: u32,
    pub bugs: Vec<BugJson>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Bug)]
pub struct BugJson {
    id: u64,
    title: String,
    page: String,
    rule: String,
    #[schema(schema_with = variants::<Severity>)]
    severity: Severity,
    #[schema(schema_with = variants::<BugStatus>)]
    status: BugStatus,
    #[schema(schema_with = variants_or_null::<Lane>, required)]
    lane: Option<Lane>,
    #[schema(required)]
    reason: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    until: Option<Timestamp>,
    #[schema(required)]
    edit: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    filed: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    seen: Timestamp,
    recurrences: u64,
    occurrences: Vec<OccurrenceJson>,
    notes: Vec<NoteJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    /// Of a bug in review: what approves its diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// In a dry run: what the bug would `be`, with its `lane` and `reason`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    would: Option<serde_json::Value>,
    /// After an undo: whether the repair was taken back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct OccurrenceJson {
    key: String,
    #[schema(required)]
    target: Option<String>,
    line: u32,
    column: u32,
    /// Where it is written, as `file`, `line` and `column`, if the last sweep had the page's source at hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    source: Option<SourcePosition>,
    excerpt: String,
    message: String,
    fate: OccurrenceFate,
    /// Why a person ignored it, if they said.
    #[serde(skip_serializing_if = "Option::is_none")]
    ignore_reason: Option<String>,
    #[schema(required)]
    strikes: Option<u64>,
    /// The addresses that a link may have been meant for, best first.
    #[schema(max_items = 3)]
    candidates: Vec<CandidateJson>,
    /// Whether the first candidate is proven, so that the healer may write it unasked.
    proven: bool,
    /// Why the link had better be removed, if its target seems to be gone for good.
    #[schema(required)]
    removal: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Candidate)]
pub struct CandidateJson {
    url: String,
    /// Empty for a file, and for a page that was not read.
    title: String,
    evidence: String,
}

/// What has become of an occurrence.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OccurrenceFate {
    Open,
    Written,
    Gone,
    Ignored,
    Undone,
}

#[derive(Serialize, ToSchema)]
pub struct NoteJson {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub text: String,
}

impl BugListJson {
    pub fn of(bugs: &[BugDetails]) -> Self {
        Self { schema: SCHEMA_VERSION, bugs: bugs.iter().map(BugJson::of).collect() }
    }
}

impl BugJson {
    pub fn of(details: &BugDetails) -> Self {
        let BugDetails { bug, notes, diffs, dry_run_result, .. } = details;
        let would = dry_run_result
            .as_ref()
            .map(|result| serde_json::json!({ "be": details.verdict().to_string(), "lane": result.lane, "reason": result.reason }));
        Self {
            id: bug.id,
            title: bug.title(),
            page: bug.page.clone(),
            rule: bug.rule.to_string(),
            severity: bug.severity,
            status: bug.status,
            lane: bug.lane,
            reason: bug.reason.clone(),
            until: bug.until,
            edit: bug.edit_at.clone(),
            filed: bug.filed,
            seen: bug.seen,
            recurrences: bug.recurrences.into(),
            occurrences: bug.occurrences.iter().map(OccurrenceJson::of).collect(),
            notes: notes.iter().map(|note| NoteJson { at: note.at, text: note.text.clone() }).collect(),
            diff: (!diffs.is_empty()).then(|| diffs.concat()),
            digest: bug.proposal_in_review().map(|_| Approval::of([bug]).digest),
            would,
            undone: None,
        }
    }
}

impl OccurrenceJson {
    fn of(tracked: &TrackedOccurrence) -> Self {
        // Nothing keeps the suggestions for a link that is gone up to date.
        let suggestions = tracked.suggestions.as_deref().filter(|_| tracked.is_present());
        let candidates = suggestions.iter().flat_map(|offered| &offered.candidates);
        Self {
            key: tracked.key.clone(),
            target: tracked.target.clone(),
            line: tracked.line,
            column: tracked.column,
            source: tracked.source.as_deref().cloned(),
            excerpt: tracked.excerpt.clone(),
            message: tracked.message.clone(),
            fate: OccurrenceFate::of(tracked),
            ignore_reason: tracked.ignore_reason.clone().filter(|_| tracked.is_ignored()),
            strikes: tracked.strikes.map(|strikes| strikes.count.into()),
            candidates: candidates.take(Suggestions::MAX_CANDIDATES).map(CandidateJson::of).collect(),
            proven: suggestions.and_then(Suggestions::proven).is_some(),
            removal: suggestions.and_then(|offered| offered.removal.clone()),
        }
    }
}

impl CandidateJson {
    pub fn of(Candidate { url, title, evidence, .. }: &Candidate) -> Self {
        Self { url: url.to_string(), title: title.clone(), evidence: evidence.clone() }
    }
}

impl OccurrenceFate {
    pub fn of(tracked: &TrackedOccurrence) -> Self {
        match (tracked.fate, &tracked.order) {
            (OccurrenceState::Gone, _) => Self::Gone,
            (_, Some(ManualOverride::Ignore)) => Self::Ignored,
            (_, Some(ManualOverride::Undone)) => Self::Undone,
            (OccurrenceState::Written(_), _) => Self::Written,
            (OccurrenceState::Open, _) => Self::Open,
        }
    }
}

impl fmt::Display for OccurrenceFate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
