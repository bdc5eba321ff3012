//! The first thing that a new user runs.

use crate::support::command::Project;

#[test]
fn the_demo_heals_what_it_can_prove_and_holds_the_rest() {
    let project = Project::new();
    let text = project.run(&["demo"]).exits(0).stdout;
    for part in [
        "(1 in Chrome)",
        "4 healed, 3 blocked",
        "+ We compared nine at the spring workshop.",
        "/darkroom/: the link is kept, as the page may have moved",
        "4 changes: 1 link repointed, 1 rewritten, 1 removed, 3 texts repaired.",
        "+ The café on the Praça opens",
        "slip for /blog/tripods/",
        "0 new bugs",
    ] {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
    assert_eq!(std::fs::read_dir(project.root()).unwrap().count(), 0);
}

#[test]
fn the_demo_needs_no_chrome_and_no_proxy() {
    let mut project = Project::new();
    project.env =
        vec![("PATH".into(), project.root().display().to_string()), ("http_proxy".into(), "http://127.0.0.1:1".into())];
    let text = project.run(&["demo"]).exits(0).stdout;
    assert!(text.contains("4 healed") && text.contains("Chrome") && !text.contains("in Chrome)"), "{text}");
}
