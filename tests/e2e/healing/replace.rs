//! `sitemend replace`

use serde_json::{Value, json};

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::{LedgerCommands, statuses};

const ORDER: &str = "link-replacement: /a/";

fn blog_with(pages: &[&str]) -> Blog {
    let blog = Blog::new();
    for page in pages {
        blog.server.answer(page, 200, &format!("<h1 id=top>The page {page}</h1><p>Some words to read on {page}."));
    }
    blog
}

fn moves(blog: &Blog) -> Vec<Value> {
    let describe = |moved: Value| {
        json!([moved["old"], moved["new"].as_str().unwrap().replace(&blog.server.origin, ""), moved["is_withdrawn"]])
    };
    blog.rows("move").into_iter().map(describe).collect()
}

#[test]
fn a_living_address_changes_in_every_spelling_before_any_sweep_and_never_in_prose() {
    let blog = blog_with(&["/old/", "/new/", "/older/"]);
    let text = |to: &str, relative: &str| {
        format!(
            "[One](/{to}/?a=1&amp;b=2#top), [two]({{site}}/{to}/), [three]({relative}), [four][ref], [five](/{to}/#nowhere).\n\n\
             ![Six](/{to}/) <img src=\"/older/\" srcset=\"/older/ 1x, /{to}/ 2x\">\n\n\
             Not /old/, `[code](/old/)` or [this](/older/).\n\n[ref]: /{to}/ \"Title\"\n"
        )
    };
    blog.post("a", &text("old", "../old/")).post("b", "Nothing here.\n");

    assert!(blog.run(&["replace", "/old/", "/new/", "--dry-run"]).exits(1).stdout.contains("+ [ref]: /new/"));
    assert_eq!((blog.source("a"), blog.rows("bug").len()), (text("old", "../old/"), 0));
    let run = blog.run(&["replace", "/old/", "/new/", "--format", "json"]).exits(0).json();
    assert_eq!((statuses(&run), blog.source("a")), (vec![format!("healed {ORDER}")], text("new", "/new/")));
    assert_eq!(run["changes"][0]["edits"][0]["evidence"], "a person chose this address");
    assert_eq!(moves(&blog), [Value::Null; 0]);
    assert!(blog.run(&["replace", "/old/", "/new/"]).exits(0).stdout.contains("No link on the site has"));

    blog.run(&["undo", "--run", &run["run"].to_string()]).exits(0);
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), text("old", "../old/"));
    blog.run(&["replace", "/old/", "/new/"]).exits(0);
    assert_eq!(blog.source("a"), text("new", "/new/"));
}

#[test]
fn bad_orders_are_refused_with_nothing_written() {
    let blog = blog_with(&["/old/", "/new/"]);
    blog.post("a", "See [this](/old/).\n").server.answer("/forward/", 301, "/new/");
    blog.run(&["replace", "/old/", "/nowhere/"]).refuses(&["is dead", "Nothing was written"]);
    blog.run(&["replace", "/old/", "/forward/"]).refuses(&["redirects to"]);
    blog.run(&["replace", "/old/", "/old/"]).refuses(&["the same address"]);
    blog.run(&["replace", "mailto:a@x.example", "mailto:b@y.example"]).refuses(&["OLD is a mail address"]);
    blog.run(&["replace", "/old/", "mailto:b@y.example", "--prefix"]).refuses(&["Leave out --prefix"]);
    blog.run(&["replace", "old", "/new/"]).refuses(&["OLD is not an address"]);
    blog.run(&["replace", "/old/", "javascript:alert(1)"]).refuses(&["NEW is not an address"]);
    blog.run(&["replace", "/old/?a", "/new/", "--prefix"]).refuses(&["no query"]);
    blog.configure("detect", "").run(&["replace", "/old/", "/new/"]).refuses(&["`detect` mode"]);
    blog.configure("heal", "[[lane]]\nname = 'hold'\npages = ['/a/']").run(&["replace", "/old/", "/new/"]).exits(1);
    assert_eq!(blog.source("a"), "See [this](/old/).\n");
}

#[test]
fn links_get_the_address_that_new_redirects_to_for_its_last_slash() {
    let blog = blog_with(&["/old/", "/new/"]);
    blog.post("a", "See [this](/old/#top).\n").server.answer("/new", 301, "/new/");
    blog.run(&["replace", "/old", "/new"]).exits(0);
    assert_eq!(blog.source("a"), "See [this](/new/#top).\n");
}

#[test]
fn undoing_a_run_withdraws_what_its_order_has_not_written() {
    const OLD: &str = "See [this](/old/).\n";
    let (blog, pages) = (blog_with(&["/old/", "/new/"]), ["a", "b", "c"]);
    pages.iter().for_each(|page| _ = blog.post(page, OLD));
    let run = |command: &[&str]| blog.json(command)["run"].to_string();
    let unchanged_after_undo_and_heal = |run: String| {
        assert!(blog.run(&["undo", "--run", &run]).exits(0).stdout.contains("is withdrawn for"));
        assert_eq!(blog.heal(), [""; 0]);
        pages.iter().filter(|page| blog.source(page) == OLD).count()
    };
    let replace = ["replace", "/old/", "/new/", "--limit", "1"];
    assert_eq!(unchanged_after_undo_and_heal(run(&replace)), 3);
    blog.configure("review", "");
    assert_eq!(unchanged_after_undo_and_heal(run(&replace[..3])), 3);
    blog.configure("heal", "");
    run(&replace);
    assert_eq!(unchanged_after_undo_and_heal(run(&["heal", "--limit", "1"])), 2);
}

#[test]
fn a_prefix_is_applied_once_by_whole_segments_and_only_where_the_result_answers() {
    let blog = blog_with(&["/docs/v2/one/", "/docs/v2/two/", "/docsy/one/"]);
    let text = |first: &str| format!("[a]({first}?x#top) [b](/docs/v2/two/) [c](/docsy/one/) [d](/docs/lost/)\n");
    blog.post("a", &text("/docs/one/"));
    for _ in 0..2 {
        let output = blog.run(&["replace", "/docs", "/docs/v2", "--prefix"]).exits(1);
        assert!(output.stdout.contains("/docs/v2/lost/ is dead"), "{output:?}");
        assert_eq!(blog.source("a"), text("/docs/v2/one/"));
    }
    assert_eq!(moves(&blog), [json!(["/docs/one/", "/docs/v2/one/", false])]);
}

#[test]
fn a_dead_address_is_a_known_move_and_its_bugs_close_without_other_repairs() {
    let blog = blog_with(&["/new/"]);
    blog.post("a", "See [this](/old/).\n").post("b", "See [this](/old/) and [that](/lost/).\n").sweep();
    let run = blog.run(&["replace", "/old/", "/new/", "--format", "json"]).exits(0).json()["run"].to_string();
    assert_eq!(blog.source("b"), "See [this](/new/) and [that](/lost/).\n");
    assert_eq!(statuses(&blog.json(&["bugs"])), ["todo dead-link: /b/"]);
    assert_eq!(moves(&blog), [json!(["/old/", "/new/", false])]);
    assert!(blog.run(&["redirects", "--format", "netlify"]).exits(0).stdout.contains("/new/ 301"));
    blog.run(&["undo", "--run", &run]).exits(0);
    assert_eq!(moves(&blog), [json!(["/old/", "/new/", true])]);
}

#[test]
fn a_link_that_sitemend_removed_comes_back_with_the_new_address() {
    let blog = blog_with(&["/new/"]);
    blog.post("a", "See [this](/old/#top), [that](/lost/) and [more][m].\n\n[m]: /old/\n").sweep();
    blog.run(&["heal"]).exits(0);
    blog.post("a", &format!("New. {}", blog.source("a"))).run(&["replace", "/old/", "/new/"]).exits(0);
    let restored = "New. See [this](/new/#top), that and [more][m].\n\n[m]: /new/\n";
    assert_eq!(blog.source("a"), restored);
    blog.server.answer("/old/", 200, "The old page is back again.");
    assert_eq!((blog.heal(), blog.source("a")), (vec![], restored.into()));
}

#[test]
fn in_review_mode_the_order_outlasts_a_sweep_and_an_export_until_it_is_approved() {
    let blog = blog_with(&["/old/", "/new/"]);
    blog.configure("review", "").post("a", "See [this](/old/).\n");
    assert_eq!(statuses(&blog.json(&["replace", "/old/", "/new/"])), [format!("review {ORDER}")]);
    assert_eq!(blog.sweep(), [0, 0, 0]);
    blog.age(1);
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("review {ORDER}")], "See [this](/old/).\n".into()));
    blog.run(&["bugs", "approve", "--all"]).exits(0);
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("healed {ORDER}")], "See [this](/new/).\n".into()));
}

#[test]
fn the_themes_links_are_named_and_file_no_bug() {
    let blog = blog_with(&["/old/", "/new/"]);
    blog.server.state().footer = "<a href=/old/>Shop</a>".into();
    let output = blog.post("a", "See [this](/old/).\n").run(&["replace", "/old/", "/new/"]).exits(1);
    assert!(output.stdout.contains("2 pages (/a/, /about/). Change it in the theme"), "{output:?}");
    assert_eq!(blog.source("a"), "See [this](/new/).\n");
    assert_eq!(statuses(&blog.json(&["bugs", "--all"])), [format!("healed {ORDER}")]);
}

#[test]
fn the_search_asks_no_other_host_and_a_script_follows_a_persons_order() {
    let (blog, old, new) = (Blog::new(), BlogServer::other_host(), BlogServer::other_host());
    new.answer("/lib/a.js", 200, "{}");
    let text = |origin: &str| format!("Words.\n\n<script src=\"{origin}/lib/a.js\"></script>\n");
    blog.post("a", &text(&old.origin)).run(&["replace", &old.origin, &new.origin, "--prefix"]).exits(0);
    assert_eq!((blog.source("a"), old.state().requests.len()), (text(&new.origin), 0));
}

#[test]
fn a_page_that_has_not_been_deployed_waits_and_is_not_written_twice() {
    let blog = blog_with(&["/old/", "/new/"]);
    blog.post("a", "See [this](/old/).\n").server.answer("/a/", 200, "<p>See <a href=/old/>this</a>.");
    blog.run(&["replace", "/old/", "/new/"]).exits(1);
    assert_eq!(blog.heal(), [format!("waiting {ORDER}")]);
    blog.server.forget("/a/");
    assert_eq!((blog.heal(), blog.rows("undo").len()), (vec![format!("healed {ORDER}")], 1));
}
