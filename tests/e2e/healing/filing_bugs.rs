//! Filing, recurrence, and what does and does not resolve a bug.

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::{LedgerCommands, notes, statuses};

const GARBLED: &str = "encoding-artifact: /a/";
const DEAD: &str = "dead-link: /a/";

#[test]
fn one_page_and_rule_are_one_bug_that_recurs_resolves_and_reopens() {
    let blog = Blog::new();
    let broken = "A cafÃ© by the [one](/gone/) and the [other](/lost/).\n";
    blog.post("a", broken);
    assert_eq!(blog.sweep(), [2, 0, 0]);
    assert!(blog.run(&["sweep"]).exits(1).stdout.contains("\nSince the last sweep: 0 new, 0 gone.\n"));
    assert_eq!(blog.source("a"), broken);
    let bug = blog.bug(DEAD);
    assert_eq!(
        (&bug["page"], &bug["rule"], &bug["status"], &bug["recurrences"]),
        (&"/a/".into(), &"dead-link".into(), &"todo".into(), &1.into())
    );
    assert!(notes(&bug)[1].starts_with("recurrence 1"));
    blog.sweep();
    assert_eq!((&blog.bug(DEAD)["recurrences"], notes(&blog.bug(DEAD)).len()), (&2.into(), 2));

    blog.post("a", "A café by the [other](/lost/).\n");
    assert_eq!(blog.sweep(), [0, 1, 1]);
    assert_eq!(statuses(&blog.json(&["bugs"])), ["todo dead-link: /a/"]);
    assert_eq!(blog.bug(DEAD)["occurrences"][0]["fate"], "gone");

    blog.post("a", broken);
    assert_eq!(blog.sweep(), [0, 2, 0]);
    assert_eq!(statuses(&blog.json(&["bugs", "--all"])), ["todo dead-link: /a/", "todo encoding-artifact: /a/"]);
    assert_eq!(blog.rows("run").len(), 5);
}

#[test]
fn a_page_that_is_gone_resolves_and_one_that_is_merely_unread_does_not() {
    let blog = Blog::new();
    blog.post("a", "A cafÃ© by the sea.\n").sweep();
    blog.server.answer("/a/", 403, "No.");
    assert_eq!(blog.sweep(), [0, 0, 0]);
    blog.server.forget("/a/");
    assert_eq!(blog.json(&["sweep", "--max-pages", "1"])["bugs"]["resolved"], 0);
    // No page links to it any more, and it is read all the same.
    blog.server.answer("/", 200, "A front page with nothing to offer today.");
    assert_eq!(blog.sweep(), [0, 1, 0]);
    std::fs::remove_file(blog.path("content/a.md")).unwrap();
    assert_eq!(blog.sweep(), [0, 0, 1]);
    blog.assert_bug(GARBLED, "resolved", "");
}

#[test]
fn a_skipped_or_unverified_target_resolves_nothing() {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    blog.post("a", &format!("See [this]({}/x).\n", other.origin)).sweep();
    assert_eq!(blog.json(&["sweep", "--no-external"])["bugs"]["resolved"], 0);
    other.answer("/x", 403, "No robots.");
    assert_eq!(blog.sweep(), [0, 0, 0]);
    other.answer("/x", 200, "Back.");
    assert_eq!(blog.sweep(), [0, 0, 1]);
}

#[test]
fn a_rule_that_did_not_run_as_before_resolves_nothing() {
    let blog = Blog::new();
    blog.post("a", "Read [about us]({site}/about/).\n").sweep();
    for settings in ["[rules]\ncontent = '.renamed'", "[rules]\ndisable = ['absolute-self-link']"] {
        assert_eq!(blog.configure("heal", settings).sweep(), [0, 0, 0], "{settings}");
    }
    blog.assert_bug("absolute-self-link: /a/", "todo", "");
}

#[test]
fn what_chrome_found_is_resolved_only_by_chrome() {
    let blog = Blog::new();
    let configure =
        |render: &str| blog.write("sitemend.toml", format!("url = '{}'\n[render]\n{render}", blog.server.origin));
    blog.post(
        "a",
        "A list.\n\n<script>document.querySelector('main').innerHTML += '<a hr' + 'ef=/gone/>x</a>'</script>\n",
    );
    assert_eq!(configure("pages = ['/a/']").sweep(), [1, 0, 0]);
    assert_eq!(configure("chrome = '/no/such/chrome'").sweep(), [0, 0, 0]);
    blog.post("a", "A list, without its script.\n");
    assert_eq!(configure("").sweep(), [0, 0, 1]);
}

#[test]
fn ignoring_attaches_to_occurrences_so_a_new_one_reopens_the_bug() {
    let blog = Blog::new();
    blog.post("a", "See [one](/gone/).\n").sweep();
    blog.run(&["bugs", "ignore", &blog.id(DEAD), "--reason", "it comes back in spring"]).exits(0);
    assert!(blog.run(&["sweep"]).exits(0).stdout.contains("1 ignored occurrence"));
    assert!(blog.heal().is_empty());

    blog.post("a", "See [one](/gone/) and [two](/lost/).\n").sweep();
    assert_eq!(blog.heal(), ["ignored dead-link: /a/"]);
    assert_eq!(blog.source("a"), "See [one](/gone/) and two.\n");
    blog.run(&["bugs", "retry", "--rule", "dead-link"]).refuses(&["--status ignored"]);
    blog.run(&["bugs", "retry", "--status", "ignored"]).exits(0);
    assert_eq!(blog.heal(), ["healed dead-link: /a/"]);
}
