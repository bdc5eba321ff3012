//! Turns what the ledger keeps of a defect, which may be markup, into the words that a reader sees there.

use percent_encoding::percent_decode_str;
use sitemend_base::wording::{printable, shorten};
use sitemend_ledger::TrackedOccurrence;
use sitemend_page::text::collapse;
use sitemend_page::{Page, Syntax};
use url::Url;

const MAX_QUOTE_CHARS: usize = 120;
const PICTURE_ENDINGS: [&str; 8] = ["avif", "gif", "ico", "jpeg", "jpg", "png", "svg", "webp"];
const OTHER_FILE_ENDINGS: &str = "css csv doc docx epub gz js json mov mp3 mp4 odt ogg pdf ppt pptx ttf txt wav webm woff \
    woff2 xls xlsx xml zip";

/// What holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AddressHolder {
    Link,
    Picture,
    /// A script, a style sheet, a video or the like.
    File,
}

/// An address on a page, as its reader would point at it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SeenLink {
    pub holder: AddressHolder,
    /// A link's text, or a picture's description.
    pub words: Option<String>,
}

impl SeenLink {
    /// Reads a link's excerpt, which is its element or the start of that, and may be empty.
    pub(super) fn of(excerpt: &str, target: &Url) -> Self {
        let tag = excerpt.strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next()).map(str::to_lowercase);
        let holder = match tag.as_deref() {
            Some("a" | "area") => AddressHolder::Link,
            Some("img") => AddressHolder::Picture,
            _ if ending_of(target).is_some_and(|ending| PICTURE_ENDINGS.contains(&&*ending)) => AddressHolder::Picture,
            Some("script" | "link" | "video" | "audio" | "source" | "embed" | "object") => AddressHolder::File,
            _ => AddressHolder::Link,
        };
        Self { holder, words: tag.and_then(|_| words_of_element(excerpt)) }
    }

    /// Begins a sentence about it: `The link “our prices”`.
    pub(super) fn subject(&self, target: &Url) -> String {
        let file = file_name(target);
        match (self.holder, self.words.as_ref(), file) {
            (AddressHolder::Link, Some(words), _) => format!("The link {}", quoted(words)),
            (AddressHolder::Link, None, _) => "A link".into(),
            (AddressHolder::Picture, Some(name), _) => format!("The picture {}", quoted(name)),
            (AddressHolder::Picture, None, Some(name)) => format!("The picture {}", quoted(&name)),
            (AddressHolder::Picture, None, None) => "A picture".into(),
            (AddressHolder::File, _, Some(name)) => format!("The file {}, which the page needs,", quoted(&name)),
            (AddressHolder::File, _, None) => "A file that the page needs".into(),
        }
    }
}

/// Returns the words by which a reader finds an occurrence that is no link.
pub(super) fn words_at(tracked: &TrackedOccurrence) -> Option<String> {
    let excerpt = tracked.excerpt.trim();
    let attribute =
        excerpt.split_once("=\"").filter(|(name, _)| name.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
    match attribute {
        _ if excerpt.starts_with('<') => words_of_element(excerpt).or_else(|| picture_name(excerpt)),
        Some((_, value)) => Some(value.trim_end_matches('"').into()),
        None => Some(excerpt.into()),
    }
    .filter(|words| !words.is_empty())
}

fn parse(markup: &str) -> Option<Page> {
    Page::parse(Url::parse("https://excerpt.invalid/").ok()?, markup.into(), Syntax::Html).ok()
}

fn words_of_element(markup: &str) -> Option<String> {
    let page = parse(markup)?;
    let described = page.attributes(&["alt", "aria-label", "title", "content"]).map(|(.., value)| collapse(value));
    // An excerpt that is cut within a tag has nothing left but the sign of the cut.
    [collapse(&page.text)].into_iter().chain(described).find(|words| words.contains(char::is_alphanumeric))
}

fn picture_name(markup: &str) -> Option<String> {
    parse(markup)?.targets.iter().find_map(file_name)
}

pub(super) fn last_segment(path: &str) -> Option<String> {
    path.rsplit('/').find(|segment| !segment.is_empty()).map(|last| percent_decode_str(last).decode_utf8_lossy().into())
}

fn ending_of(url: &Url) -> Option<String> {
    Some(url.path().rsplit_once('.')?.1.to_lowercase())
}

/// Returns the name of the file at an address, unless that seems to be a page.
pub(super) fn file_name(url: &Url) -> Option<String> {
    let ending = ending_of(url)?;
    let is_file = PICTURE_ENDINGS.into_iter().chain(OTHER_FILE_ENDINGS.split(' ')).any(|known| known == ending);
    last_segment(url.path()).filter(|_| is_file)
}

pub(super) fn quoted(text: &str) -> String {
    format!("“{}”", shorten(text, MAX_QUOTE_CHARS))
}

/// Makes a sentence of a rule's message.
pub(super) fn sentence(message: &str) -> String {
    let pieces = message.split('`').enumerate();
    let text: String = pieces.map(|(index, piece)| if index % 2 == 1 { quoted(piece) } else { piece.into() }).collect();
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// Makes a site's text safe for one line. The control characters of a garbled text show as a browser shows them.
pub(super) fn plain(text: &str) -> String {
    printable(&text.replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "□")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_named_by_what_its_reader_sees_and_never_by_markup() {
        for (excerpt, target, expected) in [
            ("<a href=/a>Our <b>prices</b> &amp; terms</a>", "/a", "The link “Our prices & terms”"),
            ("<a href=/a><img src=b.png alt='The shop'></a>", "/a", "The link “The shop”"),
            ("<a class=\"button wide…", "/a", "A link"),
            ("wide\" href=\"/a", "/a", "A link"),
            ("<img src=/my%20map.png>", "/my%20map.png", "The picture “my map.png”"),
            ("background: url(/b.jpg", "/b.jpg", "The picture “b.jpg”"),
            ("<script src=/app.js>", "/app.js", "The file “app.js”, which the page needs,"),
        ] {
            let target = Url::parse("https://example.com/").unwrap().join(target).unwrap();
            assert_eq!(SeenLink::of(excerpt, &target).subject(&target), expected);
        }
    }

    #[test]
    fn other_defects_are_quoted_without_their_markup() {
        for (excerpt, expected) in [
            ("…at the cafÃ© on", Some("…at the cafÃ© on")),
            ("alt=\"A cafÃ©\"", Some("A cafÃ©")),
            ("<span id=n>12 shops</span>", Some("12 shops")),
            ("<img src=\"/i/heron.jpg\">", Some("heron.jpg")),
            ("<html lang=en>", None),
        ] {
            let tracked = TrackedOccurrence { excerpt: excerpt.into(), ..TrackedOccurrence::default() };
            assert_eq!(words_at(&tracked).as_deref(), expected);
        }
    }
}
