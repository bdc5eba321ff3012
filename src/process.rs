//! Runs a program that the user named, within limits of time and output.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

/// Of each stream. The rest is read and dropped, so that the program is not blocked.
const MAX_OUTPUT: u64 = 4 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// A stream had more than is kept.
    pub is_flood: bool,
}

impl Finished {
    /// The end of the output, where programs say why they failed.
    pub fn last_words(&self) -> String {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        let lines: Vec<&str> = all.lines().filter(|line| !line.trim().is_empty()).collect();
        let shown = lines[lines.len().saturating_sub(12)..].iter().map(|line| crate::wording::shorten(line, 300));
        shown.collect::<Vec<_>>().join("\n")
    }
}

/// Whatever the program started ends with it, also at the time limit or when this future is dropped.
pub async fn run(command: Command, input: Option<&[u8]>, limit: Duration) -> Result<Finished> {
    run_with(command, input, limit, false).await
}

/// [`run`], but a program is stopped as soon as it has printed more than is kept.
pub async fn run_until_flood(command: Command, input: Option<&[u8]>, limit: Duration) -> Result<Finished> {
    run_with(command, input, limit, true).await
}

async fn run_with(mut command: Command, input: Option<&[u8]>, limit: Duration, stops_flood: bool) -> Result<Finished> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start `{program}`; check that it is installed and executable"))?;
    let group = ProcessGroup(child.id());
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A program is free not to read its input.
            let _ = stdin.write_all(input).await;
        }
    };
    let flood = CancellationToken::new();
    let wait = async {
        if stops_flood && flood.run_until_cancelled(child.wait()).await.is_none() {
            let _ = child.start_kill();
        }
        let status = child.wait().await;
        // A child left in the background would hold the pipes open.
        drop(group);
        status
    };
    let all = async { tokio::join!(feed, wait, drain(stdout, &flood), drain(stderr, &flood)) };
    let ((), status, stdout, stderr) = tokio::time::timeout(limit, all)
        .await
        .map_err(|_| anyhow!("`{program}` was stopped after {}", humantime::format_duration(limit)))?;
    Ok(Finished { status: status?, stdout, stderr, is_flood: flood.is_cancelled() })
}

async fn drain(stream: Option<impl AsyncRead + Unpin>, flood: &CancellationToken) -> String {
    let mut kept = Vec::new();
    if let Some(mut stream) = stream {
        let _ = (&mut stream).take(MAX_OUTPUT).read_to_end(&mut kept).await;
        if stream.read_u8().await.is_ok() {
            flood.cancel();
        }
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
    String::from_utf8_lossy(&kept).into_owned()
}

/// Kills the group that a child of ours leads, when dropped.
pub struct ProcessGroup(pub Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0.and_then(|id| i32::try_from(id).ok()) {
            // SAFETY: a plain system call, which takes no memory of ours.
            unsafe { libc::killpg(leader, libc::SIGKILL) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[tokio::test]
    async fn a_child_left_in_the_background_does_not_hold_the_run() {
        let done = run(shell("sleep 600 & cat; exit 3"), Some(b"in"), Duration::from_secs(300)).await.unwrap();
        assert_eq!((done.status.code(), done.stdout.as_str()), (Some(3), "in"));
    }

    #[tokio::test]
    async fn a_program_that_hangs_is_stopped() {
        let error = run(shell("sleep 600"), None, Duration::from_millis(50)).await.err().unwrap();
        assert!(error.to_string().contains("was stopped after 50ms"));
    }
}
