//! The whole text that each main command prints for a person.

use crate::snapshot::assert_snapshot;
use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;

/// Returns a blog with defects that can be repaired, and one that cannot.
fn faulty_blog() -> Blog {
    let blog = Blog::new();
    blog.configure_as_default("[redirects]\n'/old/' = '/about/'");
    blog.post("a", "# Walks\n\nWe met at a cafÃ©, as [the guide](/old/) suggests.\n");
    blog.post("b", "# Maps\n\nRead [the guide](/old/) and [about us](/abuot/).\n");
    blog
}

fn swept_blog() -> Blog {
    let blog = faulty_blog();
    blog.sweep();
    blog
}

fn healed_blog() -> Blog {
    let blog = swept_blog();
    blog.heal();
    blog
}

#[track_caller]
fn assert_prints(project: &Project, arguments: &[&str], exit_code: i32, snapshot: &str) {
    let output = project.run(arguments).exits(exit_code);
    assert_eq!(output.stderr, "");
    assert_snapshot(snapshot, &output.stdout);
}

#[test]
fn sweep() {
    assert_prints(&faulty_blog(), &["sweep"], 1, "sweep");
}

#[test]
fn bugs() {
    assert_prints(&healed_blog(), &["bugs", "--all"], 0, "bugs");
}

#[test]
fn bugs_show() {
    assert_prints(&healed_blog(), &["bugs", "show", "3"], 0, "bugs-show");
}

#[test]
fn heal_dry_run() {
    assert_prints(&swept_blog(), &["heal", "--dry-run"], 1, "heal-dry-run");
}

#[test]
fn heal() {
    assert_prints(&swept_blog(), &["heal"], 1, "heal");
}

#[test]
fn changes() {
    assert_prints(&healed_blog(), &["changes", "--diff"], 0, "changes");
}

#[test]
fn undo() {
    assert_prints(&healed_blog(), &["undo", "--run", "2"], 0, "undo");
}

#[test]
fn lint() {
    let output = swept_blog().run(&["lint", "content"]).exits(1);
    assert_eq!(output.stderr, "Add --diff to see the edits that sitemend can prove, or --fix to make them.\n");
    assert_snapshot("lint", &output.stdout);
}

#[test]
fn doctor() {
    assert_prints(&faulty_blog(), &["doctor"], 0, "doctor");
}

#[test]
fn a_mistake_in_the_config() {
    let project = Project::new();
    project.write("sitemend.toml", "url = 'example.com'\n[heal]\ndispach-limit = 3\n");
    assert_snapshot("config-error", &project.run(&["sweep"]).exits(2).stderr);
}

#[test]
fn a_link_that_is_spelt_in_two_ways_shows_each_fix_beside_its_own_spelling() {
    let project = Project::new();
    project.write("setup.md", "# Setup\n").write("a.md", "[x](Setup.md)\n").write("sub/b.md", "[x](../Setup.md)\n");
    let output = project.run(&["lint", "."]).exits(1).stdout;
    assert!(output.contains("(Setup.md)  fix: setup.md\n"), "{output}");
    assert!(output.contains("(../Setup.md)  fix: ../setup.md\n"), "{output}");
}
