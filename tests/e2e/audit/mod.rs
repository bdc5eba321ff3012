//! `sitemend audit`: scripted sites from `tests/cases`, folders, real servers and real documentation.

mod cases;
mod command_line;
mod early_findings;
mod folder;
mod generated_links;
mod network;
mod outages;
mod real_sites;
mod remap;

use std::collections::BTreeSet;

use serde_json::Value;

/// Lists each occurrence of a JSON report as "rule page", followed by its target if it has one.
fn occurrences(report: &Value) -> BTreeSet<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut all = BTreeSet::new();
    for finding in report["findings"].as_array().unwrap() {
        for occurrence in finding["occurrences"].as_array().unwrap() {
            let parts = [&finding["rule"], &finding["page"], &occurrence["target"]].map(text);
            all.insert(parts.join(" ").trim_end().to_owned());
        }
    }
    all
}

fn unverified(report: &Value) -> BTreeSet<String> {
    report["unverified"].as_array().unwrap().iter().map(|doubt| doubt["target"].as_str().unwrap().into()).collect()
}
