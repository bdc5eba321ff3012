//! Keeps sites swept and healed, and serves the API and the dashboard. It decides when things run, and leaves what a
//! sweep or a repair is to the `heal` crate.
//!
//! Start at [`run`]. `site_registry` loads the configs, and holds a [`WatchedSite`] for each, whose background tasks
//! sweep, heal and [`notify`]. People reach a site through `http`, and commands through [`command_socket`].

mod background_tasks;
mod bug_index;
pub mod command_socket;
mod config_folder;
mod git_run_log;
mod heal_dispatch;
mod http;
pub mod notify;
mod page_checks;
mod pending_sites;
mod scheduler;
mod screenshots;
mod site_registry;
mod sitemap_watcher;
mod sweep_cycle;
mod trend;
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
use self::pending_sites::PendingSites;
use self::site_registry::SiteRegistry;
pub use self::watched_site::WatchedSite;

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
pub async fn run(settings: DaemonSettings, door: ListenConfig, stop: CancellationToken) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let server = door.bind().await?;
    let sites = Arc::new(SiteRegistry::new(settings, stop.clone()));
    let mut opening = PendingSites::default();
    let watches = sites.open(&mut opening).await?;
    server.start(sites.clone(), stop.clone()).await?;
    // A site can be removed only once nobody holds it, so this loop consumes them.
    for watch in watches {
        background_tasks::start(&watch);
    }
    loop {
        let added = tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(()) = hangup.recv() => sites.reload(&mut opening).await,
            Some(late) = opening.0.next() => Vec::from_iter(sites.apply_setup(late, &opening, NOT_WATCHED).await),
        };
        added.iter().for_each(background_tasks::start);
    }
    drop(opening);
    sites.close().await;
    info!(event = "stopped");
    Ok(())
}

/// Runs one cycle of every site, whatever its schedule.
pub async fn run_once(settings: DaemonSettings, stop: CancellationToken) -> Result<Vec<CycleOutcome>> {
    let (sites, mut opening) = (SiteRegistry::new(settings, stop.clone()), PendingSites::default());
    let quick = join_all(sites.open(&mut opening).await?.into_iter().map(background_tasks::run_once));
    let cycle_late = async |late| match sites.apply_setup(late, &PendingSites::default(), NOT_WATCHED).await {
        Some(watch) => background_tasks::run_once(watch).await,
        None => CycleOutcome::Failed,
    };
    let late = opening.0.take_until(stop.cancelled()).map(&cycle_late).buffer_unordered(usize::MAX);
    let (mut left, late) = tokio::join!(quick, late.collect::<Vec<_>>());
    left.extend(late);
    sites.close().await;
    Ok(left)
}
