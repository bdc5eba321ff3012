//! Reads a dead address as a slip of the hand: a missing or mistyped scheme, stray characters, a forgotten base path.
//!
//! A reading is a guess until it has answered. Nothing here requests one.

use sitemend_base::address::is_web;
use sitemend_base::mistyped_address::{
    corrections, is_blank, is_stray, mail_address, split_last, starts_with_host, trim_end, trim_start,
    with_missing_scheme,
};
use sitemend_base::site::SiteScope;
use url::{Position, Url};

/// Each reading may cost a request.
const MAX_READINGS: usize = 6;

/// Top-level domains that are also common as the ending of a file, so that a bare name may be either.
const AMBIGUOUS_ENDINGS: &str = "ac ai am app cab cc data do example fish in map mk ml mo ms one page pl pm properties \
    ps pub run sc so st style target test tf work";

/// Those among them that end the name of a file with an `@` in it, as in `logo@print.ai`.
const ASSET_ENDINGS: &str = "ai app data map one ps pub so style";
/// Names that are a file's whatever follows them, as in `notes.org`.
const FILE_NAMES: &str = "authors changelog changes config contributing copying index init install license makefile \
    manual notes readme setup todo";

const BRACKETS: [(char, char); 3] = [('(', ')'), ('[', ']'), ('{', '}')];

/// One thing that a dead address may be a slip for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slip {
    /// A web address, or a `mailto:` one.
    pub url: Url,
    /// What the slip is, as a clause: "the link lacked its scheme".
    pub evidence: &'static str,
    pub kind: SlipKind,
    /// The same address in the other scheme, to be tried if `url` does not answer. The two are one reading.
    pub fallback: Option<Url>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlipKind {
    /// No browser can follow the address, so it is certainly a slip.
    Mistyped,
    /// The path holds a host or a mail address. That is a slip only if the link [is written so](readings_as_written):
    /// a site may well have had a page `/reviews/example.org/`.
    MissingScheme,
    /// The address may once have been right as it is.
    Spelling,
}

/// Returns what the dead address may be a slip for, likeliest first.
pub fn readings(dead: &Url, site: &SiteScope) -> Vec<Slip> {
    let mut slips = Vec::new();
    let mut add = |spellings: Vec<Url>, kind, evidence| slips.extend(slip(spellings, kind, evidence, site));
    let corrected = corrections(dead);
    if !corrected.is_empty() {
        add(corrected, SlipKind::Mistyped, "the start of the address was mistyped");
    } else if is_web(dead) {
        let mut spelt =
            |text: &str, evidence| add(Url::parse(text).into_iter().collect(), SlipKind::Spelling, evidence);
        for text in without_stray_characters(dead) {
            spelt(&text, "the address had stray punctuation or spaces");
        }
        if let Some(text) = with_closing_bracket(dead) {
            spelt(&text, "the address had lost its closing bracket");
        }
        if let Some(text) = address_within(dead, site) {
            spelt(text, "the address had stray text before it");
        }
        if let Some((text, evidence)) = with_base_path_once(dead, site) {
            spelt(&text, evidence);
        }
        for spellings in hosts_in_path(dead).filter(|_| site.is_own_host(dead)) {
            let evidence =
                if is_web(&spellings[0]) { "the link lacked its scheme" } else { "the link lacked `mailto:`" };
            add(spellings, SlipKind::MissingScheme, evidence);
        }
    }
    slips.sort_by_key(|slip| slip.kind != SlipKind::MissingScheme);
    let mut distinct: Vec<Slip> = Vec::new();
    for slip in slips {
        if slip.url != *dead && distinct.len() < MAX_READINGS && distinct.iter().all(|other| other.url != slip.url) {
            distinct.push(slip);
        }
    }
    distinct
}

/// Returns what was meant, if the address comes from an `href` such as `example.org/maps`, which a browser takes for a
/// path.
pub fn address_with_missing_scheme(address: &Url) -> Option<Url> {
    hosts_in_path(address).next()?.into_iter().next()
}

/// Returns the addresses that a link which is `written` so is without their scheme. It has none if the link is more
/// likely the name of a file.
pub fn readings_as_written(written: &str) -> Vec<Url> {
    let written = written.trim();
    if let Some(mail) = mail_address(written) {
        return vec![mail];
    }
    let is_file = bare_name(written).is_some_and(|(_, ending)| is_among(AMBIGUOUS_ENDINGS, ending));
    if starts_with_host(written) && !is_file { with_missing_scheme(written) } else { Vec::new() }
}

/// Whether a link that has [readings](readings_as_written) could as well name a file, so that only a person can tell.
pub fn may_name_a_file(written: &str) -> bool {
    bare_name(written.trim()).is_some_and(|(name, ending)| {
        if name.contains('@') {
            return is_among(ASSET_ENDINGS, ending);
        }
        let has_capital = name.contains(char::is_uppercase);
        // Org mode's documents end in `.org`.
        is_among(FILE_NAMES, name) || has_capital && (ending == "org" || !name.contains(char::is_lowercase))
    })
}

/// Splits a link that is a single name, without `www.`, before its ending.
fn bare_name(written: &str) -> Option<(&str, &str)> {
    let name = written.split(['?', '#']).next()?.trim_end_matches('/');
    name.rsplit_once('.').filter(|_| !name.contains('/') && !name.to_lowercase().starts_with("www."))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Makes a reading of an address in one scheme or two. A login is never sent to an address that is only a guess.
fn slip(mut spellings: Vec<Url>, kind: SlipKind, evidence: &'static str, site: &SiteScope) -> Option<Slip> {
    if let Some(own) = spellings.iter().position(|url| site.is_own_origin(url)) {
        spellings = vec![spellings.swap_remove(own)];
    }
    let mut spellings = spellings.into_iter().filter(|url| url.username().is_empty() && url.password().is_none());
    Some(Slip { url: spellings.next()?, evidence, kind, fallback: spellings.next() })
}

/// Returns the spellings of each address that starts at a segment of the path. None of the lists is empty.
fn hosts_in_path(address: &Url) -> impl Iterator<Item = Vec<Url>> {
    let from_path = &address[Position::BeforePath..];
    let rests = address.path().match_indices('/').map(move |(slash, _)| &from_path[slash + 1..]);
    let spellings = rests.map(|rest| match mail_address(rest) {
        Some(mail) => vec![mail],
        None if starts_with_host(rest) => with_missing_scheme(rest),
        None => Vec::new(),
    });
    spellings.filter(|spellings| !spellings.is_empty()).take(MAX_READINGS)
}

/// Returns the address without the stray characters at the end of its host, of its path or query, and of its fragment.
fn without_stray_characters(dead: &Url) -> Vec<String> {
    let (origin, fragment) = (&dead[..Position::BeforePath], &dead[Position::AfterQuery..]);
    // The bracket that ends an IPv6 address is not stray.
    let origin = if dead.domain().is_some() { trim_end(origin, is_stray) } else { origin };
    let segments = dead.path().split('/').map(|segment| trim_start(trim_end(segment, is_blank), is_blank));
    let mut path = segments.collect::<Vec<_>>().join("/");
    while path.contains("//") && !path.contains(":/") {
        path = path.replace("//", "/");
    }
    let name = path + &dead[Position::AfterPath..Position::AfterQuery];
    // A generator may have put its own slash after the stray characters.
    let (stem, slash) =
        name.strip_suffix('/').filter(|_| dead.query().is_none()).map_or((&*name, ""), |stem| (stem, "/"));
    let mut texts: Vec<String> = Vec::new();
    for stem in shortened(stem) {
        texts.push(format!("{origin}{stem}{}{fragment}", if stem.ends_with('/') { "" } else { slash }));
    }
    texts.extend(
        shortened(fragment).into_iter().map(|fragment| format!("{origin}{name}{}", fragment.trim_end_matches('#'))),
    );
    if texts.is_empty() {
        texts.push(format!("{origin}{name}{fragment}"));
    }
    texts
}

/// Returns the text less each number of the stray characters that it ends in, the shortest first.
fn shortened(mut text: &str) -> Vec<&str> {
    let mut texts = Vec::new();
    // An ellipsis says that more was left out, and what remains is another address.
    if text.ends_with("...") {
        return texts;
    }
    while let Some((before, last)) = split_last(text).filter(|(_, last)| is_stray(*last)) {
        // Wikipedia's `/Mercury_(planet)` ends in a bracket of its own.
        let is_paired = |(open, close): &(char, char)| last == *close && count(before, *open) > count(before, *close);
        if texts.len() == MAX_READINGS || BRACKETS.iter().any(is_paired) {
            break;
        }
        text = before;
        texts.push(text);
    }
    texts.reverse();
    texts
}

fn count(text: &str, character: char) -> usize {
    percent_encoding::percent_decode_str(text).filter(|byte| char::from(*byte) == character).count()
}

/// Markdown and mail programs end an address at its last bracket, and leave that out.
fn with_closing_bracket(dead: &Url) -> Option<String> {
    let is_open = count(dead.path(), '(') == count(dead.path(), ')') + 1;
    is_open.then(|| format!("{}){}", &dead[..Position::AfterPath], &dead[Position::AfterPath..]))
}

/// Returns a whole address that stands within the dead one: after a quotation mark or a space, which makes a browser take
/// it for a path, after the site's own address, or after a copy of itself.
fn address_within<'d>(dead: &'d Url, site: &SiteScope) -> Option<&'d str> {
    let (text, path_start) = (dead.as_str(), dead[..Position::BeforePath].len());
    let start = ["https://", "http://"].into_iter().filter_map(|scheme| dead.path().find(scheme)).min()? + path_start;
    let (before, within) = text.split_at(start);
    let folder = trim_end(before, |c| is_stray(c) || "([{<".contains(c));
    let is_after_stray = folder.len() < before.len() && folder.ends_with('/');
    if before == within {
        return Some(within);
    }
    let is_slip = site.is_own_host(dead) && (is_after_stray || before == site.root().as_str());
    is_slip.then(|| if is_after_stray { shortened(within).first().copied().unwrap_or(within) } else { within })
}

/// Returns the address with the site's base path, if it has that not at all, or twice.
fn with_base_path_once(dead: &Url, site: &SiteScope) -> Option<(String, &'static str)> {
    let (base, rest) = (site.root().path().trim_end_matches('/'), &dead[Position::BeforePath..]);
    if base.is_empty() || !site.is_own_host(dead) {
        return None;
    }
    if !site.contains_any_spelling(dead) {
        return Some((format!("{}{base}{rest}", site.origin()), "the link lacked the site's base path"));
    }
    let once = rest.strip_prefix(base).filter(|once| once.starts_with(site.root().path()))?;
    Some((format!("{}{once}", site.origin()), "the link had the site's base path twice"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn site() -> SiteScope {
        SiteScope::around(&Url::parse("https://example.com/docs/").unwrap())
    }

    /// Returns the readings of a link on a page of the site, with the site's origin left out.
    fn read(written: &str) -> Vec<String> {
        let slips = readings(&site().root().join("a/").unwrap().join(written).unwrap(), &site());
        slips.iter().map(|slip| slip.url.as_str().replace("https://example.com", "")).collect()
    }

    #[test]
    fn each_kind_of_slip_is_read() {
        for (written, expected) in [
            ("Example.ORG/a?b=c#d", vec!["https://example.org/a?b=c#d"]),
            ("127.0.0.2:8080/a", vec!["http://127.0.0.2:8080/a"]),
            ("example.com/docs/b", vec!["/docs/b"]),
            ("office@example.test", vec!["mailto:office@example.test"]),
            ("hhttp://example.org/a", vec!["http://example.org/a"]),
            ("hhttp://example.com/docs/b", vec!["/docs/b"]),
            ("https://example.org/a).", vec!["https://example.org/a", "https://example.org/a)"]),
            ("https://example.org/a/%20#b", vec!["https://example.org/a/#b"]),
            ("https://example.org/a?b=c%E2%80%9D", vec!["https://example.org/a?b=c"]),
            ("https://example.org,", vec!["https://example.org/"]),
            ("https://example.org/M_(p).", vec!["https://example.org/M_(p)"]),
            ("https://example.org/M_(p", vec!["https://example.org/M_(p)"]),
            ("https://example.org/ahttps://example.org/a", vec!["https://example.org/a"]),
            ("/docs/%20b%C2%A0//c", vec!["/docs/b/c"]),
            ("/docs/b,/", vec!["/docs/b/"]),
            ("/docs/b#c.", vec!["/docs/b#c"]),
            ("/guide/?a#b", vec!["/docs/guide/?a#b"]),
            ("/docs/docs/guide/", vec!["/docs/guide/"]),
        ] {
            assert_eq!(read(written), expected, "{written}");
        }
        assert!(read("“https://example.org/a”").contains(&"https://example.org/a".into()));
    }

    #[test]
    fn an_ordinary_dead_address_has_no_reading() {
        for written in [
            "notes.md",
            "main.rs",
            "logo@2x.png",
            "/docs/v1.2/report.pdf",
            "/docs/b/...",
            "https://example.org/M_(p)",
            "https://example.org/b/example.net/",
            "https://example.org/web/1/https://example.net/",
            "https://ann:REDACTED@example.org/a.",
            "mailto:ann@example.org.",
        ] {
            assert_eq!(read(written), [""; 0], "{written}");
        }
    }

    #[test]
    fn a_missing_scheme_is_one_reading_in_two_schemes() {
        let slips = readings(&site().root().join("example.org/a").unwrap(), &site());
        assert_eq!((slips.len(), slips[0].fallback.as_ref().map(Url::as_str)), (1, Some("http://example.org/a")));
    }

    #[test]
    fn only_the_written_link_tells_a_host_from_a_folder_or_a_file() {
        for (written, reading, lacks) in [
            ("example.org/a", "https://example.org/a", true),
            ("www.example.pl", "https://www.example.pl/", true),
            ("ann@example.pl", "mailto:ann@example.pl", true),
            ("/reviews/example.org/", "https://example.org/", false),
            ("./example.org/a", "https://example.org/a", false),
            ("/people/ann@example.org", "mailto:ann@example.org", false),
            ("install.pl", "https://install.pl/", false),
        ] {
            assert_eq!(readings_as_written(written).contains(&reading.parse().unwrap()), lacks, "{written}");
        }
        for name in ["logo@print.ai", "README.org", "notes.org#a", "Knots.org", "INSTALL.de"] {
            assert!(may_name_a_file(name), "{name}");
        }
        for address in ["office@example.test", "example.org", "GitHub.com", "www.README.org", "README.org/a"] {
            assert!(!may_name_a_file(address), "{address}");
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(500))]
        #[test]
        fn readings_are_few_and_never_the_address_itself(path in "(/|a|é|%|%20|%C3|[().,#?@:]|example\\.org|https://){0,12}") {
            let dead = Url::parse(&format!("https://example.com/{path}")).unwrap();
            let slips = readings(&dead, &site());
            prop_assert!(slips.len() <= MAX_READINGS && slips.iter().all(|slip| slip.url != dead));
        }
    }
}
