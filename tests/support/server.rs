//! Starts a real server through its script in `tests/servers`, or borrows the one that all tests of a run share.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

pub(crate) struct Server {
    /// The JSON that the script printed once the server was ready.
    pub details: Value,
    owner: Owner,
}

/// A script stops its server when its stdin closes. The owner is whoever keeps that open.
enum Owner {
    Test(Child),
    /// `tests/run` owns it, and this lock keeps other tests away.
    Run {
        _lock: File,
    },
}

impl Server {
    /// Starts a server for this test alone. It stops on drop, or when the test process dies.
    pub(crate) fn start(name: &str, arguments: &[&str]) -> Self {
        let mut script =
            script(name, "run").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let server = Self { details: serde_json::from_str(&line).unwrap_or_default(), owner: Owner::Test(script) };
        assert!(server.details.is_object(), "{name} did not start; its script said why on stderr");
        server
    }

    /// Waits until no other test uses the run's server, and starts it if this is the first. The caller resets it.
    /// Outside `tests/run` there is nothing to share, and the test gets a server of its own.
    pub(crate) fn shared(name: &str, arguments: &[&str]) -> Self {
        let Some(folder) = std::env::var_os("SITEMEND_TEST_SERVERS").map(PathBuf::from) else {
            return Self::start(name, arguments);
        };
        let lock = File::create(folder.join(format!("{name}.lock"))).unwrap();
        lock.lock().unwrap();
        let details = shared_details(&folder, name).unwrap_or_else(|| start_shared(&folder, name, arguments));
        Self { details, owner: Owner::Run { _lock: lock } }
    }

    pub(crate) fn detail(&self, pointer: &str) -> &str {
        self.details.pointer(pointer).and_then(Value::as_str).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Owner::Test(script) = &mut self.owner {
            // `wait` closes stdin first.
            let _ = script.wait();
        }
    }
}

/// The command for one of a server's scripts.
pub(crate) fn script(server: &str, name: &str) -> Command {
    let mut command = Command::new("bash");
    command.arg(super::in_repository(&format!("tests/servers/{server}/{name}")));
    command
}

fn shared_details(folder: &Path, name: &str) -> Option<Value> {
    serde_json::from_slice(&fs::read(folder.join(format!("{name}.json"))).ok()?).ok()
}

#[allow(clippy::zombie_processes, reason = "the server outlives this test, and `tests/run` waits for it")]
fn start_shared(folder: &Path, name: &str, arguments: &[&str]) -> Value {
    let output = File::create(folder.join(format!("{name}.json"))).unwrap();
    // The script inherits this lock, by which `tests/run` knows when it has cleaned up.
    output.lock_shared().unwrap();
    let log = folder.join(format!("{name}.log"));
    let mut script = script(name, "run")
        .args(arguments)
        .stdin(File::open(folder.join("keep-alive")).unwrap())
        .stdout(output)
        .stderr(File::create(&log).unwrap())
        .process_group(0)
        .spawn()
        .unwrap();
    loop {
        if let Some(details) = shared_details(folder, name) {
            return details;
        }
        assert!(script.try_wait().unwrap().is_none(), "{name} did not start: {}", fs::read_to_string(&log).unwrap());
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A loopback port that refuses connections, and that the kernel gives to no other test while this lives.
/// A server that is told the number can still listen on it.
pub(crate) struct ReservedPort {
    pub number: u16,
    _socket: tokio::net::TcpSocket,
}

impl ReservedPort {
    pub(crate) fn new() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { number: socket.local_addr().unwrap().port(), _socket: socket }
    }
}

/// Sends one request, and returns the status and the body as JSON or else as text.
/// It blocks, and may be called inside a runtime or outside.
pub(crate) fn request(method: &str, url: &str, authorization: Option<&str>, body: Option<&Value>) -> (u16, Value) {
    let send = async {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut request = client.request(method.parse().unwrap(), url);
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(send)).join().unwrap())
}
