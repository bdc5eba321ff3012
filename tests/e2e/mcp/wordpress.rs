//! The tools on a real WordPress.

use serde_json::json;

use super::{ALLOW_ALL, id_of};
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::mcp::McpClient;
use crate::support::wordpress::WordPress;

const POST: &str =
    "<!-- wp:paragraph -->\n<p>Read <a href=\"/lost-handbook/\">the guide</a> first.</p>\n<!-- /wp:paragraph -->";

fn project(site: &WordPress) -> Project {
    let (project, cms) = (Project::new(), site.cms_section("editor"));
    project.write(
        "sitemend.toml",
        format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n{cms}{ALLOW_ALL}", site.url),
    );
    project.sweep();
    project
}

#[test]
fn a_post_is_edited_under_its_version_and_restored() {
    let site = WordPress::start();
    let (post, _) = (site.post("walks", POST), site.post("guide", "<p>The guide.</p>"));
    let project = project(&site);
    let (mut client, id) = (McpClient::on_stdio(&project, &[]), id_of(&project, "dead-link: /blog/walks/"));
    let stale = client.edit_of(&id, "/lost-handbook/", "/blog/guide/");
    let newer = POST.replace("first", "today");
    site.rest("POST", &format!("/wp/v2/posts/{}", post.id), json!({ "content": newer }));
    client.refuses("edit_document", stale, "has changed since it was read");

    let (edit, before) = (client.edit_of(&id, "/lost-handbook/", "/blog/guide/"), site.row(post.id));
    let done = client.call("edit_document", edit);
    assert_eq!(done["bugs"][0]["status"], "healed", "{done:#}");
    assert_eq!(site.content(post.id), newer.replace("/lost-handbook/", "/blog/guide/"));
    assert_eq!(site.row(post.id)["post_modified"], before["post_modified"]);
    client.call("undo", json!({ "change": done["changes"][0]["id"] }));
    assert_eq!(site.content(post.id), newer);
}

#[test]
fn a_draft_a_private_post_and_one_with_a_password_are_not_given() {
    let site = WordPress::start();
    let secret = |slug: &str, field: &str, value: &str| {
        site.insert(json!({ "post_name": slug, "post_title": slug, "post_content": "Merger with Initech: Monday", field: value }))
    };
    let posts = [("a", "post_status", "draft"), ("b", "post_status", "private"), ("c", "post_password", "x")];
    let posts = posts.map(|(slug, field, value)| secret(slug, field, value));
    let project = project(&site);
    let mut client = McpClient::on_stdio(&project, &[]);
    for post in posts {
        let result = client.send("read_document", json!({ "page": format!("/?p={}", post.id) }));
        assert!(result["isError"] == true && !result.to_string().contains("Initech"), "{result}");
    }
}

#[test]
fn a_garbled_title_is_a_place_of_its_bug() {
    let site = WordPress::start();
    let post = site.insert(json!({ "post_name": "tea", "post_title": "At the cafÃ©", "post_content": "<p>Tea.</p>" }));
    let project = project(&site);
    let id = id_of(&project, "encoding-artifact: /blog/tea/");
    let mut client = McpClient::on_stdio(&project, &["--bug", &id.to_string()]);
    let documents = client.call("read_document", json!({}))["documents"].clone();
    let title = documents.as_array().unwrap().iter().find(|one| one["text"] == "At the cafÃ©").expect("the title");
    let done =
        client.call("edit_document", json!({ "version": title["version"], "old_text": "cafÃ©", "new_text": "café" }));
    assert_eq!(
        (&done["bugs"][0]["status"], &site.row(post.id)["post_title"]),
        (&json!("healed"), &json!("At the café"))
    );
}
