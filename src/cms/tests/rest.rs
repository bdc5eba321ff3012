//! The shipped example against a real Kinto, and a mock for the ways of other APIs.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::support::server::{Server, request};
use super::*;

const EXAMPLE: &str = include_str!("../../../crawler-config/rest.toml");

struct Kinto {
    server: Server,
    folder: TempDir,
}

impl Kinto {
    fn start() -> Self {
        let kinto = Self { server: Server::start("kinto", &[]), folder: TempDir::new().unwrap() };
        std::fs::write(kinto.folder.path().join("password"), "secret").unwrap();
        kinto.send("PUT", "", json!({}));
        kinto.send("PUT", "/collections/articles", json!({}));
        kinto.add("about", "<p>About</p>");
        kinto
    }

    fn send(&self, method: &str, path: &str, data: Value) -> Value {
        let login = format!("Basic {}", BASE64_STANDARD.encode("sitemend:secret"));
        let (url, body) = (format!("{}/buckets/site{path}", self.server.detail("/url")), json!({ "data": data }));
        let (status, mut answer) = request(method, &url, Some(&login), Some(&body).filter(|_| method != "GET"));
        assert!(status < 300, "{answer}");
        answer["data"].take()
    }

    fn record(&self, method: &str, slug: &str, data: Value) -> Value {
        self.send(method, &format!("/collections/articles/records/{slug}"), data)
    }

    /// The example, with one text in it replaced.
    async fn open_with(&self, old: &str, new: &str) -> Box<dyn Cms> {
        let section = &EXAMPLE[EXAMPLE.find("[cms]").unwrap()..];
        assert!(section.contains(old));
        let section = section.replacen(old, new, 1).replace("https://cms.example.com/v1", self.server.detail("/url"));
        open(self.folder.path(), "https://example.com", &section.replace("env = \"CMS_PASSWORD\"", "file = 'password'"))
            .await
    }
}

#[async_trait(?Send)]
impl Store for Kinto {
    async fn open(&self) -> Box<dyn Cms> {
        self.open_with("", "").await
    }

    fn add(&self, slug: &str, html: &str) -> Page {
        self.record("PUT", slug, json!({ "slug": slug, "title": "A title", "status": "live", "html": html }));
        page(&format!("https://example.com/news/{slug}/"), html)
    }

    fn edit(&self, slug: &str, old: &str, new: &str) {
        self.record("PATCH", slug, json!({ "html": self.stored(slug).0.replace(old, new) }));
    }

    fn unpublish(&self, slug: &str) {
        self.record("PATCH", slug, json!({ "status": "draft" }));
    }

    fn stored(&self, slug: &str) -> (String, String) {
        let mut record = self.record("GET", slug, Value::Null);
        record["last_modified"].take();
        record.sort_all_objects();
        (record["html"].take().as_str().unwrap().into(), record.to_string())
    }
}

#[tokio::test]
async fn the_store_conforms() {
    conforms(&Kinto::start()).await;
}

#[tokio::test]
async fn nothing_is_written_until_these_very_settings_are_proved() {
    let kinto = Kinto::start();
    let (page, about) = (kinto.add("a", "OLD"), kinto.stored("about"));
    fails(repair(&*kinto.open().await, &page).await, "Setup", "sitemend doctor");
    kinto.open().await.prove().await.unwrap();
    for (old, new, words) in [
        ("If-Match", "X-Ignored", "accepted a stale write"),
        ("status = [412]", "status = [409]", "does not describe"),
        ("If-Match = \"{version}\"", "If-Match = '\"1\"'", "refused a write with the current version"),
        ("header = \"ETag\"", "header = 'X-None'", "cms.read.version"),
    ] {
        let cms = kinto.open_with(old, new).await;
        fails(cms.check().await, "Setup", "not yet proved");
        fails(cms.prove().await, "Setup", words);
        assert!(repair(&*cms, &page).await.is_err());
        assert_eq!((kinto.stored("about"), kinto.stored("a").0), (about.clone(), "OLD".into()));
    }
    let whole = kinto.open_with("json = { data = { html = \"{body}\" } }", "").await;
    whole.prove().await.unwrap();
    repair(&*whole, &page).await.unwrap();
    assert_eq!(kinto.stored("a").0, "NEW");
}

async fn serve(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    origin
}

fn described(origin: &str) -> String {
    format!(
        "[cms]\nkind = 'rest'\ntest-document = 'a'\nfind = {{ url = '{origin}/{{slug}}', id = '/name' }}\n\
         read = {{ url = '{origin}/{{id}}', body = '/text', codec = 'base64', version = {{ pointer = '/rev' }} }}\n\
         [cms.write]\nmethod = 'post'\njson = {{ text = '{{body}}', base = '{{version}}' }}\n\
         conflict = {{ body = {{ pointer = '/error/code', equals = 'editconflict' }} }}"
    )
}

#[tokio::test]
async fn a_text_may_be_base64_and_a_conflict_may_hide_in_a_200() {
    let document = Arc::new(Mutex::new(json!({ "name": "a", "text": "T0xE\n", "rev": 1 })));
    let (read, written) = (document.clone(), document.clone());
    let save = async move |Json(change): Json<Value>| {
        let mut document = written.lock().unwrap();
        if change["base"] != document["rev"] {
            return Json(json!({ "error": { "code": "editconflict" } }));
        }
        *document = json!({ "name": "a", "text": change["text"], "rev": document["rev"].as_u64().unwrap() + 1 });
        Json(json!({ "saved": true }))
    };
    let origin =
        serve(axum::Router::new().route("/a", get(async move || Json(read.lock().unwrap().clone())).post(save))).await;
    let folder = TempDir::new().unwrap();
    let cms = open(folder.path(), "https://example.com", &described(&origin)).await;
    cms.prove().await.unwrap();
    assert_eq!(repair(&*cms, &page("https://example.com/a", "")).await.unwrap(), "4");
    assert_eq!(document.lock().unwrap()["text"], BASE64_STANDARD.encode("NEW"));
}

#[tokio::test]
async fn a_bad_answer_never_means_that_nobody_has_the_address() {
    let answer = async |axum::extract::Path(status): axum::extract::Path<u16>| {
        (StatusCode::from_u16(status).unwrap(), [("location", "/login?token=t")], "<html>Just a moment")
    };
    let origin = serve(axum::Router::new().route("/{status}", get(answer))).await;
    let cms = open(TempDir::new().unwrap().path(), "https://example.com", &described(&origin)).await;
    for (status, kind, words) in [
        (200, "Unavailable", "not in JSON"),
        (302, "Unavailable", "a redirect to /login\n"),
        (403, "Setup", "firewall"),
        (404, "Setup", "no API"),
        (429, "Unavailable", "later"),
        (503, "Unavailable", "later"),
    ] {
        fails(cms.claim_on(&Url::parse(&format!("https://example.com/{status}")).unwrap()).await, kind, words);
    }
}
