//! Addresses that were meant for the web or for mail, and that a browser cannot follow as they are written.
//!
//! A link such as `hhttp://example.org/` is dead whatever any server says, so it is never requested. [`target_of`] gives
//! it an address by which to report it, [`is_mistyped`] knows that address again, and [`corrections`] says what was meant.
//!
//! What a browser forgives is no fault: `https:/example.org` works on an `http` page, and is reported only on an
//! `https` one.

use std::net::Ipv4Addr;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::address::{is_loopback, is_web};
use crate::url_passwords;

/// Why such a link is dead.
pub const REASON: &str = "the address is mistyped, so no browser can follow it";
pub const LOCAL_FILE_REASON: &str = "the address is a file on its author's computer, which no web page may open";

/// The scheme put before a text that is no address at all, or that a browser would take for a path.
const INVALID: &str = "invalid";

/// Schemes that are one letter away from `http` or `https`, and are written on purpose.
const REAL_SCHEMES: [&str; 12] =
    ["dttp", "hotp", "htcp", "httpg", "httpm", "httpsy", "httpu", "httpv", "httpx", "hxtp", "shttp", "sttp"];

/// Top-level domains that are far more often the ending of a file.
const FILE_ENDINGS: [&str; 7] = ["java", "md", "mov", "py", "rs", "sh", "zip"];

/// Top-level domains that are kept for examples and tests.
const RESERVED_ENDINGS: [&str; 3] = ["example", "localhost", "test"];

/// Returns the address by which to report a mistyped link, or `None` for any other. `resolved` is what a browser makes of
/// `written` on its page.
pub fn target_of(written: &str, resolved: Option<&Url>) -> Option<Url> {
    // The password of an address that has one in its proper place is masked as any link's is.
    if written.contains('@')
        && resolved.is_none_or(|url| url.password().is_none())
        && let Some(masked) = with_misplaced_password_masked(written)
    {
        return Some(masked);
    }
    match resolved {
        Some(url) if !is_web(url) => return is_mistyped(url).then(|| url.clone()),
        // Nearly every link leaves here.
        Some(_) if written.starts_with("https://") || written.starts_with("http://") => return None,
        Some(url) => {
            let (_, rest) = split_scheme(written).filter(|(_, rest)| starts_with_host(rest))?;
            // A browser forgives `https:/example.org` on a page of another scheme, and reads it as a path on its own.
            let is_forgiven = |alone: Url| alone[..Position::AfterPath] == url[..Position::AfterPath];
            if Url::parse(written).is_ok_and(is_forgiven) || parse_web("https", rest).is_none() {
                return None;
            }
        }
        None => {}
    }
    let (start, rest) = written.split_at(written.len() - split_scheme(written)?.1.len());
    let masked = url_passwords::mask(&format!("//{rest}")).into_owned();
    Url::parse(&format!("{INVALID}:{start}{}", &masked[2..])).ok().filter(is_mistyped)
}

/// Returns the target of a link such as `http://http://ann:secret@example.org/`, whose login a browser takes for a path.
fn with_misplaced_password_masked(written: &str) -> Option<Url> {
    let mut rest = split_scheme(written)?.1;
    while let Some((_, inner)) = split_scheme(rest) {
        rest = inner;
    }
    let (start, address) = (&written[..written.len() - rest.len()], format!("//{rest}"));
    url_passwords::find(&address).next().filter(|password| !address[2..password.start].contains('/'))?;
    Url::parse(&format!("{INVALID}:{start}{}", &url_passwords::mask(&address)[2..])).ok().filter(is_mistyped)
}

/// Whether this is the target of a mistyped link.
pub fn is_mistyped(url: &Url) -> bool {
    // What has an `@` in it may hold a password in a place where it cannot be masked.
    let is_unparsable = |text: &str| split_scheme(text).is_some() && !text.contains('@') && Url::parse(text).is_err();
    !corrections(url).is_empty()
        || is_local_file(url)
        || url.as_str().strip_prefix("invalid:").is_some_and(is_unparsable)
}

/// Whether the address is `file:`, or starts with a drive as `C:\` does.
pub fn is_local_file(url: &Url) -> bool {
    let after_scheme = &url.as_str()[url.scheme().len() + 1..];
    url.scheme() == "file"
        || url.scheme().len() == 1 && ["\\", "/", "%5C"].iter().any(|start| after_scheme.starts_with(start))
}

/// Returns what a mistyped address was meant to be. A second is the same in the other scheme, to be tried if the first
/// does not answer. It is empty where that cannot be told, and for every other address.
pub fn corrections(url: &Url) -> Vec<Url> {
    let (scheme, text) = (url.scheme(), url.as_str());
    // In `https://https://example.org`, the second scheme is read as the host.
    if is_web(url) && !(url.path().starts_with("//") && url.host_str().and_then(meant_scheme).is_some()) {
        return Vec::new();
    }
    let after_scheme = &text[scheme.len() + 1..];
    if scheme != "mailto" && scheme.len().abs_diff("mailto".len()) <= 2 && scheme.starts_with('m') {
        let is_typo = scheme == "mail" || strsim::osa_distance(scheme, "mailto") == 1;
        if let Some(mail) = mail_address(after_scheme).filter(|_| is_typo) {
            return vec![mail];
        }
    }
    // In `example.org:8080/a`, the host is read as the scheme.
    if after_scheme.starts_with(|c: char| c.is_ascii_digit()) && starts_with_host(text) {
        return with_missing_scheme(text);
    }
    let Some((mut meant, mut rest)) = split_scheme(if scheme == INVALID { after_scheme } else { text }) else {
        return Vec::new();
    };
    while let Some(inner) = split_scheme(rest) {
        (meant, rest) = inner;
    }
    match meant {
        MeantScheme::Either => with_missing_scheme(rest),
        MeantScheme::Https => parse_web("https", rest).into_iter().collect(),
        MeantScheme::Http => ["http", "https"].into_iter().filter_map(|scheme| parse_web(scheme, rest)).collect(),
    }
}

/// Returns the text as an address in both schemes, the likelier first: `https`, or `http` on this machine.
pub fn with_missing_scheme(text: &str) -> Vec<Url> {
    let mut both: Vec<Url> = ["https", "http"].into_iter().filter_map(|scheme| parse_web(scheme, text)).collect();
    if both.first().is_some_and(is_loopback) {
        both.reverse();
    }
    both
}

/// Whether the text starts with a host, as `example.org/maps` does and `notes.md` does not.
pub fn starts_with_host(text: &str) -> bool {
    let (authority, rest) = split_authority(text);
    let (host, port) = authority.split_once(':').map_or((authority, None), |(host, port)| (host, Some(port)));
    if port.is_some_and(|port| port.parse::<u16>().is_err()) {
        return false;
    }
    let host = percent_decode_str(host).decode_utf8_lossy().to_lowercase();
    if host.parse::<Ipv4Addr>().is_ok() || host == "localhost" && port.is_some() {
        return true;
    }
    let has_path = rest.starts_with('/') && rest.len() > 1;
    is_domain(&host) && (has_path || host.starts_with("www.") || !has_file_ending(&host))
}

/// Returns the `mailto:` address for a text such as `office@example.org?subject=Hello`, if it is well formed.
pub fn mail_address(text: &str) -> Option<Url> {
    let (name, domain) = text.split_once('?').map_or(text, |(address, _)| address).split_once('@')?;
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+'".contains(c));
    let domain = domain.to_lowercase();
    // `logo@2x.ai` is a picture at twice the size.
    let is_scale = domain.split_once("x.").is_some_and(|(scale, _)| scale.parse::<f32>().is_ok());
    let is_well_formed = name.split('.').all(is_word) && is_domain(&domain) && !has_file_ending(&domain) && !is_scale;
    Url::parse(&format!("mailto:{text}")).ok().filter(|_| is_well_formed)
}

/// Whether this is a `mailto:` address that is well formed. Nobody can be asked whether it answers.
pub fn is_mail_address(url: &Url) -> bool {
    url.as_str().strip_prefix("mailto:").and_then(mail_address).is_some()
}

/// Whether the character is a space of any width, or one that shows nothing.
pub fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}')
}

/// Whether the character is one that a sentence leaves on an address that is copied out of it.
pub fn is_stray(character: char) -> bool {
    is_blank(character) || ".,;:!)]}>\"'`“”‘’«»。，、；：！）".contains(character)
}

/// Splits off the text's last character, which may be percent-encoded.
pub fn split_last(text: &str) -> Option<(&str, char)> {
    let decoded = (1..=4).find_map(|bytes| {
        let (before, escapes) = text.split_at_checked(text.len().checked_sub(3 * bytes)?)?;
        let decoded = percent_decode_str(escapes).decode_utf8().ok().filter(|decoded| decoded.len() == bytes)?;
        Some((before, decoded.chars().next().filter(|only| only.len_utf8() == bytes)?))
    });
    decoded.or_else(|| text.char_indices().next_back().map(|(at, last)| (&text[..at], last)))
}

/// Splits off the text's first character, which may be percent-encoded.
fn split_first(text: &str) -> Option<(char, &str)> {
    let decoded = (1..=4).find_map(|bytes| {
        let (escapes, after) = text.split_at_checked(3 * bytes)?;
        split_last(escapes)
            .filter(|(before, _)| before.is_empty() && escapes.starts_with('%'))
            .map(|(_, only)| (only, after))
    });
    decoded.or_else(|| text.chars().next().map(|first| (first, &text[first.len_utf8()..])))
}

/// Removes the characters, percent-encoded or not, that the text ends in.
pub fn trim_end(mut text: &str, is_unwanted: impl Fn(char) -> bool) -> &str {
    while let Some((before, _)) = split_last(text).filter(|(_, last)| is_unwanted(*last)) {
        text = before;
    }
    text
}

/// Removes the characters, percent-encoded or not, that the text starts with.
pub fn trim_start(mut text: &str, is_unwanted: impl Fn(char) -> bool) -> &str {
    while let Some((_, after)) = split_first(text).filter(|(first, _)| is_unwanted(*first)) {
        text = after;
    }
    text
}

#[derive(Clone, Copy)]
enum MeantScheme {
    Http,
    Https,
    Either,
}

/// Reads a word as `http` or `https`, with one letter too many, too few, wrong or swapped at most.
fn meant_scheme(word: &str) -> Option<MeantScheme> {
    if !(3..=6).contains(&word.len()) || !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return None;
    }
    let word = word.to_ascii_lowercase();
    let is_near = |scheme| strsim::osa_distance(&word, scheme) <= 1 && !REAL_SCHEMES.contains(&word.as_str());
    if word.contains('s') && is_near("https") {
        Some(MeantScheme::Https)
    } else {
        is_near("http").then_some(MeantScheme::Http)
    }
}

/// Returns the scheme that the text starts with, however it is spelt, and what follows its colon and slashes.
fn split_scheme(text: &str) -> Option<(MeantScheme, &str)> {
    let (word, after) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let could_follow = [":", ";", "//", ".:", ".//", " :", " //"].iter().any(|start| after.starts_with(start));
    if !could_follow || word.is_empty() && !after.starts_with("://") {
        return None;
    }
    let meant = if word.is_empty() { MeantScheme::Either } else { meant_scheme(word)? };
    let rest = trim_start(after, |c| is_blank(c) || ":;./\\".contains(c));
    let has_slash = after[..after.len() - rest.len()].contains(['/', '\\']);
    (has_slash || starts_with_host(rest)).then_some((meant, rest))
}

fn split_authority(text: &str) -> (&str, &str) {
    text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()))
}

/// Parses what follows a scheme. A space or a comma after the host may be what keeps it from being an address.
fn parse_web(scheme: &str, text: &str) -> Option<Url> {
    let (authority, rest) = split_authority(text);
    let parse = |authority: &str| {
        // The parser would take a bare port for an IPv4 address.
        let has_host = !authority.bytes().all(|byte| byte.is_ascii_digit());
        Url::parse(&format!("{scheme}://{authority}{rest}")).ok().filter(|_| has_host)
    };
    parse(authority).or_else(|| parse(trim_end(authority, is_stray)))
}

fn is_domain(host: &str) -> bool {
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    let is_reserved = host.rsplit_once('.').is_some_and(|(_, ending)| RESERVED_ENDINGS.contains(&ending));
    host.split('.').all(is_label)
        && (is_reserved || psl::domain(host.as_bytes()).is_some_and(|domain| domain.suffix().is_known()))
}

fn has_file_ending(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn target(page: &str, written: &str) -> Option<Url> {
        let resolved = Url::parse(page).unwrap().join(written).ok();
        target_of(written, resolved.as_ref()).or(resolved.filter(is_mistyped))
    }

    fn meant(page: &str, written: &str) -> Option<String> {
        target(page, written).map(|target| corrections(&target)[0].to_string())
    }

    #[test]
    fn each_way_to_mistype_a_scheme_is_read() {
        let secure = "hhttps:// htps:// ttps:// htpps:// HTTPSS:// vhttps:// https// https;// https::// https:/ https: \
            https.:// :// https://https:// http://https:// https://https// https://%20 https://%C2%A0 htps:/";
        let plain = "hhttp:// htp:// ttp:// http// https://http:// http://%20";
        for (starts, scheme) in [(secure, "https"), (plain, "http")] {
            for start in starts.split(' ') {
                let found = meant("https://example.com/blog/", &format!("{start}example.org/a?b"));
                assert_eq!(found, Some(format!("{scheme}://example.org/a?b")), "{start}");
            }
        }
    }

    #[test]
    fn what_cannot_be_parsed_is_read_if_it_has_one_meaning() {
        for (written, expected) in [
            ("https:// example.org/a", "https://example.org/a"),
            ("https://example.org%20/a", "https://example.org/a"),
            ("https://example.org:8443).", "https://example.org:8443/"),
            ("www.example.org:8443/a", "https://www.example.org:8443/a"),
            ("localhost:8080/a", "http://localhost:8080/a"),
            ("malito:ann@example.org", "mailto:ann@example.org"),
        ] {
            assert_eq!(meant("https://example.com/", written).as_deref(), Some(expected), "{written}");
        }
    }

    #[test]
    fn what_a_browser_follows_and_what_is_written_on_purpose_pass() {
        let links = "ftp://example.org/ sftp://example.org/ tftp://example.org/ tel:8080 sms:123 httpie://example.org/ \
            hxxp://example.org/ httpx://example.org/ git+https://example.org/ itms-apps://example.org/ mailto:a@example.org \
            maps:a@example.org com.example.app:/done main.rs:42 data:text/plain,a javascript:void(0) //example.org/ \
            http:/example.org/ http:example.org https:///example.org/ HTTPS://example.org/ https:/about https:page.html \
            https:/notes.md http/example.org/ http://http:8080/ invalid:a \
            /proxy/https//example.org/ https://web.archive.org/web/1/https://example.org/";
        for written in links.split(' ') {
            assert_eq!(meant("https://example.com/blog/", written), None, "{written}");
        }
    }

    #[test]
    fn what_no_browser_opens_is_dead_with_no_correction() {
        for written in
            r"http:// http://:8080/ http://[ http://localhost:PORT/ file:///a.png C:\a.png d:/a.png".split(' ')
        {
            let found = target("https://example.com/", written).unwrap();
            assert!(is_mistyped(&found) && corrections(&found).is_empty(), "{written}");
        }
    }

    #[test]
    fn a_password_is_not_kept_in_the_target() {
        for written in ["https//ann:secret@example.org/", "https://%20ann:secret@example.org%20/"] {
            assert!(target("https://example.com/", written).is_none_or(|url| !url.as_str().contains("secret")));
        }
        for start in ["http://http://", "https://http//", "http//", "https:/", "hhttp://https://", "htp:/", "://"] {
            let found = target("https://example.com/", &format!("{start}ann:secret@example.org/a")).unwrap();
            assert_eq!(found.as_str(), format!("invalid:{start}ann:REDACTED@example.org/a"));
        }
        assert_eq!(target("https://example.com/", "https://example.org/?to=http://ann:secret@example.net/"), None);
    }

    #[test]
    fn files_are_neither_hosts_nor_mail_addresses() {
        for file in
            ["notes.md", "notes.md/", "main.rs#L1", "logo@2x.png", "logo@2x.ai", "a@b.zip", "v1.2", "react@18.2.0"]
        {
            assert!(!starts_with_host(file) && mail_address(file).is_none(), "{file}");
        }
        for host in ["Example.ORG", "docs.rs/url", "www.example.md", "192.0.2.1:8080/a", "b%C3%BCcher.de/a"] {
            assert!(starts_with_host(host), "{host}");
        }
        assert!(
            mail_address("o'neil+web@example.test?subject=Hi").is_some() && mail_address("a..b@example.org").is_none()
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]
        #[test]
        fn a_target_is_stable_and_its_corrections_need_none(
            written in "(h?ht?tps?|)(:|;| ){0,2}/{0,3}(%20|https?://| |é){0,2}(example\\.org|a)(:80|%|%C3|[ ).]){0,2}(/[aé ]?)?"
        ) {
            if let Some(target) = target("https://example.com/a/", written.trim()) {
                prop_assert_eq!(&Url::parse(target.as_str()).unwrap(), &target);
                prop_assert!(corrections(&target).iter().all(|meant| is_web(meant) && !is_mistyped(meant)));
            }
        }
    }
}
