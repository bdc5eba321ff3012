//! Keeps sites swept and healed, and serves the API and the dashboard. What a sweep or a repair is, it leaves to
//! `sweep` and `heal`.

mod agenda;
mod check;
mod cycle;
mod dispatch;
mod http;
mod index;
pub mod log;
mod notify;
mod opening;
mod run_log;
mod scout;
mod screenshots;
mod sites;
pub mod socket;
mod tasks;
mod trend;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::join_all;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use self::http::Door;
use self::opening::Opening;
use self::sites::Sites;
pub use self::watch::Watch;

pub struct Settings {
    /// A config, or a folder of them.
    pub path: PathBuf,
    /// In place of each config's `[rules] dir`.
    pub rules: Option<PathBuf>,
    /// What every site is opened with.
    pub services: sitemend_audit::Services,
    /// Runs a command that the CLI has handed over.
    pub relay: socket::Relay,
}

const NOT_WATCHED: &str = "not watched";

/// How `--once` went for one site.
pub enum Left {
    Nothing,
    Bugs,
    Trouble,
}

/// Runs until `stop`, and then until every write in hand is finished.
pub async fn run(settings: Settings, door: Door, stop: CancellationToken) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let server = door.open().await?;
    let sites = Arc::new(Sites::new(settings, stop.clone()));
    let mut opening = Opening::default();
    let watches = sites.open(&mut opening).await?;
    server.start(sites.clone(), stop.clone()).await?;
    // A watch is retired only once nobody holds it, so these are used up here.
    for watch in watches {
        tasks::start(&watch);
    }
    loop {
        let added = tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(()) = hangup.recv() => sites.reload(&mut opening).await,
            Some(late) = opening.0.next() => Vec::from_iter(sites.take_in(late, &opening, NOT_WATCHED).await),
        };
        added.iter().for_each(tasks::start);
    }
    drop(opening);
    sites.close().await;
    log::info("", "stopped", json!({}));
    Ok(())
}

/// One cycle of every site, whatever its schedule.
pub async fn once(settings: Settings, stop: CancellationToken) -> Result<Vec<Left>> {
    let (sites, mut opening) = (Sites::new(settings, stop.clone()), Opening::default());
    let quick = join_all(sites.open(&mut opening).await?.into_iter().map(tasks::once));
    let cycle_late = async |late| match sites.take_in(late, &Opening::default(), NOT_WATCHED).await {
        Some(watch) => tasks::once(watch).await,
        None => Left::Trouble,
    };
    let late = opening.0.take_until(stop.cancelled()).map(&cycle_late).buffer_unordered(usize::MAX);
    let (mut left, late) = tokio::join!(quick, late.collect::<Vec<_>>());
    left.extend(late);
    sites.close().await;
    Ok(left)
}

/// Runs `work` on a thread of its own, since the ledger blocks. It goes on to its end even if nobody waits for it, and
/// a panic costs that work only.
pub async fn apart<T, F>(work: impl FnOnce() -> F + Send + 'static) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>>,
{
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(work()))
        .await
        .context("sitemend failed; please report this")?
}
