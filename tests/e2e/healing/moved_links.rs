//! Links that redirect: which are reported, and when they are given their final address.

use serde_json::{Value, json};

use super::wordpress::project;
use crate::support::blog::{Blog, BlogServer};
use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;
use crate::support::wordpress::WordPress;

const MOVED: &str = "moved-link: /a/";
const ENABLE: &str = "[rules]\nenable = ['moved-link']\n";
const AT_ONCE: &str = "[heal]\nstrikes = 1\nstrike-span = '0s'\n";
const ARTICLE: &str = "<h1>Tides</h1><p>The tide comes in twice a day, and a little later on each day than on the one \
    before. Springs follow the new and the full moon, and neaps come between them. Always look at the table first.";

/// Lists each occurrence of the rule as "target > fix", without the given origin.
fn moved_links(report: &Value, origin: &str) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == "moved-link");
    let line = |found: &Value| format!("{} > {}", found["target"].as_str().unwrap(), found["fix"].as_str().unwrap());
    let occurrences = findings.flat_map(|finding| finding["occurrences"].as_array().unwrap());
    occurrences.map(|found| line(found).replace(origin, "")).collect()
}

fn evidence(project: &Project) -> String {
    project.json(&["changes"])["changes"][0]["edits"][0]["evidence"].as_str().unwrap().into()
}

fn page(title: &str, body: &str) -> String {
    format!("<!doctype html><meta charset=utf-8><title>{title}</title><main><h1>{title}</h1><p>{body}</main>")
}

#[test]
fn links_through_nginx_are_reported_repaired_and_restored() {
    let project = Project::new();
    let links = |[chain, folder, image]: [&str; 3]| {
        let kept = ["/for-now", "/then-for-now", "/to-home", "/members", "/guide/"];
        let kept = kept.map(|path| format!("<a href=\"{path}\">kept</a>")).join(" ");
        let moved = format!("<a href=\"{chain}\">one</a> <a href='{folder}'>two</a> <img src=\"{image}\" alt=Boat>");
        page("The harbour", &format!("{moved} {kept}"))
    };
    let before = links(["/old?a=1&amp;utm_source=x#tides", "/guide", "/boat.gif"]);
    project.write("site/index.html", &before).write("site/images/boat.gif", "GIF89a");
    project.write("site/guide/index.html", page("The guide", "How to read the water.<h2 id=tides>Tides</h2>"));
    project.write("site/login/index.html", page("Log in", "This part is for our members."));
    let redirects = "location = /old { return 301 /older$is_args$args; } location = /older { return 308 /guide/; }
        location = /boat.gif { return 301 /images/boat.gif?utm_medium=redirect; }
        location = /for-now { return 302 /guide/; } location = /then-for-now { return 301 /for-now; }
        location = /to-home { return 301 /; } location = /members { return 301 /login/; }";
    let root = project.path("site");
    let nginx = Nginx::start(&format!("server {{ listen 127.0.0.1:PORT; root {}; {redirects} }}", root.display()));
    let config = format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n", nginx.origin);
    let config = config + "[cms]\nkind = 'files'\nroot = 'site'\n";
    project.write("sitemend.toml", &config).run(&["audit"]).exits(0);

    project.write("sitemend.toml", config + ENABLE);
    let expected = [
        "/old?a=1&utm_source=x#tides > /guide/?a=1&utm_source=x#tides",
        "/guide > /guide/",
        "/boat.gif > /images/boat.gif",
    ];
    // The second sweep takes the pages from its cache.
    for command in ["audit", "sweep", "sweep"] {
        assert_eq!(moved_links(&project.json(&[command]), &nginx.origin), expected, "{command}");
    }
    assert_eq!(project.heal(), ["healed moved-link: /"]);
    let after = links(["/guide/?a=1&amp;utm_source=x#tides", "/guide/", "/images/boat.gif"]);
    assert_eq!(project.read("site/index.html"), after);
    assert_eq!(evidence(&project), "the old address redirects there permanently");
    assert_eq!(project.sweep(), [0, 0, 0]);
    project.run(&["undo", "1"]).exits(0);
    assert_eq!(project.read("site/index.html"), before);
}

#[test]
fn a_chain_is_judged_to_its_end_whatever_the_order_of_the_crawl() {
    let other = ScriptedHost::start("'/shop' = 'Boots and gloves.'");
    let site = ScriptedHost::start(
        r#"
        "/" = "<a href=/partner>one</a> <a href=/second>more</a> <a href=/new>two</a>"
        "/second" = { delay = 0.5, body = "<a href=/old-partner>a</a> <a href=/old>b</a> <a href=/old#gone>c</a> <a href=/lost>d</a> <a href=/any>e</a>" }
        "/partner" = { status = 302, headers = { location = "{other}/shop" } }
        "/old-partner" = { status = 301, headers = { location = "/partner" } }
        "/old" = { status = 301, headers = { location = "/new" } }
        "/lost" = { status = 301, headers = { location = "/nothing" } }
        "/any" = { status = 301, headers = { location = "/new", vary = "Accept-Encoding, Accept-Language" } }
        "/new" = "The new page."
        "#,
    );
    site.name("other", &other.origin);
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{}'\nrender.mode = 'never'\n{ENABLE}", site.origin));
    let report = project.run(&["audit", "--format", "json"]).exits(1);
    assert_eq!(moved_links(&report.json(), &site.origin), ["/old > /new"]);
    assert_eq!(report.findings(), ["dead-link /second", "moved-link /second"]);
}

#[test]
fn a_folder_has_only_the_permanent_rules_of_its_redirects_file() {
    let project = Project::new();
    let links = ["/old", "/for-now", "/shown", "/new", "/guide", "/guide/index.html"];
    project.write("out/index.html", page("Home", &links.map(|path| format!("<a href={path}>link</a> ")).concat()));
    project
        .write("out/new.html", page("New", "The new page."))
        .write("out/guide/index.html", page("Guide", "Read on."));
    project
        .write("out/_redirects", "/old /new\n/for-now /new 302\n/shown /new 200\n")
        .write("sitemend.toml", format!("url = 'https://site.invalid'\n{ENABLE}"));
    assert_eq!(moved_links(&project.json(&["audit", "out"]), "https://site.invalid"), ["/old > /new"]);
}

/// Returns a blog whose post links to `/old` on another host, which has moved to `/new` there.
fn linking_elsewhere(settings: &str) -> (Blog, BlogServer) {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    other.answer("/old", 301, "/new");
    other.answer("/new", 200, ARTICLE);
    let settings = format!("{ENABLE}{}", settings.replace("{other}", &other.origin));
    blog.configure("heal", &settings).post("a", &format!("See [the tides]({}/old#springs).\n", other.origin));
    (blog, other)
}

#[test]
fn another_host_must_give_the_same_answer_in_every_sweep() {
    let (blog, other) = linking_elsewhere("[crawl]\nexternal-cache = '1d'\n[heal]\nstrike-span = '0s'");
    let sweep_and_heal = |reason| {
        blog.sweep();
        blog.heal();
        blog.assert_bug(MOVED, "waiting", reason);
    };
    sweep_and_heal("(1 of 3 so far)");
    sweep_and_heal("(2 of 3 so far)");
    other.answer("/old", 301, "/newer");
    other.answer("/newer", 200, ARTICLE);
    blog.heal();
    blog.assert_bug(MOVED, "waiting", "it now leads to");
    sweep_and_heal("(1 of 3 so far)");
    // A sweep that gets no answer neither counts nor closes the bug.
    other.answer("/old", 403, "No robots.");
    assert_eq!(blog.sweep(), [0, 0, 0]);
    other.answer("/old", 301, "/newer");
    sweep_and_heal("(2 of 3 so far)");
    blog.sweep();
    assert_eq!(blog.heal(), [format!("healed {MOVED}")]);
    assert_eq!(blog.source("a"), format!("See [the tides]({}/newer#springs).\n", other.origin));
    assert!(evidence(&blog).ends_with("as it did in 3 sweeps"));
}

#[test]
fn a_redirect_that_has_changed_its_nature_before_the_write_is_left_alone() {
    for (path, status, text) in [("/old", 302, "/new"), ("/old", 200, ARTICLE), ("/new", 404, "Gone.")] {
        let (blog, other) = linking_elsewhere(AT_ONCE);
        let source = blog.source("a");
        assert_eq!(blog.sweep(), [1, 0, 0]);
        other.answer(path, status, text);
        assert_eq!((blog.heal(), blog.source("a")), (vec![format!("resolved {MOVED}")], source));
    }
}

/// Lets the other host answer as an archive that has a copy of its page `/old`.
fn archive_old_page(other: &BlogServer) {
    let snapshot = format!("{}/web/20190301000000/old", other.origin);
    let closest = json!({ "available": true, "url": snapshot, "timestamp": "20190301000000", "status": "200" });
    other.answer("/wayback/available", 200, &json!({ "archived_snapshots": { "closest": closest } }).to_string());
    other.answer("/web/20190301000000/old", 200, ARTICLE);
    other.answer("/web/20190301000000id_/old", 200, ARTICLE);
}

#[test]
fn another_domain_is_written_only_if_it_resembles_the_archives_copy() {
    let casino = "<h1>Best casino</h1><p>Spin the wheel, claim a bonus and play all of our slots from your own sofa.";
    for (shown, is_written) in [(ARTICLE, true), (casino, false)] {
        let (blog, other) = linking_elsewhere(&format!("{AT_ONCE}archive-api = '{{other}}/wayback/available'"));
        let buyer = ScriptedHost::empty();
        buyer.set(&format!("'/tides' = {{ raw = '<!doctype html><title>Blog</title><main>{shown}</main>' }}"));
        other.answer("/old", 301, &buyer.url("/tides"));
        archive_old_page(&other);
        let (before, new) = (blog.source("a"), buyer.url("/tides#springs"));
        blog.sweep();
        blog.heal();
        if is_written {
            assert!(evidence(&blog).contains("resembles the archive's copy"));
        } else {
            blog.assert_bug(MOVED, "blocked", "redirects to another domain");
            assert_eq!(blog.bug(MOVED)["occurrences"][0]["candidates"][0]["url"], new);
            assert_eq!(blog.source("a"), before);
            blog.run(&["bugs", "accept", "1"]).exits(0);
        }
        assert_eq!(blog.source("a"), format!("See [the tides]({new}).\n"));
    }
}

#[test]
fn an_archive_that_had_no_copy_is_asked_again_after_a_later_sweep() {
    let (blog, other) = linking_elsewhere(&format!("{AT_ONCE}archive-api = '{{other}}/wayback/available'"));
    let new_home = ScriptedHost::start(&format!("'/tides' = {{ raw = '<title>Blog</title><main>{ARTICLE}</main>' }}"));
    other.answer("/old", 301, &new_home.url("/tides"));
    other.answer("/wayback/available", 200, r#"{"archived_snapshots": {}}"#);
    blog.sweep();
    assert_eq!((blog.heal(), blog.heal()), (vec![format!("blocked {MOVED}")], vec![]));
    archive_old_page(&other);
    blog.sweep();
    assert_eq!(blog.heal(), [format!("healed {MOVED}")]);
}

#[test]
fn a_redirect_into_the_site_needs_no_archive() {
    let (blog, other) = linking_elsewhere(AT_ONCE);
    other.answer("/old", 301, &format!("{}/about/", blog.server.origin));
    blog.post("a", &format!("See [us]({}/old).\n", other.origin)).sweep();
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("healed {MOVED}")], "See [us](/about/).\n".into()));
}

#[test]
fn a_script_gets_its_new_address_only_from_a_person() {
    let (blog, source) = (Blog::new(), "Our map:\n\n<script src=\"/map.js\"></script>\n");
    blog.server.answer("/map.js", 301, "/js/map.js");
    blog.server.answer("/js/map.js", 200, "{}");
    blog.configure("heal", ENABLE).post("a", source).sweep();
    blog.heal();
    blog.assert_bug(MOVED, "blocked", "only from [redirects] or a person");
    blog.run(&["bugs", "fix", "--target", "/map.js", "--unlink"]).exits(2);
    assert_eq!(blog.source("a"), source);
    blog.run(&["bugs", "fix", "--target", "/map.js", "--to", "/js/map.js"]).exits(0);
    assert_eq!(blog.source("a"), source.replace("/map.js", "/js/map.js"));
}

#[test]
fn a_query_that_named_the_old_page_is_dropped() {
    let (blog, other) = (Blog::new(), ScriptedHost::empty());
    other.set(
        r#"
        "/show" = "The list of all pages."
        "/show?page=tides" = { status = 301, headers = { location = "/tides" } }
        "/strict?x=1" = { status = 301, headers = { location = "/charts" } }
        "/tides" = "High water is at noon."
        "/tides?*" = "High water is at noon."
        "/charts" = "All of our charts."
        "#,
    );
    let post = |one, two| format!("[One]({0}{one}) and [two]({0}{two}).\n", other.origin);
    blog.configure("heal", &format!("{ENABLE}{AT_ONCE}")).post("a", &post("/show?page=tides", "/strict?x=1")).sweep();
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("healed {MOVED}")], post("/tides", "/charts")));
}

#[test]
fn a_users_rule_of_the_same_name_is_theirs() {
    let blog = Blog::new();
    let rule = "summary = 'Says moved'\n[[check]]\nforbid = { regex = 'has moved' }\nreplace = 'is here'\nsafe = true\n\
        [[fail]]\nhtml = 'It has moved.'\n[[pass]]\nhtml = 'It is here.'";
    blog.write("mine/moved-link.toml", rule).write("mine/moved-links.toml", rule.replace("has moved", "went away"));
    blog.server.answer("/team/", 301, "/about/");
    blog.configure("heal", "[rules]\ndir = 'mine'")
        .post("a", "[The page](/team/) has moved, and it went away.\n")
        .sweep();
    assert_eq!(blog.heal(), [format!("healed {MOVED}"), "healed moved-links: /a/".into()]);
    assert_eq!(blog.source("a"), "[The page](/team/) is here, and it is here.\n");
}

#[test]
fn on_wordpress_a_recorded_move_is_repaired_and_a_guess_is_not_reported() {
    let site = WordPress::start();
    for (old, new) in [("regatta", "races"), ("prices", "prices-and-fees")] {
        let post = site.post(old, &format!("<p>All that you need to know about the {new} of our club.</p>"));
        site.rest("POST", &format!("/wp/v2/posts/{}", post.id), json!({ "slug": new }));
    }
    // As if they were renamed before the plugin was there, which leaves only WordPress's own record.
    site.php("return $wpdb->query(\"DELETE FROM wp_options WHERE option_name LIKE 'sitemend_renamed%'\");");
    site.post("knots-to-know", "<p>Ten knots that every member should be able to tie.</p>");
    let content = |slugs: [&str; 3]| {
        let links = slugs.map(|slug| format!("<a href=\"/blog/{slug}\">this</a>")).join(", ");
        format!(
            "<p>{}</p><p>See {links} and <a href=\"/blog/knots/\">that</a>.</p>",
            "Words to begin with. ".repeat(20)
        )
    };
    let post = site.post("news", &content(["regatta/", "prices/", "knots-to-know"]));
    let project = project(&site, ENABLE);
    let origin = site.url.to_string();
    let found = |command| moved_links(&project.json(&[command]), origin.trim_end_matches('/'));
    let [unlike, alike, spelling] = [
        "/blog/regatta/ > /blog/races/",
        "/blog/prices/ > /blog/prices-and-fees/",
        "/blog/knots-to-know > /blog/knots-to-know/",
    ];
    assert_eq!(found("audit"), [unlike, spelling]);
    assert_eq!(found("sweep"), [unlike, alike, spelling]);
    assert_eq!(project.heal(), ["healed moved-link: /blog/news/"]);
    assert_eq!(site.content(post.id), content(["races/", "prices-and-fees/", "knots-to-know/"]));
}
