//! The loops that run for each site. They only wait and decide; each piece of work runs on a blocking thread.
//!
//! One site's sweeps and runs of the healer never overlap. Checks and a person's commands do not wait for a crawl, and
//! the healer makes way for them after the bug in hand. A sweep leaves a bug alone if something else changed it during
//! the crawl.
//!
//! Sites run independently, but share one gate per host. The gates outlast a reload: a new rate also binds a sweep in
//! hand, and a `Crawl-delay` holds until a restart.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tracing::info;

use crate::CycleOutcome;
use crate::notify::SiteEvent;
use crate::watched_site::scheduler::backoff;
use crate::watched_site::{MAX_SLEEP, WatchedSite, git_run_log, page_checks, run_logged, time_until};

const PUSH_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) fn start(watched: &Arc<WatchedSite>) {
    tokio::spawn(schedule_loop(watched.clone()));
    tokio::spawn(page_checks::page_check_loop(watched.clone()));
    tokio::spawn(notification_loop(watched.clone()));
    tokio::spawn(monthly_report_loop(watched.clone()));
    tokio::spawn(git_log_loop(watched.clone()));
}

pub(crate) async fn run_once(watched: Arc<WatchedSite>) -> CycleOutcome {
    let cycled = run_logged(&watched, "cycle failed", async |watched| {
        watched.run_cycle().await?;
        let has_bugs = watched.index()?.rows().any(|row| row.status.is_open());
        let state = watched.state();
        Ok(match (state.sweep_error.as_ref().or(state.heal_error.as_ref()), has_bugs) {
            (Some(_), _) => CycleOutcome::Failed,
            (None, true) => CycleOutcome::OpenBugs,
            (None, false) => CycleOutcome::Clean,
        })
    });
    let outcome = cycled.await;
    mail_report_if_due(&watched).await;
    let logged = commit_log(&watched).await;
    outcome.filter(|_| logged).unwrap_or(CycleOutcome::Failed)
}

async fn schedule_loop(watched: Arc<WatchedSite>) {
    while !watched.stop.is_cancelled() {
        let pause = run_logged(&watched, "cycle failed", do_what_is_due).await.unwrap_or(MAX_SLEEP);
        let rest = tokio::time::timeout(pause, watched.schedule_changed.notified());
        watched.stop.run_until_cancelled(rest).await;
    }
}

/// Does the next thing that is due, and returns how long to sleep afterwards.
async fn do_what_is_due(watched: &WatchedSite) -> Result<Duration> {
    let (config, has_backlog, now) = (watched.config(), watched.has_backlog()?, Timestamp::now());
    let (sweep, drain) = {
        let scheduler = &watched.state().scheduler;
        (scheduler.next_sweep(&config, now), scheduler.next_drain(now).filter(|_| has_backlog))
    };
    let needs_housekeeping = watched.state().needs_housekeeping;
    match (time_until(sweep), time_until(drain)) {
        (Duration::ZERO, _) => watched.run_cycle().await?,
        (_, Duration::ZERO) => watched.drain_backlog().await?,
        _ if needs_housekeeping => watched.run_housekeeping().await?,
        (sweep, drain) => return Ok(sweep.min(drain)),
    }
    Ok(Duration::ZERO)
}

/// Queues digests in the background, so that no request waits for one, and postponed news goes out when it may.
async fn notification_loop(watched: Arc<WatchedSite>) {
    while !watched.stop.is_cancelled() {
        let due = queue_notifications(&watched).await;
        let timer = async {
            while !time_until(due).is_zero() {
                tokio::time::sleep(time_until(due)).await;
            }
        };
        tokio::select! {
            () = timer => {}
            () = watched.notification_due.notified() => {}
            () = watched.stop.cancelled() => {}
        }
    }
}

/// Queues a digest. Returns when to do so again, if any news had to wait.
pub(crate) async fn queue_notifications(watched: &Arc<WatchedSite>) -> Option<Timestamp> {
    let report =
        async |watched: &WatchedSite| watched.setup().notifier.queue_digest(&watched.ledger, SiteEvent::BugsChanged);
    run_logged(watched, "notification failed", report).await.unwrap_or_else(|| Some(Timestamp::now() + MAX_SLEEP))
}

async fn monthly_report_loop(watched: Arc<WatchedSite>) {
    let mut failures = 0;
    while !watched.stop.is_cancelled() {
        failures = if mail_report_if_due(&watched).await { 0 } else { failures + 1 };
        watched.stop.run_until_cancelled(tokio::time::sleep(backoff(MAX_SLEEP, failures))).await;
    }
}

/// Returns false if the report was due, and could not be sent.
async fn mail_report_if_due(watched: &Arc<WatchedSite>) -> bool {
    let mail = async |watched: &WatchedSite| {
        if watched.setup().notifier.mail_report_if_due(&watched.ledger, Timestamp::now()).await? {
            info!(event = "report mailed", site = watched.name);
        }
        Ok(())
    };
    run_logged(watched, "the report was not mailed", mail).await.is_some()
}

async fn git_log_loop(watched: Arc<WatchedSite>) {
    while watched.stop.run_until_cancelled(watched.run_ended.notified()).await.is_some() {
        commit_log(&watched).await;
        watched.stop.run_until_cancelled(tokio::time::sleep(PUSH_INTERVAL)).await;
    }
}

/// Commits and pushes the run log. What fails or is cut short here goes with the next run's log.
async fn commit_log(watched: &Arc<WatchedSite>) -> bool {
    let commit = async |watched: &WatchedSite| {
        watched.stop.run_until_cancelled(git_run_log::commit(watched)).await.unwrap_or(Ok(()))
    };
    run_logged(watched, "the run log was not pushed", commit).await.is_some()
}
