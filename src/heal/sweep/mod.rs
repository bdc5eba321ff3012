//! An audit whose findings become bugs. It never writes content.

mod bug_updates;
mod cached_audit;
mod inventory_and_outages;
mod kind;
mod save_results;
mod stored_history;

use anyhow::Result;
use sitemend_audit::{AuditPlan, Site};
use sitemend_base::wording::count;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_ledger::{Bug, Ledger, RunKind, RunResult, RunStatus, SiteInventory};
use sitemend_rules::findings::{FiledBugCounts, Report};
use tokio_util::sync::CancellationToken;

pub use self::bug_updates::proves_gone;
pub use self::kind::SweepKind;
pub use self::stored_history::StoredHistory;

/// How often a check reads its pages, if their bugs keep changing meanwhile.
const MAX_CHECK_ATTEMPTS: usize = 3;

/// The report leaves out what a person has ignored.
pub async fn sweep(site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<Report> {
    run(site, ledger, &SweepKind::Manual, stop).await
}

/// Others may use the ledger while it crawls.
pub async fn run(site: &Site, ledger: &Ledger, errand: &SweepKind, stop: CancellationToken) -> Result<Report> {
    site.config.prevention.check(&site.config)?;
    if errand.is_manual() {
        ledger.checks.forget_done(site.clock.now())?;
    }
    let (run, mut before) = {
        let _turn = ledger.turn().await;
        (ledger.begin_run(errand.run_kind())?, ledger.revision())
    };
    let mut readings = 0;
    let (audit, overtaken, _turn) = loop {
        let audit = errand.audit(site, ledger, stop.clone()).await;
        let turn = ledger.turn().await;
        let (overtaken, mut is_overtaken) = (ledger.changed_since(before), false);
        readings += 1;
        // A check has no next round to leave them to.
        if run.kind == RunKind::Check && readings < MAX_CHECK_ATTEMPTS && audit.is_ok() && !stop.is_cancelled() {
            errand.for_each_watched_bug(site, ledger, |bug| is_overtaken |= overtaken.contains(&bug.id))?;
        }
        if !is_overtaken {
            break (audit, overtaken, turn);
        }
        before = ledger.revision();
    };
    let swept = audit.and_then(|audit| save_results::save(site, ledger, run.id, errand, audit, &overtaken));
    ledger.end_run(run, swept, |report| result_of(report, *errand == SweepKind::ManualPartial, stop.is_cancelled()))
}

fn result_of(report: &Report, narrowed: bool, is_interrupted: bool) -> RunResult {
    let by_flags = if narrowed { " (narrowed by flags)" } else { "" };
    if let Some(reason) = report.summary.failure.as_ref().filter(|_| !is_interrupted) {
        return RunResult { narrowed, ..RunResult::failed(format!("{reason}{by_flags}")) };
    }
    let FiledBugCounts { novel, recurrences, resolved } = report.bugs.unwrap_or_default();
    let pages = count(report.summary.pages, "page");
    let incomplete = if report.summary.complete { "" } else { " (incomplete)" };
    let (status, prefix) =
        if is_interrupted { (RunStatus::Interrupted, "interrupted: ") } else { (RunStatus::Completed, "") };
    let outcome =
        format!("{prefix}{pages}{incomplete}{by_flags}: {novel} new, {recurrences} seen again, {resolved} resolved");
    RunResult { outcome: Some(outcome), status, failure: None, narrowed, uneventful: novel == 0 && resolved == 0 }
}

/// Whether the site is healthy just now, by a few fresh requests: it is not down, has not lost most of the pages that
/// the survey knows, and shows no maintenance page or wall in their place. The error says what is wrong.
pub async fn check_health(site: &Site, survey: &SiteInventory) -> Result<(), String> {
    check_health_against(site, &survey.known_pages(site.config.url())).await
}

/// [`check_health`], judged by these pages.
pub async fn check_health_against(site: &Site, known: &KnownPages) -> Result<(), String> {
    site.probe_health(known).await.map_err(|symptom| format!("the site is not healthy: {symptom}"))
}

/// A plan that visits these bugs' pages, and reads each as it was read when its bug was found.
pub fn plan_for_bugs(bugs: &[Bug]) -> AuditPlan {
    let mut plan = AuditPlan::default();
    bugs.iter().for_each(|bug| watch(&mut plan, bug));
    plan
}

fn watch(plan: &mut AuditPlan, bug: &Bug) {
    *plan.watched_pages.entry(bug.page.clone()).or_default() |= bug.needs_rendering();
}

fn is_watched(bug: &Bug) -> bool {
    bug.status.is_open() || bug.present_occurrences().next().is_some()
}
