//! Finds, for each of a few texts, the most alike among very many, without comparing all pairs.
//!
//! Only the wanted texts are indexed, by their sketches' marks. The others are read twice: first to count how many have
//! each mark, and then to compare those that share a rare one. A mark that many share is the theme's or a template's.

use rustc_hash::FxHashMap;

use crate::text_sketch::{SketchOverlap, TextSketch};

/// No more texts than this share a passage that is one page's own, as its listings and its older versions do.
const MAX_COPIES: usize = 12;
const MAX_MATCHES: usize = 6;
/// So many shared marks are more than chance.
const MIN_SHARED: u32 = 3;
const MARKS: usize = TextSketch::PAGE_SLOTS << 16;

/// What was found for one wanted text.
#[derive(Default)]
pub(super) struct TextMatches<Key> {
    /// The most alike texts, best first.
    pub best: Vec<(Key, SketchOverlap)>,
    /// How many of the wanted text's marks are its own.
    pub own_marks: usize,
}

#[derive(Default)]
struct Posting {
    wanted: Vec<u32>,
    /// How many of the other texts have the mark.
    copies: usize,
}

pub(super) fn find_matches<'t, Key: Copy + Ord>(
    wanted: &[&TextSketch],
    others: impl Iterator<Item = (Key, &'t TextSketch)> + Clone,
) -> Vec<TextMatches<Key>> {
    if wanted.is_empty() {
        return Vec::new();
    }
    // Most marks are in no wanted text, which one bit tells far sooner than the map.
    let (mut is_indexed, mut postings) = (vec![0u64; MARKS / 64], FxHashMap::<usize, Posting>::default());
    for (position, text) in wanted.iter().enumerate() {
        for mark in text.marks() {
            is_indexed[mark / 64] |= 1 << (mark % 64);
            postings.entry(mark).or_default().wanted.push(position as u32);
        }
    }
    let is_indexed = |mark: &usize| is_indexed[mark / 64] >> (mark % 64) & 1 == 1;
    let mut count = 0;
    for (_, text) in others.clone() {
        count += 1;
        text.marks().filter(is_indexed).for_each(|mark| postings.entry(mark).or_default().copies += 1);
    }
    // A mark has 16 bits, so on a large site some texts share it by chance.
    let most_copies = MAX_COPIES.min((count / 3).max(4)) + 3 * count / (1 << 16);
    let is_own = |mark: usize| postings.get(&mark).is_none_or(|posting| posting.copies <= most_copies);

    let own_marks = |text: &TextSketch| text.marks().filter(|mark| is_own(*mark)).count();
    let mut found: Vec<_> =
        wanted.iter().map(|text| TextMatches { best: Vec::new(), own_marks: own_marks(text) }).collect();
    let mut sharing: Vec<u32> = Vec::new();
    for (key, text) in others {
        sharing.clear();
        for posting in text.marks().filter(is_indexed).map(|mark| &postings[&mark]) {
            if posting.copies <= most_copies {
                sharing.extend(&posting.wanted);
            }
        }
        sharing.sort_unstable();
        for shared in sharing.chunk_by(u32::eq) {
            let (wanted, matches) = (wanted[shared[0] as usize], &mut found[shared[0] as usize]);
            if shared.len() >= MIN_SHARED as usize || wanted == text {
                matches.best.push((key, wanted.overlap(text, is_own)));
                matches.best.sort_by(|one, other| other.1.similarity().total_cmp(&one.1.similarity()));
                matches.best.truncate(MAX_MATCHES);
            }
        }
    }
    found
}
