//! The routes that list and show bugs.

use anyhow::Result;
use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Serialize;
use sitemend_heal::results::BugDetails;
use sitemend_ledger::{Bug, Ledger};
use sitemend_report::bug_causes::CauseCount;
use sitemend_report::bug_json::{BugJson, BugListJson};
use sitemend_report::diff::{self, DiffLine};
use sitemend_rules::findings::SCHEMA_VERSION;
use utoipa::ToSchema;

use super::extractors::{ApiQuery, SiteRequest};
use super::filters::{ListPosition, ListQuery};
use super::{ApiError, ApiResult};
use crate::watched_site::screenshots;

/// Reads the bugs' notes, and gives both as JSON.
pub(crate) fn bug_list(ledger: &Ledger, bugs: impl IntoIterator<Item = Result<Bug>>) -> Result<BugListJson> {
    let details = bugs.into_iter().map(|bug| BugDetails::read(ledger, bug?, None));
    Ok(BugListJson::of(&details.collect::<Result<Vec<_>>>()?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct BugPage {
    #[serde(flatten)]
    bugs: BugListJson,
    #[serde(flatten)]
    position: ListPosition,
}

/// Bugs, oldest first, as `sitemend bugs --format json` prints them
#[utoipa::path(get, path = "/api/sites/{site}/bugs", operation_id = "listBugs", params(ListQuery),
    responses((status = OK, body = BugPage)))]
pub(crate) async fn list_bugs(request: SiteRequest, ApiQuery(query): ApiQuery<ListQuery>) -> ApiResult<Json<BugPage>> {
    let filter = query.filter.into_filter(&request.site.config())?;
    let ids: Vec<u64> = request.site.index()?.matching(&filter).map(|row| row.id).collect();
    let (ids, position) = query.paging.page_of(&ids);
    let ledger = &request.site.ledger;
    Ok(Json(BugPage { bugs: bug_list(ledger, ids.iter().map(|id| ledger.bug(*id)))?, position }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct CausePage {
    schema: u32,
    causes: Vec<CauseCount>,
    bugs: usize,
    #[serde(flatten)]
    position: ListPosition,
}

/// Occurrences grouped by status, rule and cause
///
/// A bug counts under each of its causes.
#[utoipa::path(get, path = "/api/sites/{site}/causes", operation_id = "listCauses", params(ListQuery),
    responses((status = OK, body = CausePage)))]
pub(super) async fn list_causes(
    request: SiteRequest,
    ApiQuery(query): ApiQuery<ListQuery>,
) -> ApiResult<Json<CausePage>> {
    let (filter, index) = (query.filter.into_filter(&request.site.config())?, request.site.index()?);
    let (causes, bugs) = (index.causes(&filter), index.matching(&filter).count());
    let (causes, position) = query.paging.page_of(&causes);
    Ok(Json(CausePage { schema: SCHEMA_VERSION, causes: causes.to_vec(), bugs, position }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct OneBugJson {
    schema: u32,
    bugs: Vec<BugViewJson>,
}

/// A bug, with what the dashboard needs to show it.
#[derive(Serialize, ToSchema)]
struct BugViewJson {
    #[serde(flatten)]
    bug: BugJson,
    written_lines: Vec<DiffLine>,
    proposed_lines: Vec<DiffLine>,
    url: String,
    screenshot: bool,
    undoable: bool,
}

/// One bug with its diffs
#[utoipa::path(get, path = "/api/sites/{site}/bugs/{id}", operation_id = "getBug",
    responses((status = OK, body = OneBugJson)))]
pub(crate) async fn get_bug(request: SiteRequest) -> ApiResult<Json<OneBugJson>> {
    let (ledger, config) = (&request.site.ledger, request.site.config());
    let details = BugDetails::read(ledger, ledger.bug(request.bug_id()?)?, Some(&|_| true))?;
    let BugDetails { bug, diffs, .. } = &details;
    // The proposal's diff is the last.
    let (written, proposed) = diffs.split_at(diffs.len() - usize::from(bug.proposal.is_some()));
    let view = BugViewJson {
        bug: BugJson::of(&details),
        written_lines: written.iter().flat_map(|text| diff::lines(text)).collect(),
        proposed_lines: proposed.iter().flat_map(|text| diff::lines(text)).collect(),
        url: bug.url(config.url()).into(),
        screenshot: screenshots::find(bug, &config).is_some(),
        undoable: ledger.standing_repairs()?.iter().any(|write| write.bug == bug.id),
    };
    Ok(Json(OneBugJson { schema: SCHEMA_VERSION, bugs: vec![view] }))
}

/// The page where Chrome saw the fault
#[utoipa::path(get, path = "/api/sites/{site}/bugs/{id}/screenshot", operation_id = "getScreenshot",
    responses((status = OK, content_type = "image/png")))]
pub(crate) async fn get_screenshot(request: SiteRequest) -> ApiResult<impl IntoResponse> {
    let file = screenshots::find(&request.site.ledger.bug(request.bug_id()?)?, &request.site.config());
    let picture = file.and_then(|file| std::fs::read(file).ok());
    Ok(([(CONTENT_TYPE, "image/png")], picture.ok_or_else(|| ApiError::not_found("this bug has no screenshot"))?))
}
