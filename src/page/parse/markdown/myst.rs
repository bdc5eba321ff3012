//! MyST: Sphinx's directives as fences, its roles before code spans, and its labels.

use std::ops::Range;

use pulldown_cmark::Event;
use regex::regex;

use super::fences::{self, Fence};
use super::masked_source::{MaskedElement, MaskedKind, MaskedSource};
use super::{extensions, parser};
use crate::MarkdownFlavor;
use crate::parse::sphinx::{self, DirectiveKind};
use crate::span::{covers, lines, text_before, trimmed};

/// Returns the name in the info `{name} argument`.
fn directive_name(info: &str) -> Option<&str> {
    let (name, _) = info.strip_prefix('{')?.split_once('}')?;
    (!name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))).then_some(name)
}

/// Takes away the fences and options of the directives whose body is prose, and reads the others.
pub(super) fn directives(masked: &mut MaskedSource) {
    if !regex!(r"(?:```|~~~|:::) *\{").is_match(&masked.text) {
        return;
    }
    // Elsewhere a fence of backticks is always code, but one of colons has no other meaning.
    let is_myst = masked.may_be(MarkdownFlavor::Myst);
    let is_container = |mark: u8, info: &str| match directive_name(info).map(DirectiveKind::of) {
        Some(Some(kind)) => kind.has_prose_body() && (is_myst || mark == b':'),
        _ => mark == b':',
    };
    let mut hidden = Vec::new();
    for fence in fences::find(&masked.text, true, is_container) {
        let has_colons = masked.source[fence.opener.clone()].starts_with(':');
        let name = directive_name(&masked.source[fence.info.clone()]).filter(|_| is_myst || has_colons);
        let Some(name) = name else { continue };
        let kind = DirectiveKind::of(name);
        let argument = trimmed(masked.source, fence.info.start + name.len() + 2..fence.info.end);
        let content =
            read_options(masked, &fence, is_myst && (kind.is_some() || masked.dialect.flavor == MarkdownFlavor::Myst));
        if is_myst {
            add_content(masked, name, fence.opener.clone(), argument.clone(), content..fence.body.end);
        }
        if fence.is_container {
            masked.blank(fence.body.start..content);
            masked.blank(fence.closer);
            if kind == Some(DirectiveKind::Admonition) && !argument.is_empty() {
                hidden.push(fence.opener.start..argument.start);
            } else {
                masked.blank(fence.opener);
            }
        } else if has_colons || name == "eval-rst" {
            masked.blank(fence.span());
        } else if kind.is_none() && masked.dialect.flavor == MarkdownFlavor::Myst {
            masked.skip(fence.span(), sphinx::UNKNOWN_DIRECTIVE);
        }
    }
    masked.mask(hidden, MaskedKind::Hidden);
}

/// Returns the line without the marks of the quotes that it is in.
fn unquoted(source: &str, line: Range<usize>) -> Range<usize> {
    trimmed(source, line.end - source[line.clone()].trim_start_matches([' ', '\t', '>']).len()..line.end)
}

/// Reads the `:key: value` lines or the block of YAML that a directive starts with. Returns where its content starts.
fn read_options(masked: &mut MaskedSource, fence: &Fence, defines_labels: bool) -> usize {
    /// The most lines of options that are read.
    const MAX_LINES: usize = 50;
    let source = masked.source;
    let (mut end, mut is_yaml) = (fence.body.start, false);
    for (number, line) in lines(source, fence.body.clone()).skip(1).take(MAX_LINES).enumerate() {
        let own = unquoted(source, line.clone());
        let name = match &source[own.clone()] {
            "---" if is_yaml => return line.end,
            "---" if number == 0 => {
                is_yaml = true;
                continue;
            }
            yaml if is_yaml => yaml.strip_prefix("name:").map(|name| trimmed(source, own.end - name.len()..own.end)),
            _ => {
                let Some((key, value)) = sphinx::option(source, own) else { break };
                end = line.end;
                matches!(key, "name" | "label").then_some(value)
            }
        };
        if let Some(name) = name.filter(|name| defines_labels && !name.is_empty()) {
            masked.elements.push((name, MaskedElement::Label));
        }
    }
    end
}

fn add_content(
    masked: &mut MaskedSource,
    name: &str,
    opener: Range<usize>,
    argument: Range<usize>,
    body: Range<usize>,
) {
    let source = masked.source;
    match DirectiveKind::of(name) {
        _ if name == "eval-rst" => masked.elements.push((body, MaskedElement::Rst)),
        Some(DirectiveKind::Toctree) => {
            let entries = lines(source, body).map(|line| unquoted(source, line));
            let entries = entries.filter(|line| !source[line.clone()].starts_with([':', '%']));
            entries.filter_map(|line| sphinx::toctree_link(source, line)).for_each(|link| masked.add_link(link));
        }
        Some(kind) => kind.link(source, opener, argument).into_iter().for_each(|link| masked.add_link(link)),
        None => {}
    }
}

/// Reads the lines `(label)=` and, where the source is sure to be MyST, the comments that start with `%`.
pub(super) fn labels_and_comments(masked: &mut MaskedSource) {
    let line = regex!(r"(?mR)^[ \t>]*(\(([^\r\n()]+)\)=[ \t]*|%[^\r\n]*)$");
    let is_sure = masked.dialect.flavor == MarkdownFlavor::Myst;
    if !masked.may_be(MarkdownFlavor::Myst) || !is_sure && !masked.text.contains(")=") {
        return;
    }
    let spans = |found: regex::Captures| Some((found.get(1)?.range(), found.get(2).map(|name| name.range())));
    let found: Vec<_> = line.captures_iter(&masked.text).filter_map(spans).collect();
    let code = if found.is_empty() { Vec::new() } else { extensions::code_spans(&masked.text) };
    for (whole, name) in found.into_iter().filter(|(whole, _)| !covers(&code, whole.start)) {
        match name {
            Some(name) => masked.elements.push((name, MaskedElement::Label)),
            None if is_sure => masked.comments.push(whole.clone()),
            None => continue,
        }
        masked.blank(whole);
    }
}

/// Reads the roles that are links, such as `` {doc}`Start <start>` ``.
pub(super) fn roles(masked: &mut MaskedSource) {
    if !masked.may_be(MarkdownFlavor::Myst) || !masked.text.contains("}`") {
        return;
    }
    let role_link = |code: Range<usize>| {
        let (before, role) = text_before(&masked.text, code.start, 20).strip_suffix('}')?.rsplit_once('{')?;
        let ticks = masked.text[code.clone()].bytes().take_while(|byte| *byte == b'`').count();
        let (whole, content) = (code.start - role.len() - 2..code.end, code.start + ticks..code.end - ticks);
        sphinx::role_link(masked.source, role, whole, content).filter(|_| !before.ends_with('\\'))
    };
    let code = parser(&masked.text).filter(|(event, _)| matches!(event, Event::Code(_)));
    let links: Vec<_> = code.filter_map(|(_, span)| role_link(span)).collect();
    links.into_iter().for_each(|link| masked.add_link(link));
}
