//! The routes behind the dashboard and the page in wp-admin: what needs a decision, and what was changed.

use serde_json::{Value, json};

use super::{Daemon, GARBLED, SITE};
use crate::support::blog::{Blog, BlogServer};
use crate::support::candidates::{A, B, blog_with_candidates};
use crate::support::ledger::LedgerCommands;

#[test]
fn a_decision_is_one_cause_and_a_change_is_undone_by_its_own_id() {
    let blog = blog_with_candidates();
    blog.configure_as_default("[daemon]\nwrites-per-day = 0");
    let daemon = Daemon::start(&blog, &[]);
    let listed = daemon.get(&format!("{SITE}/decisions?limit=1"));
    let first = &listed["decisions"][0];
    assert_eq!(
        json!([listed["total"], first["cause"], first["message"], first["bugs"], first["pages"][1]["page"]]),
        json!([3, "/one/: 404 Not Found", "404 Not Found", 2, "/b/"])
    );
    assert_eq!(first["offers"][0]["candidates"].as_array().unwrap().len(), 2);
    daemon.post(&format!("{SITE}/bulk/ignore?target=/three/"), json!({}));
    assert_eq!(daemon.get(&format!("{SITE}/decisions"))["total"], 2);
    assert_eq!(
        daemon.get(&format!("{SITE}/decisions?status=ignored"))["decisions"][0]["cause"],
        "/three/: 404 Not Found"
    );

    // Two runs repair one bug, and the older of its changes is undone.
    daemon.post(&format!("{SITE}/accept?target=/one/"), json!({ "url": "/tripods/" }));
    daemon.post(&format!("{SITE}/fix"), json!({ "target": "/two/", "to": "/lenses/" }));
    daemon.post(&format!("{SITE}/changes/1/undo"), json!({}));
    assert_eq!([blog.source("a"), blog.source("b")], [A.replace("/two/", "/lenses/"), B.replace("/one/", "/tripods/")]);
    let undo = |id: u64| daemon.send(&format!("POST {SITE}/changes/{id}/undo"), &[&daemon.authorization()], b"").0;
    assert_eq!([undo(1), undo(4), undo(99)], [409, 404, 404]);

    let page = daemon.get(&format!("{SITE}/changes?offset=1"));
    let changes = page["changes"].as_array().unwrap();
    let states: Value = changes.iter().map(|change| json!([change["id"], change["page"], change["state"]])).collect();
    assert_eq!((&page["total"], states), (&json!(3), json!([[2, "/b/", "written"], [1, "/a/", "undone"]])));
    assert!(changes[0]["lines"].to_string().contains(r#"{"changed":"tripods"}"#), "{page}");
}

#[test]
fn a_link_that_needs_a_person_is_not_hidden_by_one_that_waits_on_the_same_page() {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    other.answer("/", 200, "Another site.");
    let post = format!("![A boat](/boat.png) See [them]({}/gone/).\n", other.origin);
    blog.post("a", &post).configure_as_default("").sweep();
    blog.heal();
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("dispatched", 1);
    assert_eq!(daemon.bugs(SITE), ["waiting dead-link: /a/"]);
    assert_eq!(daemon.get(SITE)["things_to_fix"], json!({ "total": 2, "need_decision": 1 }));
    let listed = daemon.get(&format!("{SITE}/things-to-fix?group=decide"));
    assert_eq!(listed["groups"], json!({ "open": 2, "decide": 1, "repair": 1, "ignored": 0 }));
    let (thing, page) = (&listed["things"][0], &listed["things"][0]["pages"][0]);
    assert_eq!(
        json!([thing["cause"], thing["removable"], page["inbound_links"]]),
        json!(["/boat.png: 404 Not Found", false, 1])
    );
    assert!(page["reason"].as_str().unwrap().starts_with("an image"), "{page}");
}

#[test]
fn undoing_many_changes_needs_a_run_or_a_cause_and_goes_on_past_a_refusal() {
    let blog = Blog::new();
    blog.post("a", GARBLED).post("b", GARBLED).sweep();
    blog.heal();
    blog.post("b", "This post has been written anew.\n");
    let daemon = Daemon::start(&blog, &[]);
    let undo = |query: &str| daemon.send(&format!("POST {SITE}/changes/undo?{query}"), &[&daemon.authorization()], b"");
    let refused = ["", "rule=encoding-artifact", "run=2&cause=a", "rule=dead-link&cause=a", "run=9"];
    assert_eq!(refused.map(|query| undo(query).0), [400, 400, 400, 409, 409]);
    let (_, report) = undo("run=2");
    let undone: Value =
        report["bugs"].as_array().unwrap().iter().map(|bug| json!([bug["page"], bug["undone"]])).collect();
    assert_eq!((undone, blog.source("a")), (json!([["/b/", false], ["/a/", true]]), GARBLED.into()));
}

#[test]
fn the_command_line_gives_an_address_to_the_same_link_with_a_query_and_retries_an_undone_target() {
    let blog = Blog::new();
    let post = "[A](/old/), [b](/old/?utm_source=x), [c](/old/?page=2) and [d](/older/?ref=y).\n";
    blog.post("a", post).configure_as_default("[redirects]\n'/older/' = '/about/'").sweep();
    blog.run(&["bugs", "fix", "--target", "/old/", "--to", "/about/"]);
    assert_eq!(blog.source("a"), post.replace("/old/", "/about/"));

    blog.heal();
    blog.run(&["undo", "1"]).exits(0);
    assert_eq!(blog.source("a"), post.replace("/old/", "/about/"));
    blog.run(&["bugs", "retry", "--target", "/older/?ref=y"]).exits(0);
    blog.heal();
    assert_eq!(blog.source("a"), post.replace("/old/", "/about/").replace("/older/", "/about/"));
}

#[test]
fn an_address_for_the_bare_link_leaves_an_ignored_link_and_one_whose_query_names_a_page() {
    let blog = Blog::new();
    let post = "[A](/old/), [b](/old/?utm_source=x) and [c](/old/?product=chair).\n";
    blog.post("a", post).configure_as_default("").sweep();
    blog.run(&["bugs", "ignore", "--target", "/old/?utm_source=x", "--reason", "meant"]).exits(0);
    blog.run(&["bugs", "fix", "--target", "/old/", "--to", "/about/"]);
    assert_eq!(blog.source("a"), post.replace("(/old/)", "(/about/)"));
}
