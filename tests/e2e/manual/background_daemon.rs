//! A daemon that runs while a test asks it questions.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::server::request;

/// The daemon is killed when this is dropped.
pub(super) struct BackgroundDaemon(Child);

impl BackgroundDaemon {
    /// Starts a command that runs the daemon, and waits until it answers at `address`.
    pub(super) fn start(mut command: Command, address: &str) -> Result<Self, String> {
        let mut daemon = Self(command.stdout(Stdio::null()).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(120);
        while TcpStream::connect(address).is_err() {
            if daemon.0.try_wait().unwrap().is_some() || Instant::now() > deadline {
                return Err("the daemon does not start".into());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        // It listens before it has opened its sites, and answers only afterwards.
        request("GET", &format!("http://{address}/healthz"), None, None);
        Ok(daemon)
    }
}

impl Drop for BackgroundDaemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
