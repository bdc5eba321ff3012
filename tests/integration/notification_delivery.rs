//! Deliveries to a scripted web service and to a real SMTP server, both on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use serde_json::Value;
use sitemend_config::Config;
use sitemend_daemon::notify::{Notifier, SiteEvent};
use sitemend_ledger::{Bug, Ledger, RunKind, RunResult};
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

/// A site whose mail goes through the server. `settings` come last.
fn site_with_mail(folder: &TempDir, server: &Server, settings: &str) -> (Config, Ledger) {
    std::fs::write(folder.path().join("password"), "mail-password\n").unwrap();
    let settings = format!(
        "[notify.email]\nserver = '127.0.0.1:{}'\nsecurity = 'starttls'\nuser = 'sitemend'\npassword = {{ file = 'password' }}\n\
         from = 'sitemend <bot@example.com>'\nto = ['a@example.com', 'b@example.com']\n[crawl]\nca-file = {}\n{settings}",
        server.details["port"], server.details["authority"]
    );
    site(folder, &settings)
}

fn inbox(server: &Server) -> Vec<Value> {
    let lines = std::fs::read_to_string(server.detail("/inbox")).unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn mail_goes_through_a_strict_relay_that_demands_starttls_and_a_login() {
    let (server, folder) = (Server::start("smtp", &[]), TempDir::new().unwrap());
    let (config, ledger) = site_with_mail(&folder, &server, "");
    let notifier = Notifier::start(&config, log).await.unwrap();
    notifier.queue_digest(&ledger, SiteEvent::BugsChanged).unwrap();
    notifier.flush().await;

    let mail = &inbox(&server)[0];
    assert_eq!(mail["to"], serde_json::json!(["a@example.com", "b@example.com"]));
    assert_eq!(mail["subject"], "sitemend on example.com: 1 thing to fix on 1 page");
    assert!(mail["text"].as_str().unwrap().contains("• dead-link: café @everyone  Bcc: x@example.com"), "{mail}");
}

#[tokio::test]
async fn the_report_is_mailed_once_a_month_across_restarts_and_failures() {
    let (server, folder) = (Server::start("smtp", &[]), TempDir::new().unwrap());
    std::fs::write(folder.path().join("logo.png"), b"\x89PNG\r\n\x1a\n").unwrap();
    let settings = "[report]\nsender = \"Café Studio\\r\\nBcc: x@example.com\"\nlogo = 'logo.png'\nmail-to = ['nobody@example.com', 'client@example.com']";
    let (config, ledger) = site_with_mail(&folder, &server, settings);
    let sweep = ledger.begin_run(RunKind::Sweep).unwrap();
    ledger.end_run(sweep, Ok(()), |()| RunResult::completed(String::new())).unwrap();
    let restart_on = async |day: &str| {
        let notifier = Notifier::start(&config, log).await.unwrap();
        let sent = notifier.mail_report_if_due(&ledger, format!("2030-{day}T12:00:00Z").parse().unwrap()).await;
        stop(notifier).await;
        sent.ok()
    };
    for (day, is_sent) in [("01-15", false), ("01-30", false), ("02-02", true), ("02-02", false), ("02-27", false)] {
        assert_eq!(restart_on(day).await, Some(is_sent), "{day}");
    }
    std::fs::write(folder.path().join("password"), "wrong").unwrap();
    assert_eq!(restart_on("03-02").await, None);
    std::fs::write(folder.path().join("password"), "mail-password").unwrap();
    assert_eq!(restart_on("04-02").await, Some(true));

    let mails = inbox(&server);
    let periods = ["January 2030", "1 February 2030 to 31 March 2030"];
    let subjects = periods.map(|period| format!("Website report for example.com, {period}"));
    assert_eq!(mails.iter().map(|mail| mail["subject"].as_str().unwrap()).collect::<Vec<_>>(), subjects);
    let (mail, parts) = (&mails[0], &mails[0]["parts"]);
    assert_eq!(mail["to"], serde_json::json!(["client@example.com"]));
    assert!(mail["from"].as_str().unwrap().contains("Café Studio"), "{mail}");
    assert!(mail["text"].as_str().unwrap().contains("1 thing to fix, on 1 page"), "{mail}");
    let logo = parts["image/png"][0].as_str().unwrap().trim_matches(['<', '>']);
    assert!(parts["text/html"][1].as_str().unwrap().contains(&format!(r#"src="cid:{logo}""#)), "{mail}");
    assert!(parts["text/csv"][1].as_str().unwrap().starts_with("\u{feff}Part,"), "{mail}");
}
