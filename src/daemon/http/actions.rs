//! The routes by which a person acts on the ledger: the same actions as on the command line.

use anyhow::Result;
use axum::Json;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sitemend_heal::undo::{UndoTarget, undo};
use sitemend_heal::{HealRequest, manual_actions, prevention};
use sitemend_ledger::{Bug, BugFilter, ManualOverride};
use sitemend_report::bug_json::BugListJson;
use sitemend_report::heal_report::HealReportJson;
use sitemend_report::proposals::ProposalListJson;
use sitemend_rules::findings::SCHEMA_VERSION;
use tracing::info;
use utoipa::ToSchema;

use super::approvals::{self, ApprovalBody};
use super::bugs::bug_list;
use super::extractors::{ApiQuery, BugAction, NoQuery, SiteRequest, json_body, parse_variant};
use super::filters::{FilterQuery, OccurrenceQuery, parse_address};
use super::{ApiError, ApiResult};
use crate::watched_site::WatchedSite;

/// A bulk action has so many bugs in memory at once, and lets others use the ledger in between.
const IDS_AT_A_TIME: usize = 500;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReasonBody {
    reason: Option<String>,
}

fn read_reason(body: &[u8]) -> ApiResult<Option<String>> {
    Ok(json_body::<ReasonBody>(body, r#"{"reason": "…"}"#)?.reason.filter(|reason| !reason.trim().is_empty()))
}

async fn ignore_or_retry(
    site: &WatchedSite,
    action: BugAction,
    filter: &BugFilter,
    body: &[u8],
) -> ApiResult<Vec<Bug>> {
    let reason = read_reason(body)?;
    Ok(match action {
        BugAction::Ignore => manual_actions::ignore(&site.ledger, filter, reason.as_deref()).await?,
        _ => manual_actions::retry(&site.ledger, filter).await?,
    })
}

/// Logs what a person did, whatever came of it, and tells the site that its ledger has changed.
pub(super) fn finish_action(request: &SiteRequest, action: &str, fills_pool: bool) -> Result<()> {
    let token_name = request.caller.token_name.as_deref();
    info!(event = "a person acted", site = request.site.name, action, id = request.id().ok(), token_name);
    if fills_pool {
        request.site.drain_soon();
    }
    request.site.after_ledger_change()
}

/// Approve, ignore, retry or undo one bug
///
/// `approve` needs the bug's `digest`. `ignore` and `retry` may choose occurrences by `target`, `cause` or `key`.
/// 409 if the bug's status does not allow it, its diff has changed, or the undo is refused.
#[utoipa::path(post, path = "/api/sites/{site}/bugs/{id}/{action}", operation_id = "actOnBug", security(("token" = [])),
    params(OccurrenceQuery), request_body = Option<ApprovalBody>, responses((status = OK, body = BugListJson)))]
pub(crate) async fn act_on_bug(request: SiteRequest, uri: Uri, body: Bytes) -> ApiResult<Response> {
    let action = parse_variant("action", &request.path.action)?;
    let filter = match action {
        BugAction::Ignore | BugAction::Retry => {
            ApiQuery::<OccurrenceQuery>::parse(&uri)?.0.into_filter(&request.site.config())?
        }
        // A diff is written, and undone, as a whole.
        BugAction::Approve | BugAction::Undo => ApiQuery::<NoQuery>::parse(&uri).map(|_| BugFilter::default())?,
    };
    let act = async move |request: SiteRequest| {
        let (site, id) = (&request.site, request.bug_id()?);
        let filter = BugFilter { ids: vec![id], ..filter };
        let changed = match action {
            BugAction::Undo => {
                read_reason(&body)?;
                return Ok(run_undo(&request, UndoTarget::Bugs(vec![id])).await?.into_response());
            }
            BugAction::Approve => approvals::approve_one(site, id, ApprovalBody::read(&body)?).await?,
            BugAction::Ignore | BugAction::Retry => ignore_or_retry(site, action, &filter, &body).await?,
        };
        if changed.is_empty() {
            let status = site.ledger.bug(id)?.status;
            let lacks = if filter.tells_occurrences_apart() { " and has no such occurrence to act on" } else { "" };
            return Err(ApiError::conflict(format!("bug {id} is {status}{lacks}, so nothing was changed")));
        }
        finish_action(&request, &request.path.action, true)?;
        Ok(Json(bug_list(&site.ledger, changed.into_iter().map(Ok))?).into_response())
    };
    request.run_blocking(act).await
}

pub(super) async fn run_undo(request: &SiteRequest, target: UndoTarget) -> ApiResult<Json<HealReportJson>> {
    let site = &request.site;
    let undone = undo(&site.config(), &site.ledger, &target, &site.stop).await;
    finish_action(request, "undo", false)?;
    let report = undone.map_err(ApiError::conflict)?;
    match report.bugs.iter().find_map(|details| details.undo_refusal.as_ref()) {
        Some(why) => Err(ApiError::conflict(format!("the repair was not undone: {why}"))),
        None => Ok(Json(HealReportJson::of(&report))),
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct BulkResultJson {
    schema: u32,
    changed: usize,
}

/// Approve diffs, or ignore or retry the occurrences that a filter chooses
///
/// `approve` needs the `ids` and `digest` that `approval` gave, and is 409 if any of those diffs has changed.
/// `ignore` and `retry` need a filter that is not blank, or `all=true`. `undo` takes one bug at a time.
#[utoipa::path(post, path = "/api/sites/{site}/bulk/{action}", operation_id = "actOnBugs", security(("token" = [])),
    params(FilterQuery), request_body = Option<ApprovalBody>, responses((status = OK, body = BulkResultJson)))]
pub(crate) async fn act_on_bugs(
    request: SiteRequest,
    ApiQuery(query): ApiQuery<FilterQuery>,
    body: Bytes,
) -> ApiResult<Json<BulkResultJson>> {
    let (action, filter) = (parse_variant("action", &request.path.action)?, query.into_filter(&request.site.config())?);
    let act = async move |request: SiteRequest| {
        let site = &request.site;
        let changed = match action {
            BugAction::Undo => {
                return Err(ApiError::bad_request("`undo` takes one bug at a time")
                    .help("For a cause or a run, use changes/undo."));
            }
            BugAction::Approve => approvals::approve_many(site, filter, ApprovalBody::read(&body)?).await?.len(),
            BugAction::Ignore | BugAction::Retry => act_in_bulk(site, action, filter, &body).await?,
        };
        finish_action(&request, &request.path.action, true)?;
        Ok(Json(BulkResultJson { schema: SCHEMA_VERSION, changed }))
    };
    request.run_blocking(act).await
}

/// Ignores or retries all that the filter chooses. Returns the number of bugs that were changed.
async fn act_in_bulk(site: &WatchedSite, action: BugAction, filter: BugFilter, body: &[u8]) -> ApiResult<usize> {
    // A bad body is refused even if no bug matches.
    read_reason(body)?;
    if !filter.has_criteria() && !filter.closed {
        let error = ApiError::bad_request("say which bugs");
        return Err(error.help("Give a filter such as ?rule= or ?target=, or ?all=true."));
    }
    // As on the command line, `all` means every open bug to an action.
    let filter = BugFilter { closed: false, ..filter };
    let ids: Vec<u64> = site.index()?.matching(&filter).map(|row| row.id).collect();
    let mut changed = 0;
    for ids in ids.chunks(IDS_AT_A_TIME) {
        let filter = BugFilter { candidates: Some(ids.into()), ..filter.clone() };
        changed += ignore_or_retry(site, action, &filter, body).await?.len();
    }
    Ok(changed)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FixLinkBody {
    target: String,
    /// Must answer 200.
    to: Option<String>,
    #[serde(default)]
    unlink: bool,
    #[serde(default)]
    dry_run: bool,
}

/// Give a dead link its right address, or unlink it, on every page
///
/// That includes the same link with a query that names no other page, such as `?utm_source=x` or `?page=2`, unless it
/// was ignored or undone. A repointed link keeps its own query.
#[utoipa::path(post, path = "/api/sites/{site}/fix", operation_id = "fixLink", security(("token" = [])),
    request_body = FixLinkBody, responses((status = OK, body = HealReportJson)))]
pub(super) async fn fix_link(
    request: SiteRequest,
    _: ApiQuery<NoQuery>,
    body: Bytes,
) -> ApiResult<Json<HealReportJson>> {
    let fix: FixLinkBody = json_body(&body, r#"{"target": "/old", "to": "/new"}"#)?;
    let target = parse_address(&fix.target, "target", &request.site.config())?;
    let remedy = match (&fix.to, fix.unlink) {
        (Some(to), false) => ManualOverride::Retarget(parse_address(to, "to", &request.site.config())?),
        (None, true) => ManualOverride::Unlink,
        _ => return Err(ApiError::bad_request("give either `to` or `unlink`")),
    };
    let act = async move |request: SiteRequest| {
        let (watched, heal) = (&request.site, HealRequest { dry_run: fix.dry_run, ..sitemend_mcp::heal_request() });
        let site = watched.recent_site().await.map_err(ApiError::conflict)?;
        let mut filter = BugFilter { target: Some(target), any_query: true, closed: true, ..BugFilter::default() };
        filter.candidates = Some(watched.index()?.matching(&filter).map(|row| row.id).collect());
        let fixed = manual_actions::fix(&site, &watched.ledger, filter, remedy, heal, watched.stop.clone()).await;
        finish_action(&request, "fix", false)?;
        Ok(Json(HealReportJson::of(&fixed.map_err(ApiError::conflict)?)))
    };
    request.run_blocking(act).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct DoneJson {
    schema: u32,
}

/// Accept the site as it is now: what is missing is gone for good
#[utoipa::path(post, path = "/api/sites/{site}/outage/end", operation_id = "endOutage", security(("token" = [])),
    responses((status = OK, body = DoneJson)))]
pub(crate) async fn end_outage(request: SiteRequest) -> ApiResult<Json<DoneJson>> {
    let act = async |request: SiteRequest| {
        if !request.site.ledger.accept_outage().await? {
            return Err(ApiError::conflict("there is no outage to end"));
        }
        finish_action(&request, "end outage", true)?;
        Ok(Json(DoneJson { schema: SCHEMA_VERSION }))
    };
    request.run_blocking(act).await
}

/// Close a piece of prevention's advice
#[utoipa::path(post, path = "/api/sites/{site}/proposals/{id}/close", operation_id = "closeProposal",
    security(("token" = [])), request_body = Option<ReasonBody>, responses((status = OK, body = ProposalListJson)))]
pub(super) async fn close_proposal(request: SiteRequest, body: Bytes) -> ApiResult<Json<ProposalListJson>> {
    let (id, reason) = (request.id()?, read_reason(&body)?);
    let act = async move |request: SiteRequest| {
        let closed =
            prevention::close(&request.site.ledger, &[id], reason.as_deref()).await.map_err(ApiError::conflict)?;
        finish_action(&request, "close proposal", false)?;
        Ok(Json(ProposalListJson::of(&closed)))
    };
    request.run_blocking(act).await
}
