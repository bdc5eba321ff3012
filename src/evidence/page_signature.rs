//! Tells whether an address still shows the same page. Signatures are stored, so how they are made must never change.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::fingerprint_of_parts;
use sitemend_page::Page;

/// Of a longer text, only the start and the rough length are hashed.
const HASHED_WORDS: usize = 500;

/// Three hashes of a page as it is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(from = "[u32; 3]", into = "[u32; 3]")]
pub struct PageSignature {
    /// The hash of its title and its `h1`s, which most edits leave alone.
    pub heading: u32,
    /// The hash of its text, without its title. Two addresses with the same one show the same page.
    pub content: u32,
    /// The hash of its text without its `h1`s.
    pub body: u32,
}

impl PageSignature {
    /// The signature of an address that answers with a file, or leads to another site.
    pub const NO_PAGE: Self = Self { heading: 0, content: 0, body: 0 };

    /// A page with less text than this is short. The length of a text is hashed in steps of this size.
    pub const SHORT_TEXT_BYTES: usize = 2_000;

    pub fn of(page: &Page) -> Self {
        let headings: Vec<_> = page.elements_named(&["title", "h1"]).take(4).map(|element| element.text()).collect();
        let heading = hash_words(headings.iter().flat_map(|text| text.split_whitespace()));
        let h1s: Vec<_> = page.elements_named(&["h1"]).take(4).map(|element| element.text_range()).collect();
        let body = hash_body(page, &h1s);
        let h1_words = h1s.iter().flat_map(|range| page.text[range.clone()].split_whitespace());
        let content = hash_words(h1_words.chain([&*body.to_string()]));
        Self { heading, content, body }
    }
}

impl From<[u32; 3]> for PageSignature {
    fn from([heading, content, body]: [u32; 3]) -> Self {
        Self { heading, content, body }
    }
}

impl From<PageSignature> for [u32; 3] {
    fn from(signature: PageSignature) -> Self {
        [signature.heading, signature.content, signature.body]
    }
}

/// Hashes the text outside the `h1s`, which are in order.
fn hash_body(page: &Page, h1s: &[Range<usize>]) -> u32 {
    let (mut pieces, mut from) = (Vec::new(), 0);
    for range in h1s {
        pieces.push(&page.text[from..range.start.max(from)]);
        from = from.max(range.end);
    }
    pieces.push(&page.text[from..page.text.len()]);
    // Times, request ids and an echo of the address differ from one answer to the next.
    let is_constant = |word: &&str| !word.contains(|c: char| c == '/' || c.is_ascii_digit());
    let words = pieces.into_iter().flat_map(str::split_whitespace).filter(is_constant).take(HASHED_WORDS);
    let length = (page.text.len() / PageSignature::SHORT_TEXT_BYTES).to_string();
    hash_words(words.chain([&*length]))
}

fn hash_words<'a>(words: impl Iterator<Item = &'a str>) -> u32 {
    let hash = fingerprint_of_parts(words.flat_map(|word| [word, " "]));
    (hash ^ (hash >> 32)) as u32
}
