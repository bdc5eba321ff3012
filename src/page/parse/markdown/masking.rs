//! Masks the parts of a source that CommonMark does not know and would misread, such as shortcodes and formulas.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Tag, TagEnd};
use regex::{Regex, regex};
use rustc_hash::FxHashMap;

use super::extensions::{self, LIST_MARKER};
use super::parser;

/// Shortcodes and Liquid blocks whose content is never Markdown.
const VERBATIM: [&str; 9] =
    ["highlight", "code", "codeblock", "comment", "capture", "mermaid", "katex", "math", "goat"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MaskedKind {
    /// A Hugo shortcode, a Liquid or Jinja tag, an MDX import, a formula, or a name in one of the [`extensions`].
    Syntax,
    /// A bare address, which GFM makes a link and many generators do not.
    Address,
}

pub(super) struct MaskedSource {
    /// The source with the same offsets, but with blank lines for its front matter and letters for each masked region.
    pub text: String,
    /// The masked regions, in order and without overlap.
    regions: Vec<(Range<usize>, MaskedKind)>,
}

impl MaskedSource {
    /// Masks a source whose Markdown starts at `body`.
    pub(super) fn find(source: &str, body: usize) -> Self {
        let mut masked = Self { text: "\n".repeat(body) + &source[body..], regions: Vec::new() };
        let mut admonitions = extensions::admonitions(&masked.text);
        for start in &mut admonitions {
            masked.text.replace_range(start.start..start.start + LIST_MARKER.len(), LIST_MARKER);
            start.start += LIST_MARKER.len();
        }
        masked.mask(admonitions, MaskedKind::Syntax);
        masked.mask(templates(&masked.text), MaskedKind::Syntax);
        masked.mask(extensions::formulas(&masked.text), MaskedKind::Syntax);
        // An address that a template completes is part of that template.
        let (templated, plain) = addresses(&masked.text).into_iter().partition(|address| masked.overlaps(address));
        masked.mask(plain, MaskedKind::Address);
        masked.mask(templated, MaskedKind::Syntax);
        // These stay unmasked, so that an edit beside one is also proven for a generator that does not know it.
        masked.add(extensions::names(&masked.text), MaskedKind::Syntax);
        masked
    }

    fn mask(&mut self, spans: Vec<Range<usize>>, kind: MaskedKind) {
        for span in &spans {
            self.text.replace_range(span.clone(), &"x".repeat(span.len()));
        }
        self.add(spans, kind);
    }

    /// Adds regions without changing the text. Regions that overlap become one.
    fn add(&mut self, spans: Vec<Range<usize>>, kind: MaskedKind) {
        self.regions.extend(spans.into_iter().map(|span| (span, kind)));
        self.regions.sort_by_key(|(span, _)| span.start);
        self.regions.dedup_by(|(later, _), (earlier, kind)| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                (earlier.end, *kind) = (earlier.end.max(later.end), MaskedKind::Syntax);
            }
            overlaps
        });
    }

    pub(crate) fn regions_in(&self, span: &Range<usize>) -> &[(Range<usize>, MaskedKind)] {
        let first = self.regions.partition_point(|(region, _)| region.end <= span.start);
        let count = self.regions[first..].partition_point(|(region, _)| region.start < span.end);
        &self.regions[first..first + count]
    }

    pub(super) fn overlaps(&self, span: &Range<usize>) -> bool {
        !self.regions_in(span).is_empty()
    }
}

fn templates(markdown: &str) -> Vec<Range<usize>> {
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
    /// Looking for the end of a tag that has none costs the rest of the file, so only this many are tried.
    const MAX_UNCLOSED: usize = 100;
    if !opener.is_match(markdown) {
        return Vec::new();
    }
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code: Vec<Range<usize>> = parser(markdown).filter(|(event, _)| is_code(event)).map(|(_, span)| span).collect();

    let mut found: Vec<Range<usize>> = Vec::new();
    let mut opened: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    let (mut at, mut unclosed) = (0, 0);
    while let Some(start) = opener.find_at(markdown, at).filter(|_| unclosed < MAX_UNCLOSED) {
        at = start.end();
        if extensions::covers(&code, start.start()) {
            continue;
        }
        let Some(tag) = TEMPLATE.find(&markdown[start.start()..]).map(|tag| tag.as_str()) else {
            unclosed += 1;
            continue;
        };
        at = start.start() + tag.len();
        let name = tag.trim_start_matches(['{', '<', '%', '-']).trim_start();
        let closes =
            name.strip_prefix('/').map(str::trim_start).or(name.strip_prefix("end").filter(|_| tag.starts_with("{%")));
        let ends_name = |c: char| c.is_whitespace() || matches!(c, '>' | '%');
        let name = closes.unwrap_or(name).split(ends_name).next().unwrap_or_default();
        let mut from = start.start();
        // Hugo hands what stands between `{{< a >}}` and `{{< /a >}}` to the shortcode as it is.
        if tag.starts_with("{{<") || VERBATIM.contains(&name) {
            match closes {
                Some(_) => from = opened.get_mut(name).and_then(Vec::pop).unwrap_or(from),
                None => opened.entry(name).or_default().push(from),
            }
        }
        found.truncate(found.partition_point(|earlier| earlier.end <= from));
        found.push(from..at);
    }
    found
}

/// Finds GFM's extended autolinks.
fn addresses(markdown: &str) -> Vec<Range<usize>> {
    let opener = regex!(r"(?i-u:https?://|www\.)[\w]");
    let mut found: Vec<Range<usize>> = Vec::new();
    if !opener.is_match(markdown) {
        return found;
    }
    let (mut enclosed, mut in_table) = (0_usize, false);
    for (event, span) in parser(markdown) {
        match event {
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_) | Tag::HtmlBlock) => enclosed += 1,
            Event::End(TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock | TagEnd::HtmlBlock) => {
                enclosed = enclosed.saturating_sub(1)
            }
            Event::End(TagEnd::Paragraph) => enclosed = 0,
            Event::Start(Tag::Table(_)) => in_table = true,
            Event::End(TagEnd::Table) => in_table = false,
            Event::InlineHtml(tag) => {
                let name = tag.trim_start_matches(['<', '/']).split(|c: char| !c.is_ascii_alphanumeric()).next();
                if name.is_some_and(|name| matches!(&*name.to_ascii_lowercase(), "a" | "code" | "kbd" | "samp" | "tt"))
                {
                    enclosed = if tag.starts_with("</") { enclosed.saturating_sub(1) } else { enclosed + 1 };
                }
            }
            Event::Text(_) if enclosed == 0 => {
                for start in opener.find_iter(&markdown[span.clone()]).map(|start| span.start + start.start()) {
                    let before = markdown[..start].chars().next_back().unwrap_or(' ');
                    let apart = before.is_whitespace() || "*_~(|>".contains(before);
                    if apart && found.last().is_none_or(|last| last.end <= start) {
                        found.push(start..start + address_length(&markdown[start..], in_table));
                    }
                }
            }
            _ => {}
        }
    }
    found
}

fn address_length(text: &str, in_table: bool) -> usize {
    // No generator takes a full-width stop, or the start of a link or of code, into an address.
    let ends = |c: char| c.is_whitespace() || "<`[]。，、）".contains(c) || in_table && c == '|';
    let mut address = text.split(ends).next().unwrap_or_default();
    let mut unopened = address.matches(')').count().saturating_sub(address.matches('(').count());
    loop {
        address =
            address.trim_end_matches(['?', '!', '.', ',', ':', '*', '_', '~', '\'', '"', '’', '”', '…', '»', '\\']);
        if let Some(rest) = address.strip_suffix(';') {
            address = rest.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).strip_suffix('&').unwrap_or(rest);
        } else if let Some(rest) = address.strip_suffix(')').filter(|_| unopened > 0) {
            (address, unopened) = (rest, unopened - 1);
        } else {
            return address.len();
        }
    }
}
