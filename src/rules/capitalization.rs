//! Gives a replacement the capitalisation of the words that it replaces.

use crate::word_matcher::FoldedText;

fn in_capitals(text: &str) -> bool {
    !text.contains(char::is_lowercase) && text.chars().filter(|c| c.is_uppercase()).count() > 1
}

fn starts_with_capital(word: &str) -> bool {
    word.chars().find(|c| c.is_alphabetic()).is_some_and(char::is_uppercase)
}

/// Capitalizes a word, unless it has capitals of its own, as `iPhone` has.
fn capitalised(word: &str) -> String {
    let mut chars = word.chars();
    match chars.next().filter(|_| !word.contains(char::is_uppercase)) {
        Some(first) => first.to_uppercase().chain(chars).collect(),
        None => word.into(),
    }
}

/// Returns `preferred` as it should stand for `found`, which matched the term `listed` and follows `before`.
pub(crate) fn match_capitalization(found: &str, listed: &str, preferred: &str, before: &str) -> String {
    let before = before.trim_end_matches(|c: char| c.is_whitespace() || "\"'“‘«„(¿¡".contains(c));
    let starts_sentence = before.is_empty() || before.ends_with(['.', '!', '?']);
    let words: Vec<&str> = found.split_whitespace().collect();
    // These capitals belong to the old term, or are the very thing to correct, and say nothing of the sentence.
    let own_capitals = listed.split([' ', '-']).next().is_some_and(|first| !first.contains(char::is_lowercase))
        || FoldedText::of(listed).text == FoldedText::of(preferred).text;
    if in_capitals(found) && !in_capitals(listed) {
        return preferred.to_uppercase();
    }
    if !starts_with_capital(found) || own_capitals && !starts_sentence {
        return preferred.into();
    }
    let is_title = words.len() > 1 && words.iter().all(|word| starts_with_capital(word)) && !own_capitals;
    let mut parts: Vec<String> = preferred.split(' ').map(String::from).collect();
    let raised = if is_title { parts.len() } else { 1 };
    parts.iter_mut().take(raised).for_each(|part| *part = capitalised(part));
    parts.join(" ")
}
