//! The last look at a reversal. A text can be garbled for certain, and still not decode to what was meant: it may have
//! gone through two unlike encodings, or have lost a byte on the way.
//!
//! A reversal is held in these cases:
//!
//! | the result has | example |
//! | --- | --- |
//! | a sign inside a word, or a rare one against it | `ideâš´el` would be `ide⚴el` |
//! | a capital, or a letter of another script, inside a word | `naÃ¯Ð¶ve` would be `naïжve` |
//! | an unassigned or private character | `ï£°` |
//! | characters that could be reversed once more | `FRÃƒâ€¦GA` is `FRÃ…GA` or `FRÅGA` |
//! | a neighbour that is still garbled | `ã¢â‚¬å¡` |

use unicode_properties::{GeneralCategory, GeneralCategoryGroup as Group, UnicodeEmoji, UnicodeGeneralCategory};
use unicode_script::Script;

use super::GarbledText;
use super::codec::CODECS;
use super::decodable_run::sequence;
use super::oddness::{oddness, rarity, script};

/// Signs beyond Latin-1 that people do write against a word, besides emoji.
const USUAL_SIGNS: &str = "€₽₹™℠℃№←↑→↓↔↗⇒−≈≠≤≥∞★☆♪♫✓✔✗✘";

/// Whether `meant` is a likely text for this garbled part of `text`.
pub(super) fn is_plausible(text: &str, part: &GarbledText, meant: &str) -> bool {
    let (before, after) = (&text[..part.range.start], &text[part.range.end..]);
    let (last, next) = (before.chars().next_back().unwrap_or(' '), after.chars().next().unwrap_or(' '));
    let in_place: Vec<char> = [last].into_iter().chain(meant.chars()).chain([next]).collect();
    !in_place.windows(3).any(|three| is_out_of_place(three[0], three[1], three[2]))
        && !is_still_garbled(meant)
        && !is_amid_garbling(last, meant, next)
}

fn is_out_of_place(before: char, c: char, after: char) -> bool {
    let is_latin = |c: char| script(c) == Some(Script::Latin);
    let is_cased = |c: char| c.is_lowercase() || c.is_uppercase();
    let (touches_word, is_in_word) = (is_cased(before) || is_cased(after), is_cased(before) && is_cased(after));
    let is_in_latin_word = [before, after].into_iter().all(|side| is_latin(side) && side.is_lowercase());
    if c.is_ascii() {
        return false;
    }
    if matches!(c.general_category(), GeneralCategory::Unassigned | GeneralCategory::PrivateUse) {
        return true;
    }
    match c.general_category_group() {
        Group::Symbol if c <= 'ÿ' || USUAL_SIGNS.contains(c) => false,
        // MacRoman's `√` and a letter's second byte decode to this block, if a byte is lost between two garblings.
        Group::Symbol if matches!(c, '\u{2680}'..='\u{26bf}') => touches_word,
        Group::Symbol => is_in_word || touches_word && !c.is_emoji_char(),
        Group::Letter if is_in_latin_word && (c.is_uppercase() || script(c).is_some() && !is_latin(c)) => true,
        Group::Letter => rarity(c) >= 2 && !is_latin(c) && (is_latin(before) || is_latin(after)),
        _ => false,
    }
}

/// Whether the repair would be odd beside an unrepaired neighbour, which means that the garbling goes on beyond the
/// part.
fn is_amid_garbling(last: char, meant: &str, next: char) -> bool {
    let [before, after] = [last, next].map(|side| if side.is_ascii() { String::new() } else { side.to_string() });
    let is_lone_rarity = meant.chars().filter(|c| c.is_alphabetic()).map(rarity).eq([2]);
    oddness(&before, meant, &after) >= oddness("", meant, "") + 2
        || is_lone_rarity && !(last.is_ascii() && next.is_ascii())
}

/// Whether one more reversal gives ordinary letters too, so that the text may have been garbled once more.
fn is_still_garbled(meant: &str) -> bool {
    // In MacRoman, a quote and a letter are a sequence by chance: `’é` would be Armenian.
    let is_quote = meant.starts_with(['’', '‘', '“', '”', '«']);
    let codecs = CODECS.iter().filter(|codec| codec.is_windows_1252 || codec.name == "MacRoman" && !is_quote);
    let mut reversals = codecs.filter_map(|codec| codec.reverse(meant));
    reversals.any(|again| !again.is_empty() && again.chars().all(|c| rarity(c) == 0))
}

/// Whether the part, with the character before it, starts a longer sequence of another encoding.
pub(crate) fn is_end_of_another_sequence(text: &str, part: &GarbledText) -> bool {
    let last = text[..part.range.start].char_indices().next_back();
    let Some((start, _)) = last.filter(|(_, c)| !c.is_ascii()) else { return false };
    let mut sequences = CODECS.iter().filter_map(|codec| sequence(codec, &text[start..]));
    sequences.any(|(c, length)| c.len_utf8() > 2 && start + length <= part.range.end)
}
