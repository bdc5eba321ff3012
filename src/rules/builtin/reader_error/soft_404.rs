//! Soft 404s, in any language: a page that says what the site says for an address that cannot exist.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use sitemend_page::{LinkKind, Page};
use url::Url;

use super::blank::is_visual;

/// The site's own "not found" page, learnt from two answers so that the parts which change are known.
pub struct NotFoundPage {
    /// The words that both answers have.
    constant: BTreeSet<String>,
    /// How many words of one answer the other lacks: suggestions, a quote of the day.
    changing: usize,
    heading: BTreeSet<String>,
    text_bytes: usize,
    visuals: usize,
    /// The links that both answers have, unless they differ in some.
    links: Option<BTreeSet<String>>,
}

impl NotFoundPage {
    /// Learns the page from two answers. Returns `None` if they say nothing by which to recognise it.
    pub fn learn(first: &Page, second: &Page) -> Option<Self> {
        let (one, other) = (words_of(first, &first.text), words_of(second, &second.text));
        let constant: BTreeSet<String> = one.intersection(&other).cloned().collect();
        let links = links_of(first);
        (!constant.is_empty() && heading(first) == heading(second)).then(|| Self {
            changing: one.len().max(other.len()) - constant.len(),
            constant,
            heading: heading(first),
            text_bytes: first.text.len().max(second.text.len()),
            visuals: count_visuals(first).max(count_visuals(second)),
            links: (links == links_of(second)).then_some(links),
        })
    }

    /// Whether this is the "not found" page. The test is strict, as a short page in the same theme shares most of its
    /// words.
    pub fn matches(&self, page: &Page) -> bool {
        if page.text.len() > 2 * self.text_bytes + 8 * page.url.as_str().len() {
            return false;
        }
        let echoed = words_in_address(&page.url);
        let is_same = |ours: &BTreeSet<String>, theirs: &BTreeSet<String>, spare: usize| {
            ours.difference(&echoed).all(|word| theirs.contains(word)) && theirs.difference(ours).count() <= spare
        };
        let path_depth = page.url.path().matches('/').count();
        is_same(&self.heading, &heading(page), 0)
            && is_same(&self.constant, &words_of(page, &page.text), 2 * self.changing)
            && count_visuals(page) <= self.visuals
            && self.links.as_ref().is_none_or(|links| links_of(page).len() <= links.len() + path_depth)
    }
}

fn count_visuals(page: &Page) -> usize {
    page.elements().filter(|element| is_visual(*element)).count()
}

fn links_of(page: &Page) -> BTreeSet<String> {
    let anchors = page.links.iter().filter(|link| link.kind == LinkKind::Anchor);
    anchors.map(|link| page.target(link)).filter(|url| **url != page.url).map(Url::to_string).collect()
}

fn heading(page: &Page) -> BTreeSet<String> {
    let headings = page.elements_named(&["title", "h1"]);
    headings.flat_map(|element| words_of(page, &element.text())).collect()
}

/// Returns a text's words, without those that change between requests: the address asked for, times and request ids.
fn words_of(page: &Page, text: &str) -> BTreeSet<String> {
    let echoed = words_in_address(&page.url);
    words(text).filter(|word| !echoed.contains(word) && !word.contains(|c: char| c.is_ascii_digit())).collect()
}

fn words_in_address(url: &Url) -> BTreeSet<String> {
    let name = sitemend_page::name_of(url);
    words(name).chain(words(&percent_decode_str(name).decode_utf8_lossy())).collect()
}

/// Splits a text into words. In a script without spaces each character is one, as it runs on into an echoed address.
fn words(text: &str) -> impl Iterator<Item = String> {
    let is_spaceless = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7af}');
    let spaced = text.split(move |c: char| !c.is_alphanumeric() || is_spaceless(c)).filter(|word| !word.is_empty());
    spaced.map(str::to_lowercase).chain(text.chars().filter(move |c| is_spaceless(*c)).map(String::from))
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::*;

    fn page(path: &str, html: &str) -> Page {
        let url = Url::parse(Page::SAMPLE_SITE).unwrap().join(path).unwrap();
        Page::parse(url, html.replace("{}", path), Syntax::Html).unwrap()
    }

    fn learnt(first: &str, second: &str) -> NotFoundPage {
        NotFoundPage::learn(&page("/qzxv-1", first), &page("/wkjy-2", second)).unwrap()
    }

    #[test]
    fn the_echoed_address_and_request_ids_do_not_hide_it() {
        for html in ["<h1>Nichts da</h1><p>Die Seite {} fehlt. Ref. a81f", "<h1>错误</h1><p>找不到{}页面"] {
            let known = learnt(html, html);
            for path in ["/blog/alte-seite", "/caf\u{e9}?x=1", "/页面"] {
                assert!(known.matches(&page(path, &html.replace("a81f", "77c0"))), "{html} {path}");
            }
        }
    }

    #[test]
    fn changing_suggestions_do_not_hide_it() {
        let with = |tip: &str| format!("<title>Oups</title><p>Rien ici, mais essayez : {tip}");
        let known = learnt(&with("les objectifs anciens"), &with("un tripode solide"));
        assert!(known.matches(&page("/a", &with("notre guide des filtres"))));
        assert!(!known.matches(&page("/a", &with("les objectifs anciens").replace("Oups", "Guide"))));
    }

    #[test]
    fn a_thin_page_in_the_same_theme_is_not_one() {
        let themed = |content: &str| format!("<title>Birds</title><nav>Home Shop About Contact</nav>{content}");
        let known = learnt(&themed(""), &themed(""));
        assert!(known.matches(&page("/a", &themed(""))));
        for content in ["<p>Soon", "<img src=heron.jpg>"] {
            assert!(!known.matches(&page("/a", &themed(content))), "{content}");
        }
    }
}
