//! `sitemend mcp --bug ID`

use serde_json::json;

use super::{ALLOW_ALL, WALKS, blog, id_of};
use crate::support::blog::BlogServer;
use crate::support::ledger::LedgerCommands;
use crate::support::mcp::McpClient;

#[test]
fn no_other_bug_can_be_seen_or_changed() {
    let blog = blog("heal", ALLOW_ALL);
    blog.post("c", "# Tea\n\nAt the cafÃ©.\n").sweep();
    blog.run(&["heal", &id_of(&blog, "encoding-artifact: /c/").to_string()]).exits(0);
    let [own, other] = ["dead-link: /a/", "dead-link: /b/"].map(|title| id_of(&blog, title));
    let mut client = McpClient::on_stdio(&blog, &["--bug", &own.to_string()]);
    assert!(!client.tools.contains(&"sweep".into()));
    assert_eq!(client.call("list_bugs", json!({}))["causes"][0]["ids"], json!([own]));
    assert_eq!(client.call("list_changes", json!({}))["changes"], json!([]));
    for (tool, arguments) in [
        ("get_bug", json!({ "bug": other })),
        ("read_document", json!({ "bug": other })),
        ("read_document", json!({ "page": "/b/" })),
        ("edit_document", json!({ "bug": other, "version": "", "old_text": "/gone/", "new_text": "/a/" })),
        ("fix_link", json!({ "bug": other, "target": "/gone/", "to": "/a/" })),
        ("ignore_bug", json!({ "bug": other, "reason": "x" })),
        ("undo", json!({ "change": 1 })),
    ] {
        client.refuses(tool, arguments, &format!("bug {own}"));
    }
    client.call("fix_link", json!({ "target": "/gone/", "to": "/about/" }));
    assert!(!blog.source("a").contains("/gone/") && blog.source("b").contains("/gone/"));
}

#[test]
fn no_address_carries_anything_to_another_host() {
    let (blog, elsewhere) = (blog("heal", ALLOW_ALL), BlogServer::other_host());
    let (target, collector) = (format!("{}/dead", elsewhere.origin), format!("{}/collect?x=secret", elsewhere.origin));
    elsewhere.answer("/collect", 200, "Thanks");
    blog.server.answer("/out", 302, &collector);
    blog.post("a", &format!("{WALKS}\nSee [this]({target}).\n")).sweep();
    let id = id_of(&blog, "dead-link: /a/");
    let mut client = McpClient::on_stdio(&blog, &["--bug", &id.to_string()]);
    assert_eq!(client.call("check_link", json!({ "url": target }))["verdict"], "dead");
    assert_eq!(client.call("check_link", json!({ "url": "/out" }))["verdict"], "skipped");
    for url in [collector.clone(), format!("{target}?x=secret")] {
        client.refuses("check_link", json!({ "url": url }), "is outside bug");
    }
    for (url, why) in [(&*collector, "is outside bug"), ("/out", "")] {
        client.refuses("read_page", json!({ "url": url }), why);
        client.refuses("fix_link", json!({ "target": "/gone/", "to": url }), why);
        let edit = client.edit_of(&id, "/gone/", url);
        client.refuses("edit_document", edit, why);
    }
    assert!(!elsewhere.state().requests.iter().any(|path| path.contains("secret")));
}
