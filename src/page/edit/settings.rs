//! Edits to an address that is a setting and no HTML: a whole value, a block's setting or a shortcode's attribute.

use std::ops::Range;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::regex;

use super::wordpress_blocks::escape_setting;
use super::{Edit, EditResult, minimal};
use crate::parse::wordpress_settings::{self, AddressSetting, SettingSpelling};
use crate::{Element, Link, Page, Syntax, entities};

/// These characters would end a shortcode or its attribute.
const IN_SHORTCODE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'\'').add(b'[').add(b']').add(b'<').add(b'>').add(b'\\');
const IN_PACKED_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Why such a link is not unlinked.
pub const ONLY_ON_ORDER: &str = "the link is a menu item, a button or the like, which goes only on a person's order";

fn setting_of(page: &Page, element: Element) -> Result<AddressSetting, String> {
    let (holder, span) = (element.start_tag(), element.attribute_span("href"));
    let mut all = wordpress_settings::find(&page.source).into_iter();
    all.find(|one| one.holder == holder && Some(&one.span) == span.as_ref()).ok_or_else(|| "it is no setting".into())
}

pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    if page.syntax == Syntax::Address {
        return Ok(vec![minimal(&page.source, 0..page.source.len(), new)]);
    }
    let AddressSetting { holder, span, spelling, .. } = setting_of(page, page.element(link.element))?;
    let text = match spelling {
        // WordPress puts `https://` before a social link that has no scheme.
        SettingSpelling::Json(_) if page.source[holder].contains("wp:social-link") && !new.contains(':') => {
            return Err("a social link needs an absolute address".into());
        }
        SettingSpelling::Json(string) => {
            return Ok(vec![string.edit(&minimal(&string.value, 0..string.value.len(), new), escape_setting)]);
        }
        SettingSpelling::PercentEncoded => utf8_percent_encode(new, IN_PACKED_LINK).to_string(),
        SettingSpelling::Attribute => {
            let ampersand = if page.source[span.clone()].contains("&amp;") { "&amp;" } else { "&" };
            utf8_percent_encode(new, IN_SHORTCODE).to_string().replace('&', ampersand)
        }
    };
    Ok(vec![minimal(&page.source, span, &text)])
}

/// Replaces a stretch of a menu item's label.
pub(super) fn replace_in_label(page: &Page, element: Element, range: Range<usize>, new: &str) -> EditResult {
    let label = setting_of(page, element)?.label.ok_or("the setting has no label")?;
    let span = entities::written_range(&label.value, range).ok_or("the text ends within an entity")?;
    Ok(vec![label.edit(&Edit { span, text: htmlize::escape_text(new).into_owned() }, escape_setting)])
}

/// Takes a menu item's address away. WordPress then shows its label as plain text.
pub(super) fn unlink(page: &Page, link: &Link) -> EditResult {
    if page.syntax == Syntax::Address {
        return Ok(vec![Edit::removal(0..page.source.len())]);
    }
    let AddressSetting { holder, span, label, .. } = setting_of(page, page.element(link.element))?;
    let (before, after) = (&page.source[holder.start..span.start], &page.source[span.end + 1..holder.end]);
    let name = regex!(r#",?\s*"url"\s*:\s*"$"#).find(before).filter(|_| label.is_some());
    let name = name.ok_or("its block or shortcode needs an address")?;
    let comma = if name.as_str().starts_with(',') { 0 } else { after.find(',').map_or(0, |at| at + 1) };
    Ok(vec![Edit::removal(holder.start + name.start()..span.end + 1 + comma)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::edit;

    const HOLDERS: [&str; 6] = [
        r#"<!-- wp:navigation-link {"label":"Fish \u0026amp; chips","url":"https:\/\/example.com\/old"} /-->"#,
        r#"<!-- wp:navigation-submenu {"url":"/old","label":"A"} --><!-- /wp:navigation-submenu -->"#,
        r#"<!-- wp:acf/card {"data":{"link":{"url":"/old"}}} /-->"#,
        r#"<p><a href=/other>Call</a> [cta color="red" url="/old"]Ask us[/cta]"#,
        "[et_pb_button button_url=/old button_text='Go']",
        r#"[vc_btn title="Go" link="url:https%3A%2F%2Fexample.com%2Fold|title:Go"]"#,
    ];

    fn parse(source: &str, syntax: Syntax) -> Page {
        Page::sample_stored(source, syntax).with_settings(&[]).unwrap()
    }

    fn edited(source: &str, repair: impl Fn(&Page, &Link) -> EditResult) -> Result<String, String> {
        let page = parse(source, Syntax::WordPress);
        Ok(edit::apply(source, [repair(&page, page.links.last().unwrap())?.as_slice()]).0)
    }

    #[test]
    fn only_a_setting_that_may_be_a_link_is_read_and_only_when_asked() {
        assert!(Page::sample_stored(HOLDERS[0], Syntax::WordPress).links.is_empty());
        for source in [
            r#"[gallery link="file" ids="1,2"]"#,
            r#"[[cta url="/old"]]"#,
            r#"[code][cta url="/old"][/code]"#,
            r#"<!-- wp:embed {"url":"/old"} --><div>/old</div><!-- /wp:embed -->"#,
        ] {
            assert!(parse(source, Syntax::WordPress).links.is_empty(), "{source}");
        }
    }

    #[test]
    fn a_menu_item_loses_its_address_only_on_an_order() {
        assert!(edited(HOLDERS[0], edit::unlink).is_err());
        let unlinked = HOLDERS.map(|source| edited(source, edit::unlink_on_order).ok());
        assert_eq!(unlinked[0].as_deref(), Some(r#"<!-- wp:navigation-link {"label":"Fish \u0026amp; chips"} /-->"#));
        assert!(unlinked[1].as_ref().unwrap().starts_with(r#"<!-- wp:navigation-submenu {"label":"A"} -->"#));
        assert!(unlinked[2..].iter().all(Option::is_none));
    }

    #[test]
    fn a_menu_items_label_is_edited_within_its_escapes() {
        let reword = |page: &Page, link: &Link| {
            edit::replace_in_attribute(page, page.element(link.element), "title", 7..12, "<b>")
        };
        assert_eq!(edited(HOLDERS[0], reword).unwrap(), HOLDERS[0].replace("chips", r"\u0026lt;b\u0026gt;"));
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(100))]
        #[test]
        fn any_new_address_reads_back_and_changes_no_word(new in "/a[a&|\"'\\]\\[é}?=-]{0,8}z") {
            let sources = HOLDERS.map(|source| (source, Syntax::WordPress)).into_iter().chain([("/old", Syntax::Address)]);
            for (source, syntax) in sources {
                let before = parse(source, syntax);
                let edits = edit::retarget(&before, before.links.last().unwrap(), &new);
                if edits.as_ref().is_err_and(|why| why.contains("shortcode, unless")) {
                    prop_assert!(new.contains('['));
                    continue;
                }
                let edits = edits.unwrap();
                let after = parse(&edit::apply(source, [edits.as_slice()]).0, syntax);
                let read = after.written_address(after.links.last().unwrap());
                prop_assert_eq!(percent_encoding::percent_decode_str(read).decode_utf8_lossy(), new.as_str());
                prop_assert_eq!((after.links.len(), after.shown_words()), (before.links.len(), before.shown_words()));
            }
        }
    }
}
