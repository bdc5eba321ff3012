//! Guesses at a page by the words of its address and its title. Nothing here is proof.

use rustc_hash::FxHashMap;
use sitemend_base::locked;

use super::hash_index::HashIndex;
use super::lead::{Lead, Strength};
use super::living::{MAX_PER_KEY, destinations, folder_key};
use super::{DeadAddress, MoveSearch};
use crate::address_key::{decoded, last_segment_key, letters_of, names_a_file, numbers_differ, segments};
use crate::site_memory::RememberedAddress;
use crate::typos::nearest;

/// These words say nothing of a page, in an address or as a link's text.
const EMPTY_WORDS: &str =
    "a an and at by click docs for here in link more of on or page read see that the this to with";
/// These endings are cut off, so that "hosting" meets "host". A language that has none of them is compared as it is.
const ENDINGS: [&str; 11] = ["ations", "ation", "ments", "ment", "ings", "ing", "ies", "es", "s", "e", "y"];
/// A page with such a name stands for its folder.
const OPENING_PAGES: [&str; 3] = ["overview", "introduction", "intro"];
/// A word that no more pages have singles them out.
const RARE_WORD_PAGES: usize = 3;
/// So many of the pages that share the rarest words are compared in full.
const MAX_COMPARED: usize = 40;
const MAX_WORDS: usize = 30;

/// Returns the stems of a text's words, each once.
pub(super) fn words_of(text: &str) -> Vec<String> {
    let stem = |word: &str| {
        let stem = ENDINGS.iter().find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 4));
        stem.unwrap_or(word).to_owned()
    };
    let text = text.to_lowercase();
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !EMPTY_WORDS.split(' ').any(|empty| empty == *word));
    let mut words: Vec<String> = words.take(MAX_WORDS).map(stem).collect();
    words.sort_unstable();
    words.dedup();
    words
}

/// A name or a title, as its words and as its letters run together.
#[derive(Default)]
struct Phrase {
    words: Vec<String>,
    letters: String,
}

impl Phrase {
    fn of(text: &str) -> Self {
        Self { words: words_of(text), letters: letters_of(text) }
    }

    fn is(&self, letters: &str) -> bool {
        !letters.is_empty() && self.letters == letters
    }
}

/// The parts of an address that are compared.
struct AddressWords {
    name: Phrase,
    folder: Vec<String>,
    /// The letters of its last two segments: `/safe/url` may once have been `/safeurl`.
    with_parent: String,
}

impl AddressWords {
    fn of(name: &str) -> Self {
        let mut segments = segments(name);
        if segments.len() > 1 {
            segments.pop_if(|last| OPENING_PAGES.iter().any(|opening| last.eq_ignore_ascii_case(opening)));
        }
        let (last, folder) = segments.split_last().unwrap_or((&"", &[]));
        let name = Phrase::of(&decoded(last));
        let with_parent = folder.last().map(|parent| letters_of(&decoded(parent)) + &name.letters).unwrap_or_default();
        Self { name, folder: words_of(&decoded(&folder.join("/"))), with_parent }
    }
}

/// The guesses for the dead address that was last asked about.
#[derive(Default)]
pub(super) struct RecentGuesses {
    name: String,
    by_typos: Option<Lead>,
    /// The guesses by the link's text, and whether a reader follows it.
    by_words: FxHashMap<(String, bool), Vec<Lead>>,
}

pub(super) struct WordIndex {
    /// The pages by each word of their name and title, and by the letters of either.
    pages: HashIndex,
    page_count: usize,
}

impl WordIndex {
    /// Returns how much a word tells: more, the fewer pages have it.
    fn weight(&self, word: &str) -> f32 {
        let pages = match self.pages.get(word).len() {
            0 => 3,
            pages => pages,
        };
        (1.0 + self.page_count as f32 / (pages + 1) as f32).ln()
    }

    /// Returns the share of their weight that two lists of words have in common.
    fn likeness(&self, one: &[String], other: &[String]) -> f32 {
        let shared: f32 = one.iter().filter(|word| other.contains(word)).map(|word| self.weight(word)).sum();
        if shared == 0.0 {
            0.0
        } else {
            2.0 * shared / one.iter().chain(other).map(|word| self.weight(word)).sum::<f32>()
        }
    }
}

fn is_page(address: &RememberedAddress) -> bool {
    address.page().is_some() || !names_a_file(&address.name) && !address.name.contains('?')
}

impl MoveSearch {
    fn word_index(&self) -> &WordIndex {
        self.words.get_or_init(|| {
            let pages = destinations(&self.memory).filter(|(_, address)| is_page(address));
            let keys = pages.clone().flat_map(|(position, page)| {
                let (AddressWords { name, with_parent, .. }, title) =
                    (AddressWords::of(&page.name), Phrase::of(page.title()));
                let whole =
                    [name.letters, title.letters, with_parent].into_iter().filter(|letters| !letters.is_empty());
                let mut keys: Vec<_> = name.words.into_iter().chain(title.words).chain(whole.map(whole_key)).collect();
                // A name often repeats its title, and the index would hold both until it is complete.
                keys.sort_unstable();
                keys.dedup();
                keys.into_iter().map(move |key| (key, position))
            });
            WordIndex { pages: keys.collect(), page_count: pages.count() }
        })
    }

    /// Guesses by words and by typos. Links with many fragments may lead to one dead page, so the latest are kept.
    pub(super) fn guess(&self, name: &str, dead: &DeadAddress) -> Vec<Lead> {
        let RecentGuesses { name: latest, by_typos, by_words } = &mut *locked(&self.recent_guesses);
        if latest != name {
            (*latest, *by_typos, *by_words) = (name.into(), self.guess_by_typos(name), FxHashMap::default());
        }
        let by_words =
            by_words.entry((dead.text.into(), dead.is_anchor)).or_insert_with(|| self.guess_by_words(name, dead));
        by_words.iter().chain(&*by_typos).cloned().collect()
    }

    fn guess_by_words(&self, name: &str, dead: &DeadAddress) -> Vec<Lead> {
        if names_a_file(name) || !dead.is_anchor {
            return Vec::new();
        }
        let (index, old) = (self.word_index(), AddressWords::of(name));
        let old_title = self.gone_page(name).map_or("", |(gone, ..)| gone.title());
        let mut labels =
            vec![(Phrase::of(old_title), "the old page's title"), (Phrase::of(dead.text), "the link's text")];
        labels.retain(|(label, _)| !label.words.is_empty());

        let mut sharing = FxHashMap::<usize, f32>::default();
        for phrase in labels.iter().map(|(label, _)| label).chain([&old.name]) {
            let whole = whole_key(phrase.letters.clone());
            for (key, weight) in phrase.words.iter().map(|word| (word, index.weight(word))).chain([(&whole, 100.0)]) {
                let pages = index.pages.get(key.as_str());
                if pages.len() <= MAX_PER_KEY {
                    pages.for_each(|position| *sharing.entry(position).or_default() += weight);
                }
            }
        }
        let mut sharing: Vec<(usize, f32)> = sharing.into_iter().collect();
        sharing.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
        // Pages with the very name differ only in their folders, so more of them are compared.
        let namesakes = sharing.partition_point(|(_, weight)| *weight >= 100.0).min(5 * MAX_COMPARED);
        let compared = sharing.iter().take(namesakes.max(MAX_COMPARED)).map(|(at, _)| &self.memory.addresses[*at]);
        let lead = |living: &RememberedAddress| {
            let (score, evidence) = score(index, &old, &labels, living)?;
            self.lead_to(living, Strength::Guess(score), evidence)
        };
        self.distinct(compared).into_iter().filter_map(lead).collect()
    }

    /// Finds the address in the same folder that differs by a letter or two.
    fn guess_by_typos(&self, name: &str) -> Option<Lead> {
        let siblings = self.distinct(self.index().in_folder(&self.memory, &folder_key(name)));
        let siblings = siblings.into_iter().filter(|living| names_a_file(&living.name) == names_a_file(name));
        let keys: Vec<_> = siblings.map(|living| (last_segment_key(&living.name), living)).collect();
        let wanted = last_segment_key(name);
        let others = keys.iter().filter(|(key, living)| *key != wanted && !living.name.contains('?'));
        let near = nearest(&wanted, others.map(|(key, living)| (&**key, &*living.name)))?;
        self.lead_to(self.living_at(near)?, Strength::Guess(0.95), "the address differs by a letter or two")
    }
}

/// Marks a phrase's letters as such, so that a name of one word is not counted twice among the words.
fn whole_key(letters: String) -> String {
    letters + "="
}

/// Scores a living page for a dead address and the labels of its page, and words the evidence.
fn score(
    index: &WordIndex,
    old: &AddressWords,
    labels: &[(Phrase, &str)],
    living: &RememberedAddress,
) -> Option<(f32, String)> {
    let (new, title) = (AddressWords::of(&living.name), Phrase::of(living.title()));
    let (by_name, name_evidence) = if new.name.is(&old.name.letters) {
        (1.0, "it has the same name in another folder")
    } else if title.is(&old.name.letters) || old.name.is(&new.with_parent) {
        (0.95, "its title or address reads as the old address does")
    } else if numbers_differ(&old.name.letters, &new.name.letters) {
        (0.0, "")
    } else {
        let [old_path, new_path] =
            [old, &new].map(|one| words_of(&[&one.name.words[..], &one.folder].concat().join(" ")));
        let shares_name = old.name.words.iter().any(|word| new_path.contains(word))
            && new.name.words.iter().any(|word| old_path.contains(word));
        let by_path = if shares_name { index.likeness(&old_path, &new_path) } else { 0.0 };
        let by_name =
            index.likeness(&old.name.words, &new.name.words).max(index.likeness(&old.name.words, &title.words));
        let is_rare = |word: &String| index.pages.get(word.as_str()).len() <= RARE_WORD_PAGES;
        let was_lengthened =
            old.name.words.iter().any(is_rare) && old.name.words.iter().all(|word| new.name.words.contains(word));
        (
            0.85 * by_name.max(by_path).max(if was_lengthened { 0.85 } else { 0.0 }),
            "its address or title has much the same words",
        )
    };
    let by_label = labels.iter().map(|(label, what)| {
        if title.is(&label.letters) {
            (1.0, format!("its title is {what}"))
        } else if numbers_differ(&label.letters, &title.letters) {
            (0.0, String::new())
        } else {
            let likeness =
                index.likeness(&label.words, &title.words).max(index.likeness(&label.words, &new.name.words));
            (0.8 * likeness, format!("it is named much like {what}"))
        }
    });
    let (by_label, label_evidence) = by_label.rev().max_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default();
    let (more, less) = (f32::max(by_name, by_label), f32::min(by_name, by_label));
    let evidence = match less >= 0.5 {
        true => format!("{name_evidence}, and {label_evidence}"),
        false if by_name >= by_label => name_evidence.into(),
        false => label_evidence,
    };
    (more > 0.0).then(|| (more + 0.4 * less + 0.15 * index.likeness(&old.folder, &new.folder), evidence))
}
