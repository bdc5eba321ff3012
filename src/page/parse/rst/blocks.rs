//! Splits reStructuredText into blocks. What a list or a directive holds follows it in the same flat list.

use std::ops::Range;

use regex::regex;

use crate::Notation;
use crate::parse::sphinx::{self, DirectiveKind};
use crate::parse::written_link::WrittenLink;
use crate::span::{lines, shift, trimmed};

pub(super) enum RstBlock {
    /// A section's title. `whole` has its overline and underline too.
    Title {
        level: usize,
        text: Range<usize>,
        whole: Range<usize>,
    },
    Paragraph(Range<usize>),
    /// A table, with each line of each cell.
    Table {
        whole: Range<usize>,
        cells: Vec<Range<usize>>,
    },
    Literal {
        text: Range<usize>,
        language: Range<usize>,
    },
    Html(Range<usize>),
    Link(WrittenLink),
    /// The name in `.. _name:`, or in a directive's `:name:`.
    Label(Range<usize>),
    /// `.. _name: address`, or without a name `__ address`.
    Target {
        name: Option<Range<usize>>,
        address: Range<usize>,
    },
    Comment(Range<usize>),
    Unknown(Range<usize>),
}

struct RstLine {
    /// The line without the white space at its ends.
    text: Range<usize>,
    indent: usize,
}

struct BlockFinder<'s> {
    source: &'s str,
    lines: Vec<RstLine>,
    /// The line to read next.
    next: usize,
    blocks: Vec<RstBlock>,
    /// The marks of the titles so far, outermost first, and whether each has an overline.
    title_styles: Vec<(u8, bool)>,
}

pub(super) fn find(source: &str, range: Range<usize>) -> Vec<RstBlock> {
    let line = |line: Range<usize>| {
        let text = trimmed(source, line.clone());
        let step = |column: usize, c: char| if c == '\t' { column / 8 * 8 + 8 } else { column + 1 };
        RstLine { indent: source[line.start..text.start].chars().fold(0, step), text }
    };
    let lines = lines(source, range).map(line).collect();
    let mut finder = BlockFinder { source, lines, next: 0, blocks: Vec::new(), title_styles: Vec::new() };
    while finder.next < finder.lines.len() {
        finder.block();
    }
    finder.blocks
}

/// Returns the mark that the line repeats, if it is an underline, an overline or a transition.
fn adornment(line: &str) -> Option<u8> {
    let mark = line.bytes().next().filter(u8::is_ascii_punctuation)?;
    line.bytes().all(|byte| byte == mark).then_some(mark)
}

impl<'s> BlockFinder<'s> {
    fn text(&self, line: usize) -> &'s str {
        self.lines.get(line).map_or("", |line| &self.source[line.text.clone()])
    }

    /// Returns the source from the start of a line to the end of the last line that has been read.
    fn read_since(&self, line: usize) -> Range<usize> {
        self.lines[line].text.start..self.lines[self.next - 1].text.end
    }

    /// Goes past the lines that are indented further than `indent`, and returns their numbers.
    fn take_indented(&mut self, indent: usize) -> Range<usize> {
        let start = self.next;
        for (number, line) in self.lines.iter().enumerate().skip(start).filter(|(_, line)| !line.text.is_empty()) {
            if line.indent <= indent {
                break;
            }
            self.next = number + 1;
        }
        start..self.next
    }

    /// Goes on to the next blank line, or to one that is not `wanted`.
    fn take_while(&mut self, wanted: impl Fn(&RstLine, &str) -> bool) {
        while !self.text(self.next).is_empty() && wanted(&self.lines[self.next], self.text(self.next)) {
            self.next += 1;
        }
    }

    fn span_of(&self, lines: Range<usize>) -> Option<Range<usize>> {
        let span = || trimmed(self.source, self.lines[lines.start].text.start..self.lines[lines.end - 1].text.end);
        (!lines.is_empty()).then(span)
    }

    fn block(&mut self) {
        let first = self.next;
        self.next += 1;
        let line = self.text(first);
        if line.is_empty() || self.title(first) || self.table(first) || line.len() >= 4 && adornment(line).is_some() {
            return;
        }
        // The marks of list items, line blocks and fields.
        let marks = regex!(r"^(?:(?:[-*+•|]|\(?(?:[0-9]+|#|[a-zA-Z])[.)]|:[^:`\s][^:`]*:)(?:[ \t]+|$))*");
        let marks = marks.find(line).map_or("", |marks| marks.as_str());
        let (content, own_indent) = (&line[marks.len()..], self.lines[first].indent);
        let start = self.lines[first].text.end - content.len();
        let indent = own_indent + marks.chars().count();
        if content == ".." || content.starts_with(".. ") || content.starts_with("..\t") {
            self.explicit(first, start, indent);
        } else if content.starts_with("__ ") {
            self.target(None, start + "__".len(), indent);
        } else if content.starts_with(">>>") {
            self.take_while(|line, _| line.indent >= indent);
            self.blocks.push(RstBlock::Literal { text: start..self.read_since(first).end, language: 0..0 });
        } else if !content.is_empty() {
            self.take_while(|line, _| if marks.is_empty() { line.indent == indent } else { line.indent > own_indent });
            let is_field = marks.trim_end().ends_with(':');
            let last = &self.lines[self.next - 1];
            let indent = if self.next - 1 == first && !is_field { indent } else { last.indent };
            self.paragraph(start..last.text.end, indent);
        }
    }

    /// Adds a paragraph, and the literal block that a `::` at its end announces.
    fn paragraph(&mut self, text: Range<usize>, indent: usize) {
        let Some(words) = self.source[text.clone()].strip_suffix("::") else {
            return self.blocks.push(RstBlock::Paragraph(text));
        };
        let shown =
            if words.ends_with(|c: char| !c.is_whitespace()) { words.len() + 1 } else { words.trim_end().len() };
        self.blocks.extend((shown > 0).then_some(RstBlock::Paragraph(text.start..text.start + shown)));
        let mut body = self.take_indented(indent);
        // One that is not indented has the same mark before each line.
        let mark = self.text(self.next + 1).chars().next().filter(|mark| ">$#%|".contains(*mark));
        if let Some(mark) = mark.filter(|_| body.is_empty() && self.text(self.next).is_empty()) {
            self.next += 1;
            self.take_while(|_, line| line.starts_with(mark));
            body.end = self.next;
        }
        self.blocks.extend(self.span_of(body).map(|text| RstBlock::Literal { text, language: 0..0 }));
    }

    fn title(&mut self, first: usize) -> bool {
        let has_overline = adornment(self.text(first)).is_some() && self.text(first) == self.text(first + 2);
        let line = first + usize::from(has_overline);
        let (text, underline) = (self.text(line), self.text(line + 1));
        let Some(mark) = adornment(underline) else { return false };
        let is_long_enough = underline.len() >= text.chars().count().min(4);
        let is_markup = !has_overline && (text.starts_with(".. ") || adornment(text).is_some() && text.len() >= 4);
        if text.is_empty() || is_markup || !is_long_enough || self.lines[line + 1].indent != self.lines[first].indent {
            return false;
        }
        let known = self.title_styles.iter().position(|style| *style == (mark, has_overline));
        let level = known.unwrap_or(self.title_styles.len());
        self.title_styles.extend(known.is_none().then_some((mark, has_overline)));
        self.next = line + 2;
        self.blocks.push(RstBlock::Title { level, text: self.lines[line].text.clone(), whole: self.read_since(first) });
        true
    }

    fn table(&mut self, first: usize) -> bool {
        let simple_border = regex!(r"^=+(?: +=+)+$");
        let cell = if regex!(r"^\+-[-+]+\+$").is_match(self.text(first)) {
            self.take_while(|_, line| line.starts_with(['+', '|']));
            // A `|` with no space beside it is a substitution's.
            regex!(r"(?:[^|\s]|\|\S)(?:\S| +[^|\s]| +\|[^\s|])*")
        } else if simple_border.is_match(self.text(first)) {
            let indent = self.lines[first].indent;
            while self.lines.get(self.next).is_some_and(|line| line.text.is_empty() || line.indent >= indent) {
                self.next += 1;
                if simple_border.is_match(self.text(self.next - 1)) && self.text(self.next).is_empty() {
                    break;
                }
            }
            regex!(r"\S+(?: \S+)*")
        } else {
            return false;
        };
        let mut cells = Vec::new();
        for line in &self.lines[first..self.next] {
            let found = cell.find_iter(&self.source[line.text.clone()]);
            let with_words = found.filter(|cell| cell.as_str().contains(char::is_alphanumeric));
            cells.extend(with_words.map(|cell| shift(cell.range(), line.text.start)));
        }
        self.blocks.push(RstBlock::Table { whole: self.read_since(first), cells });
        true
    }

    /// Reads what starts with `..` at `start`, in the line `first`.
    fn explicit(&mut self, first: usize, start: usize, indent: usize) {
        let line = start..self.lines[first].text.end;
        let text = &self.source[line.clone()];
        let directive = regex!(r"^\.\.\s+(?:\|[^|]+\|\s+)?([\w.+-]+(?::[\w.+-]+)*) ?::(?:\s+|$)");
        if let Some((name, end)) = self.target_name(line.clone()) {
            self.target(Some(name).filter(|name| &self.source[name.clone()] != "_"), end, indent);
        } else if let Some(found) = directive.captures(text) {
            let name = found.get(1).map_or("", |name| name.as_str());
            self.directive(name, line.clone(), start + found[0].len()..line.end, indent);
        } else if let Some(footnote) = regex!(r"^\.\.\s+\[[^\s\]]+\](?:\s+|$)").find(text) {
            self.take_while(|line, _| line.indent > indent);
            let text = trimmed(self.source, start + footnote.end()..self.read_since(first).end);
            self.paragraph(text, self.lines[self.next - 1].indent);
        } else {
            // An empty comment only ends what is before it.
            if text != ".." || !self.text(self.next).is_empty() {
                self.take_indented(indent);
            }
            self.blocks.push(RstBlock::Comment(start..self.read_since(first).end));
        }
    }

    /// Returns the name in a line `.. _name:`, and the end of its colon.
    fn target_name(&self, line: Range<usize>) -> Option<(Range<usize>, usize)> {
        let target = regex!(r"^\.\.\s+_(?:`([^`]+)`|((?:[^\\`]|\\.)+?)) ?:(?:\s|$)");
        let found = target.captures(&self.source[line.clone()])?;
        Some((shift(found.get(1).or(found.get(2))?.range(), line.start), line.start + found[0].len()))
    }

    fn target(&mut self, name: Option<Range<usize>>, from: usize, indent: usize) {
        self.take_while(|line, _| line.indent > indent);
        let address = trimmed(self.source, from..self.lines[self.next - 1].text.end);
        self.blocks.push(match name {
            Some(name) if address.is_empty() => RstBlock::Label(name),
            name => RstBlock::Target { name, address },
        });
    }

    fn directive(&mut self, name: &str, line: Range<usize>, mut argument: Range<usize>, indent: usize) {
        let (source, kind) = (self.source, DirectiveKind::of(name));
        let has_prose_argument = kind == Some(DirectiveKind::Admonition) || name == "replace";
        // A signature may go on over several lines, and so may an admonition's text. Other bodies come after a blank one.
        let may_go_on = !argument.is_empty() && kind.is_some_and(DirectiveKind::has_prose_body) || name == "replace";
        if may_go_on || kind == Some(DirectiveKind::Image) {
            self.take_while(|line, _| line.indent > indent && sphinx::option(source, line.text.clone()).is_none());
            argument = trimmed(source, argument.start..self.lines[self.next - 1].text.end);
        }
        self.blocks.extend(
            kind.and_then(|kind| kind.link(source, line.start..argument.end, argument.clone())).map(RstBlock::Link),
        );
        self.options(indent);
        // After the version come the words.
        let words = name.starts_with("version") || name.starts_with("deprecated");
        let words = source[argument.clone()].find(char::is_whitespace).filter(|_| words);
        if let Some(at) = words.or(has_prose_argument.then_some(0)).filter(|_| !argument.is_empty()) {
            let last = &self.lines[self.next - 1];
            let own_indent = if last.text.start <= line.start { indent + 3 } else { last.indent };
            self.paragraph(trimmed(source, argument.start + at..argument.end), own_indent);
        }
        if name == "replace" || kind.is_some_and(DirectiveKind::has_prose_body) {
            return;
        }
        let body = self.take_indented(indent);
        let text = self.span_of(body.clone());
        match kind {
            Some(DirectiveKind::Toctree) => {
                let entries = self.lines[body].iter().filter(|line| !source[line.text.clone()].starts_with(':'));
                let links = entries.filter_map(|line| sphinx::toctree_link(source, line.text.clone()));
                self.blocks.extend(links.map(RstBlock::Link));
            }
            Some(DirectiveKind::Code) => {
                self.blocks.extend(text.map(|text| RstBlock::Literal { text, language: argument }))
            }
            _ if name == "raw" && &source[argument] == "html" => self.blocks.extend(text.map(RstBlock::Html)),
            Some(_) => {}
            None => {
                self.blocks.push(RstBlock::Unknown(line.start..text.map_or(line.end, |text| text.end)));
                // Other documents may refer to a label in it.
                for line in body {
                    let text = self.lines[line].text.clone();
                    let label = self.target_name(text.clone()).filter(|(_, end)| *end == text.end);
                    self.blocks.extend(label.map(|(name, _)| RstBlock::Label(name)));
                }
            }
        }
    }

    fn options(&mut self, indent: usize) {
        while let Some(line) = self.lines.get(self.next).filter(|line| line.indent > indent) {
            let (whole, own_indent) = (line.text.clone(), line.indent);
            let Some((name, value)) = sphinx::option(self.source, whole.clone()) else { return };
            self.next += 1;
            self.take_while(|line, _| line.indent > own_indent);
            let value = trimmed(self.source, value.start..self.lines[self.next - 1].text.end);
            let written = &self.source[value.clone()];
            match name {
                _ if written.is_empty() => {}
                "name" => self.blocks.push(RstBlock::Label(value)),
                "target" if written.contains("://") => {
                    self.blocks.push(RstBlock::Link(WrittenLink::new(
                        Notation::Address,
                        whole.start..value.end,
                        value,
                    )));
                }
                _ => {}
            }
        }
    }
}
