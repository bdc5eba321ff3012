//! Reads CommonMark and GFM into the same tree as HTML, with each piece's place in the Markdown source.

mod extensions;
mod masking;
#[cfg(test)]
mod tests;

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, OffsetIter, Options, Parser, Tag, TagEnd};
use regex::{Captures, regex};
use rustc_hash::FxHashMap;

use self::masking::{MaskedKind, MaskedSource};
use crate::front_matter::FrontMatter;
use crate::parse::html;
use crate::tree::TreeBuilder;
use crate::{Notation, Page, UnreadablePage, heading_id_styles};

/// The largest source that is read. Parsing takes about a hundred times its size in memory, at worst.
const MAX_BYTES: usize = 8 << 20;

type SpannedEvent<'a> = (Event<'a>, Range<usize>);

fn parser(markdown: &str) -> OffsetIter<'_> {
    let github =
        Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(markdown, github | Options::ENABLE_HEADING_ATTRIBUTES).into_offset_iter()
}

pub(crate) fn read(builder: &mut TreeBuilder) -> Result<(), UnreadablePage> {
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
    let masked = &MaskedSource::find(&lines, front.end);
    let mut parser = parser(&masked.text);
    let events: Vec<SpannedEvent> = parser.by_ref().collect();
    let mut reader =
        MarkdownReader { builder, masked, parser: &parser, open: Vec::new(), cell: "td", ids: FxHashMap::default() };
    let mut at = 0;
    while at < events.len() {
        at += reader.read(&events[at..])?;
    }
    Ok(())
}

impl Page {
    /// Refuses MDX whose JavaScript the Markdown reader would take for prose or for an address.
    pub fn check_mdx(&self) -> Result<(), UnreadablePage> {
        let in_text = self.text.prose().into_iter().find_map(|prose| {
            let text = &self.text[prose.clone()];
            let opens_tag = |at: usize| text[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '>');
            let (at, _) = text.match_indices(['{', '<']).find(|(at, mark)| *mark == "{" || opens_tag(*at))?;
            Some(self.text.source_offset(prose.start + at))
        });
        let in_tag = || {
            let scripted =
                self.elements().find(|element| element.attributes().any(|(_, value)| value.starts_with('{')));
            scripted.map(|element| element.start_tag().start)
        };
        let Some(at) = in_text.or_else(in_tag) else { return Ok(()) };
        let (line, _) = self.line_and_column(at);
        Err(UnreadablePage(format!("line {line} has an MDX expression, which cannot be read")))
    }
}

struct MarkdownReader<'r, 's> {
    builder: &'r mut TreeBuilder<'s>,
    masked: &'r MaskedSource,
    parser: &'r OffsetIter<'r>,
    /// For each open Markdown element: its name, and the source that closes it.
    open: Vec<(&'static str, Range<usize>)>,
    /// The tag name of the current table row's cells.
    cell: &'static str,
    /// How often each heading id has been given out.
    ids: FxHashMap<String, usize>,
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

impl MarkdownReader<'_, '_> {
    /// Reads the first of `events`, and returns how many that used up.
    fn read(&mut self, events: &[SpannedEvent]) -> Result<usize, UnreadablePage> {
        let (event, span) = (&events[0].0, events[0].1.clone());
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
            Event::Text(text) => self.text(text, span),
            Event::Code(code) => self.builder.leaf("code", code, span),
            Event::Html(_) | Event::InlineHtml(_) => self.html(span)?,
            Event::SoftBreak => self.builder.text("\n", span),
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
            Tag::CodeBlock(_) => {
                self.builder.open("pre", start.clone());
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
            Event::Text(_) if self.masked.overlaps(span) => self.builder.source[span.clone()].to_string(),
            Event::Text(text) | Event::Code(text) => text.to_string(),
            Event::SoftBreak | Event::HardBreak => " ".into(),
            _ => String::new(),
        };
        events.iter().map(piece).collect()
    }

    /// Gives the next element the address and title of the link or image that starts `events`. Returns the
    /// source before and after its text.
    fn destination(&mut self, attribute: &str, events: &[SpannedEvent]) -> (Range<usize>, Range<usize>) {
        let (event, span) = &events[0];
        let (Event::Start(Tag::Link { link_type, dest_url, title, id })
        | Event::Start(Tag::Image { link_type, dest_url, title, id })) = event
        else {
            return (span.start..span.start, span.end..span.end);
        };
        let masked = self.masked.text.as_str();
        let text_start = span.start + 1 + usize::from(attribute == "src");
        if matches!(link_type, LinkType::Autolink | LinkType::Email) {
            let scheme = if *link_type == LinkType::Email { "mailto:" } else { "" };
            if !self.masked.overlaps(span) {
                self.builder.attribute(attribute, &format!("{scheme}{dest_url}"), Some(text_start..span.end - 1));
            }
            return (span.start..text_start, span.end - 1..span.end);
        }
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
        // An address that a template completes is not known until the site is built.
        if !self.masked.overlaps(&address) {
            let alias = Notation::PathAlias.attribute().filter(|_| has_path_alias(dest_url));
            self.builder.attribute(alias.unwrap_or(attribute), dest_url, Some(address.clone()));
        }
        let rest = address.end..written.end;
        if !title.is_empty() && !self.masked.overlaps(&rest) {
            let quote = masked[rest.clone()].find(['"', '\'', '(']).map_or(rest.start, |at| rest.start + at + 1);
            self.builder.attribute("title", title, Some(quote..rest.end));
        }
        (span.start..text_start, text_end..end)
    }

    fn image(&mut self, events: &[SpannedEvent]) -> usize {
        let inner = inner_events(events);
        let (before, after) = self.destination("src", events);
        self.builder.attribute("alt", &self.plain_text(inner), Some(before.end..after.start));
        self.builder.open("img", before.start..after.end);
        inner.len() + 2
    }

    fn text(&mut self, text: &str, span: Range<usize>) {
        let (source, mut at) = (self.builder.source, span.start);
        if !self.masked.overlaps(&span) {
            return self.builder.text(text, span);
        }
        for (region, kind) in self.masked.regions_in(&span) {
            let region = region.start.max(at)..region.end.min(span.end);
            self.builder.text(&source[at..region.start], at..region.start);
            let written = &source[region.clone()];
            match kind {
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
        for (region, _) in self.masked.regions_in(&span) {
            if region.start < at {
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

fn has_path_alias(address: &str) -> bool {
    regex!(r"^(?:@[\w-]*/|~/|pathname://)").is_match(address)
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
