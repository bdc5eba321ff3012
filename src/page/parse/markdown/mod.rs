//! Reads CommonMark and GFM into the same tree as HTML, with each piece's place in the Markdown source.
//!
//! It reads inline, reference and auto links (bare addresses too), images, tables, footnotes, raw HTML, and headings
//! with their generated or `{#own}` ids. In YAML, TOML or JSON front matter, `title` and `description` are prose. A
//! fence's language becomes the class of its `code`, so a rule can select `code.language-sh`.
//!
//! | generator | prose | links |
//! | --- | --- | --- |
//! | MkDocs | the indented body of `!!!`, `???` and `===`, at any depth; definition lists; HTML with a `markdown` attribute | `--8<-- "file"` |
//! | Hugo | what stands in `{{% a %}}`, and in a `{{< a >}}` with a name such as `note`, `callout`, `details` or `tabs` | `ref` and `relref`, in a link, in a definition or alone |
//! | Jekyll, Eleventy | HTML with a `markdown` attribute | `{% link %}`, `{% post_url %}`, `{% include_relative %}` |
//! | mdBook | | `{{#include}}`, `{{#rustdoc_include}}`, `{{#playground}}` |
//! | Docusaurus, and any `.mdx` file | Markdown within JSX, at any indentation; `:::` containers; `mdx-code-block` fences | a component's `href`, `to` and `src`; `useBaseUrl('/a')`; `require` and `import` of documents and media |
//! | VitePress | `:::` containers; the content of components | a component's `href`, `to` and `src`; `withBase('/a')`; `<!--@include: -->`; `<<<` |
//! | Sphinx with MyST | the body of a directive such as `{note}`, `{tab-item}` or `{figure}`; `{eval-rst}` | the roles and directives of reStructuredText, and `(label)=` |
//!
//! A path alias such as `@site/`, `@/` or `~/` is kept as it is written, for the generator to resolve.
//!
//! These are never judged or edited:
//!
//! | kind | examples |
//! | --- | --- |
//! | code | fences, indented code, `` `code` `` |
//! | templates | Liquid and Jinja tags; Hugo shortcodes, and the content of any other `{{< a >}}`; MDX's expressions, imports and exports |
//! | formulas | `$x$`, `$$x$$`, `\(x_i\)`, `\[x_i\]`, `\begin{align}…\end{align}` |
//! | wiki links | `[[Page]]`, `[[Page\|label]]` |
//! | attribute lists | `{: .note}`, `{#id}`, `{key="value"}` |
//! | names of directives, roles and references | `!!! tip`, `:::note`, `:badge[…]`, `> [!NOTE]`, `{ref}`, the label in `[text][label]` |
//! | options | those of a MyST directive, and those below `::: module` |
//!
//! In HTML, text in a formula, a template's tag or a front-matter setting is reported and held.
//!
//! A piece that cannot be understood is left out and counted, and the rest of its file is read:
//!
//! - an address that the build computes, such as `[a]({{ site.docs }}/b)` or `<a href={url}>`
//! - an MDX expression with markup in it, and an expression or a tag that has no end
//! - the content of a Hugo shortcode or a Sphinx directive that sitemend does not know
//! - markup that goes over two lines of a table's cell in reStructuredText

mod components;
mod extensions;
mod fences;
mod includes;
mod javascript;
mod jsx_tag;
mod masked_source;
mod masking;
mod myst;
mod templates;
#[cfg(test)]
mod tests;
mod undefined_references;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, OffsetIter, Options, Parser, Tag, TagEnd};
use regex::{Captures, regex};
use rustc_hash::{FxHashMap, FxHashSet};

use self::masked_source::{MaskedElement, MaskedKind, MaskedSource};
use crate::front_matter::FrontMatter;
use crate::parse::written_link::WrittenLink;
use crate::parse::{html, rst, sphinx};
use crate::tree::{TreeBuilder, tags};
use crate::{Dialect, Notation, UnreadablePage, heading_id_styles};

/// The largest source that is read. Parsing takes about a hundred times its size in memory, at worst.
const MAX_BYTES: usize = 8 << 20;

type SpannedEvent<'a> = (Event<'a>, Range<usize>);

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_HEADING_ATTRIBUTES);

fn parser(markdown: &str) -> OffsetIter<'_> {
    Parser::new_ext(markdown, OPTIONS).into_offset_iter()
}

pub(crate) fn read(builder: &mut TreeBuilder, dialect: Dialect) -> Result<(), UnreadablePage> {
    let source = builder.source;
    if source.len() > MAX_BYTES {
        return Err(UnreadablePage(format!("it is more than {} MB of Markdown", MAX_BYTES >> 20)));
    }
    // CommonMark lets a lone CR end a line, but the parser then misses code fences.
    let line_end = regex!("\r\n?");
    let lines = line_end.replace_all(source, |end: &Captures| if end[0].len() == 1 { "\n" } else { "\r\n" });
    let front = FrontMatter::lenient(&lines);
    for field in front.prose_fields(&lines) {
        if field.key == "title" {
            builder.leaf("title", &field.value, field.span);
        } else {
            builder.attribute("name", field.key, None);
            builder.attribute("content", &field.value, Some(field.span.clone()));
            builder.open("meta", field.span.clone());
        }
    }
    let masked = &masking::mask(&lines, front.end, dialect);
    builder.skipped.extend_from_slice(&masked.skipped);
    masked.comments.iter().for_each(|comment| builder.comment(comment.clone()));
    let mut parser = parser(&masked.text);
    let events: Vec<SpannedEvent> = parser.by_ref().collect();
    let (open, ids, defined) = Default::default();
    let mut reader = MarkdownReader { builder, masked, parser: &parser, open, cell: "td", ids, added: 0, defined };
    reader.find_defined_links(&events);
    let mut at = 0;
    while at < events.len() {
        at += reader.read(&events[at..])?;
    }
    reader.add_masked_elements(usize::MAX)
}

struct MarkdownReader<'r, 's> {
    builder: &'r mut TreeBuilder<'s>,
    masked: &'r MaskedSource<'r>,
    parser: &'r OffsetIter<'r>,
    /// For each open Markdown element: its name, and the source that closes it.
    open: Vec<(&'static str, Range<usize>)>,
    /// The tag name of the current table row's cells.
    cell: &'static str,
    /// How often each heading id has been given out.
    ids: FxHashMap<String, usize>,
    /// How many of the masked source's elements have been dealt with.
    added: usize,
    /// The starts of the template tags that are a Markdown link's address, and so need no element of their own.
    defined: FxHashSet<usize>,
}

/// Where the parts of a link or an image are written.
struct LinkParts {
    /// The source before its text.
    before: Range<usize>,
    /// The source after its text.
    after: Range<usize>,
    /// The address, which may be in a definition.
    address: Range<usize>,
    /// What follows the address, such as a title.
    rest: Range<usize>,
}

/// Returns the events between `events[0]`, a start, and its end.
fn inner_events<'e, 'a>(events: &'e [SpannedEvent<'a>]) -> &'e [SpannedEvent<'a>] {
    let mut depth = 0;
    let end = events.iter().position(|(event, _)| {
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        depth == 0
    });
    &events[1..end.unwrap_or(events.len())]
}

impl<'r> MarkdownReader<'r, '_> {
    /// Adds the elements for the masked parts that start before `offset`.
    fn add_masked_elements(&mut self, offset: usize) -> Result<(), UnreadablePage> {
        let source = self.builder.source;
        while let Some((span, element)) = self.masked.elements.get(self.added).filter(|(span, _)| span.start < offset) {
            self.added += 1;
            match element {
                MaskedElement::Link(_) if self.defined.contains(&span.start) => {}
                MaskedElement::Link(link) => link.add_to(self.builder),
                MaskedElement::Label => sphinx::add_label(self.builder, span.clone()),
                // Its references may name what the Markdown around it defines.
                MaskedElement::Rst => rst::read(
                    self.builder,
                    span.clone(),
                    Dialect { has_outside_definitions: true, ..self.masked.dialect },
                )?,
                MaskedElement::StartTag { name, attributes, is_empty } => {
                    for attribute in attributes {
                        // What an expression computes is there, but is not known.
                        let value = attribute.value.clone().map_or("…", |value| &source[value]);
                        self.builder.attribute(
                            &attribute.name,
                            &htmlize::unescape_attribute(value),
                            attribute.value.clone(),
                        );
                    }
                    let is_void = self.builder.start(name, span.clone()) & tags::VOID != 0;
                    if *is_empty && !is_void {
                        self.builder.close(name, span.end..span.end);
                    }
                }
                MaskedElement::EndTag(name) => self.builder.close(name, span.clone()),
            }
        }
        Ok(())
    }

    /// Returns the link that a template's tag makes of this address, as in `{{< ref "a" >}}#b`.
    fn template_link(&self, address: &Range<usize>) -> Option<&'r WrittenLink> {
        let elements = &self.masked.elements;
        match elements.get(elements.partition_point(|(span, _)| span.start < address.start))? {
            (span, MaskedElement::Link(link)) if span.end <= address.end && link.notation.has_fragments() => Some(link),
            _ => None,
        }
    }

    /// Notes the template tags that links use. A definition may come before its link.
    fn find_defined_links(&mut self, events: &[SpannedEvent]) {
        if self.masked.elements.is_empty() {
            return;
        }
        // A link in an image's text is no link.
        let mut at = 0;
        while let Some((event, _)) = events.get(at) {
            if matches!(event, Event::Start(Tag::Link { .. } | Tag::Image { .. })) {
                let link = self.parts(&events[at..]).and_then(|parts| self.template_link(&parts.address));
                self.defined.extend(link.map(|link| link.whole.start));
            }
            at += if matches!(event, Event::Start(Tag::Image { .. })) {
                inner_events(&events[at..]).len() + 2
            } else {
                1
            };
        }
    }

    /// Reads the first of `events`, and returns how many that used up.
    fn read(&mut self, events: &[SpannedEvent]) -> Result<usize, UnreadablePage> {
        let (event, span) = (&events[0].0, events[0].1.clone());
        if !matches!(event, Event::End(_)) {
            self.add_masked_elements(span.start)?;
        }
        match event {
            Event::Start(Tag::Image { .. }) => return Ok(self.image(events)),
            Event::Start(Tag::Link { .. }) => {
                let (start_tag, end_tag) = self.destination("href", events);
                self.enter("a", start_tag, end_tag);
            }
            Event::Start(Tag::HtmlBlock) => return self.html_block(inner_events(events)),
            Event::Start(tag) => self.start(tag, events),
            Event::End(end) => {
                if let Some((name, tag)) = self.open.pop() {
                    self.builder.close(name, tag.clone());
                    match end {
                        TagEnd::CodeBlock => self.builder.close("pre", tag),
                        TagEnd::TableHead => self.builder.close("thead", tag),
                        _ => {}
                    }
                }
            }
            Event::Text(text) => self.text(text, span)?,
            Event::Code(code) => self.builder.leaf("code", code, span),
            Event::Html(_) | Event::InlineHtml(_) => self.html(span)?,
            Event::SoftBreak => self.builder.text("\n", span),
            // The spaces before it are the next line's indentation.
            Event::HardBreak if self.builder.source[span.start..].starts_with(['\r', '\n']) => {
                self.builder.text("\n", span)
            }
            Event::HardBreak => self.builder.open("br", span),
            Event::Rule => self.builder.open("hr", span),
            Event::FootnoteReference(_) => self.builder.leaf("code", "*", span),
            Event::TaskListMarker(_) | Event::InlineMath(_) | Event::DisplayMath(_) => {}
        }
        Ok(1)
    }

    fn start(&mut self, tag: &Tag, events: &[SpannedEvent]) {
        let span = &events[0].1;
        let start = span.start..span.start;
        let name = match tag {
            Tag::Paragraph => "p",
            Tag::Heading { level, id, .. } => {
                let id = id.as_deref().map_or_else(|| self.heading_id(inner_events(events)), String::from);
                self.builder.attribute("id", &id, None);
                ["h1", "h2", "h3", "h4", "h5", "h6"][*level as usize - 1]
            }
            Tag::BlockQuote(_) => "blockquote",
            Tag::CodeBlock(kind) => {
                self.builder.open("pre", start.clone());
                if let Some(language) = language_of(kind) {
                    self.builder.attribute("class", &format!("language-{language}"), None);
                }
                "code"
            }
            Tag::List(Some(_)) => "ol",
            Tag::List(None) => "ul",
            Tag::Item => "li",
            Tag::Table(_) => "table",
            Tag::TableHead => {
                self.builder.open("thead", start.clone());
                self.cell = "th";
                "tr"
            }
            Tag::TableRow => {
                self.cell = "td";
                "tr"
            }
            Tag::TableCell => self.cell,
            Tag::Emphasis => "em",
            Tag::Strong => "strong",
            Tag::Strikethrough => "del",
            _ => "div",
        };
        self.enter(name, start, span.end..span.end);
    }

    fn enter(&mut self, name: &'static str, start_tag: Range<usize>, end_tag: Range<usize>) {
        self.builder.open(name, start_tag);
        self.open.push((name, end_tag));
    }

    /// Returns the id that GitHub, Hugo and Docusaurus give a heading.
    fn heading_id(&mut self, inner: &[SpannedEvent]) -> String {
        let id = heading_id_styles::github(&self.plain_text(inner));
        let uses = self.ids.entry(id.clone()).or_default();
        *uses += 1;
        if *uses == 1 { id } else { format!("{id}-{}", *uses - 1) }
    }

    fn plain_text(&self, events: &[SpannedEvent]) -> String {
        let piece = |(event, span): &SpannedEvent| match event {
            Event::Text(_) if self.masked.overlaps(span) => self.shown_source(span.clone()),
            Event::Text(text) | Event::Code(text) => text.to_string(),
            Event::SoftBreak | Event::HardBreak => " ".into(),
            _ => String::new(),
        };
        events.iter().map(piece).collect()
    }

    /// Returns a stretch of the source without the tags and comments in it.
    fn shown_source(&self, span: Range<usize>) -> String {
        let (source, mut at, mut shown) = (self.builder.source, span.start, String::new());
        for (hidden, _) in self.masked.regions_in(&span).iter().filter(|(_, kind)| *kind == MaskedKind::Hidden) {
            shown.push_str(&source[at..hidden.start.max(at)]);
            at = hidden.end.min(span.end);
        }
        shown + &source[at..span.end]
    }

    /// Finds the parts of the link or image that starts `events`, unless it is an autolink.
    fn parts(&self, events: &[SpannedEvent]) -> Option<LinkParts> {
        let (event, span) = &events[0];
        let (Event::Start(Tag::Link { link_type, id, .. }) | Event::Start(Tag::Image { link_type, id, .. })) = event
        else {
            return None;
        };
        if matches!(link_type, LinkType::Autolink | LinkType::Email) {
            return None;
        }
        let masked = self.masked.text.as_str();
        let text_start = span.start + 1 + usize::from(matches!(event, Event::Start(Tag::Image { .. })));
        let inner_end = inner_events(events).last().map_or(text_start, |(_, last)| last.end).min(span.end);
        let text_end = masked[inner_end..span.end].find(']').map_or(span.end, |at| inner_end + at);
        let unspanned_label =
            *link_type == LinkType::Collapsed && masked[span.end..].starts_with("[]") && text_end + 1 == span.end;
        let end = span.end + 2 * usize::from(unspanned_label);
        let written = match self.parser.reference_definitions().get(id).filter(|_| *link_type != LinkType::Inline) {
            Some(definition) => {
                let label = masked[definition.span.clone()].find("]:").unwrap_or_default();
                definition.span.start + label + 2..definition.span.end
            }
            None => (text_end + 2).min(end)..end,
        };
        let address = address_in(masked, written.clone());
        Some(LinkParts {
            before: span.start..text_start,
            after: text_end..end,
            rest: address.end..written.end,
            address,
        })
    }

    /// Gives the next element the address and title of the link or image that starts `events`. Returns the
    /// source before and after its text.
    fn destination(&mut self, attribute: &str, events: &[SpannedEvent]) -> (Range<usize>, Range<usize>) {
        let (event, span) = &events[0];
        let (Event::Start(Tag::Link { link_type, dest_url, title, .. })
        | Event::Start(Tag::Image { link_type, dest_url, title, .. })) = event
        else {
            return (span.start..span.start, span.end..span.end);
        };
        let (source, masked) = (self.builder.source, self.masked.text.as_str());
        let Some(LinkParts { before, after, address, rest }) = self.parts(events) else {
            let scheme = if *link_type == LinkType::Email { "mailto:" } else { "" };
            if !self.masked.overlaps(span) {
                self.builder.attribute(attribute, &format!("{scheme}{dest_url}"), Some(span.start + 1..span.end - 1));
            }
            return (span.start..span.start + 1, span.end - 1..span.end);
        };
        if !self.masked.overlaps(&address) {
            let name = Notation::of_address(dest_url).attribute().unwrap_or(attribute);
            self.builder.attribute(name, dest_url, Some(address));
        } else if let Some(link) = self.template_link(&address) {
            let (target, after_tag) = (&source[link.target.clone()], link.whole.end..address.end);
            let has_fragment = source[after_tag.clone()].starts_with('#') && !self.masked.overlaps(&after_tag);
            let fragment = if has_fragment && !target.contains('#') { &source[after_tag] } else { "" };
            let name = link.notation.attribute().unwrap_or(attribute);
            self.builder.attribute(name, &format!("{target}{fragment}"), Some(link.target.clone()));
        } else {
            self.builder.skip(address, components::COMPUTED_ADDRESS);
        }
        if !title.is_empty() && !self.masked.overlaps(&rest) {
            let quote = masked[rest.clone()].find(['"', '\'', '(']).map_or(rest.start, |at| rest.start + at + 1);
            self.builder.attribute("title", title, Some(quote..rest.end));
        }
        (before, after)
    }

    fn image(&mut self, events: &[SpannedEvent]) -> usize {
        let inner = inner_events(events);
        let (before, after) = self.destination("src", events);
        self.builder.attribute("alt", &self.plain_text(inner), Some(before.end..after.start));
        self.builder.open("img", before.start..after.end);
        inner.len() + 2
    }

    fn text(&mut self, text: &str, span: Range<usize>) -> Result<(), UnreadablePage> {
        let (source, mut at) = (self.builder.source, span.start);
        if !self.masked.overlaps(&span) {
            self.builder.text(text, span);
            return Ok(());
        }
        for (region, kind) in self.masked.regions_in(&span) {
            let region = region.start.max(at)..region.end.min(span.end);
            self.builder.text(&source[at..region.start], at..region.start);
            let written = &source[region.clone()];
            self.add_masked_elements(region.end)?;
            match kind {
                MaskedKind::Hidden => {}
                MaskedKind::Syntax => self.builder.leaf("code", written, region.clone()),
                MaskedKind::Address => {
                    let scheme = if written.contains("://") { "" } else { "http://" };
                    let address = format!("{scheme}{}", htmlize::unescape_attribute(written));
                    self.builder.attribute("href", &address, Some(region.clone()));
                    self.builder.leaf("a", written, region.clone());
                }
            }
            at = region.end;
        }
        self.builder.text(&source[at..span.end], at..span.end);
        Ok(())
    }

    /// Reads a block of HTML. The parser gives it line by line, without the indentation or `>` of what it is nested in.
    fn html_block(&mut self, lines: &[SpannedEvent]) -> Result<usize, UnreadablePage> {
        let source = self.builder.source;
        let joined =
            |a: &SpannedEvent, b: &SpannedEvent| source.get(a.1.end..b.1.start).is_none_or(|gap| gap.trim().is_empty());
        for run in lines.chunk_by(joined) {
            self.html(run[0].1.start..run[run.len() - 1].1.end)?;
        }
        Ok(lines.len() + 2)
    }

    fn html(&mut self, span: Range<usize>) -> Result<(), UnreadablePage> {
        let source = self.builder.source;
        let (masked, mut at) = (self.masked.text.as_str(), span.start);
        for (region, kind) in self.masked.regions_in(&span) {
            if region.start < at {
                continue;
            }
            if *kind == MaskedKind::Hidden {
                html::feed(self.builder, at..region.start)?;
                self.add_masked_elements(region.end)?;
                at = region.end.min(span.end);
                continue;
            }
            // The whole comment, script or tag that holds a template is left out, as its meaning is not yet known.
            let before = &masked[at..region.start];
            let holders = [("<!--", "-->"), ("<script", "</script>"), ("<style", "</style>"), ("<", ">")];
            let holder = holders.into_iter().find_map(|(open, close)| {
                let start = before.rfind(open).filter(|start| !before[*start..].contains(close))?;
                let end = masked.get(region.end..span.end)?.find(close);
                Some(at + start..end.map_or(span.end, |end| region.end + end + close.len()))
            });
            let left_out = holder.clone().unwrap_or(region.start..region.end.min(span.end));
            html::feed(self.builder, at..left_out.start)?;
            // Hugo and Jekyll run a tag within a comment too.
            self.add_masked_elements(left_out.end)?;
            let name =
                masked[left_out.clone()].trim_start_matches('<').split(|c: char| !c.is_ascii_alphanumeric()).next();
            match name.filter(|name| matches!(*name, "pre" | "code" | "div" | "span")) {
                Some(name) => self.builder.open(name, left_out.clone()),
                None if holder.is_none() => self.builder.leaf("code", &source[left_out.clone()], left_out.clone()),
                None => {}
            }
            at = left_out.end;
        }
        html::feed(self.builder, at..span.end)
    }
}

/// Returns the language in a fence's info, such as `js{4}`, `{.js}` or MyST's `{code-block} js`.
fn language_of<'k>(kind: &'k CodeBlockKind) -> Option<&'k str> {
    let CodeBlockKind::Fenced(info) = kind else { return None };
    let info =
        ["{code-block}", "{code-cell}", "{code}"].iter().find_map(|name| info.strip_prefix(name)).unwrap_or(info);
    let info = info.trim_start_matches(['{', '.', ' ']);
    let (language, rest) =
        info.split_at(info.find(|c: char| !c.is_alphanumeric() && !"+#_-".contains(c)).unwrap_or(info.len()));
    Some(language).filter(|language| !language.is_empty() && !rest.starts_with('='))
}

/// Returns the address at the start of `written`, which is what follows a link's `](` or a definition's `]:`.
fn address_in(markdown: &str, written: Range<usize>) -> Range<usize> {
    let mut text = markdown[written.clone()].trim_start_matches([' ', '\t']);
    if text.starts_with(['\r', '\n']) {
        text = text.trim_start_matches([' ', '\t', '\r', '\n', '>']);
    }
    let bracketed = text.starts_with('<');
    let text = &text[usize::from(bracketed)..];
    let (mut depth, mut escaped) = (0, false);
    let length = text.bytes().position(|byte| {
        let plain = !std::mem::take(&mut escaped);
        escaped = plain && byte == b'\\';
        depth += i32::from(plain && byte == b'(') - i32::from(plain && byte == b')');
        if bracketed { plain && byte == b'>' } else { byte <= b' ' || depth < 0 }
    });
    let start = written.end - text.len();
    start..start + length.unwrap_or(text.len())
}
