//! Runs a `[[check]]` that has `upgrade = true`. Its occurrences are links, and whoever has asked for the `https` address
//! supplies the fact that it answers.

use sitemend_page::{Link, Page};
use url::Url;

use crate::builtin::RuleContext;
use crate::builtin::dead_link::LinkRemedy;
use crate::builtin::link_spelling::retargeted;
use crate::findings::Occurrence;
use crate::rule_file::{Rule, RuleCheck};
use crate::{RuleOutcome, declarative};

pub(crate) fn run(check: &RuleCheck, rule: &Rule, context: &RuleContext, outcome: &mut RuleOutcome) {
    let RuleContext { page, facts, settings, .. } = *context;
    let is_insecure = |link: &&Link| page.target(link).scheme() == "http";
    let Some((attribute, forbidden)) = check.attribute.as_deref().zip(check.forbid.as_ref()) else { return };
    for link in page.links.iter().filter(is_insecure) {
        let element = page.element(link.element);
        let is_forbidden = link.attribute.is_some_and(|name| name.eq_ignore_ascii_case(attribute))
            && check.select.as_ref().is_none_or(|selector| selector.matches(element))
            && forbidden.holds_for(Some(page.written_address(link)));
        // `absolute-self-link` reports a link to a former host, and its repair mends this too.
        if !is_forbidden || settings.former_hosts.contains(page.target(link), &facts.site) {
            continue;
        }
        let address = page.address(link);
        let found = Occurrence::at_link(page, link, declarative::message(check, rule, address.as_str(), 1));
        let Some(secure) = with_https(&address) else { continue };
        let new = as_written(page, link, &secure);
        outcome.occurrences.push(match facts.dead_targets.get(address.as_str()).map(|known| &known.remedy) {
            Some(LinkRemedy::Retarget(answering)) if *answering == secure => retargeted(found, page, link, new),
            _ => found.with_fix(new),
        });
    }
}

/// Returns the same address in the scheme `https`. A port that it names stays.
pub fn with_https(address: &Url) -> Option<Url> {
    let mut secure = address.clone();
    secure.set_scheme("https").ok().map(|()| secure)
}

/// Spells the new address as the author spelt the old one, where that is possible.
fn as_written(page: &Page, link: &Link, secure: &Url) -> String {
    let respelt = page.written_address(link).split_once(':').map(|(_, rest)| format!("https:{rest}"));
    respelt.filter(|text| Url::parse(text).as_ref() == Ok(secure)).unwrap_or_else(|| secure.to_string())
}

#[cfg(test)]
mod tests {
    use sitemend_page::{Syntax, edit};

    use super::*;
    use crate::dead_link::DeadTarget;
    use crate::{RuleFacts, RuleSet};

    #[test]
    fn only_what_is_known_to_answer_is_upgraded() {
        let html = "<img src='HTTP://a.example/é' srcset='http://a.example:80/b?c&amp;d 1x, http://b.example/e 2x'>\
            <a href='http://a.example/é'>a</a>";
        let mut facts = RuleFacts::sample();
        for old in ["http://a.example/%C3%A9", "http://a.example/b?c&d"] {
            let remedy = LinkRemedy::Retarget(with_https(&old.parse().unwrap()).unwrap());
            facts.dead_targets.insert(old.into(), DeadTarget::new("", remedy));
        }
        let (rules, page) = (RuleSet::sample("rules.pack = true"), Page::sample_stored(html, Syntax::Html));
        let found = rules.check_rule(&"mixed-content".parse().unwrap(), &page, &facts).occurrences;
        let (repaired, _) = edit::apply(html, found.iter().map(|one| one.edits.as_slice()));
        let expected = html.replace("HTTP:", "https:").replace("http://a.example:80", "https://a.example");
        assert_eq!((found.len(), repaired), (3, expected));
    }
}
