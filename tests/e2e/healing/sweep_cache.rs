//! The cache: a later sweep asks for less, and finds what an audit without it finds.

use std::fs::File;
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

/// Files behind a real nginx, which logs what it sent.
struct NginxSite {
    project: Project,
    nginx: Nginx,
}

impl NginxSite {
    fn new(settings: &str, pages: &[(&str, &str)]) -> Self {
        let project = Project::new();
        let (root, log) = (project.path("site"), project.path("access.log"));
        let (root, log) = (root.display(), log.display());
        let nginx = Nginx::start(&format!(
            "log_format sent '$status $request_uri'; server {{ listen 127.0.0.1:PORT; root {root}; access_log {log} sent; }}"
        ));
        let served = Self { project, nginx };
        served.configure(settings);
        pages.iter().for_each(|(name, body)| served.publish(name, body));
        served
    }

    fn configure(&self, settings: &str) {
        self.project.write("sitemend.toml", format!("url = '{}'\n{settings}", self.nginx.origin));
    }

    fn publish(&self, name: &str, body: &str) {
        let name = format!("site/{name}");
        let lead = "<!doctype html><meta charset=utf-8><title>Hills</title><main><p>Some ordinary sentences about \
            walking in the hills, so that there is something here to read.</p>\n";
        self.project.write(&name, format!("{lead}{body}</main>"));
        let file = File::options().write(true).open(self.project.path(&name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    /// Sweeps, and returns each finding as "rule page", and the files that were sent in full besides the start page.
    #[track_caller]
    fn sweep(&self) -> (Vec<String>, Vec<String>) {
        self.project.write("access.log", "");
        let swept = self.project.run(&["sweep", "--format", "json"]);
        let log = self.project.read("access.log");
        let sent = log.lines().filter_map(|line| line.strip_prefix("200 ")).filter(|path| *path != "/");
        let mut sent: Vec<String> = sent.map(String::from).collect();
        sent.sort();
        sent.dedup();
        let (report, audited) = (swept.json(), self.project.json(&["audit", &self.nginx.origin]));
        // Only a sweep remembers where a heading was, and hints at that.
        let without_hints = |report: &serde_json::Value| {
            let mut findings = report["findings"].as_array().unwrap().clone();
            for found in findings.iter_mut().flat_map(|finding| finding["occurrences"].as_array_mut().unwrap()) {
                found.as_object_mut().unwrap().remove("hint");
            }
            findings
        };
        assert_eq!(without_hints(&report), without_hints(&audited));
        assert_eq!(report["unverified"], audited["unverified"]);
        for count in ["pages", "links", "skipped", "complete"] {
            assert_eq!(report["summary"][count], audited["summary"][count], "{count}");
        }
        (swept.findings(), sent)
    }
}

fn lists<const N: usize, const M: usize>(findings: [&str; N], sent: [&str; M]) -> (Vec<String>, Vec<String>) {
    (findings.map(String::from).into(), sent.map(String::from).into())
}

#[test]
fn unchanged_pages_are_not_sent_again_and_their_links_are_judged_anew() {
    let site = NginxSite::new(
        "",
        &[
            ("index.html", "<a href=/a.html>A</a> <a href=/d>D</a>"),
            ("a.html", "<a href=/b.html#part>B</a> <img src=/c.png alt=C>"),
            ("b.html", "<h2 id=part>Part</h2>"),
            ("c.png", ""),
            ("d/index.html", "<a href=/gone>Gone</a>"),
        ],
    );
    let all = ["/a.html", "/b.html", "/c.png", "/d/"];
    assert_eq!(site.sweep(), lists(["dead-link /d/"], all));
    assert_eq!(site.sweep(), lists(["dead-link /d/"], []));

    site.publish("b.html", "<h2 id=renamed>Part</h2>");
    assert_eq!(site.sweep(), lists(["dead-link /a.html", "dead-link /d/"], ["/b.html"]));
    site.publish("b.html", "<h2 id=part>Part two</h2>");
    assert_eq!(site.sweep(), lists(["dead-link /d/"], ["/b.html"]));
    site.project.assert_bug("dead-link: /a.html", "resolved", "");

    site.project.write(".sitemend/cache/previous", "sitemend cache 99\nof a later version");
    assert_eq!(site.sweep(), lists(["dead-link /d/"], all));
    std::fs::remove_file(site.project.path("site/c.png")).unwrap();
    assert_eq!(site.sweep(), lists(["dead-link /a.html", "dead-link /d/"], []));
}

#[test]
fn settings_and_rules_invalidate_what_they_affect() {
    let stamp = Timestamp::now() - SignedDuration::from_hours(24 * 10);
    let stamped = format!("<time datetime={stamp:.0}>Verified</time>");
    let promise = |age: &str| format!("[[freshness]]\npages = ['/b.html']\nselect = 'time'\nmax-age = '{age}'\n");
    let pages = [
        ("index.html", "<a href=/a.html>A</a> <a href=/b.html>B</a>"),
        ("a.html", "A mirror-less"),
        ("b.html", &stamped),
    ];
    let site = NginxSite::new(&promise("30d"), &pages);
    assert_eq!(site.sweep(), lists([], ["/a.html", "/b.html"]));
    assert_eq!(site.sweep(), lists([], ["/b.html"]));
    site.configure(&format!("[crawl]\nconcurrency = 3\n{}", promise("7d")));
    assert_eq!(site.sweep(), lists(["freshness /b.html"], ["/b.html"]));

    let vocabulary = "[[vocabulary]]\nuse = 'mirrorless'\ninstead-of = ['mirror-less']";
    site.configure(vocabulary);
    assert_eq!(site.sweep(), lists(["vocab-drift /a.html"], ["/a.html", "/b.html"]));
    assert_eq!(site.sweep(), lists(["vocab-drift /a.html"], []));
    site.configure(&format!(
        "rules.ignore = [{{ rule = 'dead-link', target = '/old', reason = 'Known' }}]\nrender.tabs = 2\n\
        [[host]]\nname = 'example.org'\nrate = 1\n{vocabulary}"
    ));
    assert_eq!(site.sweep(), lists(["vocab-drift /a.html"], []));
    site.configure(&format!("rules.ignore = [{{ page = '/a.html', reason = 'A quotation' }}]\n{vocabulary}"));
    assert_eq!(site.sweep(), lists([], ["/a.html"]));
    site.configure(&format!("rules.ignore = [{{ page = '/b.html', reason = 'A quotation' }}]\n{vocabulary}"));
    assert_eq!(site.sweep(), lists(["vocab-drift /a.html"], ["/a.html", "/b.html"]));
    site.configure(&format!("rules.ignore = [{{ pages = ['/b.*', '/c'], reason = 'Quotations' }}]\n{vocabulary}"));
    assert_eq!(site.sweep(), lists(["vocab-drift /a.html"], []));

    site.configure("[rules]\ndir = 'own'");
    for (word, page) in [("mirror", "banned /a.html"), ("Verified", "banned /b.html")] {
        let rule = format!(
            "summary = 'Banned'\n[[check]]\nforbid = {{ regex = '{word}' }}\n[[fail]]\nhtml = '{word}'\n[[pass]]\nhtml = 'x'"
        );
        site.project.write("own/banned.toml", rule);
        assert_eq!(site.sweep(), lists([page], ["/a.html", "/b.html"]));
    }
}

#[test]
fn a_rule_for_some_pages_costs_only_those_and_no_file() {
    let index = "<a href=/a.html>A</a> <a href=/b.html>B</a> <img src=/c.png alt=C>";
    let pages = [("index.html", index), ("a.html", "A mirror"), ("b.html", "A mirror"), ("c.png", "")];
    let site = NginxSite::new("", &pages);
    assert_eq!(site.sweep(), lists([], ["/a.html", "/b.html", "/c.png"]));
    site.project.write(
        "own/banned.toml",
        "summary = 'Banned'\npages = ['/b.html']\n[[check]]\nforbid = { regex = 'mirror' }\n\
        [[fail]]\nhtml = 'mirror'\n[[pass]]\nhtml = 'x'",
    );
    site.configure("[rules]\ndir = 'own'");
    assert_eq!(site.sweep(), lists(["banned /b.html"], ["/b.html"]));
    site.configure("[[vocabulary]]\nuse = 'glass'\ninstead-of = ['mirror']");
    assert_eq!(site.sweep(), lists(["vocab-drift /a.html", "vocab-drift /b.html"], ["/a.html", "/b.html"]));
}

#[test]
fn a_changed_script_is_noticed_on_pages_that_have_not_changed() {
    let names: Vec<String> = (0..6).map(|number| format!("p{number}.html")).collect();
    let index: String = names.iter().map(|name| format!("<a href=/{name}>Page</a>")).collect();
    let site = NginxSite::new("", &[("index.html", &index)]);
    names.iter().for_each(|name| site.publish(name, "<a href=/gone>Gone</a><script src=/a.js></script>"));
    site.project.write("site/a.js", "let idle");
    let findings = |report: Value| report["findings"].as_array().unwrap().clone();
    let first = findings(site.project.json(&["sweep"]));
    assert!(first.len() == 6 && first.iter().all(|finding| finding["rendered"].is_null()), "{first:#?}");

    site.project
        .write("site/a.js", "document.querySelector('main').insertAdjacentHTML('afterbegin', '<a href=/>Up</a>')");
    assert_eq!(findings(site.project.json(&["sweep"])), first, "the served page has these, so they keep its places");

    site.project.write("site/a.js", "document.body.insertAdjacentHTML('beforeend', '<a href=/lost>Lost</a>')");
    let third = findings(site.project.json(&["sweep"]));
    let has_both =
        |finding: &Value| finding["rendered"] == true && finding["occurrences"].as_array().unwrap().len() == 2;
    assert!(third.len() == 6 && third.iter().all(has_both), "{third:#?}");

    let never = site.project.json(&["sweep", "--render", "never"]);
    assert_eq!((&never["summary"]["rendered"], &never["bugs"]["resolved"]), (&0.into(), &0.into()));
}

#[test]
fn another_host_is_trusted_for_a_time_unless_a_bug_names_it() {
    let other = ScriptedHost::start("'/sound' = 'Here'");
    let links = format!("<a href={}>One</a> <a href={}>Two</a>", other.url("/sound"), other.url("/flaky"));
    let site = NginxSite::new("[crawl]\nexternal-cache = '1h'", &[("index.html", &links)]);
    assert_eq!(site.project.sweep(), [1, 0, 0]);
    other.set("'/sound' = 'Here'\n'/flaky' = 'Back'");
    assert_eq!(site.project.sweep(), [0, 0, 1]);
    other.set("'/sound' = { status = 404 }\n'/flaky' = { status = 404 }");
    assert_eq!(site.project.sweep(), [0, 1, 0]);
    assert_eq!(other.requests("/sound").len(), 1);

    site.configure("[crawl]\nexternal-cache = '0s'");
    assert_eq!(site.project.json(&["sweep"])["findings"][0]["occurrences"].as_array().unwrap().len(), 2);
}

fn project_for(host: &ScriptedHost, settings: &str) -> Project {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{}'\n{settings}", host.origin));
    project
}

#[test]
fn a_304_that_names_no_date_does_not_hide_a_rollback() {
    // As `python -m http.server` answers for any file that is not newer.
    let file = |year: &str, body: &str| {
        format!(
            "'/a' = [{{ if-header = {{ if-modified-since = 'GMT' }}, status = 304 }},
            {{ headers = {{ last-modified = '{year} 00:00:00 GMT' }}, body = '{body}' }}]"
        )
    };
    let host = ScriptedHost::start(&file("Sat, 01 Jan 2022", "<a href=/gone>Gone</a>"));
    host.set("'/' = '<a href=/a>A</a>'");
    let project = project_for(&host, "");
    assert_eq!([project.sweep(), project.sweep()], [[1, 0, 0], [0, 1, 0]]);
    let mut requests = host.requests("/a");
    requests.retain(|request| request.method == "GET" && !request.headers.contains_key("if-modified-since"));
    assert_eq!(requests.len(), 1, "an unchanged page is not sent again");

    host.set(&file("Fri, 01 Jan 2021", "As it was"));
    assert_eq!(project.sweep(), [0, 0, 1]);
}

#[test]
fn a_digest_that_is_older_than_a_bug_does_not_resolve_it() {
    let page = |path: &str, body: &str| {
        format!(
            "'{path}' = [{{ if-header = {{ if-none-match = 'same' }}, status = 304 }},
            {{ headers = {{ etag = 'same' }}, body = '{body}' }}]\n"
        )
    };
    let host = ScriptedHost::start(&(page("/a", "Sound") + &page("/b", "<h2 id=part>Part</h2>")));
    host.set("'/' = '<a href=/a>A</a> <a href=/b#part>B</a>'");
    let project = project_for(&host, "");
    assert_eq!(project.sweep(), [0, 0, 0]);
    let old = std::fs::read(project.path(".sitemend/cache/previous")).unwrap();

    // Bugs are filed past the cache, as by a daemon's check, and the server's ETags do not change.
    host.set(&(page("/a", "CÃ¡mara <a href=/gone>Gone</a>") + &page("/b", "No part")));
    std::fs::remove_dir_all(project.path(".sitemend/cache")).unwrap();
    assert_eq!(project.sweep(), [3, 0, 0]);
    project.write(".sitemend/cache/previous", old);
    assert_eq!(project.sweep(), [0, 3, 0]);
}

#[test]
fn with_a_login_no_address_is_stored() {
    let other = ScriptedHost::start("'/*' = 'Here'");
    let host =
        ScriptedHost::start(&format!("'/' = '<button>In</button> <a href={}>Plans</a>'", other.url("/private-plans")));
    let login = "[[journey]]\nname = 'in'\nstart = '/'\nlogin = true\nsteps = [{ click = 'button' }]";
    let project = project_for(&host, &format!("crawl.external-cache = '1h'\n{login}"));
    assert_eq!(project.sweep(), [0, 0, 0]);
    assert_eq!(other.requests("/private-plans").len(), 1);
    let cache = std::fs::read(project.path(".sitemend/cache/previous")).unwrap();
    assert!(!String::from_utf8_lossy(&cache).contains("private-plans"));
}
