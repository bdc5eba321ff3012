//! Query Loop pagination and each page's feed are sampled, and the crawl is still complete.

use std::collections::BTreeSet;

use serde_json::json;

use super::occurrences;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

fn project_for(url: &str) -> Project {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{url}'\nrender.mode = 'never'\ncrawl.external = false"));
    project
}

fn query_loop(id: Option<u32>, order: &str, pagination: &str) -> String {
    let mut settings = json!({ "query": { "perPage": 1, "postType": "book", "orderBy": "title", "order": order } });
    if let Some(id) = id {
        settings["queryId"] = id.into();
    }
    format!(
        "<!-- wp:query {settings} --><div class=\"wp-block-query\">\
         <!-- wp:post-template --><!-- wp:post-title {{\"isLink\":true}} /--><!-- /wp:post-template -->\
         <!-- wp:query-pagination --><!-- wp:query-pagination-{pagination} /--><!-- /wp:query-pagination -->\
         </div><!-- /wp:query -->"
    )
}

#[test]
fn wordpress_query_loops_are_read_once_and_lose_no_post() {
    let site = WordPress::start();
    site.add_plugin(
        "books",
        "<?php add_filter('wp_sitemaps_enabled', '__return_false');
         add_action('init', fn() => register_post_type('book', ['public' => true, 'rewrite' => false]));
         if (PHP_SAPI != 'cli') file_put_contents(ABSPATH . 'asked.log', $_SERVER['REQUEST_URI'] . PHP_EOL, FILE_APPEND);",
    );
    site.php(
        "foreach (range(1, 9) as $n) wp_insert_post(['post_type' => 'book', 'post_status' => 'publish',
             'post_title' => \"b$n\", 'post_content' => $n == 5 ? '<a href=\"/lost/\">A map</a>' : 'Some words.']);",
    );
    let loops = query_loop(Some(0), "asc", "numbers")
        + &query_loop(Some(5), "desc", "numbers")
        + &query_loop(None, "asc", "next");
    let written = "/shelf/?query-0-page=3&query-5-page=7";
    for (slug, more) in [("shelf", String::new()), ("shelf-copy", format!("<a href=\"{written}\">My favourites</a>"))] {
        site.insert(json!({ "post_type": "page", "post_name": slug, "post_title": slug, "post_content": format!("{loops}{more}") }));
    }

    let report = project_for(&site.url).json(&["audit"]);
    assert_eq!(report["summary"]["complete"], true, "{}", report["notices"]);
    let lost = format!("dead-link /?book=b5 {}lost/", site.url);
    assert!(occurrences(&report).contains(&lost), "{:?}", occurrences(&report));
    let log = std::fs::read_to_string(site.folder().join("asked.log")).unwrap();
    let asked: BTreeSet<String> =
        log.lines().filter(|path| path.contains("query-") || path.contains("cst")).map(String::from).collect();
    let pages = |name: &'static str| (2..=9).map(move |page| format!("/shelf/?{name}={page}"));
    let each_page_once = ["query-0-page", "query-5-page", "query-page"].into_iter().flat_map(pages);
    assert_eq!(asked, each_page_once.chain([written.into()]).collect());
}

#[test]
fn a_loop_that_ignores_its_page_ends_and_one_that_fails_is_read_elsewhere() {
    let listing = |post: u32, next: &str| {
        format!(
            "'<div class=wp-block-query><ul class=wp-block-post-template><li class=post-{post}><a href=/p/{post}>A post</a></ul>\
             <nav class=wp-block-query-pagination><a href=\"?query-1-page={next}\">Next</a></nav></div>'"
        )
    };
    let (first, later) = (listing(1, "2"), listing(2, "{next}"));
    let host = ScriptedHost::start(&format!(
        "'/' = '<a href=/a/>a</a> <a href=/b/>b</a> <a href=/c/>c</a>'\n'/p/*' = ''\n\
         '/a/' = {first}\n'/b/' = {first}\n'/c/' = {first}\n'/b/?*' = {later}"
    ));
    let report = project_for(&host.origin).json(&["audit"]);
    assert_eq!(report["summary"]["complete"], true);
    assert_eq!(occurrences(&report), [format!("dead-link /a/ {}", host.url("/a/?query-1-page=2"))].into());
    assert_eq!(["/p/2", "/b/?*", "/c/?*"].map(|path| host.requests(path).len()), [1, 2, 0]);
}

#[test]
fn feeds_are_sampled_alike_in_each_sweep_and_a_dead_one_has_all_asked() {
    let host = ScriptedHost::empty();
    let links: String = (0..30).map(|number| format!("<a href=/blog/{number}/>A post</a> ")).collect();
    host.set(&format!("'/' = '{links}'"));
    let feed = |number: u32| format!("/blog/{number}/feed/");
    let set_feed = |number: u32, status: u16| {
        host.set(&format!(
            "'{}' = {{ status = {status}, type = 'application/rss+xml', raw = '<rss/>' }}",
            feed(number)
        ));
    };
    for number in 0..30 {
        let head = "<link rel=alternate type=application/rss+xml href=feed/>";
        host.set(&format!("'/blog/{number}/' = {{ head = '{head}' }}"));
        set_feed(number, 200);
    }
    let project = project_for(&host.origin);
    let sweep = || {
        let asked = || (0..30).map(|number| host.requests(&feed(number)).len());
        let before: Vec<usize> = asked().collect();
        let report = project.json(&["sweep"]);
        assert_eq!(report["summary"]["complete"], true);
        let now = (0..30).zip(asked().zip(before)).filter(|(_, (now, before))| now > before);
        (now.map(|(number, _)| number).collect::<Vec<u32>>(), report)
    };

    let (sample, report) = sweep();
    assert_eq!((sample.len(), &report["summary"]["skipped"]), (3, &json!(27)));
    assert_eq!(sweep().0, sample);

    let others: Vec<u32> = (0..30).filter(|number| !sample.contains(number)).collect();
    project.write("draft.html", format!("<a href={}>Follow the comments</a>", feed(others[0])));
    project.run(&["lint", "draft.html"]).exits(0);
    host.set(&format!("'/' = '{links} <a href={}>Follow the comments</a>'", feed(others[0])));
    assert!(sweep().0.contains(&others[0]));

    set_feed(sample[0], 404);
    set_feed(others[1], 404);
    let (asked, report) = sweep();
    assert_eq!((asked.len(), &report["bugs"]["novel"]), (30, &json!(2)));

    // The bug outside the sample stays open while its feed is dead, and closes when that is back.
    set_feed(sample[0], 200);
    assert_eq!(project.sweep(), [0, 1, 1]);
    set_feed(others[1], 200);
    assert_eq!(project.sweep(), [0, 0, 1]);
}
