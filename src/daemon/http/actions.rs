//! What a person tells the ledger through the API: the same actions as on the command line.

use anyhow::Result;
use axum::Json;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use sitemend_heal::undo::{Undo, undo};
use sitemend_heal::{Request, actions, prevention};
use sitemend_ledger::{Bug, Filter, Order};
use sitemend_report as report;
use sitemend_rules::findings::SCHEMA;

use super::approvals::{self, Shown};
use super::bugs::{address, one_of, read_filter, read_occurrence_filter, to_json};
use super::{About, Answer, Problem, json_body};
use crate::log;
use crate::watch::Watch;

/// So many bugs are in memory at once, and others get the ledger's turn in between.
const IDS_AT_A_TIME: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    Approve,
    Ignore,
    Retry,
    Undo,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Why {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fix {
    target: String,
    to: Option<String>,
    #[serde(default)]
    unlink: bool,
    #[serde(default)]
    dry_run: bool,
}

fn reason(body: &[u8]) -> Answer<Option<String>> {
    Ok(json_body::<Why>(body, r#"{"reason": "…"}"#)?.reason.filter(|reason| !reason.trim().is_empty()))
}

fn action(about: &About) -> Answer<Action> {
    one_of("action", about.path.get("action").map_or("", String::as_str))
}

async fn ignore_or_retry(watch: &Watch, action: Action, filter: &Filter, reason: Option<&str>) -> Result<Vec<Bug>> {
    match action {
        Action::Ignore => actions::ignore(&watch.ledger, filter, reason).await,
        _ => actions::retry(&watch.ledger, filter).await,
    }
}

/// Logs what a person did, whatever came of it.
fn conclude(about: &About, what: &str, fills_pool: bool) -> Result<()> {
    log::info(&about.watch.name, "a person acted", json!({ "action": what, "id": about.id().ok() }));
    if fills_pool {
        about.watch.drain_soon();
    }
    about.watch.settle()
}

pub async fn on_one(mut about: About, body: Bytes) -> Answer {
    let action = action(&about)?;
    // A diff is written, and undone, as a whole.
    let filter = match action {
        Action::Ignore | Action::Retry => read_occurrence_filter(&mut about.query, &about.watch.config())?,
        Action::Approve | Action::Undo => Filter::default(),
    };
    about.query.finish()?;
    let act = async move |about: About| {
        let (watch, id) = (&about.watch, about.bug_id()?);
        let filter = Filter { ids: vec![id], ..filter };
        let changed = match action {
            Action::Undo => return undo_one(&about, id, &body).await,
            Action::Approve => approvals::approve_one(watch, id, Shown::read(&body)?).await?,
            _ => ignore_or_retry(watch, action, &filter, reason(&body)?.as_deref()).await?,
        };
        if changed.is_empty() {
            let status = watch.ledger.bug(id)?.status;
            let lacks = if filter.tells_occurrences_apart() { " and has no such occurrence to act on" } else { "" };
            return Err(Problem::refused(format!("bug {id} is {status}{lacks}, so nothing was changed")));
        }
        conclude(&about, &about.path["action"], true)?;
        Ok(Json(to_json(watch, changed.into_iter().map(Ok))?))
    };
    about.answer(act).await
}

async fn undo_one(about: &About, id: u64, body: &[u8]) -> Answer {
    reason(body)?;
    let watch = &about.watch;
    let undone = undo(&watch.config(), &watch.ledger, &Undo::Bugs(vec![id]), &watch.stop).await;
    conclude(about, "undo", false)?;
    let worked = undone.map_err(Problem::refused)?;
    match worked.bugs.iter().find_map(|entry| entry.refusal.as_ref()) {
        Some(why) => Err(Problem::refused(format!("the repair was not undone: {why}"))),
        None => Ok(Json(report::worked::to_json(&worked))),
    }
}

pub async fn on_many(mut about: About, body: Bytes) -> Answer {
    let (action, filter) = (action(&about)?, read_filter(&mut about.query, &about.watch.config())?);
    let act = async move |about: About| {
        let changed = match action {
            Action::Undo => return Err(Problem::bad("`undo` takes one bug at a time")),
            Action::Approve => approvals::approve_many(&about.watch, filter, Shown::read(&body)?).await?.len(),
            _ => ignore_or_retry_many(&about.watch, action, filter, reason(&body)?.as_deref()).await?,
        };
        conclude(&about, &about.path["action"], true)?;
        Ok(Json(json!({ "schema": SCHEMA, "changed": changed })))
    };
    about.answer(act).await
}

/// Returns the number of bugs that were changed.
async fn ignore_or_retry_many(watch: &Watch, action: Action, filter: Filter, reason: Option<&str>) -> Answer<usize> {
    if !filter.is_stated() && !filter.closed {
        return Err(Problem::bad("say which bugs\nGive a filter such as ?rule= or ?target=, or ?all=true."));
    }
    // As on the command line, `all` means every open bug to an action.
    let filter = Filter { closed: false, ..filter };
    let ids: Vec<u64> = watch.index()?.matching(&filter).map(|row| row.id).collect();
    let mut changed = 0;
    for ids in ids.chunks(IDS_AT_A_TIME) {
        let filter = Filter { candidates: Some(ids.into()), ..filter.clone() };
        changed += ignore_or_retry(watch, action, &filter, reason).await?.len();
    }
    Ok(changed)
}

pub async fn fix(about: About, body: Bytes) -> Answer {
    let (config, fix) = (about.watch.config(), json_body::<Fix>(&body, r#"{"target": "/old", "to": "/new"}"#)?);
    about.query.finish()?;
    let target = address(&fix.target, "target", &config)?;
    let order = match (&fix.to, fix.unlink) {
        (Some(to), false) => Order::Retarget(address(to, "to", &config)?),
        (None, true) => Order::Unlink,
        _ => return Err(Problem::bad("give either `to` or `unlink`")),
    };
    let act = async move |about: About| {
        let (watch, request) = (&about.watch, Request { dry_run: fix.dry_run, ..Request::default() });
        let site = watch.recent_site().await.map_err(Problem::refused)?;
        let filter = Filter { target: Some(target), closed: true, ..Filter::default() };
        let candidates = Some(watch.index()?.matching(&filter).map(|row| row.id).collect());
        let filter = Filter { candidates, ..filter };
        let worked = actions::fix(&site, &watch.ledger, filter, order, request, watch.stop.clone()).await;
        conclude(&about, "fix", false)?;
        Ok(Json(report::worked::to_json(&worked.map_err(Problem::refused)?)))
    };
    about.answer(act).await
}

pub async fn end_outage(about: About) -> Answer {
    let act = async |about: About| {
        if !about.watch.ledger.accept_outage().await? {
            return Err(Problem::refused("there is no outage to end"));
        }
        conclude(&about, "end outage", true)?;
        Ok(Json(json!({ "schema": SCHEMA })))
    };
    about.answer(act).await
}

pub async fn close_proposal(about: About, body: Bytes) -> Answer {
    let (id, reason) = (about.id()?, reason(&body)?);
    let act = async move |about: About| {
        let closed =
            prevention::close(&about.watch.ledger, &[id], reason.as_deref()).await.map_err(Problem::refused)?;
        conclude(&about, "close proposal", false)?;
        Ok(Json(prevention::to_json(&closed)))
    };
    about.answer(act).await
}
