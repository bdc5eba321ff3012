//! Known addresses, and every guard on unlinking.

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::LedgerCommands;

const DEAD: &str = "dead-link: /a/";

#[test]
fn no_guarded_link_is_removed() {
    let blog = Blog::new();
    let origin = &blog.server.origin;
    blog.post("coming", "---\ndraft: true\n---\nSoon.\n");
    let sitemap = format!(
        "<urlset xmlns='http://www.sitemaps.org/schemas/sitemap/0.9'><url><loc>{origin}/listed/</loc></url></urlset>"
    );
    blog.server.answer("/sitemap.xml", 200, &sitemap);
    blog.server.answer("/forward/", 301, "/coming/");
    let guarded = [
        ("a", "[soon](/coming/)", "belongs to the draft"),
        ("b", "[soon](/forward/)", "belongs to the draft"),
        ("c", "[listed](/listed/)", "the sitemap lists it"),
        ("d", "[us](/abuot/)", "slip for /about/"),
        ("e", "![picture](/missing.png)", "never removed"),
        ("f", "[the team](/about/#team)", "missing fragment is never removed"),
        ("h", "[maps](www.example.org/maps)", "meant for https://www.example.org/maps"),
        ("g", "[{site}/gone/](/gone/)", "text is its address"),
    ];
    blog.configure("heal", "[[host]]\nname = 'www.example.org'\nskip = true");
    guarded.iter().for_each(|(name, link, _)| _ = blog.post(name, &format!("See {link}.\n")));
    blog.sweep();
    blog.heal();
    for (name, link, reason) in guarded {
        blog.assert_bug(&format!("dead-link: /{name}/"), "blocked", reason);
        assert_eq!(blog.source(name), format!("See {link}.\n"));
    }
}

#[test]
fn by_default_a_link_to_the_site_is_kept_until_it_answers_410_and_has_had_its_strikes() {
    let (blog, source) = (Blog::new(), "See [this](/gone/) and [that](/vanished/).\n");
    blog.configure_as_default("[heal]\nstrikes = 3\nstrike-span = '0s'").post("a", source).sweep();
    blog.heal();
    blog.assert_bug(DEAD, "blocked", "the page may have moved");
    blog.server.answer("/gone/", 410, "Gone for good.");
    blog.sweep();
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "(2 of 3 so far)");
    assert_eq!(blog.source("a"), source);
    blog.sweep();
    blog.heal();
    assert_eq!(blog.source("a"), "See this and [that](/vanished/).\n");
}

#[test]
fn a_page_that_was_ever_alive_needs_its_strikes() {
    let blog = Blog::new();
    blog.server.answer("/shop/", 200, "The shop is open.");
    blog.post("a", "See [the shop](/shop/).\n").sweep();
    blog.server.forget("/shop/");
    for strike in ["(1 of 3 so far)", "(2 of 3 so far)"] {
        blog.sweep();
        blog.heal();
        blog.assert_bug(DEAD, "waiting", strike);
    }
}

#[test]
fn an_order_for_one_link_leaves_the_pages_other_links_alone() {
    let blog = Blog::new();
    blog.configure("heal", "[redirects]\n'/old/' = '/about/'");
    blog.post("a", "[One](/lost/), [two](/gone/) and [three](/old/).\n").sweep();
    blog.run(&["bugs", "fix", "--target", "/lost/", "--to", "/about/"]).exits(1);
    assert_eq!(blog.source("a"), "[One](/about/), [two](/gone/) and [three](/old/).\n");
    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
}

#[test]
fn the_target_is_asked_for_once_more_before_the_write() {
    let blog = Blog::new();
    blog.post("a", "See [this](/gone/).\n").sweep();
    blog.server.answer("/gone/", 403, "Not for you.");
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "could not be proven dead");
    blog.server.answer("/gone/", 200, "The page is back.");
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("resolved {DEAD}")], "See [this](/gone/).\n".into()));
}

#[test]
fn nothing_is_unlinked_until_a_sweep_has_seen_the_whole_site() {
    let blog = Blog::new();
    blog.post("a", "See [this](/gone/) and [that](/far/).\n");
    blog.server.answer("/", 200, "The front page leads to <a href='/a/'>one post</a>.");
    blog.server.answer("/far/", 200, "And <a href='/farther/'>farther</a>.");
    blog.server.answer("/farther/", 200, "And <a href='/about/'>still farther</a>.");
    blog.json(&["sweep", "--max-pages", "3"]);
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "no sweep has reached the whole site");
    blog.sweep();
    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
}

#[test]
fn a_known_address_must_itself_answer_200() {
    let blog = Blog::new();
    blog.post("new", "<h2 id=part>The new page</h2>\n")
        .post("a", "See [this](/old/#part) and [that](/old/#cut).\n")
        .sweep();
    blog.server.answer("/hop/", 301, "/about/");
    for (new, reason) in [("/nowhere/", "is dead"), ("/hop/", "redirects to")] {
        blog.configure("heal", &format!("[redirects]\n'/old' = '{new}'")).heal();
        blog.assert_bug(DEAD, "blocked", reason);
    }
    // A blocked bug is in the pool again once the settings differ.
    assert!(blog.heal().is_empty());
    assert_eq!(blog.configure("heal", "[redirects]\n'/old' = '/new/'").heal(), [format!("healed {DEAD}")]);
    assert_eq!(blog.source("a"), "See [this](/new/#part) and [that](/new/).\n");
}

fn linking_elsewhere(settings: &str) -> (Blog, BlogServer) {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    blog.configure("heal", &settings.replace("{other}", &other.origin));
    blog.post("a", &format!("---\ndate: 2019-03-04\n---\nSee [this]({}/x).\n", other.origin)).sweep();
    (blog, other)
}

#[test]
fn another_hosts_page_needs_three_strikes_over_six_days_with_no_life_between() {
    let (blog, other) = linking_elsewhere("");
    blog.age(7 * 24);
    blog.sweep();
    blog.age(7 * 24);
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "(2 of 3 so far)");

    other.answer("/x", 200, "Back for a day.");
    blog.sweep();
    other.forget("/x");
    for hours in [48, 48, 24] {
        blog.sweep();
        blog.age(hours);
    }
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "(3 of 3 so far)");
    blog.age(25);
    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
    assert!(blog.source("a").ends_with("See this.\n"));
}

const AT_ONCE: &str = "[heal]\nstrikes = 1\nstrike-span = '0s'\n";

#[test]
fn the_config_can_keep_other_hosts_links() {
    for (settings, reason) in [
        ("dead-external = 'hold'", "dead-external"),
        ("[[host]]\nname = '127.0.0.2'\nunlink = false", "[[host]] unlink"),
    ] {
        let (blog, _other) = linking_elsewhere(&format!("{AT_ONCE}{settings}"));
        blog.heal();
        blog.assert_bug(DEAD, "blocked", reason);
    }
}

#[test]
fn a_redirect_to_another_hosts_dead_page_needs_strikes_too() {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    blog.server.answer("/go/shop/", 302, &format!("{}/x", other.origin));
    blog.post("a", "Buy [this](/go/shop/).\n").sweep();
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "(1 of 3 so far)");
}

#[test]
fn archive_links_to_the_good_snapshot_nearest_the_posts_date() {
    let (blog, other) =
        linking_elsewhere(&format!("{AT_ONCE}dead-external = 'archive'\narchive-api = '{{other}}/wayback/available'"));
    let snapshot = format!("{}/web/20190301000000/x", other.origin);
    let closest = |status| {
        format!(
            r#"{{"archived_snapshots": {{"closest": {{"available": true, "url": "{snapshot}", "timestamp": "20190301000000", "status": "{status}"}}}}}}"#
        )
    };
    other.answer("/web/20190301000000/x", 200, "The page as it was.");
    for (status, answer, verdict, reason) in [
        (429, "Slow down.", "waiting", "cannot be asked"),
        (200, "Not JSON.", "waiting", "cannot be asked"),
        (200, r#"{"archived_snapshots": {}}"#, "waiting", "no snapshot of it yet"),
        (200, &closest(404), "blocked", "no good snapshot"),
        (200, &closest(200), "healed", ""),
    ] {
        other.answer("/wayback/available", status, answer);
        blog.json(&["heal", "1"]);
        blog.assert_bug(DEAD, verdict, reason);
    }
    assert!(blog.source("a").ends_with(&format!("See [this]({snapshot}).\n")));
    assert!(other.state().requests.iter().any(|request| request.contains("%2Fx&timestamp=20190304")));
}

/// Returns a blog that links to twelve pages of another host, which have all just died.
fn in_an_outage() -> (Blog, BlogServer, Vec<String>) {
    let (blog, other) = (Blog::new(), BlogServer::other_host());
    let paths: Vec<String> = (0..12).map(|number| format!("/shop/{number}")).collect();
    paths.iter().for_each(|path| other.answer(path, 200, &format!("The item {path} of the shop.")));
    let links: String = paths.iter().map(|path| format!("[item]({}{path})\n", other.origin)).collect();
    assert_eq!(blog.configure("heal", AT_ONCE).post("a", &links).sweep(), [0, 0, 0]);
    paths.iter().for_each(|path| other.forget(path));
    blog.post("b", "A cafÃ© by the sea.\n");
    assert!(blog.run(&["sweep"]).exits(1).stdout.contains("outage"));
    (blog, other, paths)
}

#[test]
fn an_outage_stops_dead_link_repairs_until_a_sweep_finds_it_over() {
    let (blog, other, paths) = in_an_outage();
    blog.configure("heal", "");
    assert_eq!(blog.heal(), [format!("waiting {DEAD}"), "healed encoding-artifact: /b/".into()]);
    blog.sweep();
    blog.json(&["sweep", "--max-pages", "1"]);
    blog.heal();
    blog.assert_bug(DEAD, "waiting", "outage");
    blog.configure("heal", AT_ONCE);
    paths[1..].iter().for_each(|path| other.answer(path, 200, &format!("The item {path} of the shop.")));
    blog.sweep();
    assert_eq!(blog.heal(), [format!("healed {DEAD}")]);
    assert!(blog.source("a").starts_with(&format!("item\n[item]({}/shop/1)", other.origin)));
}

#[test]
fn a_person_can_end_an_outage() {
    let (blog, _other, _) = in_an_outage();
    blog.run(&["bugs", "retry", "--outage"]).exits(0);
    assert!(!blog.run(&["sweep"]).stdout.contains("outage"));
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), "item\n".repeat(12));
}
