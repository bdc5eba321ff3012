//! A real nginx on loopback.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::server::ReservedPort;
use super::web_server::WebServerProcess;

pub(crate) struct Nginx {
    /// The server's origin, such as `http://127.0.0.1:40123`.
    pub origin: String,
    _process: WebServerProcess,
}

impl Nginx {
    /// Serves a folder as a plain static host does.
    pub(crate) fn serve(root: &Path) -> Self {
        Self::start(&format!("server {{ listen 127.0.0.1:PORT; root {}; gzip on; }}", root.display()))
    }

    /// Serves over TLS. `server` is the rest of the `server` block. The authority is made as `keys/ca.pem` if it is missing.
    pub(crate) fn start_secure(keys: &Path, server: &str) -> Self {
        if !keys.join("ca.pem").exists() {
            Self::issue_certificate(keys, 90);
        }
        let certificate = format!("ssl_certificate {0}/site.pem; ssl_certificate_key {0}/site.key;", keys.display());
        let mut nginx = Self::start(&format!("server {{ listen 127.0.0.1:PORT ssl http2; {certificate} {server} }}"));
        nginx.origin = nginx.origin.replace("http", "https");
        nginx
    }

    /// Makes `site.pem` and `site.key`, which a server that starts with these `keys` presents.
    pub(crate) fn issue_certificate(keys: &Path, days: u32) {
        let openssl = |args: &str| {
            let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
            let words = common.split(' ').chain(args.split(' '));
            let made = Command::new("openssl").args(words).current_dir(keys).output().unwrap();
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        };
        if !keys.join("ca.pem").exists() {
            openssl("-days 365 -subj /CN=Authority -keyout ca.key -out ca.pem");
        }
        openssl(&format!(
            "-days {days} -subj /CN=site -CA ca.pem -CAkey ca.key -keyout site.key -out site.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ));
    }

    /// `http` is the inside of the `http` block. `PORT` in it is a free port, and paths start at a scratch folder.
    pub(crate) fn start(http: &str) -> Self {
        let reserved = ReservedPort::new();
        let port = reserved.number;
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
        let _process = WebServerProcess::start(command, folder, "nginx.pid", reserved);
        Self { origin: format!("http://127.0.0.1:{port}"), _process }
    }
}
