//! Every command gives the same number of things to fix, and a dry run shows all that would be written.

use crate::support::blog::{Blog, BlogServer};
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

#[test]
fn sweep_bugs_heal_and_doctor_count_alike_though_a_cause_has_two_statuses() {
    let (blog, elsewhere) = (Blog::new(), BlogServer::other_host());
    blog.configure_as_default("");
    blog.post("a", "See [this](/gone/).\n")
        .post("b", &format!("See [this](/gone/) and [that]({}/x).\n", elsewhere.origin));
    assert!(blog.run(&["sweep"]).stdout.contains("\n2 things to fix on 2 pages. "));
    assert_eq!(blog.heal(), ["blocked dead-link: /a/", "waiting dead-link: /b/"]);
    for command in ["sweep", "heal", "bugs", "doctor"] {
        let said = blog.run(&[command]).stdout;
        assert!(said.contains("2 things to fix on 2 pages, of which 1 needs your decision"), "{command}: {said}");
    }
    assert_eq!(blog.run(&["bugs"]).stdout.matches("[dead-link]").count(), 2);
    assert_eq!(blog.json(&["bugs"])["things_to_fix"], 2);
}

#[test]
fn a_dry_run_goes_past_the_limit_of_one_run_and_says_so() {
    let blog = Blog::new();
    blog.configure_as_default("[heal]\ndispatch-limit = 2");
    for name in ["a", "b", "c"] {
        blog.post(name, "A cafÃ©.\n");
    }
    blog.sweep();
    let said = blog.run(&["heal", "--dry-run"]).stdout;
    assert!(said.matches("+ A café.").count() == 3 && said.contains("sitemend heal --limit 3"), "{said}");
    assert!(blog.run(&["heal", "--dry-run", "--limit", "1"]).stdout.contains("1 change would be made"));
}

#[test]
fn on_wordpress_the_listings_that_show_a_repaired_post_are_closed_in_the_same_run() {
    let (site, project) = (WordPress::start(), Project::new());
    site.post("tea", "<p>We met at the cafÃ© by the harbour.</p>");
    let cms = site.cms_section("editor");
    project.write("sitemend.toml", format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n{cms}", site.url));
    assert!(project.sweep()[0] > 1, "the listings show it too");
    assert!(project.run(&["heal"]).exits(0).stdout.ends_with("Nothing to fix.\n"));
}

#[test]
fn on_wordpress_a_dry_run_shows_the_redirect_that_the_run_then_adds() {
    let (site, project) = (WordPress::start(), Project::new());
    let guide = site.post("guide", "<p>The guide.</p>");
    site.post("walks", "<p>Read <a href=\"/old/\">this</a>.</p>");
    let (url, cms) = (&site.url, site.cms_section("editor"));
    project.write("sitemend.toml", format!("url = '{url}'\nmode = 'heal'\nredirects.'/old/' = '{}'\n{cms}", guide.url));
    project.sweep();
    for (arguments, words) in [(&["heal", "--dry-run"][..], "Would add 1 redirect"), (&["heal"], "Added 1 redirect")] {
        let said = project.run(arguments).stdout;
        assert!(said.contains(words) && said.contains("\n  /old/ -> /blog/guide/\n"), "{said}");
    }
}

#[test]
fn only_what_a_diff_repairs_is_listed_as_in_review() {
    let blog = Blog::new();
    blog.configure_as_default("[redirects]\n'/old/' = '/about/'").post("a", "See [this](/old/) and [that](/gone/).\n");
    blog.write("sitemend.toml", blog.read("sitemend.toml").replace("mode = 'heal'", "mode = 'review'")).sweep();
    assert_eq!(blog.heal(), ["review dead-link: /a/"]);
    let said = blog.run(&["bugs"]).stdout;
    assert!(said.starts_with("review[dead-link] /old/") && said.contains("todo[dead-link] /gone/"), "{said}");
}

#[test]
fn on_wordpress_a_listing_asks_for_no_decision_while_its_post_waits() {
    let (site, project, elsewhere) = (WordPress::start(), Project::new(), BlogServer::other_host());
    let link = format!("<p>Read <a href=\"{}/x\">this</a> at the cafÃ©.</p>", elsewhere.origin);
    site.post("walks", &link);
    site.add_plugin(
        "whole-excerpts",
        "<?php add_filter('get_the_excerpt', fn ($_, $post) => $post->post_content, 20, 2);",
    );
    let cms = site.cms_section("editor");
    project.write("sitemend.toml", format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n{cms}", site.url));
    project.sweep();
    assert!(
        project.json(&["bugs", "--rule", "dead-link"])["bugs"].as_array().unwrap().len() > 1,
        "listings have the link"
    );
    let said = project.run(&["heal"]).stdout;
    assert!(said.contains("\n1 thing to fix on ") && !said.contains("decision") && !said.contains("listing"), "{said}");
}

#[test]
fn an_undo_leaves_the_pages_other_links_waiting() {
    let (blog, elsewhere) = (Blog::new(), BlogServer::other_host());
    blog.configure_as_default("[redirects]\n'/old/' = '/about/'");
    blog.post("a", &format!("See [this](/old/) and [that]({}/x).\n", elsewhere.origin)).sweep();
    blog.heal();
    assert!(
        blog.run(&["undo", "1"]).exits(0).stdout.contains("2 things to fix on 1 page, of which 1 needs your decision")
    );
    assert_eq!(blog.run(&["bugs"]).stdout.matches("a person undid").count(), 1);
    blog.heal();
    assert!(blog.source("a").contains("/old/"), "the undo stands");
}
