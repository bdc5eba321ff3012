//! Recognises the links that WordPress makes in great numbers, and that no author wrote: each page's own feed, and the
//! pagination of Query Loop blocks.
//!
//! A loop's page number is a parameter, `query-N-page`, and each link keeps the numbers of the page's other loops. So a
//! page with four loops of 40 pages has 2.5 million addresses, of which 157 show all that there is.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use sitemend_page::{Element, Link, LinkKind, Page};
use url::Url;

/// Who made a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum LinkOrigin {
    /// An author may have written the link.
    Written,
    /// The page's head names it as the feed of this very page.
    PageFeed,
    /// The link turns a Query Loop's page, or carries the page numbers of the address that it is on.
    Pagination(LoopContent),
}

/// What the loop around a pagination link shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum LoopContent {
    /// The markup does not say.
    Unknown,
    Empty,
    /// `hash` covers the posts' ids, and the number of the last page if that is shown.
    Posts {
        hash: u32,
        shows_page_count: bool,
    },
}

/// Tells the origins of one page's links.
pub struct LinkOrigins<'p> {
    page: &'p Page,
    address: Option<PagedAddress>,
    /// What each loop shows, by where it starts in the source.
    loops: FxHashMap<usize, LoopContent>,
}

impl<'p> LinkOrigins<'p> {
    pub fn new(page: &'p Page) -> Self {
        Self { page, address: PagedAddress::of(&page.url), loops: FxHashMap::default() }
    }

    pub fn of(&mut self, link: &Link) -> LinkOrigin {
        let (target, element) = (self.page.target(link), self.page.element(link.element));
        if link.kind == LinkKind::Related && is_own_feed(&self.page.url, target, element) {
            return LinkOrigin::PageFeed;
        }
        let Some(to) = PagedAddress::of(target).filter(|_| link.kind.is_document()) else { return LinkOrigin::Written };
        let around = |class: &str| element.self_and_ancestors().find(|outer| outer.has_token("class", class));
        if around("wp-block-query-pagination").is_some() {
            let Some(query) = around("wp-block-query") else { return LinkOrigin::Pagination(LoopContent::Unknown) };
            let content = self.loops.entry(query.start_tag().start).or_insert_with(|| content_of(query));
            return LinkOrigin::Pagination(*content);
        }
        let is_carried = self.address.as_ref().is_some_and(|from| {
            from.listing.path() == to.listing.path() || from.pages.keys().any(|name| to.pages.contains_key(name))
        });
        if is_carried { LinkOrigin::Pagination(LoopContent::Unknown) } else { LinkOrigin::Written }
    }
}

fn content_of(query: Element) -> LoopContent {
    let with_class = |class: &'static str| query.descendants().filter(move |inner| inner.has_token("class", class));
    let items = with_class("wp-block-post-template").take(1).flat_map(Element::children);
    let classes = items.filter_map(|item| item.attribute("class")).flat_map(str::split_ascii_whitespace);
    let ids: Vec<u64> = classes.filter_map(|class| class.strip_prefix("post-")?.parse().ok()).collect();
    if !ids.is_empty() {
        let last_page = with_class("page-numbers").last().map(Element::text);
        let hash = FxBuildHasher.hash_one((&ids, &last_page)) as u32;
        return LoopContent::Posts { hash, shows_page_count: last_page.is_some() };
    }
    let is_pagination = |outer: Element| outer.has_token("class", "wp-block-query-pagination");
    let mut anchors = query.descendants().filter(|inner| inner.name() == "a");
    let has_only_pagination = anchors.all(|anchor| anchor.self_and_ancestors().any(is_pagination));
    if has_only_pagination { LoopContent::Empty } else { LoopContent::Unknown }
}

/// An address with Query Loop parameters, taken apart.
#[derive(Debug)]
pub struct PagedAddress {
    /// The address without them, where every loop is on its first page.
    pub listing: Url,
    /// The page of each loop that is past its first, by the name of its parameter.
    pub pages: BTreeMap<String, u32>,
}

impl PagedAddress {
    /// Returns `None` if the address has no such parameter. WordPress adds an empty `cst`, which means nothing.
    pub fn of(url: &Url) -> Option<Self> {
        let is_filler = |pair: &str| matches!(pair, "cst" | "cst=");
        let pairs = url.query()?.split('&');
        if !pairs.clone().any(|pair| is_filler(pair) || loop_page(pair).is_some()) {
            return None;
        }
        let mut pages: BTreeMap<String, u32> =
            pairs.clone().filter_map(loop_page).map(|(name, page)| (name.into(), page)).collect();
        pages.retain(|_, page| *page > 1);
        let others: Vec<&str> = pairs.filter(|pair| !is_filler(pair) && loop_page(pair).is_none()).collect();
        let (mut listing, query) = (url.clone(), others.join("&"));
        listing.set_query((!query.is_empty()).then_some(query.as_str()));
        Some(Self { listing, pages })
    }

    /// Returns the address at which one loop is on this page, and all others are on their first.
    pub fn with_only(&self, name: &str, page: u32) -> Url {
        let mut url = self.listing.clone();
        url.query_pairs_mut().append_pair(name, &page.to_string());
        url
    }
}

/// Reads `query-3-page=2` or `query-page=2`.
fn loop_page(pair: &str) -> Option<(&str, u32)> {
    let (name, page) = pair.split_once('=')?;
    let is_numbered = |rest: &str| rest.strip_suffix("-page").is_some_and(|id| id.parse::<u64>().is_ok());
    let rest = name.strip_prefix("query-")?;
    if rest == "page" || is_numbered(rest) { Some((name, page.parse().ok()?)) } else { None }
}

fn is_own_feed(page: &Url, target: &Url, element: Element) -> bool {
    let is_of_page = match owner_of_feed(target) {
        Some(owner) => page.path().strip_prefix(owner).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        None => target.query().is_some_and(|query| query.starts_with("feed=") && query.contains('&')),
    };
    is_of_page
        && element.name() == "link"
        && element.attribute("type").is_some_and(|kind| matches!(kind, "application/rss+xml" | "application/atom+xml"))
        && !element.self_and_ancestors().any(|outer| outer.name() == "body")
}

/// Returns the path, without a final slash, of the page whose feed this is: `/about` for `/about/feed/`.
pub fn owner_of_feed(feed: &Url) -> Option<&str> {
    feed.path().trim_end_matches('/').strip_suffix("/feed")
}

/// Returns a name that feeds of one kind share. Those of posts, of pages and of terms can each fail by themselves.
pub fn kind_of_feed(feed: &Url) -> String {
    let Some(owner) = owner_of_feed(feed) else {
        return feed.query_pairs().map(|(name, _)| name).collect::<Vec<_>>().join("&");
    };
    let folders: Vec<&str> = owner.split('/').skip(1).collect();
    let sections = folders[..folders.len().saturating_sub(1)].iter().take(2);
    let named: Vec<&str> = sections.copied().filter(|folder| folder.parse::<u32>().is_err()).collect();
    format!("{}/{}", named.join("/"), folders.len())
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::*;

    fn url(name: &str) -> Url {
        Url::parse("https://a.example").unwrap().join(name).unwrap()
    }

    fn origins(name: &str, html: &str) -> Vec<LinkOrigin> {
        let page = Page::parse(url(name), html.into(), Syntax::Html).unwrap();
        let mut origins = LinkOrigins::new(&page);
        page.links.iter().map(|link| origins.of(link)).collect()
    }

    #[test]
    fn only_the_loops_parameters_are_taken_from_an_address() {
        let paged = PagedAddress::of(&url("/?s=a%20b&query-0-page=3&cst&query-page=2&query-5-page=1&p=4")).unwrap();
        assert_eq!(Vec::from_iter(paged.pages.clone()), [("query-0-page".into(), 3), ("query-page".into(), 2)]);
        assert_eq!(paged.with_only("query-page", 7), url("/?s=a%20b&p=4&query-page=7"));
        assert_eq!(PagedAddress::of(&url("/a/?cst")).unwrap().listing, url("/a/"));
        for other in ["/", "/?cst=1", "/?query-x-page=2", "/?query-0-page=last", "/?to=%3Fquery-0-page%3D2"] {
            assert!(PagedAddress::of(&url(other)).is_none(), "{other}");
        }
    }

    #[test]
    fn a_feed_is_generated_only_if_the_head_of_its_own_page_names_it() {
        let feed = |href| format!("<link rel=alternate type=application/rss+xml href='{href}'>");
        let head = ["/blog/a/feed/", "/?feed=rss2&amp;p=4", "/comments/feed/", "/blog/ab/feed/"].map(feed).concat();
        let html = format!("<head>{head}</head><body>{}<a href=feed/>Feed</a></body>", feed("/blog/a/feed/"));
        let are_generated: Vec<bool> =
            origins("/blog/a/", &html).iter().map(|one| *one == LinkOrigin::PageFeed).collect();
        assert_eq!(are_generated, [true, true, false, false, false, false]);
    }

    #[test]
    fn feeds_of_one_kind_share_a_name() {
        let kind = |name| kind_of_feed(&url(name));
        assert_eq!(kind("/2020/01/a/feed/"), kind("/2021/12/b/feed"));
        assert_eq!(kind("/?feed=rss2&p=1"), kind("/?feed=rss2&p=2"));
        let kinds =
            ["/feed/", "/a/feed/", "/blog/a/feed/", "/blog/tag/a/feed/", "/blog/author/a/feed/", "/?feed=rss2&cat=1"];
        assert_eq!(std::collections::BTreeSet::from(kinds.map(kind)).len(), kinds.len());
    }
}
