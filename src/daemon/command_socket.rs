//! A socket in the state folder, through which commands reach the daemon that holds their ledger.
//!
//! The command sends one line of JSON, and closes its side to interrupt. The daemon answers with one line of JSON,
//! and then with what the command printed.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::error;

use crate::run_blocking;
use crate::watched_site::WatchedSite;

const FILE: &str = "daemon.sock";
/// The shortest limit on a socket's path among the systems that we run on.
const MAX_PATH: usize = 100;
const MAX_CALL_BYTES: u64 = 16 << 20;
const IO_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs a call, and gives its exit code and what it printed.
pub type Relay = fn(CommandCall, Arc<WatchedSite>, CancellationToken) -> LocalBoxFuture<'static, Result<(u8, Vec<u8>)>>;

#[derive(Deserialize, Serialize)]
pub struct CommandCall {
    pub arguments: Vec<OsString>,
    /// Where its relative paths start.
    pub folder: OsString,
    /// Whether its output goes where styles show.
    pub styled: bool,
}

/// The exit code and the length of the output, or why the command could not run.
type ReplyHeader = Result<(u8, usize), String>;

/// Gives `reach` a path to the socket that is short enough, through a link if need be.
fn with_short_path<T>(state: &Path, reach: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if state.join(FILE).as_os_str().len() <= MAX_PATH {
        return reach(&state.join(FILE));
    }
    let short = tempfile::tempdir_in("/tmp")?;
    std::os::unix::fs::symlink(state, short.path().join("s"))?;
    reach(&short.path().join("s").join(FILE))
}

/// Serves until the watch stops. The ledger's lock proves that any socket already there is a dead daemon's.
pub(super) fn listen(watch: Arc<WatchedSite>, relay: Relay) -> Result<()> {
    let state = watch.config().state_folder();
    let file = state.join(FILE);
    let _ = fs::remove_file(&file);
    let listener = with_short_path(&state, |path| UnixListener::bind(path))
        .and_then(|listener| fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).map(|()| listener))
        .with_context(|| format!("cannot listen at {}", file.display()))?;
    tokio::spawn(async move {
        while let Some(accepted) = watch.stop.run_until_cancelled(listener.accept()).await {
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            };
            let watch = watch.clone();
            tokio::spawn(async move {
                if let Err(error) = serve_connection(stream, &watch, relay).await {
                    error!(event = "a command got no answer", site = watch.name, %error);
                }
            });
        }
        let _ = fs::remove_file(file);
    });
    Ok(())
}

async fn serve_connection(mut stream: UnixStream, watch: &Arc<WatchedSite>, relay: Relay) -> Result<()> {
    // SAFETY: a plain system call.
    let own = unsafe { libc::geteuid() };
    ensure!([own, 0].contains(&stream.peer_cred()?.uid()), "it came from another user");
    let (reading, mut writing) = stream.split();
    let (mut reading, mut line) = (BufReader::new(reading.take(MAX_CALL_BYTES)), String::new());
    timeout(IO_TIMEOUT, reading.read_line(&mut line)).await??;
    let call: CommandCall = serde_json::from_str(&line)?;

    let stop = watch.stop.child_token();
    let (own, interrupt) = (watch.clone(), stop.clone());
    let running = run_blocking(move || relay(call, own, stop));
    let hang_up = async {
        let _ = reading.read_u8().await;
        interrupt.cancel();
        std::future::pending().await
    };
    let ran = tokio::select! { ran = running => ran, never = hang_up => never };
    let head: ReplyHeader =
        ran.as_ref().map(|(exit, output)| (*exit, output.len())).map_err(|error| format!("{error:#}"));
    let sending = async {
        writing.write_all(format!("{}\n", serde_json::to_string(&head)?).as_bytes()).await?;
        writing.write_all(ran.as_ref().map_or(&[], |(_, output)| output)).await
    };
    Ok(timeout(IO_TIMEOUT, sending).await??)
}

/// None if no daemon holds this ledger.
pub fn connect(state: &Path) -> Option<UnixStream> {
    state.join(FILE).symlink_metadata().ok()?;
    let stream = with_short_path(state, |path| std::os::unix::net::UnixStream::connect(path)).ok()?;
    stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream)).ok()
}

/// Has the daemon run a command. After `interrupt`, it finishes what it has in hand and then answers.
pub async fn send(mut stream: UnixStream, call: &CommandCall, interrupt: CancellationToken) -> Result<(u8, Vec<u8>)> {
    const LOST: &str =
        "the daemon that holds this ledger ended before it answered\nSee `sitemend bugs` for what was done.";
    let (mut reading, mut writing) = stream.split();
    writing.write_all(format!("{}\n", serde_json::to_string(call)?).as_bytes()).await.context(LOST)?;
    let hang_up = async {
        interrupt.cancelled().await;
        let _ = writing.shutdown().await;
        std::future::pending().await
    };
    let mut answer = Vec::new();
    tokio::select! { read = reading.read_to_end(&mut answer) => read, never = hang_up => never }.context(LOST)?;
    let output = answer.split_off(memchr::memchr(b'\n', &answer).context(LOST)? + 1);
    let (exit, length) = serde_json::from_slice::<ReplyHeader>(&answer).context(LOST)?.map_err(anyhow::Error::msg)?;
    ensure!(output.len() == length, LOST);
    Ok((exit, output))
}
