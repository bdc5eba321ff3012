//! Entities that a reader sees spelt out, and whether the text shows them on purpose.
//!
//! Mojibake near "UTF-8" or "Latin-1" is reported and held, and `�` near "U+FFFD" is no finding. Nor is an entity in
//! quotes, or near a word such as "entity", "Entität" or "文字参照". Each of these signs holds an entity's repair, and two
//! of them make it no finding:
//!
//! - a word such as "HTML" or "Unicode" is near;
//! - a word such as "escaped" is near;
//! - the character itself stands beside it, or in the next table cell: `ä → &auml;`;
//! - it follows a verb such as "write" or "type";
//! - the page explains entities elsewhere, or shows one in code.
//!
//! The repair is also held, and the finding stays, if the entity is alone in a table cell or a list item, stands
//! between commas, or is all that follows a colon; if the title or a heading names a subject such as HTML; or if
//! another entity in the same passage shows one of these signs.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use sitemend_page::Page;
use sitemend_page::heading_ids::headings_of;

use super::is_about;
use crate::builtin::passage::Passage;
use crate::findings::Occurrence;

/// How far from an entity, in bytes, the character that it names shows that the two are being compared.
const PAIR_REACH: usize = 80;

static ENTITY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"&(?:amp;|AMP;|#0*38;)*(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});").unwrap()
});

/// Words that are about nothing else, in the web's commonest languages.
static ABOUT_ENTITIES: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"(?-u:\bentit(?:y|ies)\b)|escape\s+(?:sequence|code)|ampersand|character\s+reference";
    let others = "entität|zeichenreferenz|entité|esperluette|échappement|entidade?s? html|entità|entiteit|encj[aeię]|\
        мнемоник|амперсанд|экраниров|実体参照|文字参照|エスケープ|字符实体|转义";
    Regex::new(&format!("(?i){english}|{others}")).unwrap()
});

/// Words that a lesson has, and that other texts may have too.
static ABOUT_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let words = "quelltext|maskier|sonderzeichen|umlaut|source code|code source|código fuente|special character";
    Regex::new(&format!(r"(?i)(?:^|[^a-zA-Z./])(?:x?html|xml|sgml|markdown|unicode|ascii)|{words}")).unwrap()
});

/// What stands right before an entity that the reader is told to write.
static INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "write|written(?: as)?|type|use|insert|becomes|encoded as|(?:sign|symbol|code) is|\
        schreib\\w*(?: man| sie)?|écri\\w+|tapez|\
        utilisez|escrib\\w+|escrev\\w+|scriv\\w+|schrijf(?: je)?|w?pisz\\w*|пиш\\w+|введите";
    Regex::new(&format!(r"(?i)(?:^|\s)(?:{verbs}):?\s+$")).unwrap()
});

/// Finds entities that were escaped twice. One sign that the text teaches them holds the repair. With two signs, or a
/// sure one, the entity is no finding.
pub(crate) fn double_escaped(page: &Page, passages: &[Passage]) -> Vec<Occurrence> {
    // Words about escaping are weak evidence, because people escape too.
    let about_escaping = regex!(r"(?i-u)\bescap(?:ed|ing|es)\b|\bto escape\b");
    let page_explains = LazyCell::new(|| ABOUT_ENTITIES.is_match(&page.text));
    let code_shows_one = LazyCell::new(|| {
        let mut entities = ENTITY.find_iter(&page.text);
        entities.any(|entity| page.element_at_text(entity.start()).is_code())
    });
    let heading_is_about_markup = LazyCell::new(|| {
        let mut headings = page.elements_named(&["title"]).chain(headings_of(page));
        headings.any(|heading| ABOUT_MARKUP.is_match(&heading.text()))
    });
    let mut found = Vec::new();
    for passage in passages.iter().filter(|passage| passage.text.contains('&')) {
        let (mut reported, mut may_teach) = (Vec::new(), false);
        for entity in ENTITY.captures_iter(passage.text) {
            let (mut range, name) = (entity.get_match().range(), &entity[1]);
            let meant = character_of(name).or_else(|| upper_cased_character_of(name)).unwrap_or_else(|| {
                // No such entity, but in `&amp;T;` the ampersand before it is one.
                range.end -= name.len() + 1;
                "&".into()
            });
            if range.len() == 1 || !passage.is_shown(&range) {
                continue;
            }
            let [before, after] = passage.around(&range, PAIR_REACH);
            let is_quoted = before.ends_with(['"', '\'', '“', '‘', '`', '«', '„', '「'])
                && after.starts_with(['"', '\'', '”', '’', '`', '»', '“', '」']);
            let is_alone = passage.text.trim().len() == range.len();
            if is_quoted || is_about(&ABOUT_ENTITIES, passage, &range) || is_alone && *page_explains {
                may_teach = true;
                continue;
            }
            let stands_apart = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
            let signs = [
                is_about(&ABOUT_MARKUP, passage, &range),
                is_about(about_escaping, passage, &range),
                stands_apart && is_beside_its_character(passage, &range, &meant, is_alone),
                stands_apart && INSTRUCTION.is_match(before),
                stands_apart && (*page_explains || *code_shows_one),
            ];
            let signs = signs.into_iter().filter(|sign| *sign).count();
            // These are too weak to add up to no finding.
            let is_listed = is_alone && passage.is_in_cell_or_item(&range) || is_set_off(before, after);
            may_teach |= signs > 0 || is_listed || stands_apart && *heading_is_about_markup;
            if signs < 2 {
                reported.push((range, name.to_owned(), meant));
            }
        }
        // A lesson on one entity is likely one on its neighbours too.
        for (range, name, meant) in reported {
            let repair = if may_teach {
                Err("the text may be showing how to write this entity".into())
            } else if meant.contains(|c: char| c.is_control() || c == '\u{fffd}') {
                Err("the entity names no printable character".into())
            } else {
                passage.replace(range.clone(), &meant)
            };
            let placed = passage.occurrence(range, "an entity that was escaped twice".into());
            let fix = if meant.trim().is_empty() { format!("&{name}; escaped once") } else { meant };
            found.push(placed.with_fix(fix).with_repair(repair));
        }
    }
    found
}

fn character_of(name: &str) -> Option<String> {
    let meant = htmlize::unescape(format!("&{name};")).into_owned();
    (meant.len() == 1 || !meant.ends_with(';')).then_some(meant)
}

/// Reads an entity that was put in capitals with the text around it. Short names are left out: `R&AND;` is no entity.
fn upper_cased_character_of(name: &str) -> Option<String> {
    const MARKS: &str =
        "apos bull euro hellip iexcl iquest laquo ldquo lsquo mdash middot nbsp ndash raquo rdquo rsquo";
    let lower = Some(name).filter(|name| name.bytes().all(|byte| byte.is_ascii_uppercase()))?.to_ascii_lowercase();
    let meant = character_of(&lower)?;
    let is_latin_letter = meant.chars().all(|c| c.is_alphabetic() && ('\u{df}'..'\u{180}').contains(&c));
    (is_latin_letter && name.len() > 3 || MARKS.split(' ').any(|mark| mark == lower)).then(|| meant.to_uppercase())
}

/// Whether the entity stands between commas, or is all that follows a label, as in "Euro: &euro;".
fn is_set_off(before: &str, after: &str) -> bool {
    before.trim_end().ends_with(',') && after.starts_with(',')
        || before.trim_end().ends_with(':') && after.trim().is_empty()
}

/// Whether the character that the entity names stands near it as a word of its own, as in "ä is &auml;". For an entity
/// that fills its block, the cells and lines beside it count.
fn is_beside_its_character(passage: &Passage, range: &Range<usize>, meant: &str, is_alone: bool) -> bool {
    let sides = if is_alone { passage.across_blocks(range, PAIR_REACH) } else { passage.around(range, PAIR_REACH) };
    let is_mark = |c: char| !meant.contains(c) && "()[]\"'“”„‘’«»,.:=".contains(c);
    sides.iter().flat_map(|side| side.split_whitespace()).any(|word| word.trim_matches(is_mark) == meant)
}
