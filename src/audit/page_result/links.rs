//! A page's links, in a form that outlasts the page: where each leads, and whether it may be followed.

use std::borrow::Cow;
use std::collections::VecDeque;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::regex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_base::mistyped_address::is_mistyped;
use sitemend_crawl::is_destructive_label;
use sitemend_crawl::link_graph::anchors::names_an_element;
use sitemend_crawl::link_graph::generated_links::{LinkOrigin, LinkOrigins};
use sitemend_crawl::link_graph::traps::TrailOrigin;
use sitemend_page::{Link, LinkKind, Page, ReferrerPolicy};
use url::Url;

use super::packed_strings::PackedStrings;

/// The characters that a URL escapes in its fragment.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Default, Deserialize, Serialize)]
pub struct PageLinks {
    /// The distinct absolute addresses, without fragments.
    pub targets: PackedStrings,
    /// The links, in the page's order.
    links: Vec<PackedLink>,
    /// The fragment of each link that has one.
    fragments: PackedStrings,
    /// The position of each link. This and `excerpts` are empty until the links are [located](Self::locate).
    positions: Vec<LinkPosition>,
    excerpts: PackedStrings,
    pub trail_origin: TrailOrigin,
    /// The page names its canonical address.
    pub has_canonical: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct PackedLink {
    /// An index into [`PageLinks::targets`].
    pub target: u32,
    pub kind: LinkKind,
    has_fragment: bool,
    /// The fragment promises an element on the target.
    pub needs_anchor: bool,
    /// The link is not requested, because a click on it would pay or act, or no reader meets it.
    pub is_passed_over: bool,
    /// The page shows a fault unless the target is an image, a stylesheet or a script.
    pub needs_file: bool,
    pub referrer_policy: ReferrerPolicy,
    pub origin: LinkOrigin,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct LinkPosition {
    pub line: u32,
    pub column: u32,
    /// Only the page as Chrome built it has the link.
    pub rendered: bool,
}

/// One of a page's links, with its texts.
pub struct UnpackedLink<'a> {
    pub packed: PackedLink,
    pub target: &'a str,
    pub fragment: Option<&'a str>,
    /// The position and the excerpt, if the links have been located.
    pub location: Option<(LinkPosition, &'a str)>,
}

impl PageLinks {
    /// Lists the links without locating them. Most are known to work by the time that they are recorded.
    pub fn of(page: &Page, is_logged_in: bool) -> Self {
        let mut origins = LinkOrigins::new(page);
        let (policy, is_error_page) = (page.referrer_policy(), is_error_page(&page.url));
        let pack = |link: &Link| PackedLink {
            target: link.target,
            kind: link.kind,
            has_fragment: link.fragment.is_some(),
            needs_anchor: promises_anchor(page, link),
            is_passed_over: (is_passed_over(page, link) || is_logged_in && is_labelled_as_action(page, link))
                && !is_mistyped(page.target(link))
                || is_error_page && depends_on_address(page, link),
            needs_file: needs_file(page, link),
            referrer_policy: page.referrer_policy_of(link).unwrap_or(policy),
            origin: origins.of(link),
        };
        Self {
            targets: page.targets.iter().collect(),
            links: page.links.iter().map(pack).collect(),
            fragments: page.links.iter().filter_map(|link| link.fragment.as_deref()).collect(),
            trail_origin: TrailOrigin::of(page),
            has_canonical: page.canonical.is_some(),
            ..Self::default()
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = UnpackedLink<'_>> {
        let targets: Vec<&str> = self.targets.iter().collect();
        let mut fragments = self.fragments.iter();
        let mut locations = self.positions.iter().copied().zip(self.excerpts.iter());
        self.links.iter().map(move |&packed| UnpackedLink {
            packed,
            target: targets[packed.target as usize],
            fragment: if packed.has_fragment { fragments.next() } else { None },
            location: locations.next(),
        })
    }

    /// Gives every link its position and excerpt, so that the page is no longer needed.
    pub fn locate(&mut self, page: &Page) {
        if self.excerpts.is_empty() {
            page.links.iter().for_each(|link| self.push_location(page, link, false));
        }
    }

    /// Locates the links of a rendered page. A link that the `served` page has too gets its position there.
    pub(crate) fn locate_rendered(&mut self, rendered: &Page, served: Option<&Page>) {
        let mut twins: FxHashMap<Url, VecDeque<&Link>> = FxHashMap::default();
        if let Some(served) = served {
            served.links.iter().for_each(|link| twins.entry(served.address(link)).or_default().push_back(link));
        }
        for link in &rendered.links {
            let twins = twins.get_mut(&rendered.address(link));
            let twin = twins.and_then(|left| if left.len() > 1 { left.pop_front() } else { left.front().copied() });
            match served.zip(twin) {
                Some((served, twin)) => self.push_location(served, twin, false),
                None => self.push_location(rendered, link, true),
            }
        }
    }

    fn push_location(&mut self, page: &Page, link: &Link, rendered: bool) {
        let (position, excerpt) = location_of(page, link, rendered);
        self.positions.push(position);
        self.excerpts.push(&excerpt);
    }

    /// Whether links that came from the cache or a worker are located, and point past no end.
    pub fn is_consistent(&self) -> bool {
        [&self.targets, &self.fragments, &self.excerpts].into_iter().all(PackedStrings::is_consistent)
            && [self.positions.len(), self.excerpts.len()] == [self.links.len(); 2]
            && self.links.iter().all(|link| (link.target as usize) < self.targets.len())
            && self.targets.iter().all(|target| {
                target.starts_with("http://")
                    || target.starts_with("https://")
                    || Url::parse(target).is_ok_and(|url| is_mistyped(&url))
            })
    }
}

impl<'a> UnpackedLink<'a> {
    /// Returns the target with the link's fragment.
    pub fn address(&self) -> Cow<'a, str> {
        address(self.target, self.fragment)
    }
}

/// Returns the position and the excerpt of one of the page's links.
pub(crate) fn location_of(page: &Page, link: &Link, rendered: bool) -> (LinkPosition, String) {
    let (line, column) = page.line_and_column(link.span.start);
    (LinkPosition { line, column, rendered }, page.link_excerpt(link))
}

/// Spells an address as a [`Url`] with that fragment would, without parsing it.
fn address<'t>(target: &'t str, fragment: Option<&str>) -> Cow<'t, str> {
    let Some(fragment) = fragment else { return target.into() };
    [target, "#", &Cow::from(utf8_percent_encode(fragment, ESCAPED))].concat().into()
}

/// Whether someone pays for the click, a script turns it into a POST, or it asks "Are you sure?".
fn is_passed_over(page: &Page, link: &Link) -> bool {
    link.kind == LinkKind::Anchor
        && page.element(link.element).attributes().any(|(name, value)| match name {
            "rel" => value.split([' ', ',', '\t', '\n']).any(|word| word.eq_ignore_ascii_case("sponsored")),
            "data-method" | "data-turbo-method" => !value.eq_ignore_ascii_case("get"),
            "data-confirm" | "data-turbo-confirm" | "hx-confirm" => true,
            "hx-delete" | "hx-post" | "hx-put" | "hx-patch" => true,
            "onclick" => value.contains("confirm("),
            _ => false,
        })
}

/// Whether the page is what a host shows in place of others, such as `/404.html`.
fn is_error_page(url: &Url) -> bool {
    let name = url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_folder_at_top = url.path().matches('/').count() <= 3;
    matches!(name.split_once('.'), Some(("403" | "404" | "410" | "500" | "50x" | "503", _)))
        || matches!(name, "404" | "not-found" | "page-not-found") && is_folder_at_top
}

/// Whether the link is about the page's own address, or rests on a `<base>` for a site that is published elsewhere.
fn depends_on_address(page: &Page, link: &Link) -> bool {
    let base_folder = &page.base.path()[..page.base.path().rfind('/').unwrap_or(0)];
    link.kind == LinkKind::Related
        || page.base != page.url && page.written_address(link).starts_with('#')
        || !page.url.path().starts_with(base_folder) && page.target(link).origin() == page.url.origin()
}

/// A counting pixel does its job whatever it is answered, and so does a lazy image's placeholder.
fn needs_file(page: &Page, link: &Link) -> bool {
    let element = page.element(link.element);
    let is_unseen = |(name, value): (&str, &str)| match name {
        "width" | "height" => matches!(value.trim_end_matches("px"), "0" | "1"),
        "style" => regex!(r"(?-u)(^|[; ])(width|height): *[01](px)? *(;|$)").is_match(value),
        _ => link.attribute == Some("src") && name.starts_with("data-") && name.ends_with("src"),
    };
    match link.kind {
        LinkKind::Image if page.uses_symbol(link) => false,
        LinkKind::Image => element.name() != "img" || !(element.is_hidden() || element.attributes().any(is_unseen)),
        LinkKind::Script => element.attribute("type").is_none_or(|kind| kind == "module" || kind.contains("script")),
        kind => kind == LinkKind::Stylesheet,
    }
}

/// Whether a link to the site says "Log out" or "Delete", whatever its address is.
fn is_labelled_as_action(page: &Page, link: &Link) -> bool {
    let (anchor, target) = (page.element(link.element), &page.targets[link.target as usize]);
    // A manual's contents may have an entry "Delete", which leads to a heading.
    link.kind == LinkKind::Anchor
        && link.fragment.is_none()
        && target.host() == page.url.host()
        && (is_destructive_label(&anchor.text()) || anchor.attribute("aria-label").is_some_and(is_destructive_label))
}

/// Whether the link promises an element named as its fragment. A fragment that a script handles is only a label.
fn promises_anchor(page: &Page, link: &Link) -> bool {
    let is_control = || {
        page.element(link.element).attributes().any(|(name, value)| match name {
            "role" => matches!(value, "button" | "tab" | "menuitem"),
            name => matches!(name, "onclick" | "aria-controls" | "aria-haspopup" | "data-toggle" | "data-bs-toggle"),
        })
    };
    (link.kind == LinkKind::Anchor || page.uses_symbol(link))
        && link.fragment.as_deref().is_some_and(names_an_element)
        && !(page.targets[link.target as usize] == page.url && is_control())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn an_address_is_spelt_as_its_url_would_be(fragment in "[ -~\u{0}\u{7f}é\u{1f600}]{0,12}") {
            let mut url = Url::parse("https://a.example/b?c").unwrap();
            let spelt = address(url.as_str(), Some(&fragment)).into_owned();
            url.set_fragment(Some(&fragment));
            prop_assert_eq!(spelt, url.as_str());
        }
    }
}
