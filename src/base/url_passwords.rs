//! Masks the password in an address such as `https://user:password@host/`, so that no report or ledger holds it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

/// The word that stands in a password's place.
pub const MASK: &str = "REDACTED";
/// How far beyond an excerpt the rest of an address is looked for, in bytes.
const REACH: usize = 1024;

/// Masks the address's password. Returns the address as it was, if it had one.
pub fn take(url: &mut Url) -> Option<Url> {
    url.password().filter(|password| *password != MASK)?;
    let exact = url.clone();
    url.set_password(Some(MASK)).ok()?;
    Some(exact)
}

/// Masks the password of each address in `text`.
pub fn mask(text: &str) -> Cow<'_, str> {
    mask_part(text, 0..text.len())
}

/// Works like [`mask`], with another word in the password's place.
pub fn mask_with<'t>(text: &'t str, word: &str) -> Cow<'t, str> {
    replace(text, 0..text.len(), word)
}

pub fn mask_in_place(text: &mut String) {
    if let Cow::Owned(masked) = mask(text) {
        *text = masked;
    }
}

/// Masks a part of `text`, which may start or end in the middle of a password.
pub fn mask_part(text: &str, part: Range<usize>) -> Cow<'_, str> {
    replace(text, part, MASK)
}

fn replace<'t>(text: &'t str, part: Range<usize>, word: &str) -> Cow<'t, str> {
    let after = &text.as_bytes()[part.start..text.len().min(part.end + REACH)];
    if memchr::memchr(b'@', after).is_none() && !has_escaped_at_sign(after) {
        return text[part].into();
    }
    let start = text.floor_char_boundary(part.start.saturating_sub(REACH));
    let (mut masked, mut copied) = (String::new(), part.start);
    for password in find(&text[start..text.ceil_char_boundary(part.end + REACH)]) {
        let password = (start + password.start).max(part.start)..(start + password.end).min(part.end);
        if !password.is_empty() {
            masked.push_str(&text[copied..password.start]);
            masked.push_str(word);
            copied = password.end;
        }
    }
    if masked.is_empty() { text[part].into() } else { (masked + &text[copied..part.end]).into() }
}

fn has_escaped_at_sign(text: &[u8]) -> bool {
    let names_it = |at: usize| [&b"&#64;"[..], b"&#x40;", b"&commat;"].iter().any(|name| text[at..].starts_with(name));
    memchr::memchr_iter(b'&', text).any(names_it)
}

/// Finds the passwords of the addresses in `text`.
pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        // JSON may escape the slashes, and HTML any character. A user name is often an e-mail address, and
        // a mistyped address may have one slash.
        let (user, at_sign) = (r#"(?:\\?/\\?/|(?i:ps?):/)[^\s/?#:<>"\\\[]*:"#, "(?:@|&#64;|&#x40;|&commat;)");
        let quoted = format!(r#"=\\?"(?i:https?:){user}([^\r\n/?#<>"]+){at_sign}"#);
        let plain = format!(r#"{user}((?:&#|[^\s/?#<>"])+){at_sign}"#);
        // After a port, which is all digits, a `?` or a `#` ends the host.
        let unescaped = format!(r#"{user}([0-9]*[^\s/?#<>"0-9][^\s/<>"]*){at_sign}"#);
        Regex::new(&[quoted, plain, unescaped].join("|")).unwrap()
    });
    LOGIN.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_password_is_masked_however_the_address_is_written() {
        for (template, password) in [
            ("see http://ann:{}@example.com/a, or ann@example.com", "s3cret"),
            ("<a href=http:/ann:{}@example.com/>", "s3cret"),
            ("[a](//ann@example.com:{}@example.com)", "p@ss:w(or)d"),
            ("<a href=\"https://ann:{}@example.com/\">", "two words"),
            ("<a href='ftp://:{}&#64;example.com/'>", "a&#038;b&amp;c"),
            (r#"{"url":"https:\/\/ann:{}@example.com\/"}"#, r"a\u0026b"),
        ] {
            assert_eq!(mask(&template.replace("{}", password)), template.replace("{}", MASK));
        }
    }

    #[test]
    fn other_text_stays_as_it_is() {
        for text in ["http://example.com:8080/@ann", "https://ann@example.com/a:b@c", "// note: ask ann@example.com"] {
            assert_eq!(mask(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn no_cut_shows_a_piece_of_a_password(password in "[0-9!$%]{1,20}", start in 0..50_usize, length in 0..50_usize) {
            let text = format!("Go to <a href=http://ann:{password}@example.com/>this page</a>, which has all the rest of it on show.");
            let part = mask_part(&text, start..text.len().min(start + length));
            prop_assert!(!part.contains(|c: char| password.contains(c)), "{}", part);
        }
    }
}
