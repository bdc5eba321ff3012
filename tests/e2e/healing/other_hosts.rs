//! Links to other hosts that are probably gone, and the archive's copies.

use serde_json::{Value, json};

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::LedgerCommands;

const BUG: &str = "dead-link: /a/";
const PARKED: &str = "<h1>This domain is for sale</h1><p>Buy this domain.";
const ARTICLE: &str = "<h1>Tides</h1><p>High water comes twice a day.";
const AT_ONCE: &str = "[heal]\nstrikes = 1\nstrike-span = '0s'\n";
const DAY: i64 = 24;

/// A blog whose post `a` links to `/tides` on another host, and an archive that has nothing yet.
struct LinkingBlog {
    blog: Blog,
    other: BlogServer,
    archive: BlogServer,
    link: String,
}

impl LinkingBlog {
    /// `settings` are keys of `[heal]`.
    fn new(settings: &str, status: u16, text: &str) -> Self {
        let (blog, other, archive) = (Blog::new(), BlogServer::other_host(), BlogServer::other_host());
        let link = format!("{}/tides", other.origin);
        other.answer("/tides", status, text);
        archive.answer("/wayback/available", 200, r#"{"archived_snapshots": {}}"#);
        blog.configure("heal", &format!("{AT_ONCE}archive-api = '{}/wayback/available'\n{settings}", archive.origin));
        blog.post("a", &format!("See [this]({link}).\n"));
        Self { blog, other, archive, link }
    }

    /// Makes the availability API name a snapshot, and returns its address.
    fn name_snapshot(&self, stamp: &str, text: &str) -> String {
        let url = self.add_snapshot(stamp, text);
        let closest = json!({ "available": true, "status": "200", "url": url, "timestamp": stamp });
        let answer = json!({ "archived_snapshots": { "closest": closest } });
        self.archive.answer("/wayback/available", 200, &answer.to_string());
        url
    }

    fn add_snapshot(&self, stamp: &str, text: &str) -> String {
        let path = format!("/web/{stamp}/{}", self.link);
        self.archive.answer(&path, 200, text);
        format!("{}{path}", self.archive.origin)
    }

    fn occurrence(&self) -> Value {
        self.blog.bug(BUG)["occurrences"][0].clone()
    }

    fn is_untouched(&self) -> bool {
        self.blog.source("a") == format!("See [this]({}).\n", self.link)
    }

    /// Sweeps after each of these pauses, and returns how many bugs were new each time.
    fn sweep_after(&self, days: &[i64]) -> Vec<u64> {
        let sweep = |days: &i64| {
            if *days != 0 {
                self.blog.age(days * DAY);
            }
            self.blog.sweep()[0]
        };
        days.iter().map(sweep).collect()
    }
}

#[test]
fn a_sweep_files_a_parked_link_for_a_person_and_calls_nothing_dead() {
    let site = LinkingBlog::new("", 200, PARKED);
    let copy = site.name_snapshot("20190301000000", ARTICLE);
    site.blog.run(&["audit"]).exits(0);
    assert!(site.archive.state().requests.is_empty());

    let report = site.blog.run(&["sweep", "--format", "json"]).exits(0).json();
    assert_eq!((&report["findings"], &report["unverified"][0]["reason"]), (&json!([]), &json!("a parked domain")));
    assert_eq!(
        report["notices"],
        json!(["Probably gone, and so among the things to fix: 1 link. Decide with `sitemend bugs accept -i`."])
    );
    site.blog.heal();
    let occurrence = site.occurrence();
    assert_eq!(occurrence["message"], "probably gone: a parked domain");
    assert_eq!(occurrence["candidates"][0]["url"], copy);
    assert_eq!(occurrence["candidates"][0]["evidence"], "the archive has a copy from 2019-03-01");
}

#[test]
fn no_setting_changes_a_link_that_is_probably_gone() {
    for policy in ["unlink", "archive"] {
        let site = LinkingBlog::new(&format!("dead-external = '{policy}'"), 200, PARKED);
        site.name_snapshot("20190301000000", ARTICLE);
        site.sweep_after(&[0, 0]);
        site.blog.heal();
        site.blog.assert_bug(BUG, "blocked", "probably gone: a parked domain");
        // Even a 404 needs a sweep's strike first.
        site.other.forget("/tides");
        site.blog.json(&["heal", "1"]);
        assert!(site.is_untouched());
    }
}

#[test]
fn a_dead_link_beside_it_is_still_repaired() {
    let site = LinkingBlog::new("", 200, PARKED);
    site.blog.post("a", &format!("See [this]({0}) and [that]({0}-old).\n", site.link)).sweep();
    site.blog.heal();
    assert_eq!(site.blog.source("a"), format!("See [this]({}) and that.\n", site.link));
    site.blog.assert_bug(BUG, "blocked", "probably gone");
}

#[test]
fn a_person_can_remove_it_repoint_it_or_ignore_it() {
    for (order, source, status) in [
        (&["fix", "--unlink"][..], "See this.\n", "healed"),
        (&["fix", "--to", "/about/"], "See [this](/about/).\n", "healed"),
        (&["ignore"], "See [this]({link}#low).\n", "ignored"),
    ] {
        let site = LinkingBlog::new("", 200, PARKED);
        site.blog.post("a", &format!("See [this]({}#low).\n", site.link)).sweep();
        site.blog.run(&[&["bugs"], order, &["--target", &site.link]].concat()).exits(0);
        assert!(!site.blog.run(&["sweep"]).exits(0).stdout.contains("Filed as probably gone"));
        assert_eq!(site.blog.source("a").replace(&site.link, "{link}").replace("{site}", ""), source);
        site.blog.assert_bug(BUG, status, "");
    }
}

#[test]
fn it_closes_when_the_link_answers_well_or_leaves_the_page() {
    let site = LinkingBlog::new("[crawl]\nexternal-cache = '12h'", 200, PARKED);
    assert_eq!([site.blog.sweep(), site.blog.sweep()], [[1, 0, 0], [0, 1, 0]]);
    site.other.answer("/tides", 403, "No robots.");
    assert_eq!(site.blog.sweep(), [0, 0, 0]);
    site.other.answer("/tides", 200, ARTICLE);
    assert_eq!(site.blog.sweep(), [0, 0, 1]);
    site.other.answer("/tides", 200, PARKED);
    assert_eq!(site.blog.sweep(), [0, 1, 0]);
    assert_eq!(site.blog.post("a", "No link is left.\n").sweep(), [0, 0, 1]);
}

#[test]
fn it_earns_strikes_only_once_it_is_dead_and_loses_them_when_parked() {
    let site = LinkingBlog::new("", 200, PARKED);
    site.blog.configure("heal", "[heal]\nstrikes = 2\nstrike-span = '0s'");
    for _ in 0..2 {
        site.other.answer("/tides", 200, PARKED);
        site.blog.sweep();
        site.blog.heal();
        site.blog.assert_bug(BUG, "blocked", "probably gone");
        site.other.forget("/tides");
        site.blog.sweep();
        site.blog.heal();
        site.blog.assert_bug(BUG, "waiting", "(1 of 2 so far)");
    }
}

#[test]
fn many_parked_links_at_once_are_no_outage() {
    let site = LinkingBlog::new("", 200, ARTICLE);
    let paths: Vec<String> = (0..12).map(|number| format!("/shop/{number}")).collect();
    let links: String = paths.iter().map(|path| format!("[item]({}{path})\n", site.other.origin)).collect();
    site.blog.post("a", &links);
    for text in [ARTICLE, PARKED, PARKED] {
        paths.iter().for_each(|path| site.other.answer(path, 200, text));
        assert!(!site.blog.run(&["sweep"]).exits(0).stdout.contains("outage"));
    }
    assert_eq!(site.blog.bug(BUG)["occurrences"].as_array().unwrap().len(), 12);
}

#[test]
fn a_link_is_filed_after_thirty_unverified_days_with_no_good_answer_between() {
    let site = LinkingBlog::new("", 451, "Not here.");
    assert_eq!(site.sweep_after(&[0, 14, 14]), [0, 0, 0]);
    site.other.answer("/tides", 200, ARTICLE);
    site.blog.sweep();
    site.other.answer("/tides", 451, "Not here.");
    assert_eq!(site.sweep_after(&[0, 14, 14, 3]), [0, 0, 0, 1]);
    let message = "probably gone: unverified for 30 days (451 Unavailable For Legal Reasons)";
    assert_eq!(site.occurrence()["message"], message);
    assert_eq!(site.blog.sweep(), [0, 1, 0]);

    // A good answer to the healer counts too.
    site.other.answer("/tides", 200, ARTICLE);
    assert_eq!(site.blog.heal(), [format!("resolved {BUG}")]);
    site.other.answer("/tides", 451, "Not here.");
    assert_eq!([site.blog.sweep(), site.blog.sweep()], [[0, 0, 0]; 2]);
}

#[test]
fn neither_a_clock_that_jumps_nor_a_failed_sweep_passes_the_days() {
    let site = LinkingBlog::new("", 403, "No robots.");
    assert_eq!(site.sweep_after(&[0, 400]), [0, 0]);
    site.blog.server.state().maintenance_from = Some(site.blog.path("content"));
    site.blog.age(15 * DAY);
    site.blog.run(&["sweep"]).exits(2);
    assert!(site.blog.rows("bug").iter().all(|bug| bug["rule"] != "dead-link"));
    site.blog.server.state().maintenance_from = None;
    site.blog.sweep();
    let message = "probably gone, or only closed to robots: unverified for 30 days (403 Forbidden)";
    assert_eq!(site.occurrence()["message"], message);
}

#[test]
fn a_dead_link_is_offered_the_copy_once_the_archive_names_one() {
    let site = LinkingBlog::new("dead-external = 'hold'", 404, "Gone.");
    site.blog.sweep();
    assert_eq!(site.occurrence()["candidates"], json!([]));
    let copy = site.name_snapshot("20190301000000", ARTICLE);
    site.blog.sweep();
    site.blog.heal();
    let asked = site.archive.state().requests.len();
    site.blog.sweep();
    assert_eq!(
        (&site.occurrence()["candidates"][0]["url"], site.archive.state().requests.len()),
        (&json!(copy), asked)
    );
}

#[test]
fn a_snapshot_of_the_parked_domain_gives_way_to_an_earlier_one_from_the_index() {
    let site = LinkingBlog::new("", 200, PARKED);
    site.name_snapshot("20240301000000", PARKED);
    let good = site.add_snapshot("20150301000000", ARTICLE);
    site.archive.answer("/cdx/search/cdx", 200, r#"[["timestamp"], ["20150301000000"], ["20240301000000"]]"#);
    site.blog.sweep();
    assert_eq!(site.occurrence()["candidates"][0]["url"], good);
}

#[test]
fn an_archive_that_asks_for_a_pause_is_left_alone() {
    let site = LinkingBlog::new("", 404, "Gone.");
    site.archive.answer("/wayback/available", 429, "Slow down.");
    site.blog.post("a", &format!("[One]({0}-1), [two]({0}-2) and [three]({0}-3).\n", site.link));
    assert!(site.blog.run(&["sweep"]).exits(1).stdout.contains("429 Too Many Requests"));
    assert_eq!(site.archive.state().requests.len(), 1);
}

#[test]
fn the_public_archive_is_not_told_of_a_private_address() {
    let (site, proxy) = (LinkingBlog::new("", 404, "Gone."), BlogServer::other_host());
    site.blog.configure("heal", &format!("{AT_ONCE}dead-external = 'archive'"));
    for command in ["sweep", "heal"] {
        // A request for the archive would end at this proxy.
        let ran = site.blog.command(&[command]).env("HTTPS_PROXY", &proxy.origin).output().unwrap();
        assert_eq!(ran.status.code(), Some(1));
    }
    assert!(proxy.state().requests.is_empty());
    site.blog.assert_bug(BUG, "blocked", "is not asked, as its address is not on the public internet");
}

#[test]
fn the_archives_copy_is_accepted_only_for_a_bug_that_is_named() {
    let site = LinkingBlog::new("", 200, PARKED);
    let copy = site.name_snapshot("20190301000000", ARTICLE);
    site.blog.sweep();
    site.blog.run(&["bugs", "accept", "--all"]);
    assert!(site.is_untouched());
    site.blog.run(&["bugs", "accept", "1"]).exits(0);
    assert_eq!(site.blog.source("a"), format!("See [this]({copy}).\n"));
    assert_eq!(site.blog.sweep(), [0, 0, 0]);
}
