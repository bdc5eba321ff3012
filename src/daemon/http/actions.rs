//! What a person tells the ledger through the API: the same actions as on the command line.

use anyhow::Result;
use axum::Json;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::bugs::{Choice, address, one_of, to_json};
use super::{About, Answer, Problem, json_body};
use crate::daemon::log;
use crate::daemon::watch::Watch;
use crate::findings::SCHEMA;
use crate::heal::undo::{Undo, undo};
use crate::heal::{Request, actions};
use crate::ledger::{Bug, Filter, Order, Status};
use crate::prevention;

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

async fn change(watch: &Watch, action: Action, filter: &Filter, reason: Option<&str>) -> Answer<Vec<Bug>> {
    Ok(match action {
        Action::Approve => actions::approve(&watch.ledger, filter).await?,
        Action::Ignore => actions::ignore(&watch.ledger, filter, reason).await?,
        Action::Retry => actions::retry(&watch.ledger, filter).await?,
        Action::Undo => return Err(Problem::bad("`undo` takes one bug at a time")),
    })
}

/// Logs what a person did, whatever came of it.
fn conclude(about: &About, what: &str, fills_pool: bool) -> Result<()> {
    log::info(&about.watch.name, "a person acted", json!({ "action": what, "id": about.id().ok() }));
    if fills_pool {
        about.watch.drain_soon();
    }
    about.watch.settle()
}

pub async fn on_one(about: About, body: Bytes) -> Answer {
    let (action, reason) = (action(&about)?, reason(&body)?);
    about.query.finish()?;
    let act = async move |about: About| {
        let (watch, id) = (&about.watch, about.bug_id()?);
        if action == Action::Undo {
            let undone = undo(&watch.config(), &watch.ledger, &Undo::Bugs(vec![id]), &watch.stop).await;
            conclude(&about, "undo", false)?;
            let worked = undone.map_err(Problem::refused)?;
            return match worked.bugs.iter().find_map(|entry| entry.refusal.as_ref()) {
                Some(why) => Err(Problem::refused(format!("the repair was not undone: {why}"))),
                None => Ok(Json(worked.to_json())),
            };
        }
        let changed = change(watch, action, &Filter { ids: vec![id], ..Filter::default() }, reason.as_deref()).await?;
        if changed.is_empty() {
            return Err(Problem::refused(format!(
                "bug {id} is {}, so nothing was changed",
                watch.ledger.bug(id)?.status
            )));
        }
        conclude(&about, &about.path["action"], true)?;
        Ok(Json(to_json(watch, changed.into_iter().map(Ok))?))
    };
    about.answer(act).await
}

pub async fn on_many(mut about: About, body: Bytes) -> Answer {
    let (action, reason) = (action(&about)?, reason(&body)?);
    let choice = Choice::read(&mut about.query, &about.watch.config())?;
    if !choice.is_stated {
        return Err(Problem::bad("say which bugs\nGive a filter such as ?rule= or ?target=, or ?all=true."));
    }
    let act = async move |about: About| {
        let watch = &about.watch;
        let ids: Vec<u64> = {
            let index = watch.index()?;
            let mut rows = choice.rows(&index);
            // As on the command line, what a person has ignored or undone is not released by a mere filter.
            rows.retain(|row| row.status.is_open() || choice.filter.is_explicit());
            rows.retain(|row| action != Action::Retry || !row.has_order || row.status == Status::Ignored);
            rows.iter().map(|row| row.id).collect()
        };
        let mut changed = 0;
        for ids in ids.chunks(IDS_AT_A_TIME) {
            let filter = Filter { ids: ids.into(), ..choice.filter.clone() };
            changed += change(watch, action, &filter, reason.as_deref()).await?.len();
        }
        conclude(&about, &about.path["action"], true)?;
        Ok(Json(json!({ "schema": SCHEMA, "changed": changed })))
    };
    about.answer(act).await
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
        // With no id, the ledger is searched, and the refusal says why.
        let ids = watch.index()?.linking_to(&target).collect();
        let filter = Filter { ids, target: Some(target), ..Filter::default() };
        let worked = actions::fix(&site, &watch.ledger, filter, order, request, watch.stop.clone()).await;
        conclude(&about, "fix", false)?;
        Ok(Json(worked.map_err(Problem::refused)?.to_json()))
    };
    about.answer(act).await
}

pub async fn end_outage(about: About) -> Answer {
    let act = async |about: About| {
        if !actions::clear_outage(&about.watch.ledger).await? {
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
