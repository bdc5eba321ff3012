//! An approval holds for the diffs that were shown, and for no others.

use serde_json::{Value, json};

use super::{Daemon, GARBLED, HEALED, SITE, daemon_after_first_sweep};
use crate::support::blog::Blog;

fn in_review(blog: &Blog, bugs: usize) -> Daemon {
    let daemon = Daemon::start(blog, &[]);
    wait_for_review(&daemon, bugs);
    daemon
}

fn wait_for_review(daemon: &Daemon, bugs: usize) {
    daemon.until("the diffs", || daemon.get(&format!("{SITE}/approval"))["total"] == bugs);
}

/// Returns the body that approves what a filter shows now.
fn shown(daemon: &Daemon, query: &str) -> Value {
    let preview = daemon.get(&format!("{SITE}/approval?{query}"));
    json!({ "ids": preview["ids"], "digest": preview["digest"] })
}

fn status_of(daemon: &Daemon, route: &str, body: &Value) -> u16 {
    daemon.send(&format!("POST {SITE}/{route}"), &[&daemon.authorization()], body.to_string().as_bytes()).0
}

#[test]
fn an_approval_without_its_ids_and_digest_is_refused() {
    let blog = Blog::new();
    blog.configure("review", "").post("a", GARBLED).post("b", GARBLED);
    let daemon = in_review(&blog, 2);
    let first = shown(&daemon, "page=/a/");
    for (route, body, status) in [
        ("bugs/1/approve", json!({}), 400),
        ("bulk/approve?all", json!({}), 400),
        ("bulk/approve", json!({ "ids": [1, 2] }), 400),
        ("bulk/approve", json!({ "ids": [1, 2], "digest": first["digest"] }), 409),
        ("bulk/approve", json!({ "ids": [1, 9], "digest": first["digest"] }), 404),
        ("bulk/approve?page=/b/", first.clone(), 409),
        ("bugs/2/approve", json!({ "digest": first["digest"] }), 409),
    ] {
        assert_eq!(status_of(&daemon, route, &body), status, "{route} {body}");
    }
    assert_eq!(daemon.bugs(SITE), ["review encoding-artifact: /a/", "review encoding-artifact: /b/"]);
}

#[test]
fn if_one_diff_has_changed_none_is_approved() {
    let blog = Blog::new();
    blog.configure("review", "").post("a", GARBLED).post("b", GARBLED);
    let daemon = in_review(&blog, 2);
    let digest_of_b = || json!({ "digest": daemon.get(&format!("{SITE}/bugs/2"))["bugs"][0]["digest"] });
    let (both, only_b) = (shown(&daemon, ""), digest_of_b());

    blog.post("b", &format!("A crÃ¨me first. {GARBLED}"));
    daemon.post(&format!("{SITE}/bugs/2/retry"), json!({}));
    wait_for_review(&daemon, 2);
    assert_eq!([status_of(&daemon, "bulk/approve", &both), status_of(&daemon, "bugs/2/approve", &only_b)], [409; 2]);
    assert_eq!(daemon.bugs(SITE), ["review encoding-artifact: /a/", "review encoding-artifact: /b/"]);

    daemon.post(&format!("{SITE}/bugs/2/approve"), digest_of_b());
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /b/");
    assert_eq!([blog.source("a"), blog.source("b")], [GARBLED.into(), format!("A crème first. {HEALED}")]);
}

#[test]
fn a_diff_that_arrived_after_the_look_is_not_approved_with_the_others() {
    let blog = Blog::new();
    blog.configure("review", "").post("a", GARBLED);
    let daemon = in_review(&blog, 1);
    let seen = shown(&daemon, "rule=encoding-artifact");
    blog.post("b", GARBLED);
    daemon.post(&format!("{SITE}/sweep"), json!({}));
    wait_for_review(&daemon, 2);
    assert_eq!(daemon.post(&format!("{SITE}/bulk/approve?rule=encoding-artifact"), seen)["changed"], 1);
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /a/");
    assert_eq!([blog.source("a"), blog.source("b")], [HEALED, GARBLED]);
}

#[test]
fn the_preview_of_one_cause_names_the_others_that_its_diffs_repair() {
    let blog = Blog::new();
    blog.configure("review", "[redirects]\n'/one/' = '/about/'\n'/two/' = '/about/'");
    blog.post("a", "See [one](/one/), [two](/two/) and ![a picture](/held.png).\n").post("b", "See [one](/one/).\n");
    let preview = in_review(&blog, 2).get(&format!("{SITE}/approval?target=/one/"));
    let causes: Value =
        preview["causes"].as_array().unwrap().iter().map(|one| json!([one["cause"], one["bugs"]])).collect();
    assert_eq!(causes, json!([["/one/: 404 Not Found", 2], ["/two/: 404 Not Found", 1]]));
}

#[test]
fn a_replacement_is_sent_to_the_daemon_and_written_once_it_is_approved() {
    let blog = Blog::new();
    blog.configure("review", "").post("a", "See [this](/about/).\n").post("b", "The other post.\n");
    let daemon = daemon_after_first_sweep(&blog);
    blog.run(&["replace", "/about/", "/b/"]).exits(1);
    assert_eq!(daemon.bugs(SITE), ["review link-replacement: /a/"]);
    blog.run(&["bugs", "approve", "--all"]).exits(0);
    daemon.until("the write", || blog.source("a") == "See [this](/b/).\n");
}
