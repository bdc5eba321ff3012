//! Runs the examples that a rule carries.

use anyhow::{Result, bail, ensure};
use jiff::tz::Offset;
use sitemend_base::settings::toml_file::TomlFile;
use sitemend_page::{Page, Syntax, edit};
use url::{Position, Url};

use crate::builtin::dead_link::{DeadTarget, LinkRemedy};
use crate::builtin::moved_link::MovedTarget;
use crate::findings::Occurrence;
use crate::link_move::LinkMove;
use crate::rule_file::{Rule, RuleExample};
use crate::settings::RuleSettings;
use crate::unique_values::UniqueValues;
use crate::{RuleFacts, RuleSet};

const SITE: &str = "https://example.com/";
const DEFAULT_DAY: jiff::civil::Date = jiff::civil::date(2030, 6, 15);

/// Reads the `config` of an example.
pub type ReadSettings = fn(&TomlFile) -> Result<RuleSettings>;

/// Returns a line for each example that does not do what it says.
pub fn failures(rule: &Rule, read_settings: ReadSettings) -> Vec<String> {
    let mut failures = Vec::new();
    for (kind, examples) in [("fail", &rule.file.fail), ("pass", &rule.file.pass)] {
        for (example, number) in examples.iter().zip(1..) {
            if let Err(error) = run(rule, example, kind == "fail", read_settings) {
                failures.push(format!("[[{kind}]] {number}: {error:#}"));
            }
        }
    }
    failures
}

fn run(rule: &Rule, example: &RuleExample, must_fail: bool, read_settings: ReadSettings) -> Result<()> {
    let site = Url::parse(SITE)?;
    let settings = read_settings(&TomlFile::new("config", example.config.clone().unwrap_or_default()))?;
    let rules = RuleSet::new(vec![rule.clone()], settings)?;
    let url = site.join(&example.page.clone().unwrap_or_else(|| rule.file.pages.sample_path()))?;
    let noon = example.today.map_or(DEFAULT_DAY, |day| day.0).at(12, 0, 0, 0);
    let mut facts = RuleFacts::new(site, Some(Offset::UTC.to_timestamp(noon)?));
    for target in &example.dead {
        let dead_target = DeadTarget::new("404 Not Found", LinkRemedy::Unlink);
        facts.dead_targets.insert(url.join(target)?.into(), dead_target);
    }
    for (old, new) in &example.moved {
        let (old, link_move) = (url.join(old)?, LinkMove::within_site(url.join(new)?));
        let page = Page::parse(url.clone(), example.html.clone(), Syntax::Html)?;
        let is_old = |link: &Url| link[..Position::AfterPath] == old[..Position::AfterPath];
        for link in page.links.iter().map(|link| page.address(link)).filter(is_old) {
            let moved = MovedTarget { message: link_move.message(&url), new: Some(link_move.address_for(&link)) };
            facts.moved_targets.insert(link.into(), moved);
        }
    }
    let served = |html: &str| -> Result<Vec<Occurrence>> {
        let check = |url: Url, html: &str| {
            anyhow::Ok(rules.check_rule(&rule.slug, &Page::parse(url, html.into(), Syntax::Html)?, &facts))
        };
        let (own, mut claims) = (check(url.clone(), html)?, UniqueValues::default());
        claims.add("", &rule.slug, own.claims);
        for (path, html) in &example.others {
            claims.add(path, &rule.slug, check(url.join(path)?, html)?.claims);
        }
        let clashes = claims.duplicates().filter(|(page, ..)| page.is_empty()).map(|(.., occurrence)| occurrence);
        Ok(own.occurrences.into_iter().chain(clashes).collect())
    };
    match served(&example.html)?.first() {
        Some(found) if !must_fail => bail!("it should pass, but the rule reports: {}", found.message),
        None if must_fail && !rule.file.pages.is_empty_or_matches(&url) => {
            bail!("the rule does not run on the page {}", url.path())
        }
        None if must_fail => bail!("the rule should report it, but finds nothing"),
        _ => {}
    }
    let Some(expected) = &example.fixed else { return Ok(()) };
    let repaired = |html: &str| -> Result<String> {
        let outcome = rules.check_rule(&rule.slug, &Page::stored(url.clone(), html.into(), Syntax::Html)?, &facts);
        Ok(edit::apply(html, outcome.occurrences.iter().map(|found| found.edits.as_slice())).0)
    };
    let fixed = repaired(&example.html)?;
    ensure!(fixed == *expected || rule.can_repair(), "it has `fixed`, but no check has `replace` and `safe = true`");
    ensure!(fixed == *expected, "the repair is not what `fixed` says\n  expected: {expected}\n  repaired: {fixed}");
    ensure!(repaired(&fixed)? == fixed, "the rule would edit its own repair again, so it can never be verified");
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_embedded_rule_does_what_its_examples_say() {
        for rule in crate::embedded::all() {
            assert_eq!(super::failures(&rule, super::RuleSettings::sample), [""; 0], "{}", rule.slug);
        }
    }
}
