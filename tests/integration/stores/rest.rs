//! The shipped example against a real Kinto, and a mock for the ways of other APIs.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::support::server::{Server, request};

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
    async fn open_with(&self, old: &str, new: &str) -> Box<dyn Store> {
        let section = &EXAMPLE[EXAMPLE.find("[cms]").unwrap()..];
        assert!(section.contains(old));
        let section = section.replacen(old, new, 1).replace("https://cms.example.com/v1", self.server.detail("/url"));
        open(self.folder.path(), "https://example.com", &section.replace("env = \"CMS_PASSWORD\"", "file = 'password'"))
            .await
    }
}

#[async_trait(?Send)]
impl StoreFixture for Kinto {
    async fn open(&self) -> Box<dyn Store> {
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
    kinto.open().await.prove_guard().await.unwrap();
    for (old, new, words) in [
        ("If-Match", "X-Ignored", "accepted a stale write"),
        ("status = [412]", "status = [409]", "does not describe"),
        ("If-Match = \"{version}\"", "If-Match = '\"1\"'", "refused a write with the current version"),
        ("header = \"ETag\"", "header = 'X-None'", "cms.read.version"),
    ] {
        let cms = kinto.open_with(old, new).await;
        fails(cms.check().await, "Setup", "not yet proved");
        fails(cms.prove_guard().await, "Setup", words);
        assert!(repair(&*cms, &page).await.is_err());
        assert_eq!((kinto.stored("about"), kinto.stored("a").0), (about.clone(), "OLD".into()));
    }
    let whole = kinto.open_with("json = { data = { html = \"{body}\" } }", "").await;
    whole.prove_guard().await.unwrap();
    repair(&*whole, &page).await.unwrap();
    assert_eq!(kinto.stored("a").0, "NEW");
}

/// No request is sent: without a test document, `check` only reads the proof.
#[tokio::test]
async fn a_proof_of_the_first_release_holds_only_for_its_own_settings() {
    let folder = tempfile::tempdir().unwrap();
    let proof = json!({ "format": 1, "settings": "2f772c8465156c4d08dc342fdb855e036e5d9b49d2a18c0c72e51c97fdd262da" });
    std::fs::create_dir(folder.path().join(".sitemend")).unwrap();
    std::fs::write(folder.path().join(".sitemend/rest-proof.json"), proof.to_string()).unwrap();
    let check = async |write: &str| {
        let section = format!(
            "[cms]\nkind = 'rest'\nfind = {{ url = 'https://cms.test/?q={{slug}}', id = '/id' }}\n\
             read = {{ url = 'https://cms.test/{{id}}', body = '/b', version.header = 'ETag' }}\n[cms.write]\n{write}"
        );
        open(folder.path(), "https://site.test", &section).await.check().await
    };
    check("").await.unwrap();
    fails(check("method = 'PATCH'").await, "Setup", "not yet proved");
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
    cms.prove_guard().await.unwrap();
    assert_eq!(repair(&*cms, &page("https://example.com/a", "OLD")).await.unwrap(), "4");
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

#[tokio::test]
async fn only_a_page_that_shows_a_document_leads_to_it_and_only_a_slug_is_known_to_be_free() {
    let kinto = Kinto::start();
    let own = kinto.add("terms", "<p>Our terms of sale</p>");
    let cms = kinto.open().await;
    assert_eq!(cms.locate(&own).await.unwrap().to_string(), "terms");
    let at = |path: &str, html| page(&format!("https://example.com{path}"), html);
    fails(cms.locate(&at("/glossary/terms", "<p>Terms of the trade</p>")).await, "Refused", "does not show its words");
    fails(cms.locate(&at("/tag/terms", "<p>Our terms of sale</p>")).await, "Refused", "a listing");
    for path in ["/Terms", "/terms/2/", "/terms/index.html"] {
        assert_eq!(
            cms.claim_on(&at(path, "").url).await.unwrap(),
            AddressClaim::Owned("the document terms".into()),
            "{path}"
        );
    }
    for path in ["/files/prices.pdf", "/article?id=7", "/news/7", "/tag/new"] {
        fails(cms.claim_on(&at(path, "").url).await, "Refused", "`cms.find`");
    }
}

/// One document behind an API with faults that a real one does not have on demand.
#[derive(Default)]
struct FaultyApi {
    text: String,
    version: u64,
    /// How a read spells the ETag, with `N` for the version.
    spelling: &'static str,
    /// A save drops this from the text.
    strips: &'static str,
    /// The server goes down after this many requests.
    requests_left: Option<u32>,
}

impl FaultyApi {
    fn is_up(&mut self) -> bool {
        let is_up = self.requests_left != Some(0);
        self.requests_left = self.requests_left.map(|left| left.saturating_sub(1));
        is_up
    }

    async fn start(self, folder: &Path) -> (Arc<Mutex<Self>>, Box<dyn Store>) {
        let api = Arc::new(Mutex::new(self));
        let (read, written) = (api.clone(), api.clone());
        let fetch = async move || {
            let mut api = read.lock().unwrap();
            let status = if api.is_up() { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
            let etag = api.spelling.replace('N', &api.version.to_string());
            (status, [("etag", etag)], Json(json!({ "name": "a", "text": api.text })))
        };
        let save = async move |headers: axum::http::HeaderMap, Json(change): Json<Value>| {
            let mut api = written.lock().unwrap();
            let current = [format!("\"{}\"", api.version), format!("\"v{}\"", api.version)];
            let mut status = StatusCode::OK;
            if !api.is_up() {
                status = StatusCode::BAD_GATEWAY;
            } else if current.iter().any(|etag| headers["if-match"] == etag) {
                api.text = change["text"].as_str().unwrap().replace(api.strips, "");
                api.version += 1;
            } else {
                status = StatusCode::PRECONDITION_FAILED;
            }
            (status, [("etag", format!("\"{}\"", api.version))], Json(json!({})))
        };
        let origin = serve(axum::Router::new().route("/a", get(fetch).put(save))).await;
        let section = format!(
            "[cms]\nkind = 'rest'\ntest-document = 'a'\nfind = {{ url = '{origin}/{{slug}}', id = '/name' }}\n\
             read = {{ url = '{origin}/{{id}}', body = '/text', version.header = 'ETag' }}\n\
             write.headers.If-Match = '{{version}}'"
        );
        (api, open(folder, "https://example.com", &section).await)
    }
}

#[tokio::test]
async fn a_write_and_a_read_agree_on_a_version_however_a_proxy_spells_it() {
    for spelling in ["W/\"N\"", "\"N-gzip\""] {
        let folder = TempDir::new().unwrap();
        let faulty = FaultyApi { text: "OLD".into(), spelling, strips: "<iframe>", ..FaultyApi::default() };
        let (_, cms) = faulty.start(folder.path()).await;
        assert!(cms.prove_guard().await.unwrap().contains("which sitemend takes as the same"));
        let read = cms.read(&sitemend_base::document::DocumentId::Single("a".into())).await.unwrap();
        let version = cms.write(&read, "NEW<iframe>", "").await.unwrap();
        let stored = cms.read(&read.id).await.unwrap();
        assert_eq!((&stored.version, stored.text()), (&version, "NEW"));
    }
    let folder = TempDir::new().unwrap();
    let (api, cms) =
        FaultyApi { text: "OLD".into(), spelling: "\"vN\"", ..FaultyApi::default() }.start(folder.path()).await;
    fails(cms.prove_guard().await, "Setup", "one version is spelt \"1\" after a write and \"v1\" when it is read");
    assert_eq!(api.lock().unwrap().text, "OLD");
}

#[tokio::test]
async fn a_proof_that_is_cut_off_at_any_request_is_finished_by_the_next() {
    const REQUESTS: u32 = 8;
    for requests in 0..REQUESTS {
        let folder = TempDir::new().unwrap();
        let faulty =
            FaultyApi { text: "OLD".into(), spelling: "\"N\"", requests_left: Some(requests), ..FaultyApi::default() };
        let (api, cms) = faulty.start(folder.path()).await;
        fails(cms.prove_guard().await, "Unavailable", "502");
        api.lock().unwrap().requests_left = None;
        fails(cms.check().await, "Setup", "sitemend doctor");
        cms.prove_guard().await.unwrap();
        assert_eq!(api.lock().unwrap().text, "OLD", "after {requests} requests");
        assert_eq!(std::fs::read_dir(folder.path().join(".sitemend")).unwrap().count(), 1, "only the proof is left");
    }
}

#[tokio::test]
async fn a_text_that_the_proof_cannot_put_back_is_kept_on_disk() {
    for (strips, edit, left) in [("<iframe>", None, "OLD"), ("", Some("THEIRS"), "THEIRS")] {
        let folder = TempDir::new().unwrap();
        let faulty = FaultyApi {
            text: "OLD<iframe>".into(),
            spelling: "\"N\"",
            strips,
            requests_left: Some(2),
            ..FaultyApi::default()
        };
        let (api, cms) = faulty.start(folder.path()).await;
        fails(cms.prove_guard().await, "Unavailable", "The next `sitemend doctor` restores a");
        api.lock().unwrap().requests_left = None;
        if let Some(text) = edit {
            let mut api = api.lock().unwrap();
            (api.text, api.version) = (text.into(), 9);
        }
        let message = cms.prove_guard().await.unwrap_err().to_string();
        let copy = message.rsplit_once(" is in ").unwrap().1.trim_end_matches('.');
        assert_eq!(serde_json::from_slice::<Value>(&std::fs::read(copy).unwrap()).unwrap()["text"], "OLD<iframe>");
        assert_eq!(api.lock().unwrap().text, left);
    }
}
