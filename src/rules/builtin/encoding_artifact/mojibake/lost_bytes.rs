//! Sequences that lost a byte on the way: a no-break space that became a plain one, or a byte that the codec has
//! no character for and that was dropped or replaced by `?` or U+FFFD.

use std::ops::Range;

use super::codec::{self, SingleByteCodec};
use super::decodable_run::{CERTAIN, DecodableRun, sequence};
use super::oddness::{oddness, rarity};

/// Stands for the character that was meant, where more than one fits.
pub(super) const LOST: char = char::REPLACEMENT_CHARACTER;

/// Makes a run of what is left of a sequence. `is_certain` says that it is garbled even with no other garbling near it.
fn damaged(range: Range<usize>, meant: char, is_certain: bool) -> DecodableRun {
    DecodableRun { range, meant: meant.into(), evidence: if is_certain { CERTAIN } else { 1 }, decoded_oddness: 0 }
}

/// Whether the start of `text` is worth a call to [`read`] in otherwise clean text.
pub(crate) fn may_stand_alone(lead: char, next: char) -> bool {
    matches!((lead, next), ('Ã' | 'Â', ' ' | LOST) | ('â', '€') | ('ð', 'Ÿ'))
}

/// Returns the damaged sequence at `start`, where no whole one is. `garbled` says whether sequences with a given first
/// byte are garbled elsewhere in the text, and `last` is the character that the text before it ends in.
pub(super) fn read(
    codec: &SingleByteCodec,
    text: &str,
    start: usize,
    last: char,
    garbled: impl Fn(u8) -> bool,
) -> Option<DecodableRun> {
    let (before, rest) = text.split_at(start);
    let first = rest.chars().next()?;
    let lead = codec.byte(first)?;
    let wanted = codec::sequence_length(lead)?;
    let tail = &rest[first.len_utf8()..];
    if lead <= 0xc5 {
        return latin(codec, first, before, last, tail, &garbled);
    }

    let mut slots = vec![Some(lead)];
    let mut length = first.len_utf8();
    let mut ahead = tail.chars().peekable();
    while slots.len() < wanted {
        let Some(c) = ahead.next() else { break };
        let next = ahead.peek().copied().unwrap_or(' ');
        slots.push(match c {
            // E2 80 A0 is a dagger, which is far rarer than a closing quote before a space.
            ' ' if codec.byte('\u{a0}') == Some(0xa0) && slots != [Some(0xe2), Some(0x80)] => Some(0xa0),
            LOST => None,
            '?' if slots.len() + 1 == wanted || codec.byte(next).is_some_and(codec::continues) => None,
            _ => match codec.byte(c).filter(|byte| codec::continues(*byte)) {
                Some(byte) => Some(byte),
                None => break,
            },
        });
        length += c.len_utf8();
    }
    let (shown, after) = rest.split_at(length);
    let certain = codec.is_windows_1252 && (shown.starts_with("â€") || shown.starts_with("ðŸ"));
    if !certain {
        // Intact words are not damage, however their letters would decode: ESPAÑA, café, là.
        let in_a_word = last.is_ascii_alphabetic() || tail.starts_with(|c: char| c.is_ascii_alphabetic());
        let marked = shown.contains(LOST) || oddness("", shown, "") > 0;
        let bare = wanted > 2 && shown.trim_end().len() == first.len_utf8();
        let amid_garbling =
            !last.is_ascii() && last != before.chars().next_back().unwrap_or(' ') || sequence(codec, after).is_some();
        let plain_letter = !amid_garbling && (wanted > 2 || !codec.is_windows_1252);
        if !garbled(lead) || !marked && (in_a_word || bare || plain_letter) {
            return None;
        }
    }
    let meant = if slots.starts_with(&[Some(0xe2), Some(0x80)]) {
        punctuation(before, last, shown, after)
    } else {
        only_fit(codec, &slots, wanted, shown.ends_with(' '))
    };
    Some(damaged(start..start + length, meant.unwrap_or(LOST), certain))
}

/// Reads `first`, a lead byte of the Latin letters that has no continuation. `tail` follows it.
fn latin(
    codec: &SingleByteCodec,
    first: char,
    before: &str,
    last: char,
    tail: &str,
    has_garbled: &dyn Fn(u8) -> bool,
) -> Option<DecodableRun> {
    let garbled = has_garbled(0xc2);
    if !codec.is_windows_1252 && !garbled || codec.byte('\u{a0}') != Some(0xa0) {
        return None;
    }
    let after_lowercase = last.is_lowercase();
    let starts_word = !last.is_alphanumeric();
    let lead = codec.byte(first)?;
    let found = |tail_bytes: usize, meant, certain| {
        let range = before.len()..before.len() + first.len_utf8() + tail_bytes;
        (certain || garbled).then(|| damaged(range, meant, certain))
    };
    match (lead, tail.strip_prefix(' ')) {
        (0xc2, Some(rest))
            if codec.is_windows_1252 && !(last.is_uppercase() && rest.starts_with(char::is_alphabetic)) =>
        {
            found(1, '\u{a0}', after_lowercase || last.is_ascii_digit() || ".!?".contains(last))
        }
        (0xc3, Some(rest)) if after_lowercase || starts_word => {
            let word = rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            let stem = before.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
            let plainly_french = ["la", "l", "un", "une", "ce", "cette", "partir", "propos", "tous"].contains(&word);
            let certain = codec.is_windows_1252 && (after_lowercase || plainly_french);
            // One space may be the lost byte alone, or that and the space after the word, collapsed.
            let elided = rest[word.len()..].starts_with(['\'', '’', 'â']);
            let portuguese =
                starts_word && !elided && ["s", "quela", "quelas", "quele", "queles", "quilo"].contains(&word);
            let vietnamese = ["i", "m", "n", "ng", "nh", "o", "u", "y"].contains(&word);
            let ends_word =
                starts_word || ["voil", "j", "l", "gi", "del"].contains(&stem.as_str()) || stem.ends_with("it");
            if rest.is_empty()
                || rest.starts_with([' ', '\n', '\r', '.', ',', ')', '-'])
                || portuguese
                || vietnamese && !starts_word && has_garbled(0xe1)
            {
                found(1, 'à', certain)
            } else if ends_word && !vietnamese {
                found(0, 'à', certain)
            } else {
                found(0, LOST, certain)
            }
        }
        // `Å` is a word in Scandinavia, where no other letter starts with this byte or the one before it.
        (0xc5, Some(rest)) if starts_word && rest.starts_with(char::is_lowercase) => {
            found(1, 'Š', false).filter(|_| has_garbled(0xc4))
        }
        _ if tail.starts_with(LOST) => found(LOST.len_utf8(), LOST, codec.is_windows_1252 && lead == 0xc3),
        // A capital cannot follow a small letter, and next to no word starts with Ã.
        _ if after_lowercase && (codec.is_windows_1252 || last.is_ascii()) => {
            found(usize::from(tail.starts_with('?')), LOST, false)
        }
        (0xc3, None)
            if codec.is_windows_1252 && starts_word && tail.trim_start_matches('?').starts_with(char::is_lowercase) =>
        {
            found(usize::from(tail.starts_with('?')), LOST, false)
        }
        _ => None,
    }
}

/// Guesses what `E2 80` and a lost byte were: a closing quote, a hyphen, a joiner or a direction mark.
fn punctuation(before: &str, last: char, shown: &str, after: &str) -> Option<char> {
    let next = after.chars().next().unwrap_or(' ');
    // A straight quote here is a curly one that was flattened, and the en dash and the em dash both end in one.
    if matches!(next, '"' | '\'') {
        return None;
    }
    if matches!(last, '\u{1f000}'..='\u{1faff}' | '\u{fe0f}') && after.starts_with(['ð', 'â']) {
        return Some('\u{200d}');
    }
    let recent = &before[before.floor_char_boundary(before.len().saturating_sub(2000))..];
    let opened = recent.contains("â€œ") || recent.contains('“');
    // With no quote open, a question mark may as well be the sentence's own, and a word may end in a hyphen.
    let unambiguous = opened || last.is_ascii_graphic() && !last.is_ascii_alphabetic() && !shown.ends_with('?');
    (unambiguous && !next.is_ascii_alphanumeric() && last != ' ').then_some('”')
}

/// Returns the one ordinary character that these bytes can have been.
fn only_fit(codec: &SingleByteCodec, slots: &[Option<u8>], wanted: usize, ends_in_space: bool) -> Option<char> {
    let mut shapes = Vec::new();
    if slots.len() == wanted {
        shapes.push(slots.to_vec());
    }
    // A final space may be a real one, after a sequence whose byte was dropped.
    let kept = &slots[..slots.len() - usize::from(ends_in_space)];
    if kept.len() + 1 == wanted {
        shapes.extend((1..wanted).map(|at| [&kept[..at], &[None], &kept[at..]].concat()));
    }
    let mut fits: Vec<char> = Vec::new();
    for shape in shapes {
        if shape.iter().filter(|slot| slot.is_none()).count() > 1 {
            return None;
        }
        for hole in &codec.unassigned_bytes {
            let bytes: Vec<u8> = shape.iter().map(|slot| slot.unwrap_or(*hole)).collect();
            fits.extend(str::from_utf8(&bytes).iter().flat_map(|fit| fit.chars()).filter(|fit| rarity(*fit) == 0));
        }
    }
    fits.sort_unstable();
    fits.dedup();
    match fits[..] {
        // The space stays unexplained if it was a real one.
        [only] if !ends_in_space || only.to_string().as_bytes().ends_with(&[0xa0]) => Some(only),
        _ => None,
    }
}
