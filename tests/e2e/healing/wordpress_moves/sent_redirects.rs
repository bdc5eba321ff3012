//! sitemend has the plugin redirect the moves that it knows, and takes that back.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{add_redirection, answer, assert_answers, edit, post_with};
use crate::healing::wordpress::project;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::server::request;
use crate::support::wordpress::WordPress;

const MOVED: &str = "301 /people/ by sitemend";

/// Returns a swept project whose site has two posts that link to `/crew/`, which is `/people/` now.
fn moved_page(site: &WordPress) -> Project {
    edit(site, "make('People', ['guid' => home_url('/crew/')]);");
    for slug in ["a", "b"] {
        post_with(site, slug, "<p>Meet <a href=\"/crew/\">them</a>.</p>");
    }
    let project = project(site, "");
    project.sweep();
    project
}

/// Returns the rows that a heal could change.
fn rows(site: &WordPress) -> Value {
    site.php(
        "$tables = ['wp_posts', 'wp_postmeta', 'wp_redirection_items', \"wp_options WHERE option_name NOT LIKE '%transient%'\"];
         return array_map(fn ($table) => $wpdb->get_results(\"SELECT * FROM $table ORDER BY 1\"), $tables);",
    )
}

#[test]
fn undo_takes_a_runs_redirects_back_with_their_rules() {
    let site = WordPress::start();
    add_redirection(&site);
    let unlinked = edit(&site, "return make('Prices', ['post_content' => 'What it all costs.']);");
    let project = moved_page(&site);
    edit(
        &site,
        &format!("rename_to({unlinked}, 'fees'); forget_renames(); $wpdb->query('DELETE FROM wp_redirection_items');"),
    );
    project.sweep();
    let before = rows(&site);

    // A redirect now would leave the second link as it is.
    let first = project.json(&["heal", "--limit", "1"]);
    assert!(first["notices"].to_string().contains("1 redirect will follow"), "{first:#}");
    assert_answers(&site, &[("/crew/", "404"), ("/prices/", "301 /fees/ by redirection")]);
    assert!(first["notices"].to_string().contains("/prices/ -> /fees/"), "{first:#}");
    let second = project.json(&["heal"]);
    assert_eq!(answer(&site, "/crew/?a=1"), "301 /people/?a=1 by redirection");

    for run in [second, first] {
        project.run(&["undo", "--run", &run["run"].to_string()]).exits(0);
    }
    project.sweep();
    project.heal();
    assert_answers(&site, &[("/crew/", "404"), ("/prices/", "404")]);
    assert_eq!(rows(&site), before);
}

#[test]
fn the_next_run_makes_up_for_a_kill_or_a_failed_request() {
    let site = WordPress::start();
    let project = moved_page(&site);
    project.run_until("before-redirects-added", &["heal"]).kill();
    let fail = "fn ($result, $server, $request) => str_ends_with($request->get_route(), 'redirects')
        && $request->get_method() === 'POST' ? new WP_Error('down', '', ['status' => 503]) : $result";
    site.add_plugin("fault", &format!("<?php add_filter('rest_pre_dispatch', {fail}, 10, 3);"));
    assert!(project.run(&["heal"]).exits(1).stdout.contains("redirects could not be changed"));
    assert_eq!(answer(&site, "/crew/"), "404");
    site.remove_plugin("fault");
    project.run(&["heal"]).exits(0);
    assert_eq!(answer(&site, "/crew/"), MOVED);

    // Another state folder knows nothing of the move, and leaves it.
    self::project(&site, "").heal();
    project.run_until("before-redirects-removed", &["undo", "1", "2"]).kill();
    assert_eq!(answer(&site, "/crew/"), MOVED);
    project.heal();
    assert_eq!(answer(&site, "/crew/"), "404");
}

#[test]
fn in_review_mode_a_redirect_waits_for_the_approved_writes() {
    let site = WordPress::start();
    let project = moved_page(&site);
    project.write("sitemend.toml", project.read("sitemend.toml").replace("mode = 'heal'", "mode = 'review'"));
    project.heal();
    assert_eq!(answer(&site, "/crew/"), "404");
    project.run(&["bugs", "approve", "1", "2"]).exits(0);
    project.run(&["heal", "--dry-run"]);
    assert_eq!(answer(&site, "/crew/"), "404");
    project.run(&["heal"]).exits(0);
    assert_eq!(answer(&site, "/crew/"), MOVED);
}

#[test]
fn only_an_editor_redirects_and_only_a_dead_address_within_the_site() {
    let site = WordPress::start();
    edit(&site, "make('Open'); make('Secret', ['post_status' => 'private']);");
    let send = |user: &str, moves: &[(&str, &str)]| {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", site.password(user))));
        let add = Vec::from_iter(moves.iter().map(|(from, to)| json!({ "from": from, "to": to })));
        let url = format!("{}index.php?rest_route=/sitemend/v1/redirects", site.url);
        request("POST", &url, Some(&login), Some(&json!({ "add": add })))
    };
    assert_eq!(send("author", &[("/a", "/open/")]).0, 403);
    let bad = [
        ("/b", "//127.0.0.2/"),
        ("/c", "http://127.0.0.2/"),
        ("/d", "/secret/"),
        ("/open/", "/e"),
        ("/", "/open/"),
        ("/f", "/f/"),
    ];
    let good = [("/?p=999", "/open/"), ("/g", "/open/#top"), ("/h", "/i"), ("/i", "/h")];
    let (_, answered) = send("editor", &[&bad[..], &good[..]].concat());
    let refused = answered["refused"].as_array().unwrap().iter().map(|one| one["from"].as_str().unwrap());
    assert_eq!(Vec::from_iter(refused), bad.map(|(from, _)| from));
    assert_answers(
        &site,
        &[
            ("/a", "404"),
            ("/b", "404"),
            ("/open/", "200"),
            ("/?p=999", "301 /open/ by sitemend"),
            ("/?p=998", "404"),
            ("/g/?x=1", "301 /open/?x=1#top by sitemend"),
            ("/h", "404"),
        ],
    );
}
