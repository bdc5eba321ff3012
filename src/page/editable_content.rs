//! The editable content: the part of a page that an author writes, as opposed to its theme.

use std::ops::Range;
use std::sync::LazyLock;

use sitemend_base::wording::shorten;

use crate::text::{PageText, collapse};
pub use crate::tree::ThemeWrapper;
use crate::tree::tags;
use crate::{Element, Page, Selector};

/// A CMS that a page shows itself to come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    WordPress,
    Ghost,
}

impl Platform {
    pub fn of(page: &Page) -> Option<Self> {
        if page.header_links.iter().any(|link| link.rel == WORDPRESS_API) {
            return Some(Self::WordPress);
        }
        page.element(1).descendants().find_map(|element| match element.name() {
            "meta" if element.has_token("name", "generator") => {
                match element.attribute("content")?.split(' ').next()? {
                    "WordPress" | "WordPress.com" => Some(Self::WordPress),
                    "Ghost" => Some(Self::Ghost),
                    _ => None,
                }
            }
            "link" if element.has_token("rel", WORDPRESS_API) => Some(Self::WordPress),
            "link" if element.has_token("rel", "stylesheet") => {
                let href = element.attribute("href")?;
                (href.contains("/wp-content/themes/") || href.contains("/wp-includes/")).then_some(Self::WordPress)
            }
            _ => None,
        })
    }
}

const WORDPRESS_API: &str = "https://api.w.org/";

static WORDPRESS: LazyLock<Selector> =
    LazyLock::new(|| Selector::from_static(".entry-content, .wp-block-post-content"));
static GHOST: LazyLock<Selector> = LazyLock::new(|| Selector::from_static(".gh-content"));
static FRAME: LazyLock<Selector> = LazyLock::new(|| {
    Selector::from_static("header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]")
});
/// Matches menus, and what a theme or a dynamic block prints inside the content's wrapper.
static GENERATED: LazyLock<Selector> = LazyLock::new(|| {
    Selector::from_static(
        "nav, [role=navigation], a[rel~=tag], a[rel~=bookmark], a[rel~=author], .more-link, .page-links, \
         .post-page-numbers, .gallery-item, .sharedaddy, .jp-relatedposts, .wp-embedded-content, .wp-block-query, \
         .wp-block-latest-posts, .wp-block-latest-comments, .wp-block-categories, .wp-block-archives, \
         .wp-block-tag-cloud, .wp-block-page-list, .wp-block-calendar, .wp-block-loginout, .wp-block-rss, \
         .wp-block-social-links, .wp-block-site-logo, .wp-block-site-title, .wp-block-post-excerpt",
    )
});

impl ThemeWrapper {
    /// Returns the wrappers to assume for a draft, whose page does not exist yet.
    pub fn defaults() -> [Self; 2] {
        ["main", "article"].map(|name| Self { name: name.into(), attributes: Vec::new() })
    }

    pub(super) fn matches(&self, element: Element) -> bool {
        let has =
            |(name, value): &(String, String)| element.has_token(name, value.split(' ').next().unwrap_or_default());
        element.name() == self.name && self.attributes.iter().all(has)
    }
}

pub struct EditableContent<'p> {
    roots: Vec<Element<'p>>,
    /// Whether nothing marks the content. It is then the body, less the header, footer and sidebars.
    unmarked: bool,
}

impl<'p> EditableContent<'p> {
    /// Finds the page's content. `chosen` is `[rules] content`.
    pub fn of(page: &'p Page, chosen: Option<&Selector>) -> Self {
        let marked = |roots| Self { roots, unmarked: false };
        if page.is_fragment() {
            return marked(vec![page.body()]);
        }
        match (chosen, Platform::of(page)) {
            (Some(selector), _) => marked(page.select(selector)),
            (None, Some(Platform::WordPress)) => marked(page.select(&WORDPRESS)),
            (None, Some(Platform::Ghost)) => marked(page.select(&GHOST)),
            (None, None) => {
                let mut roots: Vec<Element> = page.elements_named(&["article"]).collect();
                if roots.is_empty() {
                    let by_role = page.attributes(&["role"]).filter(|(.., role)| *role == "main");
                    roots.extend(page.elements_named(&["main"]).chain(by_role.map(|(element, ..)| element)));
                    roots.sort_by_key(|root| root.index);
                    roots.dedup_by_key(|root| root.index);
                }
                if roots.is_empty() { Self { roots: vec![page.body()], unmarked: true } } else { marked(roots) }
            }
        }
    }

    /// Whether the page has content. A listing has none, nor has a page where the selector no longer matches.
    pub fn is_found(&self) -> bool {
        !self.roots.is_empty()
    }

    /// Returns the elements from `<body>` down to the one that holds most of the content's paragraphs.
    pub fn theme_wrappers(&self) -> Vec<ThemeWrapper> {
        let prose = |element: &Element| {
            let paragraphs = element.children().filter(|child| child.name() == "p");
            paragraphs.map(|paragraph| paragraph.text_range().len()).sum::<usize>()
        };
        let boxes = self.roots.iter().flat_map(|root| std::iter::once(*root).chain(root.descendants()));
        let boxes = boxes.filter(|element| matches!(element.name(), "body" | "main" | "article" | "section" | "div"));
        let holder = boxes.max_by_key(|element| (prose(element), std::cmp::Reverse(element.index)));
        let mut frame = Vec::new();
        for element in holder.into_iter().flat_map(Element::self_and_ancestors).filter(|element| element.index > 0) {
            let naming = element.attributes().filter(|(name, _)| matches!(*name, "class" | "id" | "role"));
            let attributes = naming.map(|(name, value)| (name.into(), value.into())).collect();
            frame.push(ThemeWrapper { name: element.name().into(), attributes });
        }
        frame.reverse();
        frame
    }

    /// Returns the stretches of the page's text that its author wrote, in order.
    pub fn text_ranges(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut done) = (Vec::new(), 0);
        for root in &self.roots {
            let whole = root.text_range();
            // A root may lie within an earlier one.
            done = done.max(whole.start);
            for inner in root.descendants() {
                let range = inner.text_range();
                if range.end > done && range.start >= done && self.is_the_themes(inner) {
                    ranges.push(done..range.start);
                    done = range.end;
                }
            }
            ranges.push(done..whole.end.max(done));
            done = done.max(whole.end);
        }
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    /// Returns [`Self::text_ranges`], or all of the body's text if the page has no content that is marked as such.
    pub fn text_ranges_or_all(&self, page: &Page) -> Vec<Range<usize>> {
        let mut ranges = self.text_ranges();
        if ranges.is_empty() {
            ranges.push(page.body().text_range());
        }
        ranges
    }

    /// Returns the first words that the author wrote, outside any heading, cut to `most` characters.
    pub fn first_words(&self, most: usize) -> String {
        let Some(page) = self.roots.first().map(|root| root.page()) else { return String::new() };
        let mut words = String::new();
        for block in self.text_ranges().into_iter().flat_map(|range| page.text[range].split(PageText::BREAK)) {
            let offset = block.as_ptr() as usize - page.text.as_ptr() as usize;
            let offset = offset + block.len() - block.trim_start().len();
            if page.element_at_text(offset).self_and_ancestors().any(|around| tags::is_heading(around.name())) {
                continue;
            }
            words = collapse(&format!("{words} {}", shorten(block.trim_start(), 4 * most)));
            if words.chars().count() > most {
                break;
            }
        }
        shorten(&words, most).into_owned()
    }

    fn is_the_themes(&self, element: Element) -> bool {
        // The selectors are slow, and most elements have nothing that they could match.
        let may_match = matches!(element.name(), "nav" | "header" | "footer" | "aside")
            || element.attributes().any(|(name, _)| matches!(name, "class" | "role" | "rel"));
        may_match && (GENERATED.matches(element) || self.unmarked && FRAME.matches(element))
    }

    /// Whether this line and column of the page's source are within the content's wrapper.
    pub fn surrounds_position(&self, page: &Page, position: (u32, u32)) -> bool {
        let lines = |span: Range<usize>| page.line_and_column(span.start)..page.line_and_column(span.end);
        self.roots.iter().any(|root| lines(root.span()).contains(&position))
    }

    /// Whether the element is anywhere within the content's wrapper, also where a block has printed it.
    pub fn surrounds(&self, element: Element) -> bool {
        self.roots.iter().any(|root| root.contains(element))
    }

    pub fn contains(&self, element: Element) -> bool {
        for around in element.self_and_ancestors() {
            if self.roots.binary_search_by_key(&around.index, |root| root.index).is_ok() {
                return true;
            }
            if self.is_the_themes(around) {
                return false;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn editable(html: &str, chosen: Option<&str>) -> String {
        let page = Page::sample(html);
        let content = EditableContent::of(&page, chosen.map(|text| text.parse().unwrap()).as_ref());
        page.elements()
            .filter(|element| element.name() == "a" && content.contains(*element))
            .map(Element::text)
            .collect()
    }

    #[test]
    fn the_narrowest_known_wrapper_is_the_content() {
        let html = "<nav><a>1</a></nav><main><a>2</a><article><a>3</a><nav><a>4</a></nav></article></main><p><a>5</a>";
        assert_eq!(editable(html, None), "3");
        assert_eq!(editable(html, Some("p")), "5");
        assert_eq!(editable("<header><a>1</a></header><div><a>2</a></div><footer><a>3</a>", None), "2");
    }

    #[test]
    fn a_stored_body_within_its_pages_frame_matches_the_same_selectors() {
        let public =
            Page::sample("<body class=post><main><h1>T</h1><div class=prose><p>Words</p></div></main><aside><p>x");
        let stored = Page::sample_stored("Words\n", crate::Syntax::Markdown)
            .wrapped_in(&EditableContent::of(&public, None).theme_wrappers())
            .unwrap();
        assert_eq!(stored.select(&Selector::from_static(".post main > .prose > p")).len(), 1);
        assert!(stored.is_fragment() && stored.select(&Selector::from_static("aside p")).is_empty());
    }

    #[test]
    fn on_wordpress_nothing_is_content_without_its_wrapper() {
        let head = "<meta name=generator content='WordPress 6.1'>";
        assert_eq!(editable(&format!("{head}<main><a>1</a></main>"), None), "");
        let post = "<main><a>1</a><div class=entry-content><a>2</a><a class=more-link>3</a></div></main>";
        assert_eq!(editable(&format!("{head}{post}"), None), "2");
    }
}
