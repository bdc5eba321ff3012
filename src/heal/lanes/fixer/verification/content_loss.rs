//! Checks that a page has kept its content through a fixer's repair. No I/O.

use std::collections::BTreeMap;

use sitemend_base::wording::{count, shorten};
use sitemend_page::Page;
use sitemend_rules::Slug;
use sitemend_rules::findings::Occurrence;

use crate::lanes::fixer::rejection::RoundFailureClass::ContentDeleted;
use crate::lanes::fixer::rejection::RoundResult;

/// One word in so many may be put otherwise, besides the defect's own.
const REWORDED_ONE_IN: usize = 10;
const MEDIA: [&str; 7] = ["img", "video", "audio", "iframe", "svg", "table", "form"];

/// What is being repaired on a page, and so may go.
pub(super) struct RepairedDefects<'d> {
    pub rule: &'d Slug,
    pub occurrences: &'d [Occurrence],
    /// How many more words the config allows to go.
    pub extra_deletable_words: usize,
}

/// Fails if the page has lost more words than its defects account for, or any media. `name` is for the message.
pub(super) fn ensure_content_kept(
    name: &str,
    before: &Page,
    after: &Page,
    defects: &RepairedDefects,
) -> RoundResult<()> {
    let deleted = |what: String| Err(ContentDeleted.because(format!("{name}: {what}")));
    let (old, new) = (words(before), words(after));
    let mut unmatched = BTreeMap::<&str, usize>::new();
    new.iter().for_each(|word| *unmatched.entry(word).or_default() += 1);
    let mut lost = Vec::new();
    for &word in &old {
        match unmatched.get_mut(word) {
            Some(left) if *left > 0 => *left -= 1,
            _ => lost.push(word),
        }
    }
    let allowance = defects.rule.word_allowance(before, defects.occurrences, &old);
    let removed = allowance.removed + defects.extra_deletable_words;
    let replaced = allowance.replaced + defects.extra_deletable_words + old.len() / REWORDED_ONE_IN;
    if old.len().saturating_sub(new.len()) > removed || lost.len() > replaced || new.is_empty() && !old.is_empty() {
        let sample = lost[..lost.len().min(20)].join(" ");
        return deleted(format!("it lost {}: \"{}\"", count(lost.len(), "word"), shorten(&sample, 200)));
    }
    let number = |page: &Page, kind: &str| page.elements().filter(|element| element.name() == kind).count();
    if count_hidden_elements(after) > count_hidden_elements(before) {
        return deleted("a part of it was hidden".into());
    }
    match MEDIA.iter().find(|kind| number(after, kind) < number(before, kind)) {
        Some(kind) => deleted(format!("it lost an <{kind}> element")),
        None => Ok(()),
    }
}

/// Counts the elements that an inline style or `hidden` takes out of sight.
fn count_hidden_elements(page: &Page) -> usize {
    let hides = |style: &&str| {
        let style = style.to_lowercase().replace(char::is_whitespace, "");
        style.contains("display:none") || style.contains("visibility:hidden")
    };
    let by_style = page.elements().filter_map(|element| element.attribute("style")).filter(hides).count();
    by_style + page.elements().filter(|element| element.attribute("hidden").is_some()).count()
}

/// Splits the page's text into words. Where a script has no spaces, each character counts as a word.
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
        let death = DeadTarget::new("404", LinkRemedy::None);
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
