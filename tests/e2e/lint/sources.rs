//! Links that are judged by the project's files, with no config, sweep or server.

use std::process::Stdio;

use super::piped;
use crate::support::command::{CommandOutput, Project};

/// Lists each finding as its place and target.
pub(super) fn places(ran: &CommandOutput) -> Vec<String> {
    let (report, mut places) = (ran.json(), Vec::new());
    for finding in report["findings"].as_array().unwrap() {
        for found in finding["occurrences"].as_array().unwrap() {
            let [file, target] = [&finding["page"], &found["target"]].map(|text| text.as_str().unwrap_or_default());
            places.push(format!("{file}:{}:{} {target}", found["line"], found["column"]));
        }
    }
    places
}

fn manual() -> Project {
    let project = Project::new();
    project.write("mkdocs.yml", "site_name: Tea\nnav:\n  - index.md\n  - Pots: 'pots.md'\n");
    project.write("docs/brew.md", "# Brew\n\n## Steep time\n").write("site/index.html", "<a href=stale.html>a</a>");
    project.write(
        "docs/index.md",
        "# Tea\n\n[a](brew.md#steep-time) [b](brew.md#boil)\n![c](cup.png) [d](milk.md) [e](css/base.css) [f](https://x.invalid/)\n",
    );
    project
}

#[test]
fn a_missing_file_image_or_heading_is_dead_and_a_themes_file_is_unverified() {
    let ran = manual().run(&["lint", "--format", "json"]).exits(1);
    assert_eq!(
        places(&ran),
        [
            "docs/index.md:3:29 docs/brew.md#boil",
            "docs/index.md:4:6 docs/cup.png",
            "docs/index.md:4:19 docs/milk.md",
            "mkdocs.yml:4:12 docs/pots.md"
        ]
    );
    let report = ran.json();
    assert_eq!(report["unverified"][0]["target"], "css/base.css in docs/index.md:4:32");
    assert_eq!(["pages", "links", "skipped"].map(|key| report["summary"][key].as_u64().unwrap()), [2, 6, 1]);
}

#[test]
fn with_no_path_the_project_is_found_from_within_whatever_stdin_is() {
    let project = manual();
    let mut command = project.command(&["lint", "--format", "json"]);
    let mut child =
        command.current_dir(project.path("docs")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let never_closed = child.stdin.take();
    assert_eq!(CommandOutput::from(child.wait_with_output().unwrap()).exits(1).json()["summary"]["pages"], 2);
    drop(never_closed);
    assert_eq!(piped(&project, &["lint"], b"").status.code(), Some(1));
    assert_eq!(piped(&project, &["lint"], b"A sound draft.").status.code(), Some(0));
}

#[test]
fn a_run_that_checked_no_link_says_so() {
    let project = Project::new();
    project.write("a.md", "# A\n").write("b.md", "[b](https://x.invalid/)\n").write("c.md", "[c](a.md)\n");
    let says_so = |file| project.run(&["lint", file]).exits(0).stdout.contains("no link was checked");
    assert_eq!(["a.md", "b.md", "c.md"].map(says_so), [true, true, false]);
}

#[test]
fn what_git_ignores_is_not_read() {
    let project = Project::new();
    project.write(".git/HEAD", "").write(".gitignore", "vendor/\n").write("a.md", "[a](vendor/b.md)");
    project.write("vendor/b.md", "[b](gone.md)");
    project.run(&["lint"]).exits(0);
    project.run(&["lint", "vendor"]).exits(1);
}

#[test]
fn a_slip_of_case_is_mended_and_a_typo_only_suggested() {
    let project = Project::new();
    project.write("Green-tea.md", "# Steep time\n").write("a.md", "[a](green_tea.md#Steep_time) [b](Gren-tea.md)");
    let ran = project.run(&["lint", "--fix"]).exits(1);
    assert_eq!(project.read("a.md"), "[a](Green-tea.md#steep-time) [b](Gren-tea.md)");
    assert!(ran.stdout.contains("did you mean Green-tea.md?"), "{}", ran.stdout);
}

#[test]
fn a_config_with_no_address_can_ignore_a_link() {
    let project = Project::new();
    project.write("a.md", "[a](made/b.md) [b](c.md) [c](d.md)");
    project.write(
        "sitemend.toml",
        "crawl.exclude = ['/made/**']\nrules.ignore = [{ target = ['c.md'], reason = 'It comes later' }]",
    );
    assert_eq!(places(&project.run(&["lint", "--format", "json"]).exits(1)), ["a.md:1:30 d.md"]);
}

/// Lists each finding as its target and hint.
fn hints(project: &Project) -> Vec<String> {
    let report = project.run(&["lint", "--format", "json"]).exits(1).json();
    let found = report["findings"].as_array().unwrap().iter().flat_map(|one| one["occurrences"].as_array().unwrap());
    found.map(|one| format!("{}: {}", one["key"].as_str().unwrap(), one["hint"].as_str().unwrap_or_default())).collect()
}

#[test]
fn a_whole_address_is_dead_where_only_the_build_can_serve_it_and_a_moved_section_is_suggested() {
    let project = Project::new();
    project.write("mkdocs.yml", "site_name: Tea\nsite_url: https://tea.test/\n");
    project.write(
        "README.md",
        "[a](https://tea.test/pots/#lids) [b](https://tea.test/v1/) [c](https://tea.test/pots/clay/)\n",
    );
    project.write("docs/index.md", "# Tea\n\n[a](#first-use) [b](#lids)\n");
    project.write("docs/pots/clay.md", "# Clay\n\n## Lids\n\n## First use\n");
    assert_eq!(
        hints(&project),
        [
            "/pots/: did you mean https://tea.test/pots/clay/#lids? (that page has the section now)",
            "docs/index.md#first-use: did you mean pots/clay.md#first-use? (that page has the section now)",
            "docs/index.md#lids: did you mean pots/clay.md#lids? (that page has the section now)",
        ]
    );
}

#[test]
fn translations_do_not_hide_the_page_that_was_meant() {
    let project = Project::new();
    project.write("mkdocs.yml", "site_name: Tea\n").write("docs/index.md", "[a](kettles.md)\n");
    for folder in ["", "id/", "kk/"] {
        project.write(&format!("docs/{folder}tools/kettles.md"), "# Kettles\n");
    }
    assert_eq!(
        hints(&project),
        ["docs/kettles.md: did you mean tools/kettles.md? (it has the same name in another folder)"]
    );
}

#[test]
fn an_undefined_reference_gets_the_role_that_would_reach_its_name() {
    let project = Project::new();
    project.write("conf.py", "project = 'Tea'\nmaster_doc = 'index'\n").write("pots.rst", ".. _lids:\n\nClay\n====\n");
    project.write("index.rst", "Tea\n===\n\nSee `pots`_, `lids`_ and `cups`_.\n");
    assert_eq!(
        hints(&project),
        ["[pots]: did you mean :doc:`/pots`?", "[lids]: did you mean :ref:`lids`?", "[cups]: "]
    );
}
