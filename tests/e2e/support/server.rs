//! A real server, run by its script in `tests/servers`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

/// The script stops its server when its stdin closes: on drop, or when the test process dies.
pub struct Server {
    script: Child,
    /// What the script printed once the server was ready.
    pub details: Value,
}

impl Server {
    pub fn start(name: &str, arguments: &[&str]) -> Self {
        let path = format!("{}/tests/servers/{name}/run", env!("CARGO_MANIFEST_DIR").split("/src/").next().unwrap());
        let mut script = Command::new("bash")
            .arg(path)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let server = Self { script, details: serde_json::from_str(&line).unwrap_or_default() };
        assert!(server.details.is_object(), "{name} did not start; its script said why on stderr");
        server
    }

    pub fn detail(&self, pointer: &str) -> &str {
        self.details.pointer(pointer).and_then(Value::as_str).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` closes stdin first.
        let _ = self.script.wait();
    }
}

/// One request, answered as (status, JSON or else text). It blocks, and may be called inside a runtime or outside.
pub fn request(method: &str, url: &str, authorization: Option<&str>, body: Option<&Value>) -> (u16, Value) {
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
