//! What happens between a write and the public page: the build, the look at the page, and a site in trouble.

use std::process::Command;

use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const DEAD: &str = "dead-link: /a/";
const GARBLED: &str = "encoding-artifact: /a/";
const BROKEN: &str = "A cafÃ© by the sea.\n";
const MOVED: &str = "[redirects]\n'/old/' = '/about/'\n";

#[test]
fn a_link_to_which_hugo_adds_its_base_path_is_rolled_back() {
    let project = Project::new();
    let nginx = Nginx::serve(&project.path("www"));
    let site = format!("{}/docs/", nginx.origin);
    let post = format!("---\ntitle: A\n---\nRead [the other post]({site}b/) first.\n");
    let list = "{{ range .Site.RegularPages }}<a href=\"{{ .Permalink }}\">{{ .Title }}</a>{{ end }}";
    project
        .write("config.toml", format!("baseURL = '{site}'\ncanonifyURLs = true\npublishDir = 'www/docs'"))
        .write(
            "layouts/_default/single.html",
            format!("<title>Post</title><nav>{list}</nav><main>{{{{ .Content }}}}</main>"),
        )
        .write("layouts/index.html", format!("<title>Posts</title><nav>Every post is listed here: {list}</nav>"))
        .write("content/a.md", &post)
        .write("content/b.md", "---\ntitle: B\n---\nThe words of the other post.\n")
        .write(
            "sitemend.toml",
            format!(
                "url = '{site}'\nmode = 'heal'\nrender.mode = 'never'\n\
                 cms = {{ kind = 'files', root = 'content', build = ['hugo', '--quiet'] }}"
            ),
        );
    assert!(Command::new("hugo").arg("--quiet").current_dir(project.root()).status().unwrap().success());
    project.sweep();
    let said = project.run(&["heal", &project.id("absolute-self-link: /docs/a/")]).exits(1).stdout;
    assert!(said.contains("No changes (not counting 1 rolled back).\n"), "{said}");
    project.assert_bug("absolute-self-link: /docs/a/", "blocked", "/docs/docs/b/");
    assert_eq!(project.read("content/a.md"), post);
    assert!(!project.read("www/docs/a/index.html").contains("/docs/docs/"));
}

#[test]
fn damage_that_a_later_deploy_shows_is_rolled_back_though_a_sweep_has_closed_the_bug() {
    for (status, shown, damage) in [
        (404, "", "no longer answered"),
        (500, "", "no longer answered"),
        (301, "/about/", "moved to /about/"),
        (200, "<p>A café by the sea.", "lost #menu"),
    ] {
        let (blog, source) = (Blog::new(), format!("<h2 id=menu>Menu</h2>\n\n{BROKEN}"));
        blog.post("a", &source).post("b", "See [the menu](/a/#menu).\n").sweep();
        blog.server.answer("/a/", 200, &source);
        assert_eq!(blog.heal(), [format!("waiting {GARBLED}")]);
        blog.server.answer("/a/", status, shown);
        blog.sweep();
        blog.heal();
        blog.assert_bug(GARBLED, "blocked", damage);
        assert_eq!(blog.source("a"), source);
    }
}

#[test]
fn a_repair_that_was_rolled_back_is_not_made_again_unasked() {
    let blog = Blog::new();
    blog.configure("heal", MOVED).post("a", "See [this](/old/).\n").sweep();
    blog.server.answer("/a/", 200, "See <a href='/old/'>this</a>.");
    blog.heal();
    blog.server.answer("/a/", 200, "See <a href='/base/about/'>this</a>.");
    blog.heal();
    blog.sweep();
    blog.server.forget("/a/");
    blog.sweep();
    blog.heal();
    blog.assert_bug(DEAD, "blocked", "was rolled back");
    assert_eq!(blog.source("a"), "See [this](/old/).\n");
    blog.run(&["bugs", "retry", "1"]).exits(0);
    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
}

#[test]
fn what_an_editor_changes_after_a_repair_is_not_taken_for_its_damage() {
    let blog = Blog::new();
    blog.configure("heal", MOVED).post("a", "See [this](/old/).\n").sweep();
    blog.server.answer("/a/", 200, "See <a href='/old/'>this</a>.");
    assert_eq!(blog.heal(), [format!("waiting {DEAD}")]);
    blog.server.forget("/a/");
    blog.post("a", "There is nothing to see any more.\n");
    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
}

#[test]
fn a_heading_is_reworded_only_if_no_link_leads_to_it() {
    let blog = Blog::new();
    blog.configure("heal", "[[vocabulary]]\nuse = 'footpath'\ninstead-of = ['foot-path']\nsafe = true");
    blog.post("a", "## One foot-path\n\nTake a foot-path.\n\n## Another foot-path\n");
    let shown =
        "<h2 id=one-foot-path>One foot-path</h2><p>Take a foot-path.<h2 id=another-foot-path>Another foot-path</h2>";
    blog.server.answer("/a/", 200, shown);
    blog.post("b", "See [the way](/a/#one-foot-path).\n").sweep();
    blog.heal();
    assert_eq!(blog.source("a"), "## One foot-path\n\nTake a footpath.\n\n## Another footpath\n");
    assert!(blog.bug("vocab-drift: /a/")["reason"].as_str().unwrap().contains("#one-foot-path"));
}

#[test]
fn a_link_to_a_heading_counts_though_it_is_newer_than_the_last_sweep() {
    let (blog, source) = (Blog::new(), "## One foot-path\n");
    blog.configure("heal", "[[vocabulary]]\nuse = 'footpath'\ninstead-of = ['foot-path']\nsafe = true");
    blog.server.answer("/a/", 200, "<h2 id=one-foot-path>One foot-path</h2>");
    blog.post("a", source).sweep();
    blog.post("b", "See [the way](/a/#one-foot-path).\n").heal();
    blog.assert_bug("vocab-drift: /a/", "blocked", "#one-foot-path");
    assert_eq!(blog.source("a"), source);
}

#[test]
fn a_repair_whose_build_was_killed_is_judged_by_itself_in_the_next_run() {
    let blog = Blog::new();
    let build = "if test -e armed; then rm armed; kill -9 $PPID; fi; ! grep -q café content/a.md";
    blog.configure("heal", &format!("build = ['sh', '-c', '{build}']")).post("a", BROKEN).write("armed", "").sweep();
    assert_eq!(blog.run(&["heal"]).code, None);
    blog.post("b", BROKEN).sweep();
    blog.heal();
    blog.assert_bug(GARBLED, "blocked", "rolled back");
    assert_eq!((blog.source("a"), blog.source("b")), (BROKEN.into(), "A café by the sea.\n".into()));
}

#[test]
fn a_maintenance_page_that_goes_up_during_a_heal_closes_no_bug() {
    let blog = Blog::new();
    blog.post("a", BROKEN).post("b", "See [this](/gone/).\n").post("c", "All is well on this page.\n").sweep();
    blog.server.state().maintenance_from = Some(blog.path(".sitemend/undo/000001.json"));
    let ran = blog.run(&["heal", "--format", "json"]).refuses(&["not healthy"]);
    assert_eq!(ran.json()["changes"][0]["page"], "/a/");
    assert_eq!(blog.json(&["bugs"])["bugs"].as_array().unwrap().len(), 2);
    blog.run(&["heal"]).refuses(&["not healthy"]);
    blog.server.state().maintenance_from = None;
    assert_eq!(blog.heal(), [format!("healed {GARBLED}"), "healed dead-link: /b/".into()]);
}
