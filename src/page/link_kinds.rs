//! Which attributes of which elements are links, and of what kind.
//!
//! Besides the usual attributes, these are links:
//!
//! - `og:image`, `twitter:image`, `og:video`, `og:audio` and their like;
//! - `data-src`, `data-srcset`, `data-lazy`, `data-lazy-src`, `data-lazy-srcset` and `data-original` of an image,
//!   `data-src` of a frame, and `data-bg`. A bare file name and a value with a placeholder such as `{width}` are left
//!   out, since a script completes them.
//!
//! These are not: fallback images and files inside `<object data>`, `<video>` and `<audio>`, and `<script nomodule>`.

use serde::{Deserialize, Serialize};

use crate::tree::tags;
use crate::{Element, Page};

/// The attributes that hold an address on some element.
pub(crate) const LINK_ATTRIBUTES: &[&str] = &[
    "href",
    "xlink:href",
    "src",
    "srcset",
    "imagesrcset",
    "poster",
    "data",
    "background",
    "cite",
    "longdesc",
    "content",
    "style",
    "data-src",
    "data-srcset",
    "data-lazy-src",
    "data-lazy-srcset",
    "data-original",
    "data-lazy",
    "data-bg",
];

/// The properties that name the picture which is shown where the page is shared or pinned.
const PREVIEW_IMAGES: [&str; 6] = [
    "og:image",
    "og:image:url",
    "og:image:secure_url",
    "twitter:image",
    "twitter:image:src",
    "msapplication-tileimage",
];
const PREVIEW_MEDIA: [&str; 6] =
    ["og:video", "og:video:url", "og:video:secure_url", "og:audio", "og:audio:url", "og:audio:secure_url"];
const IMAGE_ENDINGS: [&str; 7] = ["avif", "gif", "jpeg", "jpg", "png", "svg", "webp"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LinkKind {
    /// `<a>` or `<area>`.
    Anchor,
    Frame,
    /// `<meta http-equiv="refresh">`.
    Refresh,
    /// A canonical, a translation, a feed, a cited source: a document that this one points to.
    Related,
    Stylesheet,
    Script,
    Image,
    /// Media, fonts, icons and whatever else a page loads.
    Asset,
}

impl LinkKind {
    /// Whether it may lead to another page.
    pub fn is_document(self) -> bool {
        matches!(self, Self::Anchor | Self::Frame | Self::Refresh | Self::Related)
    }

    /// Whether a web page in its place would not work.
    pub fn is_file(self) -> bool {
        matches!(self, Self::Image | Self::Stylesheet | Self::Script)
    }
}

/// Returns the kind of link that the attribute makes, if it makes one.
pub(crate) fn kind_of(element: Element, attribute: &str, value: &str) -> Option<LinkKind> {
    use LinkKind::*;
    Some(match (attribute, element.name()) {
        ("href", "a" | "area" | tags::SETTING | tags::LINK) | ("xlink:href", "a") => Anchor,
        ("href", "link") => kind_of_link_element(element)?,
        ("href" | "xlink:href", "use" | "image") | ("src", "img" | tags::IMAGE | tags::LINK) => Image,
        ("src", "input") if element.has_token("type", "image") => Image,
        ("src", "script") if element.attribute("nomodule").is_none() => Script,
        ("src", "iframe" | "frame") if element.attribute("srcdoc").is_none() => Frame,
        ("src", "video" | "audio" | "source" | "track" | "embed") | ("data", "object") | ("style", _) => Asset,
        ("srcset", "img" | "source") | ("imagesrcset", "link") | ("poster", "video") => Image,
        ("background", "body" | "table" | "td" | "th" | "tr") => Image,
        ("cite", "blockquote" | "q" | "del" | "ins") | ("longdesc", "img") if is_address(value) => Related,
        ("content", "meta") => kind_of_meta_element(element, value)?,
        (_, "img" | "source") if attribute.starts_with("data-") && is_lazy_image(element, attribute, value) => Image,
        ("data-bg", _) if has_image_ending(value) && is_lazy_image(element, attribute, value) => Image,
        ("data-src", "iframe") if is_lazy_image(element, attribute, value) => Frame,
        _ => return None,
    })
}

/// Hints, and endpoints for machines (`pingback`, `webmention`, an API), are no links to a reader.
fn kind_of_link_element(link: Element) -> Option<LinkKind> {
    const ASSETS: [&str; 8] = [
        "icon",
        "apple-touch-icon",
        "apple-touch-icon-precomposed",
        "mask-icon",
        "image_src",
        "manifest",
        "preload",
        "modulepreload",
    ];
    const RELATED: [&str; 7] = ["canonical", "alternate", "next", "prev", "amphtml", "license", "help"];
    let is_for_machines = link.attribute("type").is_some_and(|kind| kind.contains("json") || kind.contains("oembed"));
    if link.has_token("rel", "stylesheet") {
        Some(LinkKind::Stylesheet)
    } else if link.has_any_token("rel", &ASSETS) {
        Some(LinkKind::Asset)
    } else {
        (link.has_any_token("rel", &RELATED) && !is_for_machines).then_some(LinkKind::Related)
    }
}

fn kind_of_meta_element(meta: Element, content: &str) -> Option<LinkKind> {
    let names = |known: &[&str]| meta.has_any_token("property", known) || meta.has_any_token("name", known);
    if meta.has_token("http-equiv", "refresh") {
        Some(LinkKind::Refresh)
    } else if !(is_address(content) || has_image_ending(content)) {
        None
    } else if names(&PREVIEW_IMAGES) || meta.has_any_token("itemprop", &["image", "thumbnailUrl"]) {
        Some(LinkKind::Image)
    } else {
        names(&PREVIEW_MEDIA).then_some(LinkKind::Asset)
    }
}

/// Whether a script will load the value as it stands. Some scripts fill in a width, or put a folder before a name.
fn is_lazy_image(image: Element, attribute: &str, value: &str) -> bool {
    let first = value.split_ascii_whitespace().next().unwrap_or_default();
    let is_loaded = image.attribute(if attribute.ends_with("srcset") { "srcset" } else { "src" }) == Some(value);
    let is_plain = ["/", "http://", "https://"].iter().any(|start| first.starts_with(start))
        || first.contains('/') && has_image_ending(first);
    is_plain && !is_loaded && !value.contains(['{', '$', '<', '[']) && !value.contains("%7B")
}

fn has_image_ending(address: &str) -> bool {
    let ending = address.split(['?', '#']).next().and_then(|path| path.trim_end().rsplit_once('.'));
    ending.is_some_and(|(_, ending)| IMAGE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Whether free text holds an address. Authors often put a name or a description in its place.
fn is_address(value: &str) -> bool {
    !value.trim().contains(' ') && (value.contains('/') || value.contains(".htm"))
}

/// Whether the page has an element that can hold [fallback content](is_unused_fallback).
pub(crate) fn may_have_fallbacks(page: &Page) -> bool {
    page.has_element(&["object", "video", "audio"])
}

/// Whether the element stands in for one around it that every browser shows itself.
pub(crate) fn is_unused_fallback(element: Element) -> bool {
    element.self_and_ancestors().skip(1).any(|outer| match outer.name() {
        "video" | "audio" if element.name() == "source" => outer.attribute("src").is_some(),
        "video" | "audio" => element.name() != "track",
        "object" => {
            let needs_plugin = |data: &str| {
                let plugin = outer.attribute("type").is_some_and(|kind| kind.starts_with("application/x-"));
                plugin || data.to_ascii_lowercase().contains(".swf") || outer.attribute("classid").is_some()
            };
            outer.attribute("data").is_some_and(|data| !data.trim().is_empty() && !needs_plugin(data))
        }
        _ => false,
    })
}
