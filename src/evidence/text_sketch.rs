//! A few bytes that tell how much two texts have in common. Sketches are stored, so how they are made must never change.
//!
//! Each run of three words is hashed into one of the sketch's slots, and a slot keeps a mark of the lowest hash that it
//! was given. The share of slots on which two sketches agree estimates the share of runs that their texts have in
//! common (one-permutation MinHash of the Jaccard index).

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use sitemend_page::editable_content::EditableContent;
use sitemend_page::{Page, Selector};

const EMPTY: [u8; 2] = [0, 0];
const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub struct TextSketch {
    #[serde(with = "slots_as_bytes")]
    slots: Box<[[u8; 2]]>,
    /// How many runs of three words the text has.
    pub length: u32,
}

impl TextSketch {
    /// With this many slots, a similarity of 0.3 is estimated to within 0.05.
    pub const PAGE_SLOTS: usize = 96;
    pub const SECTION_SLOTS: usize = 24;

    /// Sketches the page's own text, or all of its text if nothing marks that. `content` is `[rules] content`.
    pub fn of_page(page: &Page, content: Option<&Selector>) -> Self {
        let ranges = EditableContent::of(page, content).text_ranges_or_all(page);
        Self::of_text(ranges.into_iter().map(|range| &page.text[range]), Self::PAGE_SLOTS)
    }

    pub fn of_text<'t>(pieces: impl IntoIterator<Item = &'t str>, slots: usize) -> Self {
        let mut sketcher = Sketcher::new(slots);
        pieces.into_iter().for_each(|piece| for_each_word(piece, |word| sketcher.add_word(word)));
        sketcher.finish()
    }

    /// Returns a sketch with no marks, which is equal only to the digest of an equal sketch.
    pub(crate) fn digest(&self) -> Self {
        let hash = FxBuildHasher.hash_one((&self.slots, self.length));
        Self { slots: Box::default(), length: (hash ^ hash >> 32) as u32 }
    }

    /// Estimates the share of all their runs of words that both texts have, from 0 to 1. It is 0 for an empty text.
    pub fn similarity(&self, other: &Self) -> f32 {
        self.overlap(other, |_| true).similarity()
    }

    /// Compares the two in the marks that `counts` accepts.
    pub(crate) fn overlap(&self, other: &Self, counts: impl Fn(usize) -> bool) -> SketchOverlap {
        let mut overlap = SketchOverlap::default();
        if self.slots.len() != other.slots.len() {
            return overlap;
        }
        for (slot, (ours, theirs)) in self.slots.iter().zip(&other.slots).enumerate() {
            let is_counted = |mark: &[u8; 2]| *mark != EMPTY && counts(number_of(slot, *mark));
            if is_counted(ours) || is_counted(theirs) {
                overlap.compared += 1;
                overlap.shared += u32::from(ours == theirs);
            }
        }
        overlap
    }

    /// Estimates how much of a section's text this page's text consists of, if the page was made from the section.
    pub(crate) fn share_of_section(&self, section: &Self) -> f32 {
        // A section's slot covers the same hashes as several of a page's.
        let per_slot = (self.slots.len() / section.slots.len().max(1)).max(1);
        let mut overlap = SketchOverlap::default();
        for (mark, ours) in section.slots.iter().zip(self.slots.chunks(per_slot)).filter(|(mark, _)| **mark != EMPTY) {
            overlap.compared += 1;
            overlap.shared += u32::from(ours.contains(mark));
        }
        overlap.similarity()
    }

    /// Returns a number for each slot that has a mark. Texts that share a number very likely share a run of words.
    pub(crate) fn marks(&self) -> impl Iterator<Item = usize> {
        let filled = self.slots.iter().take(Self::PAGE_SLOTS).enumerate().filter(|(_, mark)| **mark != EMPTY);
        filled.map(|(slot, mark)| number_of(slot, *mark))
    }
}

fn number_of(slot: usize, mark: [u8; 2]) -> usize {
    slot << 16 | usize::from(u16::from_le_bytes(mark))
}

/// In JSON, the slots are one string of hexadecimal digits.
mod slots_as_bytes {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(slots: &[[u8; 2]], serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return hex::encode(slots.as_flattened()).serialize(serializer);
        }
        slots.serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<[[u8; 2]]>, D::Error> {
        if deserializer.is_human_readable() {
            let bytes = hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
            return Ok(bytes.as_chunks().0.into());
        }
        Box::deserialize(deserializer)
    }
}

/// In how many slots two sketches were compared, and in how many they agree.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SketchOverlap {
    pub shared: u32,
    pub compared: u32,
}

impl SketchOverlap {
    pub(crate) fn similarity(self) -> f32 {
        self.shared as f32 / self.compared.max(1) as f32
    }
}

/// Makes a sketch from the hashes of a text's words.
pub(crate) struct Sketcher {
    lowest: Vec<u32>,
    previous: [u64; 2],
    words: u32,
}

impl Sketcher {
    pub(crate) fn new(slots: usize) -> Self {
        Self { lowest: vec![u32::MAX; slots], previous: [0; 2], words: 0 }
    }

    pub(crate) fn add_word(&mut self, word: u64) {
        let [first, second] = self.previous;
        (self.previous, self.words) = ([second, word], self.words + 1);
        if self.words >= 3 {
            let hash = mix(first.rotate_left(42) ^ second.rotate_left(21) ^ word);
            let slot = ((hash >> 32) * self.lowest.len() as u64) >> 32;
            let lowest = &mut self.lowest[slot as usize];
            *lowest = (hash as u32).min(*lowest);
        }
    }

    pub(crate) fn finish(self) -> TextSketch {
        // The lowest hashes are all small numbers, so they are mixed again to fill the mark's 16 bits.
        let mark = |lowest| if lowest == u32::MAX { EMPTY } else { (mix(lowest as u64) as u16).max(1).to_le_bytes() };
        TextSketch { slots: self.lowest.into_iter().map(mark).collect(), length: self.words.saturating_sub(2) }
    }
}

/// Calls `each` with the hash of every word, in lower case. In a script without spaces, each letter is a word.
pub(crate) fn for_each_word(text: &str, mut each: impl FnMut(u64)) {
    let add = |hash: u64, letter: char| (hash ^ u64::from(letter)).wrapping_mul(FNV_PRIME);
    let mut word = FNV_OFFSET;
    for letter in text.chars().chain([' ']) {
        if letter.is_ascii_alphanumeric() {
            word = add(word, letter.to_ascii_lowercase());
            continue;
        }
        let is_letter = !letter.is_ascii() && letter.is_alphanumeric();
        if is_letter && !is_written_without_spaces(letter) {
            word = letter.to_lowercase().fold(word, add);
            continue;
        }
        if word != FNV_OFFSET {
            each(std::mem::replace(&mut word, FNV_OFFSET));
        }
        if is_letter {
            each(add(FNV_OFFSET, letter));
        }
    }
}

/// Whether the letter is Thai, Lao, Burmese, Khmer, Japanese or Chinese.
fn is_written_without_spaces(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

/// Spreads a hash over all its bits. This is SplitMix64's last step.
fn mix(mut hash: u64) -> u64 {
    hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sketch(text: &str) -> TextSketch {
        TextSketch::of_text([text], TextSketch::PAGE_SLOTS)
    }

    #[test]
    fn a_stored_sketch_means_the_same_in_every_release() {
        let stored = serde_json::json!(TextSketch::of_text(["Light, steady or cheap: Straße, 三脚"], 4));
        assert_eq!(stored, serde_json::json!({ "slots": "00004f5ec9d26df9", "length": 5 }));
    }

    #[test]
    fn case_punctuation_and_markup_between_words_do_not_count() {
        let pieces = TextSketch::of_text(["Élan, and “steady”", "legs"], TextSketch::PAGE_SLOTS);
        assert_eq!(pieces, sketch("élan AND steady\nlegs."));
    }

    #[test]
    fn a_script_without_spaces_is_compared_letter_by_letter() {
        let similarity =
            sketch("三脚は軽くて安定していて安いものが良い").similarity(&sketch("この三脚は軽くて安定していて安い"));
        assert!(similarity > 0.4, "{similarity}");
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(64))]
        #[test]
        fn the_similarity_is_near_the_share_of_common_runs(seed: u32, shared in 0..400usize, own in 20..400usize) {
            let words = |tag: &str, count| (0..count).map(|at| format!("{tag}{seed}x{at} ")).collect::<String>();
            let [one, other] = ["a", "b"].map(|tag| sketch(&(words("s", shared) + &words(tag, own))));
            let runs = shared.saturating_sub(2) as f32;
            let exact = runs / (2.0 * (shared + own - 2) as f32 - runs);
            prop_assert!((one.similarity(&other) - exact).abs() < 0.2);
        }
    }
}
