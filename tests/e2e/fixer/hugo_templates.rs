//! Repairs beyond the page's own document, on a real Hugo site: in a folder, and in a git repository.

use std::process::Command;

use super::{LANE, assert_heals, history, script};
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const BUG: &str = "dead-link: /a/";
/// The dead address is in no file as it is shown, so only a build can tell that it is gone.
const TEMPLATE: &str = "<!doctype html><title>{{ .Title }}</title><main>{{ .Content }}</main>\n\
    <footer><a href=\"/{{ lower \"GONE\" }}/\">Back to the start</a></footer>\n";
const REPAIR: &str = r#"hugo --quiet; mkdir -p layouts/partials; printf / >layouts/partials/start.html
    sed -i 's,/{{ lower "GONE" }}/,{{ partial "start.html" . }},' layouts/_default/single.html"#;
const SETTINGS: &str = "verify = ['test', '-s', 'public/a/index.html']\npaths = ['layouts/**']\nrounds = 1\n";

fn shell(project: &Project, lines: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", lines]).current_dir(project.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let done = shell.output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap()
}

/// Builds the site into `public`, and serves that.
fn hugo_site(project: &Project) -> Nginx {
    project
        .write("config.toml", "disableKinds = ['taxonomy', 'term', 'RSS', 'sitemap']\n")
        .write("content/a.md", "---\ntitle: Walks\n---\nSome words about walking.\n")
        .write(
            "layouts/index.html",
            "<!doctype html><title>Start</title><main><a href=\"/a/\">Walks</a>{{ .Content }}</main>",
        )
        .write("layouts/_default/single.html", TEMPLATE);
    shell(project, "chmod 755 .; hugo --quiet");
    Nginx::serve(&project.path("public"))
}

fn configure(project: &Project, site: &Nginx, cms: &str) {
    let start = format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n", site.origin);
    project
        .write("sitemend.toml", format!("{start}[cms]\nroot = 'content'\nbuild = ['hugo']\n{cms}\n{LANE}{SETTINGS}"));
    assert!(project.sweep()[0] > 0);
}

#[test]
fn a_template_is_judged_by_the_site_that_it_builds_and_its_files_are_one_write() {
    let project = Project::new();
    let site = hugo_site(&project);
    configure(&project, &site, "kind = 'files'");
    for (edit, class) in [
        ("s/GONE/Gone/", "still-there"),
        ("s/GONE/LOST/", "new-finding"),
        (r#"s,/{{ lower "GONE" }}/,/,; s/{{ .Content }}/{{ .Kind }}/"#, "content-deleted"),
    ] {
        script(&project, "fix.sh", &format!("sed -i '{edit}' layouts/_default/single.html"));
        project.heal();
        project.assert_bug(BUG, "blocked", class);
        project.run(&["bugs", "retry", "1"]).exits(0);
    }
    assert_eq!(project.read("layouts/_default/single.html"), TEMPLATE);

    script(&project, "fix.sh", REPAIR);
    let shown = project.run(&["heal"]).stdout;
    assert!(project.bug(BUG)["status"] == "healed" && shown.contains("layouts/partials/start.html\n"), "{shown}");
    assert_eq!(std::fs::read_dir(project.path(".sitemend/undo")).unwrap().count(), 1);
    project.run(&["undo", "1"]).exits(0);
    assert_eq!(project.read("layouts/_default/single.html"), TEMPLATE);
    assert!(!project.path("layouts/partials").exists() && project.read("public/a/index.html").contains("/gone/"));
}

#[test]
fn a_repository_gets_one_commit_and_its_undo_restores_the_tree() {
    let (author, project) = (Project::new(), Project::new());
    let site = hugo_site(&author);
    let remote = project.path("site.git");
    author.write(".gitignore", "public\nresources\n.hugo_build.lock\n*.log\n");
    let commit = "git add .; git -c user.name=A -c user.email=a@localhost commit -qm Start";
    shell(&author, &format!("git init -qb main; {commit}; git clone -q --bare . {remote:?}"));
    let tree = || shell(&project, "git -C site.git rev-parse 'main^{tree}'");
    let before = tree();
    configure(&project, &site, "kind = 'git'\nremote = 'site.git'");
    script(&project, "fix.sh", &format!("{REPAIR}\ngit diff --stat | grep -q single.html && echo done >agent.log"));

    assert_eq!(project.heal(), [format!("waiting {BUG}")], "{}", history(&project, BUG));
    let changed = shell(&project, "git -C site.git diff --name-only main~ main; git -C site.git rev-list --count main");
    assert_eq!(changed, "layouts/_default/single.html\nlayouts/partials/start.html\n2\n");
    script(&project, "fix.sh", "echo UNFIXABLE: asked twice");
    shell(&author, &format!("git pull -q {remote:?} main; hugo --quiet"));
    assert_heals(&project, BUG);
    project.run(&["undo", "1"]).exits(0);
    assert_eq!(tree(), before);
}

#[test]
fn one_repair_of_a_template_heals_every_page_that_uses_it() {
    let project = Project::new();
    project.write("content/b.md", "---\ntitle: Swims\n---\nSome words about swimming.\n");
    project.write("content/_index.md", "[Swims](/b/)");
    let site = hugo_site(&project);
    configure(&project, &site, "kind = 'files'");
    script(&project, "fix.sh", REPAIR);
    assert_eq!(project.heal(), ["healed dead-link: /a/", "healed dead-link: /b/"]);
    assert_eq!(std::fs::read_dir(project.path(".sitemend/undo")).unwrap().count(), 1);
}
