//! Only a healthy site is believed, and a healthy site is never called anything else.

use std::ops::Range;

use serde_json::Value;

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;

const SWEEP: [&str; 3] = ["sweep", "--format", "json"];
const AUDIT: [&str; 3] = ["audit", "--format", "json"];
/// This wall is in a language whose words sitemend does not know, in the site's theme, and with a request id.
const WALL: &str = "raw = '<title>Hetki vain</title><a href=/>Etusivu</a><p>Palaamme pian. {path} r{next}'";
const NOTICE: &str = "raw = '<title>Down for maintenance</title><p>Please come again.'";
const SHELL: &str = "raw = '<title>Acme</title><div id=app></div><script>1</script>'";
/// No two addresses show these walls alike. The last is an app's empty shell.
const UNEVEN_WALLS: [&str; 4] = [
    "raw = '<title>The page {path}</title><a href=/>Etusivu</a><h2>Hetki vain</h2>'",
    "raw = '<title>The page {path}</title><a href=/>Home</a><h1>The page {path}</h1><p>We are down for maintenance.'",
    "raw = '<h1>Hetki vain</h1><a href=/>Etusivu</a><p>Viite {word}'",
    SHELL,
];
/// This body gives each page two bugs.
const FAULTY: &str = "A cafÃ©. <a href=/gone>Gone</a>";

/// A site with a front page, and pages from `/p/0` on.
struct ScriptedSite {
    host: ScriptedHost,
    project: Project,
}

fn links(prefix: &str, pages: usize) -> String {
    (0..pages).map(|number| format!("<a href={prefix}{number}>On</a> ")).collect()
}

impl ScriptedSite {
    fn new(pages: usize, body: &str, settings: &str) -> Self {
        let (host, project) = (ScriptedHost::empty(), Project::new());
        host.name("links", &links("/p/", pages));
        host.name("body", body);
        let start = format!("url = '{}'\nrender.mode = 'never'\ncrawl.concurrency = 1\n", host.origin);
        project.write("sitemend.toml", start + settings);
        let site = Self { host, project };
        site.restore();
        site
    }

    fn swept(pages: usize, body: &str, settings: &str) -> Self {
        let site = Self::new(pages, body, settings);
        site.project.sweep();
        site
    }

    fn restore(&self) {
        self.host.set("'/' = '{links}'\n'/p/*' = '{body}'\n'/*' = { status = 404 }");
    }

    /// Makes every address give this reply, once the host has had so many more requests.
    fn replace(&self, after: usize, reply: &str) {
        let instead = format!("{{ if-after = {}, {reply} }}", self.host.requests("*").len() + after);
        self.host.set(&format!("'/' = [{instead}, '{{links}}']\n'/p/*' = [{instead}, '{{body}}']\n'/*' = [{instead}]"));
    }

    /// Makes these pages give this reply, each with a word of its own.
    fn cover(&self, pages: Range<u8>, reply: &str) {
        for page in pages {
            let reply = reply.replace("{word}", &char::from(b'a' + page).to_string());
            self.host.set(&format!("'/p/{page}' = {{ {reply} }}"));
        }
    }

    fn remove(&self, pages: impl IntoIterator<Item = usize>) {
        pages.into_iter().for_each(|page| self.host.set(&format!("'/p/{page}' = {{ status = 404 }}")));
    }

    /// Returns all that an outage must leave alone.
    fn knowledge(&self) -> Vec<Value> {
        let bugs = self.project.json(&["bugs", "--all"]);
        let of_bug = |bug: &Value| [bug["status"].clone(), bug["occurrences"].clone()];
        let survey = &self.project.rows("survey")[0];
        let inventory = ["routes", "sitemap", "alive", "pages"].map(|part| survey[part].clone());
        bugs["bugs"].as_array().unwrap().iter().flat_map(of_bug).chain(inventory).collect()
    }

    #[track_caller]
    fn fails(&self, command: &[&str], reason: &str) -> CommandOutput {
        let ran = self.project.run(command).exits(2);
        assert!(ran.json()["summary"]["failure"].as_str().is_some_and(|failure| failure.contains(reason)), "{ran:#?}");
        assert!(ran.findings().iter().all(|finding| finding.starts_with("encoding-artifact")), "{ran:#?}");
        ran
    }

    #[track_caller]
    fn is_healthy(&self) {
        for command in [AUDIT, SWEEP] {
            let ran = self.project.run(&command);
            assert!(ran.code != Some(2) && ran.json()["summary"]["complete"] == true, "{ran:#?}");
        }
    }
}

#[test]
fn an_outage_that_begins_at_any_request_changes_nothing_that_was_known() {
    let away = "status = 302, headers = { location = '/hetki' }";
    for (reply, step) in [("status = 404", 3), (WALL, 1), (NOTICE, 5), (away, 4)] {
        let site = ScriptedSite::swept(4, FAULTY, "");
        site.host.set(&format!("'/hetki' = {{ {WALL} }}"));
        let (before, requests) = (site.knowledge(), site.host.requests("*").len());
        for after in (0..requests).step_by(step) {
            site.replace(after, reply);
            let ran = site.project.run(&SWEEP);
            assert_eq!(ran.code, Some(2), "{reply} after {after}: {ran:#?}");
            // A site that is down from the first request on gives no report.
            let findings = if ran.stdout.is_empty() { Vec::new() } else { ran.findings() };
            assert!(findings.iter().all(|found| found.starts_with("encoding")), "{reply} after {after}: {findings:?}");
        }
        assert_eq!(site.knowledge(), before, "{reply}");
        site.restore();
        assert_eq!(site.project.sweep(), [0, 8, 0], "{reply}");
    }
}

#[test]
fn an_audit_knows_an_outage_with_no_memory_of_the_site() {
    for (after, reply, reason) in [
        (0, "raw = '<h1>Hetki vain</h1><p>Palaamme pian.'", "any address"),
        (0, "raw = '<h1>Tervetuloa</h1><p>Kirjaudu. <input type=password><script>1</script>'", "any address"),
        (0, NOTICE, "maintenance page"),
        (0, "raw = '<h1>Hetki</h1><p><a href=https://status.invalid/>Tila</a><script>1</script>'", "any address"),
        (0, "raw = '<title>Acme</title><p>We are down for maintenance.<script>1</script>'", "maintenance page"),
        (0, "status = 302, headers = { location = '/login' }", "any address"),
        (8, WALL, "in place of the site's other pages"),
        (10, "status = 404", "stopped working"),
    ] {
        let site = ScriptedSite::new(8, "", "");
        site.replace(after, reply);
        site.host.set("'/login' = { raw = '<h1>Acme</h1><input type=password><a href=/login>Help</a>' }");
        site.fails(&AUDIT, reason);
    }
}

#[test]
fn a_cached_front_page_does_not_vouch_for_the_rest() {
    let site = ScriptedSite::new(12, "", "");
    site.host.set("'/p/*' = [{ if-after = 12, status = 404 }, '']");
    site.fails(&AUDIT, "pages that used to work fail");

    let site = ScriptedSite::new(12, "", "");
    site.host.set(&format!("'/p/*' = [{{ if-after = 6, {WALL} }}, '']\n'/*' = [{{ if-after = 6, {WALL} }}]"));
    site.fails(&AUDIT, "could not be read");
}

#[test]
fn a_notice_on_the_front_page_alone_closes_none_of_its_bugs() {
    let site = ScriptedSite::new(3, FAULTY, "");
    site.host.name("links", &(links("/p/", 3) + FAULTY));
    site.project.sweep();
    site.host.set("'/' = { raw = '<h1>Down for maintenance</h1><a href=/p/0>Meanwhile</a>' }");
    assert_eq!(site.project.sweep(), [0, 6, 0]);
}

#[test]
fn every_format_says_that_the_run_failed() {
    let site = ScriptedSite::new(12, "", "");
    site.host.set("'/p/*' = { status = 403 }");
    for format in ["human", "json", "jsonl", "csv", "markdown", "sarif", "junit", "html", "github", "gitlab"] {
        let text = site.project.run(&["audit", "--format", format]).exits(2).stdout.to_lowercase();
        assert!(text.contains("the run failed") && text.contains("refused 12 pages"), "{format}: {text}");
        assert!(format == "html" || !text.contains("no findings"), "{format}: {text}");
    }
}

#[test]
fn a_budget_makes_a_run_partial_and_no_failure() {
    let site = ScriptedSite::swept(12, "", "");
    for command in ["audit", "sweep"] {
        let ran = site.project.run(&[command, "--max-pages", "2"]).exits(0);
        assert!(ran.stdout.contains("Nothing to fix so far, in a partial run."), "{ran:#?}");
    }
}

#[test]
fn a_healthy_site_is_not_called_unhealthy() {
    let site = ScriptedSite::swept(8, FAULTY, "");
    for routes in [
        // A redesign, a front page with a clock, many old dead links, and soft 404s.
        "'/' = { raw = '<h1>All new</h1>{links}' }\n'/p/*' = { raw = '<h1>New look for {path}</h1><p>Other words.' }",
        "'/' = [{ if-first = 7, raw = '<h1>Noon</h1>{links}' }, { if-first = 9, raw = '<h1>One</h1>{links}' }, '{links}']",
        &format!("'/p/1' = '{}'", links("/old/", 40)),
        "'/*' = { raw = '<title>Oops</title><p>Nothing is here.' }",
        // An application that fails on what it does not know, its sitemap's address too.
        "'/p/1' = ''\n'/robots.txt' = { status = 404 }\n'/*' = { status = 500 }",
    ] {
        site.host.set(routes);
        site.is_healthy();
    }
    for heading in ["Bakery", "Scheduled maintenance for your boiler"] {
        let shop = ScriptedSite::new(0, "", "");
        shop.replace(0, &format!("raw = '<h1>{heading}</h1><p>Open from six. <a href=/>Start</a>'"));
        shop.is_healthy();
        shop.is_healthy();
    }

    let app = ScriptedSite::new(0, "", "");
    app.replace(0, "raw = '<title>App</title><p>Loading, please wait.</p><script>1</script>'");
    app.host.set("'/sitemap.xml' = { type = 'text/plain', raw = \"{site}/a\\n{site}/b\" }");
    app.is_healthy();
}

#[test]
fn a_spell_that_ends_within_the_crawl_closes_and_files_nothing() {
    for reply in [WALL, "status = 404", "status = 301, headers = { location = '/hetki' }"] {
        let site = ScriptedSite::swept(6, FAULTY, "");
        site.host.set(&format!("'/hetki' = {{ {WALL} }}"));
        // A death takes two requests.
        let lasts = if reply.contains("404") { 2 } else { 1 };
        for (path, usual) in [("/p/1", "'{body}'"), ("/p/2", "'{body}'"), ("/gone", "{ status = 404 }")] {
            let first = site.host.requests(path).len() + lasts;
            site.host.set(&format!("'{path}' = [{{ if-first = {first}, {reply} }}, {usual}]"));
        }
        assert_eq!(site.project.sweep(), [0, 12, 0], "{reply}");
    }
}

#[test]
fn a_wall_before_a_few_pages_keeps_their_bugs_until_it_has_lasted() {
    let site = ScriptedSite::swept(8, FAULTY, "");
    (0..3).for_each(|page| site.host.set(&format!("'/p/{page}' = {{ {WALL} }}")));
    site.host.set(&format!("'/p/3' = {{ {NOTICE} }}"));
    for _ in 0..3 {
        let report = site.project.json(&["sweep"]);
        assert_eq!((&report["bugs"]["resolved"], &report["summary"]["complete"]), (&0.into(), &false.into()));
        assert_eq!(report["unverified"].as_array().unwrap().len(), 4);
        site.project.age(72);
    }
    assert_eq!(site.project.sweep(), [0, 8, 8]);
}

#[test]
fn a_failing_sitemap_fails_the_sweep_and_is_not_forgotten() {
    let listing =
        "'/sitemap.xml' = { type = 'text/xml', raw = '<urlset><url><loc>{site}/p/orphan</loc></url></urlset>' }";
    let site = ScriptedSite::new(2, FAULTY, "");
    site.host.set(listing);
    site.project.sweep();
    let before = site.knowledge();
    for reply in ["status = 503", "status = 404", NOTICE] {
        site.host.set(&format!("'/sitemap.xml' = {{ {reply} }}"));
        site.fails(&SWEEP, "sitemap");
    }
    assert_eq!(site.knowledge(), before);
    site.project.run(&["bugs", "retry", "--outage"]).exits(0);
    site.is_healthy();
}

#[test]
fn a_person_can_accept_a_restructured_site() {
    // Most pages with their links, most without, and a section.
    for (pages, linked, removed) in [(8, 8, 0..6), (8, 2, 2..8), (30, 30, 0..12)] {
        let site = ScriptedSite::swept(pages, "A cafÃ©.", "");
        let before = site.knowledge();
        site.host.name("links", &links("/p/", linked));
        site.remove(removed.clone());
        assert!(site.fails(&SWEEP, "").stdout.contains("bugs retry --outage"));
        site.project.run(&["sweep", "--max-pages", "1"]);
        assert_eq!(site.knowledge(), before);

        site.project.run(&["bugs", "retry", "--outage"]).exits(0);
        let report = site.project.json(&["sweep"]);
        assert_eq!(report["bugs"]["resolved"], removed.len());
        assert_eq!(report["bugs"]["novel"], usize::from(linked == pages));
        site.project.run(&["bugs", "retry", "--outage"]).refuses(&["no outage"]);
    }
}

#[test]
fn pages_that_vanish_with_their_links_are_missed() {
    let site = ScriptedSite::swept(8, "", "");
    site.host.set("'/' = 'Welcome to this web server.'\n'/p/*' = { status = 404 }");
    site.fails(&SWEEP, "8 of the site's 9 known pages");
}

#[test]
fn a_sweep_accepts_lost_pages_over_the_strikes_and_never_a_wall() {
    let (site, walled) = (ScriptedSite::swept(8, "", ""), ScriptedSite::swept(8, "", ""));
    site.remove(0..6);
    walled.replace(0, WALL);
    for hours in [0, 0, 72, 72] {
        site.fails(&SWEEP, "could not be read");
        walled.fails(&SWEEP, "start page");
        [&site, &walled].iter().for_each(|site| site.project.age(hours));
    }
    assert_eq!(site.project.run(&SWEEP).exits(1).findings(), ["dead-link /"]);
    walled.fails(&SWEEP, "start page");
}

#[test]
fn many_deaths_on_another_host_are_reported_and_get_no_strike() {
    let other = ScriptedHost::start("'/*' = 'Here'");
    let site = ScriptedSite::swept(1, &links(&other.url("/"), 12), "");
    other.set("'/*' = { status = 404 }");
    assert!(site.project.run(&["sweep"]).exits(1).stdout.contains("outage"));
    let strikes = || site.project.rows("bug")[0]["occurrences"][0]["strikes"]["count"].clone();
    assert_eq!(strikes(), Value::Null);
    site.project.run(&["bugs", "retry", "--outage"]).exits(0);
    assert!(!site.project.run(&["sweep"]).exits(1).stdout.contains("outage"));
    assert_eq!(strikes(), 1);
}

#[test]
fn every_request_names_a_language_unless_the_config_does() {
    for (settings, language) in [("", "en-US"), ("crawl.headers.accept-language = 'fi'", "fi")] {
        let site = ScriptedSite::swept(1, "", settings);
        assert!(site.host.requests("*").iter().all(|request| request.headers["accept-language"].starts_with(language)));
    }
}

#[test]
fn a_wall_that_differs_from_page_to_page_closes_no_bug() {
    for wall in UNEVEN_WALLS {
        let site = ScriptedSite::swept(8, FAULTY, "");
        site.cover(0..3, wall);
        assert_eq!(site.project.sweep(), [0, 10, 0], "{wall}");

        let site = ScriptedSite::swept(8, FAULTY, "");
        let before = site.knowledge();
        for after in [0, 9] {
            site.replace(after, wall);
            site.fails(&SWEEP, "start page");
        }
        assert_eq!(site.knowledge(), before, "{wall}");
    }
}

#[test]
fn a_wall_with_nothing_constant_is_known_by_the_404_that_it_hides() {
    let site = ScriptedSite::swept(2, FAULTY, "");
    let wall = |word: &str| format!("{{ raw = '<h1>{word}</h1><a href=/>Etusivu</a><p>Viite {word}' }}");
    let routes = [("/", "yksi"), ("/p/0", "kaksi"), ("/p/1", "kolme"), ("/*", "muu")];
    routes.iter().for_each(|(path, word)| site.host.set(&format!("'{path}' = {}", wall(word))));
    site.fails(&SWEEP, "any address now answers");
    site.project.run(&["bugs", "retry", "--outage"]).exits(0);
    assert_eq!(site.project.json(&["sweep"])["summary"]["failure"], Value::Null);
}

#[test]
fn a_site_that_becomes_an_app_is_accepted_once() {
    let site = ScriptedSite::swept(8, "", "");
    site.replace(0, SHELL);
    site.fails(&SWEEP, "start page");
    site.project.run(&["bugs", "retry", "--outage"]).exits(0);
    site.is_healthy();
    site.replace(0, &SHELL.replace("Acme", "Acme Two"));
    site.is_healthy();
}

#[test]
fn a_page_that_gives_way_to_a_file_or_another_site_is_unread() {
    let other = ScriptedHost::start("'/*' = 'Status'");
    let (text, away) = (
        "type = 'text/plain', raw = 'Hetki vain'",
        format!("status = 302, headers = {{ location = '{}' }}", other.url("/")),
    );
    for (reply, settings) in [(text, ""), (&away, ""), (&away, "crawl.external = false")] {
        let site = ScriptedSite::swept(8, FAULTY, settings);
        let before = site.knowledge();
        site.replace(9, reply);
        site.fails(&SWEEP, "stopped working");
        site.restore();
        site.cover(0..8, reply);
        site.fails(&SWEEP, "could not be read");
        assert_eq!(site.knowledge(), before, "{reply}");
        site.project.run(&["bugs", "retry", "--outage"]).exits(0);
        assert_eq!(site.project.json(&["sweep"])["summary"]["failure"], Value::Null);
    }
}

#[test]
fn a_dead_address_is_not_back_while_any_address_answers_as_it_does() {
    for reply in ["type = 'text/plain', raw = 'Hetki vain'", "status = 302, headers = { location = '/login' }"] {
        let site = ScriptedSite::swept(2, FAULTY, "");
        site.host.set(&format!("'/login' = '<input type=password>'\n'/*' = {{ {reply} }}"));
        assert_eq!([site.project.sweep(), site.project.sweep()], [[0, 2, 0]; 2], "{reply}");
        site.host.set("'/gone' = 'It is back.'");
        assert_eq!(site.project.sweep(), [0, 2, 2], "{reply}");
    }
}

#[test]
fn a_known_page_about_maintenance_is_healed() {
    let html = |text: &str| format!("<meta charset=utf-8><h1>Maintenance mode</h1><p>Turn it on in the {text}.</p>");
    let site = ScriptedSite::new(0, "", "mode = 'heal'\ncms = { kind = 'files', root = 'content' }");
    site.project.write("content/mode.html", html("cafÃ©"));
    site.host.set(&format!("'/' = '<a href=/mode.html>On</a>'\n'/mode.html' = {{ raw = '{}' }}", html("cafÃ©")));
    assert_eq!(site.project.sweep(), [1, 0, 0]);
    site.project.heal();
    site.host.set(&format!("'/mode.html' = {{ raw = '{}' }}", html("café")));
    site.project.age(1);
    assert_eq!(site.project.heal(), ["healed encoding-artifact: /mode.html"]);
}

#[test]
fn a_site_that_is_down_leaves_no_earlier_report_in_place() {
    let site = ScriptedSite::new(1, "", "");
    for command in ["audit", "sweep"] {
        for reply in ["status = 502", "drop = true"] {
            site.project.write("report.md", "Nothing to fix");
            site.replace(0, reply);
            site.project.run(&[command, "--output", "report.md"]).refuses(&["cannot"]);
            let report = site.project.read("report.md");
            assert!(report.contains("The run failed") && !report.contains("Nothing to fix"), "{report}");
        }
    }
}

#[test]
fn a_large_members_area_hides_no_dead_link() {
    let site = ScriptedSite::new(6, "", "");
    site.host.name("links", &(links("/p/", 6) + &links("/members/", 12) + "<a href=/gone>Gone</a>"));
    site.host.set("'/members/*' = { status = 403 }");
    for command in [AUDIT, SWEEP, SWEEP] {
        assert_eq!(site.project.run(&command).exits(1).findings(), ["dead-link /"]);
    }
}

#[test]
fn a_password_in_the_address_of_a_sitemap_is_masked() {
    let site = ScriptedSite::new(1, "", "");
    let sitemap = site.host.url("/map.xml").replace("://", "://ann:sesame@");
    site.host.set(&format!("'/robots.txt' = {{ type = 'text/plain', raw = 'Sitemap: {sitemap}' }}"));
    for status in [404, 503] {
        site.host.set(&format!("'/map.xml' = {{ status = {status} }}"));
        let ran = site.project.run(&AUDIT);
        assert!(ran.stdout.contains("/map.xml") && !format!("{ran:?}").contains("sesame"), "{ran:#?}");
    }
}
