//! Refusing defects as they are written, on a real WordPress with a real daemon. The steps of authors and of programs are in
//! `tests/web/wordpress-editors.js` and `wordpress-refusals.js`.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::dashboard::browse;
use super::{Daemon, GARBLED, SITE};
use crate::support::command::Project;
use crate::support::server::request;
use crate::support::wordpress::WordPress;

/// Listings show only this start of a post.
const START: &str = "Words that a listing may repeat. ";

struct WatchedWordPress {
    daemon: Daemon,
    wordpress: WordPress,
    _project: Project,
}

fn long_post(text: &str) -> String {
    format!("<p>{}</p><p>{text}</p>", START.repeat(15))
}

impl WatchedWordPress {
    /// Starts a site that has been swept once. Two of the author's posts have had defects since before that.
    fn start() -> Self {
        let (wordpress, project) = (WordPress::start(), Project::new());
        wordpress.add_plugin("test-site", include_str!("test_site.php"));
        wordpress.post("tripods", &long_post("Three legs are <a href=\"/blog/secret-plans/\">enough</a>."));
        wordpress
            .insert(json!({ "post_name": "secret-plans", "post_title": "Secret plans", "post_status": "private" }));
        let content = long_post(&format!("{GARBLED}<a href=\"/vanished/\">Next</a>"));
        for slug in ["aged", "older"] {
            wordpress
                .insert(json!({ "post_name": slug, "post_title": slug, "post_author": 3, "post_content": content }));
        }
        let redirects = "'/old-guide/' = '/blog/tripods/'\n'/old-plans/' = '/blog/secret-plans/'";
        let settings = "crawl.external = false\nrender.mode = 'never'";
        project.write("sitemend.toml", format!("url = '{}'\n{settings}\n[redirects]\n{redirects}", wordpress.url));
        let daemon = Daemon::start(&project, &[]);
        daemon.wait_for("swept", 1);
        let connection = format!("['address' => 'http://{}{SITE}', 'token' => '']", daemon.address);
        wordpress.php(&format!("return update_option('sitemend_daemon', {connection});"));
        Self { daemon, wordpress, _project: project }
    }

    fn refuse_errors(&self, is_on: bool) {
        self.wordpress.php(&format!("return update_option('sitemend_refuse_errors', {is_on});"));
    }

    /// Publishes a post through the REST API.
    fn publish(&self, slug: &str, content: &str) -> (u16, Value) {
        let login =
            format!("Basic {}", BASE64_STANDARD.encode(format!("author:{}", self.wordpress.password("author"))));
        let post = json!({ "title": slug, "status": "publish", "content": long_post(content) });
        request("POST", &format!("{}?rest_route=/wp/v2/posts", self.wordpress.url), Some(&login), Some(&post))
    }

    /// Lists the open proposals as "kind rule".
    fn proposals(&self) -> Vec<String> {
        let open = self.daemon.get(&format!("{SITE}/proposals"));
        let line = |one: &Value| format!("{} {}", one["kind"], one["rule"]).replace('"', "");
        open["proposals"].as_array().unwrap().iter().map(line).collect()
    }
}

#[test]
fn authors_see_findings_fix_them_and_lose_no_text() {
    let site = WatchedWordPress::start();
    site.refuse_errors(true);
    browse("wordpress-editors.js", &site.daemon, &[&site.wordpress.url]);
}

#[test]
fn programs_are_refused_with_the_correction() {
    let site = WatchedWordPress::start();
    site.refuse_errors(true);
    let passwords = json!({ "author": site.wordpress.password("author"), "editor": site.wordpress.password("editor") });
    browse("wordpress-refusals.js", &site.daemon, &[&site.wordpress.url, &passwords.to_string()]);
}

#[test]
fn a_post_passes_a_silent_daemon_and_is_then_a_leak() {
    let site = WatchedWordPress::start();
    assert_eq!(site.proposals(), ["gap dead-link", "gap encoding-artifact"]);
    assert_eq!(site.publish("unguarded", GARBLED).0, 201);
    site.daemon.wait_for("checked", 1);

    site.refuse_errors(true);
    assert_eq!(site.publish("refused", GARBLED).0, 422);
    assert_eq!(site.publish("sound", "Read <a href=\"/blog/unguarded/\">this</a>.").0, 201);
    site.daemon.wait_for("checked", 2);
    assert_eq!(site.proposals(), [""; 0]);

    // This takes connections, and answers none.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = format!("['address' => 'http://{}{SITE}', 'token' => '']", silent.local_addr().unwrap());
    site.wordpress
        .add_plugin("silent", &format!("<?php add_filter('pre_option_sitemend_daemon', fn () => {connection});"));
    let started = Instant::now();
    assert_eq!(site.publish("slipped", GARBLED).0, 201);
    assert!(started.elapsed() >= Duration::from_secs(2));
    site.daemon.until("a retry", || site.wordpress.php("return wp_next_scheduled('sitemend_retry_check');") != false);
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1, "the author waits only once");

    site.wordpress.remove_plugin("silent");
    site.wordpress.php("do_action('sitemend_retry_check'); return true;");
    site.daemon.wait_for("checked", 3);
    assert!(site.daemon.bugs(SITE).contains(&"todo encoding-artifact: /blog/slipped/".into()));
    assert_eq!(site.proposals(), ["leak encoding-artifact"]);

    site.refuse_errors(false);
    site.daemon.post(&format!("{SITE}/sweep"), json!({}));
    site.daemon.wait_for("swept", 2);
    assert_eq!(site.proposals(), ["gap dead-link", "gap encoding-artifact"]);
}
