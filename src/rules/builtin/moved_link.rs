//! `moved-link`: a link whose target redirects for good. Whoever asked the target supplies that fact.
//!
//! This is a rule of the pack, so a user's own rule may have its name. It therefore has no variant of [`Slug`], and
//! other crates find it with [`RuleSet::redirect_rule`].

use sitemend_base::wording::short_address;
use sitemend_page::LinkKind;
use url::{Position, Url, form_urlencoded};

use crate::builtin::dead_link::repointed;
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance};
use crate::findings::Occurrence;
use crate::rule_file::{Rule, RuleCheck};
use crate::{RuleOutcome, RuleSet, Slug};

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "moved-link",
    aliases: "",
    check,
    subject: RuleSubject::LinkRedirect,
    repair: RepairMethod::Edit,
    depends_on_headers: false,
    word_allowance: WordAllowance::for_links,
    guard_advice: "",
};

/// Where an address has moved for good, as its redirects tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkMove {
    /// Where the redirects end, without tracking parameters. It has a fragment only if a redirect names one.
    pub destination: Url,
    /// Whether every address on the way is on the site's own host.
    pub is_within_site: bool,
    /// Whether it leads to another registered domain that is not the site's, as an expired domain may.
    pub changes_domain: bool,
    /// Whether the redirects lose a part of the link's query.
    pub drops_query: bool,
    /// The hops, as from and to, that may be WordPress's guess at a similar slug. Only its records can tell.
    pub possible_guesses: Vec<(Url, Url)>,
}

impl LinkMove {
    /// Makes the move of one hop on the site.
    pub(crate) fn within_site(destination: Url) -> Self {
        Self { destination, is_within_site: true, changes_domain: false, drops_query: false, possible_guesses: vec![] }
    }

    /// Returns the destination with the link's query and fragment. Where a redirect names its own, that wins, as it
    /// does in a browser.
    pub fn address_for(&self, link: &Url) -> Url {
        let mut new = self.destination.clone();
        let (own, given): (Vec<_>, Vec<_>) = (link.query_pairs().collect(), self.destination.query_pairs().collect());
        if given.iter().all(|pair| own.contains(pair)) {
            new.set_query(link.query());
        } else {
            let is_given = |name: &str| given.iter().any(|(other, _)| other == name);
            let is_kept =
                |pair: &&str| form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(name, _)| !is_given(&name));
            let kept = link.query().unwrap_or_default().split('&').filter(is_kept);
            new.set_query(Some(&self.destination.query().into_iter().chain(kept).collect::<Vec<_>>().join("&")));
        }
        new.set_fragment(self.destination.fragment().or(link.fragment()));
        new
    }

    /// Whether this is the destination, however its query is escaped.
    pub fn ends_at(&self, address: &Url) -> bool {
        self.destination[..Position::AfterPath] == address[..Position::AfterPath]
            && self.destination.query_pairs().eq(address.query_pairs())
            && self.destination.fragment() == address.fragment()
    }

    /// Returns the message of each occurrence of this move.
    pub fn message(&self, site: &Url) -> String {
        format!("redirects permanently to {}", short_address(self.destination.as_str(), site.as_str()))
    }
}

/// What the rule is told of one link that has moved.
#[derive(Clone, Debug)]
pub struct MovedTarget {
    pub message: String,
    /// The address that the link should have, if that is proven.
    pub new: Option<Url>,
}

/// Whether links of this kind are checked. A canonical address, a feed and a redirect stub are written for programs.
pub fn is_checked(kind: LinkKind) -> bool {
    !matches!(kind, LinkKind::Related | LinkKind::Refresh)
}

fn check(context: &RuleContext, outcome: &mut RuleOutcome) {
    let RuleContext { page, facts, .. } = *context;
    if facts.moved_targets.is_empty() {
        return;
    }
    for link in page.links.iter().filter(|link| is_checked(link.kind)) {
        let Some(moved) = facts.moved_targets.get(page.address(link).as_str()) else { continue };
        let found = Occurrence::at_link(page, link, moved.message.clone());
        outcome.occurrences.push(match &moved.new {
            Some(new) => repointed(found, context, link, new, false),
            None => found,
        });
    }
}

impl Rule {
    fn checks_redirects(&self) -> bool {
        let code = |check: &RuleCheck| check.builtin.as_ref().and_then(Slug::check_code);
        matches!(&self.file.checks[..], [only] if code(only).is_some_and(|code| code.subject == RULE.subject))
    }
}

impl RuleSet {
    /// Returns the rule that reports links which redirect, if it is on.
    pub fn redirect_rule(&self) -> Option<&Slug> {
        self.iter().find(|rule| rule.checks_redirects()).map(|rule| &rule.slug)
    }

    /// Whether this is the [`Self::redirect_rule`]. Each occurrence's target then answers, by a redirect.
    pub fn checks_redirects(&self, rule: &Slug) -> bool {
        self.get(rule).is_some_and(Rule::checks_redirects)
    }

    /// Whether the rule's verdict needs a request for each link's target.
    pub fn requests_link_targets(&self, rule: &Slug) -> bool {
        rule.checks_link_targets() || self.checks_redirects(rule)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn url(text: &str) -> Url {
        Url::parse("https://example.com/").unwrap().join(text).unwrap()
    }

    #[test]
    fn the_new_address_keeps_what_the_redirect_does_not_replace() {
        for (link, destination, new) in [
            ("/a?x=1#top", "/b", "/b?x=1#top"),
            ("/a?utm_source=s&q=a%20b", "/b?q=a+b", "/b?utm_source=s&q=a%20b"),
            ("/a?id=1&x=2", "/b?id=7", "/b?id=7&x=2"),
            ("/a", "/b?id=7", "/b?id=7"),
            ("/a#own", "/b#theirs", "/b#theirs"),
        ] {
            assert_eq!(LinkMove::within_site(url(destination)).address_for(&url(link)), url(new), "{link}");
        }
    }

    #[test]
    fn the_rule_is_off_until_it_is_enabled() {
        assert_eq!(RuleSet::sample("").redirect_rule(), None);
        let rules = RuleSet::sample("rules.enable = ['moved-link']");
        assert_eq!(rules.redirect_rule().map(Slug::as_str), Some("moved-link"));
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn no_parameter_is_lost_and_none_is_invented(own in "[abc=&%2+]{0,12}", given in "[abc=&%2+]{0,12}") {
            let (link, destination) = (url(&format!("/a?{own}")), url(&format!("/b?{given}")));
            let new = LinkMove::within_site(destination.clone()).address_for(&link);
            let has = |url: &Url, pair| url.query_pairs().into_owned().any(|other| other == pair);
            let is_replaced = |name: &str| destination.query_pairs().any(|(other, _)| other == name);
            for pair in destination.query_pairs().into_owned() {
                prop_assert!(has(&new, pair));
            }
            for pair in link.query_pairs().into_owned() {
                prop_assert!(is_replaced(&pair.0) || has(&new, pair));
            }
            for pair in new.query_pairs().into_owned() {
                prop_assert!(has(&link, pair.clone()) || has(&destination, pair));
            }
        }
    }
}
