//! A sweep that meets an outage has failed, and the site stays failing until one goes well.

use serde_json::json;

use super::{Daemon, SITE, daemon_after_first_sweep, hold_requests};
use crate::support::blog::Blog;
use crate::support::host::ScriptedHost;

const PAGES: [&str; 3] = ["/", "/about/", "/a/"];
const MAINTENANCE: &str = "<h1>Hetki vain</h1><p>Palaamme pian.";

fn put_up_wall(blog: &Blog) {
    PAGES.iter().for_each(|path| blog.server.answer(path, 200, MAINTENANCE));
}

#[test]
fn a_wall_is_an_alert_and_no_heartbeat_and_outlasts_a_restart() {
    let (blog, listener) = (Blog::new(), ScriptedHost::start("'/*' = 'Thanks.'"));
    let notify = format!("[notify]\nwebhook = '{0}/hook'\nheartbeat = '{0}/beat'", listener.origin);
    blog.post("a", "A sound post.\n").configure("detect", &notify).run(&["daemon", "--once"]).exits(0);
    put_up_wall(&blog);
    blog.run(&["daemon", "--once"]).exits(2);
    assert_eq!((listener.requests("/hook").len(), listener.requests("/beat").len()), (1, 1));

    // The good sweep was moments ago, so only the failed one can have made this one due.
    let (is_held, release) = hold_requests(&blog, "/robots.txt");
    let daemon = Daemon::start(&blog, &[]);
    is_held.recv().unwrap();
    assert_eq!(daemon.get(SITE)["health"], "failing");
    drop(release);
    PAGES.iter().for_each(|path| blog.server.forget(path));
    daemon.until("a good sweep", || daemon.get(SITE)["health"] == "clean");
}

#[test]
fn a_check_closes_no_bug_behind_a_wall() {
    let blog = Blog::new();
    blog.post("a", "A cafÃ© by the sea.\n").configure("detect", "");
    let daemon = daemon_after_first_sweep(&blog);
    put_up_wall(&blog);
    daemon.post(&format!("{SITE}/check"), json!({ "pages": ["/a/"] }));
    assert!(daemon.wait_for("check failed", 1)["error"].as_str().unwrap().contains("not healthy"));
    assert_eq!(daemon.bugs(SITE), ["todo encoding-artifact: /a/"]);
}
