//! What a label says, and which class names and ids a person chose.

use serde::{Deserialize, Serialize};

/// Words that come and go as copy is rewritten.
const FILLER: &str = "a an the to of for and in on at by as is our your my this it me us now here please click view see \
    open go read show visit more last page total currently available enter required";
/// Words that turn a control into another one.
const REVERSING: &str = "not no never don undo cancel clear reset delete remove discard decline reject deny disable \
    close hide stop all everything logout unsubscribe register forgot lost confirm repeat previous next";
/// Groups of synonyms. Each word stands for the first of its group.
const SYNONYMS: &[&[&str]] = &[
    &["login", "signin", "logon"],
    &["logout", "signout", "logoff"],
    &["register", "signup"],
    &["search", "find", "lookup"],
    &["submit", "send"],
    &["next", "continue", "forward"],
    &["previous", "prev", "back"],
    &["cart", "basket", "bag"],
    &["accept", "agree", "allow"],
    &["verified", "checked", "reviewed"],
    &["updated", "modified", "revised"],
];
/// The words of a date or an amount, which change while the element stays.
const CHANGING: &str = "january february march april may june july august september october november december jan feb \
    mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue wed thu \
    fri sat sun today yesterday ago second seconds minute minutes hour hours day days week weeks month months year \
    years am pm utc gmt nan undefined null invalid";
/// What styling frameworks start their class names with.
const UTILITIES: &str = "css sc jsx svelte ng emotion chakra tw p px py pt pb pl pr m mx my mt mb ml mr w h min max \
    text font bg border rounded shadow flex grid gap items justify inline block col d is has space leading tracking \
    opacity z relative absolute transition cursor overflow";

/// A set of words, as hashes: it is stored, and a private page's text should not be.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(from = "Vec<u32>")]
pub struct WordSet(Vec<u32>);

impl From<Vec<u32>> for WordSet {
    fn from(mut hashes: Vec<u32>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }
}

impl WordSet {
    pub fn of(words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        words.into_iter().map(|word| hash(word.as_ref().bytes())).collect::<Vec<_>>().into()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, hash: u32) -> bool {
        self.0.binary_search(&hash).is_ok()
    }

    /// Returns one hash for the whole set.
    pub fn digest(&self) -> u32 {
        hash(self.0.iter().flat_map(|word| word.to_be_bytes()))
    }

    fn shared(&self, other: &Self) -> f32 {
        self.0.iter().filter(|word| other.has(**word)).count() as f32
    }

    /// Returns Dice's coefficient, from 0 to 1, or `None` if both sets are empty.
    pub(crate) fn similarity(&self, other: &Self) -> Option<f32> {
        let both = self.0.len() + other.0.len();
        (both > 0).then(|| 2.0 * self.shared(other) / both as f32)
    }

    /// Returns the part of these words that `other` has.
    pub(crate) fn share_in(&self, other: &Self) -> Option<f32> {
        (!self.is_empty()).then(|| self.shared(other) / self.0.len() as f32)
    }

    pub(crate) fn remove_all(&mut self, other: &Self) {
        self.0.retain(|word| !other.has(*word));
    }
}

/// Computes 32-bit FNV-1a. The result is stored, so it must never change.
fn hash(bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// Whether a word is in one of the lists above.
macro_rules! listed {
    ($list:ident, $word:expr) => {{
        static SET: std::sync::LazyLock<rustc_hash::FxHashSet<&str>> =
            std::sync::LazyLock::new(|| $list.split_ascii_whitespace().collect());
        SET.contains::<str>($word)
    }};
}

/// Splits a text into lower-case words. Chinese and Japanese have no spaces, so each of their characters is a word.
pub(super) fn words(text: &str) -> impl DoubleEndedIterator<Item = String> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    let words = runs.flat_map(|run| run.split_inclusive(|c| matches!(c, '\u{3040}'..='\u{9fff}')));
    words.map(str::to_lowercase)
}

/// Splits a text into words, without numbers and dates.
pub(crate) fn stable_words(text: &str) -> impl DoubleEndedIterator<Item = String> {
    words(text).filter(|word| !word.contains(char::is_numeric) && !listed!(CHANGING, word))
}

pub(crate) fn is_filler(word: &str) -> bool {
    listed!(FILLER, word)
}

/// Whether the text may be a number or a date.
pub(crate) fn may_be_value(text: &str) -> bool {
    text.contains(char::is_numeric) || words(text).any(|word| listed!(CHANGING, &word))
}

/// Returns the words that carry a label's meaning, and those among them that would reverse another label's.
pub(super) fn gist(label: &str, is_value: bool) -> (WordSet, WordSet) {
    let all: Vec<String> = if is_value { stable_words(label).collect() } else { words(label).collect() };
    let usual = |word: &str| SYNONYMS.iter().find(|group| group.contains(&word)).map(|group| group[0]);
    let (mut kept, mut rest) = (Vec::new(), &all[..]);
    while let [word, after @ ..] = rest {
        // "Log in" is one word.
        if let Some(joined) = after.first().and_then(|next| usual(&format!("{word}{next}"))) {
            kept.push(joined);
            rest = &after[1..];
            continue;
        }
        if !is_filler(word) {
            let singular = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
            kept.push(usual(word).unwrap_or(singular));
        }
        rest = after;
    }
    if kept.is_empty() {
        kept.extend(all.iter().map(String::as_str));
    }
    if kept.is_empty() && !is_value {
        kept.extend(label.split_whitespace());
    }
    (WordSet::of(&kept), WordSet::of(kept.iter().filter(|word| listed!(REVERSING, word))))
}

/// Whether a build or a framework made up this class name or id, and so may make up another.
pub(super) fn is_generated(name: &str) -> bool {
    !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) || name.split(['-', '_']).any(is_noise)
}

/// Whether a class only says how the element looks.
pub(crate) fn is_utility(class: &str) -> bool {
    class.contains([':', '[', '/'])
        || class.len() > 2 && listed!(UTILITIES, class.split('-').next().unwrap_or_default())
}

fn is_noise(part: &str) -> bool {
    let count = |test: fn(&u8) -> bool| part.bytes().filter(test).count();
    let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
    let ends_in_digits = !part.trim_end_matches(|c: char| c.is_ascii_digit()).contains(|c: char| c.is_ascii_digit());
    let is_word_of_case = capitals == part.len() - digits || capitals * 3 < part.len();
    digits > 2
        || part.len() > 3 && !(ends_in_digits && is_word_of_case)
        || part.len() > 4 && part.is_ascii() && count(|byte| b"aeiouyAEIOUY".contains(byte)) == 0
}

/// Returns the words that a person put into a class name or id: `SearchBox_go__3xK9a` has three.
pub(crate) fn chosen_words(name: &str) -> Vec<String> {
    let mut chosen = Vec::new();
    for part in name.split(['-', '_', '.']).filter(|part| !is_utility(name) && !is_noise(part)) {
        let mut spaced = String::new();
        for c in part.chars() {
            if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(c);
        }
        chosen.extend(words(&spaced));
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_names_are_told_from_chosen_ones() {
        for name in ["css-1x2y3z", "sc-bdVaJa", "Button_primary__3xK9a", ":r1:", "ember482", "input-63a1f0c2", "kXhZt"]
        {
            assert!(is_generated(name), "{name}");
        }
        for name in ["q", "user_login", "searchButton", "wp-submit", "SQL-SELECT", "step2", "größe", "os.path"] {
            assert!(!is_generated(name), "{name}");
        }
        assert_eq!(chosen_words("SearchBox_go__3xK9a"), ["search", "box", "go"]);
        assert!(chosen_words("px-4").is_empty() && chosen_words("hover:underline").is_empty());
    }

    #[test]
    fn a_gist_outlasts_rewording_and_new_numbers() {
        assert_eq!(gist("Log In", false), gist("Sign in now →", false));
        assert_eq!(gist("1,204 models", true), gist("Total: 1 model", true));
        assert_eq!(gist("Verified 3 May 2030", true), gist("Last checked 2 days ago", true));
        assert_ne!(gist("Log in", false), gist("Log out", false));
        assert_ne!(gist("Page 2", false), gist("Page 3", false));
    }
}
