//! Finds a `[text][label]` or `[label][]` whose definition is missing, so that a reader sees its brackets.
//!
//! These are not reported:
//!
//! - where the build may define the label: with mkdocs-autorefs or appended snippets, or in a file that includes
//!   another
//! - where the label names an object, such as `[Client][httpx.Client]`
//! - where the brackets look like something else: `a[0][1]`, `[1][2]`, `[a-z][0-9]`, or `[Feature][UI]` at the start of
//!   a line

use std::ops::Range;

use pulldown_cmark::{BrokenLink, LinkType, Parser};
use regex::regex;
use rustc_hash::FxHashSet;

use super::masked_source::{MaskedElement, MaskedSource};
use super::{OPTIONS, fences};
use crate::Notation;
use crate::parse::sphinx::reference_name;
use crate::parse::written_link::WrittenLink;
use crate::span::text_before;

pub(super) fn read(masked: &mut MaskedSource) {
    if !masked.text.contains("][") || masked.dialect.has_outside_definitions {
        return;
    }
    let mut broken = Vec::new();
    let note = |link: BrokenLink| {
        broken.extend(matches!(link.link_type, LinkType::Reference | LinkType::Collapsed).then_some(link.span));
        None
    };
    Parser::new_with_broken_link_callback(&masked.text, OPTIONS, Some(note)).for_each(drop);
    if broken.is_empty() || includes_text(masked) {
        return;
    }
    broken.dedup();
    // Other parsers take more for a definition than CommonMark does, as right after a paragraph or within HTML.
    let definitions = regex!(r"\[([^\[\]]+)\]:").captures_iter(masked.source);
    let defined: FxHashSet<String> = definitions.map(|found| reference_name(&found[1])).collect();
    for span in broken {
        let link = meant_as_link(masked, span, !defined.is_empty());
        let link = link.filter(|link| !defined.contains(&reference_name(&masked.source[link.target.clone()])));
        link.into_iter().for_each(|link| masked.add_link(link));
    }
}

/// Whether the build adds text to the file, which may hold definitions.
fn includes_text(masked: &MaskedSource) -> bool {
    let is_include = |element: &MaskedElement| matches!(element, MaskedElement::Link(link) if matches!(link.notation, Notation::Include | Notation::Snippet));
    let template =
        regex!(r"\{(?:%-?|\{[%<#]|!)\s*[a-zA-Z_/-]*(?:include|render|import|read|links|snippet|partial)|\{!");
    masked.elements.iter().any(|(_, element)| is_include(element)) || template.is_match(masked.source)
}

/// Returns the reference, unless its brackets are more likely an index, a pattern, citations or tags.
fn meant_as_link(masked: &MaskedSource, mut span: Range<usize>, has_definitions: bool) -> Option<WrittenLink> {
    let markdown = masked.text.as_str();
    if markdown[span.end..].starts_with("[]") && !markdown[span.clone()].contains("][") {
        span.end += 2;
    }
    let is_image = markdown[span.clone()].starts_with('!');
    let text_start = span.start + 1 + usize::from(is_image);
    let (text, label) = markdown.get(text_start..span.end)?.strip_suffix(']')?.rsplit_once("][")?;
    let target =
        if label.is_empty() { text_start..text_start + text.len() } else { span.end - 1 - label.len()..span.end - 1 };
    let (name, before) = (&markdown[target.clone()], text_before(markdown, span.start, 100));

    let is_attached = before.ends_with(|c: char| c.is_ascii_alphanumeric() || "[])$\\".contains(c))
        || markdown[span.end..].starts_with(|c: char| c.is_ascii_alphanumeric() || "[(".contains(c));
    let has_words = is_image || !text.is_ascii() || regex!("[a-zA-Z]{2}").is_match(text);
    let is_notation = |part: &str| regex!(r#"^[\^@'"$:-]|a-[zf]|A-[ZF]|0-9|\|"#).is_match(part) && !part.contains(' ');
    // mkdocs-autorefs and rustdoc take the name of an object, such as `pkg.Class`.
    let is_object = regex!(r"^`.*`$|^[a-zA-Z_]\w*(?:(?:\.|::)[a-zA-Z_]\w*)+$").is_match(name);
    let starts_line = fences::after_list_markers(before.rsplit('\n').next()?).trim_matches(['#', ' ']).is_empty();
    let are_tags = starts_line && !has_definitions && !is_image && !label.is_empty() && !text.contains(' ');
    let is_other = is_attached || is_notation(text) || is_notation(name) || is_object || are_tags;
    (has_words && !is_other && !masked.overlaps(&target) && !name.trim().is_empty())
        .then(|| WrittenLink { is_image, ..WrittenLink::new(Notation::UndefinedReference, span, target) })
}
