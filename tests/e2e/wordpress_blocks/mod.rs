//! Repairs to WordPress's blocks, judged by the editor's own parser in a real Chromium.

use std::process::Command;

use serde_json::json;

use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

/// One of each kind of block that can hold a link. `{link}` is the address and `{picture}` that of an image.
const BLOCKS: &str = include_str!("blocks.html");
const EDITOR_PLUGIN: &str = include_str!("parse_blocks.php");

fn blocks(link: &str, picture: &str) -> String {
    BLOCKS.replace("{link}", link).replace("{picture}", picture)
}

/// Returns, for each text, the names of the blocks that the editor would call invalid.
fn invalid_blocks(site: &WordPress, texts: &[&str]) -> Vec<Vec<String>> {
    site.add_plugin("parse-blocks", EDITOR_PLUGIN);
    std::fs::write(site.folder().join("texts.json"), json!(texts).to_string()).unwrap();
    let profile = tempfile::tempdir().unwrap();
    let shown = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server", "--disable-background-networking"])
        .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .args(["--dump-dom", &format!("{}?parse-blocks", site.url)])
        .output()
        .unwrap();
    let dom = String::from_utf8_lossy(&shown.stdout);
    let answer =
        dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>")).map(|(answer, _)| answer);
    serde_json::from_str(answer.unwrap_or_default()).unwrap_or_else(|_| panic!("the editor gave no answer: {answer:?}"))
}

/// Returns the text after `lint --fix`, as a draft for an https:// site.
fn linted(text: &str, settings: &str) -> String {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = 'https://example.com'\n{settings}")).write("post.html", text);
    project.run(&["lint", "post.html", "--fix"]);
    project.read("post.html")
}

#[test]
fn no_repair_of_a_link_makes_a_block_invalid() {
    let (site, other) = (WordPress::start(), ScriptedHost::start("'/picture.png' = ''"));
    let about = site.insert(json!({ "post_type": "page", "post_name": "about", "post_content": "All about us." }));
    let (gone, moved) = (other.url("/gone"), format!("{}moved/", site.url));
    // Listings show the start of a post, so the links stand further down.
    let start = format!("<!-- wp:paragraph -->\n<p>{}</p>\n<!-- /wp:paragraph -->\n\n", "Some words. ".repeat(40));
    let written = [&about.url, &gone, &moved].map(|link| format!("{start}{}", blocks(link, link)));
    let posts = [0, 1, 2].map(|number| site.post(&format!("post-{number}"), &written[number]));
    let project = Project::new();
    let heal = |rules: &str| {
        let settings = "mode = 'heal'\nrender.mode = 'never'\nheal = { strikes = 1, strike-span = '0s' }";
        let (url, cms) = (&site.url, site.cms_section("admin"));
        project.write(
            "sitemend.toml",
            format!("url = '{url}'\n{settings}\nredirects.'/moved/' = '/about/'\n{rules}\n{cms}"),
        );
        project.sweep();
        project.heal();
        posts.each_ref().map(|post| site.content(post.id))
    };

    let [kept, unlinked, repointed] = heal("");
    assert_eq!(kept, written[0]);
    assert!(unlinked.contains("<p>See this.</p>") && unlinked.contains("<li>An item</li>"), "{unlinked}");
    assert!(unlinked.contains(&format!("href=\"{gone}\">Book</a>")), "{unlinked}");
    assert_eq!(repointed, written[0]);
    let [relative, ..] = heal("rules.enable = ['absolute-self-link']");
    assert!(relative.contains("<p>See <a href=\"/about/\">this</a>.</p>"), "{relative}");
    assert!(!relative.contains("src=\"/about/\""), "{relative}");

    let insecure = blocks("http://example.com/a.pdf", "http://example.com/a.png");
    let secure = linted(&insecure, "");
    assert!(!secure.contains("href=\"http://"), "{secure}");
    // The first text shows that the editor does object to a gallery whose link is not its picture's address.
    let harmed = insecure.replace("<a href=\"http://example.com/a.png\"", "<a href=\"/a.png\"");
    let invalid = invalid_blocks(&site, &[&harmed, &kept, &unlinked, &repointed, &relative, &secure]);
    assert_eq!(invalid[0], ["core/gallery", "core/gallery"]);
    assert_eq!(invalid[1..], [[""; 0]; 5]);
}

#[test]
fn an_audit_without_a_config_accepts_absolute_links_on_wordpress() {
    let site = WordPress::start();
    site.post("a", &format!("<p>Back to <a href=\"{}\">the front page</a>.</p>", site.url));
    let ran = Project::new().run(&["audit", &site.url, "--render", "never", "--no-external", "--format", "json"]);
    assert_eq!(ran.exits(0).findings(), [""; 0]);
}
