//! `encoding-artifact`: mojibake, U+FFFD or a double-escaped entity in what a reader sees.

mod entities;
pub mod mojibake;

use std::ops::Range;

use encoding_rs::Encoding;
use regex::{Regex, regex};
use sitemend_page::Page;

use crate::RuleOutcome;
use crate::builtin::passage::Passage;
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance, passage, words_in_keys};
use crate::findings::Occurrence;

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "encoding-artifact",
    aliases: "mojibake encoding encoding-error encoding-issue bad-encoding garbled-text",
    check,
    subject: RuleSubject::Prose,
    repair: RepairMethod::Edit,
    depends_on_headers: true,
    word_allowance,
    guard_advice: "refuse garbled drafts with `sitemend lint`, or the daemon's `lint` route, \
        and make every import read UTF-8",
};

/// How far from an artifact, in bytes, a word can show that the text is about it.
const TOPIC_REACH: usize = 300;
/// The number of bytes beyond ASCII that are not all valid UTF-8 by chance.
const BEYOND_CHANCE: usize = 8;

fn check(&RuleContext { page, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    let passages = passage::all(page, |text| !text.is_ascii() || memchr::memchr(b'&', text.as_bytes()).is_some());
    let mut garbled: Vec<Occurrence> = passages.iter().flat_map(misread).collect();
    if let Some(actual) = page.misdeclared {
        garbled = wrong_charset(page, actual, &passages, garbled).into_iter().collect();
    }
    outcome.occurrences.append(&mut garbled);
    outcome.occurrences.extend(entities::double_escaped(page, &passages));
}

/// Lets a repair replace the garbled words, and remove a stray `Â`, which stands for a space.
fn word_allowance(_: &Page, found: &[Occurrence], words: &[&str]) -> WordAllowance {
    let is_stray = |word: &str| !word.is_ascii() && word.chars().count() <= 2;
    let strays = words.iter().filter(|word| is_stray(word) && found.iter().any(|one| word.contains(&one.key)));
    WordAllowance { removed: strays.count(), replaced: words_in_keys(found) }
}

fn is_about(topic: &Regex, passage: &Passage, range: &Range<usize>) -> bool {
    passage.around(range, TOPIC_REACH).iter().any(|words| topic.is_match(words))
}

/// Finds mojibake, and the replacement and control characters outside it.
fn misread(passage: &Passage) -> Vec<Occurrence> {
    let about_encodings = regex!(r"(?i-u)utf-?8|latin-?1|(?:windows-|cp)125\d|8859-\d");
    let about_replacement = regex!(r"(?i-u)fffd|replacement\s+char");
    let stray_characters = regex!("\u{fffd}+|[\u{80}-\u{9f}]+");
    let garbled = mojibake::find(passage.text);
    let mut found = Vec::new();
    for part in garbled.iter().filter(|part| passage.is_shown(&part.range)) {
        let placed = passage.occurrence(part.range.clone(), format!("UTF-8 that was read as {}", part.misread_as));
        let repair = match &part.repair {
            None => Err("no single likely text fits these bytes".into()),
            Some(_) if is_about(about_encodings, passage, &part.range) => {
                Err("the text around it is about encodings, so it may be an example".into())
            }
            Some(meant) => passage.replace(part.range.clone(), meant),
        };
        let fix = match part.repair.as_deref() {
            None => "type the text again",
            Some("") => "remove it",
            Some("\u{a0}") => "a no-break space",
            Some(meant) => meant,
        };
        found.push(placed.with_fix(fix).with_repair(repair));
    }
    for stray in stray_characters.find_iter(passage.text) {
        let range = stray.range();
        let next = garbled.get(garbled.partition_point(|part| part.range.end <= range.start));
        let in_mojibake = next.is_some_and(|part| part.range.start < range.end);
        if in_mojibake || !passage.is_shown(&range) {
            continue;
        }
        if !stray.as_str().starts_with('\u{fffd}') {
            found.push(control(passage, range));
        } else if !is_about(about_replacement, passage, &range) {
            let placed = passage.occurrence(range, "a character was lost, and U+FFFD stands in its place".into());
            let placed = placed.with_fix("type the character again");
            found.push(placed.with_repair(Err("nothing shows which character it was".into())));
        }
    }
    found
}

/// Reports a control character, which is what Latin-1 makes of the punctuation of Windows-1252.
fn control(passage: &Passage, range: Range<usize>) -> Occurrence {
    let meant: String = passage.text[range.clone()].chars().map(mojibake::without_control).collect();
    let [before, after] = passage.around(&range, 8);
    let left = before.chars().rev().take_while(|c| c.is_alphabetic()).count();
    let right = after.chars().take_while(|c| c.is_alphabetic()).count();
    // Deep in a word it is more likely a letter of MacRoman or DOS. After `Ã` and its like it is half of one.
    let fits = match meant.as_str() {
        "’" => {
            left.min(right) <= 1 || ["ll", "re", "ve"].iter().any(|ending| right == 2 && after.starts_with(ending))
        }
        "“" | "‘" | "„" | "”" => {
            (left == 0) != (right == 0) || left == 0 && before.ends_with(['.', '!', '?', ','])
        }
        "–" | "—" | "•" | "€" => left + right == 0,
        "…" => left > 3 && right == 0,
        _ => false,
    };
    let placed = passage.occurrence(range.clone(), "a control character where a printable one was meant".into());
    if fits && !before.ends_with(['Ã', 'Â', 'â']) {
        return placed.with_fix(&meant).with_repair(passage.replace(range, &meant));
    }
    placed.with_fix("type the character again").with_repair(Err("more than one character fits".into()))
}

/// Makes one occurrence for all that a wrong declaration garbles. The text is right, so there is nothing to edit.
fn wrong_charset(
    page: &Page,
    actual: &'static Encoding,
    passages: &[Passage],
    garbled: Vec<Occurrence>,
) -> Option<Occurrence> {
    // The engine knows only some encodings. An entity reads the same in all of them.
    let in_any_encoding = || {
        let beyond_ascii = |passage: &Passage| {
            let mut written = passage.text.char_indices().filter(|(_, c)| !c.is_ascii()).take(BEYOND_CHANCE);
            let (at, c) = written.find(|(_, c)| page.source.contains(*c))?;
            Some(passage.occurrence(at..at + c.len_utf8(), String::new()))
        };
        let bytes = page.source.chars().filter(|c| !c.is_ascii()).count();
        passages.iter().take(100).find_map(beyond_ascii).filter(|_| bytes >= BEYOND_CHANCE)
    };
    let Occurrence { line, column, excerpt, .. } = garbled.into_iter().next().or_else(in_any_encoding)?;
    let (actual, declared) = (actual.name(), page.encoding.name());
    let message = format!("the text is right and in {actual}, but its charset is declared as {declared}");
    let fix = Some(format!("declare charset={} in the Content-Type header and in any <meta>", actual.to_lowercase()));
    let placed = Occurrence { key: "charset".into(), line, column, excerpt, message, fix, ..Occurrence::default() };
    Some(placed.with_repair(Err("the declared charset is wrong, not the text".into())))
}

#[cfg(test)]
mod tests {
    use sitemend_page::{Syntax, edit};
    use url::Url;

    use super::*;
    use crate::{RuleFacts, RuleSet, Slug};

    fn judged(page: &Page) -> Vec<Occurrence> {
        RuleSet::sample("").check_rule(&Slug::EncodingArtifact, page, &RuleFacts::sample()).occurrences
    }

    fn repaired(html: &str) -> String {
        let found = judged(&Page::sample_stored(html, Syntax::Html));
        assert!(!found.is_empty(), "{html}");
        edit::apply(html, found.iter().map(|one| one.edits.as_slice())).0
    }

    fn served(content_type: &str, bytes: &[u8]) -> Vec<Occurrence> {
        judged(&Page::from_response(Url::parse(Page::SAMPLE_SITE).unwrap(), Some(content_type), bytes).unwrap())
    }

    #[test]
    fn only_the_artifact_is_rewritten() {
        for (html, expected) in [
            ("<title>CafÃ©</title><img alt='cÃ¡mara' src=/Ã©>", "<title>Café</title><img alt='cámara' src=/Ã©>"),
            ("<p>\u{93}It\u{92}s\u{94} \u{96} so", "<p>“It’s” – so"),
            ("<p>It&acirc;&euro;&trade;s &#8220;it&#8221;", "<p>It’s &#8220;it&#8221;"),
            ("<p>cafÃ©&#8217;s <code>Ã©</code> Ã©tÃ©", "<p>café&#8217;s <code>Ã©</code> été"),
            ("<p>a &amp;amp;amp; b &amp;#8217; &amp;lt;i&amp;gt; AT&amp;amp;T;", "<p>a &amp; b ’ &lt;i&gt; AT&amp;T;"),
            ("<p>Caf&amp;eacute; &amp;amp; bar, déjà &amp;agrave; Nice", "<p>Café &amp; bar, déjà à Nice"),
            ("<p>Grip\u{e2}\"\u{a2} for 5 \u{e2}'\u{ac}, ESPA\u{c3}'A, c\u{c5}\"ur", "<p>Grip™ for 5 €, ESPAÑA, cœur"),
            ("<p>JOS&amp;EACUTE; IT&amp;RSQUO;S R&amp;AND;D", "<p>JOSÉ IT’S R&amp;AND;D"),
            ("<meta name=description content=\"&amp;quot;a\">", "<meta name=description content=\"&quot;a\">"),
        ] {
            assert_eq!(repaired(html), expected);
        }
    }

    #[test]
    fn what_is_not_certain_is_reported_and_left() {
        for html in [
            "<p>c\u{fffd}mara",
            "<p>tur\u{92}stico",
            "<p>crÃ<b>¨</b>me",
            "<p>a &amp;#0; b",
            "<p>In Latin-1, é shows as Ã©.",
            "<p>Type &amp;nbsp; between the two words.",
            "<p>In XML it becomes caf&amp;eacute;.",
            "<p>ñ → &amp;ntilde;",
            "<p>Write &amp;lt; to open a tag, and &amp;gt; to close it.",
            "<p>The soft hyphen, &amp;shy;, is seldom seen.",
            "<table><tr><td>Yen<td>&amp;yen;</table>",
            "<ul><li>Yen: &amp;yen;</ul>",
            "<h1>HTML tips</h1><p>For yen there is &amp;yen; too.",
            "<p>Salt &amp;amp; vinegar. The cat escaped.",
            "<table><tr><td>©<td>&amp;copy;</table>",
            "<p><code>&amp;lt;</code> has a twin.<p>It is &amp;gt; and works alike.",
        ] {
            assert_eq!(repaired(html), html);
        }
    }

    #[test]
    fn what_no_reader_sees_and_what_is_an_example_pass() {
        for html in [
            "<p>–\"hâlâ\"– ve '\"pekâlâ\"'",
            "<p>\"IRMÃ\" and MAÇÃ'S, the letter \"â\"– and \"Å\"",
            "<pre>Ã©</pre><script>'Ã©'</script><!-- Ã© --><p hidden>Ã©</p><a href=/Ã© data-x=Ã©>a</a><textarea>Ã©</textarea>",
            "<p>AT&amp;T; R&amp;D; ?a=1&amp;copy=2 &amp;notit;",
            "<p>The entity for it is &amp;copy;.<p>Write “&amp;lt;” there.<table><tr><td>&amp;gt;</table>",
            "<p>En HTML, é s'écrit &amp;eacute; dans la page.",
            "<p>Die Entität dafür ist &amp;szlig;.<p>文字参照では&amp;yen;と書く。",
            "<p>It becomes <code>U+FFFD</code>, which looks like this: \u{fffd}",
        ] {
            assert_eq!(judged(&Page::sample(html)), [], "{html}");
        }
    }

    #[test]
    fn a_wrong_charset_is_one_occurrence_that_names_it() {
        for (content_type, bytes) in [
            ("text/html; charset=iso-8859-1", "<p>Un café, señor".as_bytes()),
            ("text/html; charset=koi8-r", "<p>Новая камера".as_bytes()),
            ("text/html; charset=utf-8", b"<meta charset=latin1><p>Un caf\xe9, se\xf1or"),
        ] {
            let found = served(content_type, bytes);
            assert_eq!(found.len(), 1, "{content_type}");
            assert!(found[0].message.contains("charset is declared as") && found[0].hold_reason.is_some());
        }
        assert_eq!(served("text/html; charset=latin1", "<!-- éééééééé --><p>caf&eacute;".as_bytes()), []);
        assert_eq!(served("text/html; charset=latin1", b"<p>OL\xc9\x85"), []);
    }
}
