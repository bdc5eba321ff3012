//! What real generators and WordPress build needs no Chrome, and Chrome finds nothing more in it.

use std::process::Command;

use serde_json::Value;

use super::rendered;
use crate::support::command::{CommandOutput, Project};
use crate::support::nginx::Nginx;
use crate::support::wordpress::WordPress;
use crate::support::{in_repository, manuals};

const TEXT: &str = "Green tea is steamed or fired soon after picking, so that its leaves keep their colour.";
const LINKS: &str = "<a href='/gone.html'>Gone</a> <a href='#lost'>Lost</a>";

fn build(generator: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    files.iter().for_each(|(name, text)| _ = project.write(&format!("source/{name}"), text));
    let mut build = Command::new(in_repository("tests/generators/build"));
    let built = build.arg(generator).args(["source", "built"].map(|folder| project.path(folder))).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    project
}

fn audit(project: &Project, site: &str, mode: &str) -> CommandOutput {
    project.run(&["audit", site, "--no-external", "--format", "json", "--render", mode])
}

fn dead_targets(ran: &CommandOutput) -> Vec<String> {
    let report = ran.json();
    let found = report["findings"].as_array().unwrap().iter().flat_map(|it| it["occurrences"].as_array().unwrap());
    found.map(|occurrence| occurrence["key"].as_str().unwrap().to_owned()).collect()
}

fn assert_needs_no_chrome(project: &Project, site: &str, dead_ends: &[&str]) {
    let (streamed, in_chrome) = (audit(project, site, "auto"), audit(project, site, "always"));
    assert_eq!(rendered(&streamed), 0);
    assert_eq!(streamed.findings(), in_chrome.findings());
    let dead = dead_targets(&streamed);
    assert!(dead_targets(&in_chrome).iter().all(|target| dead.contains(target)), "{}", in_chrome.stdout);
    assert!(dead_ends.iter().all(|end| dead.iter().any(|target| target.ends_with(end))), "{dead:?}");
}

#[test]
fn sphinx_needs_no_chrome_until_a_script_is_added_to() {
    let page = format!("Tea\n===\n\n{TEXT}\n\n.. raw:: html\n\n   {LINKS}\n");
    let project = build("sphinx", &[("conf.py", "project = 'Tea'"), ("index.rst", &page)]);
    assert_needs_no_chrome(&project, "built", &["/gone.html", "#lost"]);

    let with_search =
        "<script src=_static/searchtools.js></script><script>document.write('<a href=/more.html>More</a>')</script>";
    project.write("built/other.html", format!("<p>{TEXT}</p>{with_search}"));
    assert!(dead_targets(&audit(&project, "built", "auto")).iter().any(|target| target.ends_with("/more.html")));

    let script = "built/_static/doctools.js";
    project.write(script, project.read(script) + "document.write('<a href=/added.html>Added</a>')");
    assert!(dead_targets(&audit(&project, "built", "auto")).iter().any(|target| target.ends_with("/added.html")));
}

#[test]
fn mkdocs_material_needs_no_chrome() {
    let page = format!("# Tea\n\n{TEXT}\n\n{LINKS}\n");
    let project = build("mkdocs", &[("mkdocs.yml", "site_name: Tea\ntheme: material"), ("docs/index.md", &page)]);
    assert_needs_no_chrome(&project, "built", &["/gone.html", "#lost"]);
}

#[test]
fn mdbook_needs_no_chrome() {
    let page = format!("# Tea\n\n{TEXT}\n\n{LINKS}\n");
    let files = [("book.toml", "[book]"), ("src/SUMMARY.md", "- [Tea](tea.md)"), ("src/tea.md", &page)];
    assert_needs_no_chrome(&build("mdbook", &files), "built", &["/gone.html", "#lost"]);
}

#[test]
fn a_chapter_that_only_mdbook_s_sidebar_leads_to_is_read() {
    let (summary, last) = ("- [A](a.md)\n- [B](b.md)\n- [C](c.md)", format!("# C\n\n{TEXT} {LINKS}"));
    let pages = [("src/a.md", TEXT), ("src/b.md", TEXT), ("src/c.md", &last)];
    let project = build("mdbook", &[&[("book.toml", "[book]"), ("src/SUMMARY.md", summary)], &pages[..]].concat());
    std::fs::remove_file(project.path("built/b.html")).unwrap();
    let findings = audit(&project, &Nginx::serve(&project.path("built")).origin, "auto").findings();
    assert!(
        ["/c.html", "/toc.html"].iter().all(|page| findings.contains(&format!("dead-link {page}"))),
        "{findings:?}"
    );
}

#[test]
fn wordpress_needs_no_chrome() {
    let wordpress = WordPress::start();
    wordpress.post("tea", &format!("<p>{TEXT} <a href='/?p=9999'>Gone</a></p>"));
    assert_needs_no_chrome(&Project::new(), &wordpress.url, &["/?p=9999"]);
}

#[test]
fn the_python_manual_needs_no_chrome() {
    let (server, project) = (Nginx::serve(&manuals::python()), Project::new());
    project.write("sitemend.toml", format!("url = '{}'\nrender.chrome = '/no/such/chrome'", server.origin));
    let ran = project.run(&["audit", "--no-external", "--format", "json", "--max-pages", "25"]);
    let notices = ran.json()["notices"].as_array().unwrap().clone();
    assert!(!notices.iter().filter_map(Value::as_str).any(|notice| notice.contains("render")), "{notices:?}");
    assert_eq!(ran.json()["summary"]["pages"], 25);
}
