//! `vocab-drift`: prose that uses a term that the site's vocabulary replaces.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use sitemend_base::error::UserError;
use sitemend_page::edit::{self, EditResult};

use crate::builtin::passage::Passage;
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance, passage};
use crate::settings::vocabulary::VocabularyEntry;
use crate::word_matcher::{FoldedText, WordMatcher};
use crate::{RuleOutcome, capitalization, word_matcher};

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "vocab-drift",
    aliases: "vocab vocabulary vocabulary-drift terminology terminology-drift term-drift",
    check,
    subject: RuleSubject::Prose,
    repair: RepairMethod::Edit,
    depends_on_headers: false,
    word_allowance: WordAllowance::for_phrases,
    guard_advice: "check each draft against the vocabulary with `sitemend lint`, or the daemon's `lint` route",
};

/// How far around a term an address is looked for. This is longer than any that people paste into prose.
const ADDRESS_REACH: usize = 2000;

pub(crate) struct Vocabulary {
    words: WordMatcher,
    /// For each pattern, its listed spellings. A preferred term has none: it is there to shield the shorter terms
    /// within it.
    drifts: Vec<Vec<ReplacedTerm>>,
}

struct ReplacedTerm {
    listed: String,
    preferred: String,
    safe: bool,
    match_case: bool,
}

impl Vocabulary {
    pub(crate) fn new(terms: &[VocabularyEntry]) -> Result<Self> {
        let mut patterns: BTreeMap<String, Vec<ReplacedTerm>> = BTreeMap::new();
        for term in terms {
            let (preferred, safe, match_case) = (&term.preferred.0, term.safe, term.match_case);
            patterns.entry(FoldedText::of(preferred).text).or_default();
            for listed in term.instead_of.iter().map(|listed| &listed.0) {
                if listed == preferred {
                    let help = "Remove it from `instead-of`.";
                    bail!(UserError::new(format!("[[vocabulary]] says to use `{listed}` instead of itself"), help));
                }
                let rivals = patterns.entry(FoldedText::of(listed).text).or_default();
                let overlaps = |rival: &&ReplacedTerm| !(rival.match_case && match_case) || rival.listed == *listed;
                if let Some(rival) = rivals.iter().filter(overlaps).find(|rival| rival.preferred != *preferred) {
                    let other = &rival.preferred;
                    let problem = format!("[[vocabulary]] replaces `{listed}` with both `{other}` and `{preferred}`");
                    bail!(UserError::new(problem, "Keep one of them."));
                }
                rivals.push(ReplacedTerm { listed: listed.clone(), preferred: preferred.clone(), safe, match_case });
            }
        }
        for preferred in terms.iter().map(|term| &term.preferred.0) {
            let replaces = |drift: &&ReplacedTerm| drift.preferred != *preferred && drift.matches(preferred);
            if let Some(next) = patterns[&FoldedText::of(preferred).text].iter().find(replaces) {
                let next = &next.preferred;
                let problem = format!("[[vocabulary]] says to use `{preferred}`, and also to replace it with `{next}`");
                bail!(UserError::new(problem, "Keep one of them."));
            }
        }
        patterns.remove("");
        let words = WordMatcher::new(patterns.keys().cloned().collect())?;
        Ok(Self { words, drifts: patterns.into_values().collect() })
    }

    /// Returns the terms in a text, as whole words. Of two that overlap, the first and then the longest counts.
    fn find(&self, text: &str, folded: &FoldedText) -> Vec<(Range<usize>, &ReplacedTerm)> {
        let (mut found, mut end) = (Vec::new(), 0);
        for (range, term) in self.words.overlapping(folded) {
            let drifts = &self.drifts[term];
            let drift = drifts.iter().find(|drift| drift.matches(&text[range.clone()]));
            if range.start >= end && (drift.is_some() || drifts.is_empty()) {
                end = range.end;
                found.extend(drift.map(|drift| (range, drift)));
            }
        }
        found
    }
}

impl ReplacedTerm {
    fn matches(&self, found: &str) -> bool {
        !self.match_case || word_matcher::same_spelling(found, &self.listed)
    }
}

fn check(&RuleContext { page, vocabulary, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    if vocabulary.drifts.is_empty() {
        return;
    }
    let mut folded = FoldedText::default();
    for passage in passage::all(page, |text| !text.trim_ascii().is_empty()) {
        folded.refill(passage.text);
        for (range, drift) in vocabulary.find(passage.text, &folded) {
            let (found, [before, after]) = (&passage.text[range.clone()], passage.around(&range, ADDRESS_REACH));
            let new = capitalization::match_capitalization(found, &drift.listed, &drift.preferred, before);
            let is_preferred =
                FoldedText::of(found).text == FoldedText::of(&new).text && word_matcher::same_spelling(found, &new);
            if is_preferred || word_matcher::in_address(before, after) || !passage.is_shown(&range) {
                continue;
            }
            let repair = if drift.safe {
                replace(&passage, range.clone(), &new)
            } else {
                Err(format!("`{}` is not marked `safe = true` in [[vocabulary]]", drift.preferred))
            };
            let placed = passage.occurrence(range, format!("use `{}` instead of `{}`", drift.preferred, drift.listed));
            outcome.occurrences.push(placed.with_fix(new).with_repair(repair));
        }
    }
}

/// Replaces a term. If it runs across markup, as `<b>e</b>-mail` does, only the part that differs is replaced.
fn replace(passage: &Passage, range: Range<usize>, new: &str) -> EditResult {
    passage.replace(range.clone(), new).or_else(|why| {
        let differing = edit::minimal(passage.text, range, new);
        if differing.span.is_empty() { Err(why) } else { passage.replace(differing.span, &differing.text) }
    })
}
