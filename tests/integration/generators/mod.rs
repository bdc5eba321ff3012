//! What sitemend predicts for each project in `tests/generators` must equal what the real generator makes of it.

mod comparison;

use std::path::PathBuf;

use self::comparison::BuildComparison;

#[test]
fn mkdocs_builds_what_is_predicted() {
    BuildComparison::of_fixture("mkdocs", "mkdocs").assert_agrees(&["a theme's script", "an archive"]);
}

#[test]
fn mkdocs_without_directory_urls_builds_what_is_predicted() {
    BuildComparison::of_fixture("mkdocs", "mkdocs-flat").assert_agrees(&[]);
}

#[test]
fn mdbook_builds_what_is_predicted() {
    BuildComparison::of_fixture("mdbook", "mdbook").assert_agrees(&["a neighbouring book"]);
}

#[test]
fn hugo_builds_what_is_predicted() {
    BuildComparison::of_fixture("hugo", "hugo").assert_agrees(&["the feed"]);
}

#[test]
fn hugo_in_two_languages_builds_what_is_predicted() {
    BuildComparison::of_fixture("hugo", "hugo-languages").assert_agrees(&[]);
}

#[test]
fn sphinx_builds_what_is_predicted() {
    BuildComparison::of_fixture("sphinx", "sphinx").assert_agrees(&["a theme's file"]);
}

#[test]
fn docusaurus_builds_what_is_predicted() {
    BuildComparison::of_fixture("docusaurus", "docusaurus").assert_agrees(&["a list of tags"]);
}

#[test]
fn vitepress_builds_what_is_predicted() {
    BuildComparison::of_fixture("vitepress", "vitepress").assert_agrees(&[]);
}

#[test]
fn starlight_builds_what_is_predicted() {
    BuildComparison::of_fixture("starlight", "starlight").assert_agrees(&[]);
}

#[test]
fn jekyll_builds_what_is_predicted() {
    BuildComparison::of_fixture("jekyll", "jekyll").assert_agrees(&[]);
}

#[test]
fn eleventy_builds_what_is_predicted() {
    BuildComparison::of_fixture("eleventy", "eleventy").assert_agrees(&[]);
}

#[test]
#[ignore = "compares the project in SITEMEND_PROJECT with its build in SITEMEND_BUILT"]
fn a_given_project_builds_what_is_predicted() {
    let folder = |name| PathBuf::from(std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set")));
    let comparison = BuildComparison::of(&folder("SITEMEND_PROJECT"), &folder("SITEMEND_BUILT"));
    println!("{comparison:#?}");
    assert!(comparison.differences.is_empty());
}
