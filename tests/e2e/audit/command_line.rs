//! How an audit starts and ends.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

#[test]
fn an_audit_needs_no_config_and_leaves_nothing_behind() {
    let (project, site) = (Project::new(), ScriptedHost::start("'/' = '<a href=/lost>the old route</a>'"));
    let ran = project.run(&["audit", site.origin.trim_start_matches("http://")]).exits(1);
    assert!(ran.stdout.contains("/:2:9") && ran.stdout.contains("<a href=/lost>the old route</a>"), "{}", ran.stdout);
    assert_eq!(ran.stderr, "");
    assert_eq!(std::fs::read_dir(project.root()).unwrap().count(), 0);
}

#[test]
fn without_an_argument_the_config_names_the_site() {
    let (project, site) = (Project::new(), ScriptedHost::start("'/' = ''"));
    project.run(&["audit"]).refuses(&["nothing to audit"]);
    project.write("sitemend.toml", format!("url = '{}'", site.origin)).run(&["audit"]).exits(0);
}

#[test]
fn a_site_that_does_not_answer_is_one_clear_error() {
    let site = ScriptedHost::start("'/*' = { drop = true }");
    Project::new().run(&["audit", &site.origin]).refuses(&["cannot reach", "that the site is up"]);
}

#[test]
fn ctrl_c_prints_what_was_found_so_far() {
    let site = ScriptedHost::start(
        "'/' = '<p>Itâ€™s <a href=/next>next</a>'\n'/next' = '<a href=/stuck>x</a>'\n'/stuck' = { delay = 100 }",
    );
    let project = Project::new();
    let mut command = project.command(&["audit", &site.origin, "--format", "json", "--render", "never"]);
    let mut audit = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while site.requests("/stuck").is_empty() && audit.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(Command::new("kill").args(["-INT", &audit.id().to_string()]).status().unwrap().success());
    let ran = CommandOutput::from(audit.wait_with_output().unwrap()).refuses(&["Interrupted"]);
    assert_eq!(ran.findings(), ["encoding-artifact /"]);
    assert_eq!(ran.json()["summary"]["complete"], false);
}
