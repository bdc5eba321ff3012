//! The tools that are always offered.

use serde_json::json;

use super::{WALKS, blog, id_of};
use crate::support::ledger::LedgerCommands;
use crate::support::mcp::McpClient;

const READING_TOOLS: &str =
    "list_bugs get_bug read_document read_page find_candidates check_link lint_draft list_changes";

#[test]
fn a_tool_that_is_not_allowed_is_neither_listed_nor_callable() {
    let blog = blog("heal", "");
    let mut client = McpClient::on_stdio(&blog, &[]);
    assert_eq!(client.tools.join(" "), READING_TOOLS);
    client.refuses("fix_link", json!({ "target": "/gone/", "to": "/about/" }), "there is no tool `fix_link`");

    blog.configure_as_default("[mcp]\nallow = ['fix_link']");
    let mut client = McpClient::start(&blog, &["legacy", "stdio", env!("CARGO_BIN_EXE_sitemend"), "mcp"]);
    assert_eq!(client.tools.join(" "), format!("{READING_TOOLS} fix_link"));
    blog.configure_as_default("");
    client.refuses("fix_link", json!({ "target": "/gone/", "to": "/about/" }), "not allowed");
    assert_eq!(blog.source("a"), WALKS);
}

#[test]
fn bugs_are_listed_by_cause_and_in_pages_while_commands_still_work() {
    let blog = blog("detect", "");
    let mut client = McpClient::on_stdio(&blog, &[]);
    blog.post("c", "# Tea\n\nAt the cafÃ©.\n").sweep();
    let first = client.call("list_bugs", json!({ "limit": 1 }));
    let [a, b] = ["dead-link: /a/", "dead-link: /b/"].map(|title| id_of(&blog, title));
    assert_eq!((&first["things_to_fix"], &first["causes"][0]["ids"]), (&json!(2), &json!([a, b])));
    let second = client.call("list_bugs", json!({ "limit": 1, "offset": first["next_offset"] }));
    assert_eq!((&second["causes"][0]["rule"], &second["next_offset"]), (&json!("encoding-artifact"), &json!(null)));
    assert_eq!(client.call("get_bug", json!({ "bug": a })), blog.bug("dead-link: /a/"));
    client.refuses("get_bug", json!({ "bug": 99 }), "no bug 99");
    client.refuses("list_bugs", json!({ "rules": "dead-link" }), "unknown field `rules`");
}

#[test]
fn only_a_published_page_leads_to_a_document() {
    let blog = blog("detect", "");
    blog.post("plans", "---\ndraft: true\n---\nThe merger is on Monday.\n");
    blog.post("locked", "# Locked\n\nOur members read here that the merger is on Monday.\n");
    blog.server.answer("/locked/", 200, "<h1>Locked</h1><p>Enter the password.");
    let mut client = McpClient::on_stdio(&blog, &[]);
    assert_eq!(client.call("read_document", json!({ "page": "/a/" }))["documents"][0]["text"], WALKS);
    client.refuses("read_document", json!({ "page": "/plans/" }), "404");
    client.refuses("read_document", json!({ "page": "/locked/" }), "does not show this document's text");
    for document in ["plans.md", "../sitemend.toml"] {
        client.refuses("read_document", json!({ "page": "/a/", "document": document }), "not one of its documents");
    }
}

#[test]
fn a_long_page_comes_in_parts_and_without_secrets() {
    let blog = blog("detect", "");
    blog.post("long", &format!("# Long\n\n{} ftp://ann:hunter22@example.com/ The end.\n", "word ".repeat(7000)));
    let mut client = McpClient::on_stdio(&blog, &[]);
    let first = client.call("read_page", json!({ "url": "/long/" }));
    let rest = client.call("read_page", json!({ "url": "/long/", "offset": first["next_offset"] }));
    let text = rest["text"].as_str().unwrap();
    assert!(text.contains("The end.") && !text.contains("hunter22") && rest["next_offset"].is_null(), "{rest}");
}

#[test]
fn requests_keep_to_the_crawls_own_checks() {
    let blog = blog("detect", "[crawl]\nexclude = ['/private/**']");
    blog.server.answer("/private/a", 200, "Private");
    blog.server.answer("/leave", 302, "/logout");
    let mut client = McpClient::on_stdio(&blog, &[]);
    for url in ["/private/a", "/logout", "/leave"] {
        client.refuses("read_page", json!({ "url": url }), "was not read");
        assert_eq!(client.call("check_link", json!({ "url": url }))["verdict"], "skipped", "{url}");
    }
    let own_file = format!("file://{}", blog.path("content/a.md").display());
    client.refuses("read_page", json!({ "url": own_file }), "not on the site");
    assert!(!blog.server.state().requests.iter().any(|path| path == "/private/a" || path == "/logout"));
    for (url, verdict) in [("/about/", "alive"), ("/about/#nothing", "dead"), ("/gone/", "dead")] {
        assert_eq!(client.call("check_link", json!({ "url": url }))["verdict"], verdict, "{url}");
    }
}

#[test]
fn a_page_is_read_as_served_or_in_chrome_with_a_screenshot() {
    let blog = blog("detect", "");
    blog.write("sitemend.toml", blog.read("sitemend.toml").replace("'never'", "'auto'"));
    let script = "<script>document.querySelector('b').textContent = 'Made' + ' by a script'</script>";
    blog.post("app", &format!("# App\n\n{} <b>Served</b>\n\n{script}\n", "Some words to read. ".repeat(30)));
    let mut client = McpClient::on_stdio(&blog, &[]);
    assert!(client.call("read_page", json!({ "url": "/app/" }))["text"].as_str().unwrap().contains("Served"));
    let result = client.send("read_page", json!({ "url": "/app/", "rendered": true, "screenshot": true }));
    assert!(result["structuredContent"]["data"]["text"].as_str().unwrap().contains("Made by a script"), "{result}");
    assert!(result["content"][1]["data"].as_str().unwrap().starts_with("iVBORw0KGgo"), "it is a PNG");
}

#[test]
fn a_draft_is_linted_as_the_command_does_it() {
    let blog = blog("detect", "");
    let mut client = McpClient::on_stdio(&blog, &[]);
    let linted = client.call("lint_draft", json!({ "content": "A cafÃ©, [here](/gone/).", "file": "content/new.md" }));
    let rules = Vec::from_iter(linted["findings"].as_array().unwrap().iter().map(|one| one["rule"].as_str().unwrap()));
    assert_eq!(rules, ["dead-link", "encoding-artifact"]);
    client.refuses("lint_draft", json!({ "content": "a", "file": "../a.md" }), "within the project");
}
