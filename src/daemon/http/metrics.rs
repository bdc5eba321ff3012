//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use clap::ValueEnum;
use jiff::Timestamp;
use sitemend_base::locked;
use sitemend_ledger::BugStatus;

use super::{ApiResult, ApiState};
use crate::run_blocking;
use crate::watched_site::WatchedSite;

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

    fn add_ledger(&mut self, watch: &WatchedSite) -> Result<()> {
        let site = ("site", &*watch.name);
        let (mut by_rule, counts) = (BTreeMap::<String, usize>::new(), watch.index()?.counts());
        for row in watch.index()?.rows() {
            *by_rule.entry(row.rule.to_string()).or_default() += usize::from(row.status.is_open());
        }
        for (rule, bugs) in &by_rule {
            self.add("open_bugs", "Open bugs, by rule.", &[site, ("rule", rule)], *bugs as f64);
        }
        for status in BugStatus::value_variants() {
            self.add("bugs", "Bugs, by status.", &[site, ("status", &status.to_string())], counts.of(*status) as f64);
        }
        let proposals = watch.ledger.guard_proposals()?.iter().filter(|proposal| proposal.closed.is_none()).count();
        self.add("open_proposals", "Open proposals for a guard.", &[site], proposals as f64);
        self.add("repairs_last_day", "Repairs written in 24 hours.", &[site], watch.repairs_today()?.len() as f64);
        Ok(())
    }

    /// A ledger that cannot be read is this site's trouble, and hides no other site.
    fn add_site(&mut self, watch: &WatchedSite) {
        let (site, ledger_trouble) =
            (("site", &*watch.name), self.add_ledger(watch).err().map(|error| error.to_string()));
        let seconds = |at: Timestamp| at.as_millisecond() as f64 / 1000.0;
        if let Some(last) = &locked(&watch.trend).last_sweep {
            let took = last.ended.duration_since(last.started).as_millis() as f64 / 1000.0;
            self.add("last_sweep_timestamp_seconds", "When the last good sweep ended.", &[site], seconds(last.ended));
            self.add("last_sweep_duration_seconds", "How long it took.", &[site], took);
            self.add("pages", "Pages that the last good sweep read.", &[site], last.summary.pages as f64);
            self.add("unverified", "Targets that it could not verify.", &[site], last.unverified as f64);
        }
        let (config, state) = (watch.config(), watch.state());
        if let Some(next) = state.scheduler.next_sweep(&config, Timestamp::now()) {
            self.add("next_sweep_timestamp_seconds", "When the next sweep is due.", &[site], seconds(next));
        }
        for (what, trouble) in [
            ("sweep", &state.sweep_error),
            ("heal", &state.heal_error),
            ("config", &state.config_error),
            ("ledger", &ledger_trouble),
        ] {
            self.add("failing", "1 if the last such step failed.", &[site, ("step", what)], trouble.is_some().into());
        }
        self.add("outage", "1 while the breaker stops dead-link repairs.", &[site], state.outage.is_some().into());
        for (name, help, tally) in
            [("sweeps_total", "Sweeps.", state.sweeps), ("checks_total", "Checks.", state.checks)]
        {
            self.add(name, help, &[site, ("result", "ok")], tally.succeeded as f64);
            self.add(name, help, &[site, ("result", "failed")], tally.failed as f64);
        }
    }
}

pub async fn all(State(app): State<Arc<ApiState>>) -> ApiResult<impl IntoResponse> {
    let gather = async move || {
        let mut metrics = Metrics::default();
        metrics.add("build_info", "The running version.", &[("version", env!("CARGO_PKG_VERSION"))], 1.0);
        app.sites.all().iter().for_each(|watch| metrics.add_site(watch));
        let family = |(name, (help, lines)): (&str, (&str, String))| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP sitemend_{name} {help}\n# TYPE sitemend_{name} {kind}\n{lines}")
        };
        Ok(metrics.0.into_iter().map(family).collect::<String>())
    };
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], run_blocking(gather).await?))
}
