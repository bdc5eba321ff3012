//! `moved-link`: a link whose target redirects for good. Whoever asked the target supplies that fact.
//!
//! This is a rule of the pack, so a user's own rule may have its name. It therefore has no variant of `Slug`, and
//! other crates find it with `RuleSet::redirect_rule`.

use sitemend_page::LinkKind;
use url::Url;

use crate::RuleOutcome;
use crate::builtin::dead_link::repointed;
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance};
use crate::findings::Occurrence;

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
