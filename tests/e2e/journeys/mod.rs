//! Journeys in a real Chromium, and selectors that heal.

mod language_model;
mod login;
mod selector_healing;
mod steps;

use serde_json::Value;

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

const SEARCH: &str = r##"
[[journey]]
name = "search"
start = "/"
timeout = "3s"
steps = [
  { fill = "#q", value = "tripod" },
  { select = "#sort", value = "new" },
  { click = ".go" },
  { expect = "3 results" },
]
"##;

/// Returns the routes of a shop whose search form ends in these buttons.
fn shop(buttons: &str) -> String {
    format!(
        r#""/" = '''<form action=/search><label for=q>Product</label> <input id=q name=q value=old>
          <select id=sort name=sort><option value=best>Best<option disabled>Cheap<option value=new>Newest</select>
          {buttons}</form>'''
        "/search?q=tripod&sort=new" = "<p>3 results</p>"
        "/search*" = "<p>13 results</p>""#
    )
}

fn project(host: &ScriptedHost, settings: &str) -> Project {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = \"{}\"\n{settings}", host.origin));
    project
}

fn sweep(project: &Project) -> CommandOutput {
    project.run(&["sweep", "--format=json"])
}

/// Sweeps, asserts that nothing is found or unverified, and returns the report.
#[track_caller]
fn clean_sweep(project: &Project) -> Value {
    let report = sweep(project).exits(0).json();
    assert_eq!(report["unverified"], serde_json::json!([]));
    report
}

/// Returns the occurrence of the only finding, which must be a `reader-error` on this page.
#[track_caller]
fn failure(ran: CommandOutput, page: &str) -> Value {
    assert_eq!(ran.findings(), [format!("reader-error {page}")], "{ran:#?}");
    ran.exits(1).json()["findings"][0]["occurrences"][0].clone()
}

/// Lists each healed selector as "from to".
fn healed(report: &Value) -> Vec<String> {
    let pair = |one: &Value| format!("{} {}", one["from"].as_str().unwrap(), one["to"].as_str().unwrap());
    report["healed_selectors"].as_array().unwrap().iter().map(pair).collect()
}
