//! The dashboard in Chromium. The steps are in `tests/web`.

use std::process::Command;

use serde_json::{Value, json};

use super::{Daemon, GARBLED, HEALED, SITE};
use crate::support::blog::Blog;
use crate::support::command::CommandOutput;
use crate::support::host::ScriptedHost;
use crate::support::in_repository;
use crate::support::ledger::LedgerCommands;
use crate::support::quick_or_full;

pub(super) fn browse(script: &str, daemon: &Daemon, arguments: &[&str]) {
    browse_at(script, &format!("http://{}/", daemon.address), arguments);
}

pub(super) fn browse_at(script: &str, address: &str, arguments: &[&str]) {
    let script = in_repository("tests/web").join(script);
    let ran = Command::new("node").arg(script).arg(address).args(arguments).output();
    print!("{}", CommandOutput::from(ran.unwrap()).exits(0).stdout);
}

#[test]
fn every_button_works_by_keyboard_and_on_a_phone() {
    let blog = Blog::new();
    let slip = "Read [about us](/abuot/) first.\n";
    // As a CMS stores a post: with no newline at its end.
    let garbled = GARBLED.trim_end();
    blog.post("garbled", garbled).post("slip-1", slip).post("slip-2", slip);
    blog.post("markup", "![&lt;img src=x onerror=alert(1)&gt;](/missing.png) is a picture.\n").configure("review", "");
    let app = ScriptedHost::start(
        "'/' = '''<script>document.querySelector('main').innerHTML += '<a href=/gone-' + 'away>Next</a>'</script>'''",
    );
    blog.write("app.toml", format!("url = '{}'\nrender.mode = 'always'", app.origin));
    let other = ScriptedHost::start("'/' = 'Another website.'");
    let daemon = Daemon::start(&blog, &["."]);
    daemon.wait_for("dispatched", 1);
    daemon.wait_for_bug("/api/sites/app", "todo dead-link: /");
    daemon.until("a screenshot", || daemon.get("/api/sites/app/bugs/1")["bugs"][0]["screenshot"] == true);
    browse("dashboard.js", &daemon, &[&daemon.token, &other.origin]);
    assert_eq!([blog.source("slip-1"), blog.source("slip-2")], ["Read [about us](/about/) first.\n"; 2]);
    assert_eq!(blog.source("garbled"), garbled);
    assert!(daemon.get(&format!("{SITE}/bugs/1"))["bugs"][0]["diff"].as_str().unwrap().contains(HEALED.trim_end()));
    assert_eq!(daemon.get("/api/sites/app/runs")["total"], 1, "the other website pressed nothing");
}

#[test]
fn an_approval_shows_every_edit_and_holds_for_no_other() {
    let blog = Blog::new();
    blog.configure("review", "[redirects]\n'/one/' = '/about/'\n'/two/' = '/about/'\n'/many/' = '/about/'");
    blog.post("a", &format!("See [one](/one/). {}And [two](/two/).\n\n", "Some words between. ".repeat(20)));
    blog.post("b", &format!("See [one](/one/).\n\n{}", "See [many](/many/).\n\n".repeat(1100)));
    blog.post("c", "![One](/first.png) and ![another](/second.png)\n");
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("dispatched", 1);
    browse("approvals.js", &daemon, &[&daemon.token, blog.path("content").to_str().unwrap()]);
    assert_eq!(blog.source("a").matches("(/about/)").count(), 4);
    assert!(!blog.source("b").contains("/about/"));
}

#[test]
fn it_asks_for_the_token_and_draws_only_a_screenful_of_many_bugs() {
    let (blog, bugs) = (Blog::new(), quick_or_full(2000, 100_000));
    blog.post("a", "Read [this](/vanished/) next.").configure("detect", "").sweep();
    let export = blog.run(&["export"]).stdout;
    let mut lines: Vec<Value> = export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.pop();
    let model = lines.iter().find(|line| line.get("bug").is_some()).unwrap().to_string();
    let copies = (2..=bugs).map(|id| {
        let target = if id % 2 == 0 { "/footer/".into() } else { format!("/gone-{id}/") };
        model
            .replace("\"id\":1,", &format!("\"id\":{id},"))
            .replace("/a/", &format!("/p{id}/"))
            .replace("/vanished/", &target)
    });
    let end = json!({ "end": { "lines": lines.len() + bugs } }).to_string();
    let all: Vec<String> = lines.iter().map(Value::to_string).chain(copies).chain([end]).collect();
    std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    blog.write("many.jsonl", all.join("\n")).run(&["import", "many.jsonl"]).exits(0);
    blog.write("token", "the-owners-long-token");
    browse("large-dashboard.js", &Daemon::start(&blog, &["--token-file", "token"]), &[&bugs.to_string()]);
}
