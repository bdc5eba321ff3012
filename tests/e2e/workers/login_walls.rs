//! A site that shows workers something else than the sweep, as an allow-list of addresses does.

use super::processes::{Nats, Worker};
use super::{SWEEP, assert_notice, comparable_report, nats_settings, project};
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

const WALL: &str = "'<title>Sign in</title><h1>Sign in</h1><p>This part of our site is for members only.</p>'";

/// The site tells the sweep from a worker by this header, since both are on one address.
const PASS: &str = "crawl.headers.x-pass = { env = 'PASS' }";

fn worker(site: &ScriptedHost, nats: &Nats) -> Worker {
    let mut home = Project::new();
    home.env = vec![("PASS".into(), "stranger".into())];
    let leave = format!("PASS@{}", site.origin.trim_start_matches("http://"));
    Worker::start(home, &["--nats", &nats.url, "--secret", &leave])
}

fn sweeper(site: &ScriptedHost, workers: &str) -> Project {
    let mut project = project(site, PASS, workers);
    project.env = vec![("PASS".into(), "friend".into())];
    project
}

/// Returns a route that gives the sweep `reply`, and anyone else the wall.
fn walled(path: &str, reply: &str) -> String {
    format!("'{path}' = [{{ if-header = {{ x-pass = 'friend' }}, {reply} }}, {{ raw = {WALL} }}]\n")
}

#[test]
fn a_worker_that_is_shown_another_start_page_reads_nothing() {
    let routes = walled("/", "body = '<a href=/a>A</a>'") + &walled("/a", "body = 'Una cÃ¡mara'");
    let (site, nats) = (ScriptedHost::start(&routes), Nats::start(""));
    let _worker = worker(&site, &nats);
    let ran = sweeper(&site, &nats_settings(&nats)).run(&SWEEP).exits(1);
    assert_eq!(ran.findings(), ["encoding-artifact /a"]);
    assert_notice(&ran, "1 page to the sweep: the site shows a worker another start page");
}

#[test]
fn a_wall_before_some_pages_resolves_no_bug() {
    let site = ScriptedHost::start(
        r#""/" = '<a href=/text>A</a> <a href=/link>B</a> <a href=/open>C</a>'
        "/open" = '<a href=/hidden>Gone</a> Una cÃ¡mara'"#,
    );
    site.set(&walled("/text", "body = 'Una cÃ¡mara'"));
    site.set(&walled("/link", "body = '<a href=/gone>Gone</a>'"));
    site.set(&walled("/hidden", "status = 404"));
    let nats = Nats::start("");
    let project = sweeper(&site, "");
    let alone = project.run(&SWEEP).exits(1);
    assert_eq!(alone.findings().len(), 4);

    let _worker = worker(&site, &nats);
    project.write("sitemend.toml", project.read("sitemend.toml") + &nats_settings(&nats));
    let shared = project.run(&SWEEP).exits(1);
    assert_eq!(shared.json()["findings"], alone.json()["findings"]);
    assert_eq!(shared.json()["bugs"]["resolved"], 0);
    assert_notice(&shared, "Workers read 1 page.");

    site.set("'/text' = 'Mended'");
    assert_eq!(project.run(&SWEEP).json()["bugs"]["resolved"], 1);
}

#[test]
fn neither_a_missing_anchor_nor_a_soft_404_rests_on_a_worker_s_word() {
    let site = ScriptedHost::start(&format!(
        "'/' = '<a href=/a#part>A</a> <a href=/a#none>A</a> <a href=/b>B</a>'\n'/*' = {{ raw = {WALL} }}"
    ));
    site.set("'/a' = [{ if-header = { x-pass = 'friend' }, body = '<h2 id=part>Part</h2>' }, { body = 'CÃ¡mara' }]");
    site.set(&walled("/b", "body = 'Here'"));
    let alone = sweeper(&site, "").run(&SWEEP).exits(1);
    assert_eq!(alone.findings(), ["dead-link /"]);
    let nats = Nats::start("");
    let _worker = worker(&site, &nats);
    let shared = sweeper(&site, &nats_settings(&nats)).run(&SWEEP).exits(1);
    assert_eq!(comparable_report(&shared), comparable_report(&alone));
    assert_notice(&shared, "Workers read 1 page.");
}

#[test]
fn a_wall_that_only_workers_meet_hides_nothing() {
    // Two pages show one wall, in words that sitemend does not know, and a third asks to sign in.
    let foreign = |route: String| route.replace(WALL, "'<h1>Pääsy estetty</h1><p>Tämä osa on vain jäsenille.'");
    let site = ScriptedHost::start("'/' = '<a href=/a>A</a> <a href=/b>B</a> <a href=/c>C</a>'");
    site.set(&foreign(walled("/a", "body = '<a href=/gone>Gone</a>'") + &walled("/b", "body = 'Una cÃ¡mara'")));
    site.set(&walled("/c", "body = 'Una cÃ¡mara'"));
    let nats = Nats::start("");
    let _worker = worker(&site, &nats);
    let ran = sweeper(&site, &nats_settings(&nats)).run(&SWEEP).exits(1);
    assert_eq!(ran.findings(), ["dead-link /a", "encoding-artifact /b", "encoding-artifact /c"]);
    assert_notice(&ran, "what a worker was shown may be a wall");
}
