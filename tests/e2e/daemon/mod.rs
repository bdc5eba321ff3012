//! The daemon, its API and its dashboard, and prevention.

mod agents;
mod alerts;
mod api;
mod approvals;
mod candidates;
mod causes;
mod changes_and_decisions;
mod dashboard;
mod full_disk;
mod journeys;
mod lifecycle;
mod notifications;
mod outages;
mod prevention;
mod site_isolation;
mod site_tokens;
mod token;
mod webhook_checks;
mod wordpress_admin;
mod wordpress_and_static_site;
mod wordpress_publishing;
mod work_list;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::blog::Blog;
use crate::support::command::Project;

/// A wait fails after this time, so that no test hangs for ever.
const PATIENCE: Duration = Duration::from_secs(300);
/// The name of the site in `sitemend.toml`.
const SITE: &str = "/api/sites/sitemend";

/// A running daemon on a free loopback port. It is killed when dropped.
struct Daemon {
    process: Child,
    log: Arc<Mutex<Vec<Value>>>,
    /// The daemon's address, as `127.0.0.1:PORT`.
    address: String,
    /// The token that the daemon made. It is empty if the daemon was given one.
    token: String,
}

impl Daemon {
    fn start(project: &Project, arguments: &[&str]) -> Self {
        let mut command = project.command(&[&["daemon", "--listen", "127.0.0.1:0"], arguments].concat());
        // SAFETY: `signal` may be called between fork and exec. A file that is too large then fails as on a full disk.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
                Ok(())
            })
        };
        let mut process = command.env_remove("SITEMEND_TOKEN").stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, log) = (BufReader::new(process.stderr.take().unwrap()), Arc::<Mutex<Vec<Value>>>::default());
        let lines = log.clone();
        std::thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                lines.lock().unwrap().push(serde_json::from_str(&line).unwrap_or(Value::String(line)));
            }
        });
        let mut daemon = Self { process, log, address: String::new(), token: String::new() };
        let listening = daemon.wait_for("listening", 1);
        daemon.address = listening["url"].as_str().unwrap().trim_start_matches("http://").trim_end_matches('/').into();
        if let Some(file) = listening["token_file"].as_str() {
            daemon.token = std::fs::read_to_string(file).unwrap().trim().into();
        }
        daemon
    }

    fn authorization(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    fn events(&self, event: &str) -> Vec<Value> {
        self.log.lock().unwrap().iter().filter(|line| line["event"] == event).cloned().collect()
    }

    /// Waits until the log has this event so many times, and returns the last of those.
    #[track_caller]
    fn wait_for(&self, event: &str, times: usize) -> Value {
        self.until(event, || self.events(event).len() >= times);
        self.events(event).swap_remove(times - 1)
    }

    /// Waits until `holds` is true. Fails on a log line that is no JSON, such as a panic or a refusal to start.
    #[track_caller]
    fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds() {
            std::thread::sleep(Duration::from_millis(50));
            let log = self.log.lock().unwrap();
            let is_well = Instant::now() < deadline && !log.iter().any(Value::is_string);
            assert!(is_well, "waiting for {what}:\n{}", log.iter().map(|line| format!("{line}\n")).collect::<String>());
        }
    }

    fn signal(&self, signal: i32) {
        // SAFETY: a plain system call, to our own child, which has not been reaped.
        assert_eq!(unsafe { libc::kill(self.process.id() as i32, signal) }, 0);
    }

    /// Sends SIGTERM, and returns the exit code.
    fn terminate(mut self) -> Option<i32> {
        self.signal(libc::SIGTERM);
        self.process.wait().unwrap().code()
    }

    /// Sends a request, and returns the status and the body as JSON or else as text. `headers` may replace `Host`.
    fn send(&self, request: &str, headers: &[&str], body: &[u8]) -> (u16, Value) {
        let has_host = headers.iter().any(|header| header.starts_with("Host:"));
        let host = if has_host { String::new() } else { format!("Host: {}\r\n", self.address) };
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let head =
            format!("{request} HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Length: {}\r\n\r\n", body.len());
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        let answer = String::from_utf8_lossy(&answer);
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_else(|_| body.into()))
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        let (status, answer) = self.send(&format!("GET {path}"), &[], b"");
        assert_eq!(status, 200, "{answer}");
        answer
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let (status, answer) =
            self.send(&format!("POST {path}"), &[&self.authorization()], body.to_string().as_bytes());
        assert!(status < 300, "{status}: {answer}");
        answer
    }

    /// Lists every bug of a site as "status title".
    #[track_caller]
    fn bugs(&self, site: &str) -> Vec<String> {
        let line = |bug: &Value| format!("{} {}", bug["status"].as_str().unwrap(), bug["title"].as_str().unwrap());
        self.get(&format!("{site}/bugs?all=true"))["bugs"].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    fn wait_for_bug(&self, site: &str, line: &str) {
        self.until(line, || self.bugs(site).iter().any(|bug| bug == line));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Puts top-level keys before the config's sections.
fn prepend_config(project: &Project, keys: &str) {
    project.write("sitemend.toml", format!("{keys}\n{}", project.read("sitemend.toml")));
}

/// A sentence with mojibake, and as it is once healed.
const GARBLED: &str = "We met at a cafÃ© by the harbour.\n";
const HEALED: &str = "We met at a café by the harbour.\n";
const DEAD: &str = "Read [this one](/vanished/) next.\n";

fn daemon_after_first_sweep(blog: &Blog) -> Daemon {
    let daemon = Daemon::start(blog, &[]);
    daemon.wait_for("swept", 1);
    daemon
}

/// Holds every request for `path` from now on, until the sender is dropped. The receiver tells when one has come.
fn hold_requests(blog: &Blog, path: &'static str) -> (mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrived, has_arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    blog.server.state().on_request = Some(Box::new(move |asked| {
        if asked == path {
            let _ = (arrived.send(()), released.recv());
        }
    }));
    (has_arrived, release)
}
