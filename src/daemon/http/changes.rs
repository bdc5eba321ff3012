//! The routes that list what sitemend has written, and take back a change, the changes for a cause, or a run.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sitemend_heal::results::changes::{self, ChangeHeader};
use sitemend_heal::undo::{UndoTarget, undo};
use sitemend_ledger::BugFilter;
use sitemend_report::diff;
use sitemend_report::heal_report::HealReportJson;
use sitemend_rules::findings::SCHEMA_VERSION;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::actions::{finish_action, run_undo};
use super::extractors::{ApiQuery, NoQuery, SiteRequest};
use super::filters::{ListPosition, Paging};
use super::{ApiError, ApiResult};

/// Each change is read from an undo record, which holds its whole document twice.
const MAX_CHANGES: usize = 100;

/// Chooses the changes of a run, or those for a cause.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ChangeFilter {
    /// A run's number.
    #[param(value_type = u64, required = false)]
    run: Option<u64>,
    /// A rule's slug.
    rule: Option<String>,
    /// A cause that the change repaired, exactly as `causes` gives it.
    cause: Option<String>,
}

impl ChangeFilter {
    fn matches(&self, change: &ChangeHeader) -> bool {
        self.run.is_none_or(|run| run == change.run)
            && self.rule.as_ref().is_none_or(|rule| rule == change.rule.as_str())
            && self.cause.as_ref().is_none_or(|cause| change.causes.contains(cause))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChangeSearch {
    /// Words in a change's page, rule or causes.
    q: Option<String>,
    /// Only changes that have not been taken back.
    #[serde(default)]
    standing: bool,
}

#[derive(Deserialize)]
pub(super) struct ChangeQuery {
    #[serde(flatten)]
    filter: ChangeFilter,
    #[serde(flatten)]
    search: ChangeSearch,
    #[serde(flatten)]
    paging: Paging,
}

impl IntoParams for ChangeQuery {
    fn into_params(location: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        [ChangeFilter::into_params(&location), ChangeSearch::into_params(&location), Paging::into_params(&location)]
            .concat()
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ChangePage {
    schema: u32,
    /// As `sitemend changes --format json` prints them. Each also has the `lines` of its diff, and the `causes` that it
    /// repaired. Its `run_changes`, and each cause's `changes`, count those of that run or cause that still stand.
    #[schema(value_type = Vec<Object>)]
    changes: Value,
    #[serde(flatten)]
    position: ListPosition,
}

/// What sitemend has written, newest first
///
/// `limit` is 100 at most.
#[utoipa::path(get, path = "/api/sites/{site}/changes", operation_id = "listChanges", params(ChangeQuery),
    responses((status = OK, body = ChangePage)))]
pub(super) async fn list_changes(
    SiteRequest { site, .. }: SiteRequest,
    ApiQuery(ChangeQuery { filter, search, paging }): ApiQuery<ChangeQuery>,
) -> ApiResult<Json<ChangePage>> {
    let all = changes::headers(&site.ledger, site.config().url().as_str())?;
    let words = BugFilter::words_of(&search.q.unwrap_or_default());
    let is_wanted = |change: &&ChangeHeader| {
        filter.matches(change) && (change.is_standing || !search.standing) && has_words(change, &words)
    };
    let wanted: Vec<&ChangeHeader> = all.iter().rev().filter(is_wanted).collect();
    let (headers, position) = paging.at_most(MAX_CHANGES).page_of(&wanted);
    let mut shown = changes::read_by_id(&site.ledger, &Vec::from_iter(headers.iter().map(|change| change.id)))?;
    shown.reverse();

    let (mut by_run, mut by_cause) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
    for change in all.iter().filter(|change| change.is_standing) {
        *by_run.entry(change.run).or_default() += 1;
        change.causes.iter().for_each(|cause| *by_cause.entry((&change.rule, cause)).or_default() += 1);
    }
    let mut changes = sitemend_report::changes::to_json(&shown);
    for (index, change) in shown.iter().enumerate() {
        let Some(header) = headers.iter().find(|header| header.id == change.write.id) else { continue };
        let counted = |cause| json!({ "cause": cause, "changes": by_cause.get(&(&header.rule, cause)).unwrap_or(&0) });
        changes[index]["causes"] = header.causes.iter().map(counted).collect();
        changes[index]["run_changes"] = json!(by_run.get(&header.run).unwrap_or(&0));
        changes[index]["lines"] = json!(diff::lines(&change.diff));
    }
    Ok(Json(ChangePage { schema: SCHEMA_VERSION, changes, position }))
}

fn has_words(change: &ChangeHeader, words: &[String]) -> bool {
    words.iter().all(|word| {
        let mut texts = change.causes.iter().map(String::as_str).chain([&*change.page, change.rule.as_str()]);
        texts.any(|text| text.to_lowercase().contains(word))
    })
}

/// Take back every change of a run, or every change for a cause
///
/// It needs either `run`, or `rule` and `cause`. A change is taken back as a whole, with anything else that it repaired.
/// One that cannot be taken back does not stop the others: its bug has `undone: false`, and its last note says why.
/// 409 if no such change stands.
#[utoipa::path(post, path = "/api/sites/{site}/changes/undo", operation_id = "undoChanges", params(ChangeFilter),
    security(("token" = [])), responses((status = OK, body = HealReportJson)))]
pub(super) async fn undo_changes(
    request: SiteRequest,
    ApiQuery(filter): ApiQuery<ChangeFilter>,
) -> ApiResult<Json<HealReportJson>> {
    let act = async move |request: SiteRequest| {
        let (site, config) = (&request.site, request.site.config());
        let target = match (filter.run, &filter.rule, &filter.cause) {
            (Some(run), None, None) => UndoTarget::Run(run),
            (None, Some(_), Some(_)) => {
                let all = changes::headers(&site.ledger, config.url().as_str())?;
                UndoTarget::Changes(BTreeSet::from_iter(all.iter().filter(|one| filter.matches(one)).map(|one| one.id)))
            }
            _ => return Err(ApiError::bad_request("say which changes").help("Give ?run=, or ?rule= and ?cause=.")),
        };
        let undone = undo(&config, &site.ledger, &target, &site.stop).await;
        finish_action(&request, "undo", false)?;
        Ok(Json(HealReportJson::of(&undone.map_err(ApiError::conflict)?)))
    };
    request.run_blocking(act).await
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
