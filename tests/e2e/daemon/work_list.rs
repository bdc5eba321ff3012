//! A day's work on the dashboard. Each part is taken twice: with a mouse on a desktop, and by keyboard at a phone's
//! width, below a path of a TLS proxy. The steps are in `tests/web/work-list.js`.

use std::time::Duration;

use super::dashboard::browse_at;
use super::{Daemon, GARBLED};
use crate::support::blog::Blog;
use crate::support::candidates::{A, B, blog_with_candidates, likely, suggest};
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const DEVICES: [&str; 2] = ["desktop", "phone"];
const TOKEN: &str = "the-daemons-long-token";

fn start_daemon(blog: &Blog, arguments: &[&str]) -> Daemon {
    blog.write("token", TOKEN);
    Daemon::start(blog, &[arguments, &["--token-file", "token"]].concat())
}

fn take_part(part: &str, device: &str, blog: &Blog, daemon: &Daemon) {
    let keys = tempfile::tempdir().unwrap();
    let location = format!(
        "location /sitemend/ {{ proxy_pass http://{}/; proxy_set_header X-Forwarded-Proto https; }}",
        daemon.address
    );
    let proxy = (device == "phone").then(|| Nginx::start_secure(keys.path(), &location));
    let address = match &proxy {
        Some(proxy) => format!("{}/sitemend/", proxy.origin),
        None => format!("http://{}/", daemon.address),
    };
    browse_at("work-list.js", &address, &[part, device, TOKEN, blog.path("").to_str().unwrap()]);
}

#[test]
fn a_sweep_shows_its_progress_and_a_failed_one_is_not_passed_off_as_done() {
    for device in DEVICES {
        let blog = Blog::new();
        (10..70).for_each(|number| _ = blog.post(&format!("p{number}"), &format!("This is post {number}.\n")));
        blog.post("a", GARBLED).configure("detect", "").sweep();
        let hold = blog.path("hold");
        blog.server.state().maintenance_from = Some(blog.path("maintenance"));
        blog.server.state().on_request = Some(Box::new(move |path| {
            while path == "/p35/" && hold.exists() {
                std::thread::sleep(Duration::from_millis(20));
            }
        }));
        take_part("sweeps", device, &blog, &start_daemon(&blog, &[]));
    }
}

#[test]
fn back_an_unknown_site_and_signing_out_lead_where_they_should() {
    for device in DEVICES {
        let (blog, other) = (Blog::new(), ScriptedHost::start("'/' = 'Another site of the same daemon.'"));
        blog.post("a", A).post("b", B).configure_as_default("").sweep();
        blog.heal();
        blog.write("other.toml", format!("url = '{}'\nrender.mode = 'never'", other.origin));
        std::fs::remove_file(blog.path("unlinking.toml")).unwrap();
        take_part("navigation", device, &blog, &start_daemon(&blog, &["."]));
    }
}

#[test]
fn the_most_linked_page_comes_first_and_each_decision_takes_one_key() {
    for device in DEVICES {
        let blog = blog_with_candidates();
        blog.post("popular", "See [the zebra](/zebra/).\n").post("z", "See [it](/zebra/?utm_source=mail).\n");
        blog.post("fan-1", "Read [this](/popular/).\n").post("fan-2", "And [this](/popular/) too.\n").sweep();
        blog.heal();
        // `suggest` starts a new state folder, and an export does not have the last sweep's link counts.
        let last_sweep = blog.read(".sitemend/last-sweep.json");
        suggest(&blog, &[("/one/", likely(&blog, &["/tripods/"]))]);
        blog.write(".sitemend/last-sweep.json", last_sweep);
        take_part("decisions", device, &blog, &start_daemon(&blog, &[]));
        assert_eq!(blog.source("a"), "It rained. Read [the guide](/tripods/) first. Then [this](/two/), and that.\n");
        assert_eq!(blog.source("popular"), "See [the zebra](/lenses/).\n");
        assert_eq!(blog.source("z"), "See [it](/lenses/?utm_source=mail).\n");
    }
}

#[test]
fn a_change_a_cause_and_a_run_are_undone_and_can_be_tried_again() {
    for device in DEVICES {
        let (blog, old, older) = (Blog::new(), "See [us](/old/).\n", "See [us](/older/).\n");
        blog.configure_as_default("[redirects]\n'/old/' = '/about/'\n'/older/' = '/about/'");
        blog.post("a", older).post("b", GARBLED).post("c", old).post("d", old).post("e", old).sweep();
        blog.heal();
        take_part("undo", device, &blog, &start_daemon(&blog, &[]));
        let again = "See [us](/about/).\n";
        assert_eq!(["a", "b", "c", "d", "e"].map(|name| blog.source(name)), [older, GARBLED, again, again, again]);
    }
}

#[test]
fn an_approval_keeps_the_focus_and_promises_no_write_beyond_the_daily_limit() {
    for device in DEVICES {
        let blog = Blog::new();
        let redirects = ["first", "second", "third"].map(|name| format!("'/{name}/' = '/about/'\n")).concat();
        blog.configure("review", &format!("[daemon]\nwrites-per-day = 1\n[redirects]\n{redirects}"));
        blog.post("a", "See [us](/first/).\n").post("z", "See [us](/third/) and [the first post](/a/).\n");
        ["b", "c", "d", "e"].iter().for_each(|name| _ = blog.post(name, "See [us](/second/).\n"));
        let daemon = start_daemon(&blog, &[]);
        daemon.wait_for("dispatched", 1);
        take_part("approvals", device, &blog, &daemon);
        assert_eq!(["a", "b"].map(|name| blog.source(name)), ["See [us](/about/).\n", "See [us](/second/).\n"]);
    }
}
