//! The single-byte encodings that UTF-8 gets misread through, as maps from a character back to its byte.

use std::sync::LazyLock;

use encoding_rs::Encoding;
use rustc_hash::FxHashMap;

// encoding_rs has only the encodings of the web, which this is not.
const CP437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
                     └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

/// The end of the table of roles. It is past MacRoman's Apple logo, which starts every emoji in that codec.
const ROLES_END: usize = 0xf900;

pub struct SingleByteCodec {
    pub name: &'static str,
    /// Whether this is Windows-1252, through which most text is garbled.
    pub is_windows_1252: bool,
    /// The continuation bytes that have no character here, which strict decoders drop or replace.
    pub unassigned_bytes: Vec<u8>,
    bytes: FxHashMap<char, u8>,
}

/// The codecs to try, the most likely first.
pub static CODECS: LazyLock<Vec<SingleByteCodec>> = LazyLock::new(|| {
    let mut usual = SingleByteCodec { is_windows_1252: true, ..SingleByteCodec::web(encoding_rs::WINDOWS_1252) };
    // Latin-1 differs from it only in having control characters for these bytes.
    usual.bytes.extend((0x80..0xa0).map(|byte| (char::from(byte), byte)));
    let others = [
        encoding_rs::WINDOWS_1251,
        encoding_rs::WINDOWS_1250,
        encoding_rs::MACINTOSH,
        encoding_rs::WINDOWS_1254,
        encoding_rs::WINDOWS_1253,
        encoding_rs::WINDOWS_1257,
        encoding_rs::WINDOWS_1256,
        encoding_rs::WINDOWS_1255,
        encoding_rs::WINDOWS_1258,
        encoding_rs::WINDOWS_874,
        encoding_rs::ISO_8859_2,
    ];
    [usual].into_iter().chain(others.map(SingleByteCodec::web)).chain([SingleByteCodec::new("cp437", CP437)]).collect()
});

impl SingleByteCodec {
    fn web(encoding: &'static Encoding) -> Self {
        let bytes: Vec<u8> = (0x80..=0xff).collect();
        let name = if encoding == encoding_rs::MACINTOSH { "MacRoman" } else { encoding.name() };
        Self::new(name, &encoding.decode_without_bom_handling(&bytes).0)
    }

    fn new(name: &'static str, upper_half: &str) -> Self {
        let mut codec =
            Self { name, is_windows_1252: false, unassigned_bytes: Vec::new(), bytes: FxHashMap::default() };
        for (c, byte) in upper_half.chars().zip(0x80..=0xff) {
            let unassigned = c == char::REPLACEMENT_CHARACTER;
            if byte < 0xc0 && (unassigned || c.is_control()) {
                codec.unassigned_bytes.push(byte);
            }
            // A lenient decoder passes an unassigned byte through as the code point of that number.
            codec.bytes.insert(if unassigned { char::from(byte) } else { c }, byte);
        }
        codec
    }

    pub fn byte(&self, c: char) -> Option<u8> {
        self.bytes.get(&c).copied()
    }

    /// Undoes this codec's garbling, if all of `text` then is valid UTF-8.
    pub fn reverse(&self, text: &str) -> Option<String> {
        String::from_utf8(text.chars().map(|c| self.byte(c)).collect::<Option<_>>()?).ok()
    }

    /// Returns what a reader sees when `text` is misread through this codec.
    #[cfg(any(test, feature = "testing"))]
    pub fn garble(&self, text: &str) -> String {
        let shown = |byte| self.bytes.iter().filter(|(_, b)| **b == byte).map(|(c, _)| *c).max();
        let upper_half: Vec<char> = (0x80..=0xff).map(|byte| shown(byte).unwrap_or('\u{fffd}')).collect();
        text.bytes().map(|byte| if byte < 0x80 { byte.into() } else { upper_half[usize::from(byte - 0x80)] }).collect()
    }
}

/// Returns how many bytes the UTF-8 sequence that starts with `lead` has.
pub(crate) fn sequence_length(lead: u8) -> Option<usize> {
    match lead {
        0xc2..=0xdf => Some(2),
        0xe0..=0xef => Some(3),
        0xf0..=0xf4 => Some(4),
        _ => None,
    }
}

pub(crate) fn continues(byte: u8) -> bool {
    (0x80..0xc0).contains(&byte)
}

/// The codecs in which a character starts a UTF-8 sequence, and those in which it continues one, as a bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct Utf8Roles {
    pub leads: u16,
    pub continues: u16,
}

/// The [`Utf8Roles`] of each code point. They let a scan of clean text cost one look-up a character.
pub(crate) static ROLES: LazyLock<Vec<Utf8Roles>> = LazyLock::new(|| {
    let mut table = vec![Utf8Roles::default(); ROLES_END];
    for (index, codec) in CODECS.iter().enumerate() {
        for (&c, &byte) in &codec.bytes {
            let Some(roles) = table.get_mut(c as usize) else { continue };
            roles.leads |= u16::from(sequence_length(byte).is_some()) << index;
            roles.continues |= u16::from(continues(byte)) << index;
        }
    }
    table
});

/// Returns the character that a C1 control stands for in Windows-1252, where it nearly always comes from.
pub fn without_control(c: char) -> char {
    match u8::try_from(c) {
        Ok(byte @ 0x80..0xa0) => {
            encoding_rs::WINDOWS_1252.decode_without_bom_handling(&[byte]).0.chars().next().unwrap_or(c)
        }
        _ => c,
    }
}
