//! The HTTP API, and who may use it.

use serde_json::{Value, json};

use super::{DEAD, Daemon, GARBLED, HEALED, SITE, daemon_after_first_sweep};
use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ghost::Ghost;
use crate::support::ledger::LedgerCommands;

#[test]
fn bugs_are_the_clis_json_with_filters_and_paging() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", DEAD).post("b", DEAD).post("c", GARBLED);
    let daemon = daemon_after_first_sweep(&blog);
    assert_eq!(daemon.get(&format!("{SITE}/bugs"))["bugs"], blog.json(&["bugs"])["bugs"]);
    let ids = |query: &str| {
        let listing = daemon.get(&format!("{SITE}/bugs?{query}"));
        json!([
            listing["bugs"].as_array().unwrap().iter().map(|bug| &bug["id"]).collect::<Vec<_>>(),
            listing["total"],
            listing["next"]
        ])
    };
    assert_eq!([ids("limit=2"), ids("limit=2&offset=2")], [json!([[1, 2], 3, 2]), json!([[3], 3, null])]);
    assert_eq!([ids("rule=dead-link&page=/b"), ids("q=VANISHED+/b")], [json!([[2], 1, null]), json!([[2], 1, null])]);
    assert_eq!(daemon.post(&format!("{SITE}/bulk/ignore?target=/vanished/"), json!({ "reason": "old" }))["changed"], 2);
    assert_eq!([ids(""), ids("status=Ignored,healed")], [json!([[3], 1, null]), json!([[1, 2], 2, null])]);
    assert_eq!(
        [ids("target=/vanished/&all"), ids("target=/vanished/")],
        [json!([[1, 2], 2, null]), json!([[], 0, null])]
    );
    assert_eq!(daemon.get(&format!("{SITE}/causes?status=ignored"))["causes"][0]["bugs"], 2);

    for (request, status, words) in [
        ("GET /bugs?rule=broken-link", 400, "dead-link"),
        ("GET /bugs?status=open", 400, "todo"),
        ("GET /bugs?stauts=todo", 400, "`status`"),
        ("GET /bugs?page=2", 400, "offset"),
        ("GET /bugs?limit=-1", 400, "whole number"),
        ("GET /bugs/9", 404, "no bug 9"),
        ("GET /sweep", 405, "method"),
        ("GET -2/bugs", 404, "no site"),
        ("POST /bulk/ignore", 400, "which bugs"),
        ("POST /bulk/ignore?q=", 400, "which bugs"),
        ("POST /bulk/ignore?q=+&cause=", 400, "which bugs"),
        ("POST /bulk/ignore?q=a&q=", 400, "which bugs"),
        ("POST /bulk/ignore?page=", 400, "which bugs"),
        ("POST /bulk/approve?all=false", 400, "which bugs"),
        ("POST /bugs/3/approve", 409, "is todo"),
        ("POST /bugs/3/undo", 409, "`detect` mode"),
    ] {
        let (answered, answer) =
            daemon.send(&request.replacen(' ', &format!(" {SITE}"), 1), &[&daemon.authorization()], b"");
        assert!(
            answered == status && answer["error"].as_str().unwrap().contains(words),
            "{request}: {answered} {answer}"
        );
    }
    let metrics = daemon.get("/metrics");
    for line in ["sitemend_bugs{site=\"sitemend\",status=\"ignored\"} 2\n", "# TYPE sitemend_sweeps_total counter\n"] {
        assert!(metrics.as_str().unwrap().contains(line), "{metrics}");
    }
}

#[test]
fn a_dead_page_is_one_cause_whichever_fragments_name_it() {
    let blog = Blog::new();
    for (name, target) in [("a", "/vanished/#one"), ("b", "/vanished/#two"), ("c", "/about/#one"), ("d", "/about/#two")]
    {
        blog.post(name, &format!("Read [this]({target}) next.\n"));
    }
    blog.configure("detect", "");
    let daemon = daemon_after_first_sweep(&blog);
    let causes = daemon.get(&format!("{SITE}/causes"))["causes"].take();
    let found: Value = causes.as_array().unwrap().iter().map(|one| json!([one["target"], one["bugs"]])).collect();
    let expected = [("/vanished/", 2), ("/about/#one", 1), ("/about/#two", 1)];
    assert_eq!(found, json!(expected.map(|(path, bugs)| (format!("{}{path}", blog.server.origin), bugs))));
    assert!(blog.run(&["bugs"]).stdout.contains("/vanished/: 404 Not Found (on 2 pages)"));

    drop(daemon);
    blog.configure("heal", "").run(&["bugs", "fix", "--target", "/vanished/", "--to", "/about/"]).exits(0);
    blog.heal();
    assert_eq!([blog.source("a"), blog.source("b")], ["Read [this](/about/) next.\n"; 2]);
}

#[test]
fn lint_judges_a_draft_however_it_is_sent() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    let rules = |report: &Value| {
        report["findings"].as_array().unwrap().iter().map(|one| one["rule"].clone()).collect::<Vec<_>>()
    };
    let draft = format!("<p>{GARBLED}<a href=\"{}/about/\">About</a></p>", blog.server.origin);
    let report = daemon.post(&format!("{SITE}/lint"), json!({ "content": draft, "url": "/draft/" }));
    assert_eq!(
        (rules(&report), &report["findings"][0]["page"]),
        (vec![json!("encoding-artifact"), json!("absolute-self-link")], &json!("/draft/"))
    );
    let fixed = daemon.post(&format!("{SITE}/lint"), json!({ "html": draft, "fix": true }));
    assert_eq!(
        (rules(&fixed), &fixed["fixed"]),
        (vec![], &json!(format!("<p>{HEALED}<a href=\"/about/\">About</a></p>")))
    );
    let utf16: Vec<u8> = format!("\u{feff}{GARBLED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (status, report) = daemon.send(&format!("POST {SITE}/lint"), &["Content-Type: text/markdown"], &utf16);
    assert_eq!((status, rules(&report)), (200, vec![json!("encoding-artifact")]));
    assert_eq!(daemon.send(&format!("POST {SITE}/lint"), &[], &vec![b'a'; 5 << 20]).0, 413);
    assert_eq!(daemon.send(&format!("POST {SITE}/fix"), &[&daemon.authorization()], &vec![b' '; 1 << 20]).0, 413);
    assert_eq!(daemon.bugs(SITE), [""; 0]);
}

#[test]
fn another_website_can_neither_read_nor_press() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    let sweep = format!("POST {SITE}/sweep");
    for (header, status) in [
        ("Host: rebound.example", 401),
        ("Origin: https://other.example", 403),
        ("Origin: null", 403),
        ("Sec-Fetch-Site: cross-site", 403),
    ] {
        for request in ["GET /api/sites", "GET /metrics", &sweep, &format!("POST {SITE}/check")] {
            assert_eq!(daemon.send(request, &[header], b"").0, status, "{request} with {header}");
        }
    }
    assert_eq!(daemon.get(&format!("{SITE}/runs"))["total"], 1);
    assert_eq!(daemon.send(&sweep, &[&format!("Origin: http://{}", daemon.address)], b"").0, 202);
    daemon.wait_for("swept", 2);
}

#[test]
fn a_token_opens_everything_and_a_sites_secret_only_its_check_and_lint() {
    let blog = Blog::new();
    blog.write("token", "\u{feff}the-owners-long-token\r\n").write("secret", "the-cms-secret");
    blog.configure("heal", "[daemon]\nwebhook-secret = { file = 'secret' }");
    let daemon = Daemon::start(&blog, &["--token-file", "token"]);
    let statuses = |credential: &str| {
        let headers = ["Host: sitemend.example", &format!("Authorization: Bearer {credential}")];
        ["GET /healthz".into(), "GET /metrics".into(), format!("POST {SITE}/sweep"), format!("POST {SITE}/check")]
            .map(|request: String| daemon.send(&request, &headers, br#"{"pages": ["/"]}"#).0)
    };
    assert_eq!(statuses("wrong"), [200, 401, 401, 401]);
    assert_eq!(statuses("the-cms-secret"), [200, 401, 401, 202]);
    assert_eq!(statuses("the-owners-long-token"), [200, 200, 202, 202]);
    let forged = format!("X-Ghost-Signature: sha256={}, t={}", "0".repeat(64), jiff::Timestamp::now().as_millisecond());
    assert_eq!(daemon.send(&format!("POST {SITE}/check"), &[&forged], br#"{"pages": ["/"]}"#).0, 401);
    let log = json!(*daemon.log.lock().unwrap()).to_string();
    assert!(!log.contains("long-token") && !log.contains("cms-secret"));
    blog.write("token", "short").run(&["daemon", "--listen", "127.0.0.1:0", "--token-file", "token"]).refuses(&["16"]);
}

#[test]
fn ghosts_signed_webhook_gets_a_new_post_healed() {
    let (ghost, project) = (Ghost::start(), Project::new());
    project.write("secret", "shared-with-ghost").write("token", "the-owners-long-token");
    let settings =
        "mode = 'heal'\nrender.mode = 'never'\ncrawl.external = false\ndaemon.webhook-secret.file = 'secret'";
    project.write("sitemend.toml", format!("url = '{}'\n{settings}\n{}", ghost.url, ghost.cms_section()));
    let daemon = Daemon::start(&project, &["--token-file", "token"]);
    daemon.wait_for("swept", 1);
    let target = format!("http://{}{SITE}/check", daemon.address);
    let webhook = json!({ "event": "post.published", "target_url": target, "secret": "shared-with-ghost" });
    ghost.admin("POST", "webhooks/", json!({ "webhooks": [webhook] }));
    ghost.post("new", &format!("<p>{GARBLED}</p>"));
    daemon.wait_for("dispatched", 1);
    daemon.until("the repair", || ghost.stored("new")["lexical"].as_str().unwrap().contains("a café by"));
    assert_eq!(daemon.events("swept").len(), 1);
}
