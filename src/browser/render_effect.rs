//! What rendering did to a page that a rule could judge. Pure functions.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use sitemend_page::{Element, Link, LinkKind, Page};
use url::Url;

use crate::network::trackers::is_tracker;

pub(crate) enum RenderEffect {
    Nothing,
    /// The page has more links or words. That may be a menu, which is the same on every page.
    Adds(Additions),
    /// The page is judged otherwise than it was served.
    Changes,
}

#[derive(Clone)]
pub(crate) struct Additions {
    /// A hash of the links and the words.
    pub hash: u64,
    /// The links that the served page lacks.
    pub links: Vec<Url>,
}

impl RenderEffect {
    pub(crate) fn of(served: &Page, rendered: &Page) -> Self {
        // An id that only another page links to is looked for when that link is judged.
        let served_anchors: HashSet<&str> = served.anchors().collect();
        let linked: HashSet<&str> = served.links.iter().filter_map(|link| link.fragment.as_deref()).collect();
        let is_new_anchor = |element: Element| {
            element.attribute("id").is_some_and(|id| linked.contains(id) && !served_anchors.contains(id))
        };
        if rendered.elements().any(is_new_anchor) {
            return Self::Changes;
        }
        let served_words: HashSet<&str> = words(served, false).collect();
        let words: BTreeSet<&str> =
            words(rendered, true).filter(|word| !served_words.contains(word) && !is_year(word)).collect();
        let (before, after) = (addresses(served), addresses(rendered));
        if !before.is_subset(&after) {
            return Self::Changes;
        }
        let links: BTreeSet<_> = after.difference(&before).collect();
        if words.is_empty() && links.is_empty() {
            return Self::Nothing;
        }
        let hash = FxBuildHasher.hash_one((&words, &links));
        let with_fragment = |&(url, fragment): &(&Url, &str)| {
            let mut url = url.clone();
            url.set_fragment(Some(fragment).filter(|fragment| !fragment.is_empty()));
            url
        };
        Self::Adds(Additions { hash, links: links.into_iter().map(with_fragment).collect() })
    }
}

/// Collects where a reader can go, and the images. Scripts, styles and fonts are left out, as scripts add them on most
/// sites.
fn addresses(page: &Page) -> HashSet<(&Url, &str)> {
    let shown = page.links.iter().filter(|link| link.kind.is_document() || link.kind == LinkKind::Image);
    let addresses =
        shown.map(|link| (&page.targets[link.target as usize], link.fragment.as_deref().unwrap_or_default()));
    let mut all: HashSet<_> = addresses.filter(|(url, fragment)| **url != page.url || !fragment.is_empty()).collect();
    for jump in working_jumps(page) {
        all.remove(&(page.target(jump), jump.fragment.as_deref().unwrap_or_default()));
    }
    all.into_iter().filter(|(url, _)| !is_tracker(url, &page.url)).collect()
}

/// Lists the links to an element of the page itself, such as "Skip to content". A crawl learns nothing from them.
fn working_jumps(page: &Page) -> impl Iterator<Item = &Link> {
    let anchors: HashSet<&str> = page.anchors().collect();
    let works = move |link: &&Link| link.fragment.as_deref().is_some_and(|fragment| anchors.contains(fragment));
    page.links.iter().filter(|link| link.kind == LinkKind::Anchor && *page.target(link) == page.url).filter(works)
}

/// Lists the page's words. `skip_buttons` leaves out labels such as "Copy" and "Skip to content".
fn words(page: &Page, skip_buttons: bool) -> impl Iterator<Item = &str> {
    let mut stretches = Vec::new();
    let mut from = 0;
    let jumps: HashSet<u32> = working_jumps(page).map(|link| link.element).collect();
    let buttons = page.elements().filter(|element| element.name() == "button" || jumps.contains(&element.index));
    for button in buttons.map(Element::text_range) {
        if button.start >= from {
            stretches.push(from..button.start);
            from = button.end;
            if !skip_buttons {
                stretches.push(button);
            }
        }
    }
    stretches.push(from..page.text.len());
    // A lone replacement character is a word too: it is a defect.
    let divides = |c: char| !c.is_alphanumeric() && c != char::REPLACEMENT_CHARACTER;
    stretches.into_iter().flat_map(move |stretch| page.text[stretch].split(divides)).filter(|word| !word.is_empty())
}

/// Whether the word is a year, as a footer's script writes after the ©.
fn is_year(word: &str) -> bool {
    word.len() == 4 && word.starts_with("20") && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROSE: &str = "<h2>Lenses</h2><p>A field report on lenses, tripods and the weather. <a href=/a>More</a></p>";

    fn effect(served: &str, rendered: &str) -> RenderEffect {
        RenderEffect::of(&Page::sample(served), &Page::sample(rendered))
    }

    #[test]
    fn only_a_change_that_rules_can_see_counts() {
        let changes = |rendered: String| !matches!(effect(PROSE, &rendered), RenderEffect::Nothing);
        for trim in
            ["<button>Copy</button>", "<div id=toggle>«</div>", "<p>© 2026", "<a href=#></a><script src=b.js></script>"]
        {
            assert!(!changes(format!("{PROSE}{trim}")), "{trim}");
        }
        assert!(!changes(format!("<a href=#content>Skip to content</a><main id=content>{PROSE}</main>")));
        assert!(!changes(PROSE.replace("<h2>", "<h2 id=lenses><a href=#lenses>#</a>")));
        for content in
            ["<a href=#lost></a>", "<a href=/b>More</a>", "<img src=b.png>", "<p>57", "<p>Sold out", "<p>\u{fffd}"]
        {
            assert!(changes(format!("{PROSE}{content}")), "{content}");
        }
        assert!(changes(PROSE.replace("href=/a", "")));
    }

    #[test]
    fn an_id_that_the_page_s_own_link_needs_is_a_change() {
        let served = format!("{PROSE}<a href=#lenses>Up</a>");
        assert!(matches!(effect(&served, &served.replace("<h2>", "<h2 id=lenses>")), RenderEffect::Changes));
    }
}
