//! Runs: neighbouring characters that a codec turns into valid UTF-8, and the evidence that they once were.

use std::ops::Range;

use unicode_script::Script;

use super::codec::{self, CODECS, SingleByteCodec};
use super::oddness::{self, oddness};

/// The evidence at which a run is garbled whatever else the text holds.
pub(crate) const CERTAIN: i32 = 2;
/// Characters that are garbled so often that their three bytes do not line up by chance.
const OFTEN_GARBLED: &str = "‘’“”„–—…•€™→\u{feff}\u{fffd}";

pub(super) struct DecodableRun {
    pub range: Range<usize>,
    /// The text that the run decodes to. A byte that is lost for good gives U+FFFD.
    pub meant: String,
    /// How much odder the text is than what it would have meant.
    pub evidence: i32,
    /// How odd the decoded text still is.
    pub decoded_oddness: i32,
}

/// Returns the character whose whole UTF-8 sequence starts `text`, and the length of its garbled form.
pub(super) fn sequence(codec: &SingleByteCodec, text: &str) -> Option<(char, usize)> {
    let mut chars = text.chars();
    let mut bytes = [codec.byte(chars.next()?)?, 0, 0, 0];
    let length = codec::sequence_length(bytes[0])?;
    for byte in &mut bytes[1..length] {
        *byte = codec.byte(chars.next()?)?;
    }
    let meant = match bytes {
        // Java and old databases write an emoji as its two UTF-16 halves, three bytes each.
        [0xed, 0xa0..=0xaf, 0x80..=0xbf, _] => {
            let mut next = || codec.byte(chars.next()?);
            let [0xed, high @ 0xb0..=0xbf, low @ 0x80..=0xbf] = [next()?, next()?, next()?] else { return None };
            let half = |high: u8, low: u8| 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f);
            char::decode_utf16([half(bytes[1], bytes[2]), half(high, low)]).next()?.ok()?
        }
        _ => str::from_utf8(&bytes[..length]).ok()?.chars().next()?,
    };
    Some((if codec.is_windows_1252 { codec::without_control(meant) } else { meant }, text.len() - chars.as_str().len()))
}

impl DecodableRun {
    /// Returns the longest run of whole sequences that starts at `start`.
    pub(super) fn read(codec: &SingleByteCodec, text: &str, start: usize) -> Option<Self> {
        let (mut end, mut meant, mut signs) = (start, String::new(), 0);
        while let Some((c, length)) = sequence(codec, &text[end..]) {
            let mut shown = text[end..].chars();
            let (lead, next) = (shown.next()?, shown.next()?);
            signs += oddness::telltale(&text[..end], lead, next, shown.as_str());
            signs += 2 * i32::from(OFTEN_GARBLED.contains(c) && lead != 'Â' || matches!(c, '\u{1f000}'..='\u{1faff}'));
            meant.push(c);
            end += length;
        }
        (end > start).then(|| Self::weigh(codec, text, start..end, meant, signs))
    }

    fn weigh(codec: &SingleByteCodec, text: &str, range: Range<usize>, meant: String, signs: i32) -> Self {
        let (before, shown, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
        let seen = oddness(before, shown, after) + signs;
        // What was garbled twice is still odd after one reversal.
        let layers = std::iter::successors(Some(meant.clone()), |outer| CODECS.iter().find_map(|c| c.reverse(outer)));
        let decoded_oddness = layers.map(|layer| oddness(before, &layer, after)).min().unwrap_or_default();

        let mut distinct: Vec<char> = meant.chars().take(16).collect();
        distinct.sort_unstable();
        distinct.dedup();
        // Each further sequence in a row makes chance less likely.
        let length = if seen > 0 || distinct.len() >= 3 { distinct.len() as i32 - 1 } else { 0 };

        let neighbours = intact_neighbour(codec, before.chars().next_back(), shown.chars().next())
            .max(intact_neighbour(codec, after.chars().next(), shown.chars().next()));
        // Kaomoji and formulas are made of signs that touch no word.
        let touches_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        let is_doodle = !touches_word && distinct.len() == 1 && shown.starts_with(['¬', '∆', '≈', 'ƒ']);
        // One sequence that starts as Windows-1252 mojibake does is more likely a scrap of that.
        let is_scrap = !codec.is_windows_1252
            && distinct.len() == 1
            && sequence(&CODECS[0], shown).is_some_and(|(_, length)| length < shown.len());
        let against = 2 * decoded_oddness
            + neighbours
            + lone_letter(codec, &meant)
            + 3 * i32::from(is_doodle)
            + 8 * i32::from(is_scrap);
        let evidence = seen + length - against;
        Self { range, meant, evidence, decoded_oddness }
    }

    pub(super) fn is_certain(&self) -> bool {
        self.evidence >= CERTAIN
    }
}

/// Scores an intact neighbour as evidence against a run, because garbling spares no part of a word.
fn intact_neighbour(codec: &SingleByteCodec, neighbour: Option<char>, lead: Option<char>) -> i32 {
    let Some(neighbour) = neighbour.filter(|c| !c.is_ascii()) else { return 0 };
    match oddness::script(neighbour) {
        Some(Script::Latin) if codec.is_windows_1252 => 1,
        Some(Script::Latin) => 3,
        Some(script) if lead.and_then(oddness::script) == Some(script) => 5,
        Some(_) if !codec.is_windows_1252 => 2,
        _ if oddness::is_drawing(neighbour) => 4,
        _ if !codec.is_windows_1252 && !oddness::AFTER_A_WORD.contains(neighbour) => 2,
        _ => 0,
    }
}

/// Scores against a lone letter of another script, which is what chance makes of `Ø±2` or `×½`. Greek does stand alone
/// in science.
fn lone_letter(codec: &SingleByteCodec, meant: &str) -> i32 {
    let mut chars = meant.chars();
    let (Some(letter), None) = (chars.next(), chars.next()) else { return 0 };
    match oddness::script(letter) {
        Some(Script::Greek) if codec.is_windows_1252 => 0,
        Some(Script::Latin) => 0,
        Some(_) if letter.len_utf8() > 2 => 1,
        _ if matches!(letter, '\u{370}'..'\u{800}') => 3,
        _ => 0,
    }
}
