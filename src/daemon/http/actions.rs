//! What a person tells the ledger through the API: the same actions as on the command line.

use anyhow::Result;
use axum::Json;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use sitemend_heal::undo::{UndoTarget, undo};
use sitemend_heal::{HealRequest, manual_actions, prevention};
use sitemend_ledger::{Bug, BugFilter, ManualOverride};
use sitemend_report as report;
use sitemend_rules::findings::SCHEMA_VERSION;
use tracing::info;

use super::approvals::{self, ApprovalBody};
use super::bugs::{address, one_of, read_filter, read_occurrence_filter, to_json};
use super::{ApiError, ApiResult, SiteRequest, json_body};
use crate::watched_site::WatchedSite;

/// So many bugs are in memory at once, and others get the ledger's turn in between.
const IDS_AT_A_TIME: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum BugAction {
    Approve,
    Ignore,
    Retry,
    Undo,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReasonBody {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FixLinkBody {
    target: String,
    to: Option<String>,
    #[serde(default)]
    unlink: bool,
    #[serde(default)]
    dry_run: bool,
}

fn reason(body: &[u8]) -> ApiResult<Option<String>> {
    Ok(json_body::<ReasonBody>(body, r#"{"reason": "…"}"#)?.reason.filter(|reason| !reason.trim().is_empty()))
}

fn action(about: &SiteRequest) -> ApiResult<BugAction> {
    one_of("action", about.path.get("action").map_or("", String::as_str))
}

async fn ignore_or_retry(
    watch: &WatchedSite,
    action: BugAction,
    filter: &BugFilter,
    reason: Option<&str>,
) -> Result<Vec<Bug>> {
    match action {
        BugAction::Ignore => manual_actions::ignore(&watch.ledger, filter, reason).await,
        _ => manual_actions::retry(&watch.ledger, filter).await,
    }
}

/// Logs what a person did, whatever came of it.
fn finish_action(about: &SiteRequest, what: &str, fills_pool: bool) -> Result<()> {
    info!(event = "a person acted", site = about.site.name, action = what, id = about.id().ok());
    if fills_pool {
        about.site.drain_soon();
    }
    about.site.after_ledger_change()
}

pub async fn act_on_bug(mut about: SiteRequest, body: Bytes) -> ApiResult {
    let action = action(&about)?;
    // A diff is written, and undone, as a whole.
    let filter = match action {
        BugAction::Ignore | BugAction::Retry => read_occurrence_filter(&mut about.query, &about.site.config())?,
        BugAction::Approve | BugAction::Undo => BugFilter::default(),
    };
    about.query.finish()?;
    let act = async move |about: SiteRequest| {
        let (watch, id) = (&about.site, about.bug_id()?);
        let filter = BugFilter { ids: vec![id], ..filter };
        let changed = match action {
            BugAction::Undo => return undo_one(&about, id, &body).await,
            BugAction::Approve => approvals::approve_one(watch, id, ApprovalBody::read(&body)?).await?,
            _ => ignore_or_retry(watch, action, &filter, reason(&body)?.as_deref()).await?,
        };
        if changed.is_empty() {
            let status = watch.ledger.bug(id)?.status;
            let lacks = if filter.tells_occurrences_apart() { " and has no such occurrence to act on" } else { "" };
            return Err(ApiError::conflict(format!("bug {id} is {status}{lacks}, so nothing was changed")));
        }
        finish_action(&about, &about.path["action"], true)?;
        Ok(Json(to_json(watch, changed.into_iter().map(Ok))?))
    };
    about.run_blocking(act).await
}

async fn undo_one(about: &SiteRequest, id: u64, body: &[u8]) -> ApiResult {
    reason(body)?;
    let watch = &about.site;
    let undone = undo(&watch.config(), &watch.ledger, &UndoTarget::Bugs(vec![id]), &watch.stop).await;
    finish_action(about, "undo", false)?;
    let worked = undone.map_err(ApiError::conflict)?;
    match worked.bugs.iter().find_map(|entry| entry.undo_refusal.as_ref()) {
        Some(why) => Err(ApiError::conflict(format!("the repair was not undone: {why}"))),
        None => Ok(Json(report::heal_report::to_json(&worked))),
    }
}

pub async fn act_on_bugs(mut about: SiteRequest, body: Bytes) -> ApiResult {
    let (action, filter) = (action(&about)?, read_filter(&mut about.query, &about.site.config())?);
    let act = async move |about: SiteRequest| {
        let changed = match action {
            BugAction::Undo => return Err(ApiError::bad_request("`undo` takes one bug at a time")),
            BugAction::Approve => approvals::approve_many(&about.site, filter, ApprovalBody::read(&body)?).await?.len(),
            _ => ignore_or_retry_many(&about.site, action, filter, reason(&body)?.as_deref()).await?,
        };
        finish_action(&about, &about.path["action"], true)?;
        Ok(Json(json!({ "schema": SCHEMA_VERSION, "changed": changed })))
    };
    about.run_blocking(act).await
}

/// Returns the number of bugs that were changed.
async fn ignore_or_retry_many(
    watch: &WatchedSite,
    action: BugAction,
    filter: BugFilter,
    reason: Option<&str>,
) -> ApiResult<usize> {
    if !filter.has_criteria() && !filter.closed {
        return Err(ApiError::bad_request("say which bugs\nGive a filter such as ?rule= or ?target=, or ?all=true."));
    }
    // As on the command line, `all` means every open bug to an action.
    let filter = BugFilter { closed: false, ..filter };
    let ids: Vec<u64> = watch.index()?.matching(&filter).map(|row| row.id).collect();
    let mut changed = 0;
    for ids in ids.chunks(IDS_AT_A_TIME) {
        let filter = BugFilter { candidates: Some(ids.into()), ..filter.clone() };
        changed += ignore_or_retry(watch, action, &filter, reason).await?.len();
    }
    Ok(changed)
}

pub async fn fix(about: SiteRequest, body: Bytes) -> ApiResult {
    let (config, fix) = (about.site.config(), json_body::<FixLinkBody>(&body, r#"{"target": "/old", "to": "/new"}"#)?);
    about.query.finish()?;
    let target = address(&fix.target, "target", &config)?;
    let order = match (&fix.to, fix.unlink) {
        (Some(to), false) => ManualOverride::Retarget(address(to, "to", &config)?),
        (None, true) => ManualOverride::Unlink,
        _ => return Err(ApiError::bad_request("give either `to` or `unlink`")),
    };
    let act = async move |about: SiteRequest| {
        let (watch, request) = (&about.site, HealRequest { dry_run: fix.dry_run, ..HealRequest::default() });
        let site = watch.recent_site().await.map_err(ApiError::conflict)?;
        let filter = BugFilter { target: Some(target), closed: true, ..BugFilter::default() };
        let candidates = Some(watch.index()?.matching(&filter).map(|row| row.id).collect());
        let filter = BugFilter { candidates, ..filter };
        let worked = manual_actions::fix(&site, &watch.ledger, filter, order, request, watch.stop.clone()).await;
        finish_action(&about, "fix", false)?;
        Ok(Json(report::heal_report::to_json(&worked.map_err(ApiError::conflict)?)))
    };
    about.run_blocking(act).await
}

pub async fn end_outage(about: SiteRequest) -> ApiResult {
    let act = async |about: SiteRequest| {
        if !about.site.ledger.accept_outage().await? {
            return Err(ApiError::conflict("there is no outage to end"));
        }
        finish_action(&about, "end outage", true)?;
        Ok(Json(json!({ "schema": SCHEMA_VERSION })))
    };
    about.run_blocking(act).await
}

pub async fn close_proposal(about: SiteRequest, body: Bytes) -> ApiResult {
    let (id, reason) = (about.id()?, reason(&body)?);
    let act = async move |about: SiteRequest| {
        let closed =
            prevention::close(&about.site.ledger, &[id], reason.as_deref()).await.map_err(ApiError::conflict)?;
        finish_action(&about, "close proposal", false)?;
        Ok(Json(prevention::to_json(&closed)))
    };
    about.run_blocking(act).await
}
