//! A real NATS server on a free loopback port, and workers that take jobs from it.

use std::fs::File;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::command::Project;
use crate::support::server::ReservedPort;

pub(super) fn wait_for(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !has_happened() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A child process with a log. It is killed when dropped.
pub(super) struct Process {
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    /// Returns once it has written `ready` to stderr.
    fn start(command: &mut Command, ready: &str) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let child = command.stdout(Stdio::null()).stderr(File::create(log.path()).unwrap()).spawn();
        let mut process = Self { child: child.expect("it is not installed; tests/run installs it"), log };
        wait_for(ready, || {
            assert!(process.child.try_wait().unwrap().is_none(), "it ended: {}", process.log());
            process.log().contains(ready)
        });
        process
    }

    pub(super) fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub(super) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) struct Nats {
    pub url: String,
    pub folder: Project,
    pub process: Process,
    /// No other test may get the port while the server is down.
    port: ReservedPort,
}

impl Nats {
    /// `settings` are lines of the server's config file.
    pub(super) fn start(settings: &str) -> Self {
        let folder = Project::new();
        folder.write("nats.conf", settings);
        let port = ReservedPort::new();
        let process = Self::launch(&folder, &port);
        Self { url: format!("nats://127.0.0.1:{}", port.number), folder, process, port }
    }

    fn launch(folder: &Project, port: &ReservedPort) -> Process {
        let program = ["/usr/sbin/nats-server"].into_iter().find(|path| Path::new(path).exists());
        let mut command = Command::new(program.unwrap_or("nats-server"));
        // With -V it logs every message that passes.
        command.args([
            "-js",
            "-V",
            "-a",
            "127.0.0.1",
            "-p",
            &port.number.to_string(),
            "-sd",
            "store",
            "-c",
            "nats.conf",
        ]);
        Process::start(command.current_dir(folder.root()), "Server is ready")
    }

    pub(super) fn restart(&mut self, keeps_store: bool) {
        self.process.kill();
        if !keeps_store {
            std::fs::remove_dir_all(self.folder.path("store")).unwrap();
        }
        self.process = Self::launch(&self.folder, &self.port);
    }

    /// Starts a worker in an empty folder.
    pub(super) fn worker(&self) -> Worker {
        Worker::start(Project::new(), &["--nats", &self.url, "--jobs", "2"])
    }
}

/// A proxy between one client and the server, which can be cut while the others stay connected.
pub(super) struct TcpProxy {
    pub url: String,
    /// The open connections, or `None` while the proxy is cut.
    streams: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl TcpProxy {
    pub(super) fn to(nats: &Nats) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, streams) = (format!("nats://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Some(vec![]))));
        let (server, shared) = (nats.url.replace("nats://", ""), streams.clone());
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(streams) = &mut *shared.lock().unwrap() else { continue };
                let Ok(far) = TcpStream::connect(&server) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to).ok());
                }
                streams.extend([near, far]);
            }
        });
        Self { url, streams }
    }

    pub(super) fn disconnect(&self) {
        for stream in self.streams.lock().unwrap().take().into_iter().flatten() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub(super) fn reconnect(&self) {
        *self.streams.lock().unwrap() = Some(Vec::new());
    }
}

pub(super) struct Worker {
    pub process: Process,
    pub home: Project,
}

impl Worker {
    pub(super) fn start(home: Project, flags: &[&str]) -> Self {
        Self { process: Process::start(&mut home.command(&[&["worker"], flags].concat()), "Taking jobs"), home }
    }
}
