//! The part of `absolute-self-link` that reports links to the site's `former-hosts`. Whoever knows that the same path
//! lives on the site supplies that fact.

use sitemend_page::editable_content::Platform;
use sitemend_page::{LinkKind, Syntax};

use crate::RuleOutcome;
use crate::builtin::RuleContext;
use crate::builtin::dead_link::{LinkRemedy, address_to_write, unlink, unlink_on_order};
use crate::builtin::link_spelling::retargeted;
use crate::findings::Occurrence;

pub(super) fn check(&RuleContext { page, facts, settings, self_links, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    for link in page.links.iter().filter(|link| settings.former_hosts.contains(page.target(link), &facts.site)) {
        let address = page.address(link);
        let mut found = Occurrence::at_link(page, link, "names a former host of the site".into());
        let is_absolute = self_links.are_usual_on(page)
            || link.kind == LinkKind::Related
            || page.element(link.element).is_setting()
            || page.syntax == Syntax::Lexical
            || Platform::of(page) == Some(Platform::Ghost);
        let exact = facts.dead_targets.get(address.as_str());
        let known = exact.or_else(|| facts.dead_targets.get(page.target(link).as_str()));
        if let Some(known) = known {
            (found.hint, found.suggestions) = (known.hint.clone(), known.suggestions.clone());
        }
        outcome.occurrences.push(match known.map(|known| &known.remedy) {
            Some(LinkRemedy::Retarget(new)) => {
                let new = address_to_write(page, link, new, &facts.site, exact.is_none(), is_absolute);
                retargeted(found, page, link, new)
            }
            Some(LinkRemedy::Unlink) if page.stored => found.with_repair(unlink(page, link)),
            Some(LinkRemedy::UnlinkOnOrder) if page.stored => found.with_repair(unlink_on_order(page, link)),
            _ => found.with_fix("lead it to the same page on this site"),
        });
    }
}

#[cfg(test)]
mod tests {
    use sitemend_page::{Page, edit};

    use super::*;
    use crate::dead_link::DeadTarget;
    use crate::{RuleFacts, RuleSet, Slug};

    const SETTINGS: &str = "former-hosts = ['old.example']";
    const LINKS: &str = "<nav><a href='http://old.example/a#b'>a</a></nav><img srcset='//www.old.example/a 2x, /c 3x'>";

    fn facts() -> RuleFacts {
        let mut facts = RuleFacts::sample();
        for old in ["http://old.example/a", "https://www.old.example/a"] {
            let remedy = LinkRemedy::Retarget("https://example.com/a".parse().unwrap());
            facts.dead_targets.insert(old.into(), DeadTarget::new("", remedy));
        }
        facts
    }

    #[test]
    fn the_repair_is_written_in_the_sites_usual_style() {
        for (syntax, origin) in [(Syntax::Html, ""), (Syntax::WordPress, "https://example.com")] {
            let page = Page::sample_stored(LINKS, syntax);
            let found = RuleSet::sample(SETTINGS).check_rule(&Slug::AbsoluteSelfLink, &page, &facts()).occurrences;
            let (repaired, _) = edit::apply(LINKS, found.iter().map(|one| one.edits.as_slice()));
            assert_eq!(repaired, LINKS.replace("http://old.example", origin).replace("//www.old.example", origin));
        }
    }

    #[test]
    fn one_rule_reports_it_on_every_kind_of_page() {
        let ghost = Page::sample(&format!("<meta name=generator content='Ghost 6.0'>{LINKS}"));
        let sheet = Page::sample_stored("p { background: url(http://old.example/a) }", Syntax::Css);
        for (page, count) in [(ghost, 2), (sheet, 1)] {
            let mut outcomes = RuleSet::sample(SETTINGS).check_all(&page, &facts());
            outcomes.retain(|outcome| outcome.rule.is_about_links() && !outcome.occurrences.is_empty());
            let found: Vec<_> = outcomes.iter().map(|one| (&one.rule, one.applied, one.occurrences.len())).collect();
            assert_eq!(found, [(&Slug::AbsoluteSelfLink, true, count)]);
        }
    }
}
