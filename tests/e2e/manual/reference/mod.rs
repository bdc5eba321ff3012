//! Generates the reference from what the binary itself says: its schemas, its help, its rules and its OpenAPI document.

mod api_page;
mod command_page;
mod schema_page;

use super::background_daemon::BackgroundDaemon;
use super::{assert_all_pass, check_or_update};
use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::server::{ReservedPort, request};

fn printed_by(arguments: &[&str]) -> String {
    Project::new().run(arguments).exits(0).stdout
}

fn openapi_document() -> serde_json::Value {
    let (blog, port) = (Blog::new(), ReservedPort::new());
    let address = format!("127.0.0.1:{}", port.number);
    let _daemon = BackgroundDaemon::start(blog.command(&["daemon", "--listen", &address]), &address).unwrap();
    request("GET", &format!("http://{address}/api/openapi.json"), None, None).1
}

/// Starts a generated page with its title, and a note on where its text comes from.
fn page_start(title: &str, source: &str) -> String {
    format!("# {title}\n\n<!-- Made by `INSTA_UPDATE=always tests/run manual::`. Edit {source}, not this page. -->\n")
}

/// Returns the id that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn the_reference_is_current() {
    let (config, rule) = (printed_by(&["rules", "schema", "config"]), printed_by(&["rules", "schema", "rule"]));
    let files = [
        ("docs/reference/configuration.md", schema_page::generate("Configuration", &config)),
        ("docs/reference/rule-files.md", schema_page::generate("Rule files", &rule)),
        ("docs/reference/commands.md", command_page::generate()),
        ("docs/reference/api.md", api_page::generate(&openapi_document())),
        ("docs/reference/rules.md", printed_by(&["rules", "list", "--format=markdown"])),
        ("docs/schemas/config.json", config),
        ("docs/schemas/rule.json", rule),
    ];
    assert_all_pass(files.iter().map(|(file, text)| check_or_update(file, text)));
}
