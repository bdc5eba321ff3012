//! Finds a passage of a text again in an edited copy of that text, or says that it cannot be sure. No I/O.
//!
//! The passage itself must be there byte for byte. Which of several equal passages it is, is told by the words that a
//! reader sees around it, as editors rewrite markup whenever they save. A diff would not do: it picks one of several
//! equally good answers, and does not say so.

use std::cmp::Ordering;
use std::ops::Range;

use rustc_hash::FxHashMap;
use sitemend_page::Page;
use sitemend_page::text::PageText;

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
}

/// How many more words one search of a document may compare. Only very repetitive text uses them up.
pub(super) struct SearchBudget(usize);

impl SearchBudget {
    pub(super) fn new() -> Self {
        Self(200_000_000)
    }

    fn spend(&mut self, cost: usize) -> Result<(), CarryFailure> {
        self.0 = self.0.checked_sub(cost).ok_or(CarryFailure::Ambiguous)?;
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
}

/// One place in an indexed text.
struct TextSpot<'t> {
    within: &'t IndexedText<'t>,
    bytes: Range<usize>,
    words: Range<usize>,
}

/// What a passage is to a reader. Words that an editor has made code are no longer the same passage, nor are words that
/// were to get a link and now have one.
#[derive(PartialEq, Eq)]
struct PassageRole {
    words: usize,
    is_in_link: bool,
    is_in_code: bool,
    is_address: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SpotLikeness {
    None,
    /// Most of the words around the two are the same.
    Near,
    /// The two are on equal lines, or next to the same run of words.
    Identified,
}

impl<'t> IndexedText<'t> {
    /// Indexes a text of no known syntax, in which every word counts.
    pub(super) fn plain(text: &'t str) -> Self {
        let words = words_of(text).map(|(at, text)| IndexedWord { text, at, shown_at: at }).collect();
        Self { text, page: None, words, addresses: FxHashMap::default() }
    }

    pub(super) fn of_shown_text(page: &'t Page) -> Self {
        Self { page: Some(page), ..Self::plain(&page.text) }
    }

    pub(super) fn of_source(page: &'t Page) -> Self {
        let mut words = Self::plain(&page.text).words;
        words.iter_mut().for_each(|word| word.at = page.text.source_offset(word.shown_at));
        words.sort_by_key(|word| word.at);
        let addresses = page.links.iter().map(|link| (link.span.clone(), link.element)).collect();
        Self { text: &page.source, page: Some(page), words, addresses }
    }

    /// Returns where this text's `passage` starts in `edited`. `gets_link` says that a link is to be put around it.
    pub(super) fn find_in(
        &self,
        edited: &IndexedText,
        passage: Range<usize>,
        gets_link: bool,
        budget: &mut SearchBudget,
    ) -> Result<usize, CarryFailure> {
        let own = self.spot(passage);
        let mut rivals = self.spots_like(&own, gets_link, budget)?;
        rivals.retain(|rival| rival.bytes != own.bytes);
        let (spots, mut matches) = (edited.spots_like(&own, gets_link, budget)?, Vec::new());
        if let ([found], []) = (&spots[..], &rivals[..])
            && own.is_recognisable_in(found)
        {
            return Ok(found.bytes.start);
        }
        'spots: for found in spots {
            let (likeness, shared) = own.compare(&found, budget)?;
            if likeness == SpotLikeness::None {
                continue;
            }
            let mut is_contested = false;
            for rival in &rivals {
                let (rivals_likeness, rivals_shared) = rival.compare(&found, budget)?;
                let order = match likeness.cmp(&rivals_likeness) {
                    Ordering::Equal if shared == rivals_shared => {
                        budget.spend(MAX_COMPARED)?;
                        on_both_sides(own.shared_bytes(&found), rival.shared_bytes(&found))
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
            matches.push((likeness, is_contested, found.bytes.start));
        }
        let best = matches.iter().map(|(likeness, ..)| *likeness).max().ok_or(CarryFailure::Changed)?;
        matches.retain(|(likeness, ..)| *likeness == best);
        match matches[..] {
            [(_, false, start)] => Ok(start),
            _ => Err(CarryFailure::Ambiguous),
        }
    }

    fn spot(&self, bytes: Range<usize>) -> TextSpot<'_> {
        let [first, end] = [bytes.start, bytes.end].map(|offset| self.words.partition_point(|word| word.at < offset));
        TextSpot { within: self, bytes, words: first..end }
    }

    /// Lists the places that have the same bytes as `model`, as whole words and in the same role.
    fn spots_like(
        &self,
        model: &TextSpot,
        gets_link: bool,
        budget: &mut SearchBudget,
    ) -> Result<Vec<TextSpot<'_>>, CarryFailure> {
        let (wanted, role) = (&model.within.text[model.bytes.clone()], model.role(gets_link));
        let Some(first) = wanted.chars().next() else { return Err(CarryFailure::Changed) };
        let (finder, mut spots, mut from) = (memchr::memmem::Finder::new(wanted), Vec::new(), 0);
        budget.spend(self.text.len() / 64)?;
        while let Some(skipped) = finder.find(&self.text.as_bytes()[from..]) {
            budget.spend(1 + wanted.len() / 8)?;
            let bytes = from + skipped..from + skipped + wanted.len();
            from = bytes.start + first.len_utf8();
            if whole_words(self.text, bytes.clone()) == bytes {
                spots.extend(Some(self.spot(bytes)).filter(|spot| spot.role(gets_link) == role));
            }
        }
        Ok(spots)
    }
}

impl TextSpot<'_> {
    fn role(&self, gets_link: bool) -> PassageRole {
        let IndexedText { page, words, addresses, .. } = self.within;
        let holders =
            || words[self.words.clone()].iter().filter_map(|word| Some((*page)?.element_at_text(word.shown_at)));
        PassageRole {
            words: self.words.len(),
            is_in_link: gets_link
                && holders().any(|holder| holder.self_and_ancestors().any(|around| around.name() == "a")),
            is_in_code: holders().any(|holder| holder.is_code()),
            is_address: addresses.contains_key(&self.bytes),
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
        let [available, others_available] =
            [self, other].map(|spot| [spot.words.start, spot.within.words.len() - spot.words.end]);
        let reaches_an_end =
            (0..2).any(|side| shared[side] > 0 && [available[side], others_available[side]] == [shared[side]; 2]);
        if shared[0] + shared[1] >= IDENTIFYING_WORDS
            || reaches_an_end
            || self.line().is_some_and(|line| other.line() == Some(line))
        {
            return Ok((SpotLikeness::Identified, shared));
        }
        let (kept, nearby) = self.kept_nearby(other);
        Ok((if 2 * kept > nearby || nearby == 0 { SpotLikeness::Near } else { SpotLikeness::None }, shared))
    }

    /// Counts how many of the words near this spot are near the other too, and how many there are.
    fn kept_nearby(&self, other: &TextSpot) -> (usize, usize) {
        let ((before, after), (others_before, others_after)) = (self.words_around(), other.words_around());
        let nearby = self.words.start.min(NEARBY_WORDS) + (self.within.words.len() - self.words.end).min(NEARBY_WORDS);
        (kept_in_order(before, others_before) + kept_in_order(after, others_after), nearby)
    }

    /// Whether a passage that each text has only once is the same one, though much around it has been rewritten.
    fn is_recognisable_in(&self, other: &TextSpot) -> bool {
        let link_text =
            |spot: &TextSpot| Some(spot.within.page?.element(*spot.within.addresses.get(&spot.bytes)?).text());
        let (kept, nearby) = self.kept_nearby(other);
        self.words.len() >= IDENTIFYING_WORDS
            || 3 * kept >= nearby
            || link_text(self).is_some_and(|text| link_text(other) == Some(text))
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
fn kept_in_order<'w>(one: impl Iterator<Item = &'w str>, other: impl Iterator<Item = &'w str>) -> usize {
    let other: Vec<&str> = other.take(NEARBY_WORDS).collect();
    let mut longest = [0; NEARBY_WORDS + 1];
    for word in one.take(NEARBY_WORDS) {
        let earlier = longest;
        for (index, theirs) in other.iter().enumerate() {
            longest[index + 1] =
                if word == *theirs { earlier[index] + 1 } else { earlier[index + 1].max(longest[index]) };
        }
    }
    longest[other.len()]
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
