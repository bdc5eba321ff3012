//! `bugs` shows what is suggested, and how to take it.

use serde_json::json;

use crate::support::blog::Blog;
use crate::support::candidates::{blog_with_candidates, candidate, likely, suggest};
use crate::support::ledger::LedgerCommands;

#[test]
fn the_json_has_each_occurrences_candidates() {
    let blog = blog_with_candidates();
    let offered = |path: &str| json!({ "url": format!("{}{path}", blog.server.origin), "title": "A title", "evidence": "it looks alike" });
    let fields = |index: usize| {
        let one = &blog.bug("dead-link: /a/")["occurrences"][index];
        json!([one["candidates"], one["proven"], one["removal"]])
    };
    assert_eq!(fields(0), json!([[offered("/tripods/"), offered("/lenses/")], false, null]));
    assert_eq!(fields(2), json!([[], false, "its text is nowhere now"]));
    suggest(&blog, &[("/one/", json!({ "candidates": [candidate(&blog, "/lenses/", "proven")] }))]);
    assert_eq!([fields(0), fields(1)], [json!([[offered("/lenses/")], true, null]), json!([[], false, null])]);
}

#[test]
fn a_cause_is_listed_with_its_candidates_and_the_command() {
    let blog = blog_with_candidates();
    insta::assert_snapshot!(blog.run(&["bugs"]).exits(0).stdout, @r#"
    todo[dead-link] /one/: 404 Not Found (on 2 pages)
      #1 /a/  content/a.md:1:29
      #2 /b/  content/b.md:1:17
      1. /tripods/ "A title" (candidate: it looks alike)
      2. /lenses/ "A title" (candidate: it looks alike)
      To accept the first: sitemend bugs accept 1 2 --target /one/

    todo[dead-link] /two/: 404 Not Found
      #1 /a/  content/a.md:1:55
      1. /lenses/ "A title" (candidate: it looks alike)
      To accept it: sitemend bugs accept 1 --target /two/

    todo[dead-link] /three/: 404 Not Found
      #1 /a/  content/a.md:1:74
      Removal is suggested: its text is nowhere now
      To remove it: sitemend bugs fix 1 --target /three/ --unlink

    3 things to fix on 2 pages, which all need your decision.
    "#);
    let shown = blog.run(&["bugs", "show", "2"]).exits(0).stdout;
    assert!(
        shown.contains("(candidate: it looks alike)\n          To accept the first: sitemend bugs accept 2 "),
        "{shown}"
    );
}

#[test]
fn the_printed_command_works_in_a_shell_whatever_the_site_says() {
    let blog = Blog::new();
    blog.post("a", "Read <a href=\"/it's;$(touch${IFS}made)&x\">this</a>.\n").configure_as_default("").sweep();
    let mut suggestions = likely(&blog, &["/about/"]);
    suggestions["candidates"][0]["title"] = "\u{1b}[2J\nTo accept it: false".into();
    suggest(&blog, &[("&x", suggestions)]);
    let listing = blog.run(&["bugs"]).exits(0).stdout;
    assert!(listing.contains(r#""\u{1b}[2J To accept it: false""#), "{listing}");
    let command = listing.lines().find_map(|line| line.strip_prefix("  To accept it: sitemend")).unwrap();
    let script = format!("\"$0\"{command}");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_sitemend")]).env("NO_PROXY", "*").current_dir(blog.root());
    assert!(shell.output().unwrap().status.success(), "{script}");
    assert_eq!(blog.source("a"), "Read <a href=\"/about/\">this</a>.\n");
}
