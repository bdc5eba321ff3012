//! Keeps the manual true. `INSTA_UPDATE=always tests/run manual::` renews the reference and the output that pages show.

mod background_daemon;
mod example_sites;
mod reference;
mod walkthrough;

use regex::Regex;

use crate::support::command::Project;
use crate::support::in_repository;

/// Lists the Markdown files below a folder of the repository, by their paths from its top.
fn pages_in(folder: &str) -> Vec<String> {
    let mut pages = Vec::new();
    for entry in walkdir::WalkDir::new(in_repository(folder)).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path.strip_prefix(in_repository("")).unwrap().to_str().unwrap().to_owned());
        }
    }
    pages
}

fn read(file: &str) -> String {
    std::fs::read_to_string(in_repository(file)).unwrap_or_default()
}

/// Compares a file with the text that it should have, or writes that text if the run is to update its snapshots.
fn check_or_update(file: &str, expected: &str) -> Result<(), String> {
    let actual = read(file);
    if actual == expected {
        return Ok(());
    }
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        return std::fs::write(in_repository(file), expected).map_err(|error| format!("cannot write {file}: {error}"));
    }
    let diff = similar::TextDiff::from_lines(actual.as_str(), expected);
    Err(format!("{file} is stale. Run `INSTA_UPDATE=always tests/run manual::`.\n{}", diff.unified_diff()))
}

#[track_caller]
fn assert_all_pass(results: impl IntoIterator<Item = Result<(), String>>) {
    let failures: Vec<String> = results.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn sitemend_finds_no_dead_link_in_its_own_manual() {
    let mut lint = Project::new().command(&["lint", "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs"]);
    let output = lint.args(["--format", "json"]).current_dir(in_repository("")).output().unwrap();
    let report = crate::support::command::CommandOutput::from(output).exits(0).json();
    assert_eq!(report["unverified"], serde_json::json!([]));
    assert!(report["summary"]["links"].as_u64().unwrap() > 100, "{report}");
}

#[test]
fn the_contents_list_every_page() {
    let contents = read("docs/README.md");
    let mut unlisted = pages_in("docs");
    unlisted.retain(|page| page != "docs/README.md" && !contents.contains(&format!("]({})", &page["docs/".len()..])));
    assert_eq!(unlisted, [""; 0], "add these to docs/README.md");
}

/// The code has names that mean nothing to a user. Only the internals, and keys, flags and fields, may have them.
#[test]
fn pages_for_users_have_none_of_the_words_of_the_code() {
    let code_and_plain_uses = Regex::new(r"(?is)```.*?```|`[^`]*`|\]\([^)]*\)|pull\srequests?|site's\sowner").unwrap();
    let words = Regex::new(r"(?i)\b(lane|pull|pool|drain|owner|strike|witness|proposal)(s|es|ed|ing)?\b").unwrap();
    let mut found = Vec::new();
    for page in pages_in("docs").iter().map(String::as_str).chain(["README.md"]) {
        if !page.starts_with("docs/internals/") {
            let text = read(page);
            let prose = code_and_plain_uses.replace_all(&text, " ");
            let lines = prose.lines().filter(|line| words.is_match(line));
            found.extend(lines.map(|line| format!("{page}: {line}")));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}
