//! The tags whose content is Markdown: JSX in MDX, Vue's components, and HTML with a `markdown` attribute. Also the
//! expressions, imports and exports of MDX.

use std::ops::Range;

use regex::regex;

use super::jsx_tag::{JsxAttribute, JsxTag};
use super::masked_source::{MaskedElement, MaskedKind, MaskedSource, TagAttribute};
use super::{extensions, fences, javascript};
use crate::span::{covers, lines, text_after, text_before};
use crate::tree::tags;
use crate::{MarkdownFlavor, Notation};

/// Looking for an end that is not there is costly, so reading stops after this many.
const MAX_UNCLOSED: usize = 100;

pub(super) const COMPUTED_ADDRESS: &str = "an address that the build computes";

pub(super) fn mask(masked: &mut MaskedSource) {
    let flavor = masked.dialect.flavor;
    let is_mdx = flavor == MarkdownFlavor::Mdx;
    let has_markdown_in_html = || {
        (masked.may_be(MarkdownFlavor::MkDocs) || flavor == MarkdownFlavor::Liquid)
            && masked.text.contains("markdown")
            && regex!(r"<[a-z][^<>]*\smarkdown[\s=>]").is_match(&masked.text)
    };
    if !is_mdx && flavor != MarkdownFlavor::Vue && !has_markdown_in_html() {
        return;
    }
    // Docusaurus takes away a fence of this name, which hides MDX from formatters.
    let fences = fences::find(&masked.text, !is_mdx, |mark, info| mark == b':' || is_mdx && info == "mdx-code-block");
    let mut code = Vec::new();
    for fence in fences {
        if !fence.is_container {
            code.push(fence.span());
        } else if is_mdx && !masked.text[fence.opener.clone()].starts_with(':') {
            masked.blank(fence.opener);
            masked.blank(fence.closer);
        }
    }
    let text = masked.text.clone();
    let other_code = if is_mdx { Vec::new() } else { extensions::code_spans(&text) };
    let (open, hidden, expressions) = Default::default();
    let mut scanner =
        ComponentScanner { masked, text: &text, is_mdx, other_code, open, hidden, expressions, unclosed: 0 };
    scanner.scan(&code);
    let ComponentScanner { hidden, expressions, .. } = scanner;
    masked.mask(hidden, MaskedKind::Hidden);
    masked.mask(expressions, MaskedKind::Syntax);
    if is_mdx {
        remove_indentation(masked, &code);
    }
}

/// MDX has no indented code. Each line's indentation moves to the end of the line before it, so that all else keeps its
/// offset. Nested lists become flat by that, which changes no link and no text.
fn remove_indentation(masked: &mut MaskedSource, fences: &[Range<usize>]) {
    let (text, mut previous_end) = (masked.text.clone(), None);
    for line in lines(&text, 0..text.len()) {
        let written = &masked.source.as_bytes()[line.clone()];
        let mut indent =
            text[line.clone()].bytes().zip(written).take_while(|(a, b)| *a == **b && b" \t".contains(b)).count();
        // A fence that starts a list item leaves it, as its content does.
        let fence = fences.get(fences.partition_point(|fence| fence.start < line.start));
        if let Some(fence) =
            fence.filter(|fence| fence.start < line.end && !text[line.start..fence.start].contains('>'))
        {
            indent = fence.start - line.start;
        }
        match previous_end {
            _ if indent == 0 => {}
            Some(end) => masked.overwrite(end, &(" ".repeat(indent) + &text[end..line.start])),
            None => masked.blank(line.start..line.start + indent),
        }
        previous_end = Some(line.end);
    }
}

struct ComponentScanner<'m, 's> {
    masked: &'m mut MaskedSource<'s>,
    text: &'m str,
    is_mdx: bool,
    /// What CommonMark takes for code. Within a component, indentation makes none.
    other_code: Vec<Range<usize>>,
    /// Each open tag's name, the element that it makes if it is masked, and whether it is within a masked one.
    open: Vec<(&'m str, Option<String>, bool)>,
    hidden: Vec<Range<usize>>,
    expressions: Vec<Range<usize>>,
    unclosed: usize,
}

impl<'m> ComponentScanner<'m, '_> {
    fn scan(&mut self, fences: &[Range<usize>]) {
        let mark = regex!(r"\\[[:punct:]]|`+|[<{]|\]\((?:<[^<>\n]*>|[^\s()<>]*)|(?m:^)(?:import|export)[ {]");
        let (text, mut at) = (self.text, 0);
        while let Some(found) = mark.find_at(text, at) {
            let start = found.start();
            let fence = fences.get(fences.partition_point(|fence| fence.end <= start));
            let next_fence = fence.map_or(text.len(), |fence| fence.start);
            let end = match text.as_bytes()[start] {
                _ if next_fence <= start => fence.map(|fence| fence.end),
                b'`' => code_span_end(&text[..next_fence.max(found.end())], found.range()),
                b'<' => self.tag(start),
                b'{' if self.is_mdx => self.expression(start),
                b'i' | b'e' if self.is_mdx => self.statements(start),
                _ => None,
            };
            at = end.unwrap_or(found.end());
            if self.unclosed > MAX_UNCLOSED {
                if self.is_mdx {
                    self.masked.skip(at..text.len(), "the rest of a file with too many unclosed tags and expressions");
                    self.masked.blank(at..text.len());
                }
                return;
            }
        }
    }

    /// Skips the line of something that has no end.
    fn give_up(&mut self, start: usize, what: &'static str) -> Option<usize> {
        self.unclosed += 1;
        if !self.is_mdx {
            return None;
        }
        let end = self.text[start..].find(['\r', '\n']).map_or(self.text.len(), |length| start + length);
        self.masked.skip(start..end, what);
        self.expressions.push(start..end);
        Some(end)
    }

    /// Hides markup. In MDX, what has its lines to itself ends the paragraph before it.
    fn hide(&mut self, span: Range<usize>) {
        let before = text_before(self.text, span.start, 200).trim_end_matches([' ', '\t']);
        let after = text_after(self.text, span.end, 200).trim_start_matches([' ', '\t', '\r']);
        let is_alone = (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'));
        if self.is_mdx && is_alone { self.masked.blank(span) } else { self.hidden.push(span) }
    }

    fn add_modules(&mut self, code: Range<usize>) -> bool {
        let modules = javascript::modules(self.text, code);
        let has_some = !modules.is_empty();
        modules.into_iter().for_each(|link| self.masked.add_link(link));
        has_some
    }

    fn statements(&mut self, start: usize) -> Option<usize> {
        // Within a paragraph these are words.
        let before = text_before(self.text, start, 200);
        let line_before = before.strip_suffix('\n').unwrap_or(before).rsplit('\n').next().unwrap_or_default();
        if !line_before.trim().is_empty() {
            return None;
        }
        let Some(end) = javascript::statements_end(self.text, start) else {
            return self.give_up(start, "an import or export with no end");
        };
        self.add_modules(start..end);
        self.masked.blank(start..end);
        Some(end)
    }

    fn expression(&mut self, start: usize) -> Option<usize> {
        let heading_id = regex!(r"^\{(?:(#[^\s{}]+)|/\*\s*(#[^\s{}*]+)\s*\*/)\}");
        let found = heading_id.captures(text_after(self.text, start, 300));
        if let Some((length, id)) = found.and_then(|found| Some((found[0].len(), found.get(1).or(found.get(2))?))) {
            self.masked.blank(start..start + length);
            self.masked.overwrite(start, &format!("{{{}}}", id.as_str()));
            return Some(start + length);
        }
        let Some(end) = javascript::expression_end(self.text, start) else {
            return self.give_up(start, "an expression with no end");
        };
        let code = start + 1..end - 1;
        if javascript::is_comment(&self.text[code.clone()]) {
            self.masked.comments.push(start..end);
            self.hide(start..end);
            return Some(end);
        }
        // What has no markup in it hides no link.
        if !self.add_modules(code.clone()) && regex!(r"^[^`]*<[A-Za-z>]").is_match(&self.text[code]) {
            self.masked.skip(start..end, "an expression with markup in it");
        }
        self.expressions.push(start..end);
        Some(end)
    }

    /// Returns the end of the next `closer`, and counts one that is missing.
    fn through(&mut self, from: usize, closer: &str) -> Option<usize> {
        let length = text_after(self.text, from, javascript::MAX_BYTES).find(closer);
        self.unclosed += usize::from(length.is_none());
        Some(from + length? + closer.len())
    }

    fn tag(&mut self, start: usize) -> Option<usize> {
        let rest = &self.text[start..];
        let is_within_masked = self.open.last().is_some_and(|(.., is_within)| *is_within);
        if !is_within_masked && covers(&self.other_code, start) {
            return None;
        }
        if rest.starts_with("<!--") {
            let end = self.through(start, "-->")?;
            if self.is_mdx {
                self.masked.comments.push(start..end);
                self.hide(start..end);
            }
            return Some(end);
        }
        let is_autolink = regex!(r"^<[\w.+-]+[:@][^\s<>]*>").is_match(text_after(rest, 0, 2000));
        if is_autolink || !rest[1..].starts_with(|c: char| c.is_ascii_alphabetic() || "/>".contains(c)) {
            return None;
        }
        let Some(tag) = JsxTag::at(self.text, start) else { return self.give_up(start, "a tag that cannot be read") };
        if tag.is_end {
            self.end_tag(&tag);
        } else if !self.is_mdx && matches!(tag.name, "script" | "style" | "pre" | "textarea") {
            let end = self.through(tag.span.end, &format!("</{}", tag.name))?;
            if tag.name == "script" && self.masked.dialect.flavor == MarkdownFlavor::Vue {
                self.add_modules(tag.span.end..end);
            }
            return Some(end);
        } else {
            let element = self.is_masked(&tag).then(|| self.start_tag(&tag));
            if !tag.is_empty && (tag.is_component() || tags::traits(tag.name) & tags::VOID == 0) {
                let is_within = is_within_masked || element.is_some();
                self.open.push((tag.name, element, is_within));
            }
        }
        Some(tag.span.end)
    }

    fn is_masked(&self, tag: &JsxTag) -> bool {
        let mut attributes = tag.attributes.iter();
        match self.masked.dialect.flavor {
            MarkdownFlavor::Mdx => true,
            MarkdownFlavor::Vue => tag.is_component() || tag.name == "template" || attributes.any(|one| one.is_code),
            _ => {
                let has_template = self.text[tag.span.clone()].contains('{');
                !has_template && attributes.any(|one| one.name == "markdown" && &self.text[one.value.clone()] != "0")
            }
        }
    }

    fn end_tag(&mut self, tag: &JsxTag) {
        /// How many tags may have been left open within an element.
        const MAX_LEFT_OPEN: usize = 32;
        let within = self.open.iter().rev().take(MAX_LEFT_OPEN).position(|(name, ..)| *name == tag.name);
        let opened = within.and_then(|within| self.open.drain(self.open.len() - within - 1..).next());
        let element = opened.and_then(|(_, element, _)| element);
        if element.is_some() || self.is_mdx {
            self.hide(tag.span.clone());
        }
        self.masked.elements.extend(element.map(|name| (tag.span.clone(), MaskedElement::EndTag(name))));
    }

    /// Masks a start tag, and returns the name of the element that stands for it.
    fn start_tag(&mut self, tag: &JsxTag) -> String {
        let has_spread = tag.attributes.iter().any(|attribute| attribute.name.is_empty());
        let is_component =
            tag.is_component() || has_spread || matches!(tag.name, "html" | "head" | "body" | "template");
        let name = match tag.name {
            "CodeBlock" | "Mermaid" | "BlockMath" => "pre",
            "Code" | "InlineCode" | "InlineMath" | "Kbd" => "code",
            _ if is_component => tags::LINK,
            name => name,
        };
        let attributes = tag.attributes.iter().filter_map(|one| self.attribute(tag, one, is_component)).collect();
        let element = MaskedElement::StartTag { name: name.into(), attributes, is_empty: tag.is_empty };
        self.masked.elements.push((tag.span.clone(), element));
        self.hide(tag.span.clone());
        name.into()
    }

    fn attribute(&mut self, tag: &JsxTag, attribute: &JsxAttribute, is_component: bool) -> Option<TagAttribute> {
        let JsxAttribute { name, value: written, is_code } = attribute;
        let value = if *is_code { javascript::constant(self.text, written.clone()) } else { Some(written.clone()) };
        let has_modules = *is_code && self.add_modules(written.clone());
        let text = value.clone().map(|value| &self.text[value]);
        let name = match *name {
            "to" if tag.name.to_ascii_lowercase().ends_with("link") => "href",
            "to" if is_component && text.is_some_and(|to| to.starts_with('/') || to.starts_with("http")) => "href",
            // A component may take any kind of name for its `src`.
            "src" if is_component && text.is_some_and(|src| !is_shown_file(src)) => return None,
            name @ ("href" | "src" | "id") => name,
            _ if is_component => return None,
            "className" => "class",
            "style" if *is_code => return None,
            name => name,
        };
        let is_link = matches!(name, "href" | "src" | "srcSet" | "srcset" | "poster" | "data");
        if value.is_none() && is_link && !has_modules {
            self.masked.skip(written.clone(), COMPUTED_ADDRESS);
        }
        if value.is_none() && (is_link || matches!(name, "id" | "name" | "content" | "cite")) {
            return None;
        }
        let alias = text.filter(|_| is_link).map(Notation::of_address).and_then(Notation::attribute);
        Some(TagAttribute { name: alias.unwrap_or(name).to_ascii_lowercase(), value })
    }
}

fn is_shown_file(src: &str) -> bool {
    let extension = src.rsplit('.').next().unwrap_or_default();
    src.starts_with("http")
        || src.contains('/') && (javascript::is_image(extension) || matches!(extension, "mp4" | "webm"))
}

/// Returns the end of the code span that these backticks open, if its paragraph has as many again.
fn code_span_end(text: &str, opener: Range<usize>) -> Option<usize> {
    const MAX_BYTES: usize = 4 << 10;
    let mut marks = regex!(r"`+|\n[ \t\r]*\n").find_iter(text_after(text, opener.end, MAX_BYTES));
    let closer = marks.find(|mark| mark.len() == opener.len() || mark.as_str().starts_with('\n'))?;
    closer.as_str().starts_with('`').then_some(opener.end + closer.end())
}
