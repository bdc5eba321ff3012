//! Audits the site and files the findings as bugs. It never writes content.
//!
//! `run_audit` reads the site. `save_results` then updates the inventory, the alerts, the bugs and the prevention
//! proposals.
//!
//! On a large site, each thing is kept here:
//!
//! | what | where it is kept |
//! | --- | --- |
//! | a page's body | in memory until it has been judged, `concurrency` plus one for each core at a time |
//! | an address, its verdict and its anchors | in memory, once |
//! | a link whose target is known to be alive | nowhere |
//! | any other link | in a log: 12 MB in memory, the rest compressed in a nameless file in `TMPDIR` |
//! | a page's identity, by which it is found after a move | in a nameless file in `TMPDIR`. Its name and title are in memory while a sweep looks for moves |
//! | whether search engines may list a page | in memory: 8 bytes for this sweep and 8 for the last, or its name if they may not |
//! | findings | in memory, once the addresses have been dropped. Dead links that many pages have in common are held once |
//! | bugs | in the ledger, where a site-wide cause is stored once for each 1,024 bugs |
//! | what a later sweep reuses | in the cache |
//!
//! A sweep reads the whole identities back into memory, some 300 bytes more for each page, if it has texts to compare.
//! It has if a dead link names a fragment. With a dead link to the site or a page that has just gone, it also has if
//! any remembered page was not seen, or a move is known. With a files or git store, a new page or a dead link is
//! enough.

mod alerts;
mod archived_candidates;
mod bug_updates;
mod find_moves;
mod inventory_and_outages;
mod kind;
mod page_texts;
mod probably_gone;
mod run_audit;
mod save_results;
mod stored_history;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_audit::{AuditResult, CrawlForbidden, ProgressWatch, Site};
use sitemend_base::wording::count;
use sitemend_ledger::{Bug, Ledger, RunKind, RunResult, RunStatus, SweepRecord};
use sitemend_rules::findings::{FiledBugCounts, Report};
use tokio_util::sync::CancellationToken;

pub use self::bug_updates::proves_gone;
use self::find_moves::{FoundMoves, find_moves};
pub use self::kind::SweepKind;
pub use self::stored_history::StoredHistory;
use crate::recorded_moves::drop_guesses;
use crate::source_lines::{self, SourceSearch};

/// How often a check reads its pages, if their bugs keep changing meanwhile.
const MAX_CHECK_ATTEMPTS: usize = 3;

/// Sweeps the whole site for a person. The report leaves out what has been ignored.
pub async fn sweep(site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<Report> {
    run(site, ledger, &SweepKind::Manual, stop).await
}

/// Runs a sweep of any kind. Others may use the ledger while it crawls.
pub async fn run(site: &Site, ledger: &Ledger, kind: &SweepKind, stop: CancellationToken) -> Result<Report> {
    run_with_progress(site, ledger, kind, None, stop).await
}

/// Does what [`run`] does, and keeps `progress` up to date during the crawl.
pub async fn run_with_progress(
    site: &Site,
    ledger: &Ledger,
    kind: &SweepKind,
    progress: Option<ProgressWatch>,
    stop: CancellationToken,
) -> Result<Report> {
    site.config.prevention.check(&site.config)?;
    if kind.is_manual() {
        ledger.checks.forget_done(site.clock.now())?;
    }
    let (run, mut before) = {
        let _turn = ledger.turn().await;
        (ledger.begin_run(kind.run_kind())?, ledger.revision())
    };
    let mut attempts = 0;
    let (audit, overtaken, _turn) = loop {
        let audit = audit_and_search(site, ledger, kind, progress.clone(), &stop).await;
        let turn = ledger.turn().await;
        let (overtaken, mut is_overtaken) = (ledger.changed_since(before), false);
        attempts += 1;
        // If the check's bugs changed meanwhile, it reads its pages again: it has no next round to leave them to.
        if run.kind == RunKind::Check && attempts < MAX_CHECK_ATTEMPTS && audit.is_ok() && !stop.is_cancelled() {
            kind.for_each_watched_bug(site, ledger, |bug| is_overtaken |= overtaken.contains(&bug.id))?;
        }
        if !is_overtaken {
            break (audit, overtaken, turn);
        }
        before = ledger.revision();
    };
    let audit = audit.or_else(|error| {
        if let Some(CrawlForbidden { robots_txt: Some(text), .. }) = error.downcast_ref() {
            alerts::update_without_crawl(site, ledger, kind, text)?;
        }
        Err(error)
    });
    let swept = audit.and_then(|(mut audit, moves)| {
        let inbound_links = std::mem::take(&mut audit.census.inbound_links);
        let report = save_results::save(site, ledger, run.id, kind, audit, moves, &overtaken)?;
        // A part of the site says nothing of how the whole stands.
        let is_whole = run.kind == RunKind::Sweep && *kind != SweepKind::ManualPartial;
        if is_whole && report.summary.failure.is_none() && !stop.is_cancelled() {
            ledger.save_last_sweep(&record_of(&report, run.started, inbound_links))?;
        }
        Ok(report)
    });
    ledger.end_run(run, swept, |report| result_of(report, *kind == SweepKind::ManualPartial, stop.is_cancelled()))
}

/// Runs the audit, and then looks for what to offer for its links.
async fn audit_and_search(
    site: &Site,
    ledger: &Ledger,
    kind: &SweepKind,
    progress: Option<ProgressWatch>,
    stop: &CancellationToken,
) -> Result<(AuditResult, Option<FoundMoves>)> {
    let mut audit = run_audit::run_audit(site, ledger, kind, progress, stop.clone()).await?;
    drop_guesses(site, &mut audit).await;
    let mut moves = None;
    if kind.run_kind() == RunKind::Sweep && audit.failure.is_none() {
        moves = stop.run_until_cancelled(Box::pin(find_moves(site, ledger, kind, &mut audit))).await.transpose()?;
    }
    archived_candidates::offer(site, ledger, kind, &mut audit, stop).await?;
    stop.run_until_cancelled(Box::pin(source_lines::add(site, SourceSearch::Store, &mut audit.report))).await;
    Ok((audit, moves))
}

fn record_of(report: &Report, started: Timestamp, inbound_links: BTreeMap<String, u32>) -> SweepRecord {
    let notices = report.notices.clone();
    let audit_notices = report.notices[..report.audit_notice_count.unwrap_or(notices.len())].to_vec();
    let (summary, unverified) = (report.summary.clone(), report.unverified.len());
    SweepRecord { started, ended: Timestamp::now(), summary, unverified, notices, audit_notices, inbound_links }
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

/// Whether a sweep must visit the bug's page: the bug is open, or an ignored occurrence is still there.
fn is_watched(bug: &Bug) -> bool {
    bug.status.is_open() || bug.present_occurrences().next().is_some()
}
