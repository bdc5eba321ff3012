//! Whether a page has kept its content through a repair. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use sitemend_base::wording::{count, shorten};
use sitemend_page::Page;
use sitemend_rules::Slug;
use sitemend_rules::findings::Occurrence;
use url::Url;

use crate::lanes::fixer::rejection::{FixerRejection, RoundFailureClass};

/// One word in so many may be put otherwise, besides the defect's own.
const REWORDED_ONE_IN: usize = 10;
const MEDIA: [&str; 7] = ["img", "video", "audio", "iframe", "svg", "table", "form"];

/// What is being repaired on a page, and so may go.
pub struct RepairedDefects<'d> {
    pub rule: &'d Slug,
    pub occurrences: &'d [Occurrence],
    /// Words that the config lets go besides.
    pub extra_deletable_words: usize,
}

impl RepairedDefects<'_> {
    fn is_at(&self, address: &Url) -> bool {
        self.occurrences
            .iter()
            .any(|found| found.target.as_deref() == Some(address.as_str()) || found.key == address.as_str())
    }

    /// How many of the page's words may be removed, and how many may be removed or replaced.
    fn word_allowance(&self, page: &Page, words: &[&str]) -> (usize, usize) {
        let lengths = || self.occurrences.iter().map(|found| found.key.split_ascii_whitespace().count().max(1));
        let (removed, replaced) = match self.rule {
            // A link's text changes with it only where it is the address.
            Slug::DeadLink | Slug::AbsoluteSelfLink => {
                let at_fault = page.links.iter().filter(|link| self.is_at(&page.address(link)));
                let is_address = |text: &str| !text.contains(' ') && text.contains(['/', '.']);
                (0, at_fault.filter(|link| is_address(&page.element(link.element).text())).count())
            }
            // A stray `Â` stands for a space.
            Slug::EncodingArtifact => {
                let is_stray = |word: &str| !word.is_ascii() && word.chars().count() <= 2;
                let at_fault = |word: &str| self.occurrences.iter().any(|found| word.contains(&found.key));
                (words.iter().filter(|word| is_stray(word) && at_fault(word)).count(), lengths().sum())
            }
            Slug::VocabDrift | Slug::CounterSanity => (lengths().map(|length| length - 1).sum(), lengths().sum()),
            Slug::Freshness => (lengths().count() * 2, lengths().count() * 4),
            Slug::ReaderError => (0, 0),
            Slug::Custom(_) => {
                let around = self.occurrences.iter().map(|found| found.excerpt.split_ascii_whitespace().count());
                (lengths().sum(), lengths().sum::<usize>().max(around.sum()))
            }
        };
        (removed + self.extra_deletable_words, replaced + self.extra_deletable_words + words.len() / REWORDED_ONE_IN)
    }
}

/// `name` is the page's, for the message.
pub fn ensure_content_kept(
    name: &str,
    before: &Page,
    after: &Page,
    defects: &RepairedDefects,
) -> Result<(), FixerRejection> {
    let deleted = |what: String| Err(RoundFailureClass::ContentDeleted.because(format!("{name}: {what}")));
    let (old, new) = (words(before), words(after));
    let mut unmatched = BTreeMap::<&str, usize>::new();
    new.iter().for_each(|word| *unmatched.entry(word).or_default() += 1);
    let mut is_lost = |word: &str| unmatched.get_mut(word).filter(|left| **left > 0).map(|left| *left -= 1).is_none();
    let lost: Vec<&str> = old.iter().copied().filter(|word| is_lost(word)).collect();
    let (removed, replaced) = defects.word_allowance(before, &old);
    if old.len().saturating_sub(new.len()) > removed || lost.len() > replaced || new.is_empty() && !old.is_empty() {
        let sample = lost.iter().take(20).copied().collect::<Vec<_>>().join(" ");
        return deleted(format!("it lost {}: \"{}\"", count(lost.len(), "word"), shorten(&sample, 200)));
    }
    let number = |page: &Page, kind: &str| page.elements().filter(|element| element.name() == kind).count();
    if count_hidden_elements(after) > count_hidden_elements(before) {
        return deleted("a part of it was hidden by a style".into());
    }
    match MEDIA.iter().find(|kind| number(after, kind) < number(before, kind)) {
        Some(kind) => deleted(format!("it lost an <{kind}> element")),
        None => Ok(()),
    }
}

/// How many elements an inline style takes out of sight.
fn count_hidden_elements(page: &Page) -> usize {
    let hides = |style: &&str| {
        let style = style.to_lowercase().replace(char::is_whitespace, "");
        style.contains("display:none") || style.contains("visibility:hidden")
    };
    page.elements().filter_map(|element| element.attribute("style")).filter(hides).count()
}

pub fn link_addresses(page: &Page) -> BTreeSet<Url> {
    page.links.iter().map(|link| page.address(link)).collect()
}

/// Where a script has no spaces, each character counts as a word.
fn words(page: &Page) -> Vec<&str> {
    let is_unspaced = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    page.text.split_ascii_whitespace().flat_map(|word| word.split_inclusive(is_unspaced)).collect()
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;
    use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
    use sitemend_rules::{RuleFacts, RuleSet};

    use super::*;

    fn is_accepted(rule: Slug, before: &str, after: &str) -> bool {
        let (before, after) = (Page::sample_stored(before, Syntax::Html), Page::sample_stored(after, Syntax::Html));
        let mut facts = RuleFacts::sample();
        let death = DeadTarget { reason: "404".into(), hint: None, remedy: LinkRemedy::None };
        facts.dead_targets.insert("https://example.com/gone".into(), death);
        let rules = RuleSet::sample("[[vocabulary]]\nuse = 'mirrorless'\ninstead-of = ['mirror less']");
        let occurrences = &rules.check_rule(&rule, &before, &facts).occurrences;
        assert!(!occurrences.is_empty());
        ensure_content_kept(
            "a",
            &before,
            &after,
            &RepairedDefects { rule: &rule, occurrences, extra_deletable_words: 0 },
        )
        .is_ok()
    }

    #[test]
    fn a_dead_link_may_be_moved_or_unlinked_and_nothing_else() {
        let before = "See <a href=/gone>the guide</a> or <a href=/faq>ask</a>. <img src=/a.png>";
        let with = |old: &str, new: &str| is_accepted(Slug::DeadLink, before, &before.replace(old, new));
        assert!(with("/gone", "/guide") && with("<a href=/gone>the guide</a>", "the guide"));
        for (old, new) in [
            ("<a href=/gone>the guide</a>", ""),
            ("<a href=/gone>the guide</a>", "<!-- the guide -->"),
            ("the guide", "other words"),
            ("href=/gone", "style='display: none'"),
            ("<img src=/a.png>", ""),
        ] {
            assert!(!with(old, new), "{old} → {new}");
        }
    }

    #[test]
    fn a_wrong_word_may_be_corrected_and_not_dropped() {
        assert!(is_accepted(Slug::EncodingArtifact, "A cafÃ© here", "A café here"));
        assert!(!is_accepted(Slug::EncodingArtifact, "A cafÃ© here", "A here"));
        assert!(is_accepted(Slug::VocabDrift, "A mirror less body", "A mirrorless body"));
        assert!(!is_accepted(Slug::VocabDrift, "A mirror less body", "A body"));
        assert!(!is_accepted(Slug::DeadLink, "長い文章です<a href=/gone>案内</a>を見る", "長い文章ですを見る"));
    }
}
