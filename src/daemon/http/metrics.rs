//! The routes for monitoring: `/healthz`, and `/metrics` in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use jiff::Timestamp;
use serde::Serialize;
use sitemend_rules::Slug;
use sitemend_stores::wordpress::PLUGIN_PROTOCOL;
use utoipa::ToSchema;

use super::ApiState;
use super::caller::Caller;
use super::sites::SiteJson;
use crate::watched_site::WatchedSite;

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
pub(super) enum HealthJson {
    Ok {
        /// The protocol of the WordPress plugin that goes with this daemon.
        wordpress_plugin: u64,
    },
}

/// Whether the daemon is running
///
/// `wordpress_plugin` is the protocol of the plugin that goes with it.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = HealthJson)))]
pub(super) async fn health() -> Json<HealthJson> {
    Json(HealthJson::Ok { wordpress_plugin: PLUGIN_PROTOCOL })
}

/// Each metric's help text and lines. A name that ends in `_total` is a counter.
#[derive(Default)]
struct Metrics(BTreeMap<&'static str, (&'static str, String)>);

impl Metrics {
    fn add(&mut self, name: &'static str, help: &'static str, labels: &[(&str, &str)], value: f64) {
        let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels: Vec<String> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
        self.0.entry(name).or_insert((help, String::new())).1 +=
            &format!("sitemend_{name}{{{}}} {value}\n", labels.join(","));
    }

    fn add_site(&mut self, watched: &WatchedSite, caller: &Caller) {
        let (site, summary) = (("site", &*watched.name), SiteJson::of(watched, caller));
        if !summary.troubles.contains_key("ledger") {
            let mut by_rule = BTreeMap::<Slug, usize>::new();
            for row in watched.index().iter().flat_map(|index| index.rows()) {
                *by_rule.entry(row.rule.clone()).or_default() += usize::from(row.status.is_open());
            }
            let mut by_rule = Vec::from_iter(by_rule);
            by_rule.sort_by(|one, other| one.0.as_str().cmp(other.0.as_str()));
            for (rule, bugs) in &by_rule {
                self.add("open_bugs", "Open bugs, by rule.", &[site, ("rule", rule.as_str())], *bugs as f64);
            }
            for (status, bugs) in summary.bugs {
                self.add("bugs", "Bugs, by status.", &[site, ("status", &status.to_string())], bugs as f64);
            }
            self.add(
                "open_proposals",
                "Open suggestions for keeping defects from coming back.",
                &[site],
                summary.proposals as f64,
            );
            self.add("repairs_last_day", "Repairs written in 24 hours.", &[site], summary.repairs.today as f64);
        }
        let seconds = |at: Timestamp| at.as_millisecond() as f64 / 1000.0;
        if let Some(last) = summary.last_sweep {
            let took = last.ended.duration_since(last.started).as_millis() as f64 / 1000.0;
            self.add("last_sweep_timestamp_seconds", "When the last good sweep ended.", &[site], seconds(last.ended));
            self.add("last_sweep_duration_seconds", "How long it took.", &[site], took);
            self.add("pages", "Pages that the last good sweep read.", &[site], last.summary.pages as f64);
            self.add("unverified", "Targets that it could not verify.", &[site], last.unverified as f64);
        }
        if let Some(next) = summary.next_sweep {
            self.add("next_sweep_timestamp_seconds", "When the next sweep is due.", &[site], seconds(next));
        }
        for step in ["sweep", "heal", "config", "ledger"] {
            let is_failing = summary.troubles.contains_key(step);
            self.add("failing", "1 if the last such step failed.", &[site, ("step", step)], is_failing.into());
        }
        self.add("outage", "1 while the breaker stops dead-link repairs.", &[site], summary.outage.is_some().into());
        let state = watched.state();
        for (name, help, runs) in [("sweeps_total", "Sweeps.", state.sweeps), ("checks_total", "Checks.", state.checks)]
        {
            self.add(name, help, &[site, ("result", "ok")], runs.succeeded as f64);
            self.add(name, help, &[site, ("result", "failed")], runs.failed as f64);
        }
    }
}

/// Metrics in Prometheus's text format
///
/// Each metric's name starts with `sitemend_`. All but `build_info` have a `site` label.
///
/// | metric | meaning |
/// | --- | --- |
/// | `bugs{status}`, `open_bugs{rule}`, `open_proposals` | what the ledger holds |
/// | `pages`, `unverified`, `last_sweep_timestamp_seconds`, `last_sweep_duration_seconds` | the last good sweep |
/// | `next_sweep_timestamp_seconds` | when the next is due |
/// | `failing{step}` | 1 if the last `sweep`, `heal` or reload of the `config` failed, or if the `ledger` cannot be read. In that case the site's other metrics may be missing |
/// | `outage` | 1 while an outage stops dead-link repairs |
/// | `repairs_last_day` | what counts against `writes-per-day` |
/// | `sweeps_total{result}`, `checks_total{result}` | since the daemon started; `ok` or `failed` |
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub(super) async fn metrics(
    State(state): State<Arc<ApiState>>,
    Extension(caller): Extension<Caller>,
) -> impl IntoResponse {
    let mut metrics = Metrics::default();
    metrics.add("build_info", "The running version.", &[("version", env!("CARGO_PKG_VERSION"))], 1.0);
    caller.visible_sites(&state.sites).iter().for_each(|watched| metrics.add_site(watched, &caller));
    let family = |(name, (help, lines)): (&str, (&str, String))| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        format!("# HELP sitemend_{name} {help}\n# TYPE sitemend_{name} {kind}\n{lines}")
    };
    let text: String = metrics.0.into_iter().map(family).collect();
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
