//! Edits to WordPress content, which keep its blocks valid.
//!
//! The editor renders each block again from its attributes, and calls it broken if the stored HTML differs. Some
//! attributes are read from that HTML, and others from the JSON in the block's opening comment.
//!
//! What may be done to a link depends on its block:
//!
//! | in | a link is | |
//! | --- | --- | --- |
//! | paragraphs, headings, lists, tables, quotes, captions, custom HTML, classic content | changed or removed | |
//! | a button, a linked image, a navigation link | changed, and removed only on your order | its label or picture stays |
//! | another maker's block outside its paragraphs, a social link, a shortcode's attribute | changed, never removed | it needs an address |
//! | a file block, or any block that repeats the address in its settings | changed in every copy at once, never removed | |
//! | `[code]`, `[sourcecode]`, `[raw]`, `[embed]` | left alone, as is text | |
//!
//! Text in a shortcode's attributes, or that a block repeats in its settings, is held.

use std::ops::Range;

use crate::edit::{Edit, EditResult, html, minimal};
use crate::parse::wordpress_settings::{block_comment, shortcode};
use crate::spanned_json::SpannedJsonString;
use crate::{Element, Link, LinkKind, Page, spanned_json};

/// Elements whose content is free text in any block, where a link may come and go.
const RICH_TEXT: [&str; 14] =
    ["p", "li", "td", "th", "dd", "dt", "cite", "figcaption", "h1", "h2", "h3", "h4", "h5", "h6"];
/// Blocks whose HTML is their only content.
const FREE_HTML: [&str; 6] = ["html", "freeform", "shortcode", "preformatted", "verse", "details"];

struct WordPressBlock<'p> {
    name: &'p str,
    span: Range<usize>,
    /// The string values in the JSON of the block's comment.
    strings: Vec<SpannedJsonString>,
}

/// Returns the blocks around `offset`, innermost first.
fn blocks_at(page: &Page, offset: usize) -> Result<Vec<WordPressBlock<'_>>, String> {
    let (mut open, mut around) = (Vec::new(), Vec::new());
    for comment in block_comment().captures_iter(&page.source).filter(|comment| comment.get(4).is_none()) {
        if comment.get(1).is_none() {
            open.push(comment);
        } else if let Some(opener) = open.pop() {
            around.push((comment.get_match().end(), opener));
        }
    }
    around.extend(open.into_iter().rev().map(|opener| (page.source.len(), opener)));
    around.retain(|(end, opener)| (opener.get_match().start()..*end).contains(&offset));
    let mut blocks = Vec::new();
    for (end, opener) in around {
        let name = &page.source[opener.get(2).map_or(0..0, |name| name.range())];
        let mut strings = Vec::new();
        if let Some(settings) = opener.get(3) {
            let parsed = spanned_json::parse(settings.as_str())
                .map_err(|_| format!("the {name} block's settings are damaged"))?;
            let spanned = |string| SpannedJsonString::new(&page.source, settings.start(), string);
            strings.extend(spanned_json::strings(&parsed).into_iter().map(spanned));
        }
        blocks.push(WordPressBlock { name, span: opener.get_match().start()..end, strings });
    }
    Ok(blocks)
}

/// Refuses where a block's settings repeat `text`, or where a shortcode gives it another meaning.
fn ensure_editable(page: &Page, offset: usize, text: &str) -> Result<(), String> {
    ensure_outside_shortcode(page, offset)?;
    let escaped = htmlize::escape_attribute(text);
    let repeats = |block: &&WordPressBlock| {
        block.strings.iter().any(|string| string.value.contains(text) || string.value.contains(&*escaped))
    };
    match blocks_at(page, offset)?.iter().find(repeats) {
        Some(block) => Err(format!("the {} block keeps a second copy in its settings", block.name)),
        None => Ok(()),
    }
}

fn ensure_outside_shortcode(page: &Page, offset: usize) -> Result<(), String> {
    if shortcode().find_iter(&page.source).any(|found| found.range().contains(&offset)) {
        return Err("it is part of a shortcode".into());
    }
    Ok(())
}

pub(super) fn replace_text(page: &Page, range: Range<usize>, new: &str) -> EditResult {
    let offset = page.text.source_offset(range.start);
    ensure_editable(page, offset, &page.text[range.clone()])?;
    let is_previewed =
        |block: &WordPressBlock| block.name == "file" && page.source[block.span.clone()].contains("<object");
    if blocks_at(page, offset)?.first().is_some_and(is_previewed) {
        return Err("the file block repeats its name in its preview".into());
    }
    html::replace_text(page, range, new)
}

pub(super) fn replace_in_attribute(
    page: &Page,
    element: Element,
    name: &str,
    range: Range<usize>,
    new: &str,
) -> EditResult {
    let old = element.attribute(name).and_then(|value| value.get(range.clone())).unwrap_or_default();
    ensure_editable(page, element.start_tag().start, old)?;
    html::replace_in_attribute(page, element, name, range, new)
}

/// Gives a link another address. If a block keeps it in its settings, that and every copy in its HTML change together.
pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    ensure_outside_shortcode(page, link.span.start)?;
    let (old, blocks) = (written_address(page, link), blocks_at(page, link.span.start)?);
    // WordPress puts `https://` before a social link that has no scheme.
    if blocks.first().is_some_and(|block| block.name.starts_with("social-link")) && !new.contains("://") {
        return Err("a social link needs an absolute address".into());
    }
    let mut edits = html::retarget(page, link, new)?;
    for block in &blocks {
        let (copies, others): (Vec<&SpannedJsonString>, _) =
            block.strings.iter().partition(|string| string.value == old);
        let links_to_it = |html: &str| html.contains("href=") && htmlize::unescape(html).contains(&*old);
        if others.iter().any(|string| links_to_it(&string.value)) {
            return Err(format!("the {} block keeps a second copy in its settings", block.name));
        }
        if copies.is_empty() && block.name != "file" {
            continue;
        }
        edits.extend(copies.iter().map(|copy| copy.edit(&minimal(&old, 0..old.len(), new), escape_setting)));
        let in_block = page.links.iter().filter(|twin| block.span.contains(&twin.span.start));
        for twin in in_block.filter(|twin| written_address(page, twin) == old) {
            edits.extend(html::retarget(page, twin, new)?);
        }
    }
    if let Some(block) = blocks.first() {
        edits.extend(retarget_derived(page, block, &old, new, &edits)?);
    }
    edits.sort_by_key(|edit| edit.span.start);
    edits.dedup();
    // Such a link is a picture in a feed, where nothing resolves a path.
    let is_edited = |picture: &Link| edits.iter().any(|edit| picture.span.contains(&edit.span.start));
    let mut pictures = page.links.iter().filter(|other| other.kind == LinkKind::Image && other.span != link.span);
    if link.kind == LinkKind::Anchor && old.contains("://") && !new.contains("://") && pictures.any(is_edited) {
        return Err("its block makes the link from a picture's address, which must stay absolute".into());
    }
    Ok(edits)
}

/// Changes the attributes that the editor makes from this address, as an old gallery makes each link from its picture.
/// Where it is not known which is made from which, the repair is refused.
fn retarget_derived(page: &Page, block: &WordPressBlock, old: &str, new: &str, made: &[Edit]) -> EditResult {
    let is_edited =
        |span: Range<usize>| made.iter().any(|edit| span.start <= edit.span.start && edit.span.end <= span.end);
    let is_in_settings = block.strings.iter().any(|string| string.value == old);
    let refusal =
        || Err(format!("the {} block repeats the address in a way that only the editor can change", block.name));
    let change = minimal(old, 0..old.len(), new);
    let mut edits = Vec::new();
    for element in page.elements().filter(|element| block.span.contains(&element.start_tag().start)) {
        for (name, value) in element.attributes().filter(|(_, value)| value.contains(old)) {
            if element.attribute_span(name).is_some_and(is_edited) {
                continue;
            }
            if block.name == "gallery" && value == old {
                edits.extend(html::replace_in_attribute(page, element, name, change.span.clone(), &change.text)?);
            } else if name == "style" && !FREE_HTML.contains(&block.name) || block.name.contains('/') && value == old {
                return refusal();
            }
        }
        // An embed shows the address of its settings as its text.
        if is_in_settings && element.name() == "div" && element.text() == old {
            return refusal();
        }
    }
    Ok(edits)
}

pub(super) fn unlink(page: &Page, link: &Link) -> EditResult {
    let anchor = page.element(link.element);
    ensure_editable(page, link.span.start, &written_address(page, link))?;
    if anchor.attribute("class").is_some_and(|classes| classes.contains("button") || classes.contains("wp-block-")) {
        return Err("the link is a button or part of a block, which needs an address".into());
    }
    if let Some(block) = blocks_at(page, link.span.start)?.first() {
        let mut within = anchor.self_and_ancestors().take_while(|around| around.start_tag().start > block.span.start);
        // An old gallery is a list, in which only the captions are free text.
        let is_rich =
            |name: &str| if block.name == "gallery" { name == "figcaption" } else { RICH_TEXT.contains(&name) };
        let is_text = within.any(|around| is_rich(around.name())) && !matches!(block.name, "button" | "file");
        // Another maker's block may build its own link around a heading, but then gives it a class.
        let is_plain = !block.name.contains('/')
            || anchor.attribute("class").is_none() && anchor.self_and_ancestors().any(|around| around.name() == "p");
        if !(is_text && is_plain || FREE_HTML.contains(&block.name)) {
            return Err(format!("the {} block would be invalid without its link", block.name));
        }
    }
    html::unlink(page, link)
}

/// Takes the address from a button block, or the link from around an image block's picture. Both stay valid.
pub(super) fn unlink_button_or_image(page: &Page, link: &Link) -> EditResult {
    let anchor = page.element(link.element);
    ensure_editable(page, link.span.start, &written_address(page, link))?;
    let has_picture = anchor.descendants().any(|inner| inner.name() == "img");
    match blocks_at(page, link.span.start)?.first().map(|block| block.name) {
        Some("button") => {
            let tag = &page.source[anchor.start_tag().start..link.span.start];
            let name = regex::regex!(r#"\s+href="$"#).find(tag).ok_or("the button is not as the editor writes it")?;
            Ok(vec![Edit::removal(anchor.start_tag().start + name.start()..link.span.end + 1)])
        }
        None | Some("image" | "paragraph" | "html" | "freeform") if has_picture => html::unlink(page, link),
        _ => Err("its block needs an address".into()),
    }
}

fn written_address<'p>(page: &'p Page, link: &Link) -> std::borrow::Cow<'p, str> {
    htmlize::unescape_attribute(&page.source[link.span.clone()])
}

/// Escapes a block's setting as the editor does, so that nothing in it can end the comment.
pub(super) fn escape_setting(text: &str) -> String {
    let escape = |character: char| match character {
        '<' | '>' | '&' | '"' | '\\' => format!("\\u{:04x}", character as u32),
        _ => spanned_json::escape(character.encode_utf8(&mut [0; 4])),
    };
    text.chars().map(escape).collect::<String>().replace("--", r"\u002d\u002d")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Syntax, edit};

    fn block(name: &str, settings: &str, html: &str) -> String {
        format!("<!-- wp:{name} {settings}-->\n{html}\n<!-- /wp:{name} -->")
    }

    fn file(in_settings: &str, in_html: &str) -> String {
        let html = format!(
            "<div class=\"wp-block-file\"><object data=\"{in_html}\"></object><a href=\"{in_html}\">Old</a>\
             <a href=\"{in_html}\" class=\"wp-block-file__button\" download>Download</a></div>"
        );
        block("file", &format!("{{\"id\":4,\"href\":\"{in_settings}\"}} "), &html)
    }

    fn edited(source: &str, repair: impl Fn(&Page) -> EditResult) -> Result<String, String> {
        let page = Page::sample_stored(source, Syntax::WordPress);
        Ok(edit::apply(source, [repair(&page)?.as_slice()]).0)
    }

    fn unlinked(source: &str) -> Result<String, String> {
        edited(source, |page| unlink(page, page.links.iter().find(|link| link.attribute == Some("href")).unwrap()))
    }

    #[test]
    fn a_link_in_running_text_can_be_removed() {
        let link = "<a href=\"/gone\">text</a>";
        for source in [
            format!("Classic {link}."),
            block("group", "{\"layout\":{\"type\":\"flex\"}} ", &block("paragraph", "", &format!("<p>{link}</p>"))),
            block("image", "", &format!("<figure><img src=\"/a.png\"><figcaption>{link}</figcaption></figure>")),
            block("html", "", link),
            format!("<!-- wp:spacer {{\"a\":\"/gone\"}} /-->[caption id=\"a\"]{link}[/caption]"),
        ] {
            assert_eq!(unlinked(&source), Ok(source.replace(link, "text")));
        }
    }

    #[test]
    fn a_link_that_its_block_needs_stays() {
        for source in [
            block("button", "", "<div><a class=\"wp-block-button__link\" href=\"/gone\">Go</a></div>"),
            block("button", "", "<div><a href=\"/gone\">Go</a></div>"),
            block("image", "", "<figure><a href=\"/gone\"><img src=\"/a.png\"></a></figure>"),
            block("acme/card", "", "<h3><a href=\"/gone\">Title</a></h3>"),
            block(
                "acme/faq",
                "{\"answer\":\"\\u003ca href=\\u0022/gone\\u0022\\u003e\"} ",
                "<p><a href=\"/gone\">a</a></p>",
            ),
            file("/gone", "/gone"),
            "[code]<a href=\"/gone\">a</a>[/code]".into(),
        ] {
            assert!(unlinked(&source).is_err(), "{source}");
        }
    }

    #[test]
    fn on_an_order_a_button_and_a_picture_lose_their_link_and_stay() {
        let on_order = |source: &str| edited(source, |page| unlink_button_or_image(page, &page.links[0]));
        let button = block("button", "", "<div><a class=\"wp-block-button__link\" href=\"/gone\">Go</a></div>");
        assert_eq!(on_order(&button), Ok(button.replace(" href=\"/gone\"", "")));
        let image = |figure| block("image", "", &format!("<figure>{figure}</figure>"));
        assert_eq!(on_order(&image("<a href=\"/gone\"><img src=\"/a.png\"></a>")), Ok(image("<img src=\"/a.png\">")));
        assert!(on_order(&file("/gone", "/gone")).is_err());
    }

    #[test]
    fn a_file_block_changes_its_address_everywhere_at_once() {
        let before = file(r"https:\/\/example.com\/a.pdf?a\u0026b", "https://example.com/a.pdf?a&amp;b");
        let page = Page::sample_stored(&before, Syntax::WordPress);
        let repairs: Vec<_> = page.links[1..].iter().map(|link| retarget(&page, link, "/a.pdf?a&b").unwrap()).collect();
        let (after, taken) = edit::apply(&before, repairs.iter().map(Vec::as_slice));
        assert_eq!((after, taken), (file(r"\/a.pdf?a\u0026b", "/a.pdf?a&amp;b"), vec![true, true]));
    }

    #[test]
    fn an_old_gallerys_link_changes_with_its_picture_or_not_at_all() {
        let gallery = |address: &str| {
            let item = format!("<a href=\"{address}\"><img src=\"{address}\" data-full-url=\"{address}\"/></a>");
            block("gallery", "{\"linkTo\":\"file\"} ", &format!("<ul><li><figure>{item}</figure></li></ul>"))
        };
        let before = gallery("http://example.com/a.png");
        let repointed = |new: &str| edited(&before, |page| retarget(page, &page.links[0], new));
        assert_eq!(repointed("https://example.com/a.png"), Ok(gallery("https://example.com/a.png")));
        assert!(repointed("/a.png").is_err() && unlinked(&before).is_err());
    }

    #[test]
    fn an_address_that_the_editor_repeats_elsewhere_stays() {
        for source in [
            block("media-text", "", "<figure style=\"background-image:url(/old)\"><img src=\"/old\"/></figure>"),
            block("acme/card", "", "<div data-href=\"/old\"><a href=\"/old\">a</a></div>"),
            block("embed", "{\"url\":\"/old\"} ", "<div>\n/old\n</div><figcaption><a href=\"/old\">a</a></figcaption>"),
        ] {
            assert!(edited(&source, |page| retarget(page, page.links.last().unwrap(), "/new")).is_err(), "{source}");
        }
    }

    #[test]
    fn a_social_link_stays_absolute() {
        let source =
            block("social-link", "{\"url\":\"https://example.com/a\"} ", "<a href=\"https://example.com/a\">a</a>");
        assert!(edited(&source, |page| retarget(page, &page.links[0], "/a")).is_err());
    }

    #[test]
    fn text_that_is_kept_twice_or_in_a_shortcode_is_held() {
        let replaced = |source: &str| {
            edited(source, |page| replace_text(page, page.text.find("Old").map(|at| at..at + 3).unwrap(), "New"))
        };
        assert_eq!(replaced("[note]Old[/note]").unwrap(), "[note]New[/note]");
        for source in
            [block("acme/faq", "{\"q\":[\"Old\"]} ", "<p>Old</p>"), file("/a", "/a"), "[gallery title=\"Old\"]".into()]
        {
            assert!(replaced(&source).is_err(), "{source}");
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(200))]
        #[test]
        fn settings_and_html_agree_on_any_new_address(new in "/a[a>&\"\\\\é} -]{0,8}z") {
            let after = edited(&file("/old", "/old"), |page| retarget(page, &page.links[1], &new)).unwrap();
            let page = Page::sample_stored(&after, Syntax::WordPress);
            prop_assert!(page.links.len() == 3 && page.links.iter().all(|link| written_address(&page, link) == new));
            prop_assert_eq!(&blocks_at(&page, page.links[0].span.start).unwrap()[0].strings[0].value, &new);
        }
    }
}
