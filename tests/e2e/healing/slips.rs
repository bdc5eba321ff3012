//! Dead links that are slips with one reading.

use serde_json::Value;

use crate::support::blog::{Blog, BlogServer};
use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const DEAD: &str = "dead-link: /a/";
/// With these settings, a dead link that nothing protects is removed at once.
pub(super) const HASTY: &str = "[heal]\nstrikes = 1\nstrike-span = '0s'\ndispatch-limit = 50\n";

/// Lists every edit that was written, as "kind: evidence".
pub(super) fn edits(project: &Project) -> Vec<String> {
    let listing = project.json(&["changes"]);
    let edits = listing["changes"].as_array().unwrap().iter().flat_map(|change| change["edits"].as_array().unwrap());
    edits
        .map(|edit| format!("{}: {}", edit["kind"].as_str().unwrap(), edit["evidence"].as_str().unwrap_or("-")))
        .collect()
}

pub(super) fn candidates(bug: &Value) -> Vec<&str> {
    let offered = bug["occurrences"].as_array().unwrap().iter().filter_map(|one| one["candidates"].as_array());
    offered.flatten().map(|candidate| candidate["url"].as_str().unwrap()).collect()
}

/// Returns a post with one link to each address.
fn linking(addresses: impl IntoIterator<Item = String>) -> String {
    addresses.into_iter().enumerate().map(|(index, address)| format!("See [page {index}](<{address}>).\n\n")).collect()
}

#[test]
fn each_kind_of_slip_is_mended_with_its_evidence_and_can_be_undone() {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    other.answer("/charts", 200, "The charts of the bay.");
    other.answer("/latest", 302, "/charts");
    let host = other.origin.trim_start_matches("http://");
    let (mistyped, stray, lacked) = ("was mistyped", "stray punctuation", "lacked its scheme");
    let cases = [
        ("HOST/charts?a=1&b=2#c", "http://HOST/charts?a=1&b=2#c", lacked),
        ("office@example.test", "mailto:office@example.test", "lacked `mailto:`"),
        ("hhttp://HOST/charts", "http://HOST/charts", mistyped),
        ("htp://HOST/latest", "http://HOST/latest", mistyped),
        ("ttp://HOST/charts", "http://HOST/charts", mistyped),
        ("http//HOST/charts", "http://HOST/charts", mistyped),
        ("http:/HOST/charts", "http://HOST/charts", mistyped),
        ("http://http://HOST/charts", "http://HOST/charts", mistyped),
        ("http://%20HOST/charts", "http://HOST/charts", mistyped),
        ("h{site}/about/", "/about/", mistyped),
        ("http://HOST/charts).", "http://HOST/charts", stray),
        ("http://HOST/charts%20", "http://HOST/charts", stray),
        ("/about/,", "/about/", stray),
    ];
    let [before, after] = [0, 1].map(|side| linking(cases.map(|case| [case.0, case.1][side].replace("HOST", host))));
    blog.configure("heal", HASTY).post("a", &before).sweep();
    assert!(other.state().requests.iter().all(|path| path != "/charts"), "a sweep asks for no reading");

    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
    assert_eq!(blog.source("a"), after);
    let written = edits(&blog);
    assert!(
        written.len() == cases.len() && written.iter().all(|edit| edit.starts_with("link-repointed")),
        "{written:#?}"
    );
    for evidence in [mistyped, stray, lacked, "lacked `mailto:`"] {
        let expected = cases.iter().filter(|case| case.2 == evidence).count();
        assert_eq!(written.iter().filter(|edit| edit.contains(evidence)).count(), expected, "{written:#?}");
    }
    blog.run(&["sweep"]).exits(0);
    blog.run(&["undo", &blog.id(DEAD)]).exits(0);
    assert_eq!(blog.source("a"), before);
}

#[test]
fn a_reading_that_is_not_proven_is_neither_written_nor_unlinked() {
    let blog = Blog::new();
    let catch_all = ScriptedHost::start("'/*' = 'Anything'");
    let parked = ScriptedHost::start(
        "'/shop' = { raw = '<title>This domain is for sale</title><h1>This domain is for sale</h1><p>Buy this domain.' }",
    );
    let other = ScriptedHost::start("'/a' = 'One'\n'/a)' = 'Another'\n'/busy' = { status = 403 }");
    let cases = [
        ("a", format!("h{}/charts", catch_all.origin), "so does any address", 1),
        ("b", format!("h{}/shop", parked.origin), "a parked domain", 0),
        ("c", format!("{}/a).", other.origin), "more than one reading", 2),
        ("d", format!("{}/busy,", other.origin), "cannot be asked (403", 1),
        ("e", format!("h{}/gone", other.origin), "no good either (404", 0),
    ];
    blog.configure("heal", HASTY);
    cases.iter().for_each(|(name, link, ..)| _ = blog.post(name, &linking([link.clone()])));
    blog.sweep();
    blog.heal();
    for (name, link, reason, offers) in cases {
        let title = format!("dead-link: /{name}/");
        blog.assert_bug(&title, "blocked", reason);
        assert_eq!(blog.source(name), linking([link]));
        assert!(offers == 0 || candidates(&blog.bug(&title)).len() == offers, "{:#}", blog.bug(&title));
    }
}

#[test]
fn a_host_in_a_path_or_an_address_that_has_worked_is_no_slip() {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    other.answer("/charts", 200, "The charts of the bay.");
    blog.server.answer("/about/!", 200, "Hooray.");
    let source =
        linking([other.origin.replace("http://", "/reviews/") + "/charts", "/about/!".into(), "notes.md".into()]);
    blog.configure_as_default("").post("a", &source).sweep();
    blog.server.forget("/about/!");
    blog.sweep();
    blog.heal();
    assert_eq!((blog.source("a"), other.state().requests.len()), (source, 0));
}

#[test]
fn where_other_hosts_are_not_asked_a_reading_waits_for_a_person() {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    let meant = format!("{}/charts", other.origin);
    let real = ["ftp://example.test/", "tel:123", "httpie://example.test/", "sftp://example.test/"].map(String::from);
    let post = |web: &str, mail: &str| linking([web.into(), mail.into()].into_iter().chain(real.clone()));
    blog.configure("heal", "[crawl]\nexternal = false").post("a", &post(&format!("h{meant}"), "ann@example.test"));
    let report = blog.run(&["audit", "--format", "json"]).exits(1).json();
    assert_eq!(report["findings"][0]["occurrences"].as_array().unwrap().len(), 2, "{report:#}");

    blog.sweep();
    blog.heal();
    assert_eq!(blog.source("a"), post(&format!("h{meant}"), "mailto:ann@example.test"));
    blog.assert_bug(DEAD, "blocked", "sitemend bugs accept");
    assert_eq!(candidates(&blog.bug(DEAD)), [&meant]);
    blog.run(&["bugs", "accept", &blog.id(DEAD)]).exits(0);
    assert_eq!((blog.source("a"), other.state().requests.len()), (post(&meant, "mailto:ann@example.test"), 0));
}

#[test]
fn a_person_can_settle_a_mistyped_link() {
    let blog = Blog::new();
    blog.configure("heal", "[crawl]\nexternal = false");
    blog.post("a", "See [this](http//example.test/a) and [that](hhttp://example.test/b).\n").sweep();
    blog.run(&["bugs", "fix", "--target", "http//example.test/a", "--to", "/about/"]);
    blog.run(&["bugs", "fix", "--target", "hhttp://example.test/b", "--unlink"]).exits(0);
    assert_eq!(blog.source("a"), "See [this](/about/) and that.\n");
}

#[test]
fn a_forgotten_base_path_is_put_back() {
    let project = Project::new();
    let page =
        |body: &str| format!("<!doctype html><meta charset=utf-8><title>Docs</title><main><p>Read {body}.</main>");
    project.write(
        "www/docs/index.html",
        page("<a href=\"/guide.html#start\">this</a> or <a href=\"guide.html\">that</a>"),
    );
    project.write("www/docs/guide.html", page("<b id=start>the guide</b>"));
    let nginx = Nginx::serve(&project.path("www"));
    let settings = "mode = 'heal'\nrender.mode = 'never'\ncms = { kind = 'files', root = 'www/docs' }";
    project.write("sitemend.toml", format!("url = '{}/docs/'\n{settings}", nginx.origin)).sweep();
    assert_eq!(project.heal(), ["healed dead-link: /docs/"]);
    assert!(project.read("www/docs/index.html").contains("\"/docs/guide.html#start\""));
}

#[test]
fn lint_reports_a_mistyped_link_and_writes_only_what_needs_no_request() {
    let blog = Blog::new();
    let post =
        |own: &str, mail: &str| format!("[a]({own}) [b](ttps://example.test/) [c]({mail}) [d](ftp://example.test/)\n");
    blog.post("a", &post("h{site}/about/", "malito:ann@example.test"));
    let report = blog.run(&["lint", "content/a.md", "--fix", "--format", "json"]).exits(1).json();
    assert_eq!(blog.source("a"), post("/about/", "mailto:ann@example.test"));
    assert_eq!(report["findings"][0]["occurrences"][0]["hint"], "did you mean https://example.test/?");
    assert!(blog.server.state().requests.is_empty());
}
