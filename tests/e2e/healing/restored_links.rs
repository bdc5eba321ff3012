//! Links that sitemend removed or archived come back when their address answers again.

use serde_json::{Value, json};

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::LedgerCommands;

const RESTORATION: &str = "link-restoration: /a/";
const LINKED: &str = "Read [the guide](/gone/) before you start.\n";
const UNLINKED: &str = "Read the guide before you start.\n";
const GUIDE: &str = "<h1>Pruning roses</h1><p>Cut each stem just above a bud that faces outward, and clear the dead wood \
    first. Do it in late winter, before the sap rises, with shears that are clean and sharp.";
const CASINO: &str = "<h1>Lucky spins</h1><p>Play the best slots tonight and claim a welcome bonus on your first three \
    deposits, with hundreds of tables open around the clock for all of our valued members.";

fn with_removed(source: &str) -> Blog {
    let blog = Blog::new();
    blog.post("a", source).sweep();
    blog.heal();
    blog
}

fn last_edits(blog: &Blog) -> Value {
    blog.json(&["changes"])["changes"].as_array().unwrap().last().unwrap()["edits"].clone()
}

#[test]
fn only_the_link_that_answers_comes_back_and_later_edits_stay() {
    let blog =
        with_removed("See [the cafÃ©](/gone/ \"Ours\"), [this](/lost/) and [the menu][m] today.\n\n[m]: /gone/\n");
    assert_eq!(blog.source("a"), "See the café, this and the menu today.\n\n");
    assert_eq!(blog.heal(), [""; 0]);
    blog.post("a", "Do see the café, this and the menu today.\n\n").server.answer("/gone/", 200, GUIDE);

    assert!(blog.run(&["heal", "--dry-run"]).exits(1).stdout.contains("[the café](/gone/"));
    assert_eq!(blog.json(&["bugs"])["bugs"], json!([]));
    assert_eq!(blog.heal(), [format!("healed {RESTORATION}")]);
    assert_eq!(blog.source("a"), "Do see [the café](/gone/ \"Ours\"), this and [the menu][m] today.\n\n[m]: /gone/\n");
    let edit = &last_edits(&blog)[0];
    assert_eq!((&edit["kind"], &edit["evidence"]), (&json!("link-added"), &json!("the page answers again")));
    assert_eq!((blog.sweep(), blog.heal()), ([0, 0, 0], vec![]));
}

#[test]
fn a_restoration_that_a_person_undid_is_not_made_again() {
    let blog = with_removed(LINKED);
    blog.server.answer("/gone/", 200, GUIDE);
    let run = blog.json(&["heal"])["run"].to_string();
    blog.run(&["undo", "--run", &run]).exits(0);
    blog.age(48);
    blog.sweep();
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), UNLINKED);

    blog.run(&["bugs", "retry", &blog.id(RESTORATION)]).exits(0);
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), LINKED);
}

#[test]
fn a_link_that_a_person_had_removed_stays_away() {
    let blog = Blog::new();
    blog.post("a", LINKED).sweep();
    blog.run(&["bugs", "fix", "--target", "/gone/", "--unlink"]).exits(0);
    blog.server.answer("/gone/", 200, GUIDE);
    assert_eq!((blog.heal(), blog.source("a")), (vec![], UNLINKED.into()));
}

#[test]
fn only_the_page_itself_or_its_permanent_move_is_an_answer() {
    let blog = with_removed(LINKED);
    for (status, text) in [(302, "/about/"), (301, "/"), (403, "No."), (200, "<h1>Page not found</h1>")] {
        blog.server.answer("/gone/", status, text);
        assert_eq!((blog.heal(), blog.source("a")), (vec![], UNLINKED.into()), "{status} {text}");
    }
    blog.server.answer("/gone/", 301, "/about/");
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), LINKED);
}

#[test]
fn words_that_an_editor_has_rewritten_or_linked_are_left_alone() {
    for edited in ["Read the manual before you start.\n", "Read [the guide](/about/) before you start.\n"] {
        let blog = with_removed(LINKED);
        blog.post("a", edited).server.answer("/gone/", 200, GUIDE);
        assert_eq!((blog.heal(), blog.heal()), (vec![format!("resolved {RESTORATION}")], vec![]));
        assert_eq!(blog.source("a"), edited);
    }
}

#[test]
fn in_review_mode_a_restoration_waits_for_its_approval() {
    let blog = with_removed(LINKED);
    blog.configure("review", "").server.answer("/gone/", 200, GUIDE);
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("review {RESTORATION}")], UNLINKED.into()));
    blog.sweep();
    blog.run(&["bugs", "approve", &blog.id(RESTORATION)]).exits(0);
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("healed {RESTORATION}")], LINKED.into()));
}

#[test]
fn a_page_that_comes_and_goes_ends_with_its_link_kept_for_a_person() {
    let blog = Blog::new();
    blog.configure("heal", "[heal]\nstrikes = 1\nstrike-span = '0s'\nattempts-per-day = 99").post("a", LINKED);
    for _ in 0..3 {
        blog.server.forget("/gone/");
        blog.sweep();
        blog.heal();
        blog.server.answer("/gone/", 200, GUIDE);
        blog.heal();
        assert_eq!(blog.source("a"), LINKED);
    }
    assert_eq!(blog.rows("undo").len(), 4);
}

#[test]
fn each_undo_record_is_read_once() {
    let blog = with_removed(LINKED);
    blog.heal();
    std::fs::remove_file(blog.path(".sitemend/undo/000001.json")).unwrap();
    blog.server.state().requests.clear();
    blog.run(&["heal"]).exits(0);
    assert!(blog.server.state().requests.contains(&"/gone/".into()));
}

/// Returns a blog whose link to another host was removed or archived, that host, and the source with the link.
fn with_outside_link(policy: &str) -> (Blog, BlogServer, BlogServer, String) {
    let (blog, other, archive) = (Blog::new(), BlogServer::other_host(), BlogServer::other_host());
    let copy = format!("/web/20190301000000/{}/guide", other.origin);
    let closest = json!({ "available": true, "status": "200", "timestamp": "20190301000000", "url": format!("{}{copy}", archive.origin) });
    archive.answer("/wayback/available", 200, &json!({ "archived_snapshots": { "closest": closest } }).to_string());
    archive.answer(&copy, 200, GUIDE);
    let settings = format!(
        "[heal]\nstrikes = 1\nstrike-span = '0s'\ndead-external = '{policy}'\narchive-api = '{}/wayback/available'",
        archive.origin
    );
    let source = LINKED.replace("/gone/", &format!("{}/guide", other.origin));
    blog.configure("heal", &settings).post("a", &source).sweep();
    blog.run(&["heal"]).exits(0);
    assert_ne!(blog.source("a"), source);
    (blog, other, archive, source)
}

#[test]
fn on_another_host_a_page_that_resembles_the_archives_copy_comes_back() {
    for policy in ["unlink", "archive"] {
        let (blog, other, _archive, source) = with_outside_link(policy);
        other.answer("/guide", 200, GUIDE);
        assert_eq!((blog.heal(), blog.source("a")), (vec![format!("healed {RESTORATION}")], source));
        assert!(last_edits(&blog)[0]["evidence"].as_str().unwrap().contains("resembles the archive's copy"));
    }
}

#[test]
fn on_another_host_a_person_decides_about_any_other_page() {
    for (answer, is_restored) in [("approve", true), ("ignore", false)] {
        let (blog, other, _archive, source) = with_outside_link("unlink");
        other.answer("/guide", 200, CASINO);
        for _ in 0..2 {
            blog.run(&["heal"]).exits(1);
            blog.assert_bug(RESTORATION, "review", "does not resemble the archive's copy");
        }
        assert_eq!(blog.source("a"), UNLINKED);
        blog.run(&["bugs", answer, &blog.id(RESTORATION)]).exits(0);
        blog.run(&["heal"]).exits(0);
        assert_eq!(blog.source("a") == source, is_restored);
    }
}

#[test]
fn the_daemon_asks_another_host_about_a_removed_link_once_a_day() {
    let (blog, other, _archive, source) = with_outside_link("unlink");
    other.answer("/guide", 200, GUIDE);
    other.state().requests.clear();
    blog.post("b", "A cafÃ© by the sea.\n").run(&["daemon", "--once"]);
    assert_eq!((blog.source("b"), other.state().requests.len()), ("A café by the sea.\n".into(), 0));
    blog.age(25);
    blog.run(&["daemon", "--once"]);
    assert_eq!(blog.source("a"), source);
}
