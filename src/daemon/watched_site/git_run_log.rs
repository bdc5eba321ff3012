//! Commits each run's log to the git repository that the user names. A push is never forced, and is rebased once.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use sitemend_base::error::UserError;
use sitemend_base::fingerprint::digest;
use sitemend_config::Config;
use sitemend_ledger::{RunKind, RunRecord};
use sitemend_rules::findings::SCHEMA_VERSION;
use sitemend_stores::git::clone::GitClone;

use crate::watched_site::WatchedSite;

pub(crate) fn check_config(config: &Config) -> Result<()> {
    let branch = &config.daemon.log_branch;
    let is_plain = |c: char| c.is_alphanumeric() || "-_./".contains(c);
    if !branch.starts_with(char::is_alphanumeric) || !branch.chars().all(is_plain) {
        return Err(config.error_at(branch, "this is not a branch's name", "write it like \"sitemend-log\""));
    }
    let address = config.daemon.log_repository.as_ref().and_then(|text| text.parse::<url::Url>().ok());
    if address.is_some_and(|url| url.password().is_some() || url.scheme().starts_with("http") && url.username() != "") {
        let cause = "`log-repository` may not hold a user name or password";
        bail!(UserError::new(cause, "Let git log in with an SSH key or a credential helper."));
    }
    Ok(())
}

/// Commits every ended run that the log lacks, so that nothing is lost to a failure or a kill.
pub(super) async fn commit(watched: &WatchedSite) -> Result<()> {
    let config = watched.config();
    let Some(repository) = &config.daemon.log_repository else { return Ok(()) };
    let is_address = repository.split('/').next().is_some_and(|start| start.contains(':'));
    let remote = if is_address { repository.clone() } else { config.path(repository).display().to_string() };
    let branch = format!("refs/heads/{}", config.daemon.log_branch);
    // Another repository or branch gets another clone, so that no history is carried over to it.
    let folder = config.state_folder().join(format!("git-log-{}", &digest(&format!("{remote} {branch}"))[..12]));
    let clone = GitClone { folder, remote, branch: None, review_branch: None };
    let _lock = clone.lock().await?;
    if clone.resolve("HEAD").await?.is_none() {
        clone.create().await?;
        if !clone.git(&["ls-remote", "origin", &branch]).await?.is_empty() {
            clone.git(&["fetch", "--quiet", "--no-tags", "origin", &branch]).await?;
            clone.git(&["reset", "--quiet", "--hard", "FETCH_HEAD"]).await?;
        }
    }
    // A kill may have left a rebase, or files that were not committed.
    clone.try_git(&["rebase", "--abort"], None).await?;
    clone.try_git(&["reset", "--quiet", "--hard"], None).await?;
    clone.git(&["clean", "--quiet", "--force", "-dx"]).await?;

    let mut logged = Vec::new();
    for run in watched.ledger.runs() {
        let run = run?;
        // The rounds of a continuous crawl are seconds apart, so only those that changed something are logged.
        if config.schedule.is_continuous() && run.is_good_sweep() && run.result.uneventful {
            continue;
        }
        let file = clone.folder.join(file_of(&watched.name, &run));
        if run.ended.is_some() && file.symlink_metadata().is_err() {
            fs::create_dir_all(file.parent().unwrap_or(&clone.folder))?;
            fs::write(file, format!("{:#}\n", entry(watched, &run)?))?;
            logged.push(run.id);
        }
    }
    if let (Some(first), Some(last)) = (logged.first(), logged.last()) {
        let runs = if first == last { format!("run {first}") } else { format!("runs {first} to {last}") };
        clone.git(&["add", "--force", "--", &watched.name]).await?;
        clone.git(&["commit", "--quiet", "--message", &format!("Log {runs} of {}", watched.name)]).await?;
    }
    const PUSHED: &str = "refs/sitemend/pushed";
    if clone.resolve("HEAD").await? == clone.resolve(PUSHED).await? {
        return Ok(());
    }
    let push = ["push", "--quiet", "origin", &format!("HEAD:{branch}")];
    if clone.git(&push).await.is_err() {
        clone.git(&["fetch", "--quiet", "--no-tags", "origin", &branch]).await?;
        clone.git(&["rebase", "--quiet", "FETCH_HEAD"]).await?;
        clone.git(&push).await?;
    }
    Ok(clone.git(&["update-ref", PUSHED, "HEAD"]).await.map(drop)?)
}

fn file_of(site: &str, run: &RunRecord) -> PathBuf {
    PathBuf::from(site).join(format!("{}-run-{}.json", run.started.strftime("%Y-%m/%dT%H%M%SZ"), run.id))
}

/// Describes the run, with the bugs that it filed or pulled.
fn entry(watched: &WatchedSite, run: &RunRecord) -> Result<Value> {
    let (index, pulls) = (watched.index()?, watched.ledger.pulls(run.id)?);
    let title = |id: u64| index.get(id).map(|row| format!("{}: {}", row.rule, row.page));
    let files = matches!(run.kind, RunKind::Sweep | RunKind::Check);
    let filed = index.rows().filter(|row| files && run.started <= row.filed && Some(row.filed) <= run.ended);
    let filed: Vec<Value> =
        filed.map(|row| json!({ "id": row.id, "title": title(row.id), "cause": row.cause() })).collect();
    let pulled = pulls.iter().map(|pull| json!({ "id": pull.bug, "title": title(pull.bug), "status": pull.status }));
    let pulled: Vec<Value> = pulled.collect();
    let config = watched.config();
    Ok(json!({ "schema": SCHEMA_VERSION, "site": config.url(), "run": run, "filed": filed, "pulled": pulled }))
}
