//! Sweeps through workers and a real NATS server. Each must find what a sweep on one machine finds.

mod crashes;
mod credentials;
mod login_walls;
mod processes;

use serde_json::{Value, json};

use self::processes::Nats;
use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

const SWEEP: [&str; 3] = ["sweep", "--format", "json"];

/// Returns a project with time limits that a busy machine does not reach. `workers` are the lines of that section.
fn project(site: &ScriptedHost, settings: &str, workers: &str) -> Project {
    let project = Project::new();
    let config = format!("url = '{}'\nrender.timeout = '2min'\n{settings}\n[workers]\n{workers}", site.origin);
    project.write("sitemend.toml", config);
    project
}

fn nats_settings(nats: &Nats) -> String {
    format!("nats = '{}'\nwait = '2min'\n", nats.url)
}

/// Returns the parts of a report that must not depend on who read the pages.
fn comparable_report(ran: &CommandOutput) -> Value {
    let (report, summary) = (ran.json(), &ran.json()["summary"]);
    let counts = ["pages", "links", "skipped", "complete"].map(|key| summary[key].clone());
    json!({ "findings": report["findings"], "unverified": report["unverified"], "bugs": report["bugs"], "counts": counts })
}

#[track_caller]
fn assert_notice(ran: &CommandOutput, words: &str) {
    assert!(ran.json()["notices"].to_string().contains(words), "no {words:?} in {}", ran.json()["notices"]);
}

/// Serves a front page that links to `/p/1` and on, each of which is `page`.
fn site_of(pages: usize, page: &str) -> ScriptedHost {
    let links: String = (1..=pages).map(|number| format!("<a href=/p/{number}>Page</a> ")).collect();
    ScriptedHost::start(&format!("'/' = '{links}'\n'/p/*' = {page}"))
}

#[test]
fn two_workers_find_what_one_machine_finds() {
    let site =
        site_of(8, r#"'<p>Una cÃ¡mara, mirror-less. Lorem.</p><a href=/gone>Gone</a> <a href="/p/1#none">One</a>'"#);
    site.set(
        r#"
        "/p/2" = '<a href=/old>Old</a> <a href=/app>App</a> <a href=/broken>Broken</a> <a href=/total>Total</a>'
        "/p/3" = '<p class=verified>2001-02-03</p><ul><li>a<li>b</ul><p class=size>3</p>'
        "/robots.txt" = { type = "text/plain", raw = "User-agent: *\nDisallow: /private" }
        "/old" = { status = 301, headers = { location = "/new" } }
        "/new" = '<a href=/lost>Lost</a>'
        "/broken" = { status = 500 }
        "/total" = '<p class=total>7</p>'
        "/api" = { type = "application/json", raw = '{"total": 9}' }
        "/app" = { raw = '<div id=app></div><script src=/app.js></script>' }
        "/app.js" = { type = "text/javascript", raw = '''fetch("/private").catch(() => {});
            app.innerHTML = "<p>Some ordinary words that only a script shows to readers.</p><a href=/made>Made</a>"''' }
        "#,
    );
    let settings = "rules.dir = 'own'\n\
        rules.ignore = [{ rule = 'filler', page = '/p/7', reason = 'A sample' }]\n\
        [[vocabulary]]\nuse = 'mirrorless'\ninstead-of = ['mirror-less']\n\
        [[counter]]\npages = ['/total']\nselect = '.total'\nequals = { http = '/api', pointer = '/total' }\n\
        [[counter]]\npages = ['/p/3']\nselect = '.size'\nequals = { count = 'li' }\n\
        [[freshness]]\npages = ['/p/3']\nselect = '.verified'\nmax-age = '7d'";
    let rule = "summary = 'Filler'\n[[check]]\nforbid = { words = ['lorem'] }\nmessage = 'filler'\n\
        [[fail]]\nhtml = '<p>lorem</p>'\n[[pass]]\nhtml = '<p>a</p>'";
    let sweep = |workers: &str| project(&site, settings, workers).write("own/filler.toml", rule).run(&SWEEP).exits(1);
    let alone = sweep("");
    for finding in [
        "dead-link /app",
        "dead-link /new",
        "reader-error /broken",
        "counter-sanity /total",
        "counter-sanity /p/3",
        "freshness /p/3",
        "encoding-artifact /p/8",
        "vocab-drift /p/8",
        "filler /p/8",
    ] {
        assert!(alone.findings().contains(&finding.to_owned()), "no {finding} in {:?}", alone.findings());
    }

    let nats = Nats::start("");
    let workers = [nats.worker(), nats.worker()];
    let shared = sweep(&nats_settings(&nats));
    assert_eq!(comparable_report(&shared), comparable_report(&alone));
    assert_notice(&shared, "Workers read 10 pages.");
    assert!(site.requests("/private").is_empty());
    for worker in &workers {
        assert!(worker.process.log().contains("Reading pages of"));
        assert_eq!(std::fs::read_dir(worker.home.root()).unwrap().count(), 0);
    }
}

#[test]
fn workers_know_the_page_for_an_unknown_address() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/real>Real</a> <a href=/missing>Missing</a>'
        "/real" = 'Here'
        "/*" = { raw = '<title>Sorry</title><h1>Nothing here</h1><p>We looked everywhere for that one, in vain.</p>' }
        "#,
    );
    let alone = project(&site, "", "").run(&SWEEP).exits(1);
    assert!(alone.findings().contains(&"reader-error /missing".to_owned()));
    let nats = Nats::start("");
    let _worker = nats.worker();
    let shared = project(&site, "", &nats_settings(&nats)).run(&SWEEP).exits(1);
    assert_eq!(comparable_report(&shared), comparable_report(&alone));
    assert_notice(&shared, "Workers read 1 page.");
}

#[test]
fn no_more_pages_are_out_than_in_flight_allows() {
    let (site, nats) = (site_of(8, "'Here'"), Nats::start(""));
    let _worker = nats.worker();
    let ran = project(&site, "", &format!("{}in-flight = 2", nats_settings(&nats))).run(&SWEEP).exits(0);
    assert_notice(&ran, "Workers read 8 pages.");
    let (mut queued, mut returned) = (0, 0);
    for line in nats.process.log().lines().filter(|line| line.contains("<<-")) {
        queued += usize::from(line.contains("PUB sitemend.v1.jobs."));
        returned += usize::from(line.contains("is_last"));
        assert!(queued <= returned + 2, "{line}");
    }
    assert_eq!((queued, returned), (8, 8));
}

#[test]
fn a_result_and_a_brief_may_be_larger_than_a_message() {
    let links: String = (0..400).map(|number| format!("<a href=#n{number}>Note {number}</a> ")).collect();
    let site = site_of(2, &format!("'{links} term-299'"));
    let terms: String =
        (0..300).map(|number| format!("[[vocabulary]]\nuse = 'word'\ninstead-of = ['term-{number}']\n")).collect();
    let alone = project(&site, &terms, "").run(&SWEEP).exits(1);
    assert_eq!(alone.json()["findings"][0]["occurrences"].as_array().unwrap().len(), 400);
    let nats = Nats::start("max_payload: 4096");
    let _worker = nats.worker();
    let shared = project(&site, &terms, &nats_settings(&nats)).run(&SWEEP).exits(1);
    assert_eq!(comparable_report(&shared), comparable_report(&alone));
    assert_notice(&shared, "Workers read 2 pages.");
}

#[test]
fn one_rate_holds_across_workers_and_their_browsers() {
    const RATE: f64 = 2.0;
    let site = site_of(4, r#"'<script>for (const n of "abc") fetch("/data" + location.pathname + n)</script>'"#);
    site.set("'/data/*' = { type = 'application/json', raw = '1' }");
    let nats = Nats::start("");
    let _workers = [nats.worker(), nats.worker()];
    let settings = format!("crawl.rate = {RATE}\nrender.pages = ['/p/*']");
    assert_notice(&project(&site, &settings, &nats_settings(&nats)).run(&SWEEP).exits(0), "Workers read 4 pages.");
    assert_eq!(site.requests("/data/*").len(), 12);
    // Load can delay a request, but cannot bring one before its turn.
    let requests = site.requests("/*");
    for (index, request) in requests.iter().enumerate() {
        let earliest = index.saturating_sub(2) as f64 / RATE;
        assert!((request.at - requests[0].at).as_secs_f64() >= earliest, "request {index}: {}", request.path);
    }
}

#[test]
fn a_worker_without_chrome_leaves_its_pages_to_the_sweep() {
    let site = site_of(1, r#"'<script>document.write("<a href=/made>Made</a>")</script>'"#);
    let (nats, home) = (Nats::start(""), Project::new());
    home.write("sitemend.toml", "render.chrome = '/no/such/chrome'");
    let _worker = processes::Worker::start(home, &["--nats", &nats.url]);
    let ran = project(&site, "", &nats_settings(&nats)).run(&SWEEP).exits(1);
    assert_eq!(ran.findings(), ["dead-link /p/1"]);
    assert_notice(&ran, "to the sweep: a worker has no Chrome");
}

#[test]
fn a_later_sweep_asks_only_whether_a_worker_s_page_has_changed() {
    let page = r#"[{ if-header = { if-none-match = "v1" }, status = 304 },
        { headers = { etag = '"v1"' }, body = '<a href=/gone>Gone</a>' }]"#;
    let (site, nats) = (site_of(2, page), Nats::start(""));
    let _worker = nats.worker();
    let project = project(&site, "", &nats_settings(&nats));
    let [first, second] = [(); 2].map(|()| project.run(&SWEEP).exits(1));
    assert_notice(&first, "Workers read 2 pages.");
    assert_notice(&second, "Workers read 0 pages.");
    assert_eq!(first.json()["findings"], second.json()["findings"]);
    assert_eq!(site.requests("/p/1")[1].headers["if-none-match"], "\"v1\"");
}
