//! The MCP tools beside a running daemon, and over its HTTP route.

use serde_json::json;

use super::{Daemon, SITE, daemon_after_first_sweep};
use crate::mcp::ALLOW_ALL;
use crate::support::blog::Blog;
use crate::support::mcp::McpClient;

const ROUTE: &str = "/api/sites/sitemend/mcp";

fn watched_blog() -> (Blog, Daemon) {
    let blog = Blog::new();
    blog.post("a", "# A\n\nRead [the guide](/gone/).\n").configure_as_default(ALLOW_ALL);
    let daemon = daemon_after_first_sweep(&blog);
    daemon.wait_for_bug(SITE, "blocked dead-link: /a/");
    (blog, daemon)
}

fn token(blog: &Blog, arguments: &[&str]) -> String {
    blog.run(&[&["tokens", "add"], arguments].concat()).exits(0).stdout.trim().into()
}

#[test]
fn the_command_works_through_the_daemon_that_holds_the_ledger() {
    let (blog, daemon) = watched_blog();
    let mut client = McpClient::on_stdio(&blog, &[]);
    let edit = client.edit_of(&json!(1), "/gone/", "/about/");
    client.call("edit_document", edit);
    daemon.wait_for_bug(SITE, "healed dead-link: /a/");
    assert_eq!(client.call("sweep", json!({}))["things_to_fix"], 0);
}

#[test]
fn over_http_a_token_decides_which_tools_are_offered() {
    let (blog, daemon) = watched_blog();
    let url = format!("http://{}{ROUTE}", daemon.address);
    let fix = json!({ "target": "/gone/", "to": "/about/" });
    let mut reader = McpClient::start(&blog, &["legacy", "http", &url, &token(&blog, &["reader"])]);
    assert_eq!(reader.call("list_bugs", json!({}))["things_to_fix"], 1);
    reader.refuses("fix_link", fix.clone(), "there is no tool");

    let agents = token(&blog, &["agent", "--agent"]);
    let mut agent = McpClient::start(&blog, &["auto", "http", &format!("{url}?bug=1"), &agents]);
    assert_eq!(agent.tools.len(), 13);
    agent.call("fix_link", fix);
    daemon.wait_for_bug(SITE, "healed dead-link: /a/");
    for request in
        ["POST /api/sites/sitemend/bugs/1/approve", "GET /api/sites/sitemend/bugs", "POST /api/sites/sitemend/check"]
    {
        assert_eq!(daemon.send(request, &[&format!("Authorization: Bearer {agents}")], b"{}").0, 403, "{request}");
    }
}

#[test]
fn over_http_a_message_needs_a_token_and_must_be_sound() {
    let (_blog, daemon) = watched_blog();
    let (request, token) = (format!("POST {ROUTE}"), daemon.authorization());
    let headers = [&*token, "Content-Type: application/json", "Accept: application/json, text/event-stream"];
    let list = br#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#;
    assert_eq!(daemon.send(&request, &headers[1..], list).0, 401);
    assert_eq!(daemon.send(&request, &[&headers[..], &["Origin: https://example.org"]].concat(), list).0, 403);
    assert_eq!(daemon.send(&request, &headers, &vec![b' '; 5 << 20]).0, 413);
    assert!((400..500).contains(&daemon.send(&request, &headers, &list[1..]).0));
    assert_eq!(daemon.send(&request, &headers, list).0, 200);
}
