//! Undo, restoration and `replace` on each real store, in documents that an editor has saved since.

use std::process::Command;

use serde_json::{Value, json};

use super::project;
use crate::support::command::{CommandOutput, Project};
use crate::support::ghost::Ghost;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

const UNLINK: &str = "heal = { dead-internal = 'unlink', strikes = 1, strike-span = '0s' }";

/// Listings show the start of a post, so its links stand after this.
fn opening() -> String {
    format!("<p>{}</p>", ["Words that a listing may repeat."; 20].join(" "))
}

#[track_caller]
fn run_id(project: &Project, command: &[&str]) -> String {
    project.run(&[command, &["--format", "json"]].concat()).exits(0).json()["run"].to_string()
}

#[test]
fn wordpress_keeps_an_edit_on_the_same_line_through_undo_and_restoration() {
    let site = WordPress::start();
    let text = |verb: &str, guide: &str, map: &str| {
        format!("{}<!-- wp:paragraph --><p>{verb} {guide} and {map} first.</p><!-- /wp:paragraph -->", opening())
    };
    let (guide, map) =
        (&*format!("<a href=\"{}blog/guide/\">the guide</a>", site.url), "<a href=\"/nowhere/\">the map</a>");
    let post = site.post("a", &text("Read", guide, map));
    let project = project(&site.url, &format!("{UNLINK}\ncrawl.external = false\n{}", site.cms_section("editor")));
    project.sweep();
    let removal = run_id(&project, &["heal"]);
    site.rest(
        "POST",
        &format!("/wp/v2/posts/{}", post.id),
        json!({ "content": text("Do study", "the guide", "the map") }),
    );

    // WordPress now redirects the dead address to this post, by a guess.
    site.post("guidelines", "<p>Rules of the house.</p>");
    assert_eq!(project.heal(), [""; 0]);
    site.post("guide", "<p>The guide is back.</p>");
    let restoration = run_id(&project, &["heal"]);
    assert_eq!(site.content(post.id), text("Do study", guide, "the map"));

    project.run(&["undo", "--run", &restoration]).exits(0);
    project.run(&["undo", "--run", &removal]).exits(0);
    assert_eq!(site.content(post.id), text("Do study", guide, map));
}

#[test]
fn wordpress_gets_a_new_address_in_a_blocks_html_and_settings() {
    let site = WordPress::start();
    for name in ["old.pdf", "new.pdf"] {
        std::fs::write(site.folder().join(name), "%PDF-1.4").unwrap();
    }
    let text = |start: &str, name: &str| {
        let file = format!("{}{name}.pdf", site.url);
        format!(
            "{start}{}<!-- wp:file {{\"id\":9,\"href\":\"{file}\"}} -->\n<div class=\"wp-block-file\"><a href=\"{file}\">Report</a>\
             <a href=\"{file}\" class=\"wp-block-file__button\" download>Download</a></div>\n<!-- /wp:file -->",
            opening()
        )
    };
    let post = site.post("a", &text("", "old"));
    let project = project(&site.url, &format!("crawl.external = false\n{}", site.cms_section("editor")));
    let run = run_id(&project, &["replace", "/old.pdf", "/new.pdf"]);
    assert_eq!(site.content(post.id), text("", "new"));
    site.rest("POST", &format!("/wp/v2/posts/{}", post.id), json!({ "content": text("<p>New.</p>", "new") }));
    project.run(&["undo", "--run", &run]).exits(0);
    assert_eq!(site.content(post.id), text("<p>New.</p>", "old"));
}

#[test]
fn ghost_gets_its_links_back_after_its_text_nodes_were_joined() {
    let (ghost, elsewhere) = (Ghost::start(), ScriptedHost::start("'/shop*' = 'The shop.'\n'/store*' = 'The store.'"));
    let html = |verb: &str, guide: &str, shop: &str| {
        format!("{}<p>{verb} {guide} first, and visit <a href=\"{}\">the shop</a>.</p>", opening(), elsewhere.url(shop))
    };
    let guide = format!("<a href=\"{}guide/\">the <strong>guide</strong></a>", ghost.url);
    ghost.post("a", &html("Read", &guide, "/shop?a=1"));
    let settings = format!("{UNLINK}\nhost = [{{ name = 'ghost.org', skip = true }}]\n{}", ghost.cms_section());
    let project = project(&ghost.url, &settings);
    project.sweep();
    run_id(&project, &["heal"]);
    // Like Ghost's editor, its conversion from HTML joins neighbouring text of one format.
    let save = |html: String| {
        let stored = ghost.stored("a");
        let post = json!({ "posts": [{ "html": html, "updated_at": stored["updated_at"] }] });
        ghost.admin("PUT", &format!("posts/{}/?source=html", stored["id"].as_str().unwrap()), post);
    };
    let assert_shows = |expected: String| {
        let stored = ghost.admin("GET", "posts/slug/a/?formats=html", Value::Null)["posts"][0]["html"].take();
        assert_eq!(stored, expected);
    };
    save(html("Do study", "the <strong>guide</strong>", "/shop?a=1"));

    ghost.post("guide", "<p>The guide is back.</p>");
    run_id(&project, &["heal"]);
    assert_shows(html("Do study", &guide, "/shop?a=1"));
    let run = run_id(&project, &["replace", &elsewhere.url("/shop"), &elsewhere.url("/store")]);
    assert_shows(html("Do study", &guide, "/store?a=1"));
    save(html("Now learn", &guide, "/store?a=1"));
    project.run(&["undo", "--run", &run]).exits(0);
    assert_shows(html("Now learn", &guide, "/shop?a=1"));
}

#[test]
fn git_takes_a_replacement_back_on_top_of_someone_elses_commit() {
    let host = ScriptedHost::start(
        "'/' = '<a href=/a/>a</a>'\n'/a/' = 'See <a href=/old/>this</a>.'\n'/old/' = 'Old.'\n'/new/' = 'New.'",
    );
    let project = project(&host.origin, "[cms]\nkind = 'git'\nremote = 'remote.git'\nbuild = ['true']");
    let shell = |script: &str| {
        let done = Command::new("sh").args(["-ec", script]).current_dir(project.root()).output().unwrap();
        CommandOutput::from(done).exits(0).stdout
    };
    let commit = "git -c user.name=t -c user.email=t@example.test commit -qam Edit";
    project.write("own/a.md", "See [this](/old/).\n");
    shell(&format!("cd own; git init -qb main; git add .; {commit}; git clone -q --bare . ../remote.git"));

    let run = project.json(&["replace", "/old/", "/new/"])["run"].to_string();
    assert_eq!(shell("cd own; git pull -q ../remote.git main; cat a.md"), "See [this](/new/).\n");
    project.write("own/a.md", "See [this](/new/). It is good.\n");
    shell(&format!("cd own; {commit}; git push -q ../remote.git main"));
    project.run(&["undo", "--run", &run]).exits(0);
    assert_eq!(shell("cd remote.git; git show main:a.md"), "See [this](/old/). It is good.\n");
}
