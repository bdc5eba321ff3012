//! Tells whether a public page shows a stored document. An address alone may fit a document that the page is not made
//! from.

use std::collections::HashSet;

use sitemend_page::{Page, Syntax};
use url::Url;

use crate::segments_of;

/// The parts of a public page that tell which document it was made from.
pub(crate) struct PageMatcher {
    pub url: Url,
    text: String,
    /// The last segment of each address that it links to or embeds.
    targets: HashSet<String>,
}

impl PageMatcher {
    pub(crate) fn of(page: &Page) -> Self {
        Self { url: page.url.clone(), text: page.text.to_string(), targets: target_names(page) }
    }

    /// Whether the page has most of the document's words, in their order. Shortcodes account for the rest.
    pub(crate) fn has_words_of(&self, body: &str, syntax: Syntax) -> bool {
        let Ok(document) = Page::stored(self.url.clone(), body.into(), syntax) else { return false };
        let text = &document.text[document.body().text_range()];
        if !text.contains(char::is_alphanumeric) {
            let own = target_names(&document);
            return !own.is_empty() && own.is_subset(&self.targets);
        }
        // A cached page may still show garbled letters that the document has lost, so the second try leaves them out.
        let letters: [fn(char) -> bool; 2] = [char::is_alphanumeric, |c| c.is_alphanumeric() && !is_often_garbled(c)];
        letters
            .into_iter()
            .any(|is_letter| shares_most_words(&words_in(&self.text, is_letter), &words_in(text, is_letter)))
    }
}

fn is_often_garbled(c: char) -> bool {
    ('\u{80}'..='\u{2ff}').contains(&c)
}

fn words_in(text: &str, is_letter: fn(char) -> bool) -> Vec<String> {
    text.split(|c| !is_letter(c)).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Whether `shown` has over two thirds of the words in `own`, and at least half of its pairs of neighbours.
fn shares_most_words(shown: &[String], own: &[String]) -> bool {
    let shared = |length: usize| {
        let own: HashSet<&[String]> = own.windows(length).collect();
        let found: HashSet<&[String]> = shown.windows(length).filter(|words| own.contains(words)).collect();
        (found.len(), own.len())
    };
    let ((words, all_words), (pairs, all_pairs)) = (shared(1), shared(2));
    words * 3 > all_words * 2 && pairs * 2 >= all_pairs
}

fn target_names(page: &Page) -> HashSet<String> {
    page.targets.iter().filter_map(|target| segments_of(target).pop()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_shows_a_document_only_with_its_words_in_order() {
        for (page, document, expected) in [
            ("<nav>Home</nav><p>It’s our new shop, by the river.", "<p>It's our new shop, by the [map] river.", true),
            ("<p>Our cafÃ© terms.", "<p>Our café terms.", true),
            ("<p>Наши условия", "<p>Наши условия", true),
            ("<p>Все записи", "<p>Наши условия", false),
            ("<p>All posts on terms.", "<p>Our café terms.", false),
            ("<p>Sale of our old terms", "<p>Our terms of sale", false),
            ("<p>The first words…", "<p>The first words of a text that goes on and on", false),
            ("<p>Gallery <img src=//cdn.test/a.png>", "<img src=/a.png>", true),
            ("<p>Gallery <img src=/b.png>", "<img src=/a.png>", false),
            ("<p>Anything", "", false),
        ] {
            assert_eq!(PageMatcher::of(&Page::sample(page)).has_words_of(document, Syntax::Html), expected, "{page}");
        }
    }
}
