//! Alerts about search engines and the certificate, on a real nginx. Each cycle is a daemon of its own, so every step is
//! also a restart.

use std::fs::{self, File};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;
use crate::support::wordpress::WordPress;

const NOINDEX: &str = "<meta name=robots content='noindex, follow'>";
const POSTS: [&str; 3] = ["blog/a", "blog/b", "blog/c"];

struct AlertedSite {
    project: Project,
    digests: Receiver<Value>,
    _nginx: Nginx,
    _runtime: tokio::runtime::Runtime,
}

impl AlertedSite {
    /// While the file `tag` exists, the server sends `X-Robots-Tag` for the posts. While `down` does, it answers 503.
    fn new() -> Self {
        Self::served_by(|project| {
            let root = project.root().display();
            Nginx::start(&format!(
                "server {{ listen 127.0.0.1:PORT; root {root}/public; if (-f {root}/down) {{ return 503; }}
                 location /blog/ {{ if (-f {root}/tag) {{ add_header X-Robots-Tag 'googlebot: noindex'; }} }} }}"
            ))
        })
    }

    fn served_by(start: impl FnOnce(&Project) -> Nginx) -> Self {
        let (project, runtime, (heard, digests)) = (Project::new(), tokio::runtime::Runtime::new().unwrap(), channel());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let hook = listener.local_addr().unwrap();
        let answer = move |body: String| async move { heard.send(serde_json::from_str(&body).unwrap()).unwrap() };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let nginx = start(&project);
        let authority = if project.path("ca.pem").exists() { "crawl.ca-file = 'ca.pem'" } else { "" };
        let settings = format!("render.mode = 'never'\nnotify.webhook = 'http://{hook}/'\n{authority}");
        project.write("sitemend.toml", format!("url = '{}'\n{settings}", nginx.origin));
        let site = Self { project, digests, _nginx: nginx, _runtime: runtime };
        site.publish(&["index", "about"], "").publish(&POSTS, "");
        site
    }

    /// The files get a time in the past, so that a sweep keeps them in its cache.
    fn publish(&self, pages: &[&str], head: &str) -> &Self {
        let menu: String =
            ["about"].iter().chain(&POSTS).map(|page| format!("<a href=/{page}.html>{page}</a> ")).collect();
        for page in pages {
            let file = format!("public/{page}.html");
            let body = format!("<h1>On {page}</h1><p>All that there is to say of {page}.<p>{menu}");
            self.project.write(&file, format!("<!doctype html><title>On {page}</title>{head}{body}"));
            let file = File::options().write(true).open(self.project.path(&file)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(1)).unwrap();
        }
        self
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.project.path(file)).unwrap();
    }

    /// Runs two cycles, and lists the alerts that they sent.
    fn alerts(&self) -> Vec<String> {
        for _ in 0..2 {
            self.project.run(&["daemon", "sitemend.toml", "--once"]);
        }
        let alerts = self.digests.try_iter().flat_map(|digest| digest["alerts"].as_array().unwrap().clone());
        let name = |alert: Value| {
            format!("{}{}", alert["kind"].as_str().unwrap(), if alert["over"] == true { " over" } else { "" })
        };
        alerts.map(name).collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn noindex_is_told_once_and_so_is_its_end_and_an_outage_is_neither() {
    let site = AlertedSite::new();
    assert_eq!(site.publish(&["about"], NOINDEX).alerts(), NONE);
    assert_eq!(site.publish(&POSTS, NOINDEX).alerts(), ["noindex"]);
    site.project.write("down", "");
    assert_eq!(site.publish(&POSTS, "").alerts(), ["sweep-failed"]);
    site.remove("down");
    assert_eq!(site.alerts(), ["noindex over"]);
}

#[test]
fn one_page_is_an_editors_choice_unless_it_is_the_start_page() {
    let site = AlertedSite::new();
    assert_eq!(site.alerts(), NONE);
    assert_eq!(site.publish(&["about"], NOINDEX).alerts(), NONE);
    assert_eq!(site.publish(&["index"], NOINDEX).alerts(), ["noindex"]);
}

#[test]
fn a_header_is_seen_on_pages_that_have_not_changed() {
    let site = AlertedSite::new();
    assert_eq!(site.alerts(), NONE);
    site.project.write("tag", "");
    assert_eq!(site.alerts(), ["noindex"]);
    site.remove("tag");
    assert_eq!(site.alerts(), ["noindex over"]);
}

#[test]
fn pages_that_have_moved_and_left_a_stub_raise_nothing() {
    let site = AlertedSite::new();
    assert_eq!(site.alerts(), NONE);
    let stub = format!("{NOINDEX}<meta http-equiv=refresh content='0; url=/about.html'>");
    assert_eq!(site.publish(&POSTS[..2], &stub).alerts(), NONE);
}

#[test]
fn canonicals_on_another_host_are_told_with_that_host() {
    let site = AlertedSite::new();
    site.project.write("sitemend.toml", site.project.read("sitemend.toml") + "\ncrawl.external = false");
    assert_eq!(site.alerts(), NONE);
    site.publish(&POSTS, "<link rel=canonical href=https://staging.invalid/>");
    let said = site.project.run(&["sweep"]).exits(0).stdout;
    assert!(said.contains("the canonical address of 3 pages moved to staging.invalid"), "{said}");
    assert_eq!(site.alerts(), ["canonical"]);
    assert_eq!(site.publish(&POSTS, "").alerts(), ["canonical over"]);
}

#[test]
fn robots_txt_counts_for_search_engines_whether_or_not_it_binds_sitemend() {
    let site = AlertedSite::new();
    assert_eq!(site.alerts(), NONE);
    site.project.write("public/robots.txt", "User-agent: sitemend\nUser-agent: otherbot\nDisallow: /about");
    assert_eq!(site.alerts(), NONE);
    for agent in ["Googlebot", "*"] {
        site.project.write("public/robots.txt", format!("User-agent: {agent}\nDisallow: /blog/"));
        assert_eq!(site.alerts(), ["robots-txt"], "{agent}");
        site.remove("public/robots.txt");
        assert_eq!(site.alerts(), ["robots-txt over"], "{agent}");
    }
}

#[test]
fn a_robots_txt_that_stops_the_crawl_is_told_too() {
    let site = AlertedSite::new();
    assert_eq!(site.alerts(), NONE);
    site.project.write("public/robots.txt", "User-agent: *\nDisallow: /");
    site.project.run(&["sweep"]).refuses(&["robots.txt now forbids Bing and Google to read 5 pages: the start page, "]);
    assert_eq!(site.alerts(), ["robots-txt", "sweep-failed"]);
    site.remove("public/robots.txt");
    assert_eq!(site.alerts(), ["robots-txt over"]);
}

#[test]
fn a_sweep_of_part_of_the_site_neither_raises_nor_ends_an_alert() {
    let site = AlertedSite::new();
    let notices = |flags: &[&str]| site.project.json(&[&["sweep"], flags].concat())["notices"].to_string();
    assert!(!notices(&[]).contains("Alert"));
    site.publish(&POSTS, NOINDEX);
    assert!(!notices(&["--exclude", "/about.html"]).contains("Alert"));
    assert!(notices(&[]).contains("3 pages turned `noindex`"));
    assert!(!notices(&["--exclude", "/blog/*"]).contains("Alert over"));
    // This passes the ledger through an export and an import.
    site.project.age(1);
    let report = site.project.run(&["report"]).exits(0).stdout;
    assert!(report.contains("asked search engines not to list 3 pages, including “On blog/a”"), "{report}");
    site.publish(&POSTS, "");
    assert!(notices(&[]).contains("Alert over: `noindex` is gone from 3 pages"));
    assert!(!notices(&[]).contains("Alert"));
}

#[test]
fn a_certificate_with_under_14_days_is_told_until_it_is_renewed() {
    let site = AlertedSite::served_by(|project| {
        let root = project.root().display();
        Nginx::issue_certificate(project.root(), 13);
        // With a variable in their paths, nginx reads the two files at each handshake.
        let mut nginx = Nginx::start(&format!(
            "map $host $keys {{ default {root}; }} server {{ listen 127.0.0.1:PORT ssl; root {root}/public;
             ssl_certificate $keys/site.pem; ssl_certificate_key $keys/site.key; }}"
        ));
        nginx.origin = nginx.origin.replace("http", "https");
        nginx
    });
    assert_eq!(site.alerts(), ["certificate"]);
    let said = site.project.run(&["sweep"]).exits(0).stdout;
    let day = (jiff::Timestamp::now() + Duration::from_hours(13 * 24)).strftime("%Y-%m-%d");
    assert!(said.contains(&format!("certificate expires on {day}")), "{said}");
    Nginx::issue_certificate(site.project.root(), 15);
    assert_eq!(site.alerts(), ["certificate over"]);
}

#[test]
fn the_wordpress_setting_that_discourages_search_engines_is_told_although_it_takes_the_sitemap_away() {
    let (wordpress, project) = (WordPress::start(), Project::new());
    wordpress.post("hours", "<p>We open at nine.</p>");
    project.write("sitemend.toml", format!("url = '{}'\nrender.mode = 'never'\ncrawl.external = false", wordpress.url));
    let sweep_with_public = |is_public: u8| {
        wordpress.php(&format!("return update_option('blog_public', '{is_public}');"));
        project.run(&["sweep"]).stdout
    };
    assert!(!sweep_with_public(1).contains("Alert"));
    let said = sweep_with_public(0);
    assert!(said.contains("turned `noindex`") && said.contains("the start page") && said.contains("sitemap"), "{said}");
    assert!(sweep_with_public(1).contains("Alert over"));
}
