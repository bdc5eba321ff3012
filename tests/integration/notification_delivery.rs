//! Deliveries to a scripted web service and to a real SMTP server, both on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use serde_json::Value;
use sitemend_config::Config;
use sitemend_daemon::notify::{Notifier, SiteEvent};
use sitemend_ledger::{Bug, Ledger};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Severity};
use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::Instant;

use crate::support::server::Server;

struct WebhookReceiver {
    origin: String,
    /// Each request's address, body and time.
    requests: UnboundedReceiver<(String, Value, Instant)>,
}

/// Gives these answers first, and then 200. A 429 asks for two seconds, as Discord does.
async fn webhook_receiver(first: &[u16]) -> WebhookReceiver {
    let (answers, (log, requests)) = (Arc::new(Mutex::new(VecDeque::from(first.to_vec()))), unbounded_channel());
    let answer = move |uri: Uri, body: String| async move {
        let _ = log.send((uri.to_string(), serde_json::from_str(&body).unwrap_or_default(), Instant::now()));
        let status = answers.lock().unwrap().pop_front().unwrap_or(200);
        (StatusCode::from_u16(status).unwrap(), r#"{"retry_after": 2.0}"#)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    WebhookReceiver { origin, requests }
}

fn new_bug(message: &str) -> Bug {
    let occurrence = Occurrence { key: message.into(), message: message.into(), ..Occurrence::default() };
    let finding = Finding {
        page: "/1".into(),
        rule: Slug::DeadLink,
        severity: Severity::Error,
        detail: "".into(),
        occurrences: vec![occurrence].into(),
        rendered: false,
    };
    let mut bug = Bug::new(1, &finding, jiff::Timestamp::now());
    bug.observe(&finding.occurrences, false);
    bug
}

/// A site with one new bug. `settings` follow `[notify]`.
fn site(folder: &TempDir, settings: &str) -> (Config, Ledger) {
    let file = folder.path().join("sitemend.toml");
    std::fs::write(&file, format!("url = 'example.com'\n[notify]\n{settings}")).unwrap();
    let config = Config::load(&file, None).unwrap();
    let ledger = Ledger::open(&config).unwrap();
    ledger.save([&mut new_bug("café @everyone\r\nBcc: x@example.com")]).unwrap();
    (config, ledger)
}

fn log(line: &str) {
    assert!(!line.contains("-password"));
    eprintln!("{line}");
}

/// Returns once the site's outbox is closed, as after an exit.
async fn stop(notifier: Notifier) {
    drop(notifier);
    // The test's runtime has one thread, so the aborted tasks are dropped before it comes back here.
    tokio::task::yield_now().await;
}

#[tokio::test]
async fn a_pending_digest_outlasts_a_restart_and_is_then_sent_once() {
    let (folder, mut hook) = (TempDir::new().unwrap(), webhook_receiver(&[503]).await);
    let (config, ledger) = site(&folder, &format!("webhook = '{}/hook-password'", hook.origin));
    let notifier = Notifier::start(&config, log).await.unwrap();
    notifier.queue_digest(&ledger, SiteEvent::Swept { pages: 3 }).unwrap();
    let (_, refused, _) = hook.requests.recv().await.unwrap();
    stop(notifier).await;
    let stored = std::fs::read_to_string(config.state_folder().join("notify/outbox.json")).unwrap();
    assert!(stored.contains("café") && !stored.contains("hook-password"));

    for _ in 0..2 {
        let notifier = Notifier::start(&config, log).await.unwrap();
        notifier.queue_digest(&ledger, SiteEvent::Swept { pages: 3 }).unwrap();
        notifier.flush().await;
        stop(notifier).await;
    }
    assert_eq!(hook.requests.recv().await.unwrap().1, refused);
    assert_eq!(refused["new"]["causes"][0]["pages"][0], "/1");
    assert!(hook.requests.is_empty());
}

#[tokio::test]
async fn a_rate_limit_is_obeyed_and_one_dead_channel_holds_up_no_other() {
    let (mut discord, mut pulse) = (webhook_receiver(&[429]).await, webhook_receiver(&[]).await);
    let (folder, silent) = (TempDir::new().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (slack, heartbeat) = (silent.local_addr().unwrap(), &pulse.origin);
    let settings =
        format!("slack = 'http://{slack}/'\ndiscord = '{}/d'\nheartbeat = '{heartbeat}/alive'", discord.origin);
    let (config, ledger) = site(&folder, &settings);
    let notifier = Notifier::start(&config, log).await.unwrap();
    notifier.queue_digest(&ledger, SiteEvent::Swept { pages: 3 }).unwrap();
    let (first, second) = (discord.requests.recv().await.unwrap(), discord.requests.recv().await.unwrap());
    assert!((second.2 - first.2).as_secs_f64() >= 2.0);
    assert_eq!((&*second.0, second.1["allowed_mentions"].to_string()), ("/d?wait=true", r#"{"parse":[]}"#.into()));
    assert_eq!(pulse.requests.recv().await.unwrap().0, "/alive");
}

#[tokio::test]
async fn mail_goes_through_a_server_that_demands_starttls_and_a_login() {
    let server = Server::start("smtp", &[]);
    let details = &server.details;
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("password"), "mail-password\n").unwrap();
    let settings = format!(
        "[notify.email]\nserver = '127.0.0.1:{}'\nsecurity = 'starttls'\nuser = 'sitemend'\npassword = {{ file = 'password' }}\n\
         from = 'sitemend <bot@example.com>'\nto = ['a@example.com', 'b@example.com']\n[crawl]\nca-file = {}",
        details["port"], details["authority"]
    );
    let (config, ledger) = site(&folder, &settings);
    let notifier = Notifier::start(&config, log).await.unwrap();
    notifier.queue_digest(&ledger, SiteEvent::BugsChanged).unwrap();
    notifier.flush().await;

    let mail: Value = serde_json::from_slice(&std::fs::read(details["inbox"].as_str().unwrap()).unwrap()).unwrap();
    assert_eq!(mail["to"], serde_json::json!(["a@example.com", "b@example.com"]));
    assert_eq!(mail["subject"], "sitemend on example.com: 1 new");
    assert!(mail["text"].as_str().unwrap().contains("• dead-link: café @everyone  Bcc: x@example.com"), "{mail}");
}
