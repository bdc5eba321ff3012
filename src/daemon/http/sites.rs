//! How each site stands, with its runs and proposals.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::State;
use clap::ValueEnum;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use sitemend_base::locked;
use sitemend_heal::prevention;
use sitemend_ledger::{BugStatus, RunRecord};
use sitemend_rules::findings::{SCHEMA_VERSION, Severity};

use super::{ApiResult, ApiState, SiteRequest};
use crate::bug_index::BugCounts;
use crate::run_blocking;
use crate::watched_site::WatchedSite;

pub async fn list(State(app): State<Arc<ApiState>>) -> ApiResult {
    let sites: Vec<Value> =
        run_blocking(async move || Ok(app.sites.all().iter().map(|watch| describe(watch)).collect())).await?;
    Ok(Json(json!({ "schema": SCHEMA_VERSION, "sites": sites })))
}

pub async fn one(about: SiteRequest) -> ApiResult {
    about.run_blocking(async |about| Ok(Json(describe(&about.site)))).await
}

/// The bugs, the open proposals and the day's repairs.
fn count(watch: &WatchedSite) -> Result<(BugCounts, usize, usize)> {
    let counts = watch.index()?.counts();
    let proposals = watch.ledger.guard_proposals()?.iter().filter(|proposal| proposal.closed.is_none()).count();
    Ok((counts, proposals, watch.repairs_today()?.len()))
}

/// A ledger that cannot be read is this site's trouble, and hides no other site.
fn describe(watch: &WatchedSite) -> Value {
    let (config, counted) = (watch.config(), count(watch));
    let ledger_trouble = counted.as_ref().err().map(|error| format!("{error:#}"));
    let (counts, proposals, repairs) = counted.unwrap_or_default();
    let repairs = json!({ "today": repairs, "cap": config.daemon.writes_per_day });
    let (last_sweep, trend) = {
        let trend = locked(&watch.trend);
        (trend.last_sweep.clone(), trend.points.clone())
    };
    let state = watch.state();
    let troubles = [
        ("sweep", &state.sweep_error),
        ("heal", &state.heal_error),
        ("config", &state.config_error),
        ("ledger", &ledger_trouble),
    ];
    let troubles: Map<_, _> =
        troubles.iter().filter_map(|(what, why)| Some(((*what).into(), json!(why.as_ref()?)))).collect();
    let open = Severity::value_variants().iter().map(|severity| counts.open(*severity)).sum::<usize>();
    let health = match () {
        () if state.sweep_error.is_some() || state.heal_error.is_some() || state.outage.is_some() => "failing",
        () if ledger_trouble.is_some() => "failing",
        () if open > 0 => "bugs",
        () if last_sweep.is_none() => "unknown",
        () => "clean",
    };
    let bugs: Map<_, _> =
        BugStatus::value_variants().iter().map(|one| (one.to_string(), counts.of(*one).into())).collect();
    json!({
        "name": watch.name, "url": config.url(), "mode": config.mode, "schedule": config.schedule.to_string(),
        "health": health, "activity": state.activity.or(state.scheduler.is_sweep_requested.then_some("sweeping")), "troubles": troubles,
        "outage": state.outage.as_ref().map(|outage| {
            json!({ "since": outage.since, "died": outage.died.len(), "were_alive": outage.were_alive, "reason": outage.reason })
        }),
        "last_sweep": last_sweep, "next_sweep": state.scheduler.next_sweep(&config, Timestamp::now()),
        "open": open, "bugs": bugs, "partly_ignored": counts.partly_ignored,
        "proposals": proposals, "repairs": repairs, "trend": trend,
        "revision": watch.ledger.revision(),
    })
}

/// Newest first.
pub async fn runs(mut about: SiteRequest) -> ApiResult {
    let paging = about.query.paging()?;
    about.query.finish()?;
    let list = async move |about: SiteRequest| {
        let runs: Vec<RunRecord> = about.site.ledger.runs().rev().collect::<Result<_>>()?;
        let standing = about.site.ledger.standing_repairs()?;
        let listed = paging.of(&runs).iter().map(|run| {
            let mut listed = json!(run);
            listed["repairs"] = standing.iter().filter(|write| write.run == run.id).count().into();
            listed
        });
        Ok(paging.describe(json!({ "schema": SCHEMA_VERSION, "runs": listed.collect::<Vec<_>>() }), runs.len()))
    };
    about.run_blocking(list).await
}

pub async fn proposals(mut about: SiteRequest) -> ApiResult {
    let all = about.query.flag("all")?;
    about.query.finish()?;
    let list = async move |about: SiteRequest| {
        let mut proposals = about.site.ledger.guard_proposals()?;
        proposals.retain(|proposal| all || proposal.closed.is_none());
        Ok(Json(prevention::to_json(&proposals)))
    };
    about.run_blocking(list).await
}
