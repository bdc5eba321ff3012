//! Finds the addresses that WordPress content holds outside its HTML: in a shortcode's attribute, or in the settings of a
//! block that the server draws, such as a navigation link. Only the public page shows which of them are links.

use std::ops::Range;
use std::sync::LazyLock;

use jsonc_parser::ast::Value;
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex, regex};

use crate::spanned_json::{self, SpannedJsonString};
use crate::tree::{TreeBuilder, tags};

/// An address in a block's settings or a shortcode.
pub(crate) struct AddressSetting {
    /// The block's comment, or the shortcode's opening tag.
    pub holder: Range<usize>,
    pub span: Range<usize>,
    pub address: String,
    pub spelling: SettingSpelling,
    /// A menu item's label, which is HTML.
    pub label: Option<SpannedJsonString>,
}

pub(crate) enum SettingSpelling {
    Json(SpannedJsonString),
    Attribute,
    /// WPBakery packs a link into one attribute: `url:https%3A%2F%2Fexample.com|title:Go`.
    PercentEncoded,
}

/// Matches a block's opening or closing comment. The groups are the closing slash, the name, the settings, and the slash
/// of a block that has no HTML.
pub(crate) fn block_comment() -> &'static Regex {
    regex!(r"(?s)<!--\s+(/)?wp:(?:core/)?([a-z][a-z0-9_/-]*)\s+(?:(\{.*?\})\s+)?(/)?-->")
}

/// Matches a shortcode whose content is shown as it is written, or else the opening tag of one with attributes, as `tag`.
pub(crate) fn shortcode() -> &'static Regex {
    static SHORTCODE: LazyLock<Regex> = LazyLock::new(|| {
        let verbatim =
            ["code", "sourcecode", "raw", "embed"].map(|name| format!(r"\[{name}[\s\]].*?\[/{name}\]")).join("|");
        Regex::new(&format!(r"(?s){verbatim}|(?<tag>\[[a-z][\w-]*\s+[\w-]+\s*=[^\[\]]*\])")).unwrap()
    });
    &SHORTCODE
}

/// Adds an element for each address, after all that the HTML has.
pub(crate) fn read(builder: &mut TreeBuilder) {
    for AddressSetting { holder, span, address, label, .. } in find(builder.source) {
        builder.open("div", holder.start..holder.start);
        builder.attribute("href", &address, Some(span));
        if let Some(label) = label {
            builder.attribute("title", &htmlize::unescape_attribute(&label.value), Some(label.span()));
        }
        builder.open(tags::SETTING, holder.clone());
        builder.close("div", holder.end..holder.end);
    }
}

pub(crate) fn find(source: &str) -> Vec<AddressSetting> {
    let mut found: Vec<_> =
        block_comment().captures_iter(source).flat_map(|comment| in_block(source, &comment)).collect();
    for tag in shortcode().captures_iter(source).filter_map(|shortcode| shortcode.name("tag")) {
        // Two brackets show a shortcode without running it.
        if !(source[..tag.start()].ends_with('[') && source[tag.end()..].starts_with(']')) {
            found.extend(in_shortcode(source, tag.range()));
        }
    }
    found
}

/// A block with HTML of its own is left out, as its settings must change together with that.
fn in_block(source: &str, comment: &Captures) -> Vec<AddressSetting> {
    let is_menu_item = matches!(&comment[2], "navigation-link" | "navigation-submenu");
    let settings = comment.get(3).filter(|_| is_menu_item || comment.get(4).is_some());
    let Some((start, Ok(parsed))) = settings.map(|json| (json.start(), spanned_json::parse(json.as_str()))) else {
        return Vec::new();
    };
    let named = |name| match &parsed {
        Value::Object(object) if is_menu_item => object.get_string(name),
        _ => None,
    };
    let mut strings = spanned_json::strings(&parsed);
    strings.retain(|string| is_address(&string.value) || named("url").is_some_and(|url| url.range == string.range));
    let setting = |string| {
        let string = SpannedJsonString::new(source, start, string);
        AddressSetting {
            holder: comment.get_match().range(),
            span: string.span(),
            address: htmlize::unescape_attribute(&string.value).into_owned(),
            label: named("label").map(|label| SpannedJsonString::new(source, start, label)),
            spelling: SettingSpelling::Json(string),
        }
    };
    strings.into_iter().map(setting).collect()
}

fn in_shortcode(source: &str, tag: Range<usize>) -> Vec<AddressSetting> {
    let attribute = regex!(r#"([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'\]]+))"#);
    let setting = |found: Captures| {
        let value = found.get(2).or(found.get(3)).or(found.get(4))?;
        let start = tag.start + value.start();
        let (span, address, spelling) = match regex!(r"(?:^|\|)url:([^|]+)").captures(value.as_str()) {
            Some(packed) => {
                let encoded = packed.get(1)?;
                let address = percent_decode_str(encoded.as_str()).decode_utf8().ok()?;
                (start + encoded.start()..start + encoded.end(), address, SettingSpelling::PercentEncoded)
            }
            None => {
                (start..start + value.len(), htmlize::unescape_attribute(value.as_str()), SettingSpelling::Attribute)
            }
        };
        // `link="file"` is a choice, and `url="www.example.org"` a slip.
        let is_named_so =
            regex!(r"(?i)(?:url|href|link|src)$").is_match(&found[1]) && address.contains(['.', '/', '#']);
        (is_named_so || is_address(&address)).then(|| AddressSetting {
            holder: tag.clone(),
            span,
            address: address.into_owned(),
            spelling,
            label: None,
        })
    };
    attribute.captures_iter(&source[tag.clone()]).filter_map(setting).collect()
}

fn is_address(text: &str) -> bool {
    regex!(r"(?i)^(?:https?:)?/[^\s<>]+$").is_match(text)
}
