//! Runs a program that the user named, within limits of time and output.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::wording::shorten;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

/// This many bytes of each stream are kept. The rest is read and dropped, so that the program is not blocked.
const MAX_OUTPUT: u64 = 4 << 20;

pub struct ProcessOutput {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// Whether `stdout` is exactly what was printed. If not, it has U+FFFD in place of the invalid bytes.
    pub stdout_is_utf8: bool,
    /// Whether a stream had more output than is kept.
    pub is_truncated: bool,
}

impl ProcessOutput {
    /// Returns the end of the output, where programs say why they failed. Secrets are masked before any line is cut.
    pub fn output_tail(&self) -> String {
        let all = crate::secret_masking::mask(&format!("{}\n{}", self.stdout, self.stderr));
        let lines: Vec<&str> = all.lines().filter(|line| !line.trim().is_empty()).collect();
        let shown = lines[lines.len().saturating_sub(12)..].iter().map(|line| shorten(line, 300));
        shown.collect::<Vec<_>>().join("\n")
    }
}

/// The error of a program that did not end in time.
#[derive(thiserror::Error)]
#[error("`{program}` was stopped after {}", humantime::format_duration(*limit))]
pub struct ProcessTimeout {
    program: String,
    limit: Duration,
    /// What the program had printed by then.
    pub stdout: String,
}

/// Leaves the output out, as it may hold a secret.
impl std::fmt::Debug for ProcessTimeout {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{self} ({} bytes printed)", self.stdout.len())
    }
}

/// Runs the command to its end. Whatever it started ends with it, also at the time limit or when this future is
/// dropped.
pub async fn run(command: Command, input: Option<&[u8]>, limit: Duration) -> Result<ProcessOutput> {
    run_with(command, input, limit, false).await
}

/// Works like [`run`], but stops the program as soon as it has printed more than is kept.
pub async fn run_until_output_limit(command: Command, input: Option<&[u8]>, limit: Duration) -> Result<ProcessOutput> {
    run_with(command, input, limit, true).await
}

async fn run_with(
    mut command: Command,
    input: Option<&[u8]>,
    limit: Duration,
    stops_at_limit: bool,
) -> Result<ProcessOutput> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start `{program}`; check that it is installed and executable"))?;
    let group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A program is free not to read its input.
            let _ = stdin.write_all(input).await;
        }
    };
    let overflow = CancellationToken::new();
    let wait = async {
        if stops_at_limit && overflow.run_until_cancelled(child.wait()).await.is_none() {
            let _ = child.start_kill();
        }
        let status = child.wait().await;
        // A child left in the background would hold the pipes open.
        drop(group);
        status
    };
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let all =
        async { tokio::join!(feed, wait, drain(stdout, &mut out, &overflow), drain(stderr, &mut err, &overflow)) };
    let ended = tokio::time::timeout(limit, all).await;
    let stdout_is_utf8 = str::from_utf8(&out).is_ok();
    let [stdout, stderr] = [out, err].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match ended {
        Ok(((), status, (), ())) => {
            Ok(ProcessOutput { status: status?, stdout, stderr, stdout_is_utf8, is_truncated: overflow.is_cancelled() })
        }
        Err(_) => Err(ProcessTimeout { program, limit, stdout }.into()),
    }
}

async fn drain(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>, overflow: &CancellationToken) {
    let Some(mut stream) = stream else { return };
    let mut start = (&mut stream).take(MAX_OUTPUT);
    while start.read_buf(kept).await.is_ok_and(|read| read > 0) {}
    if stream.read_u8().await.is_ok() {
        overflow.cancel();
    }
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}

/// Kills the process group that a child leads, when dropped.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Prepares the program that a setting names.
pub trait ToCommand {
    /// Returns the command, set to run in `folder`, where a relative program path also starts. Its environment lacks
    /// every variable that a secret is read from.
    fn command_in(&self, folder: &Path) -> Command {
        let mut command = self.command_with_secrets_in(folder);
        crate::secret_masking::withhold_from(&mut command);
        command
    }

    /// Returns the command with the whole environment, for a program whose job is to log in somewhere.
    fn command_with_secrets_in(&self, folder: &Path) -> Command;
}

impl ToCommand for CommandLine {
    fn command_with_secrets_in(&self, folder: &Path) -> Command {
        let program = self.program();
        let program = if program.contains('/') { folder.join(program) } else { program.into() };
        let mut command = Command::new(program);
        command.args(&self.words()[1..]).current_dir(folder);
        command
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
