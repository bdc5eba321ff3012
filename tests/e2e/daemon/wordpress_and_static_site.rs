//! One daemon over a real WordPress and a static site: a webhook, kills, an outage, and many cycles.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::json;

use super::{Daemon, GARBLED, HEALED};
use crate::support::command::Project;
use crate::support::nginx::Nginx;
use crate::support::quick_or_full;
use crate::support::wordpress::WordPress;

const BLOG: &str = "/api/sites/blog";
const DOCS: &str = "/api/sites/docs";
const PAGES: usize = 12;
/// A listing shows only this start of a post, so a defect after it is on the post's own page only.
const START: &str = "Words that a listing may repeat. ";

struct Sites {
    wordpress: WordPress,
    _nginx: Nginx,
    project: Project,
}

fn page(body: &str) -> String {
    format!("<!doctype html><meta charset=utf-8><title>Docs</title><main><h1>A page of the manual</h1>{body}</main>")
}

fn post(text: &str) -> String {
    format!("<p>{}</p><p>{text}</p>", START.repeat(15))
}

impl Sites {
    /// Every page of the static site links to all the others. While the file `down` exists, they all answer 404.
    fn start(blog: &str, docs: &str) -> Self {
        let (wordpress, project) = (WordPress::start(), Project::new());
        let links: String =
            (0..PAGES).map(|number| format!("<p><a href=\"/{number}.html\">Part {number}</a></p>")).collect();
        (0..PAGES).for_each(|number| _ = project.write(&format!("www/{number}.html"), page(&links)));
        project.write("www/index.html", page(&links));
        let root = project.root().display();
        let nginx = Nginx::start(&format!(
            "server {{ listen 127.0.0.1:PORT; root {root}/www; if (-f {root}/down) {{ return 404; }} }}"
        ));
        let (blog_cms, docs_cms) = (wordpress.cms_section("editor"), "[cms]\nkind = 'files'\nroot = '../www'");
        project.write(
            "sites/blog.toml",
            format!("url = '{}'\nmode = 'heal'\ncrawl.external = false\n{blog}\n{blog_cms}", wordpress.url),
        );
        project.write("sites/docs.toml", format!("url = '{}'\nmode = 'heal'\n{docs}\n{docs_cms}", nginx.origin));
        Self { wordpress, _nginx: nginx, project }
    }

    fn daemon(&self) -> Daemon {
        Daemon::start(&self.project, &["sites", "--chromes", "1"])
    }
}

fn times(daemon: &Daemon, event: &str, site: &str) -> usize {
    daemon.events(event).iter().filter(|line| line["site"] == site).count()
}

/// Waits until the site has had this event so many more times.
#[track_caller]
fn wait_for_more(daemon: &Daemon, event: &str, site: &str, more: usize) {
    let from = times(daemon, event, site);
    (1..=more).for_each(|step| daemon.until(event, || times(daemon, event, site) >= from + step));
}

#[test]
fn wordpress_calls_check_and_a_bad_post_is_healed_with_no_sweep() {
    let sites = Sites::start("heal.dead-internal = 'unlink'", "");
    let (wordpress, daemon) = (&sites.wordpress, sites.daemon());
    daemon.wait_for("swept", 2);
    let check = format!("http://{}{BLOG}/check", daemon.address);
    // The test site may send no request but this one.
    let allow = "add_filter('pre_http_request', fn ($stop, $request, $url) => $url === SITEMEND_CHECK_URL ? false : $stop, 99, 3);";
    wordpress.add_plugin("check", &format!("<?php define('SITEMEND_CHECK_URL', '{check}'); {allow}"));
    wordpress.insert(json!({ "post_status": "draft", "post_title": "draft", "post_content": GARBLED }));
    for number in 0..quick_or_full(1, 10) {
        let made =
            wordpress.post(&format!("new-{number}"), &post(&format!("{GARBLED} <a href=\"/vanished/\">Next</a>")));
        let called = Instant::now();
        daemon.wait_for_bug(BLOG, &format!("healed encoding-artifact: /blog/new-{number}/"));
        println!("healed {:?} after the webhook", called.elapsed());
        daemon.wait_for_bug(BLOG, &format!("waiting dead-link: /blog/new-{number}/"));
        assert_eq!(wordpress.content(made.id), post(&format!("{HEALED} <a href=\"/vanished/\">Next</a>")));
    }
    assert_eq!((daemon.events("swept").len(), daemon.events("checked").len()), (2, quick_or_full(1, 10)));
}

#[test]
fn kills_and_outages_cause_no_twin_no_false_bug_and_no_unlinking() {
    let quick = "schedule = '300ms'\nrender.mode = 'never'";
    let sites = Sites::start(quick, quick);
    let (wordpress, project) = (&sites.wordpress, &sites.project);
    let first = wordpress.post("first", &post("A sound post."));
    let text = |sentence: &str| post(&format!("{sentence} <a href=\"/blog/first/\">First</a>"));
    let posts: Vec<_> = (0..4).map(|number| wordpress.post(&format!("bad-{number}"), &text(GARBLED))).collect();
    let sound = project.read("www/0.html");
    project.write("www/0.html", sound.replace("<h1>", &format!("<p>{GARBLED}</p><h1>")));

    // Killed while it sweeps, and then as soon as it has written to each post.
    let has_run = |daemon: &Daemon| daemon.get(&format!("{BLOG}/runs"))["total"] != 0;
    let daemon = sites.daemon();
    daemon.until("a sweep to begin", || has_run(&daemon));
    drop(daemon);
    for writes in 1..=posts.len() {
        let daemon = sites.daemon();
        daemon.until("a write", || project.path(&format!("sites/.sitemend/sites/blog/undo/{writes:06}.json")).exists());
    }
    let daemon = sites.daemon();
    let healed: Vec<String> = (0..4).map(|number| format!("healed encoding-artifact: /blog/bad-{number}/")).collect();
    daemon.until("the repairs", || {
        daemon.bugs(BLOG) == healed && daemon.bugs(DOCS) == ["healed encoding-artifact: /0.html"]
    });

    wordpress.add_plugin("down", "<?php if (PHP_SAPI !== 'cli') { http_response_code(503); exit; }");
    project.write("down", "");
    for site in ["blog", "docs"] {
        wait_for_more(&daemon, "sweep failed", site, 2);
        assert_eq!(daemon.get(&format!("/api/sites/{site}"))["health"], "failing");
    }
    wordpress.remove_plugin("down");
    std::fs::remove_file(project.path("down")).unwrap();
    ["blog", "docs"].iter().for_each(|site| wait_for_more(&daemon, "swept", site, 2));

    assert_eq!((daemon.bugs(BLOG), daemon.bugs(DOCS)), (healed, vec!["healed encoding-artifact: /0.html".into()]));
    assert!(posts.iter().all(|post| wordpress.content(post.id) == text(HEALED)));
    assert_eq!(wordpress.content(first.id), post("A sound post."));
    assert_eq!(project.read("www/0.html"), sound.replace("<h1>", &format!("<p>{HEALED}</p><h1>")));
    assert!((1..PAGES).all(|number| project.read(&format!("www/{number}.html")) == sound));
    assert_eq!(daemon.get(BLOG)["health"], "clean");
}

/// Returns the daemon's resident kilobytes, open files, and child processes, dead ones included.
#[cfg(target_os = "linux")]
fn usage(daemon: &Daemon) -> [usize; 3] {
    let own = std::path::PathBuf::from(format!("/proc/{}", daemon.process.id()));
    let status = std::fs::read_to_string(own.join("status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    let children = std::process::Command::new("pgrep").args(["-P", &daemon.process.id().to_string()]).output().unwrap();
    let children: BTreeSet<&str> = str::from_utf8(&children.stdout).unwrap().lines().collect();
    [resident.unwrap(), own.join("fd").read_dir().unwrap().count(), children.len()]
}

#[cfg(target_os = "linux")]
#[test]
fn memory_open_files_and_chromes_stay_flat_over_many_cycles() {
    let sites = Sites::start("render.mode = 'never'", "render.pages = ['/app.html']");
    let script = "<script>document.querySelector('main').innerHTML += '<a href=/gone-' + 'away>Next</a>'</script>";
    sites.project.write("www/app.html", page(&format!("<p>A script adds to this page.</p>{script}")));
    sites.project.write("www/index.html", page("<a href=/app.html>The app</a> <a href=/0.html>The manual</a>"));
    sites.wordpress.post("held", &post("<img src=\"/missing.png\" alt=\"\">"));
    let daemon = sites.daemon();
    daemon.wait_for("dispatched", 2);
    daemon.until("a screenshot", || daemon.get(&format!("{DOCS}/bugs/1"))["bugs"][0]["screenshot"] == true);
    let (cycles, mut samples) = (quick_or_full(10, 500), Vec::new());
    for cycle in 1..=cycles {
        [BLOG, DOCS].iter().for_each(|site| _ = daemon.post(&format!("{site}/sweep"), json!({})));
        daemon.until("a cycle", || {
            assert!(usage(&daemon)[2] <= 2, "one Chrome and its watchdog");
            daemon.events("swept").len() == 2 + 2 * cycle
        });
        if cycle % (cycles / 10) == 0 {
            daemon.until("Chrome to end", || usage(&daemon)[2] == 0);
            samples.push(usage(&daemon));
            println!("cycle {cycle}: {:?} KB, files and children", usage(&daemon));
        }
    }
    let least = |samples: &[[usize; 3]], what: usize| samples.iter().map(|sample| sample[what]).min().unwrap();
    let (early, late) = (&samples[2..5], &samples[7..]);
    assert!(least(late, 0) < least(early, 0) * 3 / 2, "{samples:?}");
    // An early sample may have been taken after the idle connections had closed.
    daemon.until("no more open files than at first", || usage(&daemon)[1] <= least(early, 1) + 4);
    assert_eq!((daemon.bugs(BLOG).len(), daemon.bugs(DOCS).len()), (1, 1));
}
