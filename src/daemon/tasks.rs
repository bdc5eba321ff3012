//! The loops that run for each site. They only wait and decide; each piece of work runs apart.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::notify::Cycle;
use crate::watch::Watch;
use crate::{Left, apart, check, log, run_log};

/// A timer stands still while the machine sleeps, so the wall clock is read at least this often.
pub const LONGEST_NAP: Duration = Duration::from_secs(30);
const BETWEEN_PUSHES: Duration = Duration::from_secs(60);

pub fn start(watch: &Arc<Watch>) {
    tokio::spawn(keep_schedule(watch.clone()));
    tokio::spawn(check::keep_checking(watch.clone()));
    tokio::spawn(keep_telling(watch.clone()));
    tokio::spawn(keep_log(watch.clone()));
}

pub async fn once(watch: Arc<Watch>) -> Left {
    let cycled = attempt(&watch, "cycle failed", async |watch| {
        watch.cycle().await?;
        let has_bugs = watch.index()?.rows().any(|row| row.status.is_open());
        let state = watch.state();
        Ok(match (state.sweep_trouble.as_ref().or(state.heal_trouble.as_ref()), has_bugs) {
            (Some(_), _) => Left::Trouble,
            (None, true) => Left::Bugs,
            (None, false) => Left::Nothing,
        })
    });
    let left = cycled.await;
    let logged = commit_log(&watch).await;
    left.filter(|_| logged).unwrap_or(Left::Trouble)
}

/// None if the work failed, which is logged as `event`.
pub async fn attempt<T: Send + 'static>(
    watch: &Arc<Watch>,
    event: &str,
    work: impl AsyncFnOnce(&Watch) -> Result<T> + Send + 'static,
) -> Option<T> {
    let own = watch.clone();
    let done = apart(move || async move { work(&own).await }).await;
    done.inspect_err(|error| log::error(&watch.name, event, error)).ok()
}

async fn keep_schedule(watch: Arc<Watch>) {
    while !watch.stop.is_cancelled() {
        let nap = attempt(&watch, "cycle failed", do_what_is_due).await.unwrap_or(LONGEST_NAP);
        let rest = tokio::time::timeout(nap, watch.agenda_changed.notified());
        watch.stop.run_until_cancelled(rest).await;
    }
}

/// Returns how long nothing more is due.
async fn do_what_is_due(watch: &Watch) -> Result<Duration> {
    let (config, has_backlog, now) = (watch.config(), watch.has_backlog()?, Timestamp::now());
    let (sweep, drain) = {
        let agenda = &watch.state().agenda;
        (agenda.next_sweep(&config, now), agenda.next_drain(now).filter(|_| has_backlog))
    };
    let wants_tidying = watch.state().wants_tidying;
    match (time_until(sweep), time_until(drain)) {
        (Duration::ZERO, _) => watch.cycle().await?,
        (_, Duration::ZERO) => watch.drain().await?,
        _ if wants_tidying => watch.tidy().await?,
        (sweep, drain) => return Ok(sweep.min(drain)),
    }
    Ok(Duration::ZERO)
}

/// No longer than a nap.
pub fn time_until(due: Option<Timestamp>) -> Duration {
    let left = |due: Timestamp| Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
    due.map_or(LONGEST_NAP, left).min(LONGEST_NAP)
}

/// So that no webhook and no button waits for a digest, and news that had to wait goes out when it may.
async fn keep_telling(watch: Arc<Watch>) {
    while !watch.stop.is_cancelled() {
        let due = tell(&watch).await;
        let timer = async {
            while !time_until(due).is_zero() {
                tokio::time::sleep(time_until(due)).await;
            }
        };
        tokio::select! {
            () = timer => {}
            () = watch.news_arrived.notified() => {}
            () = watch.stop.cancelled() => {}
        }
    }
}

/// Returns when to try again, if anything is left untold.
pub async fn tell(watch: &Arc<Watch>) -> Option<Timestamp> {
    let report = async |watch: &Watch| watch.setup().notifier.report(&watch.ledger, Cycle::Worked);
    attempt(watch, "notification failed", report).await.unwrap_or_else(|| Some(Timestamp::now() + LONGEST_NAP))
}

async fn keep_log(watch: Arc<Watch>) {
    while watch.stop.run_until_cancelled(watch.run_ended.notified()).await.is_some() {
        commit_log(&watch).await;
        watch.stop.run_until_cancelled(tokio::time::sleep(BETWEEN_PUSHES)).await;
    }
}

/// What fails or is cut short here goes with the next run's log.
async fn commit_log(watch: &Arc<Watch>) -> bool {
    let commit = async |watch: &Watch| watch.stop.run_until_cancelled(run_log::commit(watch)).await.unwrap_or(Ok(()));
    attempt(watch, "the run log was not pushed", commit).await.is_some()
}
