//! Finds whole words in any script, whatever their case and Unicode form.

use std::cmp::Reverse;
use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError};
use regex::regex;
use sitemend_page::text::PageText;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};
use unicode_script::{Script, UnicodeScript};

/// A set of terms in one automaton, so that a text is read once however many there are.
#[derive(Clone, Debug)]
pub struct WordMatcher {
    automaton: AhoCorasick,
    terms: Vec<String>,
}

impl WordMatcher {
    pub fn new(terms: Vec<String>) -> Result<Self, BuildError> {
        Ok(Self { automaton: AhoCorasick::new(terms.iter().map(|term| FoldedText::of(term.trim()).text))?, terms })
    }

    /// Returns each whole-word match and the index of its term: by start, and there the longest first.
    pub(crate) fn overlapping(&self, text: &FoldedText) -> Vec<(Range<usize>, usize)> {
        let mut matches: Vec<_> = self.automaton.find_overlapping_iter(&text.text).collect();
        matches.retain(|found| !found.is_empty() && text.is_whole(found.range()));
        matches.sort_by_key(|found| (found.start(), Reverse(found.end())));
        matches.iter().map(|found| (text.original(found.range()), found.pattern().as_usize())).collect()
    }

    /// Returns the matches without overlap, each with its term.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let mut found: Vec<(Range<usize>, &str)> = Vec::new();
        for (range, term) in self.overlapping(&FoldedText::of(text)) {
            if found.last().is_none_or(|(last, _)| last.end <= range.start) {
                found.push((range, &self.terms[term]));
            }
        }
        found
    }
}

/// Text without the differences that a reader does not count: case, composition, kinds of space, hyphen and apostrophe.
#[derive(Default)]
pub(crate) struct FoldedText {
    pub text: String,
    /// For each byte of `text`, and for its end, the offset in the original.
    origins: Vec<u32>,
}

impl FoldedText {
    pub(crate) fn of(original: &str) -> Self {
        let mut folded = Self::default();
        folded.refill(original);
        folded
    }

    pub(crate) fn refill(&mut self, original: &str) {
        self.text.clear();
        self.origins.clear();
        for (at, c) in original.char_indices() {
            match plain(c) {
                None => {}
                Some(' ') if self.text.ends_with(' ') => {}
                Some(c) if c.is_ascii() => self.text.push(c.to_ascii_lowercase()),
                Some('İ') => self.text.push('i'),
                Some('ς') => self.text.push('σ'),
                // A Hangul syllable is one letter to a reader, though it decomposes into several.
                Some(c @ '\u{ac00}'..='\u{d7a3}') => self.text.push(c),
                Some(c) => c.to_lowercase().for_each(|lower| decompose_canonical(lower, |part| self.text.push(part))),
            }
            self.origins.resize(self.text.len(), at as u32);
        }
        self.origins.push(original.len() as u32);
    }

    fn original(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start] as usize..self.origins[range.end] as usize
    }

    /// Whether `range` starts and ends where words do.
    fn is_whole(&self, range: Range<usize>) -> bool {
        let (before, term, after) = (&self.text[..range.start], &self.text[range.clone()], &self.text[range.end..]);
        let base = |text: &str| text.chars().rev().find(|c| !is_combining_mark(*c));
        // `C` is not in `C++`, nor `don` in `don't`, but `camera` is in `camera's`.
        let suffix = after.strip_prefix('\'').map(|rest| rest.split(|c| !is_word(c)).next().unwrap_or_default());
        let goes_on = after.starts_with("++")
            || after.starts_with(['+', '#']) && term.len() == 1
            || after.starts_with('+') && term.ends_with('+')
            || suffix == Some("t");
        !goes_on
            && !after.starts_with(is_combining_mark)
            && apart(base(before), term.chars().next())
            && apart(after.chars().next(), base(term))
    }
}

/// Returns the character in its ordinary form, or none for an invisible one.
fn plain(c: char) -> Option<char> {
    match c {
        '\u{ad}' | '\u{2060}' | '\u{feff}' => None,
        '’' | 'ʼ' => Some('\''),
        '‐' | '‑' => Some('-'),
        _ if c.is_whitespace() && c != PageText::BREAK => Some(' '),
        _ => Some(c),
    }
}

/// Whether two texts have the same words in the same letter case.
pub(crate) fn same_spelling(a: &str, b: &str) -> bool {
    use unicode_normalization::UnicodeNormalization;
    let letters = |text: &str| text.nfc().filter_map(plain).filter(|c| *c != ' ').collect::<String>();
    letters(a) == letters(b)
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn apart(neighbour: Option<char>, edge: Option<char>) -> bool {
    let (Some(neighbour), Some(edge)) = (neighbour.filter(|c| is_word(*c)), edge) else { return true };
    let katakana = |c: char| c.script() == Script::Katakana || c == 'ー';
    // These scripts put no spaces between words, so a word may start anywhere but within a run of katakana.
    let unspaced = |c: char| {
        use Script::*;
        katakana(c) || matches!(c.script(), Han | Hiragana | Thai | Lao | Khmer | Myanmar | Tibetan)
    };
    let korean_particle = neighbour.script() == Script::Hangul && edge.is_ascii();
    (unspaced(neighbour) || unspaced(edge) || korean_particle) && !(katakana(neighbour) && katakana(edge))
}

/// Whether the words between `before` and `after` are part of a URL, an e-mail address, a path or a file name.
pub(crate) fn in_address(before: &str, after: &str) -> bool {
    let left = regex!(
        r#"://|^[("'“‘<\[]*(?:\.{0,2}/|~/|[@#][\w-]*$)|[a-z0-9]\.[a-z]{2,}(?::[0-9]+)?/|[a-z0-9][.@][a-zA-Z0-9_-]*$"#
    );
    let right = regex!(r"^[a-zA-Z0-9_+-]*(?:\.[a-z]{2}|@[a-z0-9]|://)");
    let attached = before.rsplit(|c: char| c.is_whitespace() || "。，、）」".contains(c)).next().unwrap_or_default();
    left.is_match(attached) || right.is_match(after)
}
