//! Where in the sources an audit or a sweep says that a built page's defect is written.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

const BREW: &str = "---\ntitle: Brew\n---\n\nA café has [the menu](/menu/) and [*tea*](tea.md#green).\n\n\
    `[the menu](/menu/)`\n\nOur cÃ¡mara.\n\n--8<-- \"parts/hours.md\"\n";
const BUILT_BREW: &str = "<!doctype html><meta charset=utf-8><title>Brew</title>\n<nav><a href=/menu/>the menu</a></nav>\n\
    <main><p>A café has <a href=/menu/>the menu</a> and <a href=../tea/#green><em>tea</em></a>.</p>\n\
    <p><code>[the menu](/menu/)</code></p><p>Our cÃ¡mara.</p><p><a href=/hours/>Hours</a></p></main>\n\
    <footer><a href=/legal/>Legal</a></footer>";
const BUILT_TEA: &str = "<!doctype html><title>Tea</title><main><p><a href=/hours/>Hours</a></p></main>";

/// Each occurrence on /brew/, in the report's order.
const SOURCES: [&str; 6] =
    ["", "web/docs/brew.md:5:23", "web/docs/brew.md:5:43", "web/parts/hours.md:2:9", "", "web/docs/brew.md:9:6"];

/// Returns a repository with an MkDocs project and its build in `web`.
fn project() -> Project {
    let project = Project::new();
    project
        .write("web/mkdocs.yml", "site_name: Cafe\nmarkdown_extensions: [pymdownx.snippets]\n")
        .write("web/docs/brew.md", BREW)
        .write("web/docs/tea.md", "--8<-- \"parts/hours.md\"\n")
        .write("web/parts/hours.md", "\r\n[Hours](/hours/)\r\n")
        .write("web/site/brew/index.html", BUILT_BREW)
        .write("web/site/tea/index.html", BUILT_TEA);
    git(&project, &["init", "-qb", "main"]);
    project
}

fn git(project: &Project, args: &[&str]) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]).args(args).current_dir(project.root());
    CommandOutput::from(command.output().unwrap()).exits(0);
}

fn audit(project: &Project, flags: &[&str]) -> CommandOutput {
    project.run(&[&["audit", "web/site", "--render", "never", "--no-external"], flags].concat())
}

fn sources_on_brew(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["page"] == "/brew/");
    let name = |source: &Value| Some(format!("{}:{}:{}", source["file"].as_str()?, source["line"], source["column"]));
    findings
        .flat_map(|finding| finding["occurrences"].as_array().unwrap())
        .map(|found| name(&found["source"]).unwrap_or_default())
        .collect()
}

fn host() -> ScriptedHost {
    ScriptedHost::start(&format!(
        "'/' = '<a href=/brew/>Brew</a>'\n'/brew/'.raw = {}\n'/tea/'.raw = {}",
        json!(BUILT_BREW),
        json!(BUILT_TEA)
    ))
}

#[test]
fn what_an_author_wrote_gets_its_line_and_the_theme_gets_none() {
    let report = audit(&project(), &["--format", "json"]).exits(1).json();
    assert_eq!(sources_on_brew(&report), SOURCES);
    assert_eq!(report["findings"][0]["occurrences"][1]["line"], 3);
}

#[test]
fn every_format_names_the_included_file() {
    let project = project();
    for format in ["human", "json", "jsonl", "csv", "markdown", "sarif", "junit", "html", "github", "gitlab"] {
        let printed = audit(&project, &["--format", format]).exits(1).stdout;
        let times = printed.lines().filter(|line| line.contains("web/parts/hours.md")).count();
        let is_by_line = ["human", "markdown", "sarif", "github", "gitlab"].contains(&format);
        assert!(if is_by_line { times == 1 } else { times > 0 }, "{format}: {printed}");
    }
}

#[test]
fn a_baseline_from_before_there_were_sources_still_holds() {
    let project = project();
    std::fs::rename(project.path("web/mkdocs.yml"), project.path("aside")).unwrap();
    audit(&project, &["--output", "base.json"]).exits(1);
    assert!(!project.read("base.json").contains("brew.md"));
    std::fs::rename(project.path("aside"), project.path("web/mkdocs.yml")).unwrap();
    audit(&project, &["--baseline", "base.json"]).exits(0);
}

#[test]
fn a_sweep_and_its_bugs_name_the_files_of_either_store() {
    for store in ["kind = 'files'\nroot = 'web/docs'", "kind = 'git'\nremote = '.'\nroot = 'web/docs'"] {
        let (project, host) = (project(), host());
        git(&project, &["add", "."]);
        git(&project, &["commit", "-qm", "Start"]);
        project.write("sitemend.toml", format!("url = '{}'\n[cms]\n{store}", host.origin));
        let report = project.run(&["sweep", "--render", "never", "--format", "json"]).exits(1).json();
        assert_eq!(sources_on_brew(&report), SOURCES, "{store}");
        let listed = project.run(&["bugs"]).stdout;
        assert!(listed.contains("/brew/  web/docs/brew.md:5:23"), "{listed}");
        let bugs = project.run(&["bugs", "--format", "json"]).json();
        assert_eq!(
            bugs["bugs"][0]["occurrences"][0]["source"],
            json!({ "file": "web/docs/brew.md", "line": 5, "column": 23 })
        );
    }
}

#[test]
fn a_store_of_an_unknown_generator_gives_the_lines_of_plain_links() {
    let (project, host) = (Project::new(), host());
    project
        .write("pages/brew.md", BREW)
        .write("sitemend.toml", format!("url = '{}'\ncms = {{ kind = 'files', root = 'pages' }}", host.origin));
    let report = project.run(&["audit", "--render", "never", "--format", "json"]).exits(1).json();
    assert_eq!(sources_on_brew(&report), ["", "pages/brew.md:5:23", "", "", "", "pages/brew.md:9:6"]);
}
