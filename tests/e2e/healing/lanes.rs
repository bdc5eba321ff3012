//! Routing, and the lanes that edit nothing.

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::LedgerCommands;

#[test]
fn the_first_lane_that_matches_wins_and_no_match_holds() {
    let blog = Blog::new();
    let lanes = "[[lane]]\nname = 'hold'\npages = ['/legal/']\n[[lane]]\nname = 'command'\npages = ['/app/']\n[[lane]]\nname = 'post'\nrules = ['encoding-artifact']";
    ["app", "legal", "news"].iter().for_each(|name| _ = blog.post(name, "A cafÃ© by the sea.\n"));
    blog.configure("heal", lanes).post("other", "See [this](/gone/).\n").sweep();
    let pulled = blog.json(&["heal"]);
    let lanes: Vec<_> = pulled["bugs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bug| format!("{} {}", bug["lane"], bug["status"]).replace('"', ""))
        .collect();
    assert_eq!(lanes, ["command blocked", "hold blocked", "post healed", "hold blocked"]);
    assert!(blog.source("legal").contains("cafÃ©") && blog.source("other").contains("/gone/"));
    blog.configure("heal", "[[lane]]\nname = 'post'\nrules = ['no-such-rule']")
        .run(&["heal"])
        .refuses(&["no-such-rule"]);
    blog.configure("heal", "[[lane]]\nname = 'posts'").run(&["heal"]).refuses(&["`post`"]);
}

#[test]
fn a_rule_with_no_repair_holds() {
    let blog = Blog::new();
    blog.configure("heal", "[[counter]]\npages = ['/a/']\nselect = '.total'\nequals = { count = 'li' }");
    blog.post("a", "<b class=total>3</b> lenses:\n\n- one\n- two\n").sweep();
    assert_eq!(blog.heal(), ["blocked counter-sanity: /a/"]);
    let bug = blog.bug("counter-sanity: /a/");
    assert!(bug["lane"] == "hold" && bug["edit"].as_str().unwrap().ends_with("content/a.md"), "{bug:#}");
}

#[test]
fn the_reader_lane_heals_only_on_200_with_the_pages_own_content() {
    let blog = Blog::new();
    blog.post("a", "A post that has words of its own.\n");
    blog.server.answer("/a/", 500, "Oops.");
    blog.sweep();
    let title = "reader-error: /a/";
    for (status, text) in [(200, ""), (302, "/about/")] {
        blog.server.answer("/a/", status, text);
        blog.heal();
        blog.assert_bug(title, "waiting", "still fails");
    }
    blog.heal();
    blog.assert_bug(title, "waiting", "not healed in 2 attempts");
    blog.age(25);
    blog.heal();
    blog.assert_bug(title, "blocked", "after a day");
    blog.server.forget("/a/");
    blog.run(&["heal", "1"]).exits(0);
    assert_eq!(blog.bug(title)["lane"], "reader");
}

const STALE: &str = "Checked on <span class=verified>2001-02-03</span>.\n";
const TITLE: &str = "freshness: /a/";

fn promising(mode: &str, reverify: &str) -> Blog {
    let blog = Blog::new();
    blog.configure(mode, &format!("[[freshness]]\npages = ['/a/']\nselect = '.verified'\nmax-age = '7d'\n{reverify}"));
    assert_eq!(blog.post("a", STALE).sweep(), [1, 0, 0]);
    blog
}

#[test]
fn the_freshness_lane_runs_reverify_through_the_gate() {
    let blog = promising(
        "review",
        r#"reverify = ['sh', '-c', 'sed -i "s/2001-02-03/$(date -u +%F)/" "content${SITEMEND_PAGE%/}.md"']"#,
    );
    blog.json(&["heal", "--dry-run"]);
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("review {TITLE}")], STALE.into()));
    blog.run(&["bugs", "approve", "1"]).exits(0);
    assert_eq!(blog.heal(), [format!("healed {TITLE}")]);
    assert!(blog.bug(TITLE)["lane"] == "freshness" && blog.rows("undo").is_empty());
}

#[test]
fn a_stamp_that_does_not_move_is_not_healed_whatever_reverify_says() {
    let hook = BlogServer::other_host();
    hook.answer("/verify", 200, "Done, honestly.");
    let blog = promising("heal", &format!("reverify = {{ webhook = '{}/verify' }}", hook.origin));
    (0..3).for_each(|_| assert_eq!(blog.heal(), [format!("waiting {TITLE}")]));
    assert_eq!((hook.state().requests.len(), blog.source("a")), (2, STALE.into()));

    let without = promising("heal", "");
    without.heal();
    without.assert_bug(TITLE, "blocked", "never writes a date");
}

#[test]
fn a_heal_that_hangs_ends_at_the_time_limit() {
    let blog = promising("heal", "reverify = ['sleep', '600']\n[heal]\ntime-limit = '2s'");
    blog.heal();
    blog.assert_bug(TITLE, "waiting", "time limit of 2s");
}
