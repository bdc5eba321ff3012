//! Causes are counted, searched, ignored and retried by occurrence, on the command line and in the API alike.

use serde_json::{Value, json};

use super::{SITE, daemon_after_first_sweep};
use crate::support::blog::Blog;
use crate::support::ledger::LedgerCommands;

/// Returns a blog on which each page's first dead link is the same.
fn with_a_dead_menu_link() -> Blog {
    let blog = Blog::new();
    blog.post("a", "[Menu](/menu/), [apples](/apples/) and [pears](/pears/).\n");
    blog.post("b", "[Menu](/menu/) and [pears](/pears/#ripe).\n").post("c", "[Menu](/menu/) alone.\n");
    blog.configure("detect", "");
    blog
}

/// Lists each cause as "status address pages".
fn causes(listing: &Value) -> Vec<String> {
    let line = |one: &Value| {
        let address = one["cause"].as_str().unwrap().split(": ").next().unwrap();
        format!("{} {address} {}", one["status"].as_str().unwrap(), one["bugs"])
    };
    listing["causes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_link_on_every_page_hides_no_other() {
    let blog = with_a_dead_menu_link();
    let daemon = daemon_after_first_sweep(&blog);
    let from_api = daemon.get(&format!("{SITE}/causes"));
    assert_eq!(causes(&from_api), ["todo /menu/ 3", "todo /pears/ 2", "todo /apples/ 1"]);
    assert_eq!(from_api["causes"], blog.json(&["bugs"])["causes"]);
    assert_eq!(
        blog.run(&["bugs"]).stdout,
        "todo[dead-link] /menu/: 404 Not Found (on 3 pages)\n  \
         #1 /a/  content/a.md:1:8\n  #2 /b/  content/b.md:1:8\n  #3 /c/  content/c.md:1:8\n\n\
         todo[dead-link] /pears/: 404 Not Found (on 2 pages)\n  #1 /a/  content/a.md:1:48\n  #2 /b/  content/b.md:1:28\n\n\
         todo[dead-link] /apples/: 404 Not Found\n  #1 /a/  content/a.md:1:26\n\n\
         3 things to fix on 3 pages.\n"
    );
}

#[test]
fn a_search_finds_any_occurrence_and_lists_only_its_cause() {
    let blog = with_a_dead_menu_link();
    let daemon = daemon_after_first_sweep(&blog);
    for (query, flags) in [
        ("q=PEARS", ["--search", "PEARS"]),
        ("target=/pears/", ["--target", "/pears/"]),
        ("cause=/pears/:+404+Not+Found", ["--cause", "/pears/: 404 Not Found"]),
    ] {
        assert_eq!(causes(&daemon.get(&format!("{SITE}/causes?{query}"))), ["todo /pears/ 2"], "{query}");
        assert_eq!(daemon.get(&format!("{SITE}/bugs?{query}"))["total"], 2, "{query}");
        assert_eq!(causes(&blog.json(&[&["bugs"], &flags[..]].concat())), ["todo /pears/ 2"], "{flags:?}");
    }
    assert_eq!(daemon.get(&format!("{SITE}/bugs?q=pears+apples"))["total"], 0, "no one occurrence has both words");
}

#[test]
fn the_api_ignores_and_retries_one_cause_and_leaves_the_others() {
    let blog = with_a_dead_menu_link();
    let daemon = daemon_after_first_sweep(&blog);
    let listed = || causes(&daemon.get(&format!("{SITE}/causes?all")));
    let act = |route: &str| daemon.post(&format!("{SITE}/{route}"), json!({}));
    assert_eq!(act("bulk/ignore?cause=/menu/:+404+Not+Found")["changed"], 3);
    act("bugs/1/ignore?target=/apples/");
    assert_eq!(listed(), ["todo /pears/ 2", "ignored /menu/ 3", "ignored /apples/ 1"]);
    assert_eq!(daemon.get(SITE)["partly_ignored"], 2);

    act("bulk/retry?all");
    assert_eq!(listed().len(), 3);
    assert_eq!(act("bulk/retry?status=ignored&q=menu")["changed"], 3);
    assert_eq!(listed(), ["todo /menu/ 3", "todo /pears/ 2", "ignored /apples/ 1"]);
}

#[test]
fn the_command_line_ignores_and_retries_one_text_and_leaves_the_others() {
    let blog = Blog::new();
    blog.post("a", "A cafÃ© with crÃ¨me.\n").sweep();
    let fates = || {
        let bug = blog.bug("encoding-artifact: /a/");
        bug["occurrences"].as_array().unwrap().iter().map(|one| one["fate"].clone()).collect::<Vec<_>>()
    };
    blog.run(&["bugs", "ignore", "--search", "Ã¨"]).exits(0);
    assert_eq!(fates(), ["open", "ignored"]);
    blog.run(&["bugs", "retry", "--all"]).exits(0);
    assert_eq!(fates(), ["open", "ignored"]);
    blog.run(&["bugs", "ignore", "--all"]).exits(0);
    blog.run(&["bugs", "retry", "--status", "ignored", "--search", "Ã¨"]).exits(0);
    blog.heal();
    assert_eq!(blog.source("a"), "A cafÃ© with crème.\n");
}
