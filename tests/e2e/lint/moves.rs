//! What a commit moves, deletes or renames: the links into it are reported, and `--fix` mends them.

use std::process::{Command, Stdio};

use super::sources::places;
use crate::support::command::{CommandOutput, Project};

const STEEP: &str = "Pour the water over the leaves, cover the pot, and wait for three minutes before you serve.";

fn git(project: &Project, line: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.test"]).args(line.split(' '));
    CommandOutput::from(git.current_dir(project.root()).output().unwrap()).exits(0);
}

fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (name, text) in files {
        project.write(name, text);
    }
    for line in ["init --quiet", "add .", "commit --quiet -m First"] {
        git(&project, line);
    }
    project
}

fn manual() -> Project {
    committed(&[
        ("mkdocs.yml", "site_name: Tea\nnav:\n  - index.md\n  - Brew: 'brew.md' # first\n"),
        ("README.md", "See [how](docs/brew.md).\n"),
        (
            "docs/index.md",
            "# Tea\n\n[a](./brew.md#steep-time), <a href=\"brew/\">b</a>, [c][] and [old](lost.md)\n\n[c]: brew.md\n",
        ),
        (
            "docs/brew.md",
            &format!("# Brew\n\n[up](index.md), [on](guide/index.md) ![cup](cup.png)\n\n## Steep time\n\n{STEEP}\n"),
        ),
        ("docs/guide/index.md", "# Guide\n"),
        ("docs/cup.png", "a picture"),
    ])
}

fn assert_is_mended(project: &Project) {
    assert_eq!(project.read("mkdocs.yml"), "site_name: Tea\nnav:\n  - index.md\n  - Brew: 'guide/pot.md' # first\n");
    assert_eq!(project.read("README.md"), "See [how](docs/guide/pot.md).\n");
    assert_eq!(
        project.read("docs/index.md"),
        "# Tea\n\n[a](./guide/pot.md#steep-time), <a href=\"guide/pot/\">b</a>, [c][] and [old](lost.md)\n\n[c]: guide/pot.md\n"
    );
    assert!(project.read("docs/guide/pot.md").contains("[up](../index.md), [on](index.md) ![cup](../cup.png)"));
}

#[test]
fn one_command_mends_every_link_after_git_mv_and_a_second_changes_nothing() {
    let project = manual();
    git(&project, "mv docs/brew.md docs/guide/pot.md");
    for _ in 0..2 {
        let ran = project.run(&["lint", "--fix", "--format", "json"]).exits(1);
        assert_eq!(places(&ran), ["docs/index.md:3:77 docs/lost.md"]);
        assert_is_mended(&project);
    }
}

#[test]
fn a_plain_mv_is_followed_too() {
    let project = manual();
    std::fs::rename(project.path("docs/brew.md"), project.path("docs/guide/pot.md")).unwrap();
    project.run(&["lint", "--changed", "--fix"]).exits(0);
    assert_is_mended(&project);
}

#[test]
fn a_committed_move_is_followed() {
    let project = manual();
    git(&project, "mv docs/brew.md docs/pot.md");
    git(&project, "mv docs/cup.png docs/guide/mug.png");
    git(&project, "commit --quiet -m Second");
    assert_eq!(places(&project.run(&["lint", "--since", "HEAD~", "--format", "json"]).exits(1)).len(), 6);
    project.run(&["lint", "--fix"]).exits(1);
    assert_eq!(project.read("README.md"), "See [how](docs/pot.md).\n");
    assert!(project.read("docs/pot.md").contains("![cup](guide/mug.png)"));
    assert!(project.read("mkdocs.yml").contains("'pot.md'"));
    project.run(&["lint", "--since", "nowhere"]).refuses(&["changes since nowhere"]);
}

#[test]
fn runs_that_share_a_commits_files_do_not_collide() {
    let project = manual();
    git(&project, "mv docs/brew.md docs/guide/pot.md");
    let start = |file| project.command(&["lint", "--fix", file]).stdout(Stdio::null()).spawn().unwrap();
    for mut run in ["docs/guide/pot.md", "docs/guide/index.md", "README.md"].map(start) {
        assert_eq!(run.wait().unwrap().code(), Some(0));
    }
    assert_is_mended(&project);
}

#[test]
fn a_named_file_brings_the_links_into_a_deleted_one_and_no_older_defect() {
    let project = manual();
    git(&project, "rm --quiet docs/brew.md");
    let expected = [
        "README.md:1:11 docs/brew.md",
        "docs/index.md:3:5 docs/brew.md",
        "docs/index.md:3:37 /brew/",
        "docs/index.md:5:6 docs/brew.md",
        "mkdocs.yml:4:12 docs/brew.md",
    ];
    for named in ["docs/guide/index.md", "--changed"] {
        assert_eq!(places(&project.run(&["lint", named, "--format", "json"]).exits(1)), expected);
    }
}

#[test]
fn a_renamed_heading_is_followed_and_a_removed_one_reported() {
    let project = manual();
    project.write("docs/brew.md", "# Brew\n");
    let ran = project.run(&["lint", "docs/brew.md", "--fix", "--format", "json"]).exits(1);
    assert_eq!(places(&ran), ["docs/index.md:3:5 docs/brew.md#steep-time"]);
    project.write("docs/brew.md", format!("# Brew\n\n## How long?\n\n{STEEP}\n"));
    project.run(&["lint", "docs/brew.md", "--fix"]).exits(0);
    assert!(project.read("docs/index.md").contains("[a](./brew.md#how-long)"));
}

#[test]
fn a_link_to_a_folder_follows_it_and_diff_writes_nothing() {
    let project = committed(&[("a.md", "[all](old/) [one](old/b.md)\n"), ("old/b.md", "[up](../a.md)\n")]);
    git(&project, "mv old new");
    assert!(project.run(&["lint", "--diff"]).exits(1).stdout.contains("+[all](new/) [one](new/b.md)"));
    assert_eq!(project.read("a.md"), "[all](old/) [one](old/b.md)\n");
}

#[test]
fn an_unrelated_new_file_is_no_move() {
    let project = committed(&[("a.md", "[b](b.md)\n"), ("b.md", STEEP)]);
    git(&project, "rm --quiet b.md");
    git(project.write("c.md", "Coffee is another matter."), "add c.md");
    project.run(&["lint", "c.md", "--fix"]).exits(1);
    assert_eq!(project.read("a.md"), "[b](b.md)\n");
}

#[test]
fn a_rule_of_the_host_with_a_wildcard_in_its_middle_hides_no_move() {
    let project = committed(&[
        ("hugo.toml", "baseURL = 'https://example.com/'\n"),
        ("netlify.toml", "[[redirects]]\nfrom = '/*/sponsors'\nto = 'https://example.org/'\n"),
        ("content/_index.md", "[a](/brew/) and [b](/de/sponsors/)\n"),
        ("content/brew.md", STEEP),
    ]);
    git(&project, "mv content/brew.md content/pot.md");
    project.run(&["lint", "--fix"]).exits(0);
    assert_eq!(project.read("content/_index.md"), "[a](/pot/) and [b](/de/sponsors/)\n");
}

#[test]
fn a_link_in_a_page_that_is_code_is_named_for_a_person() {
    let project = committed(&[
        (
            "docusaurus.config.js",
            "export default { url: 'https://example.com', baseUrl: '/', presets: ['classic'] };\n",
        ),
        ("docs/brew.md", STEEP),
        ("src/pages/index.tsx", "export default () => <Link to=\"/docs/brew\">Brew</Link>;\n"),
    ]);
    git(&project, "mv docs/brew.md docs/pot.md");
    let ran = project.run(&["lint", "--fix"]);
    let said = ran.stdout + &ran.stderr;
    assert!(said.contains("check src/pages/index.tsx:1:32 by hand: it names docs/brew"), "{said}");
}
