//! What is looked for in a store's places, and how a place is known to be the one that a page shows. No I/O.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;
use sitemend_base::address::is_web;
use sitemend_base::site::SiteScope;
use sitemend_ledger::TrackedOccurrence;
use sitemend_page::editable_content::EditableContent;
use sitemend_page::span::{text_after, text_before};
use sitemend_page::text::PageText;
use sitemend_page::{Element, Link, Page, Syntax};
use sitemend_stores::PlaceQuery;
use url::Url;

use crate::addresses::same_but_for_scheme;
use crate::write_gate::link_edits::PageLink;

const MAX_WORDS: usize = 4;
const MAX_WORD_CHARACTERS: usize = 100;
/// So much of a place's text on either side of a word must be on the page too.
const STORED_BYTES: usize = 40;
/// So much of a page's text is sure to hold that.
const SHOWN_BYTES: usize = 160;
/// The attributes whose text a reader is shown.
const SHOWN_ATTRIBUTES: [&str; 3] = ["alt", "title", "aria-label"];

/// A link or a text of a public page.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sought {
    Link(Url),
    Text(String),
}

/// How sure it is that a page shows a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PlaceFit {
    /// The place has other words with the address or around the text.
    Another,
    /// It has no words to tell by.
    Unlabelled,
    Shown,
}

impl Sought {
    pub(crate) fn of(key: &str, is_link: bool) -> Self {
        key.parse().ok().filter(|_| is_link).map_or_else(|| Self::Text(key.into()), Self::Link)
    }

    /// Returns the parts that every spelling has, or None if there are none, as for the site's own front page.
    pub(super) fn query(&self, site: &SiteScope) -> Option<PlaceQuery> {
        let mut words: Vec<String> = match self {
            Self::Text(text) => words_of(text).into_iter().map(String::from).collect(),
            Self::Link(address) => {
                let address = TrackedOccurrence::without_ref(address);
                // A mistyped address, such as `invalid:http//example.org`, has no segments of its own.
                let last = address.path().rsplit('/').find(|segment| !segment.is_empty());
                let host = address
                    .host_str()
                    .filter(|host| is_web(&address) && !site.is_own_host(&address) && !host.contains("xn--"));
                let value = address.query().and_then(|query| query.split('&').next());
                let parts = [last, host, value, address.fragment()].into_iter().flatten();
                parts.map(|part| percent_decode_str(part).decode_utf8_lossy().trim().to_owned()).collect()
            }
        };
        words.retain(|word| !word.is_empty());
        words.sort_by_key(|word| Reverse(word.len()));
        let words: Vec<String> =
            words.iter().take(MAX_WORDS).map(|word| word.chars().take(MAX_WORD_CHARACTERS).collect()).collect();
        (!words.is_empty()).then_some(PlaceQuery { words, is_address: matches!(self, Self::Link(_)) })
    }

    /// Lists the page's links to the address, in either scheme: WordPress serves a stored `http` as `https`.
    fn links_in<'p>(&self, page: &'p Page) -> Vec<&'p Link> {
        let Self::Link(address) = self else { return Vec::new() };
        let wanted = TrackedOccurrence::without_ref(address);
        let is_it = |link: &&Link| {
            let found = TrackedOccurrence::without_ref(&page.address(link));
            found == wanted || same_but_for_scheme(&found, &wanted)
        };
        page.links.iter().filter(is_it).collect()
    }

    pub(crate) fn count_in(&self, page: &Page) -> usize {
        self.labels_in(page).len()
    }

    /// Returns the letters of each link's label, or of the words around each place that has the text.
    fn labels_in(&self, page: &Page) -> Vec<String> {
        let Self::Text(text) = self else {
            return self.links_in(page).into_iter().map(|link| PageLink::of(page, link).label()).collect();
        };
        let word = longest_word(text);
        let around = |within: &str, at: usize| {
            let before = text_before(within, at, STORED_BYTES).rsplit(PageText::BREAK).next();
            let after = text_after(within, at, word.len() + STORED_BYTES).split(PageText::BREAK).next();
            text_label(before.unwrap_or_default(), after.unwrap_or_default())
        };
        texts_of(page).flat_map(|within| within.match_indices(word).map(move |(at, _)| around(within, at))).collect()
    }

    /// Returns the labels that a stored source gives it. `label` is what the store says is shown for an address.
    pub(super) fn stored_labels(&self, source: &Page, label: Option<&str>) -> Vec<String> {
        let label = label.and_then(|html| Page::stored(source.url.clone(), html.into(), Syntax::Html).ok());
        let label = label.map(|label| letters(&label.text));
        self.labels_in(source).into_iter().map(|own| label.clone().unwrap_or(own)).collect()
    }

    /// Finds where a public page shows it.
    pub(super) fn shown_in(&self, public: &Page, content: &EditableContent) -> ShownLabels {
        let mut shown = ShownLabels::default();
        let mut add = |element: Element, label: String| {
            let is_in_content = !content.is_found() || content.surrounds(element);
            if is_in_content { &mut shown.in_content } else { &mut shown.outside }.push(label);
        };
        match self {
            Self::Link(_) => {
                for link in self.links_in(public) {
                    add(public.element(link.element), PageLink::of(public, link).label());
                }
            }
            Self::Text(text) => {
                let word_start = text.find(longest_word(text)).unwrap_or_default();
                let around = |within: &str, at: usize| {
                    let at = at + word_start;
                    text_label(text_before(within, at, SHOWN_BYTES), text_after(within, at, text.len() + SHOWN_BYTES))
                };
                for (at, _) in public.text.match_indices(text.as_str()) {
                    add(public.element_at_text(at), around(&public.text, at));
                }
                for (element, _, value) in public.attributes(&SHOWN_ATTRIBUTES) {
                    value.match_indices(text.as_str()).for_each(|(at, _)| add(element, around(value, at)));
                }
            }
        }
        shown
    }
}

/// The letters that go with a link or a text wherever a page shows it.
#[derive(Default)]
pub(super) struct ShownLabels {
    /// A page that has nothing to tell its content from its theme has them all here.
    pub in_content: Vec<String>,
    pub outside: Vec<String>,
}

impl ShownLabels {
    /// Returns how well a place with these labels fits, or None if it has none.
    pub(super) fn fit(&self, stored: &[String]) -> Option<PlaceFit> {
        let fit = |own: &String| match own {
            _ if own.is_empty() => PlaceFit::Unlabelled,
            _ if self.in_content.iter().chain(&self.outside).any(|shown| shown.contains(own)) => PlaceFit::Shown,
            _ => PlaceFit::Another,
        };
        stored.iter().map(fit).max()
    }

    /// Whether all are outside the content, and each is one of these. A theme may print one menu twice.
    pub(super) fn repeat(&self, stored: &[String]) -> bool {
        let is_stored = |shown: &String| stored.iter().any(|own| !own.is_empty() && shown.contains(own));
        self.in_content.is_empty() && !self.outside.is_empty() && self.outside.iter().all(is_stored)
    }
}

/// Splits a text at what a CMS may show otherwise than it stores it.
fn words_of(text: &str) -> Vec<&str> {
    let may_differ = |letter: char| letter.is_whitespace() || "'\"-‘’“”–—…′″".contains(letter);
    text.split(may_differ).filter(|word| !word.is_empty()).collect()
}

fn longest_word(text: &str) -> &str {
    words_of(text).into_iter().max_by_key(|word| word.len()).unwrap_or(text)
}

/// Joins the letters on both sides of a word's start with a mark, so that one label holds another only at that word.
fn text_label(before: &str, after: &str) -> String {
    let (before, after) = (letters(before), letters(after));
    if before.is_empty() && after.is_empty() { before } else { format!("{before}|{after}") }
}

fn texts_of(page: &Page) -> impl Iterator<Item = &str> {
    std::iter::once(&*page.text).chain(page.attributes(&SHOWN_ATTRIBUTES).map(|(.., value)| value))
}

fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(address: &str) -> Sought {
        Sought::Link(Url::parse(Page::SAMPLE_SITE).unwrap().join(address).unwrap())
    }

    #[test]
    fn a_query_has_only_what_every_spelling_has() {
        let site = SiteScope::around(&Page::SAMPLE_SITE.parse().unwrap());
        let words = |sought: Sought| sought.query(&site).map(|query| query.words.join(" "));
        assert_eq!(words(link("/2019/caf%C3%A9-hours/#mon")).unwrap(), "café-hours mon");
        assert_eq!(words(link("https://shop.example.org/?id=7&ref=example.com")).unwrap(), "shop.example.org id=7");
        assert_eq!(words(Sought::Text("Fees â€“ whatâ€™s".into())).unwrap(), "whatâ€™s â€ Fees");
        assert_eq!(words(link("/")), None);
    }

    #[test]
    fn a_place_fits_by_the_words_that_go_with_what_is_sought() {
        let public = Page::sample("<a href=/old>Contact <i>us</i></a><p>Tea at the cafÃ© — it’s free");
        let fit = |sought: &Sought, source, syntax, label| {
            let shown = sought.shown_in(&public, &EditableContent::of(&public, None));
            shown.fit(&sought.stored_labels(&Page::sample_stored(source, syntax), label))
        };
        let (old, garbled) = (link("/old"), Sought::Text("cafÃ©".into()));
        assert!(fit(&old, "http://example.com/old", Syntax::Address, Some("Contact us")) == Some(PlaceFit::Shown));
        assert!(fit(&old, "/old", Syntax::Address, Some("Write")) == Some(PlaceFit::Another));
        assert!(fit(&old, "/old", Syntax::Address, None) == Some(PlaceFit::Unlabelled));
        assert!(fit(&old, "<a href=/older>Contact us</a>", Syntax::WordPress, None).is_none());
        assert!(fit(&garbled, "Tea at the cafÃ© -- it's free", Syntax::Text, None) == Some(PlaceFit::Shown));
        assert!(
            fit(&Sought::Text("us".into()), "Tea at the cafÃ© is on us", Syntax::Text, None) == Some(PlaceFit::Another)
        );
        assert!(fit(&garbled, "The cafÃ© is shut", Syntax::Text, None) == Some(PlaceFit::Another));
    }
}
