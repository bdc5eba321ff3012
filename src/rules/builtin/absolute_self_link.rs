//! `absolute-self-link`: an anchor in the content that names the site's own host, and any link to a former one.

use serde::{Deserialize, Serialize};
use sitemend_base::site::SiteScope;
use sitemend_page::editable_content::{EditableContent, Platform};
use sitemend_page::{Link, LinkKind, Page, Syntax};
use url::{Position, Url};

use crate::builtin::link_spelling::{after_origin, retargeted};
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance, former_hosts};
use crate::findings::Occurrence;
use crate::settings::RuleSettings;
use crate::{RuleOutcome, Slug};

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "absolute-self-link",
    aliases: "self-link absolute-link absolute-url absolute-self-url absolute-internal-link",
    check,
    subject: RuleSubject::LinkSpelling,
    repair: RepairMethod::Edit,
    depends_on_headers: false,
    word_allowance: WordAllowance::for_links,
    guard_advice: "run `sitemend lint --fix` on each draft, which makes such links relative",
};

/// Says where links that name the site's own host are the convention. On WordPress they are: its editor writes them,
/// and its feeds and old galleries need them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum SelfLinkPolicy {
    /// They are usual on each page that shows itself to come from WordPress.
    UsualOnWordPress,
    /// They are usual everywhere, because the config says that the site is WordPress.
    Usual,
    /// They are unwanted everywhere, because `[rules] enable` asks for the whole rule.
    Unwanted,
}

impl SelfLinkPolicy {
    pub fn of(settings: &RuleSettings) -> Self {
        if settings.rules.enable.contains(&Slug::AbsoluteSelfLink) {
            Self::Unwanted
        } else if settings.is_wordpress {
            Self::Usual
        } else {
            Self::UsualOnWordPress
        }
    }

    pub(super) fn are_usual_on(self, page: &Page) -> bool {
        match self {
            Self::UsualOnWordPress => {
                page.syntax == Syntax::WordPress || Platform::of(page) == Some(Platform::WordPress)
            }
            Self::Usual => true,
            Self::Unwanted => false,
        }
    }
}

fn check(context: &RuleContext, outcome: &mut RuleOutcome) {
    check_own_host(context, outcome);
    if !context.settings.former_hosts.is_empty() {
        outcome.applied = true;
        former_hosts::check(context, outcome);
    }
}

fn check_own_host(&RuleContext { page, facts, settings, self_links, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    // Ghost makes every self-link absolute as it renders, whatever the author wrote.
    if matches!(page.syntax, Syntax::Lexical | Syntax::Css) || Platform::of(page) == Some(Platform::Ghost) {
        outcome.applied = false;
        return;
    }
    let content = EditableContent::of(page, settings.rules.content.as_ref());
    outcome.applied = content.is_found();
    let are_usual = self_links.are_usual_on(page);
    let site = SiteScope::around(&facts.site);
    for link in page.links.iter().filter(|link| link.kind == LinkKind::Anchor) {
        let anchor = page.element(link.element);
        let Some(rest) = link.attribute.and_then(|name| anchor.attribute(name)).and_then(after_origin) else {
            continue;
        };
        if !site.is_own_host(page.target(link)) || anchor.is_code() || !content.contains(anchor) {
            continue;
        }
        if are_usual || anchor.is_setting() {
            outcome.occurrences.extend(insecure(page, link, rest, &facts.site));
            continue;
        }
        let relative = if rest.starts_with('/') { rest.into() } else { format!("/{rest}") };
        let found = Occurrence::at_link(page, link, "names the site's own host".into());
        outcome.occurrences.push(if leads_to_the_same_place(page, link, &relative, &facts.site) {
            retargeted(found, page, link, relative)
        } else {
            found.with_repair(Err("without its origin the link would lead elsewhere".into()))
        });
    }
}

/// Reports an `http://` link to an `https://` site. `rest` is what follows its host.
fn insecure(page: &Page, link: &Link, rest: &str, site: &Url) -> Option<Occurrence> {
    let target = page.target(link);
    if target.scheme() != "http" || site.scheme() != "https" {
        return None;
    }
    let found = Occurrence::at_link(page, link, "uses http:// on an https:// site".into());
    if has_login(target) {
        return Some(found.with_repair(Err("the link holds a login".into())));
    }
    Some(retargeted(found, page, link, format!("{}{rest}", &site[..Position::BeforePath])))
}

fn has_login(address: &Url) -> bool {
    !address.username().is_empty() || address.password().is_some()
}

fn leads_to_the_same_place(page: &Page, link: &Link, relative: &str, site: &Url) -> bool {
    let before = page.address(link);
    let same = |after: Url| {
        SiteScope::around(site).is_own_host(&after) && after[Position::BeforePath..] == before[Position::BeforePath..]
    };
    !has_login(&before) && !relative.starts_with("//") && page.base.join(relative).is_ok_and(same)
}

#[cfg(test)]
mod tests {
    use sitemend_page::edit;

    use super::*;
    use crate::{RuleFacts, RuleSet};

    const LINKS: &str = "<p class=entry-content><a href=\"https://example.com/a\">a</a> <a href=\"//example.com/b\">b</a> \
        <a href=\"http://example.com:80/c?d&amp;e#f\">c</a> <a href=\"http://example.org/\">d</a></p>";
    const CMS: &str = "cms = { kind = 'wordpress', user = 'u', password = { env = 'UNUSED' } }\n";
    const WHOLE_RULE: &str = "rules.enable = ['absolute-self-link']";

    fn found(page: &Page, settings: &str) -> Vec<Occurrence> {
        RuleSet::sample(settings).check_rule(&Slug::AbsoluteSelfLink, page, &RuleFacts::sample()).occurrences
    }

    #[test]
    fn on_wordpress_only_the_scheme_is_repaired() {
        let found = found(&Page::sample_stored(LINKS, Syntax::WordPress), "");
        let (repaired, _) = edit::apply(LINKS, found.iter().map(|one| one.edits.as_slice()));
        assert_eq!((found.len(), repaired), (1, LINKS.replace("http://example.com:80", "https://example.com")));
    }

    #[test]
    fn wordpress_is_known_by_its_pages_or_by_the_config() {
        let marked = Page::sample(&format!("<meta name=generator content='WordPress 6.1'>{LINKS}"));
        let unmarked = Page::sample(LINKS);
        assert_eq!([found(&marked, "").len(), found(&unmarked, CMS).len(), found(&unmarked, "").len()], [1, 1, 3]);
    }

    #[test]
    fn enabling_the_rule_brings_back_all_of_it() {
        let found = found(&Page::sample_stored(LINKS, Syntax::WordPress), &format!("{CMS}{WHOLE_RULE}"));
        let fixes: Vec<_> = found.iter().filter_map(|one| one.fix.as_deref()).collect();
        assert_eq!(fixes, ["/a", "/b", "/c?d&e#f"]);
    }
}
