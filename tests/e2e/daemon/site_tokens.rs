//! The tokens that open one site each.

use serde_json::{Value, json};

use super::dashboard::browse;
use super::{Daemon, SITE};
use crate::support::blog::Blog;
use crate::support::candidates::{B, blog_with_candidates};
use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;

/// Runs `sitemend tokens`, and returns the token that it prints.
#[track_caller]
pub(super) fn new_token(project: &Project, arguments: &[&str]) -> String {
    project.run(&[&["tokens"], arguments].concat()).exits(0).stdout.trim_end().into()
}

/// Adds the site `neighbour`, whose config names the same state folder.
pub(super) fn add_neighbour(project: &Project) -> ScriptedHost {
    let host = ScriptedHost::start("'/' = 'Another client.'");
    let config = format!("url = '{}'\nrender.mode = 'never'\ndaemon.webhook-secret.file = 'secret'", host.origin);
    project.write("secret", "the-cms-secret").write("neighbour.toml", config);
    host
}

fn send_as(daemon: &Daemon, token: &str, request: &str, body: &str) -> (u16, Value) {
    daemon.send(request, &[&format!("Authorization: Bearer {token}")], body.as_bytes())
}

#[test]
fn to_a_sites_token_every_route_of_another_site_is_that_of_an_unknown_one() {
    let blog = Blog::new();
    let _neighbour = add_neighbour(&blog);
    // These are made before the daemon has given each site a state folder of its own.
    let tokens = [new_token(&blog, &["add", "reader"]), new_token(&blog, &["add", "decider", "--deciding"])];
    let theirs = new_token(&blog, &["add", "reader", "--config", "neighbour.toml"]);
    let daemon = Daemon::start(&blog, &["."]);
    daemon.wait_for("swept", 2);
    blog.write("sitemend.toml", "url = 'the neighbour must not be quoted");
    daemon.signal(libc::SIGHUP);
    daemon.wait_for("reloaded", 1);
    assert!(daemon.get(SITE)["troubles"]["config"].is_string());

    let description = daemon.get("/api/openapi.json");
    let routes = description["paths"].as_object().unwrap().iter().filter(|(path, _)| path.contains("{site}"));
    let routes: Vec<String> = routes
        .map(|(path, item)| format!("{} {path}", if item.get("get").is_some() { "GET" } else { "POST" }))
        .map(|route| route.replace("{id}", "1").replace("{action}", "ignore"))
        .collect();
    assert!(routes.len() > 15, "{routes:?}");
    for token in &tokens {
        for route in &routes {
            let ask = |site: &str| {
                let headers = [&*format!("Authorization: Bearer {token}"), "X-Ghost-Signature: sha256=00, t=0"];
                let (status, answer) = daemon.send(&route.replace("{site}", site), &headers, b"");
                (status, answer.to_string().replace(site, "NAME"))
            };
            let answer = ask("neighbour");
            assert!(matches!(answer.0, 403 | 404), "{route}: {answer:?}");
            assert_eq!(answer, ask("nobody"), "{route}");
        }
        for request in ["GET /api/sites", "GET /metrics"] {
            let answer = send_as(&daemon, token, request, "").1.to_string();
            assert!(answer.contains("sitemend") && !answer.contains("neighbour"), "{answer}");
        }
    }
    let sites = send_as(&daemon, &theirs, "GET /api/sites", "").1["sites"].take();
    assert_eq!(
        [&sites[0]["name"], &sites[0]["access"], &sites[1]],
        [&json!("neighbour"), &json!("read-only"), &Value::Null]
    );
}

#[test]
fn a_read_only_token_may_lint_and_changes_nothing() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", super::GARBLED).write("token", "the-owners-long-token");
    let daemon = Daemon::start(&blog, &["--token-file", "token"]);
    daemon.wait_for("swept", 1);
    let statuses = |token: &str| {
        let post = |route: &str, body: &str| send_as(&daemon, token, &format!("POST {SITE}/{route}"), body).0;
        [
            send_as(&daemon, token, &format!("GET {SITE}/bugs"), "").0,
            post("lint", "<p>A"),
            post("check", r#"{"pages": ["/"]}"#),
            post("sweep", ""),
            post("bugs/1/ignore", ""),
            post("changes/1/undo", ""),
        ]
    };
    assert_eq!(statuses(&new_token(&blog, &["add", "client"])), [200, 200, 403, 403, 403, 403]);
    assert_eq!(statuses(&new_token(&blog, &["add", "agency", "--deciding"])), [200, 200, 202, 202, 200, 404]);
    assert_eq!(daemon.wait_for("a person acted", 1)["token_name"], "agency");
}

#[test]
fn a_token_is_shown_once_and_stops_working_when_it_is_replaced_or_revoked() {
    let blog = Blog::new();
    let daemon = Daemon::start(&blog, &[]);
    let status = |token: &str| send_as(&daemon, token, "GET /api/sites", "").0;
    let (first, other) = (new_token(&blog, &["add", "wordpress", "--deciding"]), new_token(&blog, &["add", "client"]));
    blog.run(&["tokens", "add", "wordpress"]).refuses(&["already", "tokens replace wordpress"]);
    blog.run(&["tokens", "add", "a b"]).refuses(&["letters, digits"]);
    blog.run(&["tokens", "revoke", "nobody"]).refuses(&["no token named `nobody`"]);

    let second = new_token(&blog, &["replace", "wordpress"]);
    assert_eq!([status(&first), status(&second), status(&other)], [401, 200, 200]);
    blog.run(&["tokens", "revoke", "client"]).exits(0);
    assert_eq!([status(&second), status(&other)], [200, 401]);
    let listed = blog.json(&["tokens"])["tokens"].take();
    assert_eq!(
        [&listed[0]["name"], &listed[0]["kind"], &listed[1]],
        [&json!("wordpress"), &json!("deciding"), &Value::Null]
    );
    let kept = [
        listed.to_string(),
        blog.read(".sitemend/daemon/tokens/sitemend.json"),
        json!(*daemon.log.lock().unwrap()).to_string(),
    ];
    assert!(kept.iter().all(|text| !text.contains(&second)));

    // A config that goes to another site leaves its tokens behind.
    daemon.terminate();
    blog.write("sitemend.toml", format!("url = '{}/another/'", blog.server.origin));
    assert_eq!(blog.json(&["tokens"])["tokens"], json!([]));
}

#[test]
fn the_dashboard_shows_a_client_their_site_and_only_buttons_that_work() {
    let blog = blog_with_candidates();
    let _neighbour = add_neighbour(&blog);
    blog.configure_as_default("[daemon]\nwrites-per-day = 0").write("token", "the-owners-long-token");
    std::fs::remove_file(blog.path("unlinking.toml")).unwrap();
    let daemon = Daemon::start(&blog, &[".", "--token-file", "token"]);
    let tokens = [new_token(&blog, &["add", "reader"]), new_token(&blog, &["add", "decider", "--deciding"])];
    browse("site-tokens.js", &daemon, &[&tokens[0], &tokens[1]]);
    assert_eq!(blog.source("b"), B.replace("/one/", "/tripods/"));
}
