//! The editable content: the part of a page that an author writes, as opposed to its theme.

use std::sync::LazyLock;

use super::{Element, Page, Selector};

/// A CMS that a page shows itself to come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    WordPress,
    Ghost,
}

impl Platform {
    pub fn of(page: &Page) -> Option<Self> {
        let in_header = page.header_links.iter().any(|link| link.rel == WORDPRESS_API);
        let in_head = || {
            page.element(1).descendants().find_map(|element| match element.name() {
                "meta" if element.lists("name", "generator") => {
                    match element.attribute("content")?.split(' ').next()? {
                        "WordPress" | "WordPress.com" => Some(Self::WordPress),
                        "Ghost" => Some(Self::Ghost),
                        _ => None,
                    }
                }
                "link" if element.lists("rel", WORDPRESS_API) => Some(Self::WordPress),
                "link" if element.lists("rel", "stylesheet") => {
                    let href = element.attribute("href")?;
                    (href.contains("/wp-content/themes/") || href.contains("/wp-includes/")).then_some(Self::WordPress)
                }
                _ => None,
            })
        };
        in_header.then_some(Self::WordPress).or_else(in_head)
    }
}

const WORDPRESS_API: &str = "https://api.w.org/";

static WORDPRESS: LazyLock<Selector> = LazyLock::new(|| Selector::known(".entry-content, .wp-block-post-content"));
static GHOST: LazyLock<Selector> = LazyLock::new(|| Selector::known(".gh-content"));
static ARTICLE: LazyLock<Selector> = LazyLock::new(|| Selector::known("article"));
static MAIN: LazyLock<Selector> = LazyLock::new(|| Selector::known("main, [role=main]"));
static FRAME: LazyLock<Selector> =
    LazyLock::new(|| Selector::known("header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"));
/// Menus, and what a theme or a dynamic block prints inside the content's wrapper.
static GENERATED: LazyLock<Selector> = LazyLock::new(|| {
    Selector::known(
        "nav, [role=navigation], a[rel~=tag], a[rel~=bookmark], a[rel~=author], .more-link, .page-links, \
         .post-page-numbers, .gallery-item, .sharedaddy, .jp-relatedposts, .wp-embedded-content, .wp-block-query, \
         .wp-block-latest-posts, .wp-block-latest-comments, .wp-block-categories, .wp-block-archives, \
         .wp-block-tag-cloud, .wp-block-page-list, .wp-block-calendar, .wp-block-loginout, .wp-block-rss, \
         .wp-block-social-links, .wp-block-site-logo, .wp-block-site-title, .wp-block-post-excerpt",
    )
});

pub struct Content<'p> {
    roots: Vec<Element<'p>>,
    /// Nothing marks the content, so it is the body less the frame around it.
    unmarked: bool,
}

impl<'p> Content<'p> {
    /// `chosen` is `[rules] content`.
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
                let found =
                    [&ARTICLE, &MAIN].into_iter().map(|selector| page.select(selector)).find(|roots| !roots.is_empty());
                found.map_or_else(|| Self { roots: vec![page.body()], unmarked: true }, marked)
            }
        }
    }

    /// False on a listing, or where the selector no longer matches.
    pub fn is_found(&self) -> bool {
        !self.roots.is_empty()
    }

    pub fn roots(&self) -> &[Element<'p>] {
        &self.roots
    }

    pub fn contains(&self, element: Element) -> bool {
        for around in element.ancestry() {
            if self.roots.binary_search_by_key(&around.index, |root| root.index).is_ok() {
                return true;
            }
            if GENERATED.matches(around) || self.unmarked && FRAME.matches(around) {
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
        let content = Content::of(&page, chosen.map(|text| text.parse().unwrap()).as_ref());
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
    fn on_wordpress_nothing_is_content_without_its_wrapper() {
        let head = "<meta name=generator content='WordPress 6.1'>";
        assert_eq!(editable(&format!("{head}<main><a>1</a></main>"), None), "");
        let post = "<main><a>1</a><div class=entry-content><a>2</a><a class=more-link>3</a></div></main>";
        assert_eq!(editable(&format!("{head}{post}"), None), "2");
    }
}
