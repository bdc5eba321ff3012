//! `bugs accept` writes first candidates, and nothing else.

use serde_json::{Value, json};

use crate::support::blog::{Blog, BlogServer};
use crate::support::candidates::{A, B, blog_with_candidates, candidate, likely, suggest};
use crate::support::ledger::{LedgerCommands, notes, statuses};

fn accept(blog: &Blog, arguments: &[&str]) -> Value {
    blog.json(&[&["bugs", "accept"], arguments].concat())
}

fn reasons(report: &Value) -> Vec<&str> {
    report["skipped"].as_array().unwrap().iter().map(|link| link["reason"].as_str().unwrap()).collect()
}

#[test]
fn all_writes_each_first_candidate_in_one_write_a_page_and_removes_nothing() {
    let blog = blog_with_candidates();
    blog.run(&["bugs", "accept"]).refuses(&["say which bugs"]);
    assert!(blog.run(&["bugs", "accept", "--all", "--dry-run"]).exits(1).stdout.contains("2 changes would be made"));
    assert_eq!([blog.source("a"), blog.source("b")], [A, B]);

    let report = accept(&blog, &["--all"]);
    assert_eq!(blog.source("a"), A.replace("/one/", "/tripods/").replace("/two/", "/lenses/"));
    assert_eq!(blog.source("b"), B.replace("/one/", "/tripods/"));
    assert_eq!((report["changes"].as_array().unwrap().len(), reasons(&report)), (2, vec!["only-removal"]));
    let again = blog.run(&["bugs", "accept", "--all"]).exits(1).stdout;
    assert!(
        again.contains("only removal is suggested: /three/ (#1)") && again.contains("Nothing was written"),
        "{again}"
    );

    blog.run(&["undo", "--run", &report["run"].to_string()]).exits(0);
    assert_eq!(reasons(&accept(&blog, &["1", "2", "--target", "/one/"])), ["undone"; 2]);
    assert_eq!([blog.source("a"), blog.source("b")], [A, B]);
}

#[test]
fn a_filter_chooses_occurrences_and_no_other_link_is_touched() {
    let blog = blog_with_candidates();
    // The healer would repoint this one, and the last link is in the source alone.
    blog.configure_as_default("[redirects]\n'/three/' = '/about/'");
    let hidden = format!("{A}\n[Not built yet](/two/#later)\n");
    blog.server.answer("/a/", 200, &blog_html(A));
    blog.post("a", &hidden);
    accept(&blog, &["--search", "two"]);
    assert_eq!([blog.source("a"), blog.source("b")], [hidden.replace("(/two/)", "(/lenses/)"), B.into()]);
    blog.run(&["bugs", "accept", "--target", "/nothing/"]).refuses(&["no open bug matches"]);
}

fn blog_html(markdown: &str) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(markdown));
    html
}

#[test]
fn there_is_no_limit_unless_one_is_given() {
    let blog = Blog::new();
    (10..23).for_each(|number| _ = blog.post(&format!("p{number}"), B));
    blog.configure_as_default("").sweep();
    suggest(&blog, &[("/one/", likely(&blog, &["/about/"]))]);
    assert!(blog.run(&["bugs"]).stdout.contains("To accept it on every page: sitemend bugs accept --target /one/\n"));
    assert_eq!(accept(&blog, &["--all", "--limit", "1"])["left"], 12);
    assert!(blog.run(&["bugs", "accept", "--all"]).exits(0).stdout.contains("12 changes: "));
    blog.run(&["bugs", "accept", "--all"]).exits(0);
}

#[test]
fn an_ignored_link_stays_even_when_its_bug_is_named() {
    let blog = blog_with_candidates();
    blog.run(&["bugs", "ignore", "--target", "/two/"]).exits(0);
    assert_eq!(reasons(&accept(&blog, &["1"])), ["ignored", "only-removal"]);
    assert_eq!(blog.source("a"), A.replace("/one/", "/tripods/"));
}

#[test]
fn an_archives_copy_is_written_only_for_a_bug_that_is_named() {
    let (blog, archive) = (blog_with_candidates(), BlogServer::other_host());
    let copy = format!("{}/web/2019/guide", archive.origin);
    archive.answer("/web/2019/guide", 200, "The guide");
    suggest(&blog, &[("/one/", json!({ "candidates": [candidate(&blog, &copy, "archived")] }))]);
    assert_eq!(reasons(&accept(&blog, &["--target", "/one/"])), ["archived"; 2]);
    assert_eq!(statuses(&accept(&blog, &["2"])), ["healed dead-link: /b/"]);
    assert_eq!([blog.source("a"), blog.source("b")], [A.into(), B.replace("/one/", &copy)]);
}

#[test]
fn the_mode_applies_and_a_second_acceptance_joins_the_diff_in_review() {
    let blog = blog_with_candidates();
    blog.configure("detect", "").run(&["bugs", "accept", "--all"]).refuses(&["`detect` mode"]);
    blog.configure("review", "");
    assert_eq!(statuses(&accept(&blog, &["1", "--target", "/one/"])), ["review dead-link: /a/"]);
    assert_eq!(statuses(&accept(&blog, &["1", "--target", "/two/"])), ["review dead-link: /a/"]);
    assert_eq!(blog.source("a"), A);
    blog.run(&["bugs", "approve", "1"]).exits(0);
    assert_eq!(reasons(&accept(&blog, &["1", "--target", "/one/"])), ["in-review"]);
    blog.json(&["heal", "1"]);
    assert_eq!(blog.source("a"), A.replace("/one/", "/tripods/").replace("/two/", "/lenses/"));
}

/// Returns a swept blog whose post `a` links to a guide that is now in the folder `blog`.
fn with_a_moved_guide() -> Blog {
    let blog = Blog::new();
    blog.post("blog/tripod-guide", "# Tripod guide\n\nThree legs are enough.\n");
    blog.post("posts", "[A guide](/blog/tripod-guide/)\n").post("a", "Read [this](/2019/tripod-guide/).\n");
    blog.configure_as_default("").sweep();
    blog
}

#[test]
fn what_a_sweep_suggests_is_kept_by_the_healer_and_written_once_accepted() {
    let blog = with_a_moved_guide();
    assert_eq!(blog.heal(), ["blocked dead-link: /a/"]);
    let evidence = blog.bug("dead-link: /a/")["occurrences"][0]["candidates"][0]["evidence"].clone();
    let edit = accept(&blog, &["--all"])["changes"][0]["edits"][0].take();
    assert_eq!(blog.source("a"), "Read [this](/blog/tripod-guide/).\n");
    assert!(edit["evidence"].as_str().unwrap().contains(evidence.as_str().unwrap()), "{edit}");
    let rules = blog.run(&["redirects", "--format", "netlify"]).exits(0).stdout;
    assert!(rules.ends_with("\n/2019/tripod-guide/ /blog/tripod-guide/ 301\n"), "{rules}");
}

#[test]
fn a_candidate_that_has_died_is_not_written_and_its_successor_is_not_accepted_in_its_place() {
    let blog = with_a_moved_guide();
    std::fs::remove_file(blog.path("content/blog/tripod-guide.md")).unwrap();
    let refused = blog.run(&["bugs", "accept", "--all"]).exits(1).stdout;
    assert!(refused.contains("/blog/tripod-guide/ is dead"), "{refused}");

    blog.post("gear/tripod-guide", "# Stands\n\nAnother text altogether, about heads and plates.\n");
    blog.post("posts", "[A guide](/gear/tripod-guide/)\n").sweep();
    blog.heal();
    assert_eq!(blog.source("a"), "Read [this](/2019/tripod-guide/).\n");
    assert!(notes(&blog.bug("dead-link: /a/")).iter().any(|note| note.contains("no longer a candidate")));
    blog.run(&["bugs", "accept", "--all"]).exits(0);
    assert_eq!(blog.source("a"), "Read [this](/gear/tripod-guide/).\n");
}

#[test]
fn a_candidate_of_another_rule_is_accepted_in_the_same_way() {
    let (blog, old, new) = (Blog::new(), BlogServer::other_host(), BlogServer::other_host());
    let (link, moved) = (format!("{}/guide", old.origin), format!("{}/tripods/guide", new.origin));
    old.answer("/guide", 301, &moved);
    new.answer("/tripods/guide", 200, "<h1>The guide</h1><p>Three legs are enough.");
    let settings = format!("[rules]\nenable = ['moved-link']\n[heal]\narchive-api = '{}/available'", old.origin);
    blog.post("a", &format!("Read [this]({link}).\n")).configure_as_default(&settings).sweep();
    suggest(&blog, &[("/guide", likely(&blog, &[&moved]))]);
    assert_eq!(statuses(&accept(&blog, &["--all"])), ["healed moved-link: /a/"]);
    assert_eq!(blog.source("a"), format!("Read [this]({moved}).\n"));
}
