//! Runs a site's rules on a page.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_page::{Page, Syntax};
use url::Url;

use crate::builtin::{RuleContext, vocab_drift};
use crate::findings::{self, Finding, Occurrence};
use crate::ignore_index::IgnoreIndex;
use crate::rule_file::Rule;
use crate::settings::RuleSettings;
use crate::settings::selection::{IgnoreEntry, IgnoreSubject};
use crate::settings::source_of_truth::SourceOfTruth;
use crate::settings::vocabulary::VocabularyEntry;
use crate::{RuleFacts, RuleOutcome, SelfLinkPolicy, Slug, declarative, https_upgrade};

/// The rules that run on a site, with their settings.
pub struct RuleSet {
    rules: Vec<Rule>,
    pub(crate) settings: RuleSettings,
    vocabulary: vocab_drift::Vocabulary,
    ignore_index: IgnoreIndex,
    /// Whether absolute self-links are usual. A worker takes this from its sweep, as it is not told the site's `[cms]`.
    pub self_links: SelfLinkPolicy,
}

impl RuleSet {
    pub fn new(rules: Vec<Rule>, settings: RuleSettings) -> Result<Self> {
        let vocabulary = vocab_drift::Vocabulary::new(&settings.vocabulary)?;
        let ignore_index = IgnoreIndex::new(&settings.rules.ignore);
        Ok(Self { rules, vocabulary, ignore_index, self_links: SelfLinkPolicy::of(&settings), settings })
    }

    /// Returns the rule, if it is on.
    pub fn get(&self, slug: &Slug) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.slug == *slug)
    }

    /// Returns each enabled rule's summary, for [`findings::Report::rules`].
    pub fn summaries(&self) -> BTreeMap<Slug, String> {
        self.rules.iter().map(|rule| (rule.slug.clone(), rule.file.summary.clone())).collect()
    }

    /// Returns the rules that are on.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter()
    }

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

    /// Whether the config says that the site's content is stored in WordPress.
    pub fn is_wordpress(&self) -> bool {
        self.settings.is_wordpress
    }

    pub fn runs_on(&self, slug: &Slug, page: &Url) -> bool {
        self.get(slug).is_some_and(|rule| rule.file.pages.is_empty_or_matches(page))
    }

    /// Returns the sources of truth that must be asked before a page is checked, each with the pages that need it.
    pub fn sources_of_truth(&self) -> impl Iterator<Item = (&UrlPatterns, &SourceOfTruth)> {
        let counters = self.settings.counters.iter().map(|one| (Slug::CounterSanity, &one.pages, &one.equals));
        let stamps = self.settings.freshness.iter().map(|one| (Slug::Freshness, &one.pages, &one.equals));
        let enabled = counters.chain(stamps).filter(|(rule, ..)| self.get(rule).is_some());
        enabled.filter_map(|(_, pages, source)| Some((pages, source.as_ref().filter(|one| one.is_outside_page())?)))
    }

    /// Returns one outcome for each rule that is on.
    pub fn check_all(&self, page: &Page, facts: &RuleFacts) -> Vec<RuleOutcome> {
        self.rules.iter().map(|rule| self.check_rule(&rule.slug, page, facts)).collect()
    }

    pub fn check_rule(&self, slug: &Slug, page: &Page, facts: &RuleFacts) -> RuleOutcome {
        let (occurrences, silenced, unverified, claims, sightings) = Default::default();
        let mut outcome =
            RuleOutcome { rule: slug.clone(), applied: false, occurrences, silenced, unverified, claims, sightings };
        let Some(rule) = self.get(slug).filter(|rule| rule.file.pages.is_empty_or_matches(&page.url)) else {
            return outcome;
        };
        outcome.applied = true;
        let Self { settings, vocabulary, self_links, .. } = self;
        let context = RuleContext { page, facts, settings, vocabulary, self_links: *self_links };
        for check in &rule.file.checks {
            let builtin = check.builtin.as_ref().and_then(Slug::check_code);
            // A style sheet has links, and nothing else to check.
            if page.syntax == Syntax::Css && !check.builtin.as_ref().is_some_and(Slug::is_about_links) {
                outcome.applied = false;
            } else if let Some(builtin) = builtin {
                (builtin.check)(&context, &mut outcome);
            } else if check.upgrade {
                https_upgrade::run(check, rule, &context, &mut outcome);
            } else {
                declarative::run(check, rule, page, &mut outcome);
            }
        }
        for found in [&mut outcome.occurrences, &mut outcome.claims] {
            found.iter_mut().for_each(Occurrence::mask_passwords);
            found.retain(|occurrence| !self.ignores(slug, &page.url, occurrence, facts));
            found.sort_by_key(|occurrence| (occurrence.line, occurrence.column));
        }
        let silenced = page.silenced_lines(|name| name == slug.as_str());
        for found in [&mut outcome.occurrences, &mut outcome.claims] {
            outcome.silenced.extend(found.extract_if(.., |occurrence| silenced.contains(occurrence.line)));
        }
        outcome
    }

    /// Whether `[rules] ignore` leaves this occurrence out. [`Self::check_all`] has asked already.
    pub fn ignores(&self, slug: &Slug, page: &Url, occurrence: &Occurrence, facts: &RuleFacts) -> bool {
        if self.ignore_entries().is_empty() {
            return false;
        }
        let subject = IgnoreSubject::of(occurrence, facts);
        let candidates = self.ignore_index.candidates(&subject).map(|place| &self.ignore_entries()[place]);
        let covering = candidates.filter(|ignore| ignore.covers(slug, page, &subject, facts));
        covering.inspect(|ignore| ignore.usage.set()).count() > 0
    }

    pub fn vocabulary(&self) -> &[VocabularyEntry] {
        &self.settings.vocabulary
    }

    pub fn ignore_entries(&self) -> &[IgnoreEntry] {
        &self.settings.rules.ignore
    }

    /// Makes a finding of these occurrences. Returns `None` if there are none, or if the rule is off.
    pub fn finding(&self, page: &str, slug: &Slug, mut occurrences: Vec<Occurrence>) -> Option<Finding> {
        occurrences.sort_by_key(|occurrence| (occurrence.line, occurrence.column));
        let rule = self.get(slug).filter(|_| !occurrences.is_empty())?;
        let detail = findings::detail_of(&occurrences);
        let (severity, occurrences) = (rule.file.severity, occurrences.into());
        Some(Finding { page: page.into(), rule: slug.clone(), severity, detail, occurrences, rendered: false })
    }
}

#[cfg(any(test, feature = "testing"))]
impl RuleSet {
    /// Makes the default rules under these settings, for a site at [`Page::SAMPLE_SITE`].
    pub fn sample(settings: &str) -> Self {
        let settings =
            RuleSettings::sample(&sitemend_base::settings::toml_file::TomlFile::new("sample", settings)).unwrap();
        let mut rules = crate::embedded::all();
        rules.retain(|rule| settings.rules.is_enabled(rule));
        Self::new(rules, settings).unwrap()
    }
}
