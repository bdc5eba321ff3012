use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::project;
use crate::support::command::Project;
use crate::support::ghost::Ghost;
use crate::support::host::ScriptedHost;
use crate::support::server::{Server, request};
use crate::support::wordpress::WordPress;

/// The one link of Ghost's theme that leaves this machine.
const THEME_CREDIT: &str = "host = [{ name = 'ghost.org', skip = true }]";

/// Listings show the start of a post, so its defects stand after this.
fn opening() -> String {
    format!("<p>{}</p>", "Words that a listing may repeat. ".repeat(20))
}

/// Heals, and gives every bug as "status title".
#[track_caller]
fn heal(project: &Project) -> Vec<String> {
    let ran = project.run(&["heal"]);
    assert!(matches!(ran.code, Some(0 | 1)), "{ran:#?}");
    let all = project.run(&["bugs", "--all", "--format", "json"]).json();
    println!("{all:#}");
    let line = |bug: &Value| format!("{} {}", bug["status"].as_str().unwrap(), bug["title"].as_str().unwrap());
    let mut lines: Vec<_> = all["bugs"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

/// The sweep was run 1, and the first heal run 2.
#[track_caller]
fn undo(project: &Project) {
    project.run(&["undo", "--run", "2"]).exits(0);
}

#[test]
fn ghost_is_healed_and_restored() {
    let (ghost, elsewhere) = (Ghost::start(), ScriptedHost::empty());
    ghost.post("new-home", "<p>Here now.</p>");
    let card = |html: &str| format!("<!--kg-card-begin: html-->{html}<!--kg-card-end: html-->");
    let outside = elsewhere.url("/gone");
    let html = format!(
        "{}<p>A cafÃ©, <a href=\"/vanished/\">some <b>text</b></a>, <a href=\"/old-home/\">moved</a>.</p>{}\
         <p>See <a href=\"{outside}\">outside</a>.</p>",
        opening(),
        card("<div title=\"x\">Itâ€™s <a href=\"/vanished/\">here</a>, <a href=\"/old-home/\">too</a></div>"),
    );
    let before = ghost.post("a", &html);
    let settings = "rules.disable = ['absolute-self-link']\nredirects.'/old-home/' = '/new-home/'\nheal = { dead-internal = 'unlink', strikes = 1, strike-span = '0s' }";
    let project = project(&ghost.url, &format!("{settings}\n{THEME_CREDIT}\n{}", ghost.cms_section()));
    project.run(&["doctor"]).exits(0);

    assert_eq!(
        project.run(&["sweep", "--format", "json"]).exits(1).findings(),
        ["dead-link /a/", "encoding-artifact /a/"]
    );
    assert_eq!(heal(&project), ["healed dead-link: /a/", "healed encoding-artifact: /a/"]);
    let after = ghost.stored("a");
    let public = request("GET", after["url"].as_str().unwrap(), None, None).1;
    let link = |text| format!("<a href=\"{}new-home/\">{text}</a>", ghost.url);
    for expected in [
        format!("A café, some <strong>text</strong>, {}.", link("moved")),
        format!("It’s here, {}", link("too")),
        "See outside.".into(),
    ] {
        assert!(public.as_str().unwrap().contains(&expected), "{expected} in {}", after["lexical"]);
    }
    assert_eq!((&after["status"], &after["published_at"]), (&before["status"], &before["published_at"]));
    project.run(&["sweep"]).exits(0);
    undo(&project);
    assert_eq!(ghost.stored("a")["lexical"], before["lexical"]);
}

#[test]
fn wordpress_blocks_stay_whole() {
    let site = WordPress::start();
    std::fs::write(site.folder().join("report.pdf"), "%PDF-1.4").unwrap();
    let content = |file: &str| {
        format!(
            "{}<!-- wp:file {{\"id\":9,\"href\":\"{file}\"}} -->\n<div class=\"wp-block-file\"><a href=\"{file}\">Report</a>\
             <a href=\"{file}\" class=\"wp-block-file__button\" download>Download</a></div>\n<!-- /wp:file -->\
             <!-- wp:button -->\n<div class=\"wp-block-button\"><a class=\"wp-block-button__link\" href=\"/gone/\">Go</a></div>\n<!-- /wp:button -->\
             <!-- wp:social-links -->\n<ul class=\"wp-block-social-links\"><!-- wp:social-link {{\"url\":\"{}\",\"service\":\"feed\"}} /--></ul>\n<!-- /wp:social-links -->",
            opening(),
            site.url
        )
    };
    let post = site.post("a", &content(&format!("{}report.pdf", site.url)));
    let settings = "crawl.external = false\nrules.enable = ['absolute-self-link']";
    let project = project(&site.url, &format!("{settings}\n{}", site.cms_section("editor")));
    project.run(&["sweep"]).exits(1);
    assert_eq!(heal(&project), ["blocked dead-link: /blog/a/", "healed absolute-self-link: /blog/a/"]);
    assert_eq!(site.content(post.id), content("/report.pdf"));
}

#[test]
fn wordpress_without_the_plugin_is_healed_only_if_told_to() {
    let site = WordPress::start();
    site.remove_plugin("sitemend");
    let post = site.post("a", &format!("{}cafÃ©", opening()));
    let project = project(&site.url, &format!("crawl.external = false\n{}", site.cms_section("editor")));
    project.run(&["sweep"]).exits(1);
    project.run(&["heal"]).refuses(&["sitemend wordpress-plugin"]);
    project.write("sitemend.toml", project.read("sitemend.toml") + "guard = 'checked'");
    assert_eq!(heal(&project), ["healed encoding-artifact: /blog/a/"]);
    assert_eq!(site.content(post.id), format!("{}café", opening()));
}

#[test]
fn a_git_repair_is_pushed_waits_for_the_deploy_and_is_undone_by_a_commit() {
    let routes =
        |text: &str| format!("'/' = '<a href=/a/>a</a> <a href=/b/>b</a>'\n'/a/' = '{text}'\n'/b/' = '{text}'");
    let host = ScriptedHost::start(&routes("cafÃ©"));
    let project = project(&host.origin, "[cms]\nkind = 'git'\nremote = 'remote.git'\nbuild = ['test', '-f', 'a.md']");
    let shell = |script: &str| {
        let done = Command::new("sh").args(["-c", script]).current_dir(project.root()).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    };
    project.write("own/a.md", "cafÃ©\r\n").write("own/b.md", "cafÃ©\r\n");
    shell("cd own; git init -qb main; git add .; git -c user.name=t -c user.email=t@example.test commit -qm Start");
    shell("git clone -q --bare own remote.git");
    project.run(&["sweep"]).exits(1);

    assert_eq!(heal(&project), ["waiting encoding-artifact: /a/", "waiting encoding-artifact: /b/"]);
    assert_eq!(
        shell("cd remote.git; git log --format=%s; git show main:a.md"),
        "Repair encoding-artifact: /b/\nRepair encoding-artifact: /a/\nStart\ncafé\r\n"
    );
    host.set(&routes("café"));
    project.run(&["sweep"]).exits(0);
    undo(&project);
    assert_eq!(shell("cd remote.git; git diff main main~4; git rev-list --count main"), "5\n");
}

#[test]
fn a_rest_store_is_healed_once_doctor_has_proved_it() {
    let kinto = Server::start("kinto", &[]);
    let send = |method: &str, path: &str, data: Value| {
        let (url, login) =
            (format!("{}/buckets/site{path}", kinto.detail("/url")), BASE64_STANDARD.encode("sitemend:secret"));
        request(method, &url, Some(&format!("Basic {login}")), Some(&json!({ "data": data }))).1
    };
    send("PUT", "", json!({}));
    send("PUT", "/collections/articles", json!({}));
    send("PUT", "/collections/articles/records/about", json!({ "slug": "about", "status": "live", "html": "cafÃ©" }));
    let stored = || send("PATCH", "/collections/articles/records/about", json!({}))["data"]["html"].take();

    let host = ScriptedHost::start("'/' = '<a href=/about>a</a>'\n'/about' = 'cafÃ©'");
    let example =
        include_str!("../../../crawler-config/rest.toml").replace("https://cms.example.com/v1", kinto.detail("/url"));
    let mut project = project(&host.origin, &example[example.find("[cms]").unwrap()..]);
    project.env = vec![("CMS_PASSWORD".into(), "secret".into())];
    project.run(&["sweep"]).exits(1);
    project.run(&["heal"]).refuses(&["sitemend doctor"]);
    project.run(&["doctor"]).exits(0);
    assert_eq!(stored(), "cafÃ©");
    assert_eq!(heal(&project), ["waiting encoding-artifact: /about"]);
    assert_eq!(stored(), "café");
    undo(&project);
    assert_eq!(stored(), "cafÃ©");
}

#[test]
fn on_ghost_a_moved_link_is_written_without_the_ref_that_ghost_adds() {
    let elsewhere = ScriptedHost::start(
        "'/old?*' = { status = 301, headers = { location = '/new?a=1&utm_source=old' } }\n'/new?*' = 'Here now.'",
    );
    let ghost = Ghost::start();
    ghost.post("a", &format!("{}<p>See <a href=\"{}\">outside</a>.</p>", opening(), elsewhere.url("/old?a=1#top")));
    let settings = "rules.enable = ['moved-link']\nheal = { strikes = 1, strike-span = '0s' }";
    let project = project(&ghost.url, &format!("{settings}\n{THEME_CREDIT}\n{}", ghost.cms_section()));
    let new = elsewhere.url("/new?a=1#top");
    let swept = project.run(&["sweep", "--format", "json"]).exits(1);
    assert_eq!(swept.findings(), ["moved-link /a/"]);
    assert_eq!(swept.json()["findings"][0]["occurrences"][0]["fix"], new);
    assert_eq!(heal(&project), ["healed moved-link: /a/"]);
    assert!(ghost.stored("a")["lexical"].as_str().unwrap().contains(&format!("\"{new}\"")));
}
