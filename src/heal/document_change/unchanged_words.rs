//! Pairs the words of the stretches that an editor has left alone, in time that grows with the texts' length. No I/O.
//!
//! A stretch grows in both directions from a word that each text has only once, or from an end of both texts. Where
//! text was copied, or one of two equal passages deleted, two stretches claim the same words, and neither gets them.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// So many words on each side of a place must be unchanged too.
const MARGIN: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Counterpart {
    None,
    At(usize),
    Several,
}

impl Counterpart {
    fn add(&mut self, index: usize) {
        *self = if *self == Self::None || *self == Self::At(index) { Self::At(index) } else { Self::Several };
    }
}

pub(super) struct UnchangedWords {
    of_old: Vec<Counterpart>,
    of_edited: Vec<Counterpart>,
}

impl UnchangedWords {
    pub(super) fn between(old: &[&str], edited: &[&str]) -> Self {
        let mut places = FxHashMap::<&str, [Counterpart; 2]>::default();
        for (side, words) in [old, edited].into_iter().enumerate() {
            for (index, word) in words.iter().enumerate() {
                places.entry(word).or_insert([Counterpart::None; 2])[side].add(index);
            }
        }
        let unique = old.iter().filter_map(|word| match places[word] {
            [Counterpart::At(in_old), Counterpart::At(in_edited)] => Some((in_old, in_edited)),
            _ => None,
        });
        let mut pairs =
            Self { of_old: vec![Counterpart::None; old.len()], of_edited: vec![Counterpart::None; edited.len()] };
        for (in_old, in_edited) in [(0, 0), (old.len(), edited.len())].into_iter().chain(unique) {
            if pairs.of_old.get(in_old).is_some_and(|known| *known != Counterpart::None) {
                continue;
            }
            let before = old[..in_old].iter().rev().zip(edited[..in_edited].iter().rev());
            let before = before.take_while(|(one, other)| one == other).count();
            let after = old[in_old..].iter().zip(&edited[in_edited..]).take_while(|(one, other)| one == other).count();
            for (one, other) in (in_old - before..in_old + after).zip(in_edited - before..) {
                pairs.of_old[one].add(other);
                pairs.of_edited[other].add(one);
            }
        }
        pairs
    }

    /// Returns where these words of the old text are now. An empty range stands for the gap between two words.
    pub(super) fn in_edited(&self, words: &Range<usize>) -> Option<Range<usize>> {
        counterpart(words, &self.of_old, &self.of_edited)
    }

    /// Returns where these words of the edited text were.
    pub(super) fn in_old(&self, words: &Range<usize>) -> Option<Range<usize>> {
        counterpart(words, &self.of_edited, &self.of_old)
    }
}

fn counterpart(words: &Range<usize>, there: &[Counterpart], back: &[Counterpart]) -> Option<Range<usize>> {
    let wide = words.start.saturating_sub(MARGIN)..(words.end + MARGIN).min(there.len());
    let Counterpart::At(first) = *there.get(wide.start)? else { return None };
    let start = first + words.start - wide.start;
    let is_paired =
        |(own, other): (usize, usize)| there[own] == Counterpart::At(other) && back[other] == Counterpart::At(own);
    wide.zip(first..).all(is_paired).then_some(start..start + words.len())
}
