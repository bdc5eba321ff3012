//! The routes that list what sitemend has written, and take one change back.

use axum::Json;
use serde::Serialize;
use serde_json::{Value, json};
use sitemend_heal::results::changes;
use sitemend_heal::undo::UndoTarget;
use sitemend_report::diff;
use sitemend_report::heal_report::HealReportJson;
use sitemend_rules::findings::SCHEMA_VERSION;
use utoipa::ToSchema;

use super::actions::run_undo;
use super::extractors::{ApiQuery, NoQuery, SiteRequest};
use super::filters::{ListPosition, Paging};
use super::{ApiError, ApiResult};

/// Each change is read from an undo record, which holds its whole document twice.
const MAX_CHANGES: usize = 100;

#[derive(Serialize, ToSchema)]
pub(super) struct ChangePage {
    schema: u32,
    /// As `sitemend changes --format json` prints them, each with the `lines` of its diff.
    #[schema(value_type = Vec<Object>)]
    changes: Value,
    #[serde(flatten)]
    position: ListPosition,
}

/// What sitemend has written, newest first
///
/// `limit` is 100 at most.
#[utoipa::path(get, path = "/api/sites/{site}/changes", operation_id = "listChanges", params(Paging),
    responses((status = OK, body = ChangePage)))]
pub(super) async fn list_changes(
    SiteRequest { site, .. }: SiteRequest,
    ApiQuery(paging): ApiQuery<Paging>,
) -> ApiResult<Json<ChangePage>> {
    let ids: Vec<u64> = changes::ids(&site.ledger)?.into_iter().rev().collect();
    let (ids, position) = paging.at_most(MAX_CHANGES).page_of(&ids);
    let mut shown = changes::read_by_id(&site.ledger, ids)?;
    shown.reverse();
    let mut changes = sitemend_report::changes::to_json(&shown);
    for (index, change) in shown.iter().enumerate() {
        changes[index]["lines"] = json!(diff::lines(&change.diff));
    }
    Ok(Json(ChangePage { schema: SCHEMA_VERSION, changes, position }))
}

/// Take back this one change
///
/// Later edits are kept. 409 if it was taken back already, or the undo is refused.
#[utoipa::path(post, path = "/api/sites/{site}/changes/{id}/undo", operation_id = "undoChange",
    security(("token" = [])), responses((status = OK, body = HealReportJson)))]
pub(super) async fn undo_change(request: SiteRequest, _: ApiQuery<NoQuery>) -> ApiResult<Json<HealReportJson>> {
    let id = request.id()?;
    let act = async move |request: SiteRequest| {
        if !changes::ids(&request.site.ledger)?.contains(&id) {
            return Err(ApiError::not_found(format!("there is no change {id}")));
        }
        run_undo(&request, UndoTarget::Change(id)).await
    };
    request.run_blocking(act).await
}
