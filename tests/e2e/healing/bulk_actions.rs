//! People work in bulk: filters, and `bugs fix`.

use crate::support::blog::Blog;
use crate::support::ledger::{LedgerCommands, statuses};

const SLIP: &str = "Read [about us](/abuot/).\n";

/// Returns a blog with one mistyped link on more pages than a run's usual limit.
fn with_a_slip_on_many_pages() -> Blog {
    let blog = Blog::new();
    (10..22).for_each(|number| _ = blog.post(&format!("p{number}"), SLIP));
    blog.post("z", "A cafÃ© and [a link](/gone/).\n").sweep();
    blog
}

#[test]
fn a_listing_groups_by_cause_and_takes_filters() {
    let blog = with_a_slip_on_many_pages();
    let listing = blog.run(&["bugs"]).exits(0).stdout;
    let start = "todo[dead-link] /abuot/: 404 Not Found (on 12 pages)\n  #1 /p10/  content/p10.md:1:17\n";
    assert!(listing.starts_with(start), "{listing}");
    let count = |filter: &[&str]| statuses(&blog.json(&[&["bugs"], filter].concat())).len();
    assert_eq!(
        [count(&["--target", "/abuot/"]), count(&["--page", "/p1*"]), count(&["--rule", "encoding-artifact"])],
        [12, 10, 1]
    );
    blog.run(&["bugs", "--rule", "broken-link"]).refuses(&["dead-link"]);
    blog.run(&["bugs", "ignore"]).refuses(&["say which bugs"]);
    blog.run(&["bugs", "ignore", "--target", "/abuot/"]).exits(0);
    assert_eq!([count(&[]), count(&["--status", "ignored"]), count(&["--all"])], [2, 12, 14]);
    assert!(blog.run(&["bugs", "show", "#1"]).exits(0).stdout.contains("ignored: by a person"));
}

#[test]
fn fix_gives_every_page_the_right_address_and_one_undo_takes_all_back() {
    let blog = with_a_slip_on_many_pages();
    let fix = |more: &[&str]| blog.run(&[&["bugs", "fix", "--target", "/abuot/"], more].concat());
    fix(&["--to", "/nowhere/"]).refuses(&["/nowhere/", "Nothing was written"]);
    assert!(fix(&["--to", "/about/", "--dry-run"]).exits(1).stdout.contains("12 changes would be made"));
    blog.configure("detect", "");
    fix(&["--to", "/about/"]).refuses(&["`detect` mode"]);
    assert_eq!(blog.source("p10"), SLIP);

    blog.configure("heal", "");
    let run = fix(&["--to", "/about/", "--format", "json"]).exits(0).json()["run"].to_string();
    assert!((10..22).all(|number| blog.source(&format!("p{number}")) == "Read [about us](/about/).\n"));
    assert!(blog.source("z").contains("/gone/"));
    blog.run(&["undo", "--run", &run]).exits(0);
    assert!((10..22).all(|number| blog.source(&format!("p{number}")) == SLIP));
}

#[test]
fn a_person_may_unlink_what_the_healer_held_but_not_an_image_and_not_past_review() {
    let blog = Blog::new();
    blog.post("a", "Read [about us](/abuot/). ![x](/abuot/)\n").sweep();
    blog.configure("review", "").heal();
    blog.run(&["bugs", "fix", "--target", "/other/", "--unlink"]).refuses(&["no open `dead-link` bug"]);
    assert_eq!(statuses(&blog.json(&["bugs", "fix", "--target", "/abuot/", "--unlink"])), ["review dead-link: /a/"]);
    blog.run(&["bugs", "approve", "--all"]).exits(0);
    blog.heal();
    blog.assert_bug("dead-link: /a/", "blocked", "never removed");
    assert_eq!(blog.source("a"), "Read about us. ![x](/abuot/)\n");
}
