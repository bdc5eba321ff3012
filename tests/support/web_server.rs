//! The process of a real web server, which lives as long as a test needs it.

use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::server::ReservedPort;

pub(super) struct WebServerProcess {
    process: Child,
    _folder: TempDir,
    port: ReservedPort,
}

impl WebServerProcess {
    /// Starts the server, and waits until it listens. It keeps `pid_file` and `error.log` in `folder`.
    pub(super) fn start(mut command: Command, folder: TempDir, pid_file: &str, port: ReservedPort) -> Self {
        let name = command.get_program().display().to_string();
        let process = command.spawn().unwrap_or_else(|_| panic!("{name} is not installed; tests/run installs it"));
        let (log, pid) = (folder.path().join("error.log"), folder.path().join(pid_file));
        let (mut server, deadline) =
            (Self { process, _folder: folder, port }, Instant::now() + Duration::from_secs(60));
        // It writes its pid only once the port is its own.
        while !(pid.exists() && TcpStream::connect(("127.0.0.1", server.port.number)).is_ok()) {
            let is_starting = server.process.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(is_starting, "{name} does not start: {}", std::fs::read_to_string(&log).unwrap_or_default());
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }
}

impl Drop for WebServerProcess {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
