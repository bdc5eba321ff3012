//! How unlike correct writing a stretch of text is, in any language. 0 is ordinary; 2 is one clear fault.

use unicode_properties::{GeneralCategory as Category, UnicodeGeneralCategory};
use unicode_script::{Script, UnicodeScript};

/// Quotes, dashes and the like, which correct text puts directly after any word.
pub(crate) const AFTER_A_WORD: &str = "…’‘”“»«›‹–—―•·´\u{a0}";
const NOTE_MARKS: &str = "™®©¹²³†‡";

#[derive(Clone, Copy, PartialEq)]
enum CharacterClass {
    /// White space, digits, and punctuation that may stand anywhere.
    Neutral,
    Upper(Script),
    Lower(Script),
    Caseless(Script),
    Mark(Script),
    /// Punctuation that only ever comes before a word.
    Opener,
    /// Accents with no letter, and signs that prose has almost no use for.
    Stray,
    Symbol,
    Drawing,
}

impl CharacterClass {
    fn of(c: char) -> Self {
        match c {
            'a'..='z' => Self::Lower(Script::Latin),
            'A'..='Z' => Self::Upper(Script::Latin),
            '\0'..='\u{7f}' => Self::Neutral,
            '‚' | '„' | '¡' | '¿' => Self::Opener,
            '¨' | '¸' | '¯' | 'ˆ' | '˜' | 'ˇ' | '˘' | '˛' | '˝' | '˙' | '΅' | '¤' | '¦' | '¬' | 'ƒ' | '⌐' => {
                Self::Stray
            }
            'µ' | 'ª' | 'º' | '§' | '¶' | '‰' | '¼' | '½' | '¾' => Self::Symbol,
            '\u{2500}'..='\u{259f}' => Self::Drawing,
            '´' | '™' | '®' | '©' => Self::Neutral,
            _ => match c.general_category() {
                Category::UppercaseLetter => Self::Upper(c.script()),
                Category::LowercaseLetter => Self::Lower(c.script()),
                Category::OtherLetter => Self::Caseless(c.script()),
                Category::NonspacingMark | Category::SpacingMark if !matches!(c, '\u{fe00}'..='\u{fe0f}') => {
                    Self::Mark(c.script())
                }
                Category::MathSymbol | Category::CurrencySymbol | Category::OtherSymbol if c < '\u{2300}' => {
                    Self::Symbol
                }
                _ => Self::Neutral,
            },
        }
    }

    fn letter(self) -> Option<Script> {
        match self {
            Self::Upper(script) | Self::Lower(script) | Self::Caseless(script) => Some(script),
            _ => None,
        }
    }
}

/// Returns the script of a letter or of a mark that belongs to one script.
pub(super) fn script(c: char) -> Option<Script> {
    match CharacterClass::of(c) {
        CharacterClass::Mark(script) if script != Script::Inherited => Some(script),
        kind => kind.letter(),
    }
}

pub(crate) fn is_drawing(c: char) -> bool {
    CharacterClass::of(c) == CharacterClass::Drawing
}

/// Returns the oddness of `text` where it stands, between `before` and `after`.
pub(crate) fn oddness(before: &str, text: &str, after: &str) -> i32 {
    let mut behind = before.chars().rev();
    let (mut last, mut earlier) = (behind.next().unwrap_or(' '), behind.next().unwrap_or(' '));
    // A word in a rare script is one rarity, not one for each letter.
    let mut previous = None;
    let counts = |c: &char| {
        let script = script(*c).filter(|script| !matches!(script, Script::Latin | Script::Cyrillic | Script::Han));
        std::mem::replace(&mut previous, script) != script || script.is_none()
    };
    let mut total: i32 = text.chars().filter(counts).map(rarity).sum();
    for c in text.chars().chain([after.chars().next().unwrap_or(' ')]) {
        if !(last.is_ascii() && c.is_ascii()) {
            total += pair(last, c) + triple(earlier, last, c);
        }
        (earlier, last) = (last, c);
    }
    total
}

/// Scores how seldom a character is written. Correct text that is valid UTF-8 by chance nearly always decodes to a rare
/// one.
pub(crate) fn rarity(c: char) -> i32 {
    match u32::from(c) {
        0..0x80 => 0,
        0x80..0xa0 => 4,
        0x114 | 0x115 | 0x12c | 0x12d | 0x132 | 0x133 | 0x138 | 0x13f | 0x140 | 0x149 | 0x14e | 0x14f | 0x17f => 1,
        0xa0..0x180 => 0,
        // Azerbaijani, Vietnamese, pinyin, Romanian and the modifier apostrophes.
        0x18f | 0x259 | 0x1a0 | 0x1a1 | 0x1af | 0x1b0 | 0x1cd..=0x1dc | 0x218..=0x21b | 0x2bb | 0x2bc => 0,
        // Phonetics, African alphabets and combining accents.
        0x181 | 0x186 | 0x189 | 0x18a | 0x190..=0x192 | 0x198 | 0x199 | 0x1b3 | 0x1b4 | 0x250..0x330 => 1,
        0x384..=0x3ce | 0x400..0x460 | 0x490..0x4c0 | 0x4d8 | 0x4d9 | 0x4e2 | 0x4e3 | 0x4e8 | 0x4e9 | 0x4ef => 0,
        0x4c0..0x500 => 1,
        0x531..=0x58a | 0x5b0..=0x5f4 | 0x60c | 0x61b | 0x61f..=0x655 | 0x660..=0x6d5 | 0x6f0..=0x6f9 => 0,
        0x780..=0x7b0 => 1,
        0x180..0x900 => 2,
        // Invisible spaces and marks, technical signs and braille.
        0x2000..=0x2001 | 0x2060..0x2070 | 0x2336..0x23e9 | 0x2400..0x2460 | 0x2800..0x2900 => 2,
        0x1100..0x1200 | 0x1400..0x1780 | 0x1800..0x1e00 | 0x2c00..0x3000 | 0x3200..0x4e00 | 0xa000..0xac00 => 2,
        0xf900..0xfb00 | 0xfe00..=0xfe0d | 0xfe10..0xfe30 | 0x10000..0x1d400 | 0x30000..0xe0000 => 2,
        _ if matches!(c.general_category(), Category::Unassigned | Category::PrivateUse) => 3,
        _ => 0,
    }
}

fn pair(a: char, b: char) -> i32 {
    use CharacterClass::*;
    let unspaced = |script| matches!(script, Script::Han | Script::Hiragana | Script::Katakana | Script::Hangul);
    match (CharacterClass::of(a), CharacterClass::of(b)) {
        // Formulas: √π, ≈±2, ∆µ.
        _ if "√≈∆".contains(a) && "πΩµ∞∑∏∫".contains(b) || a == '≈' && "±£¥∂".contains(b) => 0,
        // Units and quantities: μm, kΩ, ΔT.
        _ if "μΔ".contains(a) && b.is_ascii() || "μΩ".contains(b) && a.is_ascii() => 0,
        (Lower(_), Upper(_)) => 2,
        (left, right) if left.letter().is_some() && right.letter().is_some() => {
            match [left, right].map(|kind| kind.letter().unwrap_or(Script::Common)) {
                [left, right] if left == right || (unspaced(left) && unspaced(right)) => 0,
                [left, right] if unspaced(left) || unspaced(right) => 1,
                _ => 2,
            }
        }
        (Mark(_), Mark(_)) => 0,
        (left, Mark(script)) => {
            2 * i32::from(left.letter().is_none_or(|base| script != base && script != Script::Inherited))
        }
        (Mark(script), right) if script != Script::Inherited && right.letter().is_some_and(|next| next != script) => 2,
        (Upper(_) | Lower(_) | Caseless(_) | Mark(_), Opener | Stray) | (Stray, Upper(_) | Lower(_) | Caseless(_)) => 2,
        (Upper(_) | Lower(_) | Caseless(_) | Mark(_), Symbol | Drawing) if !a.is_ascii() => 2,
        (Symbol | Drawing, Upper(_) | Lower(_) | Caseless(_)) if !b.is_ascii() => 2,
        (Drawing, Drawing) => 0,
        (Symbol, Symbol) if a == b => 0,
        (Symbol | Stray | Drawing, Symbol | Stray | Drawing | Opener) | (Opener, Symbol | Stray) => 2,
        (Symbol | Stray | Drawing, Neutral) if NOTE_MARKS.contains(b) || "•´".contains(b) => 2,
        (Upper(_) | Lower(_), Neutral) if "†‡".contains(b) && !a.is_ascii() => 1,
        (Neutral, Stray) if !a.is_ascii() => 1,
        _ => 0,
    }
}

fn triple(a: char, b: char, c: char) -> i32 {
    match (CharacterClass::of(a), CharacterClass::of(b), CharacterClass::of(c)) {
        (CharacterClass::Upper(_), CharacterClass::Upper(_), CharacterClass::Lower(_)) => 1 + i32::from(!c.is_ascii()),
        // A sign that ends a word, in the middle of one.
        (CharacterClass::Upper(_), CharacterClass::Neutral, CharacterClass::Lower(_)) if !a.is_ascii() => {
            2 * i32::from(NOTE_MARKS.contains(b) || "›‹»«”“•".contains(b))
        }
        _ => 0,
    }
}

/// Adds oddness for the first two characters of a sequence, where its first letter is far more often mojibake than
/// spelling. `after` is what follows those two.
pub(crate) fn telltale(before: &str, lead: char, next: char, after: &str) -> i32 {
    let mut behind = before.chars().rev();
    let (last, earlier) = (behind.next().unwrap_or(' '), behind.next().unwrap_or(' '));
    let following = after.chars().next().unwrap_or(' ');
    let odd = match lead {
        'Ã' | 'Â' => {
            let ends_word = !following.is_alphabetic() || "…–—’".contains(next);
            let in_capitals = last.is_uppercase()
                && match next {
                    '\u{ad}' => following.is_uppercase(),
                    // Portuguese has five such words of two letters: LÃ, FÃ, SÃ, RÃ, VÃ.
                    '\u{a0}' => earlier.is_uppercase() || following != ' ' && "LFSRV".contains(last),
                    _ if NOTE_MARKS.contains(next) => lead == 'Ã' && earlier.is_uppercase() && ends_word,
                    _ => AFTER_A_WORD.contains(next) && ends_word,
                };
            // The letter itself is the subject: “Ã”, or À, Á, Â…
            let named = !last.is_alphanumeric()
                && AFTER_A_WORD.contains(next)
                && !following.is_lowercase()
                && (before.chars().rev().take(3).any(|c| !c.is_ascii()) || before.is_empty() && after.is_empty());
            let welsh = lead == 'Â' && next == '\u{a0}' && before.is_empty() && following.is_lowercase();
            let plural = next == '’'
                && !last.is_alphanumeric()
                && matches!(after.split(|c: char| !c.is_alphabetic()).next(), Some("s" | "S"));
            !(in_capitals || named || plural || welsh)
        }
        'Å' | 'Ð' | 'Ñ' | 'Î' | 'Ï' => {
            "ŒœŠšŽžŸ".contains(next) || (NOTE_MARKS.contains(next) && !last.is_alphabetic())
        }
        'â' | 'ã' | 'ð' | 'ï'
            if "ŒœŠšŽžŸ".contains(next) || (lead, next) == ('â', '™') || !last.is_alphabetic() && next != '\u{a0}' =>
        {
            true
        }
        // Three characters. Two signs after a word are ordinary only if both close it, or the first joins it to the next.
        _ if lead.is_lowercase() && next != '\u{a0}' && (AFTER_A_WORD.contains(next) || NOTE_MARKS.contains(next)) => {
            let next_word = after.chars().nth(1).is_some_and(char::is_alphabetic);
            let closes = "…–—\u{a0}".contains(following)
                || ("’”“»«›•·".contains(following) || NOTE_MARKS.contains(following)) && !next_word;
            let joins = "…–—’".contains(next) && (following.is_alphabetic() || "“‘«„»¿¡€£§".contains(following));
            !closes && !joins
        }
        'à'..='ï' => {
            matches!(CharacterClass::of(next), CharacterClass::Symbol | CharacterClass::Stray | CharacterClass::Opener)
        }
        // Formulas and diagrams do not stand inside words.
        '√' | '≈' | '\u{2500}'..='\u{257f}' => {
            let left = before.chars().rev().take(4).take_while(char::is_ascii_alphabetic).count();
            let right = after.chars().take(4).take_while(char::is_ascii_lowercase).count();
            left + right >= 3 - usize::from(lead == '├') && (lead != '≈' || left.min(right) > 0)
        }
        _ => false,
    };
    2 * i32::from(odd)
}
