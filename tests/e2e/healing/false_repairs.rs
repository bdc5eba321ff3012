//! Redirects, slips and former hosts whose evident repair would be the wrong one.

use serde_json::json;

use super::slips::{HASTY, candidates};
use crate::support::blog::{Blog, BlogServer};
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;

const TIDES: &str = "<h1>Tides</h1><p>The tide comes in twice a day, and a little later on each day than before.";
const CASINO: &str = "<h1>Best casino</h1><p>Spin the wheel, claim a bonus and play all of our slots from your sofa.";

/// Returns a blog that repairs links at once, and whose archive is this host.
fn hasty_blog(archive: &ScriptedHost, more: &str) -> Blog {
    let (blog, api) = (Blog::new(), archive.url("/wayback/available"));
    blog.configure("heal", &format!("[rules]\nenable = ['moved-link']\n{HASTY}archive-api = '{api}'\n{more}"));
    blog
}

fn links(origin: &str, paths: &[&str]) -> String {
    paths.iter().map(|path| format!("See [this]({origin}{path}).\n\n")).collect()
}

#[test]
fn a_catch_all_a_login_or_a_page_in_place_of_a_file_is_no_move() {
    let other = ScriptedHost::start(
        r#"
        "/kb/*" = { status = 301, headers = { location = "/support/" } }
        "/img/*" = { status = 301, headers = { location = "/blank.png" } }
        "/manual.pdf" = { status = 301, headers = { location = "/support/" } }
        "/photo" = { status = 301, headers = { location = "/support/" } }
        "/minutes" = { status = 301, headers = { location = "/corner" } }
        "/app" = { status = 301, headers = { location = "/support/", vary = "User-Agent, Cookie" } }
        "/faq/123/*" = { status = 301, headers = { location = "/faq/123/reefing" } }
        "/old" = { status = 301, headers = { location = "/new?x={{%key%}}", vary = "Cookie" } }
        "/new?*" = { headers = { vary = "Accept-Encoding, Cookie" } }
        "/faq/123/reefing" = "Reef early."
        "/support/" = "Ask us anything."
        "/corner" = "<form><input type=password></form>"
        "/blank.png" = { type = "image/png", raw = "PNG" }
        "#,
    );
    let blog = hasty_blog(&other, "");
    let kept = links(&other.origin, &["/kb/12345/reset-the-pump", "/manual.pdf", "/minutes", "/app"])
        + &format!("![A boat]({0}/photo) ![A rope]({0}/img/rope.png)\n\n", other.origin);
    blog.post("a", &(kept.clone() + &links(&other.origin, &["/faq/123/sails", "/old"]))).sweep();
    // The photo that has become a page is dead.
    assert_eq!(blog.heal(), ["blocked dead-link: /a/", "healed moved-link: /a/"]);
    assert_eq!(blog.source("a"), kept + &links(&other.origin, &["/faq/123/reefing", "/new?x=%7B%7B%key%%7D%7D"]));
}

#[test]
fn the_sites_own_catch_all_and_its_redirect_to_a_parked_domain_are_no_moves() {
    let parked = ScriptedHost::start("'/*' = { raw = '<h1>This domain is for sale</h1><p>Buy this domain.' }");
    let site = ScriptedHost::start(
        r#"
        "/" = "<a href=/blog/>blog</a> <a href=/more>more</a> <a href=/partner>partner</a>"
        "/more" = { delay = 0.3, body = "<a href=/2019/03/rope/>a</a> <a href=/news>b</a> <img src=/pic.png alt=c>" }
        "/2019/*" = { status = 301, headers = { location = "/blog/" } }
        "/news" = { status = 301, headers = { location = "/blog/" } }
        "/pic.png" = { status = 301, headers = { location = "/blog/" } }
        "/partner" = { status = 301, headers = { location = "{parked}/shop" } }
        "/blog/" = "The latest posts."
        "#,
    );
    site.name("parked", &parked.origin);
    let project = crate::support::command::Project::new();
    let settings = "render.mode = 'never'\nrules.enable = ['moved-link']";
    project.write(
        "sitemend.toml",
        format!("url = '{}'\n{settings}\nheal.archive-api = '{}'", site.origin, site.url("/api")),
    );
    let ran = project.run(&["sweep", "--format", "json"]);
    assert_eq!(ran.findings(), ["dead-link /more", "moved-link /more"]);
    assert_eq!(ran.json()["findings"][0]["occurrences"][0]["target"], json!(site.url("/pic.png")));
    let moved = ran.json()["findings"][1]["occurrences"].as_array().unwrap().clone();
    assert_eq!((moved.len(), &moved[0]["target"]), (1, &json!(site.url("/news"))));
    let message = project.bug("dead-link: /")["occurrences"][0]["message"].to_string();
    assert!(message.contains("probably gone: a parked domain"), "{message}");
}

#[test]
fn a_move_that_cannot_be_told_from_a_catch_all_is_a_candidate() {
    let other = ScriptedHost::start(
        r#"
        "/robots.txt" = { type = "text/plain", raw = "User-agent: *\nDisallow: /kb/" }
        "/kb/pumps" = { status = 301, headers = { location = "/support/" } }
        "/support/" = "Ask us anything."
        "#,
    );
    let blog = hasty_blog(&other, "");
    blog.post("a", &links(&other.origin, &["/kb/pumps"])).sweep();
    blog.heal();
    blog.assert_bug("moved-link: /a/", "blocked", "whether it sends any address there");
    assert_eq!(candidates(&blog.bug("moved-link: /a/")), [other.url("/support/")]);
    assert!(other.requests("/kb/*").iter().all(|request| request.path == "/kb/pumps"));
}

#[test]
fn a_query_does_not_follow_a_redirect_that_dropped_it_to_another_host() {
    let third = ScriptedHost::start("'/welcome*' = 'Welcome.'");
    let blog = hasty_blog(&third, "");
    blog.server.answer("/share", 301, &third.url("/welcome"));
    blog.post("a", &links("", &["/share?access_token=SECRET"])).sweep();
    blog.heal();
    assert_eq!(blog.source("a"), links(&third.origin, &["/welcome"]));
    assert!(third.requests("/welcome?*").is_empty());
}

#[test]
fn the_link_of_an_undated_post_is_compared_with_the_oldest_copy() {
    let (other, buyer) = (BlogServer::other_host(), ScriptedHost::start(&format!("'/win' = {{ raw = '{CASINO}' }}")));
    other.answer("/tides", 301, &buyer.url("/win"));
    let (archive, link) = (ScriptedHost::empty(), format!("{}/tides", other.origin));
    let asked = url::form_urlencoded::byte_serialize(link.as_bytes()).collect::<String>();
    for (query, year, text) in [(format!("?url={asked}&timestamp=19"), 2012, TIDES), (String::new(), 2025, CASINO)] {
        let url = archive.url(&format!("/web/{year}0101000000/{link}"));
        let answer = json!({ "archived_snapshots": { "closest": { "available": true, "status": "200", "url": url } } });
        archive.set(&format!("'/wayback/available{query}*'.raw = '{answer}'\n'/web/{year}*'.raw = '{text}'"));
    }
    let blog = hasty_blog(&archive, "");
    blog.post("a", &links(&link, &[""])).sweep();
    blog.heal();
    blog.assert_bug("moved-link: /a/", "blocked", "differs from the archive's copy");
}

#[test]
fn a_name_that_was_a_page_or_may_be_a_file_is_not_written_as_a_host() {
    let other = ScriptedHost::start("'/' = 'A stranger.'");
    let (blog, host) = (hasty_blog(&other, "dead-internal = 'hold'"), other.origin.replace("http://", ""));
    blog.server.answer(&format!("/a/{host}/"), 200, TIDES);
    let source = links("", &[&format!("{host}/"), "logo@print.ai"]);
    blog.post("a", &source).sweep();
    blog.server.forget(&format!("/a/{host}/"));
    blog.sweep();
    blog.heal();
    assert_eq!((blog.source("a"), other.requests("/").len()), (source, 0));
    assert!(candidates(&blog.bug("dead-link: /a/")).contains(&"mailto:logo@print.ai"));
}

#[test]
fn a_former_hosts_query_that_this_site_ignores_makes_a_candidate() {
    let old = ScriptedHost::empty();
    let blog = hasty_blog(&old, "");
    blog.write("sitemend.toml", format!("former-hosts = ['{}']\n{}", old.origin, blog.read("sitemend.toml")));
    blog.server.answer("/index.html", 301, "/?title=Rope");
    let source = links(&old.origin, &["/?p=123", "/index.html?title=Rope"]);
    blog.post("a", &source).sweep();
    blog.run(&["lint", "content/a.md", "--fix"]);
    blog.heal();
    assert_eq!(blog.source("a"), source);
    blog.assert_bug("absolute-self-link: /a/", "blocked", "may ignore the query");
    assert!(candidates(&blog.bug("absolute-self-link: /a/")).contains(&&*format!("{}/?p=123", blog.server.origin)));
}
