//! Approving diffs. An approval names the diffs that were on screen, and holds for no others.

use std::collections::BTreeSet;

use axum::Json;
use serde::{Deserialize, Serialize};
use sitemend_heal::manual_actions;
use sitemend_ledger::{Approval, Bug, BugFilter, BugStatus, OccurrenceSummary};
use sitemend_report::bug_causes::{self, CauseCount};
use sitemend_report::diff::{self, DiffLine};
use sitemend_rules::findings::SCHEMA_VERSION;
use utoipa::ToSchema;

use super::extractors::{ApiQuery, SiteRequest, json_body};
use super::filters::{ListPosition, ListQuery, MAX_PAGE_SIZE};
use super::{ApiError, ApiResult};
use crate::watched_site::WatchedSite;

/// The body of an action. Only `approve` takes `ids` and `digest`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ActionBody)]
pub(super) struct ApprovalBody {
    #[schema(max_items = 1000)]
    ids: Option<Vec<u64>>,
    digest: Option<String>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl ApprovalBody {
    pub(super) fn read(body: &[u8]) -> ApiResult<Self> {
        json_body(body, r#"{"ids": [4, 7], "digest": "…"}"#)
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ApprovalPage {
    schema: u32,
    #[schema(max_items = 1000)]
    ids: Vec<u64>,
    digest: String,
    /// All that the diffs repair, whatever the filter.
    causes: Vec<CauseCount>,
    diffs: Vec<ProposedDiffJson>,
    #[serde(flatten)]
    position: ListPosition,
}

#[derive(Serialize, ToSchema)]
struct ProposedDiffJson {
    id: u64,
    page: String,
    diff: String,
    lines: Vec<DiffLine>,
    /// What approves this diff alone.
    digest: String,
    /// The causes that it repairs.
    causes: Vec<String>,
    /// Where a person edits the document.
    #[schema(required)]
    edit: Option<String>,
}

/// The diffs in review that a filter chooses, and what approves them
///
/// A bug has one diff for all its occurrences, so a diff may also repair causes that the filter did not choose.
/// `causes` in the answer lists them all. Send the answer's `ids` and `digest` to `bulk/approve`, or one diff's
/// `digest` to `bugs/{id}/approve`. One approval takes up to 1,000 bugs.
#[utoipa::path(get, path = "/api/sites/{site}/approval", operation_id = "previewApproval", params(ListQuery),
    responses((status = OK, body = ApprovalPage)))]
pub(crate) async fn preview_approval(
    SiteRequest { site, .. }: SiteRequest,
    ApiQuery(query): ApiQuery<ListQuery>,
) -> ApiResult<Json<ApprovalPage>> {
    let filter = query.filter.into_filter(&site.config())?;
    let ids: Vec<u64> =
        site.index()?.matching(&filter).filter(|row| row.status == BugStatus::Review).map(|row| row.id).collect();
    let (ids, position) = query.paging.page_of(&ids);
    let mut bugs = ids.iter().map(|id| site.ledger.bug(*id)).collect::<Result<Vec<_>, _>>()?;
    bugs.retain(|bug| bug.proposal_in_review().is_some());
    let repaired: Vec<_> = bugs.iter().map(|bug| (bug, repaired_by_proposal(bug, &filter.site))).collect();
    let occurrences =
        repaired.iter().flat_map(|(bug, all)| all.iter().map(|one| (bug.header(), BugStatus::Review, one)));
    let causes = bug_causes::count(occurrences);
    let diffs = repaired.iter().filter_map(|(bug, all)| proposed_diff(bug, all)).collect();
    let Approval { ids, digest } = Approval::of(&bugs);
    Ok(Json(ApprovalPage { schema: SCHEMA_VERSION, ids, digest, causes, diffs, position }))
}

fn proposed_diff(bug: &Bug, repaired: &[OccurrenceSummary]) -> Option<ProposedDiffJson> {
    let text = &bug.proposal_in_review()?.diff;
    let causes: BTreeSet<&str> = repaired.iter().map(|one| one.cause.as_str()).collect();
    Some(ProposedDiffJson {
        id: bug.id,
        page: bug.page.clone(),
        diff: text.clone(),
        lines: diff::lines(text),
        digest: Approval::of([bug]).digest,
        causes: causes.into_iter().map(String::from).collect(),
        edit: bug.edit_at.clone(),
    })
}

/// A proposal that does not say which occurrences it repairs may repair any that is open.
fn repaired_by_proposal(bug: &Bug, site: &str) -> Vec<OccurrenceSummary> {
    let keys = bug.proposal.as_ref().map_or(&[][..], |proposal| &proposal.keys);
    let keys: rustc_hash::FxHashSet<&str> = keys.iter().map(String::as_str).collect();
    let repaired = bug.occurrences.iter().filter(|tracked| match keys.is_empty() {
        true => tracked.is_present() && !tracked.is_ignored(),
        false => keys.contains(tracked.key.as_str()),
    });
    repaired.map(|tracked| OccurrenceSummary::of(&bug.rule, tracked, site)).collect()
}

pub(crate) async fn approve_one(watched: &WatchedSite, id: u64, shown: ApprovalBody) -> ApiResult<Vec<Bug>> {
    let status = watched.ledger.bug(id)?.status;
    if status != BugStatus::Review {
        return Err(ApiError::conflict(format!("bug {id} is {status}, so nothing was changed")));
    }
    if shown.ids.is_some_and(|ids| ids != [id]) {
        let error = ApiError::bad_request(format!("this route approves bug {id} alone"));
        return Err(error.help("For several, use bulk/approve."));
    }
    let digest = shown.digest.ok_or_else(|| {
        ApiError::bad_request("an approval needs the digest of the diff that you saw")
            .help(format!(r#"GET bugs/{id} gives it. Send it as {{"digest": "…"}}."#))
    })?;
    approve(watched, &BugFilter { ids: vec![id], ..BugFilter::default() }, digest).await
}

/// Approves the bugs that were shown, each of which must also match `filter`.
pub(crate) async fn approve_many(watched: &WatchedSite, filter: BugFilter, shown: ApprovalBody) -> ApiResult<Vec<Bug>> {
    let (Some(ids), Some(digest)) = (shown.ids.filter(|ids| !ids.is_empty()), shown.digest) else {
        let help = "GET approval takes the same filters, and gives the diffs with their `ids` and `digest`. Send those two as JSON.";
        return Err(ApiError::bad_request("say which bugs, and which diffs you saw").help(help));
    };
    if ids.len() > MAX_PAGE_SIZE {
        return Err(ApiError::bad_request(format!("one approval takes {MAX_PAGE_SIZE} bugs at most")));
    }
    if let Some(id) = watched.index().map(|index| ids.iter().find(|id| index.get(**id).is_none()))? {
        return Err(ApiError::not_found(format!("there is no bug {id}")));
    }
    approve(watched, &BugFilter { ids, ..filter }, digest).await
}

async fn approve(watched: &WatchedSite, filter: &BugFilter, digest: String) -> ApiResult<Vec<Bug>> {
    manual_actions::approve_shown(&watched.ledger, filter, &digest).await?.ok_or_else(|| {
        ApiError::conflict("the diffs have changed since they were shown, so nothing was approved")
            .help("Look at them again.")
    })
}
