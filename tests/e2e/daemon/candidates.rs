//! Candidates through the daemon: its API, its dashboard, and the commands beside it.

use serde_json::{Value, json};

use super::dashboard::browse;
use super::{Daemon, SITE};
use crate::support::blog::{Blog, BlogServer};
use crate::support::candidates::{A, B, blog_with_candidates, candidate, likely, suggest};
use crate::support::terminal::Terminal;

/// Starts a daemon whose healer leaves the pool alone, so that the links keep the suggestions that the test gave them.
fn idle_daemon(blog: &Blog) -> Daemon {
    blog.configure_as_default("[daemon]\nwrites-per-day = 0");
    Daemon::start(blog, &[])
}

#[test]
fn the_api_gives_first_words_beside_the_links_sentence() {
    let blog = blog_with_candidates();
    let (daemon, origin) = (idle_daemon(&blog), &blog.server.origin);
    let listed = daemon.get(&format!("{SITE}/candidates?limit=1"));
    let offered = |path: &str, first_words: &str| {
        json!({ "url": format!("{origin}{path}"), "title": "A title", "evidence": "it looks alike", "proven": false,
            "archived": false, "first_words": first_words })
    };
    let offer = json!({
        "rule": "dead-link", "cause": "/one/: 404 Not Found", "target": format!("{origin}/one/"), "bugs": 2, "ids": [1, 2],
        "page": "/a/", "key": format!("{origin}/one/"), "sentence": { "before": "Read ", "link": "the guide", "after": " first." },
        "candidates": [offered("/tripods/", "Three legs are enough."), offered("/lenses/", "One lens will do.")], "removal": null,
        "removable": true,
    });
    assert_eq!(listed, json!({ "schema": 1, "offers": [offer], "total": 3, "offset": 0, "next": 1 }));

    blog.server.state().requests.clear();
    let unread = daemon.get(&format!("{SITE}/candidates?id=2&text=false"));
    assert_eq!(
        [&unread["total"], &unread["offers"][0]["ids"], &unread["offers"][0]["sentence"]],
        [&json!(1), &json!([2]), &Value::Null]
    );
    assert!(!blog.server.state().requests.contains(&"/tripods/".into()));
}

#[test]
fn an_acceptance_needs_the_token_and_names_an_address_that_is_offered() {
    let (blog, archive) = (blog_with_candidates(), BlogServer::other_host());
    let copy = format!("{}/copy", archive.origin);
    let archived = json!({ "candidates": [candidate(&blog, &copy, "archived")] });
    suggest(&blog, &[("/one/", likely(&blog, &["/tripods/", "/lenses/"])), ("/two/", archived)]);
    let daemon = idle_daemon(&blog);
    assert_eq!(daemon.get(&format!("{SITE}/candidates?target=/two/"))["offers"][0]["candidates"][0]["archived"], true);
    assert_eq!(archive.state().requests, [""; 0], "another host is not read");
    assert_eq!(daemon.send(&format!("POST {SITE}/accept?all"), &[], br#"{"url": "/lenses/"}"#).0, 401);
    for (query, body, status) in [
        ("?all", json!({}), 400),
        ("", json!({ "url": "/lenses/" }), 400),
        ("?all", json!({ "url": copy }), 400),
        ("", json!({ "url": "/lenses/", "ids": [9] }), 404),
        ("?target=/one/", json!({ "url": "/about/" }), 409),
        ("?target=/two/", json!({ "url": "/lenses/" }), 409),
        ("?all", json!({ "url": "/lenses/", "dry_run": true }), 200),
    ] {
        let answer =
            daemon.send(&format!("POST {SITE}/accept{query}"), &[&daemon.authorization()], body.to_string().as_bytes());
        assert_eq!(answer.0, status, "{query} {body}: {answer:?}");
    }
    assert_eq!([blog.source("a"), blog.source("b")], [A, B]);
    daemon.post(&format!("{SITE}/accept"), json!({ "url": "/lenses/", "ids": [2] }));
    assert_eq!([blog.source("a"), blog.source("b")], [A.into(), B.replace("/one/", "/lenses/")]);
}

#[test]
fn accept_and_redirects_work_beside_the_daemon() {
    let blog = blog_with_candidates();
    let daemon = idle_daemon(&blog);
    blog.run(&["bugs", "accept", "2"]).exits(0);
    let mut terminal = Terminal::run(blog.command(&["bugs", "accept", "-i", "--target", "/two/"]));
    assert!(terminal.wait_for("write? ").contains("One lens will do."));
    terminal.press("1");
    terminal.wait_for("write nothing? ");
    terminal.press("w");
    terminal.exits(1);
    assert_eq!([blog.source("a"), blog.source("b")], [A.replace("/two/", "/lenses/"), B.replace("/one/", "/tripods/")]);
    assert!(daemon.bugs(SITE).contains(&"healed dead-link: /b/".into()));
    blog.run(&["redirects", "--output", "_redirects"]).exits(0);
    assert!(blog.read("_redirects").ends_with("\n/one/ /tripods/ 301\n/two/ /lenses/ 301\n"));
}

#[test]
fn the_dashboard_shows_candidates_as_text_and_accepts_the_one_that_was_pressed() {
    let blog = blog_with_candidates();
    let markup = "<img src=x onerror=alert(1)>";
    let mut hostile = likely(&blog, &["/tripods/", "/lenses/"]);
    hostile["candidates"][1]["title"] = format!("{markup}\u{202e}{}", "W".repeat(120)).into();
    hostile["candidates"][1]["evidence"] = markup.into();
    blog.post("lenses", "# Lenses\n\n&lt;script&gt;alert(1)&lt;/script&gt; One lens will do.\n");
    let proven = json!({ "candidates": [candidate(&blog, "/about/", "proven")] });
    suggest(
        &blog,
        &[("/one/", hostile), ("/two/", proven), ("/three/", json!({ "removal": "its text is nowhere now" }))],
    );
    let daemon = idle_daemon(&blog);
    browse("candidates.js", &daemon, &[&daemon.token]);
    assert_eq!(blog.source("a"), "It rained. Read [the guide](/lenses/) first. Then [this](/about/), and that.\n");
    assert_eq!(blog.source("b"), B.replace("/one/", "/lenses/"));
}
