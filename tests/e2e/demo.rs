//! The first thing that a new user runs.

use crate::snapshot::assert_snapshot;
use crate::support::command::Project;

#[test]
fn the_demo_heals_what_it_can_prove_and_holds_the_rest() {
    let project = Project::new();
    assert_snapshot("demo", &project.run(&["demo"]).exits(0).stdout);
    assert_eq!(std::fs::read_dir(project.root()).unwrap().count(), 0);
}

#[test]
fn the_demo_needs_no_chrome_and_no_proxy() {
    let mut project = Project::new();
    project.env =
        vec![("PATH".into(), project.root().display().to_string()), ("http_proxy".into(), "http://127.0.0.1:1".into())];
    let text = project.run(&["demo"]).exits(0).stdout;
    assert!(text.contains("4 changes") && text.contains("Chrome") && !text.contains("in Chrome)"), "{text}");
}
