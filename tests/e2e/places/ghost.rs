//! A Ghost post's title and excerpt, and the site's navigation.

use serde_json::json;

use crate::support::command::Project;
use crate::support::ghost::Ghost;
use crate::support::ledger::LedgerCommands;

#[test]
fn a_title_and_an_excerpt_are_repaired_and_the_navigation_is_named() {
    let site = Ghost::start();
    let (title, excerpt) = ("Tea <b> at the cafÃ©", "With a soufflÃ© & cream");
    let post = json!({ "title": title, "slug": "tea", "custom_excerpt": excerpt, "html": "<p>Words.</p>", "status": "published" });
    site.admin("POST", "posts/?source=html", json!({ "posts": [post] }));
    let project = Project::new();
    let config = format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\ncrawl.external = false\n", site.url);
    project.write("sitemend.toml", config + &site.cms_section()).sweep();
    let run = project.json(&["heal"])["run"].to_string();
    let stored = || ["title", "custom_excerpt"].map(|field| site.stored("tea")[field].clone());
    assert_eq!(stored(), ["Tea <b> at the café", "With a soufflé & cream"]);
    project.assert_bug("encoding-artifact: /tea/", "healed", "");
    let said = project.run(&["replace", "/rss/", "/tea/"]).exits(1).stdout;
    assert!(said.contains("the primary navigation"), "{said}");
    project.run(&["undo", "--run", &run]).exits(0);
    assert_eq!(stored(), [title, excerpt]);
}
