//! Masks the parts of a source that CommonMark does not know and would misread, each kind in its turn.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};
use regex::regex;

use super::masked_source::{HIDDEN, MaskedKind, MaskedSource};
use super::{components, extensions, includes, myst, parser, templates, undefined_references};
use crate::{Dialect, MarkdownFlavor};

/// Masks a source whose Markdown starts at `body`.
pub(super) fn mask(source: &str, body: usize, dialect: Dialect) -> MaskedSource<'_> {
    let mut masked = MaskedSource::new(source, body, dialect);
    // What decides which lines are code comes first.
    let is_mdx = dialect.flavor == MarkdownFlavor::Mdx;
    if !is_mdx {
        myst::directives(&mut masked);
        extensions::indented_bodies(&mut masked);
        myst::labels_and_comments(&mut masked);
    }
    components::mask(&mut masked);
    if !is_mdx {
        includes::read(&mut masked);
        myst::roles(&mut masked);
        templates::mask(&mut masked);
    }
    masked.mask(extensions::formulas(&masked.text), MaskedKind::Syntax);
    // An address that a template completes is part of that template.
    let (templated, plain) = addresses(&masked.text).into_iter().partition(|address| masked.overlaps(address));
    masked.mask(plain, MaskedKind::Address);
    masked.mask(templated, MaskedKind::Syntax);
    undefined_references::read(&mut masked);
    // These stay unmasked, so that an edit beside one is also proven for a generator that does not know it.
    masked.add(extensions::names(&masked.text), MaskedKind::Syntax);
    masked.elements.sort_by_key(|(span, _)| span.start);
    masked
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
    let ends = |c: char| c.is_whitespace() || c == HIDDEN || "<`[]。，、）".contains(c) || in_table && c == '|';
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
