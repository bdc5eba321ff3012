//! A page and some facts in, occurrences with byte edits out. No I/O and no clock, so the same code
//! judges a crawled page, a stored document and a draft.

mod builtin;
mod capitalization;
mod declarative;
pub mod documentation;
pub mod embedded;
pub mod examples;
pub mod findings;
pub mod rule_file;
pub mod settings;
mod slug;
pub mod unique_values;
mod word_matcher;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::url_passwords::{mask_in_place, mask_part};
use sitemend_base::wording::shorten;
use sitemend_page::element_fingerprint::{ElementMemory, ElementSighting};
use sitemend_page::{Element, Link, Page, Syntax};
use url::Url;

pub use self::builtin::absolute_self_link::SelfLinkPolicy;
pub use self::builtin::encoding_artifact::mojibake;
use self::builtin::{RuleContext, RuleSubject, vocab_drift};
pub use self::builtin::{WordAllowance, dead_link, reader_error};
use self::findings::{Finding, Occurrence, Unverified};
use self::rule_file::Rule;
use self::settings::RuleSettings;
use self::settings::source_of_truth::SourceOfTruth;
pub use self::slug::Slug;

/// What a rule may know besides the page.
#[derive(Clone, Debug)]
pub struct RuleFacts {
    /// Any address on the site.
    pub site: Url,
    /// None at the publish gate, whose verdict must not depend on the day.
    pub now: Option<Timestamp>,
    /// By target: absolute, and with a fragment only where it is the fragment that is missing.
    pub dead_targets: FxHashMap<String, dead_link::DeadTarget>,
    /// What fetching or rendering the page showed.
    pub fetch_problem: Option<reader_error::PageProblem>,
    /// What each source of truth answered, or why it did not, by [`SourceOfTruth::key`].
    pub source_answers: FxHashMap<String, Result<String, String>>,
    /// The fingerprints of counters and stamps. With None, no selector is healed or remembered.
    pub element_memory: Option<Arc<ElementMemory>>,
}

impl RuleFacts {
    pub fn new(site: Url, now: Option<Timestamp>) -> Self {
        Self {
            site,
            now,
            dead_targets: FxHashMap::default(),
            fetch_problem: None,
            source_answers: FxHashMap::default(),
            element_memory: None,
        }
    }

    fn source_answer(&self, source: &SourceOfTruth) -> Result<&str, String> {
        match self.source_answers.get(&source.key()) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(why)) => Err(format!("{} gave no answer ({why})", source.describe())),
            None => Err(format!("{} was not asked", source.describe())),
        }
    }
}

/// What one rule made of one page.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RuleOutcome {
    pub rule: Slug,
    /// False where the rule is off, had nothing to look at, or could not decide. Then the page has not passed it.
    pub applied: bool,
    pub occurrences: Vec<Occurrence>,
    pub unverified: Vec<Unverified>,
    /// Values that no other page may have. They become occurrences through [`unique_values::Claims`].
    pub claims: Vec<Occurrence>,
    /// The counters and stamps that were found and judged, to be remembered.
    pub sightings: Vec<ElementSighting>,
}

impl RuleOutcome {
    /// The rule tried the page without an answer, so an earlier finding there is not proven gone.
    fn leave_undecided(&mut self, page: &Page, reason: String) {
        self.applied = false;
        self.unverified.push(Unverified { target: page.url.to_string(), reason });
    }
}

/// The rules that run on a site, with their settings.
pub struct RuleSet {
    rules: Vec<Rule>,
    settings: RuleSettings,
    vocabulary: vocab_drift::Vocabulary,
    /// A worker takes this from its sweep, as it is not told the site's `[cms]`.
    pub self_links: SelfLinkPolicy,
}

impl RuleSet {
    pub fn new(rules: Vec<Rule>, settings: RuleSettings) -> Result<Self> {
        let (vocabulary, self_links) =
            (vocab_drift::Vocabulary::new(&settings.vocabulary)?, SelfLinkPolicy::of(&settings));
        Ok(Self { rules, vocabulary, self_links, settings })
    }

    /// The rule, if it is on.
    pub fn get(&self, slug: &Slug) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.slug == *slug)
    }

    /// For [`self::findings::Report::rules`].
    pub fn summaries(&self) -> BTreeMap<Slug, String> {
        self.rules.iter().map(|rule| (rule.slug.clone(), rule.file.summary.clone())).collect()
    }

    /// The rules that are on.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter()
    }

    pub fn runs_on(&self, slug: &Slug, page: &Url) -> bool {
        self.get(slug).is_some_and(|rule| rule.file.pages.is_empty_or_matches(page))
    }

    /// The sources of truth that must be asked before a page is checked, each with the pages that need it.
    pub fn sources_of_truth(&self) -> impl Iterator<Item = (&UrlPatterns, &SourceOfTruth)> {
        let counters = self.settings.counters.iter().map(|one| (Slug::CounterSanity, &one.pages, &one.equals));
        let stamps = self.settings.freshness.iter().map(|one| (Slug::Freshness, &one.pages, &one.equals));
        let enabled = counters.chain(stamps).filter(|(rule, ..)| self.get(rule).is_some());
        enabled.filter_map(|(_, pages, source)| Some((pages, source.as_ref().filter(|one| one.is_outside_page())?)))
    }

    /// One outcome for each rule that is on.
    pub fn check_all(&self, page: &Page, facts: &RuleFacts) -> Vec<RuleOutcome> {
        self.rules.iter().map(|rule| self.check_rule(&rule.slug, page, facts)).collect()
    }

    pub fn check_rule(&self, slug: &Slug, page: &Page, facts: &RuleFacts) -> RuleOutcome {
        let (occurrences, unverified, claims, sightings) = Default::default();
        let mut outcome =
            RuleOutcome { rule: slug.clone(), applied: false, occurrences, unverified, claims, sightings };
        let Some(rule) = self.get(slug).filter(|rule| rule.file.pages.is_empty_or_matches(&page.url)) else {
            return outcome;
        };
        outcome.applied = true;
        let Self { settings, vocabulary, self_links, .. } = self;
        let context = RuleContext { page, facts, settings, vocabulary, self_links: *self_links };
        for check in &rule.file.checks {
            let builtin = check.builtin.as_ref().and_then(Slug::builtin);
            // A style sheet has links, and nothing else to check.
            if page.syntax == Syntax::Css && builtin.is_none_or(|rule| rule.subject != RuleSubject::LinkTarget) {
                outcome.applied = false;
            } else if let Some(builtin) = builtin {
                (builtin.check)(&context, &mut outcome);
            } else {
                declarative::run(check, rule, page, &mut outcome);
            }
        }
        for found in [&mut outcome.occurrences, &mut outcome.claims] {
            found.iter_mut().for_each(Occurrence::mask_passwords);
            found.retain(|occurrence| !self.ignores(slug, &page.url, occurrence, facts));
            found.sort_by_key(|occurrence| (occurrence.line, occurrence.column));
        }
        outcome
    }

    /// Whether `[rules] ignore` leaves this occurrence out. [`Self::check_all`] has asked already.
    pub fn ignores(&self, slug: &Slug, page: &Url, occurrence: &Occurrence, facts: &RuleFacts) -> bool {
        self.settings.rules.ignore.iter().any(|ignore| ignore.covers(slug, page, occurrence, facts))
    }

    /// None without an occurrence, or if the rule is off.
    pub fn finding(&self, page: &str, slug: &Slug, mut occurrences: Vec<Occurrence>) -> Option<Finding> {
        occurrences.sort_by_key(|occurrence| (occurrence.line, occurrence.column));
        let rule = self.get(slug).filter(|_| !occurrences.is_empty())?;
        let detail = self::findings::detail_of(&occurrences);
        let (severity, occurrences) = (rule.file.severity, occurrences.into());
        Some(Finding { page: page.into(), rule: slug.clone(), severity, detail, occurrences, rendered: false })
    }
}

/// How a rule points at a place.
impl Occurrence {
    /// A rule may quote an address in any of its words. What the repair needs stays exact, and is never stored.
    fn mask_passwords(&mut self) {
        let optional = [&mut self.target, &mut self.fix, &mut self.hint, &mut self.hold_reason].into_iter().flatten();
        [&mut self.key, &mut self.excerpt, &mut self.message].into_iter().chain(optional).for_each(mask_in_place);
    }

    /// At a stretch of the page's text, which is its key.
    pub fn in_text(page: &Page, range: Range<usize>, message: String) -> Self {
        let (line, column) = page.line_and_column(page.text.source_offset(range.start));
        let key = shorten(&sitemend_page::text::collapse(&mask_part(&page.text, range.clone())), 200).into_owned();
        let written = page.text.source_of(range.clone()).filter(|_| page.stored).map(|span| page.source[span].into());
        let (excerpt, source_text) = (page.text_excerpt(range), written.unwrap_or_default());
        Self { key, line, column, excerpt, message, source_text, ..Self::default() }
    }

    /// At a stretch of an attribute's decoded value, which is its key.
    pub fn in_attribute(page: &Page, element: Element, name: &str, range: Range<usize>, message: String) -> Self {
        let value = element.attribute(name).unwrap_or_default();
        let span = element.attribute_part(name, range.clone());
        let (line, column) = page.line_and_column(span.clone().unwrap_or(element.start_tag()).start);
        let excerpt = format!("{name}=\"{}\"", sitemend_page::excerpt_with_context(value, range.clone()));
        let source_text = span.filter(|_| page.stored).map(|span| page.source[span].into()).unwrap_or_default();
        let key = shorten(&mask_part(value, range), 200).into_owned();
        Self { key, line, column, excerpt, message, source_text, ..Self::default() }
    }

    pub fn at_element(page: &Page, element: Element, key: String, message: String) -> Self {
        let (line, column) = page.line_and_column(element.start_tag().start);
        let is_frame = matches!(element.name(), "html" | "head" | "body");
        let excerpt = page.source_excerpt(if is_frame { element.start_tag() } else { element.span() });
        Self { key, line, column, excerpt, message, ..Self::default() }
    }

    /// At a link, whose target is its key.
    pub fn at_link(page: &Page, link: &Link, message: String) -> Self {
        let (line, column) = page.line_and_column(link.span.start);
        let key = String::from(page.address(link));
        let source_text = if page.stored { page.source[link.span.clone()].into() } else { String::new() };
        let (target, excerpt) = (Some(key.clone()), page.link_excerpt(link));
        Self { key, line, column, excerpt, target, message, source_text, ..Self::default() }
    }
}

#[cfg(any(test, feature = "testing"))]
impl RuleSet {
    /// The default rules under these settings, for a site at [`Page::SAMPLE_SITE`].
    pub fn sample(settings: &str) -> Self {
        let settings =
            RuleSettings::sample(&sitemend_base::settings::toml_file::TomlFile::new("sample", settings)).unwrap();
        let mut rules = embedded::all();
        rules.retain(|rule| settings.rules.is_enabled(rule));
        Self::new(rules, settings).unwrap()
    }
}

#[cfg(any(test, feature = "testing"))]
impl RuleFacts {
    /// At noon on 15 June 2030.
    pub fn sample() -> Self {
        Self::new(Url::parse(Page::SAMPLE_SITE).unwrap(), "2030-06-15T12:00:00Z".parse().ok())
    }
}
