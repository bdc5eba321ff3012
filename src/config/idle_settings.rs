//! Names the patterns and ignores that did nothing in a run: they are mistyped, or have outlived their reason.

use sitemend_base::settings::patterns::{UrlPatterns, may_match_external};
use sitemend_base::wording::shorten;
use sitemend_rules::RuleSet;
use sitemend_rules::settings::selection::IgnoreEntry;
use sitemend_rules::settings::vocabulary::VocabularyEntry;

use crate::Config;

const MAX_NAMED: usize = 20;

/// How much a run saw. A setting is named as idle only if the run would have seen it apply.
#[derive(Clone, Copy)]
pub struct RunExtent {
    /// Every page or file was read.
    pub is_complete: bool,
    /// The pages were found by a crawl, which `include` steers.
    pub is_crawl: bool,
    pub checks_other_hosts: bool,
    /// This process ran the rules on every page, and took no result from a cache or a worker.
    pub ran_all_rules: bool,
}

/// Returns the notices for the end of a run.
pub fn notices(config: &Config, rules: &RuleSet, run: RunExtent) -> Vec<String> {
    let crawl = &config.crawl;
    let mut settings = vec![("`exclude`", &crawl.exclude)];
    if run.is_crawl {
        settings.extend([("`[crawl] include`", &crawl.include), ("`[render] pages`", &config.render.pages)]);
    }
    let ignores = rules.ignore_entries();
    settings.extend(ignores.iter().flat_map(|one| [&one.page, &one.target]).map(|part| ("`[[rules.ignore]]`", part)));
    let mut notices: Vec<String> =
        settings.iter().flat_map(|(setting, patterns)| patterns.mistaken_regex_notices(setting)).collect();
    notices.extend(rules.vocabulary().iter().filter_map(VocabularyEntry::mistaken_list_notice));
    if !run.is_complete {
        return notices;
    }
    // A crawl tries the patterns on every link, whether or not it asks other hosts.
    let was_tried = |pattern: &&str| run.is_crawl || run.checks_other_hosts || !may_match_external(pattern);
    notices.extend(unmatched("`exclude`", crawl.exclude.unmatched().filter(was_tried)));
    notices.extend(unmatched("`[crawl] include`", crawl.include.unmatched().filter(|_| run.is_crawl)));
    notices.extend(unmatched("`[crawl] remap`", crawl.remap.unmatched().filter(|_| run.checks_other_hosts)));
    let idle = ignores.iter().filter(|ignore| !ignore.usage.is_set() && could_have_applied(ignore, rules, run));
    notices.extend(unmatched("`[[rules.ignore]]`", idle.map(describe)));
    notices
}

fn unmatched(setting: &str, entries: impl Iterator<Item = impl AsRef<str>>) -> Option<String> {
    let entries: Vec<String> = entries.map(|entry| format!("`{}`", shorten(entry.as_ref(), 200))).collect();
    let named = entries[..entries.len().min(MAX_NAMED)].join(", ");
    let more =
        if entries.len() > MAX_NAMED { format!(" and {} more", entries.len() - MAX_NAMED) } else { String::new() };
    (!entries.is_empty()).then(|| format!("In {setting}, nothing matched {named}{more}."))
}

fn could_have_applied(ignore: &IgnoreEntry, rules: &RuleSet, run: RunExtent) -> bool {
    let is_for_links = ignore.rule.as_ref().map(|rule| rules.requests_link_targets(rule));
    let may_be_external = ignore.target.is_empty() || ignore.target.written().iter().any(|one| may_match_external(one));
    // Links are judged anew in every run, whoever read their pages.
    (run.ran_all_rules || is_for_links == Some(true))
        && (run.checks_other_hosts || is_for_links == Some(false) || !may_be_external)
}

fn describe(ignore: &IgnoreEntry) -> String {
    let part = |word: &str, patterns: &UrlPatterns| {
        (!patterns.is_empty()).then(|| format!("{word} {}", patterns.written().join(" ")))
    };
    let rule = ignore.rule.as_ref().map(|rule| format!("rule {rule}"));
    [rule, part("page", &ignore.page), part("target", &ignore.target)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}
