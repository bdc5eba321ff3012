//! A socket in the state folder, through which commands reach the daemon that holds their ledger.
//!
//! The caller sends a [`CommandRequest`] as one line of JSON, and closes its side to interrupt. The daemon answers with
//! one line of JSON, and then with what the command printed.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_config::blocking_task::run_blocking_async;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::error;

use crate::watched_site::WatchedSite;

const FILE: &str = "daemon.sock";
/// The shortest limit on a socket's path among the systems that we run on.
const MAX_PATH: usize = 100;
const MAX_REQUEST_BYTES: u64 = 16 << 20;
const IO_TIMEOUT: Duration = Duration::from_secs(30);

/// A parsed command that needs a site's ledger. The binary defines the commands, as they also run without a daemon.
pub trait CommandRequest: Serialize + DeserializeOwned + Send + 'static {
    type Exit: Serialize + DeserializeOwned + Send;

    /// Whether the command puts bugs in the pool, so that the healer should run soon after it.
    fn fills_pool(&self) -> bool;

    /// Runs the command inside the daemon. Returns how it ended, and what it printed until then.
    fn run(self, site: &WatchedSite, stop: CancellationToken) -> impl Future<Output = (Result<Self::Exit>, Vec<u8>)>;
}

#[derive(Deserialize, Serialize)]
struct ReplyHeader<Exit> {
    result: Result<Exit, String>,
    output_length: usize,
}

/// Gives `reach` a path to the socket that is short enough, through a link if need be.
fn with_short_path<T>(state: &Path, reach: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if state.join(FILE).as_os_str().len() <= MAX_PATH {
        return reach(&state.join(FILE));
    }
    let short = tempfile::tempdir_in("/tmp")?;
    std::os::unix::fs::symlink(state, short.path().join("s"))?;
    reach(&short.path().join("s").join(FILE))
}

/// Serves until the site is stopped. The ledger's lock proves that any socket already there is a dead daemon's.
pub fn listen<R: CommandRequest>(watched: Arc<WatchedSite>) -> Result<()> {
    let state = watched.config().state_folder();
    let file = state.join(FILE);
    let _ = fs::remove_file(&file);
    let listener = with_short_path(&state, |path| UnixListener::bind(path))
        .and_then(|listener| fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).map(|()| listener))
        .with_context(|| format!("cannot listen at {}", file.display()))?;
    tokio::spawn(async move {
        while let Some(accepted) = watched.stop.run_until_cancelled(listener.accept()).await {
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            };
            let watched = watched.clone();
            tokio::spawn(async move {
                if let Err(error) = serve_connection::<R>(stream, &watched).await {
                    error!(event = "a command got no answer", site = watched.name, %error);
                }
            });
        }
        let _ = fs::remove_file(file);
    });
    Ok(())
}

async fn serve_connection<R: CommandRequest>(mut stream: UnixStream, watched: &Arc<WatchedSite>) -> Result<()> {
    let allowed_users = [rustix::process::geteuid().as_raw(), 0];
    ensure!(allowed_users.contains(&stream.peer_cred()?.uid()), "it came from another user");
    let (reading, mut writing) = stream.split();
    let (mut reading, mut line) = (BufReader::new(reading.take(MAX_REQUEST_BYTES)), String::new());
    ensure!(timeout(IO_TIMEOUT, reading.read_line(&mut line)).await?? > 0, "it hung up before it sent anything");

    let stop = watched.stop.child_token();
    let (site, interrupt) = (watched.clone(), stop.clone());
    let running = run_blocking_async(async move || run_request::<R>(&line, &site, stop).await);
    let hang_up = async {
        let _ = reading.read_u8().await;
        interrupt.cancel();
        std::future::pending().await
    };
    let ran = tokio::select! { ran = running => ran, never = hang_up => never };
    let (result, output) = ran.unwrap_or_else(|error| (Err(error), Vec::new()));
    let header = ReplyHeader { result: result.map_err(|error| format!("{error:#}")), output_length: output.len() };
    let header = serde_json::to_string(&header)? + "\n";
    let sending = async {
        writing.write_all(header.as_bytes()).await?;
        writing.write_all(&output).await
    };
    Ok(timeout(IO_TIMEOUT, sending).await??)
}

async fn run_request<R: CommandRequest>(
    line: &str,
    site: &WatchedSite,
    stop: CancellationToken,
) -> Result<(Result<R::Exit>, Vec<u8>)> {
    let request: R = serde_json::from_str(line)
        .context("the daemon that holds this ledger does not know this command; restart it after an upgrade")?;
    let (revision, fills_pool) = (site.ledger.revision(), request.fills_pool());
    let ran = request.run(site, stop).await;
    if site.ledger.revision() != revision {
        site.after_ledger_change()?;
        // Other commands leave the schedule alone: `heal --limit 1` must not be followed at once by more repairs.
        if fills_pool {
            site.drain_soon();
        }
    }
    Ok(ran)
}

/// Connects to the daemon that holds the ledger in the folder `state`, if there is one.
pub fn connect(state: &Path) -> Option<UnixStream> {
    state.join(FILE).symlink_metadata().ok()?;
    let stream = with_short_path(state, |path| std::os::unix::net::UnixStream::connect(path)).ok()?;
    stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream)).ok()
}

/// Has the daemon run a command. After `interrupt`, it finishes any write that it has begun, and then answers.
pub async fn send<R: CommandRequest>(
    mut stream: UnixStream,
    request: &R,
    interrupt: CancellationToken,
) -> Result<(Result<R::Exit>, Vec<u8>)> {
    let lost = || {
        let cause = "the daemon that holds this ledger ended before it answered";
        UserError::new(cause, "See `sitemend bugs` for what was done.")
    };
    let (mut reading, mut writing) = stream.split();
    writing.write_all((serde_json::to_string(request)? + "\n").as_bytes()).await.with_context(lost)?;
    let hang_up = async {
        interrupt.cancelled().await;
        let _ = writing.shutdown().await;
        std::future::pending().await
    };
    let mut reply = Vec::new();
    tokio::select! { read = reading.read_to_end(&mut reply) => read, never = hang_up => never }.with_context(lost)?;
    let output = reply.split_off(reply.iter().position(|byte| *byte == b'\n').with_context(lost)? + 1);
    let header: ReplyHeader<R::Exit> = serde_json::from_slice(&reply).with_context(lost)?;
    ensure!(output.len() == header.output_length, lost());
    Ok((header.result.map_err(anyhow::Error::msg), output))
}
