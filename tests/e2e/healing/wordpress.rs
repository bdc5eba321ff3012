//! The whole loop on a real WordPress, and a WordPress that misbehaves.

use serde_json::json;

use crate::support::command::Project;
use crate::support::ledger::{LedgerCommands, notes};
use crate::support::wordpress::{Post, WordPress};

/// Returns a project that removes dead internal links. `settings` go on with `[cms]`, or start a section.
pub(crate) fn project(site: &WordPress, settings: &str) -> Project {
    let project = Project::new();
    let (url, cms) = (&site.url, site.cms_section("editor"));
    let (unlink, heal) = ("dead-internal = 'unlink'", "[heal]");
    let sections = match settings.contains(heal) {
        true => format!("{cms}{}", settings.replace(heal, &format!("{heal}\n{unlink}"))),
        false => format!("heal.{unlink}\n{cms}{settings}"),
    };
    project.write(
        "sitemend.toml",
        format!("url = '{url}'\nmode = 'heal'\nrender.mode = 'never'\ncrawl.external = false\n{sections}"),
    );
    project
}

fn paragraph(html: &str) -> String {
    format!("<!-- wp:paragraph -->\n<p>{html}</p>\n<!-- /wp:paragraph -->\n\n")
}

#[test]
fn posts_are_found_healed_verified_and_restored() {
    let site = WordPress::start();
    let about = site.insert(
        json!({ "post_type": "page", "post_name": "about", "post_title": "About", "post_content": "All about us." }),
    );
    // Listings show the start of a post, so the defects stand further down.
    let start = paragraph(&"Words that a listing may repeat. ".repeat(15));
    let frame = "<iframe srcdoc=\"kept\"></iframe>\r\n";
    let cases = [
        (
            "block",
            paragraph(&format!("See <a  href=\"{}?a=1&amp;b\">us</a>.", about.url)),
            paragraph("See <a  href=\"/about/?a=1&amp;b\">us</a>."),
        ),
        (
            "classic",
            format!("{frame}See <a href='/blog/vanished/'><b>this</b></a>."),
            format!("{frame}See <b>this</b>."),
        ),
        ("garbled", paragraph("Itâ€™s a cafÃ© â€“ \"really\"."), paragraph("It’s a café – \"really\".")),
        (
            "mixed",
            paragraph("<a href=\"/lost/\">Gone</a> <img src=\"/no.png\" alt=\"\">"),
            paragraph("Gone <img src=\"/no.png\" alt=\"\">"),
        ),
    ];
    let posts: Vec<Post> = cases.iter().map(|(slug, broken, _)| site.post(slug, &format!("{start}{broken}"))).collect();
    let rows: Vec<_> = posts.iter().map(|post| site.row(post.id)).collect();
    let project = project(&site, "[rules]\nenable = ['absolute-self-link']");

    let found = project.run(&["sweep", "--format", "json"]).exits(1).findings();
    assert_eq!(
        found,
        [
            "absolute-self-link /blog/block/",
            "dead-link /blog/classic/",
            "encoding-artifact /blog/garbled/",
            "dead-link /blog/mixed/"
        ]
    );
    let healed = project.run(&["heal", "--format", "json"]).exits(1).json();
    let statuses: Vec<_> = healed["bugs"].as_array().unwrap().iter().map(|bug| &bug["status"]).collect();
    assert_eq!(statuses, ["healed", "healed", "healed", "blocked"], "{healed:#}");
    for ((post, row), (_, _, mended)) in posts.iter().zip(&rows).zip(&cases) {
        let mut expected = row.clone();
        expected["post_content"] = format!("{start}{mended}").into();
        assert_eq!(site.row(post.id), expected);
    }
    project.assert_bug("dead-link: /blog/mixed/", "blocked", "/no.png");
    assert!(project.bug("dead-link: /blog/mixed/")["edit"].as_str().unwrap().contains("wp-admin/post.php"));
    assert_eq!(project.sweep(), [0, 1, 0]);

    project.run(&["undo", "1"]).exits(0);
    project.run(&["undo", "--run", &healed["run"].to_string()]).exits(0);
    project.sweep();
    project.heal();
    assert_eq!(posts.iter().map(|post| site.row(post.id)).collect::<Vec<_>>(), rows);
}

#[test]
fn wordpress_knows_of_drafts_and_moves() {
    let site = WordPress::start();
    site.insert(json!({ "post_title": "Coming soon", "post_status": "draft" }));
    let moved = site.post("first-name", "A post that was renamed.");
    site.rest("POST", &format!("/wp/v2/posts/{}", moved.id), json!({ "slug": "second" }));
    let no_redirects = "remove_action('template_redirect', 'wp_old_slug_redirect'); add_filter('sitemend_redirect', '__return_false');";
    site.add_plugin("no-redirects", &format!("<?php {no_redirects}"));
    let post = site.post("links", "<a href=\"/blog/coming-soon/\">Soon</a>, <a href=\"/blog/first-name/\">moved</a>");
    let project = project(&site, "");
    project.sweep();
    project.heal();
    assert_eq!(site.content(post.id), "<a href=\"/blog/coming-soon/\">Soon</a>, <a href=\"/blog/second/\">moved</a>");
    project.assert_bug("dead-link: /blog/links/", "blocked", "draft");
}

const TITLE: &str = "dead-link: /blog/a/";
const BROKEN: &str = "<p>See <a href=\"/vanished/\">this</a>.</p>";
const MENDED: &str = "<p>See this.</p>";

fn swept(settings: &str) -> (WordPress, Post, Project) {
    let site = WordPress::start();
    let (post, project) = (site.post("a", BROKEN), project(&site, settings));
    assert_eq!(project.sweep(), [1, 0, 0]);
    (site, post, project)
}

#[test]
fn a_wrong_set_up_gives_one_message_and_writes_nothing() {
    let (site, post, mut project) = swept("");
    let config = project.read("sitemend.toml");
    let login = "[cms]\nkind = 'wordpress'\nuser = 'editor'\npassword = { env = 'BLOG_PASSWORD' }";
    project.write("sitemend.toml", config.replace(&site.cms_section("editor"), login));
    project.run(&["heal"]).refuses(&["BLOG_PASSWORD is not set"]);
    project.env.push(("BLOG_PASSWORD".into(), "wrong horse battery".into()));
    assert!(!project.run(&["heal"]).refuses(&["password"]).stderr.contains("horse"));
    site.remove_plugin("sitemend");
    project.write("sitemend.toml", config).run(&["heal"]).refuses(&["sitemend wordpress-plugin"]);
    project.assert_bug(TITLE, "todo", "");
    assert_eq!(site.content(post.id), BROKEN);
}

#[test]
fn a_post_that_is_open_waits_and_a_page_builders_holds() {
    let (site, post, project) = swept("");
    site.php(&format!("return update_post_meta({}, '_edit_lock', (time() + 9999) . ':1');", post.id));
    (0..3).for_each(|_| _ = project.heal());
    project.assert_bug(TITLE, "waiting", "open");
    site.php(&format!(
        "delete_post_meta({0}, '_edit_lock'); return update_post_meta({0}, '_fl_builder_enabled', '1');",
        post.id
    ));
    project.heal();
    project.assert_bug(TITLE, "blocked", "Beaver Builder");
    assert!(site.content(post.id) == BROKEN && project.rows("undo").is_empty());
}

/// Runs `code` in place of the requests to the plugin that `when` picks.
fn intercept(site: &WordPress, when: &str, code: &str) {
    let hook = format!(
        "function ($result, $server, $request) {{ $route = $request->get_route(); if ({when}) {{ {code} exit; }} return $result; }}"
    );
    site.add_plugin("fault", &format!("<?php add_filter('rest_pre_dispatch', {hook}, 10, 3);"));
}

#[test]
fn a_store_that_fails_leaves_the_bug_waiting_and_the_post_alone() {
    let (site, post, project) = swept("[heal]\nattempts-per-day = 9");
    intercept(&site, "str_contains($route, 'owners')", "http_response_code(500);");
    project.heal();
    project.assert_bug(TITLE, "waiting", "the CMS cannot be asked");
    for fault in [
        "http_response_code(503);",
        "http_response_code(429);",
        "header('Content-Type: text/html'); echo '<h1>Maintenance</h1>';",
    ] {
        intercept(&site, "$request->get_method() === 'POST'", fault);
        assert_eq!(
            (project.heal(), site.content(post.id)),
            (vec![format!("waiting {TITLE}")], BROKEN.into()),
            "{fault}"
        );
    }
    site.remove_plugin("fault");
    assert_eq!((project.heal(), site.content(post.id)), (vec![format!("healed {TITLE}")], MENDED.into()));
    assert_eq!(project.rows("undo").iter().filter(|record| record["write"]["state"] != "not-made").count(), 1);
}

#[test]
fn a_write_whose_answer_is_lost_is_neither_repeated_nor_forgotten() {
    let (site, post, project) = swept("");
    // The write happens, and from then on nothing is answered.
    site.add_plugin(
        "lost",
        "<?php add_action('sitemend_repaired', function () { add_option('down', 1); http_response_code(502); exit; });",
    );
    intercept(&site, "get_option('down')", "http_response_code(502);");
    assert_eq!((project.heal(), site.content(post.id)), (vec![format!("waiting {TITLE}")], MENDED.into()));
    ["fault", "lost"].iter().for_each(|name| site.remove_plugin(name));
    assert_eq!((project.heal(), project.rows("undo").len()), (vec![format!("healed {TITLE}")], 1));
    assert!(notes(&project.bug(TITLE)).iter().any(|note| note.contains("its answer was lost")));
    project.run(&["undo", "1"]).exits(0);
    assert_eq!(site.content(post.id), BROKEN);
}

#[test]
fn an_edit_right_after_the_write_is_not_rolled_back() {
    let (site, post, project) = swept("");
    let edit = "global $wpdb; $wpdb->query(\"UPDATE wp_posts SET post_content = CONCAT(post_content, '<p>New.</p>') WHERE ID = $id\");";
    site.add_plugin("editor", &format!("<?php add_action('sitemend_repaired', function ($id) {{ {edit} }});"));
    assert_eq!(
        (project.heal(), site.content(post.id)),
        (vec![format!("healed {TITLE}")], format!("{MENDED}<p>New.</p>"))
    );
}

/// Only a save through the stock API meets other plugins' filters.
#[test]
fn a_store_that_alters_what_it_saves_is_rolled_back_and_stops_the_healer_if_that_fails() {
    let (site, post, project) = swept("guard = 'checked'");
    let filter =
        |code: &str| site.add_plugin("filter", &format!("<?php add_filter('content_save_pre', fn ($text) => {code});"));
    filter("str_replace('See this', 'Buy this', $text)");
    project.heal();
    project.assert_bug(TITLE, "blocked", "rolled back");
    assert_eq!(site.content(post.id), BROKEN);

    let other = site.post("b", BROKEN);
    filter("str_replace('See', 'Buy', $text)");
    project.run(&["bugs", "retry", "1"]).exits(0);
    project.sweep();
    assert_eq!(project.heal(), [format!("blocked {TITLE}")]);
    project.assert_bug(TITLE, "blocked", "the rollback failed too");
    project.run(&["heal"]).refuses(&["until a person has looked at bug 1"]);
    assert_eq!(site.content(other.id), BROKEN);
}
