//! The loops that run for each site. They only wait and decide; each piece of work runs on a blocking thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::notify::SiteEvent;
use crate::watched_site::{MAX_SLEEP, WatchedSite, run_logged, time_until};
use crate::{CycleOutcome, git_run_log, page_checks};

const PUSH_INTERVAL: Duration = Duration::from_secs(60);

pub fn start(watch: &Arc<WatchedSite>) {
    tokio::spawn(schedule_loop(watch.clone()));
    tokio::spawn(page_checks::page_check_loop(watch.clone()));
    tokio::spawn(notification_loop(watch.clone()));
    tokio::spawn(git_log_loop(watch.clone()));
}

pub async fn run_once(watch: Arc<WatchedSite>) -> CycleOutcome {
    let cycled = run_logged(&watch, "cycle failed", async |watch| {
        watch.run_cycle().await?;
        let has_bugs = watch.index()?.rows().any(|row| row.status.is_open());
        let state = watch.state();
        Ok(match (state.sweep_error.as_ref().or(state.heal_error.as_ref()), has_bugs) {
            (Some(_), _) => CycleOutcome::Failed,
            (None, true) => CycleOutcome::OpenBugs,
            (None, false) => CycleOutcome::Clean,
        })
    });
    let left = cycled.await;
    let logged = commit_log(&watch).await;
    left.filter(|_| logged).unwrap_or(CycleOutcome::Failed)
}

async fn schedule_loop(watch: Arc<WatchedSite>) {
    while !watch.stop.is_cancelled() {
        let nap = run_logged(&watch, "cycle failed", do_what_is_due).await.unwrap_or(MAX_SLEEP);
        let rest = tokio::time::timeout(nap, watch.schedule_changed.notified());
        watch.stop.run_until_cancelled(rest).await;
    }
}

/// Does the next thing that is due, and returns how long to sleep afterwards.
async fn do_what_is_due(watch: &WatchedSite) -> Result<Duration> {
    let (config, has_backlog, now) = (watch.config(), watch.has_backlog()?, Timestamp::now());
    let (sweep, drain) = {
        let agenda = &watch.state().scheduler;
        (agenda.next_sweep(&config, now), agenda.next_drain(now).filter(|_| has_backlog))
    };
    let wants_tidying = watch.state().needs_housekeeping;
    match (time_until(sweep), time_until(drain)) {
        (Duration::ZERO, _) => watch.run_cycle().await?,
        (_, Duration::ZERO) => watch.drain_backlog().await?,
        _ if wants_tidying => watch.run_housekeeping().await?,
        (sweep, drain) => return Ok(sweep.min(drain)),
    }
    Ok(Duration::ZERO)
}

/// Queues digests in the background, so that no request waits for one, and postponed news goes out when it may.
async fn notification_loop(watch: Arc<WatchedSite>) {
    while !watch.stop.is_cancelled() {
        let due = queue_notifications(&watch).await;
        let timer = async {
            while !time_until(due).is_zero() {
                tokio::time::sleep(time_until(due)).await;
            }
        };
        tokio::select! {
            () = timer => {}
            () = watch.notification_due.notified() => {}
            () = watch.stop.cancelled() => {}
        }
    }
}

/// Queues a digest. Returns when to do so again, if any news had to wait.
pub async fn queue_notifications(watch: &Arc<WatchedSite>) -> Option<Timestamp> {
    let report = async |watch: &WatchedSite| watch.setup().notifier.queue_digest(&watch.ledger, SiteEvent::BugsChanged);
    run_logged(watch, "notification failed", report).await.unwrap_or_else(|| Some(Timestamp::now() + MAX_SLEEP))
}

async fn git_log_loop(watch: Arc<WatchedSite>) {
    while watch.stop.run_until_cancelled(watch.run_ended.notified()).await.is_some() {
        commit_log(&watch).await;
        watch.stop.run_until_cancelled(tokio::time::sleep(PUSH_INTERVAL)).await;
    }
}

/// Commits and pushes the run log. What fails or is cut short here goes with the next run's log.
async fn commit_log(watch: &Arc<WatchedSite>) -> bool {
    let commit =
        async |watch: &WatchedSite| watch.stop.run_until_cancelled(git_run_log::commit(watch)).await.unwrap_or(Ok(()));
    run_logged(watch, "the run log was not pushed", commit).await.is_some()
}
