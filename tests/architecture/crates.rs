//! Which crate may depend on which.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

/// Returns the crates in the order of the table in `docs/internals/architecture.md`, with the binary last.
fn documented_order() -> Vec<String> {
    let page = std::fs::read_to_string("docs/internals/architecture.md").unwrap();
    let names = page.lines().filter_map(|line| line.strip_prefix("| [`")?.split_once("`](../../src/"));
    names.map(|(name, _)| format!("sitemend-{name}")).chain(["sitemend".into()]).collect()
}

fn cargo(arguments: &str) -> String {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).arg("--frozen").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns what each crate of the workspace names as a dependency, for its tests too.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages.map(|one| (name(one), one["dependencies"].as_array().unwrap().iter().map(name).collect())).collect()
}

/// Returns all that is compiled for a crate, at any depth.
fn all_dependencies(package: &str) -> BTreeSet<String> {
    let tree = cargo(&format!("tree --package {package} --edges normal,build --prefix none"));
    tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

#[test]
fn a_crate_imports_only_from_the_rows_above_it() {
    let (order, dependencies) = (documented_order(), dependencies());
    assert_eq!(BTreeSet::from_iter(&order), BTreeSet::from_iter(dependencies.keys()), "the table lists every crate");
    for (row, name) in order.iter().enumerate() {
        let below: Vec<_> = order[row..].iter().filter(|other| dependencies[name].contains(*other)).collect();
        assert!(below.is_empty(), "{name} imports {below:?}, against docs/internals/architecture.md");
    }
}

#[test]
fn each_heavy_library_has_one_user() {
    let dependencies = dependencies();
    for (library, user) in
        [("chromiumoxide", "browser"), ("async-nats", "workers"), ("sled", "ledger"), ("rmcp", "mcp")]
    {
        // The binary's entries include those of the end-to-end tests.
        let users = dependencies.iter().filter(|(name, uses)| *name != "sitemend" && uses.contains(library));
        assert_eq!(Vec::from_iter(users.map(|(name, _)| name.clone())), [format!("sitemend-{user}")], "{library}");
    }
}

#[test]
fn a_crate_is_built_without_what_it_must_not_know() {
    const INPUT_AND_OUTPUT: [&str; 5] = ["tokio", "rustls", "reqwest", "sled", "chromiumoxide"];
    for (name, forbidden) in [
        ("page", &INPUT_AND_OUTPUT[..]),
        ("rules", &INPUT_AND_OUTPUT),
        ("evidence", &INPUT_AND_OUTPUT),
        ("ledger", &["sitemend-stores", "sitemend-audit"]),
        ("daemon", &["sitemend-workers"]),
    ] {
        let all = all_dependencies(&format!("sitemend-{name}"));
        assert!(all.contains("sitemend-base"), "{all:?}");
        let found: Vec<_> = forbidden.iter().filter(|library| all.contains(**library)).collect();
        assert!(found.is_empty(), "{name} is built with {found:?}");
    }
}
