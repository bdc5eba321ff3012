//! Leaks and gaps, as `sweep` reports them.

use jiff::{SignedDuration, Timestamp};

use super::GARBLED;
use crate::support::blog::Blog;

/// Sweeps, and lists the open proposals as "id kind rule".
fn proposals(blog: &Blog) -> Vec<String> {
    let report = blog.run(&["sweep", "--format", "json"]).json();
    let all = report["proposals"].as_array().unwrap().iter();
    all.map(|one| format!("{} {} {}", one["id"], one["kind"], one["rule"]).replace('"', "")).collect()
}

fn published(days_ago: i64) -> String {
    let at = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
    format!("<meta property=\"article:published_time\" content=\"{at}\">\n\n{GARBLED}")
}

#[test]
fn a_covered_rule_leaks_on_a_new_post_and_not_on_old_ones() {
    let blog = Blog::new();
    blog.configure("heal", "[prevention]\ncovered = ['encoding-artifact']")
        .post("old", &published(8))
        .post("undated", GARBLED);
    assert_eq!([proposals(&blog), proposals(&blog)], [[""; 0]; 2]);
    blog.post("new", &published(6));
    let advice = "`encoding-artifact` can be prevented. Your check before publishing let it through";
    assert!(blog.run(&["sweep"]).exits(1).stdout.contains(advice));
    assert!(!blog.run(&["sweep"]).exits(1).stdout.contains(advice), "it is said once");
    assert_eq!(proposals(&blog), ["1 leak encoding-artifact"]);
    let listed = blog.run(&["proposals", "--format", "json"]).exits(0).json();
    assert_eq!(listed["proposals"].as_array().unwrap().len(), 1);
    assert_eq!(
        listed["proposals"][0]["notes"][1]["text"],
        "run 4: found on 1 page published in the last 7 days (/new/)"
    );
}

#[test]
fn a_covered_rule_leaks_when_it_returns_after_a_heal() {
    let blog = Blog::new();
    blog.configure("heal", "[prevention]\ncovered = ['encoding-artifact']").post("a", GARBLED);
    assert_eq!(proposals(&blog), [""; 0]);
    blog.run(&["heal"]).exits(0);
    blog.post("a", GARBLED);
    assert_eq!(proposals(&blog), ["1 leak encoding-artifact"]);
}

#[test]
fn a_gap_is_two_pages_or_a_recurrence_and_a_closed_one_returns_only_for_news() {
    let blog = Blog::new();
    let dead = "Read [this one](/vanished/) next.\n";
    blog.configure("detect", "[prevention]\npartial = ['dead-link']")
        .post("a", dead)
        .post("b", dead)
        .post("c", GARBLED);
    assert_eq!(proposals(&blog), ["1 gap dead-link"]);
    assert_eq!(proposals(&blog), ["1 gap dead-link", "2 gap encoding-artifact"]);

    blog.run(&["proposals", "close", "1", "9"]).refuses(&["no open advice with the number 9"]);
    blog.run(&["proposals", "close", "1", "--reason", "not now"]).exits(0);
    assert_eq!(proposals(&blog), ["2 gap encoding-artifact"]);
    blog.post("d", dead).configure("detect", "[prevention]\ncovered = ['encoding-artifact']");
    assert_eq!(proposals(&blog), ["3 gap dead-link"]);

    let (all, export) = (blog.run(&["proposals", "--all"]).stdout, blog.run(&["export"]).stdout);
    assert!(all.contains("closed by a person: not now") && all.contains("covered now"), "{all}");
    std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    blog.write("all.jsonl", export).run(&["import", "all.jsonl"]).exits(0);
    assert_eq!(blog.run(&["proposals", "--all"]).stdout, all);
}

#[test]
fn a_rule_that_does_not_exist_cannot_be_covered() {
    let blog = Blog::new();
    blog.configure("detect", "[prevention]\ncovered = ['image-alts']").run(&["sweep"]).refuses(&["`image-alt`"]);
    blog.configure("detect", "[prevention]\ncovered = ['dead-link']\npartial = ['dead-link']");
    blog.run(&["sweep"]).refuses(&["both covered and partial"]);
}
