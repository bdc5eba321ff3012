//! What follows a webhook: the two passes, the queue, and the author's time.

use serde_json::json;

use super::{DEAD, Daemon, GARBLED, HEALED, SITE, daemon_after_first_sweep, hold_requests, prepend_config};
use crate::support::blog::Blog;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;

fn check(daemon: &Daemon, page: &str) {
    daemon.post(&format!("{SITE}/check"), json!({ "pages": [page] }));
}

#[test]
fn a_check_heals_a_new_post_and_leaves_its_dead_link_to_the_author() {
    let (blog, other) = (Blog::new(), ScriptedHost::empty());
    blog.configure("heal", "[daemon]\ndrain-every = '50ms'");
    let daemon = daemon_after_first_sweep(&blog);
    blog.post("new", &format!("{GARBLED}\n{DEAD}")).post("unasked", GARBLED);
    daemon.post(
        &format!("{SITE}/check"),
        json!({ "pages": ["/new/", format!("{}/new/#top", blog.server.origin), "/draft/"] }),
    );
    daemon.wait_for("dispatched", 3);
    daemon.wait_for_bug(SITE, "waiting dead-link: /new/");
    assert_eq!(daemon.bugs(SITE), ["healed encoding-artifact: /new/", "waiting dead-link: /new/"]);
    blog.run(&["heal"]).exits(1);
    drop(daemon);
    blog.run(&["daemon", "--once"]).exits(1);
    assert_eq!(blog.source("new"), format!("{HEALED}\n{DEAD}"));
    blog.age(2);
    blog.run(&["daemon", "--once"]).exits(0);
    assert_eq!(blog.source("new"), format!("{HEALED}\nRead this one next.\n"));

    let daemon = Daemon::start(&blog, &[]);
    let elsewhere = [json!([other.url("/")]), json!([other.origin.trim_start_matches("http:")])];
    for pages in elsewhere.into_iter().chain([json!([]), json!("/new/"), json!([7]), json!(vec!["/"; 1001])]) {
        assert_eq!(
            daemon.send(&format!("POST {SITE}/check"), &[], json!({ "pages": pages }).to_string().as_bytes()).0,
            400
        );
    }
    assert!(other.requests("/*").is_empty());
}

#[test]
fn a_check_files_nothing_while_the_whole_site_is_down() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    ["/", "/about/"].iter().for_each(|path| blog.server.answer(path, 500, "down"));
    daemon.post(&format!("{SITE}/check"), json!({ "pages": ["/about/"] }));
    daemon.wait_for("check failed", 1);
    assert_eq!(daemon.bugs(SITE), [""; 0]);
    blog.server.forget("/");
    daemon.post(&format!("{SITE}/check"), json!({ "pages": ["/"] }));
    daemon.until("the page that failed to be checked again", || {
        daemon.bugs(SITE).iter().any(|bug| bug.ends_with("reader-error: /about/"))
    });
}

#[test]
fn a_link_that_hangs_holds_up_no_repair_and_no_other_posts_links() {
    let (blog, other) = (Blog::new(), Blog::new());
    blog.configure("heal", "[crawl]\ntimeout = '1h'");
    let (daemon, (has_arrived, release)) = (daemon_after_first_sweep(&blog), hold_requests(&other, "/about/"));
    blog.post("a", &format!("{GARBLED}\nSee [this]({}/about/).", other.server.origin));
    check(&daemon, "/a/");
    has_arrived.recv().unwrap();
    assert_eq!(daemon.bugs(SITE), ["healed encoding-artifact: /a/"]);
    blog.post("b", &format!("{GARBLED}\n{DEAD}"));
    check(&daemon, "/b/");
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /b/");
    daemon.wait_for_bug(SITE, "waiting dead-link: /b/");
    drop(release);
    daemon.wait_for("checked", 2);
}

#[test]
fn one_webhook_is_one_sighting_and_neither_pass_closes_the_others_bug() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", &format!("{GARBLED}\n{DEAD}"));
    let daemon = daemon_after_first_sweep(&blog);
    check(&daemon, "/a/");
    let checked = daemon.wait_for("checked", 1);
    assert_eq!(json!([checked["recurrences"], checked["resolved"]]), json!([2, 0]));
    assert!(["dead-link: /a/", "encoding-artifact: /a/"].iter().all(|title| blog.bug(title)["recurrences"] == 1));
    blog.post("a", HEALED);
    check(&daemon, "/a/");
    assert_eq!(daemon.wait_for("checked", 2)["resolved"], 2);
}

#[test]
fn an_address_that_redirects_gets_its_page_healed() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    blog.post("new", &format!("{GARBLED}\n{DEAD}")).server.answer("/short", 301, "/new/");
    check(&daemon, "/short");
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /new/");
    daemon.wait_for_bug(SITE, "waiting dead-link: /new/");
}

#[test]
fn an_accepted_page_outlasts_a_kill_and_no_sweep_that_files_first_unlinks() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    let (has_arrived, release) = hold_requests(&blog, "/new/");
    blog.post("new", DEAD).post("old", DEAD);
    check(&daemon, "/new/");
    has_arrived.recv().unwrap();
    drop((daemon, release));

    blog.run(&["daemon", "--once"]).exits(1);
    assert_eq!([blog.source("new"), blog.source("old")], [DEAD, "Read this one next.\n"]);
    prepend_config(&blog, "schedule = '7d'");
    let daemon = Daemon::start(&blog, &[]);
    assert_eq!(daemon.wait_for("checked", 1)["recurrences"], 1);
    daemon.post(&format!("{SITE}/sweep"), json!({}));
    daemon.wait_for_bug(SITE, "healed dead-link: /new/");
}

#[test]
fn a_link_that_was_filed_before_an_edit_is_left_to_the_author_too() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", DEAD);
    let daemon = daemon_after_first_sweep(&blog);
    let (has_arrived, release) = hold_requests(&blog, "/a/");
    check(&daemon, "/a/");
    has_arrived.recv().unwrap();
    drop((daemon, release));
    assert_eq!(blog.configure("heal", "").heal(), ["waiting dead-link: /a/"]);
}
