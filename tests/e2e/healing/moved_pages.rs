//! Links to pages, headings and files that have moved.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{hugo, wordpress};
use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;
use crate::support::wordpress::WordPress;

const TRIPODS: &str = "Light, steady or cheap: a tripod can be any two. Carbon legs weigh less than aluminium ones, \
    and cost three times as much. A ball head is quick to set, and a geared one is exact.";
const FILTERS: &str = "A polariser takes the glare off water and leaves. A grey filter buys a longer exposure at noon, \
    so that a river turns to mist while the rocks in it stay sharp.";

fn git(folder: &Path, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Editor", "-c", "user.email=editor@localhost"]).args(arguments.split(' '));
    let done = git.current_dir(folder).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap().trim().into()
}

fn commit(folder: &Path) -> String {
    git(folder, "add content");
    git(folder, "commit --quiet -m Edit");
    git(folder, "rev-parse --short=7 HEAD")
}

/// Lists the evidence of each edit that a heal makes.
fn heal(project: &Project) -> Vec<String> {
    let healed = project.run(&["heal", "--format", "json"]).json();
    let edits = healed["changes"].as_array().unwrap().iter().flat_map(|change| change["edits"].as_array().unwrap());
    edits.map(|edit| edit["evidence"].as_str().unwrap().into()).collect()
}

fn only_occurrence(project: &Project) -> Value {
    let bugs = project.run(&["bugs", "--rule", "dead-link", "--format", "json"]).json();
    assert_eq!(bugs["bugs"].as_array().unwrap().len(), 1, "{bugs:#}");
    bugs["bugs"][0]["occurrences"][0].clone()
}

fn known_moves(project: &Project) -> Vec<String> {
    let standing = project.rows("move").into_iter().filter(|moved| moved["is_withdrawn"] == false);
    standing.map(|moved| moved["old"].as_str().unwrap().into()).collect()
}

fn blog_that_links_to(name: &str) -> Blog {
    let blog = Blog::new();
    blog.configure_as_default("").post("a", &format!("# A\n\nSee [this page](/{name}/) first.\n"));
    blog
}

fn rename(blog: &Blog, old: &str, new: &str) {
    std::fs::rename(blog.path(&format!("content/{old}.md")), blog.path(&format!("content/{new}.md"))).unwrap();
}

#[test]
fn a_page_that_a_sweep_saw_is_found_again_also_from_an_export() {
    let blog = blog_that_links_to("tripods");
    blog.post("tripods", &format!("# Tripods\n\n{TRIPODS}\n"))
        .post("filters", &format!("# Filters\n\n{FILTERS}\n"))
        .sweep();
    blog.write("export.jsonl", blog.run(&["export"]).exits(0).stdout);
    std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    blog.run(&["import", "export.jsonl"]).exits(0);

    rename(&blog, "tripods", "legs");
    rename(&blog, "filters", "glass");
    blog.post("legs", &format!("# Three legs\n\n{TRIPODS} Take it everywhere.\n"));
    let swept = blog.run(&["sweep"]).exits(1).stdout;
    assert!(swept.contains("it is at /legs/ now: the page's text is there now"), "{swept}");
    // Nothing on the site links to the filters, and visitors from outside still come.
    assert_eq!(known_moves(&blog), ["/filters/", "/tripods/"]);
    assert_eq!(heal(&blog), ["the page's text is there now"]);
    assert_eq!(blog.source("a"), "# A\n\nSee [this page](/legs/) first.\n");

    blog.run(&["undo", "1"]).exits(0);
    blog.post("filters", "# A new page at the old address\n\nWith words of its own.\n").sweep();
    assert_eq!(known_moves(&blog), [""; 0]);
}

#[test]
fn a_link_is_held_while_its_page_is_nowhere_and_repaired_once_that_is_back() {
    let blog = blog_that_links_to("tripods");
    let page = format!("# Tripods\n\n{TRIPODS}\n");
    blog.post("tripods", &page).sweep();
    std::fs::remove_file(blog.path("content/tripods.md")).unwrap();
    blog.sweep();
    assert_eq!(blog.heal(), ["blocked dead-link: /a/"]);
    let held = only_occurrence(&blog);
    assert_eq!((&held["candidates"], &held["removal"]), (&json!([]), &json!("its text is nowhere on the site now")));

    blog.post("legs", &page).sweep();
    assert_eq!(blog.heal(), ["healed dead-link: /a/"]);
}

#[test]
fn a_resemblance_is_offered_and_keeps_the_link_even_where_links_may_be_removed() {
    let blog = Blog::new();
    blog.post("a", "# A\n\nSee [Choosing a tripod](/p/4711/) first.\n")
        .post("legs", "# Choosing a tripod\n\nAny two.\n")
        .sweep();
    assert_eq!(blog.heal(), ["blocked dead-link: /a/"]);
    let url = format!("{}/legs/", blog.server.origin);
    let expected = json!([{ "url": url, "title": "Choosing a tripod", "evidence": "its title is the link's text" }]);
    assert_eq!(only_occurrence(&blog)["candidates"], expected);

    blog.server.answer("/legs/", 404, "Not found");
    blog.configure_as_default("").run(&["heal", "1"]).exits(1);
    assert_eq!(only_occurrence(&blog)["candidates"], json!([]));
}

#[test]
fn renames_in_git_are_followed_step_by_step_and_while_they_are_only_staged() {
    let blog = blog_that_links_to("first");
    blog.post("first", &format!("# Tripods\n\n{TRIPODS}\n"));
    git(blog.root(), "init --quiet");
    commit(blog.root());
    rename(&blog, "first", "second");
    let renamed = commit(blog.root());
    git(blog.root(), "mv content/second.md content/third.md");
    blog.sweep();
    assert_eq!(heal(&blog), [format!("renamed in commit {renamed} and in the staged changes")]);
    assert!(blog.source("a").contains("(/third/)"));
}

#[test]
fn a_shallow_clone_says_that_it_knows_less() {
    let (origin, blog) = (Project::new(), blog_that_links_to("first"));
    git(origin.write("content/first.md", TRIPODS).root(), "init --quiet");
    commit(origin.root());
    git(origin.root(), "mv content/first.md content/second.md");
    commit(origin.root());
    git(blog.root(), &format!("clone --quiet --no-checkout --depth 1 file://{} clone", origin.root().display()));
    std::fs::rename(blog.path("clone/.git"), blog.path(".git")).unwrap();
    git(blog.root(), "checkout --quiet HEAD -- content");
    for command in [&["sweep"][..], &["heal"], &["lint", "content/a.md"]] {
        let ran = blog.run(command).exits(1);
        assert!((ran.stdout + &ran.stderr).contains("shallow clone"), "{command:?}");
    }
    assert!(blog.source("a").contains("(/first/)"));
}

#[test]
fn lint_follows_a_rename_before_any_sweep_has_seen_it() {
    let blog = blog_that_links_to("tripods");
    blog.post("tripods", &format!("# Tripods\n\n{TRIPODS}\n")).sweep();
    git(blog.root(), "init --quiet");
    commit(blog.root());
    git(blog.root(), "mv content/tripods.md content/legs.md");
    let found = blog.run(&["lint", "content/a.md", "--format", "json"]).exits(1).json();
    assert_eq!(found["findings"][0]["occurrences"][0]["hint"], "it is at /legs/ now: renamed in the staged changes");
    blog.run(&["lint", "--fix", "content/a.md"]).exits(0);
    assert!(blog.source("a").contains("(/legs/)"));
}

#[test]
fn on_hugo_links_follow_a_new_slug_a_renamed_heading_and_a_moved_image() {
    let project = Project::new();
    let nginx = Nginx::serve(&project.path("public"));
    let post = |slug: &str| format!("---\ntitle: Lisbon\ndate: 2019-05-06\nslug: {slug}\n---\nBy tram.\n");
    let guide = |heading: &str| {
        format!("---\ntitle: Guide\n---\nSee [below](#legs).\n\n## {heading}\n\n{TRIPODS}\n\n## Glass\n\n{FILTERS}\n")
    };
    let links = "---\ntitle: Links\n---\n[One](/2019/tram/), [two](../guide/#legs), ![three](/img/tram.png) and ![four](/img/bus-300x200.png).\n";
    project
        .write("static/img/tram.png", "tram")
        .write("static/img/bus.png", "bus")
        .write("static/img/bus-300x200.png", "small");
    hugo::build(
        &project,
        &nginx.origin,
        &[("posts/lisbon.md", &post("tram")), ("guide.md", &guide("Legs")), ("links.md", links)],
        "",
    );
    assert_eq!(project.sweep(), [0, 0, 0]);

    for gone in ["public", "static/img"] {
        std::fs::remove_dir_all(project.path(gone)).unwrap();
    }
    project.write("static/photos/tram.png", "tram").write("static/img/bus.png", "bus");
    hugo::build(
        &project,
        &nginx.origin,
        &[("posts/lisbon.md", &post("by-tram")), ("guide.md", &guide("Three legs"))],
        "",
    );
    project.sweep();
    let mut evidence = heal(&project);
    evidence.sort();
    let expected = [
        "a file with the same name and size is there",
        "it is the original of the resized image",
        "it is the same document, posts/lisbon.md",
        "the heading was renamed",
        "the heading was renamed",
    ];
    assert_eq!(evidence, expected);
    let mended =
        "[One](/2019/by-tram/), [two](../guide/#three-legs), ![three](/photos/tram.png) and ![four](/img/bus.png).\n";
    assert!(project.read("content/links.md").ends_with(mended), "{}", project.read("content/links.md"));
    assert!(project.read("content/guide.md").contains("[below](#three-legs)"));
    project.run(&["sweep"]).exits(0);
}

#[test]
fn on_wordpress_a_renamed_page_is_known_by_its_number() {
    let site = WordPress::start();
    let team = site
        .insert(json!({ "post_type": "page", "post_name": "our-team", "post_title": "Crew", "post_content": "Anna." }));
    let start = "Words that a listing may repeat. ".repeat(15);
    let post = site.post("news", &format!("<p>{start}</p><p>Meet <a href=\"{}\">them</a>.</p>", team.url));
    let project = wordpress::project(&site, "");
    project.sweep();
    site.rest("POST", &format!("/wp/v2/pages/{}", team.id), json!({ "slug": "people", "content": "Ben and Cleo." }));
    // This leaves only what the first sweep remembers.
    site.php("$wpdb->query(\"UPDATE wp_posts SET guid = ''\"); Sitemend_Move_Records::forget('post:' . url_to_postid('/people/'));");
    project.sweep();
    assert_eq!(heal(&project), [format!("it is the same document, pages/{}", team.id)]);
    assert!(site.content(post.id).contains(&format!("href=\"{}people/\"", site.url)));
}
