//! A real nginx on loopback, and the documentation sites that Debian ships for it to serve.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub struct Nginx {
    /// Such as `http://127.0.0.1:40123`.
    pub origin: String,
    process: Child,
    _folder: TempDir,
}

impl Nginx {
    /// Serves a folder as a plain static host does.
    pub fn serve(root: &Path) -> Self {
        Self::start(&format!("server {{ listen 127.0.0.1:PORT; root {}; gzip on; }}", root.display()))
    }

    /// `http` is the inside of the `http` block. `PORT` in it is a free port, and paths start at a scratch folder.
    pub fn start(http: &str) -> Self {
        // Another test may take the port between our look and nginx's bind.
        let attempts = (0..5).map(|_| Self::try_start(http));
        let mut complaint = String::new();
        let started = attempts.filter_map(|attempt| attempt.map_err(|log| complaint = log).ok()).next();
        started.unwrap_or_else(|| panic!("nginx does not start: {complaint}"))
    }

    fn try_start(http: &str) -> Result<Self, String> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let scratch =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}\n\
             http {{ include /etc/nginx/mime.types; access_log off; {} {} }}",
            scratch.concat(),
            http.replace("PORT", &port.to_string())
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let program = ["/usr/sbin/nginx"].into_iter().find(|path| Path::new(path).exists()).unwrap_or("nginx");
        let mut command = Command::new(program);
        command.arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "error.log"]).stderr(Stdio::null());
        let process = command.spawn().expect("nginx is not installed; tests/run installs it");
        let (log, pid) = (folder.path().join("error.log"), folder.path().join("nginx.pid"));
        let mut nginx = Self { origin: format!("http://127.0.0.1:{port}"), process, _folder: folder };
        let deadline = Instant::now() + Duration::from_secs(60);
        // It writes its pid only once the port is its own.
        while !(pid.exists() && TcpStream::connect(("127.0.0.1", port)).is_ok()) {
            if nginx.process.try_wait().unwrap().is_some() || Instant::now() > deadline {
                return Err(std::fs::read_to_string(log).unwrap_or_default());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(nginx)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The `html` folder of a Debian documentation package.
pub fn docs_of(package: &str) -> PathBuf {
    let listed = Command::new("dpkg").args(["-L", package]).output().expect("dpkg is needed to find the docs");
    let files = String::from_utf8_lossy(&listed.stdout);
    let folder =
        files.lines().find_map(|file| file.strip_suffix("/index.html").filter(|folder| folder.ends_with("/html")));
    folder.unwrap_or_else(|| panic!("{package} is not installed; tests/run installs it")).into()
}
