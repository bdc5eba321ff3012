//! Sequences that had a curly quote for one of their bytes, which an editor then made straight: `â"¢` for `â„¢`.

use super::codec::{self, SingleByteCodec};
use super::decodable_run::{CERTAIN, DecodableRun};
use super::lost_bytes::LOST;

/// The characters that are common enough to be read from so little.
const COMMON: &str = "™€№℃←↑→↓↔⇒✓✔─│ÄÑÓÔœ";

/// Whether the start of a text is worth a call to [`read`].
pub(super) fn may_start(lead: char, next: char) -> bool {
    matches!((lead, next), ('â' | 'Ã' | 'Å', '"' | '\'') | ('â', '†' | '‡' | 'œ'))
}

/// Returns the sequence at `start`. `last` is the character before it.
pub(super) fn read(codec: &SingleByteCodec, text: &str, start: usize, last: char) -> Option<DecodableRun> {
    let mut rest = text[start..].chars();
    let lead =
        rest.next().filter(|lead| codec.is_windows_1252 && may_start(*lead, rest.clone().next().unwrap_or(' ')))?;
    let length = codec::sequence_length(codec.byte(lead)?)?;
    let shown: String = text[start..].chars().take(length).collect();
    let fits = |meant: &char| {
        let is_shown_as = |(byte, shown): (u8, char)| match shown {
            '"' => matches!(byte, 0x84 | 0x93 | 0x94),
            '\'' => matches!(byte, 0x82 | 0x91 | 0x92),
            _ => codec.byte(shown) == Some(byte),
        };
        meant.len_utf8() == shown.chars().count() && meant.to_string().bytes().zip(shown.chars()).all(is_shown_as)
    };
    let after = &text[start + shown.len()..];
    let is_in_word = |case: fn(char) -> bool| case(last) && after.starts_with(case) && !after.starts_with('S');
    // A word may end in one of these letters, and a quotation with it.
    let is_garbled = match lead {
        'Ã' => {
            is_in_word(char::is_uppercase)
                || last == ' ' && after.chars().take(3).filter(|c| c.is_lowercase()).count() == 3
        }
        'Å' => is_in_word(char::is_lowercase),
        _ => !matches!(last, '"' | '\'') && (!last.is_alphabetic() || shown.ends_with('¢')),
    };
    let meant = match COMMON.chars().filter(fits).collect::<Vec<_>>()[..] {
        [only] if is_garbled => only,
        [_, _, ..] if is_garbled => LOST,
        _ => return None,
    };
    Some(DecodableRun { range: start..start + shown.len(), meant: meant.into(), evidence: CERTAIN, decoded_oddness: 0 })
}
