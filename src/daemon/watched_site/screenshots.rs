//! Pictures of the pages whose fault only Chrome could see.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sitemend_browser::RenderError;
use sitemend_config::Config;
use sitemend_ledger::Bug;
use tracing::warn;

use crate::watched_site::WatchedSite;

const MAX_PER_BATCH: usize = 10;
const MAX_KEPT: usize = 1000;

fn folder(config: &Config) -> PathBuf {
    config.state_folder().join("screenshots")
}

/// An empty file stands for a page that gave no picture, so that it is not tried at every sweep.
fn bug_file(config: &Config, bug: u64) -> PathBuf {
    folder(config).join(format!("bug-{bug}.png"))
}

/// Finds the bug's picture. Only the file name of a failed journey's picture is used, as an import may give any path.
pub(crate) fn find(bug: &Bug, config: &Config) -> Option<PathBuf> {
    let of_journeys =
        bug.present_occurrences().filter_map(|tracked| Path::new(tracked.screenshot.as_ref()?).file_name());
    let mut files = of_journeys.map(|name| folder(config).join(name)).chain([bug_file(config, bug.id)]);
    files.find(|file| file.metadata().is_ok_and(|file| file.len() > 0))
}

pub(crate) async fn take_missing(watched: &WatchedSite) -> Result<()> {
    let site = watched.setup().site;
    let wanted: Vec<u64> = {
        let index = watched.index()?;
        let seen = index.rows().filter(|row| row.status.is_open() && row.was_seen_in_chrome).take(MAX_KEPT);
        seen.map(|row| row.id).filter(|id| !bug_file(&site.config, *id).exists()).take(MAX_PER_BATCH).collect()
    };
    if wanted.is_empty() {
        return Ok(());
    }
    let Some(Ok(browser)) = watched.stop.run_until_cancelled(site.browser()).await else { return Ok(()) };
    for id in wanted {
        let bug = watched.ledger.bug(id)?;
        let url = bug.url(site.config.url());
        let faults: Vec<&str> = bug.present_occurrences().map(|tracked| &*tracked.key).collect();
        let picture = match watched.stop.run_until_cancelled(browser.screenshot(&url, &faults)).await {
            None | Some(Err(RenderError::Unavailable(_))) => break,
            Some(Ok(picture)) => picture,
            Some(Err(error)) => {
                warn!(event = "no screenshot", site = watched.name, "bug {id}: {error}");
                Vec::new()
            }
        };
        let file = bug_file(&site.config, id);
        let saved = fs::create_dir_all(folder(&site.config)).and_then(|()| fs::write(&file, picture));
        saved.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// Drops the pictures of closed bugs: the empty ones at once, and the others once they are older than `keep`.
pub(crate) fn prune(watched: &WatchedSite) -> Result<()> {
    let (config, index) = (watched.config(), watched.index()?);
    for file in fs::read_dir(folder(&config)).into_iter().flatten().flatten() {
        let id =
            file.file_name().to_str().and_then(|name| name.strip_prefix("bug-")?.strip_suffix(".png")?.parse().ok());
        let is_old = |about: fs::Metadata| {
            about.len() == 0
                || about.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > config.daemon.keep.0))
        };
        if id.is_some_and(|id| index.get(id).is_none_or(|row| !row.status.is_open()))
            && file.metadata().is_ok_and(is_old)
        {
            fs::remove_file(file.path()).with_context(|| format!("cannot remove {}", file.path().display()))?;
        }
    }
    Ok(())
}
