//! Finds a passage of a text again in an edited copy of that text, or says that it cannot be sure. No I/O.
//!
//! The passage itself must be there byte for byte. Which of several equal passages it is, is told by the words that a
//! reader sees around it, as editors rewrite markup whenever they save. A diff would not do: it picks one of several
//! equally good answers, and does not say so. So only a passage deep within an unchanged stretch is looked for in one
//! place, and any other is weighed against each place that has its bytes.

use std::cmp::Ordering;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_page::Page;
use sitemend_page::text::PageText;

use super::sentence::{Sentence, ends_sentence, kept_in_order};
use super::unchanged_words::UnchangedWords;

/// So many unchanged words next to a passage identify it.
const IDENTIFYING_WORDS: usize = 4;
/// Failing that, most of so many words on each side must still be near it.
const NEARBY_WORDS: usize = 6;
/// Surroundings are compared no further than this many words, and then bytes.
const MAX_COMPARED: usize = 1000;
/// A longer line has enough words to identify a passage.
const MAX_LINE_BYTES: usize = 400;

/// Why a change cannot be made in a text that has been edited since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum CarryFailure {
    #[error("that very text has been edited since")]
    Changed,
    #[error("the document has been edited since, and that text could now be in more than one place")]
    Ambiguous,
    #[error("the document has been edited since, and the old markup no longer fits into it")]
    BreaksMarkup,
    #[error("a later repair changed the same text")]
    RepairedAgain,
    #[error("the document has been edited since, and repeats itself too much to be searched")]
    TooRepetitive,
}

/// How many more words one search of a document may compare. Only very repetitive text uses them up.
pub(super) struct SearchBudget(usize);

impl SearchBudget {
    pub(super) fn new() -> Self {
        Self(200_000_000)
    }

    fn spend(&mut self, cost: usize) -> Result<(), CarryFailure> {
        self.0 = self.0.checked_sub(cost).ok_or(CarryFailure::TooRepetitive)?;
        Ok(())
    }
}

/// A text to search, with the words that a reader sees in it.
pub(super) struct IndexedText<'t> {
    pub text: &'t str,
    page: Option<&'t Page>,
    words: Vec<IndexedWord<'t>>,
    /// The element of each link, by where its address is written.
    addresses: FxHashMap<Range<usize>, u32>,
}

struct IndexedWord<'t> {
    text: &'t str,
    /// Its offset in the indexed text.
    at: usize,
    /// Its offset in the page's text.
    shown_at: usize,
    /// The number of its sentence.
    sentence: usize,
}

/// A search for the passages of one text in its edited copy.
pub(super) struct PassageSearch<'t> {
    old: IndexedText<'t>,
    edited: IndexedText<'t>,
    unchanged: UnchangedWords,
    /// Where the old text has the addresses of which the edited one has fewer. Such a link may now have any address.
    lost_addresses: Vec<Range<usize>>,
}

/// One place in an indexed text.
struct TextSpot<'t> {
    within: &'t IndexedText<'t>,
    bytes: Range<usize>,
    words: Range<usize>,
    /// It is `None` for what no sentence shows, such as an image's address or a Markdown definition.
    sentence: Option<Sentence<'t>>,
}

/// What a passage is to a reader. Words that an editor has made code are no longer the same passage, nor are words that
/// were to get a link and now have one.
#[derive(PartialEq, Eq)]
struct PassageRole {
    is_in_link: bool,
    is_in_code: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SpotLikeness {
    None,
    /// Most of the words around the two, or of their sentences, are the same.
    Near,
    /// The two are on equal lines, or next to the same run of words.
    Identified,
}

impl<'t> IndexedText<'t> {
    /// Indexes a text of no known syntax, in which every word counts.
    pub(super) fn plain(text: &'t str) -> Self {
        Self::of_text(text, |gap| gap.contains('\n') || ends_sentence(gap))
    }

    pub(super) fn of_shown_text(page: &'t Page) -> Self {
        Self { page: Some(page), ..Self::of_text(&page.text, ends_sentence) }
    }

    fn of_text(text: &'t str, ends_sentence: fn(&str) -> bool) -> Self {
        let (mut words, mut sentence, mut gap_start) = (Vec::new(), 0, 0);
        for (at, word) in words_of(text) {
            sentence += usize::from(ends_sentence(&text[gap_start..at]));
            gap_start = at + word.len();
            words.push(IndexedWord { text: word, at, shown_at: at, sentence });
        }
        Self { text, page: None, words, addresses: FxHashMap::default() }
    }

    pub(super) fn of_source(page: &'t Page) -> Self {
        let mut words = Self::of_shown_text(page).words;
        words.iter_mut().for_each(|word| word.at = page.text.source_offset(word.shown_at));
        words.sort_by_key(|word| word.at);
        let addresses = page.links.iter().map(|link| (link.span.clone(), link.element)).collect();
        Self { text: &page.source, page: Some(page), words, addresses }
    }

    fn words_in(&self, bytes: &Range<usize>) -> Range<usize> {
        let [first, end] = [bytes.start, bytes.end].map(|offset| self.words.partition_point(|word| word.at < offset));
        first..end
    }

    /// Returns the bytes that hold these words and the gaps on both sides of them.
    fn bytes_around(&self, words: &Range<usize>) -> Range<usize> {
        let start = self.words[..words.start].last().map_or(0, |word| word.at);
        start..self.words.get(words.end).map_or(self.text.len(), |word| word.at)
    }

    fn spot(&self, bytes: Range<usize>) -> TextSpot<'_> {
        TextSpot { within: self, words: self.words_in(&bytes), sentence: self.sentence_at(&bytes), bytes }
    }

    /// Returns the sentence of a passage. That of an address is the one around its link's text.
    fn sentence_at(&self, bytes: &Range<usize>) -> Option<Sentence<'_>> {
        let link = self.addresses.get(bytes);
        let shown = match link {
            Some(element) => Some(self.page?.element(*element).span()).filter(|span| span.contains(&bytes.start))?,
            None => bytes.clone(),
        };
        let own = self.words_in(&shown);
        let (first, last) = (self.words[own.clone()].first()?, self.words[own.clone()].last()?);
        let before = self.words[..own.start].iter().rev().take_while(|word| word.sentence == first.sentence);
        let after = self.words[own.end..].iter().take_while(|word| word.sentence == last.sentence);
        let sides = [
            before.take(Sentence::MAX_WORDS).map(|word| word.text).collect(),
            after.take(Sentence::MAX_WORDS).map(|word| word.text).collect(),
        ];
        Some(Sentence { sides, own_words: own.len(), is_of_address: link.is_some() })
    }

    /// Lists the places within `range` that have the same bytes as `model`, as whole words or as a whole address. Their
    /// role may be another: words that are a link in one text may be none in the other.
    fn spots_like(
        &self,
        model: &TextSpot,
        range: Range<usize>,
        budget: &mut SearchBudget,
    ) -> Result<Vec<TextSpot<'_>>, CarryFailure> {
        let wanted = model.text();
        let Some(first) = wanted.chars().next() else { return Err(CarryFailure::Changed) };
        let (finder, mut spots, mut from) = (memchr::memmem::Finder::new(wanted), Vec::new(), range.start);
        budget.spend(range.len() / 64)?;
        while let Some(skipped) = finder.find(&self.text.as_bytes()[from..range.end]) {
            budget.spend(Sentence::MAX_WORDS + wanted.len() / 8)?;
            let bytes = from + skipped..from + skipped + wanted.len();
            from = bytes.start + first.len_utf8();
            if whole_words(self.text, bytes.clone()) == bytes {
                let spot = self.spot(bytes);
                if spot.words.len() == model.words.len() && spot.is_address() == model.is_address() {
                    spots.push(spot);
                }
            }
        }
        Ok(spots)
    }
}

impl<'t> PassageSearch<'t> {
    pub(super) fn new(old: IndexedText<'t>, edited: IndexedText<'t>) -> Self {
        let [old_words, edited_words] =
            [&old, &edited].map(|text| text.words.iter().map(|word| word.text).collect::<Vec<_>>());
        let unchanged = UnchangedWords::between(&old_words, &edited_words);
        let mut lost = FxHashMap::<&str, isize>::default();
        for (text, sign) in [(&old, 1), (&edited, -1)] {
            text.addresses.keys().for_each(|span| *lost.entry(&text.text[span.clone()]).or_default() += sign);
        }
        let lost_addresses = old.addresses.keys().filter(|&span| lost[&old.text[span.clone()]] > 0).cloned().collect();
        Self { old, edited, unchanged, lost_addresses }
    }

    /// Returns where the old text's `passage` starts now. `gets_link` says that a link is to be put around it.
    pub(super) fn find(
        &self,
        passage: Range<usize>,
        gets_link: bool,
        budget: &mut SearchBudget,
    ) -> Result<usize, CarryFailure> {
        let own = self.old.spot(passage);
        let (mut spots, mut rivals_range) = (Vec::new(), 0..self.old.text.len());
        if let Some(words) = self.unchanged.in_edited(&own.words) {
            spots = self.edited.spots_like(&own, self.edited.bytes_around(&words), budget)?;
            spots.retain(|found| found.words == words);
        }
        if spots.is_empty() {
            spots = self.edited.spots_like(&own, 0..self.edited.text.len(), budget)?;
        } else {
            rivals_range = self.old.bytes_around(&own.words);
        }
        let rivals = self.rivals_of(&own, rivals_range, budget)?;
        // A place that is plainly a rival's need not be weighed.
        let taken: FxHashSet<&Range<usize>> =
            rivals.iter().map(|rival| &rival.words).filter(|words| **words != own.words).collect();
        spots.retain(|found| !self.unchanged.in_old(&found.words).is_some_and(|words| taken.contains(&words)));

        let found = own.choose_among(spots, &rivals, budget)?;
        let sentences = own.sentence.as_ref().zip(found.sentence.as_ref());
        let is_about_another = gets_link && sentences.is_some_and(|(own, found)| own.is_renumbered_in(found));
        if is_about_another || found.role(gets_link) != own.role(gets_link) {
            return Err(CarryFailure::Changed);
        }
        Ok(found.bytes.start)
    }

    /// Lists the other places within `range` of the old text that may have come to look like `own`.
    fn rivals_of(
        &self,
        own: &TextSpot,
        range: Range<usize>,
        budget: &mut SearchBudget,
    ) -> Result<Vec<TextSpot<'_>>, CarryFailure> {
        let mut rivals = self.old.spots_like(own, range.clone(), budget)?;
        rivals.retain(|rival| rival.bytes != own.bytes);
        if own.is_address() {
            let lost = self.lost_addresses.iter().filter(|span| range.contains(&span.start));
            rivals.extend(lost.map(|span| self.old.spot(span.clone())).filter(|rival| rival.text() != own.text()));
        }
        Ok(rivals)
    }
}

impl TextSpot<'_> {
    /// Returns the one of the edited text's `spots` that is more like this place than like any of its `rivals`.
    fn choose_among<'e>(
        &self,
        mut spots: Vec<TextSpot<'e>>,
        rivals: &[TextSpot],
        budget: &mut SearchBudget,
    ) -> Result<TextSpot<'e>, CarryFailure> {
        if spots.len() == 1 && rivals.is_empty() && self.is_recognisable_in(&spots[0]) {
            return Ok(spots.remove(0));
        }
        let mut matches = Vec::new();
        'spots: for found in spots {
            let (likeness, shared) = self.compare(&found, budget)?;
            if likeness == SpotLikeness::None {
                continue;
            }
            let mut is_contested = false;
            for rival in rivals {
                let (rivals_likeness, rivals_shared) = rival.compare(&found, budget)?;
                let order = match likeness.cmp(&rivals_likeness) {
                    Ordering::Equal if shared == rivals_shared => {
                        budget.spend(MAX_COMPARED)?;
                        on_both_sides(self.shared_bytes(&found), rival.shared_bytes(&found))
                    }
                    Ordering::Equal => on_both_sides(shared, rivals_shared),
                    unequal => Some(unequal),
                };
                match order {
                    Some(Ordering::Greater) => {}
                    Some(Ordering::Less) => continue 'spots,
                    _ => is_contested = true,
                }
            }
            matches.push((likeness, is_contested, found));
        }
        let best = matches.iter().map(|(likeness, ..)| *likeness).max().ok_or(CarryFailure::Changed)?;
        matches.retain(|(likeness, ..)| *likeness == best);
        match matches.pop() {
            Some((_, false, found)) if matches.is_empty() => Ok(found),
            _ => Err(CarryFailure::Ambiguous),
        }
    }

    fn text(&self) -> &str {
        &self.within.text[self.bytes.clone()]
    }

    fn is_address(&self) -> bool {
        self.within.addresses.contains_key(&self.bytes)
    }

    fn role(&self, gets_link: bool) -> PassageRole {
        let IndexedText { page, words, .. } = self.within;
        let holders =
            || words[self.words.clone()].iter().filter_map(|word| Some((*page)?.element_at_text(word.shown_at)));
        PassageRole {
            is_in_link: gets_link
                && holders().any(|holder| holder.self_and_ancestors().any(|around| around.name() == "a")),
            is_in_code: holders().any(|holder| holder.is_code()),
        }
    }

    /// Returns the words before the spot and those after it, each from the nearest on.
    fn words_around(&self) -> (impl Iterator<Item = &str>, impl Iterator<Item = &str>) {
        let words = &self.within.words;
        let before = words[..self.words.start].iter().rev().map(|word| word.text);
        (before, words[self.words.end..].iter().map(|word| word.text))
    }

    /// Says how alike the two spots' surroundings are, and how many words are the same before them and after them.
    fn compare(&self, other: &TextSpot, budget: &mut SearchBudget) -> Result<(SpotLikeness, [usize; 2]), CarryFailure> {
        let ((before, after), (others_before, others_after)) = (self.words_around(), other.words_around());
        let shared = [equal_run(before, others_before), equal_run(after, others_after)];
        budget.spend(shared[0] + shared[1] + 2 * NEARBY_WORDS * NEARBY_WORDS)?;
        if !self.keeps_sentence_in(other) {
            return Ok((SpotLikeness::None, shared));
        }
        let is_bare = self.sentence.as_ref().map(Sentence::is_bare);
        // Any number of lines may say "Download" and no more.
        let has_telling_line = is_bare != Some(true) || self.is_address() || self.words.len() >= IDENTIFYING_WORDS;
        let [available, others_available] =
            [self, other].map(|spot| [spot.words.start, spot.within.words.len() - spot.words.end]);
        let reaches_an_end =
            (0..2).any(|side| shared[side] > 0 && [available[side], others_available[side]] == [shared[side]; 2]);
        if shared[0] + shared[1] >= IDENTIFYING_WORDS
            || reaches_an_end
            || has_telling_line && self.line().is_some_and(|line| other.line() == Some(line))
        {
            return Ok((SpotLikeness::Identified, shared));
        }
        let (kept, nearby) = self.kept_nearby(other);
        let is_near = is_bare == Some(false) || 2 * kept > nearby || nearby == 0;
        Ok((if is_near { SpotLikeness::Near } else { SpotLikeness::None }, shared))
    }

    /// Whether the other spot may be this one, as far as their sentences tell.
    fn keeps_sentence_in(&self, other: &TextSpot) -> bool {
        self.sentence.as_ref().is_none_or(|own| other.sentence.as_ref().is_some_and(|other| own.lives_on_in(other)))
    }

    /// Counts how many of the words near this spot are near the other too, and how many there are.
    fn kept_nearby(&self, other: &TextSpot) -> (usize, usize) {
        let ((before, after), (others_before, others_after)) = (self.words_around(), other.words_around());
        let nearby = self.words.start.min(NEARBY_WORDS) + (self.within.words.len() - self.words.end).min(NEARBY_WORDS);
        (kept_of_nearest(before, others_before) + kept_of_nearest(after, others_after), nearby)
    }

    /// Whether a passage that each text has only once is the same one, though much around it has been rewritten.
    fn is_recognisable_in(&self, other: &TextSpot) -> bool {
        let (kept, nearby) = self.kept_nearby(other);
        self.keeps_sentence_in(other) && (self.words.len() >= IDENTIFYING_WORDS || 3 * kept >= nearby)
    }

    /// Returns what stands before the spot on its line, and what after it, if the line is short.
    fn line(&self) -> Option<(&str, &str)> {
        let (text, ends) = (self.within.text, ['\n', '\r', PageText::BREAK]);
        let before = &text[text.floor_char_boundary(self.bytes.start.saturating_sub(MAX_LINE_BYTES))..self.bytes.start];
        let after = &text[self.bytes.end..text.ceil_char_boundary(self.bytes.end + MAX_LINE_BYTES)];
        let (before, after) = (before.rsplit(ends).next()?, after.split(ends).next()?);
        (before.len() + after.len() < MAX_LINE_BYTES).then_some((before, after))
    }

    /// Counts the equal bytes before the two spots, and after them. An image and its link have the same words around.
    fn shared_bytes(&self, other: &TextSpot) -> [usize; 2] {
        let (own, others) = (self.within.text.as_bytes(), other.within.text.as_bytes());
        [
            equal_run(own[..self.bytes.start].iter().rev(), others[..other.bytes.start].iter().rev()),
            equal_run(own[self.bytes.end..].iter(), others[other.bytes.end..].iter()),
        ]
    }
}

/// Orders two pairs of counts, unless each is ahead on one side.
fn on_both_sides(one: [usize; 2], other: [usize; 2]) -> Option<Ordering> {
    let (before, after) = (one[0].cmp(&other[0]), one[1].cmp(&other[1]));
    (before.is_eq() || before != after.reverse()).then(|| before.then(after))
}

fn equal_run<T: PartialEq>(one: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> usize {
    one.zip(other).take(MAX_COMPARED).take_while(|(one, other)| one == other).count()
}

/// Returns the length of the longest common subsequence of the nearest words.
fn kept_of_nearest<'w>(one: impl Iterator<Item = &'w str>, other: impl Iterator<Item = &'w str>) -> usize {
    kept_in_order(&Vec::from_iter(one.take(NEARBY_WORDS)), &Vec::from_iter(other.take(NEARBY_WORDS)), |_| 1)
}

/// Whether the letter joins its neighbours into a word. In Chinese and Japanese, each letter is a word.
fn is_joining(letter: char) -> bool {
    letter.is_alphanumeric() && !matches!(letter, '\u{3040}'..='\u{9fff}')
}

/// Splits a text into its words and its other characters, each with its offset.
pub(super) fn tokens_of(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (at, &text[at..]);
        let first = rest.chars().next()?;
        at += rest.find(|letter| !is_joining(letter)).unwrap_or(rest.len()).max(first.len_utf8());
        Some((start, &text[start..at]))
    })
}

fn words_of(text: &str) -> impl Iterator<Item = (usize, &str)> {
    tokens_of(text).filter(|(_, token)| token.starts_with(char::is_alphanumeric))
}

/// Widens a range over the words that it touches.
pub(super) fn whole_words(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].trim_end_matches(is_joining).len();
    start..text.len() - text[range.end..].trim_start_matches(is_joining).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_that_gives_up_says_so() {
        let text = "Go here now. ".repeat(50);
        let edited = format!("{text}{text}");
        let search = PassageSearch::new(IndexedText::plain(&text), IndexedText::plain(&edited));
        assert_eq!(search.find(3..7, true, &mut SearchBudget(5000)), Err(CarryFailure::TooRepetitive));
    }
}
