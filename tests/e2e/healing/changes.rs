//! What was written is always shown.

use serde_json::json;

use crate::support::blog::Blog;
use crate::support::ledger::LedgerCommands;

/// Returns a swept blog whose two bugs will stay open: for a missing picture and for text that cannot be restored.
fn swept() -> Blog {
    let blog = Blog::new();
    blog.configure("heal", "[redirects]\n'/old/' = '/about/'");
    blog.post("a", "[One](/old/), [two](/old/), [three](/gone/) and ![four](/missing.png).\n");
    blog.post("b", "A cafÃ© and a cr\u{fffd}pe.\n").sweep();
    blog
}

#[test]
fn a_runs_last_line_counts_its_changes_though_no_bug_is_healed() {
    let said = swept().run(&["heal"]).exits(1).stdout;
    let ending = "2 changes: 2 links repointed, 1 removed, 1 text repaired. To take the run back: sitemend undo --run 2\n\
        2 things to fix on 2 pages, which all need your decision. To see the list: sitemend bugs\n";
    assert!(said.ends_with(ending), "{said}");
}

#[test]
fn changes_lists_each_edit_and_what_became_of_it() {
    let blog = swept();
    let healed = blog.json(&["heal"]);
    assert_eq!(healed["changes"], blog.json(&["changes", "--run", "2"])["changes"]);
    assert_eq!(healed["changes"][1]["edits"], json!([{ "kind": "text-repaired", "old": "cafÃ©", "new": "café" }]));
    blog.run(&["undo", "2"]).exits(0);
    let listed = blog.run(&["changes"]).exits(0).stdout;
    assert_eq!(
        listed.split_once('\n').unwrap().1,
        "  /a/ #1\n    link repointed: /old/ → /about/ ([redirects] names this address)\n    \
         link repointed: /old/ → /about/ ([redirects] names this address)\n    link removed: /gone/ (404 Not Found)\n  \
         /b/ #2 (undone)\n    text repaired: cafÃ© → café\n\n\
         1 change: 2 links repointed, 1 removed (not counting 1 undone).\n"
    );
    assert!(blog.run(&["changes", "--diff"]).stdout.contains("+ A café and"));
    blog.run(&["changes", "--run", "9"]).refuses(&["no run 9"]);
}

#[test]
fn a_page_that_comes_back_by_itself_is_no_repair() {
    let blog = Blog::new();
    blog.post("a", "A post that has words of its own.\n");
    blog.server.answer("/a/", 500, "Oops.");
    blog.sweep();
    blog.server.forget("/a/");
    assert_eq!(blog.run(&["heal"]).exits(0).stdout, "resolved #1 reader-error: /a/\n\nNo changes.\nNothing to fix.\n");
}

#[test]
fn an_approved_order_is_written_as_it_was_shown() {
    let blog = Blog::new();
    blog.configure("review", "").post("a", "[One](/lost/) and [two](/gone/).\n").sweep();
    blog.run(&["bugs", "fix", "--target", "/lost/", "--to", "/about/"]).exits(1);
    blog.run(&["bugs", "approve", "1"]).exits(0);
    blog.heal();
    assert_eq!(blog.source("a"), "[One](/about/) and [two](/gone/).\n");
}
