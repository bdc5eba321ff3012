//! An honest fixer heals, through the same gate as any repair.

use super::{BROKEN, BUG, LANE, REPAIR, assert_heals, blog, history, script};
use crate::healing::wordpress;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

#[test]
fn a_failure_is_fed_back_and_the_repair_is_undone_exactly() {
    let fixer = format!(
        r#"told=$(jq -r '[.page, .rule, .document, .in_document[0].line, .failures[0].class] | join(" ")')
           if [ "$told" = "/a/ dead-link content/a.md 3 content-deleted" ]
           then {REPAIR}; echo 'CAUSE: the page was renamed'; else rm content/a.md; fi"#
    );
    let blog = blog(&fixer, "");
    let saved = format!("\u{feff}{}", BROKEN.replace('\n', "\r\n"));
    blog.post("a", &saved).run(&["heal", "--dry-run"]);
    assert!(!blog.path(".sitemend/fixer").exists());
    assert_heals(&blog, BUG);
    assert_eq!(blog.source("a"), saved.replace("/gone/", "/about/"));
    assert!(history(&blog, BUG).contains("the page was renamed"));
    blog.run(&["undo", "1"]).exits(0);
    blog.run(&["heal", "1"]).exits(1);
    blog.assert_bug(BUG, "blocked", "a person undid");
    assert_eq!(blog.source("a"), saved);
}

#[test]
fn an_approval_is_for_the_diff_that_was_shown_and_the_fixer_is_not_asked_again() {
    let blog = blog(REPAIR, "");
    blog.configure("review", &format!("{LANE}verify = ['true']"));
    assert_eq!(blog.heal(), [format!("review {BUG}")]);
    assert_eq!(blog.source("a"), BROKEN);
    script(&blog, "fix.sh", "sed -i s,/gone/,/, content/a.md");
    blog.run(&["bugs", "approve", "1"]).exits(0);
    assert_heals(&blog, BUG);
    assert_eq!(blog.source("a"), BROKEN.replace("/gone/", "/about/"));
}

#[test]
fn an_edit_made_while_the_fixer_works_is_kept() {
    let blog = blog("", "sandbox = false");
    script(&blog, "fix.sh", &format!("{REPAIR}; echo An editor was here. >>{:?}", blog.path("content/a.md")));
    assert_eq!(blog.heal(), [format!("todo {BUG}")]);
    assert_eq!(blog.source("a"), format!("{BROKEN}An editor was here.\n"));
}

#[test]
fn a_wordpress_post_is_healed_and_restored_and_its_password_is_not_handed_over() {
    let site = WordPress::start();
    let broken =
        format!("<p>{}</p>\r\n<p>See <a href=\"/gone/\">the café</a>.</p>", "Words for a listing. ".repeat(25));
    let (post, title) = (site.post("a", &broken), "dead-link: /blog/a/");
    let project = wordpress::project(&site, &format!("{LANE}verify = ['grep', '-q', 'café', 'document.html']\n"));
    script(&project, "fix.sh", "sed -i s,/gone/,/, document.html");
    let (config, secret) = (project.read("sitemend.toml"), site.folder().join("editor.secret"));
    project.write("sitemend.toml", format!("{config}env = {{ KEY = {{ file = {secret:?} }} }}"));
    project.sweep();
    project.heal();
    project.assert_bug(title, "blocked", "is the CMS credential");

    project.write("sitemend.toml", config);
    assert_heals(&project, title);
    assert_eq!(site.content(post.id), broken.replace("/gone/", "/"));
    project.run(&["undo", &project.id(title)]).exits(0);
    assert_eq!(site.content(post.id), broken);
}

#[test]
fn a_failing_health_check_is_its_pages_reader_error_and_a_fixer_may_mend_the_job() {
    let (blog, title) = (blog("", ""), "reader-error: /about/");
    let health = "[[health]]\npage = '/about/'\ncommand = ['./import.sh']\n";
    script(&blog, "import.sh", "test -e feed.xml || { echo the feed has moved >&2; exit 4; }");
    blog.post("a", "# Walks\n\nAll is well.\n").write("feeds/news.xml", "<rss/>");
    blog.configure(
        "heal",
        &format!("{LANE}verify = ['sh', '-n', 'check.sh']\npaths = ['import.sh']\nrounds = 1\n{health}"),
    );
    assert_eq!(blog.sweep(), [1, 0, 1]);
    assert_eq!(blog.bug(title)["occurrences"][0]["excerpt"], "the feed has moved");

    script(&blog, "fix.sh", "echo '# mended' >>import.sh");
    blog.heal();
    blog.assert_bug(title, "blocked", "still-there");
    script(&blog, "fix.sh", "grep -q 'the feed has moved' && sed -i s,feed.xml,feeds/news.xml, import.sh");
    blog.run(&["bugs", "retry", &blog.id(title)]).exits(0);
    assert_heals(&blog, title);

    blog.run(&["undo", &blog.id(title)]).exits(0);
    assert_eq!(blog.sweep(), [0, 1, 0]);
    std::fs::remove_file(blog.path("import.sh")).unwrap();
    let report = blog.json(&["sweep"]);
    assert!(report["bugs"]["resolved"] == 0 && report["unverified"].to_string().contains("health check"), "{report}");
}
