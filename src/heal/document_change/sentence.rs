//! Tells whether a passage still stands in its own sentence. No I/O.
//!
//! The paragraphs around it cannot tell: they stay the same when an editor writes something else between them.
//!
//! At least half of the nearest words of its own sentence must be left, counted by their letters: the same link text in
//! another sentence is not enough. A new sentence that keeps that much of the old one is taken for the old one, edited.

use sitemend_page::text::PageText;

/// So many words of the old sentence on each side of the passage are looked for, among twice as many of the new one.
const COMPARED_WORDS: usize = 6;
/// Fewer words than this, the passage's own among them, are a phrase that any sentence may have: "Click here".
const TELLING_WORDS: usize = 3;

/// The words that a passage's sentence has before it and after it, each from the nearest on.
pub(super) struct Sentence<'t> {
    pub sides: [Vec<&'t str>; 2],
    /// How many words the passage has, or its link if it is an address.
    pub own_words: usize,
    pub is_of_address: bool,
}

impl Sentence<'_> {
    /// A sentence is read no further than this many words from the passage.
    pub(super) const MAX_WORDS: usize = 24;

    /// Whether the passage stands alone, as in a list or on a button.
    pub(super) fn is_bare(&self) -> bool {
        self.sides.iter().all(Vec::is_empty)
    }

    /// Whether `edited` keeps half of this sentence. Letters are counted, so that "to" and "the" weigh little.
    pub(super) fn lives_on_in(&self, edited: &Sentence) -> bool {
        if self.is_bare() {
            let is_telling = self.is_of_address || self.own_words >= TELLING_WORDS;
            return edited.is_bare() || is_telling && edited.sides[0].is_empty();
        }
        let (own, others) = (self.nearest(COMPARED_WORDS), edited.nearest(2 * COMPARED_WORDS));
        let kept = |weight: fn(&str) -> usize| -> usize {
            own.iter().zip(others).map(|(own, others)| kept_in_order(own, others, weight)).sum()
        };
        let letters = |word: &str| word.chars().count();
        let [had, has] = [own, others].map(|sides| sides.into_iter().flatten().copied().map(letters).sum::<usize>());
        let kept_letters = kept(letters);
        2 * kept_letters >= had && (kept(|_| 1) + self.own_words >= TELLING_WORDS || 4 * kept_letters >= had + has)
    }

    /// Whether `edited` has another number in place of one of these, as next year's line of a list has.
    pub(super) fn is_renumbered_in(&self, edited: &Sentence) -> bool {
        let has_own_number = |one: &Sentence, other: &Sentence| {
            let mut numbers = one.sides.iter().flatten().filter(|word| word.contains(char::is_numeric));
            numbers.any(|number| !other.sides.iter().flatten().any(|word| word == number))
        };
        has_own_number(self, edited) && has_own_number(edited, self)
    }

    fn nearest(&self, most: usize) -> [&[&str]; 2] {
        self.sides.each_ref().map(|side| &side[..side.len().min(most)])
    }
}

/// Whether a sentence ends in the text between two words.
pub(super) fn ends_sentence(gap: &str) -> bool {
    gap.contains([PageText::BREAK, '。', '！', '？'])
        || gap.split_once(['.', '!', '?']).is_some_and(|(_, rest)| rest.contains(char::is_whitespace))
}

/// Returns the weight of the heaviest common subsequence.
pub(super) fn kept_in_order(one: &[&str], other: &[&str], weight: fn(&str) -> usize) -> usize {
    let mut heaviest = vec![0; other.len() + 1];
    for word in one {
        let mut diagonal = 0;
        for (index, theirs) in other.iter().enumerate() {
            let with_word = if word.eq_ignore_ascii_case(theirs) { diagonal + weight(word) } else { 0 };
            diagonal = heaviest[index + 1];
            heaviest[index + 1] = with_word.max(diagonal).max(heaviest[index]);
        }
    }
    heaviest[other.len()]
}
