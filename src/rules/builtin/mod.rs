//! The built-in rules, and the questions that other code may ask about any rule.
//!
//! Each rule's module describes it in one [`BuiltinRule`]. To add a rule, write such a module and its file in `rules/`,
//! and give it a variant of [`Slug`], a place in [`Slug::BUILTIN`] and an arm in [`Slug::builtin`]. Other crates learn
//! what it can do from the methods below, so none of them has to change.

pub(crate) mod absolute_self_link;
mod counter_sanity;
pub mod dead_link;
pub(crate) mod encoding_artifact;
mod former_hosts;
mod freshness;
pub(crate) mod link_spelling;
pub mod moved_link;
mod passage;
pub mod reader_error;
mod selected_elements;
pub(crate) mod vocab_drift;

use sitemend_page::Page;

use self::vocab_drift::Vocabulary;
use crate::findings::Occurrence;
use crate::settings::RuleSettings;
use crate::{RuleFacts, RuleOutcome, SelfLinkPolicy, Slug};

/// Everything that a built-in rule may read.
pub(crate) struct RuleContext<'a> {
    pub page: &'a Page,
    pub facts: &'a RuleFacts,
    pub settings: &'a RuleSettings,
    pub vocabulary: &'a Vocabulary,
    pub self_links: SelfLinkPolicy,
}

/// A built-in rule's code and capabilities. Its summary, severity and examples are in its rule file.
pub(crate) struct BuiltinRule {
    pub name: &'static str,
    /// Other names that people give to the same defect, separated by spaces.
    pub aliases: &'static str,
    pub check: fn(&RuleContext, &mut RuleOutcome),
    pub subject: RuleSubject,
    pub repair: RepairMethod,
    /// Whether a change of the response's headers alone can mend the defect.
    pub depends_on_headers: bool,
    /// See [`Slug::word_allowance`].
    pub word_allowance: fn(&Page, &[Occurrence], &[&str]) -> WordAllowance,
    /// See [`Slug::guard_advice`].
    pub guard_advice: &'static str,
}

/// What a rule finds fault with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RuleSubject {
    /// What a link leads to. The verdict comes from [`RuleFacts::dead_targets`].
    LinkTarget,
    /// Where a link is redirected to. The verdict comes from [`RuleFacts::moved_targets`].
    LinkRedirect,
    /// How a link's address is written.
    LinkSpelling,
    /// The words that an author wrote.
    Prose,
    /// A number or a date that changes, and may have a source of truth.
    LiveValue,
    /// The page as a whole.
    WholePage,
}

/// How a rule's defects can be mended without a person or a fixer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RepairMethod {
    None,
    /// The rule's occurrences carry edits to the stored document.
    Edit,
    /// The site's own `reverify` hook is run.
    Reverify,
}

/// How much of a page's text a repair may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WordAllowance {
    /// How many words fewer the page may have.
    pub removed: usize,
    /// How many of its words may be removed or replaced.
    pub replaced: usize,
}

impl WordAllowance {
    /// A link's text changes with it only where that text is the address.
    pub(crate) fn for_links(page: &Page, found: &[Occurrence], _: &[&str]) -> Self {
        let is_at_fault =
            |address: &str| found.iter().any(|one| one.target.as_deref() == Some(address) || one.key == address);
        let at_fault = page.links.iter().filter(|link| is_at_fault(page.address(link).as_str()));
        let texts = at_fault.map(|link| page.element(link.element).text());
        Self { removed: 0, replaced: texts.filter(|text| !text.contains(' ') && text.contains(['/', '.'])).count() }
    }

    /// Each faulty phrase may be replaced, by one word at least.
    pub(crate) fn for_phrases(_: &Page, found: &[Occurrence], _: &[&str]) -> Self {
        let words = words_in_keys(found);
        Self { removed: words - found.len(), replaced: words }
    }
}

/// Counts the words of the occurrences' keys, and at least one for each.
pub(crate) fn words_in_keys(found: &[Occurrence]) -> usize {
    found.iter().map(|one| one.key.split_ascii_whitespace().count().max(1)).sum()
}

impl Slug {
    pub const BUILTIN: [Self; 7] = [
        Self::ReaderError,
        Self::DeadLink,
        Self::EncodingArtifact,
        Self::CounterSanity,
        Self::Freshness,
        Self::AbsoluteSelfLink,
        Self::VocabDrift,
    ];

    pub(crate) fn builtin(&self) -> Option<&'static BuiltinRule> {
        Some(match self {
            Self::ReaderError => &reader_error::RULE,
            Self::DeadLink => &dead_link::RULE,
            Self::EncodingArtifact => &encoding_artifact::RULE,
            Self::CounterSanity => &counter_sanity::RULE,
            Self::Freshness => &freshness::RULE,
            Self::AbsoluteSelfLink => &absolute_self_link::RULE,
            Self::VocabDrift => &vocab_drift::RULE,
            Self::Custom(_) => return None,
        })
    }

    /// Returns the code that `builtin = "NAME"` runs in a check: that of a built-in rule, or of one in the pack.
    pub(crate) fn check_code(&self) -> Option<&'static BuiltinRule> {
        self.builtin().or_else(|| Some(&moved_link::RULE).filter(|rule| rule.name == self.as_str()))
    }

    fn is_about(&self, subject: RuleSubject) -> bool {
        self.builtin().is_some_and(|rule| rule.subject == subject)
    }

    /// Whether the rule has code of its own. Nothing is known of what the other rules' keys stand for.
    pub fn is_builtin(&self) -> bool {
        self.builtin().is_some()
    }

    /// Whether the verdict depends on what the page's links lead to. Each occurrence's target is then a dead address.
    pub fn checks_link_targets(&self) -> bool {
        self.is_about(RuleSubject::LinkTarget)
    }

    /// Whether the defect is in how an address is written, so that a person must be shown all of it.
    pub fn checks_link_spelling(&self) -> bool {
        self.is_about(RuleSubject::LinkSpelling)
    }

    /// Whether each occurrence is a link, so that a repair changes none of the page's words.
    pub fn is_about_links(&self) -> bool {
        self.checks_link_targets() || self.checks_link_spelling()
    }

    /// Whether the defect is in the author's words, whatever theme shows them.
    pub fn checks_prose(&self) -> bool {
        self.is_about(RuleSubject::Prose)
    }

    /// Whether the rule judges a number or a date, which a script, the clock or a source of truth can change.
    pub fn checks_live_values(&self) -> bool {
        self.is_about(RuleSubject::LiveValue)
    }

    /// Whether a finding means that the page gives its reader no content.
    pub fn reports_page_failures(&self) -> bool {
        self.is_about(RuleSubject::WholePage)
    }

    /// Whether an outage of the site causes this rule's findings.
    pub fn needs_healthy_site(&self) -> bool {
        self.checks_link_targets() || self.reports_page_failures()
    }

    /// Whether a finding in the served page stands, whatever its scripts would add.
    pub fn holds_without_scripts(&self) -> bool {
        self.is_about_links() || self.checks_prose()
    }

    /// Whether a finding stands although the crawl could not log in.
    pub fn holds_without_login(&self) -> bool {
        self.checks_link_spelling() || self.checks_prose()
    }

    /// Whether an occurrence's key is something that can be searched for in the site's sources.
    pub fn keys_are_source_text(&self) -> bool {
        !self.reports_page_failures() && !self.checks_live_values()
    }

    /// Whether a change of the response's headers alone can mend the defect.
    pub fn depends_on_headers(&self) -> bool {
        self.builtin().is_some_and(|rule| rule.depends_on_headers)
    }

    /// Whether the site's `reverify` hook can mend the defect.
    pub fn can_be_reverified(&self) -> bool {
        self.builtin().is_some_and(|rule| rule.repair == RepairMethod::Reverify)
    }

    /// Says how many of the page's `words` a repair of these occurrences may change.
    pub fn word_allowance(&self, page: &Page, found: &[Occurrence], words: &[&str]) -> WordAllowance {
        if let Some(rule) = self.builtin() {
            return (rule.word_allowance)(page, found, words);
        }
        let in_excerpts = found.iter().map(|one| one.excerpt.split_ascii_whitespace().count()).sum();
        WordAllowance { removed: words_in_keys(found), replaced: words_in_keys(found).max(in_excerpts) }
    }

    /// Says what would stop the rule's defects before they are published, as a clause in the imperative.
    pub fn guard_advice(&self) -> &'static str {
        let for_any_rule = "check each draft for this rule with `sitemend lint`, or the daemon's `lint` route";
        self.builtin().map_or(for_any_rule, |rule| rule.guard_advice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule_file::RuleOrigin;

    #[test]
    fn each_built_in_rule_has_a_file_that_runs_its_code() {
        let mut rules = crate::embedded::all();
        rules.retain(|rule| rule.origin == RuleOrigin::Builtin);
        assert_eq!(rules.iter().map(|rule| rule.slug.clone()).collect::<Vec<_>>(), Slug::BUILTIN);
        for rule in rules {
            assert_eq!(rule.file.checks[0].builtin, Some(rule.slug));
        }
    }
}
