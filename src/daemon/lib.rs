//! Keeps sites swept and healed, and serves the API and the dashboard. It decides when things run, and leaves what a
//! sweep or a repair is to the `heal` crate.
//!
//! Start at [`run`]. `site_registry` loads the configs, and holds a [`WatchedSite`] for each, whose background tasks
//! sweep, heal and [`notify`]. People reach a site through `http`, and commands through [`command_socket`].

pub mod command_socket;
mod http;
pub mod notify;
mod site_registry;
pub mod site_tokens;
mod watched_site;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use futures::future::join_all;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::info;

pub use self::http::ListenConfig;
use self::site_registry::SiteRegistry;
use self::site_registry::pending_sites::PendingSites;
pub use self::watched_site::WatchedSite;
use self::watched_site::background_tasks;

pub struct DaemonSettings {
    /// A config, or a folder of them.
    pub path: PathBuf,
    /// A folder of rules that replaces each config's `[rules] dir`.
    pub rules: Option<PathBuf>,
    /// What every site is opened with.
    pub services: sitemend_audit::Services,
    /// Starts to take commands for a site: [`command_socket::listen`], for the binary's type of request.
    pub listen_for_commands: fn(Arc<WatchedSite>) -> Result<()>,
}

const NOT_WATCHED: &str = "not watched";

/// How `--once` went for one site.
pub enum CycleOutcome {
    Clean,
    OpenBugs,
    Failed,
}

/// Runs until `stop`, and then until every write that has begun is finished.
pub async fn run(settings: DaemonSettings, listen: ListenConfig, stop: CancellationToken) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let server = listen.bind().await?;
    let sites = Arc::new(SiteRegistry::new(settings, stop.clone()));
    let mut pending = PendingSites::default();
    let opened = sites.open(&mut pending).await?;
    server.start(sites.clone(), stop.clone()).await?;
    // A site can be removed only once nobody holds it, so this loop consumes them.
    for watched in opened {
        background_tasks::start(&watched);
    }
    loop {
        let added = tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(()) = hangup.recv() => sites.reload(&mut pending).await,
            Some(late) = pending.0.next() => Vec::from_iter(sites.apply_setup(late, &pending, NOT_WATCHED).await),
        };
        added.iter().for_each(background_tasks::start);
    }
    drop(pending);
    sites.close().await;
    info!(event = "stopped");
    Ok(())
}

/// Runs one cycle of every site, whatever its schedule.
pub async fn run_once(settings: DaemonSettings, stop: CancellationToken) -> Result<Vec<CycleOutcome>> {
    let (sites, mut pending) = (SiteRegistry::new(settings, stop.clone()), PendingSites::default());
    let quick = join_all(sites.open(&mut pending).await?.into_iter().map(background_tasks::run_once));
    let cycle_late = async |late| match sites.apply_setup(late, &PendingSites::default(), NOT_WATCHED).await {
        Some(watched) => background_tasks::run_once(watched).await,
        None => CycleOutcome::Failed,
    };
    let late = pending.0.take_until(stop.cancelled()).map(&cycle_late).buffer_unordered(usize::MAX);
    let (mut outcomes, late) = tokio::join!(quick, late.collect::<Vec<_>>());
    outcomes.extend(late);
    sites.close().await;
    Ok(outcomes)
}
