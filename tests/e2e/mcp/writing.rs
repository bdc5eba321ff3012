//! The tools that `[mcp] allow` names, on a folder.

use serde_json::json;

use super::{ALLOW_ALL, WALKS, blog, id_of};
use crate::support::ledger::{LedgerCommands, notes};
use crate::support::mcp::McpClient;

const A: &str = "dead-link: /a/";

#[test]
fn an_edit_is_written_checked_on_the_public_page_and_undone() {
    let blog = blog("heal", ALLOW_ALL);
    let mut client = McpClient::on_stdio(&blog, &[]);
    let mut edit = client.edit_of(&id_of(&blog, A), "(/gone/)", "(/b/)");
    edit["dry_run"] = true.into();
    assert_eq!(client.call("edit_document", edit.clone())["bugs"][0]["changed"], json!(["-gone", "+b"]));
    assert_eq!(blog.source("a"), WALKS);
    edit["dry_run"] = false.into();
    assert_eq!(client.call("edit_document", edit)["bugs"][0]["status"], "healed");
    assert_eq!(blog.source("a"), WALKS.replace("/gone/", "/b/"));

    let change = &client.call("list_changes", json!({}))["changes"][0]["id"];
    client.call("undo", json!({ "change": change }));
    assert_eq!(blog.source("a"), WALKS);
    assert!(notes(&blog.bug(A)).iter().any(|note| note.contains("it was an agent")));
}

#[test]
fn a_refusal_says_what_would_pass_and_leaves_the_page_and_the_bug_alone() {
    let blog = blog("heal", ALLOW_ALL);
    let source = format!("---\ndate: 2020-01-02\n---\n{WALKS}");
    blog.post("a", &source).sweep();
    let (mut client, before) = (McpClient::on_stdio(&blog, &[]), blog.bug(A));
    let mut edit = client.edit_of(&before["id"], "", "");
    for (old, new, why) in [
        ("/lost/", "/b/", "is not in the document"),
        ("](/", "](/b", "more than once"),
        ("/gone/", "/invented/", "answer 200"),
        ("/gone/", "/gone/#top", "new-finding"),
        ("/gone/", "/b/?key=AKIAABCDEFGHIJKLMNOP", "secret-added"),
        ("/gone/", "javascript:alert(1)", "script"),
        ("set out", "set off", "only these may change: `/gone/`"),
        ("(/gone/) before", "(/b/) after", "only these may change"),
        ("[the guide](/gone/)", "the guide", "No agent removes a link"),
        ("(/gone/)", "(/b/) <script>alert(1)</script>", "outside-defect"),
        ("(/gone/)", "(/b/) [Buy now](/b/)", "outside-defect"),
        ("2020", "2021", "date may not be changed"),
        ("---\n# Walks", "draft: true\n---\n# Walks", "status may not be changed"),
    ] {
        (edit["old_text"], edit["new_text"]) = (old.into(), new.into());
        client.refuses("edit_document", edit.clone(), why);
    }
    assert_eq!((blog.source("a"), blog.bug(A)), (source, before));
}

#[test]
fn edits_that_each_mend_one_link_use_up_no_attempts() {
    let (blog, links) = (blog("heal", ALLOW_ALL), ["(/gone/)", "(/lost/)", "(/astray/)", "(/missing/)"]);
    blog.post("a", &links.map(|link| format!("See [this]{link}.\n\n")).concat()).sweep();
    let mut client = McpClient::on_stdio(&blog, &[]);
    for link in links {
        let edit = client.edit_of(&id_of(&blog, A), link, "(/b/)");
        client.call("edit_document", edit);
    }
    assert_eq!(blog.source("a").matches("(/b/)").count(), 4);
}

#[test]
fn an_edit_of_a_document_that_has_changed_since_is_refused() {
    let blog = blog("heal", ALLOW_ALL);
    let mut client = McpClient::on_stdio(&blog, &[]);
    let edit = client.edit_of(&id_of(&blog, A), "/gone/", "/b/");
    blog.post("a", &format!("{WALKS}\nAn editor's new line.\n"));
    client.refuses("edit_document", edit, "Call read_document again");
    assert!(blog.source("a").contains("/gone/"));
}

#[test]
fn an_edit_may_repair_some_defects_but_each_in_all_its_places() {
    let blog = blog("heal", ALLOW_ALL);
    blog.post("a", "# A\n\n[One](/gone/), [two](/lost/) and [three](/gone/).\n").sweep();
    let mut client = McpClient::on_stdio(&blog, &[]);
    let mut edit = client.edit_of(&id_of(&blog, A), "One](/gone/", "One](/b/");
    client.refuses("edit_document", edit.clone(), "still-there");
    edit["more"] = json!([{ "old_text": "three](/gone/", "new_text": "three](/b/" }]);
    assert_eq!(client.call("edit_document", edit)["bugs"][0]["status"], "todo");
    assert_eq!(blog.source("a"), "# A\n\n[One](/b/), [two](/lost/) and [three](/b/).\n");
}

#[test]
fn in_review_mode_only_a_person_lets_the_edit_through_and_the_agent_cannot_swap_it() {
    let blog = blog("review", ALLOW_ALL);
    let (mut client, id) = (McpClient::on_stdio(&blog, &[]), id_of(&blog, A));
    let edit = client.edit_of(&id, "/gone/", "/b/");
    assert_eq!(client.call("edit_document", edit.clone())["bugs"][0]["status"], "review");
    assert!(client.call("get_bug", json!({ "bug": id }))["digest"].is_null());
    client.refuses("edit_document", edit, "waits for a person");
    client.refuses("fix_link", json!({ "target": "/gone/", "to": "/about/", "bug": id }), "waits for a person");
    client.refuses("ignore_bug", json!({ "bug": id, "reason": "x" }), "waits for a person");
    blog.heal();
    assert_eq!(blog.source("a"), WALKS);
    blog.run(&["bugs", "approve", &id.to_string()]).exits(0);
    blog.heal();
    assert_eq!((blog.source("a"), &blog.bug(A)["status"]), (WALKS.replace("/gone/", "/b/"), &json!("healed")));
}

#[test]
fn two_approved_edits_of_one_document_are_both_written() {
    let blog = blog("review", ALLOW_ALL);
    blog.post("a", "# A\n\nRead [this](/gone/) at the cafÃ© today.\n").sweep();
    let (mut client, line) = (McpClient::on_stdio(&blog, &[]), "Read [this](/gone/) at the cafÃ© today.");
    for (title, old, new) in [(A, "/gone/", "/b/"), ("encoding-artifact: /a/", "cafÃ©", "café")] {
        let edit = client.edit_of(&id_of(&blog, title), line, &line.replace(old, new));
        client.call("edit_document", edit);
    }
    blog.run(&["bugs", "approve", "--all"]).exits(0);
    blog.heal();
    assert_eq!(blog.source("a"), "# A\n\nRead [this](/b/) at the café today.\n");
    client.refuses("undo", json!({ "change": 1 }), "a person ordered or approved");
}

#[test]
fn a_persons_change_is_not_undone() {
    let blog = blog("heal", ALLOW_ALL);
    blog.run(&["bugs", "fix", "--target", "/gone/", "--to", "/about/"]).exits(0);
    McpClient::on_stdio(&blog, &[]).refuses("undo", json!({ "change": 1 }), "a person ordered or approved");
    assert!(!blog.source("a").contains("/gone/"));
}

#[test]
fn the_mode_the_daily_limit_and_a_held_page_stop_an_agent() {
    for (mode, settings, why) in [
        ("detect", "", "never writes"),
        ("heal", "[daemon]\nwrites-per-day = 0", "changes a day"),
        ("heal", "[[lane]]\nname = 'hold'\npages = ['/a/']\n[[lane]]\nname = 'post'", "nothing was written"),
    ] {
        let blog = blog(mode, &format!("{ALLOW_ALL}{settings}"));
        let (mut client, id) = (McpClient::on_stdio(&blog, &[]), id_of(&blog, A));
        let edit = client.edit_of(&id, "/gone/", "/b/");
        client.refuses("edit_document", edit, why);
        client.refuses("fix_link", json!({ "target": "/gone/", "to": "/b/", "bug": id }), why);
        assert_eq!(blog.source("a"), WALKS);
    }
}

#[test]
fn an_agents_address_overrules_no_person_and_proves_no_move() {
    let blog = blog("heal", ALLOW_ALL);
    blog.run(&["bugs", "ignore", "--page", "/b/"]).exits(0);
    let mut client = McpClient::on_stdio(&blog, &[]);
    client.refuses("fix_link", json!({ "target": "/gone/", "to": "/nowhere/" }), "is dead");
    let fixed = client.call("fix_link", json!({ "target": "/gone/", "to": "/about/" }));
    assert_eq!(fixed["changes"][0]["edits"][0]["evidence"], "an agent chose this address");
    assert!(!blog.source("a").contains("/gone/") && blog.source("b").contains("/gone/"));

    blog.post("c", &WALKS.replace("Walks", "Swims"));
    assert_eq!(client.call("sweep", json!({}))["things_to_fix"], 1);
    assert_eq!(blog.heal(), ["blocked dead-link: /c/"]);
    assert!(!blog.run(&["redirects", "--format", "csv"]).stdout.contains("/gone/"));
}

#[test]
fn an_agent_gives_no_script_a_new_address() {
    let blog = blog("heal", ALLOW_ALL);
    blog.server.answer("/other.js", 200, "");
    blog.post("c", "# C\n\nA page.\n\n<script src=\"/app.js\"></script>\n").sweep();
    let mut client = McpClient::on_stdio(&blog, &[]);
    client.refuses("fix_link", json!({ "target": "/app.js", "to": "/other.js" }), "only from [redirects] or a person");
}

#[test]
fn only_a_listed_candidate_is_accepted() {
    let blog = blog("heal", ALLOW_ALL);
    blog.post("tripod-guide", "# Tripod guide\n\nThree legs are enough.\n");
    blog.post("c", "# C\n\nRead [Tripod guide](/2019/tripod-guide/) first.\n").sweep();
    let mut client = McpClient::on_stdio(&blog, &[]);
    let link = client.call("find_candidates", json!({ "target": "/2019/tripod-guide/" }))["links"][0].clone();
    assert!(link["candidates"][0]["first_words"].as_str().unwrap().contains("Three legs"), "{link}");
    client.refuses("accept_candidate", json!({ "target": link["target"], "url": "/about/" }), "find_candidates");
    client.call("accept_candidate", json!({ "target": link["target"], "url": link["candidates"][0]["url"] }));
    assert!(blog.source("c").contains("(/tripod-guide/)"));
}

#[test]
fn an_ignore_is_noted_as_the_agents() {
    let blog = blog("detect", ALLOW_ALL);
    let mut client = McpClient::on_stdio(&blog, &[]);
    client.call("ignore_bug", json!({ "bug": id_of(&blog, A), "reason": "an example" }));
    assert_eq!(notes(&blog.bug(A)).last().unwrap(), &"ignored: by an agent: an example");
}
