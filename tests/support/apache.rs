//! A real Apache on loopback.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::server::ReservedPort;
use super::web_server::WebServerProcess;

pub(crate) struct Apache {
    /// The server's origin, such as `http://127.0.0.1:40123`.
    pub origin: String,
    _process: WebServerProcess,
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
        let _process = WebServerProcess::start(command, folder, "apache.pid", reserved);
        Self { origin: format!("http://127.0.0.1:{port}"), _process }
    }
}
