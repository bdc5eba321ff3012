//! Holds a running sitemend at a named fail point, so that a test can kill it or act at an exact moment.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStderr, Stdio};

use super::command::{CommandOutput, Project};

/// A command that waits at a fail point. It is killed when dropped.
pub(crate) struct Paused {
    child: Child,
    stdout: std::fs::File,
    stderr: BufReader<ChildStderr>,
}

impl Project {
    /// Runs a command until it first reaches the fail point. Panics if it ends without doing so.
    #[track_caller]
    pub(crate) fn run_until(&self, fail_point: &str, args: &[&str]) -> Paused {
        let stdout = tempfile::tempfile().unwrap();
        let mut command = self.command(args);
        command.env("SITEMEND_PAUSE_AT", fail_point);
        command.stdin(Stdio::piped()).stdout(stdout.try_clone().unwrap()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut paused = Paused { child, stdout, stderr };
        assert!(paused.wait_for_pause(), "{args:?} never reached `{fail_point}`: {:#?}", paused.finish());
        paused
    }
}

impl Paused {
    /// Lets the command go on until it reaches the fail point again. Returns false if it ends first.
    pub(crate) fn run_to_next_pause(&mut self) -> bool {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
        self.wait_for_pause()
    }

    /// Lets the command run to its end.
    pub(crate) fn finish(mut self) -> CommandOutput {
        drop(self.child.stdin.take());
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.stderr.read_to_string(&mut stderr).unwrap();
        let code = self.child.wait().unwrap().code();
        self.stdout.rewind().unwrap();
        self.stdout.read_to_string(&mut stdout).unwrap();
        CommandOutput { code, stdout, stderr }
    }

    /// Ends the command with SIGKILL.
    pub(crate) fn kill(self) {}

    fn wait_for_pause(&mut self) -> bool {
        for line in (&mut self.stderr).lines().map_while(Result::ok) {
            if line.starts_with("paused at ") {
                return true;
            }
            eprintln!("{line}");
        }
        false
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
