//! A real Ghost, which one test at a time gets with no posts, pages or webhooks.
//! Posts and pages live at `/SLUG/`.

use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::server::{ReservedPort, Server, request};

pub(crate) struct Ghost {
    server: Server,
    secrets: TempDir,
    /// The home page, ending in a slash.
    pub url: String,
}

impl Ghost {
    pub(crate) fn start() -> Self {
        let port = ReservedPort::new();
        let server = Server::shared("ghost", &[&port.number.to_string()]);
        let ghost = Self { url: server.detail("/url").into(), secrets: TempDir::new().unwrap(), server };
        ghost.reset();
        ghost
    }

    /// Posts and pages are deleted through the API, as Ghost keeps their addresses in memory.
    fn reset(&self) {
        // A test may have planted a post in the old format, which Ghost cannot read.
        self.sql("DELETE FROM webhooks; UPDATE posts SET mobiledoc = NULL");
        for route in self.sql("SELECT CONCAT(type, 's/', id, '/') FROM posts").lines() {
            self.admin("DELETE", route, Value::Null);
        }
    }

    /// The Admin API key.
    pub(crate) fn key(&self) -> &str {
        self.server.detail("/key")
    }

    /// Returns a config's `[cms]` section. It reads the key from a file that lasts as long as the test.
    pub(crate) fn cms_section(&self) -> String {
        let file = self.secrets.path().join("key");
        fs::write(&file, self.key()).unwrap();
        format!("[cms]\nkind = \"ghost\"\nkey = {{ file = {file:?} }}\n")
    }

    /// Sends a request to the Admin API, such as `admin("GET", "posts/", Value::Null)`.
    pub(crate) fn admin(&self, method: &str, route: &str, body: Value) -> Value {
        let (id, secret) = self.key().split_once(':').unwrap();
        let now = jiff::Timestamp::now().as_second();
        let parts = [json!({ "alg": "HS256", "kid": id }), json!({ "iat": now, "exp": now + 240, "aud": "/admin/" })];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&hex::decode(secret).unwrap()).unwrap().chain_update(&signed);
        let login = format!("Ghost {signed}.{}", BASE64.encode(mac.finalize().into_bytes()));
        let url = format!("{}ghost/api/admin/{route}", self.url);
        let (status, answer) = request(method, &url, Some(&login), Some(&body).filter(|body| !body.is_null()));
        assert!(status < 300, "{method} {route} answered {status}: {answer}");
        answer
    }

    /// Publishes a post, whose HTML Ghost turns into Lexical, and gives it as stored.
    pub(crate) fn post(&self, slug: &str, html: &str) -> Value {
        let post = json!({ "title": slug, "slug": slug, "html": html, "status": "published" });
        self.admin("POST", "posts/?source=html", json!({ "posts": [post] }))["posts"][0].take()
    }

    /// Runs SQL in Ghost's database, and returns a line for each row.
    pub(crate) fn sql(&self, statement: &str) -> String {
        let arguments = ["--no-defaults", "--socket", self.server.detail("/database"), "ghost", "-BNe", statement];
        let done = std::process::Command::new("mariadb").args(arguments).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    }

    pub(crate) fn stored(&self, slug: &str) -> Value {
        self.admin("GET", &format!("posts/slug/{slug}/"), Value::Null)["posts"][0].take()
    }
}
