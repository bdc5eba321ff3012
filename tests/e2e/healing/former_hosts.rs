//! Links to the site's `former-hosts`, and slips, on files, WordPress and Ghost.

use super::slips::{HASTY, candidates, edits};
use crate::support::blog::{Blog, BlogServer};
use crate::support::command::Project;
use crate::support::ghost::Ghost;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

const BUG: &str = "absolute-self-link: /a/";

/// Names `former` in the config, and lets any other dead link go at once.
fn name_former(blog: &Blog, former: &str) {
    blog.configure("heal", HASTY);
    blog.write("sitemend.toml", format!("former-hosts = ['{former}']\n{}", blog.read("sitemend.toml")));
}

#[test]
fn a_link_goes_to_the_same_path_here_and_its_host_is_never_asked() {
    let (blog, old) = (Blog::new(), BlogServer::other_host());
    name_former(&blog, &format!("{}/", old.origin.to_uppercase()));
    blog.server.answer("/logo.png", 200, "A picture.");
    let post = |origin: &str| {
        format!(
            "See [us]({origin}/about/?from=a) and ![the logo]({origin}/logo.png).\n\n\
             <img alt=\"\" src=\"/logo.png\" srcset=\"{origin}/logo.png?w=1 1x, {origin}/logo.png?w=2 2x\">\n"
        )
    };
    blog.post("a", &post(&old.origin));
    assert_eq!(blog.run(&["sweep", "--format", "json"]).findings(), ["absolute-self-link /a/"]);
    assert_eq!(blog.heal(), [format!("healed {BUG}")]);
    assert_eq!(blog.source("a"), post(""));
    assert_eq!(edits(&blog), ["link-repointed: `former-hosts` names its host, and the same path answers here"; 4]);
    assert!(old.state().requests.is_empty());
}

#[test]
fn a_dead_link_bug_from_before_the_setting_is_closed_and_its_link_kept() {
    let (blog, old) = (Blog::new(), BlogServer::other_host());
    let source = format!("See [this]({}/vanished/).\n", old.origin);
    blog.configure("heal", HASTY).post("a", &source).post("b", &source).sweep();
    name_former(&blog, &old.origin);
    blog.run(&["heal", &blog.id("dead-link: /b/")]);
    blog.sweep();
    blog.heal();
    for name in ["a", "b"] {
        assert_eq!(blog.bug(&format!("dead-link: /{name}/"))["status"], "resolved");
        blog.assert_bug(&format!("absolute-self-link: /{name}/"), "blocked", "this site has nothing at");
        assert_eq!(blog.source(name), source);
    }
}

#[test]
fn a_person_settles_a_path_that_is_not_here() {
    let blog = Blog::new();
    name_former(&blog, "old.invalid");
    blog.server.answer("/promotion/", 302, "/about/");
    blog.post(
        "a",
        "[One](http://old.invalid/x), [two](//www.old.invalid/y) and [three](http://old.invalid/promotion/).\n",
    );
    blog.sweep();
    blog.heal();
    blog.assert_bug(BUG, "blocked", "sitemend bugs fix --target 'http://old.invalid/x' --unlink");
    assert_eq!(candidates(&blog.bug(BUG)), [format!("{}/promotion/", blog.server.origin)]);
    blog.run(&["bugs", "fix", "--target", "http://old.invalid/x", "--to", "/about/"]);
    blog.run(&["bugs", "fix", "--target", "http://www.old.invalid/y", "--unlink"]);
    blog.run(&["bugs", "accept", &blog.id(BUG)]).exits(0);
    assert_eq!(blog.source("a"), "[One](/about/), two and [three](/promotion/).\n");
}

#[test]
fn a_path_that_has_moved_here_is_followed() {
    let blog = Blog::new();
    name_former(&blog, "old.invalid");
    blog.write("sitemend.toml", blog.read("sitemend.toml") + "[redirects]\n'/team/' = '/about/'");
    blog.server.answer("/company/", 301, "/about/");
    blog.post("a", "[One](http://old.invalid/team/) and [two](http://old.invalid/company/).\n").sweep();
    assert_eq!(blog.heal(), [format!("healed {BUG}")]);
    assert_eq!(blog.source("a"), "[One](/about/) and [two](/about/).\n");
}

#[test]
fn lint_repairs_a_link_whose_path_is_known_to_be_here() {
    let blog = Blog::new();
    name_former(&blog, "old.invalid");
    blog.post("a", "[One](https://old.invalid/about/#us) and [two](https://old.invalid/x).\n");
    let ran = blog.run(&["lint", "content/a.md", "--fix", "--format", "json"]);
    assert_eq!(ran.findings(), ["absolute-self-link content/a.md"]);
    assert_eq!(blog.source("a"), "[One](/about/#us) and [two](https://old.invalid/x).\n");
}

/// Returns a post's HTML with its slips and its link to a former host, and as it should be. Listings show its start only.
fn post_with_slips(site: &str, other: &ScriptedHost) -> [String; 2] {
    let (charts, about) = (other.url("/charts"), format!("{site}about/"));
    let path = url::Url::parse(&about).unwrap().path().to_owned();
    let links = [
        (format!("http://old.invalid{path}"), about.clone()),
        (format!("h{about}"), about),
        (charts.replace("http://", ""), charts.clone()),
        (charts.replace("http://", "http//"), charts.clone()),
        (charts.replace("http://", "htp://"), charts),
        ("office@example.test".into(), "mailto:office@example.test".into()),
    ];
    [0, 1].map(|side| {
        let anchors = links
            .iter()
            .enumerate()
            .map(|(index, link)| format!("<a href=\"{}\">page {index}</a>", [&link.0, &link.1][side]));
        format!(
            "<p>{}</p><p>{}</p>",
            "Words that a listing may repeat. ".repeat(20),
            anchors.collect::<Vec<_>>().join(", ")
        )
    })
}

fn healed_project(url: &str, settings: &str) -> Project {
    let project = Project::new();
    let start = format!("url = '{url}'\nmode = 'heal'\nrender.mode = 'never'\nformer-hosts = ['old.invalid']");
    project.write("sitemend.toml", format!("{start}\n{settings}")).sweep();
    let mut healed = project.heal();
    healed.retain(|line| line.starts_with("healed"));
    assert_eq!(healed.len(), 2, "{:#}", project.json(&["bugs", "--all"]));
    project
}

/// Themes credit their makers, and no test may leave this machine.
const CREDITS: &str = "host = [{ name = '*.org', skip = true }, { name = '*.com', skip = true }]";

#[test]
fn wordpress_keeps_its_links_absolute() {
    let (site, other) = (WordPress::start(), ScriptedHost::start("'/charts' = 'Charts'"));
    let about = site.post("about", "All about us.");
    let [before, after] = post_with_slips(about.url.strip_suffix("about/").unwrap(), &other);
    let post = site.post("a", &before);
    healed_project(&site.url, &format!("{CREDITS}\n{}", site.cms_section("editor")));
    assert_eq!(site.content(post.id), after);
}

#[test]
fn ghost_is_repaired_too() {
    let (ghost, other) = (Ghost::start(), ScriptedHost::start("'/charts*' = 'Charts'"));
    ghost.post("about", "<p>All about us.</p>");
    let [before, after] = post_with_slips(&ghost.url, &other);
    ghost.post("a", &before);
    healed_project(&ghost.url, &format!("{CREDITS}\n{}", ghost.cms_section()));
    let addresses = |text: &str| -> Vec<String> {
        let address = regex::Regex::new(r#"(?:href=|"url":)"([^"]*)"#).unwrap();
        address.captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    assert_eq!(addresses(ghost.stored("a")["lexical"].as_str().unwrap()), addresses(&after));
}
