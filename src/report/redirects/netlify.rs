//! `--format netlify`: the lines of a `_redirects` file.

use percent_encoding::{AsciiSet, percent_decode_str};
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_heal::redirects::{Redirect, RedirectPlan};
use url::Url;

use super::{ServerRule, UNSAFE, destination, escaped};

pub(super) const HEADER: &str = "# Redirects from sitemend. Put them in _redirects, before any rule with a wildcard.";
/// These two would be a wildcard and a placeholder.
const UNSAFE_IN_PATH: &AsciiSet = &UNSAFE.add(b'*').add(b':');

/// Returns a rule for each of the plan's redirects.
pub(super) fn rules(plan: &RedirectPlan) -> Vec<ServerRule> {
    let own_destination = |one: &Redirect| plan.site.is_own_host(&one.to).then(|| matched_path(&one.to));
    let destinations: FxHashSet<String> = plan.redirects.iter().filter_map(own_destination).collect();
    let (mut taken, mut rules) = (FxHashMap::default(), Vec::new());
    for redirect in &plan.redirects {
        let (path, query) = (matched_path(&redirect.from), redirect.from.query());
        rules.push(if own_destination(redirect).as_ref() == Some(&path) {
            Err("Netlify would take its new address for the same, and redirect for ever")
        } else if query.is_none() && destinations.contains(&path) {
            Err("Netlify would also redirect a living page, whose address differs only in case or a last slash")
        } else if query.is_none() && !redirect.takes_any_query {
            Err("Netlify would also redirect the living pages that have this path and a query")
        } else if *taken.entry((path, query)).or_insert(&redirect.to) != &redirect.to {
            Err("Netlify would take it for another address here, which leads elsewhere")
        } else {
            rule(plan, redirect)
        });
    }
    rules
}

/// Returns the path as Netlify may see it, where neither case nor a last slash tells two addresses apart.
fn matched_path(url: &Url) -> String {
    percent_decode_str(url.path().trim_end_matches('/')).decode_utf8_lossy().to_lowercase()
}

fn rule(plan: &RedirectPlan, redirect: &Redirect) -> ServerRule {
    if redirect.from.path().contains("//") {
        return Err("Netlify would take its two slashes for one");
    }
    let (to, after_host) = (destination(plan, redirect), &redirect.to[url::Position::BeforePath..]);
    let to = format!("{}{}", escaped(&to[..to.len() - after_host.len()], UNSAFE), escaped(after_host, UNSAFE_IN_PATH));
    let from = escaped(redirect.from.path(), UNSAFE_IN_PATH);
    let Some(query) = redirect.from.query() else { return Ok(format!("{from} {to} 301")) };
    let is_word =
        |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.~".contains(&c));
    if !query.split('&').all(|pair| pair.split_once('=').is_some_and(|(name, value)| is_word(name) && is_word(value))) {
        return Err("Netlify cannot be told to match its query exactly");
    }
    // Without the `!`, a file at the path would be served whatever the query.
    Ok(format!("{from} {} {to} 301!", query.replace('&', " ")))
}
