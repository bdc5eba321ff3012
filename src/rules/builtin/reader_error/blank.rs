//! Recognises pages with nothing to read.

use sitemend_page::{Element, Link, LinkKind, Page};

const MOUNTS: &[&str] = &["app", "root", "__next", "__nuxt", "___gatsby", "svelte", "q-app", "app-root"];
const FRAME: &[&str] = &["header", "footer", "nav", "aside"];
/// More letters than this, outside the theme's frame, are content.
const PLACEHOLDER_LETTERS: usize = 24;

/// Whether the page has nothing to read or look at, and no redirect to somewhere else.
pub fn is_blank(page: &Page) -> bool {
    let is_invisible = |c: char| c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200d}' | '\u{feff}');
    let leads_on_or_shows =
        |link: &Link| matches!(link.kind, LinkKind::Refresh | LinkKind::Anchor) || link.attribute == Some("style");
    page.text[page.body().text_range()].chars().all(is_invisible)
        && !page.elements().any(is_visual)
        && !page.links.iter().any(leads_on_or_shows)
}

/// Whether the place for an app holds nothing, or still says "Loading…", and the page has no other content.
pub fn is_unmounted(page: &Page) -> bool {
    let outside_frame = |element: Element| !element.self_and_ancestors().any(|around| FRAME.contains(&around.name()));
    let body = page.body().text_range();
    let letters = page.text[body.clone()].char_indices().filter(|(_, c)| c.is_alphanumeric());
    let mut content = letters.filter(|(at, _)| outside_frame(page.element_at_text(body.start + at)));
    let is_empty_mount = |element: Element| {
        let is_mount = element.name() == "main" || MOUNTS.contains(&element.attribute("id").unwrap_or(element.name()));
        let waits = |text: String| text.is_empty() || text.ends_with("...") || text.ends_with('…') || text == "Loading";
        is_mount && waits(element.text())
    };
    content.nth(PLACEHOLDER_LETTERS).is_none()
        && page.elements().any(is_empty_mount)
        && !page.elements().any(|element| is_visual(element) && outside_frame(element))
        && !page.links.iter().any(|link| link.kind == LinkKind::Refresh)
}

/// Whether the element shows something without any text.
pub(super) fn is_visual(element: Element) -> bool {
    match element.name() {
        "input" => !element.has_token("type", "hidden"),
        "img" | "iframe" if element.self_and_ancestors().any(|around| around.name() == "noscript") => false,
        "img" | "svg" | "video" | "audio" | "canvas" | "iframe" | "frame" | "embed" | "object" | "textarea"
        | "select" | "button" | "math" | "model-viewer" => true,
        _ => false,
    }
}
