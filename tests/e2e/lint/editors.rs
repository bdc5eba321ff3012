//! `lint --hook` for coding agents, and the language server.

use std::process::Command;

use serde_json::{Value, json};

use super::piped;
use crate::support::command::Project;
use crate::support::in_repository;

fn site() -> Project {
    let project = Project::new();
    project.write("mkdocs.yml", "site_name: Tea").write("docs/sound.md", "# Sound\n\n[Other](faulty.md)\n");
    for file in ["docs/faulty.md", "NOTES.md", "site/index.html", "main.rs"] {
        project.write(file, "# Faulty\n\n<a href=\"gone.md\">Gone</a> [Gone](gone.md)\n");
    }
    project
}

/// Returns the exit code and stderr.
fn lint(project: &Project, flag: &str, stdin: &str) -> (i32, String) {
    let output = piped(project, &["lint", flag], stdin.as_bytes());
    assert_eq!(String::from_utf8_lossy(&output.stdout), "");
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn edit_of(project: &Project, file: &str) -> Value {
    json!({ "hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": { "file_path": project.path(file) } })
}

#[test]
fn the_hook_finds_the_file_in_each_agent_s_event() {
    let project = site();
    let patch = "*** Begin Patch\n*** Update File: docs/sound.md\n@@\n*** Add File: docs/faulty.md\n+x\n*** End Patch";
    for event in [
        edit_of(&project, "docs/faulty.md"),
        json!({ "file_path": "faulty.md", "cwd": project.path("docs"), "edits": [] }),
        json!({ "tool_info": { "file_path": "docs/faulty.md" } }),
        json!({ "toolName": "edit", "toolArgs": json!({ "path": "docs/faulty.md" }).to_string() }),
        json!({ "tool_name": "apply_patch", "tool_input": { "command": patch } }),
    ] {
        let (code, said) = lint(&project, "--hook", &event.to_string());
        assert!(code == 2 && said.contains("docs/faulty.md:3:") && said.contains("dead-link"), "{event}: {said}");
    }
}

#[test]
fn the_hook_is_silent_for_a_sound_page_and_for_what_is_not_the_site_s() {
    let (project, elsewhere) = (site(), Project::new());
    elsewhere.write("plan.md", "[Gone](gone.md)");
    let files = ["docs/sound.md", "NOTES.md", "site/index.html", "main.rs", "docs/deleted.md"];
    let others = [edit_of(&elsewhere, "plan.md"), json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } })];
    for event in files.map(|file| edit_of(&project, file)).into_iter().chain(others) {
        assert_eq!(lint(&project, "--hook", &event.to_string()), (0, String::new()), "{event}");
    }
}

#[test]
fn the_hook_shows_a_new_finding_that_is_like_one_in_the_baseline() {
    let project = site();
    project.write("docs/faulty.md", "[Old](gone.md)\n");
    project.run(&["lint", "docs/faulty.md", "--output", "known.json"]).exits(1);
    project.write("docs/faulty.md", "[Old](gone.md)\n\n[New](gone.md)\n");
    let event = edit_of(&project, "docs/faulty.md").to_string();
    let ran = piped(&project, &["lint", "--hook", "--baseline", "known.json"], event.as_bytes());
    let said = String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.code() == Some(2) && said.contains("[New]") && !said.contains("[Old]"), "{said}");
}

#[test]
fn a_fault_of_the_hook_itself_is_not_put_to_the_agent_as_a_finding() {
    let (code, said) = lint(&site(), "--hook", "# Not an event");
    assert!(code == 1 && said.contains("no JSON event"), "{said}");
}

#[test]
fn plain_lint_does_not_call_an_event_clean() {
    let project = site();
    let (code, said) = lint(&project, "-", &edit_of(&project, "docs/faulty.md").to_string());
    assert!(code == 2 && said.contains("lint --hook"), "{said}");
}

#[test]
fn the_language_server_passes_its_tests_with_a_real_client() {
    let done = Command::new(in_repository("tests/lsp/run")).arg(env!("CARGO_BIN_EXE_sitemend")).output().unwrap();
    assert!(
        done.status.success(),
        "{}{}",
        String::from_utf8_lossy(&done.stdout),
        String::from_utf8_lossy(&done.stderr)
    );
}
