//! Debian's Python and PostgreSQL documentation must give exactly their known faults, served and as a folder.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{occurrences, unverified};
use crate::support::command::Project;
use crate::support::nginx::{Nginx, docs_of};

fn audit(site: &str) -> Value {
    Project::new().run(&["audit", site, "--no-external", "--render", "never", "--format", "json"]).json()
}

/// Each rule and target, and the number of pages that have it.
fn causes(report: &Value) -> Vec<(String, usize)> {
    let site = report["site"].as_str().unwrap();
    let mut pages = BTreeMap::<_, std::collections::BTreeSet<_>>::new();
    for occurrence in occurrences(report) {
        let mut parts = occurrence.split(' ').map(String::from);
        let (rule, page, target) = (parts.next().unwrap(), parts.next(), parts.next().unwrap_or_default());
        // The whole changelog is missing, whichever part a link means.
        let target = if target.contains("changelog") { target.split('#').next().unwrap() } else { &target };
        pages.entry(format!("{rule} {}", target.replace(site, "/"))).or_default().insert(page);
    }
    pages.into_iter().map(|(cause, pages)| (cause, pages.len())).collect()
}

#[test]
fn the_python_docs_have_three_dead_targets() {
    let folder = docs_of("python3.11-doc");
    let known = [("/glossary.html#index-19", 2), ("/glossary.html#index-20", 2), ("/whatsnew/changelog.html", 17)];
    let known = known.map(|(target, pages)| (format!("dead-link {target}"), pages));

    let served = audit(&Nginx::serve(&folder).origin);
    assert_eq!(causes(&served), known);
    assert_eq!(unverified(&served), [].into());
    assert_eq!(served["summary"]["complete"], true);
    assert!(served["summary"]["pages"].as_u64() >= Some(526));

    assert_eq!(causes(&audit(folder.to_str().unwrap())), known);
}

#[test]
fn the_postgresql_docs_have_none() {
    let folder = docs_of("postgresql-doc-15");
    for report in [audit(&Nginx::serve(&folder).origin), audit(folder.to_str().unwrap())] {
        assert_eq!(causes(&report), []);
        assert_eq!(unverified(&report), [].into());
        assert!(report["summary"]["pages"].as_u64() > Some(1_100));
    }
}
