//! A real Apache on loopback.

use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::server::ReservedPort;

pub(crate) struct Apache {
    /// The server's origin, such as `http://127.0.0.1:40123`.
    pub origin: String,
    process: Child,
    _folder: TempDir,
    _port: ReservedPort,
}

impl Apache {
    /// Serves a folder, which every user must be able to read, with its `.htaccess` files and these directives.
    pub(crate) fn serve(root: &Path, directives: &str) -> Self {
        let (reserved, folder) = (ReservedPort::new(), TempDir::new().unwrap());
        let (port, root) = (reserved.number, root.display());
        let load = |name| format!("LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n");
        let modules = ["mpm_prefork", "authz_core", "dir", "rewrite"].map(load).concat();
        let config = format!(
            "{modules}ServerName 127.0.0.1\nListen 127.0.0.1:{port}\nPidFile apache.pid\nErrorLog error.log\n\
             DefaultRuntimeDir .\nUser #65534\nGroup #65534\nDocumentRoot {root}\nAllowEncodedSlashes NoDecode\n\
             <Directory {root}>\nAllowOverride All\n</Directory>\n{directives}\n"
        );
        std::fs::write(folder.path().join("apache.conf"), config).unwrap();
        let program = ["/usr/sbin/apache2"].into_iter().find(|path| Path::new(path).exists()).unwrap_or("apache2");
        let mut command = Command::new(program);
        command.arg("-d").arg(folder.path()).args(["-f", "apache.conf", "-X"]);
        let process = command.spawn().expect("Apache is not installed; tests/run installs it");
        let log = folder.path().join("error.log");
        let mut apache = Self { origin: format!("http://127.0.0.1:{port}"), process, _folder: folder, _port: reserved };
        let deadline = Instant::now() + Duration::from_secs(60);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let is_starting = apache.process.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(is_starting, "Apache does not start: {}", std::fs::read_to_string(&log).unwrap_or_default());
            std::thread::sleep(Duration::from_millis(20));
        }
        apache
    }
}

impl Drop for Apache {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
