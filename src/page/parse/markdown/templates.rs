//! Hugo's shortcodes and the tags of Liquid and Jinja, and the links that some of them make.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use rustc_hash::FxHashMap;

use super::extensions;
use super::masked_source::{MaskedKind, MaskedSource};
use crate::parse::written_link::WrittenLink;
use crate::span::{covers, shift};
use crate::{MarkdownFlavor, Notation};

/// Shortcodes and Liquid blocks whose content is never Markdown.
const VERBATIM: &str = "highlight code codeblock comment capture mermaid katex math goat";

/// Hugo hands what stands between `{{< a >}}` and `{{< /a >}}` to the shortcode as it is. Those whose name has one of
/// these words render it as Markdown, in the common themes.
const PROSE: &str = "note notice tip hint info warning caution danger important alert callout admonition aside details \
    expand collapse accordion tabs tab columns column card cards steps step blockquote quote lead panel pageinfo";

/// Looking for the end of a tag that has none costs the rest of the file, so only this many are tried.
const MAX_UNCLOSED: usize = 100;

pub(super) fn mask(masked: &mut MaskedSource) {
    static TEMPLATE: LazyLock<Regex> = LazyLock::new(|| {
        let hugo = r#"\{\{<(?s:.*?)>\}\}|\{\{%(?s:.*?)%\}\}"#;
        let within_a_paragraph = r"(?:[^\n]|\n[ \t]*[^\s])*?";
        let liquid = format!(r"\{{%{within_a_paragraph}%\}}|\{{\{{{within_a_paragraph}\}}\}}");
        let script =
            r#"(?m:^)(?:import\s[^\n]*['"{]|export (?:const|let|default|function|\{))(?:[^\r\n]|\r?\n[ \t]*[^\s])*"#;
        Regex::new(&format!("^(?:{hugo}|{liquid}|{script})")).unwrap()
    });
    let opener =
        regex!(r#"\{[{%]|(?mR:^)(?:import (?:['"{]|[^\n]* from ['"])|export (?:const|let|default|function|\{))"#);
    if !opener.is_match(&masked.text) {
        return;
    }
    let markdown = masked.text.clone();
    let code = extensions::code_spans(&markdown);
    let mut found: Vec<Range<usize>> = Vec::new();
    let mut opened: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    let (mut at, mut unclosed, mut is_raw) = (0, 0, false);
    while let Some(start) = opener.find_at(&markdown, at).filter(|_| unclosed < MAX_UNCLOSED) {
        at = start.end();
        if covers(&code, start.start()) {
            is_raw = match regex!(r"^\{%-?\s*(end)?raw").captures(&markdown[start.start()..]) {
                Some(raw) => raw.get(1).is_none(),
                None => is_raw,
            };
            continue;
        }
        let Some(tag) = TEMPLATE.find(&markdown[start.start()..]).map(|tag| tag.as_str()) else {
            masked.skip(start.range(), "a template's tag with no end");
            unclosed += 1;
            continue;
        };
        // The imports of a `<script>` end with it. Without its end tag, the rest of the file would be script.
        let tag = if tag.starts_with('{') { tag } else { tag.split("</script").next().unwrap_or(tag) };
        at = at.max(start.start() + tag.len());
        let name = tag.trim_start_matches(['{', '<', '%', '-']).trim_start();
        let closes =
            name.strip_prefix('/').map(str::trim_start).or(name.strip_prefix("end").filter(|_| tag.starts_with("{%")));
        let ends_name = |c: char| c.is_whitespace() || matches!(c, '>' | '%');
        let name = closes.unwrap_or(name).split(ends_name).next().unwrap_or_default();
        let mut from = start.start();
        if tag.starts_with("{%") && matches!(name, "raw" | "comment") {
            is_raw = closes.is_none();
        }
        if let Some(link) = link_in(masked, tag, from).filter(|_| !is_raw) {
            masked.add_link(link);
        }
        let is_verbatim = VERBATIM.split(' ').any(|known| known == name);
        if is_verbatim || tag.starts_with("{{<") {
            match closes {
                Some(_) => from = opened.get_mut(name).and_then(Vec::pop).unwrap_or(from),
                None if holds_prose(name, tag) => {}
                None => opened.entry(name).or_default().push(from),
            }
        }
        if from < start.start() && !is_verbatim {
            while masked.skipped.pop_if(|inner| (from..at).contains(&inner.span.start)).is_some() {}
            masked.skip(from..at, "the content of a shortcode that is not known");
        }
        found.truncate(found.partition_point(|earlier| earlier.end <= from));
        found.push(from..at);
    }
    masked.mask(found, MaskedKind::Syntax);
}

fn holds_prose(name: &str, tag: &str) -> bool {
    let has = |list: &str| name.split(['-', '_', '/']).any(|word| list.split(' ').any(|known| known == word));
    has(PROSE) && !has(VERBATIM) && !["lang=", "language=", "highlight="].iter().any(|option| tag.contains(option))
}

/// Returns the link that the tag at `start` makes.
fn link_in(masked: &MaskedSource, tag: &str, start: usize) -> Option<WrittenLink> {
    let (notation, found) = if tag.starts_with("{{") && tag.contains("ref") && masked.may_be(MarkdownFlavor::Hugo) {
        // With a `lang`, the page is another language's.
        let hugo =
            regex!(r#"^\{\{[<%]\s*(?:rel)?ref\s+(?:path=)?(?:"([^"\\\n]+)"|`([^`\n]+)`|([^\s"`=]+?))\s*/?[>%]\}\}$"#);
        (Notation::HugoRef, hugo.captures(tag)?)
    } else if tag.starts_with("{%") && masked.may_be(MarkdownFlavor::Liquid) {
        let notation = match tag.trim_start_matches(['{', '%', '-']).split_whitespace().next()? {
            "link" => Notation::JekyllLink,
            "post_url" => Notation::JekyllPost,
            "include_relative" => Notation::Include,
            _ => return None,
        };
        (notation, regex!(r#"^\{%-?\s*\w+\s+([^\s{}"'=]+?)\s*-?%\}$"#).captures(tag)?)
    } else {
        return None;
    };
    let target = found.iter().skip(1).flatten().next()?;
    Some(WrittenLink::new(notation, start..start + tag.len(), shift(target.range(), start)))
}
